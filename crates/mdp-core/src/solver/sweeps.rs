//! Modified policy iteration for the max backup: choose the greedy policy, then sweep it a few times.
//!
//! ```text
//! V(s) <- R(s, a) + discount * sum over s' of P(s' | s, a) V(s'),    a = the choice in s
//! ```
//!
//! On a map the sweeps update in place, against the flow, and solve self-loops exactly. On a
//! well-mixed graph they update all states at once: the error then soon becomes a constant, which
//! the error bound removes. Either way they stop when they no longer pay, and Newton's method goes on.

use rayon::prelude::*;

use super::bellman::{Bellman, Change, PARALLEL_ENTRIES};
use crate::{Work, kernels::expectation};

const MOST_ROUNDS: usize = 100;
/// Rounds that may pass without halving the residual.
const PATIENCE: usize = 6;
const MOST_SWEEPS: usize = 12;

/// One action per state, copied out so that a sweep reads memory in order.
struct Policy<'a> {
    bellman: Bellman<'a>,
    in_place: bool,
    order: Vec<u32>,
    /// By state: the row that it has, and the pair that is in it.
    rows: Vec<u32>,
    chosen: Vec<u32>,
    /// By row. Rows are padded to the state's longest action, so that any of them fits.
    starts: Vec<u32>,
    constants: Vec<f64>,
    successors: Vec<u32>,
    coefficients: Vec<f64>,
}

const NO_CHOICE: u32 = u32::MAX;

/// Improves `values` until the residual is below `target` or stops falling.
/// With an `order`, sweeps update in place.
pub(super) fn sweep(
    bellman: Bellman,
    order: Option<Vec<u32>>,
    values: &mut Vec<f64>,
    target: f64,
    work: &mut Work,
) {
    let mut policy = Policy::new(bellman, order);
    let mut choices = vec![NO_CHOICE; values.len()];
    let mut next = vec![0.0; values.len()];
    let (mut record, mut rounds_since_record) = (f64::INFINITY, 0);
    for _ in 0..MOST_ROUNDS {
        let change = policy.greedy(values, &mut next, &mut choices);
        let residual = policy.measure(change);
        work.backups += 1;
        (record, rounds_since_record) =
            if residual < record / 2.0 { (residual, 0) } else { (record, rounds_since_record + 1) };
        std::mem::swap(values, &mut next);
        if residual <= target || rounds_since_record == PATIENCE {
            return;
        }
        if policy.in_place {
            super::fronts::follow(bellman.mdp, &next, values, change.highest, |state, values| {
                let (pair, value) = bellman.best(state, values);
                choices[state] = pair.map_or(NO_CHOICE, |pair| pair as u32);
                value
            });
        }
        let switched = policy.adopt(&choices);
        // While many choices still change, an exact evaluation would be wasted.
        let enough = if switched == 0 { target / 2.0 } else { (residual * 0.1).max(target / 2.0) };
        let mut last = f64::INFINITY;
        for _ in 0..if switched == 0 { 4 * MOST_SWEEPS } else { MOST_SWEEPS } {
            last = if policy.in_place {
                policy.sweep_in_place(values)
            } else {
                policy.sweep_at_once(values, &mut next)
            };
            work.policy_sweeps += 1;
            if last <= enough {
                break;
            }
        }
        tracing::trace!(residual, switched, last, work.policy_sweeps, "policy round");
        if switched == 0 && (last <= enough || last > residual * 1e-2) {
            return;
        }
    }
}

impl<'a> Policy<'a> {
    fn new(bellman: Bellman<'a>, order: Option<Vec<u32>>) -> Self {
        let (mdp, in_place) = (bellman.mdp, order.is_some());
        let order = order.unwrap_or_else(|| (0..mdp.states() as u32).collect());
        let longest = |state| {
            mdp.pairs_of(state).map(|pair| mdp.entries_of(pair).len() as u32).max().unwrap_or(0)
        };
        let (mut rows, mut starts) = (vec![0; order.len()], vec![0; order.len() + 1]);
        order.iter().enumerate().for_each(|(row, &state)| rows[state as usize] = row as u32);
        rows.iter().enumerate().for_each(|(state, &row)| starts[row as usize + 1] = longest(state));
        (0..order.len()).for_each(|row| starts[row + 1] += starts[row]);
        let entries = starts[order.len()] as usize;
        let (chosen, constants) = (vec![NO_CHOICE; order.len()], vec![0.0; order.len()]);
        let (successors, coefficients) = (vec![0; entries], vec![0.0; entries]);
        Self { bellman, in_place, order, rows, chosen, starts, constants, successors, coefficients }
    }

