//! The values that a variable can take.
//!
//! A *value* is what a formula sees: the middle of a bin, a number, or the index of a label.

use irl_table::{Cell, Labels, Sheet, quoted};

use super::settled::Settled;
use crate::Bins;

/// A number this share of the whole range beyond the last edge is on it, but for single precision.
const SLACK: f64 = 1e-6;

/// How a variable's cells become values.
#[derive(Clone, Debug, PartialEq)]
pub enum Scale {
    /// The middles of bins.
    Bins {
        /// Their edges, in rising order.
        edges: Vec<f64>,
        /// Whether the end bins also hold all that lies beyond them, as those of quantiles do.
        is_open: bool,
    },
    /// Evenly spaced numbers, along which increments move.
    Steps {
        /// The lowest.
        from: f64,
        /// The distance between neighbours.
        step: f64,
        /// How many there are.
        count: usize,
    },
    /// Numbers as they are: one of these in rising order or, if there are none, any.
    Numbers(Vec<f64>),
    /// Text.
    Labels(Labels),
}

/// A number without the rounding errors of arithmetic, so that 0.1 + 0.2 is 0.3.
#[inline]
pub(super) fn tidy(number: f64) -> f64 {
    if number as i64 as f64 == number {
        return number + 0.0;
    }
    let unit = 10_f64.powi((11 - number.abs().log10().floor() as i32).clamp(0, 22));
    (number * unit).round() / unit + 0.0
}

/// The same for a sum of two numbers, which may cancel.
fn tidy_sum(first: f64, second: f64) -> f64 {
    let unit = 10_f64
        .powi((11 - first.abs().max(second.abs()).log10().floor() as i64 as i32).clamp(0, 22));
    if first == 0.0 { tidy(second) } else { ((first + second) * unit).round() / unit + 0.0 }
}

impl Scale {
    /// `sample` holds numbers with their weights, which only quantiles need.
    pub(crate) fn of_bins(bins: &Bins, sample: &mut [(f64, f64)]) -> Self {
        let edges = match *bins {
            Bins::Even { from, width, count } => {
                (0..=count).map(|edge| tidy_sum(from, width * edge as f64)).collect()
            }
            Bins::Edges(ref edges) => edges.iter().copied().map(tidy).collect(),
            Bins::Quantiles(count) => quantiles(sample, count),
        };
        Self::Bins { edges, is_open: matches!(bins, Bins::Quantiles(_)) }
    }

    /// The widest even steps that pass through some numbers in rising order, if `most` are enough.
    pub(super) fn of_steps(numbers: &[f64], most: usize) -> Option<Self> {
        let (from, range) = (*numbers.first()?, numbers.last()? - numbers[0]);
        let is_whole = |steps: f64| (steps - steps.round()).abs() < 1e-3;
        let fits =
            |&steps: &usize| numbers.iter().all(|at| is_whole((at - from) / range * steps as f64));
        if range == 0.0 {
            return Some(Self::Steps { from, step: 1.0, count: 1 });
        }
        let steps = (numbers.len() - 1..most).find(fits)?;
        Some(Self::Steps { from, step: tidy(range / steps as f64), count: steps + 1 })
    }

    /// Every value in order. Numbers that may be any have none.
    pub(super) fn values(&self) -> Vec<f64> {
        match self {
            Self::Bins { edges, .. } => (1..edges.len()).map(|bin| self.value(bin - 1)).collect(),
            Self::Steps { count, .. } => (0..*count).map(|step| self.value(step)).collect(),
            Self::Numbers(numbers) => numbers.clone(),
            Self::Labels(labels) => (0..labels.len()).map(|label| label as f64).collect(),
        }
    }

    fn value(&self, position: usize) -> f64 {
        match self {
            Self::Bins { edges, .. } => tidy_sum(edges[position] / 2.0, edges[position + 1] / 2.0),
            Self::Steps { from, step, .. } => tidy_sum(*from, step * position as f64),
            Self::Numbers(_) | Self::Labels(_) => position as f64,
        }
    }

