//! The subcommands, and how they all open an index.

pub mod export;
pub mod generate;
pub mod import;
pub mod manage;
pub mod pairs;
pub mod search;
pub mod serve;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::{Args, ValueEnum, value_parser};
use lanework_vector::{Builder, Device, Element, Error, Metric, Receipt, Schema, VectorIndex};

use crate::formats::{Format, Shape, Source};
use crate::terminal::{bar_of_bytes, say, warn};

pub struct Context {
    device: Option<Device>,
    memory_limit: Option<u64>,
    /// Whether notes go to the log.
    is_logging: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
}

impl Context {
    pub fn new(device: Option<Device>, memory_limit: Option<u64>) -> Self {
        Self { device, memory_limit, is_logging: false }
    }

    fn builder<'a>(&self) -> Builder<'a> {
        Builder::default().memory_limit(self.memory_limit.unwrap_or(u64::MAX))
    }

    fn device(&self) -> Result<Device> {
        let device = self.device.clone().map_or_else(Device::best, Ok)?;
        // On a machine with no GPU, saying so every time would only be noise.
        match device.why_not_gpu() {
            Some(reason) if self.is_logging => tracing::info!(%reason, "running on the CPU"),
            Some(reason) if Path::new("/dev/nvidiactl").exists() => {
                say(format_args!("Running on the CPU: {reason}."))
            }
            _ => (),
        }
        Ok(device)
    }

    fn open(&self, path: &Path, access: Access) -> Result<VectorIndex> {
        let (device, bar) = (self.device()?, bar_of_bytes("opening", Some(0)));
        let builder = self.builder().progress(move |done, total| {
            bar.set_length(total);
            bar.set_position(done);
        });
        let index = if access == Access::Write {
            builder.open(&device, path)
        } else {
            builder.open_read_only(&device, path)
        }
        .map_err(advise)?;
        for warning in index.warnings() {
            match self.is_logging {
                true => tracing::warn!(path = %path.display(), "{warning}"),
                false if access == Access::Read => warn(format_args!(
                    "{}: {warning} from this reading. A writer may still be at work on it",
                    path.display()
                )),
                false => warn(format_args!("{}: {warning}", path.display())),
            }
        }
        Ok(index)
    }
}

/// As a shell would need it.
fn quoted(path: &Path) -> Cow<'_, str> {
    let text = path.to_string_lossy();
    let is_plain = text.chars().all(|letter| letter.is_alphanumeric() || "/._-+".contains(letter));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")).into() }
}

/// Adds what to do about a file that can't be opened.
fn advise(error: Error) -> anyhow::Error {
    match &error {
        Error::NotAnIndex { path } if Format::of(path, None).is_ok() => {
            anyhow!("{error}: name the index first, and then the file of vectors")
        }
        Error::NotAnIndex { path } => {
            let new = PathBuf::from(format!("{}.index", path.display()));
            let (old, new) = (quoted(path), quoted(&new));
            anyhow!(
                "{error}, and was left as it is. If it is the classic server's file, import it, and use the new index:\n  lanework import {new} {old} --format records24"
            )
        }
        Error::Damaged { path, offset: 1.., .. } => {
            anyhow!("{error}\nTo keep the batches before that, run:\n  lanework repair {}", quoted(path))
        }
        Error::Locked { path } => anyhow!(
            "{} has a writer already: stop that first or, if it is a server, write through it",
            path.display()
        ),
        _ => error.into(),
    }
}

/// Fingerprints of two types can have one width, and then their distances mean nothing.
fn warn_of_other_type(index: &VectorIndex, source: &Source) {
    if let (Some(ours), Some(theirs)) = (index.metadata().get("type"), source.rows.metadata.get("type"))
        && ours != theirs
    {
        warn(format_args!(
            "{} has fingerprints of type {theirs:?}, and the index's are {ours:?}",
            source.name()
        ));
    }
}

fn warn_of_failed_compaction(receipt: &Receipt) {
    if let Some(cause) = receipt.compaction_failure() {
        warn(format_args!(
            "the change is saved, but dead rows keep their room, as compaction failed: {cause}"
        ));
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Stored {
    F32,
    F16,
    Bf16,
    I8,
    U8,
}

#[derive(Args, Default)]
struct Storage {
    /// For a new index of numbers: how they are stored. Floats are rounded to f16 and bf16, and must be whole for i8 and u8 [default: f32]
    #[arg(long, value_name = "TYPE", ignore_case = true)]
    element: Option<Stored>,
    /// Short for --element f16
    #[arg(long, conflicts_with = "element")]
    f16: bool,
}

impl Storage {
    /// With the option that gave it.
    fn element(&self) -> Option<(Element, &'static str)> {
        let given = self.element.map(|stored| match stored {
            Stored::F32 => Element::F32,
            Stored::F16 => Element::F16,
            Stored::Bf16 => Element::Bf16,
            Stored::I8 => Element::I8,
            Stored::U8 => Element::U8,
        });
        given.map(|element| (element, "--element")).or(self.f16.then_some((Element::F16, "--f16")))
    }

    fn schema(&self, shape: Shape, metric: Metric) -> Result<Schema> {
        let element = match (shape.is_bits, self.element()) {
            (true, Some((_, option))) => return Err(anyhow!("{option} is for floats, and these are bits")),
            (true, None) => Element::Bit,
            (false, given) => given.map_or(Element::F32, |(element, _)| element),
        };
        Ok(Schema::new(element, shape.width, metric)?)
    }
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Width {
    /// Binary codes of this many bits
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=Schema::MAX_WIDTH as i64))]
    bits: Option<u32>,
    /// Vectors of this many floats
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=Schema::MAX_WIDTH as i64))]
    dims: Option<u32>,
}

impl Width {
    fn shape(&self) -> Shape {
        Shape {
            is_bits: self.bits.is_some(),
            width: self.bits.or(self.dims).expect("one is required") as usize,
        }
    }
}
