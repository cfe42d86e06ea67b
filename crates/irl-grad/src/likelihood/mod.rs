//! The likelihood of demonstrations, with its gradient and its Fisher matrix.
//!
//! ```text
//! L = sum over choices of log pi(a | s) + sum over transitions of log P_real(s' | s, a)
//! pi = g(Q / T),    Q = the optimal action values under the believed dynamics
//! ```
//!
//! Each goal has its own `Q`. Goals run in parallel, in waves that are summed in order, so that
//! neither the memory nor the result depends on the number of threads.

mod choices;
mod context;
mod planned;
mod routed;
mod transitions;

use std::borrow::Cow;

use context::{Context, Group, Partial, Want};
use irl_dense::Matrix;
use irl_kernels::LANES;
use mdp_core::{Demonstrations, Method, Routes, Solver, Work};
use planned::Planner;
use rayon::prelude::*;
use transitions::Transitions;

use crate::{
    Direction, Environment, Error, Expert, Parameters,
    parameters::{add_multiple, log_probability_change, to_energy_gradient},
};

/// Tasks that run before their results are summed.
const WAVE: usize = 64;
/// Solutions are kept for warm starts until they hold this many pairs in all.
const WARM_PAIRS: usize = 8_000_000;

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
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Accuracy {
    /// The bound on the error of `V / T`.
    pub values: f64,
    /// The relative residual of the adjoint solve.
    pub gradient: f64,
    /// The relative residual of the Q-gradient.
    pub information: f64,
}

impl Default for Accuracy {
    fn default() -> Self {
        Self { values: 1e-7, gradient: 1e-8, information: 1e-8 }
    }
}

/// The log-likelihood of `demonstrations`, computed once.
pub fn log_likelihood(
    environment: Environment,
    expert: &Expert,
    parameters: &Parameters,
    demonstrations: &Demonstrations,
) -> Result<LogLikelihood, Error> {
    Likelihood::new(environment, expert, demonstrations)?.value(parameters)
}

/// The likelihood as a function of the parameters. Each call starts from the solutions of the last.
#[derive(Clone, Debug)]
pub struct Likelihood<'a> {
    /// How exactly to compute.
    pub accuracy: Accuracy,
    /// With [`Method::ValueIteration`], both `Q` and its gradient are iterated to their fixed points.
    pub method: Method,
    /// Whether gradients include the believed dynamics. Leaving them out saves a pass.
    pub dynamics_gradient: bool,
    /// The work of all calls so far.
    pub work: Work,
    environment: Environment<'a>,
    expert: Expert,
    demonstrations: &'a Demonstrations,
    groups: Vec<Group>,
    planners: Vec<Option<Planner<'a>>>,
    shares_routes: bool,
    last: Option<Prepared<'a>>,
    last_transitions: Option<Transitions>,
}

/// Parameters, spread over the model.
#[derive(Clone, Debug)]
struct Prepared<'a> {
    parameters: Parameters,
    value_accuracy: f64,
    version: u64,
    probabilities: Cow<'a, [f64]>,
    rewards: Vec<f64>,
}

impl<'a> Likelihood<'a> {
    /// Checks that the demonstrations fit the model, and groups them by goal.
    pub fn new(
        environment: Environment<'a>,
        expert: &Expert,
        demonstrations: &'a Demonstrations,
    ) -> Result<Self, Error> {
        mdp_core::Error::check_length(
            "pairs with features",
            environment.mdp.pairs(),
            environment.features.pairs(),
        )?;
        demonstrations.check(environment.mdp)?;
        let (mut groups, mut first) = (Vec::<Group>::new(), 0);
        for steps in demonstrations.steps().chunk_by(|a, b| (a.goal, a.state) == (b.goal, b.state))
        {
            let (goal, run) = (steps[0].goal, first..first + steps.len());
            first = run.end;
            if steps
                .iter()
                .zip(&demonstrations.step_counts()[run.clone()])
                .any(|(step, &count)| step.is_choice() && count > 0.0)
            {
                match groups.last_mut().filter(|group| group.goal == goal) {
                    Some(group) => group.visits.push(run),
                    None => groups.push(Group { goal, visits: vec![run] }),
                }
            }
        }
        let all_have_goals = groups.iter().all(|group| group.goal.is_some());
        Ok(Self {
            accuracy: Accuracy::default(),
            method: Method::Tuned,
            dynamics_gradient: true,
            environment,
            expert: expert.clone(),
            demonstrations,
            planners: vec![None; groups.len()],
            groups,
            shares_routes: all_have_goals && Routes::suit(environment.mdp, expert.backup),
            last: None,
            last_transitions: None,
            work: Work::default(),
        })
    }

