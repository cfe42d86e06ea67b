//! What a fit has learned: an equal mixture of Gaussians, each with its own kernel.
//!
//! The components share what the data say about the inducing rewards `u`, so only the first one's
//! precision is stored. With `L` the Cholesky factor of a component's `Kuu`:
//!
//! ```text
//! u = offset + L z,    z ~ N(mean, P^-1),    P = I + W' (P_first - I) W,    W = L_first^-1 L / scale
//! ```

use irl_dense::{Cholesky, Matrix};
use irl_grad::Features;
use mdp_core::random_stream;
use rand::seq::index::sample_weighted;

use crate::{
    Covariance, Error, Inducing, Kernel, Rewards, conditional::Conditional, error::require,
    gaussian::Gaussian, kernel::Table, part::Part,
};

/// The most rows that [`Covariance::LowRank`] draws jointly.
const ANCHORS: usize = 64;
/// The precision that stands for a component without any spread.
const CERTAIN: f64 = 1e24;

/// A posterior over reward functions, as plain numbers that can be stored.
#[derive(Clone, Debug, PartialEq)]
pub struct Posterior {
    /// The prior's mean: zero, unless steps must cost something for values to be finite.
    pub offset: f64,
    /// The features of the inducing points, indexed `[point, feature]`.
    pub inducing: Vec<f64>,
    /// The equally likely components.
    pub components: Vec<Component>,
    /// The lower triangle of the first component's precision, row by row. If it is empty, each
    /// component is one draw of an exact posterior.
    pub precision: Vec<f64>,
    /// How other rewards are drawn, given those at the inducing points.
    pub covariance: Covariance,
}

/// One component of a [`Posterior`].
#[derive(Clone, Debug, PartialEq)]
pub struct Component {
    /// The prior's covariance.
    pub kernel: Kernel,
    /// The mean of the whitened inducing rewards `z = chol(Kuu)^-1 (u - offset)`.
    pub mean: Vec<f64>,
    /// What the rewards, and with them the kernel, were multiplied by.
    pub scale: f64,
    /// The probability of each outcome. Empty if the dynamics are known or held.
    pub dynamics: Vec<f64>,
}

impl Posterior {
    /// The rewards of the rows of `features`, which may belong to another problem.
    ///
    /// `rows` names the row that each inducing point is, if any. Only such a row shares the part
    /// of the point's reward that features do not explain.
    pub fn predict(&self, features: &Features, rows: &[Option<usize>]) -> Result<Rewards, Error> {
        let table = Table::new(features);
        let count = self.components.first().map_or(0, |first| first.mean.len());
        self.components.iter().try_for_each(|each| each.kernel.check(table.columns))?;
        let is_whole = self.inducing.len() == count * table.columns
            && [0, count * (count + 1) / 2].contains(&self.precision.len())
            && self
                .components
                .iter()
                .all(|each| each.mean.len() == count && each.scale.is_normal())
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
        Rewards::new(Prediction::new(self.clone(), table, rows)?)
    }
}

/// A posterior placed on a feature table, from which each component's rewards can be worked out.
#[derive(Clone, Debug)]
pub(crate) struct Prediction {
    /// Its inducing points are followed by the anchors: rows that follow the prior, given those.
    pub posterior: Posterior,
    pub rows: usize,
    table: Vec<f64>,
    /// The row that each inducing point or anchor is.
    places: Vec<Option<usize>>,
    /// The first component's `L`, and its `q`.
    first: (Cholesky, Gaussian),
}

impl Prediction {
    fn new(mut posterior: Posterior, table: Table, rows: &[Option<usize>]) -> Result<Self, Error> {
        let (Component { kernel, mean, .. }, count) = (&posterior.components[0], rows.len());
        let inducing = Table { values: &posterior.inducing, rows: count, ..table };
        let Conditional { factor, residual, .. } =
            Conditional::new(kernel.clone(), posterior.offset, table, inducing, rows.to_vec())?;
        let entry = |i: usize, j: usize| {
            let stored = posterior.precision.get(i.max(j) * (i.max(j) + 1) / 2 + i.min(j));
            stored.copied().unwrap_or(CERTAIN * f64::from(i == j))
        };
        let q = Gaussian::new(mean.clone(), Matrix::from_fn(count, count, entry))?;

        let mut places = rows.to_vec();
        if posterior.covariance == Covariance::LowRank && table.columns > 0 {
            // Chosen by unexplained variance, they fall where many rows lie far from the inducing points.
            let amount = ANCHORS.min(residual.iter().filter(|left| **left > 0.0).count());
            let chosen =
                sample_weighted(&mut random_stream(0, 0), table.rows, |row| residual[row], amount);
            let anchors =
                chosen.map_err(|_| Error::Indefinite("conditional covariance"))?.into_vec();
            posterior.inducing.extend(table.select(&anchors));
            places.extend(anchors.into_iter().map(Some));
        }
        Ok(Self {
            posterior,
            rows: table.rows,
            table: table.values.to_vec(),
            places,
            first: (factor, q),
        })
    }

    /// The numbers that one [`part`](Self::part) holds.
    pub fn entries(&self) -> usize {
        let side = if self.posterior.covariance == Covariance::Full { self.rows } else { 0 };
        (self.rows + 3 * self.places.len()) * self.places.len() + side * side
    }

    pub fn part(&self, component: usize) -> Result<Part, Error> {
        let Posterior { offset, inducing, components, precision, covariance } = &self.posterior;
        let Component { kernel, mean, scale, .. } = &components[component];
        let table = Table { values: &self.table, rows: self.rows, columns: kernel.inputs.len() };
        let inducing = Table { values: inducing, rows: self.places.len(), ..table };
        let mut conditional =
            Conditional::new(kernel.clone(), *offset, table, inducing, self.places.clone())?;
        conditional.set_covariance(*covariance)?;
        let (factor, mut q) = (&self.first.0, self.first.1.clone());
        if component > 0 && !precision.is_empty() {
            let own = conditional.factor.lower().submatrix(0, 0, mean.len(), mean.len());
            q = q.under(factor, (own * scale.recip()).as_ref())?;
        }
        q.mean.clone_from(mean);
        Ok(Part { q: q.extended(self.places.len())?, conditional })
    }
}
