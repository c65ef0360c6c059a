//! The benchmark rows. Each times public calls on data that is already on the device, and checks the answers.

mod baseline;
mod btree;
mod cuckoo;
mod mvbtree;
mod select;
mod server;
mod skiplist;
mod slab;
mod vector;

use anyhow::Result;

use self::cuckoo::Bench;
use self::vector::Data;
use crate::kernels::Caller;
use crate::measure::Figure;
use crate::workload::{Unsigned, Workload};

type Row<W> = fn(&Workload<'_, W>) -> Result<Figure>;

pub fn all<W: Unsigned>() -> Vec<(&'static str, Row<W>)> {
    vec![
        ("slab.alloc_tile", slab::alloc_tile),
        ("slab.alloc_thread", slab::alloc_thread),
        ("slab.free", slab::free),
        ("btree.find", btree::find),
        ("btree.insert_in_kernel", btree::insert_in_kernel),
        ("btree.insert_by_threads", btree::insert_by_threads),
        ("btree.insert", btree::insert),
        ("btree.insert_batches", btree::insert_batches),
        ("btree.insert_ascending", |workload| btree::insert_run(workload, btree::Run::Ascending)),
        ("btree.insert_descending", |workload| btree::insert_run(workload, btree::Run::Descending)),
        ("btree.insert_clustered", |workload| btree::insert_run(workload, btree::Run::Clustered)),
        ("btree.insert_1", |workload| btree::insert_small(workload, 1)),
        ("btree.insert_1000", |workload| btree::insert_small(workload, 1000)),
        ("btree.insert_100000", |workload| btree::insert_small(workload, 100_000)),
        ("btree.erase", btree::erase),
        ("btree.range8", |workload| btree::ranges(workload, 8)),
        ("btree.range32", |workload| btree::ranges(workload, 32)),
        ("btree.export", btree::export),
        ("btree.bytes_per_pair", btree::bytes_per_pair),
        ("mvbtree.find", mvbtree::find),
        ("mvbtree.mixed_insert_range", mvbtree::mixed_insert_range),
        ("mvbtree.mixed_insert_snapshot", mvbtree::mixed_insert_snapshot),
        ("mvbtree.mixed_find_erase", mvbtree::mixed_find_erase),
        ("mvbtree.update", mvbtree::update),
        ("mvbtree.find_snapshot", mvbtree::find_snapshot),
        ("cuckoo.insert_90", |workload| Bench::<W>::at(workload, 90)?.insert()),
        ("cuckoo.insert_batches_90", |workload| Bench::<W>::at(workload, 90)?.insert_batches()),
        ("cuckoo.insert_in_kernel_90", |workload| {
            Bench::<W>::at(workload, 90)?.insert_in_kernel(Caller::Thread)
        }),
        ("cuckoo.insert_in_tiles_90", |workload| {
            Bench::<W>::at(workload, 90)?.insert_in_kernel(Caller::Tile)
        }),
        ("cuckoo.hit_50", |workload| Bench::<W>::at(workload, 50)?.hit()),
        ("cuckoo.miss_50", |workload| Bench::<W>::at(workload, 50)?.miss()),
        ("cuckoo.hit_90", |workload| Bench::<W>::at(workload, 90)?.hit()),
        ("cuckoo.miss_90", |workload| Bench::<W>::at(workload, 90)?.miss()),
        ("cuckoo.miss_churned_90", |workload| Bench::<W>::at(workload, 90)?.miss_after_churn()),
        ("cuckoo.erase_90", |workload| Bench::<W>::at(workload, 90)?.erase()),
        ("cuckoo.insert_95", |workload| Bench::<W>::at(workload, 95)?.insert()),
        ("cuckoo.hit_95", |workload| Bench::<W>::at(workload, 95)?.hit()),
        ("cuckoo.miss_95", |workload| Bench::<W>::at(workload, 95)?.miss()),
        ("cuckoo.add_hot", |workload| Bench::<W>::at(workload, 90)?.add_hot()),
        ("cuckoo.add_groups", |workload| Bench::<W>::at(workload, 90)?.add_groups()),
        ("cuckoo.insert_80_u64", |workload| Bench::<u64>::at(workload, 80)?.insert()),
        ("cuckoo.hit_80_u64", |workload| Bench::<u64>::at(workload, 80)?.hit()),
        ("cuckoo.miss_80_u64", |workload| Bench::<u64>::at(workload, 80)?.miss()),
        ("skiplist.insert", skiplist::insert),
        ("skiplist.insert_batches", skiplist::insert_batches),
        ("skiplist.find", |workload| skiplist::find(workload, 1)),
        ("skiplist.find_after_batches", |workload| skiplist::find(workload, 16)),
        ("skiplist.memtable_put", skiplist::memtable_put),
        ("skiplist.memtable_flush", skiplist::memtable_flush),
        ("select.large", select::large),
        ("select.ties", select::ties),
        ("select.descending", select::descending),
        ("select.many", select::many),
        ("select.small", select::small),
        ("select.batched", select::batched),
        ("vector.bits64", |workload| Data::BITS64.latency(workload, 1, 1000)),
        ("vector.bits64_batch", |workload| Data::BITS64.throughput(workload, 64, 10)),
        ("vector.bits256", |workload| Data::BITS256.latency(workload, 1, 100)),
        ("vector.bits256_batch", |workload| Data::BITS256.throughput(workload, 1024, 100)),
        ("vector.bits1024_batch", |workload| Data::BITS1024.throughput(workload, 1024, 100)),
        ("vector.clustered64", |workload| Data::CLUSTERED64.latency(workload, 1, 1000)),
        ("vector.clustered256_batch", |workload| Data::CLUSTERED256.throughput(workload, 1024, 100)),
        ("vector.f32", |workload| Data::F32.latency(workload, 1, 100)),
        ("vector.f32_tenth", |workload| Data::F32.filtered_latency(workload, 10)),
        ("vector.f32_thousandth", |workload| Data::F32.filtered_latency(workload, 1000)),
        ("vector.f32_batch", |workload| Data::F32.latency(workload, 1024, 100)),
        ("vector.f16x768", |workload| Data::F16X768.latency(workload, 1, 100)),
        ("vector.f16x768_batch", |workload| Data::F16X768.latency(workload, 1024, 100)),
        ("vector.open", vector::open),
        ("vector.bytes_per_row", vector::bytes_per_row),
        ("server.query", server::query),
        ("server.throughput", server::throughput),
        ("server.insert", server::insert),
    ]
}
