//! Estimates, with the covariance or the draws that every interval follows from.
//!
//! ```text
//! covariance   variance of v = J C J',  J = dv/dx;  the interval is symmetric where v has no limits
//! replicates   their quantiles, stretched about the estimate by t / z * sqrt(G / (G - 1))
//! posterior    the quantiles of its draws
//! ```
//!
//! With `G` episodes as the independent units, `t` has `G - 1` degrees of freedom.

use irl_dense::Matrix;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::{Diagnostics, Layout, Parameter, Prior, Transform, Values};

/// The probability that each interval is meant to cover.
pub const COVERAGE: f64 = 0.95;

/// The uncertainty of one estimate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The standard error.
    pub std_error: f64,
    /// The lower end of the interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// How far estimates may be off, all together.
#[derive(Clone, Debug, PartialEq)]
pub enum Spread {
    /// That was not asked, or cannot be said.
    None,
    /// A large-sample covariance.
    Covariance {
        /// Of the coordinates.
        matrix: Matrix,
        /// The number of episodes, if it was estimated from their scatter.
        episodes: Option<usize>,
    },
    /// The estimates of bootstrap replicates.
    Replicates {
        /// Those that converged.
        draws: Vec<Values>,
        /// The number of episodes in each.
        episodes: usize,
    },
    /// Draws from the posterior.
    Posterior {
        /// Those of each chain in turn.
        draws: Vec<Values>,
        /// Whether they can be trusted.
        diagnostics: Diagnostics,
    },
}

/// A point and its spread.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimates {
    /// The blocks.
    pub layout: Layout,
    /// The estimates.
    pub values: Values,
    /// How far they may be off.
    pub spread: Spread,
    /// The parameters that the data do not determine, which get no interval.
    pub undetermined: Vec<Parameter>,
}

impl Spread {
    /// The replicates or the draws, if that is what it is made of.
    pub fn draws(&self) -> Option<&[Values]> {
        match self {
            Self::Replicates { draws, .. } | Self::Posterior { draws, .. } => Some(draws),
            _ => None,
        }
    }

    /// How much wider the spread is than that of its draws.
    fn inflation(&self) -> f64 {
        match *self {
            Self::Replicates { episodes, .. } => (episodes as f64 / (episodes as f64 - 1.0)).sqrt(),
            _ => 1.0,
        }
    }

    /// The standard errors that an interval reaches to each side.
    pub fn critical_value(&self) -> f64 {
        let episodes = match *self {
            Self::Covariance { episodes, .. } => episodes,
            Self::Replicates { episodes, .. } => Some(episodes),
            Self::None | Self::Posterior { .. } => None,
        };
        let student = episodes.and_then(|count| StudentsT::new(0.0, 1.0, count as f64 - 1.0).ok());
        let upper = 0.5 + COVERAGE / 2.0;
        student.map_or_else(|| Normal::standard().inverse_cdf(upper), |t| t.inverse_cdf(upper))
    }
}

impl Estimates {
    /// The estimates of the block with this name.
    pub fn of(&self, name: &str) -> Option<&[f64]> {
        Some(&self.values[self.layout.find(name)?])
    }

    /// An interval for each value of the block with this name. Empty if there is no such block.
    pub fn intervals(&self, name: &str) -> Vec<Option<Interval>> {
        let Some(block) = self.layout.find(name) else { return Vec::new() };
        let critical = self.spread.critical_value();
        let interval = |index| self.interval(Parameter { block, index }, critical);
        (0..self.values[block].len()).map(interval).collect()
    }

    /// The covariance of some values.
    pub fn covariance(&self, parameters: &[Parameter]) -> Option<Matrix> {
        let count = parameters.len();
        match &self.spread {
            Spread::None => None,
            Spread::Covariance { matrix, .. } => {
                let slopes: Vec<_> =
                    parameters.iter().map(|&one| self.layout.slopes(one, &self.values)).collect();
                // One side at a time, since each probability moves with all of its distribution.
                let (mut result, mut half) =
                    (Matrix::zeros(count, count), vec![0.0; matrix.nrows()]);
                for (j, own) in slopes.iter().enumerate() {
                    half.fill(0.0);
                    for &(coordinate, slope) in own {
                        irl_dense::add_multiple(&mut half, slope, matrix.col_as_slice(coordinate));
                    }
                    for (entry, other) in result.col_as_slice_mut(j).iter_mut().zip(&slopes) {
                        *entry =
                            other.iter().map(|&(coordinate, slope)| slope * half[coordinate]).sum();
                    }
                }
                Some(result)
            }
            Spread::Replicates { draws, .. } | Spread::Posterior { draws, .. } => {
                let size = draws.len() as f64;
                let scale = self.spread.inflation() / (size - 1.0).sqrt();
                let value =
                    |draw: &Values, j: usize| draw[parameters[j].block][parameters[j].index];
                let mean = |j| draws.iter().map(|draw| value(draw, j)).sum::<f64>() / size;
                let means: Vec<f64> = (0..count).map(mean).collect();
                let centred = Matrix::from_fn(draws.len(), count, |i, j| {
                    scale * (value(&draws[i], j) - means[j])
                });
                Some(irl_dense::gram(centred.as_ref()))
            }
        }
    }

