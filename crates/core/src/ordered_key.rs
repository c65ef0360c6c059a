//! The keys of a tree, and the forms in which a batch of them goes in and comes out.

use std::fmt::Debug;

use bytemuck::{Pod, Zeroable};

use crate::raw::{
    Column, ColumnMut, HostRows, KeyType, MOST_FIELDS, OneKey, OwnedColumn, OwnedKeys, RawKeys, RawKeysMut,
};
use crate::{Buffer, ByteStringBuffer, ByteStrings, Device, Output, Result, Value, View};

mod sealed {
    pub trait Sealed {}
}

/// What a tree can hold as a key.
///
/// | type | order | a column of them | the tree's feature |
/// |---|---|---|---|
/// | any [`Key`](crate::Key) | as there | a [`Buffer`] | |
/// | `u128`, `i128` | as numbers | a `Buffer` | `wide-keys` |
/// | `[u8; 16]` | as by `memcmp` | a `Buffer` | `wide-keys` |
/// | a tuple of 2 to 4 `Key`s, of up to 16 bytes in all | field by field | a tuple of `Buffer`s | `wide-keys`, above 8 bytes |
/// | `Vec<u8>`, of up to 32,768 bytes | as by `memcmp` | a [`ByteStringBuffer`] | `string-keys` |
pub trait OrderedKey: Clone + Debug + Send + Sync + 'static + sealed::Sealed {
    /// A column of such keys, on a device.
    type Column: Debug + Send + Sync + 'static;

    #[doc(hidden)]
    const TYPE: KeyType;
    #[doc(hidden)]
    fn blank() -> Self;
    #[doc(hidden)]
    fn one(&self) -> OneKey<'_>;
    #[doc(hidden)]
    fn rows(rows: &[Self]) -> RawKeys<'_>;
    #[doc(hidden)]
    fn untyped(column: &Self::Column) -> RawKeys<'_>;
    /// # Panics
    /// If the keys have another type.
    #[doc(hidden)]
    fn typed(keys: OwnedKeys) -> Self::Column;
    #[doc(hidden)]
    fn download(column: &Self::Column) -> Result<Vec<Self>>;
}

/// A batch of a tree's keys.
///
/// | keys | forms |
/// |---|---|
/// | numbers, `[u8; 16]` | whatever converts to a [`View`] |
/// | tuples | a tuple of those, one for each field; a result's column; a host slice, array or vector of tuples |
/// | strings | [`ByteStrings`]; a result's column; a host slice, array or vector of `&str`, `Vec<u8>` or the like |
pub trait Keys<'a, K> {
    #[doc(hidden)]
    fn untyped(self) -> RawKeys<'a>;
}

/// Your memory for a tree's keys: whatever converts to an [`Output`] or, for tuples, a tuple of those. Strings have none.
pub trait KeysOutput<'a, K> {
    #[doc(hidden)]
    fn untyped(self) -> RawKeysMut<'a>;
}

fn fields(bits: &[u64]) -> OneKey<'static> {
    let mut all = [0; MOST_FIELDS];
    all[..bits.len()].copy_from_slice(bits);
    OneKey::Fields(all)
}

fn columns_of(keys: OwnedKeys) -> impl FnMut() -> OwnedColumn {
    let OwnedKeys::Numbers(columns) = keys else { panic!("the keys are not numbers") };
    let mut columns = columns.into_iter();
    move || columns.next().expect("the keys have a column for each field")
}

impl<K: Value> sealed::Sealed for K {}

impl<K: Value> OrderedKey for K {
    type Column = Buffer<K>;
    const TYPE: KeyType = KeyType::Number(K::SCALAR);

    fn blank() -> Self {
        K::zeroed()
    }

    fn one(&self) -> OneKey<'_> {
        fields(&[self.bits()])
    }

    fn rows(rows: &[Self]) -> RawKeys<'_> {
        Column::of(rows).into()
    }

    fn untyped(column: &Buffer<K>) -> RawKeys<'_> {
        Column::of(column).into()
    }

    fn typed(keys: OwnedKeys) -> Buffer<K> {
        columns_of(keys)().typed()
    }

    fn download(column: &Buffer<K>) -> Result<Vec<K>> {
        column.to_vec()
    }
}

