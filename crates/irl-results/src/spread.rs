//! How far a model's estimates may be off, all together.
//!
//! ```text
//! covariance of f and g = (df)' C (dg)    C is the stored covariance, or that of the draws
//! ```

use irl_dense::{Cholesky, Matrix, dot};
use irl_infer::{Block, Estimates, Layout, Transform};
use rustc_hash::FxHashMap;

use crate::{Interval, Model, Parameter};

/// A covariance or draws, over labelled parameters in their own units.
#[derive(Clone, Debug, PartialEq)]
pub struct Spread {
    parameters: Vec<Parameter>,
    form: Form,
    numbers: Vec<f64>,
}

/// What the numbers of a [`Spread`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The lower triangle of a covariance, row by row.
    Covariance {
        /// The number of episodes, if it was estimated from their scatter.
        episodes: Option<usize>,
    },
    /// Bootstrap estimates, indexed `[replicate][parameter]`.
    Replicates {
        /// The number of episodes in each.
        episodes: usize,
    },
    /// Draws from the posterior, indexed `[chain][draw][parameter]`.
    Posterior {
        /// The number of chains, which are equally long.
        chains: usize,
    },
}

impl Spread {
    /// A spread, unless it has no parameters or its numbers do not fit its form.
    pub fn new(parameters: Vec<Parameter>, form: Form, numbers: Vec<f64>) -> Option<Self> {
        let (width, length) = (parameters.len(), numbers.len());
        let draws = length.checked_div(width)?;
        let fits = match form {
            Form::Covariance { episodes } => {
                length == width * (width + 1) / 2 && episodes.is_none_or(|count| count > 1)
            }
            Form::Replicates { episodes } => length % width == 0 && draws > 1 && episodes > 1,
            Form::Posterior { chains } => {
                length % width == 0 && draws > 1 && draws.is_multiple_of(chains)
            }
        };
        fits.then_some(Self { parameters, form, numbers })
    }

    /// The parameters. Any other is held, or is taken as certain.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// What the numbers are.
    pub fn form(&self) -> Form {
        self.form
    }

    /// The numbers.
    pub fn numbers(&self) -> &[f64] {
        &self.numbers
    }

    /// Whether it is made of draws from the posterior.
    pub fn is_posterior(&self) -> bool {
        matches!(self.form, Form::Posterior { .. })
    }

