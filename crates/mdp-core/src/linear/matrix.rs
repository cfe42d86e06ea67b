//! `M = D - N` in compressed rows, with `N >= 0` off the diagonal.

use std::ops::Range;

use irl_kernels::{add_scaled, vectorised};

use crate::{
    Chain,
    structure::{Adjacency, Neighbours, bucket_ends},
    threads::{Ragged, in_blocks},
    workspace::{Buffer, Workspace},
};

const ABSENT: u32 = u32::MAX;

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

impl Chain<'_> {
    /// Whether the policy takes so few pairs that copying their entries is cheaper than summing.
    /// Up to `allowance` pairs always count as few.
    pub(super) fn is_selective(&self, allowance: usize) -> bool {
        const ONE_IN: usize = 8;
        let taken = self.policy.iter().filter(|&&weight| weight != 0.0).count();
        taken <= allowance.max(self.policy.len() / ONE_IN)
    }
}

/// The discounted chance of each step under a policy, summed over the actions of a state.
pub(super) struct Masses<'m> {
    lists: &'m Adjacency,
    masses: Buffer<f64>,
}

impl<'m> Masses<'m> {
    pub fn new(
        &Chain { mdp, probabilities, policy }: &Chain<'m>,
        discount: f64,
        is_kept: &(impl Fn(usize) -> bool + Sync),
    ) -> Self {
        let Neighbours { lists, slots } = mdp.neighbours();
        let first_mass = |state: usize| lists.starts[state] as usize + state;
        let mut masses = mdp.workspace().filled(0.0, first_mass(mdp.states()));
        let outputs = Ragged(&mut masses, &first_mass);
        in_blocks(0..mdp.states(), mdp.entries(), outputs, &|states, block| {
            let offset = first_mass(states.start);
            for state in states.filter(|&state| is_kept(state)) {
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
        Self { lists, masses }
    }

    /// A state's neighbours. Then its mass for staying, followed by one for each of them.
    #[inline(always)]
    pub fn of(&self, state: usize) -> (&[u32], &[f64]) {
        let neighbours = self.lists.of(state);
        (neighbours, &self.masses[self.lists.starts[state] as usize + state..][..=neighbours.len()])
    }
}

fn positions(order: &[u32], states: usize, workspace: &Workspace) -> Buffer<u32> {
    let mut position = workspace.filled(ABSENT, states);
    (0..).zip(order).for_each(|(row, &state)| position[state as usize] = row);
    position
}

impl Matrix {
    pub fn new(chain: &Chain, discount: f64, order: Vec<u32>) -> Self {
        let &Chain { mdp, probabilities, policy } = chain;
        if !chain.is_selective(0) {
            return Self::of_all_pairs(chain, discount, order);
        }
        Self::of_rows(order, mdp.states(), mdp.workspace(), |state| {
            mdp.pairs_of(state).filter(|&pair| policy[pair] != 0.0).flat_map(|pair| {
                let entries =
                    mdp.successors_of(pair).iter().zip(&probabilities[mdp.entries_of(pair)]);
                entries.map(move |(&next, chance)| (next, discount * policy[pair] * chance))
            })
        })
    }

    /// From the successors of each state, with their discounted chances.
    pub(super) fn of_rows<Steps: Iterator<Item = (u32, f64)>>(
        order: Vec<u32>,
        states: usize,
        workspace: &Workspace,
        steps: impl Fn(usize) -> Steps,
    ) -> Self {
        let (position, rows) = (positions(&order, states, workspace), order.len());
        let (mut diagonal, mut starts) = (workspace.filled(1.0, rows), workspace.empty(rows + 1));
        let (mut columns, mut values) = (workspace.empty(4 * rows), workspace.empty(4 * rows));
        starts.push(0);
        for (row, &state) in order.iter().enumerate() {
            steps(state as usize).for_each(|(next, mass)| {
                if next == state {
                    diagonal[row] -= mass;
                } else if position[next as usize] != ABSENT && mass != 0.0 {
                    columns.push(position[next as usize]);
                    values.push(mass);
                }
            });
            starts.push(columns.len() as u32);
        }
        Self { order, diagonal, starts, columns, values, workspace: workspace.clone() }
    }

    /// Sums the pairs of each state into one entry for each of its neighbours.
    fn of_all_pairs(chain: &Chain, discount: f64, order: Vec<u32>) -> Self {
        let workspace = chain.mdp.workspace().clone();
        let position = &positions(&order, chain.mdp.states(), &workspace)[..];
        // The model is read in its own order, which is far kinder to the cache than the rows' order.
        let summed = Masses::new(chain, discount, &|state| position[state] != ABSENT);
        let (mut diagonal, mut starts) =
            (workspace.filled(0.0, order.len()), workspace.filled(0, order.len() + 1));
        let most: usize = order.iter().map(|&state| summed.lists.of(state as usize).len()).sum();
        let (mut columns, mut values) =
            (workspace.filled(0, most + 1), workspace.filled(0.0, most + 1));
        // As slices, their lengths stay in registers.
        let (all_columns, all_values) = (&mut columns[..], &mut values[..]);
        let mut count = 0;
        for (row, &state) in order.iter().enumerate() {
            let (neighbours, masses) = summed.of(state as usize);
            for (&next, &mass) in neighbours.iter().zip(&masses[1..]) {
                (all_columns[count], all_values[count]) = (position[next as usize], mass);
                count += usize::from((all_columns[count] != ABSENT) & (mass != 0.0));
            }
            (diagonal[row], starts[row + 1]) = (1.0 - masses[0], count as u32);
        }
        columns.truncate(count);
        values.truncate(count);
        Self { order, diagonal, starts, columns, values, workspace }
    }

    /// The square of some `rows`, which lead to no later one. Its states are numbered from 0.
    pub(super) fn block(&self, rows: Range<usize>) -> Self {
        let order = (0..rows.len() as u32).collect();
        let mut block = Self::of_rows(order, rows.len(), &self.workspace, |row| {
            let within = |(column, value): (usize, f64)| {
                Some((column.checked_sub(rows.start)? as u32, value))
            };
            self.row(rows.start + row).filter_map(within)
        });
        block.diagonal.copy_from_slice(&self.diagonal[rows]);
        block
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
