//! What a fit has learned, and what it says about the rewards of any feature table.
//!
//! ```text
//! E[r] = offset + A m,    Cov(r) = A P^-1 A' + Krr - A A'
//! ```

use irl_dense::{Matrix, View, dot};
use irl_grad::Features;
use mdp_core::random_stream;
use rayon::prelude::*;

use crate::{
    Covariance, Error, Inducing, Kernel,
    conditional::{Conditional, columns},
    error::require,
    gaussian::{Gaussian, standard_normal},
    kernel::Table,
};

/// A posterior over reward functions, as plain numbers that can be stored.
#[derive(Clone, Debug, PartialEq)]
pub struct Posterior {
    /// The prior's covariance.
    pub kernel: Kernel,
    /// The prior's mean: zero, unless steps must cost something for values to be finite.
    pub offset: f64,
    /// The features of the inducing points, indexed `[point, feature]`.
    pub inducing: Vec<f64>,
    /// The mean of the whitened inducing rewards `z = chol(Kuu)^-1 (u - offset)`.
    pub mean: Vec<f64>,
    /// The lower triangle of their precision, row by row.
    pub precision: Vec<f64>,
    /// How other rewards are drawn, given these.
    pub covariance: Covariance,
}

impl Posterior {
    /// The rewards of the rows of `features`, which may belong to another problem.
    ///
    /// `rows` names the row that each inducing point is, if any. Only such a row shares the part
    /// of the point's reward that features do not explain.
    pub fn predict(&self, features: &Features, rows: &[Option<usize>]) -> Result<Rewards, Error> {
        let (table, count) = (Table::new(features), self.mean.len());
        self.kernel.check(table.columns)?;
        let is_whole = self.inducing.len() == count * table.columns
            && self.precision.len() == count * (count + 1) / 2
            && rows.len() == count
            && self.offset.is_finite();
        require(is_whole, || format!("the posterior does not describe {count} inducing points"))?;
        Inducing::AtMost(count).count(table.rows.max(count))?;
        let inducing = Table { values: &self.inducing, rows: count, ..table };
        for (point, row) in
            rows.iter().enumerate().filter_map(|(point, row)| Some((point, (*row)?)))
        {
            let is_same = row < table.rows && table.row(row) == inducing.row(point);
            require(is_same && !rows[..point].contains(&Some(row)), || {
                format!("row {row} is not inducing point {point}")
            })?;
        }
        let entry = |i: usize, j: usize| self.precision[i.max(j) * (i.max(j) + 1) / 2 + i.min(j)];
        let q = Gaussian::new(self.mean.clone(), Matrix::from_fn(count, count, entry))?;
        let mut conditional =
            Conditional::new(self.kernel.clone(), self.offset, table, inducing, rows.to_vec())?;
        conditional.set_covariance(self.covariance)?;
        Ok(Rewards { conditional, q })
    }
}

/// A normal distribution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Normal {
    /// Its mean.
    pub mean: f64,
    /// Its standard deviation.
    pub sd: f64,
}

/// The joint posterior of the rewards of a feature table's rows.
#[derive(Clone, Debug)]
pub struct Rewards {
    pub(crate) conditional: Conditional,
    pub(crate) q: Gaussian,
}

impl Rewards {
    /// The mean of each row's reward.
    pub fn mean(&self) -> Vec<f64> {
        self.conditional.mean(&self.q.mean)
    }

    /// Each row's reward. Unless episodes can end, choices say nothing of a constant added to all
    /// rewards, and its prior variance swamps these: see [`centred`](Self::centred).
    pub fn raw(&self) -> Vec<Normal> {
        let variances = self
            .explained(&vec![0.0; self.q.mean.len()])
            .into_iter()
            .zip(&self.conditional.residual);
        let normal = |(mean, (explained, residual)): (f64, (f64, &f64))| Normal {
            mean,
            sd: (explained + residual).sqrt(),
        };
        self.mean().into_iter().zip(variances).map(normal).collect()
    }

    /// Each row's reward less the average of all rows. What the inducing points leave unexplained
    /// is taken as independent between rows.
    pub fn centred(&self) -> Vec<Normal> {
        let (means, residual) = (self.mean(), &self.conditional.residual);
        let share = 1.0 / means.len() as f64;
        let centre = self.conditional.pull_back(Matrix::full(means.len(), 1, share).as_ref());
        let (level, common) =
            (share * means.iter().sum::<f64>(), share * share * residual.iter().sum::<f64>());
        let normal = |(row, explained): (usize, f64)| Normal {
            mean: means[row] - level,
            sd: (explained + (1.0 - 2.0 * share) * residual[row] + common).max(0.0).sqrt(),
        };
        self.explained(centre.col_as_slice(0)).into_iter().enumerate().map(normal).collect()
    }

    /// The reward of row `first` less that of row `second`. `None` if there is no such row.
    pub fn contrast(&self, first: usize, second: usize) -> Option<Normal> {
        let conditional = Some(&self.conditional).filter(|all| first.max(second) < all.rows())?;
        let pairs = conditional.loadings_of(first).iter().zip(conditional.loadings_of(second));
        let difference: Vec<f64> = pairs.map(|(first, second)| first - second).collect();
        let residual = conditional.residual[first] + conditional.residual[second]
            - 2.0 * conditional.residual_covariance(first, second);
        let variance = dot(&difference, &self.q.factor.solve(&difference)) + residual;
        Some(Normal { mean: dot(&difference, &self.q.mean), sd: variance.max(0.0).sqrt() })
    }

    /// Draw number `index` of every row's reward, from the sequence that `seed` names.
    pub fn sample(&self, seed: u64, index: u64) -> Vec<f64> {
        let mut rng = random_stream(seed, index);
        let z = self.q.draw(standard_normal(self.q.mean.len(), 1, &mut rng).as_ref());
        let noise = standard_normal(self.conditional.rows(), 1, &mut rng);
        self.conditional.rewards(z.as_ref(), noise.as_ref()).col_as_slice(0).to_vec()
    }

    /// The variance of `(a - centre) . z` for each row `a` of `A`.
    fn explained(&self, centre: &[f64]) -> Vec<f64> {
        let of_block = |loadings: &Matrix| -> Vec<f64> {
            let centred = loadings
                - View::from_column_major_slice_with_stride(
                    centre,
                    centre.len(),
                    loadings.ncols(),
                    0,
                );
            columns(&self.q.factor.solve_lower(centred.as_ref()))
                .map(|column| dot(column, column))
                .collect()
        };
        self.conditional.blocks().flat_map_iter(of_block).collect()
    }
}
