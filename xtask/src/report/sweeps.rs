//! The sweeps as SVG: a small plot for each call, with logarithmic axes.

use std::fmt::Write;

use anyhow::{Context, Result};

use super::results::Record;

const COLOURS: [&str; 3] = ["#1f6fb4", "#d9822b", "#3a9a5c"];
const COLUMNS: usize = 3;
const CELL: (f64, f64) = (290.0, 215.0);
const PLOT: (f64, f64) = (215.0, 160.0);

/// What one chart plots.
pub struct Chart {
    title: &'static str,
    keys: [&'static str; 3],
    /// The value at the foot of each plot, and the labels of it and of each tenfold above.
    least: f64,
    decades: &'static [&'static str],
}

pub const RATES: Chart = Chart {
    title: "Elements a second on an H100, against their number.",
    keys: ["uniform", "sorted", "zipf"],
    least: 1e-3,
    decades: &["1 M/s", "10 M/s", "100 M/s", "1 G/s", "10 G/s", "100 G/s", "1 T/s"],
};

pub const TIMES: Chart = Chart {
    title: "A call's time on an H100, against its batch or the tree's size.",
    keys: ["random", "ascending", "zipf"],
    least: 1.0,
    decades: &["1 us", "10 us", "100 us", "1 ms", "10 ms", "100 ms"],
};

struct Point<'a> {
    call: &'a str,
    keys: &'a str,
    log2_size: f64,
    value: f64,
}

impl<'a> Point<'a> {
    /// A record's name is `CALL/KEYS@SIZE`, and the size is a number or `2^N`.
    fn of(record: &'a Record) -> Option<Self> {
        let (call, rest) = record.name.split_once('/')?;
        let (keys, size) = rest.split_once('@')?;
        let log2_size =
            size.strip_prefix("2^").map_or_else(|| size.parse().map(f64::log2), str::parse).ok()?;
        Some(Self { call, keys, log2_size, value: record.value })
    }
}

impl Chart {
    pub fn draw(&self, records: &[Record]) -> Result<String> {
        let point =
            |record| Point::of(record).with_context(|| format!("{} is not a sweep's name", record.name));
        let points = records.iter().map(point).collect::<Result<Vec<_>>>()?;
        let calls: Vec<_> = points.chunk_by(|a, b| a.call == b.call).collect();

        let (width, height) = (CELL.0 * COLUMNS as f64, 30.0 + CELL.1 * calls.len().div_ceil(COLUMNS) as f64);
        let mut svg = format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="20" font-size="13" font-weight="bold">{} Keys:</text>
"#,
            self.title
        );
        for (left, (keys, colour)) in (560..).step_by(90).zip(self.keys.iter().zip(COLOURS)) {
            writeln!(
                svg,
                r#"<text x="{left}" y="20" font-size="13" font-weight="bold" fill="{colour}">{keys}</text>"#
            )?;
        }
        for (number, points) in calls.into_iter().enumerate() {
            let (left, top) =
                (60.0 + CELL.0 * (number % COLUMNS) as f64, 55.0 + CELL.1 * (number / COLUMNS) as f64);
            writeln!(
                svg,
                r#"<g transform="translate({left} {top})"><text y="-8" font-size="13">{}</text>"#,
                points[0].call
            )?;
            self.plot(&mut svg, points)?;
            svg += "</g>\n";
        }
        Ok(svg + "</svg>\n")
    }

    fn plot(&self, svg: &mut String, points: &[Point]) -> Result<()> {
        let sizes = || points.iter().map(|point| point.log2_size);
        let (least, most) = (sizes().fold(f64::MAX, f64::min).floor(), sizes().fold(0.0, f64::max).ceil());
        let span = (most - least).max(1.0);
        let x = |size: f64| PLOT.0 * (size - least) / span;
        let y = |decades: f64| PLOT.1 * (1.0 - decades / (self.decades.len() - 1) as f64);
        for (decades, label) in self.decades.iter().enumerate() {
            let at = y(decades as f64);
            writeln!(
                svg,
                r##"<path d="M0 {at:.0}h{}" stroke="#dde"/><text x="-5" y="{at:.0}" dy="4" text-anchor="end">{label}</text>"##,
                PLOT.0
            )?;
        }
        for size in (least as u32..=most as u32).step_by((span / 4.0).ceil() as usize) {
            writeln!(
                svg,
                r#"<text x="{:.0}" y="{}" text-anchor="middle">2^{size}</text>"#,
                x(size.into()),
                PLOT.1 + 15.0
            )?;
        }
        for curve in points.chunk_by(|a, b| a.keys == b.keys) {
            let kind = self.keys.iter().position(|&keys| keys == curve[0].keys);
            let colour = COLOURS
                [kind.with_context(|| format!("{} keys don't belong in this chart", curve[0].keys))?];
            let place = |point: &Point| {
                format!("{:.1},{:.1}", x(point.log2_size), y((point.value / self.least).log10().max(0.0)))
            };
            writeln!(
                svg,
                r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2"/>"#,
                curve.iter().map(place).collect::<Vec<_>>().join(" ")
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_axes_are_logarithmic() -> Result<()> {
        let record =
            |size, value| format!(r#"{{"name": "batch.get/zipf@{size}", "value": {value}, "unit": "us"}}"#);
        let records = [record("1", 1), record("32", 10), record("2^10", 100_000)];
        let records = records.iter().map(|line| serde_json::from_str(line)).collect::<Result<Vec<_>, _>>()?;
        assert!(TIMES.draw(&records)?.contains(r#"points="0.0,160.0 107.5,128.0 215.0,0.0""#));
        Ok(())
    }
}
