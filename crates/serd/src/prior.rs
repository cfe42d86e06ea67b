//! The log-prior, in the coordinates of the [`Layout`], up to a constant.
//!
//! ```text
//! weights            x ~ N(0, 30^2)
//! a reward per row   x ~ N(mean, spread^2), with a weak prior on the mean; the data choose the spread
//! temperature        T ~ N(mean, sd^2), if one is given
//! policy             x ~ N(the map's start, 3^2)
//! energies           sum of log p: a Dirichlet with one pseudo-count for each outcome
//! beliefs            x ~ N(0, 2^2), which draws the believed energies to the real ones
//! ```
//!
//! The Dirichlet favours high entropy, as the paper asks. The entropy itself would not do: it stays
//! finite as a probability goes to zero, and so lets small samples rule outcomes out.

use irl_dense::Matrix;
use irl_grad::Parameters;

use crate::{Prior, Settings, Temperature, layout::Layout};

pub(crate) const WEIGHT_SD: f64 = 30.0;
const POLICY_SD: f64 = 3.0;
const BELIEF_SD: f64 = 2.0;

impl Prior {
    /// What the m-estimate adds to the count of each outcome.
    pub fn pseudo_count(self) -> f64 {
        f64::from(self == Self::Default)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct LogPrior {
    pub kind: Prior,
    /// The standard deviation of rewards about their mean, if each row has its own.
    pub spread: Option<f64>,
    temperature: Option<(f64, f64)>,
    policy_start: Vec<f64>,
}

impl LogPrior {
    pub fn new(settings: &Settings, spread: Option<f64>) -> Self {
        let temperature = match settings.temperature {
            Temperature::Learned { prior } => prior,
            Temperature::Fixed(_) => None,
        };
        Self {
            kind: settings.prior,
            spread,
            temperature,
            policy_start: settings.expert.policy_map.start(),
        }
    }

    /// The index, mean and precision of each coordinate with a Gaussian prior.
    fn gaussians(&self, layout: &Layout) -> impl Iterator<Item = (usize, f64, f64)> {
        let weights =
            layout.weights.clone().map(|index| (index, 0.0, self.spread.unwrap_or(WEIGHT_SD)));
        let policy = layout
            .policy
            .clone()
            .zip(&self.policy_start)
            .map(|(index, &start)| (index, start, POLICY_SD));
        let beliefs = layout.beliefs.clone().map(|index| (index, 0.0, BELIEF_SD));
        weights
            .chain(policy)
            .chain(beliefs)
            .filter(|_| self.kind == Prior::Default)
            .map(|(index, mean, sd)| (index, mean, sd.powi(-2)))
    }

    /// What is taken off every entry of the weights' precision matrix, to free their mean.
    fn release(&self, layout: &Layout) -> f64 {
        let count = layout.weights.len().max(1) as f64;
        self.spread.map_or(0.0, |spread| (spread.powi(-2) - WEIGHT_SD.powi(-2) / count) / count)
    }

    /// The log-prior. Its gradient is added to `gradient`.
    pub fn evaluate(
        &self,
        layout: &Layout,
        x: &[f64],
        at: &Parameters,
        gradient: &mut [f64],
    ) -> f64 {
        let sum: f64 = x[layout.weights.clone()].iter().sum();
        let mut value = self.release(layout) * sum * sum / 2.0;
        gradient[layout.weights.clone()]
            .iter_mut()
            .for_each(|slope| *slope += self.release(layout) * sum);
        for (index, mean, precision) in self.gaussians(layout) {
            value -= precision * (x[index] - mean).powi(2) / 2.0;
            gradient[index] -= precision * (x[index] - mean);
        }
        if let Some((mean, sd)) = self.temperature {
            value -= ((at.temperature - mean) / sd).powi(2) / 2.0;
            gradient[layout.temperature.start] -=
                (at.temperature - mean) * at.temperature / (sd * sd);
        }
        for model in layout.models.iter().filter(|_| self.kind == Prior::Default) {
            for index in model.clone() {
                value += real_probability(layout, at, index).ln();
                gradient[index] += 1.0 - model.len() as f64 * real_probability(layout, at, index);
            }
        }
        value
    }

    /// The diagonal of the prior's curvature, but for the energies.
    pub fn precisions(&self, layout: &Layout, at: &Parameters) -> Vec<f64> {
        let mut diagonal = vec![0.0; layout.len()];
        self.gaussians(layout).for_each(|(index, _, precision)| diagonal[index] = precision);
        if let Some((_, sd)) = self.temperature {
            diagonal[layout.temperature.start] = (at.temperature / sd).powi(2);
        }
        diagonal
    }

    /// The prior's curvature. It also pins the shift of each model's energies, which nothing else
    /// does and no result depends on.
    pub fn curvature(&self, layout: &Layout, at: &Parameters) -> Matrix {
        let (diagonal, release) = (self.precisions(layout, at), self.release(layout));
        let mut matrix = Matrix::from_fn(layout.len(), layout.len(), |row, column| {
            let shared = if row.max(column) < layout.weights.end { release } else { 0.0 };
            if row == column { diagonal[row] - shared } else { -shared }
        });
        for model in &layout.models {
            let pseudo_counts = self.kind.pseudo_count() * model.len() as f64;
            for (row, column) in
                model.clone().flat_map(|row| model.clone().map(move |column| (row, column)))
            {
                let (p, q) =
                    (real_probability(layout, at, row), real_probability(layout, at, column));
                matrix[(row, column)] += pseudo_counts * p * (f64::from(row == column) - q) + p * q;
            }
        }
        matrix
    }
}

pub(crate) fn real_probability(layout: &Layout, at: &Parameters, index: usize) -> f64 {
    at.real[layout.outcomes[index - layout.energies.start]]
}
