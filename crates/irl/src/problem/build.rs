//! From tables to a validated problem.

use std::{collections::BTreeSet, sync::Arc};

use irl_grad::Features;
use mdp_core::Demonstrations;

use super::{
    Definition, Keep, Problem, Tables, Unrolled, features, infer,
    record::Record,
    structure::{self, Structure},
    transitions,
    walk::{self, Walked},
};
use crate::{Error, Fault, Table, limits};

impl Problem {
    /// Validates tables from any source.
    pub fn new(
        definition: Definition,
        mut tables: Tables<impl Table>,
        keep: Keep,
    ) -> Result<Self, Error> {
        build(definition, tables.borrowed(), keep)
    }

    /// The same problem with other demonstrations.
    pub fn with_demonstrations(&self, table: &mut dyn Table, keep: Keep) -> Result<Self, Error> {
        let mut problem = self.clone();
        problem.demonstrations = Some(problem.read_episodes(table, keep)?);
        Ok(problem)
    }

    /// The same problem with demonstrations that are scored but never fitted.
    pub fn with_held_out(&self, table: &mut dyn Table, keep: Keep) -> Result<Self, Error> {
        let mut problem = self.clone();
        problem.held_out = Some(problem.read_episodes(table, keep)?);
        Ok(problem)
    }

    fn read_episodes(
        &mut self,
        table: &mut dyn Table,
        keep: Keep,
    ) -> Result<Arc<Demonstrations>, Error> {
        let Self { structure, definition, .. } = &*self;
        let record = || Record::new(structure, definition, keep);
        let Walked { sink, goals, warnings } =
            walk::walk(table, definition, &structure.vocabulary, record)?;
        let demonstrations = sink.finish();
        if demonstrations.choices() == 0 {
            let message = "there is no choice here; it takes a row that has an action (or, without \
                           actions, a successor) and is not forced";
            return Err(Fault::new(table.name(), None, message).into());
        }
        self.goals.extend(goals);
        self.warnings.extend(warnings);
        Ok(Arc::new(demonstrations))
    }
}

fn build(
    definition: Definition,
    mut tables: Tables<&mut dyn Table>,
    keep: Keep,
) -> Result<Problem, Error> {
    definition.check()?;
    let inferred = tables.transitions.is_none();
    let links = match (tables.transitions, &mut tables.demonstrations) {
        (Some(table), _) => transitions::read(table, tables.order)?,
        (None, Some(table)) => infer::links(*table, &definition, tables.order)?,
        (None, None) => {
            let message = "there are neither `transitions` nor `demonstrations`; give at least one";
            return Err(Error::in_key("transitions", message));
        }
    };
    let source = links.source.clone();
    let (structure, dead_ends) = structure::build(links, &definition)?;
    if inferred && definition.unseen_actions.is_none() {
        infer::check_all_seen(&structure, &source)?;
    }
    check_horizon(&structure, &definition)?;

    let states = structure.vocabulary.states.clone();
    let mut goals = BTreeSet::new();
    for label in &definition.goals {
        let unknown = || Error::in_key("goals", states.unknown("state", label));
        goals.insert(states.find(label).ok_or_else(unknown)? as u32);
    }
    let mut problem = Problem {
        features: Features::reward_per_state(&structure.mdp),
        feature_names: states.clone(),
        features_by_action: false,
        structure: Arc::new(structure),
        unrolled: None,
        demonstrations: None,
        held_out: None,
        positions: None,
        backdrop: None,
        warnings: Vec::new(),
        definition,
        goals,
    };

    // The remaining tables stand alone, so the faults of all of them are reported together.
    let mut faults = Vec::new();
    if let Some(table) = tables.features
        && let Some(named) = gather(
            &mut faults,
            features::read(table, &problem.structure, &problem.definition, inferred),
        )
    {
        problem.features = named.features;
        problem.feature_names = Arc::new(named.names);
        problem.features_by_action = named.by_action;
    }
    if let Some(table) = tables.positions {
        let positions = features::read_positions(table, &states, inferred);
        problem.positions = gather(&mut faults, positions).map(Arc::from);
    }
    let before = faults.len();
    if let Some(table) = tables.demonstrations {
        problem.demonstrations = gather(&mut faults, problem.read_episodes(table, keep));
    }
    if let Some(table) = tables.held_out {
        problem.held_out = gather(&mut faults, problem.read_episodes(table, keep));
    }
    // Unless the demonstrations were read, the goals are not known.
    if faults.len() == before {
        let undeclared = dead_ends.into_iter().filter(|(state, _)| !problem.goals.contains(state));
        faults.extend(undeclared.take(limits::FAULTS).map(|(state, line)| {
            let message = format!(
                "state {} has no action; give it transitions, or list it under `terminal` or `goals`",
                problem.structure.vocabulary.state(state)
            );
            Fault::new(&source, line, message)
        }));
    }
    if !faults.is_empty() {
        return Err(Error::Input(faults));
    }

    let Problem { definition, structure, features, goals, .. } = &problem;
    let Structure { mdp, dynamics, .. } = &**structure;
    if let Some(horizon) = definition.horizon {
        problem.unrolled = Some(Arc::new(Unrolled {
            mdp: mdp.unroll(horizon)?,
            dynamics: dynamics.unroll(mdp, horizon),
            features: features.unroll(mdp, horizon),
        }));
    } else if definition.discount == 1.0 && definition.terminal.is_empty() && goals.is_empty() {
        let message = "the discount is 1 but no episode ever ends; lower it, or add `terminal` \
                       states, goals or a `horizon`";
        return Err(Error::in_key("discount", message));
    }
    Ok(problem)
}

fn gather<T>(faults: &mut Vec<Fault>, result: Result<T, Error>) -> Option<T> {
    result
        .map_err(|error| {
            if let Error::Input(found) = error {
                faults.extend(found)
            }
        })
        .ok()
}

fn check_horizon(Structure { mdp, .. }: &Structure, definition: &Definition) -> Result<(), Error> {
    let longest = limits::UNROLLED_TRANSITIONS / mdp.entries().max(mdp.pairs());
    match definition.horizon.filter(|&horizon| horizon > longest) {
        Some(horizon) => Err(Error::in_key(
            "horizon",
            format!(
                "the horizon is {horizon}, past the limit of {longest} for a problem of this size; \
                 shorten it, or use a discount below 1 instead"
            ),
        )),
        None => Ok(()),
    }
}
