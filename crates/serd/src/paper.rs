//! Algorithm 1 of Herman et al. (2016), from the same pieces as the default optimiser.
//!
//! ```text
//! weights uniform in [-10, 10]; dynamics from the m-estimate
//! repeat:  Q by value iteration;  dQ by its fixed-point iteration;  x <- x + alpha(t) gradient / N
//! alpha(t) = step size / (1 + t / 1000),    N = the number of choices
//! ```
//!
//! The paper leaves the schedule open. Both iterations start from their last result. Without a
//! discount, random weights may have no finite value, and the default optimiser's start replaces them.

use irl_grad::{Error, Monitor, Progress, Status, Summit};
use mdp_core::{Method, random_stream};
use rand::RngExt;

use crate::{Settings, posterior::Posterior};

const START_RANGE: f64 = 10.0;
const HALF_LIFE: f64 = 1000.0;
const ITERATION_TOLERANCE: f64 = 1e-4;
/// The gain that the curvature may still promise at a point that is called a maximum.
const PROMISE: f64 = 1e-2;
/// The steps between checks for a maximum.
const CHECK_EVERY: usize = 50;

pub(crate) fn algorithm_1(
    posterior: &mut Posterior,
    settings: &Settings,
    step_size: f64,
    monitor: Monitor,
) -> Result<Summit, Error> {
    let mut judge = posterior.clone();
    posterior.likelihood.method = Method::ValueIteration;
    posterior.likelihood.accuracy.values = ITERATION_TOLERANCE;
    let (mut start, mut rng) = (posterior.layout.held.clone(), random_stream(settings.seed, 0));
    for &feature in &posterior.layout.features {
        start.weights[feature] = rng.random_range(-START_RANGE..START_RANGE);
    }
    let is_endless = posterior.layout.environment.mdp.discount() == 1.0
        && judge.likelihood.value(&start).is_err_and(|error| error.is_infeasible());
    let mut x =
        posterior.layout.coordinates(if is_endless { &posterior.layout.held } else { &start });
    let mut best = Summit {
        x: x.clone(),
        value: f64::NEG_INFINITY,
        status: Status::OutOfIterations,
        trace: Vec::new(),
    };
    for step in 0..=settings.max_iterations {
        let at = posterior.layout.parameters(&x);
        let evaluated = posterior.likelihood.value(&at).and_then(|likelihood| {
            let mut gradient =
                posterior.information(&at, x.len(), ITERATION_TOLERANCE, false)?.slopes;
            Ok((
                likelihood.total()
                    + posterior.prior.evaluate(&posterior.layout, &x, &at, &mut gradient),
                gradient,
            ))
        });
        let (value, gradient) = match evaluated {
            Ok((value, gradient)) if value.is_finite() => (value, gradient),
            Err(error) if step == 0 || !error.is_infeasible() => return Err(error),
            _ => return Ok(Summit { status: Status::Stalled, ..best }),
        };
        best.trace.push(value);
        if value > best.value {
            (best.x, best.value) = (x.clone(), value);
        }
        if monitor(&Progress {
            stage: "Algorithm 1",
            done: step,
            total: Some(settings.max_iterations),
            objective: Some(best.value),
        })
        .is_break()
        {
            return Ok(Summit { status: Status::Cancelled, ..best });
        }
        if step % CHECK_EVERY == CHECK_EVERY - 1 && is_at_maximum(&mut judge, &best, settings)? {
            return Ok(Summit { status: Status::Converged, ..best });
        }
        let alpha =
            step_size / (1.0 + step as f64 / HALF_LIFE) / posterior.demonstrations.choices() as f64;
        x.iter_mut().zip(gradient).for_each(|(x, slope)| *x += alpha * slope);
    }
    Ok(best)
}

/// Small steps prove nothing, as the schedule shrinks them. So the default ascent is asked whether
/// it could gain anything from here; the point that it finds is not used.
fn is_at_maximum(judge: &mut Posterior, best: &Summit, settings: &Settings) -> Result<bool, Error> {
    let ascent = irl_grad::Ascent { max_iterations: 3, ..crate::search::final_ascent(settings) };
    Ok(irl_grad::ascend(judge, best.x.clone(), &ascent, irl_grad::UNWATCHED)?.value - best.value
        < PROMISE)
}
