//! Bytes as text, and text that a spreadsheet leaves alone.

use std::{
    borrow::Cow,
    io::{self, Read},
};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

pub(crate) const NOT_UNICODE: &str = "this is not Unicode text; save the file again as UTF-8 (in \
                                      Excel, Save As \"CSV UTF-8\")";

/// Text as UTF-8, yet to be validated, with every line ending in a line feed. A byte order mark
/// overrules the `encoding`.
pub(crate) fn decode<R: Read>(bytes: R, encoding: Option<&'static Encoding>) -> impl Read + use<R> {
    let decoded = DecodeReaderBytesBuilder::new()
        .encoding(encoding.filter(|&encoding| encoding != UTF_8))
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes);
    LineFeeds { inner: decoded, after_return: false }.chain(&b"\n"[..])
}

/// The CSV reader accepts any line ending, but counts lines rightly only for this one.
struct LineFeeds<R> {
    inner: R,
    after_return: bool,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.inner.read(buffer)?;
            if !self.after_return && memchr::memchr(b'\r', &buffer[..count]).is_none() {
                return Ok(count);
            }
            let mut kept = 0;
            for index in 0..count {
                let byte = buffer[index];
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from(!(self.after_return && byte == b'\n'));
                self.after_return = byte == b'\r';
            }
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    }
}

/// Whether a spreadsheet would run this text, once any apostrophes before it were gone.
fn is_formula(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    bare.starts_with(['=', '+', '-', '@']) && !bare.parse::<f64>().is_ok_and(f64::is_finite)
}

/// Puts an apostrophe before text that a spreadsheet would run.
pub(crate) fn defuse(text: &str) -> Cow<'_, str> {
    if is_formula(text) { format!("'{text}").into() } else { text.into() }
}

/// The inverse of [`defuse`].
#[inline(always)]
pub(crate) fn restore(text: &str) -> &str {
    if text.as_bytes().first() == Some(&b'\'') && is_formula(text) { &text[1..] } else { text }
}

/// The line that holds the byte at `offset`.
pub(crate) fn line_at(text: &[u8], offset: usize) -> u32 {
    1 + memchr::memchr_iter(b'\n', &text[..offset.min(text.len())]).count() as u32
}
