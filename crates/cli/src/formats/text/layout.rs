//! What a table's first lines show: its separator, its header, and any title above that.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::fields::{Separator, Splitter, split_first};
use super::{is_code, is_comment};
use crate::formats::Expected;
use crate::formats::columns::{
    Cell, Kind, LEAST_CLEAR_DIGITS, Profile, is_digits, is_hex, is_null_marker, is_number, profile_columns,
};
use crate::lines::trim;

const MOST_TITLE_LINES: usize = 32;

pub struct Layout {
    pub separator: Separator,
    pub width: usize,
    pub names: Vec<String>,
    /// The lines before this are the header and titles, unless they start with `#`.
    pub first_row_line: u64,
    pub title_lines: Vec<u64>,
    /// If so, no row can start with `#`.
    starts_with_vector: bool,
}

struct Record {
    line: u64,
    cells: Vec<Cell>,
}

/// As far as they can be split, and without comments.
fn split_all(lines: &[(u64, String)], separator: Separator, splitter: &mut Splitter) -> Vec<Record> {
    let (mut lines, mut records) = (lines.iter(), Vec::new());
    while let Some((line, text)) = lines.next() {
        let (whole, text, mut cells) = (text.trim_start_matches([' ', '\u{feff}']), trim(text), Vec::new());
        if text.is_empty() || (is_comment(text) && !has_later_vector(text, separator, splitter)) {
            continue;
        }
        let mut more = || Ok(lines.next().map(|(_, text)| text.clone()));
        if splitter.split(separator, whole, &mut more, &mut cells).is_ok() && filled(&cells) > 0 {
            records.push(Record { line: *line, cells });
        }
    }
    records
}

fn filled(cells: &[Cell]) -> usize {
    cells.iter().filter(|cell| **cell != Cell::Empty).count()
}

fn commonest<T: Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::<T, usize>::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(value, _)| value)
}

fn profile(records: &[Record]) -> Vec<Profile> {
    profile_columns(records.iter().map(|record| &record.cells[..]), 1)
}

/// Whether a cell is, or is meant as, a vector or a part of one.
fn is_vector_like(cell: &Cell) -> bool {
    let is_nearly_hex = |text: &str| {
        let others = text.bytes().filter(|byte| !byte.is_ascii_hexdigit()).count();
        text.len() >= LEAST_CLEAR_DIGITS
            && 5 * others < text.len()
            && !text.contains([' ', '-', '_', '/', ':'])
    };
    matches!(Kind::of(cell), Kind::Fraction | Kind::List) || cell.text().is_some_and(is_nearly_hex)
}

/// Whether a cell can't be a column's name.
fn is_data(cell: &Cell) -> bool {
    let is_numeral = |text: &str| {
        text.starts_with(|letter: char| letter.is_ascii_digit())
            && text.bytes().all(|it| it.is_ascii_alphanumeric())
    };
    is_vector_like(cell) || Kind::of(cell) == Kind::Integer || cell.text().is_some_and(is_numeral)
}

/// Whether a line that starts with `#` seems to be a row whose id does.
fn has_later_vector(line: &str, separator: Separator, splitter: &mut Splitter) -> bool {
    let (mut cells, is_remark) =
        (Vec::new(), line.starts_with("# ") || matches!(separator, Separator::AfterCode(_)));
    let is_part = |cell: &Cell| if is_remark { is_vector_like(cell) } else { is_data(cell) };
    splitter.split(separator, line, &mut || Ok(None), &mut cells).is_ok()
        && match separator {
            Separator::Spaces => cells.len() > 1 && cells[1..].iter().all(is_data),
            _ => cells.iter().skip(1).any(is_part),
        }
}

