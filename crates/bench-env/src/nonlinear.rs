//! Worlds whose reward is not linear in the features, for Gaussian-process IRL.

use mdp_core::{Dynamics, Mdp, random_stream};
use rand::RngExt;

use crate::{
    Error, FeatureRows, FeatureTable, Reward, World,
    landscape::distance,
    lattice::{Lattice, stumbling},
    world::numbered,
};

const DISCOUNT: f64 = 0.9;

/// Three states with the feature 1, 2, 3, each leading to the other two. The middle one pays 1.
pub fn triangle() -> Result<World, Error> {
    complete_graph(vec![1.0, 2.0, 3.0], 1)
}

/// States that all lead to each other, with their index as the feature. State 0 pays 1.
pub fn clique(states: usize) -> Result<World, Error> {
    Error::check_size("number of states", states, 2..=1000)?;
    complete_graph((0..states).map(|state| state as f64).collect(), 0)
}

fn complete_graph(feature: Vec<f64>, paying: usize) -> Result<World, Error> {
    let states = feature.len();
    let others = |state| (0..states).filter(move |&next| next != state);
    let mut builder = Mdp::builder(DISCOUNT);
    for state in 0..states {
        builder.state(others(state).map(|next| [next]));
    }
    let mdp = builder.build()?;
    let dynamics = Dynamics::known(&mdp, vec![1.0; mdp.entries()])?;
    let features = FeatureTable::new(FeatureRows::States, ["index"], feature);
    let reward = Reward::ByRow((0..states).map(|state| f64::from(state == paying)).collect());
    Ok(World {
        action_of_pair: (0..states).flat_map(others).map(|next| next as u32).collect(),
        episode_length: 1,
        ..World::new(mdp, dynamics, numbered("to_", states), features, reward)
    })
}

/// How [`objectworld`] describes a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectFeatures {
    /// The distance to the nearest object with each outer and each inner colour.
    Distances,
    /// For each of those distances, whether it is below 1, below 2, and so on up to the grid's side.
    Indicators,
}

/// The objectworld of Levine, Popovic and Koltun (2011), on `size` by `size` cells.
///
/// A cell holds an object with probability 0.05, which has one of two outer and one of two inner
/// colours. Cells closer than 3 to outer colour 1 pay 5 if they are also closer than 2 to outer
/// colour 2, and -10 if not. Inner colours are distractors. A colour that no object has is `size`
/// times the square root of 2 away.
pub fn objectworld(size: usize, kind: ObjectFeatures, seed: u64) -> Result<World, Error> {
    const COLOURS: [&str; 4] = ["outer_1", "outer_2", "inner_1", "inner_2"];
    Error::check_size("side of the grid", size, 4..=128)?;
    let lattice = Lattice { size };
    let mut rng = random_stream(seed, 0);
    let mut objects: [Vec<[f64; 2]>; 4] = Default::default();
    for position in lattice.positions() {
        if rng.random_bool(0.05) {
            objects[usize::from(rng.random_bool(0.5))].push(position);
            objects[2 + usize::from(rng.random_bool(0.5))].push(position);
        }
    }
    let nearest = |from, objects: &Vec<[f64; 2]>| {
        let beyond_the_map = size as f64 * std::f64::consts::SQRT_2;
        objects.iter().map(|&object| distance(from, object)).fold(beyond_the_map, f64::min)
    };
    let distances: Vec<[f64; 4]> = (lattice.positions().into_iter())
        .map(|from| objects.each_ref().map(|objects| nearest(from, objects)))
        .collect();
    let rewards = distances.iter().map(|&[first, second, ..]| match (first < 3.0, second < 2.0) {
        (true, true) => 5.0,
        (true, false) => -10.0,
        (false, _) => 0.0,
    });
    let features = match kind {
        ObjectFeatures::Distances => {
            FeatureTable::new(FeatureRows::States, COLOURS, distances.concat())
        }
        ObjectFeatures::Indicators => {
            let name = |colour| (1..=size).map(move |limit| format!("{colour}_below_{limit}"));
            let below = |&away: &f64| (1..=size).map(move |limit| f64::from(away < limit as f64));
            let values = distances.as_flattened().iter().flat_map(below).collect();
            FeatureTable::new(FeatureRows::States, COLOURS.into_iter().flat_map(name), values)
        }
    };
    windy_world(lattice, features, rewards.collect())
}

/// Binaryworld, on `size` by `size` cells that are each blue with probability 0.5.
///
/// The features are the nine cells around and including a cell, and nothing off the map is blue.
/// Exactly four blue pay 5, and exactly five pay -5.
pub fn binaryworld(size: usize, seed: u64) -> Result<World, Error> {
    const AROUND: [&str; 9] = [
        "north_west",
        "north",
        "north_east",
        "west",
        "here",
        "east",
        "south_west",
        "south",
        "south_east",
    ];
    let lattice = Lattice::new(size)?;
    let mut rng = random_stream(seed, 0);
    let blue: Vec<bool> = (0..lattice.cells()).map(|_| rng.random_bool(0.5)).collect();
    let (mut values, mut rewards) = (Vec::new(), Vec::new());
    for cell in 0..lattice.cells() {
        let around = (0..9).map(|index| lattice.offset(cell, index % 3 - 1, index / 3 - 1));
        let bits = around.map(|neighbour| neighbour.is_some_and(|neighbour| blue[neighbour]));
        values.extend(bits.clone().map(f64::from));
        rewards.push(match bits.filter(|&bit| bit).count() {
            4 => 5.0,
            5 => -5.0,
            _ => 0.0,
        });
    }
    windy_world(lattice, FeatureTable::new(FeatureRows::States, AROUND, values), rewards)
}

fn windy_world(
    lattice: Lattice,
    features: FeatureTable,
    rewards: Vec<f64>,
) -> Result<World, Error> {
    let outcomes = |action| stumbling(action, 0.7);
    let world = lattice.world(DISCOUNT, outcomes, features, Reward::ByRow(rewards))?;
    Ok(World { episode_length: 8, ..world })
}
