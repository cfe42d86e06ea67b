//! The cases of `fixtures/cases`, whose answers were computed independently.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::{Sandbox, repository};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    /// A fixture that holds the files which the case does not list.
    folder: Option<String>,
    before: Vec<String>,
    run: String,
    status: i32,
    mentions: Vec<String>,
    tolerance: f64,
    output: Option<Value>,
    files: BTreeMap<String, String>,
}

fn agrees(wanted: &Value, found: &Value, tolerance: f64) -> bool {
    match (wanted, wanted.as_f64().zip(found.as_f64())) {
        (Value::Object(bounds), _)
            if bounds.contains_key("at_least") || bounds.contains_key("at_most") =>
        {
            let bound =
                |key: &str, otherwise| bounds.get(key).and_then(Value::as_f64).unwrap_or(otherwise);
            found.as_f64().is_some_and(|found| {
                (bound("at_least", found)..=bound("at_most", found)).contains(&found)
            })
        }
        (Value::Array(wanted), _) => found.as_array().is_some_and(|found| {
            wanted.len() == found.len()
                && wanted.iter().zip(found).all(|(a, b)| agrees(a, b, tolerance))
        }),
        (Value::Object(wanted), _) => {
            wanted.iter().all(|(key, value)| agrees(value, &found[key], tolerance))
        }
        (_, numbers) => numbers.is_some_and(|(wanted, found)| (wanted - found).abs() <= tolerance),
    }
}

fn check(file: &str) {
    let text = std::fs::read_to_string(repository().join("fixtures/cases").join(file)).unwrap();
    for case in &toml::from_str::<BTreeMap<String, Vec<Case>>>(&text).unwrap()["case"] {
        let sandbox = Sandbox::with(case.folder.as_deref().unwrap_or("garden"));
        for (name, content) in &case.files {
            sandbox.write(name, content);
        }
        for arguments in &case.before {
            sandbox.done(arguments);
        }
        let (run, name) = (sandbox.run(&format!("{} --json", case.run)), &case.name);
        assert_eq!(run.status, Some(case.status), "{name}: {}", run.err);
        assert!(case.mentions.iter().all(|word| run.err.contains(word)), "{name}: {}", run.err);
        if let Some(wanted) = &case.output {
            let found = serde_json::from_str(&run.out).unwrap();
            assert!(agrees(wanted, &found, case.tolerance), "{name}: {found}");
        }
    }
}

#[test]
fn input() {
    check("input.toml");
}

#[test]
fn records() {
    check("records.toml");
}

#[test]
fn routes() {
    check("routes.toml");
}

#[test]
fn identification() {
    check("identification.toml");
}

#[test]
fn estimates() {
    check("estimates.toml");
}
