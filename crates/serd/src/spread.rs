//! How far a reward per state may stray from the mean reward, chosen from the data.
//!
//! The spread maximises the Laplace approximation of the evidence, by MacKay's iteration. With `F`
//! the Fisher matrix and `H` its sum with the prior's curvature:
//!
//! ```text
//! spread^2 <- sum of (x - mean x)^2 / trace(H^-1 F)
//! ```
//!
//! Where `H` is too large to form, the trace is `E[g' H^-1 g]` for `g` of covariance `F`, and
//! `H^-1 g` is how far the maximum moves when the objective is tilted by `g`.

use irl_dense::{Cholesky, dot};
use irl_grad::{Ascent, Curvature, Error, Monitor, Objective, Status, Summit, ascend};

use crate::{posterior::Posterior, prior::WEIGHT_SD};

pub(crate) const FIRST_SPREAD: f64 = 0.5;
const SMALLEST_SPREAD: f64 = 1e-3;
const MOST_ROUNDS: usize = 12;
const TILT: f64 = 0.3;

/// Sets the posterior's spread, and returns the maximum under it or one near it.
pub(crate) fn choose(
    posterior: &mut Posterior,
    mut x: Vec<f64>,
    monitor: Monitor,
) -> Result<Summit, Error> {
    let ascent = Ascent { tolerance: 1e-4, stage: "choosing the prior", ..Ascent::default() };
    let mut rounds = 0;
    loop {
        let summit = ascend(posterior, x, &ascent, monitor)?;
        rounds += 1;
        let Some(spread) = posterior
            .prior
            .spread
            .filter(|_| summit.status != Status::Cancelled && rounds < MOST_ROUNDS)
        else {
            return Ok(summit);
        };
        let rewards = &summit.x[posterior.layout.weights.clone()];
        let mean = rewards.iter().sum::<f64>() / rewards.len() as f64;
        let scatter: f64 = rewards.iter().map(|reward| (reward - mean).powi(2)).sum();
        let determined = determined_directions(posterior, &summit.x, &ascent, monitor)?;
        let next = (scatter / determined.max(1e-9)).sqrt().clamp(SMALLEST_SPREAD, WEIGHT_SD);
        tracing::debug!(spread, next, determined);
        posterior.prior.spread = Some(next);
        if (next / spread).ln().abs() < 0.1 {
            return Ok(summit);
        }
        x = summit.x;
    }
}

/// `trace(H^-1 F)`: how many directions the data determine, rather than the prior.
fn determined_directions(
    posterior: &mut Posterior,
    x: &[f64],
    ascent: &Ascent,
    monitor: Monitor,
) -> Result<f64, Error> {
    let at = posterior.layout.parameters(x);
    if x.len() <= posterior.dense_limit()
        && let Curvature::Dense(curvature) = posterior.curvature(x)?
        && let Some(factor) = Cholesky::new(curvature.as_ref())
    {
        let (covariance, prior) =
            (factor.inverse(), posterior.prior.curvature(&posterior.layout, &at));
        return Ok(posterior
            .layout
            .weights
            .clone()
            .map(|i| 1.0 - dot(covariance.col_as_slice(i), prior.col_as_slice(i)))
            .sum());
    }
    let tilt = posterior.fisher_sample(&at, u64::MAX)?;
    let mut tilted = Tilted { posterior, tilt };
    let moved = ascend(&mut tilted, x.to_vec(), ascent, monitor)?.x;
    Ok((dot(&tilted.tilt, &moved) - dot(&tilted.tilt, x)) / TILT)
}

struct Tilted<'p, 'a> {
    posterior: &'p mut Posterior<'a>,
    tilt: Vec<f64>,
}

impl Objective for Tilted<'_, '_> {
    fn evaluate(&mut self, x: &[f64]) -> Result<(f64, Vec<f64>), Error> {
        let (value, gradient) = self.posterior.evaluate(x)?;
        Ok((
            value + TILT * dot(&self.tilt, x),
            gradient.iter().zip(&self.tilt).map(|(slope, tilt)| slope + TILT * tilt).collect(),
        ))
    }

    fn curvature(&mut self, x: &[f64]) -> Result<Curvature, Error> {
        self.posterior.curvature(x)
    }

    fn expect_gain(&mut self, gain: f64) {
        self.posterior.expect_gain(gain);
    }
}
