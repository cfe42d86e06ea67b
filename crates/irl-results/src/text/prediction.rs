//! Each episode's log-likelihood, for people and for programs.

use serde::Serialize;

use super::{aligned, counted, json::Lazy, summary::IN_JSON};
use crate::{LogLikelihood, Prediction};

impl Prediction<'_> {
    /// The log-likelihood of the first episodes.
    pub fn summary(&self) -> String {
        let row = |((label, parts), types): ((&str, LogLikelihood), Vec<f64>)| {
            let numbers = [parts.choices, parts.transitions].into_iter().chain(types);
            [label.into()].into_iter().chain(numbers.map(|number| format!("{number:.3}"))).collect()
        };
        let types = Vec::from_iter((1..=self.types()).map(|number| format!("type {number}")));
        let (labels, mut header) =
            (self.episodes.labels, vec!["episode", "choices", "transitions"]);
        header.extend(types.iter().map(String::as_str));
        let table = aligned(
            &header,
            1,
            labels.iter().zip(self.by_episode()).zip(self.types_by_episode()).map(row),
            IN_JSON,
        );
        format!("the log-likelihood of {}\n\n{table}", counted(labels.len(), "episode"))
    }

    /// The log-likelihood of every episode, by label.
    pub fn json(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Parts {
            choices: f64,
            transitions: f64,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            types: Vec<f64>,
        }
        let parts =
            |(LogLikelihood { choices, transitions }, types)| Parts { choices, transitions, types };
        let episodes = move || {
            self.episodes
                .labels
                .iter()
                .zip(self.by_episode().into_iter().zip(self.types_by_episode()).map(parts))
        };
        Lazy(move || std::iter::once(("episodes", Lazy(episodes))))
    }
}
