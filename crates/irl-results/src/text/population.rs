//! A model's types, as text and as JSON.

use serde_json::{Value, json};

use super::{aligned, json::estimate, short, summary::IN_JSON};
use crate::{Estimate, Model, Population};

/// With more weights than this, the types stand side by side, without their intervals.
const MOST_WITH_INTERVALS: usize = 16;

impl Population {
    /// The keys that a model of these types adds to its JSON.
    pub(super) fn details(&self, model: &Model) -> Vec<(&'static str, Value)> {
        let count = self.types.len();
        let of_type = |number: usize| {
            let own = &self.types[number];
            let alone = Model { spread: None, ..model.clone() }.of_type(number)?;
            let weights = alone.weights().iter().map(|(name, weight)| (name, estimate(*weight)));
            let mut object =
                json!({ "share": estimate(own.share), "weights": Value::from_iter(weights) });
            let effects = self
                .covariates
                .iter()
                .zip(&own.effects)
                .map(|((name, _), &own)| (name, estimate(own)));
            let optional = [
                ("temperature", own.temperature.map(estimate)),
                ("discount", own.discount.map(estimate)),
                ("first_share", (!self.has_plain_shares()).then(|| estimate(own.first_share))),
                ("share_effects", (!own.effects.is_empty()).then(|| Value::from_iter(effects))),
                ("dwell", self.dwell(number).map(Value::from)),
            ];
            optional
                .into_iter()
                .for_each(|(key, value)| value.into_iter().for_each(|value| object[key] = value));
            Some(object)
        };
        let mut all = vec![("types", (0..count).filter_map(of_type).collect())];
        if !self.covariates.is_empty() {
            all.push(("covariate_means", self.covariates.iter().cloned().collect()));
        }
        if !self.switching.is_empty() {
            let rows = self
                .types
                .iter()
                .map(|own| Value::from_iter(own.switches.iter().copied().map(estimate)));
            all.push(("switching", rows.collect()));
        }
        if !self.switching_by_state.is_empty() {
            let matrices = self.switching_by_state.iter();
            all.push((
                "switching_by_state",
                matrices.map(|(state, own)| (state, Value::from_iter(own.chunks(count)))).collect(),
            ));
        }
        all
    }

    pub(super) fn summary(&self, model: &Model) -> Vec<String> {
        let numbers = Vec::from_iter((1..=self.types.len()).map(|number| number.to_string()));
        let table = |heading: &str, rows_of: &dyn Fn(usize) -> Vec<(String, Estimate)>| {
            let all = Vec::from_iter((0..numbers.len()).map(rows_of));
            let rows = all.iter().zip(&numbers).flat_map(|(rows, number)| {
                rows.iter().map(move |(name, estimate)| (vec![&**number, name], *estimate))
            });
            all.iter()
                .any(|rows| !rows.is_empty())
                .then(|| model.estimate_table(&["type", heading], rows))
        };
        let is_wide = self.features.len() > MOST_WITH_INTERVALS;
        let behaviour = |number| {
            let all = self.behaviour(number).into_iter().skip(if is_wide {
                self.features.len()
            } else {
                0
            });
            all.map(|(parameter, estimate)| (model.name_of(&parameter), estimate)).collect()
        };
        let mut sections = Vec::from_iter(is_wide.then(|| self.side_by_side(model)));
        sections.extend(table("own", &behaviour));
        sections.extend(table("chance", &|number| self.chances(number)));
        if let Some(dwells) =
            (0..numbers.len()).map(|number| self.dwell(number)).collect::<Option<Vec<_>>>()
        {
            let dwells =
                Vec::from_iter(dwells.iter().map(|steps| format!("{steps:.1}"))).join(", ");
            let averaged = if self.switching_by_state.is_empty() {
                ""
            } else {
                "; the chances of switching are averaged over states"
            };
            sections.push(format!("the types last {dwells} steps on average{averaged}\n"));
        }
        sections
    }

    fn side_by_side(&self, model: &Model) -> String {
        let heading = if model.record.is_centred { "reward, less the mean" } else { "weight" };
        let types = Vec::from_iter((1..=self.types.len()).map(|number| format!("type {number}")));
        let header = Vec::from_iter([heading].into_iter().chain(types.iter().map(String::as_str)));
        let row = |(index, (name, _)): (usize, &(String, usize))| {
            [name.clone()]
                .into_iter()
                .chain(self.types.iter().map(|own| short(own.weights[index].value)))
                .collect()
        };
        aligned(&header, 1, self.features.iter().enumerate().map(row), IN_JSON)
    }
}
