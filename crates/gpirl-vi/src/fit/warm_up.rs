//! Natural-gradient steps with the Fisher matrix for the Hessian, while the kernel is learned.
//!
//! ```text
//! P <- (1 - rho) P + rho (I + A' F A),    m <- m + rho P^-1 (A' g - m)
//! ```
//!
//! `F` includes the [walls](super::walls). After each step of the kernel, `q` is what the same
//! evidence about `u` gives under the new prior. Steps come in windows. A window that lowers the
//! objective is undone and the steps are halved, and a climb ends when a window gains no more than
//! its noise. A coarse climb on few inducing points is followed by a finer one on more, which are
//! chosen under the kernel learned so far.

use irl_dense::apply;
use rand::Rng;

use super::{Estimate, Run};
use crate::{Error, Inducing, Kernel, Rewards, prior::Learner};

/// `rho` in the first climb.
const NATURAL_STEP: f64 = 0.3;
/// Adam's step in the first climb.
const KERNEL_STEP: f64 = 0.15;
/// The most inducing points for each climb of the kernel.
const CLIMBING_POINTS: [usize; 2] = [64, 128];
const WINDOW: usize = 15;
/// A gain in one window that is too small to wait for, in nats.
const SMALL_GAIN: f64 = 0.05;
/// A climb ends after this many windows in a row without a clear gain.
const PATIENCE: usize = 2;
/// Steps under the final kernel, on the final inducing points.
const SETTLING_STEPS: usize = 6;

