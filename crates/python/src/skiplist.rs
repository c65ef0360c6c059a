//! The skip list.

use lanework_core::{Buffer, Device};
use lanework_skiplist::raw::{Keys, RawKeys, RawList, RawPairs};
use lanework_skiplist::{Ascending, Descending, ShippedOrder};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::array::Array;
use crate::dtype::scalar_named;
use crate::errors::Outcome;
use crate::interpreter::Owned;
use crate::scope::lend;
use crate::stream::{Bitmap, Stream};
use crate::strings::{StringArrays, Strings, arrays_of};
use crate::tensor::Tensor;
use crate::tree::page_of;

/// It stands for every list in its order, whose builders and refs are the same.
type AnyList<C = Ascending> = lanework_skiplist::SkipList<u64, u64, C>;

#[derive(FromPyObject)]
enum KeysIn {
    Numbers(Py<Tensor>),
    Strings(Strings),
}

#[derive(IntoPyObject)]
enum KeysOut {
    Numbers(Array),
    Strings(StringArrays),
}

/// The lows and the highs.
type Ends = (KeysIn, KeysIn);
type Rows = (Array, KeysOut, Array);

impl KeysIn {
    fn checked(&self, device: &Device) -> Outcome<Keys<'_>> {
        Ok(match self {
            Self::Numbers(numbers) => Keys::Numbers(numbers.get().column()?),
            Self::Strings(strings) => Keys::Strings(strings.checked(device)?),
        })
    }
}

fn split(pairs: RawPairs) -> (KeysOut, Array) {
    let keys = match pairs.keys {
        RawKeys::Numbers(numbers) => KeysOut::Numbers(numbers.into()),
        RawKeys::Strings(strings) => KeysOut::Strings(arrays_of(&strings)),
    };
    (keys, pairs.values.into())
}

fn arrays_of_rows((offsets, pairs): (Buffer<u64>, RawPairs)) -> Rows {
    let (keys, values) = split(pairs);
    (Array::counts(&offsets), keys, values)
}

fn build<C: ShippedOrder>(device: &Device, key: Option<&str>, value: &str, limit: u64) -> Outcome<RawList> {
    let (key, value) = (key.map(scalar_named).transpose()?, scalar_named(value)?);
    Ok(AnyList::<C>::builder().memory_limit(limit).build_untyped(device, key, value)?)
}

#[pyclass(frozen, module = "lanework._native")]
pub struct SkipList(Owned<RawList>);

impl SkipList {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        stream: &Stream,
        work: impl FnOnce(RawList, &Device) -> Outcome<T> + Send,
    ) -> PyResult<T> {
        stream.run(py, |device| work(self.0.on(device)?, device))
    }
}

#[pymethods]
impl SkipList {
    /// With no `key`, it has strings.
    #[new]
    fn new(
        py: Python<'_>,
        stream: &Stream,
        key: Option<&str>,
        value: &str,
        descends: bool,
        limit: u64,
    ) -> PyResult<Self> {
        let build = if descends { build::<Descending> } else { build::<Ascending> };
        stream.run(py, |device| Ok(Self(stream.own(build(device, key, value, limit)?))))
    }

    fn insert(&self, py: Python<'_>, stream: &Stream, keys: KeysIn, values: &Tensor) -> PyResult<()> {
        self.with(py, stream, |list, device| Ok(list.insert(keys.checked(device)?, values.column()?)?))
    }

