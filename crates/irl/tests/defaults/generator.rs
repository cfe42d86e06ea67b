//! Small problems with known weights, made as awkward as real ones are.

use irl::{Column, Definition, Frame, Keep, Problem, Tables};
use mdp_core::{Backup, Mdp, Start, Task, random_stream, simulate, solve};
use rand::{RngExt, rngs::ChaCha8Rng, seq::IndexedRandom};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Graph,
    /// Branches that end in leaves, which are never left.
    Tree,
    /// Wear that grows until a reset, so that most states are never visited.
    Chain,
    /// No discount, a cost for each step, and a way out.
    Maze,
}

pub struct Awkward {
    pub about: String,
    pub weights: Vec<(String, f64)>,
    /// With the dynamics left to be learned, one time in three.
    pub problem: Problem,
    pub known: Problem,
}

/// The successors of each action of a state.
fn actions(shape: Shape, state: usize, states: usize, rng: &mut ChaCha8Rng) -> Vec<Vec<usize>> {
    let last = states - 1;
    let mut actions = match shape {
        Shape::Graph => (0..rng.random_range(2..5))
            .map(|_| (0..rng.random_range(1..4)).map(|_| rng.random_range(0..states)).collect())
            .collect(),
        Shape::Tree if 2 * state + 2 > last => vec![vec![state], vec![state]],
        Shape::Tree => {
            let back = rng.random_bool(0.5).then(|| vec![state.saturating_sub(1) / 2]);
            [vec![2 * state + 1, state], vec![2 * state + 2, state]]
                .into_iter()
                .chain(back)
                .collect()
        }
        Shape::Chain => vec![vec![state, (state + 1).min(last)], vec![0, 1]],
        Shape::Maze => vec![
            vec![state + 1],
            vec![rng.random_range(0..states), state.saturating_sub(1)],
            vec![rng.random_range(0..states)],
        ],
    };
    for successors in &mut actions {
        successors.sort_unstable();
        successors.dedup();
    }
    actions
}

