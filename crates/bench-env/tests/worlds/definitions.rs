use std::collections::HashSet;

use bench_env::*;
use mdp_core::Dynamics;

/// A size at which the named world is quick to build and solve.
pub fn small(name: &str) -> World {
    let size = match name {
        "triangle" => 3,
        "city" => 200,
        _ => 12,
    };
    by_name(name, Some(size), 3).unwrap()
}

#[test]
fn every_world_is_consistent_and_repeatable() {
    for entry in CATALOGUE {
        let world = small(entry.name);
        let mdp = &world.mdp;
        assert_eq!(world, small(entry.name));
        Dynamics::known(mdp, world.probabilities().into_owned()).unwrap();
        assert_eq!(world.rewards().len(), mdp.pairs());
        assert!([0, mdp.states()].contains(&world.positions.len()));
        let models = world.dynamics.models();
        assert_eq!(world.model_names.len(), models.map_or(0, |models| models.models()));
        assert_eq!(world.outcome_names.len(), world.outcome_probabilities.len());
        for state in 0..mdp.states() {
            let labels = &world.action_of_pair[mdp.pairs_of(state)];
            let names: HashSet<_> =
                labels.iter().map(|&a| &world.action_names[a as usize]).collect();
            assert_eq!(names.len(), labels.len(), "{} repeats an action label", entry.name);
        }
    }
}

#[test]
fn bad_requests_are_refused_with_the_cure() {
    let message = |name, size| by_name(name, size, 0).unwrap_err().to_string();
    assert!(message("satelite", None).contains("choose from satellite, city"));
    assert_eq!(
        message("satellite", Some(1025)),
        "the side of the grid is 1025; it must be from 4 to 1024"
    );
    for entry in CATALOGUE {
        assert!(by_name(entry.name, Some(0), 0).is_err());
        assert!(by_name(entry.name, Some(usize::MAX), 0).is_err());
    }
    assert_eq!(Landscape::from_grey(4, vec![0.5; 16]), Err(Error::Grey));
}

#[test]
fn the_satellite_grid_has_the_papers_dynamics() {
    let world = satellite(16, 0).unwrap();
    let model = |name: &str| {
        let index = world.model_names.iter().position(|model| model == name).unwrap();
        world.outcome_probabilities[5 * index..][..5]
            .iter()
            .map(|p| (p * 1e3).round() as u32)
            .collect::<Vec<_>>()
    };
    assert_eq!(model("open_east"), [100, 800, 100, 0, 0]);
    assert_eq!(model("forest_south"), [175, 175, 300, 175, 175]);
    assert_eq!(model("stay"), [0, 0, 0, 0, 1000]);
    assert_eq!(world.mdp.successors_of(0), [0, 1, 16, 0, 0]);
}

#[test]
fn a_grey_map_is_scaled_and_split_between_its_two_shades() {
    let grey = (0..16).map(|cell| if cell < 4 { 120.0 } else { 180.0 } + f64::from(cell));
    let landscape = Landscape::from_grey(4, grey.collect()).unwrap();
    assert_eq!((landscape.grey()[0], landscape.grey()[15]), (0.0, 1.0));
    assert!((0..16).all(|cell| landscape.forest()[cell] == (cell < 4)));
    assert!(!landscape.forest()[landscape.goal()]);
}

#[test]
fn a_city_has_about_the_links_asked_for() {
    for links in [7500, 100_000] {
        let states = city(links, 10, 1).unwrap().mdp.states();
        assert!((states as f64 / links as f64 - 1.0).abs() < 0.03, "{states} links");
    }
}

#[test]
fn both_kinds_of_object_features_determine_the_reward() {
    let distances = objectworld(16, ObjectFeatures::Distances, 2).unwrap();
    let indicators = objectworld(16, ObjectFeatures::Indicators, 2).unwrap();
    let column = |name| indicators.features.names.iter().position(|other| other == name).unwrap();
    let (first, second) = (column("outer_1_below_3"), column("outer_2_below_2"));
    let rewards = distances.row_rewards();
    for (state, reward) in rewards.iter().enumerate() {
        let row = indicators.features.row(state);
        assert_eq!(*reward, row[first] * (15.0 * row[second] - 10.0));
    }
    assert!([5.0, -10.0, 0.0].iter().all(|value| rewards.contains(value)));
}

#[test]
fn a_maze_is_a_tree() {
    let world = maze(10, 5).unwrap();
    let mut passages = HashSet::new();
    for pair in 0..world.mdp.pairs() {
        let state = world.mdp.state_of(pair) as u32;
        passages.extend(world.mdp.successors_of(pair).iter().map(|&next| (state, next)));
    }
    assert_eq!(passages.iter().filter(|(from, to)| from < to).count(), 99);
}
