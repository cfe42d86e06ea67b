//! Rewards that are linear in features: `R(pair) = weights . features(row of pair)`.

use std::sync::Arc;

use irl_kernels::{add_rows, weigh_rows};
use mdp_core::{Error, Mdp};
use rayon::prelude::*;

use crate::{Workers, planner::Cluster, variation::Varying};

/// The numbers that are worth a thread.
const BLOCK: usize = 1 << 16;

/// A table of features, and the row of it that each pair earns.
///
/// Pairs share rows: all actions of a state under state features, all steps under a horizon.
#[derive(Clone, Debug, PartialEq)]
pub struct Features {
    row_of_pair: Arc<[u32]>,
    rows: usize,
    columns: usize,
    /// Indexed `[row, column]`. `None` is the identity, which is never stored.
    table: Option<Arc<[f64]>>,
    pub(crate) varying: Option<Varying>,
    pub(crate) cluster: Option<Cluster>,
}

impl Features {
    /// Marks a pair that earns nothing, such as the exit of a terminal state without features.
    pub const NO_ROW: u32 = u32::MAX;

    /// Features from a table indexed `[row, column]`, and the row of each pair.
    pub fn new(
        mdp: &Mdp,
        row_of_pair: Vec<u32>,
        columns: usize,
        table: Vec<f64>,
    ) -> Result<Self, Error> {
        Error::check_length("feature rows, one for each pair", mdp.pairs(), row_of_pair.len())?;
        let used = row_of_pair
            .iter()
            .filter(|&&row| row != Self::NO_ROW)
            .max()
            .map_or(0, |&row| row as usize + 1);
        let rows = used.max(table.len().checked_div(columns).unwrap_or(0));
        Error::check_length("feature values", rows * columns, table.len())?;
        let (row_of_pair, table) = (row_of_pair.into(), Some(table.into()));
        let features = Self { row_of_pair, rows, columns, table, varying: None, cluster: None };
        let is_finite = features.table().unwrap_or_default().iter().all(|value| value.is_finite());
        for pair in 0..if is_finite { 0 } else { mdp.pairs() } {
            let values =
                features.row_of(pair).and_then(|row| features.row(row)).unwrap_or_default();
            if let Some(&value) = values.iter().find(|value| !value.is_finite()) {
                let (state, action) = mdp.state_and_action(pair);
                return Err(Error::Reward { state, action, value });
            }
        }
        Ok(features)
    }

    /// Features from a table indexed `[state, column]`.
    pub fn by_state(mdp: &Mdp, columns: usize, table: Vec<f64>) -> Result<Self, Error> {
        Self::new(mdp, state_of_each_pair(mdp), columns, table)
    }

    /// Features from a table indexed `[pair, column]`.
    pub fn by_pair(mdp: &Mdp, columns: usize, table: Vec<f64>) -> Result<Self, Error> {
        Self::new(mdp, (0..mdp.pairs() as u32).collect(), columns, table)
    }

    /// A free reward for each state.
    pub fn reward_per_state(mdp: &Mdp) -> Self {
        Self {
            row_of_pair: state_of_each_pair(mdp).into(),
            rows: mdp.states(),
            columns: mdp.states(),
            table: None,
            varying: None,
            cluster: None,
        }
    }

    /// A free reward for each pair.
    pub fn reward_per_pair(mdp: &Mdp) -> Self {
        let pairs = mdp.pairs();
        let row_of_pair = (0..pairs as u32).collect();
        Self { row_of_pair, rows: pairs, columns: pairs, table: None, varying: None, cluster: None }
    }

    /// The same rows, each with a free reward.
    pub fn reward_per_row(&self) -> Self {
        Self { columns: self.rows, table: None, varying: None, cluster: None, ..self.clone() }
    }

    /// The same rows with other columns, from a table indexed `[row, column]`.
    pub fn with_table(&self, columns: usize, table: Vec<f64>) -> Result<Self, Error> {
        Error::check_length("feature values", self.rows * columns, table.len())?;
        let varying = self.varying.clone().filter(|_| columns == self.columns);
        Ok(Self { columns, table: Some(table.into()), varying, cluster: None, ..self.clone() })
    }

    /// The same features, as held by some workers. A [`Planner`](crate::Planner) then leaves its solves
    /// to them. Rewards are worked out there too, so here the weights stand in for those of the rows.
    pub fn on_workers(&self, workers: Arc<dyn Workers>) -> Self {
        Self { cluster: Some(Cluster::new(workers)), ..self.clone() }
    }

    /// These features of `mdp`, for [`mdp.unroll(horizon)`](Mdp::unroll). After the last choice,
    /// only a terminal state still earns its reward.
    pub fn unroll(&self, mdp: &Mdp, horizon: usize) -> Self {
        let mut row_of_pair = self.row_of_pair.repeat(horizon);
        row_of_pair.extend((0..mdp.states()).map(|state| match mdp.is_terminal(state) {
            true => self.row_of_pair[mdp.pairs_of(state).start],
            false => Self::NO_ROW,
        }));
        Self { row_of_pair: row_of_pair.into(), ..self.clone() }
    }

