//! `M = D - N` in compressed rows, with `N >= 0` off the diagonal.

use std::ops::Range;

use crate::{Chain, structure::bucket_ends};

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
        let mut position = vec![ABSENT; mdp.states()];
        for (row, &state) in order.iter().enumerate() {
            position[state as usize] = row as u32;
        }
        let mut diagonal = Vec::with_capacity(order.len());
        let mut starts = Vec::with_capacity(order.len() + 1);
        let (mut columns, mut values) =
            (Vec::with_capacity(4 * order.len()), Vec::with_capacity(4 * order.len()));
        let mut mass = vec![0.0; mdp.states()];
        let mut touched = Vec::new();
        starts.push(0);
        for &state in &order {
            for pair in mdp.pairs_of(state as usize).filter(|&pair| policy[pair] != 0.0) {
                for (&next, probability) in
                    mdp.successors_of(pair).iter().zip(&probabilities[mdp.entries_of(pair)])
                {
                    if mass[next as usize] == 0.0 {
                        touched.push(next);
                    }
                    mass[next as usize] += policy[pair] * probability;
                }
            }
            diagonal.push(1.0 - discount * std::mem::take(&mut mass[state as usize]));
            for next in touched.drain(..) {
                let (column, value) =
                    (position[next as usize], std::mem::take(&mut mass[next as usize]));
                if column != ABSENT && value != 0.0 {
                    columns.push(column);
                    values.push(discount * value);
                }
            }
            starts.push(columns.len() as u32);
        }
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
        (2 * self.columns.len() + 16 * self.order.len()) as f64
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
