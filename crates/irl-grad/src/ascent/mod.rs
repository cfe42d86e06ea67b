//! The one ascent loop: Fisher scoring that turns into L-BFGS, and needs no step size.
//!
//! ```text
//! x <- x + t H^-1 g,    t meets the weak Wolfe conditions
//! ```
//!
//! Far from the maximum, `H` is the objective's own curvature, renewed at each step unless that
//! would cost far more than the steps do. Near it, `H` is corrected from the gradients instead.
//! That is cheaper, it stays fast where the model is wrong and the Fisher matrix is not the
//! Hessian, and it learns to follow the ridges of the max backup. With thousands of parameters the
//! curvature is a diagonal, and this is plain L-BFGS.

mod metric;

use irl_dense::{Matrix, dot};
use metric::Metric;

use crate::{Error, Monitor, Progress, Status, parameters::add_multiple};

/// The longest first move of any coordinate.
const FIRST_RADIUS: f64 = 10.0;
/// A step that gains more than this has left the reach of the old curvature.
const LARGE_GAIN: f64 = 5.0;
/// A dense curvature costs at least one gradient for this many coordinates, so it must last as long.
const COORDINATES_PER_GRADIENT: usize = 100;
const LONGEST_STRETCH: f64 = 1.5;
const MOST_TRIALS: usize = 25;

/// A function to maximise, in nats, over coordinates in which 1 is a moderate move.
pub trait Objective {
    /// The value and the gradient. An [infeasible](Error::is_infeasible) error shortens the step.
    fn evaluate(&mut self, x: &[f64]) -> Result<(f64, Vec<f64>), Error>;

    /// A positive semi-definite stand-in for minus the Hessian.
    fn curvature(&mut self, x: &[f64]) -> Result<Curvature, Error>;

    /// Hears what the next step should gain, so that it can compute no more exactly than that needs.
    fn expect_gain(&mut self, _gain: f64) {}
}

/// A stand-in for minus the Hessian.
#[derive(Clone, Debug)]
pub enum Curvature {
    /// A whole matrix, usually the Fisher information.
    Dense(Matrix),
    /// Its diagonal alone.
    Diagonal(Vec<f64>),
}

/// When to stop.
#[derive(Clone, Copy, Debug)]
pub struct Ascent {
    /// The gain, in nats, that may be left.
    pub tolerance: f64,
    /// The iteration limit.
    pub max_iterations: usize,
    /// Whether the objective has kinks, at which the gradient need not vanish.
    pub kinked: bool,
    /// What to call this work in progress reports.
    pub stage: &'static str,
}

impl Default for Ascent {
    fn default() -> Self {
        Self { tolerance: 1e-7, max_iterations: 5_000, kinked: false, stage: "fitting" }
    }
}

/// Where an ascent ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Summit {
    /// The best point.
    pub x: Vec<f64>,
    /// The objective there.
    pub value: f64,
    /// Why it stopped.
    pub status: Status,
    /// The objective at the start and after each iteration.
    pub trace: Vec<f64>,
}

struct Point {
    x: Vec<f64>,
    value: f64,
    gradient: Vec<f64>,
}

impl Point {
    fn at(objective: &mut dyn Objective, x: Vec<f64>) -> Result<Self, Error> {
        let (value, gradient) = objective.evaluate(&x)?;
        let is_finite = value.is_finite() && gradient.iter().all(|slope| slope.is_finite());
        if is_finite { Ok(Self { x, value, gradient }) } else { Err(Error::Unsolved) }
    }
}

