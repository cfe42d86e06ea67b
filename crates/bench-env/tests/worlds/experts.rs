use std::collections::HashSet;

use bench_env::*;
use mdp_core::{Chain, Demonstrations};

use crate::definitions::small;

#[test]
fn the_triangle_has_its_known_values() {
    let values = triangle().unwrap().solve(None).unwrap().values;
    for (value, expected) in values.iter().zip([10.3344528456, 10.9941547416, 10.3344528456]) {
        assert!((value - expected).abs() < 1e-5);
    }
}

#[test]
fn episodes_are_possible_and_more_of_them_extend_fewer() {
    for entry in CATALOGUE {
        let world = small(entry.name);
        let episodes = world.episodes(30, world.episode_length, 1).unwrap();
        assert_eq!(episodes[..7], world.episodes(7, world.episode_length, 1).unwrap());
        let demonstrations = Demonstrations::from_episodes(episodes);
        demonstrations.check(&world.mdp).unwrap();
        assert_eq!(demonstrations.episode_count(), 30);
    }
}

#[test]
fn every_trip_through_the_city_arrives() {
    let world = city(600, 20, 4).unwrap();
    for (trip, steps) in world.episodes(50, world.episode_length, 2).unwrap().iter().enumerate() {
        assert_eq!(steps.last().unwrap().next, Some(world.goals[trip % 20]));
    }
}

#[test]
fn shuffling_only_renames_states() {
    for entry in CATALOGUE {
        let world = small(entry.name);
        let shuffled = world.shuffled(9).unwrap();
        let from_starts = |world: &World| {
            let values = world.solve(world.goals.first().copied()).unwrap().values;
            world.starts.iter().map(|&start| values[start as usize]).collect::<Vec<_>>()
        };
        for (before, after) in from_starts(&world).iter().zip(from_starts(&shuffled)) {
            assert!((before - after).abs() < 1e-5, "{}", entry.name);
        }
        assert!(world.mdp != shuffled.mdp || ["triangle", "clique", "dense"].contains(&entry.name));
    }
}

#[test]
fn the_expected_value_difference_has_its_closed_form_on_the_triangle() {
    // The best policy is in the middle state every other step. One that shuns it earns only from
    // starting there, so it loses gamma / (1 - gamma^2) from either side and gamma^2 / (1 - gamma^2) from the middle.
    let world = triangle().unwrap();
    let lost = world.expected_value_difference(&world.by_pair(&[0.0, -1.0, 0.0])).unwrap();
    assert!((lost - (2.0 * 0.9 + 0.81) / (3.0 * 0.19)).abs() < 1e-5);
}

#[test]
fn the_best_route_cuts_through_the_forest_from_some_starts_and_not_from_others() {
    for seed in 0..10 {
        let landscape = Landscape::generate(32, seed).unwrap();
        let world = satellite_on(&landscape).unwrap();
        let policy = &world.solve(None).unwrap().weights;
        let chain = Chain { mdp: &world.mdp, probabilities: &world.probabilities(), policy };
        let steps_in_forest = |start: usize| {
            let from: Vec<f64> = (0..32 * 32).map(|cell| f64::from(cell == start)).collect();
            let visits = chain.occupancy(&from).unwrap();
            assert!(visits[landscape.goal()] > 20.0, "seed {seed}: the goal is not worth the trip");
            visits.iter().zip(landscape.forest()).map(|(n, &dark)| n * f64::from(dark)).sum()
        };
        let steps: Vec<f64> = landscape.starts().into_iter().map(steps_in_forest).collect();
        // A detour also slips into the forest now and then, and may cross a copse.
        let most = steps.iter().copied().fold(0.0, f64::max);
        assert!(most > 8.0, "seed {seed}: no short cut in {steps:?}");
        assert!(
            steps.iter().any(|&steps| steps < most / 2.0),
            "seed {seed}: no detour in {steps:?}"
        );
    }
}

#[test]
fn on_a_large_map_episodes_still_meet_the_goal_and_every_outcome_model() {
    let landscape = Landscape::generate(160, 0).unwrap();
    let world = satellite_on(&landscape).unwrap();
    let steps = world.episodes(100, world.episode_length, 0).unwrap().concat();
    assert!(steps.iter().any(|step| step.state as usize == landscape.goal()));
    let models = world.dynamics.models().unwrap();
    let seen: HashSet<_> =
        steps.iter().map(|step| models.model_of(step.pair.unwrap() as usize)).collect();
    assert_eq!(seen.len(), 9);
}
