//! The maps, behind one interface of 32-bit numbers.

use lanework_btree::BTree;
use lanework_core::{Buffer, Device, Result, Values, Word};
use lanework_cuckoo::CuckooMap;
use lanework_mvbtree::VersionedBTree;
use lanework_skiplist::SkipList;

use super::script::{self, Loaded};
use crate::ffi::*;
use crate::workload::Unsigned;

pub type Plain = BTree<u64, u64>;
pub type Versioned = VersionedBTree<u32, u32>;
pub type NarrowMap = CuckooMap<u32, u32>;
pub type WideMap = CuckooMap<u64, u64>;
pub type List = SkipList<u64, u64>;

/// A 64-bit word holds its number twice, so a torn one shows.
pub fn widen<W: Word>(number: u32) -> W {
    W::narrow((u64::from(number) * 0x1_0000_0001) & W::MAX.widen())
}

pub fn narrow<W: Word>(word: W) -> u32 {
    Some(word.widen() as u32).filter(|&number| widen::<W>(number) == word).unwrap_or(u32::MAX)
}

pub fn widen_all<W: Word>(numbers: &[u32]) -> Vec<W> {
    numbers.iter().map(|&number| widen(number)).collect()
}

pub fn narrow_all<W: Unsigned>(found: &Values<W>) -> Result<Vec<Option<u32>>> {
    Ok(found.to_vec()?.into_iter().map(|value| value.map(narrow)).collect())
}

/// Replays a graph with these keys and values. It erases the keys, if the map can, and then inserts the pairs. Returns what a get
/// of the keys saw after each write.
pub type Replay = Box<dyn FnMut(&[u32], &[u32]) -> Result<[Vec<Option<u32>>; 2]> + Send>;

pub trait Subject: Sized + Send + 'static {
    /// Its linearizable device-side calls, each as often as it should be chosen.
    const CALLS: &[u32];

    /// One that this many keys crowd, if its size can be fixed.
    fn crowded(device: &Device, keys: u64) -> Result<Self>;

    fn stream(&self) -> &Device;

    fn put(&self, keys: &[u32], values: &[u32]) -> Result<()>;

    fn find(&self, keys: &[u32]) -> Result<Vec<Option<u32>>>;

    /// For batches of `len` keys.
    fn capture(&self, len: usize) -> Result<Replay>;

    /// Validates it too.
    fn pairs(&self) -> Result<Vec<lw_row>>;

    /// # Safety
    /// The script is as [`Loaded`] says.
    unsafe fn play(&self, loaded: &mut Loaded) -> Result<()>;
}

macro_rules! subject {
    ($subject:ty, $word:ty, $kernel:ident, [$($call:ident),*], $crowded:expr $(, $erase:ident)?) => {
        impl Subject for $subject {
            const CALLS: &[u32] = &[LW_CALL_GET, LW_CALL_INSERT, LW_CALL_INSERT, $($call),*];

            fn crowded(device: &Device, keys: u64) -> Result<Self> {
                $crowded(Self::builder(), keys).build(device)
            }

            fn stream(&self) -> &Device {
                self.device()
            }

            fn put(&self, keys: &[u32], values: &[u32]) -> Result<()> {
                self.insert(&widen_all::<$word>(keys), &widen_all::<$word>(values))
            }

            fn find(&self, keys: &[u32]) -> Result<Vec<Option<u32>>> {
                narrow_all(&self.get(&widen_all::<$word>(keys))?)
            }

            fn capture(&self, len: usize) -> Result<Replay> {
                let device = self.device();
                let (mut keys, mut values) = (Buffer::<$word>::zeroed(device, len)?, Buffer::<$word>::zeroed(device, len)?);
                self.reserve(len as u64)?;
                let (graph, [erased, inserted]) = device.capture(|| {
                    $(self.$erase(&keys)?;)?
                    let erased = self.get(&keys)?;
                    self.insert(&keys, &values)?;
                    self.get(&keys).map(|inserted| [erased, inserted])
                })?;
                Ok(Box::new(move |new_keys, new_values| {
                    keys.copy_from(&widen_all::<$word>(new_keys))?;
                    values.copy_from(&widen_all::<$word>(new_values))?;
                    graph.replay()?;
                    Ok([narrow_all(&erased)?, narrow_all(&inserted)?])
                }))
            }

            fn pairs(&self) -> Result<Vec<lw_row>> {
                let pairs = self.validate().and(self.export())?.to_vec()?;
                Ok(pairs.into_iter().map(|(key, value)| lw_row { key: narrow(key), value: narrow(value) }).collect())
            }

            unsafe fn play(&self, Loaded { script, calls, rows, clocks }: &mut Loaded) -> Result<()> {
                // SAFETY: the ref is the one that the kernel asks for, and the caller vouches for the sizes.
                self.write_scope(calls.len() as u64, |scope| unsafe {
                    script::$kernel(scope.device(), scope.device_ref(), *script, calls.into(), rows.into(), clocks.into())
                })
            }
        }
    };
}

fn unbounded<Builder>(builder: Builder, _: u64) -> Builder {
    builder
}

macro_rules! map_subject {
    ($subject:ty, $word:ty, $kernel:ident) => {
        subject!(
            $subject,
            $word,
            $kernel,
            [LW_CALL_GET, LW_CALL_ERASE, LW_CALL_INSERT_IF_ABSENT, LW_CALL_ADD],
            |builder: lanework_cuckoo::Builder<Self>, keys| builder.max_load(0.95).fixed_capacity(keys),
            erase
        );
    };
}

subject!(Plain, u64, call_plain_tree, [LW_CALL_ERASE, LW_CALL_CEIL, LW_CALL_FLOOR], unbounded, erase);
subject!(
    Versioned,
    u32,
    call_versioned_tree,
    [
        LW_CALL_INSERT,
        LW_CALL_ERASE,
        LW_CALL_ERASE,
        LW_CALL_CEIL,
        LW_CALL_FLOOR,
        LW_CALL_RANGE,
        LW_CALL_RANGE,
        LW_CALL_SNAPSHOT
    ],
    unbounded,
    erase
);
map_subject!(NarrowMap, u32, call_narrow_map);
map_subject!(WideMap, u64, call_wide_map);
subject!(List, u64, call_skip_list, [], unbounded);
