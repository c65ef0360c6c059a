//! Trees of wide keys and of strings, with `u32` values.

use anyhow::{Result, ensure};
use lanework_core::kernel::{Output, import_functions};
use lanework_core::{Buffer, ByteStrings, Device, OrderedKey, Values, View};
use lanework_mvbtree::VersionedBTree;

use crate::everyday::{Batch, Draw, Keys, Scale};
use crate::measure::Figure;

import_functions! {
    fn widen_pairs(shape: u32, keys: View<u64>, numbers: View<u64>, groups: Output<u64>, strings: Output<u8>, values: Output<u32>);
}

const STRING_BYTES: usize = 32;

/// In the order of C++'s `Shape`. Each key is one of 1,024 groups, and then 8 random bytes.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Tuples,
    /// A group is 24 random bytes.
    Strings,
    /// Its first 16 are the same for all.
    Urls,
}

pub struct Pairs {
    groups: Buffer<u64>,
    rests: Buffer<u64>,
    strings: Buffer<u8>,
    values: Buffer<u32>,
}

impl Pairs {
    fn new(device: &Device, shape: Shape, draw: Draw, len: usize) -> Result<Self> {
        let narrow = Batch::new(device, draw, len)?;
        let (mut groups, mut values) = (Buffer::zeroed(device, len)?, Buffer::zeroed(device, len)?);
        let mut strings =
            Buffer::zeroed(device, if shape == Shape::Tuples { 0 } else { STRING_BYTES * len })?;
        // SAFETY: each column that the shape uses has a place for each pair.
        unsafe {
            widen_pairs(
                device,
                shape as u32,
                narrow.keys.view(),
                narrow.values.view(),
                (&mut groups).into(),
                (&mut strings).into(),
                (&mut values).into(),
            )
        }?;
        Ok(Self { groups, rests: narrow.keys, strings, values })
    }

    fn check_found(&self, found: &Values<u32>) -> Result<()> {
        let is_right = found.to_vec()?.into_iter().eq(self.values.to_vec()?.into_iter().map(Some));
        ensure!(is_right, "some lookups gave wrong answers");
        Ok(())
    }
}

pub trait WideKey: OrderedKey {
    fn insert(tree: &VersionedBTree<Self, u32>, pairs: &Pairs) -> Result<()>;
    fn get(tree: &VersionedBTree<Self, u32>, pairs: &Pairs) -> Result<Values<u32>>;
}

impl WideKey for (u64, u64) {
    fn insert(tree: &VersionedBTree<Self, u32>, pairs: &Pairs) -> Result<()> {
        Ok(tree.insert((&pairs.groups, &pairs.rests), &pairs.values)?)
    }

    fn get(tree: &VersionedBTree<Self, u32>, pairs: &Pairs) -> Result<Values<u32>> {
        Ok(tree.get((&pairs.groups, &pairs.rests))?)
    }
}

impl WideKey for Vec<u8> {
    fn insert(tree: &VersionedBTree<Self, u32>, pairs: &Pairs) -> Result<()> {
        Ok(tree.insert(ByteStrings::fixed(STRING_BYTES, &pairs.strings)?, &pairs.values)?)
    }

    fn get(tree: &VersionedBTree<Self, u32>, pairs: &Pairs) -> Result<Values<u32>> {
        Ok(tree.get(ByteStrings::fixed(STRING_BYTES, &pairs.strings)?)?)
    }
}

fn build<K: WideKey>(device: &Device, shape: Shape, len: usize) -> Result<VersionedBTree<K, u32>> {
    let tree = VersionedBTree::new(device)?;
    K::insert(&tree, &Pairs::new(device, shape, Draw::in_order(Keys::Random, 0), len)?)?;
    Ok(tree)
}

pub fn find<K: WideKey>(at: &Scale, shape: Shape) -> Result<Figure> {
    let (device, built) = (at.timer.device, at.tree / 2);
    let (tree, asked) = (
        build::<K>(device, shape, built)?,
        Pairs::new(device, shape, Draw::among(Keys::Random, 0..built, 0), built / 2)?,
    );
    let (seconds, found) = at.timer.time_read(|| K::get(&tree, &asked))?;
    asked.check_found(&found).map(|()| Figure::rate(built / 2, seconds))
}

pub fn insert<K: WideKey>(at: &Scale, shape: Shape) -> Result<Figure> {
    let (device, built, len) = (at.timer.device, at.tree / 2, at.batch(1 << 20));
    let (tree, mut added) = (build::<K>(device, shape, built)?, 0);
    tree.reserve((at.timer.calls() * len) as u64)?;
    let seconds = at.timer.median(|| {
        let pairs = Pairs::new(device, shape, Draw::in_order(Keys::Random, built + added), len)?;
        added += len;
        Ok(at.timer.once(|| K::insert(&tree, &pairs))?.0)
    })?;
    let all = Pairs::new(device, shape, Draw::in_order(Keys::Random, built), added)?;
    all.check_found(&K::get(&tree, &all)?)?;
    ensure!(tree.len()? == (built + added) as u64, "the tree has the wrong number of pairs");
    Ok(Figure::rate(len, seconds))
}
