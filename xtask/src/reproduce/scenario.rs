//! An expert in a world, and how close a fit comes to it.
//!
//! ```text
//! score     = mean over fresh steps of [ log pi(a | s) + log P(s' | s, a) ]
//! shortfall = the true model's score - the fit's score
//! KL        = mean over outcome models of sum over o of p(o) log(p(o) / fitted p(o))
//! ```

use anyhow::{Context, Result};
use bench_env::{FeatureRows, World};
use irl_grad::{Environment, Expert, Features, Parameters};
use mdp_core::{Backup, Demonstrations, Solution, SolveStatus, Task};

use super::methods::Fitted;

pub struct Scenario {
    pub world: World,
    pub truth: Fitted,
    features: Features,
    /// The expert's probability of each pair.
    pub policy: Vec<f64>,
}

/// Fresh demonstrations, and the true model's score on them.
pub struct Examiner<'a> {
    scenario: &'a Scenario,
    fresh: Demonstrations,
    pub true_score: f64,
}

/// The features of a world, as the estimators take them.
pub fn features_of(world: &World) -> Result<Features> {
    let (columns, values) = (world.features.columns(), world.features.values.clone());
    Ok(match world.features.rows {
        FeatureRows::States => Features::by_state(&world.mdp, columns, values)?,
        FeatureRows::Pairs => Features::by_pair(&world.mdp, columns, values)?,
    })
}

impl Scenario {
    /// A world with its own expert.
    pub fn of(world: World) -> Result<Self> {
        let weights = world.weights().context("the world's reward is not linear")?.to_vec();
        let mut parameters = Parameters::new(weights, world.outcome_probabilities.clone());
        parameters.temperature = world.temperature;
        let truth = Fitted { expert: Expert::boltzmann(world.backup), parameters };
        Self::new(world, truth)
    }

    /// The same world with an altered expert.
    pub fn altered(mut self, alter: impl FnOnce(&mut Fitted)) -> Result<Self> {
        alter(&mut self.truth);
        Self::new(self.world, self.truth)
    }

    fn new(world: World, truth: Fitted) -> Result<Self> {
        let mut scenario =
            Self { features: features_of(&world)?, world, truth, policy: Vec::new() };
        let Fitted { expert, parameters } = &scenario.truth;
        let q = scenario.plan(parameters, &parameters.believed, expert.backup)?.q;
        scenario.policy = expert.policy(&scenario.world.mdp, &q, parameters);
        Ok(scenario)
    }

    pub fn environment(&self) -> Environment<'_> {
        Environment {
            mdp: &self.world.mdp,
            dynamics: &self.world.dynamics,
            features: &self.features,
        }
    }

    pub fn demonstrate(&self, episodes: usize, seed: u64) -> Demonstrations {
        Demonstrations::from_episodes(self.world.play(
            &self.policy,
            episodes,
            self.world.episode_length,
            seed,
        ))
    }

    pub fn examiner(&self, episodes: usize, seed: u64) -> Result<Examiner<'_>> {
        let examiner = Examiner {
            scenario: self,
            fresh: self.demonstrate(episodes, seed),
            true_score: f64::NAN,
        };
        Ok(Examiner { true_score: examiner.score(&self.truth)?, ..examiner })
    }

    pub fn dynamics_kl(&self, fitted: &Fitted) -> f64 {
        let pairs = self.truth.parameters.real.iter().zip(&fitted.parameters.real);
        let possible = pairs.filter(|(truth, _)| **truth > 0.0);
        let sum: f64 = possible.map(|(truth, estimate)| truth * (truth / estimate).ln()).sum();
        sum / self.world.model_names.len() as f64
    }

    /// The true value lost by the policy that is optimal for the fitted reward and dynamics.
    pub fn regret(&self, Fitted { parameters, .. }: &Fitted) -> Result<f64> {
        Ok(self.world.regret(&self.plan(parameters, &parameters.real, Backup::Max)?.weights)?)
    }

    fn plan(&self, parameters: &Parameters, outcomes: &[f64], backup: Backup) -> Result<Solution> {
        let probabilities = self.world.dynamics.probabilities(outcomes);
        let rewards = self.features.rewards(&parameters.weights);
        let task = Task {
            temperature: parameters.temperature,
            ..Task::new(&probabilities, &rewards, backup)
        };
        let solution = mdp_core::solve(&self.world.mdp, &task)?;
        anyhow::ensure!(
            solution.status == SolveStatus::Solved,
            "the solver ended as {:?}",
            solution.status
        );
        Ok(solution)
    }
}

impl Examiner<'_> {
    pub fn score(&self, Fitted { expert, parameters }: &Fitted) -> Result<f64> {
        let parts =
            irl_grad::log_likelihood(self.scenario.environment(), expert, parameters, &self.fresh)?;
        Ok(parts.total() / self.fresh.choices() as f64)
    }

    pub fn shortfall(&self, fitted: &Fitted) -> Result<f64> {
        Ok(self.true_score - self.score(fitted)?)
    }
}
