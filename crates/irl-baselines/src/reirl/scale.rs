//! The multiple of a reward under which a soft-optimal expert best explains the demonstrations.

use irl_grad::{
    Ascent, Curvature, Direction, Error, Likelihood, Objective, Optimum, Parameters, UNWATCHED,
    ascend,
};

/// Without a discount, mild costs have no finite value. They are doubled at most this often.
const MOST_DOUBLINGS: i32 = 12;

pub struct Scale<'l, 'a> {
    pub likelihood: &'l mut Likelihood<'a>,
    /// The parameters at scale 1.
    pub unit: Parameters,
}

impl Scale<'_, '_> {
    pub fn parameters(&self, scale: f64) -> Parameters {
        Parameters {
            weights: self.unit.weights.iter().map(|weight| weight * scale).collect(),
            ..self.unit.clone()
        }
    }

    /// Climbs the log-likelihood of the choices from `start`, or from a multiple that is feasible.
    pub fn fit(&mut self, start: f64) -> Result<Optimum, Error> {
        let ascent = Ascent { tolerance: 1e-4, ..Ascent::default() };
        let starts = (0..=MOST_DOUBLINGS).map(|doublings| start * 2_f64.powi(doublings));
        let mut climbs = starts.map(|start| ascend(self, vec![start], &ascent, UNWATCHED));
        climbs
            .find(|climb| !climb.as_ref().is_err_and(Error::is_infeasible))
            .unwrap_or(Err(Error::NoFiniteValue))
    }
}

impl Objective for Scale<'_, '_> {
    type Error = Error;

    fn evaluate(&mut self, x: &[f64]) -> Result<(f64, Vec<f64>), Error> {
        let (value, gradient) = self.likelihood.gradient(&self.parameters(x[0]))?;
        let slope =
            gradient.weights.iter().zip(&self.unit.weights).map(|(slope, weight)| slope * weight);
        Ok((value.choices, vec![slope.sum()]))
    }

    fn curvature(&mut self, x: &[f64]) -> Result<Curvature, Error> {
        let along = Direction { weights: self.unit.weights.clone(), ..Direction::default() };
        Ok(Curvature::Dense(
            self.likelihood.information(&self.parameters(x[0]), &[along], false)?.choices,
        ))
    }
}
