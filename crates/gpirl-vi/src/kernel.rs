//! The covariance of the rewards of two rows `i` and `j` of the feature table.
//!
//! ```text
//! k(i, j) = l0 exp( -1/2 sum over f of l_f (w_if - w_jf)^2 - [i != j] s2 sum over f of l_f ) + [i = j] v
//! w_if    = (x_if - centre_f) / unit_f                                           or, warped,
//! w_if    = 2 sqrt(1 + (width_f / unit_f)^2) tanh((x_if - centre_f) / (2 width_f))
//! ```
//!
//! The warp is a logistic function. A narrow one is a step of height 4, and a wide one is no warp.
//!
//! `s2` is 0.005. `[i = j]` compares rows, not features, so that two rows with equal features may
//! differ in reward and duplicates leave the matrix regular. With `v = 0` and `w = x` this is the
//! kernel of Levine, Popovic and Koltun.

use irl_dense::{Matrix, View, dot, product};
use irl_grad::Features;

use crate::{Error, error::require};

/// `s2`: the variance of the noise that features are taken to have.
const FEATURE_NOISE: f64 = 0.005;
/// The share of `l0` that is added to each row's own variance.
const JITTER: f64 = 1e-6;
/// Smaller correlations count as zero, which keeps subnormal numbers out of the products.
const LOWEST_EXPONENT: f64 = -60.0;

/// An automatic-relevance-determination kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    /// `l0`: the variance of the part of a reward that follows the features.
    pub variance: f64,
    /// `v`: the variance of the part that is each row's own.
    pub independent: f64,
    /// How each feature enters.
    pub inputs: Vec<Input>,
}

/// How one feature enters a [`Kernel`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Input {
    /// `l_f`: the inverse square of its length scale. Zero leaves it out.
    pub precision: f64,
    /// What is subtracted from it.
    pub centre: f64,
    /// What it is measured in.
    pub unit: f64,
    /// The width of its logistic warp, if it has one.
    pub width: Option<f64>,
}

impl Input {
    /// `w`.
    pub(crate) fn warp(&self, x: f64) -> f64 {
        match self.width {
            Some(width) => self.height(width) * ((x - self.centre) / (2.0 * width)).tanh(),
            None => (x - self.centre) / self.unit,
        }
    }

    fn height(&self, width: f64) -> f64 {
        2.0 * (width / self.unit).hypot(1.0)
    }

    /// `w`, and its slopes in the warp's centre and log width.
    fn warp_with_slopes(&self, x: f64) -> [f64; 3] {
        let w = self.warp(x);
        let Some(width) = self.width else { return [w, 0.0, 0.0] };
        let height = self.height(width);
        let by_x = (height - w * w / height) / (2.0 * width);
        [w, -by_x, w * (1.0 - 4.0 / (height * height)) - by_x * (x - self.centre)]
    }
}

/// A table of features, indexed `[row, column]`. It may have no column.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Table<'a> {
    pub values: &'a [f64],
    pub rows: usize,
    pub columns: usize,
}

impl<'a> Table<'a> {
    pub fn new(features: &'a Features) -> Self {
        let columns = features.table().map_or(0, |_| features.columns());
        Self { values: features.table().unwrap_or_default(), rows: features.rows(), columns }
    }

    pub fn row(&self, row: usize) -> &'a [f64] {
        &self.values[row * self.columns..][..self.columns]
    }

    pub fn column(self, column: usize) -> impl Iterator<Item = f64> + Clone {
        (0..self.rows).map(move |row| self.values[row * self.columns + column])
    }

    pub fn select(&self, rows: &[usize]) -> Vec<f64> {
        rows.iter().flat_map(|&row| self.row(row)).copied().collect()
    }
}

/// The slopes of some function in a kernel's parameters.
#[derive(Clone, Debug)]
pub(crate) struct KernelSlopes {
    pub log_variance: f64,
    pub log_independent: f64,
    /// In the log precision, the centre and the log width of each input.
    pub inputs: Vec<[f64; 3]>,
}

/// The slopes of some function in the entries of kernel matrices, summed as far as
/// [`Kernel::slopes`] needs them.
pub(crate) struct EntrySlopes {
    /// The slope times the entry, over the entries that [`Kernel::between`] gave.
    pub shared: f64,
    /// The slope in [`Kernel::own_variance`].
    pub own: f64,
    /// The slope in the [points](Kernel::points).
    pub points: Matrix,
}

impl Kernel {
    /// The kernel with these `l0` and `l_f`, on the features as they are.
    pub fn new(variance: f64, precisions: &[f64]) -> Self {
        let input = |&precision| Input { precision, centre: 0.0, unit: 1.0, width: None };
        Self { variance, independent: 0.0, inputs: precisions.iter().map(input).collect() }
    }

