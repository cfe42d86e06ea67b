//! The likelihood of the choices made on the way to one goal, as a function of `z` where they were made.
//!
//! ```text
//! a recorded action      log pi(a | s)
//! an unrecorded action   log sum over a of pi(a | s) P_real(s' | s, a)
//! Fisher information     sum over s of N(s) sum over observations o of p(o | s) dlog p(o | s) dlog p(o | s)'
//! ```

use std::ops::Range;

use irl_dense::Matrix;
use irl_kernels::exp_in_place;
use mdp_core::{Step, random_stream};
use rand::RngExt;

use super::{Context, Group, Partial};
use crate::{Choice, Direction, Error, parameters::add_multiple};

/// A state in which choices were seen.
struct Site {
    steps: Range<usize>,
    /// Its open pairs, as positions in [`Choices::pairs`].
    slots: Range<usize>,
}

pub(super) struct Choices<'a> {
    context: &'a Context<'a>,
    sites: Vec<Site>,
    /// The open pairs of every site. The three lists below are indexed alike.
    pub pairs: Vec<u32>,
    z: Vec<f64>,
    policy: Vec<f64>,
    /// How often each was chosen. An unrecorded choice is shared among the actions that explain it.
    counts: Vec<f64>,
    /// The outcomes that explain unrecorded choices, with their shares.
    outcome_counts: Vec<(usize, f64)>,
    pub log_likelihood: f64,
}

/// One way in which an unrecorded choice can lead to a successor.
struct Way {
    next: u32,
    slot: usize,
    outcome: Option<usize>,
    chance: f64,
}

impl<'a> Choices<'a> {
    pub fn new(
        context: &'a Context<'a>,
        group: &Group,
        z_of: impl Fn(usize) -> f64,
    ) -> Result<Self, Error> {
        let (mut sites, mut pairs, mut z) =
            (Vec::with_capacity(group.visits.len()), Vec::new(), Vec::new());
        for steps in group.visits.iter().cloned() {
            let (first, step) = (pairs.len(), &context.demonstrations.steps()[steps.start]);
            for pair in context.environment.mdp.pairs_of(step.state as usize) {
                let value = z_of(pair);
                if value.is_finite() {
                    pairs.push(pair as u32);
                    z.push(value);
                }
            }
            if pairs.len() == first {
                return Err(Error::unreachable(step));
            }
            sites.push(Site { steps, slots: first..pairs.len() });
        }
        let mut log_policy = vec![0.0; z.len()];
        for Site { slots, .. } in &sites {
            context.policy_map.log_probabilities(
                &z[slots.clone()],
                &context.parameters.policy,
                &mut log_policy[slots.clone()],
            );
        }
        let mut policy = log_policy.clone();
        exp_in_place(&mut policy);
        let mut choices = Self {
            context,
            sites,
            pairs,
            z,
            policy,
            counts: Vec::new(),
            outcome_counts: Vec::new(),
            log_likelihood: 0.0,
        };
        choices.score(&log_policy)?;
        Ok(choices)
    }

    fn score(&mut self, log_policy: &[f64]) -> Result<(), Error> {
        let (mut counts, mut outcome_counts, mut total) =
            (vec![0.0; self.z.len()], Vec::new(), 0.0);
        for site in &self.sites {
            for (_, step, count) in self.seen(site) {
                if let Some(pair) = step.pair {
                    let slot = self.slot(site, pair).ok_or_else(|| Error::unreachable(&step))?;
                    counts[slot] += count;
                    total += count * log_policy[slot];
                    continue;
                }
                // Relative to the likeliest way, so that a very cold policy does not underflow.
                let ways = || self.ways(site).filter(|way| Some(way.next) == step.next);
                let likeliest = ways()
                    .map(|way| log_policy[way.slot])
                    .reduce(f64::max)
                    .ok_or_else(|| Error::unreachable(&step))?;
                let weight = |way: &Way| (log_policy[way.slot] - likeliest).exp() * way.chance;
                let sum: f64 = ways().map(|way| weight(&way)).sum();
                total += count * (likeliest + sum.ln());
                for way in ways() {
                    let share = count * weight(&way) / sum;
                    counts[way.slot] += share;
                    outcome_counts.extend(way.outcome.map(|outcome| (outcome, share)));
                }
            }
        }
        (self.counts, self.outcome_counts, self.log_likelihood) = (counts, outcome_counts, total);
        Ok(())
    }

    /// Replaces the counts by noise whose gradient has about the Fisher matrix as its covariance.
    pub fn randomise(&mut self, seed: u64, stream: u64) {
        let mut rng = random_stream(seed, stream);
        self.outcome_counts.clear();
        for Site { slots, .. } in &self.sites {
            let visits: f64 = self.counts[slots.clone()].iter().sum();
            for slot in slots.clone() {
                self.counts[slot] =
                    (visits * self.policy[slot]).sqrt() * if rng.random() { 1.0 } else { -1.0 };
            }
        }
    }

