/// Why a likelihood could not be computed or a fit could not start.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The model and its data do not fit together.
    #[error(transparent)]
    Model(#[from] mdp_core::Error),
    /// Without a discount, these rewards make it pay never to end an episode.
    #[error(
        "no finite value exists: with these rewards, never ending an episode pays without limit"
    )]
    NoFiniteValue,
    /// The solver stalled.
    #[error("the values could not be solved to the tolerance")]
    Unsolved,
    /// A demonstrated step has probability zero, whatever the weights.
    #[error(
        "a demonstrated step from state {state} is impossible, or cannot lead to the end of its episode"
    )]
    Unreachable {
        /// The state acted from.
        state: usize,
        /// The goal of the step's episode.
        goal: Option<usize>,
    },
    /// The settings have no meaning together, or on these data.
    #[error("{0}")]
    Setting(String),
}

impl From<mdp_core::Singular> for Error {
    fn from(_: mdp_core::Singular) -> Self {
        Self::Unsolved
    }
}

impl From<mdp_core::Unsolved> for Error {
    fn from(unsolved: mdp_core::Unsolved) -> Self {
        match unsolved {
            mdp_core::Unsolved::Unbounded => Self::NoFiniteValue,
            mdp_core::Unsolved::Stalled => Self::Unsolved,
        }
    }
}

impl irl_infer::TargetError for Error {
    fn is_infeasible(&self) -> bool {
        Error::is_infeasible(self)
    }

    fn not_finite() -> Self {
        Self::Unsolved
    }
}

impl Error {
    pub(crate) fn unreachable(step: &mdp_core::Step) -> Self {
        Self::Unreachable { state: step.state as usize, goal: step.goal.map(|goal| goal as usize) }
    }

    /// Whether other parameters could succeed, so that an optimiser should step back and go on.
    pub fn is_infeasible(&self) -> bool {
        use mdp_core::Error::{Reward, Temperature};
        matches!(
            self,
            Self::NoFiniteValue | Self::Unsolved | Self::Model(Reward { .. } | Temperature(_))
        )
    }
}
