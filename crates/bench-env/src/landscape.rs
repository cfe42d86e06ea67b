//! Terrain for the satellite grid: dark forest and bright open ground.

use std::f64::consts::TAU;

use mdp_core::random_stream;
use rand::{Rng, RngExt};

use crate::{Error, lattice::Lattice};

/// Where the goal and the starts lie, on a map whose side is 1.
const GOAL: [f64; 2] = [0.24, 0.16];
const STARTS: [[f64; 2]; 4] = [[0.08, 0.72], [0.34, 0.9], [0.62, 0.76], [0.9, 0.9]];
/// The largest map that the expert crosses within an episode or so.
const WALKABLE_SIZE: usize = 48;

/// A square grey map with its terrain, a goal and a few starts. Cells are numbered row by row.
#[derive(Clone, Debug, PartialEq)]
pub struct Landscape {
    size: usize,
    grey: Vec<f64>,
    forest: Vec<bool>,
}

impl Landscape {
    /// Meadows and copses, and a belt of forest between the starts and the goal.
    ///
    /// The belt is thin in the west and ends in the east. Forest is slow and earns little, so the best route cuts
    /// through it from the west and goes round it from the east. A seed draws the same scene at
    /// every size.
    pub fn generate(size: usize, seed: u64) -> Result<Self, Error> {
        let lattice = Lattice::new(size)?;
        let mut rng = random_stream(seed, 0);
        let [copses, fringe, shade] = [6, 9, 3].map(|coarsest| Noise::new(coarsest, &mut rng));
        let (phase, belt_end) = (rng.random_range(0.0..TAU), rng.random_range(0.56..0.64));
        let grey = (0..lattice.cells()).map(|cell| {
            let at @ [x, y] = lattice.unit_position(cell);
            let spine = 0.48 + 0.05 * (TAU * x + phase).sin();
            let from_belt = (y - spine).hypot((x - belt_end).max(0.0));
            let half_width = 0.04 + 0.14 * (x - 0.18).abs() + 0.03 * fringe.at(at);
            let in_belt = (half_width - from_belt) / 0.01;
            let in_copse = (copses.at(at) - 0.36) / 0.04;
            let in_clearing = (0.08 - distance(at, GOAL)) / 0.01;
            let cover = 1.0 / (1.0 + (-in_belt.max(in_copse).min(-in_clearing)).exp());
            let (meadow, canopy) = (0.7 + 0.16 * shade.at(at), 0.25 + 0.14 * fringe.at(at));
            meadow + cover * (canopy - meadow)
        });
        Self::from_grey(size, grey.collect())
    }

    /// A landscape from grey values in any unit, row by row.
    ///
    /// They are scaled to [0, 1]. Forest is the darker class, split off at the threshold that lies
    /// midway between the two classes' means.
    pub fn from_grey(size: usize, mut grey: Vec<f64>) -> Result<Self, Error> {
        mdp_core::Error::check_length("grey values", Lattice::new(size)?.cells(), grey.len())?;
        let darkest = grey.iter().copied().fold(f64::INFINITY, f64::min);
        let range = grey.iter().copied().fold(f64::NEG_INFINITY, f64::max) - darkest;
        grey.iter_mut().for_each(|value| *value = (*value - darkest) / range);
        if grey.iter().any(|value| !value.is_finite()) {
            return Err(Error::Grey);
        }
        let threshold = two_means_threshold(&grey);
        let forest = grey.iter().map(|&value| value < threshold).collect();
        Ok(Self { size, grey, forest })
    }

    /// The number of cells along a side.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The grey value of each cell, from 0 for the darkest to 1 for the brightest.
    pub fn grey(&self) -> &[f64] {
        &self.grey
    }

    /// Whether each cell is forest.
    pub fn forest(&self) -> &[bool] {
        &self.forest
    }

    /// The goal: the open cell nearest to a fixed point in the north-west.
    pub fn goal(&self) -> usize {
        self.cell_near(GOAL, false)
    }

    /// The starts: the open cells nearest to four fixed points in the south.
    ///
    /// On a map of more than 48 cells a side, no episode from there would meet the goal or the
    /// forest. Four more starts then lie within reach of the goal, and four in the forest.
    pub fn starts(&self) -> Vec<usize> {
        let mut starts = STARTS.map(|point| self.cell_near(point, false)).to_vec();
        if self.size > WALKABLE_SIZE {
            let share = WALKABLE_SIZE as f64 / 2.0 / self.size as f64;
            let closer = |point: [f64; 2]| {
                [0, 1].map(|axis| GOAL[axis] + share * (point[axis] - GOAL[axis]))
            };
            starts.extend(STARTS.map(|point| self.cell_near(closer(point), false)));
            starts.extend(STARTS.map(|[x, _]| self.cell_near([x, 0.5], true)));
        }
        starts
    }

    fn cell_near(&self, point: [f64; 2], in_forest: bool) -> usize {
        let lattice = Lattice { size: self.size };
        (0..lattice.cells())
            .filter(|&cell| self.forest[cell] == in_forest)
            .map(|cell| (cell, distance(lattice.unit_position(cell), point)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .expect("the brightest cell is open, and the darkest is forest")
            .0
    }
}

pub(crate) fn distance(a: [f64; 2], b: [f64; 2]) -> f64 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

/// Lloyd's algorithm for two classes, on values that include 0 and 1.
fn two_means_threshold(values: &[f64]) -> f64 {
    const MOST_ROUNDS: usize = 100;
    let mut threshold = 0.5;
    for _ in 0..MOST_ROUNDS {
        let (mut sums, mut counts) = ([0.0; 2], [0.0; 2]);
        for &value in values {
            let class = usize::from(value < threshold);
            sums[class] += value;
            counts[class] += 1.0;
        }
        let midway = (sums[0] / counts[0] + sums[1] / counts[1]) / 2.0;
        if midway == threshold {
            break;
        }
        threshold = midway;
    }
    threshold
}

/// Fractal value noise on the unit square, between -1 and 1.
struct Noise {
    /// For each octave, its number of intervals along a side and the heights at their corners.
    octaves: Vec<(usize, Vec<f64>)>,
}

impl Noise {
    const OCTAVES: usize = 5;

    fn new(coarsest: usize, rng: &mut impl Rng) -> Self {
        let octaves = (0..Self::OCTAVES).map(|octave| {
            let (intervals, amplitude) = (coarsest << octave, 0.5_f64.powi(octave as i32 + 1));
            let corners = 0..(intervals + 1).pow(2);
            (intervals, corners.map(|_| rng.random_range(-amplitude..amplitude)).collect())
        });
        Self { octaves: octaves.collect() }
    }

    fn at(&self, point: [f64; 2]) -> f64 {
        let blend = |from: f64, to: f64, t: f64| from + (to - from) * t * t * (3.0 - 2.0 * t);
        let height = |(intervals, heights): &(usize, Vec<f64>)| {
            let [x, y] = point.map(|coordinate| coordinate * *intervals as f64);
            let (column, row) = (x as usize, y as usize);
            let [above, below] = [row, row + 1].map(|row| {
                let corner = row * (intervals + 1) + column;
                blend(heights[corner], heights[corner + 1], x - column as f64)
            });
            blend(above, below, y - row as f64)
        };
        self.octaves.iter().map(height).sum()
    }
}
