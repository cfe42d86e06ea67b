//! The covariance of the rewards of two rows `i` and `j` of the feature table.
//!
//! ```text
//! k(i, j) = l0 exp( -d^2 / 2 - [i != j] s2 sum over f of l_f ) + l1 exp(-d) + [i = j] v
//! d^2     = sum over f of l_f (w_if - w_jf)^2
//! w_if    = (x_if - centre_f) / unit_f                                           or, warped,
//! w_if    = 2 sqrt(1 + (width_f / unit_f)^2) tanh((x_if - centre_f) / (2 width_f))
//! ```
//!
//! The warp is a logistic function. A narrow one is a step of height 4, and a wide one is no warp.
//!
//! `s2` is 0.005. `[i = j]` compares rows, not features, so that two rows with equal features may
//! differ in reward and duplicates leave the matrix regular. With `l1 = v = 0` and `w = x` this is the
//! kernel of Levine, Popovic and Koltun.

use irl_dense::{Matrix, View, dot, product};
use irl_grad::Features;
use irl_kernels::exp_in_place;

use crate::{Error, error::require};

/// `s2`: the variance of the noise that features are taken to have.
const FEATURE_NOISE: f64 = 0.005;
/// The share of `l0` that is added to each row's own variance.
const JITTER: f64 = 1e-6;
/// Smaller correlations count as zero, which keeps subnormal numbers out of the products.
const LOWEST_EXPONENT: f64 = -60.0;
/// Added to `d^2` in the rough part, which would otherwise have no slope where two rows meet.
const LEAST_SQUARE: f64 = 1e-8;
/// The number of [coordinates](Kernel::coordinates) before those of the inputs.
pub(crate) const VARIANCES: usize = 3;

