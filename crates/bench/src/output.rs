//! What `run` and `sweep` share: choosing rows by name, going on after one fails, and the file of results.

use std::fs::File;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use lanework_core::Device;
use serde::Serialize;

use crate::measure::Figure;

/// The rows whose names start with one of the prefixes, or all if there are none.
pub fn choose<T>(mut rows: Vec<(&'static str, T)>, prefixes: &[String]) -> Result<Vec<(&'static str, T)>> {
    if let Some(prefix) =
        prefixes.iter().find(|&prefix| !rows.iter().any(|(name, _)| name.starts_with(prefix)))
    {
        let names: Vec<_> = rows.iter().map(|&(name, _)| name).collect();
        bail!("no row's name starts with `{prefix}`. The rows are {}", names.join(", "));
    }
    rows.retain(|(name, _)| prefixes.is_empty() || prefixes.iter().any(|prefix| name.starts_with(prefix)));
    Ok(rows)
}

/// The names of the rows that failed.
#[derive(Default)]
pub struct Failures(Vec<String>);

impl Failures {
    /// Runs a row. If it fails or panics, says why, so that the others can still run. A failure to print ends them all.
    pub fn attempt<T>(&mut self, name: &str, row: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        match catch_unwind(AssertUnwindSafe(row)).unwrap_or_else(|_| Err(anyhow!("it panicked"))) {
            Ok(result) => Ok(Some(result)),
            Err(error) if is_broken_pipe(&error) => Err(error),
            Err(error) => {
                eprintln!("{name} failed: {error:#}");
                self.0.push(name.into());
                Ok(None)
            }
        }
    }

    pub fn finish(self) -> Result<()> {
        ensure!(self.0.is_empty(), "these failed: {}", self.0.join(", "));
        Ok(())
    }
}

pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

#[derive(Serialize)]
struct Record<'a> {
    name: &'a str,
    value: f64,
    unit: &'a str,
    device: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline_name: Option<&'a str>,
}

/// It writes nothing if it has no path.
pub struct JsonLines(Option<File>);

impl JsonLines {
    pub fn create(path: Option<&Path>) -> Result<Self> {
        let create =
            |path| File::create(path).with_context(|| format!("couldn't create {}", Path::display(path)));
        Ok(Self(path.map(create).transpose()?))
    }

    pub fn write(
        &mut self,
        name: &str,
        device: &Device,
        figure: &Figure,
        baseline: Option<(&str, f64)>,
    ) -> Result<()> {
        let (baseline_name, baseline) = baseline.unzip();
        let record = Record {
            name,
            value: figure.value,
            unit: figure.unit,
            device: device.name(),
            baseline,
            baseline_name,
        };
        if let Some(file) = &mut self.0 {
            writeln!(file, "{}", serde_json::to_string(&record)?)?;
        }
        Ok(())
    }
}