    /// The position of a number among the bins or the steps, whose ends absorb, and that of the last.
    pub(super) fn position(&self, number: f64) -> Option<(usize, usize)> {
        match self {
            Self::Bins { edges, .. } => {
                let (inner, number) = (&edges[1..edges.len() - 1], tidy(number));
                Some((inner.partition_point(|&edge| edge <= number), inner.len()))
            }
            Self::Steps { from, step, count } => {
                Some(((((number - from) / step).round() as usize).min(count - 1), count - 1))
            }
            Self::Numbers(_) | Self::Labels(_) => None,
        }
    }

    /// The value that stands for a number.
    #[inline]
    pub(super) fn settle(&self, number: f64) -> f64 {
        self.position(number).map_or_else(|| tidy(number), |(position, _)| self.value(position))
    }

    /// Whether a number lies within the bins, if there are any.
    pub(super) fn holds(&self, number: f64) -> bool {
        let Self::Bins { edges, is_open: false } = self else { return true };
        let (low, high) = (edges[0], edges[edges.len() - 1]);
        (low - SLACK * (high - low)..=high + SLACK * (high - low)).contains(&number)
    }

    pub(super) fn labels(&self) -> Option<&Labels> {
        if let Self::Labels(labels) = self { Some(labels) } else { None }
    }

    /// A cell of the demonstrations as a value, unless it is missing.
    #[inline]
    pub(super) fn read(
        &self,
        row: &mut Sheet,
        column: usize,
        recent: &mut Settled,
    ) -> Result<Option<f64>, String> {
        if let Self::Labels(labels) = self {
            return Ok(row
                .label_or_none(Some(column), labels, row.heading(column))?
                .map(f64::from));
        } else if row.cell(column).is_missing() {
            return Ok(None);
        }
        match recent.read(row, column, self)? {
            value if value.is_held => Ok(Some(value.settled)),
            value => self.admit(row.heading(column), value.number).map(Some),
        }
    }

    /// A number as a value, unless it lies outside the bins.
    pub(crate) fn admit(&self, name: &str, number: f64) -> Result<f64, String> {
        match self {
            Self::Bins { edges, .. } if !self.holds(number) => Err(format!(
                "{} is {number}, outside its bins, which run from {} to {}; widen the \
                     bins, or correct the value",
                quoted(name),
                edges[0],
                edges[edges.len() - 1]
            )),
            _ => Ok(self.settle(number)),
        }
    }

    /// A value as a table shows it.
    pub(super) fn cell(&self, value: f64) -> Cell<'_> {
        self.labels().map_or(Cell::Number(value), |labels| Cell::Text(labels.get(value as usize)))
    }
}

/// The edges that part a sample into equal shares, interpolated as if each number were repeated by
/// its weight. Equal edges are merged.
fn quantiles(sample: &mut [(f64, f64)], count: usize) -> Vec<f64> {
    sample.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let unit = sample.iter().fold(1.0, |least, &(_, weight)| weight.min(least));
    let ends = Vec::from_iter(sample.iter().scan(0.0, |sum, (_, weight)| {
        *sum += weight / unit;
        Some(*sum)
    }));
    let Some(total) = ends.last() else { return Vec::new() };
    let ranked =
        |rank: f64| sample[ends.partition_point(|&end| end <= rank + 1e-9).min(ends.len() - 1)].0;
    let edge = |edge: usize| {
        let rank = (total - 1.0) * edge as f64 / count as f64;
        let below = ranked(rank.floor());
        tidy(below + rank.fract() * (ranked(rank.ceil()) - below))
    };
    let mut edges = Vec::from_iter((0..count).map(edge).chain([tidy(ranked(*total))]));
    edges.dedup();
    if let [only] = edges[..] {
        edges.push(only);
    }
    edges
}
