//! The chance of one variable, as a row of results for each context and value.

use std::{borrow::Cow, ops::Range};

use rustc_hash::FxHashMap;

use super::{ChanceModel, Field, Key, Law, Move, SpaceError};

/// One distribution.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Row {
    /// The entry of its first result.
    pub first: u32,
    /// Its outcome model, if it is learned.
    pub model: Option<u32>,
    results: Range<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Increment { moves: u32 },
    Markov,
    Known,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Lottery {
    pub variable: usize,
    pub value: Field,
    pub context: Field,
    size: usize,
    form: Form,
    results: Vec<u32>,
    /// By context and value. Learned rows are added as they are reached.
    rows: FxHashMap<(u32, u32), Row>,
    /// The same, indexed `[context, value]`, once they are numbered and if most are there.
    grid: Vec<Option<Row>>,
    /// The probability of each result, until the entries are numbered.
    known: Vec<f64>,
}

impl Lottery {
    pub(super) fn new(
        variable: usize,
        size: usize,
        law: &Law,
        [value, context]: [Field; 2],
    ) -> Result<Self, SpaceError> {
        let (form, results) = match law {
            Law::Increment(moves) => {
                let moved = |from: usize| {
                    let last = size as i64 - 1;
                    moves.iter().map(move |&by| (from as i64 + i64::from(by)).clamp(0, last) as u32)
                };
                let form = Form::Increment { moves: moves.len() as u32 };
                (form, (0..size).flat_map(moved).collect())
            }
            Law::Markov => (Form::Markov, (0..size as u32).collect()),
            Law::Known(_) => (Form::Known, Vec::new()),
        };
        let (rows, grid, known) = Default::default();
        let mut lottery = Self { variable, value, context, size, form, results, rows, grid, known };
        if let Law::Known(moves) = law {
            lottery.read(moves)?;
        }
        Ok(lottery)
    }

    fn read(&mut self, moves: &[Move]) -> Result<(), SpaceError> {
        let order = |each: &Move| (each.context, each.from, each.to);
        let (variable, mut moves) = (self.variable, Cow::Borrowed(moves));
        if !moves.is_sorted_by_key(order) {
            moves.to_mut().sort_by_key(order);
        }
        self.results.reserve_exact(moves.len());
        self.known.reserve_exact(moves.len());
        for row in moves.chunk_by(|a, b| (a.context, a.from) == (b.context, b.from)) {
            let (Move { context, from, .. }, start) = (row[0], self.results.len() as u32);
            let sum: f64 = row.iter().map(|each| each.probability).sum();
            if !((sum - 1.0).abs() <= 1e-9 && row.iter().all(|each| each.probability >= 0.0)) {
                return Err(SpaceError::Moves { variable, context, from });
            }
            for each in row.iter().filter(|each| each.probability > 0.0) {
                if each.to as usize >= self.size {
                    return Err(SpaceError::Value { variable, value: each.to });
                }
                self.results.push(each.to);
                self.known.push(each.probability);
            }
            let results = start..self.results.len() as u32;
            self.rows.insert((context, from), Row { first: start, model: None, results });
        }
        Ok(())
    }

    pub fn is_learned(&self) -> bool {
        self.form != Form::Known
    }

    /// The bits that this variable's move rewrites.
    #[inline]
    pub fn mask(&self) -> Key {
        self.value.mask() | self.context.mask()
    }

    /// The row of a key that was reached, before this variable has moved.
    #[inline]
    pub fn row(&self, key: Key) -> &Row {
        let (context, from) = (self.context.get(key), self.value.get(key));
        match self.grid.get(context as usize * self.size + from as usize) {
            Some(Some(row)) => row,
            _ => &self.rows[&(context, from)],
        }
    }

    #[inline]
    pub fn results(&self, row: &Row) -> &[u32] {
        &self.results[row.results.start as usize..row.results.end as usize]
    }

    /// Notes that a key is reached.
    pub(super) fn reach(&mut self, key: Key) -> Result<(), SpaceError> {
        let (context, from) = (self.context.get(key), self.value.get(key));
        if self.rows.contains_key(&(context, from)) {
            return Ok(());
        }
        let results = match self.form {
            Form::Increment { moves } if moves > 0 => from * moves..(from + 1) * moves,
            Form::Markov => 0..self.size as u32,
            _ => return Err(SpaceError::NoMoves { variable: self.variable, context, from }),
        };
        self.rows.insert((context, from), Row { first: 0, model: None, results });
        Ok(())
    }

    /// Every key that this variable's move can make of `keys`, in no order. Stops early once there
    /// are more than `most`.
    pub(super) fn image(&self, mut keys: Vec<Key>, most: usize) -> Vec<Key> {
        let others = !self.mask();
        keys.sort_by_key(|key| key & others);
        // For each value, 1 + the last group of keys that reached it.
        let (mut reached_by, mut image) = (vec![0; self.size], Vec::with_capacity(keys.len()));
        for (group, keys) in (1u32..).zip(keys.chunk_by(|a, b| a & others == b & others)) {
            let full = image.len() + self.size;
            for &key in keys {
                for &to in self.results(self.row(key)) {
                    if std::mem::replace(&mut reached_by[to as usize], group) != group {
                        image.push(key & others | self.value.holding(to));
                    }
                }
                if image.len() == full {
                    break;
                }
            }
            if image.len() > most {
                break;
            }
        }
        image
    }

    /// Gives each learned row a model, after those that there are. `starts` holds the first outcome
    /// of each model, and then their number.
    pub(super) fn number_outcomes(&mut self, models: &mut Vec<ChanceModel>, starts: &mut Vec<u32>) {
        let mut rows: Vec<_> = self.rows.iter_mut().collect();
        rows.sort_unstable_by_key(|(key, _)| **key);
        for (&(context, from), row) in rows {
            let from = (self.form == Form::Markov).then_some(from);
            let model = ChanceModel { variable: self.variable, context, from };
            if models.last() != Some(&model) {
                starts.push(starts[models.len()].saturating_add(row.results.len() as u32));
                models.push(model);
            }
            (row.first, row.model) = (starts[models.len() - 1], Some(models.len() as u32 - 1));
        }
        self.lay_out();
    }

    /// Moves the known probabilities to the end of `known`, which follows so many `outcomes`.
    pub(super) fn number_known(&mut self, outcomes: usize, known: &mut Vec<f64>) {
        let (first, own) = ((outcomes + known.len()) as u32, std::mem::take(&mut self.known));
        self.rows.values_mut().for_each(|row| row.first = row.first.saturating_add(first));
        if known.is_empty() {
            *known = own
        } else {
            known.extend(own)
        }
        self.lay_out();
    }

    fn lay_out(&mut self) {
        let contexts = self.rows.keys().map(|&(context, _)| context as usize + 1).max();
        let cells = contexts.unwrap_or(0).saturating_mul(self.size);
        let row = |at| self.rows.get(&((at / self.size) as u32, (at % self.size) as u32)).cloned();
        self.grid = (0..if cells <= 4 * self.rows.len() { cells } else { 0 }).map(row).collect();
    }
}
