//! The posterior of the expert's policy, by solving the problem for draws of the reward.

use irl_grad::{Environment, Expert, Parameters};
use mdp_core::{Mdp, SolveStatus, Solver, Task};
use rayon::prelude::*;

use crate::{Error, Rewards, error::require, rewards::dynamics_or};

/// The most draws times pairs.
const MOST_PROBABILITIES: usize = 1 << 28;

/// Policies drawn from the posterior.
#[derive(Clone, Debug)]
pub struct PolicyDraws {
    /// Indexed `[draw][pair]`. Single precision halves the largest table of a large problem, and
    /// logarithms keep it from rounding a probability to 0 or 1.
    log_policies: Vec<Vec<f32>>,
}

/// The posterior mean of a probability, and a central interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Band {
    /// The mean.
    pub mean: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

impl Rewards {
    /// The policies of `draws` [samples](Self::sample), for an expert bound for `goal`. The weights
    /// of `parameters` are not read, nor its dynamics where a component has its own.
    /// Samples without finite values are left out, since no expert
    /// can hold them.
    pub fn policies(
        &self,
        Environment { mdp, dynamics, features }: Environment,
        expert: &Expert,
        parameters: &Parameters,
        goal: Option<u32>,
        draws: usize,
        seed: u64,
    ) -> Result<PolicyDraws, Error> {
        mdp_core::Error::check_length("feature rows", self.rows(), features.rows())?;
        mdp_core::Error::check_length("pairs with features", mdp.pairs(), features.pairs())?;
        let outcomes = Environment { mdp, dynamics, features }.outcomes();
        mdp_core::Error::check_length(
            "outcome probabilities",
            outcomes,
            parameters.believed.len(),
        )?;
        let most = MOST_PROBABILITIES / mdp.pairs();
        require((2..=most).contains(&draws), || {
            format!("{draws} draws were asked for; give 2 to {most}")
        })?;
        let by_row = features.reward_per_row();
        let run = |own: &[f64], samples: Vec<(usize, Vec<f64>)>| {
            let probabilities = dynamics.probabilities(dynamics_or(own, &parameters.believed));
            let (mut solver, mut policies) = (Solver::new(mdp), Vec::new());
            solver.tolerance = 1e-4 * parameters.temperature;
            for (_, sample) in samples {
                let rewards = by_row.rewards(&sample);
                let task = Task::new(&probabilities, &rewards, expert.backup);
                let solution =
                    solver.solve(&Task { temperature: parameters.temperature, goal, ..task })?;
                match solution.status {
                    SolveStatus::Solved => {
                        let policy = expert.policy(mdp, &solution.q, parameters);
                        policies.push(
                            policy.iter().map(|probability| probability.ln() as f32).collect(),
                        );
                    }
                    SolveStatus::Unbounded => {}
                    SolveStatus::Stalled => return Err(irl_grad::Error::Unsolved.into()),
                }
            }
            Ok(policies)
        };
        let runs: Vec<Result<Vec<Vec<f32>>, Error>> = self.map_runs(seed, draws, run);
        let policies: Vec<_> =
            runs.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        PolicyDraws::new(policies)
    }
}

impl PolicyDraws {
    /// From the log-probability of each pair under each draw that has finite values. It takes two.
    pub fn new(log_policies: Vec<Vec<f32>>) -> Result<Self, Error> {
        if log_policies.len() < 2 {
            return Err(irl_grad::Error::NoFiniteValue.into());
        }
        Ok(Self { log_policies })
    }

    /// The number of draws with finite values.
    pub fn count(&self) -> usize {
        self.log_policies.len()
    }

    /// For each pair, the interval that holds its probability with chance `level`.
    pub fn bands(&self, level: f64) -> Result<Vec<Band>, Error> {
        require(level > 0.0 && level < 1.0, || {
            format!("the level is {level}; it must lie between 0 and 1")
        })?;
        let count = self.count() as f64;
        let band = |pair: usize| {
            let mut sorted: Vec<f64> = self.of(pair).collect();
            sorted.sort_unstable_by(f64::total_cmp);
            // A further draw falls below the k-th of n with chance k / (n + 1).
            let quantile = |share: f64| {
                let rank = (share * (count + 1.0) - 1.0).clamp(0.0, count - 1.0);
                let (below, above) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
                below + rank.fract() * (above - below)
            };
            let mean = sorted.iter().sum::<f64>() / count;
            Band { mean, low: quantile(0.5 - level / 2.0), high: quantile(0.5 + level / 2.0) }
        };
        Ok((0..self.log_policies[0].len()).into_par_iter().map(band).collect())
    }

    /// For each state of the model that the draws were made on, the share of probability that a
    /// drawn policy puts on other actions than the mean policy does. Zero is certainty.
    pub fn total_variation(&self, mdp: &Mdp) -> Vec<f64> {
        let count = self.count() as f64;
        let deviation = |pair: usize| {
            let mean = self.of(pair).sum::<f64>() / count;
            self.of(pair).map(|probability| (probability - mean).abs()).sum::<f64>() / count
        };
        (0..mdp.states())
            .map(|state| mdp.pairs_of(state).map(deviation).sum::<f64>() / 2.0)
            .collect()
    }

    fn of(&self, pair: usize) -> impl Iterator<Item = f64> {
        self.log_policies.iter().map(move |policy| f64::from(policy[pair]).exp())
    }
}
