//! Natural-gradient steps with the Fisher matrix for the Hessian, while the kernel is learned.
//!
//! ```text
//! P <- (1 - rho) P + rho (I + A' F A),    m <- m + rho P^-1 (A' g - m)
//! ```
//!
//! After each step of the kernel, `q` is what the same evidence about `u` gives under the new
//! prior. Steps come in windows, and a climb ends when a window's mean objective is no higher than
//! the last one's, give or take their standard errors. A coarse climb on few inducing points is
//! followed by a finer one on more, which are chosen again under the kernel learned so far.

use irl_dense::apply;

use super::{Estimate, Run};
use crate::{Error, Inducing, Kernel, Rewards, conditional::Conditional, prior::Learner};

/// `rho` in the first climb.
const NATURAL_STEP: f64 = 0.3;
/// Adam's step in the first climb.
const KERNEL_STEP: f64 = 0.15;
/// The most inducing points that are chosen for each climb of the kernel.
const CLIMBING_POINTS: [usize; 2] = [64, 128];
const WINDOW: usize = 15;
/// A gain between windows that is too small to wait for, in nats.
const SMALL_GAIN: f64 = 0.05;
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
        let conditional = self.place(kernel, coarse)?;
        let mut rewards = self.laplace(conditional, None)?;
        rewards = self.climb(rewards, &mut learner, 1.0)?;
        if let Some(learner) = learner.as_mut().filter(|_| self.is_running()) {
            let kernel = learner.pruned(&rewards.conditional.kernel);
            if grows || kernel != rewards.conditional.kernel {
                rewards = self.restart(rewards, kernel, fine)?;
            }
        }
        rewards = self.climb(rewards, &mut learner, 0.5)?;
        if grows && self.is_running() {
            let kernel = rewards.conditional.kernel.clone();
            rewards = self.restart(rewards, kernel, count)?;
            rewards = self.steps(rewards, &mut None, 0.7, SETTLING_STEPS)?.0;
        }
        Ok(rewards)
    }

    fn restart(
        &mut self,
        rewards: Rewards,
        kernel: Kernel,
        count: usize,
    ) -> Result<Rewards, Error> {
        let means = rewards.mean();
        drop(rewards);
        let conditional = self.place(kernel, count)?;
        self.laplace(conditional, Some(&means))
    }

    fn climb(
        &mut self,
        mut rewards: Rewards,
        learner: &mut Option<Learner>,
        pace: f64,
    ) -> Result<Rewards, Error> {
        let mut last = Estimate { value: f64::NEG_INFINITY, std_error: 0.0 };
        while self.is_running() {
            let objectives;
            (rewards, objectives) = self.steps(rewards, learner, pace, WINDOW)?;
            // From successive differences, so that a steady climb is not taken for noise.
            let differences: Vec<f64> =
                objectives.windows(2).map(|pair| pair[1] - pair[0]).collect();
            let std_error = Estimate::of(&differences).std_error / 2f64.sqrt();
            let value = Estimate::of(&objectives).value;
            if value - last.value < SMALL_GAIN + std_error.hypot(last.std_error) / 2.0 {
                break;
            }
            last = Estimate { value, std_error };
        }
        Ok(rewards)
    }

    /// Takes up to `count` steps, and returns the ELBO plus the kernel's log prior before each.
    fn steps(
        &mut self,
        mut rewards: Rewards,
        learner: &mut Option<Learner>,
        pace: f64,
        count: usize,
    ) -> Result<(Rewards, Vec<f64>), Error> {
        let (rho, mut objectives) = (NATURAL_STEP * pace, Vec::new());
        for _ in 0..count {
            let draws = self.draw(&rewards, 1)?;
            let elbo = Estimate::of(&draws.bounds).value;
            if !self.may_step("learning", &rewards, elbo) {
                break;
            }
            let Rewards { mut conditional, mut q } = rewards;
            objectives.push(
                elbo + learner
                    .as_ref()
                    .map_or(0.0, |learner| learner.log_prior(&conditional.kernel)),
            );
            let kernel = learner.as_mut().map(|learner| {
                let slopes = draws.kernel_slopes(&conditional, self.table, &q);
                learner.step(&conditional.kernel, &slopes, KERNEL_STEP * pace)
            });

            let slope = apply(q.factor.lower(), &draws.shift_slope());
            q = q.informed(&self.evidence.information(&conditional)?, rho)?;
            let step: Vec<f64> = q.factor.solve(&slope).iter().map(|step| rho * step).collect();
            self.shift(&conditional, &mut q, &step);

            if let Some(kernel) = kernel {
                let (rows, old) = (conditional.inducing_rows(), conditional.factor.clone());
                drop(conditional);
                conditional = Conditional::within(kernel, self.offset, self.table, &rows)?;
                q = q.under(&old, &conditional.factor)?;
            }
            rewards = Rewards { conditional, q };
        }
        Ok((rewards, objectives))
    }
}
