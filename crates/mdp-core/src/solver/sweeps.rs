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

use super::{
    bellman::{Bellman, Change, NO_CHOICE, PARALLEL_ENTRIES},
    fronts,
};
use crate::{Work, kernels::expectation};

/// Rounds that may pass without halving the residual.
const PATIENCE: usize = 8;
const MOST_SWEEPS: usize = 12;

/// One action per state, copied out and renumbered so that a sweep reads memory in order.
struct Policy<'a> {
    bellman: Bellman<'a>,
    in_place: bool,
    /// By state: the row that it has, and the pair that is in it.
    rows: Vec<u32>,
    chosen: Vec<u32>,
    /// By row. Rows are padded to the state's longest action, so that any of them fits.
    starts: Vec<u32>,
    constants: Vec<f64>,
    successors: Vec<u32>,
    coefficients: Vec<f64>,
    /// The length of every row, if they all have the same.
    width: Option<usize>,
    is_copied: bool,
}

/// Rounds of choosing and sweeping, which resume where they left off.
pub(super) struct Sweeper<'a> {
    policy: Policy<'a>,
    choices: Vec<u32>,
    spare: Vec<f64>,
    record: f64,
    rounds_since_record: usize,
}

impl<'a> Sweeper<'a> {
    /// With an `order`, sweeps update in place.
    pub fn new(bellman: Bellman<'a>, order: Option<Vec<u32>>) -> Self {
        let states = bellman.mdp.states();
        let (choices, spare) = (vec![NO_CHOICE; states], vec![0.0; states]);
        Self {
            policy: Policy::new(bellman, order),
            choices,
            spare,
            record: f64::INFINITY,
            rounds_since_record: 0,
        }
    }

    /// Improves `values` until their residual is probably below `target`. Returns `false` if it
    /// stopped falling first.
    pub fn improve(&mut self, values: &mut Vec<f64>, target: f64, work: &mut Work) -> bool {
        let Self { policy, choices, spare, record, rounds_since_record } = self;
        loop {
            let residual = policy.measure(policy.greedy(values, spare, choices));
            work.backups += 1;
            std::mem::swap(values, spare);
            *rounds_since_record += 1;
            if residual < *record / 2.0 {
                (*record, *rounds_since_record) = (residual, 0);
            }
            if residual <= target || *rounds_since_record >= PATIENCE {
                return *rounds_since_record < PATIENCE;
            }
            if policy.in_place {
                policy.follow_fronts(values, choices, target);
            }
            let switched = policy.adopt(choices);
            // While choices still change, an exact evaluation would be wasted.
            let (enough, most) = match switched {
                0 => (target / 2.0, 10 * MOST_SWEEPS),
                _ => ((residual * 0.05).max(target / 2.0), MOST_SWEEPS),
            };
            let (left, sweeps) = policy.evaluate(values, spare, enough, most);
            work.policy_sweeps += sweeps;
            tracing::trace!(residual, switched, left, sweeps, "policy round");
            if switched == 0 {
                return left <= enough;
            }
        }
    }
}

impl<'a> Policy<'a> {
    fn new(bellman: Bellman<'a>, order: Option<Vec<u32>>) -> Self {
        let (mdp, states) = (bellman.mdp, bellman.mdp.states());
        let mut rows: Vec<u32> = (0..states as u32).collect();
        order.iter().flatten().zip(0..).for_each(|(&state, row)| rows[state as usize] = row);
        let longest = |state| {
            mdp.pairs_of(state).map(|pair| mdp.entries_of(pair).len() as u32).max().unwrap_or(0)
        };
        let mut starts = vec![0; states + 1];
        rows.iter().enumerate().for_each(|(state, &row)| starts[row as usize + 1] = longest(state));
        let width =
            starts[1..].iter().all(|&length| length == starts[1]).then_some(starts[1] as usize);
        (0..states).for_each(|row| starts[row + 1] += starts[row]);
        // Sweeps all at once read a full model's rows where they lie.
        let is_copied = order.is_some() || !mdp.is_full || bellman.task.goal.is_some();
        let entries = if is_copied { starts[states] as usize } else { 0 };
        Self {
            bellman,
            in_place: order.is_some(),
            rows,
            chosen: vec![NO_CHOICE; states],
            starts,
            constants: vec![0.0; states],
            successors: vec![0; entries],
            coefficients: vec![0.0; entries],
            width,
            is_copied,
        }
    }

