//! An expert who remembers: a state for each run of states that can have led to the present one.
//!
//! A run is shorter than `history` at the start of an episode and after a gap. The runs of one
//! state come first, under that state's own index and label. A longer one is labelled `a>b>c`,
//! oldest first. Where an episode ends the past no longer matters, so such a state has no other run.

use std::sync::Arc;

use irl_grad::Features;
use irl_table::{Error, limits, quoted};
use mdp_core::{Dynamics, Mdp, OutcomeModels};
use rustc_hash::FxHashMap;

use crate::{NONE, Problem, Vocabulary, structure::Structure};

/// On a map, a run lies this far from its last state towards its past.
const TOWARDS_PAST: f64 = 0.3;

#[derive(Debug, PartialEq)]
pub(crate) struct History {
    /// The states as the tables have them.
    pub present: Arc<Structure>,
    /// The last state of each run.
    pub last: Vec<u32>,
    /// A run that leads to each one of several states.
    before: Vec<u32>,
}

impl History {
    /// The runs of up to `length` states, and the problem's structure over them.
    pub fn new(present: Arc<Structure>, length: usize) -> Result<(Self, Structure), Error> {
        let Structure { vocabulary, mdp, .. } = &*present;
        check_size(mdp, length)?;
        let mut runs: Vec<Vec<u32>> = (0..mdp.states() as u32).map(|state| vec![state]).collect();
        let (mut known, mut before) = (FxHashMap::default(), vec![NONE; runs.len()]);
        let (mut labels, mut builder) =
            ((*vocabulary.states).clone(), Mdp::builder(mdp.discount()));
        let mut last = Vec::new();
        while let Some(run) = runs.get(last.len()).cloned() {
            let (index, state) = (last.len() as u32, run[run.len() - 1]);
            last.push(state);
            if present.is_destination(state) {
                builder.destination();
                continue;
            } else if mdp.is_terminal(state as usize) {
                builder.terminal();
                continue;
            }
            let mut follow = |&next: &u32| match mdp.is_terminal(next as usize) {
                true => next as usize,
                false => {
                    let longer = [&run[usize::from(run.len() == length)..], &[next]].concat();
                    *known.entry(longer).or_insert_with_key(|longer: &Vec<u32>| {
                        runs.push(longer.clone());
                        before.push(index);
                        runs.len() - 1
                    })
                }
            };
            let successors = |pair| Vec::from_iter(mdp.successors_of(pair).iter().map(&mut follow));
            builder.state(mdp.pairs_of(state as usize).map(successors));
        }
        for (index, run) in runs.iter().enumerate().skip(mdp.states()) {
            let label =
                Vec::from_iter(run.iter().map(|&state| vocabulary.states.get(state as usize)))
                    .join(">");
            if labels.find_or_push(&label) as usize != index {
                let message = format!(
                    "{} would name two states; take > out of the states' labels",
                    quoted(label)
                );
                return Err(Error::in_key("history", message));
            }
        }

        let (mdp, history) = (builder.build()?, Self { present: present.clone(), last, before });
        let dynamics = match &present.dynamics {
            Dynamics::Known(known) => {
                let of_pair = |pair| &known[present.mdp.entries_of(pair)];
                Dynamics::known(&mdp, history.pairs().flat_map(of_pair).copied().collect())?
            }
            Dynamics::Learned(models) => {
                let sizes = Vec::from_iter(models.ranges().map(|outcomes| outcomes.len()));
                let of_pair = |pair| models.model_of(pair).map_or(NONE, |model| model as u32);
                Dynamics::Learned(OutcomeModels::new(
                    &mdp,
                    &sizes,
                    history.pairs().map(of_pair).collect(),
                )?)
            }
        };
        let structure = Structure {
            vocabulary: Vocabulary { states: Arc::new(labels), ..vocabulary.clone() },
            action_of_pair: history.pairs().map(|pair| present.action_of_pair[pair]).collect(),
            outcome_labels: present.outcome_labels.clone(),
            own_next: present.own_next,
            mdp,
            dynamics,
        };
        Ok((history, structure))
    }

