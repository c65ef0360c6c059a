//! The hash functions, against independent crates.

use lanework_core::{Buffer, ByteStringBuffer, ByteStrings, Device, Error, Result};
use lanework_hash::{Hasher, Mixer, Murmur3, XxHash32, XxHash64};
use lanework_testing::on_both_back_ends;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use xxhash_rust::xxh32::xxh32;
use xxhash_rust::xxh64::xxh64;

on_both_back_ends!(byte_hashers_match_other_crates, the_mixer_matches_another_crate, bad_strings_are_refused);

fn byte_hashers_match_other_crates(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    // Every length, and so every alignment.
    let strings: Vec<Vec<u8>> =
        (0..200).chain([4099]).map(|len| (0..len).map(|_| random.u8(..)).collect()).collect();
    let stored = ByteStringBuffer::from_strings(device, &strings)?;
    let wide: Vec<u64> = (0..1000).map(|_| random.u64(..)).chain([0, u64::MAX]).collect();
    let narrow: Vec<i32> = wide.iter().map(|&key| key as i32).collect();

    macro_rules! check {
        ($hasher:expr, $reference:expr) => {{
            let (hasher, reference) = ($hasher, $reference);
            let expected: Vec<_> = strings.iter().map(|string| reference(string)).collect();
            assert_eq!(hasher.hash_strings(device, &stored.view())?.to_vec()?, expected);
            assert!(strings.iter().map(|string| hasher.hash_bytes(string)).eq(expected));
            let expected: Vec<_> = wide.iter().map(|key| reference(&key.to_le_bytes())).collect();
            assert_eq!(hasher.hash_batch(device, &wide)?.to_vec()?, expected);
            assert_eq!(
                hasher
                    .hash_strings(device, &ByteStrings::fixed(8, bytemuck::cast_slice(&wide))?)?
                    .to_vec()?,
                expected
            );
            assert!(wide.iter().map(|&key| hasher.hash(key)).eq(expected));
            let expected: Vec<_> = narrow.iter().map(|key| reference(&key.to_le_bytes())).collect();
            assert_eq!(hasher.hash_batch(device, &narrow)?.to_vec()?, expected);
            assert!(narrow.iter().map(|&key| hasher.hash(key)).eq(expected));
        }};
    }
    for seed in [0, 1, u64::MAX, 0x1234_5678_9abc_def0] {
        check!(XxHash64::new(seed), |bytes: &[u8]| xxh64(bytes, seed));
        let seed = seed as u32;
        check!(XxHash32::new(seed), |bytes: &[u8]| xxh32(bytes, seed));
        check!(Murmur3::new(seed), |mut bytes: &[u8]| murmur3::murmur3_32(&mut bytes, seed).unwrap());
    }
    assert!(XxHash32::default().hash_batch(device, &[0u32; 0])?.is_empty());
    assert_ne!(Murmur3::with_seed(1 << 32), Murmur3::with_seed(0));
    Ok(())
}

fn the_mixer_matches_another_crate(device: &Device) -> Result<()> {
    let keys = [0, 1, 2, 1 << 31, u32::MAX];
    for seed in [0, 99, u64::MAX] {
        let expected = keys.map(|key| SplitMix64::seed_from_u64(seed.wrapping_add(key.into())).next_u64());
        assert_eq!(Mixer::new(seed).hash_batch(device, &keys)?.to_vec()?, expected);
        assert_eq!(Mixer::new(seed).hash_batch(device, &keys.map(u64::from))?.to_vec()?, expected);
        assert_eq!(keys.map(|key| Mixer::with_seed(seed).hash(key)), expected);
    }
    Ok(())
}

fn bad_strings_are_refused(device: &Device) -> Result<()> {
    let refusal = |outcome: Result<ByteStrings<'_>>| match outcome {
        Err(Error::InvalidInput(message)) => message,
        other => panic!("{other:?}"),
    };
    let offsets = Buffer::from_slice(device, &[1u64, 1, 4])?;
    let hashes = XxHash64::default().hash_strings(device, &ByteStrings::new(device, &offsets, b"abcde")?)?;
    assert_eq!(hashes.to_vec()?, [xxh64(b"", 0), xxh64(b"bcd", 0)]);
    assert!(refusal(ByteStrings::new(device, &offsets, b"abc")).starts_with("offset 2 "));
    assert!(refusal(ByteStrings::new(device, &[0, 2, 1, 0], b"abc")).starts_with("offset 2 "));
    assert!(refusal(ByteStrings::new(device, &[], b"abc")).contains("none"));
    assert!(refusal(ByteStrings::fixed(2, b"abc")).contains("3 bytes"));
    assert!(refusal(ByteStrings::fixed(0, b"")).contains("strings of 0"));
    Ok(())
}
