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
}

impl Element {
    pub(crate) const ALL: [Self; 3] = [Self::Bit, Self::F32, Self::F16];
}

impl Metric {
    pub(crate) const ALL: [Self; 5] = [Self::Hamming, Self::Tanimoto, Self::Cosine, Self::L2, Self::Dot];

    /// The radius that takes in just the rows with at least this similarity, which is 1 less their distance. Unlike
    /// `1.0 - 0.9`, it takes in a similarity of exactly 9 in 10.
    ///
    /// # Errors
    /// Unless the metric is Tanimoto or cosine, and the similarity is at most 1.
    pub fn radius_of_similarity(self, similarity: f64) -> Result<f64> {
        match self {
            _ if similarity > 1.0 => {
                Err(Error::InvalidInput(format!("a similarity is at most 1, not {similarity}")))
            }
            // The margin covers the rounding of both numbers. Two different ratios of bit counts are much further apart.
            Self::Tanimoto | Self::Cosine => Ok(1.0 - similarity + f64::EPSILON),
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
                    "`{text}` is not a metric: give hamming, tanimoto, cosine, l2 or dot"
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
        let (unit, metrics) = match element {
            Element::Bit => ("bits", [Metric::Hamming, Metric::Tanimoto, Metric::Cosine]),
            Element::F32 | Element::F16 => ("floats", [Metric::L2, Metric::Dot, Metric::Cosine]),
        };
        if !(1..=Self::MAX_WIDTH).contains(&width) {
            return Err(Error::InvalidInput(format!(
                "a vector has from 1 to {} {unit}, not {width}",
                Self::MAX_WIDTH
            )));
        }
        if !metrics.contains(&metric) {
            let [first, second, third] = metrics;
            return Err(Error::InvalidInput(format!(
                "{metric} is not a metric for {unit}: give {first}, {second} or {third}"
            )));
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
        match self.element {
            Element::Bit => self.width.div_ceil(8),
            Element::F32 => 4 * self.width,
            Element::F16 => 2 * self.width,
        }
    }

    /// How queries are held.
    pub(crate) fn of_queries(self) -> Self {
        if self.element == Element::F16 { Self { element: Element::F32, ..self } } else { self }
    }
}
