//! What a likelihood depends on.

use mdp_core::{Demonstrations, Dynamics, Error, Mdp, OutcomeModels};

use crate::{Features, PolicyMap};

/// The parts of a problem that no parameter changes.
#[derive(Clone, Copy, Debug)]
pub struct Environment<'a> {
    /// States, actions, successors and the discount.
    pub mdp: &'a Mdp,
    /// The transition probabilities, or their form.
    pub dynamics: &'a Dynamics,
    /// What rewards are made of.
    pub features: &'a Features,
}

impl Environment<'_> {
    /// The number of outcomes with a probability to learn: none, if the dynamics are known.
    pub fn outcomes(&self) -> usize {
        self.dynamics.models().map_or(0, |models| models.outcomes())
    }

    /// Whether there are dynamics to learn, and no recorded action to count them from.
    pub fn has_blind_dynamics(&self, demonstrations: &Demonstrations) -> bool {
        self.dynamics.models().is_some_and(|models| models.outcomes() > models.models())
            && demonstrations.counts().all(|(step, _)| step.pair.is_none())
    }

    /// The share of each outcome, with `pseudo_count` imagined steps added to each. Empty if the
    /// dynamics are known.
    pub fn count_dynamics(
        &self,
        demonstrations: &Demonstrations,
        pseudo_count: f64,
    ) -> Result<Vec<f64>, crate::Error> {
        if self.has_blind_dynamics(demonstrations) {
            let cause = "dynamics cannot be counted first without recorded actions: give their \
                         probabilities, or learn them jointly with serd";
            return Err(crate::Error::Setting(cause.into()));
        }
        let count =
            |models: &OutcomeModels| models.m_estimate(self.mdp, demonstrations, pseudo_count);
        Ok(self.dynamics.models().map(count).unwrap_or_default())
    }
}

/// The four blocks of parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameters {
    /// The reward weight of each feature.
    pub weights: Vec<f64>,
    /// The temperature `T`. The policy is a function of `Q / T`.
    pub temperature: f64,
    /// The policy map's own parameters.
    pub policy: Vec<f64>,
    /// The probability of each outcome as the expert believes it. Empty if the dynamics are known.
    pub believed: Vec<f64>,
    /// The real probability of each outcome. Empty if the dynamics are known.
    pub real: Vec<f64>,
}

impl Parameters {
    /// An expert at temperature 1 who knows the real dynamics.
    pub fn new(weights: Vec<f64>, outcome_probabilities: Vec<f64>) -> Self {
        let (believed, real) = (outcome_probabilities.clone(), outcome_probabilities);
        Self { weights, temperature: 1.0, policy: Vec::new(), believed, real }
    }

    /// `weights / T`, which is all that choices reveal of either.
    pub fn scaled_weights(&self) -> Vec<f64> {
        self.weights.iter().map(|weight| weight / self.temperature).collect()
    }

    pub(crate) fn check(
        &self,
        environment: Environment,
        policy_map: &dyn PolicyMap,
    ) -> Result<(), Error> {
        Error::check_length("weights", environment.features.columns(), self.weights.len())?;
        Error::check_length("policy parameters", policy_map.start().len(), self.policy.len())?;
        Error::check_length(
            "believed outcome probabilities",
            environment.outcomes(),
            self.believed.len(),
        )?;
        Error::check_length("outcome probabilities", environment.outcomes(), self.real.len())?;
        let is_valid = self.temperature.is_normal() && self.temperature > 0.0;
        if is_valid { Ok(()) } else { Err(Error::Temperature(self.temperature)) }
    }
}

/// A direction in parameter space, or a gradient. An empty block is zero.
///
/// The temperature is measured by its logarithm and the dynamics by their Boltzmann energies.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Direction {
    /// By feature.
    pub weights: Vec<f64>,
    /// For `log T`.
    pub log_temperature: f64,
    /// By parameter of the policy map.
    pub policy: Vec<f64>,
    /// By outcome, for the believed energies.
    pub believed: Vec<f64>,
    /// By outcome, for the real energies.
    pub real: Vec<f64>,
}

impl Direction {
    /// One direction for each of `count` weights.
    pub fn each_weight(count: usize) -> Vec<Self> {
        let unit = |index| (0..count).map(|other| f64::from(other == index)).collect();
        (0..count).map(|index| Self { weights: unit(index), ..Self::default() }).collect()
    }

    /// The change in `weights / T`.
    pub(crate) fn scaled_weights(&self, at: &Parameters) -> Vec<f64> {
        let change = |(index, weight)| {
            self.weights.get(index).unwrap_or(&0.0) - weight * self.log_temperature
        };
        at.weights.iter().enumerate().map(|weight| change(weight) / at.temperature).collect()
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.log_temperature += other.log_temperature;
        for (sum, term) in [
            (&mut self.weights, &other.weights),
            (&mut self.policy, &other.policy),
            (&mut self.believed, &other.believed),
            (&mut self.real, &other.real),
        ] {
            sum.resize(sum.len().max(term.len()), 0.0);
            add_multiple(sum, 1.0, term);
        }
    }
}

/// `sum += scale * x`.
#[inline]
pub(crate) fn add_multiple(sum: &mut [f64], scale: f64, x: &[f64]) {
    sum.iter_mut().zip(x).for_each(|(sum, x)| *sum += scale * x);
}

/// The change in each outcome's log-probability when the energies change by `energies`.
pub(crate) fn log_probability_change(
    dynamics: &Dynamics,
    probabilities: &[f64],
    energies: &[f64],
) -> Vec<f64> {
    let mut change = energies.to_vec();
    for outcomes in
        dynamics.models().filter(|_| !energies.is_empty()).iter().flat_map(|models| models.ranges())
    {
        let mean = irl_dense::dot(&probabilities[outcomes.clone()], &energies[outcomes.clone()]);
        change[outcomes].iter_mut().for_each(|change| *change -= mean);
    }
    change
}

/// The transpose of [`log_probability_change`]: turns a gradient by log-probability into one by energy.
pub(crate) fn to_energy_gradient(dynamics: &Dynamics, probabilities: &[f64], gradient: &mut [f64]) {
    let is_zero = gradient.is_empty();
    for outcomes in dynamics.models().filter(|_| !is_zero).iter().flat_map(|models| models.ranges())
    {
        let total: f64 = gradient[outcomes.clone()].iter().sum();
        add_multiple(&mut gradient[outcomes.clone()], -total, &probabilities[outcomes]);
    }
}
