//! Draws a park with patches of mud, and walkers who avoid them: `park FOLDER`.
//!
//! The walkers do not follow the model that `irl fit` assumes. Each takes the cheapest way across a
//! fine mesh, on which it has whims of its own, and is then seen at intervals with some error.

use std::{cmp::Reverse, collections::BinaryHeap, error::Error, fmt::Write, fs, path::PathBuf};

use image::{Rgb, RgbImage};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

const WIDTH: usize = 240;
const HEIGHT: usize = 160;
const MESH: usize = 4;
const WALKERS: usize = 80;
/// The cost of a step through mud, against 1 on grass.
const MUD_COST: f64 = 3.0;
/// The centre and radius of each patch.
const PATCHES: [(f64, f64, f64); 5] = [
    (60.0, 45.0, 24.0),
    (120.0, 95.0, 28.0),
    (180.0, 40.0, 20.0),
    (50.0, 120.0, 16.0),
    (195.0, 120.0, 18.0),
];

fn is_mud(x: usize, y: usize) -> bool {
    PATCHES.iter().any(|&(cx, cy, radius)| (x as f64 - cx).hypot(y as f64 - cy) < radius)
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args().nth(1).ok_or("usage: park FOLDER")?);
    let mut rng = ChaCha8Rng::seed_from_u64(0);

    // Shade and flowers vary the colours, and mean nothing to the walkers.
    let scene = RgbImage::from_fn(WIDTH as u32, HEIGHT as u32, |x, y| {
        let shade = 18.0 * (f64::from(x / 4) / 5.0).sin() * (f64::from(y / 4) / 4.0).cos();
        let flowers = 14.0 * (f64::from(x / 4 + 2 * (y / 4)) / 7.0).sin();
        let [red, green, blue] =
            if is_mud(x as usize, y as usize) { [140.0, 110.0, 70.0] } else { [90.0, 150.0, 80.0] };
        Rgb([red, green, blue + flowers].map(|level| (level + shade) as u8))
    });
    scene.save(folder.join("scene.png"))?;

    let (columns, rows) = (WIDTH / MESH, HEIGHT / MESH);
    let centre =
        |node: usize| [node % columns, node / columns].map(|index| index * MESH + MESH / 2);
    let mut table = String::from("episode,step,x,y\n");
    for walker in 0..WALKERS {
        let ground = |node| if is_mud(centre(node)[0], centre(node)[1]) { MUD_COST } else { 1.0 };
        let costs: Vec<f64> =
            (0..columns * rows).map(|node| ground(node) * rng.random_range(0.4..1.6)).collect();
        let mut ends = [0, columns - 1].map(|column| rng.random_range(0..rows) * columns + column);
        ends.rotate_left(walker % 2);
        for (step, node) in cheapest_way(&costs, columns, ends).into_iter().step_by(3).enumerate() {
            let [x, y] = centre(node).map(|at| at as f64 + rng.random_range(-1.5..1.5));
            writeln!(table, "{walker},{step},{x:.1},{y:.1}")?;
        }
    }
    Ok(fs::write(folder.join("tracks.csv"), table)?)
}

/// Dijkstra's algorithm, from the end backwards.
fn cheapest_way(costs: &[f64], columns: usize, [start, end]: [usize; 2]) -> Vec<usize> {
    let mut towards = vec![None; costs.len()];
    let mut frontier = BinaryHeap::from([Reverse((0, end, end))]);
    while let Some(Reverse((paid, node, from))) = frontier.pop() {
        if towards[node].is_some() {
            continue;
        }
        towards[node] = Some(from);
        let (column, row) = (node % columns, node / columns);
        for y in row.saturating_sub(1)..(row + 2).min(costs.len() / columns) {
            for x in column.saturating_sub(1)..(column + 2).min(columns) {
                let length = (x as f64 - column as f64).hypot(y as f64 - row as f64);
                let next = y * columns + x;
                frontier.push(Reverse((paid + (1000.0 * length * costs[next]) as u64, next, node)));
            }
        }
    }
    std::iter::successors(Some(start), |&node| towards[node].filter(|_| node != end)).collect()
}
