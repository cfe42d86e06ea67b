//! Text split into records, each with its line.

use std::{
    io::{self, Read, Take},
    path::{Path, PathBuf},
};

use csv::{Reader, ReaderBuilder, StringRecord};
use irl::Fault;

use crate::{text, unreadable};

const ROW_BYTES: u64 = 4 << 20;

pub(super) struct Records {
    pub path: PathBuf,
    reader: Reader<Take<Source>>,
    pub current: StringRecord,
}

impl Records {
    pub fn new(path: &Path, separator: u8, text: Box<dyn Read + Send>) -> Self {
        let reader = parser(separator, Source { text, ended: false }.take(0));
        Self { path: path.into(), reader, current: StringRecord::new() }
    }

    /// Reads the next record, if there is one, and returns the line where it starts.
    #[inline]
    pub fn advance(&mut self) -> Result<Option<u32>, Fault> {
        let Self { path, reader, current } = self;
        let fault = |line: u64, message: &str| {
            Fault::new(path.display(), u32::try_from(line).ok(), message)
        };
        let next_line = reader.position().line();
        // Ends a runaway row, as after a stray quote, before it fills the memory.
        reader.get_mut().set_limit(ROW_BYTES);
        let outcome = reader.read_record(current);
        let mut line = reader.position().line() - 1;
        if reader.get_ref().limit() == 0 {
            let message = format!(
                "this row is longer than the limit of {ROW_BYTES} bytes; is a quote left open?"
            );
            return Err(fault(next_line, &message));
        }
        match outcome.map_err(csv::Error::into_kind) {
            Ok(false) => return Ok(None),
            Ok(true) => {}
            Err(csv::ErrorKind::Io(error)) => return Err(unreadable(path, error)),
            Err(_) => return Err(fault(line, text::NOT_UNICODE)),
        }
        // The text ends in a line feed, so only an open quote lets a row run into its end.
        if reader.get_ref().get_ref().ended {
            return Err(fault(
                next_line,
                "a quote opens here and never closes; close or remove it",
            ));
        }
        if line != next_line {
            line -= current.as_slice().matches('\n').count() as u64;
        }
        Ok(Some(u32::try_from(line).unwrap_or(u32::MAX)))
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

pub(super) fn parser<R: Read>(separator: u8, text: R) -> Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).buffer_capacity(1 << 16);
    builder.from_reader(text)
}
