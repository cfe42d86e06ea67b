//! What a fit may be told.

use mdp_core::Backup;

use crate::{Error, Kernel, error::require};

/// How to fit.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// How the expert plans. It chooses by `softmax(Q / temperature)`.
    pub backup: Backup,
    /// The unit of reward, which choices cannot reveal.
    pub temperature: f64,
    /// The prior, and what the posterior averages over.
    pub model: Model,
    /// Where the kernel comes from.
    pub kernel: KernelFit,
    /// The rows whose rewards are inferred directly.
    pub inducing: Inducing,
    /// How the other rows are drawn, given those.
    pub covariance: Covariance,
    /// With this many draws, the exact posterior is sampled, from the variational one as a start.
    /// Every row is then an inducing point.
    pub draws: Option<usize>,
    /// The most stochastic steps.
    pub max_iterations: usize,
    /// The seed of every draw.
    pub seed: u64,
}

impl Settings {
    /// The most rows whose exact posterior is sampled. Each step costs their cube.
    pub const MOST_SAMPLED_ROWS: usize = 512;
    /// The most draws times rows.
    pub const MOST_DRAWN_REWARDS: usize = 1 << 24;

    /// The number of inducing points in a table of `rows`, if these settings suit it.
    pub(crate) fn check(&self, rows: usize) -> Result<usize, Error> {
        self.covariance.check(rows)?;
        let Some(draws) = self.draws else { return self.inducing.count(rows) };
        require(self.inducing == Inducing::Automatic, || {
            "the exact posterior has every reward as an inducing point; leave them unchosen".into()
        })?;
        require(rows <= Self::MOST_SAMPLED_ROWS, || {
            format!(
                "the exact posterior of {rows} rewards is past the limit of {}; use the variational one, which is the default",
                Self::MOST_SAMPLED_ROWS
            )
        })?;
        let most = Self::MOST_DRAWN_REWARDS / rows.max(1);
        require(draws <= most, || {
            format!("{draws} draws were asked for; with {rows} rewards the limit is {most}")
        })?;
        Inducing::AtMost(rows).count(rows)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            backup: Backup::Soft,
            temperature: 1.0,
            model: Model::Mixture,
            kernel: KernelFit::Warped,
            inducing: Inducing::Automatic,
            covariance: Covariance::LowRank,
            draws: None,
            max_iterations: 1_000,
            seed: 0,
        }
    }
}

/// The prior, and what the posterior averages over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// The kernel has a smooth and a rough part. The posterior is a mixture over its parameters,
    /// and over counted dynamics.
    Mixture,
    /// The model of Dilkas (2019): one smooth kernel, and dynamics held as counted. A
    /// [held](KernelFit::Held) kernel always gives this one.
    Dilkas,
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
    /// Some rows far from the inducing points are drawn jointly, and the rest independently given
    /// those. The fit itself uses the diagonal.
    LowRank,
    /// Its diagonal, which takes memory in proportion to the rows.
    Diagonal,
    /// The whole matrix, rows by rows. The kernel is still learned with the diagonal.
    Full,
}

impl Covariance {
    /// The most rows for which the whole matrix is formed.
    pub const MOST_ROWS: usize = 4_096;
}
