//! The one reader of table files.

use std::{
    io::{self, Cursor, Read, Take},
    path::{Path, PathBuf},
};

use csv::{ByteRecord, Reader, ReaderBuilder, StringRecord};
use irl::{Cell, Fault, Table, same_heading};

use crate::{in_file, text, unreadable};

const SEPARATORS: [u8; 3] = *b",;\t";
/// The header lies within this many rows, and bytes, of the top.
const HEADER_ROWS: usize = 100;
const HEADER_BYTES: u64 = 1 << 20;
const ROW_BYTES: u64 = 4 << 20;
const FILE_BYTES: u64 = 100_000_000_000;

/// A file of values separated by commas, semicolons or tabs, read as a stream.
pub struct CsvFile {
    path: PathBuf,
    name: String,
    reader: Option<Reader<Take<Source>>>,
    separator: u8,
    record: StringRecord,
    columns: usize,
    /// The first cell past the header's end that holds anything, which stands for all of them.
    overflow: Option<usize>,
    line: u32,
}

impl CsvFile {
    /// A table that will be read from `path`.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self {
            path: path.as_ref().into(),
            name: path.as_ref().display().to_string(),
            reader: None,
            separator: b',',
            record: StringRecord::new(),
            columns: usize::MAX,
            overflow: None,
            line: 0,
        }
    }

    fn fault(&self, line: u64, message: impl std::fmt::Display) -> Fault {
        Fault::new(&self.name, u32::try_from(line).ok(), message)
    }
}

/// Text that remembers being read to its end.
struct Source {
    text: Box<dyn Read + Send>,
    ended: bool,
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.text.read(buffer).inspect(|&count| self.ended = count == 0)
    }
}

fn parser<R: Read>(separator: u8, text: R) -> Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).buffer_capacity(1 << 16);
    builder.from_reader(text)
}

/// The separator, and the number of rows above the header: the first row with the most expected
/// headings. If there is none, the first of the widest rows is taken, for a message to show.
fn find_header(top: &[u8], expected: &[&str]) -> (u8, usize) {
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
        let records = parser(separator, top).into_byte_records().take(HEADER_ROWS);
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
fn heading_of(cell: &str) -> &str {
    text::restore(cell.strip_prefix("# ").unwrap_or(cell))
}

impl Table for CsvFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn begin(&mut self, expected: &[&str]) -> Result<Vec<String>, Fault> {
        let path = &self.path;
        if self.reader.is_some() && !path.is_file() {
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
            return Err(self.fault(text::line_at(&top, offset).into(), text::NOT_UNICODE));
        }
        let (separator, rows_above) = find_header(&top, expected);
        let text = Box::new(Cursor::new(top).chain(rest));
        self.reader = Some(parser(separator, Source { text, ended: false }.take(0)));
        (self.separator, self.columns) = (separator, usize::MAX);
        for _ in 0..=rows_above {
            self.advance()?;
        }
        let mut header: Vec<String> =
            self.record.iter().map(|cell| text::restore(cell).into()).collect();
        if let (Some(first), Some(cell)) = (header.first_mut(), self.record.get(0)) {
            *first = heading_of(cell).into();
        }
        while header.pop_if(|heading| heading.trim().is_empty()).is_some() {}
        self.columns = header.len();
        Ok(header)
    }

    fn advance(&mut self) -> Result<bool, Fault> {
        let Some(reader) = &mut self.reader else { return Ok(false) };
        let next_line = reader.position().line();
        // Ends a runaway row, as after a stray quote, before it fills the memory.
        reader.get_mut().set_limit(ROW_BYTES);
        let outcome = reader.read_record(&mut self.record);
        let (last_line, at_end) = (reader.position().line() - 1, reader.get_ref().get_ref().ended);
        if reader.get_ref().limit() == 0 {
            let message = format!(
                "this row is longer than the limit of {ROW_BYTES} bytes; is a quote left open?"
            );
            return Err(self.fault(next_line, message));
        }
        match outcome.map_err(csv::Error::into_kind) {
            Ok(false) => return Ok(false),
            Ok(true) => {}
            Err(csv::ErrorKind::Io(error)) => return Err(unreadable(&self.path, error)),
            Err(_) => return Err(self.fault(last_line, text::NOT_UNICODE)),
        }
        let mut line = last_line;
        if last_line != next_line {
            line -= self.record.as_slice().matches('\n').count() as u64;
        }
        // The text ends in a line feed, so only an open quote lets a row run into its end.
        if at_end {
            return Err(
                self.fault(next_line, "a quote opens here and never closes; close or remove it")
            );
        }
        self.line = u32::try_from(line).unwrap_or(u32::MAX);
        self.overflow =
            (self.columns..self.record.len()).find(|&at| !self.record[at].trim().is_empty());
        Ok(true)
    }

    fn line(&self) -> u32 {
        self.line
    }

    fn cell(&self, column: usize) -> Cell<'_> {
        let column = if column < self.columns { Some(column) } else { self.overflow };
        match column.and_then(|column| self.record.get(column)) {
            None | Some("") => Cell::Empty,
            Some(cell) => Cell::Text(text::restore(cell)),
        }
    }

    fn suggests_decimal_commas(&self) -> bool {
        self.separator == b';'
    }
}
