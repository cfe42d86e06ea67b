//! What an ascent carries from one step to the next.

use irl_dense::dot;

use super::{
    Aim, Ascent, Objective, Optimum, Point, Step, Stop,
    bundle::Bundle,
    difference,
    line_search::{Failure, Found, LineSearch},
    metric::Metric,
    reach,
    stop::{State, kink_tolerance},
};
use crate::Progress;

/// The longest first move of any coordinate.
const FIRST_RADIUS: f64 = 10.0;
/// A step that gains more than this has left the reach of the old curvature.
const LARGE_GAIN: f64 = 5.0;
/// A dense curvature costs at least one gradient for this many coordinates, so it must last as long.
const COORDINATES_PER_GRADIENT: usize = 100;
/// Many small steps outdate a dense curvature too.
const LONGEST_LIFE: usize = 50;
/// Renewing a diagonal throws away the corrections that make it useful, so it is done ever less often.
const DIAGONAL_RENEWALS: [usize; 3] = [10, 50, 250];
const LONGEST_STRETCH: f64 = 1.5;
/// Steps double for as long as the slope changes by less than this share over each.
const STRAIGHT: f64 = 0.1;
/// The error of a value, as a share of the gain that the objective was told to expect.
const ROUGHNESS: f64 = 1e-3;
/// The searches that may fail at one kink. Each shows another side of it.
const MOST_SIDES: usize = 30;

pub(super) struct Climb<'a, O: ?Sized> {
    objective: &'a mut O,
    ascent: &'a Ascent,
    point: Point,
    trace: Vec<f64>,
    metric: Metric,
    line_search: LineSearch,
    /// Recent points, kept only if the objective has kinks.
    bundle: Bundle,
    /// The iterations at which the curvature was last renewed, and the last kink left.
    renewed_at: usize,
    left_kink_at: usize,
    is_outdated: bool,
    is_retry: bool,
}

impl<'a, O: Objective + ?Sized> Climb<'a, O> {
    pub fn new(objective: &'a mut O, x: Vec<f64>, ascent: &'a Ascent) -> Result<Self, O::Error> {
        objective.expect_curvature();
        let point = Point::at(objective, x)?;
        let (radius, tolerance) = (FIRST_RADIUS, ascent.tolerance);
        Ok(Self {
            metric: Metric::new(objective.curvature(&point.x)?, &point.gradient, radius),
            objective,
            ascent,
            trace: vec![point.value],
            point,
            line_search: LineSearch { first_length: 1.0, radius, tolerance, noise: 0.0 },
            bundle: Bundle::default(),
            renewed_at: 0,
            left_kink_at: 0,
            is_outdated: false,
            is_retry: false,
        })
    }

    fn iterations(&self) -> usize {
        self.trace.len() - 1
    }

    pub fn progress(&self) -> Progress {
        let (stage, objective) = (self.ascent.stage, Some(self.point.value));
        Progress { stage, done: self.iterations(), total: None, objective }
    }

    pub fn propose(&self) -> Step {
        let step = Step::new(self.metric.step(&self.point.gradient), &self.point.gradient);
        let (stage, iterations) = (self.ascent.stage, self.iterations());
        tracing::debug!(stage, iterations, value = self.point.value, step.promise);
        step
    }

    pub fn aim(&self, &Step { ref shift, promise, .. }: &Step) -> Option<Aim> {
        let x = || self.point.x.iter().zip(shift).map(|(x, shift)| x + shift).collect();
        self.metric.is_dense().then(|| Aim { x: x(), value: self.point.value, promise })
    }

