//! What can go wrong, in the user's own labels.

use std::fmt;

/// Why there is no result.
#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// Bad input or options: the first few faults found.
    Input(Vec<Fault>),
    /// The input is well formed, but has no finite solution.
    NoSolution(String),
    /// The monitor asked to stop.
    Cancelled,
}

impl Error {
    /// Bad input that belongs to no table.
    pub fn input(message: impl Into<String>) -> Self {
        Fault { place: Place::Nowhere, message: message.into() }.into()
    }

    pub(crate) fn in_key(key: &'static str, message: impl Into<String>) -> Self {
        Fault { place: Place::Key(key), message: message.into() }.into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Input(faults) => {
                out.write_str(&faults.iter().map(Fault::to_string).collect::<Vec<_>>().join("\n"))
            }
            Self::NoSolution(why) => out.write_str(why),
            Self::Cancelled => out.write_str("cancelled"),
        }
    }
}

impl std::error::Error for Error {}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Input(vec![fault])
    }
}

impl From<mdp_core::Error> for Error {
    fn from(error: mdp_core::Error) -> Self {
        Self::input(error.to_string())
    }
}

/// One thing wrong with the input: where it is, the value, and the cure.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// Where it is.
    pub place: Place,
    /// What is wrong and how to put it right.
    pub message: String,
}

/// Where a [`Fault`] is.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// In no one place.
    Nowhere,
    /// In a field of the [`Definition`](crate::Definition).
    Key(&'static str),
    /// In a named table or file, on a line if that is known.
    Source(String, Option<u32>),
}

impl Fault {
    /// A fault in a named table or file.
    pub fn new(source: impl fmt::Display, line: Option<u32>, message: impl fmt::Display) -> Self {
        Self { place: Place::Source(source.to_string(), line), message: message.to_string() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.place {
            Place::Nowhere | Place::Key(_) => write!(out, "{}", self.message),
            Place::Source(name, None) => write!(out, "{name}: {}", self.message),
            Place::Source(name, Some(line)) => write!(out, "{name}:{line}: {}", self.message),
        }
    }
}

/// A user's text, with control characters spelt out so that they cannot drive a terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    shown
}

/// A user's text for a message: in quotes, and cut short if it is long.
pub(crate) fn quoted(text: impl fmt::Display) -> String {
    let text = text.to_string();
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("\"{}...\"", printable(&text[..end])),
        None => format!("\"{}\"", printable(&text)),
    }
}

/// The first few of a list of labels, for a message.
pub(crate) fn listed(labels: impl IntoIterator<Item: fmt::Display>) -> String {
    let mut labels = labels.into_iter();
    let shown = labels.by_ref().take(8).map(quoted).collect::<Vec<_>>().join(", ");
    match labels.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}
