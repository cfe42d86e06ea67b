//! What inference needs of a model.

use irl_dense::Matrix;

use crate::Values;

/// A log-likelihood in nats, as a function of the values of some [`Block`](crate::Block)s.
///
/// The first two calls give a fit and standard errors. The others make it faster, or allow more.
pub trait Target: Clone + Send + Sync {
    /// Why it may have no value.
    type Error: TargetError;

    /// The log-likelihood, and its slope in each value.
    fn gradient(&mut self, at: &Values) -> Result<(f64, Values), Self::Error>;

    /// What the data know about moves in the given directions, to a relative `tolerance`.
    fn information(
        &mut self,
        at: &Values,
        directions: &[Values],
        tolerance: f64,
        with_scores: bool,
    ) -> Result<Information, Self::Error>;

    /// The same without scores, where the directions after the first `free` are those of a
    /// [first stage](crate::Role::FirstStage). Their slopes may be left out, and the main Fisher
    /// matrix may be zero where two of them meet.
    fn information_in_stages(
        &mut self,
        at: &Values,
        directions: &[Values],
        _free: usize,
        tolerance: f64,
    ) -> Result<Information, Self::Error> {
        self.information(at, directions, tolerance, false)
    }

    /// The log-likelihood with its [`information`](Self::information), if one pass gives both. A
    /// step that needs a new curvature then takes its slopes from there, and needs no gradient.
    fn value_and_information(
        &mut self,
        _at: &Values,
        _directions: &[Values],
        _tolerance: f64,
    ) -> Result<Option<(f64, Information)>, Self::Error> {
        Ok(None)
    }

    /// The log-likelihood alone.
    fn value(&mut self, at: &Values) -> Result<f64, Self::Error> {
        Ok(self.gradient(at)?.0)
    }

    /// A random gradient whose covariance is the Fisher matrix, for when that is too large to form.
    fn score_sample(&mut self, at: &Values, _seed: u64) -> Result<Values, Self::Error> {
        Ok(vec![Vec::new(); at.len()])
    }

    /// How often each of the observations that have scores was made.
    fn counts(&self) -> &[f64] {
        &[]
    }

    /// The independent episodes.
    fn episodes(&self) -> impl Iterator<Item = Episode> {
        std::iter::empty()
    }

    /// The target with this many copies of each episode. It estimates any
    /// [first stage](crate::Role::FirstStage) again, in `start`.
    fn resample(&self, _copies: &[f64], _start: &mut Values) -> Option<Self> {
        None
    }

    /// Hears what the next step should gain, so that it can compute no more exactly than that needs.
    fn expect_gain(&mut self, _gain: f64) {}

    /// Its shape and size.
    fn hints(&self) -> Hints {
        Hints::default()
    }
}

/// Observations that may depend on each other, but on no others.
#[derive(Clone, Debug, PartialEq)]
pub struct Episode {
    /// How many episodes went just this way: a whole number.
    pub copies: f64,
    /// The observations of one copy, each with its weight.
    pub observations: Vec<(usize, f64)>,
}

/// The shape and size of a [`Target`].
#[derive(Clone, Copy, Debug)]
pub struct Hints {
    /// Whether it has kinks, at which the gradient need not vanish.
    pub kinked: bool,
    /// The most starts to try, unless the user says.
    pub starts: usize,
    /// The most coordinates that get a whole Fisher matrix, and so standard errors.
    pub dense_limit: usize,
    /// Past that, the most [parameters of interest](crate::Role::Interest) that still get one.
    pub interest_limit: usize,
    /// Whether copies are no burden on the memory, so that starts can be climbed side by side.
    pub is_light: bool,
}

impl Default for Hints {
    fn default() -> Self {
        Self { kinked: false, starts: 1, dense_limit: 1_500, interest_limit: 0, is_light: true }
    }
}

/// What a likelihood knows about a list of directions.
#[derive(Clone, Debug)]
pub struct Information {
    /// The slope of the whole log-likelihood along each.
    pub slopes: Vec<f64>,
    /// From the main part of the likelihood.
    pub main: Evidence,
    /// From a further part, which is all that a [first stage](crate::Role::FirstStage) sees.
    pub auxiliary: Option<Evidence>,
}

/// What one part of a likelihood knows.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// The Fisher matrix.
    pub fisher: Matrix,
    /// The slopes of each observation, indexed `[observation, direction]`, if they were asked for.
    pub scores: Vec<f64>,
}

impl Information {
    /// The Fisher matrix of both parts.
    pub fn fisher(&self) -> Matrix {
        let mut sum = self.main.fisher.clone();
        self.auxiliary.iter().for_each(|part| irl_dense::add(&mut sum, part.fisher.as_ref()));
        sum
    }
}

/// An error that may mean only that these parameters have no value.
pub trait TargetError: Send + Sized {
    /// Whether other parameters could succeed, so that an optimiser should step back and go on.
    fn is_infeasible(&self) -> bool;

    /// The infeasible error for a value or a slope that is not finite.
    fn not_finite() -> Self;

    /// Turns an infeasible error into `None`.
    fn if_feasible<T>(outcome: Result<T, Self>) -> Result<Option<T>, Self> {
        match outcome {
            Err(error) if error.is_infeasible() => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

/// The error of a target that can fail in no other way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the objective has no finite value here")]
pub struct Infeasible;

impl TargetError for Infeasible {
    fn is_infeasible(&self) -> bool {
        true
    }

    fn not_finite() -> Self {
        Self
    }
}
