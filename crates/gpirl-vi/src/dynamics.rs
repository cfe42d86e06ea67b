//! Unknown dynamics: a Dirichlet distribution for each outcome model.
//!
//! For the sampler, each outcome but a model's first has an energy, `log(p / p_first)`. With `a` the
//! pseudo-count, the prior's log density in those is `a sum of log p`.

use std::ops::Range;

use irl_grad::{Direction, Environment};
use mdp_core::Demonstrations;
use rand::{Rng, RngExt};
use rand_distr::Gamma;

use crate::Error;

/// Empty if the dynamics are known.
pub(crate) struct Counts {
    /// The mean probability of each outcome, given the transitions alone.
    pub mean: Vec<f64>,
    models: Vec<Model>,
}

struct Model {
    outcomes: Range<usize>,
    pseudo_count: f64,
    /// Seen and imagined.
    steps: f64,
}

impl Counts {
    pub fn new(environment: Environment, demonstrations: &Demonstrations) -> Result<Self, Error> {
        let mean = environment.count_dynamics(demonstrations, 1.0)?;
        let Some(all) = environment.dynamics.models() else {
            return Ok(Self { mean, models: Vec::new() });
        };
        let counts = environment
            .pseudo_counts(demonstrations)
            .into_iter()
            .zip(all.trials(environment.mdp, demonstrations));
        let model = |(outcomes, (pseudo_count, trials)): (Range<usize>, (f64, f64))| Model {
            steps: trials + pseudo_count * outcomes.len() as f64,
            outcomes,
            pseudo_count,
        };
        let models = all.ranges().zip(counts).map(model).filter(|model| model.outcomes.len() > 1);
        Ok(Self { mean, models: models.collect() })
    }

    /// A draw of each outcome's probability, given the transitions alone.
    pub fn sample(&self, rng: &mut impl Rng) -> Vec<f64> {
        self.normalised(|model, outcome| {
            Gamma::new(self.mean[outcome] * model.steps, 1.0).map_or(0.0, |gamma| rng.sample(gamma))
        })
    }

    /// The energies of the mean.
    pub fn energies(&self) -> Vec<f64> {
        self.free()
            .map(|(model, at)| (self.mean[at] / self.mean[model.outcomes.start]).ln())
            .collect()
    }

    /// About the precision of each energy.
    pub fn precisions(&self) -> Vec<f64> {
        self.free().map(|(model, at)| model.steps * self.mean[at]).collect()
    }

    /// The probability of each outcome under these energies.
    pub fn probabilities(&self, energies: &[f64]) -> Vec<f64> {
        let mut weights = vec![1.0; self.mean.len()];
        self.free().zip(energies).for_each(|((_, at), energy)| weights[at] = energy.exp());
        self.normalised(|_, outcome| weights[outcome])
    }

    /// The prior's log density, and the slopes in the energies of it and of a likelihood together.
    pub fn log_prior(&self, probabilities: &[f64], slopes: &Direction) -> (f64, Vec<f64>) {
        let of_model = |model: &Model| -> f64 {
            model.pseudo_count
                * probabilities[model.outcomes.clone()].iter().map(|p| p.ln()).sum::<f64>()
        };
        let slope = |(model, at): (&Model, usize)| {
            let prior =
                model.pseudo_count * (1.0 - model.outcomes.len() as f64 * probabilities[at]);
            prior + slopes.believed[at] + slopes.real[at]
        };
        (self.models.iter().map(of_model).sum(), self.free().map(slope).collect())
    }

    /// The outcomes that have an energy.
    fn free(&self) -> impl Iterator<Item = (&Model, usize)> {
        self.models
            .iter()
            .flat_map(|model| model.outcomes.clone().skip(1).map(move |at| (model, at)))
    }

    /// Probabilities in proportion to each outcome's `weight`.
    fn normalised(&self, mut weight: impl FnMut(&Model, usize) -> f64) -> Vec<f64> {
        let mut probabilities = self.mean.clone();
        for model in &self.models {
            let shares = &mut probabilities[model.outcomes.clone()];
            // No declared outcome becomes impossible.
            shares
                .iter_mut()
                .zip(model.outcomes.clone())
                .for_each(|(share, at)| *share = weight(model, at).max(1e-100));
            let total: f64 = shares.iter().sum();
            shares.iter_mut().for_each(|share| *share /= total);
        }
        probabilities
    }
}
