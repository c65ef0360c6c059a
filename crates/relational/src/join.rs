//! The multimap, and joins.

use std::ops::Range;
use std::sync::Arc;

use lanework_core::raw::Call;
use lanework_core::{Buffer, Device, Error, Output, Result};

use crate::dictionary::{Dictionary, Table};
use crate::ffi::{lw_factorize_batch, lw_groups, lw_matches};
use crate::{Factorized, Keys, functions, invalid};

const MOST_BUILT_ROWS: usize = u32::MAX as usize - 1;

/// What becomes of a left row that matches nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Join {
    /// It is left out.
    Inner,
    /// It is paired with -1.
    Left,
}

/// Every pair of a left and a right row whose keys are equal. It waits for the stream, to learn how many there are.
///
/// Pairs come in order of their left rows, and then of their right rows. But an inner join whose left has under half as many rows
/// as its right builds its table on the left, and comes in order of the right. To build once and probe many times, to count, or
/// to take the result in pieces, use a [`MultiMap`].
///
/// # Errors
/// [`Error::TooLarge`] if the pairs don't fit in memory.
pub fn join<'a>(
    device: &Device,
    left: impl Into<Keys<'a>>,
    right: impl Into<Keys<'a>>,
    how: Join,
) -> Result<RowPairs> {
    let (left, right) = (left.into(), right.into());
    left.check_shapes(&right.shapes())?;
    if how == Join::Inner && left.len() < right.len() / 2 {
        let RowPairs { left, right } = MultiMap::new(device, left)?.join(right, how)?;
        return Ok(RowPairs { left: right, right: left });
    }
    MultiMap::new(device, right)?.join(left, how)
}

/// A map from each key to all the rows that have it: the right side of any number of joins. It has its own copy of the keys, and
/// never changes. Clones are handles to the same map, and all methods may be called from any thread.
///
/// ```
/// use lanework_relational::{Device, Join, MultiMap};
///
/// let orders = MultiMap::new(&Device::best()?, &[5u32, 9, 5, 5])?;
/// let matches = orders.probe(&[9u32, 1, 5], Join::Inner)?;
/// assert_eq!((matches.len(), matches.offsets().to_vec()?), (4, vec![0, 1, 1, 4]));
/// assert_eq!(matches.piece(0..2)?.to_vec()?, [(0, 1), (2, 0)]);
/// # Ok::<(), lanework_relational::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct MultiMap {
    built: Arc<Built>,
    device: Device,
}

#[derive(Debug)]
struct Built {
    dictionary: Dictionary,
    starts: Buffer<u32>,
    rows: Buffer<u32>,
}

impl Built {
    fn groups<'a>(&'a self, call: &Call<'a>) -> Result<lw_groups> {
        Ok(lw_groups {
            starts: call.input(self.starts.view())? as u64,
            rows: call.input(self.rows.view())? as u64,
        })
    }
}

