//! Policy maps: from the scaled action values `z = Q / T` of one state to choice probabilities.
//!
//! ```text
//! Boltzmann   pi = softmax(z)                      d log pi(a) = dz(a) - sum over b of pi(b) dz(b)
//! lapse       pi = (1 - e) softmax(z) + e / |A|    e = logistic(parameter)
//! ```
//!
//! The temperature enters through `dz = (dQ - Q dlog T) / T`, so no map has to know of it.

use std::{fmt::Debug, ops::Range, sync::Arc};

use irl_dense::{add_multiple, dot};
use irl_kernels::{LANES, exp_in_place, greatest, ln_in_place, total, unrolled};
use mdp_core::{Backup, Mdp};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Parameters, Scale};

/// The pairs whose policy one thread works out at a time, about.
const BLOCK: usize = 4096;

/// One state's choice, at which a [`PolicyMap`] is differentiated. Slices are indexed by action.
#[derive(Clone, Copy, Debug)]
pub struct Choice<'a> {
    /// `Q / T` at this state's temperature, always finite.
    pub z: &'a [f64],
    /// The map's parameters.
    pub parameters: &'a [f64],
    /// The probabilities that the map gave.
    pub probabilities: &'a [f64],
}

/// How an expert turns action values into choices: the paper's `g(Q)`.
pub trait PolicyMap: Debug + Send + Sync {
    /// Where a fit starts the map's parameters. Each may take any real value.
    fn start(&self) -> Vec<f64> {
        Vec::new()
    }

    /// Which of this crate's maps it is. Code cannot be sent, so workers can use no other.
    fn built_in(&self) -> Option<BuiltIn> {
        None
    }

    /// Writes the log-probability of each action, given `z = Q / T`.
    fn log_probabilities(&self, z: &[f64], parameters: &[f64], output: &mut [f64]);

    /// The same for many states, whose actions stand one after another in `z` and stop at `ends`.
    /// Returns the log-probabilities, and the probabilities.
    fn policies(&self, z: &[f64], ends: &[usize], parameters: &[f64]) -> [Vec<f64>; 2] {
        let mut logs = vec![0.0; z.len()];
        for own in runs(ends) {
            self.log_probabilities(&z[own.clone()], parameters, &mut logs[own]);
        }
        let mut probabilities = logs.clone();
        exp_in_place(&mut probabilities);
        [logs, probabilities]
    }

    /// Adds the gradient of `sum over a of counts(a) log pi(a)` to `by_z` and `by_parameter`.
    fn gradient(&self, choice: Choice, counts: &[f64], by_z: &mut [f64], by_parameter: &mut [f64]);

    /// Turns changes in `z` into changes in `log pi`, in place. `changes` is indexed
    /// `[action, direction]` and `parameter_changes` `[parameter, direction]`.
    fn differentiate(&self, choice: Choice, changes: &mut [f64], parameter_changes: &[f64]) {
        let actions = choice.z.len();
        let directions = changes.len() / actions;
        let inputs = [changes, parameter_changes].concat();
        let (mut counts, mut slopes) =
            (vec![0.0; actions], vec![0.0; actions + choice.parameters.len()]);
        for (action, output) in changes.chunks_exact_mut(directions).enumerate() {
            slopes.fill(0.0);
            let (by_z, by_parameter) = slopes.split_at_mut(actions);
            counts[action] = 1.0;
            self.gradient(choice, &counts, by_z, by_parameter);
            counts[action] = 0.0;
            output.fill(0.0);
            slopes
                .iter()
                .zip(inputs.chunks_exact(directions))
                .for_each(|(&slope, input)| add_multiple(output, slope, input));
        }
    }
}

/// One of this crate's policy maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BuiltIn {
    /// [`Boltzmann`].
    Boltzmann,
    /// [`Lapse`].
    Lapse,
}

fn runs(ends: &[usize]) -> impl Iterator<Item = Range<usize>> {
    ends.iter().scan(0, |start, &end| Some(std::mem::replace(start, end)..end))
}

/// The softmax of `Q / T`.
#[derive(Clone, Copy, Debug)]
pub struct Boltzmann;

impl PolicyMap for Boltzmann {
    fn built_in(&self) -> Option<BuiltIn> {
        Some(BuiltIn::Boltzmann)
    }

    fn log_probabilities(&self, z: &[f64], _: &[f64], output: &mut [f64]) {
        let highest = greatest(z);
        output.iter_mut().zip(z).for_each(|(output, z)| *output = z - highest);
        exp_in_place(output);
        let log_total = output.iter().sum::<f64>().ln();
        output.iter_mut().zip(z).for_each(|(output, z)| *output = z - highest - log_total);
    }

    /// One state's few actions would not fill a vector, so exponentials and logarithms wait for all.
    fn policies(&self, z: &[f64], ends: &[usize], _: &[f64]) -> [Vec<f64>; 2] {
        let mut logs = z.to_vec();
        for own in runs(ends) {
            let highest = greatest(&z[own.clone()]);
            logs[own].iter_mut().for_each(|log| *log -= highest);
        }
        let mut odds = logs.clone();
        exp_in_place(&mut odds);
        let normalise = |own: Range<usize>| {
            let sum = total(&odds[own.clone()]);
            let share = sum.recip();
            odds[own].iter_mut().for_each(|odds| *odds *= share);
            sum
        };
        let mut sums: Vec<f64> = runs(ends).map(normalise).collect();
        ln_in_place(&mut sums);
        for (own, log_sum) in runs(ends).zip(sums) {
            logs[own].iter_mut().for_each(|log| *log -= log_sum);
        }
        [logs, odds]
    }

