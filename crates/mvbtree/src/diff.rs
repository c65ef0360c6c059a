use lanework_btree::engine::Engine;
use lanework_btree::{Allocator, Buffer, Error, Key, Pairs, Reclaimer, Result, Value};

use crate::Snapshot;
use crate::ffi::{lw_changed_rows, lw_difference};
use crate::versions::{self, Versions};

/// What differs between two snapshots, each list in key order. Values are compared bit for bit.
#[derive(Debug)]
pub struct Difference<K, V> {
    added: Pairs<K, V>,
    changed: Pairs<K, V>,
    previous_values: Buffer<V>,
    removed: Pairs<K, V>,
}

impl<K: Key, V: Value> Difference<K, V> {
    /// The pairs whose keys only the newer snapshot has.
    pub fn added(&self) -> &Pairs<K, V> {
        &self.added
    }

    /// The keys that both have with different values, and their newer values.
    pub fn changed(&self) -> &Pairs<K, V> {
        &self.changed
    }

    /// The older values of the changed keys.
    pub fn previous_values(&self) -> &Buffer<V> {
        &self.previous_values
    }

    /// The pairs whose keys only the older snapshot has.
    pub fn removed(&self) -> &Pairs<K, V> {
        &self.removed
    }

    pub(crate) fn between<A: Allocator, R: Reclaimer>(
        engine: &Engine<K, V, Versions, A, R>,
        older: &Snapshot<K, V, A, R>,
        newer: &Snapshot<K, V, A, R>,
    ) -> Result<Self> {
        if ![older, newer].iter().all(|snapshot| std::ptr::eq(snapshot.engine.history(), engine.history())) {
            return Err(Error::InvalidInput("a snapshot of another tree can't be compared".into()));
        }
        if older.version() > newer.version() {
            let (first, second) = (older.version(), newer.version());
            return Err(Error::InvalidInput(format!(
                "the older snapshot comes first, but version {first} follows {second}"
            )));
        }
        let _pass = engine.reader()?;
        let (older, newer) = (older.on(engine.device())?.moment()?, newer.on(engine.device())?.moment()?);
        // SAFETY: both moments are this tree's and valid under the pass, and the call fills the columns taken here.
        engine.at_site(|site| unsafe {
            let (diff, mut raw) = (versions::functions(site).diff.unwrap(), lw_difference::default());
            site.queue.run(|queue| diff(queue, site.tree, &older.raw, &newer.raw, &K::ORDER, &mut raw))?;
            let pairs = |rows: lw_changed_rows, values| {
                Pairs::new(
                    site.queue.adopt(rows.keys, rows.count as usize),
                    site.queue.adopt(values, rows.count as usize),
                )
            };
            Ok(Self {
                added: pairs(raw.added, raw.added.new_values),
                changed: pairs(raw.changed, raw.changed.new_values),
                previous_values: site.queue.adopt(raw.changed.old_values, raw.changed.count as usize),
                removed: pairs(raw.removed, raw.removed.old_values),
            })
        })
    }
}
