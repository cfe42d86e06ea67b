//! `M = I - N` for a chain that mixes well, which needs no order and no preconditioner.
//!
//! With [shared rows](SharedRows) `U`, the product `N = W U` is never multiplied out.

use std::sync::Arc;

use irl_kernels::{add_scaled, gather, lanes, unrolled, vectorised};
use rayon::prelude::*;

use super::{Deflation, Matrix, Stop, matrix::Masses};
use crate::{
    Chain,
    shared_rows::{SharedRows, are_equal},
    structure::Adjacency,
    threads::PARALLEL_ENTRIES,
    workspace::{Buffer, Workspace},
};

/// The states whose rows are read together, in an order of their own.
const WINDOW: usize = 512;

#[derive(Debug)]
pub(super) struct Mixing {
    rows: Rows,
    deflation: Deflation,
    workspace: Workspace,
}

/// `N` or `W`, with a row for each state. Those that are left out of the system are empty.
#[derive(Debug)]
struct Rows {
    starts: Buffer<u32>,
    columns: Buffer<u32>,
    values: Buffer<f64>,
    shared: Option<Arc<SharedRows>>,
    /// The states of each window from the shortest row up, so that no loop's end is a surprise.
    turns: Buffer<u16>,
}

impl Mixing {
    pub fn new(
        chain: &Chain,
        shared: Option<Arc<SharedRows>>,
        discount: f64,
        states: &[u32],
    ) -> Self {
        let (workspace, count) = (chain.mdp.workspace().clone(), chain.mdp.states());
        let mut level = workspace.filled(0.0, count);
        states.iter().for_each(|&state| level[state as usize] = 1.0);
        let rows = Rows::new(chain, shared, discount, |state| level[state] != 0.0);
        let mut image = workspace.filled(0.0, count);
        rows.multiply::<1>(level.as_chunks().0, image.as_chunks_mut().0);
        Self { rows, deflation: Deflation::new(level, image), workspace }
    }

    /// Solves in place on `states`. On `false`, `b` is unchanged.
    pub fn solve<const N: usize>(
        &self,
        b: &mut [[f64; N]],
        states: &[u32],
        transposed: bool,
        stop: Stop,
    ) -> bool {
        let mut x = self.workspace.filled([0.0; N], self.rows.starts.len() - 1);
        states.iter().for_each(|&state| x[state as usize] = b[state as usize]);
        let apply = &mut |x: &_, output: &mut _| match transposed {
            true => self.rows.multiply_transposed(x, output, &self.workspace),
            false => self.rows.multiply(x, output),
        };
        let has_converged = self.deflation.solve(apply, &mut x, transposed, stop, &self.workspace);
        if has_converged {
            states.iter().for_each(|&state| b[state as usize] = x[state as usize]);
        }
        has_converged
    }

    /// The multiplications in one iteration of BiCGSTAB.
    pub fn iteration_cost(&self) -> f64 {
        let shared = self.rows.shared.as_ref().map_or(0, |shared| shared.entries);
        (2 * (self.rows.columns.len() + shared) + 4 * self.rows.starts.len()) as f64
    }

