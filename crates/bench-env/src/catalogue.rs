//! Worlds by name.

use crate::{Error, ObjectFeatures, World};

/// A world that [`by_name`] can build.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// Its name.
    pub name: &'static str,
    /// One line about it, which says what its size counts.
    pub about: &'static str,
    /// Its usual size.
    pub size: usize,
    /// A number of episodes that is enough to learn from at that size.
    pub episodes: usize,
    build: fn(usize, u64) -> Result<World, Error>,
}

impl Entry {
    /// The entry of that name.
    pub fn named(name: &str) -> Result<&'static Self, Error> {
        let found = CATALOGUE.iter().find(|entry| entry.name == name);
        found.ok_or_else(|| Error::UnknownWorld { name: name.into() })
    }
}

/// Every named world.
pub const CATALOGUE: &[Entry] = &[
    Entry {
        name: "satellite",
        about: "forest and open ground with unknown dynamics; size is the grid's side",
        size: 32,
        episodes: 100,
        build: crate::satellite,
    },
    Entry {
        name: "city",
        about: "route choice with a goal per trip; size is roughly the number of links",
        size: 7500,
        episodes: 2000,
        build: |links, seed| crate::city(links, (links / 15).min(1000), seed),
    },
    Entry {
        name: "buses",
        about: "engine replacement at discount 0.9999; size is the number of mileage bins",
        size: 90,
        episodes: 100,
        build: |states, _| crate::bus_chain(states),
    },
    Entry {
        name: "objectworld",
        about: "a reward that steps with the distance to objects; size is the grid's side",
        size: 32,
        episodes: 32,
        build: |size, seed| crate::objectworld(size, ObjectFeatures::Distances, seed),
    },
    Entry {
        name: "binaryworld",
        about: "a reward that depends on a count of nine bits; size is the grid's side",
        size: 16,
        episodes: 128,
        build: crate::binaryworld,
    },
    Entry {
        name: "triangle",
        about: "three states that lead to each other",
        size: 3,
        episodes: 100,
        build: |states, _| {
            Error::check_size("number of states", states, 3..=3).and(crate::triangle())
        },
    },
    Entry {
        name: "clique",
        about: "states that all lead to each other; size is their number",
        size: 10,
        episodes: 100,
        build: |states, _| crate::clique(states),
    },
    Entry {
        name: "grid",
        about: "a slippery grid with eight smooth features and a goal; size is its side",
        size: 32,
        episodes: 200,
        build: crate::grid,
    },
    Entry {
        name: "maze",
        about: "long slippery corridors; size is the maze's side",
        size: 32,
        episodes: 200,
        build: crate::maze,
    },
    Entry {
        name: "random-graph",
        about: "five actions with three random successors; size is the number of states",
        size: 1024,
        episodes: 200,
        build: crate::random_graph,
    },
    Entry {
        name: "dense",
        about: "every action can lead anywhere; size is the number of states",
        size: 500,
        episodes: 200,
        build: crate::dense,
    },
    Entry {
        name: "many-actions",
        about: "200 actions in every state; size is the number of states",
        size: 1000,
        episodes: 200,
        build: crate::many_actions,
    },
    Entry {
        name: "many-features",
        about: "a slippery grid with 1,000 features; size is its side",
        size: 64,
        episodes: 2000,
        build: crate::many_features,
    },
];

/// A world of the [`CATALOGUE`], at the given size or else its usual one.
pub fn by_name(name: &str, size: Option<usize>, seed: u64) -> Result<World, Error> {
    let entry = Entry::named(name)?;
    (entry.build)(size.unwrap_or(entry.size), seed)
}

pub(crate) fn names() -> String {
    CATALOGUE.iter().map(|entry| entry.name).collect::<Vec<_>>().join(", ")
}