/// The separator of lines that each have a code and perhaps an id, if most are like that.
fn after_code(
    lines: &[(u64, String)],
    splitter: &mut Splitter,
    expected: &Expected,
) -> Result<Option<Separator>> {
    let texts = Vec::from_iter(
        lines.iter().map(|(_, text)| trim(text)).filter(|it| !it.is_empty() && !is_comment(it)),
    );
    let mut is_pair = |text: &&str| {
        let ((code, separator, rest), mut cells) = (split_first(text), Vec::new());
        let words = Vec::from_iter(rest.split_ascii_whitespace().take(3));
        let _ = splitter.split(Separator::AfterCode(b' '), text, &mut || Ok(None), &mut cells);
        is_code(code)
            && filled(&cells) <= 2
            && !(separator == b' ' && words.len() > 1 && words.iter().all(|it| is_number(it)))
    };
    let pairs = Vec::from_iter(texts.iter().filter(|text| is_pair(text)).map(|text| split_first(text)));
    let codes = Vec::from_iter(pairs.iter().map(|(code, ..)| Cell::of(*code)));
    let (column, is_told) = (Profile::of(&codes), expected.options.read_as.is_some());
    let has_later_code = |(_, _, rest): &(&str, u8, &str)| {
        rest.split(['\t', ',', ';', ' ']).any(|it| is_vector_like(&Cell::of(it)))
    };
    let is_clear =
        column.is_clearly_vectors() || (column.kind == Kind::Integer && column.len >= LEAST_CLEAR_DIGITS);
    let has_counts_line = match &split_all(&lines[..lines.len().min(2)], Separator::Spaces, splitter)[..] {
        [first, rest @ ..] => is_counts_line(first, rest, Separator::Spaces),
        [] => false,
    };
    if 2 * pairs.len() < texts.len().max(1)
        || has_counts_line
        || expected.is_bits() == Some(false)
        || !(is_clear || ((column.may_be_hex() || is_told) && !pairs.iter().all(has_later_code)))
    {
        return Ok(None);
    }
    let is_in_groups = |&(code, separator, rest): &(&str, u8, &str)| {
        separator == b' '
            && !rest.is_empty()
            && rest.split(' ').all(|group| group.len() == code.len() && is_hex(group))
    };
    ensure!(
        expected.shape.is_some() || expected.options.id_column.is_some() || !pairs.iter().all(is_in_groups),
        "what follows the space could be an id, or more of the code: put a tab or comma before an id"
    );
    let usual =
        commonest(pairs.iter().filter(|(.., rest)| !rest.is_empty()).map(|&(_, separator, _)| separator));
    let of_header = || texts.first().and_then(|text| text.bytes().find(|byte| b"\t,;".contains(byte)));
    Ok(Some(Separator::AfterCode(usual.or_else(of_header).unwrap_or(b'\t'))))
}

/// Whether the separator has cut through a list, so that its first number is stuck to something else.
fn cuts_a_list(record: &Record) -> bool {
    record.cells.windows(2).any(|pair| {
        let split = pair[0]
            .text()
            .and_then(|text| text.rsplit_once([' ', '[', '(', '{']).map(|(_, end)| (text, end)));
        let is_stuck = |(text, end): (&str, &str)| {
            let has_bracket = text[..text.len() - end.len()].trim_end().ends_with(['[', '(', '{']);
            (is_number(end) && (has_bracket || end.contains('.'))) || (end.is_empty() && has_bracket)
        };
        Kind::of(&pair[0]) == Kind::Text && split.is_some_and(is_stuck) && Kind::of(&pair[1]).is_numeric()
    })
}

/// The first that splits most lines and finds vectors, or else the first that splits most.
fn find_separator(lines: &[(u64, String)], splitter: &mut Splitter) -> Separator {
    let mut fallback = None;
    // R quotes the words between its spaces.
    let is_quoted = |(_, line): &(u64, String)| line.starts_with('"') && line[1..].contains("\" ");
    let spaces = if lines.iter().all(is_quoted) { Separator::Letter(b' ') } else { Separator::Spaces };
    for separator in b"\t;|,".map(Separator::Letter).into_iter().chain([spaces]) {
        let records = split_all(lines, separator, splitter);
        if records.first().is_some_and(is_our_header) {
            return separator;
        }
        // Titles may outnumber the rows of a small file.
        let body = &records[count_wordy(&records)..];
        let is_most =
            |holds: &dyn Fn(&Record) -> bool| 2 * body.iter().filter(|it| holds(it)).count() > body.len();
        if !is_most(&|record| record.cells.len() > 1) || body.iter().all(cuts_a_list) {
            continue;
        }
        let columns = profile(body);
        let has_numbers = columns.windows(2).any(|pair| pair.iter().all(|it| it.is_numeric));
        if separator == Separator::Letter(b'\t')
            || has_numbers
            || columns.iter().any(Profile::is_clearly_vectors)
        {
            return separator;
        }
        let is_one_list = |line: &(u64, String)| Cell::of(trim(&line.1)).list_len().is_some();
        fallback = fallback.or(Some(separator).filter(|_| !lines.iter().any(is_one_list)));
    }
    fallback.unwrap_or(Separator::Letter(b'\t'))
}

