//! A length that meets the weak Wolfe conditions: enough gain, and a slope that has eased.

use irl_dense::{add_multiple, dot};

use super::{Objective, Point, Step, reach};
use crate::TargetError;

const MOST_TRIALS: usize = 25;
/// The share of the gain along the tangent that a step must deliver.
const SUFFICIENT: f64 = 1e-4;
/// The share of the first slope that may remain.
const EASED: f64 = 0.9;
/// Past this gain, a new curvature is worth more than a longer step.
const AMPLE_GAIN: f64 = 20.0;

/// Why no length was accepted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Failure {
    NoGain,
    /// The objective had no value somewhere along the step.
    Infeasible,
}

pub(super) struct Found {
    pub point: Point,
    /// As a multiple of the step.
    pub length: f64,
}

pub(super) struct LineSearch {
    pub first_length: f64,
    /// The longest move of any coordinate.
    pub radius: f64,
    /// Lengths that could gain much less than this are not tried.
    pub tolerance: f64,
    /// How far the value at the start may be off. Within that, slopes judge a step.
    pub noise: f64,
}

impl LineSearch {
    /// Searches along `step`, and shows each point that it tries to `tried`.
    pub fn run<O: Objective + ?Sized>(
        &self,
        objective: &mut O,
        from: &Point,
        &Step { ref shift, slope, .. }: &Step,
        mut tried: impl FnMut(&Point),
    ) -> Result<Result<Found, Failure>, O::Error> {
        let longest = self.radius / reach(shift);
        let (mut length, mut too_long) = (longest.min(self.first_length), f64::INFINITY);
        let (mut best, mut failure) = (None::<Found>, Failure::NoGain);
        for _ in 0..MOST_TRIALS {
            let mut x = from.x.clone();
            add_multiple(&mut x, length, shift);
            let trial = TargetError::if_feasible(Point::at(objective, x))?;
            trial.as_ref().map_or_else(|| failure = Failure::Infeasible, &mut tried);
            let gain = trial.as_ref().map(|trial| trial.value - from.value);
            let to_beat = best.as_ref().map_or(from.value, |best| best.point.value);
            let gains = |trial: &Point| {
                let gain = trial.value - from.value;
                let is_hidden = best.is_none() && gain.abs() < self.noise;
                gain >= SUFFICIENT * length * slope && trial.value > to_beat
                    || is_hidden && dot(shift, &trial.gradient).abs() <= EASED * slope
            };
            if let Some(point) = trial.filter(gains) {
                let has_eased = dot(shift, &point.gradient) <= EASED * slope;
                best = Some(Found { point, length });
                if has_eased || length >= longest || length * slope > AMPLE_GAIN {
                    break;
                }
            } else {
                too_long = length;
            }
            length = match (best.as_ref().map(|best| best.length), gain) {
                (Some(short), _) if too_long - short < 0.1 * short => break,
                (Some(short), _) => short.midpoint(too_long).min(3.0 * short).min(longest),
                // The top of the parabola through what is known.
                (None, Some(gain)) => {
                    length * (0.5 * length * slope / (length * slope - gain)).clamp(0.1, 0.5)
                }
                (None, None) => length * 0.4,
            };
            if length * slope < 0.1 * self.tolerance {
                break;
            }
        }
        Ok(best.ok_or(failure))
    }
}
