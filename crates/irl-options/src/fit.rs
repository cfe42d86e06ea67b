//! The options of a fit.

use serde::{Deserialize, Serialize};

use super::{
    Backup, Beliefs, Covariance, Errors, HeldOut, Method, Optimiser, Policy, Prior, Temperature,
    Warp, process, values,
};

/// How to fit. What is left out comes from the problem's own options, and then from the defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct FitOptions {
    /// The estimator
    #[cfg_attr(feature = "clap", arg(long))]
    pub method: Option<Method>,
    /// How the expert plans
    #[cfg_attr(feature = "clap", arg(long))]
    pub backup: Option<Backup>,
    /// How noisy the expert's choices are, or "learn" (default: 1)
    #[cfg_attr(feature = "clap", arg(long, value_name = "T|learn", allow_negative_numbers = true))]
    pub temperature: Option<Temperature>,
    /// A Gaussian prior that sets the scale of a learned temperature
    #[cfg_attr(feature = "clap", arg(long, value_name = "MEAN,SD", value_parser = values::mean_and_sd))]
    #[serde(deserialize_with = "values::prior")]
    pub temperature_prior: Option<(f64, f64)>,
    /// How values become choices
    #[cfg_attr(feature = "clap", arg(long))]
    pub policy: Option<Policy>,
    /// Which dynamics the expert plans with
    #[cfg_attr(feature = "clap", arg(long))]
    #[serde(deserialize_with = "values::beliefs")]
    pub beliefs: Option<Beliefs>,
    /// What is assumed before the data
    #[cfg_attr(feature = "clap", arg(long))]
    pub prior: Option<Prior>,
    /// Hold a weight at a value; may be repeated
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME=VALUE", value_delimiter = ',', value_parser = values::weight))]
    #[serde(deserialize_with = "values::weights", serialize_with = "values::as_map")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fix: Vec<(String, f64)>,
    /// How standard errors are found
    #[cfg_attr(feature = "clap", arg(long))]
    pub errors: Option<Errors>,
    /// The number of bootstrap replicates (default: 200)
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub replicates: Option<usize>,
    /// Score episodes that the fit does not see: a file of them, or a share of the demonstrations
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE|SHARE"))]
    pub held_out: Option<HeldOut>,
    /// How the optimum is sought
    #[cfg_attr(feature = "clap", arg(long))]
    pub optimiser: Option<Optimiser>,
    /// The first step size of the paper's optimiser
    #[cfg_attr(feature = "clap", arg(long, value_name = "SIZE"))]
    pub step_size: Option<f64>,
    /// The number of starting points (default: a few, where there may be several maxima)
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub starts: Option<usize>,
    /// The most iterations from one start
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub max_iterations: Option<usize>,
    /// The seed of starts, splits and resampling
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub seed: Option<u64>,
    /// The states whose rewards are inferred directly (default: those that the data say most about)
    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_name = "STATE,...",
            value_delimiter = ',',
            allow_hyphen_values = true,
            help_heading = "gpirl"
        )
    )]
    #[serde(deserialize_with = "process::labels", skip_serializing_if = "Vec::is_empty")]
    pub inducing: Vec<String>,
    /// The most inducing points to choose (default: 256)
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "gpirl"))]
    pub max_inducing: Option<usize>,
    /// How the other rewards are drawn, given those
    #[cfg_attr(feature = "clap", arg(long, help_heading = "gpirl"))]
    pub covariance: Option<Covariance>,
    /// Hold the kernel at a variance and a precision, or one precision for each feature
    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_name = "VARIANCE,PRECISION,...",
            value_delimiter = ',',
            help_heading = "gpirl"
        )
    )]
    #[serde(deserialize_with = "process::numbers", skip_serializing_if = "Vec::is_empty")]
    pub kernel: Vec<f64>,
    /// What is done to a feature with more than two values
    #[cfg_attr(feature = "clap", arg(long, help_heading = "gpirl"))]
    pub warp: Option<Warp>,
}

impl FitOptions {
    /// The bootstrap replicates unless another number is given.
    pub const DEFAULT_REPLICATES: usize = 200;

    /// These options, with any that are not set taken from `other`, unless they only qualify a
    /// choice that these have overruled.
    pub fn or(&self, other: &Self) -> Self {
        let (own, other) = (self.clone(), other.clone().overruled_by(self));
        Self {
            method: own.method.or(other.method),
            backup: own.backup.or(other.backup),
            temperature: own.temperature.or(other.temperature),
            temperature_prior: own.temperature_prior.or(other.temperature_prior),
            policy: own.policy.or(other.policy),
            beliefs: own.beliefs.or(other.beliefs),
            prior: own.prior.or(other.prior),
            fix: if own.fix.is_empty() { other.fix } else { own.fix },
            errors: own.errors.or(other.errors),
            replicates: own.replicates.or(other.replicates),
            held_out: own.held_out.or(other.held_out),
            optimiser: own.optimiser.or(other.optimiser),
            step_size: own.step_size.or(other.step_size),
            starts: own.starts.or(other.starts),
            max_iterations: own.max_iterations.or(other.max_iterations),
            seed: own.seed.or(other.seed),
            inducing: if own.inducing.is_empty() { other.inducing } else { own.inducing },
            max_inducing: own.max_inducing.or(other.max_inducing),
            covariance: own.covariance.or(other.covariance),
            kernel: if own.kernel.is_empty() { other.kernel } else { own.kernel },
            warp: own.warp.or(other.warp),
        }
    }

    fn overruled_by(mut self, own: &Self) -> Self {
        let leaves_gpirl = own.method.is_some_and(|method| method != Method::Gpirl);
        if matches!(own.temperature, Some(Temperature::Fixed(_))) {
            self.temperature_prior = None;
        }
        if own.temperature_prior.is_some() {
            self.temperature = None;
        }
        if own.errors.is_some_and(|errors| errors != Errors::Bootstrap) {
            self.replicates = None;
        }
        match own.optimiser {
            Some(Optimiser::Scoring) => self.step_size = None,
            Some(Optimiser::Paper) => self.starts = None,
            None => {}
        }
        if leaves_gpirl || !own.inducing.is_empty() || own.max_inducing.is_some() {
            (self.inducing, self.max_inducing) = (Vec::new(), None);
        }
        if leaves_gpirl || !own.kernel.is_empty() || own.warp == Some(Warp::Logistic) {
            (self.kernel, self.warp) = (Vec::new(), None);
        }
        self.covariance.take_if(|_| leaves_gpirl);
        self
    }

    /// The backup that was asked for, or else the method's own.
    pub fn backup(&self) -> Backup {
        self.backup.unwrap_or(match self.method.unwrap_or_default() {
            Method::Serd => Backup::default(),
            _ => Backup::Soft,
        })
    }

    /// The least that a problem must keep of its demonstrations to be fitted with these options.
    pub fn keep(&self) -> Keep {
        let needs_episodes = matches!(self.errors, Some(Errors::Sandwich | Errors::Bootstrap))
            || matches!(self.held_out, Some(HeldOut::Share(_)))
            || self.method == Some(Method::Reirl);
        if needs_episodes { Keep::Episodes } else { Keep::Counts }
    }
}

/// Whether demonstrations are kept as episodes, or only counted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keep {
    /// Episodes, which every method and option can use.
    Episodes,
    /// Counts, whose memory does not grow with the rows. See [`FitOptions::keep`].
    Counts,
}
