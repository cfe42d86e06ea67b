//! Models and problems as bytes. This is the only module that knows `bincode`.
//!
//! ```text
//! magic (8 bytes) | format version (u32, little-endian) | bincode payload | CRC-32 of all before
//! ```

use std::{fs::File, io::Read, path::Path};

use bincode::error::DecodeError;
use irl::{Backdrop, Error, Keep, Model, Problem, Tables};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Output, in_file, unreadable};

const VERSION: u32 = 1;
const MOST_BYTES: usize = u32::MAX as usize;

/// What some bytes hold.
struct Kind {
    magic: &'static [u8; 8],
    name: &'static str,
}

const MODEL: Kind = Kind { magic: b"\x89IRLMDL\n", name: "model" };
const PROBLEM: Kind = Kind { magic: b"\x89IRLPRB\n", name: "problem" };

impl Kind {
    fn too_large(&self) -> String {
        format!("the {} is larger than the limit of {MOST_BYTES} bytes", self.name)
    }

    fn encode(&self, value: &impl Serialize) -> Result<Vec<u8>, Error> {
        let mut bytes = [&self.magic[..], &VERSION.to_le_bytes()].concat();
        bincode::serde::encode_into_std_write(value, &mut bytes, bincode::config::standard())
            .map_err(|error| Error::input(error.to_string()))?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        if bytes.len() > MOST_BYTES {
            return Err(Error::input(self.too_large()));
        }
        Ok(bytes)
    }

    fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, String> {
        let name = self.name;
        let damaged = || format!("this {name} is cut short or altered; copy it or make it again");
        let newer = || format!("this {name} was saved by a newer irl; upgrade to read it");
        let Some(rest) = bytes.strip_prefix(self.magic) else {
            return Err(format!("this is not a {name} that irl saved"));
        };
        let (version, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
        let (payload, checksum) = rest.split_last_chunk().ok_or_else(damaged)?;
        if crc32fast::hash(&bytes[..bytes.len() - 4]) != u32::from_le_bytes(*checksum) {
            return Err(damaged());
        }
        if u32::from_le_bytes(*version) > VERSION {
            return Err(newer());
        }
        // Whole bytes that do not decode hold a method or an option that was added since.
        let config = bincode::config::standard().with_limit::<MOST_BYTES>();
        let (value, used) =
            bincode::serde::decode_from_slice(payload, config).map_err(|error| match error {
                DecodeError::LimitExceeded => self.too_large(),
                _ => newer(),
            })?;
        if used == payload.len() { Ok(value) } else { Err(newer()) }
    }
}

/// The bytes of a model file.
pub fn model_to_bytes(model: &Model) -> Result<Vec<u8>, Error> {
    MODEL.encode(model)
}

/// A model from the bytes of its file.
pub fn model_from_bytes(bytes: &[u8]) -> Result<Model, Error> {
    MODEL.decode(bytes).map_err(Error::input)
}

/// Writes a model file.
pub fn save_model(model: &Model, output: &Output) -> Result<(), Error> {
    let bytes = model_to_bytes(model)?;
    output.write(|out| out.write_all(&bytes))
}

/// Reads a model file.
pub fn load_model(path: impl AsRef<Path>) -> Result<Model, Error> {
    let path = path.as_ref();
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|mut file| {
        // A large file of another kind is refused unread.
        file.by_ref().take(MODEL.magic.len() as u64).read_to_end(&mut bytes)?;
        let rest = if bytes == MODEL.magic { MOST_BYTES } else { 0 };
        file.take(rest as u64).read_to_end(&mut bytes)
    });
    read.map_err(|error| unreadable(path, error))?;
    Ok(MODEL.decode(&bytes).map_err(|why| in_file(path, why))?)
}

/// A problem as bytes, to send to another process. Its demonstrations must be kept as episodes.
pub fn problem_to_bytes(problem: &Problem) -> Result<Vec<u8>, Error> {
    let (definition, tables) = problem.to_tables()?;
    // Options can be written in several ways, so they need a format that describes itself.
    let definition =
        serde_json::to_string(&definition).map_err(|error| Error::input(error.to_string()))?;
    PROBLEM.encode(&(definition, tables, problem.backdrop()))
}

/// A problem from [`problem_to_bytes`], validated afresh.
pub fn problem_from_bytes(bytes: &[u8]) -> Result<Problem, Error> {
    let (definition, tables, backdrop): (String, Tables, Option<Backdrop>) =
        PROBLEM.decode(bytes).map_err(Error::input)?;
    let definition =
        serde_json::from_str(&definition).map_err(|error| Error::input(error.to_string()))?;
    let problem = Problem::new(definition, tables, Keep::Episodes)?;
    Ok(backdrop.into_iter().fold(problem, Problem::with_backdrop))
}
