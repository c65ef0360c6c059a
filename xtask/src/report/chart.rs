//! The headline rows beside their peers, as SVG.

use std::fmt::Write;

use anyhow::{Context, Result};

use super::results::Results;

/// A benchmark, what to call it, and the run that has its peer.
const ROWS: [(&str, &str, &str); 9] = [
    ("btree.find", "B-tree lookups", "quoted"),
    ("btree.insert_in_kernel", "B-tree inserts, concurrent", "quoted"),
    ("mvbtree.mixed_insert_range", "inserts beside linearizable ranges", "quoted"),
    ("cuckoo.insert_90", "hash inserts, to load 0.9", "h100"),
    ("cuckoo.hit_90", "hash hits", "h100"),
    ("cuckoo.miss_90", "hash misses", "h100"),
    ("skiplist.find", "skip list lookups", "quoted"),
    ("select.large", "top 1,000 of 2^28", "h100"),
    ("vector.f32", "100 nearest of 10 million vectors", "quoted"),
];

const WIDTH: usize = 860;
const TOP: usize = 60;
const ROW_HEIGHT: usize = 44;
const BARS_LEFT: f64 = 240.0;
const LONGEST_BAR: f64 = 340.0;
const OURS: &str = "#1f6fb4";
const SAME_RUN: &str = "#6b7280";
const QUOTED: &str = "#c4c9d1";

pub fn draw(results: &Results) -> Result<String> {
    let (mut svg, height) = (String::new(), TOP + ROW_HEIGHT * ROWS.len());
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">"#
    )?;
    writeln!(svg, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    writeln!(
        svg,
        r#"<text x="12" y="22" font-weight="bold">Speed on an H100. Longer is faster, and each pair has its own scale.</text>"#
    )?;
    for (left, colour, meaning) in [
        (12.0, OURS, "Lanework"),
        (120.0, SAME_RUN, "a peer in the same run"),
        (310.0, QUOTED, "a peer's quoted figure"),
    ] {
        bar(&mut svg, (left, 32), 15.0, colour, meaning)?;
    }
    for (top, (name, label, run)) in (TOP..).step_by(ROW_HEIGHT).zip(ROWS) {
        let ours = results.find("h100", name)?.with_context(|| format!("{name} wasn't run"))?;
        let peer = results.find(run, name)?.and_then(|record| record.peer());
        let (peer, theirs) = peer.with_context(|| format!("{name} has no peer in {run}.jsonl"))?;
        let ratio = if ours.is_rate() { ours.value / theirs } else { theirs / ours.value };
        writeln!(svg, r#"<text x="{}" y="{}" text-anchor="end">{label}</text>"#, BARS_LEFT - 10.0, top + 21)?;
        bar(&mut svg, (BARS_LEFT, top), LONGEST_BAR * ratio.min(1.0), OURS, &ours.spell(ours.value))?;
        let (colour, caption) =
            (if run == "quoted" { QUOTED } else { SAME_RUN }, format!("{}, {peer}", ours.spell(theirs)));
        bar(&mut svg, (BARS_LEFT, top + 17), LONGEST_BAR / ratio.max(1.0), colour, &caption)?;
    }
    Ok(svg + "</svg>\n")
}

fn bar(svg: &mut String, (left, top): (f64, usize), length: f64, colour: &str, caption: &str) -> Result<()> {
    let caption = caption.replace('&', "&amp;").replace('<', "&lt;");
    writeln!(svg, r#"<rect x="{left}" y="{top}" width="{length:.1}" height="15" fill="{colour}"/>"#)?;
    Ok(writeln!(svg, r#"<text x="{:.1}" y="{}">{caption}</text>"#, left + length + 6.0, top + 12)?)
}
