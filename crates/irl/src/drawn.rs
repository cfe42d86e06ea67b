//! The rewards and policies that a covariance or draws of a linear model allow.

use gpirl_vi::PolicyDraws;
use irl_grad::Primitives;
use rayon::prelude::*;

use crate::{
    Agent, Error, Normal, RewardEstimate,
    link::Link,
    posterior::centred_unless_ending,
    process::{explain_process, reward_labels},
};

/// The most policies that may be drawn, and the most probabilities in them all.
const MOST_DRAWS: usize = 100_000;
const MOST_PROBABILITIES: usize = 1 << 28;

/// An agent whose reward is linear in features, with the spread of its model.
#[derive(Clone, Copy)]
pub(crate) struct Linear<'a>(pub &'a Agent<'a>, pub &'a Link);

impl Linear<'_> {
    /// The reward of each row, as it is reported.
    pub fn rewards(self) -> Result<Vec<RewardEstimate>, Error> {
        let Self(agent, link) = self;
        let means = centred_unless_ending(agent.problem, self.mean_rewards());
        let mut variances = vec![0.0; means.len()];
        for direction in link.directions()? {
            let changes =
                centred_unless_ending(agent.problem, link.push_forward(agent, &direction).rewards);
            variances.iter_mut().zip(changes).for_each(|(sum, change)| *sum += change * change);
        }
        let estimate = |((label, mean), variance): (_, f64)| RewardEstimate {
            label,
            mean,
            sd: variance.sqrt(),
        };
        Ok(reward_labels(agent.problem)
            .into_iter()
            .zip(means)
            .zip(variances)
            .map(estimate)
            .collect())
    }

    /// The reward of one row less that of another.
    pub fn contrast(self, [first, second]: [usize; 2]) -> Normal {
        let (Self(agent, link), means) = (self, self.mean_rewards());
        let mut rewards = vec![0.0; means.len()];
        rewards[first] += 1.0;
        rewards[second] -= 1.0;
        let slopes = link.pull_back(agent, &Primitives { rewards, ..Primitives::default() });
        Normal {
            mean: means[first] - means[second],
            sd: link.spread.carry(&[slopes])[(0, 0)].max(0.0).sqrt(),
        }
    }

    /// Joint samples of the rewards.
    pub fn samples(self, seed: u64, count: usize) -> Result<Vec<Vec<f64>>, Error> {
        let draws = self.1.draws(count, seed)?;
        if draws.len() < count {
            let held = draws.len();
            return Err(Error::input(format!(
                "{count} samples were asked for, and the model holds {held} draws"
            )));
        }
        Ok(draws.iter().map(|values| self.rewards_at(values)).collect())
    }

    /// The policies of some draws. Those without a finite value are left out.
    pub fn policies(
        self,
        goal: Option<u32>,
        count: usize,
        seed: u64,
    ) -> Result<PolicyDraws, Error> {
        let Self(agent, link) = self;
        let most = (MOST_PROBABILITIES / agent.environment().mdp.pairs()).min(MOST_DRAWS);
        if !(2..=most).contains(&count) {
            return Err(Error::input(format!("{count} draws were asked for; give 2 to {most}")));
        }
        let log_policy = |values: &Vec<f64>| {
            let policy = agent.drawn(link, values)?.plan(goal)?.policy;
            Ok(policy.iter().map(|chance| chance.ln() as f32).collect())
        };
        let draws = link.draws(count, seed)?;
        let solvable = draws
            .par_iter()
            .map(log_policy)
            .filter(|drawn| !matches!(drawn, Err(Error::NoSolution(_))));
        PolicyDraws::new(solvable.collect::<Result<_, Error>>()?)
            .map_err(|error| explain_process(agent.problem, error))
    }

    fn mean_rewards(self) -> Vec<f64> {
        let Self(agent, link) = self;
        match link.spread.mean().filter(|_| link.spread.is_posterior()) {
            Some(mean) => self.rewards_at(&mean),
            None => agent.environment().features.row_rewards(&agent.parameters.weights),
        }
    }

    fn rewards_at(self, values: &[f64]) -> Vec<f64> {
        let Self(agent, link) = self;
        agent.environment().features.row_rewards(&link.at(agent, values).0.weights)
    }
}
