//! Worlds that each stress a solver or an estimator in a different way.

use std::f64::consts::TAU;

use mdp_core::{Dynamics, Mdp, OutcomeModels, random_stream};
use rand::{
    Rng, RngExt,
    seq::{IndexedRandom, index},
};
use rand_distr::{Exp1, StandardNormal};

use crate::{
    Error, FeatureRows, FeatureTable, Reward, World,
    lattice::{Lattice, STAY, moving_world, veering},
    world::{labels, numbered},
};

const DISCOUNT: f64 = 0.99;
const MOVE_SUCCESS: f64 = 0.8;
/// What a grid's goal pays, and the range of its smooth field.
const GRID_REWARD: f64 = 6.0;

/// A slippery grid of `size` by `size` cells with eight smooth features and a goal.
///
/// The smooth part of the reward spans a range of 6, and the goal adds 6.
pub fn grid(size: usize, seed: u64) -> Result<World, Error> {
    smooth_grid(Lattice::new(size)?, 8, seed)
}

/// The [`grid`] with 1,000 features, the goal among them, most of which vary over a few cells.
pub fn many_features(size: usize, seed: u64) -> Result<World, Error> {
    Error::check_size("side of the grid", size, 4..=256)?;
    smooth_grid(Lattice { size }, 999, seed)
}

fn smooth_grid(lattice: Lattice, waves: usize, seed: u64) -> Result<World, Error> {
    let mut rng = random_stream(seed, 0);
    // More waves need higher frequencies, or they would be all but linearly dependent.
    let highest = (waves as f64).sqrt();
    let shapes: Vec<[f64; 3]> = (0..waves)
        .map(|_| [highest, highest, 0.5].map(|limit| TAU * rng.random_range(-limit..limit)))
        .collect();
    let goal = rng.random_range(0..lattice.cells());
    let mut values = Vec::with_capacity(lattice.cells() * (waves + 1));
    for cell in 0..lattice.cells() {
        let [x, y] = lattice.unit_position(cell);
        let wave = |[across, down, phase]: &[f64; 3]| (across * x + down * y + phase).cos();
        values.extend(shapes.iter().map(|shape| 0.5 + 0.5 * wave(shape)));
        values.push(f64::from(cell == goal));
    }
    let names = numbered("wave_", waves).chain(["goal".into()]);
    let features = FeatureTable::new(FeatureRows::States, names, values);

    let mut weights = normal(waves, &mut rng);
    let field = features.rewards(&weights);
    let range = field.iter().copied().fold(f64::NEG_INFINITY, f64::max)
        - field.iter().copied().fold(f64::INFINITY, f64::min);
    weights.iter_mut().for_each(|weight| *weight *= GRID_REWARD / range);
    weights.push(GRID_REWARD);
    let outcomes = |action| veering(action, MOVE_SUCCESS);
    lattice.world(DISCOUNT, outcomes, features, Reward::Weights(weights))
}

/// A slippery maze of `size` by `size` cells with one path between any two, mud, and a goal.
pub fn maze(size: usize, seed: u64) -> Result<World, Error> {
    let lattice = Lattice::new(size)?;
    let mut rng = random_stream(seed, 0);
    // Depth-first carving makes long corridors, along which value travels slowly.
    let walled_in = |cell| [cell; 5];
    let mut passages: Vec<[usize; 5]> = (0..lattice.cells()).map(walled_in).collect();
    let mut path = vec![0];
    while let Some(&cell) = path.last() {
        let around = lattice.neighbours(cell);
        let is_new = |next| next != cell && passages[next] == walled_in(next);
        let ways: Vec<usize> = (0..STAY).filter(|&way| is_new(around[way])).collect();
        if let Some(&way) = ways.choose(&mut rng) {
            passages[cell][way] = around[way];
            passages[around[way]][(way + 2) % 4] = cell;
            path.push(around[way]);
        } else {
            path.pop();
        }
    }
    let goal = rng.random_range(0..lattice.cells());
    let values = (0..lattice.cells()).flat_map(|cell| [rng.random(), f64::from(cell == goal)]);
    let features = FeatureTable::new(FeatureRows::States, ["mud", "goal"], values.collect());
    let reward = Reward::Weights(vec![-1.0, GRID_REWARD]);
    let outcomes = |action| veering(action, MOVE_SUCCESS);
    let world = moving_world(passages.into_iter(), DISCOUNT, outcomes, features, reward)?;
    Ok(World { positions: lattice.positions(), ..world })
}

