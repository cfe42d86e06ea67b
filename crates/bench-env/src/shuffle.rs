//! Renumbering states, so that a solver cannot profit from the order a generator chose.

use mdp_core::{Dynamics, Mdp, OutcomeModels, random_stream};
use rand::seq::SliceRandom;

use crate::{Error, FeatureRows, FeatureTable, Reward, World};

impl World {
    /// The same world with its states in a random order.
    pub fn shuffled(&self, seed: u64) -> Result<Self, Error> {
        let old = &self.mdp;
        // Each list holds the old index of what now stands at that position.
        let mut states: Vec<usize> = (0..old.states()).collect();
        states.shuffle(&mut random_stream(seed, 0));
        let pairs: Vec<usize> = states.iter().flat_map(|&state| old.pairs_of(state)).collect();
        let rows = match self.features.rows {
            FeatureRows::States => &states,
            FeatureRows::Pairs => &pairs,
        };
        let mut new_index = vec![0; states.len()];
        states.iter().enumerate().for_each(|(new, &state)| new_index[state] = new);
        let renumber = |&state: &u32| new_index[state as usize];
        let renumber_all = |list: &[u32]| list.iter().map(|state| renumber(state) as u32).collect();

        let mut builder = Mdp::builder(old.discount());
        for &state in &states {
            builder.state(
                old.pairs_of(state).map(|pair| old.successors_of(pair).iter().map(renumber)),
            );
        }
        let mdp = builder.build()?;
        let dynamics = match &self.dynamics {
            Dynamics::Known(table) => Dynamics::known(
                &mdp,
                pairs.iter().flat_map(|&pair| &table[old.entries_of(pair)]).copied().collect(),
            )?,
            Dynamics::Learned(models) => {
                let outcomes: Vec<usize> = models.ranges().map(|outcomes| outcomes.len()).collect();
                let tied = pairs.iter().filter_map(|&pair| Some(models.model_of(pair)? as u32));
                Dynamics::Learned(OutcomeModels::new(&mdp, &outcomes, tied.collect())?)
            }
        };
        let values = rows.iter().flat_map(|&row| self.features.row(row)).copied().collect();
        Ok(Self {
            mdp,
            dynamics,
            features: FeatureTable::new(self.features.rows, &self.features.names, values),
            reward: match &self.reward {
                Reward::ByRow(rewards) => Reward::ByRow(reorder(rewards, rows)),
                linear => linear.clone(),
            },
            action_of_pair: reorder(&self.action_of_pair, &pairs),
            positions: reorder(&self.positions, &states),
            starts: renumber_all(&self.starts),
            goals: renumber_all(&self.goals),
            ..self.clone()
        })
    }
}

/// An empty list stays empty.
fn reorder<T: Copy>(items: &[T], order: &[usize]) -> Vec<T> {
    order.iter().filter_map(|&index| items.get(index).copied()).collect()
}