impl MultiMap {
    /// Builds it. This waits for the stream.
    ///
    /// # Errors
    /// With 2^32 - 1 rows or more.
    pub fn new<'a>(device: &Device, keys: impl Into<Keys<'a>>) -> Result<Self> {
        let (keys, call) = (keys.into(), Call::new(device, "MultiMap::new")?);
        if keys.len() > MOST_BUILT_ROWS {
            return invalid(format!("a join's table has at most {MOST_BUILT_ROWS} rows, not {}", keys.len()));
        }
        let (keys, options) =
            (keys.input_of(&call)?, lw_factorize_batch { keeps_table: 1, ..Default::default() });
        let (Factorized { codes, first_rows, uniques }, batch) = Factorized::new(&call, &keys, options)?;
        // SAFETY: the table is a result of the call, which cleared it. Grouping fills both buffers from those codes.
        let built = unsafe {
            let memory = call.adopt(batch.table.address as _, Table::bytes(device, &keys, batch.table.slots));
            let (mut starts, mut rows) = (
                Buffer::uninitialized(device, first_rows.len() + 1)?,
                Buffer::uninitialized(device, codes.len())?,
            );
            let groups = lw_groups { starts: starts.as_mut_ptr()? as u64, rows: rows.as_mut_ptr()? as u64 };
            let group = functions(device).group.unwrap();
            call.run(|queue| {
                group(queue, codes.as_ptr(), keys.raw.count, batch.distinct, first_rows.as_ptr(), groups)
            })?;
            Built {
                dictionary: Dictionary { uniques, table: Table { memory, raw: batch.table } },
                starts,
                rows,
            }
        };
        built.dictionary.mark_written()?;
        [&built.starts, &built.rows].into_iter().try_for_each(lanework_core::raw::mark_written)?;
        Ok(Self { built: Arc::new(built), device: device.clone() })
    }

    /// The same map, with its work on another stream of its device.
    pub fn on(&self, device: &Device) -> Result<Self> {
        self.device.check_same_memory(device)?;
        Ok(Self { built: self.built.clone(), device: device.clone() })
    }

    /// The device and stream of this handle.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The number of rows that it was built from.
    pub fn len(&self) -> u64 {
        self.built.rows.len() as u64
    }

    /// Whether there were none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The distinct keys, in order of first appearance, with a column for each of the input's.
    pub fn uniques(&self) -> &[crate::OwnedColumn] {
        &self.built.dictionary.uniques
    }

    /// Finds and counts the matches of each key, and writes none of them out. It waits for their number.
    ///
    /// # Errors
    /// If the keys' columns differ in type from the map's.
    pub fn probe<'a>(&self, keys: impl Into<Keys<'a>>, how: Join) -> Result<Matches> {
        let (keys, device, built) = (keys.into(), &self.device, &*self.built);
        keys.check_shapes(&built.dictionary.shapes())?;
        if self.len().checked_mul(keys.len() as u64).is_none() {
            return invalid(
                "the pairs could be too many to count in 64 bits: probe with fewer keys at a time",
            );
        }
        let call = Call::new(device, "MultiMap::probe")?;
        let (given, dictionary, groups) =
            (keys.input_of(&call)?, built.dictionary.input_of(&call)?, built.groups(&call)?);
        let (find, keeps_unmatched, mut len) =
            (functions(device).match_.unwrap(), (how == Join::Left).into(), 0);
        // SAFETY: the shapes agree, and the call fills both buffers.
        unsafe {
            let (mut starts, mut offsets) =
                (Buffer::uninitialized(device, keys.len())?, Buffer::uninitialized(device, keys.len() + 1)?);
            let raw = lw_matches {
                count: given.raw.count,
                starts: starts.as_mut_ptr()? as u64,
                offsets: offsets.as_mut_ptr()? as u64,
            };
            call.run(|queue| find(queue, &dictionary, groups, &given.raw, keeps_unmatched, raw, &mut len))?;
            Ok(Matches { map: self.clone(), found: Arc::new((starts, offsets)), len })
        }
    }

    /// All the pairs of a [`probe`](Self::probe), with `keys` on the left.
    ///
    /// # Errors
    /// Also [`Error::TooLarge`].
    pub fn join<'a>(&self, keys: impl Into<Keys<'a>>, how: Join) -> Result<RowPairs> {
        self.probe(keys, how)?.pairs()
    }
}

/// A join whose pairs are counted, and not yet written out. They are in order of their left rows, and then of their right rows.
/// It takes 12 bytes for each left row, however many pairs there are. None of its methods waits.
#[derive(Debug, Clone)]
pub struct Matches {
    map: MultiMap,
    /// Where each left row's matches start among the map's rows, and among the pairs.
    found: Arc<(Buffer<u32>, Buffer<u64>)>,
    len: u64,
}

impl Matches {
    /// The same pairs, to be written on another stream of the device.
    pub fn on(&self, device: &Device) -> Result<Self> {
        Ok(Self { map: self.map.on(device)?, ..self.clone() })
    }

