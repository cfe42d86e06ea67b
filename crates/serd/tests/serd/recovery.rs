use bench_env::World;
use serd::{
    Errors, Finding, Optimiser, Settings, Temperature,
    irl_grad::{self, Environment, Expert, Features, Status},
    mdp_core::{Backup, Demonstrations, Dynamics, OutcomeModels, Step},
};

use crate::{assert_near, features_of, fit, watch};

#[track_caller]
fn assert_recovers(world: &World, seen: &Demonstrations, settings: Settings) -> serd::Fit {
    let settings = Settings { temperature: Temperature::Fixed(world.temperature), ..settings };
    let fit = fit(world, &features_of(world), seen, &settings).unwrap();
    assert_eq!(fit.status, Status::Converged);
    let intervals = &fit.uncertainty.as_ref().unwrap().weights;
    for ((estimate, truth), interval) in
        fit.parameters.weights.iter().zip(world.weights().unwrap()).zip(intervals)
    {
        assert_near(*estimate, *truth, 3.5 * interval.unwrap().std_error);
    }
    fit
}

#[test]
fn the_truth_is_recovered_with_this_much_work() {
    let satellite = bench_env::satellite(12, 1).unwrap();
    let soft = World { backup: Backup::Soft, ..satellite.clone() };
    let cases = [
        ("satellite", satellite, Settings::default()),
        (
            "soft satellite, joint",
            soft.clone(),
            Settings { expert: Expert::boltzmann(Backup::Soft), ..Settings::default() },
        ),
        ("soft satellite, counted", soft, Settings::mdce()),
        ("city", bench_env::city(300, 20, 1).unwrap(), Settings::mdce()),
    ];
    let mut table = String::new();
    for (name, world, settings) in cases {
        let fit = assert_recovers(&world, &watch(&world, 200), settings);
        table += &format!(
            "{name}: weights {:.1?} in {} steps\n  {:?}\n",
            fit.parameters.weights, fit.iterations, fit.work
        );
    }
    insta::assert_snapshot!(table);
}

#[test]
fn weights_are_recovered_without_actions_and_from_routes_under_max() {
    let world = bench_env::satellite(12, 2).unwrap().with_known_dynamics();
    let blind = |episode: Vec<Step>| episode.into_iter().map(|step| Step { pair: None, ..step });
    assert_recovers(
        &world,
        &Demonstrations::from_episodes(world.episodes(200, 40, 1).unwrap().into_iter().map(blind)),
        Settings::default(),
    );

    let city = World { backup: Backup::Max, ..bench_env::city(200, 5, 2).unwrap() };
    assert_recovers(&city, &watch(&city, 300), Settings::default());
}

#[test]
fn algorithm_1_climbs_towards_the_same_maximum() {
    let world = bench_env::satellite(8, 1).unwrap();
    let (features, seen) = (features_of(&world), watch(&world, 20));
    let default = fit(&world, &features, &seen, &Settings::default()).unwrap();
    let paper = |max_iterations| Settings {
        optimiser: Optimiser::Paper { step_size: 2.0 },
        max_iterations,
        ..Settings::default()
    };
    let slow = fit(&world, &features, &seen, &paper(400)).unwrap();
    assert!(slow.objective <= default.objective + 1e-3);
    assert!(default.objective - slow.objective < 0.01 * (default.objective - slow.trace[0]));
    let cut_short = fit(&world, &features, &seen, &paper(3)).unwrap();
    assert_eq!((cut_short.status, cut_short.uncertainty), (Status::OutOfIterations, None));
}

#[test]
fn thousands_of_parameters_predict_fresh_choices() {
    let truth = bench_env::grid(14, 1).unwrap();
    let world =
        World { dynamics: Dynamics::Learned(OutcomeModels::per_pair(&truth.mdp)), ..truth.clone() };
    let features = Features::reward_per_state(&world.mdp);
    let settings = Settings { expert: Expert::boltzmann(Backup::Soft), ..Settings::default() };
    let fit = fit(&world, &features, &watch(&truth, 400), &settings).unwrap();
    assert_eq!(fit.status, Status::Converged);
    assert!(
        fit.findings
            .iter()
            .any(|finding| matches!(finding, Finding::TooManyForErrors { parameters: 1501.., .. }))
    );

    let fresh = Demonstrations::from_episodes(truth.episodes(200, 50, 8).unwrap());
    let environment =
        Environment { mdp: &world.mdp, dynamics: &world.dynamics, features: &features };
    let score = irl_grad::log_likelihood(environment, &settings.expert, &fit.parameters, &fresh)
        .unwrap()
        .choices;
    let policy = truth.policy(None).unwrap();
    let best: f64 =
        fresh.counts().map(|(step, count)| count * policy[step.pair.unwrap() as usize].ln()).sum();
    let uniform = fresh.choices() as f64 * 0.2f64.ln();
    assert!(score - uniform > 0.9 * (best - uniform), "{score}, between {uniform} and {best}");
}

#[test]
fn threads_change_nothing() {
    let world = bench_env::satellite(8, 3).unwrap();
    let settings = Settings { errors: Errors::Bootstrap { replicates: 40 }, ..Settings::default() };
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| fit(&world, &features_of(&world), &watch(&world, 20), &settings).unwrap())
    };
    assert_eq!(on(1), on(3));
}
