//! What passes between a planner and its workers: parameters one way, and partial sums the other.

use std::sync::Arc;

use mdp_core::{Backup, Method, Share, Work};
use serde::{Deserialize, Serialize};

use super::{Effort, Information, LogLikelihood, Planner};
use crate::{Boltzmann, BuiltIn, Error, Expert, Lapse, PolicyMap, Primitives};

/// A call on one worker's share of a planner.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// The number of the planner.
    pub planner: u64,
    /// The planners that are no longer needed.
    pub ended: Vec<u64>,
    /// The share's steps, unless the worker should have them.
    pub introduction: Option<Introduction>,
    /// The weight of each step, unless they are as in the last call.
    pub weights: Option<Vec<f64>>,
    pub(super) effort: Effort,
    /// With the weights of the features in place of the rewards, as in every direction and gradient.
    pub(super) at: Primitives,
    pub(super) question: Question,
}

/// What a worker needs to make its planner.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Introduction {
    /// The steps.
    pub share: Share,
    backup: Backup,
    policy_map: Option<BuiltIn>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Question {
    LogLikelihood,
    LogProbabilities,
    PullBack,
    PullBackChoices,
    ScoreSample { seed: u64 },
    PushForward { directions: Vec<Primitives>, keep_scores: bool },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Method")]
pub(super) enum Iteration {
    Tuned,
    ValueIteration,
}

/// A worker's reply to a [`Request`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply(pub(super) Outcome);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Outcome {
    Answered(Box<Answer>),
    Unknown,
    NoFiniteValue,
    Unsolved,
    Unreachable { state: usize, goal: Option<usize> },
    Failed(String),
}

/// Each array has the part of the choices, and then that of the transitions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Answer {
    pub log_likelihood: [f64; 2],
    pub gradient: Primitives,
    pub slopes: Vec<f64>,
    pub fisher: [Vec<f64>; 2],
    /// Log-probabilities or scores, step by step.
    pub by_step: [Vec<f64>; 2],
    pub work: Work,
}

impl Introduction {
    pub(super) fn new(share: Share, expert: &Expert) -> Self {
        Self { share, backup: expert.backup, policy_map: expert.policy_map.built_in() }
    }

    /// The planner's expert.
    pub fn expert(&self) -> Result<Expert, Error> {
        let policy_map: Arc<dyn PolicyMap> = match self.policy_map {
            Some(BuiltIn::Boltzmann) => Arc::new(Boltzmann),
            Some(BuiltIn::Lapse) => Arc::new(Lapse),
            None => {
                return Err(Error::Setting("workers cannot use a policy map of your own".into()));
            }
        };
        Ok(Expert { backup: self.backup, policy_map })
    }
}

impl Reply {
    /// The reply of a worker that does not hold the planner, as when it replaces one that was lost.
    pub const UNKNOWN: Self = Self(Outcome::Unknown);
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        Self(match error {
            Error::NoFiniteValue => Outcome::NoFiniteValue,
            Error::Unreachable { state, goal } => Outcome::Unreachable { state, goal },
            _ if error.is_infeasible() => Outcome::Unsolved,
            _ => Outcome::Failed(error.to_string()),
        })
    }
}

impl Outcome {
    pub fn into_answer(self) -> Result<Answer, Error> {
        Err(match self {
            Self::Answered(answer) => return Ok(*answer),
            Self::Unknown => Error::Setting("a worker did not keep its share of the fit".into()),
            Self::NoFiniteValue => Error::NoFiniteValue,
            Self::Unsolved => Error::Unsolved,
            Self::Unreachable { state, goal } => Error::Unreachable { state, goal },
            Self::Failed(why) => Error::Setting(why),
        })
    }
}

impl Planner<'_> {
    /// Answers a request as a worker, whose share's steps have these weights.
    pub fn reply(&mut self, request: &Request, weights: &[f64]) -> Reply {
        self.effort = request.effort;
        self.work = Arc::default();
        match self.environment.mdp.on_pool(|| self.answer(request, weights)) {
            Ok(answer) => {
                Reply(Outcome::Answered(Box::new(Answer { work: self.work(), ..answer })))
            }
            Err(error) => error.into(),
        }
    }

    fn answer(&mut self, request: &Request, weights: &[f64]) -> Result<Answer, Error> {
        let features = self.environment.features;
        mdp_core::Error::check_length("weights", features.columns(), request.at.rewards.len())?;
        let at = &Primitives {
            rewards: features.row_rewards(&request.at.rewards),
            ..request.at.clone()
        };
        let summed = |LogLikelihood { choices, transitions }| Answer {
            log_likelihood: [choices, transitions],
            ..Answer::default()
        };
        let sloped = |value, slopes: Primitives| Answer {
            gradient: Primitives { rewards: features.row_totals(&slopes.rewards), ..slopes },
            ..summed(value)
        };
        Ok(match &request.question {
            Question::LogLikelihood => summed(self.log_likelihood(at, weights)?),
            Question::LogProbabilities => {
                let logs = self.log_probabilities(at, weights)?.into_iter();
                let by_step: (_, _) = logs.map(|log| (log.choices, log.transitions)).unzip();
                Answer { by_step: by_step.into(), ..Answer::default() }
            }
            Question::PullBack => {
                let (value, slopes) = self.pull_back(at, weights)?;
                sloped(value, slopes)
            }
            Question::PullBackChoices => {
                let (choices, slopes) = self.pull_back_choices(at, weights)?;
                sloped(LogLikelihood { choices, transitions: 0.0 }, slopes)
            }
            Question::ScoreSample { seed } => {
                sloped(LogLikelihood::default(), self.score_sample(at, weights, *seed)?)
            }
            Question::PushForward { directions, keep_scores } => {
                let direction = |index: usize| Primitives {
                    rewards: features.row_changes(&directions[index].rewards),
                    ..directions[index].clone()
                };
                let Information {
                    log_likelihood,
                    choices,
                    transitions,
                    slopes,
                    choice_scores,
                    transition_scores,
                } = self.push_forward(at, weights, directions.len(), &direction, *keep_scores)?;
                let fisher = [choices, transitions].map(|part| {
                    part.col_iter().flat_map(|column| column.iter().copied()).collect()
                });
                let by_step = [choice_scores, transition_scores];
                Answer { slopes, fisher, by_step, ..summed(log_likelihood) }
            }
        })
    }
}
