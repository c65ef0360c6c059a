//! Our time over a peer's, for a grid of shapes, as SVG. A record is named `PANEL/ROW/COLUMN`.

use std::fmt::Write;

use anyhow::{Context, Result};

use super::results::Record;

const CELL: (usize, usize) = (62, 24);
const LABELS: usize = 112;
const PANEL_WIDTH: usize = 440;
const TOP: usize = 44;

struct Cell<'a> {
    row: &'a str,
    column: &'a str,
    ratio: f64,
}

fn place_of<'a>(known: &mut Vec<&'a str>, name: &'a str) -> usize {
    known.iter().position(|&other| other == name).unwrap_or_else(|| {
        known.push(name);
        known.len() - 1
    })
}

pub fn draw(records: &[Record]) -> Result<String> {
    let (mut titles, mut panels) = (Vec::new(), Vec::<Vec<Cell<'_>>>::new());
    for record in records {
        let parts = <[&str; 3]>::try_from(Vec::from_iter(record.name.split('/'))).ok().zip(record.peer());
        let ([title, row, column], (_, theirs)) =
            parts.with_context(|| format!("{} is not of a grid", record.name))?;
        let panel = place_of(&mut titles, title);
        panels.resize_with(titles.len(), Vec::new);
        panels[panel].push(Cell { row, column, ratio: record.value / theirs });
    }
    let (mut body, mut top) = (String::new(), TOP);
    for (titles, panels) in titles.chunks(2).zip(panels.chunks(2)) {
        let mut bottom = top;
        for (side, (title, cells)) in titles.iter().zip(panels).enumerate() {
            bottom = bottom.max(draw_panel(&mut body, (side * PANEL_WIDTH, top), title, cells)?);
        }
        top = bottom + 20;
    }
    Ok(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {} {top}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="22" font-weight="bold">Our time as a multiple of torch's, from Python on an H100. Blue is a win, and orange a loss.</text>
{body}</svg>
"#,
        2 * PANEL_WIDTH
    ))
}

/// Returns where it ends.
fn draw_panel(
    svg: &mut String,
    (left, top): (usize, usize),
    title: &str,
    cells: &[Cell<'_>],
) -> Result<usize> {
    let ((width, height), mut rows, mut columns) = (CELL, Vec::new(), Vec::new());
    let corner = |row: usize, column: usize| (left + LABELS + column * width, top + (row + 2) * height);
    let text = |(x, y): (usize, usize), anchor: &str, text: &str| {
        format!(r#"<text x="{x}" y="{}" text-anchor="{anchor}">{text}</text>"#, y + 16)
    };
    writeln!(svg, "{}", text((left + LABELS, top), "start", title))?;
    for cell in cells {
        let (x, y) = corner(place_of(&mut rows, cell.row), place_of(&mut columns, cell.column));
        let (colour, strength) = (
            if cell.ratio <= 1.0 { "#1f6fb4" } else { "#e8710a" },
            0.1 + cell.ratio.log10().abs().min(1.0) / 2.0,
        );
        writeln!(
            svg,
            r#"<rect x="{x}" y="{y}" width="{}" height="{}" fill="{colour}" opacity="{strength:.2}"/>"#,
            width - 2,
            height - 2
        )?;
        writeln!(svg, "{}", text((x + width / 2, y), "middle", &format!("{:.2}", cell.ratio)))?;
    }
    for (place, row) in rows.iter().enumerate() {
        writeln!(svg, "{}", text((left + LABELS - 8, corner(place, 0).1), "end", row))?;
    }
    for (place, column) in columns.iter().enumerate() {
        writeln!(svg, "{}", text((corner(0, place).0 + width / 2, top + height), "middle", column))?;
    }
    Ok(corner(rows.len(), 0).1)
}