    /// The problem.
    pub fn environment(&self) -> Environment<'a> {
        self.environment
    }

    /// The log-likelihood.
    pub fn value(&mut self, parameters: &Parameters) -> Result<LogLikelihood, Error> {
        self.run(parameters, Want::Value, &[], false, |_, partial, transitions| {
            Ok(LogLikelihood {
                choices: partial.log_likelihood,
                transitions: transitions.log_likelihood,
            })
        })
    }

    /// The log-likelihood and its gradient, by the adjoint method: one more solve for each goal.
    pub fn gradient(
        &mut self,
        parameters: &Parameters,
    ) -> Result<(LogLikelihood, Direction), Error> {
        self.run(
            parameters,
            Want::Gradient { noise: None },
            &[],
            false,
            |context, mut partial, transitions| {
                let (real, transitions) = (transitions.counts.clone(), transitions.log_likelihood);
                partial.gradient.add(&Direction { real, ..Direction::default() });
                Ok((
                    LogLikelihood { choices: partial.log_likelihood, transitions },
                    finish_gradient(context, partial.gradient),
                ))
            },
        )
    }

    /// A random vector whose covariance is the Fisher matrix of the choices, had their actions been
    /// recorded. It costs one gradient, and so reaches that matrix where it is too large to form.
    pub fn fisher_sample(
        &mut self,
        parameters: &Parameters,
        seed: u64,
    ) -> Result<Direction, Error> {
        self.run(
            parameters,
            Want::Gradient { noise: Some(seed) },
            &[],
            false,
            |context, partial, _| Ok(finish_gradient(context, partial.gradient)),
        )
    }

    /// The Fisher matrices along `directions` and, with `keep_scores`, each step's own slopes.
    pub fn information(
        &mut self,
        parameters: &Parameters,
        directions: &[Direction],
        keep_scores: bool,
    ) -> Result<Information, Error> {
        let width = directions.len();
        let want = if width == 0 { Want::Value } else { Want::Information };
        self.run(parameters, want, directions, keep_scores, |context, mut partial, seen| {
            let (transitions, transition_scores) = transitions::inform(context);
            let mut choice_scores = vec![0.0; transition_scores.len()];
            partial.scores.iter().for_each(|(step, score)| {
                choice_scores[step * width..][..width].copy_from_slice(score)
            });
            partial.slopes.resize(width, 0.0);
            if !context.real_changes.is_empty() {
                for (count, changes) in
                    seen.counts.iter().zip(context.real_changes.chunks_exact(width))
                {
                    add_multiple(&mut partial.slopes, *count, changes);
                }
            }
            let choices = partial.fisher.unwrap_or_else(|| Matrix::zeros(width, width));
            Ok(Information {
                choices,
                transitions,
                slopes: partial.slopes,
                choice_scores,
                transition_scores,
            })
        })
    }

    fn prepare(&mut self, parameters: &Parameters) -> Prepared<'a> {
        let last = self.last.take();
        let version = last.as_ref().map_or(0, |last| last.version + 1);
        let (accuracy, Environment { dynamics, features, .. }) =
            (self.accuracy.values, self.environment);
        let probabilities = match last {
            Some(last) if last.parameters == *parameters && last.value_accuracy <= accuracy => {
                return last;
            }
            Some(last) if last.parameters.believed == parameters.believed => last.probabilities,
            outdated => {
                drop(outdated);
                dynamics.probabilities(&parameters.believed)
            }
        };
        let rewards = features.rewards(&parameters.scaled_weights());
        Prepared {
            parameters: parameters.clone(),
            value_accuracy: accuracy,
            version,
            probabilities,
            rewards,
        }
    }

    fn run<T>(
        &mut self,
        parameters: &Parameters,
        want: Want,
        directions: &[Direction],
        keep_scores: bool,
        finish: impl FnOnce(&Context, Partial, &Transitions) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let environment = self.environment;
        parameters.check(environment, &*self.expert.policy_map)?;
        let prepared = self.prepare(parameters);
        let Prepared { version, probabilities, rewards, .. } = self.last.insert(prepared);
        let real_change = |direction: &Direction| {
            log_probability_change(environment.dynamics, &parameters.real, &direction.real)
        };
        let moves_real = directions.iter().any(|direction| !direction.real.is_empty());
        let context = Context {
            environment,
            demonstrations: self.demonstrations,
            parameters,
            version: *version,
            probabilities,
            rewards,
            backup: self.expert.backup,
            policy_map: &*self.expert.policy_map,
            accuracy: self.accuracy,
            method: self.method,
            dynamics_gradient: self.dynamics_gradient,
            want,
            directions,
            policy_changes: by_direction(parameters.policy.len(), directions, |direction| {
                direction.policy.clone()
            }),
            real_changes: by_direction(
                if moves_real { parameters.real.len() } else { 0 },
                directions,
                real_change,
            ),
            keep_scores,
        };

        let mut total = Partial::default();
        let shares_routes = self.shares_routes && self.method == Method::Tuned;
        if let Some(routes) =
            shares_routes.then(|| Routes::new(environment.mdp, &context.task(None))).flatten()
        {
            total.work.factorisations += 1;
            for wave in self.groups.chunks(WAVE * LANES) {
                let partials: Vec<_> = wave
                    .par_chunks(LANES)
                    .map(|groups| routed::evaluate(&context, &routes, groups))
                    .collect();
                partials
                    .into_iter()
                    .try_for_each(|partial| partial.map(|partial| total.add(partial)))?;
            }
        } else {
            let keep =
                self.groups.len() == 1 || self.groups.len() * environment.mdp.pairs() <= WARM_PAIRS;
            let evaluate = |(group, kept): (&Group, &mut Option<Planner<'a>>)| {
                let mut planner =
                    kept.take().unwrap_or_else(|| Planner::new(Solver::new(environment.mdp)));
                let partial = planner.evaluate(&context, group);
                *kept = keep.then_some(planner);
                partial
            };
            // Parameters without a finite value usually show it at the first goal.
            let mut goals: Vec<_> = self.groups.iter().zip(&mut self.planners).collect();
            let mut wave_size = if environment.mdp.discount() == 1.0 { 1 } else { WAVE };
            while !goals.is_empty() {
                let wave: Vec<_> = goals.drain(..wave_size.min(goals.len())).collect();
                let partials: Vec<_> = wave.into_par_iter().map(evaluate).collect();
                partials
                    .into_iter()
                    .try_for_each(|partial| partial.map(|partial| total.add(partial)))?;
                wave_size = WAVE;
            }
        }
        self.work += total.work;
        let known = self.last_transitions.take().filter(|last| last.real == parameters.real);
        let transitions = known.map_or_else(|| Transitions::new(&context), Ok)?;
        finish(&context, total, self.last_transitions.insert(transitions))
    }
}

