//! The columns of a table that say which states and actions a row is about.

use std::sync::Arc;

use irl_table::{Cell, Frame, Labels, Sheet};

use super::{FIRST_VARIABLE, Scale, copy::Copied, settled::Settled};
use crate::{NONE, formulas::ACTION};

/// Reads such columns, and keeps a copy of them.
pub(super) struct Keys<'a> {
    actions: &'a Arc<Labels>,
    scales: &'a mut [Scale],
    /// Each column with its heading in the copy, and its slot.
    columns: Vec<(usize, String, usize, Copied)>,
    settled: Vec<Settled>,
}

impl<'a> Keys<'a> {
    pub fn new(actions: &'a Arc<Labels>, scales: &'a mut [Scale]) -> Self {
        Self { actions, scales, columns: Vec::new(), settled: Vec::new() }
    }

    pub fn add(&mut self, column: usize, heading: &str, slot: usize) {
        self.columns.push((column, heading.into(), slot, Copied::default()));
        self.settled.push(Settled::default());
    }

    pub fn slots(&self) -> Vec<usize> {
        self.columns.iter().map(|column| column.2).collect()
    }

    /// Puts the bits of the current row's values in `key`, and gives the position of the first
    /// that lies outside its bins. An empty action is that of a state where episodes end.
    #[inline]
    pub fn read(&mut self, row: &mut Sheet, key: &mut Vec<u64>) -> Result<Option<usize>, String> {
        key.clear();
        let mut outside = None;
        for (column, heading, slot, copied) in &mut self.columns {
            let value = if *slot == ACTION {
                copied.push(row.cell(*column));
                let action = row.label_or_none(Some(*column), self.actions, "action");
                action
                    .map_err(|why| why + " (list an action that no one took under `actions`)")?
                    .unwrap_or(NONE)
                    .into()
            } else if let Scale::Labels(labels) = &mut self.scales[*slot - FIRST_VARIABLE] {
                copied.push(row.cell(*column));
                labels
                    .find_cell(row.cell(*column))
                    .map_or_else(|| row.new_label(*column, labels, heading), Ok)?
                    .into()
            } else {
                let scale = &self.scales[*slot - FIRST_VARIABLE];
                let value = self.settled[key.len()].read(row, *column, scale)?;
                copied.push(Cell::Number(value.number));
                outside = outside.or((!value.is_held).then_some(key.len()));
                value.settled
            };
            key.push(f64::to_bits(value));
        }
        Ok(outside)
    }

    pub fn into_frame(self, name: &str) -> Frame {
        let with = |frame: Frame, (_, heading, _, copied): (_, String, _, Copied)| {
            frame.with(&heading, copied.finish())
        };
        self.columns.into_iter().fold(Frame::new(name), with)
    }
}
