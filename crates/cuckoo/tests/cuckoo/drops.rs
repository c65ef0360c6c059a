//! Structures, results and devices are dropped in every order while their work is still queued.

use lanework_core::{Device, Result};
use lanework_cuckoo::CuckooMap;
use lanework_testing::on_both_back_ends;

on_both_back_ends!(hash_map);

lanework_testing::map_in_every_order!(hash_map, CuckooMap<u32, u32>);
