//! Text labels and their indices.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Cell, error::quoted, limits};

/// A list of labels that can be searched in constant time.
#[derive(Clone, Debug, Default)]
pub struct Labels {
    text: String,
    ends: Vec<usize>,
    /// One more than the index of the label that spells each small whole number, or 0. Most large
    /// tables number their states, and this spares them the hashing.
    by_number: Vec<u32>,
    by_text: HashTable<u32>,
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
        slice(&self.text, &self.ends, index)
    }

    /// The labels in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The index of a label. Failing an exact match, `3` and `3.0` stand for each other, and
    /// `TRUE` and `FALSE` for `1` and `0`.
    pub fn find(&self, label: &str) -> Option<usize> {
        self.find_cell(Cell::Text(label)).map(|index| index as usize)
    }

    #[inline]
    pub(crate) fn find_cell(&self, cell: Cell) -> Option<u32> {
        self.exact_cell(cell).or_else(|| match cell {
            Cell::Empty => None,
            Cell::Text(text) => self.respelt(text),
            Cell::Number(number) => self.respelt(&number.to_string()),
        })
    }

    /// The index of the label that is another spelling of the same whole number.
    pub(crate) fn respelt(&self, text: &str) -> Option<u32> {
        let is_whole = |text: &str| {
            let digits = text.strip_prefix('-').unwrap_or(text);
            !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
        };
        match text.split_once(['.', ',']) {
            Some((whole, zeros)) if is_whole(whole) && zeros.bytes().all(|byte| byte == b'0') => {
                self.exact(whole)
            }
            // A decimal comma, unless it might separate thousands.
            Some((whole, part)) if is_whole(whole) && part.len() != 3 => {
                self.exact(&format!("{whole}.{part}"))
            }
            None if is_whole(text) => self.exact(&format!("{text}.0")),
            None if text.eq_ignore_ascii_case("true") => self.exact("1"),
            None if text.eq_ignore_ascii_case("false") => self.exact("0"),
            _ => None,
        }
    }

    #[inline]
    fn exact_cell(&self, cell: Cell) -> Option<u32> {
        match cell {
            Cell::Empty => None,
            Cell::Text(text) => self.exact(text),
            Cell::Number(number) => Some(number as usize)
                .filter(|&whole| whole as f64 == number)
                .and_then(|whole| self.numbered(whole))
                .or_else(|| self.exact(&number.to_string())),
        }
    }

    #[inline]
    pub(crate) fn exact(&self, text: &str) -> Option<u32> {
        small_number(text).and_then(|number| self.numbered(number)).or_else(|| {
            let hash = FxBuildHasher.hash_one(text);
            self.by_text.find(hash, |&index| self.get(index as usize) == text).copied()
        })
    }

    #[inline]
    fn numbered(&self, number: usize) -> Option<u32> {
        self.by_number.get(number)?.checked_sub(1)
    }

    /// The index of a cell's label, which is added if it is new. `kind` names it in a refusal.
    #[inline]
    pub(crate) fn intern(&mut self, cell: Cell, kind: &str) -> Result<u32, String> {
        self.exact_cell(cell).map_or_else(|| self.add(cell, kind), Ok)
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
            Cell::Text(text) => Ok(self.push(text)),
            Cell::Number(number) => Ok(self.push(&number.to_string())),
        }
    }

    fn push(&mut self, label: &str) -> u32 {
        let index = self.len() as u32;
        self.text.push_str(label);
        self.ends.push(self.text.len());
        match small_number(label).filter(|&number| number < (1 << 16) + 16 * self.len()) {
            Some(number) => {
                self.by_number.resize(self.by_number.len().max(number + 1), 0);
                self.by_number[number] = index + 1;
            }
            None => {
                let Self { text, ends, by_text, .. } = self;
                let hash = |&index: &u32| FxBuildHasher.hash_one(slice(text, ends, index as usize));
                by_text.insert_unique(hash(&index), index, hash);
            }
        }
        index
    }

    /// The message for a label that is not here, with the nearest one that is.
    pub(crate) fn unknown(&self, kind: &str, label: impl std::fmt::Display) -> String {
        let label = label.to_string();
        if label.is_empty() {
            return format!("the {kind} is empty; fill it in");
        }
        let cure = match nearest(&label, self.iter()) {
            Some(near) => format!("did you mean {}?", quoted(near)),
            None => format!("the problem has {}", crate::error::listed(self.iter())),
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
    let reach = 1 + lower.chars().count() / 3;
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
fn slice<'a>(text: &'a str, ends: &[usize], index: usize) -> &'a str {
    &text[index.checked_sub(1).map_or(0, |before| ends[before])..ends[index]]
}

/// The number that `text` spells in the one usual way, so that `007` stays apart from `7`.
#[inline]
fn small_number(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'0'] => Some(0),
        digits @ [b'1'..=b'9', ..] if digits.len() <= 9 => {
            digits.iter().try_fold(0, |sum, byte| {
                byte.is_ascii_digit().then(|| sum * 10 + usize::from(byte - b'0'))
            })
        }
        _ => None,
    }
}

/// Every label keeps its position, even if it is repeated.
impl<Label: AsRef<str>> FromIterator<Label> for Labels {
    fn from_iter<List: IntoIterator<Item = Label>>(list: List) -> Self {
        let mut labels = Self::default();
        for label in list {
            labels.push(label.as_ref());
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
