//! Users' text, made safe to show.

use std::fmt;

/// A user's text, with control characters spelt out so that they cannot drive a terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            crate::UNDECODED => shown.push(char::REPLACEMENT_CHARACTER),
            _ if letter.is_control() => shown.extend(letter.escape_default()),
            _ => shown.push(letter),
        }
    }
    shown
}

/// A user's text for a message: in quotes, and cut short if it is long.
pub fn quoted(text: impl fmt::Display) -> String {
    let text = text.to_string();
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("\"{}...\"", printable(&text[..end])),
        None => format!("\"{}\"", printable(&text)),
    }
}

/// The first few of a list of labels, for a message.
pub fn listed(labels: impl IntoIterator<Item: fmt::Display>) -> String {
    let mut labels = labels.into_iter();
    let shown = labels.by_ref().take(8).map(quoted).collect::<Vec<_>>().join(", ");
    match labels.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}