    /// The present pair of each pair of the runs.
    fn pairs(&self) -> impl Iterator<Item = usize> {
        self.last.iter().flat_map(|&state| self.present.mdp.pairs_of(state as usize))
    }

    /// The features of each run in `mdp`, which are those of its last state.
    pub fn features(&self, mdp: &Mdp, present: &Features) -> Result<Features, Error> {
        let rows = self
            .pairs()
            .map(|pair| present.row_of(pair).map_or(Features::NO_ROW, |row| row as u32));
        Ok(Features::new(
            mdp,
            rows.collect(),
            present.columns(),
            present.table().unwrap_or_default().into(),
        )?)
    }

    /// Gives each run a position, after those of the states.
    pub fn place(&self, positions: &mut Vec<Option<[f64; 2]>>) {
        for run in positions.len()..self.last.len() {
            let (now, past) =
                (positions[self.last[run] as usize], positions[self.before[run] as usize]);
            let between = |now: [f64; 2]| {
                [0, 1]
                    .map(|axis| now[axis] + TOWARDS_PAST * (past.unwrap_or(now)[axis] - now[axis]))
            };
            positions.push(now.map(between));
        }
    }

    /// The run of `mdp` that follows `run` when it comes to `next`.
    pub fn follow(&self, mdp: &Mdp, run: u32, next: u32) -> Option<u32> {
        let mut successors = mdp.pairs_of(run as usize).flat_map(|pair| mdp.successors_of(pair));
        successors.find(|&&later| self.last[later as usize] == next).copied()
    }
}

/// Counts the runs and their transitions without listing them.
fn check_size(mdp: &Mdp, length: usize) -> Result<(), Error> {
    let entries = |state| mdp.pairs_of(state).map(|pair| mdp.entries_of(pair).len()).sum::<usize>();
    let (mut ending_in, mut size) = (vec![1.0; mdp.states()], 0.0);
    for reached in 1..=length {
        size += ending_in
            .iter()
            .enumerate()
            .map(|(state, runs)| runs * (entries(state) + reached) as f64)
            .sum::<f64>();
        if size > limits::REMEMBERED as f64 {
            let longest = (reached - 1).max(1);
            let message = format!(
                "the history is {length}, past the limit of {longest} for a problem of this size"
            );
            return Err(Error::in_key("history", message));
        }
        let mut longer = vec![0.0; mdp.states()];
        for (state, runs) in ending_in.iter().enumerate() {
            let mut nexts =
                Vec::from_iter(mdp.pairs_of(state).flat_map(|pair| mdp.successors_of(pair)));
            nexts.sort_unstable();
            nexts.dedup();
            nexts.into_iter().for_each(|&next| longer[next as usize] += runs);
        }
        ending_in = longer;
    }
    Ok(())
}

impl Problem {
    /// The states as the tables have them.
    pub(crate) fn present(&self) -> &Structure {
        self.history.as_ref().map_or(&self.structure, |history| &history.present)
    }

    /// The state that the tables give for a state in any period: with a history, the last of its run.
    pub fn present_of(&self, state: usize) -> usize {
        let place = self.place_of(state);
        self.history.as_ref().map_or(place, |history| history.last[place] as usize)
    }

    /// The number of the first [`states`](Self::states) that have no past, and so can start an episode.
    pub fn present_states(&self) -> usize {
        self.present().mdp.states()
    }

    /// Refuses a goal that can be passed through, since it would be several states.
    pub(crate) fn check_goals_have_no_past(
        &self,
        goals: impl IntoIterator<Item = u32>,
    ) -> Result<(), Error> {
        match goals
            .into_iter()
            .find(|&goal| self.history.is_some() && !self.mdp().is_terminal(goal as usize))
        {
            None => Ok(()),
            Some(goal) => Err(Error::in_key(
                "history",
                format!(
                    "a history needs goals without actions, and {} has some; give it a last action \
                     that leads to a goal of its own, or leave out `history`",
                    quoted(self.state_label(goal as usize))
                ),
            )),
        }
    }
}
