//! The one reader of table files.

mod batches;
mod header;
mod records;

use std::{
    io::{Cursor, Read},
    path::{Path, PathBuf},
};

use batches::Rows;
use header::{find_header, heading_of};
use irl::{Cell, Fault, Table};
use records::Records;

use crate::{in_file, text, unreadable};

/// The header lies within this many bytes of the top.
const HEADER_BYTES: u64 = 1 << 20;
const FILE_BYTES: u64 = 100_000_000_000;

/// A file of values separated by commas, semicolons or tabs, read as a stream.
pub struct CsvFile {
    path: PathBuf,
    name: String,
    separator: u8,
    rows: Option<Rows>,
}

impl CsvFile {
    /// A table that will be read from `path`.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self { path: path.into(), name: path.display().to_string(), separator: b',', rows: None }
    }
}

impl Table for CsvFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn begin(&mut self, expected: &[&str]) -> Result<Vec<String>, Fault> {
        let path = &self.path;
        if self.rows.is_some() && !path.is_file() {
            return Err(in_file(path, "these rows must be read twice; save them to a file"));
        }
        if path.metadata().is_ok_and(|file| file.len() > FILE_BYTES) {
            return Err(in_file(path, format!("larger than the limit of {FILE_BYTES} bytes")));
        }
        let mut rest = text::open(path).map_err(|error| unreadable(path, error))?;
        let mut top = Vec::new();
        let read = rest.by_ref().take(HEADER_BYTES).read_to_end(&mut top);
        read.map_err(|error| unreadable(path, error))?;
        if top.trim_ascii().is_empty() {
            let message =
                format!("the file is empty; it needs a header, such as {}", expected.join(","));
            return Err(in_file(path, message));
        }
        // As in a workbook, or UTF-16 without its mark.
        if let Some(offset) = memchr::memchr(0, &top) {
            return Err(Fault::new(
                &self.name,
                Some(text::line_at(&top, offset)),
                text::NOT_UNICODE,
            ));
        }
        let (separator, rows_above) = find_header(&top, expected);
        let mut records = Records::new(path, separator, Box::new(Cursor::new(top).chain(rest)));
        let mut line = 0;
        for _ in 0..=rows_above {
            line = records.advance()?.unwrap_or(line);
        }
        let heading =
            |(column, cell)| if column == 0 { heading_of(cell) } else { text::restore(cell) };
        let mut header: Vec<String> =
            records.current.iter().enumerate().map(heading).map(String::from).collect();
        while header.pop_if(|heading| heading.trim().is_empty()).is_some() {}
        (self.separator, self.rows) = (separator, Some(Rows::new(records, header.len(), line)));
        Ok(header)
    }

    fn advance(&mut self) -> Result<bool, Fault> {
        self.rows.as_mut().map_or(Ok(false), Rows::advance)
    }

    fn line(&self) -> u32 {
        self.rows.as_ref().map_or(0, Rows::line)
    }

    fn cell(&self, column: usize) -> Cell<'_> {
        match self.rows.as_ref().map_or("", |rows| rows.cell(column)) {
            "" => Cell::Empty,
            cell => Cell::Text(text::restore(cell)),
        }
    }

    fn suggests_decimal_commas(&self) -> bool {
        self.separator == b';'
    }
}
