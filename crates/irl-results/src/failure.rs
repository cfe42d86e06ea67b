//! Why a fit stopped short of an optimum.

use std::fmt;

use irl_table::{Message, Spelling, listed, message, option, printable};
use serde::{Deserialize, Serialize};

/// Why a fit stopped short of an optimum.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Failure {
    /// The gradient promises a gain that no step delivers.
    Stalled,
    /// The likelihood rises towards rewards that have no finite value.
    AtEdge,
    /// The best point found explains the choices worse than a uniform choice does.
    WorseThanUniform,
    /// The draws from the posterior cannot be trusted.
    Unmixed,
    /// The iteration limit came first.
    OutOfIterations,
    /// The objective rises for ever, along no one parameter.
    NoMaximum,
    /// The likelihood rises for ever with the temperature.
    TemperatureRunsAway,
    /// The likelihood rises for ever along some weights.
    WeightsRunAway(Runaways),
    /// A cause in the words of another version, from a model file.
    Worded(String),
}

/// The features along whose weights the likelihood rises for ever.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Runaways {
    /// Towards plus infinity.
    pub rising: Vec<String>,
    /// Towards minus infinity.
    pub falling: Vec<String>,
}

impl Failure {
    /// The cause and any cure, with options as one front spells them.
    pub fn spelt(&self, spelling: Spelling) -> String {
        printable(&self.message().spelt(spelling))
    }

    pub(crate) fn message(&self) -> Message {
        match self {
            Self::Stalled => message![
                "stalled: no step improves the fit, although it is not at a maximum. Rounding \
                 hides the gain, as when a discount near 1 or a vast feature makes the values \
                 huge; lower the discount, or remove the outlying values"
            ],
            Self::AtEdge => message![
                "stalled at the edge of finite values: the data favour rewards under which going \
                 round for ever pays better than ending. Lower the discount, or add episodes that \
                 reach their end"
            ],
            Self::WorseThanUniform => message![
                "the best fit found explains the choices worse than choosing at random does; add \
                 features, lower the discount, or try more ",
                option("starts")
            ],
            Self::Unmixed => message![
                "the chains did not mix, so the draws cannot be trusted; ask for more ",
                option("draws"),
                ", or narrow the prior"
            ],
            Self::OutOfIterations => "still improving at the iteration limit".into(),
            Self::NoMaximum => "no finite maximum exists".into(),
            Self::TemperatureRunsAway => message![
                "there is no finite maximum: the temperature runs away; check the sign of the \
                 held weights, or give ",
                option("temperature_prior")
            ],
            Self::WeightsRunAway(runaways) => message![
                format!("there is no finite maximum: {runaways}; use the default prior, "),
                "hold the weight with ",
                option("fix"),
                ", or add data"
            ],
            Self::Worded(text) => text.into(),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.spelt(Spelling::Keys))
    }
}

impl fmt::Display for Runaways {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ways: Vec<String> = [(&self.rising, "rises"), (&self.falling, "falls")]
            .into_iter()
            .filter(|(features, _)| !features.is_empty())
            .map(|(features, way)| format!("the weight of {} {way}", listed(features)))
            .collect();
        write!(out, "the likelihood grows for ever as {}", ways.join(" and "))
    }
}