    fn measure(&self, change: Change) -> f64 {
        if self.in_place { change.size() } else { change.span() / 2.0 }
    }

    /// States per parallel task.
    fn grain(&self, entries: usize) -> usize {
        (PARALLEL_ENTRIES * self.rows.len() / entries.max(1)).max(1)
    }

    fn greedy(&self, values: &[f64], next: &mut [f64], choices: &mut [u32]) -> Change {
        let grain = self.grain(self.bellman.mdp.entries());
        // A cold start has no future to add, which saves reading the transitions.
        let future = values.iter().any(|&value| value != 0.0).then_some(values);
        let block = |(block, (next, choices)): (usize, (&mut [f64], &mut [u32]))| {
            let mut change = Change::NONE;
            for ((next, choice), state) in next.iter_mut().zip(choices).zip(block * grain..) {
                (*choice, *next) = match future {
                    Some(values) => self.bellman.best(state, |pair| self.bellman.q(pair, values)),
                    None => self.bellman.best(state, |pair| self.bellman.task.rewards[pair]),
                };
                change.include(values[state], *next);
            }
            change
        };
        if grain >= values.len() {
            return block((0, (next, choices)));
        }
        let blocks = next.par_chunks_mut(grain).zip(choices.par_chunks_mut(grain));
        blocks.enumerate().map(block).reduce(|| Change::NONE, Change::merge)
    }

    /// Lets each change of choice persuade the states upstream of it.
    fn follow_fronts(&self, values: &mut [f64], choices: &mut [u32], notable: f64) {
        let news: Vec<usize> =
            (0..choices.len()).filter(|&state| choices[state] != self.chosen[state]).collect();
        // A choice is often worth changing only once the values just behind the front have caught up.
        const WAKE: usize = 3;
        fronts::follow(self.bellman.mdp, news.into_iter(), WAKE, |state| {
            let (choice, value) = self.bellman.best(state, |pair| self.bellman.q(pair, values));
            let rise = value - std::mem::replace(&mut values[state], value);
            let has_switched = std::mem::replace(&mut choices[state], choice) != choice;
            (rise > notable).then_some(has_switched)
        });
    }

    /// Copies in the rows of the choices that changed, and counts them.
    fn adopt(&mut self, choices: &[u32]) -> usize {
        let Bellman { mdp, task } = self.bellman;
        let mut switched = 0;
        for (state, (&choice, chosen)) in choices.iter().zip(&mut self.chosen).enumerate() {
            if std::mem::replace(chosen, choice) == choice {
                continue;
            }
            switched += 1;
            if !self.is_copied {
                continue;
            }
            let (pair, row) = (choice as usize, self.rows[state] as usize);
            let entries =
                || mdp.successors_of(pair).iter().zip(&task.probabilities[mdp.entries_of(pair)]);
            let is_solved = |next: u32| self.in_place && next as usize == state;
            let staying: f64 =
                entries().map(|(&next, &chance)| if is_solved(next) { chance } else { 0.0 }).sum();
            let scale = (1.0 - mdp.discount() * staying).recip();
            self.constants[row] = task.rewards[pair] * scale;
            let slots = self.starts[row] as usize..self.starts[row + 1] as usize;
            let (successors, coefficients) =
                (&mut self.successors[slots.clone()], &mut self.coefficients[slots]);
            coefficients[mdp.entries_of(pair).len()..].fill(0.0);
            for ((successor, coefficient), (&next, &chance)) in
                successors.iter_mut().zip(coefficients).zip(entries())
            {
                *successor = self.rows[next as usize];
                *coefficient = if is_solved(next) { 0.0 } else { mdp.discount() * chance * scale };
            }
        }
        switched
    }

