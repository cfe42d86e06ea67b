#![doc = include_str!("../README.md")]

mod failure;
mod model;
mod posterior;
mod process;
mod solved;
mod text;
mod warning;

pub use failure::{Failure, Runaways};
pub use model::{
    Bits, Estimate, Interval, LogLikelihood, Model, OutcomeModel, Record, Reward, Score,
};
pub use posterior::{Band, Normal, Posterior};
pub use process::{Component, KernelFeature, Process, RewardEstimate, RewardLabel};
pub use solved::{Plan, Solved};
pub use warning::Warning;
