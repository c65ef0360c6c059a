//! Runs a trace through the public interface.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use lanework_btree::BTree;
use lanework_core::{Device, Key};
use lanework_cuckoo::{CuckooMap, Reduction};
use lanework_mvbtree::{Snapshot, VersionedBTree};
use lanework_skiplist::SkipList;

use crate::trace::{self, Kind, Line, Number, Read, Step, Width};

pub fn replay(device: &Device, path: &Path, out: &mut impl Write) -> Result<()> {
    let text = if path == Path::new("-") {
        std::io::read_to_string(std::io::stdin())
    } else {
        std::fs::read_to_string(path)
    };
    let text = text.with_context(|| format!("couldn't read {} as UTF-8 text", path.display()))?;
    for section in trace::lines(&text).chunk_by(|_, line| !line.starts_a_map()) {
        let at = |line: &Line| format!("{}, line {}", path.display(), line.number);
        let (kind, width) = section[0].map().with_context(|| at(&section[0]))?;
        let mut map: Box<dyn Replayed> = match width {
            Width::U32 => Box::new(Map::<u32>::new(device, kind)?),
            Width::U64 => Box::new(Map::<u64>::new(device, kind)?),
        };
        for line in &section[1..] {
            if let Some(printed) = map.run(line).with_context(|| at(line))? {
                writeln!(out, "{printed}")?;
            }
        }
    }
    Ok(())
}

trait Replayed {
    /// Returns what the line prints, if anything.
    fn run(&mut self, line: &Line) -> Result<Option<String>>;
}

enum Map<W: Key> {
    Plain(BTree<W, W>),
    Versioned(VersionedBTree<W, W>, HashMap<String, Snapshot<W, W>>),
    Cuckoo(CuckooMap<W, W>),
    List(SkipList<W, W>),
}

impl<W: Key> Map<W> {
    fn new(device: &Device, kind: Kind) -> Result<Self> {
        Ok(match kind {
            Kind::BTree => Self::Plain(BTree::new(device)?),
            Kind::VersionedBTree => Self::Versioned(VersionedBTree::new(device)?, HashMap::new()),
            Kind::SkipList => Self::List(SkipList::new(device)?),
            Kind::Cuckoo => Self::Cuckoo(CuckooMap::new(device)?),
        })
    }
}

fn words<T>(answers: Vec<Option<T>>, word: impl Fn(T) -> String) -> String {
    answers.into_iter().map(|answer| answer.map_or_else(|| "-".into(), &word)).collect::<Vec<_>>().join(" ")
}

fn pair<W: Display>((key, value): (W, W)) -> String {
    format!("{key}:{value}")
}

/// Trees, snapshots and skip lists have the same reads, but no trait in common.
macro_rules! answer {
    ($source:expr, $read:expr) => {
        match $read {
            Read::Get(keys) => words($source.get(&keys)?.to_vec()?, |value| value.to_string()),
            Read::Ceil(keys) => words($source.ceil(&keys)?.to_vec()?, pair),
            Read::Floor(keys) => words($source.floor(&keys)?.to_vec()?, pair),
            Read::Range(from, to) => {
                words($source.range(&[from], &[to])?.pairs().to_vec()?.into_iter().map(Some).collect(), pair)
            }
            Read::Len => $source.len()?.to_string(),
        }
    };
}

impl<W: Key + Number + Display> Replayed for Map<W> {
    fn run(&mut self, line: &Line) -> Result<Option<String>> {
        let unknown = |name| format!("there is no snapshot called `{name}`");
        match (self, line.step::<W>()?) {
            (Self::Cuckoo(map), Step::Insert(keys, values)) => map.insert(&keys, &values)?,
            (Self::Cuckoo(map), Step::Add(keys, values)) => {
                map.insert_or_reduce(&keys, &values, Reduction::Add)?
            }
            (Self::Cuckoo(map), Step::Erase(keys)) => map.erase(&keys)?,
            (Self::Cuckoo(map), Step::Read(None, Read::Get(keys))) => {
                return Ok(Some(words(map.get(&keys)?.to_vec()?, |value| value.to_string())));
            }
            (Self::Cuckoo(map), Step::Read(None, Read::Len)) => return Ok(Some(map.len()?.to_string())),
            (Self::Cuckoo(_), Step::Read(None, _)) => bail!("a cuckoo map has no order to read in"),
            (_, Step::Add(..)) => bail!("an ordered map can't `add`"),
            (Self::List(list), Step::Insert(keys, values)) => list.insert(&keys, &values)?,
            (Self::List(_), Step::Erase(_)) => bail!("a skip list can't `erase`"),
            (Self::List(list), Step::Read(None, read)) => return Ok(Some(answer!(list, read))),
            (Self::Plain(tree), Step::Insert(keys, values)) => tree.insert(&keys, &values)?,
            (Self::Plain(tree), Step::Erase(keys)) => tree.erase(&keys)?,
            (Self::Plain(tree), Step::Read(None, read)) => return Ok(Some(answer!(tree, read))),
            (Self::Plain(_) | Self::Cuckoo(_) | Self::List(_), _) => bail!("only an mvbtree has snapshots"),
            (Self::Versioned(tree, _), Step::Insert(keys, values)) => tree.insert(&keys, &values)?,
            (Self::Versioned(tree, _), Step::Erase(keys)) => tree.erase(&keys)?,
            (Self::Versioned(tree, _), Step::Read(None, read)) => return Ok(Some(answer!(tree, read))),
            (Self::Versioned(_, snapshots), Step::Read(Some(name), read)) => {
                let snapshot = snapshots.get(name).with_context(|| unknown(name))?;
                return Ok(Some(answer!(snapshot, read)));
            }
            (Self::Versioned(tree, snapshots), Step::Snapshot(name)) => {
                ensure!(
                    snapshots.insert(name.into(), tree.snapshot()?).is_none(),
                    "a snapshot called `{name}` is still held"
                );
            }
            (Self::Versioned(_, snapshots), Step::Release(name)) => {
                drop(snapshots.remove(name).with_context(|| unknown(name))?)
            }
        }
        Ok(None)
    }
}
