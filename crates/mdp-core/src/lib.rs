#![doc = include_str!("../README.md")]

mod chain;
mod circumstances;
mod context;
mod demonstrations;
mod dynamics;
mod error;
mod factored;
mod flows;
mod linear;
mod long_run;
mod mdp;
mod moves;
mod parts;
mod routes;
mod shared_rows;
mod simulate;
mod solver;
mod structure;
mod threads;
mod workspace;

pub use chain::Chain;
pub use circumstances::{Circumstances, Gap};
pub use context::Context;
pub use demonstrations::{Demonstrations, Recorder, Share, Start, Step};
pub use dynamics::{Dynamics, OutcomeModels, Probabilities};
pub use error::Error;
pub use factored::{
    Chance, ChanceModel, Expectation, Law, Move, Places, Reached, Rules, Space, SpaceError, Staged,
    Variable,
};
pub use irl_kernels::random_stream;
pub use linear::{Singular, System};
pub use long_run::LongRun;
pub use mdp::{Mdp, MdpBuilder};
pub use moves::Draw;
pub use routes::{Bundle, Routes};
pub use simulate::simulate;
pub use solver::{
    Backup, Method, Solution, SolveStatus, Solver, TOLERANCE, Task, Unsolved, Work, solve,
};
pub use workspace::Aligned;
