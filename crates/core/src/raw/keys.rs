//! A tree's keys, whose type is a value.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;

use super::ffi::lw_key_order;
use super::{Column, ColumnMut, OwnedColumn, Scalar};
use crate::{Buffer, ByteStringBuffer, ByteStrings, Device, Error, Output, Result, View};

/// The most numbers in a tuple.
pub const MOST_FIELDS: usize = 4;

/// The type of a tree's keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum KeyType {
    Number(Scalar),
    Tuple(Fields),
    U128,
    I128,
    Bytes16,
    String,
}

/// The numbers of a tuple: two or more, of up to 16 bytes in all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fields([Scalar; MOST_FIELDS], usize);

impl KeyType {
    /// The key that is these numbers, if they fit in one.
    pub const fn of_numbers(numbers: &[Scalar]) -> Option<Self> {
        let (mut fields, mut bytes) = (Fields([Scalar::U32; MOST_FIELDS], 0), 0);
        while fields.1 < numbers.len() && fields.1 < MOST_FIELDS {
            fields.0[fields.1] = numbers[fields.1];
            bytes += numbers[fields.1].bytes();
            fields.1 += 1;
        }
        match numbers {
            [only] => Some(Self::Number(*only)),
            _ if bytes == 0 || bytes > 16 || numbers.len() > MOST_FIELDS => None,
            _ => Some(Self::Tuple(fields)),
        }
    }

    /// The numbers that it is ordered by, from the most significant on. A string has none.
    pub const fn fields(&self) -> &[Scalar] {
        match self {
            Self::Number(scalar) => std::slice::from_ref(scalar),
            Self::Tuple(Fields(scalars, count)) => scalars.split_at(*count).0,
            Self::U128 | Self::Bytes16 => &[Scalar::U64, Scalar::U64],
            Self::I128 => &[Scalar::I64, Scalar::U64],
            Self::String => &[],
        }
    }

    /// Its size in a node.
    pub const fn bytes(self) -> usize {
        match self.fields() {
            [only] => only.bytes(),
            [first, second] if first.bytes() + second.bytes() == 8 => 8,
            _ => 16,
        }
    }

    /// What a tree's kernels do to a column's keys. Any but a number is converted before it reaches them.
    pub const fn order(self) -> lw_key_order {
        if let Self::Number(scalar) = self { scalar.order() } else { Scalar::U64.order() }
    }

    /// The stored number of the key whose fields have these bits.
    pub fn encode(self, bits: [u64; MOST_FIELDS]) -> u128 {
        self.fields().iter().zip(bits).fold(0, |stored, (field, bits)| {
            let width = 8 * field.bytes();
            stored << width | u128::from(field.encode(bits) & u64::MAX >> (64 - width))
        })
    }

    /// The key that is stored as this number, for people to read.
    pub fn show(self, stored: u128) -> String {
        match self {
            Self::Number(scalar) => scalar.show(scalar.decode(stored as u64)),
            Self::U128 => stored.to_string(),
            Self::I128 => ((stored ^ 1 << 127) as i128).to_string(),
            Self::Bytes16 | Self::String => format!("{stored:032x}"),
            Self::Tuple(_) => {
                let mut below: usize = self.fields().iter().map(|field| 8 * field.bytes()).sum();
                let shown = self.fields().iter().map(|field| {
                    below -= 8 * field.bytes();
                    field.show(field.decode((stored >> below) as u64))
                });
                format!("({})", shown.collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// Fails unless a column of the `given` type can stand for this one.
    pub fn check(self, given: Self) -> Result<()> {
        if given == self {
            return Ok(());
        }
        Err(Error::InvalidInput(format!("a column of {given} was given for one of {self}")))
    }

    fn of_columns(scalars: impl Iterator<Item = Scalar>) -> Result<Self> {
        let (mut all, mut count) = ([Scalar::U32; MOST_FIELDS], 0);
        for (place, scalar) in all.iter_mut().zip(scalars) {
            (*place, count) = (scalar, count + 1);
        }
        Self::of_numbers(&all[..count])
            .ok_or_else(|| Error::InvalidInput("a key's numbers must have 4 to 16 bytes in all".into()))
    }
}

impl fmt::Display for KeyType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Number(scalar) => scalar.name(),
            Self::Tuple(_) => {
                return write!(
                    formatter,
                    "({})",
                    Vec::from_iter(self.fields().iter().map(|field| field.name())).join(", ")
                );
            }
            Self::U128 => "uint128",
            Self::I128 => "int128",
            Self::Bytes16 => "bytes16",
            Self::String => "bytes",
        })
    }
}

