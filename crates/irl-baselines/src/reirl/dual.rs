//! REIRL's dual objective on a set of weighed paths.
//!
//! ```text
//! E(path) = w . f(path) + log(U(path) / pi(path))
//! dual    = sum over shown paths of [ E(path) - log(exp E(path) + sum over drawn paths of exp E) ]
//! ```
//!
//! Each shown path joins the sum that estimates its own partition function. That keeps the dual
//! bounded, and removes the bias that a small sample would otherwise bring.

use irl_grad::{Curvature, Error, Objective};

/// The standard deviation of a weak prior on each weight times its feature's range.
const PRIOR_SD: f64 = 30.0;

pub struct Sample {
    /// The logarithm of the base measure over the proposal's probability.
    pub log_ratio: f64,
    /// Columns with their discounted sums. A column may be listed more than once.
    pub features: Vec<(usize, f64)>,
}

/// The paths of one setting.
pub struct Group {
    /// Each with how many times it counts.
    pub shown: Vec<(Sample, f64)>,
    pub drawn: Vec<Sample>,
}

/// The dual, over each weight times its feature's range.
pub struct Dual<'a> {
    pub groups: Vec<Group>,
    pub scales: &'a [f64],
}

impl Sample {
    fn energy(&self, weights: &[f64]) -> f64 {
        self.log_ratio
            + self.features.iter().map(|&(column, sum)| weights[column] * sum).sum::<f64>()
    }

    fn add_to(&self, gradient: &mut [f64], amount: f64) {
        self.features.iter().for_each(|&(column, sum)| gradient[column] += amount * sum);
    }
}

impl Group {
    /// The logarithm of the sum over the drawn paths, and each one's share of it.
    fn shares(&self, weights: &[f64]) -> (f64, Vec<f64>) {
        let mut shares: Vec<f64> = self.drawn.iter().map(|path| path.energy(weights)).collect();
        let highest = shares.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        shares.iter_mut().for_each(|share| *share = (*share - highest).exp());
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
        (highest + total.ln(), shares)
    }
}

impl Dual<'_> {
    pub fn weights(&self, x: &[f64]) -> Vec<f64> {
        x.iter().zip(self.scales).map(|(x, scale)| x / scale).collect()
    }
}

impl Objective for Dual<'_> {
    type Error = Error;

    fn evaluate(&mut self, x: &[f64]) -> Result<(f64, Vec<f64>), Error> {
        let weights = self.weights(x);
        let (mut value, mut gradient) = (0.0, vec![0.0; x.len()]);
        for group in &self.groups {
            let (log_sum, shares) = group.shares(&weights);
            let mut pull = 0.0;
            for (path, count) in &group.shown {
                let log_odds = log_sum - path.energy(&weights);
                value -= count * (log_odds.max(0.0) + (-log_odds.abs()).exp().ln_1p());
                let share_of_drawn = count / (1.0 + (-log_odds).exp());
                path.add_to(&mut gradient, share_of_drawn);
                pull += share_of_drawn;
            }
            for (path, share) in group.drawn.iter().zip(shares) {
                path.add_to(&mut gradient, -pull * share);
            }
        }
        for ((slope, scale), x) in gradient.iter_mut().zip(self.scales).zip(x) {
            value -= (x / PRIOR_SD).powi(2) / 2.0;
            *slope = *slope / scale - x / PRIOR_SD.powi(2);
        }
        Ok((value, gradient))
    }

    fn curvature(&mut self, x: &[f64]) -> Result<Curvature, Error> {
        let paths = self.groups.iter().flat_map(|group| &group.shown).map(|(_, count)| count).sum();
        Ok(Curvature::Diagonal(vec![paths; x.len()]))
    }
}
