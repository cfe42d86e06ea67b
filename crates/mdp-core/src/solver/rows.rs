//! Sweeps of one policy.
//!
//! ```text
//! V(s) <- R(s, a) + discount * sum over s' of P(s' | s, a) V(s'),    a = the choice in s
//! ```
//!
//! On a well-mixed graph all states are updated at once: the error then soon becomes a constant,
//! which the error bound removes. On a map they are updated in place, against the flow, and each
//! change is enlarged to allow for the successors that will make about the same one:
//!
//! ```text
//! V(s) <- V(s) + change / (1 - discount * (P(s itself) + FORESIGHT * P(states not yet updated)))
//! ```

use super::bellman::{Bellman, Change, NO_CHOICE};
use irl_kernels::expectation;

use crate::{threads::in_blocks, workspace::Buffer};

/// With more foresight, or for more of the probability, neighbours overshoot each other.
const FORESIGHT: f64 = 0.75;
const MOST_FORESEEN: f64 = 0.2;

/// One action per state, copied out and renumbered so that a sweep reads memory in order.
pub(super) struct Rows<'a> {
    bellman: Bellman<'a>,
    /// The pair that each state's row holds.
    pub chosen: Vec<u32>,
    /// The row of each state. Empty if rows are in the states' order and updated all at once.
    row_of_state: Vec<u32>,
    /// Rows are padded to the state's longest action, so that any of them fits.
    starts: Vec<u32>,
    /// A row's constant, and the coefficient of its own value.
    heads: Buffer<[f64; 2]>,
    successors: Buffer<u32>,
    coefficients: Buffer<f64>,
    layout: Layout,
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// Rows as long as there are states are read where they lie.
    Uncopied,
    Even(u32),
    Ragged,
}

impl<'a> Rows<'a> {
    /// With an `order`, sweeps update in place.
    pub fn new(bellman: Bellman<'a>, order: Option<Vec<u32>>) -> Self {
        let (mdp, states) = (bellman.mdp, bellman.mdp.states());
        let mut row_of_state = vec![0; order.as_ref().map_or(0, Vec::len)];
        order
            .iter()
            .flatten()
            .zip(0..)
            .for_each(|(&state, row)| row_of_state[state as usize] = row);
        let mut starts = vec![0; states + 1];
        for state in 0..states {
            let lengths = mdp.pairs_of(state).map(|pair| mdp.entries_of(pair).len() as u32);
            starts[row_of(&row_of_state, state) + 1] = lengths.max().unwrap_or(0);
        }
        let layout = match starts[1..].iter().all(|&length| length == starts[1]) {
            _ if mdp.is_full && order.is_none() && bellman.task.goal.is_none() => Layout::Uncopied,
            true => Layout::Even(starts[1]),
            false => Layout::Ragged,
        };
        (0..states).for_each(|row| starts[row + 1] += starts[row]);
        let entries = if layout == Layout::Uncopied { 0 } else { starts[states] as usize };
        Self {
            bellman,
            chosen: vec![NO_CHOICE; states],
            row_of_state,
            starts,
            heads: mdp.workspace().filled([0.0; 2], states),
            successors: mdp.workspace().filled(0, entries),
            coefficients: mdp.workspace().filled(0.0, entries),
            layout,
        }
    }

    pub fn in_place(&self) -> bool {
        !self.row_of_state.is_empty()
    }

    /// The part of a change that further sweeps must remove.
    pub fn measure(&self, change: Change) -> f64 {
        if self.in_place() { change.size() } else { change.span() / 2.0 }
    }

    /// Copies in the rows of the choices that changed, and counts them.
    pub fn adopt(&mut self, choices: &[u32]) -> usize {
        let mut switched = 0;
        for (state, &choice) in choices.iter().enumerate() {
            if std::mem::replace(&mut self.chosen[state], choice) != choice {
                switched += 1;
                if self.layout != Layout::Uncopied {
                    self.copy(state, choice as usize);
                }
            }
        }
        switched
    }

