//! Option values that can be written in more than one way. A file accepts what a flag does.

use std::{convert::Infallible, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::Value;

use super::Beliefs;
use irl_table::quoted;

/// Declares an option that is a number, or `learn`.
macro_rules! held_or_learned {
    ($(#[$about:meta] $name:ident = $noun:literal;)+) => {$(
        #[$about]
        #[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
        #[serde(try_from = "Value")]
        pub enum $name {
            /// Held at this value.
            Fixed(f64),
            /// Estimated.
            Learn,
        }

        impl $name {
            /// The value, if it is held at one.
            pub fn fixed(self) -> Option<f64> {
                match self {
                    Self::Fixed(value) => Some(value),
                    Self::Learn => None,
                }
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text.parse() {
                    Ok(value) => Ok(Self::Fixed(value)),
                    Err(_) if text == "learn" => Ok(Self::Learn),
                    Err(_) => {
                        Err(format!("the {} is {}; give a number, or learn", $noun, quoted(text)))
                    }
                }
            }
        }

        impl TryFrom<Value> for $name {
            type Error = String;

            fn try_from(value: Value) -> Result<Self, String> {
                as_typed(&value).parse()
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self {
                    Self::Fixed(value) => value.serialize(serializer),
                    Self::Learn => "learn".serialize(serializer),
                }
            }
        }
    )+};
}

held_or_learned! {
    /// How noisy the expert's choices are. To learn it, a held weight or a prior must set the scale.
    Temperature = "temperature";
    /// How much the expert cares for the next step.
    Discount = "discount";
}

impl Temperature {
    /// The temperature unless another is given.
    pub const DEFAULT: f64 = 1.0;
}

/// The episodes that a fit is scored on, and does not see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a file, or a share between 0 and 1")]
pub enum HeldOut {
    /// This share of the demonstrated episodes, drawn by the seed.
    Share(f64),
    /// A table that the caller has read into the problem under this name.
    Table(String),
}

impl FromStr for HeldOut {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.parse().map_or_else(|_| Self::Table(text.into()), Self::Share))
    }
}

/// A Gaussian prior on one weight or on all, in the weights' own units.
#[derive(Clone, Debug, PartialEq)]
pub struct WeightPrior {
    /// The feature. Without one, the prior is on every weight that has none of its own.
    pub name: Option<String>,
    /// The mean.
    pub mean: f64,
    /// The standard deviation.
    pub sd: f64,
}

impl FromStr for WeightPrior {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = text.rsplit_once('=');
        let (mean, sd) = mean_and_sd(named.map_or(text, |(_, numbers)| numbers))?;
        Ok(Self { name: named.map(|(name, _)| name.trim().into()), mean, sd })
    }
}

impl Serialize for WeightPrior {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = self.name.as_ref().map_or(String::new(), |name| format!("{name}="));
        serializer.collect_str(&format_args!("{name}{:?},{:?}", self.mean, self.sd))
    }
}

/// One prior, a list of them as they would be typed, or a table of them by feature.
pub(super) fn weight_priors<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<WeightPrior>, D::Error> {
    let typed: Vec<String> = match Value::deserialize(from)? {
        Value::Null => Vec::new(),
        Value::Object(map) => {
            map.iter().map(|(name, prior)| format!("{name}={}", as_typed(prior))).collect()
        }
        Value::Array(list) if list.iter().all(Value::is_string) => {
            list.iter().map(as_typed).collect()
        }
        one => vec![as_typed(&one)],
    };
    typed.iter().map(|text| text.parse().map_err(D::Error::custom)).collect()
}

/// A value as it would be typed after a flag.
pub(super) fn as_typed(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(values) => values.iter().map(as_typed).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

pub(super) fn weight(text: &str) -> Result<(String, f64), String> {
    text.rsplit_once('=')
        .and_then(|(name, value)| Some((name.trim().into(), value.trim().parse().ok()?)))
        .ok_or_else(|| {
            format!("{} is not a weight; write NAME=VALUE, as in toll=-0.5", quoted(text))
        })
}

pub(super) fn mean_and_sd(text: &str) -> Result<(f64, f64), String> {
    text.split_once(',')
        .and_then(|(mean, sd)| Some((mean.trim().parse().ok()?, sd.trim().parse().ok()?)))
        .ok_or_else(|| format!("{} is not a prior; write MEAN,SD, as in 2,0.5", quoted(text)))
}

pub(super) fn weights<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<(String, f64)>, D::Error> {
    let weights: Result<_, _> = match Value::deserialize(from)? {
        Value::Null => Ok(Vec::new()),
        Value::Object(map) => {
            map.iter().map(|(name, value)| weight(&format!("{name}={value}"))).collect()
        }
        other => as_typed(&other).split_terminator(',').map(weight).collect(),
    };
    weights.map_err(D::Error::custom)
}

pub(super) fn as_map<S: Serializer>(weights: &[(String, f64)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(weights.iter().map(|(name, value)| (name, value)))
}

pub(super) fn prior<'de, D: Deserializer<'de>>(from: D) -> Result<Option<(f64, f64)>, D::Error> {
    let value = Option::<Value>::deserialize(from)?;
    value.map(|value| mean_and_sd(&as_typed(&value)).map_err(D::Error::custom)).transpose()
}

/// Accepts `true` without quotes.
pub(super) fn beliefs<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Beliefs>, D::Error> {
    let word = Option::<Value>::deserialize(from)?.map(|value| Value::String(as_typed(&value)));
    word.map(|word| Beliefs::deserialize(word).map_err(D::Error::custom)).transpose()
}