/// A well-mixed graph: five actions, three random successors each, and standard normal rewards.
pub fn random_graph(states: usize, seed: u64) -> Result<World, Error> {
    Error::check_size("number of states", states, 3..=2_000_000)?;
    random_world(states, 5, 3, seed)
}

/// A [`random_graph`] in which every action can lead to every state.
pub fn dense(states: usize, seed: u64) -> Result<World, Error> {
    Error::check_size("number of states", states, 2..=2000)?;
    random_world(states, 5, states, seed)
}

/// A [`random_graph`] with 200 actions in every state.
pub fn many_actions(states: usize, seed: u64) -> Result<World, Error> {
    Error::check_size("number of states", states, 3..=50_000)?;
    random_world(states, 200, 3, seed)
}

fn random_world(
    states: usize,
    actions: usize,
    successors: usize,
    seed: u64,
) -> Result<World, Error> {
    const FEATURES: usize = 4;
    let mut rng = random_stream(seed, 0);
    let mut builder = Mdp::builder(DISCOUNT);
    for _ in 0..states {
        builder.state((0..actions).map(|_| {
            let mut drawn = index::sample(&mut rng, states, successors).into_vec();
            drawn.sort_unstable();
            drawn
        }));
    }
    let mdp = builder.build()?;
    // Normalised exponential draws are uniform on the simplex.
    let mut probabilities: Vec<f64> = (0..mdp.entries()).map(|_| rng.sample(Exp1)).collect();
    for row in probabilities.chunks_exact_mut(successors) {
        let sum: f64 = row.iter().sum();
        row.iter_mut().for_each(|probability| *probability /= sum);
    }
    let dynamics = Dynamics::known(&mdp, probabilities)?;
    let values = normal(mdp.pairs() * FEATURES, &mut rng);
    let features = FeatureTable::new(FeatureRows::Pairs, numbered("noise_", FEATURES), values);
    let weights = vec![1.0 / (FEATURES as f64).sqrt(); FEATURES];
    Ok(World::new(mdp, dynamics, numbered("action_", actions), features, Reward::Weights(weights)))
}

/// Rust's (1987) bus-engine replacement model with `states` mileage bins, at discount 0.9999.
///
/// Each month the mileage grows by 0, 1 or 2 bins, from zero if the engine was replaced. The true
/// values are close to his estimates, and the three usage probabilities are to be learned.
pub fn bus_chain(states: usize) -> Result<World, Error> {
    Error::check_size("number of states", states, 3..=10_000_000)?;
    let mut builder = Mdp::builder(0.9999);
    let mut values = Vec::with_capacity(4 * states);
    for mileage in 0..states {
        builder.state([mileage, 0].map(|from| (from..from + 3).map(|next| next.min(states - 1))));
        values.extend([0.0, -0.001 * mileage as f64, -1.0, 0.0]);
    }
    let mdp = builder.build()?;
    let dynamics = Dynamics::Learned(OutcomeModels::new(&mdp, &[3], vec![0; mdp.pairs()])?);
    let names = ["replacement_cost", "mileage_cost"];
    let features = FeatureTable::new(FeatureRows::Pairs, names, values);
    Ok(World {
        outcome_probabilities: vec![0.39, 0.595, 0.015],
        model_names: labels(["usage"]),
        outcome_names: labels(0..3),
        starts: vec![0],
        episode_length: 120,
        ..World::new(mdp, dynamics, ["keep", "replace"], features, Reward::Weights(vec![10.0, 2.3]))
    })
}

fn normal(count: usize, rng: &mut impl Rng) -> Vec<f64> {
    (0..count).map(|_| rng.sample(StandardNormal)).collect()
}
