//! Standard errors and intervals.

pub(crate) mod asymptotic;
pub(crate) mod bootstrap;

use irl_grad::Parameters;

use crate::{Finding, layout::Quantity};

/// The probability that each interval is meant to cover.
pub const COVERAGE: f64 = 0.95;

/// The uncertainty of one estimate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The standard error.
    pub std_error: f64,
    /// The lower end of the interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// An [`Interval`] for each of the [`Parameters`]. What is held, or not identified, has none.
#[derive(Clone, Debug, PartialEq)]
pub struct Uncertainty {
    /// By feature.
    pub weights: Vec<Option<Interval>>,
    /// For the temperature.
    pub temperature: Option<Interval>,
    /// By parameter of the policy map.
    pub policy: Vec<Option<Interval>>,
    /// By outcome, as the expert believes it.
    pub believed: Vec<Option<Interval>>,
    /// By outcome.
    pub real: Vec<Option<Interval>>,
}

impl Uncertainty {
    fn collect(at: &Parameters, interval: impl Fn(Quantity) -> Option<Interval>) -> Self {
        let each = |count: usize, quantity: fn(usize) -> Quantity| {
            (0..count).map(|index| interval(quantity(index))).collect()
        };
        Self {
            weights: each(at.weights.len(), Quantity::Weight),
            temperature: interval(Quantity::Temperature),
            policy: each(at.policy.len(), Quantity::Policy),
            believed: each(at.believed.len(), Quantity::Believed),
            real: each(at.real.len(), Quantity::Real),
        }
    }

    /// Drops the intervals that would describe only the prior.
    pub(crate) fn withhold(&mut self, findings: &[Finding]) {
        for finding in findings {
            match finding {
                Finding::Confounded { features, .. } => {
                    features.iter().for_each(|&feature| self.weights[feature] = None)
                }
                Finding::RunsAway { feature, .. } => self.weights[*feature] = None,
                _ => {}
            }
        }
    }
}