/// `None` if the truth that was drawn has no finite value.
pub fn awkward(seed: u64, backup: Backup) -> Option<Awkward> {
    let rng = &mut random_stream(seed, 0);
    let shape = *[Shape::Graph, Shape::Tree, Shape::Chain, Shape::Maze].choose(rng)?;
    let discounts = [0.0, 0.5, 0.9, 0.99, 0.999, 0.9999, 0.999_999];
    let discount = if shape == Shape::Maze { 1.0 } else { *discounts.choose(rng)? };
    let states =
        if shape == Shape::Chain { rng.random_range(8..150) } else { rng.random_range(4..32) };
    let mut builder = Mdp::builder(discount);
    for state in 0..states {
        match shape == Shape::Maze && state == states - 1 {
            true => builder.terminal(),
            false => builder.state(actions(shape, state, states, rng)),
        };
    }
    let mdp = builder.build().ok()?;
    let pairs: Vec<usize> =
        (0..mdp.pairs()).filter(|&pair| !mdp.entries_of(pair).is_empty()).collect();
    let mut probabilities = Vec::new();
    for &pair in &pairs {
        let shares: Vec<f64> = mdp.entries_of(pair).map(|_| rng.random_range(0.2..1.0)).collect();
        probabilities.extend(shares.iter().map(|share| share / shares.iter().sum::<f64>()));
    }

    let (mut features, mut weights, mut rewards) = (Vec::new(), Vec::new(), vec![0.0; mdp.pairs()]);
    let outlier = rng.random_bool(0.35).then(|| 10f64.powi(rng.random_range(2..10)));
    for column in 0..rng.random_range(1..5) {
        let mut weight: f64 = rng.random_range(-2.0..2.0);
        let mut values: Vec<f64> = pairs.iter().map(|_| rng.random_range(-1.0..1.0)).collect();
        if shape == Shape::Maze && column == 0 {
            weight = -3.0 - weight.abs();
            values.iter_mut().for_each(|value| *value += 2.0);
        } else if shape == Shape::Chain {
            // A fee, and then a polynomial in the wear.
            let term = |&pair: &usize| match mdp.state_and_action(pair) {
                (_, action) if column == 0 => 2.0 * action as f64,
                (wear, action) => (1 - action) as f64 * (wear as f64 / 6.0).powi(column),
            };
            (weight, values) = (-0.2 - weight.abs(), pairs.iter().map(term).collect());
        }
        if let Some(size) = outlier.filter(|_| column == 0) {
            // An action that can be avoided has a code for "not available".
            let avoidable: Vec<usize> =
                (0..pairs.len()).filter(|&at| mdp.state_and_action(pairs[at]).1 > 0).collect();
            values[*avoidable.choose(rng)?] = -size * weight.signum();
        }
        pairs.iter().zip(&values).for_each(|(&pair, value)| rewards[pair] += weight * value);
        let unit = if rng.random_bool(0.5) { 1.0 } else { 10f64.powi(rng.random_range(-8..9)) };
        features.push(values.iter().map(|value| value * unit).collect::<Vec<_>>());
        weights.push((format!("f{column}"), weight / unit));
    }

    let solution = solve(&mdp, &Task::new(&probabilities, &rewards, backup)).ok()?;
    solution.status.check().ok()?;
    let expert = irl_grad::Expert::boltzmann(backup);
    let policy =
        expert.policy(&mdp, &solution.q, &irl_grad::Parameters::new(Vec::new(), Vec::new()));
    let (episodes, spread) = (*[3, 10, 40, 200].choose(rng)?, *[1, states - 1].choose(rng)?);
    let mut steps = Vec::new();
    for episode in 0..episodes {
        let start = Start { goal: None, state: rng.random_range(0..spread) as u32 };
        steps.extend(
            simulate(&mdp, &probabilities, &policy, start, rng)
                .take(15)
                .map(|step| (episode, step)),
        );
    }

    let place = |rows: &mut dyn Iterator<Item = usize>, name: &str| {
        let (states, actions) =
            rows.map(|pair| mdp.state_and_action(pair)).map(|(s, a)| (s as u32, a as u32)).unzip();
        Frame::new(name)
            .with("state", Column::Indices(states))
            .with("action", Column::Indices(actions))
    };
    let build = |is_known: bool| {
        let successors = pairs.iter().flat_map(|&pair| mdp.successors_of(pair)).copied().collect();
        let mut transitions = place(
            &mut pairs.iter().flat_map(|&pair| mdp.entries_of(pair).map(move |_| pair)),
            "transitions",
        )
        .with("next_state", Column::Indices(successors));
        if is_known {
            transitions = transitions.with("probability", Column::Numbers(probabilities.clone()));
        }
        let with_feature = |table: Frame, ((name, _), values): (&(String, f64), &Vec<f64>)| {
            table.with(name, Column::Numbers(values.clone()))
        };
        let features = weights
            .iter()
            .zip(&features)
            .fold(place(&mut pairs.iter().copied(), "features"), with_feature);
        let demonstrations = place(
            &mut steps.iter().filter_map(|(_, step)| Some(step.pair? as usize)),
            "demonstrations",
        )
        .with("episode", Column::Indices(steps.iter().map(|&(episode, _)| episode).collect()))
        .with(
            "next_state",
            Column::Indices(steps.iter().filter_map(|(_, step)| step.next).collect()),
        );
        let terminal =
            (shape == Shape::Maze).then(|| (states - 1).to_string()).into_iter().collect();
        let tables = Tables {
            transitions: Some(transitions),
            features: Some(features),
            demonstrations: Some(demonstrations),
            ..Tables::default()
        };
        Problem::new(Definition { terminal, ..Definition::new(discount) }, tables, Keep::Episodes)
            .unwrap()
    };
    let is_known = rng.random_bool(2.0 / 3.0);
    let about = format!(
        "seed {seed}: {shape:?} of {states}, discount {discount}, {} features, outlier {outlier:?}, {episodes} episodes, known {is_known}",
        weights.len()
    );
    Some(Awkward { about, problem: build(is_known), known: build(true), weights })
}
