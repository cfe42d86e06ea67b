//! Columns that are lined up with spaces.

use std::io::{self, BufRead, BufReader, Read};

/// Text in which each run of blanks between cells is one space, and a line has none at its ends.
pub(super) struct Squeezed<R> {
    text: BufReader<R>,
    in_quotes: bool,
    /// The last byte passed on.
    last: u8,
    owes_space: bool,
}

impl<R: Read> Squeezed<R> {
    pub fn new(text: R) -> Self {
        Self { text: BufReader::new(text), in_quotes: false, last: b'\n', owes_space: false }
    }
}

impl<R: Read> Read for Squeezed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut written = 0;
        while written < buffer.len() {
            let Some(&next) = self.text.fill_buf()?.first() else { break };
            if !self.in_quotes && matches!(next, b' ' | b'\t') {
                self.owes_space = self.last != b'\n';
                self.text.consume(1);
                continue;
            }
            let byte = if std::mem::take(&mut self.owes_space) && next != b'\n' {
                b' '
            } else {
                // A quote opens only at the start of a cell, or as the second of a pair.
                let may_open = matches!(self.last, b' ' | b'\n' | b'"');
                self.in_quotes ^= next == b'"' && (self.in_quotes || may_open);
                self.text.consume(1);
                next
            };
            (buffer[written], self.last) = (byte, byte);
            written += 1;
        }
        Ok(written)
    }
}
