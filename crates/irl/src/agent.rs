//! A model applied to a problem, by label.

use std::{borrow::Cow, sync::Arc};

use irl_grad::{Environment, Expert, Features, Lapse, Parameters};
use irl_table::listed;
use mdp_core::{Solution, SolveStatus, Solver, TOLERANCE, Task};

use crate::{
    Backup, Error, Model, Overrides, Policy, Problem, Reward, Temperature, limits,
    posterior::levelled, transfer::outcome_probabilities,
};

/// An expert placed in a problem, ready to be solved, evaluated or simulated.
#[derive(Clone, Debug)]
pub struct Agent<'a> {
    pub(crate) problem: &'a Problem,
    pub(crate) backup: Backup,
    pub(crate) expert: Expert,
    pub(crate) parameters: Parameters,
    /// What the weights multiply: the problem's features, unless the reward is not linear in them.
    features: Features,
    /// The posterior of the rewards, whose mean the weights then are.
    pub(crate) process: Option<gpirl_vi::Rewards>,
    warnings: Vec<String>,
}

impl<'a> Agent<'a> {
    /// Applies a model, or weights alone, to a problem. Dynamics that neither the problem nor the
    /// model gives are counted from the demonstrations.
    pub fn new(
        problem: &'a Problem,
        model: Option<&Model>,
        overrides: &Overrides,
    ) -> Result<Self, Error> {
        let (mut warnings, mut process) = (Vec::new(), None);
        let (features, weights) = match model.map(|model| &model.reward) {
            Some(Reward::Process(_)) if !overrides.weights.is_empty() => {
                return Err(Error::input(
                    "a gpirl model has no weights to replace; change the features instead",
                ));
            }
            Some(Reward::Process(fitted)) => {
                let mean = process.insert(fitted.apply(problem, &mut warnings)?).mean();
                (problem.environment().features.reward_per_row(), levelled(problem, mean))
            }
            None if overrides.weights.is_empty() => {
                return Err(Error::input("there is no reward; give a model, or weights"));
            }
            None | Some(Reward::Linear(_)) => (
                problem.environment().features.clone(),
                linear(problem, model, &overrides.weights)?,
            ),
        };
        let backup = overrides.backup.or(model.map(|model| model.backup)).unwrap_or_default();
        let own_temperature = model.map_or(Temperature::DEFAULT, |model| model.temperature.value);
        let temperature = overrides.temperature.unwrap_or(own_temperature);
        check_temperature(temperature)?;
        let lapse_rate = lapse_rate(model, overrides)?;

        if let Some(failure) = model.and_then(|model| model.record.failure.as_ref()) {
            warnings.push(format!("the model comes from a fit that did not converge: {failure}"));
        }
        if model.is_none() {
            warnings.extend(unused_fit_options(problem, overrides, backup, temperature));
        }
        let (real, believed) = outcome_probabilities(problem, model, &mut warnings)?;
        let policy = if lapse_rate.is_some() { Policy::Lapse } else { Policy::Boltzmann };
        let parameters = Parameters {
            policy: lapse_rate.into_iter().map(Lapse::logit).collect(),
            weights,
            temperature,
            believed,
            real,
        };
        Ok(Self {
            problem,
            backup,
            expert: expert(backup, policy),
            parameters,
            features,
            process,
            warnings,
        })
    }

    /// What had to be assumed to apply the model.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(crate) fn environment(&self) -> Environment<'_> {
        Environment { features: &self.features, ..self.problem.environment() }
    }

    /// The real probability of each entry of the problem's [environment](Problem::environment).
    pub fn probabilities(&self) -> Cow<'a, [f64]> {
        self.problem.environment().dynamics.probabilities(&self.parameters.real)
    }

    /// The expert's plan when bound for `goal`, in the indices of the problem's
    /// [environment](Problem::environment).
    pub fn plan(&self, goal: Option<u32>) -> Result<Plan, Error> {
        self.environment().mdp.on_pool(|| self.plan_here(goal))
    }

    fn plan_here(&self, goal: Option<u32>) -> Result<Plan, Error> {
        let Environment { mdp, dynamics, features } = self.environment();
        let rewards = features.rewards(&self.parameters.weights);
        let task = Task {
            probabilities: &dynamics.probabilities(&self.parameters.believed),
            rewards: &rewards,
            backup: self.expert.backup,
            temperature: self.parameters.temperature,
            goal,
        };
        let mut solver = Solver::new(mdp);
        // The policy depends on `Q / T`, so a cold expert needs more digits.
        solver.tolerance = TOLERANCE * task.temperature.min(1.0);
        solver.solve(&task)?;
        let Solution { values, q, error_bound, status, .. } = solver.into_solution();
        match status {
            SolveStatus::Solved => {
                let policy = self.expert.policy(mdp, &q, &self.parameters);
                Ok(Plan { rewards, q, policy, values, error_bound })
            }
            SolveStatus::Unbounded => Err(self.problem.explain(irl_grad::Error::NoFiniteValue)),
            SolveStatus::Stalled => Err(self.problem.explain(irl_grad::Error::Unsolved)),
        }
    }
}