    #[inline]
    fn copy(&mut self, state: usize, pair: usize) {
        let (Bellman { mdp, task, discount }, in_place) = (self.bellman, self.in_place());
        let row = row_of(&self.row_of_state, state);
        let slots = self.starts[row] as usize..self.starts[row + 1] as usize;
        let (successors, coefficients) =
            (&mut self.successors[slots.clone()], &mut self.coefficients[slots]);
        let chances = &task.probabilities[mdp.entries_of(pair)];
        for (successor, &next) in successors.iter_mut().zip(mdp.successors_of(pair)) {
            *successor = row_of(&self.row_of_state, next as usize) as u32;
        }
        let (mut staying, mut later) = (0.0, 0.0);
        for (&next, chance) in successors.iter().zip(chances).filter(|_| in_place) {
            staying += chance * f64::from(next as usize == row);
            later += chance * f64::from(next as usize > row);
        }
        let foreseen = staying + FORESIGHT * f64::min(later, MOST_FORESEEN * (1.0 - staying));
        let scale = (1.0 - discount * foreseen).recip();
        self.heads[row] = [scale * task.rewards[pair], 1.0 - scale];
        for (slot, coefficient) in coefficients.iter_mut().enumerate() {
            *coefficient = chances.get(slot).map_or(0.0, |chance| scale * discount * chance);
        }
    }

    /// Sweeps once, and again for as long as `go_on` says so on hearing what a sweep changed.
    pub fn sweep(
        &self,
        values: &mut Vec<f64>,
        spare: &mut Vec<f64>,
        mut go_on: impl FnMut(f64) -> bool,
    ) {
        if self.in_place() {
            let rows = || self.row_of_state.iter().map(|&row| row as usize);
            rows().zip(&*values).for_each(|(row, &value)| spare[row] = value);
            while go_on(self.measure(self.update(0, None, spare))) {}
            rows().zip(values).for_each(|(row, value)| *value = spare[row]);
            return;
        }
        loop {
            let work = self.starts[values.len()] as usize;
            let change = in_blocks(0..values.len(), work, &mut spare[..], &|rows, next| {
                self.update(rows.start, Some(values), next)
            });
            std::mem::swap(values, spare);
            if !go_on(self.measure(change)) {
                return;
            }
        }
    }

    /// Writes the rows from `first` on to `output`, reading `input` or else `output` itself.
    #[inline(always)]
    fn update(&self, first: usize, input: Option<&[f64]>, output: &mut [f64]) -> Change {
        match self.layout {
            Layout::Uncopied => {
                let q =
                    |&pair: &u32| move |_, values: &[f64]| self.bellman.q(pair as usize, values);
                update_rows(first, input, output, self.chosen[first..].iter().map(q))
            }
            // Knowing the common widths when compiling halves the time.
            Layout::Even(3) => self.update_copied(first, input, output, self.even::<3>(first)),
            Layout::Even(5) => self.update_copied(first, input, output, self.even::<5>(first)),
            _ => {
                let rows = self.starts[first..].array_windows().map(|&[start, end]| {
                    let slots = start as usize..end as usize;
                    (&self.coefficients[slots.clone()], &self.successors[slots])
                });
                self.update_copied(first, input, output, rows)
            }
        }
    }

    #[inline(always)]
    fn even<const WIDTH: usize>(&self, first: usize) -> impl Iterator<Item = (&[f64], &[u32])> {
        let coefficients = &self.coefficients.as_chunks::<WIDTH>().0[first..];
        let successors = &self.successors.as_chunks::<WIDTH>().0[first..];
        coefficients.iter().zip(successors).map(|(left, right)| (&left[..], &right[..]))
    }

    #[inline(always)]
    fn update_copied<'r>(
        &self,
        first: usize,
        input: Option<&[f64]>,
        output: &mut [f64],
        rows: impl Iterator<Item = (&'r [f64], &'r [u32])>,
    ) -> Change {
        let rows = rows.zip(&self.heads[first..]).map(|((coefficients, successors), head)| {
            #[inline(always)]
            move |old: f64, values: &[f64]| {
                head[0] + head[1] * old + expectation(coefficients, successors, values)
            }
        });
        update_rows(first, input, output, rows)
    }
}

/// Each of `rows` gives a new value from its old one and from all values.
#[inline(always)]
fn update_rows(
    first: usize,
    input: Option<&[f64]>,
    output: &mut [f64],
    rows: impl Iterator<Item = impl Fn(f64, &[f64]) -> f64>,
) -> Change {
    let mut change = Change::NONE;
    for (index, row) in (0..output.len()).zip(rows) {
        let values = input.unwrap_or(output);
        let (old, new) = (values[first + index], row(values[first + index], values));
        change.include(old, new);
        output[index] = new;
    }
    change
}

#[inline(always)]
fn row_of(row_of_state: &[u32], state: usize) -> usize {
    row_of_state.get(state).map_or(state, |&row| row as usize)
}
