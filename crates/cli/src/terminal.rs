//! What goes to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// All bars, so that a message can go above them.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Unlike `eprintln!`, it doesn't panic if nobody is reading.
pub fn say(message: impl Display) {
    let _ = BARS.suspend(|| writeln!(io::stderr(), "{message}"));
}

pub fn warn(message: impl Display) {
    say(format_args!("warning: {message}"));
}

/// "1 row", "2 rows".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// It shows only on a terminal, and goes when it is dropped.
pub fn bar_of_bytes(action: &'static str, total: Option<u64>) -> ProgressBar {
    let template =
        if total.is_some() { "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left" } else { "{msg} {bytes}" };
    bar(action, total.unwrap_or(0), template)
}

pub fn bar_of_rows(action: &'static str, total: u64) -> ProgressBar {
    bar(action, total, "{msg} {wide_bar} {human_pos}/{human_len} rows, {eta} left")
}

fn bar(action: &'static str, total: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are well formed");
    BARS.add(ProgressBar::new(total))
        .with_style(style)
        .with_message(action)
        .with_finish(ProgressFinish::AndClear)
}
