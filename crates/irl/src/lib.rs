#![doc = include_str!("../README.md")]

mod agent;
mod behaviour;
mod evaluate;
mod fit;
mod model;
mod posterior;
mod simulate;
mod solve;
mod starts;
mod text;
mod transfer;

pub use agent::{Agent, Plan};
pub use fit::fit;
pub use irl_grad::{Monitor, Progress, UNWATCHED};
pub use irl_options::{
    Backup, Beliefs, Covariance, DEFAULT_SEED, Errors, FitOptions, HeldOut, Keep, Method,
    Optimiser, Overrides, Policy, PosteriorOptions, Prior, SimulateOptions, SolveOptions,
    Temperature, Warp,
};
pub use irl_problem::{Backdrop, Columns, Definition, Problem, Tables, UnseenActions, Vocabulary};
pub use irl_table::{
    Cell, Column, Error, Fault, Frame, Labels, Message, Place, Rows, Sheet, Spelling, Table,
    limits, listed, message, option, printable, quoted, same_heading,
};
pub use model::{
    Bits, Estimate, Interval, LogLikelihood, Model, OutcomeModel, Record, Reward, Score,
};
pub use posterior::{Band, Earner, KernelFeature, Normal, Posterior, Process, RewardEstimate};
pub use solve::Solved;
pub use text::Seconds;
