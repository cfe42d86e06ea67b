//! The objective: the log-likelihood of the demonstrations plus the log-prior.

use irl_dense::Matrix;
use irl_grad::{
    Accuracy, Curvature, Environment, Error, Information, Likelihood, Objective, Parameters,
};
use mdp_core::{Backup, Demonstrations, Work};
use rayon::prelude::*;

use crate::{
    Settings,
    layout::Layout,
    prior::{LogPrior, real_probability},
};

/// The most parameters that a Fisher matrix is formed for.
const MOST_DENSE: usize = 1_500;
/// Beyond this many parameters, the limit also falls as the model and the data grow.
const ALWAYS_DENSE: usize = 128;
const MOST_DENSE_CELLS: usize = 100_000_000;
const MOST_COPIED_ENTRIES: usize = 8_000_000;
/// The gradients that estimate the Fisher matrix's diagonal.
const DIAGONAL_SAMPLES: u64 = 8;

#[derive(Clone, Debug)]
pub(crate) struct Posterior<'a> {
    pub layout: Layout<'a>,
    pub prior: LogPrior,
    pub likelihood: Likelihood<'a>,
    pub demonstrations: &'a Demonstrations,
    /// The last dense curvature, which is from near the last maximum.
    pub last_curvature: Option<Matrix>,
    choices: f64,
    /// How much looser than the choices need it the bound on the values may be.
    slack: f64,
    seed: u64,
}

impl<'a> Posterior<'a> {
    /// The objective of `settings`, with everything that is not free taken from `held`.
    pub fn new(
        environment: Environment<'a>,
        demonstrations: &'a Demonstrations,
        settings: &Settings,
        held: Parameters,
        spread: Option<f64>,
    ) -> Result<Self, Error> {
        let layout = Layout::new(environment, settings, held);
        let mut likelihood = Likelihood::new(environment, &settings.expert, demonstrations)?;
        likelihood.dynamics_gradient = !layout.energies.is_empty();
        let (prior, choices) = (LogPrior::new(settings, spread), demonstrations.choices() as f64);
        // The bound is the residual times the horizon. After a Newton step, the differences that
        // choices see are as exact as the residual itself. After sweeps they are not.
        let slack = match (settings.expert.backup, environment.mdp.discount()) {
            (Backup::Soft, discount @ ..1.0) => (1.0 - discount).recip().min(100.0),
            _ => 1.0,
        };
        Ok(Self {
            layout,
            prior,
            likelihood,
            demonstrations,
            last_curvature: None,
            choices,
            slack,
            seed: settings.seed,
        })
    }

    /// Whether the model is small enough that copies of its solutions are no burden on the memory.
    pub fn can_be_copied(&self) -> bool {
        self.layout.environment.mdp.entries() <= MOST_COPIED_ENTRIES
    }

    /// Does `task` for each item: in parallel on copies of this objective, if it can be copied.
    pub fn for_each<Item: Send, T: Send>(
        &mut self,
        items: Vec<Item>,
        task: impl Fn(&mut Self, Item) -> T + Sync,
    ) -> Vec<T> {
        if !self.can_be_copied() {
            return items.into_iter().map(|item| task(self, item)).collect();
        }
        let on_a_copy = |item| {
            let mut copy = self.clone();
            copy.likelihood.work = Work::default();
            (task(&mut copy, item), copy.likelihood.work)
        };
        let (results, work): (Vec<T>, Vec<Work>) = items.into_par_iter().map(on_a_copy).unzip();
        work.into_iter().for_each(|work| self.likelihood.work += work);
        results
    }

    /// The most coordinates that [`information`](Self::information) should be asked about.
    pub fn dense_limit(&self) -> usize {
        (MOST_DENSE_CELLS
            / self.layout.environment.mdp.pairs().max(self.demonstrations.steps().len()))
        .clamp(ALWAYS_DENSE, MOST_DENSE)
    }

    /// The likelihood's information on the first `count` coordinates. `tolerance` is relative.
    pub fn information(
        &mut self,
        at: &Parameters,
        count: usize,
        tolerance: f64,
        keep_scores: bool,
    ) -> Result<Information, Error> {
        // The error of a linear solve is its residual times the length of an episode.
        let patience = (100.0 * (1.0 - self.layout.environment.mdp.discount())).clamp(1e-3, 1.0);
        self.likelihood.accuracy.information = tolerance * patience;
        let directions: Vec<_> = (0..count).map(|index| self.layout.direction(at, index)).collect();
        self.likelihood.information(at, &directions, keep_scores)
    }

