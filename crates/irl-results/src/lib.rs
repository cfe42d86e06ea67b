#![doc = include_str!("../README.md")]

mod failure;
mod model;
mod parameter;
mod population;
mod posterior;
mod process;
mod solved;
mod spread;
mod text;
mod warning;

pub use failure::{Failure, Runaways};
pub use irl_infer::Diagnostics as Sampling;
pub use model::{
    Bits, Estimate, Interval, LogLikelihood, Model, OutcomeModel, Record, Reward, Score,
};
pub use parameter::Parameter;
pub use population::{Population, Type};
pub use posterior::{Band, Normal, Posterior};
pub use process::{Component, KernelFeature, Process, RewardEstimate, RewardLabel};
pub use solved::{Plan, Solved};
pub use spread::{Form, Spread};
pub use warning::Warning;
