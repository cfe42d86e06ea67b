use std::ops::ControlFlow;

use bench_env::{FeatureRows, World};
use irl_baselines::reirl::{Fit, Settings, fit};
use irl_grad::{Environment, Error, Features, Status, UNWATCHED};
use mdp_core::{
    Backup, Demonstrations, Dynamics, Start, Step, Task, random_stream, simulate, solve,
};

fn features(world: &World) -> Features {
    let build = if world.features.rows == FeatureRows::States {
        Features::by_state
    } else {
        Features::by_pair
    };
    build(&world.mdp, world.features.columns(), world.features.values.clone()).unwrap()
}

fn fit_to(world: &World, episodes: Vec<Vec<Step>>) -> Result<Fit, Error> {
    let environment =
        Environment { mdp: &world.mdp, dynamics: &world.dynamics, features: &features(world) };
    fit(environment, &Demonstrations::from_episodes(episodes), &Settings::default(), UNWATCHED)
}

fn without_actions(mut episodes: Vec<Vec<Step>>) -> Vec<Vec<Step>> {
    episodes.iter_mut().flatten().for_each(|step| step.pair = None);
    episodes
}

fn assert_near(fit: &Fit, truth: &[f64], tolerance: f64) {
    assert_eq!(fit.status, Status::Converged);
    let weights = &fit.parameters.weights;
    assert!(
        weights.iter().zip(truth).all(|(found, truth)| (found - truth).abs() < tolerance),
        "{weights:?}"
    );
}

// With sure moves and no discount, REIRL's path distribution is that of the soft-optimal expert.
#[test]
fn it_recovers_the_weights_of_trips_with_or_without_actions() {
    let world = bench_env::city(100, 6, 1).unwrap();
    let trips = world.episodes(3000, world.episode_length, 1).unwrap();
    let recorded = fit_to(&world, trips.clone()).unwrap();
    assert_near(&recorded, world.weights().unwrap(), 0.2);
    assert_near(
        &fit_to(&world, without_actions(trips)).unwrap(),
        &recorded.parameters.weights,
        1e-6,
    );
}

#[test]
fn it_recovers_the_weights_under_a_horizon() {
    let (world, truth) = (bench_env::city(100, 1, 2).unwrap(), [-1.0, 0.0, 0.5, -1.5]);
    let mdp = world.mdp.unroll(5).unwrap();
    let features = features(&world).unroll(&world.mdp, 5);
    let certain = vec![1.0; mdp.entries()];
    let policy =
        solve(&mdp, &Task::new(&certain, &features.rewards(&truth), Backup::Soft)).unwrap().weights;
    let play = |episode: u64| {
        let start = Start { goal: None, state: episode as u32 % 4 * 20 };
        simulate(&mdp, &certain, &policy, start, &mut random_stream(5, episode)).collect::<Vec<_>>()
    };
    let demonstrations = Demonstrations::from_episodes((0..2000).map(play));
    let dynamics = Dynamics::known(&mdp, certain).unwrap();
    let environment = Environment { mdp: &mdp, dynamics: &dynamics, features: &features };
    let settings = Settings { samples: 10_000, ..Settings::default() };
    assert_near(&fit(environment, &demonstrations, &settings, UNWATCHED).unwrap(), &truth, 0.25);
}

#[test]
fn the_result_is_the_same_on_any_number_of_threads() {
    let world = bench_env::city(100, 6, 1).unwrap();
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| fit_to(&world, world.episodes(50, 100, 1).unwrap()).unwrap())
    };
    assert_eq!(on(1), on(3));
}

#[test]
fn a_cancelled_fit_says_so() {
    let world = bench_env::satellite(8, 0).unwrap();
    let environment =
        Environment { mdp: &world.mdp, dynamics: &world.dynamics, features: &features(&world) };
    let demonstrations = world.demonstrations(5, 20, 0).unwrap();
    let cancelled =
        fit(environment, &demonstrations, &Settings::default(), &|_| ControlFlow::Break(()))
            .unwrap();
    assert_eq!((cancelled.status, cancelled.iterations), (Status::Cancelled, 1));
}

#[test]
fn data_without_feature_counts_is_refused_by_name() {
    let refusal = |world: &World, episodes| fit_to(world, episodes).unwrap_err().to_string();
    let (grid, buses) = (bench_env::satellite(8, 0).unwrap(), bench_env::bus_chain(20).unwrap());
    let rows = grid.episodes(40, 1, 0).unwrap();
    assert!(refusal(&grid, rows.clone()).contains("single step"));
    assert!(refusal(&grid, vec![rows.concat()]).contains("do not follow"));
    assert!(
        refusal(&grid, without_actions(grid.episodes(4, 9, 0).unwrap()))
            .contains("without recorded actions")
    );
    assert!(
        refusal(&buses, without_actions(buses.episodes(4, 9, 0).unwrap()))
            .contains("which features")
    );
}
