//! Fills in the manual's figures from `lanework-bench`'s JSON, so that none is typed by hand.
//!
//! A line such as `<!-- figures: h100 h100.baseline -->` comes before a table, and says what its last columns hold:
//!
//! | column | holds, from `docs/results/RUN.jsonl` |
//! |---|---|
//! | `RUN` | our figure |
//! | `RUN.baseline` | the figure that ran beside it |
//! | `RUN.peer` | the same, with its name |
//!
//! A table's row names its benchmark in its first cell, in backticks or in a comment.

mod chart;
mod grid;
mod results;
mod sweeps;

use std::fs;

use anyhow::{Context, Result, bail, ensure};

use self::results::Results;
use crate::shell::root;

const PAGES: [&str; 2] = ["README.md", "docs/performance.md"];

pub fn refresh(only_check: bool) -> Result<()> {
    let results = Results::read(&root().join("docs/results"))?;
    let mut files = vec![
        ("docs/speed.svg", chart::draw(&results)?),
        ("docs/grid.svg", grid::draw(results.all("h100-grid")?)?),
    ];
    for (file, chart, run) in [
        ("docs/sweeps.svg", sweeps::RATES, "h100-sweep"),
        ("docs/call-times.svg", sweeps::TIMES, "h100-call-times"),
    ] {
        if let Ok(records) = results.all(run) {
            files.push((file, chart.draw(records)?));
        }
    }
    for page in PAGES {
        let filled = fill(&fs::read_to_string(root().join(page))?, &results);
        files.push((page, filled.with_context(|| format!("couldn't fill in {page}"))?));
    }
    for (name, text) in files {
        if fs::read_to_string(root().join(name)).ok().as_ref() != Some(&text) {
            ensure!(!only_check, "{name} is out of date: run `cargo xtask report`");
            fs::write(root().join(name), text)?;
        }
    }
    Ok(())
}

fn fill(page: &str, results: &Results) -> Result<String> {
    let (mut filled, mut columns, mut rows) = (String::new(), Vec::new(), 0);
    for line in page.lines() {
        if let Some(list) = line.strip_prefix("<!-- figures:").and_then(|rest| rest.strip_suffix("-->")) {
            (columns, rows) = (list.split_whitespace().collect(), 0);
        } else if line.starts_with('|') {
            rows += 1;
        } else if rows > 0 {
            columns.clear();
        }
        // A table starts with its head and a rule.
        filled +=
            &if rows > 2 && !columns.is_empty() { fill_row(line, &columns, results)? } else { line.into() };
        filled.push('\n');
    }
    Ok(filled)
}

fn fill_row(line: &str, columns: &[&str], results: &Results) -> Result<String> {
    let mut cells: Vec<String> = line.trim_matches('|').split('|').map(|cell| cell.trim().into()).collect();
    let within = |open, close| Some(cells[0].split_once(open)?.1.split_once(close)?.0.to_owned());
    let name = within("<!-- ", " -->")
        .or(within("`", "`"))
        .with_context(|| format!("no benchmark is named in {line}"))?;
    cells.truncate(
        cells.len().checked_sub(columns.len()).with_context(|| format!("{name} has too few cells"))?,
    );
    let typed = cells.len();
    for column in columns {
        let (run, part) = column.split_once('.').unwrap_or((column, ""));
        let record = results.find(run, &name)?;
        let baseline = record.and_then(|record| record.peer());
        cells.push(
            match part {
                "" => record.map(|record| record.spell(record.value)),
                "baseline" => record.zip(baseline).map(|(record, (_, value))| record.spell_baseline(value)),
                "peer" => record
                    .zip(baseline)
                    .map(|(record, (peer, value))| format!("{}, {peer}", record.spell_baseline(value))),
                _ => bail!("`{column}` is no kind of column"),
            }
            .unwrap_or_default(),
        );
    }
    ensure!(cells[typed..].iter().any(|cell| !cell.is_empty()), "no run has a figure for {name}");
    Ok(format!("| {} |", cells.join(" | ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_marked_columns_are_rewritten() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let record = r#"{"name": "a.b_u64@2^22", "value": 0.05758, "unit": "G/s", "baseline": 1234.5, "baseline_name": "X"}"#;
        fs::write(folder.path().join("run.jsonl"), record)?;
        let (results, head) =
            (Results::read(folder.path())?, "<!-- figures: run run.peer -->\n\n| row |\n|---|\n");
        let plain = "\n| c |\n|---|\n| 1 |\n";
        assert_eq!(
            fill(&format!("{head}| `a.b` | work | 9 | |\n{plain}"), &results)?,
            format!("{head}| `a.b` | work | 57.6 M/s | 1,230 G/s, X |\n{plain}")
        );
        assert!(fill(&format!("{head}| `a.c` | | |"), &results).is_err());
        Ok(())
    }
}