    /// Each replicate or draw, with a value for each parameter. A covariance has none.
    pub fn draws(&self) -> std::slice::ChunksExact<'_, f64> {
        let is_drawn = !matches!(self.form, Form::Covariance { .. });
        (if is_drawn { &self.numbers[..] } else { &[] }).chunks_exact(self.parameters.len())
    }

    /// The number of episodes, if their scatter is what it was estimated from.
    pub fn episodes(&self) -> Option<usize> {
        match self.form {
            Form::Covariance { episodes } => episodes,
            Form::Replicates { episodes } => Some(episodes),
            Form::Posterior { .. } => None,
        }
    }

    /// The standard errors that a 95% interval reaches to each side.
    pub fn critical_value(&self) -> f64 {
        let (matrix, episodes) = (Matrix::zeros(0, 0), self.episodes());
        irl_infer::Spread::Covariance { matrix, episodes }.critical_value()
    }

    /// The covariance of the parameters at some places.
    pub fn covariance(&self, places: &[usize]) -> Matrix {
        if let Form::Covariance { .. } = self.form {
            return Matrix::from_fn(places.len(), places.len(), |i, j| {
                let (row, column) = (places[i].max(places[j]), places[i].min(places[j]));
                self.numbers[row * (row + 1) / 2 + column]
            });
        }
        let drawn = self.draws().map(|draw| places.iter().map(|&place| draw[place]).collect());
        self.covariance_of(drawn.collect())
    }

    /// The covariance of some functions, to first order, given each one's slope in each parameter.
    pub fn carry(&self, slopes: &[Vec<f64>]) -> Matrix {
        if let Form::Covariance { .. } = self.form {
            let moves = |&place: &usize| slopes.iter().any(|slopes| slopes[place] != 0.0);
            let places: Vec<usize> = (0..self.parameters.len()).filter(moves).collect();
            let slopes = Matrix::from_fn(places.len(), slopes.len(), |i, j| slopes[j][places[i]]);
            let half = irl_dense::product(self.covariance(&places).as_ref(), slopes.as_ref());
            return irl_dense::product(slopes.transpose(), half.as_ref());
        }
        let drawn = self.draws().map(|draw| slopes.iter().map(|own| dot(own, draw)).collect());
        self.covariance_of(drawn.collect())
    }

    /// The standard error of a function with these slopes. It has none if that would describe only
    /// the prior of the `undetermined` parameters, which is unless they cancel or hardly matter.
    pub fn std_error(&self, slopes: &[f64], undetermined: &[usize]) -> Option<f64> {
        const CANCELLED: f64 = 1e-2;
        const NEGLIGIBLE: f64 = 1e-2;
        let variance = self.carry(&[slopes.to_vec()])[(0, 0)];
        let alone = |&place: &usize| slopes[place].powi(2) * self.covariance(&[place])[(0, 0)];
        let open: f64 = undetermined.iter().map(alone).sum();
        let is_determined = variance <= CANCELLED * open || open <= NEGLIGIBLE * variance;
        (variance.is_finite() && is_determined).then(|| variance.max(0.0).sqrt())
    }

    /// A matrix `L`, with a row for each parameter and few columns, for which `L L'` is the covariance.
    pub fn root(&self) -> Option<Matrix> {
        let (width, count) = (self.parameters.len(), self.draws().len());
        if (1..width).contains(&count) {
            let (mean, scale) = (self.mean()?, (count as f64 - 1.0).sqrt().recip());
            return Some(Matrix::from_fn(width, count, |i, j| {
                scale * (self.numbers[j * width + i] - mean[i])
            }));
        }
        // Probabilities that sum to 1 make the covariance singular.
        let covariance = self.covariance(&Vec::from_iter(0..width));
        [1e-13, 1e-10, 1e-7, 1e-4].into_iter().find_map(|ridge| {
            let mut matrix = covariance.clone();
            (0..width).for_each(|i| {
                matrix[(i, i)] = (1.0 + ridge) * matrix[(i, i)].max(f64::MIN_POSITIVE)
            });
            Some(Cholesky::new(matrix.as_ref())?.lower().to_owned())
        })
    }

    /// The mean of its draws, if it has any.
    pub fn mean(&self) -> Option<Vec<f64>> {
        let (mut mean, count) = (vec![0.0; self.parameters.len()], self.draws().len());
        self.draws().for_each(|draw| irl_dense::add_multiple(&mut mean, 1.0 / count as f64, draw));
        (count > 0).then_some(mean)
    }

    /// The interval of a quantity, given its value under each of some [draws](Self::draws).
    pub fn interval_of(&self, estimate: f64, drawn: &[f64]) -> Option<Interval> {
        (drawn.len() > 1 && drawn.iter().all(|value| value.is_finite())).then_some(())?;
        let drawn = drawn.iter().map(|&value| vec![value]).collect();
        let found = self.as_estimates(vec![estimate], drawn).intervals("").pop()??;
        Some(Interval { std_error: found.std_error, low: found.low, high: found.high })
    }

    fn covariance_of(&self, drawn: Vec<Vec<f64>>) -> Matrix {
        let count = drawn[0].len();
        let all = Vec::from_iter((0..count).map(|index| irl_infer::Parameter { block: 0, index }));
        let covariance = self.as_estimates(vec![0.0; count], drawn).covariance(&all);
        covariance.expect("draws have a covariance")
    }

    /// Quantities with their draws as one block, so that they follow the rules of a fit's own.
    fn as_estimates(&self, values: Vec<f64>, drawn: Vec<Vec<f64>>) -> Estimates {
        let draws = drawn.into_iter().map(|draw| vec![draw]).collect();
        let spread = match self.form {
            Form::Replicates { episodes } => irl_infer::Spread::Replicates { draws, episodes },
            _ => {
                let diagnostics = irl_infer::Diagnostics::new(&[], 1, 0);
                irl_infer::Spread::Posterior { draws, diagnostics }
            }
        };
        let units = vec![1.0; values.len()];
        let layout = Layout::new(vec![Block::new("", values.clone(), Transform::Linear { units })]);
        Estimates { layout, values: vec![values], spread, undetermined: Vec::new() }
    }
}

impl Model {
    /// The [names](Self::name_of) of the estimated [scalars](Self::scalars), and their covariance.
    /// It is NaN for one that the data do not determine.
    pub fn covariance(&self) -> Option<(Vec<String>, Matrix)> {
        let spread = self.spread.as_ref()?;
        let scalars: FxHashMap<_, _> = self.scalars().into_iter().collect();
        let listed = spread.parameters.iter().enumerate();
        let (places, parameters): (Vec<_>, Vec<_>) =
            listed.filter(|(_, one)| scalars.contains_key(one)).unzip();
        let mut matrix = spread.covariance(&places);
        for (at, _) in
            parameters.iter().enumerate().filter(|(_, one)| scalars[*one].interval.is_none())
        {
            matrix.row_mut(at).fill(f64::NAN);
            matrix.col_mut(at).fill(f64::NAN);
        }
        Some((parameters.into_iter().map(|one| self.name_of(one)).collect(), matrix))
    }
}
