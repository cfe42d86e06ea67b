//! Rows from any source. Every input is validated through the one [`Table`] trait.

use std::fmt;

use crate::{Fault, Rows};

/// What a [`Table`] puts for bytes that are not text. They matter only in a cell that is used.
pub const UNDECODED: char = '\u{ffff}';

/// Refuses text that holds bytes which could not be decoded.
pub(crate) fn check_decoded(text: &str) -> Result<(), String> {
    match text.contains(UNDECODED) {
        false => Ok(()),
        true => Err(format!(
            "this is not Unicode text: {}; save the file again as UTF-8 (in Excel, as \"CSV \
             UTF-8\"), or name its encoding, as in encoding = \"windows-1252\"",
            crate::quoted(text.replace(UNDECODED, "\u{fffd}"))
        )),
    }
}

/// One cell of a [`Table`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// Nothing.
    Empty,
    /// Text, which may spell a number.
    Text(&'a str),
    /// A number, which may serve as a label.
    Number(f64),
}

impl Cell<'_> {
    /// Whether the cell is empty, or holds what R, pandas, Stata or a spreadsheet writes for that.
    #[inline(always)]
    pub fn is_missing(self) -> bool {
        match self {
            Self::Empty => true,
            Self::Number(_) => false,
            Self::Text("NA" | "N/A" | "n/a" | "#N/A" | "<NA>" | "NULL" | "null" | "\\N") => true,
            Self::Text("NaN" | "nan" | "NAN" | "NaT") => true,
            Self::Text(text) => matches!(text.as_bytes(), b"." | [b'.', b'a'..=b'z']),
        }
    }
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Empty => Ok(()),
            Self::Text(text) => out.write_str(text),
            Self::Number(number) => write!(out, "{number}"),
        }
    }
}

/// A source of rows, such as a CSV file or a [`Frame`](crate::Frame).
pub trait Table {
    /// What messages call this table.
    fn name(&self) -> &str;

    /// Says which table this is, such as `features`, and any encoding that the user named. A
    /// workbook finds its sheet by the first, and a text file is decoded by the second.
    fn configure(&mut self, _role: &str, _encoding: Option<&str>) {}

    /// Moves to the header and returns it. `expected` holds headings by which it can be recognised.
    /// A table is begun again when its rows turn out to need sorting.
    fn begin(&mut self, expected: &[&str]) -> Result<Vec<String>, Fault>;

    /// The line of the header, if it has one.
    fn header_line(&self) -> Option<u32> {
        None
    }

    /// Adds the next rows to an empty batch, until it is [full](Rows::is_full). Adding none ends
    /// the table. So does a fault, after the rows that were added.
    fn fill(&mut self, rows: &mut Rows) -> Result<(), Fault>;

    /// Whether the table's form suggests a locale in which `1.234` is a thousand and more.
    fn suggests_decimal_commas(&self) -> bool {
        false
    }
}
