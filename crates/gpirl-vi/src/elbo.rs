//! The evidence lower bound and its gradients, by reparameterisation.
//!
//! ```text
//! ELBO = E[ log p(choices | r) + log p(z) - log q(z) ],    z = m + R'^-1 x,    r = offset + A z + e
//! ```
//!
//! With `g` the gradient of the log-likelihood in `r`, each draw gives `h = R^-1 (A' g - z) + x`.
//! The ELBO's slope in a shift of `x` is `E[h]`, and in a stretch of `x` it is `E[h x']`. Where the
//! posterior is Gaussian and `q` has found it, `h` is zero and neither estimate has any noise.

use irl_dense::{Matrix, dot};
use irl_grad::{Accuracy, Direction, Likelihood, Parameters};
use mdp_core::Backup;
use rand::Rng;
use rayon::prelude::*;

use crate::{
    Error,
    conditional::{Conditional, columns},
    gaussian::{Gaussian, standard_normal},
    kernel::Table,
};

#[cfg(test)]
mod tests;

/// Draws come in groups of this many, and that many solvers work side by side.
pub(crate) const GROUP: usize = 4;
/// Far below the noise of the draws.
const LOOSE: Accuracy = Accuracy { values: 1e-4, gradient: 1e-4, information: 1e-3 };
const MOST_BACKTRACKS: i32 = 12;

/// Standard normal numbers, with a column for each draw.
pub(crate) struct Noise {
    /// `x`.
    pub inducing: Matrix,
    /// What `e` is made from.
    pub residual: Matrix,
}

impl Noise {
    /// Groups `(x, e), (-x, e), (y, -e), (-y, -e)`, in which the linear effect of either part
    /// cancels from the slope in the other.
    pub fn new(conditional: &Conditional, groups: usize, rng: &mut impl Rng) -> Self {
        let mut mirrored = |rows: usize, run: usize| {
            let fresh = standard_normal(rows, groups * GROUP / (2 * run), rng);
            let sign = |draw: usize| if (draw / run).is_multiple_of(2) { 1.0 } else { -1.0 };
            Matrix::from_fn(rows, groups * GROUP, |row, draw| {
                sign(draw) * fresh[(row, draw / (2 * run))]
            })
        };
        Self {
            inducing: mirrored(conditional.inducing.len(), 1),
            residual: mirrored(conditional.rows(), 2),
        }
    }
}

/// The log-likelihood as a function of the reward of each row.
pub(crate) struct Evidence<'a> {
    pub lanes: Vec<Lane<'a>>,
    /// Rewards with finite values. Without a discount a draw may have none, and backtracks towards these.
    pub feasible: Vec<f64>,
}

/// One solver, and where it last was.
#[derive(Clone)]
pub(crate) struct Lane<'a> {
    likelihood: Likelihood<'a>,
    parameters: Parameters,
}

/// The log-likelihood at one reward.
pub(crate) struct Score {
    pub value: f64,
    pub gradient: Vec<f64>,
    is_unbounded: bool,
}

type Scorer<'a> = fn(&mut Lane<'a>, Vec<f64>) -> Result<Score, irl_grad::Error>;

impl<'a> Lane<'a> {
    /// Sets the probability of each outcome.
    pub fn set_dynamics(&mut self, outcomes: &[f64]) {
        (self.parameters.believed, self.parameters.real) = (outcomes.to_vec(), outcomes.to_vec());
    }

    pub fn score(&mut self, rewards: Vec<f64>) -> Result<Score, irl_grad::Error> {
        self.parameters.weights = rewards;
        let (value, gradient) = self.likelihood.gradient(&self.parameters)?;
        Ok(Score { value: value.choices, gradient: gradient.weights, is_unbounded: false })
    }

    /// A score without its gradient.
    pub fn value(&mut self, rewards: Vec<f64>) -> Result<Score, irl_grad::Error> {
        self.parameters.weights = rewards;
        let value = self.likelihood.value(&self.parameters)?.choices;
        Ok(Score { value, gradient: Vec::new(), is_unbounded: false })
    }

    fn score_or_backtrack(
        &mut self,
        score: Scorer<'a>,
        rewards: &[f64],
        feasible: &[f64],
    ) -> Result<Score, irl_grad::Error> {
        let mut outcome = score(self, rewards.to_vec());
        for tries in 1..=MOST_BACKTRACKS {
            if !outcome.as_ref().is_err_and(irl_grad::Error::is_infeasible) {
                break;
            }
            let share = 0.8_f64.powi(tries * (tries + 1) / 2);
            let nearer =
                rewards.iter().zip(feasible).map(|(far, safe)| safe + share * (far - safe));
            outcome =
                score(self, nearer.collect()).map(|score| Score { is_unbounded: true, ..score });
        }
        outcome
    }
}

impl<'a> Evidence<'a> {
    /// `parameters` must have finite values, and the likelihood a free reward for each row.
    pub fn new(mut likelihood: Likelihood<'a>, parameters: Parameters, backup: Backup) -> Self {
        // A residual can stand for an error 1 / (1 - discount) times its size.
        let discount = likelihood.environment().mdp.discount();
        let share = if discount < 1.0 { (100.0 * (1.0 - discount)).clamp(1e-5, 1.0) } else { 1.0 };
        let (gradient, information) = (share * LOOSE.gradient, share * LOOSE.information);
        let values = LOOSE.values * Accuracy::slack(backup, discount);
        likelihood.accuracy = Accuracy { values, gradient, information };
        likelihood.dynamics_gradient = false;
        Self {
            feasible: parameters.weights.clone(),
            lanes: vec![Lane { likelihood, parameters }; GROUP],
        }
    }

