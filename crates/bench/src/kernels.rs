//! The benchmarks' own kernels.

use std::ptr;

use anyhow::Result;
use lanework_btree::BTree;
use lanework_core::raw::{Call, table_for};
use lanework_core::{Buffer, Device, per_backend};
use lanework_cuckoo::CuckooMap;
use lanework_mvbtree::VersionedBTree;
use lanework_slab::{Allocator, Slab};

use crate::ffi::{self, lw_bench_functions};
use crate::workload::Unsigned;

fn functions(device: &Device) -> &'static lw_bench_functions {
    // SAFETY: the C++ function returns the address of a constant.
    unsafe { table_for(device, per_backend!(ffi::lw_bench_cpu, ffi::lw_bench_cuda)) }
}

/// One block for each tile.
pub fn allocate_by_tile(slab: &Slab, count: usize) -> Result<Buffer<u32>> {
    let (allocate, pool) = (functions(slab.device()).allocate_by_tile.unwrap(), slab.device_ref());
    // SAFETY: the kernel writes every handle.
    unsafe {
        let mut handles = Buffer::uninitialized(slab.device(), count)?;
        let out = handles.as_mut_ptr()?;
        Call::new(slab.device(), "bench")?
            .run(|queue| allocate(queue, ptr::from_ref(&pool).cast(), out, count as u64))?;
        Ok(handles)
    }
}

/// The baseline: pairs sorted by radix, and searched by bisection.
pub struct SortedArray<W> {
    keys: Buffer<W>,
    values: Buffer<W>,
}

impl<W: Unsigned> SortedArray<W> {
    /// The columns are on one stream, and have the same length. The keys differ.
    pub fn new(keys: &Buffer<W>, values: &Buffer<W>) -> Result<Self> {
        let column = || Buffer::<W>::zeroed(keys.device(), keys.len());
        let mut sorted = Self { keys: column()?, values: column()? };
        Self::sort(keys, values, Some(&mut sorted)).map(|()| sorted)
    }

    /// Only the sort, without copying its result out of scratch memory.
    pub fn sort_only(keys: &Buffer<W>, values: &Buffer<W>) -> Result<()> {
        Self::sort(keys, values, None)
    }

    fn sort(keys: &Buffer<W>, values: &Buffer<W>, into: Option<&mut Self>) -> Result<()> {
        assert_eq!(keys.len(), values.len());
        let (sort, len, word_bytes) =
            (functions(keys.device()).sort.unwrap(), keys.len() as u64, size_of::<W>() as u32);
        let [keys_out, values_out] = match into {
            Some(sorted) => [sorted.keys.as_mut_ptr()?.cast(), sorted.values.as_mut_ptr()?.cast()],
            None => [ptr::null_mut(); 2],
        };
        // SAFETY: the call reads both columns, and fills two of the same length if it has them.
        unsafe {
            Ok(Call::new(keys.device(), "SortedArray::sort")?.run(|queue| {
                sort(
                    queue,
                    word_bytes,
                    keys.as_ptr().cast(),
                    values.as_ptr().cast(),
                    len,
                    keys_out,
                    values_out,
                )
            })?)
        }
    }

    /// Each key's value, or all ones.
    pub fn get(&self, queries: &Buffer<W>) -> Result<Buffer<W>> {
        let device = self.keys.device();
        let (search, asked) = (functions(device).search.unwrap(), queries.view().resident_on(device)?);
        let (keys, values, len) =
            (self.keys.as_ptr().cast(), self.values.as_ptr().cast(), self.keys.len() as u64);
        // SAFETY: the kernel reads these columns, and writes an answer for each query.
        unsafe {
            let mut found = Buffer::<W>::uninitialized(device, queries.len())?;
            let (out, count) = (found.as_mut_ptr()?.cast(), queries.len() as u64);
            Call::new(device, "bench")?.run(|queue| {
                search(queue, size_of::<W>() as u32, keys, values, len, asked.as_ptr().cast(), count, out)
            })?;
            Ok(found)
        }
    }
}

/// Inserts at even positions, and at odd ones takes a snapshot and counts a range of it.
pub fn insert_and_snapshot<W: Unsigned>(
    tree: &VersionedBTree<W, W>,
    columns: [&Buffer<W>; 3],
) -> Result<Buffer<u64>> {
    let (device, count) = (tree.device(), columns[0].len());
    assert!(columns.iter().all(|column| column.len() == count));
    let (kernel, mut counts) =
        (functions(device).insert_and_snapshot.unwrap(), Buffer::zeroed(device, count / 2)?);
    let (out, [keys, values, ends]) = (counts.as_mut_ptr()?, columns.map(|column| column.as_ptr().cast()));
    tree.write_scope(count as u64 / 2, |scope| {
        let tree = scope.device_ref();
        // SAFETY: the ref is for these types and in its scope, and the columns are on its stream.
        unsafe {
            Call::new(device, "bench")?.run(|queue| {
                kernel(
                    queue,
                    size_of::<W>() as u32,
                    ptr::from_ref(&tree).cast(),
                    keys,
                    values,
                    ends,
                    count as u64,
                    out,
                )
            })
        }
    })?;
    Ok(counts)
}

/// Who makes each device-side call.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    Thread,
    Tile,
}

/// One device-side call for each pair.
pub fn insert_each<W: Unsigned>(
    map: &CuckooMap<W, W>,
    keys: &Buffer<W>,
    values: &Buffer<W>,
    caller: Caller,
) -> Result<()> {
    assert_eq!(keys.len(), values.len());
    let (kernel, count) = (functions(map.device()).insert_each.unwrap(), keys.len() as u64);
    let (keys, values, by_tile) =
        (keys.as_ptr().cast(), values.as_ptr().cast(), (caller == Caller::Tile).into());
    Ok(map.write_scope(count, |scope| {
        let lent = scope.device_ref();
        // SAFETY: the ref is for these types and in its scope, and the columns are on its stream.
        unsafe {
            Call::new(scope.device(), "bench")?.run(|queue| {
                kernel(
                    queue,
                    size_of::<W>() as u32,
                    ptr::from_ref(&lent).cast(),
                    keys,
                    values,
                    count,
                    by_tile,
                )
            })
        }
    })?)
}

pub fn insert_by_threads<W: Unsigned>(
    tree: &BTree<W, W>,
    keys: &Buffer<W>,
    values: &Buffer<W>,
) -> Result<()> {
    assert_eq!(keys.len(), values.len());
    let (kernel, count) = (functions(tree.device()).insert_by_threads.unwrap(), keys.len() as u64);
    let (keys, values, word_bytes) = (keys.as_ptr().cast(), values.as_ptr().cast(), size_of::<W>() as u32);
    Ok(tree.write_scope(count, |scope| {
        let lent = scope.device_ref();
        // SAFETY: the ref is for these types and in its scope, and the columns are on its stream.
        unsafe {
            Call::new(scope.device(), "bench")?
                .run(|queue| kernel(queue, word_bytes, ptr::from_ref(&lent).cast(), keys, values, count))
        }
    })?)
}
