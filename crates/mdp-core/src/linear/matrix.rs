//! `M = D - N` in compressed rows, with `N >= 0` off the diagonal.

use std::ops::Range;

use crate::{
    Chain,
    structure::{Neighbours, bucket_ends},
    threads::{Ragged, in_blocks},
};

#[derive(Debug)]
pub(crate) struct Matrix {
    /// The state of each row and column.
    pub order: Vec<u32>,
    pub diagonal: Vec<f64>,
    starts: Vec<u32>,
    pub columns: Vec<u32>,
    /// The entries of `N`.
    pub values: Vec<f64>,
}

impl Matrix {
    pub fn new(
        &Chain { mdp, probabilities, policy }: &Chain,
        discount: f64,
        order: Vec<u32>,
    ) -> Self {
        const ABSENT: u32 = u32::MAX;
        let Neighbours { lists, slots } = mdp.neighbours();
        let mut position = vec![ABSENT; mdp.states()];
        for (row, &state) in order.iter().enumerate() {
            position[state as usize] = row as u32;
        }
        // The model is read in its own order, which is far kinder to the cache than the rows' order.
        // Each state has one mass for staying, and then one for each neighbour.
        let first_mass = |state: usize| lists.starts[state] as usize + state;
        let masses_of = |state: usize| first_mass(state)..first_mass(state + 1);
        let mut masses = vec![0.0; first_mass(mdp.states())];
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
        let (mut diagonal, mut starts) = (vec![0.0; order.len()], vec![0; order.len() + 1]);
        let most: usize = order.iter().map(|&state| lists.of(state as usize).len()).sum();
        let (mut columns, mut values) = (vec![0; most + 1], vec![0.0; most + 1]);
        let mut count = 0;
        for (row, &state) in order.iter().enumerate() {
            let masses = &masses[masses_of(state as usize)];
            for (&next, &mass) in lists.of(state as usize).iter().zip(&masses[1..]) {
                (columns[count], values[count]) = (position[next as usize], mass);
                count += usize::from((columns[count] != ABSENT) & (mass != 0.0));
            }
            (diagonal[row], starts[row + 1]) = (1.0 - masses[0], count as u32);
        }
        columns.truncate(count);
        values.truncate(count);
        Self { order, diagonal, starts, columns, values }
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

    /// The multiplications in one iteration of BiCGSTAB.
    pub fn iteration_cost(&self) -> f64 {
        (3 * self.columns.len() + 4 * self.order.len()) as f64
    }

    pub fn transposed(&self) -> Self {
        let mut starts = bucket_ends(self.order.len(), &self.columns);
        let (mut columns, mut values) =
            (vec![0; self.columns.len()], vec![0.0; self.columns.len()]);
        for row in (0..self.order.len()).rev() {
            for (column, value) in self.row(row) {
                starts[column] -= 1;
                columns[starts[column] as usize] = row as u32;
                values[starts[column] as usize] = value;
            }
        }
        Self { order: Vec::new(), diagonal: self.diagonal.clone(), starts, columns, values }
    }
}
