//! The one reader of table files.

mod ahead;
mod header;
mod records;

use std::{
    io::{Cursor, Read},
    path::{Path, PathBuf},
};

use ahead::Ahead;
use header::{find_header, heading_of};
use irl::{Fault, Rows, Table};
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
    header_line: Option<u32>,
    /// The rows below the header, until they turn out to be many and are read `ahead`.
    records: Option<Records>,
    ahead: Option<Ahead>,
}

impl CsvFile {
    /// A table that will be read from `path`.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self {
            path: path.into(),
            name: path.display().to_string(),
            separator: b',',
            header_line: None,
            records: None,
            ahead: None,
        }
    }
}

impl Table for CsvFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn begin(&mut self, expected: &[&str]) -> Result<Vec<String>, Fault> {
        let path = &self.path;
        if self.header_line.is_some() && !path.is_file() {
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
        let (line, cells) = records.header(rows_above)?;
        let heading = |(column, cell): (usize, &String)| {
            String::from(if column == 0 { heading_of(cell) } else { text::restore(cell) })
        };
        let header = cells.iter().enumerate().map(heading).collect();
        (self.separator, self.header_line) = (separator, Some(line));
        (self.records, self.ahead) = (Some(records), None);
        Ok(header)
    }

    fn header_line(&self) -> Option<u32> {
        self.header_line
    }

    fn fill(&mut self, rows: &mut Rows) -> Result<(), Fault> {
        if let Some(mut records) = self.records.take() {
            records.fill(rows)?;
            let ahead = rows.is_full().then(|| Ahead::start(records)).transpose();
            self.ahead = ahead.map_err(|error| unreadable(&self.path, error))?;
            return Ok(());
        }
        let Some(ahead) = &self.ahead else { return Ok(()) };
        ahead.exchange(rows).ok_or_else(|| in_file(&self.path, "the reading thread stopped"))?
    }

    fn suggests_decimal_commas(&self) -> bool {
        self.separator == b';'
    }
}
