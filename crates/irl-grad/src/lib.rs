//! Likelihoods and their derivatives.

mod features;

pub use features::Features;
