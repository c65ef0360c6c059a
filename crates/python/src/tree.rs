//! Both trees, and snapshots.

use std::path::PathBuf;

use lanework_btree::raw::{self, Fold, RawOperations, RawRows, Reads};
use lanework_btree::{BTree, Op};
use lanework_core::kernel::{DeviceRef, Lend, Scope};
use lanework_core::raw::{OwnedColumn, Page, RawKeys};
use lanework_mvbtree::VersionedBTree;
use lanework_mvbtree::raw::{RawSnapshot, apply_changes, between, load_tree, restore};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::array::Array;
use crate::dtype::scalar_named;
use crate::errors::{Outcome, invalid};
use crate::interpreter::Owned;
use crate::scope::lend;
use crate::stream::{Bitmap, Stream};
use crate::tensor::Tensor;
use crate::transaction::report_abandoned;
use crate::tree_keys::{KeyName, KeysIn, KeysOut, OneKeyIn, room_for_keys};

// These stand for their kinds of tree, whose kernels and refs are the same for any keys and values.
type Plain = BTree<u64, u64>;
type Versioned = VersionedBTree<u64, u64>;

enum Held {
    Present(raw::Tree),
    Past(RawSnapshot),
}

/// A tree, or a snapshot of one.
#[pyclass(frozen, module = "lanework._native")]
pub struct Tree(Owned<Held>);

/// The lows and the highs.
type Ends = (KeysIn, KeysIn);
type Pairs = (KeysOut, Array);
type Rows = (Array, KeysOut, Array);

fn arrays_of(rows: RawRows) -> Rows {
    (Array::counts(&rows.offsets), rows.keys.into(), rows.values.into())
}

pub fn page_of((limit, is_descending): (u64, bool)) -> Page {
    Page { limit, is_descending }
}

impl Tree {
    pub fn present(stream: &Stream, tree: raw::Tree) -> Self {
        Self(stream.own(Held::Present(tree)))
    }

    pub fn past(stream: &Stream, snapshot: RawSnapshot) -> Self {
        Self(stream.own(Held::Past(snapshot)))
    }

    fn read<T: Send>(
        &self,
        py: Python<'_>,
        stream: &Stream,
        read: impl FnOnce(Reads<'_>) -> Outcome<T> + Send,
    ) -> PyResult<T> {
        stream.run(py, |device| match &*self.0 {
            Held::Present(tree) => {
                report_abandoned()?;
                read(tree.on(device)?.reads(None))
            }
            Held::Past(snapshot) => {
                let snapshot = snapshot.on(device)?;
                read(snapshot.tree().reads(Some(&snapshot)))
            }
        })
    }

    fn with<T: Send>(
        &self,
        py: Python<'_>,
        stream: &Stream,
        work: impl FnOnce(raw::Tree) -> Outcome<T> + Send,
    ) -> PyResult<T> {
        stream.run(py, |device| match &*self.0 {
            Held::Present(tree) => {
                report_abandoned()?;
                work(tree.on(device)?)
            }
            Held::Past(_) => invalid("a snapshot can only be read"),
        })
    }

    fn as_snapshot(&self) -> Outcome<&RawSnapshot> {
        if let Held::Past(snapshot) = &*self.0 { Ok(snapshot) } else { invalid("this is not a snapshot") }
    }

    fn tree(&self) -> &raw::Tree {
        match &*self.0 {
            Held::Present(tree) => tree,
            Held::Past(snapshot) => snapshot.tree(),
        }
    }

    fn keys<'k>(&self, stream: &Stream, keys: &'k KeysIn) -> Outcome<RawKeys<'k>> {
        keys.raw(self.tree().types().0, stream.device())
    }

    fn ends<'k>(&self, stream: &Stream, (lows, highs): &'k Ends) -> Outcome<(RawKeys<'k>, RawKeys<'k>)> {
        Ok((self.keys(stream, lows)?, self.keys(stream, highs)?))
    }

    fn lend_with_snapshot<S: Lend, const WRITES: bool>(
        &self,
        launch: &Py<PyAny>,
        scope: &Scope<DeviceRef<S, WRITES>>,
    ) -> Outcome<Py<PyAny>> {
        let Held::Past(snapshot) = &*self.0 else { return lend(launch, scope.device_ref(), &[]) };
        let moment = snapshot.tree().in_scope(scope, snapshot)?;
        scope.hold(moment.held);
        lend(launch, scope.device_ref(), &moment.words)
    }
}

