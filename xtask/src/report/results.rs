use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::shell::files_under;

/// A line of `lanework-bench run --json`. A quoted one has only the baseline.
#[derive(Deserialize)]
pub struct Record {
    pub name: String,
    #[serde(default)]
    pub value: f64,
    unit: String,
    baseline: Option<f64>,
    baseline_name: Option<String>,
    /// If it isn't the row's own.
    baseline_unit: Option<String>,
}

impl Record {
    pub fn peer(&self) -> Option<(&str, f64)> {
        self.baseline_name.as_deref().zip(self.baseline)
    }

    pub fn is_rate(&self) -> bool {
        self.unit.ends_with("/s")
    }

    /// A value in this record's unit, to three digits.
    pub fn spell(&self, value: f64) -> String {
        Self::spell_in(&self.unit, value)
    }

    pub fn spell_baseline(&self, value: f64) -> String {
        Self::spell_in(self.baseline_unit.as_ref().unwrap_or(&self.unit), value)
    }

    fn spell_in(unit: &str, value: f64) -> String {
        let (value, unit) = match unit.strip_prefix('G') {
            Some(rest) if value < 0.5 => (1000.0 * value, format!("M{rest}")),
            _ => (value, unit.to_owned()),
        };
        let rounded: f64 = format!("{value:.2e}").parse().expect("it is a number");
        let mut digits = format!("{rounded:.*}", (2.0 - rounded.log10().floor()).clamp(0.0, 6.0) as usize);
        if rounded >= 1000.0 {
            digits.insert(digits.len() - 3, ',');
        }
        format!("{digits} {unit}")
    }
}

/// The records of each run.
pub struct Results(BTreeMap<String, Vec<Record>>);

impl Results {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut runs = BTreeMap::new();
        for file in files_under(folder, &["jsonl"])? {
            let records: Result<_, _> =
                serde_json::Deserializer::from_slice(&fs::read(&file)?).into_iter().collect();
            let records = records.with_context(|| format!("couldn't read {}", file.display()))?;
            runs.insert(file.file_stem().unwrap_or_default().display().to_string(), records);
        }
        Ok(Self(runs))
    }

    pub fn all(&self, run: &str) -> Result<&[Record]> {
        Ok(self.0.get(run).with_context(|| format!("there is no {run}.jsonl"))?)
    }

    /// A run's width and size add to its rows' names.
    pub fn find(&self, run: &str, name: &str) -> Result<Option<&Record>> {
        let records = self.all(run)?;
        let called = |name: &str| records.iter().find(|record| record.name.split('@').next() == Some(name));
        Ok(called(name).or_else(|| called(&format!("{name}_u64"))))
    }
}
