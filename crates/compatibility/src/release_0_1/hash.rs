use lanework_hash::*;
use lanework_hash::{Buffer as _, ByteStringBuffer as _, ByteStrings as _, ByteStringsRef as _, Device as _, Error as _, Result as _, Value as _, View as _, Word as _, Mixer as _, Murmur3 as _, XxHash32 as _, XxHash64 as _, kernel as _, HEADERS as _, Hasher as _};

const fn mixer_new(seed: u64) { let _: Mixer = Mixer::new(seed); }
fn mixer_hash_batch<'a, K: Value>(it: &Mixer, device: &Device, keys: impl Into<View<'a, K>>) { let _: Result<Buffer<u64>> = Mixer::hash_batch(it, device, keys); }
fn mixer_traits(it: Mixer) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + Default + PartialEq + Eq + lanework_core::bytemuck::Pod + lanework_core::bytemuck::Zeroable + Hasher { it }
#[cfg(feature = "cuda")]
fn mixer_traits_2(it: Mixer) -> impl lanework_core::cudarc::driver::DeviceRepr where Mixer: lanework_core::bytemuck::Pod { it }

const fn murmur3_new(seed: u32) { let _: Murmur3 = Murmur3::new(seed); }
fn murmur3_hash_batch<'a, K: Value>(it: &Murmur3, device: &Device, keys: impl Into<View<'a, K>>) { let _: Result<Buffer<u32>> = Murmur3::hash_batch(it, device, keys); }
fn murmur3_hash_bytes(it: &Murmur3, bytes: &[u8]) { let _: u32 = Murmur3::hash_bytes(it, bytes); }
fn murmur3_hash_strings(it: &Murmur3, device: &Device, strings: &ByteStrings<'_>) { let _: Result<Buffer<u32>> = Murmur3::hash_strings(it, device, strings); }
fn murmur3_traits(it: Murmur3) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + Default + PartialEq + Eq + lanework_core::bytemuck::Pod + lanework_core::bytemuck::Zeroable + Hasher { it }
#[cfg(feature = "cuda")]
fn murmur3_traits_2(it: Murmur3) -> impl lanework_core::cudarc::driver::DeviceRepr where Murmur3: lanework_core::bytemuck::Pod { it }

const fn xx_hash32_new(seed: u32) { let _: XxHash32 = XxHash32::new(seed); }
fn xx_hash32_hash_batch<'a, K: Value>(it: &XxHash32, device: &Device, keys: impl Into<View<'a, K>>) { let _: Result<Buffer<u32>> = XxHash32::hash_batch(it, device, keys); }
fn xx_hash32_hash_bytes(it: &XxHash32, bytes: &[u8]) { let _: u32 = XxHash32::hash_bytes(it, bytes); }
fn xx_hash32_hash_strings(it: &XxHash32, device: &Device, strings: &ByteStrings<'_>) { let _: Result<Buffer<u32>> = XxHash32::hash_strings(it, device, strings); }
fn xx_hash32_traits(it: XxHash32) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + Default + PartialEq + Eq + lanework_core::bytemuck::Pod + lanework_core::bytemuck::Zeroable + Hasher { it }
#[cfg(feature = "cuda")]
fn xx_hash32_traits_2(it: XxHash32) -> impl lanework_core::cudarc::driver::DeviceRepr where XxHash32: lanework_core::bytemuck::Pod { it }

const fn xx_hash64_new(seed: u64) { let _: XxHash64 = XxHash64::new(seed); }
fn xx_hash64_hash_batch<'a, K: Value>(it: &XxHash64, device: &Device, keys: impl Into<View<'a, K>>) { let _: Result<Buffer<u64>> = XxHash64::hash_batch(it, device, keys); }
fn xx_hash64_hash_bytes(it: &XxHash64, bytes: &[u8]) { let _: u64 = XxHash64::hash_bytes(it, bytes); }
fn xx_hash64_hash_strings(it: &XxHash64, device: &Device, strings: &ByteStrings<'_>) { let _: Result<Buffer<u64>> = XxHash64::hash_strings(it, device, strings); }
fn xx_hash64_traits(it: XxHash64) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + Default + PartialEq + Eq + lanework_core::bytemuck::Pod + lanework_core::bytemuck::Zeroable + Hasher { it }
#[cfg(feature = "cuda")]
fn xx_hash64_traits_2(it: XxHash64) -> impl lanework_core::cudarc::driver::DeviceRepr where XxHash64: lanework_core::bytemuck::Pod { it }

const _: lanework_core::kernel::Headers = HEADERS;

fn hasher_ref_type<It: Hasher>(_: <It as Hasher>::Ref) {}
fn hasher_hash_type<It: Hasher>(_: <It as Hasher>::Hash) {}
fn hasher_with_seed<It: Hasher>(seed: u64) { let _: It = <It as Hasher>::with_seed(seed); }
fn hasher_hash<It: Hasher, K: Value>(it: &It, key: K) { let _: <It as Hasher>::Hash = <It as Hasher>::hash(it, key); }
fn hasher_device_ref<It: Hasher>(it: &It) { let _: <It as Hasher>::Ref = <It as Hasher>::device_ref(it); }
