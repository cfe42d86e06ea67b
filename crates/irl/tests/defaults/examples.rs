//! One problem for each way in which a default could mislead, with its closed form.

use irl::{
    Column, Definition, Errors, Failure, FitOptions, Frame, Keep, Model, Problem, Tables,
    UNWATCHED, Warning,
};
use mdp_core::random_stream;
use rand::RngExt;
use serde_json::{Value, json};

fn indices(values: impl IntoIterator<Item = usize>) -> Column {
    Column::Indices(values.into_iter().map(|value| value as u32).collect())
}

fn fit(problem: &Problem, options: Value) -> Model {
    irl::fit(problem, &serde_json::from_value::<FitOptions>(options).unwrap(), UNWATCHED).unwrap()
}

/// A logit: one state, in which action `i` was taken `counts[i]` times. Features are by column.
fn logit(counts: &[usize], features: &[Vec<f64>]) -> Problem {
    let (actions, rows) = (counts.len(), counts.iter().sum::<usize>());
    let keyed = |name| {
        Frame::new(name)
            .with("state", indices(vec![0; actions]))
            .with("action", indices(0..actions))
    };
    let with_feature = |table: Frame, (at, values): (usize, &Vec<f64>)| {
        table.with(&format!("f{at}"), Column::Numbers(values.clone()))
    };
    let taken = counts.iter().enumerate().flat_map(|(action, &count)| vec![action; count]);
    let demonstrations = Frame::new("demonstrations")
        .with("episode", indices(0..rows))
        .with("state", indices(vec![0; rows]))
        .with("action", indices(taken));
    let tables = Tables {
        transitions: Some(keyed("transitions").with("next_state", indices(vec![0; actions]))),
        features: Some(features.iter().enumerate().fold(keyed("features"), with_feature)),
        demonstrations: Some(demonstrations),
        ..Tables::default()
    };
    Problem::new(Definition::new(0.0), tables, Keep::Episodes).unwrap()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}

#[test]
fn a_code_on_an_option_that_no_one_chose_moves_nothing() {
    let (estimate, std_error) = (-3f64.ln(), (1.0 / 300.0 + 1.0 / 100.0f64).sqrt());
    for code in [40.0, 999.0, 1e6, 1e12] {
        for prior in ["default", "none"] {
            let model =
                fit(&logit(&[300, 100, 0], &[vec![0.0, 1.0, code]]), json!({ "prior": prior }));
            let weight = model.weight("f0").unwrap();
            assert_eq!((model.converged(), &model.record.warnings[..]), (true, &[][..]), "{code}");
            assert_near(weight.value, estimate, 0.05 * std_error);
            assert_near(weight.interval.unwrap().std_error, std_error, 0.01 * std_error);
        }
    }
}

#[test]
fn a_polynomial_in_the_year_is_not_shrunk() {
    let (counts, years) = ([50, 200, 80, 20], [2000.0, 2005.0, 2010.0, 2015.0f64]);
    let powers = [1, 2].map(|power| years.map(|year| year.powi(power)).to_vec());
    let problem = logit(&counts, &powers);
    let [default, free] = ["default", "none"].map(|prior| fit(&problem, json!({ "prior": prior })));
    assert!(default.converged() && default.record.warnings.is_empty());
    assert_near(default.record.log_likelihood.choices, free.record.log_likelihood.choices, 0.01);
}

#[test]
fn twins_are_named_beside_a_weight_that_runs_away() {
    let model = fit(
        &logit(&[30, 10, 0], &[vec![1.0, 2.0, 0.0], vec![1.0, 2.0, 0.0], vec![0.0, 0.0, 1.0]]),
        json!({}),
    );
    let twins =
        Warning::Confounded { features: vec!["f0".into(), "f1".into()], with_constant: false };
    let is_runaway = |warning: &Warning| matches!(warning, Warning::WeightsRunAway(found) if found.falling == ["f2"]);
    assert!(model.record.warnings.contains(&twins) && model.record.warnings.iter().any(is_runaway));
    assert!(model.converged() && model.weight("f2").unwrap().value > -20.0);
}

#[test]
fn a_stated_prior_is_in_the_weights_own_units() {
    // At the mode, 10 (3 - 4 p) = (w - 0.5) / 0.1^2, where p is the logistic of 10 w.
    let model =
        fit(&logit(&[1, 3], &[vec![0.0, 10.0]]), json!({ "weight_prior": { "f0": [0.5, 0.1] } }));
    let weight = model.weight("f0").unwrap().value;
    assert_near(10.0 * (3.0 - 4.0 / (1.0 + (-10.0 * weight).exp())), (weight - 0.5) / 0.01, 0.01);
    for bad in [json!([0, 0]), json!({ "f9": [0, 1] }), json!(["0,1", "0,2"])] {
        let options = serde_json::from_value(json!({ "weight_prior": bad })).unwrap();
        assert!(irl::fit(&logit(&[1, 3], &[vec![0.0, 10.0]]), &options, UNWATCHED).is_err());
    }
}

