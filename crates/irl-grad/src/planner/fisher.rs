//! The Fisher matrix of the choices along some directions, and each step's scores.
//!
//! ```text
//! sum over s of N(s) sum over observations o of p(o | s) dlog p(o | s) dlog p(o | s)'
//! ```
//!
//! An observation is an action or, where that was not recorded, a successor. Where a factored
//! model has too many successors to list, those that were seen stand for them.

use irl_dense::{Matrix, add_multiple};
use irl_kernels::LANES;
use rayon::prelude::*;

use super::{
    Information, LogLikelihood,
    choices::{Choices, Site},
    goals::Sum,
    transitions::explain,
};
use crate::{Perturbation, Primitives};

/// Directions, laid out for the solves.
#[derive(Clone)]
pub(super) struct Tangents {
    pub count: usize,
    /// What moves `z`, in blocks of [`LANES`] directions.
    pub blocks: Vec<Perturbation>,
    /// Indexed `[parameter, direction]`.
    policy: Vec<f64>,
    /// Of the real probabilities, indexed `[outcome, direction]`. Empty if none moves.
    pub real: Vec<f64>,
    pub keep_scores: bool,
}

/// What some steps know about the directions.
#[derive(Default)]
pub(super) struct Contribution {
    pub log_likelihood: f64,
    pub fisher: Option<Matrix>,
    pub slopes: Vec<f64>,
    /// The index and the slopes of each step, if they are kept.
    pub scores: Vec<(usize, Vec<f64>)>,
}

impl Tangents {
    pub fn new(
        at: &Primitives,
        count: usize,
        direction: &(dyn Fn(usize) -> Primitives + Sync),
        keep_scores: bool,
    ) -> Self {
        let block = |block: usize| {
            let directions: Vec<_> = (block * LANES..count).take(LANES).map(direction).collect();
            let change = Perturbation::new(at, &directions);
            (change, directions.into_iter().map(|each| (each.policy, each.real)).collect())
        };
        let (blocks, rest): (Vec<_>, Vec<Vec<_>>) =
            (0..count.div_ceil(LANES)).into_par_iter().map(block).unzip();
        let (policy, real): (Vec<_>, Vec<_>) = rest.into_iter().flatten().unzip();
        let outcomes = real.iter().map(Vec::len).max().unwrap_or(0);
        let (policy, real) = (as_rows(at.policy.len(), &policy), as_rows(outcomes, &real));
        Self { count, blocks, policy, real, keep_scores }
    }

    /// The changes in the real probability of an outcome, unless none moves.
    pub fn real_change(&self, outcome: usize) -> &[f64] {
        self.real.get(outcome * self.count..(outcome + 1) * self.count).unwrap_or_default()
    }

    /// The changes in the logarithm of a place's scale.
    fn scale_changes(&self, place: usize) -> Vec<f64> {
        self.blocks.iter().flat_map(|block| block.scale(place)).take(self.count).collect()
    }

    /// Turns a site's changes in `z` into those in `log pi`.
    #[inline]
    pub fn differentiate(&self, choices: &Choices, site: &Site, rows: &mut [f64]) {
        if !choices.call.at.scales.is_empty() {
            let (place, scale) = site.scale(choices.call);
            scale.push_forward(choices.choice(site).z, rows, &self.scale_changes(place));
        }
        choices.call.expert.policy_map.differentiate(choices.choice(site), rows, &self.policy);
    }

    pub fn information(
        &self,
        steps: usize,
        choices: Contribution,
        transitions: Contribution,
    ) -> Information {
        let (count, mut slopes) = (self.count, vec![0.0; self.count]);
        let log_likelihood = LogLikelihood {
            choices: choices.log_likelihood,
            transitions: transitions.log_likelihood,
        };
        let [(choices, choice_scores), (transitions, transition_scores)] = [choices, transitions]
            .map(|part| {
                add_multiple(&mut slopes, 1.0, &part.slopes);
                let mut scores = vec![0.0; if self.keep_scores { steps * count } else { 0 }];
                for (step, score) in part.scores {
                    scores[step * count..][..count].copy_from_slice(&score);
                }
                (part.fisher.unwrap_or_else(|| Matrix::zeros(count, count)), scores)
            });
        Information {
            log_likelihood,
            choices,
            transitions,
            slopes,
            choice_scores,
            transition_scores,
        }
    }
}

/// A table indexed `[row, column]`, from its columns. An empty column is zero.
fn as_rows(rows: usize, columns: &[Vec<f64>]) -> Vec<f64> {
    let row = |row| columns.iter().map(move |column| column.get(row).copied().unwrap_or(0.0));
    (0..rows).flat_map(row).collect()
}

