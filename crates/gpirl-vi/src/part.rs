//! The Gaussian posterior of all rewards under one kernel.
//!
//! ```text
//! E[r] = offset + A m,    Cov(r) = A P^-1 A' + Krr - A A'
//! ```

use irl_dense::{Matrix, dot};
use mdp_core::random_stream;
use rayon::prelude::*;

use crate::{
    Normal,
    conditional::{Conditional, columns},
    gaussian::{Gaussian, standard_normal},
};

#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub conditional: Conditional,
    pub q: Gaussian,
}

impl Part {
    /// Each row's reward, and the same less the average of all rows. In that average, what the
    /// inducing points leave unexplained is taken as independent between rows.
    pub fn marginals(&self) -> Vec<[Normal; 2]> {
        let Self { conditional, q } = self;
        let (means, residual) = (conditional.mean(&q.mean), &conditional.residual);
        let share = 1.0 / means.len() as f64;
        let centre = conditional.pull_back(Matrix::full(means.len(), 1, share).as_ref());
        let centre = q.factor.solve_lower(centre.as_ref());
        let (level, common) =
            (share * means.iter().sum::<f64>(), share * share * residual.iter().sum::<f64>());
        let of_block = |loadings: &Matrix| -> Vec<[f64; 2]> {
            let variances = |column: &[f64]| {
                let centred =
                    column.iter().zip(centre.col_as_slice(0)).map(|(a, b)| (a - b).powi(2));
                [dot(column, column), centred.sum()]
            };
            columns(&q.factor.solve_lower(loadings.as_ref())).map(variances).collect()
        };
        let explained: Vec<[f64; 2]> = conditional.blocks().flat_map_iter(of_block).collect();
        let normals = |(row, [raw, centred]): (usize, [f64; 2])| {
            let centred = centred + (1.0 - 2.0 * share) * residual[row] + common;
            [
                Normal { mean: means[row], sd: (raw + residual[row]).sqrt() },
                Normal { mean: means[row] - level, sd: centred.max(0.0).sqrt() },
            ]
        };
        explained.into_iter().enumerate().map(normals).collect()
    }

    /// The reward of row `first` less that of row `second`.
    pub fn contrast(&self, first: usize, second: usize) -> Normal {
        let conditional = &self.conditional;
        let pairs = conditional.loadings_of(first).iter().zip(conditional.loadings_of(second));
        let difference: Vec<f64> = pairs.map(|(first, second)| first - second).collect();
        let residual = conditional.residual[first] + conditional.residual[second]
            - 2.0 * conditional.residual_covariance(first, second);
        let variance = dot(&difference, &self.q.factor.solve(&difference)) + residual;
        Normal { mean: dot(&difference, &self.q.mean), sd: variance.max(0.0).sqrt() }
    }

    /// Draw number `index` of every row's reward, from the sequence that `seed` names.
    pub fn sample(&self, seed: u64, index: u64) -> Vec<f64> {
        let mut rng = random_stream(seed, index);
        let z = self.q.draw(standard_normal(self.q.mean.len(), 1, &mut rng).as_ref());
        let noise = standard_normal(self.conditional.rows(), 1, &mut rng);
        self.conditional.rewards(z.as_ref(), noise.as_ref()).col_as_slice(0).to_vec()
    }
}