/// One key, on the host.
#[derive(Debug, Clone, Copy)]
pub enum OneKey<'a> {
    /// The bits of each of [`KeyType::fields`].
    Fields([u64; MOST_FIELDS]),
    /// A string.
    String(&'a [u8]),
}

/// An input of keys.
#[derive(Debug, Clone, Copy)]
pub enum RawKeys<'a> {
    /// A column for each field.
    Numbers([Option<Column<'a>>; MOST_FIELDS]),
    /// Keys of one of the three types that have 16 bytes.
    Wide(KeyType, View<'a, u8>),
    /// Strings.
    Strings(ByteStrings<'a>),
    /// Tuples or strings that are not yet columns.
    Rows(HostRows<'a>),
}

/// A slice on the host with its type erased, and the function that uploads it.
#[derive(Debug, Clone, Copy)]
pub struct HostRows<'a> {
    address: usize,
    len: usize,
    function: usize,
    upload: unsafe fn(HostRows<'_>, &Device) -> Result<OwnedKeys>,
    rows: PhantomData<&'a ()>,
}

impl<'a> HostRows<'a> {
    pub(crate) fn new<T: Sync>(rows: &'a [T], upload: fn(&[T], &Device) -> Result<OwnedKeys>) -> Self {
        unsafe fn with_type<T>(erased: HostRows<'_>, device: &Device) -> Result<OwnedKeys> {
            // SAFETY: `new` took both from these types, and the slice is still borrowed.
            unsafe {
                let upload: fn(&[T], &Device) -> Result<OwnedKeys> =
                    std::mem::transmute(erased.function as *const ());
                upload(std::slice::from_raw_parts(erased.address as *const T, erased.len), device)
            }
        }
        Self {
            address: rows.as_ptr() as usize,
            len: rows.len(),
            function: upload as usize,
            upload: with_type::<T>,
            rows: PhantomData,
        }
    }

    /// The same keys as columns.
    pub fn upload(self, device: &Device) -> Result<OwnedKeys> {
        // SAFETY: `new` paired the function with these rows.
        unsafe { (self.upload)(self, device) }
    }
}

fn in_fields<T>(columns: impl IntoIterator<Item = T>) -> [Option<T>; MOST_FIELDS] {
    let mut columns = columns.into_iter();
    let fields = std::array::from_fn(|_| columns.next());
    assert!(columns.next().is_none(), "a key has at most {MOST_FIELDS} fields");
    fields
}

fn wide_type(kind: KeyType, bytes: usize) -> Result<KeyType> {
    if matches!(kind, KeyType::U128 | KeyType::I128 | KeyType::Bytes16) && bytes.is_multiple_of(16) {
        return Ok(kind);
    }
    Err(Error::InvalidInput(format!("{bytes} bytes are not keys of {kind}")))
}

impl<'a> From<Column<'a>> for RawKeys<'a> {
    fn from(column: Column<'a>) -> Self {
        Self::numbers([column])
    }
}

impl<'a> RawKeys<'a> {
    /// # Panics
    /// With more than [`MOST_FIELDS`] columns.
    pub fn numbers(columns: impl IntoIterator<Item = Column<'a>>) -> Self {
        Self::Numbers(in_fields(columns))
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(columns) => columns.iter().flatten().next().map_or(0, Column::len),
            Self::Wide(_, bytes) => bytes.len() / 16,
            Self::Strings(strings) => strings.len(),
            Self::Rows(rows) => rows.len,
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Checks its type, and that its columns have one length. Rows are checked once they are uploaded.
    pub fn check(&self, expected: KeyType) -> Result<()> {
        expected.check(match self {
            Self::Numbers(columns) => {
                for column in columns.iter().flatten() {
                    super::check_length("in another of their columns", Some(column.len()), self.len())?;
                }
                KeyType::of_columns(columns.iter().flatten().map(Column::scalar))?
            }
            Self::Wide(kind, bytes) => wide_type(*kind, bytes.len())?,
            Self::Strings(_) => KeyType::String,
            Self::Rows(_) => expected,
        })
    }
}

/// An output of keys of a fixed size, laid out as in [`RawKeys`].
#[derive(Debug)]
#[allow(missing_docs)]
pub enum RawKeysMut<'a> {
    Numbers([Option<ColumnMut<'a>>; MOST_FIELDS]),
    Wide(KeyType, Output<'a, u8>),
}

impl<'a> From<ColumnMut<'a>> for RawKeysMut<'a> {
    fn from(column: ColumnMut<'a>) -> Self {
        Self::numbers([column])
    }
}

impl<'a> RawKeysMut<'a> {
    /// # Panics
    /// With more than [`MOST_FIELDS`] columns.
    pub fn numbers(columns: impl IntoIterator<Item = ColumnMut<'a>>) -> Self {
        Self::Numbers(in_fields(columns))
    }

    /// The keys that all of its columns have room for.
    pub fn room(&self) -> usize {
        match self {
            Self::Numbers(columns) => columns.iter().flatten().map(ColumnMut::len).min().unwrap_or(0),
            Self::Wide(_, bytes) => bytes.len() / 16,
        }
    }

    /// The bytes of each column, if it has this type.
    pub fn holding(self, expected: KeyType) -> Result<[Option<Output<'a, u8>>; MOST_FIELDS]> {
        match self {
            Self::Numbers(columns) => {
                expected.check(KeyType::of_columns(columns.iter().flatten().map(ColumnMut::scalar))?)?;
                Ok(in_fields(columns.into_iter().flatten().map(ColumnMut::into_bytes)))
            }
            Self::Wide(kind, bytes) => {
                expected.check(wide_type(kind, bytes.len())?).map(|()| in_fields([bytes]))
            }
        }
    }
}

/// A result of keys, laid out as in [`RawKeys`].
#[derive(Debug)]
#[allow(missing_docs)]
pub enum OwnedKeys {
    Numbers(Vec<OwnedColumn>),
    Wide(KeyType, Buffer<u8>),
    Strings(ByteStringBuffer),
}

impl OwnedKeys {
    /// The keys, as an input.
    pub fn keys(&self) -> RawKeys<'_> {
        match self {
            Self::Numbers(columns) => RawKeys::numbers(columns.iter().map(OwnedColumn::column)),
            Self::Wide(kind, bytes) => RawKeys::Wide(*kind, bytes.view()),
            Self::Strings(strings) => RawKeys::Strings(strings.view()),
        }
    }
}

trait AnyColumn: Any + fmt::Debug + Send + Sync {}

impl<T: Any + fmt::Debug + Send + Sync> AnyColumn for T {}

/// A `K::Column`, for a result whose type puts no bound on `K`.
pub struct ColumnOf<K>(Box<dyn AnyColumn>, PhantomData<K>);

impl<K: crate::PairedKey> ColumnOf<K> {
    /// Holds one.
    pub fn new(column: K::Column) -> Self {
        Self(Box::new(column), PhantomData)
    }

    /// The column.
    pub fn get(&self) -> &K::Column {
        (&*self.0 as &dyn Any).downcast_ref().expect("`new` took this type")
    }
}

impl<K> fmt::Debug for ColumnOf<K> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