    /// The same matrix written out on `states`, by its strongly connected parts, and where each ends.
    pub fn matrix(&self, states: &[u32]) -> (Matrix, Vec<u32>) {
        let count = self.rows.starts.len() - 1;
        let mut is_kept = vec![false; count];
        states.iter().for_each(|&state| is_kept[state as usize] = true);
        let (mut steps, mut masses) =
            (Adjacency { starts: vec![0], states: Vec::new() }, Vec::new());
        // For each state, 1 + where it was last listed.
        let mut listed_at = vec![0; count];
        for state in 0..count {
            let first = masses.len();
            let mut add = |next: u32, mass: f64| match listed_at[next as usize] {
                _ if mass == 0.0 || !is_kept[next as usize] => {}
                at if at > first => masses[at - 1] += mass,
                _ => {
                    steps.states.push(next);
                    masses.push(mass);
                    listed_at[next as usize] = masses.len();
                }
            };
            let (columns, values) = self.rows.row(state);
            for (&column, &value) in columns.iter().zip(values) {
                let alone = (&[column][..], &[1.0][..]);
                let shared = self.rows.shared.as_ref();
                let (next, chances) = shared.map_or(alone, |shared| shared.row(column as usize));
                next.iter().zip(chances).for_each(|(&next, chance)| add(next, value * chance));
            }
            // The search follows a state's first step first, which should be its likeliest.
            if let Some(likeliest) =
                (first..masses.len()).max_by(|&a, &b| f64::total_cmp(&masses[a], &masses[b]))
            {
                masses.swap(first, likeliest);
                steps.states.swap(first, likeliest);
            }
            steps.starts.push(masses.len() as u32);
        }
        let parts = steps.components(states.iter().copied());
        let matrix = Matrix::of_rows(parts.states, count, &self.workspace, |state| {
            let own = masses[steps.starts[state] as usize..].iter().copied();
            steps.of(state).iter().copied().zip(own)
        });
        (matrix, parts.starts[1..].into())
    }
}

impl Rows {
    fn new(
        chain: &Chain,
        shared: Option<Arc<SharedRows>>,
        discount: f64,
        is_kept: impl Fn(usize) -> bool + Sync,
    ) -> Self {
        let (mdp, workspace) = (chain.mdp, chain.mdp.workspace());
        // Sums over a state's actions would leave a greedy policy with rows of mostly zeros.
        let is_selective = chain.is_selective(5 * mdp.states() / 4);
        let summed = (shared.is_none() && !is_selective && mdp.actions_overlap())
            .then(|| Masses::new(chain, discount, &is_kept));
        let most = if shared.is_some() { mdp.pairs() } else { mdp.entries() + mdp.states() };
        let (starts, columns, values) =
            (workspace.empty(mdp.states() + 1), workspace.empty(most), workspace.empty(most));
        let mut rows = Self { starts, columns, values, shared: None, turns: workspace.empty(0) };
        rows.starts.push(0);
        vectorised(
            #[inline(always)]
            || {
                for state in 0..mdp.states() {
                    match (&shared, &summed) {
                        _ if !is_kept(state) => {}
                        (Some(shared), _) => {
                            let pairs = mdp.pairs_of(state);
                            let (own, policy) =
                                (&shared.row_of_pair[pairs.clone()], &chain.policy[pairs]);
                            rows.add_weights(own, policy, discount, is_selective);
                        }
                        (_, Some(summed)) => {
                            let (neighbours, masses) = summed.of(state);
                            rows.columns.push(state as u32);
                            rows.columns.extend_from_slice(neighbours);
                            rows.values.extend_from_slice(masses);
                        }
                        _ => rows.add_entries(chain, state, discount),
                    }
                    rows.starts.push(rows.columns.len() as u32);
                }
            },
        );
        Self { shared, turns: by_length(&rows.starts, workspace), ..rows }
    }

    /// A row of `W`.
    #[inline(always)]
    fn add_weights(&mut self, rows: &[u32], policy: &[f64], discount: f64, is_selective: bool) {
        if is_selective {
            for (&row, weight) in rows.iter().zip(policy).filter(|(_, weight)| **weight != 0.0) {
                self.columns.push(row);
                self.values.push(discount * weight);
            }
        } else {
            self.columns.extend_from_slice(rows);
            self.values.extend(policy.iter().map(|weight| discount * weight));
        }
    }

