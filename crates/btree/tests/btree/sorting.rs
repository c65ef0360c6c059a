//! The sample sort of a GPU's middling batches. It also runs on the CPU, so that CI checks it.

use lanework_btree_test_kernels::{sort_32_bits, sort_64_bits};
use lanework_core::{Buffer, Device, Result};
use lanework_testing::{is_under_sanitizer, judged, on_both_back_ends, sized};

on_both_back_ends!(any_keys_are_sorted_stably);

fn any_keys_are_sorted_stably(device: &Device) -> Result<()> {
    let kinds: [fn(u64, u64) -> u64; 7] = [
        |_, random| random,
        |position, _| position,
        |position, _| !position,
        |_, _| u64::MAX,
        |_, random| random >> (random % 64),
        |_, random| [0, 1, 1 << 31, u64::MAX][random as usize % 4],
        |position, random| (position % 100).rotate_right(7) + random % 50,
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let counts = [129, 5200, 128, 4097, 20_000, sized(device, 33_333, 2_400_000)];
    for count in counts.into_iter().take(if is_under_sanitizer() { 2 } else { usize::MAX }) {
        for kind in kinds {
            let keys = Vec::from_iter((0..count as u64).map(|position| kind(position, random.u64(..))));
            let keys = Buffer::from_slice(device, &keys)?;
            // One bin then gets nearly all the keys, which are too many for shared memory.
            for misleads in 0..=u32::from(count <= 20_000) {
                for sort in [sort_32_bits, sort_64_bits] {
                    // SAFETY: the declaration matches the C++ function, and the count is within its limits.
                    assert_eq!(unsafe { judged!(sort(device, keys.view(), misleads)) }?, count as u64);
                }
            }
        }
    }
    Ok(())
}
