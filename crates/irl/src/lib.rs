#![doc = include_str!("../README.md")]

mod agent;
mod error;
mod evaluate;
mod fit;
mod labels;
pub mod limits;
mod model;
mod options;
mod posterior;
mod problem;
mod simulate;
mod solve;
mod starts;
mod table;
mod text;
mod transfer;

pub use agent::{Agent, Plan};
pub use error::{Error, Fault, Place};
pub use fit::fit;
pub use irl_grad::{Monitor, Progress, UNWATCHED};
pub use labels::Labels;
pub use model::{
    Bits, Estimate, Interval, LogLikelihood, Model, OutcomeModel, Record, Reward, Score,
};
pub use options::{
    Backup, Beliefs, Covariance, DEFAULT_SEED, Errors, FitOptions, HeldOut, Method, Optimiser,
    Overrides, Policy, PosteriorOptions, Prior, SimulateOptions, SolveOptions, Temperature, Warp,
};
pub use posterior::{Band, Earner, KernelFeature, Normal, Posterior, Process, RewardEstimate};
pub use problem::{
    Backdrop, Columns, Definition, Keep, Problem, Tables, UnseenActions, Vocabulary,
};
pub use solve::Solved;
pub use table::{Cell, Column, Frame, Rows, Sheet, Table, same_heading};
pub use text::Seconds;
