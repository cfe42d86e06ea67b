#![doc = include_str!("../README.md")]

mod conditional;
mod elbo;
mod error;
mod fit;
mod gaussian;
mod inducing;
mod kernel;
mod policy;
mod posterior;
mod prior;
mod settings;

pub use error::Error;
pub use fit::{Estimate, Fit, Snapshot, fit, fit_watched};
pub use kernel::{Input, Kernel};
pub use policy::{Band, PolicyDraws};
pub use posterior::{Normal, Posterior, Rewards};
pub use settings::{Covariance, Inducing, KernelFit, Settings};