    pub(crate) fn check(&self, columns: usize) -> Result<(), Error> {
        require(self.inputs.len() == columns, || {
            format!("the kernel has {} inputs, but there are {columns} features", self.inputs.len())
        })?;
        let is_size = |x: f64| x.is_finite() && x >= 0.0;
        let is_valid = |input: &Input| {
            is_size(input.precision)
                && input.centre.is_finite()
                && input.unit.is_normal()
                && input.width.is_none_or(f64::is_normal)
        };
        // Beyond this, every draw saturates the policy, and a fit could stop without having learned.
        let has_variance = (f64::MIN_POSITIVE..=1e12).contains(&self.variance);
        require(
            has_variance && is_size(self.independent) && self.inputs.iter().all(is_valid),
            || {
                "the kernel needs a positive variance of at most 1e12, and finite precisions that are not negative"
                    .into()
            },
        )
    }

    /// The covariance of two different rows with equal features.
    fn shared_variance(&self) -> f64 {
        let trace: f64 = self.inputs.iter().map(|input| input.precision).sum();
        self.variance * (-FEATURE_NOISE * trace).exp()
    }

    /// `k(i, i)`.
    pub(crate) fn own_variance(&self) -> f64 {
        self.variance * (1.0 + JITTER) + self.independent
    }

    /// `sqrt(l_f) w_if`, with a column for each row of the table.
    pub(crate) fn points(&self, table: Table) -> Matrix {
        Matrix::from_fn(table.columns, table.rows, |feature, row| {
            let input = &self.inputs[feature];
            input.precision.sqrt() * input.warp(table.row(row)[feature])
        })
    }

    /// `k` between two sets of points, all taken to be different rows.
    pub(crate) fn between(&self, first: View, second: View) -> Matrix {
        let (shared, by_feature) = (self.shared_variance(), first.transpose().to_owned());
        let mut matrix = Matrix::zeros(first.ncols(), second.ncols());
        irl_kernels::vectorised(
            #[inline(always)]
            || {
                for point in 0..second.ncols() {
                    let column = matrix.col_as_slice_mut(point);
                    for feature in 0..first.nrows() {
                        let here = second[(feature, point)];
                        for (sum, there) in column.iter_mut().zip(by_feature.col_as_slice(feature))
                        {
                            *sum -= 0.5 * (here - there) * (here - there);
                        }
                    }
                    for entry in column {
                        *entry = if *entry < LOWEST_EXPONENT { 0.0 } else { shared * entry.exp() };
                    }
                }
            },
        );
        matrix
    }

    /// `k` among some different rows.
    pub(crate) fn among(&self, points: View) -> Matrix {
        let mut matrix = self.between(points, points);
        (0..matrix.nrows()).for_each(|row| matrix[(row, row)] = self.own_variance());
        matrix
    }

    /// `l_f Var(w_f)` for each feature: the mean fall in log correlation that it causes.
    pub(crate) fn relevance(&self, table: Table) -> Vec<f64> {
        let of = |(feature, input): (usize, &Input)| {
            input.precision * variance(table.column(feature).map(|x| input.warp(x)))
        };
        self.inputs.iter().enumerate().map(of).collect()
    }

    /// The chain rule, from entries to parameters.
    pub(crate) fn slopes(&self, table: Table, entries: &EntrySlopes) -> KernelSlopes {
        let of_input = |(feature, input): (usize, &Input)| {
            let mut slopes = [-FEATURE_NOISE * input.precision * entries.shared, 0.0, 0.0];
            for (row, x) in table.column(feature).enumerate() {
                let by_w = input.precision.sqrt() * entries.points[(feature, row)];
                let [w, by_centre, by_log_width] = input.warp_with_slopes(x);
                slopes[0] += by_w * w / 2.0;
                slopes[1] += by_w * by_centre;
                slopes[2] += by_w * by_log_width;
            }
            slopes
        };
        KernelSlopes {
            log_variance: entries.shared + entries.own * self.variance * (1.0 + JITTER),
            log_independent: entries.own * self.independent,
            inputs: self.inputs.iter().enumerate().map(of_input).collect(),
        }
    }
}

/// Given each entry of [`Kernel::between`] times a function's slope in it, the sum of those
/// products and the function's slopes in the two sets of points.
pub(crate) fn point_slopes(weighted: &Matrix, first: View, second: View) -> (f64, Matrix, Matrix) {
    let pull = |weighted: View, own: View, other: View| {
        let totals = irl_dense::apply(weighted, &vec![1.0; weighted.ncols()]);
        let towards = product(other, weighted.transpose());
        let slope =
            |feature, point| towards[(feature, point)] - totals[point] * own[(feature, point)];
        (totals.iter().sum(), Matrix::from_fn(own.nrows(), own.ncols(), slope))
    };
    let (total, by_first) = pull(weighted.as_ref(), first, second);
    (total, by_first, pull(weighted.transpose(), second, first).1)
}

/// The variance of a whole population.
pub(crate) fn variance(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    values.iter_mut().for_each(|value| *value -= mean);
    dot(&values, &values) / count
}
