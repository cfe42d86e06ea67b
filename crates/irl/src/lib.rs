#![doc = include_str!("../README.md")]

mod actor;
mod agent;
mod any_reward;
mod behaviour;
mod contexts;
mod drawn;
mod evaluate;
mod fit;
mod flows;
mod intervals;
mod link;
mod population;
mod posterior;
mod predict;
mod process;
mod sensitivity;
mod simulate;
mod solve;
mod starts;
mod sweep;
mod together;
mod transfer;
mod type_chain;
mod workers;

pub use actor::Actor;
pub use agent::Agent;
pub use any_reward::{AnyReward, Likelihood, Slopes};
pub use fit::fit;
pub use irl_grad::{Monitor, Progress, Reply, Request, UNWATCHED, Workers};
pub use irl_options::{
    Backup, Beliefs, Covariance, DEFAULT_SEED, Discount, Equations, Errors, FitOptions, HeldOut,
    Keep, Method, Optimiser, Overrides, Policy, PosteriorOptions, Prior, ProcessModel,
    SimulateOptions, SolveOptions, Switching, Temperature, Warp, WeightPrior,
};
pub use irl_options::{FlowOptions, NetworkOptions, RouteOptions, assignment};
pub use irl_problem::{
    Backdrop, Bins, Chance, Columns, Definition, Description, Episodes, FirstStep, Lookups,
    Measure, Problem, RewardPer, Scale, Starts, Tables, UnseenActions, Variable, Vocabulary,
};
pub use irl_problem::{End, Network, NetworkTables, Oddity, YAxis, position_table};
pub use irl_results::{
    Band, Bits, Comparison, Component, Estimate, Failure, Fingerprint, Form, Inferences, Interval,
    Intervals, KernelFeature, LogLikelihood, Model, Normal, OutcomeModel, Parameter, Plan,
    Population, Posterior, Prediction, Process, Profile, Quantity, Record, Reward, RewardEstimate,
    RewardLabel, Runaways, Sampling, Score, Solved, Spread, Test, Type, Warning, compare,
    likelihood_ratio,
};
pub use irl_results::{Closure, Flows, LikeliestRoutes, Route, Traffic};
pub use irl_table::{
    Cell, Column, Differences, Error, Fault, Frame, Gaps, Known, Labels, Message, Place, Rows,
    Sheet, Spacing, Spelling, Table, UNDECODED, Unmapped, limits, listed, memory, message, option,
    printable, quoted, same_heading,
};
pub use serd::Explained;
pub use simulate::Simulation;
pub use sweep::Sweep;
pub use workers::{Worker, fit_on_workers};
