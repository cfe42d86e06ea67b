//! Dynamics from the transitions alone, smoothed by as many pseudo-counts as the data call for.
//!
//! A model with a few outcomes gives each one pseudo-count, which is Laplace's rule. That would
//! swamp a model that declares thirty successors and uses two. So a model of many outcomes, `K`,
//! gives each `a = min(1, total / K)`. The total, which all share, maximises the evidence of their
//! counts `n`:
//!
//! ```text
//! sum over models of  log G(K a) - log G(K a + sum of n) + sum over outcomes of log G(a + n) - log G(a)
//! ```

use mdp_core::{Demonstrations, OutcomeModels};
use statrs::function::gamma::ln_gamma;

use crate::{Environment, Error};

const FEW_OUTCOMES: usize = 5;
/// Less would let a few steps all but rule an outcome out.
const LEAST_TOTAL: f64 = 2.0;
/// The ratio between the totals that are tried.
const RUNG: f64 = 1.4;

impl Environment<'_> {
    /// Whether there are dynamics to learn, and no recorded action to count them from.
    pub fn has_uncountable_dynamics(&self, demonstrations: &Demonstrations) -> bool {
        self.dynamics.models().is_some_and(|models| models.outcomes() > models.models())
            && demonstrations.counts().all(|(step, _)| step.pair.is_none())
    }

    /// The imagined steps to add to each outcome, by model. Empty if the dynamics are known.
    pub fn pseudo_counts(&self, demonstrations: &Demonstrations) -> Vec<f64> {
        let Some(models) = self.dynamics.models() else { return Vec::new() };
        let widest = models.ranges().map(|outcomes| outcomes.len()).max().unwrap_or(0);
        if widest <= FEW_OUTCOMES {
            return vec![1.0; models.models()];
        }
        let (counts, widest) = (models.counts(self.mdp, demonstrations), widest as f64);
        let next = |&total: &f64| (total < widest).then_some(RUNG * total);
        let totals = std::iter::successors(Some(LEAST_TOTAL), next);
        let scored = totals.map(|total| (total, evidence(models, &counts, total)));
        // Where the counts cannot tell, the least smoothing does the least harm.
        let best = scored.reduce(|best, other| if other.1 > best.1 + 1e-6 { other } else { best });
        let total = best.map_or(LEAST_TOTAL, |(total, _)| total);
        models.ranges().map(|outcomes| each(total, outcomes.len())).collect()
    }

    /// The share of each outcome, with `smoothing` times the [`pseudo_counts`](Self::pseudo_counts)
    /// added. Empty if the dynamics are known.
    pub fn count_dynamics(
        &self,
        demonstrations: &Demonstrations,
        smoothing: f64,
    ) -> Result<Vec<f64>, Error> {
        if self.has_uncountable_dynamics(demonstrations) {
            let cause = "dynamics cannot be counted first without recorded actions: give their \
                         probabilities, or learn them jointly with serd";
            return Err(Error::Setting(cause.into()));
        }
        let Some(models) = self.dynamics.models() else { return Ok(Vec::new()) };
        if smoothing == 0.0 {
            return Ok(models.m_estimate(self.mdp, demonstrations, 0.0));
        }
        let mut pseudo_counts = self.pseudo_counts(demonstrations);
        pseudo_counts.iter_mut().for_each(|count| *count *= smoothing);
        Ok(models.m_estimate_by_model(self.mdp, demonstrations, &pseudo_counts))
    }
}

fn each(total: f64, outcomes: usize) -> f64 {
    if outcomes <= FEW_OUTCOMES { 1.0 } else { (total / outcomes as f64).min(1.0) }
}

fn evidence(models: &OutcomeModels, counts: &[f64], total: f64) -> f64 {
    let rise = |from: f64, count: f64| {
        if count > 0.0 { ln_gamma(from + count) - ln_gamma(from) } else { 0.0 }
    };
    let of_model = |counts: &[f64]| {
        let each = each(total, counts.len());
        let seen: f64 = counts.iter().map(|&count| rise(each, count)).sum();
        seen - rise(each * counts.len() as f64, counts.iter().sum())
    };
    models
        .ranges()
        .filter(|outcomes| outcomes.len() > FEW_OUTCOMES)
        .map(|outcomes| of_model(&counts[outcomes]))
        .sum()
}
