//! What the grid worlds share: a square of cells numbered row by row, and five moves.

use mdp_core::{Dynamics, Mdp};

use crate::{Error, FeatureTable, Reward, World};

/// The actions of every grid world, which are also the outcomes of an action.
pub const MOVES: [&str; 5] = ["north", "east", "south", "west", "stay"];
pub const STAY: usize = 4;

/// How likely each of the five outcomes of an action is.
pub type Outcomes = [f64; 5];

/// A move that succeeds with probability `success`, and otherwise veers to either side.
pub fn veering(action: usize, success: f64) -> Outcomes {
    let mut outcomes = [0.0; 5];
    if action == STAY {
        outcomes[STAY] = 1.0;
    } else {
        outcomes[action] = success;
        outcomes[(action + 1) % 4] = (1.0 - success) / 2.0;
        outcomes[(action + 3) % 4] = (1.0 - success) / 2.0;
    }
    outcomes
}

/// An action that succeeds with probability `success`, and otherwise has any other outcome.
pub fn stumbling(action: usize, success: f64) -> Outcomes {
    std::array::from_fn(|outcome| if outcome == action { success } else { (1.0 - success) / 4.0 })
}

#[derive(Clone, Copy)]
pub struct Lattice {
    pub size: usize,
}

impl Lattice {
    pub fn new(size: usize) -> Result<Self, Error> {
        Error::check_size("side of the grid", size, 4..=1024)?;
        Ok(Self { size })
    }

    pub fn cells(self) -> usize {
        self.size * self.size
    }

    pub fn position(self, cell: usize) -> [f64; 2] {
        [(cell % self.size) as f64, (cell / self.size) as f64]
    }

    pub fn positions(self) -> Vec<[f64; 2]> {
        (0..self.cells()).map(|cell| self.position(cell)).collect()
    }

    /// The centre of a cell, on a map whose side is 1.
    pub fn unit_position(self, cell: usize) -> [f64; 2] {
        self.position(cell).map(|coordinate| (coordinate + 0.5) / self.size as f64)
    }

    /// The cell at an offset, if that is on the map.
    pub fn offset(self, cell: usize, right: isize, down: isize) -> Option<usize> {
        let shift = |from: usize, by| from.checked_add_signed(by).filter(|&to| to < self.size);
        Some(shift(cell / self.size, down)? * self.size + shift(cell % self.size, right)?)
    }

    /// Where each of the five moves leads. A move off the map stays put.
    pub fn neighbours(self, cell: usize) -> [usize; 5] {
        [(0, -1), (1, 0), (0, 1), (-1, 0), (0, 0)]
            .map(|(right, down)| self.offset(cell, right, down).unwrap_or(cell))
    }

    /// A world on this lattice with known dynamics.
    pub fn world(
        self,
        discount: f64,
        outcomes: impl Fn(usize) -> Outcomes,
        features: FeatureTable,
        reward: Reward,
    ) -> Result<World, Error> {
        let neighbours = (0..self.cells()).map(|cell| self.neighbours(cell));
        let world = moving_world(neighbours, discount, outcomes, features, reward)?;
        Ok(World { positions: self.positions(), ..world })
    }
}

/// A world of five moves with known dynamics, given where each move leads from each state.
/// Impossible outcomes get no entry, and outcomes that reach the same state share one.
pub fn moving_world(
    neighbours: impl Iterator<Item = [usize; 5]>,
    discount: f64,
    outcomes: impl Fn(usize) -> Outcomes,
    features: FeatureTable,
    reward: Reward,
) -> Result<World, Error> {
    let mut builder = Mdp::builder(discount);
    let mut probabilities = Vec::new();
    for targets in neighbours {
        builder.state((0..MOVES.len()).map(|action| {
            let mut successors = Vec::with_capacity(MOVES.len());
            let first_entry = probabilities.len();
            for (next, chance) in targets.into_iter().zip(outcomes(action)) {
                if let Some(entry) = successors.iter().position(|&seen| seen == next) {
                    probabilities[first_entry + entry] += chance;
                } else if chance > 0.0 {
                    successors.push(next);
                    probabilities.push(chance);
                }
            }
            successors
        }));
    }
    let mdp = builder.build()?;
    let dynamics = Dynamics::known(&mdp, probabilities)?;
    Ok(World::new(mdp, dynamics, MOVES, features, reward))
}
