//! The objective of a fit: a target's log-likelihood plus its blocks' log-prior.

use irl_dense::Matrix;
use rayon::prelude::*;

use crate::{Block, Curvature, Information, Layout, Objective, Role, Target, Values, widening};

/// The gradients that estimate the Fisher matrix's diagonal.
const DIAGONAL_SAMPLES: u64 = 8;
/// A coordinate that seems uninformed here may not be so one step further.
const LEAST_DIAGONAL: f64 = 0.01;
/// The relative accuracy of a Fisher matrix that only guides steps.
const ROUGH: f64 = 1e-3;
/// With more coordinates, a Fisher matrix costs too much to be formed at a point that may be refused.
const MOST_FORESEEN: usize = 16;

/// A log-posterior, as a function of free coordinates.
#[derive(Clone, Debug)]
pub struct LogPosterior<T> {
    /// The likelihood.
    pub target: T,
    /// The parameters and their priors.
    pub layout: Layout,
    /// The last dense curvature, which is from near the last maximum.
    pub(crate) last_curvature: Option<Matrix>,
    pub(crate) seed: u64,
    expects_curvature: bool,
    /// The last point evaluated and its Fisher matrix, if that came with the slopes.
    foreseen: Option<(Vec<f64>, Matrix)>,
}

impl<T: Target> LogPosterior<T> {
    /// The posterior of some blocks. The seed is that of random starts, probes and resampling.
    pub fn new(target: T, blocks: Vec<Block>, seed: u64) -> Self {
        let mut layout = Layout::new(blocks);
        widening::admit_start(&mut layout);
        Self::laid_out(target, layout, seed)
    }

    pub(crate) fn laid_out(target: T, layout: Layout, seed: u64) -> Self {
        Self {
            target,
            layout,
            last_curvature: None,
            seed,
            expects_curvature: false,
            foreseen: None,
        }
    }

    /// The objective, without the cost of its gradient.
    pub fn value(&mut self, x: &[f64]) -> Result<f64, T::Error> {
        let at = self.layout.values(x);
        Ok(self.target.value(&at)? + self.layout.log_prior(x, &at, &mut vec![0.0; x.len()]))
    }

    /// The log-likelihood alone.
    pub fn log_likelihood(&mut self, x: &[f64]) -> Result<f64, T::Error> {
        self.target.value(&self.layout.values(x))
    }

    /// The likelihood's information on the first `count` coordinates. `tolerance` is relative.
    pub fn information(
        &mut self,
        at: &Values,
        count: usize,
        tolerance: f64,
        with_scores: bool,
    ) -> Result<Information, T::Error> {
        self.target.information(at, &self.layout.directions(at, count), tolerance, with_scores)
    }

    /// A random gradient whose covariance is the Fisher matrix.
    pub(crate) fn score_sample(&mut self, at: &Values, sample: u64) -> Result<Vec<f64>, T::Error> {
        let slopes = self.target.score_sample(at, self.seed.wrapping_add(sample))?;
        Ok(self.layout.pull_back(at, &slopes, self.layout.free()))
    }

    /// How many of the first coordinates get a whole Fisher matrix in the ascent.
    pub(crate) fn dense_count(&self) -> usize {
        let (hints, free) = (self.target.hints(), self.layout.free());
        match self.layout.count_up_to(Role::Interest) {
            _ if free <= hints.dense_limit => free,
            interest if interest <= hints.interest_limit => interest,
            _ => 0,
        }
    }

    /// Does `task` for each item: side by side on copies of this objective, if copies are light.
    pub(crate) fn for_each<Item: Send, Output: Send>(
        &mut self,
        items: Vec<Item>,
        task: impl Fn(&mut Self, Item) -> Output + Sync,
    ) -> Vec<Output> {
        match self.target.hints().is_light {
            true => items.into_par_iter().map(|item| task(&mut self.clone(), item)).collect(),
            false => items.into_iter().map(|item| task(self, item)).collect(),
        }
    }

    /// The same, but this objective then goes on from the copy whose output has the highest `score`.
    pub(crate) fn for_each_keeping<Item: Send, Output: Send>(
        &mut self,
        items: Vec<Item>,
        task: impl Fn(&mut Self, Item) -> Output + Sync,
        score: impl Fn(&Output) -> f64 + Sync,
    ) -> Vec<Output> {
        if !self.target.hints().is_light {
            return self.for_each(items, task);
        }
        let run = |item| {
            let mut copy = self.clone();
            let output = task(&mut copy, item);
            (score(&output), copy, vec![output])
        };
        let best = items.into_par_iter().map(run).reduce_with(|mut best, mut later| {
            best.2.append(&mut later.2);
            if later.0 > best.0 { (later.0, later.1, best.2) } else { best }
        });
        let Some((_, copy, outputs)) = best else { return Vec::new() };
        *self = copy;
        outputs
    }
}

impl<T: Target> Objective for LogPosterior<T> {
    type Error = T::Error;

    fn evaluate(&mut self, x: &[f64]) -> Result<(f64, Vec<f64>), T::Error> {
        let at = self.layout.values(x);
        let is_small = (1..=MOST_FORESEEN.min(self.dense_count())).contains(&x.len());
        let known = match std::mem::take(&mut self.expects_curvature) && is_small {
            true => {
                let directions = self.layout.directions(&at, x.len());
                self.target.value_and_information(&at, &directions, ROUGH)?
            }
            false => None,
        };
        self.foreseen = known.as_ref().map(|(_, known)| (x.to_vec(), known.fisher()));
        let (log_likelihood, mut gradient) = match known {
            Some((value, known)) => (value, known.slopes),
            None => {
                let (value, slopes) = self.target.gradient(&at)?;
                (value, self.layout.pull_back(&at, &slopes, x.len()))
            }
        };
        Ok((log_likelihood + self.layout.log_prior(x, &at, &mut gradient), gradient))
    }

    fn curvature(&mut self, x: &[f64]) -> Result<Curvature, T::Error> {
        let (at, dense) = (self.layout.values(x), self.dense_count());
        let (mut matrix, mut diagonal) = self.layout.prior_curvature(&at, dense, x.len());
        if dense > 0 {
            let fisher = match self.foreseen.take() {
                Some((there, fisher)) if there == x => fisher,
                _ => self.information(&at, dense, ROUGH, false)?.fisher(),
            };
            irl_dense::add(&mut matrix, fisher.as_ref());
            self.last_curvature = Some(matrix.clone());
        }
        if diagonal.is_empty() {
            return Ok(Curvature::Dense(matrix));
        }
        for sample in 0..DIAGONAL_SAMPLES {
            for (sum, slope) in diagonal.iter_mut().zip(&self.score_sample(&at, sample)?[dense..]) {
                *sum += (slope * slope + LEAST_DIAGONAL) / DIAGONAL_SAMPLES as f64;
            }
        }
        Ok(if dense == 0 {
            Curvature::Diagonal(diagonal)
        } else {
            Curvature::Mixed(matrix, diagonal)
        })
    }

    fn expect_gain(&mut self, gain: f64) {
        self.target.expect_gain(gain);
    }

    fn expect_curvature(&mut self) {
        self.expects_curvature = true;
    }
}
