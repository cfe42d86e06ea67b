//! Finding the header, and with it the separator.

use csv::{ByteRecord, ReaderBuilder};
use irl::same_heading;

use crate::text;

const SEPARATORS: [u8; 3] = *b",;\t";
/// The header lies within this many rows of the top.
const HEADER_ROWS: usize = 100;

/// The separator, and the number of rows above the header: the first row with the most expected
/// headings. If there is none, the first of the widest rows is taken, for a message to show.
pub(super) fn find_header(top: &[u8], expected: &[&str]) -> (u8, usize) {
    let score = |record: &ByteRecord| {
        let cells: Vec<_> = record.iter().map(String::from_utf8_lossy).collect();
        let present =
            |heading: &&&str| cells.iter().any(|cell| same_heading(heading_of(cell), heading));
        let width = cells.iter().filter(|cell| !cell.trim().is_empty()).count();
        match expected.iter().filter(present).count() {
            0 => (0, width),
            // A title may use a heading's word, but is narrower than the header.
            found => (found, width.min(2)),
        }
    };
    let mut best = ((0, 0), b',', 0);
    for separator in SEPARATORS {
        let mut parser = ReaderBuilder::new();
        parser.delimiter(separator).has_headers(false).flexible(true);
        let records = parser.from_reader(top).into_byte_records().take(HEADER_ROWS);
        for (row, record) in records.map_while(Result::ok).enumerate() {
            let score = score(&record);
            if score > best.0 {
                best = (score, separator, row);
            }
            if score.0 == expected.len() && score.1 > 1 {
                return (separator, row);
            }
        }
    }
    (best.1, best.2)
}

/// A heading without the comment mark that NumPy puts before the first.
pub(super) fn heading_of(cell: &str) -> &str {
    text::restore(cell.strip_prefix("# ").unwrap_or(cell))
}
