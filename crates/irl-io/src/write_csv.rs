//! The one writer of table files.

use std::{
    io::{self, Write},
    ops::Range,
};

use csv::IntoInnerError;
use irl::{Cell, Frame};
use rayon::prelude::*;

use crate::text::defuse;

/// Blocks of rows are spelt out in parallel, a wave at a time, and written in order.
const BLOCK_CELLS: usize = 1 << 15;
const WAVE: usize = 32;

/// Writes a frame as CSV. Text that a spreadsheet would run as a formula gets an apostrophe, which
/// [`CsvFile`](crate::CsvFile) removes again. A number that is not finite is an empty cell.
pub fn write_csv(frame: &Frame, out: &mut dyn Write) -> io::Result<()> {
    let mut header = csv::Writer::from_writer(Vec::new());
    header.write_record(frame.columns().iter().map(|(heading, _)| defuse(heading).into_owned()))?;
    out.write_all(&header.into_inner().map_err(IntoInnerError::into_error)?)?;
    write_rows(frame, out)
}

/// Writes a frame without its headings.
pub(crate) fn write_rows(frame: &Frame, out: &mut dyn Write) -> io::Result<()> {
    let rows = BLOCK_CELLS.div_ceil(frame.columns().len().max(1));
    let firsts: Vec<usize> = (0..frame.rows()).step_by(rows).collect();
    for wave in firsts.chunks(WAVE) {
        let block = |&first: &usize| spell(frame, first..frame.rows().min(first + rows));
        for bytes in wave.par_iter().map(block).collect::<Vec<_>>() {
            out.write_all(&bytes?)?;
        }
    }
    out.flush()
}

fn spell(frame: &Frame, rows: Range<usize>) -> io::Result<Vec<u8>> {
    let (mut writer, mut digits) = (csv::Writer::from_writer(Vec::new()), Vec::new());
    for row in rows {
        for (_, column) in frame.columns() {
            digits.clear();
            match column.cell(row) {
                Cell::Text(text) => writer.write_field(&*defuse(text))?,
                Cell::Number(number) if number.is_finite() => {
                    // Debug is the shortest text that reads back exactly, but slow for a count.
                    match number as u32 {
                        count if f64::from(count) == number => write!(digits, "{count}")?,
                        _ => write!(digits, "{number:?}")?,
                    }
                    writer.write_field(digits.strip_suffix(b".0").unwrap_or(&digits))?;
                }
                _ => writer.write_field("")?,
            }
        }
        writer.write_record(None::<&[u8]>)?;
    }
    writer.into_inner().map_err(IntoInnerError::into_error)
}
