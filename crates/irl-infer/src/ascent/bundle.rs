//! Whether a kink is a maximum, and the way up if it is not.
//!
//! At a kink no gradient vanishes, but at a maximum some mixture of those around it does. Each
//! recent point `i` gives a gradient, and a tangent that misses the value here by `e(i)`:
//!
//! ```text
//! promise = the least, over shares w that sum to 1, of  g(w)' H^-1 g(w) / 2 + sum of w(i) |e(i)|
//! ```
//!
//! `H^-1 g(w)` then rises on every side of the kink that has been seen.

use std::collections::VecDeque;

use irl_dense::{add_multiple, dot};

use super::{Point, Step, difference, metric::Metric};

const MEMORY: usize = 48;
const MOST_EXCHANGES: usize = 2_000;

#[derive(Default)]
pub(super) struct Bundle(VecDeque<Point>);

impl Bundle {
    pub fn add(&mut self, point: &Point) {
        self.0.truncate(MEMORY - 1);
        self.0.push_front(point.clone());
    }

    /// The step along the best mixture of gradients.
    pub fn step(&mut self, here: &Point, metric: &Metric) -> Step {
        let points: Vec<&Point> = std::iter::once(here).chain(&self.0).collect();
        let miss = |point: &&Point| {
            (point.value + dot(&point.gradient, &difference(&here.x, &point.x)) - here.value).abs()
        };
        let misses: Vec<f64> = points.iter().map(miss).collect();
        let shifts: Vec<_> = points.iter().map(|point| metric.base_step(&point.gradient)).collect();
        let row = |point: &&Point| shifts.iter().map(|shift| dot(shift, &point.gradient)).collect();
        let shares = best_shares(&points.iter().map(row).collect::<Vec<_>>(), &misses);

        let (mut shift, mut gradient) = (vec![0.0; here.x.len()], vec![0.0; here.x.len()]);
        for ((&share, point), own_shift) in shares.iter().zip(&points).zip(&shifts) {
            add_multiple(&mut shift, share, own_shift);
            add_multiple(&mut gradient, share, &point.gradient);
        }
        // Gradients that took no part make room for those that the next search finds.
        let mut took_part = shares[1..].iter().map(|&share| share > 0.0);
        self.0.retain(|_| took_part.next() == Some(true));
        let (step, missed) = (Step::new(shift, &gradient), dot(&shares, &misses));
        Step { promise: step.promise + missed, slope: step.slope + missed, ..step }
    }
}

/// Minimises `w' A w / 2 + b' w` over shares, by moving share from the worst member to the best.
fn best_shares(a: &[Vec<f64>], b: &[f64]) -> Vec<f64> {
    let (mut shares, mut slopes) = (vec![0.0; b.len()], b.to_vec());
    shares[0] = 1.0;
    add_multiple(&mut slopes, 1.0, &a[0]);
    for _ in 0..MOST_EXCHANGES {
        let holders = (0..b.len()).filter(|&member| shares[member] > 0.0);
        let from = holders.max_by(|&i, &j| slopes[i].total_cmp(&slopes[j])).unwrap_or(0);
        let exchange = |to: usize| {
            let bend = (a[from][from] + a[to][to] - 2.0 * a[from][to]).max(f64::MIN_POSITIVE);
            let fall = (slopes[from] - slopes[to]).max(0.0);
            let amount = (fall / bend).min(shares[from]);
            (amount * (fall - amount * bend / 2.0), to, amount)
        };
        let best = (0..b.len()).map(exchange).max_by(|x, y| x.0.total_cmp(&y.0));
        let Some((_, to, amount)) = best.filter(|best| best.0 > 1e-12) else { break };
        (shares[from], shares[to]) = (shares[from] - amount, shares[to] + amount);
        add_multiple(&mut slopes, amount, &a[to]);
        add_multiple(&mut slopes, -amount, &a[from]);
    }
    shares
}
