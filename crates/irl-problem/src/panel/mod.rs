//! A problem whose state is described by variables, each a column of the demonstrations.
//!
//! ```text
//! state, action --next--> a point before chance --each variable's chance--> the next state
//! ```
//!
//! The demonstrations are read three times: for what each column holds, for their distinct moves,
//! and, once the states that can be reached are known, to be counted.

mod bits;
mod build;
mod combinations;
mod copy;
mod description;
mod keys;
mod known;
mod lookup;
mod measure;
mod moves;
mod record;
mod rules;
mod scale;
mod search;
mod settled;
mod starts;
mod states;
mod survey;

use std::sync::Arc;

pub(crate) use build::build;
pub(crate) use combinations::{Combinations, StateColumns};
pub use description::{Description, Lookups};
use irl_table::Frame;
use mdp_core::Places;
pub use measure::Measure;
pub use scale::Scale;
use search::Codes;
pub use starts::Starts;
pub(crate) use survey::Tally;

/// The slots of a formula are the action, the period, the variables, and the features table's columns.
const FIRST_VARIABLE: usize = 2;

/// What a problem knows of its variables.
#[derive(Clone, Debug)]
pub(crate) struct Panel {
    description: Arc<Description>,
    /// That of the model for which the problem was made, if any.
    fitted: Option<Arc<Description>>,
    /// Each state as a code for each variable, and the values of those codes.
    places: Places,
    codes: Vec<Codes>,
    /// Whether a state lacks actions only because no choice but the last leads to it.
    unfinished: Vec<bool>,
    /// The rows as they came, if episodes are kept, so that they can be put in other bins.
    demonstrations: Option<Arc<Frame>>,
    held_out: Option<Arc<Frame>>,
}

/// The same states are equal, however their tables were written.
impl PartialEq for Panel {
    fn eq(&self, other: &Self) -> bool {
        (&self.description.measures, &self.places, &self.codes)
            == (&other.description.measures, &other.places, &other.codes)
    }
}
