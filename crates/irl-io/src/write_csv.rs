//! The one writer of table files.

use std::{
    fmt::Write as _,
    io::{self, Write},
};

use irl::{Cell, Frame};

use crate::text::defuse;

/// Writes a frame as CSV. Text that a spreadsheet would run as a formula gets an apostrophe, which
/// [`CsvFile`](crate::CsvFile) removes again. A number that is not finite is an empty cell.
pub fn write_csv(frame: &Frame, out: &mut dyn Write) -> io::Result<()> {
    write(frame, csv::Writer::from_writer(out)).map_err(|error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    })
}

fn write(frame: &Frame, mut writer: csv::Writer<&mut dyn Write>) -> csv::Result<()> {
    let columns = frame.columns();
    writer.write_record(columns.iter().map(|(heading, _)| defuse(heading).into_owned()))?;
    let mut digits = String::new();
    for row in 0..frame.rows() {
        for (_, column) in columns {
            match column.cell(row) {
                Cell::Text(text) => writer.write_field(&*defuse(text))?,
                Cell::Number(number) if number.is_finite() => {
                    digits.clear();
                    // Debug is the shortest text that reads back exactly, with exponents.
                    write!(digits, "{number:?}").map_err(io::Error::other)?;
                    writer.write_field(digits.strip_suffix(".0").unwrap_or(&digits))?;
                }
                _ => writer.write_field("")?,
            }
        }
        writer.write_record(None::<&[u8]>)?;
    }
    Ok(writer.flush()?)
}
