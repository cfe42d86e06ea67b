//! Text split into records, each with its line.
//!
//! Records are split in runs, so that one check of the encoding serves many.

use std::{
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};
use irl::{Cell, Fault, Rows, UNDECODED};

use crate::{text, unreadable};

const ROW_BYTES: usize = 4 << 20;
const RUN_BYTES: usize = 1 << 12;

pub(super) struct Records {
    path: PathBuf,
    separator: u8,
    text: BufReader<Box<dyn Read + Send>>,
    parser: Reader,
    /// The width of the header, once it is known.
    columns: usize,
    least_columns: usize,
    /// The run's cells without their quotes, and where each ends within its record.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    run: Vec<Record>,
}

/// A record's first line, and where it stops in `bytes` and in `ends`.
#[derive(Clone, Copy, Default)]
struct Record {
    line: u32,
    bytes: usize,
    ends: usize,
}

impl Records {
    pub fn new(path: &Path, separator: u8, text: Box<dyn Read + Send>) -> Self {
        Self {
            path: path.into(),
            separator,
            text: BufReader::with_capacity(1 << 16, text),
            parser: ReaderBuilder::new().delimiter(separator).build(),
            columns: 0,
            least_columns: 0,
            bytes: vec![0; RUN_BYTES],
            ends: vec![0; RUN_BYTES],
            run: Vec::new(),
        }
    }

    /// The line and the cells of the header, which follows `rows_above` other records.
    pub fn header(&mut self, rows_above: usize) -> Result<(u32, Vec<String>), Fault> {
        let (mut line, mut header) = (0, Vec::new());
        for _ in 0..=rows_above {
            self.read(0, |at, cells| (line, header) = (at, cells.map(String::from).collect()))?;
        }
        Ok((line, header))
    }

    /// Sets the width of the rows, and whether a shorter one is refused.
    pub fn expect(&mut self, columns: usize, in_every_row: bool) {
        (self.columns, self.least_columns) = (columns, if in_every_row { columns } else { 0 });
    }