    /// The objective, without the cost of its gradient.
    pub fn value(&mut self, x: &[f64]) -> Result<f64, Error> {
        let at = self.layout.parameters(x);
        Ok(self.likelihood.value(&at)?.total()
            + self.prior.evaluate(&self.layout, x, &at, &mut vec![0.0; x.len()]))
    }

    pub fn fisher_sample(&mut self, at: &Parameters, sample: u64) -> Result<Vec<f64>, Error> {
        let gradient = self.likelihood.fisher_sample(at, self.seed.wrapping_add(sample))?;
        Ok(self.layout.gradient(at, &gradient))
    }

    fn dense_curvature(&mut self, at: &Parameters) -> Result<Matrix, Error> {
        let Information { choices: mut sum, transitions, .. } =
            self.information(at, self.layout.len(), 1e-3, false)?;
        irl_dense::add(&mut sum, transitions.as_ref());
        irl_dense::add(&mut sum, self.prior.curvature(&self.layout, at).as_ref());
        self.last_curvature = Some(sum.clone());
        Ok(sum)
    }

    fn diagonal_curvature(&mut self, at: &Parameters) -> Result<Vec<f64>, Error> {
        let mut diagonal = self.prior.precisions(&self.layout, at);
        for sample in 0..DIAGONAL_SAMPLES {
            let slopes = self.fisher_sample(at, sample)?;
            diagonal
                .iter_mut()
                .zip(slopes)
                .for_each(|(sum, slope)| *sum += slope * slope / DIAGONAL_SAMPLES as f64);
        }
        let layout = &self.layout;
        let trials = trials_by_outcome(layout.environment, self.demonstrations);
        for model in &layout.models {
            for index in model.clone() {
                let (trials, p) = (
                    trials[layout.outcomes[index - layout.energies.start]],
                    real_probability(layout, at, index),
                );
                diagonal[index] +=
                    (trials + self.prior.kind.pseudo_count() * model.len() as f64) * p * (1.0 - p);
            }
        }
        // A coordinate that seems uninformed here may not be so one step further.
        Ok(diagonal.into_iter().map(|entry| entry + 0.01).collect())
    }
}

/// For each outcome, the number of transitions that were seen under its model.
pub(crate) fn trials_by_outcome(
    environment: Environment,
    demonstrations: &Demonstrations,
) -> Vec<f64> {
    let mut trials = vec![0.0; environment.outcomes()];
    for (step, count) in demonstrations.counts().filter(|(step, _)| step.next.is_some()) {
        let Some(models) = environment.dynamics.models() else { break };
        let pairs = step.pair.map_or(environment.mdp.pairs_of(step.state as usize), |pair| {
            pair as usize..pair as usize + 1
        });
        let share = count / pairs.len() as f64;
        pairs
            .flat_map(|pair| models.outcomes_of_pair(pair))
            .for_each(|outcome| trials[outcome] += share);
    }
    trials
}

impl Objective for Posterior<'_> {
    fn evaluate(&mut self, x: &[f64]) -> Result<(f64, Vec<f64>), Error> {
        let at = self.layout.parameters(x);
        let (likelihood, gradient) = self.likelihood.gradient(&at)?;
        let mut gradient = self.layout.gradient(&at, &gradient);
        let prior = self.prior.evaluate(&self.layout, x, &at, &mut gradient);
        Ok((likelihood.total() + prior, gradient))
    }

    fn curvature(&mut self, x: &[f64]) -> Result<Curvature, Error> {
        let at = self.layout.parameters(x);
        match x.len() <= self.dense_limit() {
            true => self.dense_curvature(&at).map(Curvature::Dense),
            false => self.diagonal_curvature(&at).map(Curvature::Diagonal),
        }
    }

    fn expect_gain(&mut self, gain: f64) {
        let (finest, wanted) = (Accuracy::default(), 0.01 * gain / self.choices.sqrt());
        self.likelihood.accuracy.values = (self.slack * wanted.min(0.1)).max(finest.values);
        self.likelihood.accuracy.gradient = wanted.clamp(finest.gradient, 1e-4);
    }
}
