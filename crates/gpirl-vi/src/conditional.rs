//! The rewards of all rows, given those at the inducing points.
//!
//! ```text
//! u = L z,    Kuu = L L',    z ~ N(0, I) under the prior
//! r = offset + A z + e,    A = Kru L'^-1,    Cov(e) = Krr - A A'
//! ```
//!
//! An inducing point is its row, so `e` is zero there. Rows are handled in blocks whose size
//! depends on the problem alone, which keeps sums the same on any number of threads.

use irl_dense::{Cholesky, Matrix, View, dot, gram, product};
use rayon::prelude::*;

use crate::{
    Covariance, Error, Kernel,
    error::require,
    kernel::{EntrySlopes, Table},
};

#[derive(Clone, Debug)]
pub(crate) struct Conditional {
    pub kernel: Kernel,
    pub offset: f64,
    /// The row that each inducing point is, if it is one of these rows.
    pub inducing: Vec<Option<usize>>,
    /// `L`.
    pub factor: Cholesky,
    /// The diagonal of `Cov(e)`.
    pub residual: Vec<f64>,
    points: Matrix,
    inducing_points: Matrix,
    blocks: Vec<Block>,
    /// The factor of `Cov(e)`, if it is used whole.
    full: Option<Cholesky>,
}

#[derive(Clone, Debug)]
struct Block {
    first: usize,
    /// These rows' columns of `A'`.
    loadings: Matrix,
}

impl Conditional {
    /// The conditional when the inducing points are some of the table's own rows.
    pub fn within(
        kernel: Kernel,
        offset: f64,
        table: Table,
        rows: &[usize],
    ) -> Result<Self, Error> {
        let inducing = Table { values: &table.select(rows), rows: rows.len(), ..table };
        Self::new(kernel, offset, table, inducing, rows.iter().copied().map(Some).collect())
    }

    pub fn new(
        kernel: Kernel,
        offset: f64,
        table: Table,
        inducing_table: Table,
        inducing: Vec<Option<usize>>,
    ) -> Result<Self, Error> {
        let is_whole = inducing.iter().copied().eq((0..table.rows).map(Some));
        let points = kernel.points(table);
        let inducing_points = if is_whole { points.clone() } else { kernel.points(inducing_table) };
        let factor = Cholesky::new(kernel.among(inducing_points.as_ref()).as_ref())
            .ok_or(Error::Indefinite("kernel matrix of the inducing points"))?;
        let size = inducing.len().max(256);
        let block = |first: usize| {
            if is_whole {
                return Block { first, loadings: factor.lower().transpose().to_owned() };
            }
            let rows = first..table.rows.min(first + size);
            let mut covariances =
                kernel.between(inducing_points.as_ref(), points.subcols(first, rows.len()));
            for (point, row) in inducing.iter().enumerate() {
                if let Some(row) = row.filter(|row| rows.contains(row)) {
                    covariances[(point, row - first)] = kernel.own_variance();
                }
            }
            Block { first, loadings: factor.solve_lower(covariances.as_ref()) }
        };
        let blocks: Vec<Block> = (0..table.rows).into_par_iter().step_by(size).map(block).collect();
        let left = |loadings: &[f64]| (kernel.own_variance() - dot(loadings, loadings)).max(0.0);
        let mut residual: Vec<f64> =
            blocks.iter().flat_map(|block| columns(&block.loadings).map(left)).collect();
        inducing.iter().flatten().for_each(|&row| residual[row] = 0.0);
        Ok(Self {
            kernel,
            offset,
            inducing,
            factor,
            residual,
            points,
            inducing_points,
            blocks,
            full: None,
        })
    }

    /// Chooses how `e` is drawn.
    pub fn set_covariance(&mut self, covariance: Covariance) -> Result<(), Error> {
        covariance.check(self.rows())?;
        self.full = None;
        if covariance == Covariance::Full {
            let (loadings, mut matrix) = (self.loadings(), self.kernel.among(self.points.as_ref()));
            let explained = gram(loadings.as_ref());
            for (row, column) in (0..self.rows())
                .flat_map(|column| (column..self.rows()).map(move |row| (row, column)))
            {
                // Inducing rows stand in as independent, and are zeroed when drawn.
                matrix[(row, column)] = match self.residual[row].min(self.residual[column]) > 0.0 {
                    true => matrix[(row, column)] - explained[(row, column)],
                    false => f64::from(row == column),
                };
            }
            self.full = Some(
                Cholesky::new(matrix.as_ref())
                    .ok_or(Error::Indefinite("conditional covariance"))?,
            );
        }
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.residual.len()
    }

