//! Each episode's log-likelihood, for people and for programs.

use serde::Serialize;

use super::{aligned, counted, json::Lazy, summary::IN_JSON};
use crate::{LogLikelihood, Prediction};

impl Prediction<'_> {
    /// The log-likelihood of the first episodes.
    pub fn summary(&self) -> String {
        let row = |(label, parts): (&str, LogLikelihood)| {
            vec![label.into(), format!("{:.3}", parts.choices), format!("{:.3}", parts.transitions)]
        };
        let (labels, header) = (self.episodes.labels, ["episode", "choices", "transitions"]);
        let table = aligned(&header, 1, labels.iter().zip(self.by_episode()).map(row), IN_JSON);
        format!("the log-likelihood of {}\n\n{table}", counted(labels.len(), "episode"))
    }

    /// The log-likelihood of every episode, by label.
    pub fn json(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Parts {
            choices: f64,
            transitions: f64,
        }
        let parts = |LogLikelihood { choices, transitions }| Parts { choices, transitions };
        let episodes =
            move || self.episodes.labels.iter().zip(self.by_episode().into_iter().map(parts));
        Lazy(move || std::iter::once(("episodes", Lazy(episodes))))
    }
}
