//! Finding the header, and with it the separator.

use std::io::Read;

use csv::ReaderBuilder;
use irl::same_heading;

use super::spaces::Squeezed;
use crate::text;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header lies within this many rows of the top.
const HEADER_ROWS: usize = 100;

/// Where the header is, and how the rows are split.
#[derive(Clone, Copy, Default)]
pub(super) struct Header {
    pub separator: u8,
    /// Whether a run of spaces is one separator.
    pub is_aligned: bool,
    pub rows_above: usize,
    /// Whether a heading is repeated, under other rows that tell its columns apart.
    pub is_stacked: bool,
    /// Whether the rows start with a number that has no heading, as R and pandas print them.
    has_row_numbers: bool,
    /// The number of expected headings, and then how well the row's width suits a header.
    pub score: (usize, usize),
}

type Row = Vec<String>;

impl Header {
    /// The first row with the most expected headings. If there is none, the first of the widest
    /// rows is taken, for a message to show.
    pub fn find(top: &[u8], expected: &[&str]) -> Self {
        let mut best = Self { separator: b',', ..Self::default() };
        for separator in SEPARATORS {
            let found = Self::among(&split(top, separator), separator, expected);
            if found.score > best.score {
                best = found;
            }
            if best.score.0 > 1 && best.score.0 + 1 >= expected.len() {
                return best;
            }
        }
        // Any title splits at its spaces, so they come last.
        if best.score.0 > 0 && best.score.1 > 1 {
            return best;
        }
        let aligned = Self::among(&split(Squeezed::new(top), b' '), b' ', expected);
        if aligned.score <= best.score || (aligned.score.0 == 0 && best.score.1 > 1) {
            return best;
        }
        // Where single spaces give even rows, two in a row stand around an empty cell.
        let rows = split(top, b' ');
        let single = Self::among(&rows, b' ', expected);
        let below = rows.get(single.rows_above..).unwrap_or_default();
        let is_even = below.first().is_some_and(|header| {
            header.iter().all(|cell| !cell.is_empty())
                && below.iter().rev().skip(1).all(|row| row.len() == header.len())
        });
        match is_even && single.score >= aligned.score {
            true => single,
            false => Self { is_aligned: true, ..aligned },
        }
    }

    fn among(rows: &[Row], separator: u8, expected: &[&str]) -> Self {
        let mut best = Self { separator, ..Self::default() };
        for (at, row) in rows.iter().enumerate() {
            let times = |heading: &&str| {
                row.iter().filter(|cell| same_heading(unmarked(cell), heading)).count()
            };
            let (width, below) = (filled(row), &rows[at + 1..]);
            let found = expected.iter().filter(|heading| times(heading) > 0).count();
            // A title may use a heading's word, but is narrower than the header. Split at its
            // spaces, it is seldom as wide as the rows.
            let columns = row.len() - usize::from(row[0] == "#");
            let has_row_numbers = matches!(separator, b' ' | b'\t') && are_numbered(below, columns);
            let fits = has_row_numbers || below.first().is_some_and(|next| next.len() == columns);
            let score = match found {
                0 => (0, width),
                _ => (found, width.min(2) + usize::from(separator == b' ' && fits && width > 1)),
            };
            if score > best.score {
                let is_full = |row: &Row| 2 * filled(row) > width;
                let is_stacked = expected.iter().any(|heading| times(heading) > 1)
                    && rows[..at].last().is_some_and(is_full);
                best = Self { rows_above: at, is_stacked, has_row_numbers, score, ..best };
            }
        }
        best
    }

    /// The heading of each column, given the cells of the header's row.
    pub fn headings(&self, cells: &[String]) -> Vec<String> {
        let is_marked = self.separator == b' ' && cells.first().is_some_and(|cell| cell == "#");
        let named = cells[usize::from(is_marked)..].iter().enumerate();
        let named =
            named.map(|(at, cell)| if at == 0 { unmarked(cell) } else { text::restore(cell) });
        self.has_row_numbers.then_some("").into_iter().chain(named).map(String::from).collect()
    }
}

fn split(text: impl Read, separator: u8) -> Vec<Row> {
    let mut parser = ReaderBuilder::new();
    parser.delimiter(separator).has_headers(false).flexible(true);
    let records = parser.from_reader(text).into_byte_records().take(HEADER_ROWS);
    let cells = |record: csv::ByteRecord| {
        record.iter().map(|cell| String::from_utf8_lossy(cell).into()).collect()
    };
    records.map_while(Result::ok).map(cells).collect()
}

fn filled(row: &Row) -> usize {
    row.iter().filter(|cell| !cell.trim().is_empty()).count()
}

/// Whether each row has one cell more than the header, and the first of them counts up.
fn are_numbered(rows: &[Row], columns: usize) -> bool {
    let number = |row: &Row| row[0].parse::<u64>().ok().filter(|_| row.len() == columns + 1);
    rows.len() > 1
        && rows.iter().any(|row| filled(row) > columns)
        && rows.array_windows().all(|[a, b]| number(a).is_some() && number(a) < number(b))
}

/// A heading without the comment mark that NumPy puts before the first.
fn unmarked(cell: &str) -> &str {
    text::restore(cell.strip_prefix("# ").unwrap_or(cell))
}
