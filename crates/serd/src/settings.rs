//! What to estimate, and how.

use irl_grad::{Environment, Error, Expert};
use mdp_core::{Backup, Demonstrations};

/// The settings of a fit. The default is SERD-SP; [`Settings::mdce`] is its usual rival.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The expert's backup and policy map.
    pub expert: Expert,
    /// How unknown dynamics are estimated.
    pub dynamics: DynamicsFit,
    /// The temperature.
    pub temperature: Temperature,
    /// The prior.
    pub prior: Prior,
    /// Weights to hold, as `(feature, value)`.
    pub fixed: Vec<(usize, f64)>,
    /// The optimiser.
    pub optimiser: Optimiser,
    /// How to compute standard errors.
    pub errors: Errors,
    /// How many starts to try. `None` is one if the objective is smooth, and otherwise a few.
    pub starts: Option<usize>,
    /// The iteration limit of each ascent.
    pub max_iterations: usize,
    /// The seed of random starts and of the bootstrap.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            expert: Expert::boltzmann(Backup::Max),
            dynamics: DynamicsFit::Joint,
            temperature: Temperature::Fixed(1.0),
            prior: Prior::Default,
            fixed: Vec::new(),
            optimiser: Optimiser::Scoring,
            errors: Errors::Information,
            starts: None,
            max_iterations: irl_grad::Ascent::default().max_iterations,
            seed: 0,
        }
    }
}

/// How unknown dynamics are estimated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DynamicsFit {
    /// Together with the rewards: the expert knows them, so its choices are evidence of them.
    Joint,
    /// From the transitions alone, and then held.
    CountedFirst,
    /// Together with the rewards and with the expert's beliefs, which may be wrong.
    OwnBeliefs,
}

/// The temperature `T`. Choices reveal only `weights / T`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Temperature {
    /// Held at this value.
    Fixed(f64),
    /// Learned, which takes a prior or a weight that is held at some value other than zero.
    Learned {
        /// The mean and standard deviation of a Gaussian prior.
        prior: Option<(f64, f64)>,
    },
}

/// The prior on everything but the temperature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prior {
    /// Weak, and unaffected by the units of features.
    Default,
    /// None: maximum likelihood.
    None,
}

/// The optimiser.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Optimiser {
    /// Fisher scoring and L-BFGS, on the tuned solver. It needs no step size.
    Scoring,
    /// The paper's Algorithm 1: gradient steps from a random start, on fixed-point iterations.
    Paper {
        /// The first step's size, per choice observed.
        step_size: f64,
    },
}

/// How to compute standard errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errors {
    /// From the Fisher information.
    Information,
    /// From the outer product of each step's score.
    OuterProduct,
    /// Robust to a wrong model, and clustered by episode.
    Sandwich,
    /// By refitting to episodes drawn with replacement.
    Bootstrap {
        /// The number of refits.
        replicates: usize,
    },
    /// Not at all.
    None,
}

impl Settings {
    /// Maximum discounted causal entropy: the soft backup, on dynamics that are counted first.
    pub fn mdce() -> Self {
        Self {
            expert: Expert::boltzmann(Backup::Soft),
            dynamics: DynamicsFit::CountedFirst,
            ..Self::default()
        }
    }

    pub(crate) fn check(
        &self,
        environment: Environment,
        demonstrations: &Demonstrations,
    ) -> Result<(), Error> {
        let require = |holds: bool, message: &str| {
            if holds { Ok(()) } else { Err(Error::Setting(message.into())) }
        };
        let is_positive = |number: f64| number.is_normal() && number > 0.0;
        require(
            demonstrations.choices() > 0,
            "the demonstrations hold no free choice to learn from",
        )?;
        let is_valid = |&(feature, value): &(usize, f64)| {
            feature < environment.features.columns() && value.is_finite()
        };
        require(
            self.fixed.iter().all(is_valid),
            "a fixed weight must belong to a feature and be finite",
        )?;
        match self.temperature {
            Temperature::Fixed(value) => {
                require(is_positive(value), "the temperature must be positive and finite")?
            }
            Temperature::Learned { prior: Some((mean, sd)) } => {
                require(
                    is_positive(mean) && is_positive(sd),
                    "the temperature prior needs a positive mean and sd",
                )?;
            }
            Temperature::Learned { prior: None } => require(
                self.fixed.iter().any(|&(_, value)| value != 0.0),
                "choices reveal only weights / temperature: to learn the temperature, fix a weight at a value other than 0 or give a temperature prior",
            )?,
        }
        require(
            self.dynamics != DynamicsFit::OwnBeliefs || environment.outcomes() > 0,
            "own beliefs need learned dynamics, and these are known",
        )?;
        if let Optimiser::Paper { step_size } = self.optimiser {
            require(is_positive(step_size), "the step size must be positive and finite")?;
        }
        if let Errors::Bootstrap { replicates } = self.errors {
            require(replicates >= 2, "the bootstrap needs at least two replicates")?;
        }
        if matches!(self.errors, Errors::Sandwich | Errors::Bootstrap { .. }) {
            let has_episodes =
                demonstrations.episodes().is_some() && demonstrations.episode_count() >= 2;
            require(
                has_episodes,
                "sandwich and bootstrap errors need at least two whole episodes",
            )?;
        }
        require(self.starts != Some(0), "a fit needs at least one start")
    }
}
