//! The text form of a trace: one batch a line.

use std::num::ParseIntError;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};

/// A line that is neither blank nor a comment, as words.
pub struct Line<'a> {
    pub number: usize,
    words: Vec<&'a str>,
}

pub fn lines(text: &str) -> Vec<Line<'_>> {
    let numbered = (1..).zip(text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')));
    let lines = numbered.map(|(number, line)| {
        let batch = line.split('#').next().unwrap_or_default();
        let words = batch.split(|c: char| c.is_whitespace() || c == ',').filter(|word| !word.is_empty());
        Line { number, words: words.collect() }
    });
    lines.filter(|line| !line.words.is_empty()).collect()
}

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    BTree,
    VersionedBTree,
    Cuckoo,
    SkipList,
}

#[derive(Debug, Clone, Copy)]
pub enum Width {
    U32,
    U64,
}

pub enum Step<'a, W> {
    Insert(Vec<W>, Vec<W>),
    Add(Vec<W>, Vec<W>),
    Erase(Vec<W>),
    Snapshot(&'a str),
    Release(&'a str),
    /// Of the named snapshot, or of the map itself.
    Read(Option<&'a str>, Read<W>),
}

pub enum Read<W> {
    Get(Vec<W>),
    Ceil(Vec<W>),
    Floor(Vec<W>),
    Range(W, W),
    Len,
}

pub trait Number: FromStr<Err = ParseIntError> + Copy {}
impl Number for u32 {}
impl Number for u64 {}

fn number<W: Number>(word: &str) -> Result<W> {
    word.parse().with_context(|| format!("`{word}` is not a {}", std::any::type_name::<W>()))
}

fn numbers<W: Number>(words: &[&str]) -> Result<Vec<W>> {
    words.iter().map(|word| number(word)).collect()
}

fn pair<W: Number>(word: &str) -> Result<(W, W)> {
    let (key, value) =
        word.split_once(':').ok_or_else(|| anyhow!("`{word}` is not a pair: write KEY:VALUE"))?;
    Ok((number(key)?, number(value)?))
}

fn pairs<W: Number>(words: &[&str]) -> Result<(Vec<W>, Vec<W>)> {
    words.iter().map(|word| pair::<W>(word)).collect()
}

impl<'a> Line<'a> {
    pub fn starts_a_map(&self) -> bool {
        self.words[0].eq_ignore_ascii_case("map")
    }

    pub fn map(&self) -> Result<(Kind, Width)> {
        ensure!(self.starts_a_map(), "a trace starts with a line such as `map btree u32`");
        let [_, kind, width] = self.words[..] else {
            bail!("`map` takes a kind and a type, such as `map btree u32`")
        };
        let kind = match kind.to_ascii_lowercase().as_str() {
            "btree" => Kind::BTree,
            "mvbtree" => Kind::VersionedBTree,
            "cuckoo" => Kind::Cuckoo,
            "skiplist" => Kind::SkipList,
            _ => bail!("`{kind}` is not a kind of map: give btree, mvbtree, cuckoo or skiplist"),
        };
        let width = match width.to_ascii_lowercase().as_str() {
            "u32" => Width::U32,
            "u64" => Width::U64,
            _ => bail!("`{width}` is not a type: give u32 or u64"),
        };
        Ok((kind, width))
    }

    pub fn step<W: Number>(&self) -> Result<Step<'a, W>> {
        let snapshot = self.words[0].strip_prefix('@');
        let words = &self.words[usize::from(snapshot.is_some())..];
        let (verb, arguments) =
            words.split_first().context("a snapshot's name must be followed by a read")?;
        let read = |read| Step::Read(snapshot, read);
        let step = match (verb.to_ascii_lowercase().as_str(), arguments) {
            ("insert", _) => pairs(arguments).map(|(keys, values)| Step::Insert(keys, values))?,
            ("add", _) => pairs(arguments).map(|(keys, values)| Step::Add(keys, values))?,
            ("erase", _) => Step::Erase(numbers(arguments)?),
            ("snapshot", &[name]) => Step::Snapshot(name),
            ("release", &[name]) => Step::Release(name),
            ("get", _) => read(Read::Get(numbers(arguments)?)),
            ("ceil", _) => read(Read::Ceil(numbers(arguments)?)),
            ("floor", _) => read(Read::Floor(numbers(arguments)?)),
            ("range", &[from, to]) => read(Read::Range(number(from)?, number(to)?)),
            ("len", &[]) => read(Read::Len),
            ("snapshot" | "release", _) => bail!("`{verb}` takes one name"),
            ("range", _) => bail!("`range` takes two keys"),
            ("len", _) => bail!("`len` takes nothing"),
            _ => bail!("`{verb}` is not an operation"),
        };
        ensure!(snapshot.is_none() || matches!(step, Step::Read(..)), "a snapshot can only be read");
        Ok(step)
    }
}
