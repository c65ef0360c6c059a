//! Seeded random transactions on trees of several types, compared with a `BTreeMap` for each.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;

use lanework_core::{Device, Error, Result};
use lanework_mvbtree::{Store, StoreSnapshot};
use lanework_testing::{on_both_back_ends, sized};

use crate::both_trees::model::{Caller, SPAN, trials};
use crate::both_trees::oracle::{Model, check_contents};
use crate::oracle::{Versioned, check_diff, tree_in};

on_both_back_ends!(a_store_matches_the_model, a_store_at_its_limit_matches_the_model);

type Make = fn(&Store, &str, usize) -> Result<Box<dyn Versioned>>;

const TREES: [(&str, Make); 4] = [
    ("numbers", tree_in::<u32, u32>),
    ("strings", tree_in::<Vec<u8>, u32>),
    ("tuples", tree_in::<(f64, i64), f64>),
    ("wide", tree_in::<u128, u64>),
];

fn a_store_matches_the_model(device: &Device) -> Result<()> {
    for (seed, span, steps) in trials(device, 3000, 2) {
        Trial::new(Store::new(device), seed, span / sized(device, 3, 1)).run(steps)?;
    }
    Ok(())
}

fn a_store_at_its_limit_matches_the_model(device: &Device) -> Result<()> {
    let mut refusals = 0;
    for (seed, _, steps) in trials(device, 3100, 2) {
        refusals += Trial::new(Store::with_memory_limit(device, 900_000), seed, SPAN / 3).run(steps)?;
    }
    assert!(refusals > 0 || lanework_testing::is_under_sanitizer());
    Ok(())
}

struct Trial {
    store: Store,
    trees: Vec<Box<dyn Versioned>>,
    /// For each of [`TREES`], as committed.
    models: [Model; 4],
    held: Vec<(StoreSnapshot, [Model; 4])>,
    caller: Caller,
    span: usize,
}

impl Trial {
    fn new(store: Store, seed: u64, span: usize) -> Self {
        let (trees, held) = (Vec::new(), Vec::new());
        Self { store, trees, models: Default::default(), held, caller: Caller::new(seed), span }
    }

    /// Returns how many steps found no room.
    fn run(mut self, steps: usize) -> Result<usize> {
        let mut refusals = 0;
        self.add_tree()?;
        for _ in 0..steps {
            match self.step() {
                Err(error) if error.is_lack_of_room() => {
                    refusals += 1;
                    self.check()?;
                    self.held.clear();
                }
                outcome => outcome.and_then(|()| self.check())?,
            }
        }
        Ok(refusals)
    }

    fn add_tree(&mut self) -> Result<()> {
        if let Some((name, make)) = TREES.get(self.trees.len()) {
            self.trees.push(make(&self.store, name, self.span)?);
        }
        Ok(())
    }

    fn step(&mut self) -> Result<()> {
        let (tree, held) = (self.caller.random.usize(..self.trees.len()), self.held.len());
        match self.caller.random.u8(..20) {
            0 => self.trees[tree].compact()?,
            1..4 if held < 3 => self.held.push((self.store.snapshot()?, self.models.clone())),
            1..5 if held > 0 => _ = self.held.remove(self.caller.random.usize(..held)),
            5 if held > 0 => self.models = self.restore()?,
            6..8 => {
                let keys = self.caller.keys(self.trees[tree].span());
                let values = self.caller.values(&*self.trees[tree], keys.len());
                self.trees[tree].insert(&keys, &values)?;
                self.models[tree].extend(keys.into_iter().zip(values));
            }
            _ => self.transact()?,
        }
        Ok(())
    }

    fn restore(&mut self) -> Result<[Model; 4]> {
        let (snapshot, models) = &self.held[self.caller.random.usize(..self.held.len())];
        self.store.restore(snapshot).map(|()| models.clone())
    }

    fn transact(&mut self) -> Result<()> {
        let (store, failure) = (self.store.clone(), Error::InvalidInput("the work failed".into()));
        match self.caller.random.u8(..10) {
            0..4 => self.models = store.transaction(|| self.work())?,
            4 => {
                let (transaction, models) = (store.begin()?, self.work()?);
                transaction.commit();
                self.models = models;
            }
            5 | 6 => match store.transaction(|| self.work().and(Err::<(), _>(failure.clone()))) {
                Err(error) if error == failure => {}
                outcome => outcome?,
            },
            7 => {
                let panicking =
                    || store.transaction(|| self.work().map(|_| resume_unwind(Box::new(failure))));
                match catch_unwind(AssertUnwindSafe(panicking)) {
                    Err(payload) if payload.is::<Error>() => {}
                    outcome => outcome.unwrap_or_else(|payload| resume_unwind(payload))?,
                }
            }
            8 => drop((store.begin()?, self.work()?)),
            _ => (store.begin()?, self.work()?).0.undo()?,
        }
        Ok(())
    }

    /// The body of a transaction. Returns what a commit would leave.
    fn work(&mut self) -> Result<[Model; 4]> {
        let mut models = self.models.clone();
        for _ in 0..self.caller.random.usize(1..6) {
            let tree = self.caller.random.usize(..self.trees.len());
            match self.caller.random.u8(..16) {
                0 | 1 => self.add_tree()?,
                2 if !self.held.is_empty() => models = self.restore()?,
                3 => self.held.truncate(1),
                4 if self.held.len() < 3 => self.held.push((self.store.snapshot()?, self.models.clone())),
                _ => self.caller.write(&*self.trees[tree], &mut models[tree])?,
            }
        }
        let (tree, stream) =
            (self.caller.random.usize(..self.trees.len()), self.store.device().new_stream()?);
        self.trees[tree].validate()?;
        self.caller.check(&*self.trees[tree], &models[tree])?;
        check_contents(&*self.trees[tree].snapshot()?, &self.models[tree])?;
        let elsewhere = || self.caller.check(&*self.trees[tree].on(&stream)?, &self.models[tree]);
        thread::scope(|threads| threads.spawn(elsewhere).join().unwrap())?;
        Ok(models)
    }

    fn check(&mut self) -> Result<()> {
        for (tree, model) in self.trees.iter().zip(&self.models) {
            check_contents(&**tree, model)?;
        }
        // Validating frees old versions, which must also happen unasked.
        let number = self.caller.random.usize(..self.trees.len());
        let (tree, name) = (&*self.trees[number], TREES[number].0);
        tree.validate()?;
        let now = (tree.in_snapshot(&self.store.snapshot()?, name)?, self.models[number].clone());
        for (snapshot, models) in self.held.iter().filter(|(snapshot, _)| snapshot.names().len() > number) {
            let then = (tree.in_snapshot(snapshot, name)?, models[number].clone());
            self.caller.check(&*then.0, &then.1)?;
            check_diff(tree, &then, &now)?;
        }
        Ok(())
    }
}
