//! What a `gpirl` model knows about a problem, and what it does not.

mod process;

use gpirl_vi::Rewards;
pub use gpirl_vi::{Band, Normal};
use irl_table::{message, option, quoted};
pub use process::{Earner, KernelFeature, Process, RewardEstimate};
pub(crate) use process::{conditional, earners, explain_process};

use crate::{Agent, DEFAULT_SEED, Error, Method, PosteriorOptions, Problem, limits};

const DEFAULT_LEVEL: f64 = 0.9;
/// The fewest and the most policies that are drawn by default.
const DRAWS: [usize; 2] = [40, 200];
/// Between those, draws times pairs come to this.
const DRAWN_PAIRS: usize = 1 << 22;
/// The length of the list of least certain states.
const LEAST_CERTAIN: usize = 10;

/// The posterior of a problem's rewards and policy. With a horizon, the policy is the first step's.
#[derive(Clone, Debug)]
pub struct Posterior<'a> {
    /// The problem.
    pub problem: &'a Problem,
    /// The reward of each row of the features.
    pub rewards: Vec<RewardEstimate>,
    /// Whether rewards and samples are less their average, since a constant changes no choice here.
    pub centred: bool,
    /// One reward less another, if that was asked for.
    pub contrast: Option<Normal>,
    /// Joint samples, indexed `[sample][row]`.
    pub samples: Vec<Vec<f64>>,
    /// The goal that the policy is for.
    pub goal: Option<u32>,
    /// The chance that an interval of the policy holds its probability.
    pub level: f64,
    /// The probability of each pair.
    pub policy: Vec<Band>,
    /// For each state, the share of probability that a drawn policy puts on other actions than the
    /// mean policy does. Zero is certainty.
    pub doubt: Vec<f64>,
}

impl<'a> Agent<'a> {
    /// How sure a `gpirl` model is of this problem's rewards and policy.
    pub fn posterior(&self, options: &PosteriorOptions) -> Result<Posterior<'a>, Error> {
        let problem = self.problem;
        let Some(rewards) = &self.process else {
            return Err(Error::input(message![
                "only a model fitted with ",
                option("method").word(Method::Gpirl),
                " has a posterior"
            ]));
        };
        let contrast = contrast(problem, rewards, &options.contrast)?;
        let (seed, count) = (options.seed.unwrap_or(DEFAULT_SEED), options.samples.unwrap_or(0));
        let environment = problem.environment();
        let most = limits::SAMPLED_REWARDS / environment.features.rows();
        if count > most {
            return Err(Error::input(message![
                option("samples"),
                format!(" is {count}; on this problem the limit is {most}")
            ]));
        }
        let goal = problem
            .find_given(&options.goal)?
            .or_else(|| problem.goals_by_frequency().first().copied());
        let draws = options
            .draws
            .unwrap_or((DRAWN_PAIRS / environment.mdp.pairs()).clamp(DRAWS[0], DRAWS[1]));
        let level = options.level.unwrap_or(DEFAULT_LEVEL);
        let explain = |error| explain_process(problem, error);
        let policies = rewards
            .policies(environment, &self.expert, &self.parameters, goal, draws, seed)
            .map_err(explain)?;
        let (mut policy, mut doubt) =
            (policies.bands(level).map_err(explain)?, policies.doubt(environment.mdp));
        policy.truncate(problem.mdp().pairs());
        doubt.truncate(problem.mdp().states());
        Ok(Posterior {
            problem,
            rewards: estimates(problem, rewards),
            centred: !problem.can_end(),
            contrast,
            samples: (0..count as u64)
                .map(|index| levelled(problem, rewards.sample(seed, index)))
                .collect(),
            goal,
            level,
            policy,
            doubt,
        })
    }
}

impl Posterior<'_> {
    /// The states whose policy is least certain, the worst first, each with its doubt.
    pub fn least_certain(&self) -> Vec<(String, f64)> {
        let mut states: Vec<(&str, f64)> =
            self.problem.states().iter().zip(self.doubt.iter().copied()).collect();
        states.retain(|&(_, doubt)| doubt > 0.0);
        states.sort_by(|a, b| b.1.total_cmp(&a.1));
        states.into_iter().take(LEAST_CERTAIN).map(|(state, doubt)| (state.into(), doubt)).collect()
    }
}

fn estimates(problem: &Problem, rewards: &Rewards) -> Vec<RewardEstimate> {
    let normals = if problem.can_end() { rewards.raw() } else { rewards.centred() };
    let estimate = |(earner, Normal { mean, sd })| RewardEstimate { earner, mean, sd };
    earners(problem).into_iter().zip(normals).map(estimate).collect()
}

/// Rewards as they are reported: less their average, unless episodes can end.
pub(crate) fn levelled(problem: &Problem, mut rewards: Vec<f64>) -> Vec<f64> {
    if !problem.can_end() {
        let level = rewards.iter().sum::<f64>() / rewards.len() as f64;
        rewards.iter_mut().for_each(|reward| *reward -= level);
    }
    rewards
}

fn contrast(
    problem: &Problem,
    rewards: &Rewards,
    labels: &[String],
) -> Result<Option<Normal>, Error> {
    let (each, form) = match problem.features_by_action() {
        true => (2, "STATE,ACTION,STATE,ACTION, since the features belong to actions"),
        false => (1, "STATE,STATE"),
    };
    if labels.is_empty() {
        return Ok(None);
    } else if labels.len() != 2 * each {
        return Err(Error::input(format!("write the contrast as {form}")));
    }
    let row = |labels: &[String]| {
        let name =
            |pair| problem.action_of(pair).map_or("", |action| problem.actions().get(action));
        let mut pairs = problem.mdp().pairs_of(problem.find_state(&labels[0])? as usize);
        let pair =
            pairs.find(|&pair| labels.get(1).is_none_or(|action| action.trim() == name(pair)));
        let row = pair.and_then(|pair| problem.environment().features.row_of(pair));
        row.ok_or_else(|| {
            Error::input(format!("{} earns no reward to contrast", quoted(labels.join(","))))
        })
    };
    Ok(rewards.contrast(row(&labels[..each])?, row(&labels[each..])?))
}
