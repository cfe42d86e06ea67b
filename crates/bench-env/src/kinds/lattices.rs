//! Models whose states are several counts, each of which moves by one.

use std::f64::consts::TAU;

use rand::{Rng, RngExt};

use super::{
    Draw,
    table::{Table, action, noise},
};
use crate::{Error, World};

/// A slippery walk in more than two dimensions.
pub(super) fn lattice(mut draw: Draw) -> Result<World, Error> {
    let (side, axes, slip, turns, roughness, discount) = draw.pick([
        (12, 4, 0.2, 7, 0.05, 0.99),
        (12, 4, 0.3, 2, 1.0, 0.95),
        (13, 4, 0.15, 1, 0.3, 0.98),
        (7, 5, 0.3, 9, 0.2, 0.99),
        (11, 4, 0.25, 4, 0.5, 0.97),
        (30, 3, 0.1, 5, 0.1, 0.99),
    ]);
    let side = draw.scaled(side, axes);
    slippery(side, axes, (slip, turns), roughness, &mut draw.rng).world(discount, [1.0, 0.5, 1.0])
}

/// A step each way along each axis. It may slip, and then stays or takes one of the next `turns`
/// ways. The reward is a wave and noise.
pub(super) fn slippery(
    side: usize,
    axes: usize,
    (slip, turns): (f64, usize),
    roughness: f64,
    rng: &mut impl Rng,
) -> Table {
    let phases: Vec<f64> = (0..axes).map(|_| rng.random()).collect();
    Table::new(side.pow(axes as u32), |state| {
        let axis = |axis| Axis::new(state, side, axis);
        let around: Vec<usize> = (0..axes).map(axis).flat_map(|at| [at.down, at.up]).collect();
        let wave = |at: usize| (TAU * (axis(at).count as f64 / side as f64 + phases[at])).cos();
        let (smooth, rough) = ((0..axes).map(wave).sum(), roughness * noise(rng));
        let step = |(way, &aim): (usize, &usize)| {
            let others = around.iter().copied().cycle().skip(way + 1).take(turns);
            let slips = others.chain([state]).map(|next| (next, slip / (turns + 1) as f64));
            action([smooth, -((way % 2) as f64), rough], slips.chain([(aim, 1.0 - slip)]))
        };
        around.iter().enumerate().map(step).collect()
    })
}

/// One server chooses between two queues, and how fast to work. In tandem, the first feeds the second.
pub(super) fn queues(mut draw: Draw) -> Result<World, Error> {
    let (side, speeds, load, tandem, discount) = draw.pick([
        (200, 1, 0.8, false, 0.99),
        (120, 2, 0.9, true, 0.999),
        (150, 3, 0.95, false, 0.995),
        (180, 1, 0.7, true, 0.98),
        (160, 2, 0.85, false, 0.97),
        (140, 3, 0.75, true, 0.995),
    ]);
    let (side, share) = (draw.scaled(side, 2), draw.rng.random_range(0.35..0.65));
    let arrivals = if tandem { [load / 2.0, 0.0] } else { [load * share, load * (1.0 - share)] };
    let table = Table::new(side * side, |state| {
        let queues = [0, 1].map(|axis| Axis::new(state, side, axis));
        let waiting = (queues[0].count + 2 * queues[1].count) as f64 / 20.0;
        let serve = |choice: usize| {
            let (queue, speed) = (choice % 2, (choice / 2 + 1) as f64 / speeds as f64);
            let left = queues[queue].down;
            let passes_on = tandem && queue == 0 && left != state;
            let served = if passes_on { Axis::new(left, side, 1).up } else { left };
            let joined = queues.iter().map(|queue| queue.up).zip(arrivals);
            let features = [-waiting, -speed * speed * f64::from(left != state), -(queue as f64)];
            action(features, joined.chain([(served, speed), (state, 1.0 - speed)]))
        };
        (0..2 * speeds).map(serve).collect()
    });
    table.world(discount, [0.5, 1.0, 0.3])
}

/// One of a state's counts, and the states with one less and one more, as far as the walls allow.
struct Axis {
    count: usize,
    down: usize,
    up: usize,
}

impl Axis {
    fn new(state: usize, side: usize, axis: usize) -> Self {
        let stride = side.pow(axis as u32);
        let count = state / stride % side;
        let down = state - stride * usize::from(count > 0);
        Self { count, down, up: state + stride * usize::from(count + 1 < side) }
    }
}
