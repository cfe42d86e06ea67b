//! The stopping rule, which says why it stopped.

use super::{Ascent, line_search::Failure};
use crate::Status;

/// A promise below this many nats is lost in the objective's rounding, or is not worth having.
const NEGLIGIBLE: f64 = 1e-3;
/// How much less a promise is believed when it does not come from a whole curvature.
const DISTRUST: f64 = 100.0;

/// The steps over which progress is judged. Plain L-BFGS gains in fits and starts.
const DENSE_WINDOW: usize = 4;
const DIAGONAL_WINDOW: usize = 12;

/// Why an ascent stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The curvature promises less than the tolerance.
    NothingPromised,
    /// Steps have stopped gaining, and the promise is negligible.
    Levelled,
    /// The gradients on the sides of a kink balance each other.
    AtKink,
    /// The gradient promises a gain that no step delivers.
    NoStepGains,
    /// The objective rises towards points at which it has no value.
    AtEdge,
    /// The iteration limit came first.
    IterationLimit,
    /// The monitor asked to stop.
    Cancelled,
}

impl Stop {
    /// Whether that is a maximum.
    pub fn status(self) -> Status {
        match self {
            Self::NothingPromised | Self::Levelled | Self::AtKink => Status::Converged,
            Self::NoStepGains | Self::AtEdge => Status::Stalled,
            Self::IterationLimit => Status::OutOfIterations,
            Self::Cancelled => Status::Cancelled,
        }
    }
}

/// What to do next.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Step,
    /// Start again from here, with an exact value and a new curvature.
    Retry,
    /// Progress has ended, but one gradient cannot show that a kink is a maximum.
    CheckKink,
    Stop(Stop),
}

/// What the rule looks at.
pub(super) struct State<'a> {
    pub promise: f64,
    pub iterations: usize,
    /// The objective since the metric was last started afresh.
    pub recent: &'a [f64],
    pub is_dense: bool,
    /// Whether past steps have corrected the curvature.
    pub is_corrected: bool,
    /// Whether no step has succeeded since a retry.
    pub is_retry: bool,
}

impl State<'_> {
    fn has_levelled(&self, tolerance: f64) -> bool {
        let (window, allowed) = if self.is_dense {
            (DENSE_WINDOW, tolerance)
        } else {
            (DIAGONAL_WINDOW, DISTRUST * tolerance)
        };
        let recent = self.recent.windows(window + 1).next_back();
        recent.is_some_and(|values| values[window] - values[0] < allowed)
    }
}

pub(super) fn before_step(state: &State, ascent: &Ascent) -> Verdict {
    let &Ascent { tolerance, kinked, max_iterations, .. } = ascent;
    // Corrections learnt across a kink can promise almost nothing, far from any maximum.
    let may_mislead = kinked && state.is_corrected;
    let enough = if state.is_dense { tolerance } else { tolerance / DISTRUST };
    let (is_flat, has_levelled) = (state.promise < enough, state.has_levelled(tolerance));
    if is_flat && !may_mislead {
        Verdict::Stop(Stop::NothingPromised)
    } else if has_levelled && !kinked && state.promise < NEGLIGIBLE {
        Verdict::Stop(Stop::Levelled)
    } else if state.iterations >= max_iterations {
        Verdict::Stop(Stop::IterationLimit)
    } else if kinked && (is_flat || has_levelled) {
        Verdict::CheckKink
    } else {
        Verdict::Step
    }
}

pub(super) fn after_failure(state: &State, failure: Failure, ascent: &Ascent) -> Verdict {
    if !state.is_retry && state.promise >= DISTRUST * ascent.tolerance {
        Verdict::Retry
    } else if ascent.kinked {
        Verdict::CheckKink
    } else if state.promise < NEGLIGIBLE {
        Verdict::Stop(Stop::Levelled)
    } else {
        Verdict::Stop(failure.into())
    }
}

/// The gain that may be left at a kink, where each further digit costs many steps. It grows by the
/// ten coordinates, which share it, but stays below what one standard error in any of them costs.
pub(super) fn kink_tolerance(ascent: &Ascent, coordinates: usize) -> f64 {
    DISTRUST * ascent.tolerance * (coordinates as f64 / 10.0).clamp(1.0, 40.0)
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::NoGain => Self::NoStepGains,
            Failure::Infeasible => Self::AtEdge,
        }
    }
}