    fn get(
        &self,
        py: Python<'_>,
        stream: &Stream,
        keys: KeysIn,
        values: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Bitmap> {
        let values = values.map(|values| Tensor::for_output(stream, values)).transpose()?;
        self.with(py, stream, |list, device| {
            let values = values.as_ref().map(Tensor::column_mut).transpose()?;
            let keys = keys.checked(device)?;
            stream.fill_bitmap(keys.len(), |bits| Ok(list.get_into(keys, values, bits)?))
        })
    }

    fn nearest(
        &self,
        py: Python<'_>,
        stream: &Stream,
        keys: KeysIn,
        is_ceil: bool,
    ) -> PyResult<(KeysOut, Array, Array)> {
        self.with(py, stream, |list, device| {
            let (pairs, bits) =
                if is_ceil { RawList::ceil } else { RawList::floor }(&list, keys.checked(device)?)?;
            let found = Array::bools(&bits, pairs.values.len())?;
            let (keys, values) = split(pairs);
            Ok((keys, values, found))
        })
    }

    fn count(&self, py: Python<'_>, stream: &Stream, ends: Ends) -> PyResult<Array> {
        self.with(py, stream, |list, device| {
            Ok(Array::counts(&list.count(ends.0.checked(device)?, ends.1.checked(device)?)?))
        })
    }

    /// `page` is the limit, and whether the ranges descend.
    fn range(&self, py: Python<'_>, stream: &Stream, ends: Ends, page: (u64, bool)) -> PyResult<Rows> {
        self.with(py, stream, |list, device| {
            Ok(arrays_of_rows(list.range(ends.0.checked(device)?, ends.1.checked(device)?, page_of(page))?))
        })
    }

    fn scan_prefix(
        &self,
        py: Python<'_>,
        stream: &Stream,
        prefixes: Strings,
        page: (u64, bool),
    ) -> PyResult<Rows> {
        self.with(py, stream, |list, device| {
            Ok(arrays_of_rows(list.scan_prefix(prefixes.checked(device)?, page_of(page))?))
        })
    }

    /// `rows` are the offsets, the keys' one column and the values.
    fn range_into<'py>(
        &self,
        py: Python<'py>,
        stream: &Stream,
        ends: Ends,
        page: (u64, bool),
        rows: (Bound<'py, PyAny>, [Bound<'py, PyAny>; 1], Bound<'py, PyAny>),
    ) -> PyResult<()> {
        let import = |array| Tensor::for_output(stream, array);
        let (offsets, keys, values) = (import(&rows.0)?, import(&rows.1[0])?, import(&rows.2)?);
        self.with(py, stream, |list, device| {
            let (ends, rows) = (
                (ends.0.checked(device)?, ends.1.checked(device)?),
                (keys.column_mut()?, values.column_mut()?),
            );
            Ok(list.range_into(ends, page_of(page), offsets.output()?, rows)?)
        })
    }

    fn export(&self, py: Python<'_>, stream: &Stream) -> PyResult<(KeysOut, Array)> {
        self.with(py, stream, |list, _| Ok(split(list.export()?)))
    }

    fn len(&self, py: Python<'_>, stream: &Stream) -> PyResult<u64> {
        self.with(py, stream, |list, _| Ok(list.len()?))
    }

    fn reserve(&self, py: Python<'_>, stream: &Stream, inserts: u64, key_bytes: u64) -> PyResult<()> {
        self.with(py, stream, |list, _| Ok(list.reserve(inserts, key_bytes)?))
    }

    fn check(&self, py: Python<'_>, stream: &Stream) -> PyResult<()> {
        self.with(py, stream, |list, _| Ok(list.check()?))
    }

    fn validate(&self, py: Python<'_>, stream: &Stream) -> PyResult<()> {
        self.with(py, stream, |list, _| Ok(list.validate()?))
    }

    fn stats<'py>(&self, py: Python<'py>, stream: &Stream) -> PyResult<Bound<'py, PyDict>> {
        let stats = self.with(py, stream, |list, _| Ok(list.stats()?))?;
        crate::fields!(py, stats; len, node_bytes, arena_bytes, device_bytes)
    }

    fn read_scope(&self, py: Python<'_>, stream: &Stream, launch: Py<PyAny>) -> PyResult<Py<PyAny>> {
        // SAFETY: the list has the stand-in's allocator, and only the ref's bytes are used.
        self.with(py, stream, |list, _| unsafe {
            list.read_scope::<AnyList, _, _>(|scope| lend(&launch, scope.device_ref(), &[]))
        })
    }

    fn write_scope(
        &self,
        py: Python<'_>,
        stream: &Stream,
        inserts: u64,
        key_bytes: u64,
        launch: Py<PyAny>,
    ) -> PyResult<Py<PyAny>> {
        // SAFETY: likewise.
        self.with(py, stream, |list, _| unsafe {
            list.write_scope::<AnyList, _, _>(inserts, key_bytes, |scope| {
                lend(&launch, scope.device_ref(), &[])
            })
        })
    }
}
