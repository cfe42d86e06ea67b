/// Why a fit or a prediction could not be made.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The likelihood could not be computed.
    #[error(transparent)]
    Likelihood(#[from] irl_grad::Error),
    /// A Cholesky factorisation failed.
    #[error(
        "the {0} is not positive definite in floating point; rescale the features or the kernel"
    )]
    Indefinite(&'static str),
    /// A setting or an argument has no meaning on this problem.
    #[error("{0}")]
    Setting(String),
}

impl From<mdp_core::Error> for Error {
    fn from(error: mdp_core::Error) -> Self {
        Self::Likelihood(error.into())
    }
}

impl irl_infer::TargetError for Error {
    fn not_finite() -> Self {
        irl_grad::Error::Unsolved.into()
    }

    fn is_infeasible(&self) -> bool {
        match self {
            Self::Likelihood(error) => error.is_infeasible(),
            Self::Indefinite(_) => true,
            Self::Setting(_) => false,
        }
    }
}

/// Refuses a setting unless it `holds`.
pub(crate) fn require(holds: bool, message: impl FnOnce() -> String) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Setting(message())) }
}
