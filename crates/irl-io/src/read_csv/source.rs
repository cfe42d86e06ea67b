//! From a file of any kind to the text of its table.

use std::{
    fs::File,
    io::{Cursor, Read},
    path::Path,
};

use encoding_rs::Encoding;
use flate2::read::MultiGzDecoder;
use irl::{Fault, quoted};

use super::{Text, workbook};
use crate::{in_file, text, unreadable};

const FILE_BYTES: u64 = 100_000_000_000;
const GZIP: &[u8] = b"\x1f\x8b";
/// Zstandard, xz and bzip2.
const OTHER_COMPRESSION: [&[u8]; 3] = [b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh91AY"];
const WORKBOOKS: [&[u8]; 2] = [b"PK\x03\x04", b"\xd0\xcf\x11\xe0"];

/// Formats that are left to Python: a name, first bytes, an extension, and the call that reads it.
const FOREIGN: [(&str, &[u8], &str, &str); 9] = [
    ("a SAS", b"HEADER RECORD**", "sas7bdat", "pandas.read_sas"),
    ("a pickle", b"\x80\x05\x95", "pkl", "pandas.read_pickle"),
    ("a Parquet", b"PAR1\x15", "parquet", "pandas.read_parquet"),
    ("a Stata", b"<stata_dta>", "dta", "pandas.read_stata"),
    ("an Arrow", b"ARROW1\0", "feather", "pandas.read_feather"),
    ("an SPSS", b"$FL2", "sav", "pandas.read_spss"),
    ("an HDF5", b"\x89HDF", "h5", "pandas.read_hdf"),
    ("a MATLAB", b"MATLAB 5.0", "mat", "scipy.io.loadmat"),
    ("a NumPy", b"\x93NUMPY", "npy", "numpy.load"),
];

/// The text of a file. A workbook's sheet is found by the table's `role` or `expected` headings.
pub(super) fn open(
    path: &Path,
    role: &str,
    encoding: Option<&str>,
    expected: &[&str],
) -> Result<Text, Fault> {
    if path.metadata().is_ok_and(|file| file.len() > FILE_BYTES) {
        return Err(in_file(path, format!("larger than the limit of {FILE_BYTES} bytes")));
    }
    let mut file = File::open(path).map_err(|error| unreadable(path, error))?;
    let mut start = Vec::new();
    file.by_ref().take(16).read_to_end(&mut start).map_err(|error| unreadable(path, error))?;
    let is_named = |extension| path.extension().is_some_and(|own| own == extension);
    for (format, magic, extension, call) in FOREIGN {
        if start.starts_with(magic) || (is_named(extension) && start.contains(&0)) {
            let message = format!(
                "this is {format} file; read it in Python with {call}, and pass the frame or save \
                 it as CSV"
            );
            return Err(in_file(path, message));
        }
    }
    if OTHER_COMPRESSION.iter().any(|magic| start.starts_with(magic)) {
        return Err(in_file(path, "this file is compressed, but not by gzip; unpack it"));
    }
    if WORKBOOKS.iter().any(|magic| start.starts_with(magic)) {
        let sheet = workbook::sheet(path, role, expected).map_err(|why| in_file(path, why))?;
        return Ok(Box::new(Cursor::new(sheet)));
    }
    let encoding = encoding.map(|name| {
        // Python's own names have underscores, and Latin-1 a hyphen.
        let label = name.replace('_', "-").replace("latin-", "latin");
        let known =
            [name, &label].map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
        known[0].or(known[1]).ok_or_else(|| {
            let cure = "give one such as \"windows-1252\", \"shift_jis\" or \"gbk\"";
            in_file(path, format!("there is no encoding {}; {cure}", quoted(name)))
        })
    });
    let (encoding, is_compressed) = (encoding.transpose()?, start.starts_with(GZIP));
    let bytes = Cursor::new(start).chain(file);
    Ok(match is_compressed {
        true => Box::new(text::decode(MultiGzDecoder::new(bytes), encoding)),
        false => Box::new(text::decode(bytes, encoding)),
    })
}
