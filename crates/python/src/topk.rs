//! Top-k.

use lanework_core::Device;
use lanework_core::raw::Scalar;
use lanework_select::half::{bf16, f16};
use lanework_select::{Lengths, Score, TopK};
use pyo3::prelude::*;

use crate::dtype::{Dtype, unsupported};
use crate::errors::Outcome;
use crate::stream::Stream;
use crate::tensor::Tensor;

fn select_as<K: Score>(
    top: TopK<impl Lengths>,
    device: &Device,
    [keys, values, indices]: [&Tensor; 3],
) -> Outcome<()> {
    Ok(top.with_indices_into::<K>(device, keys.view()?, values.output()?, indices.output()?)?)
}

fn select(top: TopK<impl Lengths>, device: &Device, arrays: [&Tensor; 3]) -> Outcome<()> {
    match arrays[0].dtype() {
        Dtype::F16 => select_as::<f16>(top, device, arrays),
        Dtype::Bf16 => select_as::<bf16>(top, device, arrays),
        Dtype::Number(Scalar::U32) => select_as::<u32>(top, device, arrays),
        Dtype::Number(Scalar::I32) => select_as::<i32>(top, device, arrays),
        Dtype::Number(Scalar::F32) => select_as::<f32>(top, device, arrays),
        Dtype::Number(Scalar::U64) => select_as::<u64>(top, device, arrays),
        Dtype::Number(Scalar::I64) => select_as::<i64>(top, device, arrays),
        Dtype::Number(Scalar::F64) => select_as::<f64>(top, device, arrays),
        other => Err(unsupported(other.name()).into()),
    }
}

/// Fills `values` and `indices` with the best of each row, as many as they have room for.
#[pyfunction]
pub fn topk(
    stream: &Stream,
    keys: &Tensor,
    lengths: Option<&Tensor>,
    largest: bool,
    is_sorted: bool,
    values: &Bound<'_, PyAny>,
    indices: &Bound<'_, PyAny>,
) -> PyResult<()> {
    let py = values.py();
    let (values, indices) = (Tensor::for_output(stream, values)?, Tensor::for_output(stream, indices)?);
    let top = if largest { TopK::largest(values.row_len) } else { TopK::smallest(values.row_len) };
    let top = if is_sorted { top } else { top.unsorted() };
    let top = top.in_rows_of(keys.row_len).with_stride(keys.row_stride).with_all_nans_highest();
    stream.run(py, |device| match lengths {
        Some(lengths) => select(top.with_lengths(lengths.view()?), device, [keys, &values, &indices]),
        None => select(top, device, [keys, &values, &indices]),
    })
}