impl Run<'_> {
    /// Learns the kernel if there is a learner, and returns a posterior on `count` inducing points.
    pub(super) fn warm_up(
        &mut self,
        kernel: Kernel,
        mut learner: Option<Learner>,
        count: usize,
    ) -> Result<Rewards, Error> {
        let is_given = matches!(self.settings.inducing, Inducing::Rows(_));
        let grows = learner.is_some() && !is_given && count < self.table.rows;
        let [coarse, fine] =
            CLIMBING_POINTS.map(|most| if grows { count.min(most) } else { count });
        let rows = self.place(&kernel, &[], coarse)?;
        let conditional = self.conditional(kernel, &rows)?;
        let mut rewards = Rewards { q: self.laplace(&conditional, None)?, conditional };
        rewards = self.climb(rewards, &mut learner, 1.0)?;
        if let Some(learner) = learner.as_mut().filter(|_| self.is_running()) {
            rewards = self.prune(rewards, learner)?;
        }
        rewards = self.grow(rewards, fine)?;
        rewards = self.climb(rewards, &mut learner, 0.5)?;
        if count > fine {
            rewards = self.grow(rewards, count)?;
            rewards = self.window(rewards, &mut None, 0.7, SETTLING_STEPS)?.0;
        }
        Ok(rewards)
    }

    /// Drops the wide warps, unless that lowers the objective.
    fn prune(&mut self, rewards: Rewards, learner: &mut Learner) -> Result<Rewards, Error> {
        let mut simpler = learner.clone();
        let kernel = simpler.pruned(&rewards.conditional.kernel);
        if kernel == rewards.conditional.kernel {
            return Ok(rewards);
        }
        let seed = self.rng.next_u64();
        let before = self.objectives(&rewards, Some(learner), seed)?;
        let conditional = self.conditional(kernel, &rewards.conditional.inducing_rows())?;
        let q = rewards.q.clone().under(&rewards.conditional.factor, &conditional.factor)?;
        let pruned = self.better_of_laplace(Rewards { conditional, q })?;
        let gain = Estimate::of_gain(&before, &self.objectives(&pruned, Some(&simpler), seed)?);
        if gain.value < 0.0 {
            return Ok(rewards);
        }
        *learner = simpler;
        Ok(pruned)
    }

    /// Adds inducing points until there are `count`.
    fn grow(&mut self, rewards: Rewards, count: usize) -> Result<Rewards, Error> {
        if rewards.q.mean.len() == count || !self.is_running() {
            return Ok(rewards);
        }
        let Rewards { conditional, q } = rewards;
        let (kernel, kept) = (conditional.kernel.clone(), conditional.inducing_rows());
        drop(conditional);
        let rows = self.place(&kernel, &kept, count)?;
        let conditional = self.conditional(kernel, &rows)?;
        self.better_of_laplace(Rewards { conditional, q: q.extended(count)? })
    }

    /// The posterior, or the Laplace approximation near it if that has the higher ELBO.
    fn better_of_laplace(&mut self, Rewards { conditional, q }: Rewards) -> Result<Rewards, Error> {
        let (other, seed) = (self.laplace(&conditional, Some(&q.mean))?, self.rng.next_u64());
        let before = self.bounds(&conditional, &q, seed)?;
        let gain = Estimate::of_gain(&before, &self.bounds(&conditional, &other, seed)?);
        Ok(Rewards { conditional, q: if gain.value > 0.0 { other } else { q } })
    }

    fn climb(
        &mut self,
        mut rewards: Rewards,
        learner: &mut Option<Learner>,
        mut pace: f64,
    ) -> Result<Rewards, Error> {
        let mut idle = 0;
        while self.is_running() && idle < PATIENCE {
            let gain;
            (rewards, gain) = self.window(rewards, learner, pace, WINDOW)?;
            tracing::debug!(gain.value, gain.std_error, pace, walls = self.walls.count());
            idle = if gain.value > SMALL_GAIN + gain.std_error { 0 } else { idle + 1 };
            if gain.value < 0.0 {
                pace /= 2.0;
            }
        }
        Ok(rewards)
    }

    /// Takes `count` steps and measures their gain. If it is negative they are undone.
    fn window(
        &mut self,
        rewards: Rewards,
        learner: &mut Option<Learner>,
        pace: f64,
        count: usize,
    ) -> Result<(Rewards, Estimate), Error> {
        let seed = self.rng.next_u64();
        let before = self.objectives(&rewards, learner.as_ref(), seed)?;
        let (kernel, rows): (Kernel, _) =
            (rewards.conditional.kernel.clone(), rewards.conditional.inducing_rows());
        let (q, first_learner) = (rewards.q.clone(), learner.clone());
        let mut gain = Estimate { value: f64::NEG_INFINITY, std_error: 0.0 };
        match self.steps(rewards, learner, pace, count) {
            Ok(moved) => {
                gain =
                    Estimate::of_gain(&before, &self.objectives(&moved, learner.as_ref(), seed)?);
                if gain.value >= 0.0 {
                    return Ok((moved, gain));
                }
            }
            Err(error) if error.is_numerical() => {}
            Err(error) => return Err(error),
        }
        *learner = first_learner;
        Ok((Rewards { conditional: self.conditional(kernel, &rows)?, q }, gain))
    }

    /// Estimates of the ELBO plus the kernel's log prior.
    fn objectives(
        &mut self,
        Rewards { conditional, q }: &Rewards,
        learner: Option<&Learner>,
        seed: u64,
    ) -> Result<Vec<f64>, Error> {
        let log_prior = learner.map_or(0.0, |learner| learner.log_prior(&conditional.kernel));
        Ok(self.bounds(conditional, q, seed)?.iter().map(|bound| bound + log_prior).collect())
    }

    fn steps(
        &mut self,
        mut rewards: Rewards,
        learner: &mut Option<Learner>,
        pace: f64,
        count: usize,
    ) -> Result<Rewards, Error> {
        let (rho, first_walls) = (NATURAL_STEP * pace, self.walls.count());
        for _ in 0..count {
            let seed = self.rng.next_u64();
            let draws = self.draw(&rewards.conditional, &rewards.q, 1, seed)?;
            if !self.may_step(
                "learning",
                &rewards.conditional,
                &rewards.q,
                Estimate::of(&draws.bounds).value,
            ) {
                break;
            }
            let (Rewards { mut conditional, mut q }, known) = (rewards, self.walls.count());
            self.walls.detect(&conditional, &q, &draws);
            if self.walls.count() > known {
                // The slopes beyond a wall would throw the step.
                q = q.narrowed(&self.walls.information(&conditional, known))?;
                rewards = Rewards { conditional, q };
                continue;
            }
            let kernel = learner.as_mut().map(|learner| {
                let slopes = draws.kernel_slopes(&conditional, self.table, &q);
                learner.step(&conditional.kernel, &slopes, KERNEL_STEP * pace)
            });

            let slope = apply(q.factor.lower(), &draws.shift_slope());
            let information =
                self.evidence.information(&conditional)? + self.walls.information(&conditional, 0);
            q = q.informed(&information, rho)?;
            let step: Vec<f64> = q.factor.solve(&slope).iter().map(|step| rho * step).collect();
            self.shift(&conditional, &mut q, &step);

            if let Some(kernel) = kernel {
                let (rows, old) = (conditional.inducing_rows(), conditional.factor.clone());
                drop(conditional);
                conditional = self.conditional(kernel, &rows)?;
                q = q.under(&old, &conditional.factor)?;
            }
            rewards = Rewards { conditional, q };
        }
        if self.walls.count() > first_walls {
            rewards.q = self.clear_of_walls(&rewards.conditional, rewards.q)?;
        }
        Ok(rewards)
    }
}
