//! Bytes as text, and text that a spreadsheet leaves alone.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;

pub(crate) const NOT_UNICODE: &str = "this is not Unicode text; save the file again as UTF-8 (in \
                                      Excel, Save As \"CSV UTF-8\")";

/// A file's text as UTF-8, yet to be validated, with every line ending in a line feed.
pub(crate) fn open(path: &Path) -> io::Result<impl Read + Send + use<>> {
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(File::open(path)?);
    Ok(LineFeeds { inner: decoded, after_return: false }.chain(&b"\n"[..]))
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
