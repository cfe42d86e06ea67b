//! Derived quantities, tests and profiles, for people and for programs.

use serde_json::{Value, json};

use super::{aligned, json::estimates, short, summary::IN_JSON};
use crate::{Inferences, Model, Profile, Test};

/// A p-value, to the digits that matter.
pub(super) fn p_value(chance: f64) -> String {
    if chance < 1e-4 { format!("{chance:.1e}") } else { format!("{chance:.4}") }
}

impl Test {
    /// The statistic, its degrees of freedom and its p-value.
    pub fn json(&self) -> Value {
        json!({
            "statistic": self.statistic,
            "degrees_of_freedom": self.degrees_of_freedom,
            "p_value": self.p_value,
        })
    }
}

impl Model {
    pub(super) fn inference_tables(&self) -> Vec<String> {
        let Inferences { derived, tests, profiles } = &self.inferences;
        let derived_rows = derived.iter().map(|(name, estimate)| (vec![&**name], *estimate));
        let test = |(name, test): &(String, Test)| {
            vec![
                name.clone(),
                format!("{:.3}", test.statistic),
                test.degrees_of_freedom.to_string(),
                p_value(test.p_value),
            ]
        };
        let end = |end: f64| if end.is_nan() { "unknown".into() } else { short(end) };
        let profile = |(name, profile): &(String, Profile)| {
            vec![name.clone(), end(profile.ends[0]), end(profile.ends[1])]
        };
        let test_header = ["Wald test", "statistic", "degrees of freedom", "p-value"];
        let tables = [
            (!derived.is_empty()).then(|| self.estimate_table(&["derived"], derived_rows)),
            (!tests.is_empty()).then(|| aligned(&test_header, 1, tests.iter().map(test), IN_JSON)),
            (!profiles.is_empty()).then(|| {
                aligned(&["profile", "95% from", "to"], 1, profiles.iter().map(profile), IN_JSON)
            }),
        ];
        tables.into_iter().flatten().collect()
    }

    pub(super) fn inference_json(&self) -> [(&'static str, Option<Value>); 4] {
        let Inferences { derived, tests, profiles } = &self.inferences;
        let p_values: Vec<_> = self
            .weights()
            .iter()
            .filter_map(|(name, weight)| Some((name, self.p_value(*weight)?)))
            .collect();
        let profile = |Profile { points, ends: [low, high] }: &Profile| {
            let (values, log_likelihoods): (Vec<f64>, Vec<f64>) = points.iter().copied().unzip();
            json!({ "low": low, "high": high, "values": values, "log_likelihood": log_likelihoods })
        };
        [
            ("p_values", (!p_values.is_empty()).then(|| p_values.into_iter().collect())),
            ("derived", (!derived.is_empty()).then(|| estimates(derived))),
            (
                "tests",
                (!tests.is_empty())
                    .then(|| tests.iter().map(|(name, test)| (name, test.json())).collect()),
            ),
            (
                "profiles",
                (!profiles.is_empty())
                    .then(|| profiles.iter().map(|(name, own)| (name, profile(own))).collect()),
            ),
        ]
    }
}
