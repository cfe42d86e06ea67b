//! The likelihood of the successors of recorded actions.
//!
//! ```text
//! log P(s' | s, a) = log sum over outcomes o that reach s' of p(o)
//! Fisher information = sum over (s, a) of N(s, a) sum over s' of dP(s') dP(s')' / P(s')
//! ```

use irl_dense::Matrix;
use mdp_core::{Dynamics, Step};

use super::Context;
use crate::{Error, parameters::add_multiple};

/// The successor, the outcome and the real probability of each entry of a pair.
pub(super) fn moves<'a>(
    context: &'a Context,
    pair: usize,
) -> impl Iterator<Item = (u32, Option<usize>, f64)> + use<'a> {
    let mdp = context.environment.mdp;
    let (first_outcome, chances) = match context.environment.dynamics {
        Dynamics::Known(probabilities) => (None, &probabilities[mdp.entries_of(pair)]),
        Dynamics::Learned(models) => {
            let outcomes = models.outcomes_of_pair(pair);
            (Some(outcomes.start), &context.parameters.real[outcomes])
        }
    };
    let entries = mdp.successors_of(pair).iter().zip(chances).enumerate();
    entries.map(move |(offset, (&next, &chance))| {
        (next, first_outcome.map(|first| first + offset), chance)
    })
}

/// The probability of `next`, after telling `share` how much of it each outcome explains.
fn explain(context: &Context, pair: u32, next: u32, mut share: impl FnMut(usize, f64)) -> f64 {
    let reaching = || moves(context, pair as usize).filter(|&(successor, ..)| successor == next);
    let total: f64 = reaching().map(|(.., chance)| chance).sum();
    for (_, outcome, chance) in reaching().filter(|_| total > 0.0) {
        outcome.inspect(|&outcome| share(outcome, chance / total));
    }
    total
}

/// The index, pair, successor and count of each step that has them all.
fn seen<'a>(context: &'a Context) -> impl Iterator<Item = (usize, &'a Step, u32, u32, f64)> {
    let steps =
        context.demonstrations.steps().iter().zip(context.demonstrations.step_counts()).enumerate();
    steps
        .filter(|(_, (_, count))| **count > 0.0)
        .filter_map(|(index, (step, &count))| Some((index, step, step.pair?, step.next?, count)))
}

/// This part of the likelihood, which stays as it is while the real dynamics do.
#[derive(Clone, Debug)]
pub(super) struct Transitions {
    /// The real outcome probabilities that it was computed for.
    pub real: Vec<f64>,
    pub log_likelihood: f64,
    /// The expected count of each outcome, which is also the gradient by log-probability.
    pub counts: Vec<f64>,
}

impl Transitions {
    pub fn new(context: &Context) -> Result<Self, Error> {
        let real = context.parameters.real.clone();
        let (mut log_likelihood, mut counts) = (0.0, vec![0.0; real.len()]);
        for (_, step, pair, next, count) in seen(context) {
            let probability =
                explain(context, pair, next, |outcome, share| counts[outcome] += count * share);
            if probability == 0.0 && real.is_empty() {
                return Err(Error::unreachable(step));
            }
            log_likelihood += count * probability.ln();
        }
        Ok(Self { real, log_likelihood, counts })
    }
}

/// The Fisher matrix along the context's directions, and the scores indexed `[step, direction]`.
pub(super) fn inform(context: &Context) -> (Matrix, Vec<f64>) {
    let (width, changes) = (context.directions.len(), &context.real_changes);
    let mut scores =
        vec![
            0.0;
            if context.keep_scores { context.demonstrations.steps().len() * width } else { 0 }
        ];
    let Some(models) = context.environment.dynamics.models().filter(|_| !changes.is_empty()) else {
        return (Matrix::zeros(width, width), scores);
    };
    let change = |outcome: usize| &changes[outcome * width..][..width];
    // For each model, the information in its log-probabilities, indexed `[outcome, outcome]`.
    let mut blocks: Vec<Vec<f64>> =
        models.ranges().map(|outcomes| vec![0.0; outcomes.len().pow(2)]).collect();
    let steps: Vec<_> = seen(context).collect();
    for same_pair in steps.chunk_by(|a, b| a.2 == b.2) {
        let (pair, count) = (same_pair[0].2, same_pair.iter().map(|step| step.4).sum::<f64>());
        let Some(model) = models.model_of(pair as usize) else { continue };
        let outcomes = models.outcomes_of(model);
        for (row, (next, _, chance)) in
            blocks[model].chunks_exact_mut(outcomes.len()).zip(moves(context, pair as usize))
        {
            explain(context, pair, next, |other, share| {
                row[other - outcomes.start] += count * chance * share
            });
        }
    }
    for &(index, _, pair, next, _) in steps.iter().filter(|_| context.keep_scores) {
        explain(context, pair, next, |outcome, share| {
            add_multiple(&mut scores[index * width..][..width], share, change(outcome))
        });
    }
    let mut weighted = vec![0.0; changes.len()];
    for (outcomes, block) in models.ranges().zip(&blocks) {
        for (outcome, row) in outcomes.clone().zip(block.chunks_exact(outcomes.len().max(1))) {
            for (other, &weight) in outcomes.clone().zip(row).filter(|(_, weight)| **weight != 0.0)
            {
                add_multiple(&mut weighted[outcome * width..][..width], weight, change(other));
            }
        }
    }
    (
        irl_dense::product(
            irl_dense::rows(changes, width).transpose(),
            irl_dense::rows(&weighted, width),
        ),
        scores,
    )
}