/// An automatic-relevance-determination kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    /// `l0`: the variance of the part of a reward that follows the features smoothly.
    pub variance: f64,
    /// `l1`: the variance of the part that follows them roughly.
    pub rough: f64,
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
    /// Whether its warp is a step: no wider than a quarter of its unit.
    pub fn is_step(&self) -> bool {
        self.width.is_some_and(|width| width <= self.unit / 4.0)
    }

    /// `w`.
    pub(crate) fn warp(&self, x: f64) -> f64 {
        self.warping()(x)
    }

    /// The same for many values.
    fn warping(&self) -> impl Fn(f64) -> f64 {
        let step = self.width.map(|width| (self.height(width), 2.0 * width));
        move |x| match step {
            Some((height, span)) => height * ((x - self.centre) / span).tanh(),
            None => (x - self.centre) / self.unit,
        }
    }

    fn height(&self, width: f64) -> f64 {
        2.0 * (width / self.unit).hypot(1.0)
    }

    /// `w`, and its slopes in the warp's centre and log width.
    fn warping_with_slopes(&self) -> impl Fn(f64) -> [f64; 3] {
        let (warp, step) = (self.warping(), self.width.map(|width| (width, self.height(width))));
        move |x| {
            let w = warp(x);
            let Some((width, height)) = step else { return [w, 0.0, 0.0] };
            let by_x = (height - w * w / height) / (2.0 * width);
            [w, -by_x, w * (1.0 - 4.0 / (height * height)) - by_x * (x - self.centre)]
        }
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

/// The slopes of some function in the entries of kernel matrices, summed as far as
/// [`Kernel::slopes`] needs them.
pub(crate) struct EntrySlopes {
    /// The slope times the smooth and the rough part, over the entries that [`Kernel::between`] gave.
    pub parts: [f64; 2],
    /// The slope in [`Kernel::own_variance`].
    pub own: f64,
    /// The slope in the [points](Kernel::points).
    pub points: Matrix,
}

impl EntrySlopes {
    /// Adds the `parts`, and each column of `points` to that of its row.
    pub fn add(&mut self, parts: [f64; 2], points: &Matrix, rows: impl Iterator<Item = usize>) {
        self.parts = [self.parts[0] + parts[0], self.parts[1] + parts[1]];
        for (column, row) in rows.enumerate() {
            let sums = self.points.col_as_slice_mut(row).iter_mut();
            sums.zip(points.col_as_slice(column)).for_each(|(sum, slope)| *sum += slope);
        }
    }
}

impl Kernel {
    /// The kernel with these `l0` and `l_f`, on the features as they are.
    pub fn new(variance: f64, precisions: &[f64]) -> Self {
        let input = |&precision| Input { precision, centre: 0.0, unit: 1.0, width: None };
        Self {
            variance,
            rough: 0.0,
            independent: 0.0,
            inputs: precisions.iter().map(input).collect(),
        }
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
            has_variance
                && is_size(self.independent)
                && is_size(self.rough)
                && self.inputs.iter().all(is_valid),
            || {
                "the kernel needs a positive variance of at most 1e12, and finite precisions that are not negative"
                    .into()
            },
        )
    }

    /// `log l0`, `log v` and `log l1`, then the log precision, the centre and the log width of each input.
    pub(crate) fn coordinates(&self) -> Vec<f64> {
        let of_input = |input: &Input| {
            [input.precision.ln(), input.centre, input.width.unwrap_or(f64::INFINITY).ln()]
        };
        let variances = [self.variance, self.independent, self.rough].map(f64::ln);
        variances.into_iter().chain(self.inputs.iter().flat_map(of_input)).collect()
    }

    pub(crate) fn set_coordinate(&mut self, at: usize, value: f64) {
        match at.checked_sub(VARIANCES).map(|at| (&mut self.inputs[at / 3], at % 3)) {
            None => *[&mut self.variance, &mut self.independent, &mut self.rough][at] = value.exp(),
            Some((input, 0)) => input.precision = value.exp(),
            Some((input, 1)) => input.centre = value,
            Some((input, _)) => input.width = Some(value.exp()),
        }
    }

    /// The kernel of rewards `scale` times as large.
    pub(crate) fn scaled(&self, scale: f64) -> Self {
        let [variance, rough, independent] =
            [self.variance, self.rough, self.independent].map(|variance| scale * scale * variance);
        Self { variance, rough, independent, inputs: self.inputs.clone() }
    }

    /// The smooth part's covariance of two different rows with equal features.
    fn shared_variance(&self) -> f64 {
        let trace: f64 = self.inputs.iter().map(|input| input.precision).sum();
        self.variance * (-FEATURE_NOISE * trace).exp()
    }

    /// `k(i, i)`.
    pub(crate) fn own_variance(&self) -> f64 {
        self.variance * (1.0 + JITTER) + self.rough + self.independent
    }

    /// `sqrt(l_f) w_if`, with a column for each row of the table.
    pub(crate) fn points(&self, table: Table) -> Matrix {
        let mut points = Matrix::zeros(table.columns, table.rows);
        for (feature, input) in self.inputs.iter().enumerate() {
            let (root, warp) = (input.precision.sqrt(), input.warping());
            for (row, x) in table.column(feature).enumerate() {
                points[(feature, row)] = root * warp(x);
            }
        }
        points
    }

    /// Calls `visit` for each point of `second`, with its distance `d` to the points of `first` and
    /// the smooth and the rough part of `k`. With `from_diagonal`, earlier points are left out.
    fn for_each_column(
        &self,
        first: View,
        second: View,
        from_diagonal: bool,
        mut visit: impl FnMut(usize, [&[f64]; 3]),
    ) {
        let (shared, by_feature) = (self.shared_variance(), first.transpose().to_owned());
        let mut buffers = [(); 3].map(|()| vec![0.0; first.ncols()]);
        let exponent = |x: f64| if x < LOWEST_EXPONENT { 100.0 * LOWEST_EXPONENT } else { x };
        for point in 0..second.ncols() {
            let skipped = if from_diagonal { point } else { 0 };
            let [distances, smooth, rough] =
                buffers.each_mut().map(|buffer| &mut buffer[skipped..]);
            irl_kernels::vectorised(
                #[inline(always)]
                || {
                    distances.fill(0.0);
                    for feature in 0..first.nrows() {
                        let (here, others) =
                            (second[(feature, point)], by_feature.col_as_slice(feature));
                        for (sum, there) in distances.iter_mut().zip(&others[skipped..]) {
                            *sum += (here - there) * (here - there);
                        }
                    }
                    for (smooth, distance) in smooth.iter_mut().zip(distances.iter_mut()) {
                        (*smooth, *distance) =
                            (exponent(-0.5 * *distance), (*distance + LEAST_SQUARE).sqrt());
                    }
                    exp_in_place(smooth);
                    smooth.iter_mut().for_each(|entry| *entry *= shared);
                    if self.rough > 0.0 {
                        rough.iter_mut().zip(&*distances).for_each(|(to, d)| *to = exponent(-d));
                        exp_in_place(rough);
                        rough.iter_mut().for_each(|entry| *entry *= self.rough);
                    }
                },
            );
            visit(point, [distances, smooth, rough]);
        }
    }

    /// `k` between two sets of points, all taken to be different rows.
    pub(crate) fn between(&self, first: View, second: View) -> Matrix {
        self.matrix(first, second, false)
    }

    /// The lower triangle of `k` among some different rows.
    pub(crate) fn among(&self, points: View) -> Matrix {
        let mut matrix = self.matrix(points, points, true);
        (0..matrix.nrows()).for_each(|row| matrix[(row, row)] = self.own_variance());
        matrix
    }

    fn matrix(&self, first: View, second: View, from_diagonal: bool) -> Matrix {
        let mut matrix = Matrix::zeros(first.ncols(), second.ncols());
        self.for_each_column(first, second, from_diagonal, |point, [_, smooth, rough]| {
            let column = &mut matrix.col_as_slice_mut(point)[first.ncols() - smooth.len()..];
            column.iter_mut().zip(smooth.iter().zip(rough)).for_each(|(to, (a, b))| *to = a + b);
        });
        matrix
    }

    /// Given a function's `slopes` in the entries of [`between`](Self::between), its
    /// [`parts`](EntrySlopes::parts) and its slopes in the two sets of points.
    pub(crate) fn point_slopes(
        &self,
        mut slopes: Matrix,
        first: View,
        second: View,
    ) -> ([f64; 2], Matrix, Matrix) {
        let mut parts = [0.0; 2];
        self.for_each_column(first, second, false, |point, [distances, smooth, rough]| {
            let column = slopes.col_as_slice_mut(point);
            parts[0] += irl_kernels::dot(column, smooth);
            parts[1] += irl_kernels::dot(column, rough);
            // An entry's slope in `-d^2 / 2`.
            let weights = smooth.iter().zip(rough).zip(distances).map(|((a, b), d)| a + b / d);
            column.iter_mut().zip(weights).for_each(|(slope, weight)| *slope *= weight);
        });
        let pull = |weighted: View, own: View, other: View| {
            let totals = irl_dense::apply(weighted, &vec![1.0; weighted.ncols()]);
            let towards = product(other, weighted.transpose());
            let slope =
                |feature, point| towards[(feature, point)] - totals[point] * own[(feature, point)];
            Matrix::from_fn(own.nrows(), own.ncols(), slope)
        };
        (parts, pull(slopes.as_ref(), first, second), pull(slopes.transpose(), second, first))
    }

    /// `l_f Var(w_f)` for each feature: the mean fall in log correlation that it causes.
    pub(crate) fn relevance(&self, table: Table) -> Vec<f64> {
        let of = |(feature, input): (usize, &Input)| {
            input.precision * variance(table.column(feature).map(|x| input.warp(x)))
        };
        self.inputs.iter().enumerate().map(of).collect()
    }

    /// The chain rule, from entries to [coordinates](Self::coordinates).
    pub(crate) fn slopes(&self, table: Table, entries: &EntrySlopes) -> Vec<f64> {
        let (own, [smooth, rough]) = (entries.own, entries.parts);
        let of_input = |(feature, input): (usize, &Input)| {
            let mut slopes = [-FEATURE_NOISE * input.precision * smooth, 0.0, 0.0];
            let warp = input.warping_with_slopes();
            for (row, x) in table.column(feature).enumerate() {
                let by_w = input.precision.sqrt() * entries.points[(feature, row)];
                let [w, by_centre, by_log_width] = warp(x);
                slopes[0] += by_w * w / 2.0;
                slopes[1] += by_w * by_centre;
                slopes[2] += by_w * by_log_width;
            }
            slopes
        };
        let variances = [
            smooth + own * self.variance * (1.0 + JITTER),
            own * self.independent,
            rough + own * self.rough,
        ];
        variances.into_iter().chain(self.inputs.iter().enumerate().flat_map(of_input)).collect()
    }
}

/// The variance of a whole population.
pub(crate) fn variance(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    values.iter_mut().for_each(|value| *value -= mean);
    dot(&values, &values) / count
}
