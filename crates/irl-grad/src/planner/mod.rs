//! From an expert's primitives to the probability of each step, and back.
//!
//! ```text
//! L = sum over steps of weight * [ log pi(a | s) + log P_real(s' | s, a) ]
//! pi = g(Q / T),    Q = the optimal action values under the believed dynamics
//! ```
//!
//! The weights are the caller's: counts for one expert, or responsibilities for one of several.

mod bundled;
mod choices;
mod contexts;
mod fisher;
mod general;
mod goals;
mod messages;
mod remote;
mod routed;
mod stages;
mod transitions;

use std::{
    borrow::Cow,
    sync::{Arc, Mutex},
};

use choices::Choices;
use contexts::Contexts;
use fisher::{Contribution, Tangents};
use goals::Plans;
use irl_dense::{Matrix, dot};
use mdp_core::{Backup, Demonstrations, Method, Step, Task, Work};
use messages::{Answer, Question};
pub use messages::{Introduction, Reply, Request};
pub(crate) use remote::Cluster;
use remote::Remote;
pub use remote::Workers;
use serde::{Deserialize, Serialize};
use transitions::Transitions;

use crate::{Environment, Error, Expert, Primitives};

/// A log-likelihood in nats.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LogLikelihood {
    /// Of the actions taken, and of the steps whose action was not recorded.
    pub choices: f64,
    /// Of the successors of recorded actions.
    pub transitions: f64,
}

impl LogLikelihood {
    /// The sum of both parts.
    pub fn total(&self) -> f64 {
        self.choices + self.transitions
    }
}

/// What each part of the likelihood knows about a list of directions.
#[derive(Clone, Debug)]
pub struct Information {
    /// The log-likelihood itself.
    pub log_likelihood: LogLikelihood,
    /// The Fisher matrix of the choices.
    pub choices: Matrix,
    /// The Fisher matrix of the transitions.
    pub transitions: Matrix,
    /// The slope of the whole log-likelihood along each direction, from the Q-gradient.
    pub slopes: Vec<f64>,
    /// The slopes of the choice in each distinct step, indexed `[step, direction]`, if asked for.
    pub choice_scores: Vec<f64>,
    /// The same for the transition in each step.
    pub transition_scores: Vec<f64>,
}

/// How exactly each quantity is computed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Accuracy {
    /// The bound on the error of `V / T`.
    pub values: f64,
    /// The relative residual of the adjoint solve.
    pub gradient: f64,
    /// The relative residual of the Q-gradient.
    pub information: f64,
}

impl Accuracy {
    /// How much looser than the choices need it the bound on the values may be. That bound is their
    /// residual times the horizon. After a Newton step, the differences that choices see are as exact
    /// as the residual itself. After sweeps they are not.
    pub fn slack(backup: Backup, discount: f64) -> f64 {
        const MOST: f64 = 100.0;
        if backup == Backup::Soft && discount < 1.0 {
            (1.0 - discount).recip().min(MOST)
        } else {
            1.0
        }
    }
}

impl Default for Accuracy {
    fn default() -> Self {
        Self { values: 1e-7, gradient: 1e-8, information: 1e-8 }
    }
}

/// What a [`Planner`] computes, and how.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Effort {
    /// How exactly.
    pub accuracy: Accuracy,
    /// With [`Method::ValueIteration`], both `Q` and its gradient are iterated to their fixed points.
    #[serde(with = "messages::Iteration")]
    pub method: Method,
    /// Whether gradients include the believed dynamics. Leaving them out saves a pass.
    pub dynamics_gradient: bool,
    /// The same for the discount.
    pub discount_gradient: bool,
}

impl Default for Effort {
    fn default() -> Self {
        let (accuracy, method) = (Accuracy::default(), Method::Tuned);
        Self { accuracy, method, dynamics_gradient: true, discount_gradient: false }
    }
}

/// Solves for an expert's plans and scores some steps under them. Of the features it uses only the
/// row that each pair earns. Each call starts from the solutions of the last, and solves nothing if
/// the primitives are the same.
///
/// `weights` has a number for each of the demonstrations' distinct [steps](Demonstrations::steps).
/// None may be negative, and a step whose count is zero there must have none.
#[derive(Clone, Debug)]
pub struct Planner<'a> {
    /// What to compute, and how.
    pub effort: Effort,
    environment: Environment<'a>,
    expert: Expert,
    steps: &'a [Step],
    contexts: Contexts<'a>,
    expanded: Expanded<'a>,
    transitions: Transitions,
    work: Arc<Mutex<Work>>,
    /// Set if the features are [on workers](crate::Features::on_workers), who then do all of this.
    remote: Option<Remote<'a>>,
}

/// Primitives, spread over the model.
#[derive(Clone, Debug, Default)]
struct Expanded<'a> {
    at: Primitives,
    value_accuracy: f64,
    /// Changes whenever the plans must be solved again.
    version: u64,
    /// The version in which the probabilities last changed.
    edition: u64,
    /// Believed, by entry.
    probabilities: Cow<'a, [f64]>,
    /// `R / T`, by pair.
    rewards: Vec<f64>,
    /// What `T` is multiplied by, by place. Empty if it is the same everywhere.
    scales: Vec<f64>,
}