    fn gradient(&self, choice: Choice, counts: &[f64], by_z: &mut [f64], _: &mut [f64]) {
        add_multiple(by_z, 1.0, counts);
        add_multiple(by_z, -counts.iter().sum::<f64>(), choice.probabilities);
    }

    fn differentiate(&self, choice: Choice, changes: &mut [f64], _: &[f64]) {
        let width = changes.len() / choice.z.len();
        let (mut few, mut many) = ([0.0; LANES], vec![0.0; if width > LANES { width } else { 0 }]);
        unrolled(
            width,
            #[inline(always)]
            |width| {
                let mean = few.get_mut(..width).unwrap_or(&mut many);
                for (row, &probability) in changes.chunks_exact(width).zip(choice.probabilities) {
                    add_multiple(mean, probability, row);
                }
                changes.chunks_exact_mut(width).for_each(|row| add_multiple(row, -1.0, mean));
            },
        );
    }
}

/// Boltzmann, except that the expert sometimes chooses at random. The parameter is that rate's logit.
#[derive(Clone, Copy, Debug)]
pub struct Lapse;

impl Lapse {
    /// The lapse rate that a parameter stands for.
    pub fn rate(logit: f64) -> f64 {
        1.0 / (1.0 + (-logit).exp())
    }

    /// The parameter that stands for a lapse rate.
    pub fn logit(rate: f64) -> f64 {
        (rate / (1.0 - rate)).ln()
    }
}

impl PolicyMap for Lapse {
    fn built_in(&self) -> Option<BuiltIn> {
        Some(BuiltIn::Lapse)
    }

    fn start(&self) -> Vec<f64> {
        vec![Self::logit(0.05)]
    }

    fn log_probabilities(&self, z: &[f64], parameters: &[f64], output: &mut [f64]) {
        let rate = Self::rate(parameters[0]);
        Boltzmann.log_probabilities(z, &[], output);
        if rate > 0.0 {
            output.iter_mut().for_each(|output| {
                *output = ((1.0 - rate) * output.exp() + rate / z.len() as f64).ln()
            });
        }
    }

    fn gradient(&self, choice: Choice, counts: &[f64], by_z: &mut [f64], by_parameter: &mut [f64]) {
        let (rate, actions) = (Self::rate(choice.parameters[0]), counts.len() as f64);
        let mut attentive = vec![0.0; counts.len()];
        Boltzmann.log_probabilities(choice.z, &[], &mut attentive);
        attentive.iter_mut().for_each(|probability| *probability = probability.exp());
        let ratios: Vec<f64> = counts
            .iter()
            .zip(choice.probabilities)
            .map(|(count, pi)| count / pi.max(f64::MIN_POSITIVE))
            .collect();
        let explained = dot(&ratios, &attentive);
        for ((by_z, ratio), attentive) in by_z.iter_mut().zip(&ratios).zip(&attentive) {
            *by_z += (1.0 - rate) * attentive * (ratio - explained);
        }
        by_parameter[0] += rate * (1.0 - rate) * (ratios.iter().sum::<f64>() / actions - explained);
    }
}

/// How an expert plans and chooses. The two are independent of each other.
#[derive(Clone, Debug)]
pub struct Expert {
    /// The backup that gives the expert's `Q`.
    pub backup: Backup,
    /// The map from `Q` to choices.
    pub policy_map: Arc<dyn PolicyMap>,
}

impl Expert {
    /// An expert with the Boltzmann policy.
    pub fn boltzmann(backup: Backup) -> Self {
        Self { backup, policy_map: Arc::new(Boltzmann) }
    }

    /// The probability of each pair. Pairs without a finite `q` get none.
    pub fn policy(&self, mdp: &Mdp, q: &[f64], parameters: &Parameters) -> Vec<f64> {
        let mut policy = vec![0.0; mdp.pairs()];
        let (mut blocks, mut rest) = (Vec::new(), &mut policy[..]);
        let length = (BLOCK * mdp.states()).div_ceil(mdp.pairs());
        for first in (0..mdp.states()).step_by(length) {
            let states = first..mdp.states().min(first + length);
            let pairs = mdp.pairs_in(states.clone()).len();
            blocks.extend(rest.split_off_mut(..pairs).map(|policy| (states, policy)));
        }
        let scales = parameters.scales.factors();
        blocks.into_par_iter().for_each(|(states, policy)| {
            let (mut z, mut ends) = (Vec::with_capacity(policy.len()), Vec::with_capacity(length));
            for state in states.clone() {
                let temperature = parameters.temperature * Scale::of(mdp, &scales, state).0;
                let open = q[mdp.pairs_of(state)].iter().filter(|q| q.is_finite());
                z.extend(open.map(|q| q / temperature));
                if z.len() > ends.last().copied().unwrap_or(0) {
                    ends.push(z.len());
                }
            }
            let [_, of_open] = self.policy_map.policies(&z, &ends, &parameters.policy);
            let open =
                policy.iter_mut().zip(&q[mdp.pairs_in(states)]).filter(|(_, q)| q.is_finite());
            open.zip(of_open).for_each(|((probability, _), own)| *probability = own);
        });
        policy
    }
}