#[pymethods]
impl Tree {
    #[new]
    fn new(
        py: Python<'_>,
        stream: &Stream,
        key: KeyName,
        value: &str,
        is_versioned: bool,
        limit: u64,
    ) -> PyResult<Self> {
        let types = (key.kind()?, scalar_named(value)?);
        let create = if is_versioned {
            raw::Tree::with_own_pool::<Versioned>
        } else {
            raw::Tree::with_own_pool::<Plain>
        };
        stream.run(py, |device| Ok(Self::present(stream, create(types, device, limit)?)))
    }

    #[staticmethod]
    fn load(py: Python<'_>, stream: &Stream, path: PathBuf, limit: u64) -> PyResult<Self> {
        stream.run(py, |device| Ok(Self::present(stream, load_tree(&path, device, limit)?)))
    }

    fn types(&self) -> (KeyName, &'static str) {
        let (key, value) = self.tree().types();
        (KeyName::of(key), value.name())
    }

    fn write(&self, py: Python<'_>, stream: &Stream, keys: KeysIn, values: Option<&Tensor>) -> PyResult<()> {
        self.with(py, stream, |tree| {
            Ok(tree.write(self.keys(stream, &keys)?, values.map(Tensor::column).transpose()?)?)
        })
    }

    /// The bools come later, as the package tries a write again if it finds no memory.
    fn write_returning(
        &self,
        py: Python<'_>,
        stream: &Stream,
        keys: KeysIn,
        values: Option<&Tensor>,
    ) -> PyResult<(Array, Bitmap)> {
        self.with(py, stream, |tree| {
            let old =
                tree.write_returning(self.keys(stream, &keys)?, values.map(Tensor::column).transpose()?)?;
            let found = Bitmap::taking(&old.validity, old.values.len());
            Ok((old.values.into(), found))
        })
    }

    fn insert_if_absent(
        &self,
        py: Python<'_>,
        stream: &Stream,
        keys: KeysIn,
        values: &Tensor,
    ) -> PyResult<(Array, Bitmap)> {
        self.with(py, stream, |tree| {
            let (is_new, held) = tree.insert_if_absent(self.keys(stream, &keys)?, values.column()?)?;
            Ok((held.into(), Bitmap::taking(is_new.bits(), is_new.len())))
        })
    }

    fn erase_range(&self, py: Python<'_>, stream: &Stream, low: OneKeyIn, high: OneKeyIn) -> PyResult<()> {
        self.with(py, stream, |tree| Ok(tree.erase_range(low.raw(), high.raw())?))
    }

    fn apply(
        &self,
        stream: &Stream,
        ops: &Tensor,
        keys: KeysIn,
        values: Option<&Tensor>,
        previous: &Bound<'_, PyAny>,
    ) -> PyResult<Bitmap> {
        let (py, previous) = (previous.py(), Tensor::for_output(stream, previous)?);
        self.with(py, stream, |tree| {
            let (keys, values) = (self.keys(stream, &keys)?, values.map(Tensor::column).transpose()?);
            let operations = RawOperations { ops: ops.view::<Op>()?, keys, values, ends: None };
            stream.fill_bitmap(keys.len(), |bits| {
                Ok(tree.apply_into(operations, previous.column_mut()?, bits)?)
            })
        })
    }

    fn clear(&self, py: Python<'_>, stream: &Stream) -> PyResult<()> {
        self.with(py, stream, |tree| Ok(tree.clear()?))
    }

    fn compact(&self, py: Python<'_>, stream: &Stream) -> PyResult<()> {
        self.with(py, stream, |tree| Ok(tree.compact()?))
    }

    fn reserve(&self, py: Python<'_>, stream: &Stream, additional: u64) -> PyResult<()> {
        self.with(py, stream, |tree| Ok(tree.reserve(additional)?))
    }

