//! The likelihood of the successors of recorded actions.
//!
//! ```text
//! log P(s' | s, a) = log sum over outcomes o that reach s' of p(o)
//! Fisher information = sum over (s, a) of N(s, a) sum over s' of dP(s') dP(s')' / P(s')
//! ```
//!
//! Where a pair has several independent draws, both are sums over them.

use irl_dense::add_multiple;
use mdp_core::Draw;

use super::{
    Call,
    fisher::{Contribution, Tangents},
};
use crate::Error;

/// The probability of a draw's result, after telling `slope` that of its logarithm in each outcome's
/// real probability.
#[inline]
fn explain_draw(call: &Call, draw: &Draw, result: u32, mut slope: impl FnMut(usize, f64)) -> f64 {
    let (chances, first_outcome) = call.environment.dynamics.chances(draw, &call.at.real);
    let total: f64 = draw.giving(result).map(|at| chances[at]).sum();
    if let Some(first) = first_outcome.filter(|_| total.is_normal()) {
        draw.giving(result).for_each(|at| slope(first + at, total.recip()));
    }
    total
}

/// The same for a successor that the pair [leads to](mdp_core::Mdp::leads_to).
#[inline]
pub(super) fn explain(call: &Call, pair: u32, next: u32, mut slope: impl FnMut(usize, f64)) -> f64 {
    let draws = call.environment.mdp.draws(pair as usize);
    draws
        .map(|draw| explain_draw(call, &draw, draw.result_for(next as usize), &mut slope))
        .product()
}

/// The index, pair, successor and weight of each step that has them all.
fn seen<'a>(call: &'a Call) -> impl Iterator<Item = (usize, u32, u32, f64)> + use<'a> {
    let steps = call.steps.iter().zip(call.weights).enumerate();
    steps
        .filter(|(_, (_, weight))| **weight > 0.0)
        .filter_map(|(index, (step, &weight))| Some((index, step.pair?, step.next?, weight)))
}

/// This part of the likelihood, which stays as it is while the real dynamics and the weights do.
#[derive(Clone, Debug, Default)]
pub(super) struct Transitions {
    /// The real probabilities and the weights that it was computed for.
    key: Option<(Vec<f64>, Vec<f64>)>,
    pub log_likelihood: f64,
    /// By outcome.
    pub slopes: Vec<f64>,
}

impl Transitions {
    pub fn update(&mut self, call: &Call) -> Result<(), Error> {
        let real = &call.at.real;
        if self.key.as_ref().is_some_and(|key| key.0 == *real && key.1 == call.weights) {
            return Ok(());
        }
        let (mut log_likelihood, mut slopes) = (0.0, vec![0.0; real.len()]);
        for (index, pair, next, weight) in seen(call) {
            let probability =
                explain(call, pair, next, |outcome, slope| slopes[outcome] += weight * slope);
            if probability == 0.0 && real.is_empty() {
                return Err(Error::unreachable(&call.steps[index]));
            }
            log_likelihood += weight * probability.ln();
        }
        *self = Self { key: Some((real.clone(), call.weights.to_vec())), log_likelihood, slopes };
        Ok(())
    }
}

/// The index and the log-probability of each transition.
pub(super) fn log_probabilities<'a>(
    call: &'a Call,
) -> impl Iterator<Item = (usize, f64)> + use<'a> {
    seen(call).map(|(index, pair, next, _)| (index, explain(call, pair, next, |_, _| ()).ln()))
}

pub(super) fn contribution(
    call: &Call,
    transitions: &Transitions,
    tangents: &Tangents,
) -> Contribution {
    let (width, log_likelihood) = (tangents.count, transitions.log_likelihood);
    let mut contribution = Contribution { log_likelihood, ..Contribution::default() };
    let Some(models) = call.environment.dynamics.models().filter(|_| !tangents.real.is_empty())
    else {
        return contribution;
    };
    // The information in the probabilities, times their changes, indexed `[outcome, direction]`.
    let (mut weighted, steps) = (vec![0.0; tangents.real.len()], seen(call).collect::<Vec<_>>());
    let mut blocks: Vec<Vec<f64>> =
        models.ranges().map(|outcomes| vec![0.0; outcomes.len().pow(2)]).collect();
    for same_pair in steps.chunk_by(|a, b| a.1 == b.1) {
        let (pair, weight) = (same_pair[0].1, same_pair.iter().map(|step| step.3).sum::<f64>());
        for draw in call.environment.mdp.draws(pair as usize) {
            let Some(model) = models.model_of_draw(&draw) else { continue };
            let outcomes = models.outcomes_of(model);
            for (row, &result) in blocks[model].chunks_exact_mut(outcomes.len()).zip(draw.results) {
                explain_draw(call, &draw, result, |other, slope| {
                    row[other - outcomes.start] += weight * slope
                });
            }
        }
    }
    for (outcomes, block) in models.ranges().zip(&blocks) {
        for (outcome, row) in outcomes.clone().zip(block.chunks_exact(outcomes.len().max(1))) {
            for (other, &weight) in outcomes.clone().zip(row).filter(|(_, weight)| **weight != 0.0)
            {
                add_multiple(
                    &mut weighted[outcome * width..][..width],
                    weight,
                    tangents.real_change(other),
                );
            }
        }
    }
    let changes = irl_dense::rows(&tangents.real, width).transpose();
    contribution.fisher = Some(irl_dense::product(changes, irl_dense::rows(&weighted, width)));
    contribution.slopes = irl_dense::apply(changes, &transitions.slopes);
    for &(index, pair, next, _) in steps.iter().filter(|_| tangents.keep_scores) {
        let mut score = vec![0.0; width];
        explain(call, pair, next, |outcome, slope| {
            add_multiple(&mut score, slope, tangents.real_change(outcome))
        });
        contribution.scores.push((index, score));
    }
    contribution
}
