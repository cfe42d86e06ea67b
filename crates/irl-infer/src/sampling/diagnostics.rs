//! Whether chains have mixed (Vehtari, Gelman, Simpson, Carpenter and Bürkner, 2021).
//!
//! Each coordinate's draws are replaced by the normal scores of their ranks, and each chain is cut
//! in two. With `W` the mean variance within halves of length `n`, and `B` that of their means:
//!
//! ```text
//! V = W (n - 1) / n + B,    R-hat = sqrt(V / W),    rho(t) = 1 - (W - mean autocovariance(t)) / V
//! effective samples = draws / (2 sum of the pairs rho(2k) + rho(2k + 1), while they are positive and fall, - 1)
//! ```

use irl_dense::dot;
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, Normal};

const WORST_R_HAT: f64 = 1.05;
const FEWEST_EFFECTIVE: f64 = 100.0;
const MOST_DIVERGENT_SHARE: f64 = 0.01;

/// Whether draws can be trusted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Diagnostics {
    /// The number of draws, over all chains.
    pub draws: usize,
    /// The worst of any coordinate. Near 1, the chains agree.
    pub r_hat: f64,
    /// The least of any coordinate: how many independent draws would be as good.
    pub effective_samples: f64,
    /// The draws whose trajectory left the posterior, and so may have missed a part of it.
    pub divergences: usize,
}

impl Diagnostics {
    /// Diagnoses `chains` of equal length, one after another.
    pub fn new(draws: &[Vec<f64>], chains: usize, divergences: usize) -> Self {
        let count = draws.len();
        let score = |rank: usize| {
            Normal::standard().inverse_cdf((rank as f64 + 0.625) / (count as f64 + 0.25))
        };
        let scores: Vec<f64> = (0..count).map(score).collect();
        let of_coordinate = |coordinate: usize| {
            let (mut order, mut normal): (Vec<usize>, _) = ((0..count).collect(), vec![0.0; count]);
            order.sort_by(|&a, &b| draws[a][coordinate].total_cmp(&draws[b][coordinate]));
            order.iter().zip(&scores).for_each(|(&draw, &score)| normal[draw] = score);
            let length = count / chains;
            let halves = normal
                .chunks_exact(length)
                .flat_map(|chain| chain.chunks_exact(length / 2).take(2));
            mixing(halves.map(<[f64]>::to_vec).collect())
        };
        let coordinates = (0..draws.first().map_or(0, Vec::len)).into_par_iter().map(of_coordinate);
        let (r_hat, effective_samples) = coordinates
            .reduce_with(|a, b| (a.0.max(b.0), a.1.min(b.1)))
            .unwrap_or((1.0, count as f64));
        Self { draws: count, r_hat, effective_samples, divergences }
    }

    /// Whether the chains agree, and have enough independent draws and almost no divergence.
    pub fn are_good(&self) -> bool {
        self.r_hat <= WORST_R_HAT
            && self.effective_samples >= FEWEST_EFFECTIVE
            && self.divergences as f64 <= MOST_DIVERGENT_SHARE * self.draws as f64
    }
}

/// R-hat and the effective samples of some halves.
fn mixing(mut halves: Vec<Vec<f64>>) -> (f64, f64) {
    let (count, length) = (halves.len() as f64, halves[0].len());
    let n = length as f64;
    let means: Vec<f64> = halves.iter().map(|half| half.iter().sum::<f64>() / n).collect();
    for (half, mean) in halves.iter_mut().zip(&means) {
        half.iter_mut().for_each(|draw| *draw -= mean);
    }
    let autocovariance =
        |lag: usize| halves.iter().map(|half| dot(half, &half[lag..])).sum::<f64>() / n / count;
    let grand_mean = means.iter().sum::<f64>() / count;
    let between = means.iter().map(|mean| (mean - grand_mean).powi(2)).sum::<f64>() / (count - 1.0);
    let (within, variance) = (autocovariance(0) * n / (n - 1.0), autocovariance(0) + between);
    let rho = |lag| 1.0 - (within - autocovariance(lag)) / variance;
    let (mut sum, mut last) = (0.0, f64::INFINITY);
    for pair in (0..length / 2).map(|k| rho(2 * k) + rho(2 * k + 1)).take_while(|&pair| pair > 0.0)
    {
        last = last.min(pair);
        sum += last;
    }
    let time = (2.0 * sum - 1.0).max((count * n).log10().recip());
    ((variance / within).sqrt(), count * n / time)
}
