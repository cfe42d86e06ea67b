//! Sentences that name options, which each front spells in its own way.

use std::fmt::Display;

/// How a front's users write an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// On the command line: `--max-iterations`, `--errors bootstrap`.
    Flags,
    /// In Python: `max_iterations=`, `errors="bootstrap"`.
    Keywords,
    /// In a problem file or a struct: `` `max_iterations` ``, `` `errors = "bootstrap"` ``.
    Keys,
}

/// An option that a message names, perhaps with a value.
#[derive(Clone, Debug, PartialEq)]
pub struct Mention {
    /// The name of its field.
    pub name: &'static str,
    /// Whether the user wrote it in the problem's `[fit]` table, whatever the front.
    pub in_table: bool,
    value: Option<Value>,
}

#[derive(Clone, Debug, PartialEq)]
enum Value {
    Word(String),
    On,
}

/// Names an option by its field, as in `max_iterations`.
pub fn option(name: &'static str) -> Mention {
    Mention { name, in_table: false, value: None }
}

impl Mention {
    /// The option, set to a word.
    pub fn word(self, word: impl Display) -> Self {
        Self { value: Some(Value::Word(word.to_string())), ..self }
    }

    /// The option, which is a switch, turned on.
    pub fn on(self) -> Self {
        Self { value: Some(Value::On), ..self }
    }

    fn spelt(&self, spelling: Spelling) -> String {
        let (name, flag) = (self.name, self.name.replace('_', "-"));
        let (spelling, place) =
            if self.in_table { (Spelling::Keys, " under [fit]") } else { (spelling, "") };
        match (spelling, &self.value) {
            (Spelling::Flags, None | Some(Value::On)) => format!("--{flag}"),
            (Spelling::Flags, Some(Value::Word(word))) => format!("--{flag} {word}"),
            (Spelling::Keywords, None) => format!("{name}="),
            (Spelling::Keywords, Some(Value::On)) => format!("{name}=True"),
            (Spelling::Keywords, Some(Value::Word(word))) => format!("{name}={word:?}"),
            (Spelling::Keys, None) => format!("`{name}`{place}"),
            (Spelling::Keys, Some(Value::On)) => format!("`{name} = true`{place}"),
            (Spelling::Keys, Some(Value::Word(word))) => format!("`{name} = {word:?}`{place}"),
        }
    }
}

/// Text and [mentions](option) of options. Any text converts into one, and [`message!`](crate::message!) joins them.
///
/// It has no `Display`, so that formatting cannot fix a spelling by accident.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message(Vec<Part>);

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Text(String),
    Option(Mention),
}

impl Message {
    /// The sentence, for one front.
    pub fn spelt(&self, spelling: Spelling) -> String {
        let part = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Option(mention) => mention.spelt(spelling),
        };
        self.0.iter().map(part).collect()
    }

    /// The options that it names.
    pub fn mentions_mut(&mut self) -> impl Iterator<Item = &mut Mention> {
        self.0.iter_mut().filter_map(|part| match part {
            Part::Text(_) => None,
            Part::Option(mention) => Some(mention),
        })
    }
}

impl<Text: Display> From<Text> for Message {
    fn from(text: Text) -> Self {
        Self(vec![Part::Text(text.to_string())])
    }
}

impl From<Mention> for Message {
    fn from(mention: Mention) -> Self {
        Self(vec![Part::Option(mention)])
    }
}

impl FromIterator<Message> for Message {
    fn from_iter<Messages: IntoIterator<Item = Self>>(messages: Messages) -> Self {
        Self(messages.into_iter().flat_map(|message| message.0).collect())
    }
}

/// Joins text, numbers, [options](option) and other messages into one [`Message`].
#[macro_export]
macro_rules! message {
    ($($part:expr),+ $(,)?) => {
        <$crate::Message as ::std::iter::FromIterator<_>>::from_iter([
            $($crate::Message::from($part)),+
        ])
    };
}