    /// The number of pairs.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Left row `i` has the pairs from `offsets[i]` to before `offsets[i + 1]`.
    pub fn offsets(&self) -> &Buffer<u64> {
        &self.found.1
    }

    /// All the pairs.
    ///
    /// # Errors
    /// [`Error::TooLarge`] if they don't fit in memory.
    pub fn pairs(&self) -> Result<RowPairs> {
        self.piece(0..self.len)
    }

    /// Some of them.
    ///
    /// # Errors
    /// Likewise, or if there are no such pairs.
    pub fn piece(&self, pairs: Range<u64>) -> Result<RowPairs> {
        let (device, rows) = (&self.map.device, self.count_of(&pairs)?);
        // The host would promise more memory than it has.
        if rows > device.total_memory() / 16 {
            return Err(Error::TooLarge { rows });
        }
        // SAFETY: the call fills both, and on failure they are dropped unread.
        let column = || unsafe { Buffer::uninitialized(device, rows as usize) };
        let written = column().and_then(|mut left| {
            let mut right = column()?;
            self.piece_into(pairs, &mut left, &mut right).map(|()| RowPairs { left, right })
        });
        written.map_err(|error| if error.is_lack_of_room() { Error::TooLarge { rows } } else { error })
    }

    /// Likewise, into the start of your own arrays.
    pub fn piece_into<'o>(
        &self,
        pairs: Range<u64>,
        left_out: impl Into<Output<'o, i64>>,
        right_out: impl Into<Output<'o, i64>>,
    ) -> Result<()> {
        let (device, count) = (&self.map.device, self.count_of(&pairs)?);
        let call = Call::new(device, "Matches::piece")?;
        let left = call.output("left rows", left_out.into(), count as usize)?;
        let right = call.output("right rows", right_out.into(), count as usize)?;
        let (groups, write) = (self.map.built.groups(&call)?, functions(device).write_pairs.unwrap());
        let (starts, offsets) =
            (call.input(self.found.0.view())? as u64, call.input(self.offsets().view())? as u64);
        let raw = lw_matches { count: self.found.0.len() as u64, starts, offsets };
        if count > 0 {
            // SAFETY: the matches are of these groups and have these pairs, and the outputs have room for them.
            unsafe { call.run(|queue| write(queue, groups, raw, pairs.start, count, left, right)) }?;
        }
        call.finish()
    }

    /// All the pairs, in pieces of at most `most`. Each is written when it is asked for.
    ///
    /// # Panics
    /// If `most` is zero.
    pub fn pieces(&self, most: usize) -> impl Iterator<Item = Result<RowPairs>> {
        (0..self.len)
            .step_by(most)
            .map(move |first| self.piece(first..self.len.min(first.saturating_add(most as u64))))
    }

    fn count_of(&self, pairs: &Range<u64>) -> Result<u64> {
        if pairs.start > pairs.end || pairs.end > self.len {
            return invalid(format!("the pairs {pairs:?} are not within a result of {}", self.len));
        }
        Ok(pairs.end - pairs.start)
    }
}

/// Pairs of row numbers, as two columns. Give either to [`take`](crate::take).
#[derive(Debug)]
pub struct RowPairs {
    left: Buffer<i64>,
    right: Buffer<i64>,
}

impl RowPairs {
    /// The number of pairs.
    pub fn len(&self) -> usize {
        self.left.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.left.is_empty()
    }

    /// Each pair's left row.
    pub fn left(&self) -> &Buffer<i64> {
        &self.left
    }

    /// Each pair's right row, or -1 if a left join found none.
    pub fn right(&self) -> &Buffer<i64> {
        &self.right
    }

    /// Copies the pairs to the host.
    pub fn to_vec(&self) -> Result<Vec<(i64, i64)>> {
        Ok(self.left.to_vec()?.into_iter().zip(self.right.to_vec()?).collect())
    }
}