    /// The slope in each `z`, and the parts of the gradient that do not pass through `z`.
    pub fn slopes(&self) -> (Vec<f64>, Direction) {
        let (mut by_z, mut policy) =
            (vec![0.0; self.z.len()], vec![0.0; self.context.parameters.policy.len()]);
        for site in &self.sites {
            let slots = site.slots.clone();
            self.context.policy_map.gradient(
                self.choice(site),
                &self.counts[slots.clone()],
                &mut by_z[slots],
                &mut policy,
            );
        }
        let mut real =
            vec![
                0.0;
                if self.outcome_counts.is_empty() { 0 } else { self.context.parameters.real.len() }
            ];
        self.outcome_counts.iter().for_each(|&(outcome, count)| real[outcome] += count);
        (by_z, Direction { policy, real, ..Direction::default() })
    }

    /// The Fisher matrix and the scores, given the changes in `z`, indexed `[slot, direction]`.
    pub fn inform(&self, mut changes: Vec<f64>, partial: &mut Partial) {
        let Context { directions, policy_changes, real_changes, .. } = self.context;
        let width = directions.len();
        let (mut unrecorded_rows, mut score) = (Vec::new(), vec![0.0; width]);
        partial.slopes.resize(width, 0.0);
        for site in &self.sites {
            let rows = &mut changes[site.slots.start * width..site.slots.end * width];
            self.context.policy_map.differentiate(self.choice(site), rows, policy_changes);
            let row = |slot: usize| &rows[(slot - site.slots.start) * width..][..width];
            // The probability of a successor, and the slope of its logarithm.
            let marginal = |next: u32, score: &mut [f64]| {
                let ways = || self.ways(site).filter(|way| way.next == next);
                let total: f64 = ways().map(|way| self.policy[way.slot] * way.chance).sum();
                score.fill(0.0);
                for way in ways().filter(|_| total > 0.0) {
                    let share = self.policy[way.slot] * way.chance / total;
                    add_multiple(score, share, row(way.slot));
                    if let Some(outcome) = way.outcome.filter(|_| !real_changes.is_empty()) {
                        add_multiple(score, share, &real_changes[outcome * width..][..width]);
                    }
                }
                total
            };
            let (mut recorded, mut unrecorded) = (0.0, 0.0);
            for (index, step, count) in self.seen(site) {
                if let Some(slot) = step.pair.and_then(|pair| self.slot(site, pair)) {
                    recorded += count;
                    score.copy_from_slice(row(slot));
                } else if let Some(next) = step.next {
                    unrecorded += count;
                    marginal(next, &mut score);
                }
                add_multiple(&mut partial.slopes, count, &score);
                if self.context.keep_scores {
                    partial.scores.push((index, score.clone()));
                }
            }
            if unrecorded > 0.0 {
                let mut successors: Vec<u32> = self.ways(site).map(|way| way.next).collect();
                successors.sort_unstable();
                successors.dedup();
                for next in successors {
                    let scale = (unrecorded * marginal(next, &mut score)).sqrt();
                    unrecorded_rows.extend(score.iter().map(|score| scale * score));
                }
            }
            for (row, probability) in
                rows.chunks_exact_mut(width).zip(&self.policy[site.slots.clone()])
            {
                let scale = (recorded * probability).sqrt();
                row.iter_mut().for_each(|change| *change *= scale);
            }
        }
        changes.append(&mut unrecorded_rows);
        partial.add_fisher(gram_of_rows(&changes, width));
    }

    fn choice(&self, site: &Site) -> Choice<'_> {
        let slots = site.slots.clone();
        Choice {
            z: &self.z[slots.clone()],
            parameters: &self.context.parameters.policy,
            probabilities: &self.policy[slots],
        }
    }

    fn slot(&self, site: &Site, pair: u32) -> Option<usize> {
        self.pairs[site.slots.clone()]
            .binary_search(&pair)
            .ok()
            .map(|offset| site.slots.start + offset)
    }

    /// The index, step and count of each choice seen at a site.
    fn seen(&self, site: &Site) -> impl Iterator<Item = (usize, Step, f64)> {
        let (steps, counts) =
            (self.context.demonstrations.steps(), self.context.demonstrations.step_counts());
        site.steps
            .clone()
            .map(|index| (index, steps[index], counts[index]))
            .filter(|(_, step, count)| step.is_choice() && *count > 0.0)
    }

    fn ways(&self, site: &Site) -> impl Iterator<Item = Way> {
        let ways_of = move |slot| {
            let moves = super::transitions::moves(self.context, self.pairs[slot] as usize);
            moves.map(move |(next, outcome, chance)| Way { next, slot, outcome, chance })
        };
        site.slots.clone().flat_map(ways_of).filter(|way| way.chance > 0.0)
    }
}

/// Halves a large table until its parts are worth a thread each. The split depends on size alone.
fn gram_of_rows(table: &[f64], width: usize) -> Matrix {
    let rows = table.len() / width;
    if rows < 4 * width || rows * width * width < 1 << 23 {
        return irl_dense::gram(irl_dense::rows(table, width));
    }
    let (top, bottom) = table.split_at(rows / 2 * width);
    let (mut sum, other) = rayon::join(|| gram_of_rows(top, width), || gram_of_rows(bottom, width));
    irl_dense::add(&mut sum, other.as_ref());
    sum
}