/// What the goals of one call share.
#[derive(Clone, Copy)]
struct Call<'a> {
    environment: Environment<'a>,
    expert: &'a Expert,
    effort: Effort,
    steps: &'a [Step],
    weights: &'a [f64],
    at: &'a Primitives,
    expanded: &'a Expanded<'a>,
}

impl Call<'_> {
    fn task(&self, goal: Option<u32>) -> Task<'_> {
        let Expanded { probabilities, rewards, scales, .. } = self.expanded;
        Task { goal, scales, ..Task::new(probabilities, rewards, self.expert.backup) }
    }
}

impl<'a> Planner<'a> {
    /// Checks that the demonstrations fit the model, and groups their steps by context and goal.
    pub fn new(
        environment: Environment<'a>,
        expert: &Expert,
        demonstrations: &'a Demonstrations,
    ) -> Result<Self, Error> {
        let Environment { mdp, features, .. } = environment;
        mdp_core::Error::check_length("pairs with features", mdp.pairs(), features.pairs())?;
        demonstrations.check(mdp)?;
        Ok(Self {
            effort: Effort::default(),
            environment,
            expert: expert.clone(),
            steps: demonstrations.steps(),
            contexts: Contexts::new(environment, demonstrations),
            expanded: Expanded::default(),
            transitions: Transitions::default(),
            work: Arc::default(),
            remote: features.cluster.as_ref().map(|cluster| Remote::new(cluster, demonstrations)),
        })
    }

