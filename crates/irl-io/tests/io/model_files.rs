//! Model files of every format open whole, and those of later versions open or say why not.

use std::path::{Path, PathBuf};

use irl::{Backup, Estimate, Failure, Method, Model, Spelling, Warning};
use irl_io::{load_model, model_from_bytes, model_to_bytes};
use serde_json::Value;

fn saved(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/models").join(name)
}

/// A model with something in every part.
fn full_model() -> Model {
    let mut model = load_model(saved("full-v2.irl")).unwrap();
    model.parameters.push(("patience".into(), Estimate::bare(0.25)));
    model.record.failure = Some(Failure::TemperatureRunsAway);
    model.record.choices = 2.5;
    model.record.log_likelihood.transitions = f64::NEG_INFINITY;
    model
}

/// The bytes of a file, changed and with their checksum made right again.
fn edited(bytes: &[u8], edit: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = bytes[..bytes.len() - 4].to_vec();
    edit(&mut bytes);
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn respelt(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
    edited(bytes, |bytes| bytes[at..at + old.len()].copy_from_slice(new))
}

/// Whether all that was printed is still there. Later versions may add to it.
fn holds(found: &Value, printed: &Value) -> bool {
    match printed {
        Value::Object(fields) => fields.iter().all(|(key, value)| holds(&found[key], value)),
        _ => found == printed,
    }
}

#[test]
fn a_saved_model_holds_all_that_its_fit_printed() {
    for name in ["full-v1", "process-v1", "full-v2", "process-v2"] {
        let model = load_model(saved(&format!("{name}.irl"))).unwrap();
        let printed = std::fs::read(saved(&format!("{name}.json"))).unwrap();
        let mut printed: Value = serde_json::from_slice(&printed).unwrap();
        let fields = printed.as_object_mut().unwrap();
        fields.remove("seconds");
        if name.ends_with("v2") {
            // These are values, whose words may have changed since.
            let count = fields.remove("warnings").unwrap().as_array().unwrap().len();
            let is_typed = |warning: &&Warning| !matches!(warning, Warning::Worded(_));
            assert_eq!(model.record.warnings.iter().filter(is_typed).count(), count, "{name}");
        }
        let found = model.json_spelt(Spelling::Flags);
        assert!(holds(&found, &printed), "{name}: {found}");
        assert!(!model.record.warnings.is_empty() && !model.record.trace.is_empty(), "{name}");
    }
}

#[test]
fn format_1_keeps_its_backup_and_survives_format_2() {
    let serd = load_model(saved("serd-v1.irl")).unwrap();
    assert_eq!((serd.method, serd.backup), (Method::Serd, Backup::Max));
    for name in ["serd", "mdce", "reirl", "gpirl", "full", "process"] {
        let model = load_model(saved(&format!("{name}-v1.irl"))).unwrap();
        assert_eq!(model_from_bytes(&model_to_bytes(&model).unwrap()), Ok(model), "{name}");
    }
}

#[test]
fn a_model_that_is_cut_altered_or_newer_is_refused() {
    let model = full_model();
    let bytes = model_to_bytes(&model).unwrap();
    assert_eq!(model_from_bytes(&bytes), Ok(model));
    for position in 0..bytes.len() {
        let mut altered = bytes.clone();
        altered[position] ^= 1;
        assert!(
            model_from_bytes(&altered).is_err() && model_from_bytes(&bytes[..position]).is_err()
        );
    }
    let newer = edited(&bytes, |bytes| bytes[8] += 1);
    assert!(model_from_bytes(&newer).unwrap_err().to_string().contains("newer"));
}

#[test]
fn an_unknown_section_is_skipped_unless_it_changes_predictions() {
    let model = full_model();
    let bytes = model_to_bytes(&model).unwrap();
    let with_section = |name: &str, predictive: bool| {
        model_from_bytes(&edited(&bytes, |bytes| {
            bytes[12] += 1;
            bytes.push(name.len() as u8);
            bytes.extend(name.bytes().chain([predictive.into(), 3, 7, 7, 7]));
        }))
    };
    assert_eq!(with_section("gossip", false), Ok(model));
    let refusal = with_section("moods", true).unwrap_err().to_string();
    assert!(refusal.contains("\"moods\"") && refusal.contains("newer"), "{refusal}");
    assert!(with_section("trace", false).unwrap_err().to_string().contains("altered"));
    let refusal = model_from_bytes(&respelt(&bytes, b"soft", b"mild")).unwrap_err().to_string();
    assert!(refusal.contains("backup \"mild\""), "{refusal}");
}

#[test]
fn an_unknown_finding_keeps_its_words() {
    let model = full_model();
    let bytes = respelt(&model_to_bytes(&model).unwrap(), b"Confounded", b"Bewildered");
    let bytes = respelt(&bytes, b"TemperatureRuns", b"TemperatureHops");
    let (before, after) = (model.record, model_from_bytes(&bytes).unwrap().record);
    assert!(after.warnings.iter().any(|warning| matches!(warning, Warning::Worded(_))));
    let words = |warnings: &[Warning]| Vec::from_iter(warnings.iter().map(Warning::to_string));
    assert_eq!(words(&after.warnings), words(&before.warnings));
    assert_eq!(after.failure, before.failure.map(|cause| Failure::Worded(cause.to_string())));
}

#[test]
fn a_claim_of_any_length_at_any_place_is_survived() {
    // How a length of 2^62 is written. Reserving that much would abort.
    let claim = [253, 0, 0, 0, 0, 0, 0, 0, 64];
    for name in ["full-v1", "process-v1", "full-v2", "process-v2"] {
        let bytes = std::fs::read(saved(&format!("{name}.irl"))).unwrap();
        let is_refused = |&at: &usize| {
            let bytes = edited(&bytes, |bytes| bytes[at..at + claim.len()].copy_from_slice(&claim));
            model_from_bytes(&bytes).is_err()
        };
        assert!((12..bytes.len() - 4 - claim.len()).filter(is_refused).count() > 50, "{name}");
    }
}
