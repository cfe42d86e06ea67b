//! A sheet of a workbook, as the text that the one reader of tables takes.

use std::{io::Cursor, path::Path};

use calamine::{Data, Range, Reader, SheetType, SheetVisible, open_workbook_auto_from_rs};
use irl::{listed, same_heading};

use super::header::Header;

/// The sheet that is named for the table's `role`, or else the one with the `expected` headings.
pub(super) fn sheet(path: &Path, role: &str, expected: &[&str]) -> Result<Vec<u8>, String> {
    let bytes = std::fs::read(path).map_err(|error| format!("cannot be read: {error}"))?;
    let mut book = open_workbook_auto_from_rs(Cursor::new(&bytes)).map_err(|_| {
        "this is an archive, or a workbook that is damaged or locked; unpack it, or save it as CSV"
    })?;
    let visible = book.sheets_metadata().iter().filter(|sheet| {
        sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet
    });
    let mut names: Vec<String> = visible.map(|sheet| sheet.name.clone()).collect();
    if names.iter().any(|name| same_heading(name, role)) {
        names.retain(|name| same_heading(name, role));
    }
    let (mut best, mut rivals) = ((0, Vec::new()), Vec::new());
    for name in &names {
        let cells =
            book.worksheet_range(name).map_err(|error| format!("cannot be read: {error}"))?;
        let text = as_text(&cells).map_err(|error| error.to_string())?;
        // A sheet of notes may use one heading's word.
        let (found, width) = Header::find(&text, expected).score;
        let score = if found > 0 && width > 1 { 1 + found } else { usize::from(!cells.is_empty()) };
        if score > best.0 {
            (best, rivals) = ((score, text), vec![name]);
        } else if score == best.0 && score > 1 {
            rivals.push(name);
        }
    }
    match rivals.len() {
        0 | 1 => Ok(best.1),
        _ => Err(format!(
            "the sheets {} could each hold the {role}; put the rows on one sheet, and name it {role}",
            listed(rivals)
        )),
    }
}

/// One line for each row, so that messages give the sheet's own row numbers.
fn as_text(cells: &Range<Data>) -> csv::Result<Vec<u8>> {
    let mut text = vec![b'\n'; cells.start().map_or(0, |(row, _)| row as usize)];
    let mut writer = csv::Writer::from_writer(&mut text);
    cells.rows().try_for_each(|row| writer.write_record(row.iter().map(spelt)))?;
    writer.flush()?;
    drop(writer);
    Ok(text)
}

fn spelt(cell: &Data) -> String {
    match cell {
        Data::String(text) => text.replace(['\r', '\n'], " "),
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            ((time.as_f64() * 86_400_000.0).round() / 1000.0).to_string()
        }
        Data::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}")
                .replace(" 00:00:00.000", "")
        }
        other => other.to_string(),
    }
}