    /// Measures a block of linear values, whose units are alike, from their mean. This is for when
    /// the data show only their differences.
    pub fn centre(&mut self, block: usize) {
        let centre = |values: &mut [f64]| {
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            values.iter_mut().for_each(|value| *value -= mean);
        };
        centre(&mut self.values[block]);
        match &mut self.spread {
            Spread::None => {}
            Spread::Replicates { draws, .. } | Spread::Posterior { draws, .. } => {
                draws.iter_mut().for_each(|draw| centre(&mut draw[block]))
            }
            Spread::Covariance { matrix, .. } => {
                for _ in ["rows", "columns"] {
                    for column in 0..matrix.ncols() {
                        centre(&mut matrix.col_as_slice_mut(column)[self.layout.range(block)]);
                    }
                    *matrix = matrix.transpose().to_owned();
                }
            }
        }
    }

    fn interval(&self, parameter: Parameter, critical: f64) -> Option<Interval> {
        let Parameter { block, index } = parameter;
        let (estimate, transform) =
            (self.values[block][index], &self.layout.blocks[block].transform);
        let is_probability = matches!(transform, Transform::Softmax { .. });
        let is_certain = is_probability && self.layout.distribution_of(parameter).is_none();
        if is_certain || self.undetermined.contains(&parameter) {
            return None;
        }
        let std_error = self.covariance(&[parameter])?[(0, 0)].max(0.0).sqrt();
        let centre = transform.link(estimate);
        let [low, high] = match self.spread.draws() {
            Some(draws) => {
                let mut values: Vec<f64> = draws.iter().map(|draw| draw[block][index]).collect();
                let stretch = critical / Spread::None.critical_value() * self.spread.inflation();
                central(&mut values).map(|end| {
                    let stretched =
                        transform.unlink(centre + stretch * (transform.link(end) - centre));
                    if stretched.is_nan() { end } else { stretched }
                })
            }
            _ if is_probability => self.probability_interval(parameter, std_error, critical),
            _ => [-critical, critical]
                .map(|z| transform.unlink(centre + z * std_error / transform.slope(estimate))),
        };
        Some(Interval {
            std_error: if is_probability { std_error.min(0.5) } else { std_error },
            low,
            high,
        })
    }

    /// Wilson's interval, at the number of trials that has this standard error.
    ///
    /// The prior's pseudo-counts are taken out first. Wilson's rule draws towards the middle as they
    /// do, and both together leave small probabilities uncovered where a distribution was seldom seen.
    fn probability_interval(&self, parameter: Parameter, std_error: f64, z: f64) -> [f64; 2] {
        let p = self.values[parameter.block][parameter.index];
        let with_prior = p * (1.0 - p) / (std_error * std_error);
        let Some(distribution) =
            self.layout.distribution_of(parameter).filter(|_| with_prior.is_finite())
        else {
            return [p, p];
        };
        let pseudo_count = |term: &Prior| match term {
            Prior::Dirichlet { pseudo_counts } => pseudo_counts[distribution.number],
            _ => 0.0,
        };
        let pseudo_count: f64 =
            self.layout.blocks[parameter.block].priors.iter().map(pseudo_count).sum();
        let trials = (with_prior - pseudo_count * distribution.outcomes.len() as f64).max(0.0);
        let [low, high] =
            Interval::wilson((p * with_prior - pseudo_count).clamp(0.0, trials), trials, z);
        [low.min(p), high.max(p)]
    }
}

impl Interval {
    /// The ends of Wilson's interval for a probability, `z` standard errors to each side.
    pub fn wilson(hits: f64, trials: f64, z: f64) -> [f64; 2] {
        let half_width =
            z * (hits * (1.0 - hits / trials.max(f64::MIN_POSITIVE)) + z * z / 4.0).sqrt();
        [-half_width, half_width]
            .map(|side| ((hits + z * z / 2.0 + side) / (trials + z * z)).clamp(0.0, 1.0))
    }
}

/// The ends between which a further draw falls with the probability [`COVERAGE`].
fn central(draws: &mut [f64]) -> [f64; 2] {
    draws.sort_unstable_by(f64::total_cmp);
    let last = draws.len() - 1;
    [0.5 - COVERAGE / 2.0, 0.5 + COVERAGE / 2.0].map(|share| {
        let rank = (share * (draws.len() + 1) as f64 - 1.0).clamp(0.0, last as f64);
        let (below, above) = (draws[rank as usize], draws[last.min(rank as usize + 1)]);
        below + rank.fract() * (above - below)
    })
}

/// A line for each value: its name, its estimate and any standard error and interval.
impl std::fmt::Display for Estimates {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        for (block, values) in self.layout.blocks.iter().zip(&self.values) {
            for (index, (value, interval)) in
                values.iter().zip(self.intervals(&block.name)).enumerate()
            {
                let name = if values.len() > 1 {
                    format!("{}[{index}]", block.name)
                } else {
                    block.name.clone()
                };
                write!(out, "{name:16} {value:10.4}")?;
                if let Some(Interval { std_error, low, high }) = interval {
                    write!(out, " ± {std_error:.4}  [{low:.4}, {high:.4}]")?;
                }
                writeln!(out)?;
            }
        }
        Ok(())
    }
}
