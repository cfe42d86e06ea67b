use serd::{
    DynamicsFit, Finding, Prior, Settings, Temperature,
    irl_grad::{Error, Features, Status},
};

use crate::{assert_near, features_of, fit, watch};

#[test]
fn confounded_features_are_named_and_lose_their_intervals() {
    let world = bench_env::satellite(8, 1).unwrap().with_known_dynamics();
    let row = |state: usize| {
        let (grey, goal, wave) =
            (world.features.row(state)[0], world.features.row(state)[1], (state as f64).sin());
        [grey, goal, 2.0 - grey, wave, 7.0, 1000.0 * wave]
    };
    let features = Features::by_state(&world.mdp, 6, (0..64).flat_map(row).collect()).unwrap();
    for prior in [Prior::Default, Prior::None] {
        let fit =
            fit(&world, &features, &watch(&world, 50), &Settings { prior, ..Settings::mdce() })
                .unwrap();
        assert_eq!(fit.status, Status::Converged);
        let group = |features: &[usize], with_constant| Finding::Confounded {
            features: features.to_vec(),
            with_constant,
        };
        assert_eq!(fit.findings, [group(&[0, 2], true), group(&[3, 5], false), group(&[4], true)]);
        let has_interval: Vec<bool> =
            fit.uncertainty.unwrap().weights.iter().map(Option::is_some).collect();
        assert_eq!(has_interval, [false, true, false, false, false, false]);
    }
}

#[test]
fn a_change_of_unit_changes_only_that_weight() {
    let world = bench_env::satellite(8, 2).unwrap();
    let seen = watch(&world, 20);
    let table = world.features.values.chunks(2).flat_map(|row| [row[0] * 1e6, row[1]]).collect();
    let [plain, scaled] = [features_of(&world), Features::by_state(&world.mdp, 2, table).unwrap()]
        .map(|features| fit(&world, &features, &seen, &Settings::default()).unwrap());
    assert_near(scaled.parameters.weights[0] * 1e6, plain.parameters.weights[0], 1e-2);
    assert_near(scaled.parameters.weights[1], plain.parameters.weights[1], 1e-2);
    assert_near(scaled.objective, plain.objective, 1e-3);
}

#[test]
fn models_never_observed_are_named() {
    let world = bench_env::satellite(8, 1).unwrap();
    let seen = serd::mdp_core::Demonstrations::from_episodes(world.episodes(1, 3, 1).unwrap());
    let findings = fit(&world, &features_of(&world), &seen, &Settings::default()).unwrap().findings;
    assert!(
        findings.iter().any(
            |finding| matches!(finding, Finding::UnobservedModels(models) if models.len() >= 6)
        )
    );
}

#[test]
fn settings_without_a_meaning_are_refused() {
    let world = bench_env::satellite(8, 1).unwrap().with_known_dynamics();
    for settings in [
        Settings { temperature: Temperature::Learned { prior: None }, ..Settings::default() },
        Settings { temperature: Temperature::Fixed(0.0), ..Settings::default() },
        Settings { dynamics: DynamicsFit::OwnBeliefs, ..Settings::default() },
        Settings { fixed: vec![(2, 1.0)], ..Settings::default() },
    ] {
        assert!(matches!(
            fit(&world, &features_of(&world), &watch(&world, 2), &settings),
            Err(Error::Setting(_))
        ));
    }
}
