//! Files that are checked before the work and replaced whole after it.

use std::{
    fs::{File, Metadata},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use atomic_write_file::AtomicWriteFile;
use irl::{Error, Frame};
use same_file::Handle;

use crate::{in_file, write_csv, write_csv::write_rows};

static STANDARD_OUTPUT_IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// A path that has been found writable, and is none of the inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    path: PathBuf,
    target: Target,
}

#[derive(Clone, Debug, PartialEq)]
enum Target {
    /// The file to replace, past any links.
    File(PathBuf),
    /// Written through the process's own handle, which alone knows its place in a redirected file.
    StandardOutput,
    StandardError,
    /// A pipe, a device or an open descriptor, which is added to.
    Stream,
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
            Ok(found) if found.is_file() && inputs.iter().any(is_this) => {
                return refuse("this is an input; write to another file");
            }
            Ok(found) if is_open_as(&found, Handle::stdout()) => Ok(Target::StandardOutput),
            Ok(found) if is_open_as(&found, Handle::stderr()) => Ok(Target::StandardError),
            Ok(found) if !found.is_file() => Ok(Target::Stream),
            Ok(found) if found.permissions().readonly() => {
                return refuse("this file is read-only; write to another");
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            Err(_) if path.as_os_str().to_string_lossy().ends_with(std::path::is_separator) => {
                return refuse("this is a folder; name a file");
            }
            _ => past_links(path),
        };
        let target = target.map_err(|error| unwritable(path, error))?;
        if let Target::File(file) = &target {
            let probe = AtomicWriteFile::open(file).and_then(AtomicWriteFile::discard);
            probe.map_err(|error| unwritable(path, error))?;
        }
        Ok(Self { path: path.into(), target })
    }

    /// Whether an output has been written to standard output, so that anything more would spoil it.
    pub fn has_taken_standard_output() -> bool {
        STANDARD_OUTPUT_IS_TAKEN.load(Relaxed)
    }

    /// Whether writing both would keep only one, or run them together.
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.target != Target::Stream && self.target == other.target
    }

    /// Writes the file. If this fails or is interrupted, an existing file stays as it was.
    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
        self.draft(fill)?.commit()
    }

    /// Writes one table that comes in batches, and returns the rows that came.
    pub fn write_batches(
        &self,
        mut next: impl FnMut() -> Result<Option<Frame>, Error>,
    ) -> Result<usize, Error> {
        let (mut rows, mut failure) = (0, None);
        let draft = self.draft(|out| {
            while let Some(batch) = next().unwrap_or_else(|error| failure.replace(error).and(None))
            {
                let write = if rows == 0 { write_csv } else { write_rows };
                rows += batch.rows();
                write(&batch, out)?;
            }
            Ok(())
        })?;
        failure.map_or_else(|| draft.commit().map(|()| rows), Err)
    }

    /// Writes the contents out of sight. A stream has nowhere to hide them, and gets them at once.
    pub(crate) fn draft(
        &self,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Draft, Error> {
        let buffered = |file: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(1 << 16, file);
            fill(&mut out).and_then(|()| out.flush()).map(|()| None)
        };
        let outcome = match &self.target {
            Target::File(target) => AtomicWriteFile::open(target).and_then(|mut file| {
                buffered(&mut file)?;
                file.sync_all().map(|()| Some(file))
            }),
            Target::StandardOutput => {
                STANDARD_OUTPUT_IS_TAKEN.store(true, Relaxed);
                buffered(&mut io::stdout())
            }
            Target::StandardError => buffered(&mut io::stderr()),
            Target::Stream => File::options()
                .append(true)
                .open(&self.path)
                .and_then(|mut file| buffered(&mut file)),
        };
        match outcome {
            // Whoever closed the pipe has all they wanted.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(unwritable(&self.path, error))
            }
            _ => Ok(Draft { path: self.path.clone(), file: outcome.unwrap_or(None) }),
        }
    }

    /// Removes the file that is to be replaced, if there is one.
    pub(crate) fn remove(&self) -> Result<(), Error> {
        match &self.target {
            Target::File(file) if file.exists() => {
                std::fs::remove_file(file).map_err(|error| unwritable(&self.path, error))
            }
            _ => Ok(()),
        }
    }
}

/// A file that is whole on the disk, and vanishes unless it is committed.
pub(crate) struct Draft {
    path: PathBuf,
    file: Option<AtomicWriteFile>,
}

impl Draft {
    pub fn commit(self) -> Result<(), Error> {
        let committed = self.file.map_or(Ok(()), AtomicWriteFile::commit);
        committed.map_err(|error| unwritable(&self.path, error))
    }
}

/// Compares without opening, which would wait on a named pipe. A terminal or `/dev/null` is no
/// one's own.
#[cfg(unix)]
fn is_open_as(found: &Metadata, handle: io::Result<Handle>) -> bool {
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    !found.file_type().is_char_device()
        && handle.is_ok_and(|handle| (handle.dev(), handle.ino()) == (found.dev(), found.ino()))
}

#[cfg(not(unix))]
fn is_open_as(_: &Metadata, _: io::Result<Handle>) -> bool {
    false
}

/// Where a path leads, whether or not a file is there yet. Its links are known not to loop.
fn past_links(path: &Path) -> io::Result<Target> {
    let path = std::path::absolute(path)?;
    let (folder, name) =
        path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidFilename)?;
    let folder = folder.canonicalize()?;
    if Path::new("/dev/fd").canonicalize().is_ok_and(|descriptors| descriptors == folder) {
        return path.metadata().map(|_| Target::Stream);
    }
    match folder.join(name).read_link() {
        Ok(onward) => past_links(&folder.join(onward)),
        Err(_) => Ok(Target::File(folder.join(name))),
    }
}

pub(crate) fn unwritable(path: &Path, error: io::Error) -> Error {
    in_file(path, format!("cannot be written: {error}")).into()
}
