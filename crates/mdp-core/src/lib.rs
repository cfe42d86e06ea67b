//! Sparse finite MDPs.

mod demonstrations;
mod dynamics;
mod error;
mod mdp;
mod simulate;

pub use demonstrations::{Demonstrations, Recorder, Start, Step};
pub use dynamics::{Dynamics, OutcomeModels};
pub use error::Error;
pub use mdp::{Mdp, MdpBuilder};
pub use simulate::{random_stream, simulate};
