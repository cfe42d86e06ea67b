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

mod bundle;
mod climb;
mod line_search;
mod metric;
mod stop;

use climb::Climb;
use irl_dense::{Matrix, dot};
pub use stop::Stop;
use stop::Verdict;

use crate::{Monitor, Status, TargetError};

/// A function to maximise, in nats, over coordinates in which 1 is a moderate move.
pub trait Objective {
    /// Why it may have no value.
    type Error: TargetError;

    /// The value and the gradient. An [infeasible](TargetError::is_infeasible) point shortens the step.
    fn evaluate(&mut self, x: &[f64]) -> Result<(f64, Vec<f64>), Self::Error>;

    /// A positive semi-definite stand-in for minus the Hessian.
    fn curvature(&mut self, x: &[f64]) -> Result<Curvature, Self::Error>;

    /// Hears what the next step should gain, so that it can compute no more exactly than that needs.
    fn expect_gain(&mut self, _gain: f64) {}

    /// Hears that the curvature will probably be wanted at the next point that it evaluates.
    fn expect_curvature(&mut self) {}
}

/// A stand-in for minus the Hessian.
#[derive(Clone, Debug)]
pub enum Curvature {
    /// A whole matrix, usually the Fisher information.
    Dense(Matrix),
    /// Its diagonal alone.
    Diagonal(Vec<f64>),
    /// A whole matrix for the first coordinates, and the diagonal for the rest.
    Mixed(Matrix, Vec<f64>),
}

impl Curvature {
    /// The whole matrix of the first coordinates, and the diagonal of the rest.
    pub(crate) fn into_parts(self) -> (Matrix, Vec<f64>) {
        match self {
            Self::Dense(matrix) => (matrix, Vec::new()),
            Self::Diagonal(diagonal) => (Matrix::zeros(0, 0), diagonal),
            Self::Mixed(matrix, diagonal) => (matrix, diagonal),
        }
    }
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
pub struct Optimum {
    /// The best point.
    pub x: Vec<f64>,
    /// The objective there.
    pub value: f64,
    /// Why it stopped.
    pub stop: Stop,
    /// The objective at the start and after each iteration.
    pub trace: Vec<f64>,
}

impl Optimum {
    /// Whether it is a maximum.
    pub fn status(&self) -> Status {
        self.stop.status()
    }

    /// The steps that were taken.
    pub fn iterations(&self) -> usize {
        self.trace.len().saturating_sub(1)
    }

    /// An ascent that is yet to begin.
    pub(crate) fn start(x: Vec<f64>) -> Self {
        Self { x, value: f64::NEG_INFINITY, stop: Stop::IterationLimit, trace: Vec::new() }
    }

    /// A later ascent, with this one's trace before its own.
    pub(crate) fn followed_by(mut self, later: Self) -> Self {
        self.trace.pop();
        Self { trace: [self.trace, later.trace].concat(), ..later }
    }
}

/// Climbs from `start`, which must be feasible.
pub fn ascend<O: Objective + ?Sized>(
    objective: &mut O,
    start: Vec<f64>,
    ascent: &Ascent,
    monitor: Monitor,
) -> Result<Optimum, O::Error> {
    Ok(ascend_until(objective, start, ascent, monitor, &|_| false)?.0)
}

/// Where a whole curvature says that an ascent is heading.
#[derive(Clone, Debug)]
pub(crate) struct Aim {
    pub x: Vec<f64>,
    /// The objective where the ascent is now, and what it expects to gain.
    pub value: f64,
    pub promise: f64,
}

/// [`ascend`], which pauses as soon as its aim `is_enough`, and then returns that too.
pub(crate) fn ascend_until<O: Objective + ?Sized>(
    objective: &mut O,
    start: Vec<f64>,
    ascent: &Ascent,
    monitor: Monitor,
    is_enough: &dyn Fn(&Aim) -> bool,
) -> Result<(Optimum, Option<Aim>), O::Error> {
    let mut climb = Climb::new(objective, start, ascent)?;
    let stop = loop {
        if monitor(&climb.progress()).is_break() {
            break Stop::Cancelled;
        }
        let step = climb.propose();
        if let Some(aim) = climb.aim(&step).filter(is_enough) {
            return Ok((climb.finish(Stop::IterationLimit), Some(aim)));
        }
        let mut verdict = stop::before_step(&climb.state(&step), ascent);
        if verdict == Verdict::Step {
            match climb.search(&step)? {
                Ok(found) => climb.advance(&step, found)?,
                Err(failure) => verdict = stop::after_failure(&climb.state(&step), failure, ascent),
            }
        }
        match verdict {
            Verdict::Step => {}
            Verdict::Retry => climb.restart()?,
            Verdict::Stop(stop) => break stop,
            Verdict::CheckKink => {
                if let Some(stop) = climb.leave_kink()? {
                    break stop;
                }
            }
        }
    };
    Ok((climb.finish(stop), None))
}

/// The objective at one place.
#[derive(Clone)]
struct Point {
    x: Vec<f64>,
    value: f64,
    gradient: Vec<f64>,
}

impl Point {
    fn at<O: Objective + ?Sized>(objective: &mut O, x: Vec<f64>) -> Result<Self, O::Error> {
        let (value, gradient) = objective.evaluate(&x)?;
        let is_finite = value.is_finite() && gradient.iter().all(|slope| slope.is_finite());
        if is_finite { Ok(Self { x, value, gradient }) } else { Err(O::Error::not_finite()) }
    }
}

/// A move to the top of a quadratic model.
struct Step {
    shift: Vec<f64>,
    /// The model's slope along the shift, at its start.
    slope: f64,
    /// What the model expects it to gain.
    promise: f64,
}

impl Step {
    fn new(shift: Vec<f64>, gradient: &[f64]) -> Self {
        let slope = dot(&shift, gradient);
        Self { shift, slope, promise: slope / 2.0 }
    }
}

/// The largest move of any coordinate.
pub(crate) fn reach(shift: &[f64]) -> f64 {
    shift.iter().map(|shift| shift.abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}

/// `a - b`.
fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}
