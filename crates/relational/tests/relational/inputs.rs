//! Bad input gets an error that names the cause.

use lanework_relational::{
    Buffer, ByteStrings, Column, Device, Error, Factorizer, Join, MultiMap, Reduction, Result, View,
    factorize, isin, join, take,
};
use lanework_testing::on_both_back_ends;

on_both_back_ends!(bad_input_is_named, validity_follows_a_slice);

#[track_caller]
fn assert_names<T>(outcome: Result<T>, cause: &str) {
    let error = outcome.err();
    assert!(matches!(&error, Some(Error::InvalidInput(message)) if message.contains(cause)), "{error:?}");
}

fn bad_input_is_named(device: &Device) -> Result<()> {
    assert_names(isin(device, &[1u32], &[1i32]), "keys of (uint32) can't be compared with keys of (int32)");
    assert_names(
        join(device, (&[1u8], &[1u8]), Column::matrix(&[1u8, 1], 2)?, Join::Left),
        "(rows of 2 uint8)",
    );
    assert_names(MultiMap::new(device, &[1u8])?.probe(ByteStrings::fixed(1, &[1])?, Join::Inner), "(bytes)");
    assert_names(factorize(device, (&[1u8, 2], &[1u8])), "2 keys but 1");
    assert_names(factorize(device, Vec::<Column>::new()), "1 to 16 columns, not 0");
    assert_names(factorize(device, vec![Column::of(&[1u8]); 17]), "not 17");
    assert_names(Column::matrix(&[1u8; 3], 2), "3 numbers can't be cut into rows of 2");
    assert_names(Column::of(&[0u8; 9]).with_validity(&[255]), "9 rows needs 2");
    assert_names(ByteStrings::with_i32_offsets(device, &[-1, 0], &[0]), "offset 0");
    assert_names(take(device, &[1u8], &[0, -2, 1]), "row -2, at position 1");
    assert_names(take(device, &[1u8], &[0])?.to_vec::<i8>(), "holds uint8, and not int8");
    let codes = factorize(device, &[1u8, 2])?;
    assert_names(codes.reduce(&[1u32], Reduction::Add), "2 keys but 1 values");
    assert_names(codes.reduce(View::from(&[1u32, 2]).with_validity(&[1])?, Reduction::Add), "row 1 is null");

    let factorizer = Factorizer::new(device);
    factorizer.factorize(&[1u64])?;
    assert_names(factorizer.factorize(&[1u32]), "(uint64)");
    let keys = Buffer::from_slice(device, &[1u64])?;
    assert!(matches!(device.capture(|| factorizer.get(&keys)), Err(Error::NotCapturable(_))));
    assert_eq!(factorizer.factorize(&[2u64, 1])?.to_vec()?, [1, 0]);
    Ok(())
}

fn validity_follows_a_slice(device: &Device) -> Result<()> {
    let (keys, bits) = (
        Buffer::from_slice(device, &[3u16; 16])?,
        Buffer::from_slice(device, &[0, 0b1111_0111, 0b1111_1101])?,
    );
    let column = keys.view().with_validity(bits.slice(1..))?.slice(3..).slice(..8);
    assert_eq!(factorize(device, column)?.codes().to_vec()?, [-1, 0, 0, 0, 0, 0, -1, 0]);
    Ok(())
}