#[test]
fn correlated_features_converge_past_the_limit_of_standard_errors() {
    const FEATURES: usize = 1_501;
    let mut rng = random_stream(1, 0);
    let counts: Vec<usize> = (0..60).map(|_| rng.random_range(5..50)).collect();
    let bump = |at: usize| {
        (0..60)
            .map(|action| (-(f64::from(action) - at as f64 / 25.0).powi(2) / 8.0).exp())
            .collect()
    };
    let model = fit(&logit(&counts, &(0..FEATURES).map(bump).collect::<Vec<_>>()), json!({}));
    assert!(model.converged() && model.record.iterations < 100, "{:?}", model.record.failure);
}

/// A ring, in which each state has `reach` declared successors and uses the first two.
fn ring(states: usize, reach: usize, steps: usize, with_features: bool) -> Problem {
    let links = || {
        (0..states).flat_map(|state| {
            [0, 1]
                .into_iter()
                .flat_map(move |action| (0..reach).map(move |jump| (state, action, jump)))
        })
    };
    let transitions = Frame::new("transitions")
        .with("state", indices(links().map(|link| link.0)))
        .with("action", indices(links().map(|link| link.1)))
        .with(
            "next_state",
            indices(links().map(|(state, action, jump)| (state + 2 * action + jump) % states)),
        );
    let mut rng = random_stream(2, 0);
    let rows: Vec<_> = (0..steps)
        .map(|step| (step % states, usize::from(rng.random_bool(0.4)), rng.random_range(0..2)))
        .collect();
    let demonstrations = Frame::new("demonstrations")
        .with("episode", indices(0..steps))
        .with("state", indices(rows.iter().map(|row| row.0)))
        .with("action", indices(rows.iter().map(|row| row.1)))
        .with(
            "next_state",
            indices(rows.iter().map(|(state, action, jump)| (state + 2 * action + jump) % states)),
        );
    let heights = Column::Numbers((0..states).map(|state| (state as f64).sin()).collect());
    let features = with_features
        .then(|| Frame::new("features").with("state", indices(0..states)).with("height", heights));
    let tables = Tables {
        transitions: Some(transitions),
        features,
        demonstrations: Some(demonstrations),
        ..Tables::default()
    };
    Problem::new(Definition::new(0.5), tables, Keep::Episodes).unwrap()
}

#[test]
fn successors_that_never_occur_get_little_probability() {
    let model = fit(&ring(30, 25, 2_400, true), json!({ "method": "mdce", "errors": "none" }));
    let unused = |own: &irl::OutcomeModel| {
        let mut chances: Vec<f64> = own.outcomes.iter().map(|(_, chance)| chance.value).collect();
        chances.sort_by(f64::total_cmp);
        chances[..23].iter().sum::<f64>()
    };
    // One pseudo-count each would give them 23 in 65.
    assert!(model.dynamics.iter().map(unused).sum::<f64>() / 60.0 < 0.06);
}

#[test]
fn an_outcome_that_was_never_seen_may_still_happen() {
    for errors in [Errors::Information, Errors::OuterProduct, Errors::Sandwich, Errors::Bootstrap] {
        for (method, prior) in [("mdce", "none"), ("serd", "none"), ("mdce", "default")] {
            let options = json!({ "method": method, "prior": prior, "errors": errors });
            let model = fit(&ring(5, 3, 100, true), options.clone());
            for (_, chance) in model.dynamics.iter().flat_map(|own| &own.outcomes) {
                assert!(chance.interval.unwrap().high > 0.15, "{options}: {chance:?}");
            }
        }
    }
}

#[test]
fn a_reward_per_state_is_measured_from_its_mean() {
    for prior in ["default", "none"] {
        let model = fit(&ring(7, 2, 7_000, false), json!({ "method": "mdce", "prior": prior }));
        assert!(model.record.is_centred);
        assert_near(model.weights().iter().map(|(_, weight)| weight.value).sum(), 0.0, 1e-9);
        assert!(model.weights().iter().all(|(_, weight)| weight.interval.unwrap().std_error < 1.0));
        assert_eq!(model.record.free_parameters, Some(6 + 14));
    }
}

#[test]
fn a_fit_that_is_worse_than_chance_has_not_converged() {
    // The soft backup prefers the action that leads to more choices, and no feature can undo that.
    let links = [(0, 0, 0), (0, 1, 1)].into_iter().chain((0..40).map(|action| (1, action, 0)));
    let transitions = Frame::new("transitions")
        .with("state", indices(links.clone().map(|link| link.0)))
        .with("action", indices(links.clone().map(|link| link.1)))
        .with("next_state", indices(links.map(|link| link.2)));
    let features = Frame::new("features")
        .with("state", indices([0, 1]))
        .with("same", Column::Numbers(vec![1.0; 2]));
    let demonstrations = Frame::new("demonstrations")
        .with("episode", indices(0..200))
        .with("state", indices([0; 200]))
        .with("action", indices((0..200).map(|row| row % 2)));
    let tables = Tables {
        transitions: Some(transitions),
        features: Some(features),
        demonstrations: Some(demonstrations),
        ..Tables::default()
    };
    let model = fit(&Problem::new(Definition::new(0.9), tables, Keep::Counts).unwrap(), json!({}));
    assert_eq!(model.record.failure, Some(Failure::WorseThanUniform));
}
