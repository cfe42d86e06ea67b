//! What surrounds the bytes of a model or a problem. This is the only module that knows `bincode`.
//!
//! ```text
//! magic (8 bytes) | format version (u32, little-endian) | bincode payload | CRC-32 of all before
//! ```

use bincode::config::standard;
use irl::Error;
use serde::{Deserialize, Serialize};

pub const MOST_BYTES: usize = u32::MAX as usize;

/// What some bytes hold.
pub struct Kind {
    pub magic: &'static [u8; 8],
    pub name: &'static str,
    /// The format that is written. Every earlier one is read too.
    pub version: u32,
}

impl Kind {
    pub fn seal(&self, value: &impl Serialize) -> Result<Vec<u8>, Error> {
        let mut bytes = [&self.magic[..], &self.version.to_le_bytes()].concat();
        encode(value, &mut bytes)?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        if bytes.len() > MOST_BYTES {
            let name = self.name;
            let message = format!("the {name} is larger than the limit of {MOST_BYTES} bytes");
            return Err(Error::input(message));
        }
        Ok(bytes)
    }

    /// The format version and the payload.
    pub fn open<'a>(&self, bytes: &'a [u8]) -> Result<(u32, &'a [u8]), String> {
        let name = self.name;
        let Some(rest) = bytes.strip_prefix(self.magic) else {
            return Err(format!("this is not a {name} that irl saved"));
        };
        let (version, rest) = rest.split_first_chunk().ok_or_else(|| self.damaged())?;
        let (payload, checksum) = rest.split_last_chunk().ok_or_else(|| self.damaged())?;
        if crc32fast::hash(&bytes[..bytes.len() - 4]) != u32::from_le_bytes(*checksum) {
            return Err(self.damaged());
        }
        match u32::from_le_bytes(*version) {
            version if version <= self.version => Ok((version, payload)),
            _ => Err(format!("this {name} was saved by a newer irl; upgrade to read it")),
        }
    }

    /// The one value that fills `bytes`.
    ///
    /// A list grows only as its items are read, and borrowed text is never copied. So a type whose
    /// text is all borrowed takes memory in proportion to the bytes, whatever lengths they claim.
    pub fn decode<'a, T: Deserialize<'a>>(&self, bytes: &'a [u8]) -> Result<T, String> {
        let config = standard().with_limit::<MOST_BYTES>();
        match bincode::serde::borrow_decode_from_slice(bytes, config) {
            Ok((value, used)) if used == bytes.len() => Ok(value),
            _ => Err(self.damaged()),
        }
    }

    pub fn damaged(&self) -> String {
        format!("this {} is cut short or altered; copy it or make it again", self.name)
    }
}

/// Appends a value to `bytes`.
pub fn encode(value: &impl Serialize, bytes: &mut Vec<u8>) -> Result<(), Error> {
    bincode::serde::encode_into_std_write(value, bytes, standard()).map(drop).map_err(Error::input)
}