    /// Adds records to `rows` until it is full.
    pub fn fill(&mut self, rows: &mut Rows) -> Result<(), Fault> {
        while !rows.is_full() {
            if self.fill_plain(rows)? {
                continue;
            }
            self.read(RUN_BYTES, |line, cells| {
                rows.push(line, cells.map(|cell| Cell::Text(text::restore(cell))))
            })?;
            if self.run.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Adds some lines that have no quotes, if such come next. They need no parser and no copy.
    fn fill_plain(&mut self, rows: &mut Rows) -> Result<bool, Fault> {
        let input = self.text.fill_buf().map_err(|error| unreadable(&self.path, error))?;
        let input = &input[..input.len().min(4 * RUN_BYTES)];
        let unquoted = &input[..memchr::memchr(b'"', input).unwrap_or(input.len())];
        let length = memchr::memrchr(b'\n', unquoted).map_or(0, |last| last + 1);
        let is_usable = |_: &&str| length > 0 && self.least_columns == 0;
        let Some(text) = str::from_utf8(&input[..length]).ok().filter(is_usable) else {
            return Ok(false);
        };
        let (mut line, mut start) = (self.parser.line(), 0);
        while start < length {
            let mut has_ended = text.as_bytes()[start] == b'\n';
            if has_ended {
                start += 1;
            } else {
                let cell = || {
                    let rest = &text[start..];
                    let ends = |byte: u8| byte == self.separator || byte == b'\n';
                    let end = if has_ended { None } else { rest.bytes().position(ends) }?;
                    (has_ended, start) = (rest.as_bytes()[end] == b'\n', start + end + 1);
                    Some(Cell::Text(text::restore(&rest[..end])))
                };
                rows.push(line.try_into().unwrap_or(u32::MAX), std::iter::from_fn(cell));
            }
            line += 1;
        }
        self.parser.set_line(line);
        self.text.consume(length);
        Ok(true)
    }

    /// Passes records to `take`, until they come to more than `size` or the text ends.
    #[inline]
    fn read(&mut self, size: usize, mut take: impl FnMut(u32, Cells)) -> Result<(), Fault> {
        self.run.clear();
        let (mut last, mut outcome) = (Record::default(), Ok(()));
        while last.bytes + last.ends <= size {
            match self.split(last) {
                Ok(Some(record)) => last = *self.run.push_mut(record),
                ended => {
                    outcome = ended.map(drop);
                    break;
                }
            }
        }
        let bytes = &self.bytes[..last.bytes];
        let valid = str::from_utf8(bytes).ok();
        let (is_ascii, mut before) = (bytes.is_ascii(), Record::default());
        for &record in &self.run {
            let ends = &self.ends[before.ends..record.ends];
            if ends.len() < self.least_columns {
                let message = "this row has fewer cells than the header, and spaces cannot show \
                               which is empty; write NA for it";
                return Err(self.fault(record.line, message));
            }
            let is_whole =
                |text: &&str| is_ascii || ends.iter().all(|&end| text.is_char_boundary(end));
            let range = before.bytes..record.bytes;
            let mended;
            let (text, ends) = match valid.and_then(|text| text.get(range.clone())).filter(is_whole)
            {
                Some(text) => (text, ends),
                None => {
                    mended = mend(&bytes[range], ends);
                    (&*mended.0, &*mended.1)
                }
            };
            take(record.line, Cells { text, start: 0, ends: ends.iter() });
            before = record;
        }
        outcome
    }

    /// Splits the next record, if there is one, into the buffers after `before`.
    #[inline(always)]
    fn split(&mut self, before: Record) -> Result<Option<Record>, Fault> {
        let (mut record, next_line) = (before, self.parser.line());
        loop {
            let input = self.text.fill_buf().map_err(|error| unreadable(&self.path, error))?;
            let (bytes, ends) = (&mut self.bytes[record.bytes..], &mut self.ends[record.ends..]);
            let (result, read, written, ended) = self.parser.read_record(input, bytes, ends);
            self.text.consume(read);
            (record.bytes, record.ends) = (record.bytes + written, record.ends + ended);
            if result == ReadRecordResult::Record && read > 0 && self.parser.line() == next_line + 1
            {
                return Ok(Some(Record {
                    line: next_line.try_into().unwrap_or(u32::MAX),
                    ..record
                }));
            }
            // The parser skips blank lines, so a record's first line is counted back from its last.
            let line = |ended: u64| {
                let breaks = memchr::memchr_iter(b'\n', &self.bytes[before.bytes..record.bytes]);
                (self.parser.line() - ended - breaks.count() as u64).try_into().unwrap_or(u32::MAX)
            };
            match result {
                ReadRecordResult::End => return Ok(None),
                // The text ends in a line feed, so only an open quote lets a row run into its end.
                ReadRecordResult::Record if read == 0 => {
                    let message = "a quote opens here and never closes; close or remove it";
                    return Err(self.fault(line(0), message));
                }
                ReadRecordResult::Record => {
                    record.line = line(1);
                    return self.check_quotes(before, record).map(|()| Some(record));
                }
                _ if record.bytes + record.ends > before.bytes + before.ends + ROW_BYTES => {
                    let message = format!(
                        "this row is longer than the limit of {ROW_BYTES} bytes; is a quote left open?"
                    );
                    return Err(self.fault(line(0), &message));
                }
                ReadRecordResult::OutputFull => self.bytes.resize(2 * self.bytes.len(), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                ReadRecordResult::InputEmpty => {}
            }
        }
    }

    /// Refuses a record whose lines would each be a whole row, but for two stray quotes.
    fn check_quotes(&self, before: Record, record: Record) -> Result<(), Fault> {
        let (bytes, ends) =
            (&self.bytes[before.bytes..record.bytes], &self.ends[before.ends..record.ends]);
        let is_prose = || memchr::memmem::find(bytes, &[self.separator, b' ']).is_some();
        if !bytes.contains(&b'\n') || is_prose() {
            return Ok(());
        }
        let mut widths = vec![0];
        for (start, &end) in [0].iter().chain(ends).zip(ends) {
            for (index, part) in bytes[*start..end].split(|&byte| byte == b'\n').enumerate() {
                let earlier = if index == 0 { widths.pop().unwrap_or(0) } else { 0 };
                widths.push(earlier + part.split(|&byte| byte == self.separator).count());
            }
        }
        if widths.iter().any(|&width| width != self.columns) {
            return Ok(());
        }
        let message = format!(
            "a quote opens here and closes on line {}, which makes one cell of what look like \
             whole rows; remove the quotes, or the line break",
            self.parser.line() - 1
        );
        Err(self.fault(record.line, &message))
    }

    fn fault(&self, line: u32, message: &str) -> Fault {
        Fault::new(self.path.display(), Some(line), message)
    }
}

/// A record's cells and their ends, with a mark in place of any bytes that are not UTF-8.
#[cold]
fn mend(bytes: &[u8], ends: &[usize]) -> (String, Vec<usize>) {
    let mut text = String::new();
    let mend_cell = |(&start, &end): (&usize, &usize)| {
        for chunk in bytes[start..end].utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().first().map(|_| UNDECODED));
        }
        text.len()
    };
    let ends = [0].iter().chain(ends).zip(ends).map(mend_cell).collect();
    (text, ends)
}

/// The cells of one record.
struct Cells<'a> {
    text: &'a str,
    start: usize,
    ends: std::slice::Iter<'a, usize>,
}

impl<'a> Iterator for Cells<'a> {
    type Item = &'a str;

    #[inline(always)]
    fn next(&mut self) -> Option<&'a str> {
        let end = *self.ends.next()?;
        Some(&self.text[std::mem::replace(&mut self.start, end)..end])
    }
}
