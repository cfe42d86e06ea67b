//! How far exchangeable values may stray from their mean, chosen from the data.
//!
//! The spread maximises the Laplace approximation of the evidence, by MacKay's iteration. With `F`
//! the Fisher matrix and `H` its sum with the prior's curvature, over the block's coordinates:
//!
//! ```text
//! spread^2 <- sum of (x - mean x)^2 / trace(H^-1 F)
//! ```
//!
//! Where `H` is too large to form, the trace is `E[g' H^-1 g]` for `g` of covariance `F`, and
//! `H^-1 g` is how far the maximum moves when the objective is tilted by `g`.

use irl_dense::{Cholesky, add_multiple, dot};

use crate::{
    Ascent, Curvature, LogPosterior, Monitor, Objective, Optimum, Prior, Stop, Target, ascend,
    prior::WEAK_SD,
};

const SMALLEST_SPREAD: f64 = 1e-3;
const MOST_ROUNDS: usize = 12;
/// The change in the logarithm of every spread below which the iteration has settled.
const SETTLED: f64 = 0.1;
const TILT: f64 = 0.3;
const ASCENT: Ascent =
    Ascent { tolerance: 1e-4, max_iterations: 5_000, kinked: false, stage: "choosing the prior" };

/// Sets the `sd` of each [exchangeable](Prior::Exchangeable) prior of a smooth posterior, and
/// returns the maximum under them or one near it.
pub fn choose_spread<T: Target>(
    posterior: &mut LogPosterior<T>,
    start: Vec<f64>,
    monitor: Monitor,
) -> Result<Optimum, T::Error> {
    let mut optimum = ascend(posterior, start, &ASCENT, monitor)?;
    for _ in 1..MOST_ROUNDS {
        if optimum.stop == Stop::Cancelled {
            break;
        }
        let (determined, mut has_settled) = (determined(posterior, &optimum.x, monitor)?, true);
        for block in 0..posterior.layout.blocks.len() {
            let range = posterior.layout.range(block);
            for term in &mut posterior.layout.blocks[block].priors {
                let Prior::Exchangeable { sd } = term else { continue };
                let values = &optimum.x[range.clone()];
                let mean = values.iter().sum::<f64>() / values.len() as f64;
                let scatter: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
                let directions = determined[range.clone()].iter().sum::<f64>().max(1e-9);
                let next = (scatter / directions).sqrt().clamp(SMALLEST_SPREAD, WEAK_SD);
                tracing::debug!(sd, next, directions);
                has_settled &= (next / std::mem::replace(sd, next)).ln().abs() < SETTLED;
            }
        }
        if has_settled {
            break;
        }
        optimum = ascend(posterior, optimum.x, &ASCENT, monitor)?;
    }
    Ok(optimum)
}

/// The diagonal of `H^-1 F`: how far the data determine each coordinate, rather than the prior.
fn determined<T: Target>(
    posterior: &mut LogPosterior<T>,
    x: &[f64],
    monitor: Monitor,
) -> Result<Vec<f64>, T::Error> {
    let at = posterior.layout.values(x);
    if posterior.dense_count() == x.len()
        && let Curvature::Dense(curvature) = posterior.curvature(x)?
        && let Some(factor) = Cholesky::new(curvature.as_ref())
    {
        let (covariance, (prior, _)) =
            (factor.inverse(), posterior.layout.prior_curvature(&at, x.len(), x.len()));
        let share = |i| 1.0 - dot(covariance.col_as_slice(i), prior.col_as_slice(i));
        return Ok((0..x.len()).map(share).collect());
    }
    let tilt = posterior.score_sample(&at, u64::MAX)?;
    let mut tilted = Tilted { posterior, tilt };
    let moved = ascend(&mut tilted, x.to_vec(), &ASCENT, monitor)?.x;
    Ok((0..x.len()).map(|i| tilted.tilt[i] * (moved[i] - x[i]) / TILT).collect())
}

struct Tilted<'a, T> {
    posterior: &'a mut LogPosterior<T>,
    tilt: Vec<f64>,
}

impl<T: Target> Objective for Tilted<'_, T> {
    type Error = T::Error;

    fn evaluate(&mut self, x: &[f64]) -> Result<(f64, Vec<f64>), T::Error> {
        let (value, mut gradient) = self.posterior.evaluate(x)?;
        add_multiple(&mut gradient, TILT, &self.tilt);
        Ok((value + TILT * dot(&self.tilt, x), gradient))
    }

    fn curvature(&mut self, x: &[f64]) -> Result<Curvature, T::Error> {
        self.posterior.curvature(x)
    }

    fn expect_gain(&mut self, gain: f64) {
        self.posterior.expect_gain(gain);
    }
}
