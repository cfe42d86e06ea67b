use std::ops::RangeInclusive;

/// Why a world could not be built or played.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each message explains its variant")]
pub enum Error {
    #[error("there is no world `{name}`; choose from {}", crate::catalogue::names())]
    UnknownWorld { name: String },
    #[error("the {what} is {found}; it must be from {} to {}", allowed.start(), allowed.end())]
    Size { what: &'static str, found: usize, allowed: RangeInclusive<usize> },
    #[error("the grey values must be finite, and not all the same")]
    Grey,
    #[error("the world has no finite value under these rewards")]
    NoFiniteValue,
    #[error(transparent)]
    Model(#[from] mdp_core::Error),
}

impl Error {
    pub(crate) fn check_size(
        what: &'static str,
        found: usize,
        allowed: RangeInclusive<usize>,
    ) -> Result<(), Self> {
        if allowed.contains(&found) { Ok(()) } else { Err(Self::Size { what, found, allowed }) }
    }
}
