//! The hashers that ship. Each is written once, in C++, and single hashes call its CPU build.

use std::ptr;

use bytemuck::{Pod, Zeroable};
use lanework_core::raw::{Call, PerBackend};
use lanework_core::{Buffer, ByteStrings, Device, Result, Value, View, Word, per_backend};

use crate::Hasher;
use crate::ffi::{self, lw_hash_functions};

/// One of the `LW_HASH_` constants, and a seed.
#[derive(Clone, Copy)]
struct Function(u32, u64);

impl Function {
    fn on_host(self) -> &'static lw_hash_functions {
        // SAFETY: each constant has a table, which is itself a constant.
        unsafe { &*ffi::lw_hash_cpu(self.0) }
    }

    fn on(self, device: &Device) -> &'static lw_hash_functions {
        let tables: PerBackend<unsafe extern "C" fn(u32) -> *const lw_hash_functions> =
            per_backend!(ffi::lw_hash_cpu, ffi::lw_hash_cuda);
        // SAFETY: as in `on_host`.
        unsafe { &*tables.choose(device)(self.0) }
    }

    fn of_key<K: Value>(self, key: K) -> u64 {
        // SAFETY: the function touches no memory.
        unsafe { self.on_host().of_key.unwrap()(self.1, key.bits(), size_of::<K>() as u32) }
    }

    fn of_bytes(self, bytes: &[u8]) -> u64 {
        // SAFETY: the function reads only these bytes.
        unsafe { self.on_host().of_bytes.unwrap()(self.1, bytes.as_ptr(), bytes.len() as u64) }
    }

    /// # Safety
    /// `H` has the width of the function's hashes.
    unsafe fn of_keys<K: Value, H: Word>(self, device: &Device, keys: View<'_, K>) -> Result<Buffer<H>> {
        let (hash, keys) = (self.on(device).of_keys.unwrap(), keys.resident_on(device)?);
        let (key_bytes, count) = (size_of::<K>() as u32, keys.len() as u64);
        // SAFETY: the kernel reads the keys, and writes a hash for each.
        unsafe {
            let mut hashes = Buffer::<H>::uninitialized(device, keys.len())?;
            let out = hashes.as_mut_ptr()?.cast();
            Call::new(device, "Hasher")?
                .run(|queue| hash(queue, self.1, keys.as_ptr().cast(), key_bytes, count, out))?;
            Ok(hashes)
        }
    }

    /// # Safety
    /// As for `of_keys`.
    unsafe fn of_strings<H: Word>(self, device: &Device, strings: &ByteStrings<'_>) -> Result<Buffer<H>> {
        let hash = self.on(device).of_strings.unwrap();
        // SAFETY: the kernel reads the strings, and writes a hash for each.
        strings.lend(device, |lent| unsafe {
            let mut hashes = Buffer::<H>::uninitialized(device, strings.len())?;
            let out = hashes.as_mut_ptr()?.cast();
            Call::new(device, "Hasher")?
                .run(|queue| hash(queue, self.1, ptr::from_ref(&lent).cast(), out))?;
            Ok(hashes)
        })
    }
}

macro_rules! hasher {
    ($(#[$doc:meta])* $name:ident, $hash:ty, $constant:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
        #[repr(C)]
        pub struct $name {
            seed: u64,
        }

        impl $name {
            /// The function with this seed. The default seed is 0.
            pub const fn new(seed: $hash) -> Self {
                Self { seed: seed as u64 }
            }

            /// Each key's hash.
            pub fn hash_batch<'a, K: Value>(&self, device: &Device, keys: impl Into<View<'a, K>>) -> Result<Buffer<$hash>> {
                // SAFETY: this is the function's width.
                unsafe { self.function().of_keys(device, keys.into()) }
            }

            fn function(&self) -> Function {
                Function(ffi::$constant, self.seed)
            }
        }

        // SAFETY: the C++ class is one word, its seed, and touches no memory.
        unsafe impl Hasher for $name {
            type Ref = Self;
            type Hash = $hash;

            fn with_seed(seed: u64) -> Self {
                // A narrow seed takes both halves.
                Self::new(Word::narrow(seed ^ seed.checked_shr(<$hash>::BITS).unwrap_or(0)))
            }

            fn hash<K: Value>(&self, key: K) -> $hash {
                Word::narrow(self.function().of_key(key))
            }

            fn device_ref(&self) -> Self {
                *self
            }
        }

        lanework_core::kernel_argument!($name);
    };
    ($(#[$doc:meta])* $name:ident, $hash:ty, $constant:ident, of bytes too) => {
        hasher!($(#[$doc])* $name, $hash, $constant);

        impl $name {
            /// The hash of some bytes. A number's hash is that of its little-endian bytes.
            pub fn hash_bytes(&self, bytes: &[u8]) -> $hash {
                Word::narrow(self.function().of_bytes(bytes))
            }

            /// Each string's hash.
            pub fn hash_strings(&self, device: &Device, strings: &ByteStrings<'_>) -> Result<Buffer<$hash>> {
                // SAFETY: this is the function's width.
                unsafe { self.function().of_strings(device, strings) }
            }
        }
    };
}

hasher! {
    /// The fastest hasher here, for numbers only: SplitMix64's output for the state `key + seed`. No two keys collide.
    Mixer, u64, LW_HASH_MIXER
}

hasher! {
    /// XXH32.
    XxHash32, u32, LW_HASH_XXHASH32, of bytes too
}

hasher! {
    /// XXH64.
    XxHash64, u64, LW_HASH_XXHASH64, of bytes too
}

hasher! {
    /// MurmurHash3, in its x86 32-bit form.
    Murmur3, u32, LW_HASH_MURMUR3, of bytes too
}
