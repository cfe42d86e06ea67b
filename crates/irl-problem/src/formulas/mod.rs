//! Features and availability, from formulas over the state, the action and the period.

mod beside;
mod rewards;
mod scope;

use std::borrow::Cow;

pub(crate) use beside::{STATE, describe, formulas_of};
use irl_formula::Formula;
use irl_table::{Error, Labels, quoted, same_heading};
pub(crate) use rewards::{Computed, Sites, over_periods};
pub(crate) use scope::{ACTION, Bound, PERIOD, Scope};

use crate::{Definition, columns::FEATURES};

/// For each action, the formula that is 0 where it cannot be chosen.
pub(crate) struct Availability(Vec<Option<Bound>>);

impl Availability {
    pub fn new(definition: &Definition, scope: &Scope, actions: &Labels) -> Result<Self, Error> {
        let mut by_action = Vec::from_iter(actions.iter().map(|_| None));
        for (name, text) in &definition.available {
            let unknown = || Error::in_entry("available", name, actions.unknown("action", name));
            let subject = format!("the availability of {}", quoted(name));
            by_action[actions.find(name).ok_or_else(unknown)?] =
                Some(scope.bind("available", name, subject, text)?);
        }
        Ok(Self(by_action))
    }

    pub fn formulas(&self) -> impl Iterator<Item = &Bound> {
        self.0.iter().flatten()
    }

    pub fn of(&self, action: usize) -> Option<&Bound> {
        self.0[action].as_ref()
    }

    /// Whether the action in the slots can be chosen.
    pub fn holds(&mut self, scope: &Scope, slots: &[f64]) -> Result<bool, Error> {
        match &mut self.0[slots[ACTION] as usize] {
            Some(formula) => Ok(formula.value(scope, slots)? != 0.0),
            None => Ok(true),
        }
    }
}

impl Definition {
    /// The same, but for reading the columns of the features that are ignored, yet used in formulas.
    pub(crate) fn with_used_columns(&self) -> Cow<'_, Self> {
        if self.ignore.is_empty() {
            return Cow::Borrowed(self);
        }
        let rules = self.variables.values().filter_map(|variable| variable.next.as_ref());
        let texts = self.formulas.values().chain(self.available.values()).chain(rules);
        let formulas = Vec::from_iter(texts.filter_map(|text| text.parse::<Formula>().ok()));
        let is_used = |heading: &str| {
            formulas.iter().flat_map(Formula::names).any(|name| same_heading(name, heading))
        };
        let listed = self.ignore.iter().zip(self.ignored(FEATURES));
        let ignore = listed.filter(|(_, heading)| !is_used(heading)).map(|(own, _)| own.clone());
        Cow::Owned(Self { ignore: ignore.collect(), ..self.clone() })
    }

    /// Whether a column of the features has a weight: it is not ignored, and no formula has its name.
    fn is_weighted(&self, heading: &str) -> bool {
        !self.formulas.contains_key(heading)
            && !self.ignored(FEATURES).any(|ignored| same_heading(ignored, heading))
    }
}
