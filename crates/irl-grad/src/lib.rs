#![doc = include_str!("../README.md")]

mod ascent;
mod error;
mod feasible;
mod features;
mod likelihood;
mod parameters;
mod policy;
mod progress;
mod q_gradient;

pub use ascent::{Ascent, Curvature, Objective, Summit, ascend};
pub use error::Error;
pub use features::Features;
pub use likelihood::{Accuracy, Information, Likelihood, LogLikelihood, log_likelihood};
pub use parameters::{Direction, Environment, Parameters};
pub use policy::{Boltzmann, Choice, Expert, Lapse, PolicyMap};
pub use progress::{Monitor, Progress, Status, UNWATCHED};
pub use q_gradient::{Perturbation, QGradient};
