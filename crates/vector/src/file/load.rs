//! Streaming a file to the device.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;

use lanework_core::{Buffer, Device};
use parking_lot::Mutex;

use super::Header;
use super::access::Source;
use super::log::Layout;
use super::numbering::{Numbering, Steps};
use super::survey::{Contents, Survey};
use crate::appender::Appender;
use crate::ffi::lw_vector_run;
use crate::id_columns::IdColumns;
use crate::version::{RowSet, Version};
use crate::{Error, Result};

/// More would only queue for the bus.
const MOST_THREADS: usize = 16;

/// Something that opening a file found, and that lost no acknowledged write.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// The file ended in a batch that a crash or a power cut left unfinished, or that is still being written. It was left out, and a writer cuts it off.
    UnfinishedBatch {
        /// Where the batch starts.
        offset: u64,
        /// How much of it was there.
        bytes: u64,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::UnfinishedBatch { offset, bytes } = self;
        write!(
            formatter,
            "the file's last {bytes} bytes, from byte {offset} on, are an unfinished batch, and were dropped"
        )
    }
}

pub(crate) struct Loaded {
    pub(crate) header: Header,
    pub(crate) version: Version,
    pub(crate) appender: Appender,
    pub(crate) next_number: u64,
    pub(crate) layout: Layout,
    /// With any unfinished batch.
    pub(crate) len: u64,
    pub(crate) warnings: Vec<Warning>,
}

/// What is applied once all the rows are there.
#[derive(Default)]
struct Changes {
    runs: Vec<lw_vector_run>,
    dead: Vec<u32>,
    /// By where their spans start.
    steps: BTreeMap<u64, Steps>,
}

struct Loader<'a> {
    source: &'a Source<'a>,
    survey: &'a Survey,
    device: &'a Device,
    appender: Mutex<&'a mut Appender>,
    next_span: AtomicUsize,
    changes: Mutex<Changes>,
}

pub(crate) fn load(
    source: &Source<'_>,
    device: &Device,
    memory_limit: u64,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<Loaded> {
    let mut survey = Survey::of(source, u64::MAX)?;
    let (len, end) = (survey.len, survey.end());
    if let Some(damage) = survey.damage.take() {
        return Err(damage);
    }
    let mut appender = Appender::new(device, survey.header.schema, memory_limit);
    appender.reserve(survey.commit.rows, &IdColumns::default())?;
    if survey.spans.len() > 1 {
        appender.share_among_streams(len)?;
    }
    let loader = Loader {
        source,
        survey: &survey,
        device,
        appender: Mutex::new(&mut appender),
        next_span: AtomicUsize::new(0),
        changes: Mutex::default(),
    };
    let Changes { mut runs, dead, steps } = loader.run(|left| progress(len - left, len))?;
    let mut numbering = Numbering::default();
    steps.into_values().try_for_each(|steps| numbering.follow(source, steps))?;

    runs.sort_by_key(|run| run.first_row);
    // SAFETY: the runs name rows that the loader wrote, and the store is still ours alone.
    unsafe { appender.store.number(&runs) }?;
    let mut version = Version::of(&appender);
    if !dead.is_empty() {
        version.live_count -= dead.iter().map(|word| u64::from(word.count_ones())).sum::<u64>();
        version.live = RowSet::all_but(Buffer::from_slice(device, &dead)?);
    }
    let warnings =
        Vec::from_iter((len > end).then(|| Warning::UnfinishedBatch { offset: end, bytes: len - end }));
    Ok(Loaded {
        header: survey.header,
        version,
        appender,
        next_number: survey.commit.next_number,
        layout: survey.layout,
        len,
        warnings,
    })
}

impl Loader<'_> {
    /// Calls `report` with the bytes that are left.
    fn run(self, mut report: impl FnMut(u64)) -> Result<Changes> {
        let spans = &self.survey.spans;
        let threads =
            thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS).min(spans.len());
        let mut left: u64 = spans.iter().map(|span| span.bytes.end - span.bytes.start).sum();
        let errors: Vec<Error> = thread::scope(|scope| {
            let (sender, finished) = mpsc::channel();
            let spawn = |sender| {
                scope.spawn(|| {
                    self.work(sender).inspect_err(|_| self.next_span.store(spans.len(), Ordering::Relaxed))
                })
            };
            let workers: Vec<_> = std::iter::repeat_n(sender, threads).map(spawn).collect();
            report(left);
            for bytes in finished {
                left -= bytes;
                report(left);
            }
            workers
                .into_iter()
                .filter_map(|worker| worker.join().expect("a loading thread doesn't panic").err())
                .collect()
        });
        match errors
            .into_iter()
            .min_by_key(|error| if let Error::Damaged { offset, .. } = error { *offset } else { u64::MAX })
        {
            Some(first) => Err(first),
            None => Ok(self.changes.into_inner()),
        }
    }

    fn work(&self, finished: Sender<u64>) -> Result<()> {
        // The columns of a small file may move, on the store's own stream.
        let stream =
            if self.survey.spans.len() > 1 { self.device.new_stream()? } else { self.device.clone() };
        let outcome = self.load_spans(&stream, finished);
        // Also after a failure, as the store's release waits only for its own stream.
        let idle = stream.synchronize();
        outcome.and(idle.map_err(Error::from))
    }

    fn load_spans(&self, stream: &Device, finished: Sender<u64>) -> Result<()> {
        let mut contents = Contents::default();
        while let Some(span) = self.survey.spans.get(self.next_span.fetch_add(1, Ordering::Relaxed)) {
            self.survey.read(self.source, span, &mut contents)?;
            if span.bytes.start < self.survey.end() {
                let (rows, mut appender) = (&contents.rows, self.appender.lock());
                let text_offset = appender.reserve(span.first_row + rows.ids.len() as u64, &rows.ids)?;
                let store = appender.store.clone();
                drop(appender);
                // SAFETY: the survey gave each span rows of its own, and nothing reads the store until all streams are idle.
                unsafe {
                    store.write(stream, span.first_row, text_offset, &rows.ids, (&rows.vectors).into())
                }?;
            }
            let mut changes = self.changes.lock();
            changes.runs.append(&mut contents.runs);
            changes.steps.insert(span.bytes.start, std::mem::take(&mut contents.steps));
            if !contents.deletes.is_empty() {
                changes.dead.resize(self.survey.commit.rows.div_ceil(32) as usize, 0);
            }
            contents.deletes.iter().for_each(|row| changes.dead[*row as usize / 32] |= 1 << (row % 32));
            let _ = finished.send(span.bytes.end - span.bytes.start);
        }
        Ok(())
    }
}
