//! Both trees, and snapshots.

use lanework_btree::raw::{self, Page, RawOperations, RawRows, Reads};
use lanework_btree::{BTree, Op};
use lanework_core::Device;
use lanework_core::kernel::{DeviceRef, Lend, Scope};
use lanework_core::raw::{KeyType, OneKey, OwnedKeys};
use lanework_mvbtree::VersionedBTree;
use lanework_mvbtree::raw::{RawSnapshot, between};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::array::Array;
use crate::dtype::scalar_named;
use crate::errors::{Outcome, invalid};
use crate::interpreter::Owned;
use crate::scope::lend;
use crate::stream::{Bitmap, Stream};
use crate::tensor::Tensor;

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

fn numbers(keys: OwnedKeys) -> Array {
    let OwnedKeys::Numbers(mut columns) = keys else { unreachable!("the package's trees have numbers") };
    columns.remove(0).into()
}

fn arrays_of(rows: RawRows) -> (Array, Array, Array) {
    (Array::counts(&rows.offsets), numbers(rows.keys), rows.values.into())
}

impl Tree {
    fn read<T: Send>(
        &self,
        py: Python<'_>,
        stream: &Stream,
        read: impl FnOnce(Reads<'_>) -> Outcome<T> + Send,
    ) -> PyResult<T> {
        stream.run(py, |device| match &*self.0 {
            Held::Present(tree) => read(tree.on(device)?.reads(None)),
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
            Held::Present(tree) => work(tree.on(device)?),
            Held::Past(_) => invalid("a snapshot can only be read"),
        })
    }

    fn past(&self) -> Outcome<&RawSnapshot> {
        if let Held::Past(snapshot) = &*self.0 { Ok(snapshot) } else { invalid("this is not a snapshot") }
    }

    fn tree_on(&self, device: &Device) -> Outcome<raw::Tree> {
        Ok(match &*self.0 {
            Held::Present(tree) => tree.on(device),
            Held::Past(snapshot) => snapshot.tree().on(device),
        }?)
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
        key: &str,
        value: &str,
        is_versioned: bool,
        limit: u64,
    ) -> PyResult<Self> {
        let scalars = (KeyType::Number(scalar_named(key)?), scalar_named(value)?);
        let plant = if is_versioned {
            raw::Tree::with_own_pool::<Versioned>
        } else {
            raw::Tree::with_own_pool::<Plain>
        };
        stream.run(py, |device| Ok(Self(stream.own(Held::Present(plant(scalars, device, limit)?)))))
    }

    fn write(&self, py: Python<'_>, stream: &Stream, keys: &Tensor, values: Option<&Tensor>) -> PyResult<()> {
        self.with(py, stream, |tree| {
            Ok(tree.write(keys.column()?.into(), values.map(Tensor::column).transpose()?)?)
        })
    }

    /// The ends are the keys' bits.
    fn erase_range(&self, py: Python<'_>, stream: &Stream, low: u64, high: u64) -> PyResult<()> {
        self.with(py, stream, |tree| {
            Ok(tree.erase_range(OneKey::Fields([low, 0, 0, 0]), OneKey::Fields([high, 0, 0, 0]))?)
        })
    }

    fn apply(
        &self,
        stream: &Stream,
        ops: &Tensor,
        keys: &Tensor,
        values: Option<&Tensor>,
        previous: &Bound<'_, PyAny>,
    ) -> PyResult<Bitmap> {
        let (py, previous) = (previous.py(), Tensor::for_output(stream, previous)?);
        self.with(py, stream, |tree| {
            let values = values.map(Tensor::column).transpose()?;
            let operations =
                RawOperations { ops: ops.view::<Op>()?, keys: keys.column()?.into(), values, ends: None };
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
        keys: &Tensor,
        values: Option<&Bound<'_, PyAny>>,
        found: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (py, values) = (found.py(), values.map(|values| Tensor::for_output(stream, values)).transpose()?);
        let found = Tensor::for_output(stream, found)?;
        self.read(py, stream, |reads| {
            let values = values.as_ref().map(Tensor::column_mut).transpose()?;
            Ok(reads.get_into_bools(keys.column()?.into(), values, found.output()?)?)
        })
    }

    fn nearest(
        &self,
        py: Python<'_>,
        stream: &Stream,
        keys: &Tensor,
        is_ceil: bool,
    ) -> PyResult<(Array, Array, Array)> {
        self.read(py, stream, |reads| {
            let near = reads.nearest(keys.column()?.into(), if is_ceil { Op::CEIL } else { Op::FLOOR })?;
            Ok((
                numbers(near.keys),
                near.values.values.into(),
                Array::bools(&near.values.validity, keys.len())?,
            ))
        })
    }

    fn count(&self, py: Python<'_>, stream: &Stream, lows: &Tensor, highs: &Tensor) -> PyResult<Array> {
        self.read(py, stream, |reads| {
            Ok(Array::counts(&reads.count(lows.column()?.into(), highs.column()?.into())?))
        })
    }

    fn range(
        &self,
        py: Python<'_>,
        stream: &Stream,
        lows: &Tensor,
        highs: &Tensor,
        limit: u64,
    ) -> PyResult<(Array, Array, Array)> {
        self.read(py, stream, |reads| {
            Ok(arrays_of(reads.range(
                lows.column()?.into(),
                highs.column()?.into(),
                Page { limit, ..Page::ALL },
            )?))
        })
    }

    /// `rows` are the offsets, the keys and the values.
    fn range_into(
        &self,
        py: Python<'_>,
        stream: &Stream,
        lows: &Tensor,
        highs: &Tensor,
        limit: u64,
        rows: [Bound<'_, PyAny>; 3],
    ) -> PyResult<()> {
        let [offsets, keys, values] = rows.map(|array| Tensor::for_output(stream, &array));
        let (offsets, keys, values) = (offsets?, keys?, values?);
        self.read(py, stream, |reads| {
            let (ranges, rows) = (
                (lows.column()?.into(), highs.column()?.into()),
                (keys.column_mut()?.into(), values.column_mut()?),
            );
            Ok(reads.range_into(ranges, Page { limit, ..Page::ALL }, offsets.output()?, rows)?)
        })
    }

    fn export(&self, py: Python<'_>, stream: &Stream) -> PyResult<(Array, Array)> {
        let (_, keys, values) = self.read(py, stream, |reads| Ok(arrays_of(reads.export()?)))?;
        Ok((keys, values))
    }

    fn snapshot(&self, py: Python<'_>, stream: &Stream) -> PyResult<Self> {
        self.with(py, stream, |tree| Ok(Self(stream.own(Held::Past(RawSnapshot::take(&tree)?)))))
    }

    fn version(&self) -> PyResult<u64> {
        Ok(self.past()?.number())
    }

    /// The keys and values that were added, changed and removed, and last the changed keys' older values.
    fn diff(&self, py: Python<'_>, stream: &Stream, older: &Self, newer: &Self) -> PyResult<Vec<Array>> {
        self.with(py, stream, |tree| {
            let found = between(&tree, older.past()?, newer.past()?)?;
            let columns = [found.added, found.changed, found.removed]
                .map(|(keys, values)| [numbers(keys), values.into()]);
            Ok(columns.into_iter().flatten().chain([found.previous_values.into()]).collect())
        })
    }

    fn read_scope(&self, py: Python<'_>, stream: &Stream, launch: Py<PyAny>) -> PyResult<Py<PyAny>> {
        stream.run(py, |device| {
            let tree = self.tree_on(device)?;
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
