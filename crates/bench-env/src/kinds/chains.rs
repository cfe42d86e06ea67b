//! Models whose states lie on a line.

use rand::RngExt;

use super::{
    Draw,
    table::{Table, action, noise, random_odds},
};
use crate::{Error, World};

/// Wear grows by small steps, and each kind of repair takes some of it off.
pub(super) fn band(mut draw: Draw) -> Result<World, Error> {
    let (states, steps, repairs, roughness, discount, shuffled) = draw.pick([
        (20_000, 3, &[40][..], 0.0, 0.9999, false),
        (20_000, 4, &[10, 40], 1.0, 0.9999, true),
        (30_000, 5, &[25], 0.3, 0.9995, false),
        (15_000, 2, &[5, 30, 60], 0.1, 0.9999, true),
        (25_000, 3, &[15, 50], 0.5, 0.999, false),
        (12_000, 4, &[35], 0.05, 0.9999, true),
    ]);
    let (states, rng) = (draw.scaled(states, 1), &mut draw.rng);
    let (usual, period) = (random_odds(steps, rng), rng.random_range(200.0..400.0));
    let table = Table::new(states, |wear| {
        let odds: Vec<f64> =
            usual.iter().map(|odds| 0.3 + odds + roughness * rng.random::<f64>()).collect();
        let cost = 5.0 * wear as f64 / states as f64 + roughness * (wear as f64 / period).sin();
        let repair = |&by: &usize| {
            let next = (wear.saturating_sub(by)..).map(|next| next.min(states - 1));
            let features = [-cost, -(by as f64 / 40.0).sqrt(), roughness.max(0.01) * noise(rng)];
            action(features, next.zip(odds.iter().copied()))
        };
        [0].iter().chain(repairs).map(repair).collect()
    });
    table.shuffled_if(shuffled, rng).world(discount, [1.0, 3.0, 0.5])
}

/// A long job with a prize at its end, where nothing more happens. Effort buys faster progress.
pub(super) fn absorbing(mut draw: Draw) -> Result<World, Error> {
    let (states, efforts, stride, setback, roughness, discount, shuffled) = draw.pick([
        (100_000, 2, 1, 0.0, 0.3, 0.95, false),
        (50_000, 3, 1, 0.2, 0.02, 0.999, false),
        (80_000, 3, 3, 0.0, 1.0, 0.99, true),
        (60_000, 2, 2, 0.1, 0.3, 0.98, false),
        (70_000, 4, 1, 0.05, 0.1, 0.995, true),
        (90_000, 2, 4, 0.3, 0.5, 0.9, false),
    ]);
    let (states, rng) = (draw.scaled(states, 1), &mut draw.rng);
    let table = Table::new(states, |done| {
        if done == states - 1 {
            return vec![action([1.0, 0.0, 0.0], [(done, 1.0)])];
        }
        let work = |level: usize| {
            let effort = (level + 1) as f64 / (efforts + 1) as f64;
            let ahead = (1..=stride).map(|by| ((done + by).min(states - 1), effort / by as f64));
            let behind = [(done, 1.0 - effort), (done.saturating_sub(1), setback)];
            let features = [done as f64 / states as f64, -effort * effort, roughness * noise(rng)];
            action(features, ahead.chain(behind))
        };
        (0..efforts).map(work).collect()
    });
    table.shuffled_if(shuffled, rng).world(discount, [5.0, 1.0, 1.0])
}
