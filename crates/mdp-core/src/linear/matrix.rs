//! `M = D - N` in compressed rows, with `N >= 0` off the diagonal.

use std::ops::Range;

use irl_kernels::{add_scaled, vectorised};

use crate::{
    Chain,
    structure::{Neighbours, bucket_ends},
    threads::{Ragged, in_blocks},
    workspace::{Buffer, Workspace},
};

const ABSENT: u32 = u32::MAX;
/// A policy that takes one pair in this many is cheaper to copy than to sum.
const SELECTIVE: usize = 8;

/// A row may hold a column more than once.
#[derive(Debug)]
pub(crate) struct Matrix {
    /// The state of each row and column.
    pub order: Vec<u32>,
    pub diagonal: Buffer<f64>,
    starts: Buffer<u32>,
    pub columns: Buffer<u32>,
    /// The entries of `N`.
    pub values: Buffer<f64>,
    pub workspace: Workspace,
}

impl Matrix {
    pub fn new(chain: &Chain, discount: f64, order: Vec<u32>) -> Self {
        let mut position = chain.mdp.workspace().filled(ABSENT, chain.mdp.states());
        for (row, &state) in order.iter().enumerate() {
            position[state as usize] = row as u32;
        }
        let taken = chain.policy.iter().filter(|&&weight| weight != 0.0).count();
        match taken * SELECTIVE <= chain.policy.len() {
            true => Self::of_few_pairs(chain, discount, order, &position),
            false => Self::of_all_pairs(chain, discount, order, &position),
        }
    }

    /// Copies the entries of the pairs that are taken, and so never reads the others.
    fn of_few_pairs(
        &Chain { mdp, probabilities, policy }: &Chain,
        discount: f64,
        order: Vec<u32>,
        position: &[u32],
    ) -> Self {
        let (workspace, rows) = (mdp.workspace().clone(), order.len());
        let (mut diagonal, mut starts) = (workspace.filled(1.0, rows), workspace.empty(rows + 1));
        let usual = rows * mdp.entries().div_ceil(mdp.pairs());
        let (mut columns, mut values) = (workspace.empty(usual), workspace.empty(usual));
        starts.push(0);
        for (row, &state) in order.iter().enumerate() {
            for pair in mdp.pairs_of(state as usize).filter(|&pair| policy[pair] != 0.0) {
                let chances = &probabilities[mdp.entries_of(pair)];
                for (&next, chance) in mdp.successors_of(pair).iter().zip(chances) {
                    let (column, mass) =
                        (position[next as usize], discount * policy[pair] * chance);
                    if next == state {
                        diagonal[row] -= mass;
                    } else if column != ABSENT && mass != 0.0 {
                        columns.push(column);
                        values.push(mass);
                    }
                }
            }
            starts.push(columns.len() as u32);
        }
        Self { order, diagonal, starts, columns, values, workspace }
    }

    /// Sums the pairs of each state into one entry for each of its neighbours.
    fn of_all_pairs(
        &Chain { mdp, probabilities, policy }: &Chain,
        discount: f64,
        order: Vec<u32>,
        position: &[u32],
    ) -> Self {
        let Neighbours { lists, slots } = mdp.neighbours();
        // The model is read in its own order, which is far kinder to the cache than the rows' order.
        // Each state has one mass for staying, and then one for each neighbour.
        let first_mass = |state: usize| lists.starts[state] as usize + state;
        let masses_of = |state: usize| first_mass(state)..first_mass(state + 1);
        let workspace = mdp.workspace().clone();
        let mut masses = workspace.filled(0.0, first_mass(mdp.states()));
        let work = mdp.entries() * order.len() / mdp.states();
        in_blocks(0..mdp.states(), work, Ragged(&mut masses, &first_mass), &|states, block| {
            let offset = first_mass(states.start);
            for state in states.filter(|&state| position[state] != ABSENT) {
                let masses = &mut block.0[first_mass(state) - offset..];
                for pair in mdp.pairs_of(state).filter(|&pair| policy[pair] != 0.0) {
                    let (entries, weight) = (mdp.entries_of(pair), discount * policy[pair]);
                    for (&slot, chance) in
                        slots[entries.clone()].iter().zip(&probabilities[entries])
                    {
                        masses[slot as usize] += weight * chance;
                    }
                }
            }
        });
        let (mut diagonal, mut starts) =
            (workspace.filled(0.0, order.len()), workspace.filled(0, order.len() + 1));
        let most: usize = order.iter().map(|&state| lists.of(state as usize).len()).sum();
        let (mut columns, mut values) =
            (workspace.filled(0, most + 1), workspace.filled(0.0, most + 1));
        // As slices, their lengths stay in registers.
        let (masses, all_columns, all_values) = (&masses[..], &mut columns[..], &mut values[..]);
        let mut count = 0;
        for (row, &state) in order.iter().enumerate() {
            let masses = &masses[masses_of(state as usize)];
            for (&next, &mass) in lists.of(state as usize).iter().zip(&masses[1..]) {
                (all_columns[count], all_values[count]) = (position[next as usize], mass);
                count += usize::from((all_columns[count] != ABSENT) & (mass != 0.0));
            }
            (diagonal[row], starts[row + 1]) = (1.0 - masses[0], count as u32);
        }
        columns.truncate(count);
        values.truncate(count);
        Self { order, diagonal, starts, columns, values, workspace }
    }

    #[inline]
    pub fn entries_of(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }

    /// The column and value of each entry of `N` in a row.
    #[inline]
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let entries = self.entries_of(row);
        self.columns[entries.clone()]
            .iter()
            .zip(&self.values[entries])
            .map(|(&column, &value)| (column as usize, value))
    }

    /// Solves in place, for an acyclic model whose states are in descending order. `D` is then `I`.
    pub fn substitute<const N: usize>(&self, b: &mut [[f64; N]], transposed: bool) {
        let state = |row: usize| self.order[row] as usize;
        vectorised(
            #[inline(always)]
            || {
                for turn in 0..self.order.len() {
                    let row = if transposed { self.order.len() - 1 - turn } else { turn };
                    let mut x = b[state(row)];
                    for (column, value) in self.row(row) {
                        match transposed {
                            true => add_scaled(&mut b[state(column)], value, &x),
                            false => add_scaled(&mut x, value, &b[state(column)]),
                        }
                    }
                    b[state(row)] = x;
                }
            },
        );
    }

    /// The multiplications in one iteration of BiCGSTAB.
    pub fn iteration_cost(&self) -> f64 {
        (3 * self.columns.len() + 4 * self.order.len()) as f64
    }

    pub fn transposed(&self) -> Self {
        let workspace = self.workspace.clone();
        let mut starts =
            workspace.collect(bucket_ends(self.order.len(), &self.columns).into_iter());
        let (mut columns, mut values) =
            (workspace.filled(0, self.columns.len()), workspace.filled(0.0, self.columns.len()));
        for row in (0..self.order.len()).rev() {
            for (column, value) in self.row(row) {
                starts[column] -= 1;
                columns[starts[column] as usize] = row as u32;
                values[starts[column] as usize] = value;
            }
        }
        let diagonal = workspace.collect(self.diagonal.iter().copied());
        Self { order: Vec::new(), diagonal, starts, columns, values, workspace }
    }
}