    /// The problem.
    pub fn environment(&self) -> Environment<'a> {
        self.environment
    }

    /// The work of all calls so far, on this planner and its clones.
    pub fn work(&self) -> Work {
        self.work.lock().map_or_else(|poisoned| *poisoned.into_inner(), |work| *work)
    }

    /// The weighted log-likelihood.
    pub fn log_likelihood(
        &mut self,
        at: &Primitives,
        weights: &[f64],
    ) -> Result<LogLikelihood, Error> {
        if let Some(answer) = self.ask(at, weights, || Question::LogLikelihood)? {
            return Ok(answer.value());
        }
        let choices = self.over_goals(at, weights, |_, choices| Ok(total(choices)))?;
        Ok(LogLikelihood { choices, transitions: self.transitions.log_likelihood })
    }

    /// The log-likelihood of each distinct step by itself. Steps without weight get zero.
    pub fn log_probabilities(
        &mut self,
        at: &Primitives,
        weights: &[f64],
    ) -> Result<Vec<LogLikelihood>, Error> {
        if let Some(answer) = self.ask(at, weights, || Question::LogProbabilities)? {
            return Ok(answer.log_probabilities());
        }
        let of_choices: Vec<(usize, f64)> = self.over_goals(at, weights, |_, choices| {
            Ok(choices.iter().flat_map(Choices::log_probabilities).collect())
        })?;
        let mut logs = vec![LogLikelihood::default(); weights.len()];
        of_choices.into_iter().for_each(|(step, log)| logs[step].choices = log);
        for (step, log) in transitions::log_probabilities(&self.call(weights)) {
            logs[step].transitions = log;
        }
        Ok(logs)
    }

    /// The weighted log-likelihood and its gradient, by the adjoint method: one more solve for each
    /// goal, however many parameters the primitives came from.
    pub fn pull_back(
        &mut self,
        at: &Primitives,
        weights: &[f64],
    ) -> Result<(LogLikelihood, Primitives), Error> {
        if let Some(answer) = self.ask(at, weights, || Question::PullBack)? {
            return Ok((answer.value(), answer.gradient));
        }
        let (choices, mut slopes) = self.pull_back_choices(at, weights)?;
        slopes.add(Primitives { real: self.transitions.slopes.clone(), ..Primitives::default() });
        Ok((LogLikelihood { choices, transitions: self.transitions.log_likelihood }, slopes))
    }

    /// The same for the choices alone.
    pub fn pull_back_choices(
        &mut self,
        at: &Primitives,
        weights: &[f64],
    ) -> Result<(f64, Primitives), Error> {
        if let Some(answer) = self.ask(at, weights, || Question::PullBackChoices)? {
            return Ok((answer.value().choices, answer.gradient));
        }
        let (value, slopes) = self.over_goals(at, weights, |plans, choices| {
            Ok((total(choices), plans.pull_back(choices)?))
        })?;
        Ok((value, unscaled(at, slopes)))
    }

    /// A random gradient whose covariance is the Fisher matrix of the choices, had their actions been
    /// recorded.
    pub fn score_sample(
        &mut self,
        at: &Primitives,
        weights: &[f64],
        seed: u64,
    ) -> Result<Primitives, Error> {
        if let Some(answer) = self.ask(at, weights, || Question::ScoreSample { seed })? {
            return Ok(answer.gradient);
        }
        let slopes = self.over_goals(at, weights, |plans, choices| {
            choices.iter_mut().for_each(|choices| choices.randomise(seed));
            plans.pull_back(choices)
        })?;
        Ok(unscaled(at, slopes))
    }

    /// The Fisher matrices along `count` directions and, with `keep_scores`, each step's own slopes.
    /// Each direction costs an eighth of a solve for each goal.
    pub fn push_forward(
        &mut self,
        at: &Primitives,
        weights: &[f64],
        count: usize,
        direction: &(dyn Fn(usize) -> Primitives + Sync),
        keep_scores: bool,
    ) -> Result<Information, Error> {
        let directions = || (0..count).map(direction).collect();
        if let Some(answer) = self
            .ask(at, weights, || Question::PushForward { directions: directions(), keep_scores })?
        {
            return Ok(answer.information());
        }
        let tangents = Tangents::new(at, count, direction, keep_scores);
        let of_choices: Contribution =
            self.over_goals(at, weights, |plans, choices| match count {
                0 => Ok(Contribution { log_likelihood: total(choices), ..Contribution::default() }),
                _ => Ok(fisher::of_choices(
                    choices,
                    plans.push_forward(choices, &tangents)?,
                    &tangents,
                )),
            })?;
        let of_transitions =
            transitions::contribution(&self.call(weights), &self.transitions, &tangents);
        Ok(tangents.information(weights.len(), of_choices, of_transitions))
    }

    fn check(&self, at: &Primitives, weights: &[f64]) -> Result<(), Error> {
        at.check(self.environment, &*self.expert.policy_map)?;
        mdp_core::Error::check_length(
            "weights, one for each step",
            self.steps.len(),
            weights.len(),
        )?;
        if !weights.iter().all(|weight| (0.0..f64::INFINITY).contains(weight)) {
            return Err(Error::Setting(
                "the weight of each step must be finite and at least 0".into(),
            ));
        }
        Ok(())
    }

    /// The workers' answer, if there are workers.
    fn ask(
        &mut self,
        at: &Primitives,
        weights: &[f64],
        question: impl FnOnce() -> Question,
    ) -> Result<Option<Answer>, Error> {
        self.remote.as_ref().map(|_| self.check(at, weights)).transpose()?;
        let Some(remote) = &mut self.remote else { return Ok(None) };
        let answer = remote.ask((&self.expert, self.effort), at, weights, question())?;
        self.work.lock().into_iter().for_each(|mut total| *total += answer.work);
        Ok(Some(answer))
    }

    fn call<'c>(&'c self, weights: &'c [f64]) -> Call<'c> {
        let Self { environment, ref expert, effort, steps, ref expanded, .. } = *self;
        Call { environment, expert, effort, steps, weights, at: &expanded.at, expanded }
    }

    /// Solves for each goal, and sums what `part` makes of the plans and the choices.
    fn over_goals<T: goals::Sum>(
        &mut self,
        at: &Primitives,
        weights: &[f64],
        part: impl Fn(&mut dyn Plans, &mut [Choices]) -> Result<T, Error> + Sync,
    ) -> Result<T, Error> {
        self.check(at, weights)?;
        self.expanded.update(self.environment, at, self.effort.accuracy.values);
        let Self { environment, ref expert, effort, steps, ref expanded, .. } = *self;
        let call = Call { environment, expert, effort, steps, weights, at, expanded };
        let (sum, work) = self.contexts.sum(&call, &part)?;
        self.transitions.update(&call)?;
        self.work.lock().into_iter().for_each(|mut total| *total += work);
        Ok(sum)
    }
}

impl<'a> Expanded<'a> {
    fn update(&mut self, environment: Environment<'a>, at: &Primitives, value_accuracy: f64) {
        if self.at == *at && self.value_accuracy <= value_accuracy {
            return;
        }
        if self.version == 0 || self.at.believed != at.believed {
            (self.probabilities, self.edition) = (Cow::default(), self.version);
            self.probabilities = environment.dynamics.probabilities(&at.believed);
        }
        environment.features.spread(&at.rewards, at.temperature.recip(), &mut self.rewards);
        self.scales = at.scales.iter().map(|log| log.exp()).collect();
        (self.at, self.value_accuracy, self.version) =
            (at.clone(), value_accuracy, self.version + 1);
    }
}

fn total(choices: &[Choices]) -> f64 {
    choices.iter().map(|choices| choices.log_likelihood).sum()
}

/// From slopes in `R / T` to those in `R` and in `T`.
fn unscaled(at: &Primitives, mut slopes: Primitives) -> Primitives {
    slopes.rewards.resize(at.rewards.len(), 0.0);
    slopes.rewards.iter_mut().for_each(|slope| *slope /= at.temperature);
    slopes.temperature = -dot(&slopes.rewards, &at.rewards) / at.temperature;
    slopes
}