    /// The rows that are inducing points, in the order of those points.
    pub fn inducing_rows(&self) -> Vec<usize> {
        self.inducing.iter().flatten().copied().collect()
    }

    /// One row of `A`.
    pub fn loadings_of(&self, row: usize) -> &[f64] {
        let block = &self.blocks[row / self.blocks[0].loadings.ncols()];
        block.loadings.col_as_slice(row - block.first)
    }

    /// `A'`.
    fn loadings(&self) -> Matrix {
        Matrix::from_fn(self.inducing.len(), self.rows(), |point, row| self.loadings_of(row)[point])
    }

    /// `A'`, a block of columns at a time.
    pub fn blocks(&self) -> impl IndexedParallelIterator<Item = &Matrix> {
        self.blocks.par_iter().map(|block| &block.loadings)
    }

    /// The columns of `A`.
    pub fn basis(&self) -> Vec<Vec<f64>> {
        let mut basis = vec![vec![0.0; self.rows()]; self.inducing.len()];
        for block in &self.blocks {
            for (point, column) in basis.iter_mut().enumerate() {
                let row = block.loadings.row(point);
                column[block.first..].iter_mut().zip(row.iter()).for_each(|(to, from)| *to = *from);
            }
        }
        basis
    }

    /// `offset + A z` for each column of `z`.
    pub fn expected(&self, z: View) -> Matrix {
        let parts: Vec<Matrix> =
            self.blocks().map(|loadings| product(loadings.transpose(), z)).collect();
        let mut rewards = Matrix::zeros(self.rows(), z.ncols());
        for draw in 0..z.ncols() {
            let values = parts.iter().flat_map(|part| part.col_as_slice(draw));
            rewards
                .col_as_slice_mut(draw)
                .iter_mut()
                .zip(values)
                .for_each(|(to, from)| *to = self.offset + from);
        }
        rewards
    }

    /// `offset + A z`.
    pub fn mean(&self, z: &[f64]) -> Vec<f64> {
        self.expected(column(z)).col_as_slice(0).to_vec()
    }

    /// `r` for each column of `z`, with `e` made from the same column of standard normal `noise`.
    pub fn rewards(&self, z: View, noise: View) -> Matrix {
        let mut rewards = self.expected(z);
        let correlated = self.full.as_ref().map(|factor| product(factor.lower(), noise));
        for draw in 0..z.ncols() {
            for (row, variance) in
                self.residual.iter().enumerate().filter(|(_, variance)| **variance > 0.0)
            {
                rewards[(row, draw)] += match &correlated {
                    Some(correlated) => correlated[(row, draw)],
                    None => variance.sqrt() * noise[(row, draw)],
                };
            }
        }
        rewards
    }

    /// `A' g` for each column of `g`.
    pub fn pull_back(&self, g: View) -> Matrix {
        let part = |block: &Block| {
            product(block.loadings.as_ref(), g.subrows(block.first, block.loadings.ncols()))
        };
        let parts: Vec<Matrix> = self.blocks.par_iter().map(part).collect();
        let mut sum = Matrix::zeros(self.inducing.len(), g.ncols());
        parts.iter().for_each(|part| irl_dense::add(&mut sum, part.as_ref()));
        sum
    }

    /// One entry of `Cov(e)`.
    pub fn residual_covariance(&self, first: usize, second: usize) -> f64 {
        if first == second || self.residual[first].min(self.residual[second]) == 0.0 {
            return self.residual[first].min(self.residual[second]);
        }
        let prior =
            self.kernel.between(self.points.subcols(first, 1), self.points.subcols(second, 1));
        prior[(0, 0)] - dot(self.loadings_of(first), self.loadings_of(second))
    }

