//! The ascent's model of the curvature: a base matrix, corrected by recent steps (L-BFGS).

use std::collections::VecDeque;

use irl_dense::{Cholesky, Matrix, dot};

use super::Curvature;
use crate::parameters::add_multiple;

const MEMORY: usize = 40;
/// Keeps directions that nothing informs from moving.
const SMALLEST_DAMPING: f64 = 1e-9;

enum Base {
    Dense(Cholesky),
    Diagonal(Vec<f64>),
}

/// A step, the fall in the gradient over it, and their product.
struct Secant {
    step: Vec<f64>,
    fall: Vec<f64>,
    product: f64,
}

pub(super) struct Metric {
    base: Base,
    secants: VecDeque<Secant>,
}

impl Metric {
    /// Damps a dense curvature until its step for `gradient` moves no coordinate beyond `radius`.
    pub fn new(curvature: Curvature, gradient: &[f64], radius: f64) -> Self {
        let base = match curvature {
            Curvature::Diagonal(diagonal) => {
                Base::Diagonal(diagonal.iter().map(|entry| entry + SMALLEST_DAMPING).collect())
            }
            Curvature::Dense(matrix) => damped(&matrix, gradient, radius)
                .map_or(Base::Diagonal(vec![1.0; gradient.len()]), Base::Dense),
        };
        Self { base, secants: VecDeque::new() }
    }

    pub fn is_dense(&self) -> bool {
        matches!(self.base, Base::Dense(_))
    }

    pub fn corrections(&self) -> usize {
        self.secants.len()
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

    /// The step to the top of the model, by the two-loop recursion.
    pub fn step(&self, gradient: &[f64]) -> Vec<f64> {
        let mut rest = gradient.to_vec();
        let mut shares = Vec::with_capacity(self.secants.len());
        for secant in &self.secants {
            shares.push(dot(&secant.step, &rest) / secant.product);
            add_multiple(&mut rest, -shares[shares.len() - 1], &secant.fall);
        }
        let mut step = match &self.base {
            Base::Dense(factor) => factor.solve(&rest),
            Base::Diagonal(diagonal) => {
                let divide = |vector: &[f64]| -> Vec<f64> {
                    vector.iter().zip(diagonal).map(|(v, d)| v / d).collect()
                };
                let scale = self
                    .secants
                    .front()
                    .map_or(1.0, |last| last.product / dot(&last.fall, &divide(&last.fall)));
                divide(&rest).iter().map(|value| scale * value).collect()
            }
        };
        for (secant, share) in self.secants.iter().zip(shares).rev() {
            let correction = share - dot(&secant.fall, &step) / secant.product;
            add_multiple(&mut step, correction, &secant.step);
        }
        step
    }
}

fn damped(matrix: &Matrix, gradient: &[f64], radius: f64) -> Option<Cholesky> {
    let mut damping = SMALLEST_DAMPING;
    while damping.is_finite() {
        let mut shifted = matrix.clone();
        (0..gradient.len()).for_each(|i| shifted[(i, i)] += damping + 1e-12 * matrix[(i, i)]);
        let factor = Cholesky::new(shifted.as_ref());
        let step = factor.as_ref().map_or(vec![f64::INFINITY], |factor| factor.solve(gradient));
        let excess = super::reach(&step) / radius;
        if excess <= 1.0 {
            return factor;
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