/// Climbs from `start`, which must be feasible.
pub fn ascend(
    objective: &mut dyn Objective,
    start: Vec<f64>,
    ascent: &Ascent,
    monitor: Monitor,
) -> Result<Summit, Error> {
    let mut point = Point::at(objective, start)?;
    let mut trace = vec![point.value];
    let mut radius = FIRST_RADIUS;
    let mut metric = Metric::new(objective.curvature(&point.x)?, &point.gradient, radius);
    // A failed search is tried once more, exactly and without corrections, before it counts.
    let mut is_retry = false;
    let mut stretch = 1.0;
    // When the curvature may next be renewed, and whether a large gain has outdated it.
    let wait = point.x.len() / COORDINATES_PER_GRADIENT;
    let (mut due, mut is_outdated) = (wait, false);
    let status = loop {
        let iterations = trace.len() - 1;
        if monitor(&Progress {
            stage: ascent.stage,
            done: iterations,
            total: None,
            objective: Some(point.value),
        })
        .is_break()
        {
            break Status::Cancelled;
        }
        let step = metric.step(&point.gradient);
        let promise = dot(&step, &point.gradient) / 2.0;
        tracing::debug!(ascent.stage, iterations, point.value, promise);
        // Only a dense curvature of a smooth objective can be taken at its word.
        let window = if metric.is_dense() { 4 } else { 12 };
        let recent_gain =
            iterations.checked_sub(window).map_or(f64::INFINITY, |then| point.value - trace[then]);
        let has_levelled =
            recent_gain < if metric.is_dense() { 1.0 } else { 100.0 } * ascent.tolerance;
        let is_trusted = metric.is_dense() && (!ascent.kinked || metric.corrections() == 0);
        if promise < ascent.tolerance * if is_trusted { 1.0 } else { 1e-2 }
            || has_levelled && (ascent.kinked || promise < 1e-3)
        {
            break Status::Converged;
        }
        if iterations >= ascent.max_iterations {
            break Status::OutOfIterations;
        }

        objective.expect_gain(if is_retry { 0.0 } else { promise });
        let Some((next, length)) =
            search(objective, &point, &step, stretch, radius, ascent.tolerance)?
        else {
            if is_retry || promise < 100.0 * ascent.tolerance {
                break if ascent.kinked || promise < 1e-3 {
                    Status::Converged
                } else {
                    Status::Stalled
                };
            }
            objective.expect_gain(0.0);
            point = Point::at(objective, point.x)?;
            metric.forget();
            is_retry = true;
            continue;
        };
        let gain = next.value - point.value;
        if reach(&step) * length > radius / 2.0 {
            radius *= 2.0;
        }
        is_retry = false;
        stretch = 1.0;
        is_outdated |= gain > LARGE_GAIN;
        let is_stale = if metric.is_dense() {
            is_outdated && iterations >= due || iterations % 50 == 49
        } else {
            [9, 49, 249].contains(&iterations)
        };
        if is_stale {
            (due, is_outdated) = (iterations + 1 + wait, false);
            metric = Metric::new(objective.curvature(&next.x)?, &next.gradient, radius);
            // If this curvature overstated the bend, the next one probably does too.
            let eased = 1.0 - dot(&step, &next.gradient) / dot(&step, &point.gradient);
            stretch = (length / eased.max(0.1)).clamp(1.0, LONGEST_STRETCH);
        } else {
            let difference = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a - b).collect();
            metric
                .learn(difference(&next.x, &point.x), difference(&point.gradient, &next.gradient));
        }
        point = next;
        trace.push(point.value);
    };
    Ok(Summit { x: point.x, value: point.value, status, trace })
}

/// A point along `step` that gains enough and where the slope has eased, with its multiple of `step`.
fn search(
    objective: &mut dyn Objective,
    from: &Point,
    step: &[f64],
    first_length: f64,
    radius: f64,
    tolerance: f64,
) -> Result<Option<(Point, f64)>, Error> {
    let slope = dot(step, &from.gradient);
    let longest = radius / reach(step);
    let (mut length, mut too_long) = (longest.min(first_length), f64::INFINITY);
    let mut best: Option<(Point, f64)> = None;
    for _ in 0..MOST_TRIALS {
        let mut x = from.x.clone();
        add_multiple(&mut x, length, step);
        let trial = match Point::at(objective, x) {
            Err(error) if error.is_infeasible() => None,
            trial => Some(trial?),
        };
        let gain = trial.as_ref().map(|trial| trial.value - from.value);
        let to_beat = best.as_ref().map_or(from.value, |(best, _)| best.value);
        if let Some(trial) = trial.filter(|trial| {
            trial.value - from.value >= 1e-4 * length * slope && trial.value > to_beat
        }) {
            let is_done = dot(step, &trial.gradient) <= 0.9 * slope
                || length >= longest
                || length * slope > 4.0 * LARGE_GAIN;
            best = Some((trial, length));
            if is_done {
                break;
            }
        } else {
            too_long = length;
        }
        length = match (&best, gain) {
            (Some((_, short)), _) if too_long - short < 0.1 * short => break,
            (Some((_, short)), _) => short.midpoint(too_long).min(3.0 * short).min(longest),
            // The top of the parabola through what is known.
            (None, Some(gain)) => {
                length * (0.5 * length * slope / (length * slope - gain)).clamp(0.1, 0.5)
            }
            (None, None) => length * 0.4,
        };
        if length * slope < 0.1 * tolerance {
            break;
        }
    }
    Ok(best)
}

/// The largest move of any coordinate.
fn reach(step: &[f64]) -> f64 {
    step.iter().map(|shift| shift.abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}
