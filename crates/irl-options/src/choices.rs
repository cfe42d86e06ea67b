//! Options that take one of a few words.

use serde::{Deserialize, Serialize};

macro_rules! choices {
    ($(#[$about:meta] $name:ident { $($(#[$attribute:meta])+ $variant:ident = $word:literal,)+ })+) => {$(
        #[$about]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
        pub enum $name {$(
            $(#[$attribute])+
            #[serde(rename = $word)]
            $variant,
        )+}

        impl $name {
            /// The word that stands for it.
            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.pad(self.word())
            }
        }
    )+};
}

choices! {
    /// An estimator.
    Method {
        /// Rewards and dynamics jointly (default)
        #[default]
        Serd = "serd",
        /// serd with the max backup, as in the SERD-SP paper
        SerdSp = "serd-sp",
        /// Maximum discounted causal entropy, with dynamics counted first and then held
        Mdce = "mdce",
        /// Relative entropy IRL, by importance sampling from counted dynamics
        Reirl = "reirl",
        /// A nonlinear reward with its uncertainty, as a Gaussian process
        Gpirl = "gpirl",
    }
    /// How a state's value follows from those of its actions.
    Backup {
        /// V = T log sum exp(Q/T) (default)
        #[default]
        Soft = "soft",
        /// V = max Q
        Max = "max",
    }
    /// How the values of actions become choices.
    Policy {
        /// softmax(Q/T) (default)
        #[default]
        Boltzmann = "boltzmann",
        /// Boltzmann, mixed with a uniform choice at a learned rate
        Lapse = "lapse",
    }
    /// Which dynamics the expert plans with.
    Beliefs {
        /// The real ones (default)
        #[default]
        True = "true",
        /// Its own, which are learned too
        Own = "own",
    }
    /// What is assumed before the data.
    Prior {
        /// Weak priors that keep every estimate finite (default)
        #[default]
        Default = "default",
        /// Maximum likelihood
        None = "none",
    }
    /// How standard errors are found.
    Errors {
        /// From the Fisher information (default)
        #[default]
        Information = "information",
        /// From the outer product of each step's gradient
        OuterProduct = "outer-product",
        /// Robust, and clustered by episode
        Sandwich = "sandwich",
        /// By resampling episodes
        Bootstrap = "bootstrap",
        /// By sampling the exact posterior
        Posterior = "posterior",
        /// No standard errors
        None = "none",
    }
    /// Whether an expert's type may change between steps.
    Switching {
        /// Each episode has one type (default)
        #[default]
        None = "none",
        /// By one learned matrix
        Fixed = "fixed",
        /// By a matrix that depends on the state just left
        State = "state",
    }
    /// How the optimum is sought.
    Optimiser {
        /// Fisher scoring, which needs no step size (default)
        #[default]
        Scoring = "scoring",
        /// Gradient ascent as in the SERD paper's Algorithm 1
        Paper = "paper",
    }
    /// How rewards are drawn, given those at the inducing points.
    Covariance {
        /// Some jointly, and the rest each by itself given those (default)
        #[default]
        LowRank = "low-rank",
        /// Each by itself (default for the dilkas process)
        Diagonal = "diagonal",
        /// Jointly, which takes a matrix of rewards by rewards
        Full = "full",
    }
    /// The Gaussian process, and what its posterior averages over.
    ProcessModel {
        /// A smooth and a rough kernel, averaged over their parameters and over counted dynamics (default)
        #[default]
        Mixture = "mixture",
        /// Dilkas's: one smooth kernel, with the dynamics held as counted
        Dilkas = "dilkas",
    }
    /// What is done to a feature with more than two values before the kernel sees it.
    Warp {
        /// A logistic function, with a learned centre and width (default)
        #[default]
        Logistic = "logistic",
        /// Nothing
        None = "none",
    }
}

impl From<Backup> for mdp_core::Backup {
    fn from(backup: Backup) -> Self {
        match backup {
            Backup::Max => Self::Max,
            Backup::Soft => Self::Soft,
        }
    }
}
