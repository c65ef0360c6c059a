//! A large tree or map that hands out fresh batches, and knows what it should hold after them.

use anyhow::{Result, ensure};
use lanework_core::{Device, Values};
use lanework_cuckoo::CuckooMap;
use lanework_mvbtree::VersionedBTree;

use super::data::{Batch, Draw, Keys};

pub type Tree = VersionedBTree<u64, u64>;
pub type Map = CuckooMap<u64, u64>;

pub trait Structure: Sized {
    /// One batch builds it. It has room for `more` pairs.
    fn build(pairs: &Batch, more: usize) -> Result<Self>;
    fn get(&self, batch: &Batch) -> Result<Values<u64>>;
    fn insert(&self, batch: &Batch) -> Result<()>;
    fn erase(&self, batch: &Batch) -> Result<()>;
    fn len(&self) -> Result<u64>;
}

impl Structure for Tree {
    fn build(pairs: &Batch, more: usize) -> Result<Self> {
        let tree = Self::new(pairs.keys.device())?;
        tree.insert(&pairs.keys, &pairs.values)?;
        tree.reserve(more as u64)?;
        Ok(tree)
    }

    fn get(&self, batch: &Batch) -> Result<Values<u64>> {
        Ok(self.get(&batch.keys)?)
    }

    fn insert(&self, batch: &Batch) -> Result<()> {
        Ok(self.insert(&batch.keys, &batch.values)?)
    }

    fn erase(&self, batch: &Batch) -> Result<()> {
        Ok(self.erase(&batch.keys)?)
    }

    fn len(&self) -> Result<u64> {
        Ok(self.len()?)
    }
}

impl Structure for Map {
    /// The pairs fill half of its slots, and it grows only at 0.9.
    fn build(pairs: &Batch, more: usize) -> Result<Self> {
        let capacity = pairs.keys.len() * 9 / 5;
        ensure!(pairs.keys.len() + more <= capacity, "so many runs would make the map grow");
        let map =
            Self::builder().seed(0).max_load(0.9).capacity(capacity as u64).build(pairs.keys.device())?;
        map.insert(&pairs.keys, &pairs.values)?;
        Ok(map)
    }

    fn get(&self, batch: &Batch) -> Result<Values<u64>> {
        Ok(self.get(&batch.keys)?)
    }

    fn insert(&self, batch: &Batch) -> Result<()> {
        Ok(self.insert(&batch.keys, &batch.values)?)
    }

    fn erase(&self, batch: &Batch) -> Result<()> {
        Ok(self.erase(&batch.keys)?)
    }

    fn len(&self) -> Result<u64> {
        Ok(self.len()?)
    }
}

pub struct Filled<'a, S> {
    pub structure: S,
    pub device: &'a Device,
    keys: Keys,
    /// How many pairs it was built from, which is a power of two.
    pub built: usize,
    /// How many of those have been drawn, and how many others.
    pub drawn: usize,
    pub added: usize,
    next_new: usize,
}

impl<'a, S: Structure> Filled<'a, S> {
    pub fn new(device: &'a Device, keys: Keys, built: usize, more: usize) -> Result<Self> {
        let structure = S::build(&Batch::new(device, Draw::in_order(keys, 0), built)?, more)?;
        Ok(Self { structure, device, keys, built, drawn: 0, added: 0, next_new: built })
    }

    /// The next pairs of those that it was built from.
    pub fn draw_held(&mut self, len: usize) -> Draw {
        self.drawn += len;
        Draw::among(self.keys, 0..self.built, self.drawn - len)
    }

    /// Pairs that it has never seen.
    pub fn draw_new(&mut self, len: usize) -> Draw {
        let first = self.next_new;
        self.added += len;
        if self.keys == Keys::Zipf {
            self.next_new += self.built;
            return Draw::among(self.keys, first..self.next_new, 0);
        }
        self.next_new += len;
        Draw::in_order(self.keys, first)
    }

    pub fn held_batch(&mut self, len: usize) -> Result<Batch> {
        Batch::new(self.device, self.draw_held(len), len)
    }

    pub fn new_batch(&mut self, len: usize) -> Result<Batch> {
        Batch::new(self.device, self.draw_new(len), len)
    }

    /// Checks that all the new pairs went in, and that the first `erased` that were drawn went out. Keys are distinct.
    pub fn check_writes(&self, erased: usize) -> Result<()> {
        let added = Batch::new(self.device, Draw::in_order(self.keys, self.built), self.added)?;
        added.check_found(&self.structure.get(&added)?)?;
        let gone = Batch::new(self.device, Draw::among(self.keys, 0..self.built, 0), erased)?;
        gone.check_missing(&self.structure.get(&gone)?)?;
        let (len, expected) = (self.structure.len()?, self.built + self.added - erased);
        ensure!(len == expected as u64, "it holds {len} pairs, and not {expected}");
        Ok(())
    }
}
