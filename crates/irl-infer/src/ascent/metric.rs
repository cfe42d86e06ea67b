//! The ascent's model of the curvature: a base matrix, corrected by recent steps (L-BFGS).

use std::collections::VecDeque;

use irl_dense::{Cholesky, Matrix, add_multiple, dot};

use super::{Curvature, reach};

const MEMORY: usize = 40;
/// Keeps directions that nothing informs from moving.
const SMALLEST_DAMPING: f64 = 1e-9;

/// A step, the fall in the gradient over it, and their product.
struct Secant {
    step: Vec<f64>,
    fall: Vec<f64>,
    product: f64,
}

pub(super) struct Metric {
    /// The base matrix: whole for the first coordinates, if for any, and a diagonal for the rest.
    dense: Option<Cholesky>,
    diagonal: Vec<f64>,
    /// The whole matrix as it was, if it had to be stiffened to shorten a step.
    undamped: Option<Matrix>,
    secants: VecDeque<Secant>,
}

impl Metric {
    /// Damps a dense curvature until its step for `gradient` moves no coordinate beyond `radius`.
    pub fn new(curvature: Curvature, gradient: &[f64], radius: f64) -> Self {
        let (matrix, mut diagonal) = curvature.into_parts();
        let leading = matrix.nrows();
        let (dense, damping) = damped(&matrix, &gradient[..leading], radius).unzip();
        diagonal.iter_mut().for_each(|entry| *entry += SMALLEST_DAMPING);
        if dense.is_none() {
            diagonal.splice(..0, vec![1.0; leading]);
        }
        let undamped = damping.is_some_and(|damping| damping > SMALLEST_DAMPING).then_some(matrix);
        Self { dense, diagonal, undamped, secants: VecDeque::new() }
    }

    /// Takes the stiffening out again, since it makes the base promise too little.
    pub fn undamp(&mut self) {
        let factor = |matrix: Matrix| damped(&matrix, &vec![0.0; matrix.nrows()], 1.0);
        if let Some((factor, _)) = self.undamped.take().and_then(factor) {
            self.dense = Some(factor);
        }
    }

    pub fn is_dense(&self) -> bool {
        self.diagonal.is_empty()
    }

    pub fn dense_coordinates(&self) -> usize {
        self.dense.as_ref().map_or(0, |factor| factor.lower().nrows())
    }

    pub fn is_corrected(&self) -> bool {
        !self.secants.is_empty()
    }

    pub fn forget(&mut self) {
        self.secants.clear();
    }

    pub fn learn(&mut self, step: Vec<f64>, fall: Vec<f64>) {
        let product = dot(&step, &fall);
        if product > 0.0 {
            self.secants.truncate(MEMORY - 1);
            self.secants.push_front(Secant { step, fall, product });
        }
    }

    /// The step under the base matrix alone.
    pub fn base_step(&self, gradient: &[f64]) -> Vec<f64> {
        let (leading, rest) = gradient.split_at(self.dense_coordinates());
        let mut step = self.dense.as_ref().map_or(Vec::new(), |factor| factor.solve(leading));
        step.extend(rest.iter().zip(&self.diagonal).map(|(slope, entry)| slope / entry));
        step
    }

    /// The step to the top of the model, by the two-loop recursion.
    pub fn step(&self, gradient: &[f64]) -> Vec<f64> {
        let mut rest = gradient.to_vec();
        let mut shares = Vec::with_capacity(self.secants.len());
        for secant in &self.secants {
            shares.push(dot(&secant.step, &rest) / secant.product);
            add_multiple(&mut rest, -shares[shares.len() - 1], &secant.fall);
        }
        let mut step = self.base_step(&rest);
        // A diagonal has the right shape at best, so the last step sets its size.
        if let Some(last) = self.secants.front().filter(|_| !self.is_dense()) {
            let scale = last.product / dot(&last.fall, &self.base_step(&last.fall));
            step.iter_mut().for_each(|shift| *shift *= scale);
        }
        for (secant, share) in self.secants.iter().zip(shares).rev() {
            let correction = share - dot(&secant.fall, &step) / secant.product;
            add_multiple(&mut step, correction, &secant.step);
        }
        step
    }
}

fn damped(matrix: &Matrix, gradient: &[f64], radius: f64) -> Option<(Cholesky, f64)> {
    let mut damping = SMALLEST_DAMPING;
    while damping.is_finite() {
        let mut shifted = matrix.clone();
        (0..gradient.len()).for_each(|i| shifted[(i, i)] += damping + 1e-12 * matrix[(i, i)]);
        let factor = Cholesky::new(shifted.as_ref());
        let step = factor.as_ref().map_or(vec![f64::INFINITY], |factor| factor.solve(gradient));
        let excess = reach(&step) / radius;
        if excess <= 1.0 {
            return Some((factor?, damping));
        }
        // The curvature along the step says how much damping would shorten it enough.
        let along = dot(&step, gradient) / dot(&step, &step);
        damping = if along.is_normal() {
            (4.0 * damping).max(along * (excess - 1.0))
        } else {
            100.0 * damping
        };
    }
    None
}