impl Sum for Contribution {
    fn add(&mut self, mut later: Self) {
        self.log_likelihood += later.log_likelihood;
        match (&mut self.fisher, later.fisher) {
            (Some(sum), Some(term)) => irl_dense::add(sum, term.as_ref()),
            (sum, term) => *sum = sum.take().or(term),
        }
        self.slopes.resize(self.slopes.len().max(later.slopes.len()), 0.0);
        add_multiple(&mut self.slopes, 1.0, &later.slopes);
        self.scores.append(&mut later.scores);
    }
}

/// The contribution of some goals' choices, given each goal's changes in `z`, indexed `[slot, direction]`.
pub(super) fn of_choices(
    choices: &[Choices],
    changes: Vec<Vec<f64>>,
    tangents: &Tangents,
) -> Contribution {
    let (width, mut sum) = (tangents.count, Contribution::default());
    for (choices, mut changes) in choices.iter().zip(changes) {
        let (log_likelihood, slopes) = (choices.log_likelihood, vec![0.0; width]);
        let mut contribution = Contribution { log_likelihood, slopes, ..Contribution::default() };
        let mut unrecorded_rows = Vec::new();
        for site in &choices.sites {
            let rows = &mut changes[site.slots.start * width..site.slots.end * width];
            tangents.differentiate(choices, site, rows);
            let recorded = Scores { choices, site, rows, tangents }
                .record(&mut contribution, &mut unrecorded_rows);
            for (row, probability) in
                rows.chunks_exact_mut(width).zip(&choices.policy[site.slots.clone()])
            {
                let scale = (recorded * probability).sqrt();
                row.iter_mut().for_each(|change| *change *= scale);
            }
        }
        changes.append(&mut unrecorded_rows);
        sum.add(Contribution { fisher: Some(gram_of_rows(&changes, width)), ..contribution });
    }
    sum
}

/// The changes in `log pi` at one site, indexed `[action, direction]`.
struct Scores<'a> {
    choices: &'a Choices<'a>,
    site: &'a Site,
    rows: &'a [f64],
    tangents: &'a Tangents,
}

impl Scores<'_> {
    fn of_slot(&self, slot: usize) -> &[f64] {
        &self.rows[(slot - self.site.slots.start) * self.tangents.count..][..self.tangents.count]
    }

    /// The probability of a successor, and the changes in its logarithm.
    fn of_successor(&self, next: u32) -> (f64, Vec<f64>) {
        let (policy, mut score) = (&self.choices.policy, vec![0.0; self.tangents.count]);
        let ways = || self.choices.ways(self.site, next);
        let total: f64 = ways().map(|way| policy[way.slot] * way.chance).sum();
        for way in ways().filter(|_| total > 0.0) {
            let share = policy[way.slot] * way.chance / total;
            add_multiple(&mut score, share, self.of_slot(way.slot));
            explain(self.choices.call, self.choices.pairs[way.slot], next, |outcome, slope| {
                add_multiple(&mut score, share * slope, self.tangents.real_change(outcome))
            });
        }
        (total, score)
    }

    /// Adds the scores of the steps seen here, and the rows that steps without an action add to the
    /// Fisher matrix. Returns the weight of the others.
    fn record(&self, contribution: &mut Contribution, unrecorded_rows: &mut Vec<f64>) -> f64 {
        let (Self { choices, site, .. }, mut recorded, mut unrecorded) = (self, 0.0, 0.0);
        for (index, step, weight) in choices.seen(site) {
            let marginal;
            let score = if let Some(slot) = step.pair.and_then(|pair| choices.slot(site, pair)) {
                recorded += weight;
                self.of_slot(slot)
            } else {
                unrecorded += weight;
                marginal = step.next.map(|next| self.of_successor(next).1).unwrap_or_default();
                &marginal
            };
            add_multiple(&mut contribution.slopes, weight, score);
            if self.tangents.keep_scores {
                contribution.scores.push((index, score.to_vec()));
            }
        }
        if unrecorded > 0.0 {
            let mut add = |weight: f64, score: Vec<f64>| {
                unrecorded_rows.extend(score.iter().map(|score| weight.sqrt() * score))
            };
            if let Some(successors) = choices.successors(site) {
                for (chance, score) in successors.into_iter().map(|next| self.of_successor(next)) {
                    add(unrecorded * chance, score);
                }
            } else {
                for (_, step, weight) in
                    choices.seen(site).filter(|(_, step, _)| step.pair.is_none())
                {
                    step.next.inspect(|&next| add(weight, self.of_successor(next).1));
                }
            }
        }
        recorded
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
