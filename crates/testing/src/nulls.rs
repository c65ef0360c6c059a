//! One call's results as the next one's keys.

use lanework_core::{Error, Result};

/// Checks that a call failed because this row is null.
#[track_caller]
pub fn assert_refused<T>(outcome: Result<T>, row: usize) {
    let error = outcome.err();
    assert!(
        matches!(&error, Some(Error::InvalidInput(cause)) if cause.contains(&format!("row {row} is null"))),
        "{error:?}"
    );
}

/// Defines a test of a map from `u32` to `u32`.
#[macro_export]
macro_rules! map_with_nulls {
    ($test:ident, $map:ty) => {
        fn $test(device: &Device) -> Result<()> {
            use lanework_core::{Buffer, Error, View};
            use $crate::nulls::assert_refused;

            // A lookup's null holds 0, which is a key here.
            let (map, count) = (<$map>::new(device)?, $crate::sized(device, 1001, 100_001) as u32);
            let held = Vec::from_iter((0..count).filter(|key| key % 3 != 1));
            map.insert(&held, &Vec::from_iter(held.iter().map(|key| key + 3)))?;
            let mut keys = Buffer::from_slice(device, &Vec::from_iter(0..count))?;
            let next = |key: u32| (key < count && key % 3 != 1).then_some(key + 3);
            let first = map.get(&keys)?;
            let second = map.get(&first)?;
            assert!(second.to_vec()?.into_iter().eq((0..count).map(|key| next(next(key)?))));
            assert_eq!(second.values().to_vec()?[..3], [6, 0, 8]);
            assert_eq!(map.contains(first.view().slice(3..6))?.to_vec()?, [true, false, true]);

            assert_refused(map.insert(&first, &keys), 1);
            assert_refused(map.insert(&keys, &first), 1);
            assert_refused(map.insert(View::from(&[1, 4, 7]).with_validity(&[0b011])?, &[1, 1, 1]), 2);
            assert!(matches!(device.capture(|| map.insert(&first, &keys)), Err(Error::NotCapturable(_))));
            map.insert(first.view().slice(2..4), &[8, 9])?;
            assert_eq!((map.len()?, map.get(&[0])?.to_vec()?), (held.len() as u64, vec![Some(3)]));

            let (graph, chained) = device.capture(|| map.get(&map.get(&keys)?))?;
            keys.copy_from(&Vec::from_iter((0..count).map(|i| i % 2))).and(graph.replay())?;
            assert!(chained.to_vec()?.into_iter().eq((0..count).map(|i| (i % 2 == 0).then_some(6))));
            Ok(())
        }
    };
}
