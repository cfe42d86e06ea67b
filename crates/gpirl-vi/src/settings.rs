//! What a fit may be told.

use mdp_core::Backup;

use crate::Kernel;

/// How to fit.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// How the expert plans. It chooses by `softmax(Q / temperature)`.
    pub backup: Backup,
    /// The unit of reward, which choices cannot reveal.
    pub temperature: f64,
    /// Where the kernel comes from.
    pub kernel: KernelFit,
    /// The rows whose rewards are inferred directly.
    pub inducing: Inducing,
    /// How the other rows are drawn, given those.
    pub covariance: Covariance,
    /// The most stochastic steps.
    pub max_iterations: usize,
    /// The seed of every draw.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            backup: Backup::Soft,
            temperature: 1.0,
            kernel: KernelFit::Warped,
            inducing: Inducing::Automatic,
            covariance: Covariance::Diagonal,
            max_iterations: 1_000,
            seed: 0,
        }
    }
}

/// Where the kernel comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum KernelFit {
    /// It is learned, with a logistic warp of each feature that has more than two values.
    Warped,
    /// It is learned, on standardised features.
    Unwarped,
    /// It is given.
    Held(Kernel),
}

/// The rows of the feature table that serve as inducing points.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Inducing {
    /// At most [`Inducing::USUAL`], and fewer where the table is too long for that many.
    Automatic,
    /// Every row if there are no more than this, and else those that the data say most about.
    AtMost(usize),
    /// These.
    Rows(Vec<usize>),
}

impl Inducing {
    /// The automatic cap.
    pub const USUAL: usize = 256;
    /// The most that may be asked for.
    pub const MOST: usize = 2_048;
    /// The most rows times inducing points.
    pub const MOST_ENTRIES: usize = 1 << 26;
}

/// The covariance with which rewards are drawn, given those at the inducing points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Covariance {
    /// Its diagonal, which takes memory in proportion to the rows.
    Diagonal,
    /// The whole matrix, rows by rows. The kernel is still learned with the diagonal.
    Full,
}

impl Covariance {
    /// The most rows for which the whole matrix is formed.
    pub const MOST_ROWS: usize = 4_096;
}
