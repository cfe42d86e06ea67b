//! Right answers with no flags.

mod awkward;
mod examples;
mod generator;
