//! The navigation task of Herman et al., "Simultaneous estimation of rewards and dynamics from
//! noisy expert demonstrations" (ESANN 2016).

use mdp_core::{Backup, Dynamics, Mdp, OutcomeModels};

use crate::{
    Error, FeatureRows, FeatureTable, Landscape, Reward, World,
    lattice::{Lattice, MOVES, STAY, stumbling, veering},
    world::labels,
};

const TERRAINS: [&str; 2] = ["open", "forest"];
/// Each terrain has a model for each direction. The last model is for staying, anywhere.
const STAY_MODEL: usize = TERRAINS.len() * STAY;

/// The satellite grid on a [generated](Landscape::generate) landscape of `size` by `size` cells.
pub fn satellite(size: usize, seed: u64) -> Result<World, Error> {
    satellite_on(&Landscape::generate(size, seed)?)
}

/// The satellite grid on any landscape: two weights and nine outcome models to be learned.
///
/// The goal is a feature, not an end: the expert goes there and stays.
pub fn satellite_on(landscape: &Landscape) -> Result<World, Error> {
    let lattice = Lattice::new(landscape.size())?;
    let mut builder = Mdp::builder(0.99);
    let mut model_of_pair = Vec::with_capacity(lattice.cells() * MOVES.len());
    for (cell, &forest) in landscape.forest().iter().enumerate() {
        builder.state([lattice.neighbours(cell); MOVES.len()]);
        let first_model = usize::from(forest) * STAY;
        let models = (first_model..first_model + STAY).chain([STAY_MODEL]);
        model_of_pair.extend(models.map(|model| model as u32));
    }
    let mdp = builder.build()?;
    let models = OutcomeModels::new(&mdp, &[MOVES.len(); STAY_MODEL + 1], model_of_pair)?;

    let goal = landscape.goal();
    let rows = landscape.grey().iter().enumerate();
    let values = rows.flat_map(|(cell, &grey)| [grey, f64::from(cell == goal)]).collect();
    let features = FeatureTable::new(FeatureRows::States, ["gray", "goal"], values);

    let moving = TERRAINS
        .iter()
        .flat_map(|terrain| MOVES[..STAY].iter().map(move |way| format!("{terrain}_{way}")));
    Ok(World {
        outcome_probabilities: satellite_outcomes(0.8, 0.3),
        backup: Backup::Max,
        temperature: 2.0,
        model_names: moving.chain([MOVES[STAY].into()]).collect(),
        outcome_names: labels(MOVES.repeat(STAY_MODEL + 1)),
        positions: lattice.positions(),
        starts: landscape.starts().into_iter().map(|cell| cell as u32).collect(),
        episode_length: 80,
        ..World::new(mdp, Dynamics::Learned(models), MOVES, features, Reward::Weights(vec![6.0; 2]))
    })
}

/// The satellite grid's 45 outcome probabilities, if a move succeeds this often on each terrain.
///
/// A failed move veers sideways on open ground, and has any other outcome in the forest.
pub fn satellite_outcomes(open_success: f64, forest_success: f64) -> Vec<f64> {
    let open = (0..STAY).map(|action| veering(action, open_success));
    let forest = (0..STAY).map(|action| stumbling(action, forest_success));
    open.chain(forest).chain([stumbling(STAY, 1.0)]).flatten().collect()
}
