#![doc = include_str!("../README.md")]

mod ascent;
mod block;
mod bootstrap;
mod confirm;
mod covariance;
mod estimates;
mod fit;
mod identification;
mod layout;
mod multistart;
mod posterior;
mod prior;
mod progress;
mod sampling;
mod search;
mod spread;
mod target;
mod uncertainty;
mod widening;

pub use ascent::{Ascent, Curvature, Objective, Optimum, Stop, ascend};
pub use block::{Block, InvalidBlock, Role, Transform, Values};
pub use bootstrap::{FEWEST_EPISODES, FEWEST_REPLICATES};
pub use estimates::{COVERAGE, Estimates, Interval, Spread};
pub use fit::{Errors, Finding, Fit, Options, conclude, fit};
use irl_kernels::random_stream;
pub use layout::{Layout, Parameter};
pub use posterior::LogPosterior;
pub use prior::Prior;
pub use progress::{Monitor, Progress, Status, UNWATCHED};
pub use sampling::{CHAINS, Chains, Diagnostics, FEWEST_DRAWS, sample};
pub use search::search;
pub use spread::choose_spread;
pub use target::{Episode, Evidence, Hints, Infeasible, Information, Target, TargetError};
