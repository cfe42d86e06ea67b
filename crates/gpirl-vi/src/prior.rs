//! The prior on the kernel's parameters.
//!
//! The logarithms of the variances and, for each feature, the log precision and the warp's centre
//! and log width have Gaussian priors. Without them the variance runs away on consistent
//! demonstrations. The start of a fit lets every feature and every warp take hold.
//! Nothing depends on a feature's unit.

use irl_dense::{Cholesky, apply};
use irl_grad::Features;
use mdp_core::random_stream;

use crate::{
    Covariance, Error, Input, Kernel, KernelFit, Model, Settings,
    gaussian::standard_normal,
    kernel::{Table, VARIANCES, variance},
};

/// The medians of the kernel's parameters, each with the standard deviation of its logarithm.
struct Medians {
    /// `l0`, `v` and `l1`, in units of the temperature squared.
    variances: [[f64; 2]; VARIANCES],
    /// A precision, over its start.
    precision: [f64; 2],
    /// A warp's width, in standard deviations of its feature.
    width: [f64; 2],
    /// The standard deviation of a warp's centre, in the same units.
    centre: f64,
}

/// Few choices bound a reward's size only from below, so the prior allows for large ones.
const MIXTURE: Medians = Medians {
    variances: [[40.0, 1.2], [0.1, 1.5], [8.0, 1.8]],
    precision: [0.6, 2.8],
    width: [0.5, 2.5],
    centre: 1.0,
};
/// Where no feature tells rows apart, `v` is all the variance between them.
const FEATURELESS: Medians =
    Medians { variances: [[25.0, 1.5], [4.0, 2.0], [0.0, 0.0]], ..MIXTURE };
const DILKAS: Medians = Medians {
    variances: [[25.0, 1.5], [0.1, 0.5], [0.0, 0.0]],
    precision: [0.135, 3.0],
    width: [4.0, 2.0],
    centre: 2.0,
};
/// A warp's width at the start, in standard deviations of its feature.
const FIRST_WIDTH: f64 = 0.5;
/// A rare feature counts as having this variance, or its precision would start far too high.
const LEAST_VARIANCE: f64 = 1.0;

/// Independent normal distributions on a kernel's [coordinates](Kernel::coordinates).
#[derive(Clone, Debug)]
pub(crate) struct Prior {
    /// The kernel that a fit starts from.
    pub start: Kernel,
    pub means: Vec<f64>,
    /// Zero holds a coordinate.
    pub sds: Vec<f64>,
}

impl Prior {
    pub fn new(table: Table, settings: &Settings) -> Self {
        if let KernelFit::Held(kernel) = &settings.kernel {
            let means = kernel.coordinates();
            return Self { start: kernel.clone(), sds: vec![0.0; means.len()], means };
        }
        let warp = settings.kernel == KernelFit::Warped;
        let mut inputs: Vec<Input> = (0..table.columns)
            .map(|column| first_input(table.column(column).collect(), warp))
            .collect();
        let spread = |(column, input): (usize, &Input)| {
            input.precision
                * variance(table.column(column).map(|x| input.warp(x))).max(LEAST_VARIANCE)
        };
        let total: f64 = inputs.iter().enumerate().map(spread).sum();
        inputs.iter_mut().for_each(|input| input.precision /= total.max(LEAST_VARIANCE));
        let medians = match settings.model {
            Model::Dilkas => DILKAS,
            Model::Mixture if total == 0.0 => FEATURELESS,
            Model::Mixture => MIXTURE,
        };
        let variances =
            medians.variances.map(|[median, sd]| [median * settings.temperature.powi(2), sd]);
        let [variance, independent, rough] = variances.map(|[median, _]| median);

        let mut priors = variances.map(|[median, sd]| [median.ln(), sd]).to_vec();
        for input in &inputs {
            let (used, warped) =
                (f64::from(input.precision > 0.0), f64::from(input.width.is_some()));
            priors.extend([
                [(medians.precision[0] * input.precision).ln(), medians.precision[1] * used],
                [input.centre, medians.centre * input.unit * warped],
                [(medians.width[0] * input.unit).ln(), medians.width[1] * warped],
            ]);
        }
        let (means, sds) = priors.into_iter().map(|[mean, sd]| (mean, sd)).unzip();
        Self { start: Kernel { variance, independent, rough, inputs }, means, sds }
    }

    /// The coordinates that are not held.
    pub fn free(&self) -> impl Iterator<Item = usize> {
        (0..self.sds.len()).filter(|&at| self.sds[at] > 0.0)
    }

    /// The free coordinates of a kernel, in standard deviations from their means. A pruned warp has
    /// its median width.
    pub fn standardise(&self, kernel: &Kernel) -> Vec<f64> {
        let coordinates = kernel.coordinates();
        let scores = self.free().map(|at| (coordinates[at] - self.means[at]) / self.sds[at]);
        scores.map(|score| if score.is_finite() { score } else { 0.0 }).collect()
    }

    /// The inverse of [`standardise`](Self::standardise).
    pub fn kernel(&self, scores: &[f64]) -> Kernel {
        let mut kernel = self.start.clone();
        for (at, score) in self.free().zip(scores) {
            kernel.set_coordinate(at, self.means[at] + self.sds[at] * score);
        }
        kernel
    }

    /// The log density, less its highest value.
    pub fn log_density(&self, kernel: &Kernel) -> f64 {
        self.standardise(kernel).iter().map(|score| -score * score / 2.0).sum()
    }

    /// Drops the warps that the data have not made into steps, from the kernel and from the prior.
    /// Such a warp gains little, and it flattens the ends of a trend.
    pub fn prune(&mut self, kernel: &mut Kernel) {
        for (input, sds) in kernel.inputs.iter_mut().zip(self.sds[VARIANCES..].chunks_exact_mut(3))
        {
            if !input.is_step() {
                input.width = None;
                sds[1..].fill(0.0);
            }
        }
    }
}

/// The reward of each row, drawn with its kernel from the prior that these settings give.
pub fn sample_prior(
    features: &Features,
    settings: &Settings,
    seed: u64,
) -> Result<Vec<f64>, Error> {
    let (table, mut rng) = (Table::new(features), random_stream(seed, 0));
    Covariance::Full.check(table.rows)?;
    let prior = Prior::new(table, settings);
    let kernel = prior.kernel(standard_normal(prior.free().count(), 1, &mut rng).col_as_slice(0));
    kernel.check(table.columns)?;
    let factor = Cholesky::new(kernel.among(kernel.points(table).as_ref()).as_ref())
        .ok_or(Error::Indefinite("kernel matrix"))?;
    Ok(apply(factor.lower(), standard_normal(table.rows, 1, &mut rng).col_as_slice(0)))
}

/// How a feature with these values first enters, at precision 1. A constant one is left out.
fn first_input(mut values: Vec<f64>, warp: bool) -> Input {
    values.sort_unstable_by(f64::total_cmp);
    let (low, high) = (values[0], values[values.len() - 1]);
    let range = high - low;
    if !range.is_normal() {
        Input { precision: 0.0, centre: low, unit: 1.0, width: None }
    } else if values.iter().any(|&value| low < value && value < high) {
        let sd = range * variance(values.iter().map(|value| (value - low) / range)).sqrt();
        Input {
            precision: 1.0,
            centre: values[values.len() / 2],
            unit: sd,
            width: warp.then_some(sd * FIRST_WIDTH),
        }
    } else {
        // Two values lie as far apart as the sides of a narrow warp.
        Input { precision: 1.0, centre: low, unit: range / 4.0, width: None }
    }
}
