//! Random graphs that are uneven, or that fall into parts.

use rand::{Rng, RngExt};

use super::{
    Draw,
    lattices::slippery,
    table::{Action, Table, action, noise, random_odds},
};
use crate::{Error, World};

const WEIGHTS: [f64; 3] = [0.8, 0.5, 0.3];

/// Links favour a few states by a power law. Either each link is an action that may slip to
/// another, so that hubs have many actions, or all states have four.
pub(super) fn hubs(mut draw: Draw) -> Result<World, Error> {
    let (states, links_are_actions, skew, successors, discount) = draw.pick([
        (50_000, false, 3.0, 3, 0.99),
        (30_000, true, 2.0, 2, 0.95),
        (40_000, true, 3.0, 3, 0.99),
        (30_000, false, 5.0, 6, 0.97),
        (45_000, false, 2.5, 4, 0.98),
        (25_000, true, 4.0, 2, 0.96),
    ]);
    let (states, rng) = (draw.scaled(states, 1), &mut draw.rng);
    let popular = |draw: f64| (draw.powf(skew) * states as f64) as usize;
    let table = if links_are_actions {
        let mut links = vec![Vec::new(); states];
        for from in (0..states).flat_map(|state| [state; 3]) {
            let to = popular(rng.random());
            links[from].push(to);
            links[to].push(from);
        }
        Table::new(states, |state| {
            let links = &links[state];
            let follow = |&to: &usize| {
                let features = [(); 3].map(|()| noise(rng));
                let slips = (1..successors).map(|_| (links[rng.random_range(0..links.len())], 0.2));
                action(features, slips.chain([(to, 1.0)]))
            };
            links.iter().map(follow).collect()
        })
    } else {
        random_table(states, |_| 4, successors, popular, rng)
    };
    table.shuffled_if(true, rng).world(discount, WEIGHTS)
}

/// A random graph, in which one state has tens of thousands of actions.
pub(super) fn crowded_state(mut draw: Draw) -> Result<World, Error> {
    let (states, crowd, usual, successors, returning, discount) = draw.pick([
        (50_000, 50_000, 2, 2, 0.1, 0.95),
        (2000, 50_000, 3, 3, 0.0, 0.99),
        (20_000, 80_000, 1, 3, 0.3, 0.99),
        (5000, 30_000, 4, 4, 0.02, 0.9),
        (30_000, 60_000, 3, 2, 0.05, 0.98),
        (10_000, 40_000, 2, 5, 0.2, 0.97),
    ]);
    let (states, crowd) = (draw.scaled(states, 1), draw.scaled(crowd, 1));
    let actions = |state| if state == 0 { crowd } else { usual };
    let place = |draw: f64| ((draw - returning) / (1.0 - returning) * states as f64) as usize;
    random_table(states, actions, successors, place, &mut draw.rng).world(discount, WEIGHTS)
}

/// Grids and random graphs, with no way from one to another.
pub(super) fn unconnected(mut draw: Draw) -> Result<World, Error> {
    let (grids, side, graphs, states, discount, shuffled) = draw.pick([
        (1, 150, 1, 20_000, 0.99, false),
        (40, 20, 40, 500, 0.95, true),
        (6, 60, 3, 8000, 0.98, false),
        (2, 100, 200, 100, 0.99, true),
        (12, 45, 8, 2000, 0.97, true),
        (3, 90, 2, 12_000, 0.995, false),
    ]);
    let (side, states, rng) = (draw.scaled(side, 2), draw.scaled(states, 1), &mut draw.rng);
    let mut table = Table(Vec::new());
    (0..grids).for_each(|_| table.append(slippery(side, 2, (0.2, 3), 0.1, rng)));
    let anywhere = |draw: f64| (draw * states as f64) as usize;
    (0..graphs).for_each(|_| table.append(random_table(states, |_| 4, 3, anywhere, rng)));
    table.shuffled_if(shuffled, rng).world(discount, WEIGHTS)
}

/// Random features and odds. `place` turns a uniform draw into a successor.
fn random_table(
    states: usize,
    actions: impl Fn(usize) -> usize,
    successors: usize,
    place: impl Fn(f64) -> usize,
    rng: &mut impl Rng,
) -> Table {
    let mut random_action = |_| -> Action {
        let (features, odds) = ([(); 3].map(|()| noise(rng)), random_odds(successors, rng));
        action(features, odds.into_iter().map(|odds| (place(rng.random()), odds)))
    };
    Table::new(states, |state| (0..actions(state)).map(&mut random_action).collect())
}
