//! The blocks' free coordinates, as one vector `x`.
//!
//! ```text
//! linear     v = anchor x / unit        dv = anchor dx / unit + v dlog anchor
//! softmax    p = softmax(x + anchor)    dp(i) = p(i) (de(i) - sum over j of p(j) de(j))
//! ```
//!
//! Measuring weights against a learned temperature straightens the ridge along which the two trade
//! off. Coordinates go by [`Role`], so those of interest come first and those of a first stage last.

use std::ops::Range;

use irl_dense::dot;

use crate::{Block, Role, Transform, Values};

/// Energies cannot express an exact zero.
const SMALLEST_PROBABILITY: f64 = 1e-10;

/// One value of one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parameter {
    /// The block's place in the list.
    pub block: usize,
    /// The value's place in the block.
    pub index: usize,
}

/// A list of blocks, and where each one's coordinates lie.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub(crate) blocks: Vec<Block>,
    places: Vec<Place>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Place {
    range: Range<usize>,
    anchor: Option<usize>,
    /// Of a softmax block: the distributions with more than one outcome.
    distributions: Vec<Distribution>,
}

/// One distribution of a softmax block.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Distribution {
    /// Its place among all of the block's distributions.
    pub number: usize,
    pub outcomes: Range<usize>,
    /// The outcome without a coordinate.
    reference: usize,
    /// Its first coordinate, counted from the block's first.
    first: usize,
}

impl Distribution {
    /// Each coordinate, counted from `origin`, with its outcome.
    pub fn free(&self, origin: usize) -> impl Iterator<Item = (usize, usize)> + Clone + use<> {
        let reference = self.reference;
        let outcomes = self.outcomes.clone().filter(move |&outcome| outcome != reference);
        (origin + self.first..).zip(outcomes)
    }
}

fn distributions(sizes: &[usize], start: &[f64]) -> Vec<Distribution> {
    let (mut all, mut end, mut first) = (Vec::new(), 0, 0);
    for (number, &size) in sizes.iter().enumerate() {
        let outcomes = end..end + size;
        end += size;
        let likeliest = outcomes.clone().max_by(|&a, &b| start[a].total_cmp(&start[b]));
        if let Some(reference) = likeliest.filter(|_| size > 1) {
            all.push(Distribution { number, outcomes, reference, first });
            first += size - 1;
        }
    }
    all
}

impl Layout {
    /// Lays out the blocks. One that is relative to a block that is not among them stands alone.
    /// Blocks that [`Block::check_all`] refuses may cause a panic.
    pub fn new(blocks: Vec<Block>) -> Self {
        let mut order: Vec<usize> = (0..blocks.len()).collect();
        order.sort_by_key(|&block| blocks[block].role);
        let (mut places, mut end) = (vec![Place::default(); blocks.len()], 0);
        for block in order {
            let Block { start, transform, relative_to, .. } = &blocks[block];
            let anchor = blocks.iter().position(|other| Some(&other.name) == relative_to.as_ref());
            let (distributions, size) = match transform {
                Transform::Softmax { sizes } => (
                    distributions(sizes, &blocks[anchor.unwrap_or(block)].start),
                    sizes.iter().map(|size| size.saturating_sub(1)).sum(),
                ),
                _ => (Vec::new(), start.len()),
            };
            places[block] = Place { range: end..end + size, anchor, distributions };
            end += size;
        }
        Self { blocks, places }
    }

