//! Factorize, isin, joins and the row table. Rows whose names end in `_cuckoo` do the same work with a cuckoo table.

mod groups;
mod joins;
mod rows;

use crate::everyday::Row;
use crate::measure::Figure;

pub const ROWS: &[(&str, Row)] = &[
    ("relational.factorize", |at| groups::factorize(&at.timer, at.tree).map(Figure::milliseconds)),
    ("relational.factorize_1m", |at| {
        groups::factorize(&at.timer, at.batch(1 << 20)).map(Figure::microseconds)
    }),
    ("relational.factorize_strings", |at| groups::factorize_strings(&at.timer, at.tree)),
    ("relational.factorize_cuckoo", |at| groups::first_rows_by_map(&at.timer, at.tree)),
    ("relational.group_sum", |at| groups::sum(&at.timer, at.tree)),
    ("relational.group_sum_cuckoo", |at| groups::sum_by_map(&at.timer, at.tree)),
    ("relational.hot_in_kernel", |at| groups::count_in_kernel(&at.timer, at.tree)),
    ("relational.isin", |at| joins::isin(&at.timer, at.tree / 4)),
    ("relational.isin_cuckoo", |at| joins::isin_by_set(&at.timer, at.tree / 4)),
    ("relational.join", |at| joins::join(&at.timer, at.tree)),
    ("relational.rows_get", |at| rows::get(&at.timer, at.tree / 2, at.batch(1 << 20))),
    ("relational.rows_insert", |at| rows::insert(&at.timer, at.tree / 2, at.batch(1 << 20))),
    ("relational.rows_evict", |at| rows::evict(&at.timer, at.tree / 2, at.batch(1 << 20))),
];