    /// The slopes of the ELBO in the kernel's parameters, with `q(u)` held and `e` diagonal.
    ///
    /// Each column is one draw: its `z`, the `noise` of its `e`, and the log-likelihood's gradient
    /// `g`. `moment` is `E[z z']`. With `D` the variances of `e`, and means taken over the draws:
    ///
    /// ```text
    /// d/dD   = mean of g noise / (2 sqrt D)
    /// d/dKur = L'^-1 (mean of z g' - 2 A' diag(d/dD))
    /// d/dKuu = L'^-1 (A' diag(d/dD) A - mean of z g' A + (moment - I) / 2) L^-1
    /// ```
    pub fn kernel_slopes(
        &self,
        table: Table,
        z: View,
        noise: View,
        g: View,
        moment: View,
    ) -> Vec<f64> {
        let (count, draws) = (self.inducing.len(), z.ncols());
        // With `u` held, the rewards of inducing rows do not move.
        let share = |row: usize| if self.residual[row] > 0.0 { 1.0 / draws as f64 } else { 0.0 };
        let g = Matrix::from_fn(self.rows(), draws, |row, draw| share(row) * g[(row, draw)]);
        let by_variance = |row: usize| {
            let by_sd: f64 = (0..draws).map(|draw| g[(row, draw)] * noise[(row, draw)]).sum();
            if self.residual[row] > 0.0 { by_sd / (2.0 * self.residual[row].sqrt()) } else { 0.0 }
        };
        let by_variance: Vec<f64> = (0..self.rows()).map(by_variance).collect();
        let of_block = |Block { first, loadings }: &Block| {
            let size = loadings.ncols();
            let mut inner = product(z, g.subrows(*first, size).transpose());
            let subtract_variances = |inner: &mut Matrix| {
                for (column, slope) in by_variance[*first..][..size].iter().enumerate() {
                    let terms = inner
                        .col_as_slice_mut(column)
                        .iter_mut()
                        .zip(loadings.col_as_slice(column));
                    terms.for_each(|(entry, loading)| *entry -= slope * loading);
                }
            };
            subtract_variances(&mut inner);
            let through_inducing = product(inner.as_ref(), loadings.transpose());
            subtract_variances(&mut inner);
            let slopes = self.factor.solve_upper(inner.as_ref());
            let (inducing, points) =
                (self.inducing_points.as_ref(), self.points.subcols(*first, size));
            (through_inducing, self.kernel.point_slopes(slopes, inducing, points))
        };
        let has_residual = count < self.rows();
        let parts: Vec<_> = self.blocks.par_iter().filter(|_| has_residual).map(of_block).collect();

        let mut entries = self.no_slopes();
        entries.own = by_variance.iter().sum();
        let mut inner =
            Matrix::from_fn(count, count, |i, j| (moment[(i, j)] - f64::from(i == j)) / 2.0);
        for (block, (through_inducing, (parts, by_first, by_second))) in
            self.blocks.iter().zip(parts)
        {
            inner -= through_inducing;
            entries.add(parts, &by_first, self.inducing_rows().into_iter());
            entries.add([0.0; 2], &by_second, block.first..block.first + by_second.ncols());
        }
        self.through_inducing(table, entries, inner.as_ref())
    }

    /// A function's slopes in the kernel's parameters, given `L'` times its slope in `L`. A change
    /// of `Kuu` moves `L` by `L tril(L^-1 dKuu L'^-1)`, with the diagonal of that triangle halved.
    pub fn factor_slopes(&self, table: Table, by_factor: &Matrix) -> Vec<f64> {
        let size = self.inducing.len();
        let inner = Matrix::from_fn(size, size, |i, j| by_factor[(i.max(j), i.min(j))] / 2.0);
        self.through_inducing(table, self.no_slopes(), inner.as_ref())
    }

    fn no_slopes(&self) -> EntrySlopes {
        EntrySlopes {
            parts: [0.0; 2],
            own: 0.0,
            points: Matrix::zeros(self.points.nrows(), self.rows()),
        }
    }

    /// Adds the slopes `L'^-1 inner L^-1` in `Kuu`, and applies the chain rule.
    fn through_inducing(&self, table: Table, mut entries: EntrySlopes, inner: View) -> Vec<f64> {
        let mut slopes = self.factor.solve_upper(self.factor.solve_upper(inner).transpose());
        for point in 0..self.inducing.len() {
            entries.own += std::mem::take(&mut slopes[(point, point)]);
        }
        let points = self.inducing_points.as_ref();
        let (parts, by_first, by_second) = self.kernel.point_slopes(slopes, points, points);
        entries.add(parts, &(by_first + by_second), self.inducing_rows().into_iter());
        self.kernel.slopes(table, &entries)
    }
}

impl Covariance {
    pub(crate) fn check(self, rows: usize) -> Result<(), Error> {
        require(self != Self::Full || rows <= Self::MOST_ROWS, || {
            format!(
                "the full covariance of {rows} rewards is past the limit of {}; use the diagonal",
                Self::MOST_ROWS
            )
        })
    }
}

/// A vector as a matrix.
pub(crate) fn column(vector: &[f64]) -> View<'_> {
    View::from_column_major_slice(vector, vector.len(), 1)
}

/// Each column in turn.
pub(crate) fn columns(matrix: &Matrix) -> impl ExactSizeIterator<Item = &[f64]> + Clone {
    (0..matrix.ncols()).map(|column| matrix.col_as_slice(column))
}
