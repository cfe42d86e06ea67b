//! Formulas beside a table of transitions, which read the state's label and the features table.

use std::sync::Arc;

use irl_grad::Features;
use irl_table::{Error, Labels, Table};

use super::{ACTION, Availability, Computed, PERIOD, Scope, Sites};
use crate::{
    Definition, NONE, Problem, Vocabulary, features, structure,
    transitions::{Link, Links},
};

/// The slot of the state. Those of the table's columns follow.
pub(crate) const STATE: usize = 2;

fn table_scope(
    definition: &Definition,
    vocabulary: &Vocabulary,
    columns: Option<&Labels>,
) -> Scope {
    let mut scope = Scope::new(definition, &vocabulary.actions);
    scope.labels("state", vocabulary.states.clone(), String::new());
    columns.iter().flat_map(|names| names.iter()).for_each(|name| _ = scope.number(name));
    scope
}

/// What the names mean, the features in those terms, and the slot of the first covariate.
/// `labels` has those of each covariate that holds text.
pub(crate) fn formulas_of(
    plain: &Problem,
    labels: &[Option<Arc<Labels>>],
) -> Result<(Scope, Computed, usize), Error> {
    let columns = (!plain.features.is_tabular()).then_some(&*plain.feature_names);
    let mut scope = table_scope(&plain.definition, &plain.present().vocabulary, columns);
    let first_covariate = scope.empty_slots().len();
    for (name, labels) in plain.covariates().zip(labels) {
        match labels {
            Some(labels) => scope.labels(name, labels.clone(), String::new()),
            None => scope.number(name),
        };
    }
    let columns = (STATE + 1..).zip(columns.iter().flat_map(|names| names.iter()));
    let computed = Computed::new(&plain.definition, &scope, columns)?;
    Ok((scope, computed, first_covariate))
}

/// Fills the slots of the state and of the table's columns, which are 0 where it has no row.
pub(crate) fn describe(table: Option<&Features>, state: usize, pair: usize, slots: &mut [f64]) {
    slots[STATE] = state as f64;
    match table.and_then(|table| table.row(table.row_of(pair)?)) {
        Some(row) => slots[STATE + 1..].copy_from_slice(row),
        None => slots[STATE + 1..].fill(0.0),
    }
}

impl Links {
    /// Leaves out the actions that the definition makes unavailable.
    pub(crate) fn keep_available(
        &mut self,
        definition: &Definition,
        table: Option<&mut &mut dyn Table>,
        inferred: bool,
    ) -> Result<(), Error> {
        if definition.available.is_empty() {
            return Ok(());
        }
        let (all, _) = structure::build(self.clone(), definition)?;
        // Unless a formula reads the table, an action that is about to go needs no row in it.
        let without = Availability::new(
            definition,
            &table_scope(definition, &all.vocabulary, None),
            &all.vocabulary.actions,
        );
        let read = |table: &mut &mut dyn Table| {
            features::read(*table, &all, &definition.with_used_columns(), inferred)
        };
        let table = table.filter(|_| without.is_err()).map(read).transpose()?;
        let scope =
            table_scope(definition, &all.vocabulary, table.as_ref().map(|table| &table.names));
        let mut available = Availability::new(definition, &scope, &all.vocabulary.actions)?;
        if let Some(timed) = available.formulas().find(|formula| formula.reads(PERIOD)) {
            return Err(timed.refuse(
                "cannot use the period beside `transitions`; describe the state by [variables]",
            ));
        }
        let (mut is_kept, mut slots) = (vec![true; all.mdp.pairs()], scope.empty_slots());
        for state in 0..all.mdp.states() {
            for pair in all.mdp.pairs_of(state).filter(|&pair| all.action_of_pair[pair] != NONE) {
                slots[ACTION] = all.action_of_pair[pair].into();
                describe(table.as_ref().map(|table| &table.features), state, pair, &mut slots);
                is_kept[pair] = available.holds(&scope, &slots)?;
            }
        }
        self.rows.retain(|&Link { state, action, .. }| {
            all.pair(state, action).is_some_and(|pair| is_kept[pair])
        });
        Ok(())
    }
}

impl Problem {
    /// Adds the definition's formulas to the features. The problem is otherwise complete.
    pub(crate) fn with_formulas(mut self) -> Result<Self, Error> {
        let table = Some(&self.features).filter(|features| !features.is_tabular());
        let columns = table.map(|_| &*self.feature_names);
        let is_weighted = |name| self.definition.is_weighted(name);
        if self.definition.formulas.is_empty()
            && columns.is_none_or(|names| names.iter().all(is_weighted))
        {
            return Ok(self);
        }
        let (scope, mut computed, _) = formulas_of(&self, &[])?;
        if computed.names.is_empty() {
            return Err(Error::in_key(
                "ignore",
                "every column of the features is ignored; keep one, or add [formulas]",
            ));
        }
        let unrolled = self.unrolled.as_ref().map(|unrolled| &unrolled.mdp);
        let sites = Sites {
            structure: &self.structure,
            unrolled,
            table_by_action: self.features_by_action,
        };
        let features = computed.features(&scope, &sites, |state, pair, slots| {
            describe(table, self.present_of(state), pair, slots);
            Ok(!self.structure.is_destination(state as u32))
        })?;
        let features_by_action = computed.by_action(&sites);

        let mut unrolled = self.unrolled.take();
        if let Some(unrolled) = unrolled.as_mut().and_then(Arc::get_mut) {
            unrolled.features = features.clone();
        }
        let before_formulas =
            Some(Arc::new(Self { demonstrations: None, held_out: None, ..self.clone() }));
        Ok(Self {
            features,
            feature_names: Arc::new(computed.names),
            features_by_action,
            unrolled,
            before_formulas,
            ..self
        })
    }
}
