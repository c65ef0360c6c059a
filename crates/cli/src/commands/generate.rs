use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use fastrand::Rng;
use lanework_vector::{Id, Metric, Vector};

use super::{Storage, Width};
use crate::formats::{Format, Shape, Table};
use crate::terminal::bar_of_rows;

#[derive(Args)]
pub struct Generate {
    /// The file to write. - is standard output, and a name may end in .gz or .zst
    file: PathBuf,
    #[command(flatten)]
    width: Width,
    /// How many vectors. Their ids count from 0, except that records24 has random UUIDs
    #[arg(long, value_name = "N", default_value_t = 1000)]
    rows: u64,
    /// The same seed gives the same vectors, in any format
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The file's format [default: by its extension]
    #[arg(long, value_name = "F", ignore_case = true)]
    format: Option<Format>,
}

fn random_vector(random: &mut Rng, Shape { is_bits, width }: Shape) -> Vector {
    if !is_bits {
        return Vector::Floats((0..width).map(|_| 2.0 * random.f32() - 1.0).collect());
    }
    let mut bytes = vec![0; width.div_ceil(8)];
    random.fill(&mut bytes);
    bytes[(width - 1) / 8] &= 0xff << (width.next_multiple_of(8) - width);
    Vector::Bits(bytes)
}

impl Generate {
    pub fn run(self) -> Result<()> {
        let (format, shape) = (Format::of(&self.file, self.format)?, self.width.shape());
        let (mut for_vectors, mut for_ids, bar) =
            (Rng::with_seed(self.seed), Rng::with_seed(!self.seed), bar_of_rows("writing", self.rows));
        let mut rows = (0..self.rows).map(|row| {
            if row.is_multiple_of(4096) {
                bar.set_position(row);
            }
            let id = if format == Format::Records24 {
                Id::from_uuid(for_ids.u128(..).to_le_bytes())
            } else {
                row.into()
            };
            Ok((id, random_vector(&mut for_vectors, shape)))
        });
        format.write(
            &self.file,
            Table {
                schema: Storage::default().schema(shape, Metric::Cosine)?,
                len: self.rows,
                metadata: &BTreeMap::new(),
                rows: &mut rows,
            },
        )
    }
}
