//! The free parameters, as one vector `x` of five blocks.
//!
//! ```text
//! weights       x = weight * unit of the feature / T
//! temperature   x = log T
//! policy        x = the policy map's parameters
//! energies      real = softmax(x), model by model
//! beliefs       believed = softmax(energies + x)
//! ```
//!
//! Scaling the weights so makes the fit blind to units, and straightens the ridge along which
//! weights and temperature trade off.

use std::ops::Range;

use irl_grad::{Direction, Environment, Parameters};

use crate::{DynamicsFit, Settings, Temperature};

/// Energies cannot express an exact zero.
const SMALLEST_PROBABILITY: f64 = 1e-10;

/// One number that a fit reports.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Quantity {
    Weight(usize),
    Temperature,
    Policy(usize),
    Believed(usize),
    Real(usize),
}

impl Quantity {
    pub fn of(self, parameters: &Parameters) -> f64 {
        match self {
            Self::Weight(feature) => parameters.weights[feature],
            Self::Temperature => parameters.temperature,
            Self::Policy(index) => parameters.policy[index],
            Self::Believed(outcome) => parameters.believed[outcome],
            Self::Real(outcome) => parameters.real[outcome],
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Layout<'a> {
    pub environment: Environment<'a>,
    /// The values of whatever is not free.
    pub held: Parameters,
    pub weights: Range<usize>,
    pub temperature: Range<usize>,
    pub policy: Range<usize>,
    pub energies: Range<usize>,
    pub beliefs: Range<usize>,
    /// The feature and the unit of each free weight.
    pub features: Vec<usize>,
    pub units: Vec<f64>,
    /// The outcome of each energy. A model with one outcome has nothing to learn.
    pub outcomes: Vec<usize>,
    /// Each model's energies, as positions in `x`.
    pub models: Vec<Range<usize>>,
}

impl<'a> Layout<'a> {
    pub fn new(environment: Environment<'a>, settings: &Settings, held: Parameters) -> Self {
        let scales = environment.features.scales();
        let mut is_free = vec![true; scales.len()];
        settings.fixed.iter().for_each(|&(feature, _)| is_free[feature] = false);
        let features: Vec<usize> = (0..scales.len()).filter(|&feature| is_free[feature]).collect();
        let mut end = 0;
        let mut block = |length: usize| {
            end += length;
            end - length..end
        };
        let weights = block(features.len());
        let temperature =
            block(usize::from(matches!(settings.temperature, Temperature::Learned { .. })));
        let policy = block(held.policy.len());
        let learned = environment
            .dynamics
            .models()
            .filter(|_| settings.dynamics != DynamicsFit::CountedFirst);
        let uncertain = || {
            learned.iter().flat_map(|models| models.ranges()).filter(|outcomes| outcomes.len() > 1)
        };
        let outcomes: Vec<usize> = uncertain().flatten().collect();
        let models = uncertain().map(|outcomes| block(outcomes.len())).collect();
        let energies = policy.end..policy.end + outcomes.len();
        let beliefs =
            block(if settings.dynamics == DynamicsFit::OwnBeliefs { outcomes.len() } else { 0 });
        let units = features.iter().map(|&feature| scales[feature]).collect();
        Self {
            environment,
            held,
            weights,
            temperature,
            policy,
            energies,
            beliefs,
            features,
            units,
            outcomes,
            models,
        }
    }

    pub fn len(&self) -> usize {
        self.beliefs.end
    }

    /// The number of parameters, less the shift that each model's energies are free to take.
    pub fn degrees_of_freedom(&self) -> usize {
        self.len() - self.models.len() * if self.beliefs.is_empty() { 1 } else { 2 }
    }

    pub fn parameters(&self, x: &[f64]) -> Parameters {
        let mut parameters = self.held.clone();
        if let [log_temperature] = x[self.temperature.clone()] {
            parameters.temperature = log_temperature.exp();
        }
        for ((&feature, unit), x) in self.features.iter().zip(&self.units).zip(x) {
            parameters.weights[feature] = x * parameters.temperature / unit;
        }
        parameters.policy = x[self.policy.clone()].to_vec();
        if let Some(models) =
            self.environment.dynamics.models().filter(|_| !self.energies.is_empty())
        {
            let mut energies = vec![0.0; models.outcomes()];
            for (block, probabilities) in
                [(&self.energies, &mut parameters.real), (&self.beliefs, &mut parameters.believed)]
            {
                self.outcomes
                    .iter()
                    .zip(&x[block.clone()])
                    .for_each(|(&outcome, x)| energies[outcome] += x);
                *probabilities = models.softmax(&energies);
            }
        }
        parameters
    }

    /// The inverse of [`parameters`](Self::parameters).
    pub fn coordinates(&self, parameters: &Parameters) -> Vec<f64> {
        let energy = |probability: f64| probability.max(SMALLEST_PROBABILITY).ln();
        let weights =
            self.features.iter().zip(&self.units).map(|(&feature, unit)| {
                parameters.weights[feature] * unit / parameters.temperature
            });
        let mut x: Vec<f64> = weights.collect();
        x.extend(self.temperature.clone().map(|_| parameters.temperature.ln()));
        x.extend(&parameters.policy);
        x.extend(self.outcomes.iter().map(|&outcome| energy(parameters.real[outcome])));
        let offsets = self.outcomes.iter().map(|&outcome| {
            energy(parameters.believed[outcome]) - energy(parameters.real[outcome])
        });
        x.extend(offsets.take(self.beliefs.len()));
        x
    }

    /// Where the parameters move when coordinate `index` does.
    pub fn direction(&self, at: &Parameters, index: usize) -> Direction {
        let one_at = |position: usize, length: usize, value: f64| {
            let mut block = vec![0.0; length];
            block[position] = value;
            block
        };
        let mut direction = Direction::default();
        if self.weights.contains(&index) {
            direction.weights =
                one_at(self.features[index], at.weights.len(), at.temperature / self.units[index]);
        } else if self.temperature.contains(&index) {
            direction.log_temperature = 1.0;
            direction.weights = vec![0.0; at.weights.len()];
            self.features
                .iter()
                .for_each(|&feature| direction.weights[feature] = at.weights[feature]);
        } else if self.policy.contains(&index) {
            direction.policy = one_at(index - self.policy.start, at.policy.len(), 1.0);
        } else {
            direction.believed = one_at(
                self.outcomes[(index - self.energies.start) % self.outcomes.len()],
                at.real.len(),
                1.0,
            );
            if self.energies.contains(&index) {
                direction.real = direction.believed.clone();
            }
        }
        direction
    }

    /// A gradient in these coordinates: its product with every [`direction`](Self::direction).
    pub fn gradient(&self, at: &Parameters, gradient: &Direction) -> Vec<f64> {
        let weights = self
            .features
            .iter()
            .zip(&self.units)
            .map(|(&feature, unit)| gradient.weights[feature] * at.temperature / unit);
        let mut slopes: Vec<f64> = weights.collect();
        let following = || {
            self.features
                .iter()
                .map(|&feature| gradient.weights[feature] * at.weights[feature])
                .sum::<f64>()
        };
        slopes.extend(self.temperature.clone().map(|_| gradient.log_temperature + following()));
        slopes.extend(&gradient.policy);
        slopes.extend(
            self.outcomes
                .iter()
                .map(|&outcome| gradient.believed[outcome] + gradient.real[outcome]),
        );
        slopes.extend(
            self.outcomes
                .iter()
                .map(|&outcome| gradient.believed[outcome])
                .take(self.beliefs.len()),
        );
        slopes
    }

    /// The slope of a quantity in each coordinate that it depends on. Empty if it is held.
    pub fn slopes(&self, quantity: Quantity, at: &Parameters) -> Vec<(usize, f64)> {
        let value = quantity.of(at);
        let with_temperature = self.temperature.clone().map(|index| (index, value));
        let softmax = |outcome: usize, probabilities: &[f64]| -> Vec<(usize, f64)> {
            let Ok(position) = self.outcomes.binary_search(&outcome) else { return Vec::new() };
            let own = self.energies.start + position;
            let model = self.models[self.models.partition_point(|model| model.end <= own)].clone();
            let probability =
                |index: usize| probabilities[self.outcomes[index - self.energies.start]];
            model
                .map(|index| (index, value * (f64::from(index == own) - probability(index))))
                .collect()
        };
        match quantity {
            Quantity::Weight(feature) => match self.features.binary_search(&feature) {
                Ok(index) => {
                    with_temperature.chain([(index, at.temperature / self.units[index])]).collect()
                }
                Err(_) => Vec::new(),
            },
            Quantity::Temperature => with_temperature.collect(),
            Quantity::Policy(index) => vec![(self.policy.start + index, 1.0)],
            Quantity::Real(outcome) => softmax(outcome, &at.real),
            Quantity::Believed(outcome) => {
                let offsets = [0, self.beliefs.len()]
                    .into_iter()
                    .take(1 + usize::from(!self.beliefs.is_empty()));
                offsets
                    .flat_map(|offset| {
                        softmax(outcome, &at.believed)
                            .into_iter()
                            .map(move |(index, slope)| (index + offset, slope))
                    })
                    .collect()
            }
        }
    }
}
