use std::fmt;
use std::str::FromStr;

use crate::{Error, Result, ffi};

/// What a stored vector is made of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
pub enum Element {
    /// Bits.
    Bit = ffi::LW_ELEMENT_BIT,
    /// 32-bit floats.
    F32 = ffi::LW_ELEMENT_F32,
    /// 16-bit floats. Vectors go in and come out as `f32`, and queries keep their full precision.
    F16 = ffi::LW_ELEMENT_F16,
    /// Likewise, with the range of `f32` and 8 bits of precision.
    Bf16 = ffi::LW_ELEMENT_BF16,
    /// Whole numbers from -128 to 127. They come out as `f32`, and queries may be any numbers.
    I8 = ffi::LW_ELEMENT_I8,
    /// Likewise, from 0 to 255.
    U8 = ffi::LW_ELEMENT_U8,
}

/// How far apart two vectors are. It parses from, and prints as, its name in lower case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
pub enum Metric {
    /// The number of bits that differ.
    Hamming = ffi::LW_METRIC_HAMMING,
    /// 1 − the bits in both / the bits in either. A zero vector is at 1 from everything.
    Tanimoto = ffi::LW_METRIC_TANIMOTO,
    /// 1 − a·b / (‖a‖ ‖b‖), for bits or floats. A zero vector is at 1 from everything.
    Cosine = ffi::LW_METRIC_COSINE,
    /// The squared Euclidean distance, for floats.
    L2 = ffi::LW_METRIC_L2,
    /// −a·b, for floats.
    Dot = ffi::LW_METRIC_DOT,
    /// 1 − twice the bits in both / the sum of each one's bits. A zero vector is at 1 from everything.
    Dice = ffi::LW_METRIC_DICE,
}

impl Element {
    pub(crate) const ALL: [Self; 6] = [Self::Bit, Self::F32, Self::F16, Self::Bf16, Self::I8, Self::U8];

    pub(crate) fn bytes_of(self, count: usize) -> usize {
        match self {
            Self::Bit => count.div_ceil(8),
            Self::F32 => count.saturating_mul(4),
            Self::F16 | Self::Bf16 => count.saturating_mul(2),
            Self::I8 | Self::U8 => count,
        }
    }
}

impl Metric {
    pub(crate) const ALL: [Self; 6] =
        [Self::Hamming, Self::Tanimoto, Self::Cosine, Self::L2, Self::Dot, Self::Dice];

    pub(crate) fn measure(self) -> ffi::lw_vector_measure {
        let (metric, weight) = if self == Self::Dice { (Self::Tanimoto, 0.5) } else { (self, 1.0) };
        ffi::lw_vector_measure { metric: metric as u64, query_weight: weight, row_weight: weight }
    }

    /// The radius that takes in just the rows with at least this similarity, which is 1 less their distance. Unlike
    /// `1.0 - 0.9`, it takes in a similarity of exactly 9 in 10.
    ///
    /// # Errors
    /// Unless the metric is Tanimoto, Dice or cosine, and the similarity is at most 1.
    pub fn radius_of_similarity(self, similarity: f64) -> Result<f64> {
        match self {
            _ if similarity > 1.0 => {
                Err(Error::InvalidInput(format!("a similarity is at most 1, not {similarity}")))
            }
            // The margin covers the rounding of both numbers. Two different ratios of bit counts are much further apart.
            Self::Tanimoto | Self::Dice | Self::Cosine => Ok(1.0 - similarity + f64::EPSILON),
            _ => Err(Error::InvalidInput(format!("{self} has no similarity: give a radius"))),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|metric| metric.to_string().eq_ignore_ascii_case(text.trim())).ok_or_else(
            || {
                Error::InvalidInput(format!(
                    "`{text}` is not a metric: give hamming, tanimoto, dice, cosine, l2 or dot"
                ))
            },
        )
    }
}

/// The shape of an index's vectors, and its metric.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Schema {
    element: Element,
    width: usize,
    metric: Metric,
}

impl Schema {
    /// The most bits or dimensions.
    pub const MAX_WIDTH: usize = 1 << 16;

    /// Vectors of `width` elements.
    ///
    /// # Errors
    /// If the width is 0 or above [`Schema::MAX_WIDTH`], or the metric is not for this element.
    pub fn new(element: Element, width: usize, metric: Metric) -> Result<Self> {
        let schema = Self { element, width, metric };
        let (unit, is_known, metrics) = match element {
            Element::Bit => {
                ("bits", !matches!(metric, Metric::L2 | Metric::Dot), "hamming, tanimoto, dice or cosine")
            }
            _ => ("floats", matches!(metric, Metric::L2 | Metric::Dot | Metric::Cosine), "l2, dot or cosine"),
        };
        if !(1..=Self::MAX_WIDTH).contains(&width) {
            return Err(Error::InvalidInput(format!(
                "a vector has from 1 to {} {unit}, not {width}",
                Self::MAX_WIDTH
            )));
        }
        if !is_known {
            return Err(Error::InvalidInput(format!("{metric} is not a metric for {unit}: give {metrics}")));
        }
        Ok(schema)
    }

    /// Binary codes.
    pub fn bits(bits: usize, metric: Metric) -> Result<Self> {
        Self::new(Element::Bit, bits, metric)
    }

    /// Floats.
    pub fn f32(dimensions: usize, metric: Metric) -> Result<Self> {
        Self::new(Element::F32, dimensions, metric)
    }

    /// Floats that are rounded to half the size when they are stored.
    pub fn f16(dimensions: usize, metric: Metric) -> Result<Self> {
        Self::new(Element::F16, dimensions, metric)
    }

    /// What the vectors are made of.
    pub fn element(self) -> Element {
        self.element
    }

    /// The number of bits or dimensions.
    pub fn width(self) -> usize {
        self.width
    }

    /// The metric.
    pub fn metric(self) -> Metric {
        self.metric
    }

    pub(crate) fn row_bytes(self) -> usize {
        self.element.bytes_of(self.width)
    }

    /// What a row takes on the device. Scans load wide rows of numbers 16 bytes at a time.
    pub(crate) fn stride(self) -> usize {
        self.row_bytes().next_multiple_of(if self.element != Element::Bit && self.width > 16 {
            16
        } else {
            8
        })
    }

    /// Vectors that lie end to end.
    pub(crate) fn matrix_at(self, address: u64) -> ffi::lw_vector_matrix {
        ffi::lw_vector_matrix {
            address,
            stride: self.row_bytes() as u64,
            row_bytes: self.row_bytes() as u32,
            element: self.element as u32,
            width: self.width as u32,
            is_interleaved: 0,
        }
    }

    pub(crate) fn with_element(self, element: Element) -> Self {
        Self { element, ..self }
    }
}
