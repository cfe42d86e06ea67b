//! Rows from any source. Every input is validated through the one [`Table`] trait.

mod frame;
mod number;
mod sheet;

use std::fmt;

pub use frame::{Column, Frame};
pub use sheet::{Sheet, same_heading};

use crate::Fault;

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
    #[inline(always)]
    fn trimmed(self) -> Self {
        // Rebuilt field by field: copying a cell whole, just after it was stored, stalls the processor.
        let text = match self {
            Self::Text(text) => text,
            Self::Number(number) => return Self::Number(number),
            Self::Empty => return Self::Empty,
        };
        let is_bare = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
        if is_bare(text.as_bytes().first()) && is_bare(text.as_bytes().last()) {
            return Self::Text(text);
        }
        Some(text.trim()).filter(|text| !text.is_empty()).map_or(Self::Empty, Self::Text)
    }

    /// Whether the cell is empty, or holds what R, pandas or a spreadsheet writes for that.
    pub fn is_missing(self) -> bool {
        matches!(
            self,
            Self::Empty
                | Self::Text(
                    "NA" | "N/A" | "n/a" | "#N/A" | "<NA>" | "NaN" | "nan" | "NULL" | "null"
                )
        )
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

/// A source of rows, such as a CSV file or a [`Frame`].
pub trait Table {
    /// What messages call this table.
    fn name(&self) -> &str;

    /// Moves to the header and returns it. `expected` holds headings by which it can be recognised.
    /// A table is begun again when its rows turn out to need sorting.
    fn begin(&mut self, expected: &[&str]) -> Result<Vec<String>, Fault>;

    /// Moves to the next row, if there is one.
    fn advance(&mut self) -> Result<bool, Fault>;

    /// The line of the current row or header, for messages.
    fn line(&self) -> u32;

    /// A cell of the current row. A column past its end is empty.
    fn cell(&self, column: usize) -> Cell<'_>;

    /// Whether the table's form suggests a locale in which `1.234` is a thousand and more.
    fn suggests_decimal_commas(&self) -> bool {
        false
    }
}
