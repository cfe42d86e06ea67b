//! The value of each feature of each pair, in any context.

use std::sync::Arc;

use irl_dense::add_multiple;
use irl_grad::Variation;
use irl_table::{Error, Labels, limits, quoted};
use mdp_core::Context;

use super::{
    cache::Cache,
    link_size::{LINK_SIZE, LinkSize},
};
use crate::{
    Problem,
    formulas::{ACTION, PERIOD, STATE, describe, formulas_of},
};

#[derive(Debug)]
pub(super) struct Varied {
    pub names: Arc<Labels>,
    /// The problem with no features but those of its table.
    plain: Arc<Problem>,
    /// The labels of each covariate that holds text.
    labels: Vec<Option<Arc<Labels>>>,
    /// The features that vary. Any link size is the last.
    columns: Vec<usize>,
    link_size: Option<LinkSize>,
    /// The values of the others that vary.
    computed: Cache,
}

impl Varied {
    pub fn new(plain: Arc<Problem>, labels: Vec<Option<Arc<Labels>>>) -> Result<Self, Error> {
        let (scope, computed, first_covariate) = formulas_of(&plain, &labels)?;
        let features = 0..computed.names.len();
        if features.clone().any(|feature| computed.reads(feature, PERIOD)) {
            let message = "a formula cannot use the period beside `transitions` and features that \
                           vary; describe the state by [variables]";
            return Err(Error::in_key("formulas", message));
        }
        let keyed =
            plain.keyed.iter().flat_map(|keyed| &keyed.varying).map(|column| STATE + 1 + column);
        let slots = Vec::from_iter(keyed.chain(first_covariate..scope.empty_slots().len()));
        let varies = |&feature: &usize| slots.iter().any(|&slot| computed.reads(feature, slot));
        let (mut columns, mut names) = (Vec::from_iter(features.filter(varies)), computed.names);
        let link_size = LinkSize::new(&plain, &names)?;
        columns.extend(link_size.as_ref().map(|_| names.find_or_push(LINK_SIZE) as usize));
        if plain.mdp().pairs().saturating_mul(names.len()) > limits::FEATURE_VALUES {
            let limit = limits::FEATURE_VALUES;
            return Err(Error::input(format!(
                "the features have more than the limit of {limit} values"
            )));
        }
        Ok(Self {
            names: Arc::new(names),
            plain,
            labels,
            columns,
            link_size,
            computed: Cache::default(),
        })
    }

    /// The same, where no trip can take some pairs.
    pub fn closing(mut self, is_closed: &[bool]) -> Self {
        self.link_size.iter_mut().for_each(|link_size| link_size.is_closed = is_closed.into());
        self
    }

    /// A table indexed `[pair, feature]`. A feature that varies has the largest of its values in
    /// these contexts.
    pub fn typical<'a>(
        &self,
        contexts: impl Iterator<Item = &'a Context>,
    ) -> Result<Vec<f64>, Error> {
        let (pairs, width) = (self.plain.mdp().pairs(), self.names.len());
        let mut table = vec![0.0_f64; pairs * width];
        let mut raise = |features: &[usize], values: Vec<f64>| {
            for (&feature, values) in features.iter().zip(values.chunks(pairs)) {
                let cells = table.iter_mut().skip(feature).step_by(width).zip(values);
                cells
                    .filter(|(cell, own)| own.abs() > cell.abs())
                    .for_each(|(cell, own)| *cell = *own);
            }
        };
        let steady = Vec::from_iter((0..width).filter(|feature| !self.columns.contains(feature)));
        raise(&steady, self.compute(&steady, None)?);
        for context in contexts {
            raise(&self.columns, self.in_context(context)?);
        }
        Ok(table)
    }

    fn in_context(&self, context: &Context) -> Result<Vec<f64>, Error> {
        let own = &self.columns[..self.columns.len() - usize::from(self.link_size.is_some())];
        let mut values = Vec::new();
        if !own.is_empty() {
            let by_goal = self.plain.keyed.as_ref().is_some_and(|keyed| keyed.by_goal);
            let key =
                Context { start: None, goal: context.goal.filter(|_| by_goal), ..context.clone() };
            values.extend(&*self.computed.get_or_make(&key, || self.compute(own, Some(context)))?);
        }
        if let Some(link_size) = &self.link_size {
            let rewards = || {
                let (features, weights): (Vec<_>, Vec<f64>) =
                    link_size.reference.iter().copied().unzip();
                let mut rewards = vec![0.0; self.plain.mdp().pairs()];
                let values = self.compute(&features, Some(context))?;
                for (values, weight) in values.chunks(rewards.len()).zip(weights) {
                    add_multiple(&mut rewards, weight, values);
                }
                Ok(rewards)
            };
            values.extend(link_size.values(&self.plain.structure, context, rewards)?);
        }
        Ok(values)
    }

    /// Some features of the table and the formulas, indexed `[feature, pair]`. Those that do not
    /// vary need no context.
    fn compute(&self, features: &[usize], context: Option<&Context>) -> Result<Vec<f64>, Error> {
        let (plain, mdp) = (&*self.plain, self.plain.mdp());
        let (scope, mut computed, first_covariate) = formulas_of(plain, &self.labels)?;
        let mut slots = scope.empty_slots();
        let covariates =
            context.iter().flat_map(|context| &context.covariates).zip(plain.covariates());
        for (((value, name), labels), slot) in
            covariates.zip(&self.labels).zip(&mut slots[first_covariate..])
        {
            let no_number =
                |_| Error::input(format!("{} is {}; give a number", quoted(name), quoted(value)));
            let unknown = |labels: &Labels| {
                let unknown = labels.unknown(name, value);
                Error::input(format!("{unknown} (a further label goes in the variable's `values`)"))
            };
            *slot = match labels {
                Some(labels) => labels.find(value).ok_or_else(|| unknown(labels))? as f64,
                None => value.parse().map_err(no_number)?,
            };
        }
        let keyed = plain
            .keyed
            .as_ref()
            .zip(context)
            .map(|(keyed, own)| keyed.in_context(plain.present(), own));
        let keyed = match (keyed.transpose()?, &plain.history) {
            (Some(present), Some(history)) => Some(history.features(mdp, &present)?),
            (keyed, _) => keyed,
        };
        let table =
            Some(keyed.as_ref().unwrap_or(&plain.features)).filter(|table| !table.is_tabular());
        let mut values = vec![0.0; features.len() * mdp.pairs()];
        for state in
            (0..mdp.states()).filter(|&state| !plain.structure.is_destination(state as u32))
        {
            for pair in mdp.pairs_of(state) {
                slots[ACTION] = plain.structure.action_of_pair[pair].into();
                describe(table, plain.present_of(state), pair, &mut slots[..first_covariate]);
                for (index, &feature) in features.iter().enumerate() {
                    values[index * mdp.pairs() + pair] = computed.value(feature, &scope, &slots)?;
                }
            }
        }
        Ok(values)
    }
}

impl Variation for Varied {
    fn columns(&self) -> &[usize] {
        &self.columns
    }

    fn values(&self, context: &Context) -> Result<Vec<f64>, irl_grad::Error> {
        self.in_context(context).map_err(|error| irl_grad::Error::Setting(error.to_string()))
    }
}
