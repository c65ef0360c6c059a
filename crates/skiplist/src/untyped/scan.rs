//! Reads of ranges. One launch counts their rows, and a second writes them.

use lanework_core::raw::{self, Call, ColumnMut, Page, check_length};
use lanework_core::{Buffer, Output, Phase, Result};

use super::read::{Found, NOW};
use super::{Keys, List, check_count};
use crate::ffi::{self, lw_skiplist_scan_batch};

/// What a scan reads. Only ascending strings have prefixes.
#[derive(Clone, Copy)]
#[expect(clippy::large_enum_variant, reason = "it only describes one call")]
pub(crate) enum Ranges<'a> {
    All,
    Between(Keys<'a>, Keys<'a>),
    Prefixes(Keys<'a>),
}

/// Which of each range's entries a scan gives.
#[derive(Clone, Copy)]
pub(crate) struct Selection {
    /// One of `LW_VERSIONS_*`, and the sequence number that a memtable is read at.
    pub(crate) versions: u32,
    pub(crate) sequence: u64,
    pub(crate) page: Page,
}

impl Selection {
    pub(crate) const ALL: Self = Self::of(Page::ALL);

    pub(crate) const fn of(page: Page) -> Self {
        Self { versions: ffi::LW_VERSIONS_ALL, sequence: NOW, page }
    }
}

impl Ranges<'_> {
    fn len(&self) -> usize {
        match self {
            Self::All => 1,
            Self::Between(from, _) | Self::Prefixes(from) => from.len(),
        }
    }
}

impl List {
    /// The number of entries that each scan would give.
    pub(crate) fn count(
        &self,
        name: &'static str,
        ranges: Ranges<'_>,
        selection: Selection,
    ) -> Result<Buffer<u64>> {
        // SAFETY: the launch writes every count.
        let mut counts = unsafe { Buffer::uninitialized(&self.device, ranges.len()) }?;
        self.count_into(name, ranges, selection, (&mut counts).into())?;
        Ok(counts)
    }

    /// The same, into the caller's memory.
    pub(crate) fn count_into(
        &self,
        name: &'static str,
        ranges: Ranges<'_>,
        selection: Selection,
        counts: Output<'_, u64>,
    ) -> Result<()> {
        let call = Call::capturable(&self.device, name)?;
        if self.has_strings() {
            call.refuse_capture(" with strings")?;
        }
        let mut scan = self.describe_scan(&call, ranges, selection)?;
        scan.counts = call.output("counts", counts, ranges.len())?;
        scan.offsets = call.scratch(ranges.len() + 1)?;
        let pass = self.enter(&call, Phase::Read)?;
        let (list, count_rows) = (self.shared.raw_ref(), self.functions().count_rows.unwrap());
        // SAFETY: no writer runs, and the addresses are this call's.
        unsafe { call.launch(move |queue| count_rows(queue, list.as_ptr(), &mut { scan })) }?;
        drop(pass);
        call.finish()
    }

    /// Writes every offset, and as many rows as both outputs have room for.
    pub(crate) fn range_into(
        &self,
        ranges: Ranges<'_>,
        selection: Selection,
        offsets: Output<'_, u64>,
        keys: ColumnMut<'_>,
        values: ColumnMut<'_>,
    ) -> Result<()> {
        let (call, room) =
            (Call::capturable(&self.device, "SkipList::range_into")?, keys.len().min(values.len()));
        let mut scan = self.describe_scan(&call, ranges, selection)?;
        scan.offsets = call.output("offsets", offsets, ranges.len() + 1)?;
        let rows = self.row_outputs(&call, Some(keys), Some(values), room)?;
        let pass = self.enter(&call, Phase::Read)?;
        let (list, functions) = (self.shared.raw_ref(), self.functions());
        // SAFETY: no writer runs, and the addresses are this call's. The scratch of the first step lasts for the second.
        unsafe {
            call.launch(move |queue| {
                let mut scan = scan;
                let failure = functions.count_rows.unwrap()(queue, list.as_ptr(), &mut scan);
                if !failure.is_null() {
                    return failure;
                }
                functions.write_rows.unwrap()(queue, list.as_ptr(), &scan, &rows, room as u64)
            })
        }?;
        drop(pass);
        call.finish()
    }

    /// Each scan's offset, and all their entries. It waits once, for their number.
    pub(crate) fn scan(
        &self,
        name: &'static str,
        ranges: Ranges<'_>,
        selection: Selection,
    ) -> Result<(Buffer<u64>, Found)> {
        // SAFETY: counting the rows writes every offset.
        let mut offsets = unsafe { Buffer::uninitialized(&self.device, ranges.len() + 1) }?;
        let mut found;
        let call = Call::new(&self.device, name)?;
        let mut scan = self.describe_scan(&call, ranges, selection)?;
        scan.offsets = call.output("offsets", (&mut offsets).into(), ranges.len() + 1)?;
        let _pass = self.enter(&call, Phase::Read)?;
        if matches!(ranges, Ranges::All) {
            scan.likely_nodes = self.shared.room.lock().most_taken().nodes;
        }
        let (list, functions) = (self.shared.raw_ref(), self.functions());
        // SAFETY: no writer runs. The last offset is the number of rows, all of which the second step writes.
        unsafe {
            call.run(|queue| functions.count_rows.unwrap()(queue, list.as_ptr(), &mut scan))?;
            let count = raw::sample::<u64>(&self.device, scan.offsets.add(ranges.len()) as u64, 1)?[0];
            found = self.new_rows(count as usize)?;
            let rows = self.row_outputs(
                &call,
                Some(found.keys.column_mut()),
                Some(found.values.column_mut()),
                count as usize,
            )?;
            call.run(|queue| functions.write_rows.unwrap()(queue, list.as_ptr(), &scan, &rows, count))?;
        }
        call.finish()?;
        Ok((offsets, found))
    }

    /// All but its outputs.
    fn describe_scan<'a>(
        &self,
        call: &Call<'a>,
        ranges: Ranges<'a>,
        Selection { versions, sequence, page }: Selection,
    ) -> Result<lw_skiplist_scan_batch> {
        check_count(ranges.len())?;
        let (kind, from, to) = match ranges {
            Ranges::All => (ffi::LW_SCAN_ALL, None, None),
            Ranges::Between(from, to) => (ffi::LW_SCAN_RANGES, Some(from), Some(to)),
            Ranges::Prefixes(prefixes) => (ffi::LW_SCAN_PREFIXES, Some(prefixes), None),
        };
        check_length("ends", to.map(|to| to.len()), ranges.len())?;
        let [from, to] =
            [from, to].map(|keys| keys.map_or(Ok(Default::default()), |keys| self.key_input(call, keys)));
        Ok(lw_skiplist_scan_batch {
            from: from?,
            to: to?,
            kind,
            versions,
            sequence,
            limit: page.limit,
            is_descending: page.is_descending.into(),
            ..Default::default()
        })
    }
}
