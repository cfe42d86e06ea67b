//! The prior on the kernel's parameters, and the steps that learn them.
//!
//! The logarithms of the two variances and, for each feature, the log precision and the warp's
//! centre and log width have Gaussian priors. Without them the variance runs away on consistent
//! demonstrations. They favour a large, smooth reward of few features and no warp, while the start
//! lets every feature and every warp take hold. Nothing depends on a feature's unit.

use crate::{
    Input, Kernel,
    kernel::{KernelSlopes, Table, variance},
};

/// The median of `l0`, in units of the temperature squared.
const VARIANCE: f64 = 25.0;
/// The median of `v`, in the same units.
const INDEPENDENT: f64 = 0.1;
/// The median of a precision, over its start.
const PRECISION: f64 = 0.135;
/// A warp's width at the start, in standard deviations of its feature.
const FIRST_WIDTH: f64 = 0.5;
/// Its median.
const WIDTH: f64 = 4.0;
/// The widest warp that is kept.
const WIDEST_KEPT: f64 = 0.25;
/// A rare feature counts as having this variance, or its precision would start far too high.
const LEAST_VARIANCE: f64 = 1.0;
/// How long Adam remembers slopes and their squares.
const MEMORY: [f64; 2] = [0.7, 0.95];

/// Learns a kernel by Adam.
#[derive(Clone, Debug)]
pub(crate) struct Learner {
    coordinates: Vec<Coordinate>,
    steps: i32,
}

#[derive(Clone, Copy, Debug)]
struct Coordinate {
    /// The prior's mean.
    mean: f64,
    /// The prior's standard deviation. Zero holds the coordinate.
    spread: f64,
    moments: [f64; 2],
}

impl Learner {
    /// The kernel to start from, and its learner.
    pub fn new(table: Table, warp: bool, temperature: f64) -> (Kernel, Self) {
        let mut inputs: Vec<Input> = (0..table.columns)
            .map(|column| first_input(table.column(column).collect(), warp))
            .collect();
        let spread = |(column, input): (usize, &Input)| {
            input.precision
                * variance(table.column(column).map(|x| input.warp(x))).max(LEAST_VARIANCE)
        };
        let total: f64 = inputs.iter().enumerate().map(spread).sum();
        inputs.iter_mut().for_each(|input| input.precision /= total.max(LEAST_VARIANCE));
        let unit = temperature * temperature;
        let kernel = Kernel { variance: VARIANCE * unit, independent: INDEPENDENT * unit, inputs };

        let mut priors = vec![[kernel.variance.ln(), 1.5], [kernel.independent.ln(), 0.5]];
        for input in &kernel.inputs {
            let (used, warped) =
                (f64::from(input.precision > 0.0), f64::from(input.width.is_some()));
            priors.extend([
                [(PRECISION * input.precision).ln(), 3.0 * used],
                [input.centre, 2.0 * input.unit * warped],
                [(WIDTH * input.unit).ln(), 2.0 * warped],
            ]);
        }
        let coordinate = |[mean, spread]: [f64; 2]| Coordinate { mean, spread, moments: [0.0; 2] };
        (kernel, Self { coordinates: priors.into_iter().map(coordinate).collect(), steps: 0 })
    }

    /// The kernel without the warps that the data have not made into steps. Such a warp gains
    /// little, and it flattens the ends of a trend.
    pub fn pruned(&mut self, kernel: &Kernel) -> Kernel {
        let mut kernel = kernel.clone();
        for (input, own) in kernel.inputs.iter_mut().zip(self.coordinates[2..].chunks_exact_mut(3))
        {
            if input.width.take_if(|width| *width > WIDEST_KEPT * input.unit).is_some() {
                (own[1].spread, own[2].spread) = (0.0, 0.0);
            }
        }
        kernel
    }

    /// The log density of the prior, less its highest value.
    pub fn log_prior(&self, kernel: &Kernel) -> f64 {
        let free =
            self.coordinates.iter().zip(coordinates(kernel)).filter(|(own, _)| own.spread > 0.0);
        free.map(|(own, x)| -0.5 * ((x - own.mean) / own.spread).powi(2)).sum()
    }

    /// Moves each coordinate by up to about `rate`, given the slopes of the ELBO.
    pub fn step(&mut self, kernel: &Kernel, slopes: &KernelSlopes, rate: f64) -> Kernel {
        self.steps += 1;
        let slopes =
            [slopes.log_variance, slopes.log_independent].into_iter().chain(slopes.inputs.concat());
        let advance = |((own, x), slope): ((&mut Coordinate, f64), f64)| {
            if own.spread == 0.0 {
                return 0.0;
            }
            let slope = slope - (x - own.mean) / (own.spread * own.spread);
            let [mean, square] = [0, 1].map(|order| {
                let (moment, memory) = (&mut own.moments[order], MEMORY[order]);
                *moment = memory * *moment + (1.0 - memory) * slope.powi(order as i32 + 1);
                *moment / (1.0 - memory.powi(self.steps))
            });
            if square > 0.0 { rate * mean / square.sqrt() } else { 0.0 }
        };
        let moves: Vec<f64> =
            self.coordinates.iter_mut().zip(coordinates(kernel)).zip(slopes).map(advance).collect();
        let moved = |(input, moves): (&Input, &[f64])| Input {
            precision: input.precision * moves[0].exp(),
            // A sharp warp needs its centre placed finely.
            centre: input.centre
                + moves[1] * input.width.map_or(0.0, |width| width.min(input.unit)),
            width: input.width.map(|width| width * moves[2].exp()),
            ..*input
        };
        Kernel {
            variance: kernel.variance * moves[0].exp(),
            independent: kernel.independent * moves[1].exp(),
            inputs: kernel.inputs.iter().zip(moves[2..].chunks_exact(3)).map(moved).collect(),
        }
    }
}

fn coordinates(kernel: &Kernel) -> impl Iterator<Item = f64> {
    let of_input =
        |input: &Input| [input.precision.ln(), input.centre, input.width.map_or(0.0, f64::ln)];
    [kernel.variance.ln(), kernel.independent.ln()]
        .into_iter()
        .chain(kernel.inputs.iter().flat_map(of_input))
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
