//! The types of a model of several experts.

use std::sync::Arc;

use crate::{Estimate, Form, Model, Parameter, Reward, Spread};

/// Several types of expert. What they share is in the rest of their [`Model`].
#[derive(Clone, Debug, PartialEq)]
pub struct Population {
    /// The types, largest first.
    pub types: Vec<Type>,
    /// The features whose weights differ, each with its place among all the features.
    pub features: Vec<(String, usize)>,
    /// The columns that an episode's first type depends on, each with its mean.
    pub covariates: Vec<(String, f64)>,
    /// The switching matrix across a gap, and from a state without its own, indexed `[from, to]`.
    /// Empty if types last a whole episode.
    pub switching: Vec<f64>,
    /// The states that have their own.
    pub switching_by_state: Vec<(String, Vec<f64>)>,
}

/// One type of expert.
#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    /// Its share of the episodes or, if types switch, of the steps.
    pub share: Estimate,
    /// Its chance at an episode's first step, with every covariate at its mean.
    pub first_share: Estimate,
    /// What a unit of each covariate adds to the logit of that chance.
    pub effects: Vec<Estimate>,
    /// Its weight for each of the [features that differ](Population::features).
    pub weights: Vec<Estimate>,
    /// Its temperature, if those differ.
    pub temperature: Option<Estimate>,
    /// Its discount, if those differ.
    pub discount: Option<Estimate>,
    /// The chance of each type at its next step, averaged over states. Empty if types last.
    pub switches: Vec<Estimate>,
}

impl Population {
    /// Whether each list is as long as the others call for, and each chance is one.
    pub fn is_whole(&self) -> bool {
        let count = self.types.len();
        let next = if self.switching.is_empty() { 0 } else { count };
        let is_distribution = |row: &[f64]| {
            row.iter().all(|&chance| chance >= 0.0) && (row.iter().sum::<f64>() - 1.0).abs() < 1e-6
        };
        let is_matrix = |matrix: &[f64]| {
            matrix.len() == next * next && matrix.chunks(count).all(is_distribution)
        };
        let lengths = [self.covariates.len(), self.features.len(), next];
        count > 1
            && self
                .types
                .iter()
                .all(|own| [&own.effects, &own.weights, &own.switches].map(Vec::len) == lengths)
            && is_distribution(&Vec::from_iter(self.types.iter().map(|own| own.first_share.value)))
            && is_matrix(&self.switching)
            && self.switching_by_state.iter().all(|(_, own)| next > 0 && is_matrix(own))
    }

    /// Whether the shares are those of the first step, whatever the episode.
    pub fn has_plain_shares(&self) -> bool {
        self.covariates.is_empty() && self.switching.is_empty()
    }

    /// The mean number of steps for which a type, counted from 0, is kept, if types switch.
    pub fn dwell(&self, number: usize) -> Option<f64> {
        Some((1.0 - self.types.get(number)?.switches.get(number)?.value).recip())
    }

    /// What sets a type apart: its weights, and any temperature and discount.
    pub fn behaviour(&self, number: usize) -> Vec<(Parameter, Estimate)> {
        let own = &self.types[number];
        let names = self.features.iter().map(|(name, _)| Parameter::Weight(name.clone()));
        let mut all = Vec::from_iter(names.zip(own.weights.iter().copied()));
        all.extend(own.temperature.map(|temperature| (Parameter::Temperature, temperature)));
        all.extend(own.discount.map(|discount| (Parameter::Discount, discount)));
        all
    }

    /// How a type is drawn: `share`, and any `first_share`, `share.COVARIATE` and `to_typeK`.
    pub fn chances(&self, number: usize) -> Vec<(String, Estimate)> {
        let own = &self.types[number];
        let mut all = vec![("share".into(), own.share)];
        all.extend((!self.has_plain_shares()).then(|| ("first_share".into(), own.first_share)));
        let effects = self.covariates.iter().zip(&own.effects).filter(|_| number > 0);
        all.extend(effects.map(|((name, _), &effect)| (format!("share.{name}"), effect)));
        all.extend(own.switches.iter().zip(1..).map(|(&rate, to)| (format!("to_type{to}"), rate)));
        all
    }

    /// Every number of every type.
    pub(crate) fn scalars(&self) -> impl Iterator<Item = (Parameter, Estimate)> {
        (0..self.types.len()).flat_map(|number| {
            let chances =
                self.chances(number).into_iter().map(|(name, own)| (Parameter::Other(name), own));
            let all = self.behaviour(number).into_iter().chain(chances);
            all.map(move |(own, estimate)| (Parameter::OfType(number, Box::new(own)), estimate))
        })
    }
}

impl Model {
    /// The types, largest first. A model of one expert has none.
    pub fn types(&self) -> &[Type] {
        self.population.as_ref().map_or(&[], |population| &population.types)
    }

    /// The temperature, unless it differs between types.
    pub fn shared_temperature(&self) -> Option<Estimate> {
        self.types().iter().all(|own| own.temperature.is_none()).then_some(self.temperature)
    }

    /// One of the [types](Self::types), counted from 0, as a model of one expert. Its record is
    /// still that of the whole fit.
    pub fn of_type(&self, number: usize) -> Option<Self> {
        let population = self.population.as_ref()?;
        let own = population.types.get(number)?;
        let (mut weights, mut shared) = (Vec::new(), self.weights().iter().cloned());
        for ((name, place), &estimate) in population.features.iter().zip(&own.weights) {
            weights.extend(shared.by_ref().take(place.saturating_sub(weights.len())));
            weights.push((name.clone(), estimate));
        }
        weights.extend(shared);
        Some(Self {
            reward: Reward::Linear(weights),
            temperature: own.temperature.unwrap_or(self.temperature),
            discount: own.discount.or(self.discount),
            population: None,
            spread: self.spread.as_ref().and_then(|all| spread_of_type(all, number)).map(Arc::new),
            ..self.clone()
        })
    }
}

/// The spread of what all types share, and of one type's behaviour.
fn spread_of_type(all: &Spread, number: usize) -> Option<Spread> {
    let own = |(place, parameter): (usize, &Parameter)| match parameter {
        Parameter::OfType(of, own) if *of != number || matches!(**own, Parameter::Other(_)) => None,
        Parameter::OfType(_, own) => Some((place, (**own).clone())),
        shared => Some((place, shared.clone())),
    };
    let (places, parameters): (Vec<_>, Vec<_>) =
        all.parameters().iter().enumerate().filter_map(own).unzip();
    let numbers = match all.form() {
        Form::Covariance { .. } => {
            let matrix = &all.covariance(&places);
            (0..places.len())
                .flat_map(|row| (0..=row).map(move |column| matrix[(row, column)]))
                .collect()
        }
        _ => all.draws().flat_map(|draw| places.iter().map(|&place| draw[place])).collect(),
    };
    Spread::new(parameters, all.form(), numbers)
}
