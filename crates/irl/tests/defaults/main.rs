//! Right answers with no flags.

mod awkward;
mod generator;