    /// Sweeps until a sweep changes little `enough`, or too slowly. Returns that change, and the sweeps.
    fn evaluate(
        &self,
        values: &mut Vec<f64>,
        spare: &mut Vec<f64>,
        enough: f64,
        most: usize,
    ) -> (f64, usize) {
        if self.in_place {
            self.rows.iter().zip(&*values).for_each(|(&row, &value)| spare[row as usize] = value);
        }
        let mut changes = Vec::with_capacity(most);
        while changes.len() < most {
            let change = self.measure(if self.in_place {
                self.update(0, None, spare)
            } else {
                self.update_at_once(values, spare)
            });
            changes.push(change);
            if change <= enough
                || changes
                    .len()
                    .checked_sub(MOST_SWEEPS + 1)
                    .is_some_and(|then| change > changes[then] / 4.0)
            {
                break;
            }
        }
        if self.in_place {
            self.rows.iter().zip(values).for_each(|(&row, value)| *value = spare[row as usize]);
        }
        (changes[changes.len() - 1], changes.len())
    }

    fn update_at_once(&self, values: &mut Vec<f64>, next: &mut Vec<f64>) -> Change {
        let grain = 2 * self.grain(self.starts[self.rows.len()] as usize);
        let block =
            |(block, next): (usize, &mut [f64])| self.update(block * grain, Some(values), next);
        let change = match grain >= values.len() {
            true => block((0, next)),
            false => next
                .par_chunks_mut(grain)
                .enumerate()
                .map(block)
                .reduce(|| Change::NONE, Change::merge),
        };
        std::mem::swap(values, next);
        change
    }

    /// Writes the rows from `first` on to `output`, reading `input` or else `output` itself.
    #[inline(always)]
    fn update(&self, first: usize, input: Option<&[f64]>, output: &mut [f64]) -> Change {
        // Knowing the common widths when compiling halves the time.
        match self.width {
            _ if !self.is_copied => {
                let (values, mut change) = (input.unwrap_or_default(), Change::NONE);
                for (output, state) in output.iter_mut().zip(first..) {
                    *output = self.bellman.q(self.chosen[state] as usize, values);
                    change.include(values[state], *output);
                }
                change
            }
            Some(3) => self.update_rows(first, input, output, self.fixed_rows::<3>(first)),
            Some(5) => self.update_rows(first, input, output, self.fixed_rows::<5>(first)),
            _ => {
                let slots =
                    self.starts[first..].windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
                self.update_rows(
                    first,
                    input,
                    output,
                    slots.map(|slots| (&self.coefficients[slots.clone()], &self.successors[slots])),
                )
            }
        }
    }

    #[inline(always)]
    fn fixed_rows<const WIDTH: usize>(
        &self,
        first: usize,
    ) -> impl Iterator<Item = (&[f64], &[u32])> {
        let rows = self.coefficients.as_chunks::<WIDTH>().0[first..]
            .iter()
            .zip(&self.successors.as_chunks::<WIDTH>().0[first..]);
        rows.map(|(coefficients, successors)| (&coefficients[..], &successors[..]))
    }

    #[inline(always)]
    fn update_rows<'r>(
        &self,
        first: usize,
        input: Option<&[f64]>,
        output: &mut [f64],
        rows: impl Iterator<Item = (&'r [f64], &'r [u32])>,
    ) -> Change {
        let mut change = Change::NONE;
        for ((index, (coefficients, successors)), constant) in
            (0..output.len()).zip(rows).zip(&self.constants[first..])
        {
            let source = input.unwrap_or(output);
            let value = constant + expectation(coefficients, successors, source);
            change.include(source[first + index], value);
            output[index] = value;
        }
        change
    }
}