    pub fn score(&mut self, rewards: Vec<f64>) -> Result<Score, irl_grad::Error> {
        self.lanes[0].score(rewards)
    }

    /// `A' F A`, at the last [`score`](Self::score) or at one of the last draws.
    pub fn information(&mut self, conditional: &Conditional) -> Result<Matrix, irl_grad::Error> {
        let direction = |weights| Direction { weights, ..Direction::default() };
        let directions: Vec<Direction> = conditional.basis().into_iter().map(direction).collect();
        let Lane { likelihood, parameters } = &mut self.lanes[0];
        Ok(likelihood.information(parameters, &directions, false)?.choices)
    }

    /// A rough diagonal of `F`, around the last rewards.
    pub fn information_by_row(&mut self, rng: &mut impl Rng) -> Result<Vec<f64>, Error> {
        const PROBES: usize = 8;
        let mut diagonal = vec![0.0; self.feasible.len()];
        for Lane { likelihood, parameters } in &mut self.lanes {
            for _ in 0..PROBES {
                let probe = likelihood.fisher_sample(parameters, rng.next_u64())?.weights;
                diagonal
                    .iter_mut()
                    .zip(probe)
                    .for_each(|(sum, x)| *sum += x * x / (PROBES * GROUP) as f64);
            }
        }
        Ok(diagonal)
    }

    /// Each draw's `z`, its score, and its estimate of the ELBO.
    fn score_draws(
        &mut self,
        conditional: &Conditional,
        q: &Gaussian,
        noise: &Noise,
        score: Scorer<'a>,
    ) -> Result<(Matrix, Vec<Score>, Vec<f64>), Error> {
        let z = q.draw(noise.inducing.as_ref());
        let rewards = conditional.rewards(z.as_ref(), noise.residual.as_ref());
        let rewards: Vec<&[f64]> = columns(&rewards).collect();
        let run = |(lane, rewards): (&mut Lane<'a>, &[&[f64]])| -> Vec<_> {
            rewards
                .iter()
                .map(|rewards| lane.score_or_backtrack(score, rewards, &self.feasible))
                .collect()
        };
        let shares = rewards.par_chunks(rewards.len().div_ceil(GROUP));
        let scores: Vec<_> = self.lanes.par_iter_mut().zip(shares).flat_map_iter(run).collect();
        let scores: Vec<Score> = scores.into_iter().collect::<Result<_, _>>()?;
        let log_determinant = q.factor.log_determinant();
        let bound = |((score, z), x): ((&Score, &[f64]), &[f64])| {
            score.value + (dot(x, x) - dot(z, z) - log_determinant) / 2.0
        };
        let bounds =
            scores.iter().zip(columns(&z)).zip(columns(&noise.inducing)).map(bound).collect();
        Ok((z, scores, bounds))
    }

    /// The estimate of the ELBO from each draw that `noise` makes of `q`.
    pub fn bounds(
        &mut self,
        conditional: &Conditional,
        q: &Gaussian,
        noise: &Noise,
    ) -> Result<Vec<f64>, Error> {
        Ok(self.score_draws(conditional, q, noise, Lane::value)?.2)
    }

    /// The same, with the slopes.
    pub fn sample(
        &mut self,
        conditional: &Conditional,
        q: &Gaussian,
        noise: Noise,
    ) -> Result<Draws, Error> {
        let (z, scores, bounds) = self.score_draws(conditional, q, &noise, Lane::score)?;
        let gradients =
            Matrix::from_fn(conditional.rows(), z.ncols(), |row, draw| scores[draw].gradient[row]);
        let mut slopes =
            q.factor.solve_lower((conditional.pull_back(gradients.as_ref()) - &z).as_ref());
        slopes += &noise.inducing;
        let unbounded = scores.iter().filter(|score| score.is_unbounded).count();
        Ok(Draws { noise, z, gradients, slopes, bounds, unbounded })
    }
}

/// Scored draws, one to a column.
pub(crate) struct Draws {
    pub noise: Noise,
    z: Matrix,
    /// `g`.
    pub gradients: Matrix,
    /// `h`.
    pub slopes: Matrix,
    /// Each draw's estimate of the ELBO.
    pub bounds: Vec<f64>,
    /// How many had no finite value.
    pub unbounded: usize,
}

impl Draws {
    /// The ELBO's slope in a shift of `x`.
    pub fn shift_slope(&self) -> Vec<f64> {
        let draws = self.bounds.len();
        irl_dense::apply(self.slopes.as_ref(), &vec![1.0 / draws as f64; draws])
    }

    /// The ELBO's slope in a stretch of `x`, times the number of draws.
    pub fn stretch_slope_sum(&self) -> Matrix {
        irl_dense::product(self.slopes.as_ref(), self.noise.inducing.transpose())
    }

    /// The ELBO's slopes in the kernel's parameters, with `q(u)` held.
    pub fn kernel_slopes(&self, conditional: &Conditional, table: Table, q: &Gaussian) -> Vec<f64> {
        let (noise, moment) = (self.noise.residual.as_ref(), q.second_moment());
        conditional.kernel_slopes(
            table,
            self.z.as_ref(),
            noise,
            self.gradients.as_ref(),
            moment.as_ref(),
        )
    }
}