    /// The number of pairs that these features were made for.
    pub fn pairs(&self) -> usize {
        self.row_of_pair.len()
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of features, and so of weights.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Whether each row has a free reward of its own, and there are no features to speak of.
    pub fn is_tabular(&self) -> bool {
        self.table.is_none()
    }

    /// The table, indexed `[row, column]`, unless each row has a free reward.
    pub fn table(&self) -> Option<&[f64]> {
        self.table.as_deref()
    }

    /// The row that a pair earns.
    #[inline]
    pub fn row_of(&self, pair: usize) -> Option<usize> {
        Some(self.row_of_pair[pair]).filter(|&row| row != Self::NO_ROW).map(|row| row as usize)
    }

    /// The row of each pair, which may be [`NO_ROW`](Self::NO_ROW).
    pub(crate) fn row_of_pair(&self) -> &[u32] {
        &self.row_of_pair
    }

    /// The features of one row, unless each row has a free reward.
    #[inline]
    pub fn row(&self, row: usize) -> Option<&[f64]> {
        self.table().map(|table| &table[row * self.columns..][..self.columns])
    }

    /// The reward of each row. Features that [vary](Self::varies) are left out, and their weights follow.
    pub fn row_rewards(&self, weights: &[f64]) -> Vec<f64> {
        let Some(table) = self.local_table() else { return weights.to_vec() };
        let (weights, varying) = &self.set_varying_apart(weights);
        let (mut rewards, rows) = (vec![0.0; self.rows], BLOCK.div_ceil(self.columns.max(1)));
        rewards.par_chunks_mut(rows).enumerate().for_each(|(block, rewards)| {
            weigh_rows(&table[block * rows * self.columns..], weights, rewards);
        });
        rewards.extend(varying);
        rewards
    }

    /// The change in each row's reward when the weights move by `changes`, which are mostly zero.
    /// Empty if all are.
    pub fn row_changes(&self, changes: &[f64]) -> Vec<f64> {
        let Some(table) = self.table().filter(|_| self.cluster.is_none()) else {
            return changes.to_vec();
        };
        let ((changes, varying), mut rewards) = (self.set_varying_apart(changes), Vec::new());
        for (column, change) in changes.iter().enumerate().filter(|(_, change)| **change != 0.0) {
            rewards.resize(self.rows, 0.0);
            let values = table.iter().skip(column).step_by(self.columns);
            rewards.iter_mut().zip(values).for_each(|(reward, value)| *reward += change * value);
        }
        if varying.iter().any(|&change| change != 0.0) {
            rewards.resize(self.rows, 0.0);
            rewards.extend(varying);
        }
        rewards
    }

    /// The reward of each pair.
    pub fn rewards(&self, weights: &[f64]) -> Vec<f64> {
        let mut by_pair = Vec::new();
        self.spread(&self.here().row_rewards(weights), 1.0, &mut by_pair);
        by_pair
    }

    /// Writes each pair's reward, times `scale`, given that of each row.
    pub(crate) fn spread(&self, by_row: &[f64], scale: f64, by_pair: &mut Vec<f64>) {
        let reward = |&row: &u32| scale * by_row.get(row as usize).copied().unwrap_or(0.0);
        self.row_of_pair.par_iter().with_min_len(BLOCK).map(reward).collect_into_vec(by_pair);
    }

    /// Each feature summed over pairs, weighted by `amounts`: the transpose of [`rewards`](Self::rewards).
    pub fn totals(&self, amounts: &[f64]) -> Vec<f64> {
        self.here().row_totals(&self.by_row(amounts.iter().copied().enumerate()))
    }

    /// Amounts, each with its pair, summed over the pairs of each row.
    pub(crate) fn by_row(&self, amounts: impl Iterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut by_row = vec![0.0; self.rows];
        amounts.for_each(|(pair, amount)| {
            if let Some(total) = by_row.get_mut(self.row_of_pair[pair] as usize) {
                *total += amount;
            }
        });
        by_row
    }

    /// Each feature summed over rows, weighted by `amounts`: the transpose of [`row_rewards`](Self::row_rewards).
    pub fn row_totals(&self, amounts: &[f64]) -> Vec<f64> {
        let Some(table) = self.local_table() else { return amounts.to_vec() };
        let mut totals = vec![0.0; self.columns];
        add_rows(table, &amounts[..self.rows], &mut totals);
        for (index, &column) in self.varying_columns().iter().enumerate() {
            totals[column] = amounts.get(self.rows + index).copied().unwrap_or(0.0);
        }
        totals
    }

    /// The same features, without any [workers](Self::on_workers).
    pub fn here(&self) -> Self {
        Self { cluster: None, ..self.clone() }
    }

    fn local_table(&self) -> Option<&[f64]> {
        self.table().filter(|_| self.cluster.is_none())
    }
}

fn state_of_each_pair(mdp: &Mdp) -> Vec<u32> {
    (0..mdp.states()).flat_map(|state| mdp.pairs_of(state).map(move |_| state as u32)).collect()
}
