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

use irl_grad::{Error, Monitor, Progress, Status, UNWATCHED};
use irl_infer::{Ascent, LogPosterior, Optimum, Stop, Target, TargetError, Values, ascend};
use mdp_core::{Method, random_stream};
use rand::RngExt;

use crate::{Settings, blocks::WEIGHTS, one_expert::OneExpert};

type Posterior<'a> = LogPosterior<OneExpert<'a>>;

const START_RANGE: f64 = 10.0;
const HALF_LIFE: f64 = 1000.0;
const ITERATION_TOLERANCE: f64 = 1e-4;
/// The gain that the curvature may still promise at a point that is called a maximum.
const PROMISE: f64 = 1e-2;
/// The steps between checks for a maximum.
const CHECK_EVERY: usize = 50;

pub(crate) fn algorithm_1(
    judge: &Posterior,
    settings: &Settings,
    step_size: f64,
    monitor: Monitor,
) -> Result<Optimum, Error> {
    let limit = judge.target.hints().dense_limit;
    if judge.layout.free() > limit {
        return Err(Error::Setting(format!("Algorithm 1 takes at most {limit} parameters here")));
    }
    let (mut judge, mut posterior) = (judge.clone(), judge.clone());
    let effort = &mut posterior.target.planner.effort;
    (effort.method, effort.accuracy.values) = (Method::ValueIteration, ITERATION_TOLERANCE);
    let mut x = posterior.layout.coordinates(&random_start(&mut judge, settings.seed));
    let (value, stop) = (f64::NEG_INFINITY, Stop::IterationLimit);
    let mut best = Optimum { x: x.clone(), value, stop, trace: Vec::new() };
    for step in 0..=settings.max_iterations {
        let (value, gradient) = match evaluate(&mut posterior, &x) {
            Ok((value, gradient)) if value.is_finite() => (value, gradient),
            Err(error) if step == 0 || !error.is_infeasible() => return Err(error),
            _ => return Ok(Optimum { stop: Stop::AtEdge, ..best }),
        };
        best.trace.push(value);
        if value > best.value {
            (best.x, best.value) = (x.clone(), value);
        }
        let (total, objective) = (Some(settings.max_iterations), Some(best.value));
        if monitor(&Progress { stage: "Algorithm 1", done: step, total, objective }).is_break() {
            return Ok(Optimum { stop: Stop::Cancelled, ..best });
        }
        if step % CHECK_EVERY == CHECK_EVERY - 1 && is_at_maximum(&mut judge, &best, settings)? {
            return Ok(Optimum { stop: Stop::NothingPromised, ..best });
        }
        let choices = posterior.target.demonstrations.weighted_choices();
        irl_dense::add_multiple(
            &mut x,
            step_size / (1.0 + step as f64 / HALF_LIFE) / choices,
            &gradient,
        );
    }
    Ok(best)
}

fn random_start(judge: &mut Posterior, seed: u64) -> Values {
    let (mut start, mut rng) = (judge.layout.start(), random_stream(seed, 0));
    for weight in judge.layout.find(WEIGHTS).map_or(&mut [][..], |block| &mut start[block]) {
        *weight = rng.random_range(-START_RANGE..START_RANGE);
    }
    let is_endless = judge.target.planner.environment().mdp.discount() == 1.0
        && Error::if_feasible(judge.target.value(&start)) == Ok(None);
    if is_endless { judge.layout.start() } else { start }
}

/// The objective, and the direction that the paper's gradient moves the coordinates in.
fn evaluate(posterior: &mut Posterior, x: &[f64]) -> Result<(f64, Vec<f64>), Error> {
    let at = posterior.layout.values(x);
    let log_likelihood = posterior.target.value(&at)?;
    let mut gradient = posterior.information(&at, x.len(), ITERATION_TOLERANCE, false)?.slopes;
    let log_prior = posterior.layout.log_prior(x, &at, &mut gradient);
    // The paper gives every outcome an energy, so the one that ours are measured from moves too.
    for energies in posterior.layout.distribution_ranges() {
        let total: f64 = gradient[energies.clone()].iter().sum();
        gradient[energies].iter_mut().for_each(|slope| *slope += total);
    }
    Ok((log_likelihood + log_prior, gradient))
}

/// Small steps prove nothing, as the schedule shrinks them. So the default ascent is asked whether
/// it could gain anything from here; the point that it finds is not used.
fn is_at_maximum(
    judge: &mut Posterior,
    best: &Optimum,
    settings: &Settings,
) -> Result<bool, Error> {
    let ascent = Ascent { max_iterations: 3, ..settings.options().ascent(&judge.target.hints()) };
    let reached = ascend(judge, best.x.clone(), &ascent, UNWATCHED)?;
    Ok(reached.status() != Status::Stalled && reached.value - best.value < PROMISE)
}
