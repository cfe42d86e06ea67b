//! A reward of its own for each state or each pair, where there are no features.

use std::sync::Arc;

use irl_grad::Features;
use irl_table::{Error, Labels};
use serde::{Deserialize, Serialize};

use crate::{NONE, structure::Structure};

/// What has a reward of its own where there are no features.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RewardPer {
    /// Each state, under its label. This is the default.
    State,
    /// Each action in each state, as `state/action`.
    Pair,
}

impl Structure {
    /// `state/action`, with any `/` in either escaped. An exit has its state alone.
    pub(crate) fn pair_name(&self, pair: usize) -> String {
        let escaped = |label: &str| label.replace('\\', "\\\\").replace('/', "\\/");
        let state = escaped(self.vocabulary.states.get(self.mdp.state_of(pair)));
        match self.action_of_pair[pair] {
            NONE => state,
            action => format!("{state}/{}", escaped(self.vocabulary.actions.get(action as usize))),
        }
    }

    /// The free rewards, and their names.
    pub(crate) fn free_rewards(
        &self,
        per: Option<RewardPer>,
    ) -> Result<(Features, Arc<Labels>), Error> {
        if per != Some(RewardPer::Pair) {
            return Ok((Features::reward_per_state(&self.mdp), self.vocabulary.states.clone()));
        }
        let names = (0..self.mdp.pairs()).map(|pair| self.pair_name(pair)).collect();
        Ok((Features::by_pair(&self.mdp, 0, Vec::new())?.reward_per_row(), Arc::new(names)))
    }
}
