//! The options of a fit.
//!
//! To add one, declare it below and take it where a method reads its settings. The flag, the key,
//! the keyword, their merging, and the refusal by every other method all follow.

use irl_table::{Error, Mention, option};
use serde::{Deserialize, Serialize};

use super::{
    Backup, Beliefs, Covariance, Discount, Equations, Errors, HeldOut, Method, Optimiser, Policy,
    Prior, ProcessModel, Switching, Temperature, Warp, WeightPrior, equations, process, values,
};

/// Each entry is its help, any `serde` attribute, its name and type, and what `clap` needs to know.
macro_rules! fit_options {
    ($($(#[$attribute:meta])+ $name:ident: $type:ty $(, flag($($flag:tt)+))?;)+) => {
        /// How to fit. What is left out comes from the problem's own options, and then from the
        /// defaults.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(feature = "clap", derive(clap::Args))]
        #[serde(default, deny_unknown_fields)]
        pub struct FitOptions {$(
            $(#[$attribute])+
            #[cfg_attr(feature = "clap", arg(long $(, $($flag)+)?))]
            pub $name: $type,
        )+}

        impl FitOptions {
            /// The names of the options that are set.
            fn given(&self) -> impl Iterator<Item = &'static str> {
                let all = [$((stringify!($name), is_set(&self.$name))),+];
                all.into_iter().filter_map(|(name, is_set)| is_set.then_some(name))
            }

            fn laid_over(&self, other: Self) -> Self {
                Self {$($name: if is_set(&self.$name) { self.$name.clone() } else { other.$name }),+}
            }
        }
    };
}

fn is_set<Field: Default + PartialEq>(field: &Field) -> bool {
    *field != Field::default()
}

fit_options! {
    /// The estimator
    method: Option<Method>;
    /// How the expert plans
    backup: Option<Backup>;
    /// How noisy the expert's choices are, or "learn" (default: 1)
    temperature: Option<Temperature>, flag(value_name = "T|learn", allow_negative_numbers = true);
    /// A Gaussian prior that sets the scale of a learned temperature
    #[serde(deserialize_with = "values::prior")]
    temperature_prior: Option<(f64, f64)>,
        flag(value_name = "MEAN,SD", value_parser = values::mean_and_sd);
    /// How much the expert cares for the next step, or "learn" (default: the problem's)
    discount: Option<Discount>, flag(value_name = "D|learn", allow_negative_numbers = true);
    /// How values become choices
    policy: Option<Policy>;
    /// Which dynamics the expert plans with
    #[serde(deserialize_with = "values::beliefs")]
    beliefs: Option<Beliefs>;
    /// What is assumed before the data
    prior: Option<Prior>;
    /// A Gaussian prior on one weight or on all, in their own units; may be repeated
    #[serde(deserialize_with = "values::weight_priors", skip_serializing_if = "Vec::is_empty")]
    weight_prior: Vec<WeightPrior>,
        flag(value_name = "[NAME=]MEAN,SD", allow_hyphen_values = true);
    /// Hold a weight at a value; may be repeated
    #[serde(deserialize_with = "values::weights", serialize_with = "values::as_map")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fix: Vec<(String, f64)>,
        flag(value_name = "NAME=VALUE", value_delimiter = ',', value_parser = values::weight);
    /// How standard errors are found
    errors: Option<Errors>;
    /// The number of bootstrap replicates (default: 200)
    replicates: Option<usize>, flag(value_name = "N");
    /// The number of draws from the posterior, over all chains (default: 4000)
    draws: Option<usize>, flag(value_name = "N");
    /// Also estimate a function of the parameters, as in ratio=time/toll; may be repeated
    #[serde(deserialize_with = "equations::lists", skip_serializing_if = "Vec::is_empty")]
    derive: Vec<Equations>, flag(value_name = "NAME=FORMULA");
    /// A Wald test that some equations all hold, as in fee=2*wear; may be repeated
    #[serde(deserialize_with = "equations::lists", skip_serializing_if = "Vec::is_empty")]
    test: Vec<Equations>, flag(value_name = "FORMULA=FORMULA,...", allow_hyphen_values = true);
    /// Also trace the profile likelihood of a weight, the temperature, the discount or the lapse_rate
    #[serde(deserialize_with = "process::labels", skip_serializing_if = "Vec::is_empty")]
    profile: Vec<String>, flag(value_name = "NAME,...", value_delimiter = ',');
    /// Score episodes that the fit does not see: a file of them, or a share of the demonstrations
    held_out: Option<HeldOut>, flag(value_name = "FILE|SHARE");
    /// How the optimum is sought
    optimiser: Option<Optimiser>;
    /// The first step size of the paper's optimiser
    step_size: Option<f64>, flag(value_name = "SIZE");
    /// The number of starting points (default: a few, where there may be several maxima)
    starts: Option<usize>, flag(value_name = "N");
    /// The most iterations from one start
    max_iterations: Option<usize>, flag(value_name = "N");
    /// The seed of starts, splits and resampling
    seed: Option<u64>, flag(value_name = "N");
    /// The number of kinds of expert, which are not observed (default: 1)
    types: Option<usize>, flag(value_name = "K", help_heading = "Several experts");
    /// What differs between types: features, "weights", "temperature" or "discount" (default: all weights)
    #[serde(deserialize_with = "process::labels", skip_serializing_if = "Vec::is_empty")]
    vary: Vec<String>, flag(value_name = "NAME,...", value_delimiter = ',', help_heading = "Several experts");
    /// Columns of each episode's first row that the shares of the types depend on
    #[serde(deserialize_with = "process::labels", skip_serializing_if = "Vec::is_empty")]
    type_shares: Vec<String>,
        flag(value_name = "COLUMN,...", value_delimiter = ',', help_heading = "Several experts");
    /// Whether an expert's type may change between steps
    switching: Option<Switching>, flag(help_heading = "Several experts");
    /// The Gaussian process, and what its posterior averages over
    process: Option<ProcessModel>, flag(help_heading = "gpirl");
    /// The states whose rewards are inferred directly (default: those that the data say most about)
    #[serde(deserialize_with = "process::labels", skip_serializing_if = "Vec::is_empty")]
    inducing: Vec<String>,
        flag(value_name = "STATE,...", value_delimiter = ',', allow_hyphen_values = true,
            help_heading = "gpirl");
    /// The most inducing points to choose (default: 256)
    max_inducing: Option<usize>, flag(value_name = "N", help_heading = "gpirl");
    /// How the other rewards are drawn, given those
    covariance: Option<Covariance>, flag(help_heading = "gpirl");
    /// Hold the kernel at a variance and a precision, or one precision for each feature
    #[serde(deserialize_with = "process::numbers", skip_serializing_if = "Vec::is_empty")]
    kernel: Vec<f64>,
        flag(value_name = "VARIANCE,PRECISION,...", value_delimiter = ',', help_heading = "gpirl");
    /// What is done to a feature with more than two values
    warp: Option<Warp>, flag(help_heading = "gpirl");
}

impl FitOptions {
    /// The bootstrap replicates unless another number is given.
    pub const DEFAULT_REPLICATES: usize = 200;
    /// The draws from a posterior unless another number is given.
    pub const DEFAULT_DRAWS: usize = 4000;

    /// These options, with any that are not set taken from `table`, unless they only qualify a
    /// choice that these have overruled.
    pub fn or(&self, table: &Self) -> Self {
        self.laid_over(table.clone().overruled_by(self))
    }

    fn overruled_by(mut self, own: &Self) -> Self {
        let leaves_gpirl = own.method.is_some_and(|method| method != Method::Gpirl);
        self.backup.take_if(|_| own.method == Some(Method::SerdSp));
        self.method.take_if(|method| *method == Method::SerdSp && own.backup == Some(Backup::Soft));
        self.temperature_prior.take_if(|_| matches!(own.temperature, Some(Temperature::Fixed(_))));
        self.temperature.take_if(|_| own.temperature_prior.is_some());
        self.replicates.take_if(|_| own.errors.is_some_and(|errors| errors != Errors::Bootstrap));
        self.draws.take_if(|_| own.errors.is_some_and(|errors| errors != Errors::Posterior));
        self.step_size.take_if(|_| own.optimiser == Some(Optimiser::Scoring));
        self.starts.take_if(|_| own.optimiser == Some(Optimiser::Paper));
        self.covariance.take_if(|_| leaves_gpirl);
        if matches!(own.method, Some(Method::Gpirl | Method::Reirl)) {
            (self.types, self.switching, self.vary, self.type_shares) = Default::default();
        }
        if own.method == Some(Method::Gpirl) {
            (self.derive, self.test, self.profile) = Default::default();
        }
        self.process.take_if(|_| leaves_gpirl || !own.kernel.is_empty());
        if leaves_gpirl || !own.inducing.is_empty() || own.max_inducing.is_some() {
            (self.inducing, self.max_inducing) = (Vec::new(), None);
        }
        if own.process == Some(ProcessModel::Mixture) {
            self.kernel.clear();
        }
        if leaves_gpirl || !own.kernel.is_empty() || own.warp == Some(Warp::Logistic) {
            (self.kernel, self.warp) = (Vec::new(), None);
        }
        self
    }

    /// The backup that was asked for, or else the method's own.
    pub fn backup(&self) -> Backup {
        let of_method = (self.method == Some(Method::SerdSp)).then_some(Backup::Max);
        self.backup.or(of_method).unwrap_or_default()
    }

    /// The first option that is set, with its value if that is a word.
    pub fn first_given(&self) -> Option<Mention> {
        let name = self.given().next()?;
        let fields = serde_json::to_value(self).unwrap_or_default();
        Some(fields[name].as_str().into_iter().fold(option(name), Mention::word))
    }

    /// Makes an error say which of the options that it names came from `table` and not from these.
    pub fn blame(&self, table: &Self, mut error: Error) -> Error {
        let has = |options: &Self, name| options.given().any(|given| given == name);
        if let Error::Input(faults) = &mut error {
            for mention in faults.iter_mut().flat_map(|fault| fault.message.mentions_mut()) {
                mention.in_table = has(table, mention.name) && !has(self, mention.name);
            }
        }
        error
    }

    /// The least that a problem must keep of its demonstrations to be fitted with these options.
    pub fn keep(&self) -> Keep {
        let needs_episodes = matches!(self.errors, Some(Errors::Sandwich | Errors::Bootstrap))
            || matches!(self.held_out, Some(HeldOut::Share(_)))
            || self.types.is_some()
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