    fn measure(&self, change: Change) -> f64 {
        if self.in_place { change.size() } else { change.span() / 2.0 }
    }

    /// States per parallel task.
    fn grain(&self, entries: usize) -> usize {
        (PARALLEL_ENTRIES * self.order.len() / entries.max(1)).max(1)
    }

    fn greedy(&self, values: &[f64], next: &mut [f64], choices: &mut [u32]) -> Change {
        let grain = self.grain(self.bellman.mdp.entries());
        let block = |(block, (next, choices)): (usize, (&mut [f64], &mut [u32]))| {
            let mut change = Change::NONE;
            for ((next, choice), state) in next.iter_mut().zip(choices).zip(block * grain..) {
                let (pair, value) = self.bellman.best(state, values);
                (*choice, *next) = (pair.map_or(NO_CHOICE, |pair| pair as u32), value);
                change.include(values[state], value);
            }
            change
        };
        if grain >= values.len() {
            return block((0, (next, choices)));
        }
        let blocks = next.par_chunks_mut(grain).zip(choices.par_chunks_mut(grain));
        blocks.enumerate().map(block).reduce(|| Change::NONE, Change::merge)
    }

    /// Copies in the rows of the choices that changed, and counts them.
    fn adopt(&mut self, choices: &[u32]) -> usize {
        let Bellman { mdp, task } = self.bellman;
        let mut switched = 0;
        for (state, (&choice, chosen)) in choices.iter().zip(&mut self.chosen).enumerate() {
            if std::mem::replace(chosen, choice) == choice || choice == NO_CHOICE {
                continue;
            }
            switched += 1;
            let (pair, row) = (choice as usize, self.rows[state] as usize);
            let entries =
                || mdp.successors_of(pair).iter().zip(&task.probabilities[mdp.entries_of(pair)]);
            let is_solved = |next: u32| self.in_place && next as usize == state;
            let staying: f64 =
                entries().map(|(&next, &chance)| if is_solved(next) { chance } else { 0.0 }).sum();
            let scale = (1.0 - mdp.discount() * staying).recip();
            self.constants[row] = task.rewards[pair] * scale;
            let padded = entries().chain(std::iter::repeat((&0, &0.0)));
            for (slot, (&next, &chance)) in
                (self.starts[row] as usize..self.starts[row + 1] as usize).zip(padded)
            {
                self.successors[slot] = next;
                self.coefficients[slot] =
                    if is_solved(next) { 0.0 } else { mdp.discount() * chance * scale };
            }
        }
        switched
    }

    #[inline(always)]
    fn value(&self, row: usize, values: &[f64]) -> f64 {
        let slots = self.starts[row] as usize..self.starts[row + 1] as usize;
        self.constants[row]
            + expectation(&self.coefficients[slots.clone()], &self.successors[slots], values)
    }

    fn sweep_in_place(&self, values: &mut [f64]) -> f64 {
        let mut change = Change::NONE;
        for (row, &state) in self.order.iter().enumerate() {
            let value = self.value(row, values);
            change.include(std::mem::replace(&mut values[state as usize], value), value);
        }
        self.measure(change)
    }

    fn sweep_at_once(&self, values: &mut Vec<f64>, next: &mut Vec<f64>) -> f64 {
        let grain = self.grain(self.successors.len());
        let block = |(block, next): (usize, &mut [f64])| {
            let mut change = Change::NONE;
            for (next, state) in next.iter_mut().zip(block * grain..) {
                *next = self.value(state, values);
                change.include(values[state], *next);
            }
            change
        };
        let change = match grain >= values.len() {
            true => block((0, next)),
            false => next
                .par_chunks_mut(grain)
                .enumerate()
                .map(block)
                .reduce(|| Change::NONE, Change::merge),
        };
        std::mem::swap(values, next);
        self.measure(change)
    }
}