    /// The blocks, in the order in which they were given.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The place of the block with this name.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.blocks.iter().position(|block| block.name == name)
    }

    /// Each block's start.
    pub fn start(&self) -> Values {
        self.blocks.iter().map(|block| block.start.clone()).collect()
    }

    /// Moves each block's start, which is where a first stage is held.
    pub(crate) fn set_start(&mut self, start: Values) {
        self.blocks.iter_mut().zip(start).for_each(|(block, start)| block.start = start);
    }

    /// The number of coordinates of the blocks in this role, or an earlier one.
    pub fn count_up_to(&self, role: Role) -> usize {
        let places = self.places.iter().zip(&self.blocks).filter(|(_, block)| block.role <= role);
        places.map(|(place, _)| place.range.len()).sum()
    }

    /// The number of coordinates that an ascent moves.
    pub fn free(&self) -> usize {
        self.count_up_to(Role::Nuisance)
    }

    /// The number of coordinates, with those of a first stage.
    pub fn all(&self) -> usize {
        self.count_up_to(Role::FirstStage)
    }

    /// The coordinates of a block.
    pub fn range(&self, block: usize) -> Range<usize> {
        self.places[block].range.clone()
    }

    /// The free coordinates of each distribution in any softmax block.
    pub fn distribution_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let free = self.places.iter().filter(|place| place.range.end <= self.free());
        free.flat_map(|Place { range, distributions, .. }| {
            let first = move |distribution: &Distribution| range.start + distribution.first;
            distributions.iter().map(move |each| first(each)..first(each) + each.outcomes.len() - 1)
        })
    }

    pub(crate) fn distributions(&self, block: usize) -> &[Distribution] {
        &self.places[block].distributions
    }

    /// The distribution that a probability belongs to, unless it is the only outcome.
    pub(crate) fn distribution_of(&self, parameter: Parameter) -> Option<&Distribution> {
        let all = self.distributions(parameter.block);
        let found = all.get(all.partition_point(|each| each.outcomes.end <= parameter.index));
        found.filter(|found| found.outcomes.contains(&parameter.index))
    }

    /// A coordinate's block, and its place among that block's coordinates.
    pub(crate) fn locate(&self, coordinate: usize) -> Parameter {
        let block = self.places.iter().position(|place| place.range.contains(&coordinate));
        let block = block.expect("every coordinate belongs to a block");
        Parameter { block, index: coordinate - self.places[block].range.start }
    }

    /// What a linear block's values are multiples of.
    fn scale(&self, block: usize, at: &Values) -> f64 {
        self.places[block].anchor.map_or(1.0, |anchor| at[anchor][0])
    }

    /// The block and its anchor: those whose coordinates move its values.
    fn movers(&self, block: usize) -> impl Iterator<Item = usize> + use<> {
        std::iter::once(block).chain(self.places[block].anchor)
    }

    /// The values at `x`. Blocks that `x` is too short for keep their start.
    pub fn values(&self, x: &[f64]) -> Values {
        let values_of = |(index, (block, place)): (usize, (&Block, &Place))| {
            let Some(own) = x.get(place.range.clone()).filter(|own| !own.is_empty()) else {
                return block.start.clone();
            };
            match &block.transform {
                Transform::Linear { units } => {
                    let scale = place.anchor.map_or(1.0, |other| x[self.range(other).start].exp());
                    own.iter().zip(units).map(|(x, unit)| x * scale / unit).collect()
                }
                Transform::Softmax { .. } => self.softmax(index, x),
                scalar => own.iter().map(|&x| scalar.unlink(x)).collect(),
            }
        };
        self.blocks.iter().zip(&self.places).enumerate().map(values_of).collect()
    }

    fn softmax(&self, block: usize, x: &[f64]) -> Vec<f64> {
        let mut values = vec![1.0; self.blocks[block].start.len()];
        for distribution in self.distributions(block) {
            values[distribution.outcomes.clone()].fill(0.0);
            for mover in self.movers(block) {
                let free = distribution.free(self.range(mover).start);
                free.for_each(|(coordinate, outcome)| values[outcome] += x[coordinate]);
            }
            let row = &mut values[distribution.outcomes.clone()];
            let highest = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            row.iter_mut().for_each(|energy| *energy = (*energy - highest).exp());
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|weight| *weight /= total);
        }
        values
    }

    /// The free coordinates of some values: the inverse of [`values`](Self::values).
    pub fn coordinates(&self, at: &Values) -> Vec<f64> {
        self.first_coordinates(at, self.free())
    }

    pub(crate) fn first_coordinates(&self, at: &Values, count: usize) -> Vec<f64> {
        let mut x = vec![0.0; count];
        for (block, place) in self.places.iter().enumerate() {
            let Some(own) = x.get_mut(place.range.clone()) else { continue };
            match &self.blocks[block].transform {
                Transform::Linear { units } => {
                    for ((x, value), unit) in own.iter_mut().zip(&at[block]).zip(units) {
                        *x = value * unit / self.scale(block, at);
                    }
                }
                Transform::Softmax { .. } => {
                    let log = |block: usize, at_outcome: usize| {
                        at[block][at_outcome].max(SMALLEST_PROBABILITY).ln()
                    };
                    let energy = |outcome| {
                        log(block, outcome) - place.anchor.map_or(0.0, |other| log(other, outcome))
                    };
                    for each in &place.distributions {
                        for (coordinate, outcome) in each.free(0) {
                            own[coordinate] = energy(outcome) - energy(each.reference);
                        }
                    }
                }
                scalar => own.iter_mut().zip(&at[block]).for_each(|(x, &v)| *x = scalar.link(v)),
            }
        }
        x
    }

    /// The slope of one value in each coordinate that moves it.
    pub fn slopes(&self, parameter: Parameter, at: &Values) -> Vec<(usize, f64)> {
        let Parameter { block, index } = parameter;
        let (value, place) = (at[block][index], &self.places[block]);
        match &self.blocks[block].transform {
            Transform::Linear { units } => {
                let own = (place.range.start + index, self.scale(block, at) / units[index]);
                let anchor = place.anchor.map(|anchor| (self.range(anchor).start, value));
                std::iter::once(own).chain(anchor).collect()
            }
            Transform::Softmax { .. } => {
                let Some(distribution) = self.distribution_of(parameter) else { return Vec::new() };
                let free =
                    self.movers(block).flat_map(|mover| distribution.free(self.range(mover).start));
                let slope = |outcome| value * (f64::from(outcome == index) - at[block][outcome]);
                free.map(|(coordinate, outcome)| (coordinate, slope(outcome))).collect()
            }
            scalar => vec![(place.range.start + index, scalar.slope(value))],
        }
    }

    /// How the values move with each of the first `count` coordinates.
    pub fn directions(&self, at: &Values, count: usize) -> Vec<Values> {
        let mut directions = vec![vec![Vec::new(); at.len()]; count];
        for (block, values) in at.iter().enumerate() {
            if self.movers(block).all(|mover| self.range(mover).start >= count) {
                continue;
            }
            for index in 0..values.len() {
                for (coordinate, slope) in self.slopes(Parameter { block, index }, at) {
                    let Some(direction) = directions.get_mut(coordinate) else { continue };
                    direction[block].resize(values.len(), 0.0);
                    direction[block][index] = slope;
                }
            }
        }
        directions
    }

    /// A gradient by value, as one by the first `count` coordinates, which must end with a block.
    pub fn pull_back(&self, at: &Values, by_value: &Values, count: usize) -> Vec<f64> {
        let mut gradient = vec![0.0; count];
        for (block, slopes) in by_value.iter().enumerate().filter(|(_, own)| !own.is_empty()) {
            let (values, place) = (&at[block], &self.places[block]);
            let Some(own) = gradient.get_mut(place.range.clone()) else { continue };
            match &self.blocks[block].transform {
                Transform::Linear { units } => {
                    for ((sum, slope), unit) in own.iter_mut().zip(slopes).zip(units) {
                        *sum += slope * self.scale(block, at) / unit;
                    }
                    if let Some(anchor) = place.anchor {
                        gradient[self.range(anchor).start] += dot(slopes, values);
                    }
                }
                Transform::Softmax { .. } => {
                    for each in &place.distributions {
                        let mean =
                            dot(&values[each.outcomes.clone()], &slopes[each.outcomes.clone()]);
                        let free =
                            self.movers(block).flat_map(|mover| each.free(self.range(mover).start));
                        for (coordinate, outcome) in free {
                            gradient[coordinate] += values[outcome] * (slopes[outcome] - mean);
                        }
                    }
                }
                scalar => {
                    for ((sum, slope), &value) in own.iter_mut().zip(slopes).zip(values) {
                        *sum += slope * scalar.slope(value);
                    }
                }
            }
        }
        gradient
    }

    /// Whether a coordinate is a multiple of its value.
    pub(crate) fn is_linear(&self, coordinate: usize) -> bool {
        matches!(self.blocks[self.locate(coordinate).block].transform, Transform::Linear { .. })
    }

    /// Changes a linear coordinate's unit so that its size in `x` is at most 1, at the same value.
    pub(crate) fn shrink(&mut self, coordinate: usize, x: &mut [f64]) {
        let Parameter { block, index } = self.locate(coordinate);
        if let Transform::Linear { units } = &mut self.blocks[block].transform {
            let factor = x[coordinate].abs().max(1.0);
            units[index] /= factor;
            x[coordinate] /= factor;
        }
    }
}
