//! Demonstrations as labelled episodes, row by row.

use std::sync::Arc;

use irl_table::{Column, Error, Labels};
use mdp_core::Demonstrations;

use crate::{Observed, Problem};

/// Demonstrations that were kept as episodes, with the label of each.
#[derive(Clone, Copy, Debug)]
pub struct Episodes<'a> {
    /// The steps.
    pub demonstrations: &'a Demonstrations,
    /// A label for each of their episodes in turn.
    pub labels: &'a Arc<Labels>,
}

/// One step of one episode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    /// Its episode.
    pub episode: usize,
    /// The number of rows before it there.
    pub position: usize,
    /// Its index among the distinct [steps](Demonstrations::steps).
    pub step: usize,
    /// How many times it counts.
    pub weight: f64,
}

impl<'a> Episodes<'a> {
    /// The rows of each episode in turn.
    pub fn rows(self) -> impl Iterator<Item = Row> + 'a {
        let episodes = self.demonstrations.weighted_episodes().into_iter().flatten();
        episodes.enumerate().flat_map(|(episode, rows)| {
            rows.enumerate().map(move |(position, (step, weight))| Row {
                episode,
                position,
                step,
                weight,
            })
        })
    }

    /// The labels of some episodes as a column, which holds numbers if the labels are all counts.
    pub fn column(self, episodes: Vec<u32>) -> Column {
        let count =
            |label: &str| label.parse().ok().filter(|count: &u32| count.to_string() == label);
        match self.labels.iter().map(count).collect::<Option<Vec<u32>>>() {
            Some(counts) => {
                Column::Indices(episodes.iter().map(|&at| counts[at as usize]).collect())
            }
            None => Column::Coded(self.labels.clone(), episodes),
        }
    }
}

impl Observed {
    pub(crate) fn episodes(&self) -> Result<Episodes<'_>, Error> {
        let counted =
            || Error::input("the demonstrations were only counted; read them as episodes");
        self.steps
            .episodes()
            .map(|_| Episodes { demonstrations: &self.steps, labels: &self.labels })
            .ok_or_else(counted)
    }
}

/// The labels of the episodes that are `kept`. Without an episode column, they are numbers.
pub(crate) fn kept_labels(all: Labels, kept: &[bool]) -> Arc<Labels> {
    if all.len() == kept.len() && !kept.contains(&false) {
        return Arc::new(all);
    }
    let has_column = all.len() >= kept.len();
    let label = |at: usize| if has_column { all.get(at).to_owned() } else { at.to_string() };
    Arc::new((0..kept.len()).filter(|&at| kept[at]).map(label).collect())
}

impl Problem {
    /// The held-out demonstrations or, if there are none, the main ones, as labelled episodes.
    pub fn scored_episodes(&self) -> Result<Episodes<'_>, Error> {
        let nothing = || Error::input("there is nothing to score; give demonstrations");
        self.observed().last().ok_or_else(nothing)?.episodes()
    }
}
