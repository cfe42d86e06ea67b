//! A start with finite values, for problems without a discount.
//!
//! Values are finite when going round in circles costs enough. With `u = weights / T`, this looks
//! for the mildest weights that make steps costly, by maximising
//!
//! ```text
//! - mean over actions of exp(u . f(s, a)) - restraint * |u * unit of each feature|^2 / 2
//! ```
//!
//! with less and less restraint, until the likelihood can be computed.

use irl_infer::TargetError;

use crate::{
    Ascent, Curvature, Environment, Error, Likelihood, Objective, Parameters, UNWATCHED, ascend,
};

struct Costliness<'a> {
    environment: Environment<'a>,
    held: &'a [f64],
    /// The weight per unit of each coordinate, or zero where the weight is held.
    units: &'a [f64],
    restraint: f64,
}

impl Costliness<'_> {
    fn weights(&self, x: &[f64]) -> Vec<f64> {
        x.iter().zip(self.units).zip(self.held).map(|((x, unit), held)| held + x * unit).collect()
    }
}

impl Objective for Costliness<'_> {
    type Error = Error;

    fn evaluate(&mut self, x: &[f64]) -> Result<(f64, Vec<f64>), Error> {
        let Environment { mdp, features, .. } = self.environment;
        // Beyond this the exponential continues as a line, so that large held rewards stay finite.
        const STEEPEST: f64 = 5.0;
        let share = (x.len() as f64).max(1.0) / mdp.pairs() as f64;
        let mut value = -self.restraint * irl_dense::dot(x, x) / 2.0;
        let mut slopes = features.rewards(&self.weights(x));
        for (pair, slope) in slopes.iter_mut().enumerate() {
            let reward = *slope;
            *slope = if mdp.is_exit(pair) { 0.0 } else { -share * reward.min(STEEPEST).exp() };
            value += *slope * (1.0 + (reward - STEEPEST).max(0.0));
        }
        let gradient = features.totals(&slopes).into_iter().zip(self.units).zip(x);
        Ok((value, gradient.map(|((slope, unit), x)| slope * unit - self.restraint * x).collect()))
    }

    fn curvature(&mut self, x: &[f64]) -> Result<Curvature, Error> {
        Ok(Curvature::Diagonal(vec![1.0; x.len()]))
    }
}

impl Likelihood<'_> {
    /// Sets the weights that are not `held` to a start at which every value is finite: zero, if the
    /// discount or the horizon ensures that.
    pub fn find_feasible(
        &mut self,
        parameters: &mut Parameters,
        held: impl Fn(usize) -> bool,
    ) -> Result<(), Error> {
        // A feature that varies is seen only at its largest, so a weight on it may be far from mild.
        let varying = self.environment().features.varying_columns();
        let is_left_out = |feature: usize| held(feature) || varying.contains(&feature);
        if !varying.is_empty() && !(0..parameters.weights.len()).all(is_left_out) {
            let free = varying.iter().filter(|&&feature| !held(feature));
            free.for_each(|&feature| parameters.weights[feature] = 0.0);
            if Error::if_feasible(self.make_steps_costly(parameters, &is_left_out))?.is_some() {
                return Ok(());
            }
        }
        self.make_steps_costly(parameters, &held)
    }

    fn make_steps_costly(
        &mut self,
        parameters: &mut Parameters,
        held: &dyn Fn(usize) -> bool,
    ) -> Result<(), Error> {
        let environment = self.environment();
        for (_, weight) in
            parameters.weights.iter_mut().enumerate().filter(|(index, _)| !held(*index))
        {
            *weight = 0.0;
        }
        if environment.mdp.discount() < 1.0 || environment.mdp.is_acyclic() {
            return Ok(());
        }
        // An outlier must not make the ordinary steps look free.
        let typical = environment.features.typical();
        let features = &typical.with_rows_levelled().unwrap_or(typical);
        let environment = Environment { features, ..environment };
        let unit = |(index, scale): (usize, f64)| if held(index) { 0.0 } else { scale.recip() };
        let units: Vec<f64> =
            environment.features.scales().into_iter().enumerate().map(unit).collect();
        let held = parameters.scaled_weights();
        let mut x = vec![0.0; held.len()];
        for restraint in [1e-1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-8, 1e-11] {
            let mut objective = Costliness { environment, held: &held, units: &units, restraint };
            let ascent =
                Ascent { tolerance: 1e-3 * restraint, max_iterations: 200, ..Ascent::default() };
            x = ascend(&mut objective, x, &ascent, UNWATCHED)?.x;
            parameters.weights = objective
                .weights(&x)
                .iter()
                .map(|weight| weight * parameters.temperature)
                .collect();
            match self.value(parameters) {
                Err(error) if error.is_infeasible() => {}
                outcome => return outcome.map(drop),
            }
        }
        Err(Error::NoFiniteValue)
    }
}
