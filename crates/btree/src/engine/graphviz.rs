//! Drawing a tree.

use lanework_core::{Error, Key, Phase, Result, Value};
use lanework_epoch::Reclaimer;
use lanework_slab::Allocator;
use lanework_tile::{Node, NodeLayout};

use super::{Engine, History, Urgency};

const MOST_DRAWN: u64 = 10_000;

/// A node's label. Graphviz drops the edges between neighbours of its `record` shape, so this is a table.
fn table(rows: &str, colour: &str) -> String {
    format!(r#"[label=<<table border="0" cellborder="1" cellspacing="0" bgcolor="{colour}">{rows}</table>>]"#)
}

impl<K: Key, V: Value, H: History, A: Allocator, R: Reclaimer> Engine<K, V, H, A, R> {
    /// The tree in Graphviz's language.
    pub fn to_graphviz(&self) -> Result<String> {
        let _pass = self.enter(Phase::Exclusive)?;
        self.free_unseen(Urgency::Now)?;
        let blocks = self.count_leaves()? + self.history().count_versions(self.device())?.0;
        if blocks > MOST_DRAWN {
            return Err(Error::InvalidInput(format!(
                "a drawing has at most {MOST_DRAWN} leaves, and this tree has {blocks}"
            )));
        }
        let dump = self.dump()?;
        let name =
            |level: usize, handle: u32| format!("{}{handle}", if level == 0 { "leaf" } else { "inner" });
        let mut lines = vec!["node [shape=plain];".to_owned()];

        for (level, handles) in dump.levels.iter().enumerate().take(dump.state.height as usize + 1) {
            let names: Vec<_> = handles.iter().map(|&handle| name(level, handle)).collect();
            lines.push(format!("{{ rank=same; {} }}", names.join("; ")));
            lines.extend(names.windows(2).map(|pair| format!("{} -> {} [style=dashed];", pair[0], pair[1])));
            for (own, &handle) in names.iter().zip(handles).filter(|_| level > 0) {
                let node = &dump.inner[handle as usize];
                let ports = (0..)
                    .zip(node.keys())
                    .map(|(slot, &low)| format!(r#"<td port="p{slot}">{:?}</td>"#, K::from_stored(low)));
                lines.push(format!(
                    "{own} {};",
                    table(&format!("<tr>{}</tr>", ports.collect::<String>()), "white")
                ));
                let children = (0..).zip(node.values());
                lines.extend(
                    children.map(|(slot, &child)| format!("{own}:p{slot} -> {};", name(level - 1, child))),
                );
            }
        }

        let mut old: Vec<_> = dump.old.iter().collect();
        old.sort_by_key(|&(handle, _)| handle);
        for (handle, leaf) in dump.levels[0].iter().zip(&dump.leaves).chain(old) {
            let colour = if dump.old.contains_key(handle) { "lightgrey" } else { "white" };
            lines.push(format!("leaf{handle} {};", table(&self.rows_of(leaf), colour)));
            if let Some((_, Some(older))) = self.history().lineage(leaf) {
                lines.push(format!("leaf{handle} -> leaf{older} [style=dotted];"));
            }
        }
        Ok(format!("digraph tree {{\n  {}\n}}\n", lines.join("\n  ")))
    }

    fn rows_of(&self, leaf: &Node<K::Bits, V::Bits>) -> String {
        let (low, high) = leaf.fences();
        let mut cells = vec![format!("{:?} to {:?}", K::from_stored(low), K::from_stored(high))];
        cells.extend(self.history().lineage(leaf).map(|(born, _)| format!("from version {born}")));
        let pairs = leaf.keys().iter().zip(leaf.values());
        cells.extend(
            pairs.map(|(&key, &value)| {
                format!("{:?}: {:?}", K::from_stored(key), bytemuck::cast::<_, V>(value))
            }),
        );
        format!("<tr><td>{}</td></tr>", cells.join("</td></tr><tr><td>"))
    }
}
