//! Text labels and their indices.

use std::{hash::Hasher, ops::Range};

use hashbrown::HashTable;
use rustc_hash::{FxHashMap, FxHasher};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use unicode_normalization::UnicodeNormalization;

use crate::{Cell, limits, listed, quoted, table::check_decoded};

const FEW: u32 = 32;
const OUTLINES: usize = 256;

/// A list of labels that can be searched in constant time.
#[derive(Clone, Debug, Default)]
pub struct Labels {
    text: String,
    ends: Vec<usize>,
    /// One more than the index of the label that spells each small whole number, or 0. Most large
    /// tables number their states, and this spares them the hashing.
    by_number: Vec<u32>,
    /// The index of each whole number that would leave `by_number` too sparse.
    by_far_number: FxHashMap<u32, u32>,
    by_text: HashTable<u32>,
    /// A likely index for each [`outline`], while the labels are few, as actions are.
    by_outline: Vec<u8>,
    /// The index of each whole number that is written with an exponent.
    by_value: FxHashMap<i64, u32>,
}

impl Labels {
    /// The number of labels.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there is no label.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The label at an index.
    #[inline]
    pub fn get(&self, index: usize) -> &str {
        &self.text[span(&self.ends, index)]
    }

    /// The labels in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The index of a label. Failing an exact match, `3`, `3.0` and `3e+00` stand for each other,
    /// `TRUE` and `FALSE` for `1` and `0`, and an accented letter for its other Unicode form.
    pub fn find(&self, label: &str) -> Option<usize> {
        self.find_cell(Cell::Text(label)).map(|index| index as usize)
    }

    /// The index of a cell's label, as [`find`](Self::find) matches it.
    #[inline(always)]
    pub fn find_cell(&self, cell: Cell) -> Option<u32> {
        match (self.exact_cell(cell), cell) {
            (None, Cell::Text(text)) => self.respelt(text),
            (None, Cell::Number(number)) => self.respelt(&number.to_string()),
            (found, _) => found,
        }
    }

    /// The index of the label that is another spelling of the same number or the same letters.
    pub fn respelt(&self, text: &str) -> Option<u32> {
        let is_whole = |text: &str| {
            let digits = text.strip_prefix('-').unwrap_or(text);
            !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
        };
        if !text.is_ascii() {
            let [composed, decomposed]: [String; 2] = [text.nfc().collect(), text.nfd().collect()];
            return self.exact(&composed).or_else(|| self.exact(&decomposed));
        }
        if let Some(whole) = scientific_whole(text) {
            let plain = whole.to_string();
            return self.exact(&plain).or_else(|| self.respelt(&plain));
        }
        let with_exponent = || self.by_value.get(&text.parse().ok()?).copied();
        match text.split_once(['.', ',']) {
            // The mark might separate thousands.
            Some((whole, part))
                if part.len() == 3 && self.exact(&[whole, part].concat()).is_some() =>
            {
                None
            }
            Some((whole, zeros)) if is_whole(whole) && zeros.bytes().all(|byte| byte == b'0') => {
                self.exact(whole)
            }
            Some((whole, part)) if is_whole(whole) => self.exact(&format!("{whole}.{part}")),
            None if is_whole(text) => self.exact(&format!("{text}.0")).or_else(with_exponent),
            None if text.eq_ignore_ascii_case("true") => self.exact("1"),
            None if text.eq_ignore_ascii_case("false") => self.exact("0"),
            _ => None,
        }
    }

    #[inline(always)]
    fn exact_cell(&self, cell: Cell) -> Option<u32> {
        match cell {
            Cell::Empty => None,
            Cell::Text(text) => self.exact(text),
            Cell::Number(number) => match small_whole(number) {
                Some(whole) => self.numbered(whole),
                None => self.exact(&number.to_string()),
            },
        }
    }

    #[inline(always)]
    fn exact(&self, text: &str) -> Option<u32> {
        if let Some(number) = small_number(text) {
            return self.numbered(number);
        }
        let is_it = |&index: &u32| {
            &self.text.as_bytes()[span(&self.ends, index as usize)] == text.as_bytes()
        };
        if let Some(&likely) = self.by_outline.get(outline(text))
            && is_it(&likely.into())
        {
            return Some(likely.into());
        }
        self.by_text.find(hash(text), is_it).copied()
    }

    #[inline(always)]
    pub(crate) fn numbered(&self, number: u32) -> Option<u32> {
        match self.by_number.get(number as usize) {
            Some(&place @ 1..) => Some(place - 1),
            _ => self.by_far_number.get(&number).copied(),
        }
    }

    /// The index of a cell's label, which is added if it is new. `kind` names it in a refusal.
    #[inline(always)]
    pub fn intern(&mut self, cell: Cell, kind: &str) -> Result<u32, String> {
        match self.exact_cell(cell) {
            Some(index) => Ok(index),
            None => self.add(cell, kind),
        }
    }

    fn add(&mut self, cell: Cell, kind: &str) -> Result<u32, String> {
        match cell {
            _ if self.len() >= limits::STATES => {
                Err(format!("more than the limit of {} different {kind} labels", limits::STATES))
            }
            Cell::Empty => Err(format!("the {kind} is empty; fill it in on every row")),
            Cell::Text(text) if text.len() > limits::LABEL_BYTES => Err(format!(
                "the {kind} {} is longer than the limit of {} bytes; shorten it",
                quoted(text),
                limits::LABEL_BYTES
            )),
            Cell::Text(text) => check_decoded(text).map(|()| self.push(text)),
            Cell::Number(number) => Ok(self.push(&match small_whole(number) {
                Some(whole) => whole.to_string(),
                None => number.to_string(),
            })),
        }
    }