impl<'a, K: Value, T: Into<View<'a, K>>> Keys<'a, K> for T {
    fn untyped(self) -> RawKeys<'a> {
        Column::of(self).into()
    }
}

impl<'a, K: Value, T: Into<Output<'a, K>>> KeysOutput<'a, K> for T {
    fn untyped(self) -> RawKeysMut<'a> {
        ColumnMut::of(self).into()
    }
}

fn wide<'a, K: OrderedKey + Pod>(keys: impl Into<View<'a, K>>) -> RawKeys<'a> {
    RawKeys::Wide(K::TYPE, keys.into().into_bytes())
}

macro_rules! wide_keys {
    ($($key:ty: $kind:ident, $as_number:expr;)*) => {$(
        impl sealed::Sealed for $key {}

        impl OrderedKey for $key {
            type Column = Buffer<Self>;
            const TYPE: KeyType = KeyType::$kind;

            fn blank() -> Self {
                Self::zeroed()
            }

            fn one(&self) -> OneKey<'_> {
                let number: u128 = $as_number(*self);
                fields(&[(number >> 64) as u64, number as u64])
            }

            fn rows(rows: &[Self]) -> RawKeys<'_> {
                wide::<Self>(rows)
            }

            fn untyped(column: &Buffer<Self>) -> RawKeys<'_> {
                wide::<Self>(column)
            }

            fn typed(keys: OwnedKeys) -> Buffer<Self> {
                let OwnedKeys::Wide(KeyType::$kind, bytes) = keys else { panic!("the keys are not {}", Self::TYPE) };
                let len = bytes.len() / 16;
                Buffer::over(bytes.memory, len)
            }

            fn download(column: &Buffer<Self>) -> Result<Vec<Self>> {
                column.to_vec()
            }
        }

        impl<'a, T: Into<View<'a, $key>>> Keys<'a, $key> for T {
            fn untyped(self) -> RawKeys<'a> {
                wide(self)
            }
        }

        impl<'a, T: Into<Output<'a, $key>>> KeysOutput<'a, $key> for T {
            fn untyped(self) -> RawKeysMut<'a> {
                RawKeysMut::Wide(KeyType::$kind, self.into().into_bytes())
            }
        }
    )*};
}

wide_keys! {
    u128: U128, std::convert::identity;
    i128: I128, i128::cast_unsigned;
    [u8; 16]: Bytes16, u128::from_be_bytes;
}

fn upload_field<R, F: Value>(device: &Device, rows: &[R], field: impl Fn(&R) -> F) -> Result<OwnedColumn> {
    Buffer::from_slice(device, &Vec::from_iter(rows.iter().map(field))).map(OwnedColumn::from)
}

/// A host slice, array or vector of `$row`s, as keys.
macro_rules! host_rows {
    ([$($generics:tt)*] $row:ty, $key:ty, $untyped:expr) => {
        host_rows!(@ [$($generics)*] [$row], $key, $untyped);
        host_rows!(@ [$($generics)*] Vec<$row>, $key, $untyped);
        host_rows!(@ [$($generics)*, const N: usize] [$row; N], $key, $untyped);
    };
    (@ [$($generics:tt)*] $rows:ty, $key:ty, $untyped:expr) => {
        impl<'a, $($generics)*> Keys<'a, $key> for &'a $rows {
            fn untyped(self) -> RawKeys<'a> {
                $untyped(&self[..])
            }
        }
    };
}