    pub fn state(&self, step: &Step) -> State<'_> {
        State {
            promise: step.promise,
            iterations: self.iterations(),
            recent: &self.trace[self.left_kink_at..],
            is_dense: self.metric.is_dense(),
            is_corrected: self.metric.is_corrected(),
            is_retry: self.is_retry,
        }
    }

    pub fn search(&mut self, step: &Step) -> Result<Result<Found, Failure>, O::Error> {
        self.objective.expect_gain(if self.is_retry { 0.0 } else { step.promise });
        if step.promise > LARGE_GAIN && !self.is_retry {
            self.objective.expect_curvature();
        }
        self.line_search.run(self.objective, &self.point, step, |point| {
            if self.ascent.kinked {
                self.bundle.add(point);
            }
        })
    }

    /// Moves to what a search found, and brings the curvature up to date.
    pub fn advance(&mut self, step: &Step, found: Found) -> Result<(), O::Error> {
        let is_exact = self.is_retry || self.ascent.kinked;
        self.line_search.noise = if is_exact { 0.0 } else { ROUGHNESS * step.promise };
        if reach(&step.shift) * found.length > self.line_search.radius / 2.0 {
            self.line_search.radius *= 2.0;
        }
        let last = std::mem::replace(&mut self.point, found.point);
        self.trace.push(self.point.value);
        self.is_outdated |= self.point.value - last.value > LARGE_GAIN;
        (self.is_retry, self.line_search.first_length) = (false, 1.0);
        if self.is_curvature_due() {
            self.renew_curvature()?;
            // If the last curvature overstated the bend, this one probably does too.
            let eased = 1.0 - dot(&step.shift, &self.point.gradient) / step.slope;
            let longest = if eased.abs() < STRAIGHT { 2.0 * found.length } else { LONGEST_STRETCH };
            self.line_search.first_length = (found.length / eased.max(0.1)).min(longest).max(1.0);
        } else {
            let fall = difference(&last.gradient, &self.point.gradient);
            self.metric.learn(difference(&self.point.x, &last.x), fall);
        }
        Ok(())
    }

    fn is_curvature_due(&self) -> bool {
        let (iterations, dense) = (self.iterations(), self.metric.dense_coordinates());
        let has_paid = iterations - self.renewed_at > dense / COORDINATES_PER_GRADIENT;
        match self.metric.is_dense() {
            true => self.is_outdated && has_paid || iterations % LONGEST_LIFE == 0,
            false => DIAGONAL_RENEWALS.contains(&iterations),
        }
    }

    fn renew_curvature(&mut self) -> Result<(), O::Error> {
        let curvature = self.objective.curvature(&self.point.x)?;
        self.metric = Metric::new(curvature, &self.point.gradient, self.line_search.radius);
        (self.renewed_at, self.is_outdated) = (self.iterations(), false);
        Ok(())
    }

    /// Rules out a rough value and a misleading metric as the causes of a failed search.
    pub fn restart(&mut self) -> Result<(), O::Error> {
        self.objective.expect_gain(0.0);
        self.point = Point::at(self.objective, self.point.x.clone())?;
        (self.is_retry, self.line_search.noise) = (true, 0.0);
        if self.renewed_at < self.iterations() && !self.ascent.kinked {
            self.renew_curvature()?;
        }
        self.metric.forget();
        Ok(())
    }

    /// Steps along a kink, or says why the ascent ends on it.
    pub fn leave_kink(&mut self) -> Result<Option<Stop>, O::Error> {
        self.metric.undamp();
        let mut failure = Failure::NoGain;
        for _ in 0..MOST_SIDES {
            let step = self.bundle.step(&self.point, &self.metric);
            if step.promise < kink_tolerance(self.ascent, self.point.x.len()) {
                return Ok(Some(Stop::AtKink));
            }
            if !self.is_retry {
                self.restart()?;
            }
            match self.search(&step)? {
                Ok(found) if found.point.value - self.point.value > self.ascent.tolerance => {
                    self.advance(&step, found)?;
                    self.left_kink_at = self.iterations();
                    return Ok(None);
                }
                outcome => failure = outcome.err().unwrap_or(Failure::NoGain),
            }
        }
        Ok(Some(failure.into()))
    }

    pub fn finish(self, stop: Stop) -> Optimum {
        Optimum { x: self.point.x, value: self.point.value, stop, trace: self.trace }
    }
}