/// What an expert expects and does. Closed pairs, and states cut off from the goal, hold `-inf`.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// The reward of each pair.
    pub rewards: Vec<f64>,
    /// The value of each pair.
    pub q: Vec<f64>,
    /// The probability of each pair, in its state.
    pub policy: Vec<f64>,
    /// The value of each state.
    pub values: Vec<f64>,
    /// No value is further than this from the exact one.
    pub error_bound: f64,
}

pub(crate) fn expert(backup: Backup, policy: Policy) -> Expert {
    match policy {
        Policy::Boltzmann => Expert::boltzmann(backup.into()),
        Policy::Lapse => Expert { backup: backup.into(), policy_map: Arc::new(Lapse) },
    }
}

pub(crate) fn check_temperature(temperature: f64) -> Result<(), Error> {
    let (lowest, highest) = (1.0 / limits::MAGNITUDE, limits::MAGNITUDE);
    if (lowest..=highest).contains(&temperature) {
        return Ok(());
    }
    Err(Error::input(format!(
        "the temperature is {temperature:?}; give a positive number from {lowest:.0e} to {highest:e}"
    )))
}

/// A warning if weights alone are applied to another kind of expert than a fit would assume.
fn unused_fit_options(
    problem: &Problem,
    overrides: &Overrides,
    backup: Backup,
    temperature: f64,
) -> Option<String> {
    let fit = &problem.definition().fit;
    let other_backup = overrides.backup.is_none() && fit.backup() != backup;
    let other_temperature = overrides.temperature.is_none()
        && fit.temperature.is_some_and(|own| own != Temperature::Fixed(temperature));
    (other_backup || other_temperature).then(|| format!("using the {backup} backup at temperature {temperature}, unlike the problem's [fit] table; \
             give --backup and --temperature to choose"))
}

fn lapse_rate(model: Option<&Model>, overrides: &Overrides) -> Result<Option<f64>, Error> {
    let own = model.and_then(|model| model.lapse_rate).map(|rate| rate.value);
    match (overrides.policy, overrides.lapse_rate, own) {
        (Some(Policy::Boltzmann), Some(_), _) => {
            Err(Error::input("the boltzmann policy has no lapse rate; leave one of them out"))
        }
        (Some(Policy::Boltzmann), None, _) => Ok(None),
        (Some(Policy::Lapse), None, None) => {
            Err(Error::input("the lapse policy needs --lapse-rate"))
        }
        (_, Some(rate), _) if !(rate > 0.0 && rate < 1.0) => Err(Error::input(format!(
            "the lapse rate is {rate}; it must lie strictly between 0 and 1"
        ))),
        (_, rate, own) => Ok(rate.or(own)),
    }
}

fn linear(
    problem: &Problem,
    model: Option<&Model>,
    overrides: &[(String, f64)],
) -> Result<Vec<f64>, Error> {
    let names = problem.feature_names();
    // With a reward for each state and no model, naming every state would be a burden.
    let is_sparse = model.is_none() && problem.environment().features.table().is_none();
    let mut weights = vec![is_sparse.then_some(0.0); names.len()];
    for (name, estimate) in model.map_or(&[][..], Model::weights) {
        let feature = problem.find_feature(name).ok_or_else(|| {
            let unknown = names.unknown("feature", name);
            Error::input(format!("the model has a weight that the problem cannot use: {unknown}"))
        })?;
        weights[feature] = Some(estimate.value);
    }
    for (feature, value) in problem.index_weights(overrides)? {
        weights[feature] = Some(value);
    }
    weights.iter().copied().collect::<Option<_>>().ok_or_else(|| {
        let missing = names.iter().zip(&weights).filter(|(_, weight)| weight.is_none());
        let missing = listed(missing.map(|(name, _)| name));
        Error::input(format!(
            "there is no weight for {missing}; add it to the weights, as 0 if need be"
        ))
    })
}