/// A table indexed `[row, direction]`, from each direction's column. An empty column is zero.
fn by_direction(
    rows: usize,
    directions: &[Direction],
    column: impl Fn(&Direction) -> Vec<f64>,
) -> Vec<f64> {
    let mut table = vec![0.0; rows * directions.len()];
    for (index, direction) in directions.iter().enumerate() {
        table
            .iter_mut()
            .skip(index)
            .step_by(directions.len())
            .zip(column(direction))
            .for_each(|(cell, value)| *cell = value);
    }
    table
}

/// From `weights / T` and log-probabilities to the coordinates of a [`Direction`].
fn finish_gradient(
    &Context { environment, parameters, .. }: &Context,
    mut gradient: Direction,
) -> Direction {
    gradient.weights.resize(parameters.weights.len(), 0.0);
    gradient.policy.resize(parameters.policy.len(), 0.0);
    gradient.believed.resize(parameters.believed.len(), 0.0);
    gradient.real.resize(parameters.real.len(), 0.0);
    gradient.weights.iter_mut().for_each(|slope| *slope /= parameters.temperature);
    gradient.log_temperature = -irl_dense::dot(&gradient.weights, &parameters.weights);
    to_energy_gradient(environment.dynamics, &parameters.believed, &mut gradient.believed);
    to_energy_gradient(environment.dynamics, &parameters.real, &mut gradient.real);
    gradient
}
