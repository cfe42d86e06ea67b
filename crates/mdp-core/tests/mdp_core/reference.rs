//! A slow solver that shares nothing with the crate: dense policy iteration, in pairs of `f64`.

use std::ops::{Add, Div, Mul, Sub};

use mdp_core::{Backup, Mdp, Task};

/// A sum of two `f64`, which holds 32 digits.
#[derive(Clone, Copy, Debug, Default)]
struct Wide(f64, f64);

fn wide(number: f64) -> Wide {
    Wide(number, 0.0)
}

fn exact_sum(a: f64, b: f64) -> Wide {
    let sum = a + b;
    let part = sum - a;
    Wide(sum, (a - (sum - part)) + (b - part))
}

impl Add for Wide {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let Wide(high, low) = exact_sum(self.0, other.0);
        exact_sum(high, low + self.1 + other.1)
    }
}

impl Sub for Wide {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.add(Wide(-other.0, -other.1))
    }
}

impl Mul for Wide {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        let high = self.0 * other.0;
        exact_sum(high, self.0.mul_add(other.0, -high) + self.0 * other.1 + self.1 * other.0)
    }
}

impl Div for Wide {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        let first = self.0 / other.0;
        exact_sum(first, (self - other * wide(first)).0 / other.0)
    }
}

/// A state's exact value, and the value that it would have if no rewards cancelled.
pub struct Exact {
    pub value: f64,
    pub size: f64,
}

/// The first action of each state must lead towards an end. Probabilities must sum to exactly 1.
pub fn solve(mdp: &Mdp, task: &Task) -> Vec<Exact> {
    let mut policy = vec![wide(0.0); mdp.pairs()];
    (0..mdp.states()).for_each(|state| policy[mdp.pairs_of(state).start] = wide(1.0));
    let temperature = if task.backup == Backup::Soft { task.temperature } else { 0.0 };
    for _ in 0..500 {
        let gain = |pair: usize| wide(task.rewards[pair]) - wide(temperature * policy[pair].0.ln());
        let values = evaluate(mdp, task, &policy, gain);
        let sizes =
            evaluate(mdp, task, &policy, |pair| wide(task.rewards[pair].abs() + temperature));
        let q = |pair: usize| {
            let entries = mdp.entries_of(pair).zip(mdp.successors_of(pair));
            let terms =
                entries.map(|(at, &next)| wide(task.probabilities[at]) * values[next as usize]);
            wide(task.rewards[pair]) + wide(mdp.discount()) * terms.fold(wide(0.0), Add::add)
        };
        let mut is_settled = true;
        for state in 0..mdp.states() {
            let pairs = mdp.pairs_of(state);
            let best = pairs.clone().max_by(|&a, &b| (q(a) - q(b)).0.total_cmp(&0.0)).unwrap();
            let odds = |pair: usize| match task.backup {
                Backup::Max => wide(f64::from(pair == best)),
                Backup::Soft => wide(((q(pair) - q(best)).0 / temperature).exp()),
            };
            let total = pairs.clone().map(odds).fold(wide(0.0), Add::add);
            let rise = (q(best) - values[state]).0 + temperature * total.0.ln();
            if rise > 1e-14 * temperature + 1e-24 * sizes[state].0 {
                pairs.for_each(|pair| policy[pair] = odds(pair) / total);
                is_settled = false;
            }
        }
        if is_settled {
            let exact = |(value, size): (Wide, Wide)| Exact { value: value.0, size: size.0 };
            return values.into_iter().zip(sizes).map(exact).collect();
        }
    }
    panic!("the reference did not converge");
}

/// Gaussian elimination on `I - discount * P`.
fn evaluate(mdp: &Mdp, task: &Task, policy: &[Wide], gain: impl Fn(usize) -> Wide) -> Vec<Wide> {
    let count = mdp.states();
    let mut rows = vec![vec![wide(0.0); count + 1]; count];
    for (state, row) in rows.iter_mut().enumerate() {
        row[state] = wide(1.0);
        for pair in mdp.pairs_of(state).filter(|&pair| policy[pair].0 > 0.0) {
            row[count] = row[count] + policy[pair] * gain(pair);
            for (entry, &next) in mdp.entries_of(pair).zip(mdp.successors_of(pair)) {
                let mass = wide(mdp.discount()) * policy[pair] * wide(task.probabilities[entry]);
                row[next as usize] = row[next as usize] - mass;
            }
        }
    }
    for turn in 0..count {
        let pivot = rows[turn].clone();
        for (_, row) in
            rows.iter_mut().enumerate().filter(|(at, row)| *at != turn && row[turn].0 != 0.0)
        {
            let factor = row[turn] / pivot[turn];
            (turn..=count).for_each(|column| row[column] = row[column] - factor * pivot[column]);
        }
    }
    rows.iter().enumerate().map(|(state, row)| row[count] / row[state]).collect()
}
