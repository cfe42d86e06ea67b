//! What a problem is made from.

use std::{collections::BTreeMap, sync::Arc};

use indexmap::IndexMap;
use irl_options::FitOptions;
use irl_table::{Error, Frame, Gaps, Labels, Table, limits, quoted};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Columns, FirstStep, RewardPer, Variable, YAxis, variable::formulas};

/// Everything about a problem that is not in its tables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    /// From 0 to 1. A discount of 1 needs terminal states, goals or a horizon.
    pub discount: f64,
    /// States without actions, where every episode ends. Under `variables`, formulas that hold there.
    #[serde(default, deserialize_with = "labels", skip_serializing_if = "Vec::is_empty")]
    pub terminal: Vec<String>,
    /// Goals besides those that the demonstrations name.
    #[serde(default, deserialize_with = "labels", skip_serializing_if = "Vec::is_empty")]
    pub goals: Vec<String>,
    /// The share of episodes that start in each state, where no demonstrations show it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub starts: BTreeMap<String, f64>,
    /// The most choices in an episode. The policy then depends on the step.
    pub horizon: Option<usize>,
    /// With a horizon: the step that is period 0.
    pub first_step: Option<FirstStep>,
    /// The states that the expert remembers, the present one included.
    pub history: Option<usize>,
    /// What has a reward of its own where there are no features.
    pub reward_per: Option<RewardPer>,
    /// Adds the feature `link_size`, worked out under these reference weights.
    pub link_size: Option<BTreeMap<String, f64>>,
    /// What uneven steps mean. By default they are gaps if most steps are even.
    pub gaps: Option<Gaps>,
    /// `false` if the demonstrations hold states only.
    pub recorded_actions: Option<bool>,
    /// Without a transitions table: what it means that an action was never seen in a state.
    pub unseen_actions: Option<UnseenActions>,
    /// Whether states are a network's links, with `from:NODE` and `to:NODE` for the ends of trips.
    #[serde(default, skip_serializing_if = "is_default")]
    pub network: bool,
    /// The node of each zone, for demand between zones.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub zones: BTreeMap<String, String>,
    /// The way in which `y` grows on maps, if it is not the [usual](crate::Problem::y_axis) one.
    pub y_axis: Option<YAxis>,
    /// The encoding of the tables' files, such as `windows-1252`, if it is not Unicode.
    pub encoding: Option<String>,
    /// Columns that mean nothing, despite their names: in every table or, as in `features.note`,
    /// in one.
    #[serde(default, deserialize_with = "labels", skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    /// Without transitions: the actions, where the demonstrations do not show them all.
    #[serde(default, deserialize_with = "labels", skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<String>,
    /// The parts of the state, each a column of the demonstrations.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub variables: IndexMap<String, Variable>,
    /// A formula for each feature, beside those of any table.
    #[serde(default, deserialize_with = "formulas", skip_serializing_if = "IndexMap::is_empty")]
    pub formulas: IndexMap<String, String>,
    /// For some actions, a formula that is 0 where they cannot be chosen.
    #[serde(default, deserialize_with = "formulas", skip_serializing_if = "IndexMap::is_empty")]
    pub available: IndexMap<String, String>,
    /// The tables' own headings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub columns: Columns,
    /// Options for a fit, which its caller's options override.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fit: FitOptions,
}

impl Definition {
    /// A definition with nothing but a discount.
    pub fn new(discount: f64) -> Self {
        Self {
            discount,
            terminal: Vec::new(),
            goals: Vec::new(),
            starts: BTreeMap::new(),
            horizon: None,
            first_step: None,
            history: None,
            reward_per: None,
            link_size: None,
            gaps: None,
            network: false,
            zones: BTreeMap::new(),
            y_axis: None,
            encoding: None,
            ignore: Vec::new(),
            recorded_actions: None,
            unseen_actions: None,
            actions: Vec::new(),
            variables: IndexMap::new(),
            formulas: IndexMap::new(),
            available: IndexMap::new(),
            columns: Columns::default(),
            fit: FitOptions::default(),
        }
    }

    /// Whether the demonstrations hold actions, as they do by default.
    pub(crate) fn has_actions(&self) -> bool {
        self.recorded_actions != Some(false)
    }

