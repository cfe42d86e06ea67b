//! The options that only `gpirl` has, and the questions that a posterior answers.

use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use serde_json::Value;

use super::values::as_typed;

/// What is asked of a posterior.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct PosteriorOptions {
    /// Also give one reward less another: two states or, with features by action, STATE,ACTION,STATE,ACTION
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "STATE,STATE", value_delimiter = ',', allow_hyphen_values = true)
    )]
    #[serde(deserialize_with = "labels")]
    pub contrast: Vec<String>,
    /// Also give this many joint samples of the rewards
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub samples: Option<usize>,
    /// The chance that an interval holds an action's probability (default: 0.9)
    #[cfg_attr(feature = "clap", arg(long, value_name = "P"))]
    pub level: Option<f64>,
    /// The policies drawn for those intervals (default: 200, and down to 40 on large problems)
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub draws: Option<usize>,
    /// The state to head for (default: the most frequent goal, on a problem with goals)
    #[cfg_attr(feature = "clap", arg(long, value_name = "STATE", allow_negative_numbers = true))]
    pub goal: Option<String>,
    /// The seed of the samples and the draws
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub seed: Option<u64>,
}

/// A list, or its items with commas between them.
pub(super) fn labels<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    Ok(match Value::deserialize(from)? {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().map(as_typed).collect(),
        other => as_typed(&other).split_terminator(',').map(String::from).collect(),
    })
}

pub(super) fn numbers<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<f64>, D::Error> {
    let number = |text: &String| {
        let fault = |_| D::Error::custom(format!("{} is not a number", irl_table::quoted(text)));
        text.trim().parse().map_err(fault)
    };
    labels(from)?.iter().map(number).collect()
}
