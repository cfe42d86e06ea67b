//! Models in which a choice sets one variable, and chance then moves another.

use rand::RngExt;

use super::{
    Draw,
    table::{Table, action, bell},
};
use crate::{Error, World};

/// A shop orders stock, and then meets a random demand, which may depend on the stock on show.
pub(super) fn inventory(mut draw: Draw) -> Result<World, Error> {
    let (states, orders, demands, display, discount) = draw.pick([
        (2000, 40, 25, 0.0, 0.99),
        (600, 40, 25, 0.2, 0.95),
        (1000, 60, 30, 0.0, 0.98),
        (1500, 30, 20, 0.1, 0.995),
        (1200, 50, 15, 0.3, 0.97),
        (800, 35, 35, 0.0, 0.99),
    ]);
    let states = draw.scaled(states, 1);
    let usual = demands as f64 * draw.rng.random_range(0.35..0.55);
    let table = Table::new(states, |stock| {
        let mean = usual * (1.0 + display * stock as f64 / states as f64);
        let odds: Vec<f64> = bell(demands, mean, demands as f64 / 5.0).collect();
        let order = |size: usize| {
            let shelf = (stock + size).min(states - 1);
            let sold = (0..).zip(&odds).map(|(demand, odds)| odds * shelf.min(demand) as f64);
            let margin = sold.sum::<f64>() / odds.iter().sum::<f64>() - 0.4 * size as f64;
            let left = (0..).map(|demand| shelf.saturating_sub(demand));
            let features = [margin, -0.01 * shelf as f64, -f64::from(size > 0)];
            action(features, left.zip(odds.iter().copied()))
        };
        (0..orders).map(order).collect()
    });
    table.world(discount, [0.5, 1.0, 2.0])
}

/// A household with a persistent income chooses its next assets among those it can afford.
pub(super) fn savings(mut draw: Draw) -> Result<World, Error> {
    let (levels, incomes, persistence, income_first, discount) = draw.pick([
        (100, 15, 0.9, false, 0.96),
        (200, 5, 0.7, true, 0.98),
        (100, 21, 0.95, true, 0.95),
        (150, 9, 0.8, false, 0.99),
        (120, 11, 0.85, true, 0.97),
        (80, 25, 0.6, false, 0.94),
    ]);
    let (levels, incomes) = (draw.scaled(levels, 2), draw.scaled(incomes, 2));
    let interest = draw.rng.random_range(0.5..0.9) * (1.0 / discount - 1.0);
    let process = autoregression(incomes, persistence);
    let (by_level, by_income) = if income_first { (1, levels) } else { (incomes, 1) };
    let assets = |level: usize| 8.0 * level as f64 / levels as f64;
    let table = Table::new(levels * incomes, |state| {
        let (level, income) = (state / by_level % levels, state / by_income % incomes);
        let cash = (1.0 + interest) * assets(level) + standard(income, incomes).exp();
        let keep = |kept: usize| {
            let next = (0..).map(|income| kept * by_level + income * by_income);
            let moved = (assets(kept) - assets(level)).abs();
            let features = [(cash - assets(kept)).ln(), -moved, -f64::from(kept == 0)];
            action(features, next.zip(process[income].iter().copied()))
        };
        (0..levels).filter(|&kept| assets(kept) < cash).map(keep).collect()
    });
    table.world(discount, [3.0, 0.2, 0.5])
}

/// A firm chooses its size, which may be none, in a market that several variables describe.
pub(super) fn entry_and_exit(mut draw: Draw) -> Result<World, Error> {
    let (points, variables, sizes, persistence, market_first, discount) = draw.pick([
        (5, 4, 2, 0.6, false, 0.95),
        (300, 1, 3, 0.9, true, 0.99),
        (9, 3, 2, 0.8, true, 0.95),
        (18, 2, 4, 0.5, false, 0.98),
        (8, 3, 3, 0.7, false, 0.97),
        (24, 2, 2, 0.85, true, 0.96),
    ]);
    let points = draw.scaled(points, variables);
    let (markets, process) = (points.pow(variables as u32), autoregression(points, persistence));
    let point = |market: usize, variable: usize| market / points.pow(variable as u32) % points;
    let effects: Vec<f64> = (0..variables).map(|_| draw.rng.random_range(0.5..1.5)).collect();
    let (by_size, by_market) = if market_first { (1, sizes) } else { (markets, 1) };
    let table = Table::new(sizes * markets, |state| {
        let (size, market) = (state / by_size % sizes, state / by_market % markets);
        let chance = |next| {
            (0..variables).map(|each| process[point(market, each)][point(next, each)]).product()
        };
        let odds: Vec<f64> = (0..markets).map(chance).collect();
        let effect = |each: usize| effects[each] * standard(point(market, each), points);
        let demand = (0..variables).map(effect).sum::<f64>().exp();
        let choose = |new: usize| {
            let next = (0..).map(|market| new * by_size + market * by_market);
            let built = new.saturating_sub(size) as f64;
            let features = [demand * (new as f64).sqrt(), -(new as f64), -built];
            action(features, next.zip(odds.iter().copied()))
        };
        (0..sizes).map(choose).collect()
    });
    table.world(discount, [1.0, 1.0, 2.0])
}

/// A point's place between -1 and 1.
fn standard(point: usize, points: usize) -> f64 {
    2.0 * point as f64 / (points - 1) as f64 - 1.0
}

/// The odds of each next point of an AR(1) process, on a grid of 2.5 standard deviations each way.
fn autoregression(points: usize, persistence: f64) -> Vec<Vec<f64>> {
    let middle = (points - 1) as f64 / 2.0;
    let width = middle / 2.5 * (1.0 - persistence * persistence).sqrt();
    let row = |point| bell(points, middle + persistence * (point as f64 - middle), width).collect();
    (0..points).map(row).collect()
}
