//! Walls of the likelihood, which the Fisher matrix cannot see.
//!
//! A high reward in a state that was never visited changes the whole policy. The likelihood is flat
//! up to that point, and then falls by thousands of nats. Two mirrored draws `x` and `-x` measure
//! the curvature along their line that `q` does not allow for:
//!
//! ```text
//! excess = (h(-x) - h(x)) . x / 2
//! ```
//!
//! Where it is large, the worse draw has crossed a wall. The difference of the two gradients is the
//! wall's normal `n`, and `c n n'` is added to the Fisher matrix from then on, with `c` such that
//! the wall lies several standard deviations away.

use irl_dense::{Matrix, dot, gram};

use crate::{conditional::Conditional, elbo::Draws, gaussian::Gaussian};

/// The excess that marks a wall, in nats, and what each inducing point adds to it.
const EXCESS: [f64; 2] = [20.0, 0.5];
/// The standard deviations between the mean and a wall.
const CLEARANCE: f64 = 4.0;
/// The least and the most that one wall divides a standard deviation by.
const NARROWING: [f64; 2] = [1.5, 30.0];
/// The most walls times rows that are held.
const MOST_ENTRIES: usize = 1 << 23;

/// `sqrt(c) n` for each wall, by row, so that it holds for any kernel and inducing points.
#[derive(Default)]
pub(super) struct Walls(Vec<Vec<f64>>);

impl Walls {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    /// Records the walls that these draws of `q` crossed.
    pub fn detect(&mut self, conditional: &Conditional, q: &Gaussian, draws: &Draws) {
        let threshold = EXCESS[0] + EXCESS[1] * q.mean.len() as f64;
        for first in (0..draws.bounds.len()).step_by(2) {
            let worse = first + usize::from(draws.bounds[first + 1] < draws.bounds[first]);
            let difference = |matrix: &Matrix| -> Vec<f64> {
                let (bad, good) = (matrix.col_as_slice(worse), matrix.col_as_slice(worse ^ 1));
                good.iter().zip(bad).map(|(good, bad)| good - bad).collect()
            };
            let change = difference(&draws.slopes);
            let along = dot(&change, draws.noise.inducing.col_as_slice(worse));
            if along / 2.0 < threshold || (self.count() + 1) * conditional.rows() > MOST_ENTRIES {
                continue;
            }
            // Beyond a wall the loss is about linear, which tells where the wall stands.
            let steepness = dot(&change, &change).sqrt();
            let distance = (along - draws.bounds[worse ^ 1] + draws.bounds[worse]) / steepness;
            let narrowing = (CLEARANCE / distance.max(0.0)).clamp(NARROWING[0], NARROWING[1]);
            let secant = steepness * steepness / (2.0 * along);
            let scale = (narrowing * narrowing - 1.0).min(secant).sqrt() / steepness;
            self.0.push(difference(&draws.gradients).iter().map(|slope| scale * slope).collect());
        }
    }

    /// What the walls from number `first` on add to the precision of `z`.
    pub fn information(&self, conditional: &Conditional, first: usize) -> Matrix {
        let walls = &self.0[first..];
        let normals =
            Matrix::from_fn(conditional.rows(), walls.len(), |row, wall| walls[wall][row]);
        gram(conditional.pull_back(normals.as_ref()).transpose())
    }
}