    pub(crate) fn variable_names(&self) -> Vec<&str> {
        self.variables.keys().map(String::as_str).collect()
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let discount = self.discount;
        if !(0.0..=1.0).contains(&discount) {
            let hint = match discount > 1.0 && discount <= 100.0 {
                true => format!(" (for {discount}%, write {})", discount / 100.0),
                false => String::new(),
            };
            let message = format!("the discount is {discount}; it must lie between 0 and 1{hint}");
            return Err(Error::in_key("discount", message));
        }
        if self.horizon == Some(0) {
            return Err(Error::in_key("horizon", "the horizon is 0; it must be at least 1"));
        }
        if let Some(history) = self.history.filter(|length| !(1..=limits::HISTORY).contains(length))
        {
            let message = format!(
                "the history is {history}; it counts the present state, and must lie between 1 and {}",
                limits::HISTORY
            );
            return Err(Error::in_key("history", message));
        }
        let mut shares = self.starts.values();
        let total: f64 = shares.clone().sum();
        if !self.starts.is_empty() && (shares.any(|&share| share < 0.0) || !total.is_normal()) {
            return Err(Error::in_key("starts", "give shares of 0 or more, not all of them 0"));
        }
        for (name, variable) in &self.variables {
            let refuse = |why| {
                Error::in_entry("variables", name, format!("variable {}: {why}", quoted(name)))
            };
            variable.check().map_err(refuse)?;
        }
        self.columns.check()
    }
}

/// What it means that an action was never seen in a state.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UnseenActions {
    /// The expert could not have chosen it there.
    Unavailable,
}

/// The labels of a problem, in the order of their indices.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Vocabulary {
    /// The states.
    pub states: Arc<Labels>,
    /// The actions, over all states.
    pub actions: Arc<Labels>,
    /// The tied dynamics models.
    pub models: Arc<Labels>,
    /// Their outcomes, over all models.
    pub outcomes: Arc<Labels>,
}

/// The tables of a problem. It needs transitions or demonstrations; the rest are optional.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tables<T = Frame> {
    /// `state,action,next_state`, then `probability`, or `model,outcome`, or nothing.
    pub transitions: Option<T>,
    /// `state`, optionally `action`, then the features.
    pub features: Option<T>,
    /// `state,action`, and optionally `episode`, `step`, `next_state`, `forced` and `goal`.
    pub demonstrations: Option<T>,
    /// Further demonstrations, which are scored but never fitted.
    pub held_out: Option<T>,
    /// `state,x,y`, and `point` if some states are lines.
    pub positions: Option<T>,
    /// `state`, then covariates `z`. A state's temperature is `T exp(w . z)`.
    pub scales: Option<T>,
    /// `start,goal,trips`: the trips to forecast.
    pub demand: Option<T>,
    /// Each variable whose chance is known, with its `NAME,next_NAME,probability`.
    pub chances: Vec<(String, T)>,
    /// Labels to be numbered first. Others follow in order of appearance in the transitions.
    pub order: Vocabulary,
}

impl<T> Default for Tables<T> {
    fn default() -> Self {
        Self {
            transitions: None,
            features: None,
            demonstrations: None,
            held_out: None,
            positions: None,
            demand: None,
            scales: None,
            chances: Vec::new(),
            order: Vocabulary::default(),
        }
    }
}

impl<T> Tables<T> {
    /// Every table that is given.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let Self {
            transitions,
            features,
            demonstrations,
            held_out,
            positions,
            scales,
            demand,
            chances,
            order: _,
        } = self;
        let named = [transitions, features, demonstrations, held_out, positions, scales, demand];
        named.into_iter().flatten().chain(chances.iter().map(|(_, table)| table))
    }
}

impl<T: Table> Tables<T> {
    pub(crate) fn borrowed(&mut self) -> Tables<&mut dyn Table> {
        fn erased<T: Table>(table: &mut Option<T>) -> Option<&mut dyn Table> {
            table.as_mut().map(|table| table as _)
        }
        Tables {
            transitions: erased(&mut self.transitions),
            features: erased(&mut self.features),
            demonstrations: erased(&mut self.demonstrations),
            held_out: erased(&mut self.held_out),
            positions: erased(&mut self.positions),
            scales: erased(&mut self.scales),
            demand: erased(&mut self.demand),
            chances: self
                .chances
                .iter_mut()
                .map(|(name, table)| (name.clone(), table as _))
                .collect(),
            order: self.order.clone(),
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// One label or a list of them, where a whole number needs no quotes.
pub(crate) fn labels<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    use serde_json::Value;
    let label = |value| match value {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Number(number) => Ok(number.to_string()),
        other => Err(serde::de::Error::custom(format!("expected a label, found {other}"))),
    };
    match Value::deserialize(deserializer)? {
        Value::Array(values) => values.into_iter().map(label).collect(),
        one => Ok(vec![label(one)?]),
    }
}
