//! Bounds on what some JSON holds, from counting its punctuation. They say how much memory to reserve before it is parsed.
//! Punctuation within strings only loosens them.

/// Few enough to be counted in bytes, which is done many at a time.
const CHUNK: usize = 224;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct JsonCounts {
    pub(crate) bytes: usize,
    /// The elements of arrays, not counting the first of each.
    pub(crate) commas: usize,
    /// Objects and arrays.
    pub(crate) containers: usize,
    pub(crate) strings: usize,
    longest_string: usize,
}

impl JsonCounts {
    pub(crate) fn of(json: &[u8]) -> Self {
        let mut counts = Self { bytes: json.len(), ..Self::default() };
        let (mut all_quotes, mut is_escaped, mut run) = (0, false, 0);
        for chunk in json.chunks(CHUNK) {
            let count = |is_counted: fn(u8) -> bool| {
                usize::from(chunk.iter().fold(0, |sum: u8, &byte| sum.wrapping_add(is_counted(byte).into())))
            };
            let mut quotes = count(|byte| byte == b'"');
            if is_escaped || count(|byte| byte == b'\\') > 0 {
                for &byte in chunk {
                    quotes -= usize::from(is_escaped && byte == b'"');
                    is_escaped = !is_escaped && byte == b'\\';
                }
            }
            all_quotes += quotes;
            counts.commas += count(|byte| byte == b',');
            counts.containers += count(|byte| byte | 0x20 == b'{');
            // A string is some whole chunks with no quotes, and parts of two others.
            run = if quotes == 0 && all_quotes % 2 == 1 { run + chunk.len() } else { 0 };
            counts.longest_string = counts.longest_string.max(run + 2 * CHUNK);
        }
        Self { strings: all_quotes / 2, longest_string: counts.longest_string.min(json.len()), ..counts }
    }

    /// The most that a failure takes. Its message may quote a string, with 6 bytes for each of its own, and is copied.
    pub(crate) fn error_bytes(&self) -> usize {
        24 * self.longest_string
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bounds_hold_wherever_a_string_starts_and_whatever_it_escapes() {
        for (unit, shift) in
            ["a", r#"\""#, r#"\\\""#, "é"].into_iter().flat_map(|unit| (0..CHUNK).map(move |i| (unit, i)))
        {
            let (long, short) = (unit.repeat(2000), r#""a","#.repeat(5000));
            let counts =
                JsonCounts::of(format!(r#"{}{{"ids":[{short}"{long}"]}}"#, " ".repeat(shift)).as_bytes());
            assert!((long.len()..long.len() + 4 * CHUNK).contains(&counts.longest_string), "{counts:?}");
            assert!([counts.strings, counts.commas, counts.containers] == [5002, 5000, 2], "{counts:?}");
        }
        let numbers = format!(r#"{{"vector":[{}0]}}"#, "0.5,".repeat(5000));
        assert_eq!(JsonCounts::of(numbers.as_bytes()).longest_string, 2 * CHUNK);
    }
}