/// The first records that have only words. The last record is never counted.
fn count_wordy(records: &[Record]) -> usize {
    let wordy = records.iter().take_while(|record| !record.cells.iter().any(is_data)).count();
    if wordy > MOST_TITLE_LINES { 0 } else { wordy.min(records.len().saturating_sub(1)) }
}

/// Whether a line with only words is still a row, good or bad, like those that the columns describe.
fn is_like_a_row(record: &Record, columns: &[Profile], next: &Record) -> bool {
    let pattern = |text: &str| text.replace(|letter: char| letter.is_ascii_digit(), "");
    record.cells.iter().zip(columns).enumerate().any(|(i, (cell, column))| {
        let (Some(text), other) = (cell.text(), next.cells.get(i).and_then(Cell::text)) else { return false };
        let is_as_long =
            text.len() >= LEAST_CLEAR_DIGITS && text.len() == column.len && !text.contains(['_', ' ']);
        match column.kind {
            Kind::Text => pattern(text) != text && other.is_some_and(|other| pattern(other) == pattern(text)),
            _ if is_null_marker(text) || text.starts_with('#') => true,
            Kind::Hex => is_as_long || (is_hex(text) && text.len().abs_diff(column.len) <= 2),
            Kind::Integer => is_hex(text) && text.len() == column.len && text.len() > 1 && i == 0,
            _ => false,
        }
    })
}

/// How many cells count 0, 1, 2 after any words, as pandas names an array's columns.
fn count_numbered_names(record: &Record) -> usize {
    let numbers = Vec::from_iter(record.cells.iter().filter(|cell| is_data(cell)));
    // A spreadsheet may have given them a decimal point.
    let value =
        |cell: &Cell| if let Cell::Float(float) = *cell { Some(float) } else { cell.text()?.parse().ok() };
    let is_padded = |cell: &Cell| {
        cell.text().is_some_and(|text| text.len() > 1 && is_digits(text) && text.starts_with('0'))
    };
    let counts =
        numbers.iter().enumerate().all(|(i, cell)| value(cell) == Some(i as f64) && !is_padded(cell));
    if counts { numbers.len() } else { 0 }
}

/// Whether the first record with digits names the columns with numbers.
fn is_numbered_header(first: &Record, rest: &[Record]) -> Result<bool> {
    let (numbers, columns) = (count_numbered_names(first), profile(rest));
    let at = |wanted: &dyn Fn(&Cell, &Profile) -> bool| {
        first.cells.iter().zip(&columns).any(|(cell, it)| wanted(cell, it))
    };
    let is_unlike_rows = at(&|cell, it| is_data(cell) && it.is_clearly_vectors() && it.len > 1)
        || (numbers > 1 && at(&|cell, it| !is_data(cell) && it.is_numeric))
        || (numbers > 1 && first.cells[0] == Cell::Empty)
        || (numbers > 2 && at(&|cell, it| Kind::of(cell) == Kind::Integer && it.kind == Kind::Fraction));
    ensure!(
        numbers < 2 || is_unlike_rows || rest.is_empty(),
        "line {} counts from 0, so it may be a row or a header: give --header yes or --header no",
        first.line
    );
    Ok(numbers > 0 && is_unlike_rows)
}

