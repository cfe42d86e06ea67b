//! The estimators under comparison, with the settings that the paper leaves open.

use anyhow::Result;
use irl_baselines::reirl;
use irl_grad::{Expert, Parameters, Status, UNWATCHED};
use irl_report::Mark;
use mdp_core::{Backup, Demonstrations};
use serd::{Errors, Settings, Temperature};

use super::scenario::Scenario;

/// The mean and standard deviation of the temperature's prior. The true temperature is 2.
const TEMPERATURE_PRIOR: (f64, f64) = (1.0, 0.5);

/// A model of an expert.
#[derive(Clone)]
pub struct Fitted {
    pub expert: Expert,
    pub parameters: Parameters,
}

#[derive(Clone, Copy)]
pub struct Method {
    pub name: &'static str,
    /// How it is drawn, in every figure.
    pub mark: Mark,
    pub estimator: Estimator,
}

#[derive(Clone, Copy)]
pub enum Estimator {
    /// `serd`, with settings that may hold some parameters at the given true values.
    Serd(fn(&Parameters) -> Settings),
    Reirl,
}

impl Method {
    pub const SERD_SP: Self = Self {
        name: "SERD-SP",
        mark: Mark::Line(0),
        estimator: Estimator::Serd(|_| paper(Backup::Max)),
    };
    pub const SOFT_SERD: Self = Self {
        name: "soft SERD",
        mark: Mark::Line(3),
        estimator: Estimator::Serd(|_| paper(Backup::Soft)),
    };
    pub const MDCE: Self = Self {
        name: "MDCE",
        mark: Mark::Line(1),
        estimator: Estimator::Serd(|_| Settings::mdce()),
    };
    pub const REIRL: Self =
        Self { name: "REIRL", mark: Mark::Line(2), estimator: Estimator::Reirl };
    pub const ALL: [Self; 4] = [Self::SERD_SP, Self::SOFT_SERD, Self::MDCE, Self::REIRL];

    /// The fit, and whether it converged.
    pub fn fit(
        &self,
        scenario: &Scenario,
        training: &Demonstrations,
        seed: u64,
    ) -> Result<(Fitted, bool)> {
        let environment = scenario.environment();
        let (expert, parameters, status) = match self.estimator {
            Estimator::Serd(settings) => {
                let settings =
                    Settings { errors: Errors::None, seed, ..settings(&scenario.truth.parameters) };
                let fit = serd::fit(environment, training, &settings)?;
                (settings.expert, fit.parameters, fit.status)
            }
            Estimator::Reirl => {
                let settings = reirl::Settings { seed, ..reirl::Settings::default() };
                let fit = reirl::fit(environment, training, &settings, UNWATCHED)?;
                (Expert::boltzmann(Backup::Soft), fit.parameters, fit.status)
            }
        };
        Ok((Fitted { expert, parameters }, status == Status::Converged))
    }
}

/// Rewards, dynamics and the temperature learned together, as in the paper.
pub fn paper(backup: Backup) -> Settings {
    let temperature = Temperature::Learned { prior: Some(TEMPERATURE_PRIOR) };
    Settings { expert: Expert::boltzmann(backup), temperature, ..Settings::default() }
}
