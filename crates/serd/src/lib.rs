#![doc = include_str!("../README.md")]

mod fit;
mod identification;
mod layout;
mod paper;
mod posterior;
mod prior;
mod search;
mod settings;
mod spread;
mod uncertainty;

pub use fit::{Fit, fit, fit_watched};
pub use identification::Finding;
pub use settings::{DynamicsFit, Errors, Optimiser, Prior, Settings, Temperature};
pub use uncertainty::{COVERAGE, Interval, Uncertainty};
pub use {irl_grad, mdp_core};