    /// A row of `N`, from the entries of the pairs that are taken.
    #[inline(always)]
    fn add_entries(&mut self, chain: &Chain, state: usize, discount: f64) {
        let (&Chain { mdp, probabilities, policy }, first) = (chain, self.values.len());
        // A state with more entries than there are states gets a column for each state.
        let is_crowded = mdp.successors_of_state(state).len() >= mdp.states();
        if is_crowded {
            self.columns.extend(0..mdp.states() as u32);
            self.values.resize(self.columns.len(), 0.0);
        }
        let mut last: &[u32] = &[];
        for pair in mdp.pairs_of(state).filter(|&pair| policy[pair] != 0.0) {
            let (next, weight) = (mdp.successors_of(pair), discount * policy[pair]);
            let chances = &probabilities[mdp.entries_of(pair)];
            if is_crowded && !mdp.is_full {
                let sums = &mut self.values[first..];
                next.iter()
                    .zip(chances)
                    .for_each(|(&next, chance)| sums[next as usize] += weight * chance);
            } else if mdp.is_full || next.first() == last.first() && are_equal(next, last) {
                let sums = &mut self.values[self.columns.len() - next.len()..];
                sums.iter_mut().zip(chances).for_each(|(sum, chance)| *sum += weight * chance);
            } else {
                unrolled(
                    next.len(),
                    #[inline(always)]
                    |length| {
                        self.columns.extend_from_slice(&next[..length]);
                        self.values.extend(chances[..length].iter().map(|chance| weight * chance));
                    },
                );
            }
            last = next;
        }
    }

    #[inline(always)]
    fn row(&self, state: usize) -> (&[u32], &[f64]) {
        let entries = self.starts[state] as usize..self.starts[state + 1] as usize;
        (&self.columns[entries.clone()], &self.values[entries])
    }

    /// `M x`.
    fn multiply<const N: usize>(&self, x: &[[f64; N]], output: &mut [[f64; N]]) {
        let means = self.shared.as_ref().map(|shared| shared.expect(x));
        let source = means.as_ref().map_or(x, |means| &means[..]);
        let multiply = |(window, output): (usize, &mut [[f64; N]])| {
            let first = window * WINDOW;
            let (starts, columns, values) =
                (&self.starts[first..], &self.columns[..], &self.values[..]);
            vectorised(
                #[inline(always)]
                || {
                    for at in self.turns[first..][..output.len()].iter().map(|&at| at as usize) {
                        let entries = starts[at] as usize..starts[at + 1] as usize;
                        let next = gather(&values[entries.clone()], &columns[entries], source);
                        output[at] = lanes(|k| x[first + at][k] - next[k]);
                    }
                },
            );
        };
        match self.columns.len() > PARALLEL_ENTRIES {
            true => output.par_chunks_mut(WINDOW).enumerate().for_each(multiply),
            false => output.chunks_mut(WINDOW).enumerate().for_each(multiply),
        }
    }

    /// `M' x`.
    fn multiply_transposed<const N: usize>(
        &self,
        x: &[[f64; N]],
        output: &mut [[f64; N]],
        workspace: &Workspace,
    ) {
        output.copy_from_slice(x);
        let mut by_row =
            workspace.filled([0.0; N], self.shared.as_ref().map_or(0, |rows| rows.len()));
        vectorised(
            #[inline(always)]
            || {
                let target = if self.shared.is_some() { &mut by_row[..] } else { &mut *output };
                for (turn, &at) in self.turns.iter().enumerate() {
                    let state = turn / WINDOW * WINDOW + at as usize;
                    let (own, (columns, values)) = (&x[state], self.row(state));
                    for (&column, value) in columns.iter().zip(values) {
                        add_scaled(&mut target[column as usize], -value, own);
                    }
                }
                if let Some(shared) = &self.shared {
                    shared.spread(&by_row, output);
                }
            },
        );
    }
}

/// Sorts each window by counting. Rows of one length, and all long ones, keep their order.
fn by_length(starts: &[u32], workspace: &Workspace) -> Buffer<u16> {
    const LONG: usize = 63;
    let mut turns = workspace.filled(0, starts.len() - 1);
    for (turns, first) in turns.chunks_mut(WINDOW).zip((0..).step_by(WINDOW)) {
        let rows = starts[first..=first + turns.len()].array_windows();
        let lengths = rows.map(|[start, end]| ((end - start) as usize).min(LONG));
        let mut places = [0; LONG + 2];
        lengths.clone().for_each(|length| places[length + 1] += 1);
        (1..places.len()).for_each(|length| places[length] += places[length - 1]);
        for (at, length) in (0..).zip(lengths) {
            turns[places[length]] = at;
            places[length] += 1;
        }
    }
    turns
}