macro_rules! tuples {
    ($(($($field:ident $given:ident $i:tt),*))*) => {$(
        impl<$($field: Value),*> sealed::Sealed for ($($field,)*) {}

        impl<$($field: Value),*> OrderedKey for ($($field,)*) {
            type Column = ($(Buffer<$field>,)*);
            const TYPE: KeyType = KeyType::of_numbers(&[$($field::SCALAR),*]).expect("a tuple key has at most 16 bytes");

            fn blank() -> Self {
                ($($field::zeroed(),)*)
            }

            fn one(&self) -> OneKey<'_> {
                fields(&[$(self.$i.bits()),*])
            }

            fn rows(rows: &[Self]) -> RawKeys<'_> {
                RawKeys::Rows(HostRows::new(rows, |rows, device| {
                    Ok(OwnedKeys::Numbers(vec![$(upload_field(device, rows, |row| row.$i)?),*]))
                }))
            }

            fn untyped(column: &Self::Column) -> RawKeys<'_> {
                RawKeys::numbers([$(Column::of(&column.$i)),*])
            }

            fn typed(keys: OwnedKeys) -> Self::Column {
                let mut next = columns_of(keys);
                ($(next().typed::<$field>(),)*)
            }

            fn download(column: &Self::Column) -> Result<Vec<Self>> {
                let fields = ($(column.$i.to_vec()?,)*);
                Ok((0..fields.0.len()).map(|row| ($(fields.$i[row],)*)).collect())
            }
        }

        impl<'a, $($field: Value, $given: Into<View<'a, $field>>),*> Keys<'a, ($($field,)*)> for ($($given,)*) {
            fn untyped(self) -> RawKeys<'a> {
                RawKeys::numbers([$(Column::of(self.$i)),*])
            }
        }

        impl<'a, $($field: Value),*> Keys<'a, ($($field,)*)> for &'a ($(Buffer<$field>,)*) {
            fn untyped(self) -> RawKeys<'a> {
                <($($field,)*) as OrderedKey>::untyped(self)
            }
        }

        host_rows!([$($field: Value),*] ($($field,)*), ($($field,)*), OrderedKey::rows);

        impl<'a, $($field: Value, $given: Into<Output<'a, $field>>),*> KeysOutput<'a, ($($field,)*)> for ($($given,)*) {
            fn untyped(self) -> RawKeysMut<'a> {
                RawKeysMut::numbers([$(ColumnMut::of(self.$i)),*])
            }
        }
    )*};
}

tuples! {
    (A W 0, B X 1)
    (A W 0, B X 1, C Y 2)
    (A W 0, B X 1, C Y 2, D Z 3)
}

fn host_strings<S: AsRef<[u8]> + Sync>(rows: &[S]) -> RawKeys<'_> {
    RawKeys::Rows(HostRows::new(rows, |rows, device| {
        ByteStringBuffer::from_strings(device, rows).map(OwnedKeys::Strings)
    }))
}

impl sealed::Sealed for Vec<u8> {}

impl OrderedKey for Vec<u8> {
    type Column = ByteStringBuffer;
    const TYPE: KeyType = KeyType::String;

    fn blank() -> Self {
        Self::new()
    }

    fn one(&self) -> OneKey<'_> {
        OneKey::String(self)
    }

    fn rows(rows: &[Self]) -> RawKeys<'_> {
        host_strings(rows)
    }

    fn untyped(column: &ByteStringBuffer) -> RawKeys<'_> {
        RawKeys::Strings(column.view())
    }

    fn typed(keys: OwnedKeys) -> ByteStringBuffer {
        let OwnedKeys::Strings(strings) = keys else { panic!("the keys are not strings") };
        strings
    }

    fn download(column: &ByteStringBuffer) -> Result<Vec<Self>> {
        column.to_vec()
    }
}

host_rows!([S: AsRef<[u8]> + Sync] S, Vec<u8>, host_strings);

impl<'a> Keys<'a, Vec<u8>> for ByteStrings<'a> {
    fn untyped(self) -> RawKeys<'a> {
        RawKeys::Strings(self)
    }
}

impl<'a> Keys<'a, Vec<u8>> for &'a ByteStringBuffer {
    fn untyped(self) -> RawKeys<'a> {
        RawKeys::Strings(self.view())
    }
}
