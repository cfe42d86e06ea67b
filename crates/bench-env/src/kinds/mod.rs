//! Kinds of model that users bring, each with six generators.
//!
//! The solver is tuned on the first four generators of a kind. The other two are held back, so that
//! they measure its speed on models that it has not seen.

mod chains;
mod economics;
mod graphs;
mod lattices;
mod table;

use mdp_core::random_stream;
use rand::rngs::ChaCha8Rng;

use crate::{Error, World};

/// A family of models with one structure.
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    /// Its name.
    pub name: &'static str,
    build: fn(Draw) -> Result<World, Error>,
}

/// Every kind.
pub const KINDS: &[Kind] = &[
    Kind { name: "band", build: chains::band },
    Kind { name: "inventory", build: economics::inventory },
    Kind { name: "savings", build: economics::savings },
    Kind { name: "hubs", build: graphs::hubs },
    Kind { name: "crowded state", build: graphs::crowded_state },
    Kind { name: "absorbing chain", build: chains::absorbing },
    Kind { name: "unconnected", build: graphs::unconnected },
    Kind { name: "entry and exit", build: economics::entry_and_exit },
    Kind { name: "lattice", build: lattices::lattice },
    Kind { name: "queues", build: lattices::queues },
];

impl Kind {
    /// The number of generators of each kind.
    pub const GENERATORS: usize = 6;
    /// The first generator that is held back.
    pub const HELD_BACK: usize = 4;

    /// A world from one of the generators, with about `scale` times its usual number of states.
    pub fn world(&self, generator: usize, scale: f64, seed: u64) -> Result<World, Error> {
        Error::check_size("generator", generator, 0..=Self::GENERATORS - 1)?;
        Error::check_size("scale, in hundredths", (100.0 * scale) as usize, 1..=10_000)?;
        (self.build)(Draw { generator, scale, rng: random_stream(seed, 0) })
    }
}

/// Which world of a kind to make.
struct Draw {
    generator: usize,
    scale: f64,
    rng: ChaCha8Rng,
}

impl Draw {
    /// This generator's settings.
    fn pick<T: Copy>(&self, settings: [T; Kind::GENERATORS]) -> T {
        settings[self.generator]
    }

    /// The length of one of `axes` axes that grow alike.
    fn scaled(&self, usual: usize, axes: usize) -> usize {
        ((usual as f64 * self.scale.powf(1.0 / axes as f64)).round() as usize).max(3)
    }
}
