//! The manual's programs with kernels of their own are built and run by `lanework-examples`. While they are as a release
//! left them, that shows its C++ headers still work, with no second copy to compile.

use std::path::Path;

/// Each file, with its CRC-32 in release 0.1.
const RELEASED: &[(&str, u32)] = &[
    ("crates/examples/src/bin/hash_join.rs", 0xf6228a31),
    ("crates/examples/src/bin/kernel_in_a_string.rs", 0x1820b62b),
    ("crates/examples/src/bin/near_duplicates.rs", 0x3a896c24),
    ("crates/examples/src/bin/order_book.rs", 0x22f6ef0b),
    ("crates/examples/src/bin/own_parts.rs", 0x4e9a52f2),
    ("crates/examples/src/bin/stacks.rs", 0xd9559d7c),
    ("crates/examples/src/bin/word_count.rs", 0xf8ce3701),
    ("cuda/examples/src/hash_join.cu", 0x34f0471c),
    ("cuda/examples/src/order_book.cu", 0x8ab72d9d),
    ("cuda/examples/src/own_parts.cu", 0x1762c1b1),
    ("cuda/examples/src/stacks.cu", 0xa0d2229d),
    ("cuda/examples/src/word_count.cu", 0xae0dbe57),
];

#[test]
fn the_examples_are_as_they_were_released() {
    for &(file, checksum) in RELEASED {
        let text = std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(file)).unwrap();
        assert!(
            crc32fast::hash(&text) == checksum,
            "{file} has changed: keep the released one running in this crate"
        );
    }
}
