//! The likelihood of demonstrations under the posterior's mean policy.
//!
//! ```text
//! log( mean over draws of pi(a | s) )
//! ```
//!
//! The policy of the mean reward is far surer of itself, and scores badly where the data were few.

use irl_grad::{Environment, Expert, Parameters, Planner, Primitives};
use mdp_core::Demonstrations;

use crate::{Error, Rewards, rewards::dynamics_or};

/// The bound on the error of `V / T`, far below the noise of the draws.
const ACCURACY: f64 = 1e-4;

impl Rewards {
    /// The log-probability of the choice in each distinct step, under the mean of the policies
    /// of `draws`
    /// [samples](Self::sample). The arguments are those of [`policies`](Self::policies).
    /// Steps without weight get zero.
    pub fn log_predictive(
        &self,
        environment: Environment,
        expert: &Expert,
        parameters: &Parameters,
        demonstrations: &Demonstrations,
        draws: usize,
        seed: u64,
    ) -> Result<Vec<f64>, Error> {
        let (by_row, weights) =
            (environment.features.reward_per_row(), demonstrations.step_counts());
        let mut planner =
            Planner::new(Environment { features: &by_row, ..environment }, expert, demonstrations)?;
        planner.effort.accuracy.values = ACCURACY;
        let run = |own: &[f64], samples: Vec<(usize, Vec<f64>)>| {
            let (mut planner, mut sum) = (planner.clone(), Sum::new(weights.len()));
            for (_, rewards) in samples {
                let at = Primitives {
                    temperature: parameters.temperature,
                    policy: parameters.policy.clone(),
                    ..Primitives::new(
                        environment,
                        rewards,
                        dynamics_or(own, &parameters.believed).to_vec(),
                    )
                };
                match planner.log_probabilities(&at, weights) {
                    Err(irl_grad::Error::NoFiniteValue) => {}
                    logs => sum.add(1, logs?.iter().map(|log| log.choices)),
                }
            }
            Ok::<_, Error>(sum)
        };
        let mut total = Sum::new(weights.len());
        for sum in self.map_runs(seed, draws, run) {
            let sum = sum?;
            total.add(sum.count, sum.logs.into_iter());
        }
        if total.count == 0 {
            return Err(irl_grad::Error::NoFiniteValue.into());
        }
        Ok(total.logs.iter().map(|log| log - (total.count as f64).ln()).collect())
    }
}

/// For each step, the logarithm of the sum of its probabilities under some draws.
struct Sum {
    count: usize,
    logs: Vec<f64>,
}

impl Sum {
    fn new(steps: usize) -> Self {
        Self { count: 0, logs: vec![f64::NEG_INFINITY; steps] }
    }

    fn add(&mut self, count: usize, logs: impl Iterator<Item = f64>) {
        self.count += count;
        for (sum, log) in self.logs.iter_mut().zip(logs) {
            *sum = irl_kernels::log_sum([*sum, log].into_iter());
        }
    }
}
