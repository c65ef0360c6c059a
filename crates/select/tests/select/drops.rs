//! Structures, results and devices are dropped in every order while their work is still queued.

use lanework_core::{Buffer, Device, Result};
use lanework_select::TopK;
use lanework_testing::drops::{holding, in_every_order};
use lanework_testing::on_both_back_ends;

on_both_back_ends!(top_k);

fn top_k(device: &Device) -> Result<()> {
    in_every_order(device, |first, second, keys| {
        let (input, least) = (Buffer::from_slice(first, keys)?, *keys.iter().min().unwrap());
        Ok(vec![holding(&[least], TopK::smallest(1).kth(second, &input)?), holding(keys, input)])
    })
}
