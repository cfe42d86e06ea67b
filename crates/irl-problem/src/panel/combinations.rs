//! The state of a row, as the combination of its variables.

use indexmap::IndexSet;
use irl_table::{Error, Sheet};
use rustc_hash::FxBuildHasher;

use super::{Scale, settled::Settled};
use crate::{Definition, NONE};

/// Where a table of episodes has each variable.
pub(crate) struct StateColumns {
    pub now: Vec<usize>,
    /// Its successor, if every variable that changes has a column `next_NAME`.
    pub next: Option<Vec<usize>>,
}

impl StateColumns {
    pub fn find(sheet: &mut Sheet, definition: &Definition) -> Result<Self, Error> {
        let cure = "Each of [variables] is a column of the demonstrations; rename one or the other";
        let variables = &definition.variables;
        let now = variables.keys().map(|name| sheet.required(name, cure));
        let now = now.collect::<Result<Vec<_>, _>>()?;
        let heading = |name: &str| format!("next_{name}");
        let changing = || variables.iter().filter(|(_, variable)| !variable.is_fixed());
        let is_shown = |name| sheet.has(&heading(name)) && !variables.contains_key(&heading(name));
        if changing().next().is_none() || !changing().all(|(name, _)| is_shown(name)) {
            return Ok(Self { now, next: None });
        }
        let next = |(name, &own): (&String, _)| Ok(sheet.optional(&heading(name))?.unwrap_or(own));
        let next = variables.keys().zip(&now).map(next).collect::<Result<_, Error>>()?;
        Ok(Self { now, next: Some(next) })
    }

    /// The current row's state or `NONE`, and any successor.
    #[inline(never)]
    pub fn read(
        &self,
        row: &mut Sheet,
        states: &mut Combinations,
    ) -> Result<(u32, Option<u32>), String> {
        let now = states.read(row, &self.now)?;
        let next = self.next.as_ref().map(|next| states.read(row, next)).transpose()?;
        Ok((now, next.filter(|&next| next != NONE)))
    }
}

/// The distinct states that rows have shown, numbered as they came.
#[derive(Default)]
pub(crate) struct Combinations {
    scales: Vec<Scale>,
    settled: Vec<Settled>,
    seen: IndexSet<Box<[u64]>, FxBuildHasher>,
    current: Vec<u64>,
}

impl Combinations {
    pub(super) fn new(scales: Vec<Scale>) -> Self {
        Self { settled: vec![Settled::default(); scales.len()], scales, ..Self::default() }
    }

    /// Starts on a table. How that writes its numbers is only seen if they are read again.
    pub(crate) fn begin(&mut self) {
        self.settled.fill(Settled::default());
    }

    /// The state in some columns of the current row, or `NONE` if any of them is missing.
    fn read(&mut self, row: &mut Sheet, columns: &[usize]) -> Result<u32, String> {
        self.current.clear();
        for ((scale, settled), &column) in self.scales.iter().zip(&mut self.settled).zip(columns) {
            self.current.extend(scale.read(row, column, settled)?.map(f64::to_bits));
        }
        if self.current.len() < columns.len() {
            return Ok(NONE);
        }
        let known = self.seen.get_index_of(&self.current[..]);
        Ok(known.unwrap_or_else(|| self.seen.insert_full(self.current[..].into()).0) as u32)
    }

    pub(super) fn add(&mut self, values: &[f64]) {
        self.seen.insert(values.iter().map(|value| value.to_bits()).collect());
    }

    pub(super) fn len(&self) -> usize {
        self.seen.len()
    }

    /// The value of each variable in a state.
    pub(super) fn values(&self, state: u32) -> impl Iterator<Item = f64> {
        self.seen[state as usize].iter().copied().map(f64::from_bits)
    }
}
