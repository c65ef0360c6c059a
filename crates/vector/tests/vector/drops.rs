//! Structures, results and devices are dropped in every order while their work is still queued.

use lanework_core::{Buffer, Device, Result};
use lanework_testing::drops::in_every_order;
use lanework_testing::on_both_back_ends;
use lanework_vector::{Metric, Schema, Search, VectorIndex, Vectors};

on_both_back_ends!(vector_index);

fn vector_index(device: &Device) -> Result<()> {
    in_every_order(device, |first, second, keys| {
        let codes = Buffer::<u8>::from_slice(second, bytemuck::cast_slice(keys))?;
        let index = VectorIndex::new(first, Schema::bits(32, Metric::Hamming).unwrap()).unwrap();
        let (rows, last) =
            (keys.len(), index.add(Vectors::bits(32, &codes)).unwrap().automatic_ids().last().unwrap());
        let found =
            index.search(Vectors::bits(32, codes.slice(4 * rows - 4..)), &Search::nearest(1)).unwrap();
        let export = index.export().unwrap();
        index.delete([last]).and_then(|_| index.compact()).unwrap();
        Ok(vec![
            Box::new(move || Ok(index.export().unwrap().flatten().count() == rows - 1)),
            Box::new(move || Ok(found.to_vec().unwrap()[0][0].id == last.into())),
            Box::new(move || Ok(export.flatten().count() == rows)),
        ])
    })
}
