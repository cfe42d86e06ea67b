//! Modified policy iteration for the max backup: choose the greedy policy, then sweep it a few times.
//!
//! The rounds stop when they no longer pay, and Newton's method goes on.

use super::{
    bellman::{Bellman, Change, NO_CHOICE, highest},
    fronts,
    rows::Rows,
};
use crate::{Work, threads::in_blocks, workspace::Buffer};

/// Rounds that may pass without halving the residual.
const PATIENCE: usize = 8;
const MOST_SWEEPS: usize = 12;
/// With this many entries to a state, it pays to ask first whether a pair could be the best.
const MANY_ENTRIES: usize = 64;

/// Rounds of choosing and sweeping, which resume where they left off.
pub(super) struct Sweeper<'a> {
    bellman: Bellman<'a>,
    rows: Rows<'a>,
    choices: Vec<u32>,
    spare: Buffer<f64>,
    record: f64,
    rounds_since_record: usize,
}

impl<'a> Sweeper<'a> {
    /// With an `order`, sweeps update in place.
    pub fn new(bellman: Bellman<'a>, order: Option<Vec<u32>>) -> Self {
        let states = bellman.mdp.states();
        Self {
            bellman,
            rows: Rows::new(bellman, order),
            choices: vec![NO_CHOICE; states],
            spare: bellman.mdp.workspace().filled(0.0, states),
            record: f64::INFINITY,
            rounds_since_record: 0,
        }
    }

    /// Improves `values` until their residual is probably below `target`. Returns `false` if it
    /// stopped falling first.
    pub fn improve(&mut self, values: &mut Vec<f64>, target: f64, work: &mut Work) -> bool {
        let mdp = self.bellman.mdp;
        // Whatever skipping misses, the full backup that follows will find.
        let may_skip = self.record == f64::INFINITY && mdp.entries() > MANY_ENTRIES * mdp.states();
        loop {
            let change = self.choose(values, may_skip);
            let residual = self.rows.measure(change);
            work.backups += 1;
            self.rounds_since_record += 1;
            if residual < self.record / 2.0 {
                (self.record, self.rounds_since_record) = (residual, 0);
            }
            if residual <= target || self.rounds_since_record >= PATIENCE {
                return self.rounds_since_record < PATIENCE;
            }
            if self.rows.in_place() {
                self.follow_fronts(values, target);
            }
            let switched = self.rows.adopt(&self.choices);
            // While choices still change, an exact evaluation would be wasted.
            let (enough, most) = match switched {
                0 => (target / 2.0, 10 * MOST_SWEEPS),
                _ => ((residual * 0.05).max(target / 2.0), MOST_SWEEPS),
            };
            let mut changes = vec![residual];
            let mut is_done = false;
            self.rows.sweep(values, &mut self.spare, |change| {
                let (sweeps, last) = (changes.len(), changes[changes.len() - 1]);
                let is_slow = sweeps > MOST_SWEEPS && change > changes[sweeps - MOST_SWEEPS] / 4.0;
                let is_growing = sweeps > 1 && change > 4.0 * changes[1];
                // The residual that is left is what the next sweep would change.
                is_done = change * (change / last).min(1.0) <= enough;
                changes.push(change);
                !(is_done || is_slow || is_growing || sweeps == most)
            });
            work.policy_sweeps += changes.len() - 1;
            tracing::trace!(residual, switched, sweeps = changes.len() - 1, "policy round");
            if switched == 0 {
                return is_done;
            }
        }
    }

    /// Backs up `values`, and notes the best pair of each state. If `skipping`, a pair is passed
    /// over when it would not be the best even with the brightest future of any current choice.
    fn choose(&mut self, values: &mut Vec<f64>, skipping: bool) -> Change {
        let (bellman, rewards) = (self.bellman, self.bellman.task.rewards);
        let future = |(value, &pair): (&f64, &u32)| Some(value - rewards.get(pair as usize)?);
        let brightest = skipping
            .then(|| values.iter().zip(&self.choices).filter_map(future).reduce(f64::max))
            .flatten();
        // A cold start has no future to add, which saves reading the transitions.
        let is_cold = values.iter().all(|&value| value == 0.0);
        let work = if is_cold { bellman.mdp.pairs() } else { bellman.mdp.entries() };
        let outputs = (&mut self.spare[..], &mut self.choices[..]);
        let change = in_blocks(0..values.len(), work, outputs, &|states, (next, choices)| {
            let (mut change, mut hopeful) = (Change::NONE, Vec::new());
            for ((next, choice), state) in next.iter_mut().zip(choices).zip(states) {
                let pairs = bellman.mdp.pairs_of(state);
                (*choice, *next) = match brightest {
                    _ if is_cold => highest(pairs, |pair| rewards[pair]),
                    None => bellman.best(pairs, values),
                    Some(future) => {
                        hopeful.resize(hopeful.len().max(pairs.len()), 0);
                        let (mut count, needed) = (0, values[state] - future);
                        for (pair, &reward) in pairs.clone().zip(&rewards[pairs]) {
                            // Written always, and kept if it has a chance, as a branch would mispredict.
                            hopeful[count] = pair;
                            count += usize::from((reward >= needed) | (pair as u32 == *choice));
                        }
                        bellman.best(hopeful[..count].iter().copied(), values)
                    }
                };
                change.include(values[state], *next);
            }
            change
        });
        std::mem::swap(values, &mut *self.spare);
        change
    }

    /// Lets each change of choice persuade the states upstream of it.
    fn follow_fronts(&mut self, values: &mut [f64], notable: f64) {
        let Self { bellman, rows, choices, .. } = self;
        let news: Vec<usize> =
            (0..choices.len()).filter(|&state| choices[state] != rows.chosen[state]).collect();
        // A choice is often worth changing only once the values just behind the front have caught up.
        const WAKE: usize = 3;
        fronts::follow(bellman.mdp, news.into_iter(), WAKE, |state| {
            let (choice, value) = bellman.best(bellman.mdp.pairs_of(state), values);
            let rise = value - std::mem::replace(&mut values[state], value);
            let has_switched = std::mem::replace(&mut choices[state], choice) != choice;
            (rise > notable).then_some(has_switched)
        });
    }
}