    fn check(&self, py: Python<'_>, stream: &Stream) -> PyResult<()> {
        self.with(py, stream, |tree| Ok(tree.check()?))
    }

    fn validate(&self, py: Python<'_>, stream: &Stream) -> PyResult<()> {
        self.with(py, stream, |tree| Ok(tree.validate()?))
    }

    fn to_graphviz(&self, py: Python<'_>, stream: &Stream) -> PyResult<String> {
        self.with(py, stream, |tree| Ok(tree.to_graphviz()?))
    }

    fn stats<'py>(&self, py: Python<'py>, stream: &Stream) -> PyResult<Bound<'py, PyDict>> {
        let stats = self.with(py, stream, |tree| Ok(tree.stats()?))?;
        crate::fields!(py, stats; len, height, leaves, inner_nodes, old_versions, snapshots, bytes_in_use, device_bytes)
    }

    fn len(&self, py: Python<'_>, stream: &Stream) -> PyResult<u64> {
        self.read(py, stream, |reads| Ok(reads.len()?))
    }

    fn get(
        &self,
        stream: &Stream,
        keys: KeysIn,
        values: Option<&Bound<'_, PyAny>>,
        found: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (py, values) = (found.py(), values.map(|values| Tensor::for_output(stream, values)).transpose()?);
        let found = Tensor::for_output(stream, found)?;
        self.read(py, stream, |reads| {
            let values = values.as_ref().map(Tensor::column_mut).transpose()?;
            Ok(reads.get_into_bools(self.keys(stream, &keys)?, values, found.output()?)?)
        })
    }

    fn nearest(
        &self,
        py: Python<'_>,
        stream: &Stream,
        keys: KeysIn,
        is_ceil: bool,
    ) -> PyResult<(KeysOut, Array, Array)> {
        self.read(py, stream, |reads| {
            let near =
                reads.nearest(self.keys(stream, &keys)?, if is_ceil { Op::CEIL } else { Op::FLOOR })?;
            let found = Array::bools(&near.values.validity, near.values.values.len())?;
            Ok((near.keys.into(), near.values.values.into(), found))
        })
    }

    fn count(&self, py: Python<'_>, stream: &Stream, ends: Ends) -> PyResult<Array> {
        self.read(py, stream, |reads| {
            let (lows, highs) = self.ends(stream, &ends)?;
            Ok(Array::counts(&reads.count(lows, highs)?))
        })
    }

    fn reduce(&self, py: Python<'_>, stream: &Stream, ends: Ends, reduction: &str) -> PyResult<Array> {
        self.read(py, stream, |reads| {
            let fold = match reduction {
                "sum" | "add" => Fold::Sum,
                "min" => Fold::Min,
                "max" => Fold::Max,
                other => return invalid(format!("{other:?} is not a reduction: give sum, min or max")),
            };
            let (ends, scalar) = (self.ends(stream, &ends)?, fold.result_of(self.tree().types().1));
            // SAFETY: the fold fills it.
            let mut results = unsafe { OwnedColumn::uninitialized(stream.device(), scalar, ends.0.len()) }?;
            reads.reduce_into(ends, fold, results.column_mut(), None)?;
            Ok(results.into())
        })
    }

    /// `page` is the limit, and whether the ranges descend.
    fn range(&self, py: Python<'_>, stream: &Stream, ends: Ends, page: (u64, bool)) -> PyResult<Rows> {
        self.read(py, stream, |reads| {
            let (lows, highs) = self.ends(stream, &ends)?;
            Ok(arrays_of(reads.range(lows, highs, page_of(page))?))
        })
    }

    fn scan_prefix(
        &self,
        py: Python<'_>,
        stream: &Stream,
        prefixes: KeysIn,
        page: (u64, bool),
    ) -> PyResult<Rows> {
        self.read(py, stream, |reads| {
            Ok(arrays_of(reads.scan_prefix(self.keys(stream, &prefixes)?, page_of(page))?))
        })
    }

    /// `rows` are the offsets, the keys and the values.
    fn range_into<'py>(
        &self,
        py: Python<'py>,
        stream: &Stream,
        ends: Ends,
        page: (u64, bool),
        rows: (Bound<'py, PyAny>, Vec<Bound<'py, PyAny>>, Bound<'py, PyAny>),
    ) -> PyResult<()> {
        let import = |array| Tensor::for_output(stream, array);
        let (offsets, values) = (import(&rows.0)?, import(&rows.2)?);
        let keys = rows.1.iter().map(import).collect::<PyResult<Vec<_>>>()?;
        self.read(py, stream, |reads| {
            let rows = (room_for_keys(self.tree().types().0, &keys)?, values.column_mut()?);
            Ok(reads.range_into(self.ends(stream, &ends)?, page_of(page), offsets.output()?, rows)?)
        })
    }

    fn export(&self, py: Python<'_>, stream: &Stream) -> PyResult<Pairs> {
        let (_, keys, values) = self.read(py, stream, |reads| Ok(arrays_of(reads.export()?)))?;
        Ok((keys, values))
    }

    fn snapshot(&self, py: Python<'_>, stream: &Stream) -> PyResult<Self> {
        self.with(py, stream, |tree| Ok(Self::past(stream, RawSnapshot::take(&tree)?)))
    }

    fn version(&self) -> PyResult<u64> {
        Ok(self.as_snapshot()?.number())
    }

    /// The pairs that were added, changed and removed, and the changed keys' older values.
    fn diff(
        &self,
        py: Python<'_>,
        stream: &Stream,
        older: &Self,
        newer: &Self,
    ) -> PyResult<([Pairs; 3], Array)> {
        self.with(py, stream, |tree| {
            let found = between(&tree, older.as_snapshot()?, newer.as_snapshot()?)?;
            let lists = [found.added, found.changed, found.removed]
                .map(|(keys, values)| (keys.into(), values.into()));
            Ok((lists, found.previous_values.into()))
        })
    }

    fn apply_changes(
        &self,
        py: Python<'_>,
        stream: &Stream,
        erased: KeysIn,
        inserts: Vec<(KeysIn, Py<Tensor>)>,
    ) -> PyResult<()> {
        self.with(py, stream, |tree| {
            let inserts =
                inserts.iter().map(|(keys, values)| Ok((self.keys(stream, keys)?, values.get().column()?)));
            Ok(apply_changes(&tree, self.keys(stream, &erased)?, &inserts.collect::<Outcome<Vec<_>>>()?)?)
        })
    }

    fn restore(&self, py: Python<'_>, stream: &Stream, snapshot: &Self) -> PyResult<()> {
        self.with(py, stream, |tree| Ok(restore(&tree, snapshot.as_snapshot()?)?))
    }

    fn save(&self, py: Python<'_>, stream: &Stream, path: PathBuf) -> PyResult<()> {
        stream.run(py, |device| Ok(self.as_snapshot()?.on(device)?.save(&path)?))
    }

    fn read_scope(&self, py: Python<'_>, stream: &Stream, launch: Py<PyAny>) -> PyResult<Py<PyAny>> {
        stream.run(py, |device| {
            let tree = self.tree().on(device)?;
            // SAFETY: the ref is of the tree's kind, and only its bytes are used.
            unsafe {
                match tree.history() {
                    Some(_) => {
                        tree.read_scope::<Versioned, _, _>(|scope| self.lend_with_snapshot(&launch, scope))
                    }
                    None => tree.read_scope::<Plain, _, _>(|scope| lend(&launch, scope.device_ref(), &[])),
                }
            }
        })
    }

    fn write_scope(
        &self,
        py: Python<'_>,
        stream: &Stream,
        writes: u64,
        launch: Py<PyAny>,
    ) -> PyResult<Py<PyAny>> {
        self.with(py, stream, |tree| {
            // SAFETY: as for a read scope.
            let launched = unsafe {
                match tree.history() {
                    Some(_) => tree.write_scope::<Versioned, _, _>(writes, 0, |scope| {
                        lend(&launch, scope.device_ref(), &[])
                    }),
                    None => tree.write_scope::<Plain, _, _>(writes, 0, |scope| {
                        lend(&launch, scope.device_ref(), &[])
                    }),
                }
            };
            Ok(launched?.0)
        })
    }
}
