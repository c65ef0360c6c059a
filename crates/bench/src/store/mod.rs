//! What a database does with the trees: wide keys, transactions, reads beside writes, and saves.

mod files;
mod history;
mod keys;
mod transactions;

use crate::everyday::Row;

pub const ROWS: &[(&str, Row)] = &[
    ("store.find_128", |at| keys::find::<(u64, u64)>(at, keys::Shape::Tuples)),
    ("store.insert_128", |at| keys::insert::<(u64, u64)>(at, keys::Shape::Tuples)),
    ("store.find_strings", |at| keys::find::<Vec<u8>>(at, keys::Shape::Strings)),
    ("store.insert_strings", |at| keys::insert::<Vec<u8>>(at, keys::Shape::Strings)),
    ("store.find_urls", |at| keys::find::<Vec<u8>>(at, keys::Shape::Urls)),
    ("store.transaction", |at| transactions::write_three_trees(at, true)),
    ("store.rollback", |at| transactions::write_three_trees(at, false)),
    ("store.find_snapshot", history::find_snapshot),
    ("store.read_beside_write", history::read_beside_write),
    ("store.range_sum", history::range_sum),
    ("store.get_100_back", history::get_100_back),
    ("store.save", files::save),
    ("store.load", files::load),
];
