//! Drawing a tree.

use lanework_core::raw::Call;
use lanework_core::{Error, Phase, Result};

use super::{HostKey, HostNode, Tree};

const MOST_DRAWN: u64 = 10_000;

/// A node's label. Graphviz drops the edges between neighbours of its `record` shape, so this is a table.
fn table(rows: &str, colour: &str) -> String {
    format!(r#"[label=<<table border="0" cellborder="1" cellspacing="0" bgcolor="{colour}">{rows}</table>>]"#)
}

impl Tree {
    /// The tree in Graphviz's language.
    pub fn to_graphviz(&self) -> Result<String> {
        let call = Call::new(self.device(), "BTree::to_graphviz")?;
        let access = self.enter(&call, Phase::Exclusive)?;
        access.free_old_versions(true)?;
        let blocks = access.count()?.blocks;
        if blocks > MOST_DRAWN {
            return Err(Error::InvalidInput(format!(
                "a drawing has at most {MOST_DRAWN} leaves, and this tree has {blocks}"
            )));
        }
        let host_copy = access.host_copy()?;
        let name =
            |level: usize, handle: u32| format!("{}{handle}", if level == 0 { "leaf" } else { "inner" });
        let mut lines = vec!["node [shape=plain];".to_owned()];

        for (level, (handles, nodes)) in
            host_copy.levels.iter().enumerate().take(host_copy.state.height as usize + 1)
        {
            let names: Vec<_> = handles.iter().map(|&handle| name(level, handle)).collect();
            lines.push(format!("{{ rank=same; {} }}", names.join("; ")));
            lines.extend(names.windows(2).map(|pair| format!("{} -> {} [style=dashed];", pair[0], pair[1])));
            for (own, node) in names.iter().zip(nodes).filter(|_| level > 0) {
                let ports = (0..)
                    .zip(&node.entries)
                    .map(|(slot, (low, _))| format!(r#"<td port="p{slot}">{}</td>"#, self.show_key(low)));
                lines.push(format!(
                    "{own} {};",
                    table(&format!("<tr>{}</tr>", ports.collect::<String>()), "white")
                ));
                let children = (0..).zip(&node.entries);
                lines.extend(children.map(|(slot, &(_, child))| {
                    format!("{own}:p{slot} -> {};", name(level - 1, child as u32))
                }));
            }
        }

        let mut old: Vec<_> = host_copy.old.iter().collect();
        old.sort_by_key(|&(handle, _)| handle);
        for (handle, leaf) in host_copy.levels[0].0.iter().zip(&host_copy.levels[0].1).chain(old) {
            let colour = if host_copy.old.contains_key(handle) { "lightgrey" } else { "white" };
            lines.push(format!("leaf{handle} {};", table(&self.rows_of(leaf), colour)));
            if let Some((_, Some(older))) = self.history().map(|history| history.lineage(leaf)) {
                lines.push(format!("leaf{handle} -> leaf{older} [style=dotted];"));
            }
        }
        Ok(format!("digraph tree {{\n  {}\n}}\n", lines.join("\n  ")))
    }

    fn show_key(&self, key: &HostKey) -> String {
        match key {
            HostKey::Number(stored) => self.types().0.show(*stored),
            HostKey::String(string, nudge) => {
                let text = string
                    .escape_ascii()
                    .to_string()
                    .replace('&', "&amp;")
                    .replace('<', "&lt;")
                    .replace('>', "&gt;");
                format!("{}'{text}'", if *nudge < 0 { "before " } else { "" })
            }
            HostKey::End => "the end".into(),
        }
    }

    fn rows_of(&self, leaf: &HostNode) -> String {
        let mut cells =
            vec![format!("{} to {}", self.show_key(&leaf.fences.0), self.show_key(&leaf.fences.1))];
        cells.extend(self.history().map(|history| format!("from version {}", history.lineage(leaf).0)));
        let pairs = leaf.entries.iter();
        cells.extend(
            pairs.map(|(key, value)| format!("{}: {}", self.show_key(key), self.types().1.show(*value))),
        );
        format!("<tr><td>{}</td></tr>", cells.join("</td></tr><tr><td>"))
    }
}
