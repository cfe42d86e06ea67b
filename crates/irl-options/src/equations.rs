//! Lists such as `fee=fee/2, wear=max(wear, 1)`.

use std::str::FromStr;

use irl_table::quoted;
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use serde_json::Value;

use crate::values::{as_typed, weight};

/// The two sides of each of some equations, as text: a name and a formula, or two formulas.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Equations(pub Vec<(String, String)>);

impl Equations {
    /// The sides of every equation in some lists.
    pub fn all(lists: &[Self]) -> impl Iterator<Item = &(String, String)> {
        lists.iter().flat_map(|list| &list.0)
    }
}

impl FromStr for Equations {
    type Err = String;

    /// Commas part the equations, but for those in brackets or braces.
    fn from_str(text: &str) -> Result<Self, String> {
        let (mut all, mut pending, mut depth) = (Vec::new(), String::new(), 0);
        for piece in text.split_terminator(',') {
            // A name that is given a plain number may hold any sign.
            if let Some((name, number)) = weight(piece).ok().filter(|_| pending.is_empty())
                && !piece.contains("==")
            {
                all.push((name, format!("{number:?}")));
                continue;
            }
            pending += piece;
            depth += piece.matches(['(', '{']).count() as isize
                - piece.matches([')', '}']).count() as isize;
            if depth > 0 {
                pending.push(',');
            } else {
                all.push(sides(&std::mem::take(&mut pending))?);
                depth = 0;
            }
        }
        all.extend(pending.strip_suffix(',').map(sides).transpose()?);
        Ok(Self(all))
    }
}

/// Parts an equation at its first `=` that is no part of a comparison, or else at `==`.
fn sides(text: &str) -> Result<(String, String), String> {
    let is_alone = |&at: &usize| {
        !text[..at].ends_with(['<', '>', '!', '=']) && !text[at + 1..].starts_with('=')
    };
    let alone = text.match_indices('=').map(|(at, _)| at).find(is_alone);
    let parts = alone.map(|at| (&text[..at], &text[at + 1..])).or_else(|| text.split_once("=="));
    let refusal = || {
        format!("{} has no =; write NAME=VALUE, as in toll=-0.5 or ratio=time/toll", quoted(text))
    };
    parts.map(|(left, right)| (left.trim().into(), right.trim().into())).ok_or_else(refusal)
}

/// Text as it would be typed, a table by name, or a list of those or of pairs.
pub(super) fn lists<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Equations>, D::Error> {
    let list = |value: &Value| match value {
        Value::Object(map) => {
            Ok(Equations(map.iter().map(|(name, side)| (name.clone(), as_typed(side))).collect()))
        }
        Value::Array(_) => {
            Vec::deserialize(value).map(Equations).map_err(|error| error.to_string())
        }
        other => as_typed(other).parse(),
    };
    let lists = match Value::deserialize(from)? {
        Value::Null => Ok(Vec::new()),
        Value::Array(values) => values.iter().map(list).collect(),
        one => list(&one).map(|list| vec![list]),
    };
    lists.map_err(D::Error::custom)
}
