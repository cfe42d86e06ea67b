//! Watching long work, and why it stopped.

use std::{fmt, ops::ControlFlow};

/// How far some long work has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// What is being done.
    pub stage: &'static str,
    /// The steps of this stage that are finished.
    pub done: usize,
    /// The steps that it has, if that is known.
    pub total: Option<usize>,
    /// The objective so far, if there is one.
    pub objective: Option<f64>,
}

/// Hears of progress, from any thread. `Break` cancels the work.
pub type Monitor<'a> = &'a (dyn Fn(&Progress) -> ControlFlow<()> + Sync);

/// The monitor that lets work run to its end.
pub const UNWATCHED: Monitor = &|_| ControlFlow::Continue(());

/// Why an optimiser stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It is at a maximum, to within the tolerance.
    Converged,
    /// The gradient promises a gain that no step delivers.
    Stalled,
    /// The iteration limit came first.
    OutOfIterations,
    /// The monitor cancelled it.
    Cancelled,
    /// The objective keeps rising as some parameter goes to infinity.
    NoMaximum,
    /// It is at a maximum, but the draws from the posterior cannot be trusted.
    Unmixed,
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Converged => "converged",
            Self::Stalled => "stalled: no step improves the fit, although it is not at a maximum",
            Self::OutOfIterations => "still improving at the iteration limit",
            Self::Cancelled => "cancelled",
            Self::NoMaximum => "no finite maximum exists",
            Self::Unmixed => "the draws from the posterior cannot be trusted",
        })
    }
}