impl Layout {
    pub fn of(
        lines: &[(u64, String)],
        stated: Option<u8>,
        splitter: &mut Splitter,
        expected: &Expected,
    ) -> Result<Self> {
        let separator = match stated {
            Some(letter) => Separator::Letter(letter),
            None => after_code(lines, splitter, expected)?.unwrap_or_else(|| find_separator(lines, splitter)),
        };
        let mut records = split_all(lines, separator, splitter);
        let is_commented = |record: &Record| record.cells[0].text().is_some_and(is_comment);
        let firsts =
            Profile::of(records.iter().filter(|it| !is_commented(it)).map(|record| &record.cells[0]));
        let starts_with_vector = firsts.is_clearly_vectors() || firsts.kind == Kind::Fraction;
        records.retain(|record| !(starts_with_vector && is_commented(record)));

        let mut lead = match expected.options.header {
            Some(has_header) => usize::from(has_header).min(records.len()),
            None => count_lead(&records, separator)?,
        };
        let body = &records[lead..];
        let mut width = commonest(body.iter().map(|record| record.cells.len())).unwrap_or(1);
        if matches!(separator, Separator::AfterCode(_)) {
            width = 2;
        }
        let first_row_line = records[..lead].last().map_or(0, |record| record.line + 1);
        let mut names = Vec::new();
        if let Some(header) = records[..lead].last() {
            let (len, is_told) = (header.cells.len(), expected.options.header.is_some());
            let is_alone = body.iter().all(|record| filled(&record.cells) == 1) && filled(&header.cells) == 1;
            let used = profile(body).iter().filter(|column| column.kind != Kind::Empty).count();
            let is_whole = filled(&header.cells) + 1 >= used
                && len > 1
                && (len <= width || separator != Separator::Spaces);
            if is_counts_line(header, body, separator) {
                // The words may be numbers, as a graph's nodes are.
                names.extend(["id".into()].into_iter().chain((1..width).map(|i| format!("x{i}"))));
                lead -= 1;
            } else if is_told
                || is_alone
                || (is_whole && (filled(&header.cells) > 1 || header.cells[0] == Cell::Empty))
            {
                // R leaves out the name of its rows' labels.
                let labels = (len + 1 == width && width > 2).then(String::new);
                names.extend(
                    labels
                        .into_iter()
                        .chain(header.cells.iter().map(|it| it.text().unwrap_or_default().into())),
                );
                lead -= 1;
            }
        }
        if separator == Separator::Spaces && names.is_empty() {
            // Words in a row are one id.
            let words = profile(body).iter().take_while(|column| column.kind == Kind::Text).count();
            width -= if words < width { words.saturating_sub(1) } else { 0 };
        }
        let title_lines = records[..lead].iter().map(|record| record.line).collect();
        Ok(Self {
            separator,
            width: width.max(names.len()),
            names,
            first_row_line,
            title_lines,
            starts_with_vector,
        })
    }

    pub fn skips_as_comment(&self, line: &str, splitter: &mut Splitter) -> bool {
        is_comment(line) && (self.starts_with_vector || !has_later_vector(line, self.separator, splitter))
    }
}

/// word2vec's first line, which has the rows and the dimensions.
fn is_counts_line(record: &Record, rest: &[Record], separator: Separator) -> bool {
    let ([Cell::Text(rows), Cell::Text(dimensions)], Some(next)) = (&record.cells[..], rest.first()) else {
        return false;
    };
    separator == Separator::Spaces
        && is_digits(rows)
        && next.cells.len() > 2
        && dimensions.parse() == Ok(next.cells.len() - 1)
}

/// The first line of an export of floats, which may have too few rows to guess from.
fn is_our_header(record: &Record) -> bool {
    let names = ["id".to_owned()].into_iter().chain((0..).map(|i| format!("x{i}")));
    record.cells.len() > 1 && record.cells.iter().zip(names).all(|(cell, name)| cell.text() == Some(&name))
}

/// The records before the first row.
fn count_lead(records: &[Record], separator: Separator) -> Result<usize> {
    if matches!(records, [only] if is_our_header(only)) {
        return Ok(1);
    }
    let wordy = count_wordy(records);
    let Some((first, rest)) = records[wordy..].split_first() else { return Ok(0) };
    if is_counts_line(first, rest, separator) || (is_numbered_header(first, rest)?) {
        return Ok(wordy + 1);
    }
    let columns = profile(&records[wordy..]);
    Ok((0..wordy).find(|&i| is_like_a_row(&records[i], &columns, first)).unwrap_or(wordy))
}
