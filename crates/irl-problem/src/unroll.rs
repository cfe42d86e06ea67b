//! A horizon, as one copy of the problem for each period, and the indices of those copies.

use irl_grad::Features;
use irl_table::{Error, limits};
use mdp_core::{Dynamics, Mdp};

use crate::{Definition, NONE, Problem, structure::Structure};

#[derive(Debug, PartialEq)]
pub(crate) struct Unrolled {
    pub mdp: Mdp,
    pub dynamics: Dynamics,
    pub features: Features,
}

impl Unrolled {
    pub fn new(structure: &Structure, features: &Features, horizon: usize) -> Result<Self, Error> {
        let Structure { mdp, dynamics, .. } = structure;
        Ok(Self {
            mdp: mdp.unroll(horizon)?,
            dynamics: dynamics.unroll(mdp, horizon),
            features: features.unroll(mdp, horizon),
        })
    }
}

/// Refuses a horizon that is too long to unroll.
pub(crate) fn check_horizon(
    Structure { mdp, .. }: &Structure,
    definition: &Definition,
) -> Result<(), Error> {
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

impl Problem {
    /// The index among [`states`](Self::states) of a state in any period.
    pub fn place_of(&self, state: usize) -> usize {
        state % self.states().len()
    }

    /// The period of a state, counted from 0. Without a horizon there is only one.
    pub fn period_of(&self, state: usize) -> usize {
        state / self.states().len()
    }

    /// The label of a state.
    pub fn state_label(&self, state: usize) -> &str {
        self.states().get(self.place_of(state))
    }

    /// The index of a pair's action among [`actions`](Self::actions). An exit has none.
    pub fn action_of(&self, pair: usize) -> Option<usize> {
        let actions = &self.structure.action_of_pair;
        let past_horizon = self.definition.horizon.is_some_and(|last| pair >= last * actions.len());
        let action = actions[pair % actions.len()];
        (action != NONE && !past_horizon).then_some(action as usize)
    }
}
