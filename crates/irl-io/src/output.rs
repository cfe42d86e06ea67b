//! Files that are checked before the work and replaced whole after it.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use atomic_write_file::AtomicWriteFile;
use irl::Error;
use same_file::Handle;

use crate::in_file;

/// A path that has been found writable, and is none of the inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    path: PathBuf,
    /// The file to replace, past any links. A pipe or a device has none, and is written directly.
    target: Option<PathBuf>,
}

impl Output {
    /// Checks `path` without changing anything there.
    pub fn new(path: impl AsRef<Path>, inputs: &[PathBuf]) -> Result<Self, Error> {
        let path = path.as_ref();
        let refuse = |message: &str| Err(in_file(path, message).into());
        let is_this = |input: &PathBuf| {
            input.is_file() && same_file::is_same_file(input, path).unwrap_or(false)
        };
        let target = match path.metadata() {
            Ok(found) if found.is_dir() => return refuse("this is a folder; name a file"),
            Ok(found) if !found.is_file() => return Ok(Self { path: path.into(), target: None }),
            Ok(_) if inputs.iter().any(is_this) => {
                return refuse("this is an input; write to another file");
            }
            // As with `--out /dev/stdout >> log`, where replacing the file would lose the log.
            Ok(_) if is_standard_output(path) => {
                return Ok(Self { path: path.into(), target: None });
            }
            Ok(found) if found.permissions().readonly() => {
                return refuse("this file is read-only; write to another");
            }
            Ok(_) => path.canonicalize(),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            Err(_) if path.as_os_str().to_string_lossy().ends_with(std::path::is_separator) => {
                return refuse("this is a folder; name a file");
            }
            Err(_) => resolved(path),
        };
        let probed =
            target.and_then(|target| AtomicWriteFile::open(&target)?.discard().map(|()| target));
        Ok(Self {
            path: path.into(),
            target: Some(probed.map_err(|error| unwritable(path, error))?),
        })
    }

    /// Whether writing both would keep only one.
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.target.is_some() && self.target == other.target
    }

    /// Writes the file. If this fails or is interrupted, an existing file stays as it was.
    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
        let buffered = |file: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(1 << 16, file);
            fill(&mut out).and_then(|()| out.flush())
        };
        let outcome = match &self.target {
            Some(target) => AtomicWriteFile::open(target)
                .and_then(|mut file| buffered(&mut file).and_then(|()| file.commit())),
            None => File::options()
                .append(true)
                .open(&self.path)
                .and_then(|mut file| buffered(&mut file)),
        };
        match outcome {
            // Whoever closed the pipe has all they wanted.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(unwritable(&self.path, error))
            }
            _ => Ok(()),
        }
    }
}

fn is_standard_output(path: &Path) -> bool {
    let (named, standard) = (Handle::from_path(path), Handle::stdout());
    named.is_ok_and(|named| standard.is_ok_and(|standard| named == standard))
}

/// The full path of a file that does not exist yet.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let (folder, name) =
        path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidFilename)?;
    Ok(folder.canonicalize()?.join(name))
}

pub(crate) fn unwritable(path: &Path, error: io::Error) -> Error {
    in_file(path, format!("cannot be written: {error}")).into()
}