    /// The index of a label, which is added if it is new.
    pub fn find_or_push(&mut self, label: &str) -> u32 {
        self.exact(label).unwrap_or_else(|| self.push(label))
    }

    /// Adds a label that searches will not find.
    fn append(&mut self, label: &str) -> u32 {
        self.text.push_str(label);
        self.ends.push(self.text.len());
        self.len() as u32 - 1
    }

    /// Adds a new label.
    fn push(&mut self, label: &str) -> u32 {
        let index = self.append(label);
        match small_number(label) {
            Some(number) if (number as usize) < (1 << 16) + 16 * self.len() => {
                self.by_number.resize(self.by_number.len().max(number as usize + 1), 0);
                self.by_number[number as usize] = index + 1;
            }
            Some(number) => _ = self.by_far_number.insert(number, index),
            None => {
                if let Some(whole) = scientific_whole(label) {
                    self.by_value.entry(whole).or_insert(index);
                }
                if index < FEW {
                    self.by_outline.resize(OUTLINES, index as u8);
                    self.by_outline[outline(label)] = index as u8;
                } else {
                    self.by_outline.clear();
                }
                let Self { text, ends, by_text, .. } = self;
                by_text.insert_unique(hash(label), index, |&index| {
                    hash(&text[span(ends, index as usize)])
                });
            }
        }
        index
    }

    /// The message for a label that is not here, with the nearest one that is.
    pub fn unknown(&self, kind: &str, label: impl std::fmt::Display) -> String {
        let label = label.to_string();
        if label.is_empty() {
            return format!("the {kind} is empty; fill it in");
        }
        if let Err(message) = check_decoded(&label) {
            return message;
        }
        let cure = match nearest(&label, self.iter()) {
            Some(near) => format!("did you mean {}?", quoted(near)),
            None => format!("the problem has {}", listed(self.iter())),
        };
        format!("there is no {kind} {}; {cure}", quoted(label))
    }
}

/// The candidate that `word` is most likely a slip for, if any is close.
pub(crate) fn nearest<'a>(
    word: &str,
    candidates: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    // Bounds the time of a refusal among very many or very long labels.
    let mut budget = 20_000_000_usize;
    let lower = word.to_lowercase();
    let reach = (lower.chars().count() + 1) / 3;
    candidates
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= 2 * reach)
        .take_while(|candidate| {
            budget = budget.saturating_sub(50 + candidate.len() * word.len());
            budget > 0
        })
        .map(|candidate| (strsim::osa_distance(&lower, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= reach)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

#[inline]
fn span(ends: &[usize], index: usize) -> Range<usize> {
    index.checked_sub(1).map_or(0, |before| ends[before])..ends[index]
}

/// A hash of the length and the ends alone. A whole hash branches on the length, which no processor
/// can predict from row to row.
#[inline(always)]
fn outline(text: &str) -> usize {
    let end = |byte: Option<&u8>| usize::from(byte.copied().unwrap_or(0));
    (31 * end(text.as_bytes().first()) + 7 * text.len() + end(text.as_bytes().last())) % OUTLINES
}

#[inline(always)]
fn hash(text: &str) -> u64 {
    let mut hasher = FxHasher::default();
    hasher.write(text.as_bytes());
    hasher.finish()
}

/// The number that `text` spells in the one usual way, so that `007` stays apart from `7`.
#[inline(always)]
pub(crate) fn small_number(text: &str) -> Option<u32> {
    match text.as_bytes() {
        [b'0'] => Some(0),
        digits @ [b'1'..=b'9', ..] if digits.len() <= 9 => {
            digits.iter().try_fold(0, |sum, byte| {
                byte.is_ascii_digit().then(|| sum * 10 + u32::from(byte - b'0'))
            })
        }
        _ => None,
    }
}

/// The whole number that R writes as `1e+05`, or NumPy as `3.000e+00`. Without the sign, as in
/// `12e3`, the text is more likely a code.
fn scientific_whole(text: &str) -> Option<i64> {
    let [.., b'e' | b'E', b'+', _, _] = text.as_bytes() else { return None };
    let number: f64 = text.replace(',', ".").parse().ok()?;
    (number.fract() == 0.0 && number.abs() < 9e15).then_some(number as i64)
}

/// The number, if it is one that [`small_number`] reads.
#[inline(always)]
fn small_whole(number: f64) -> Option<u32> {
    Some(number as u32).filter(|&whole| f64::from(whole) == number && whole < 1_000_000_000)
}

/// Every label keeps its position, even if it is repeated. A search finds the first.
impl<Label: AsRef<str>> FromIterator<Label> for Labels {
    fn from_iter<List: IntoIterator<Item = Label>>(list: List) -> Self {
        let mut labels = Self::default();
        for label in list {
            let label = label.as_ref();
            if labels.exact(label).is_some() {
                labels.append(label)
            } else {
                labels.push(label)
            };
        }
        labels
    }
}

impl PartialEq for Labels {
    fn eq(&self, other: &Self) -> bool {
        self.ends == other.ends && self.text == other.text
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::<String>::deserialize(deserializer)?.into_iter().collect())
    }
}
