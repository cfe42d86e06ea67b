#![doc = include_str!("../README.md")]

mod counting;
mod error;
mod feasible;
mod features;
mod hidden;
mod likelihood;
mod nested;
mod parameters;
mod planner;
mod policy;
mod primitives;
mod q_gradient;
mod scales;
mod variation;

pub use error::Error;
pub use features::Features;
pub use hidden::{MOST_TYPES, Responsibilities, Sequences, TypeTables, episode_weight};
pub use irl_infer::{
    Ascent, Curvature, Monitor, Objective, Optimum, Progress, Status, Stop, UNWATCHED, ascend,
};
pub use likelihood::{Likelihood, log_likelihood};
pub use nested::{Scale, Scales};
pub use parameters::{Direction, Environment, Parameters};
pub use planner::{
    Accuracy, Effort, Information, Introduction, LogLikelihood, Planner, Reply, Request, Workers,
};
pub use policy::{Boltzmann, BuiltIn, Choice, Expert, Lapse, PolicyMap};
pub use primitives::Primitives;
pub use q_gradient::{Perturbation, QGradient};
pub use variation::Variation;
