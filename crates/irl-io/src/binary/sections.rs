//! A list of named sections, which lets a format grow without a new version.
//!
//! ```text
//! section = name | whether it changes predictions | its bytes
//! ```
//!
//! A reader skips a section that it does not know, unless that would change its predictions.

use std::collections::BTreeMap;

use irl::{Error, quoted};
use serde::{Deserialize, Serialize, Serializer};

use super::{MODEL, envelope::encode};

/// What is lost by skipping a section.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// Only something to report.
    Diagnostic,
    /// The right predictions.
    Predictive,
}

#[derive(Default)]
pub struct Writer(Vec<(&'static str, Role, Bytes)>);

/// Written in one piece, where a plain vector would be written byte by byte.
struct Bytes(Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl Writer {
    pub fn put(
        &mut self,
        name: &'static str,
        role: Role,
        value: impl Serialize,
    ) -> Result<(), Error> {
        let mut bytes = Vec::new();
        encode(&value, &mut bytes)?;
        self.0.push((name, role, Bytes(bytes)));
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<u8>, Error> {
        MODEL.seal(&self.0)
    }
}

/// The sections that have not been taken yet.
pub struct Reader<'a>(BTreeMap<&'a str, (Role, &'a [u8])>);

impl<'a> Reader<'a> {
    pub fn new(payload: &'a [u8]) -> Result<Self, String> {
        let sections: Vec<(&str, Role, &[u8])> = MODEL.decode(payload)?;
        let by_name: BTreeMap<_, _> =
            sections.iter().map(|&(name, role, bytes)| (name, (role, bytes))).collect();
        if by_name.len() == sections.len() { Ok(Self(by_name)) } else { Err(MODEL.damaged()) }
    }

    pub fn take<T: Deserialize<'a>>(&mut self, name: &str) -> Result<Option<T>, String> {
        self.0.remove(name).map(|(_, bytes)| MODEL.decode(bytes)).transpose()
    }

    /// Takes a section that must be there.
    pub fn require<T: Deserialize<'a>>(&mut self, name: &str) -> Result<T, String> {
        self.take(name)?.ok_or_else(|| MODEL.damaged())
    }

    /// Refuses the model if a section that changes predictions is not among the `known`.
    pub fn check(&self, known: &[&str]) -> Result<(), String> {
        let mut predictive = self.0.iter().filter(|(_, (role, _))| *role == Role::Predictive);
        match predictive.find(|(name, _)| !known.contains(name)) {
            Some((name, _)) => Err(needs_newer("section", name)),
            None => Ok(()),
        }
    }
}

pub fn needs_newer(kind: &str, name: &str) -> String {
    format!(
        "this model has the {kind} {}, which needs a newer irl; upgrade to read it",
        quoted(name)
    )
}
