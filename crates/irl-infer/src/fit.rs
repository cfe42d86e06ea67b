//! A fit from start to finish: a maximum, what the data leave open there, and its uncertainty.

use crate::{
    Ascent, Estimates, Hints, LogPosterior, Monitor, Optimum, Parameter, Spread, Status, Stop,
    Target, Values,
    confirm::confirm,
    identification::{Inspection, confounded},
    search,
    uncertainty::{Maximum, Uncertainty, uncertainty},
    widening,
};

/// On a ridge, each further digit costs many steps.
const KINKED_TOLERANCE: f64 = 1e-4;

/// How to fit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// How to find the uncertainty.
    pub errors: Errors,
    /// How many starts to try. `None` leaves that to the target.
    pub starts: Option<usize>,
    /// The iteration limit of each ascent.
    pub max_iterations: usize,
    /// Whether [`conclude`] may climb on, where the ascent stopped short or the weak prior pulls.
    pub may_climb_on: bool,
}

impl Default for Options {
    fn default() -> Self {
        let max_iterations = Ascent::default().max_iterations;
        Self { errors: Errors::Information, starts: None, max_iterations, may_climb_on: true }
    }
}

impl Options {
    /// The stopping rule of a finished fit.
    pub fn ascent(&self, &Hints { kinked, .. }: &Hints) -> Ascent {
        let smooth = Ascent::default();
        let tolerance = if kinked { KINKED_TOLERANCE } else { smooth.tolerance };
        Ascent { tolerance, kinked, max_iterations: self.max_iterations, ..smooth }
    }
}

/// How to compute standard errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errors {
    /// From the Fisher information.
    Information,
    /// From the outer product of each observation's score.
    OuterProduct,
    /// Robust to a wrong model, and clustered by episode.
    Sandwich,
    /// By refitting to episodes drawn with replacement.
    Bootstrap {
        /// The number of refits.
        replicates: usize,
    },
    /// By sampling the exact posterior.
    Posterior {
        /// The number of draws, over all chains.
        draws: usize,
    },
    /// Not at all.
    None,
}

impl Errors {
    pub(crate) fn is_asymptotic(self) -> bool {
        matches!(self, Self::Information | Self::OuterProduct | Self::Sandwich)
    }
}

/// Something about a fit that its user should know.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// The data cannot tell these parameters apart. One alone has no effect on anything seen.
    Confounded {
        /// The parameters.
        members: Vec<Parameter>,
        /// Changes to their values that leave the likelihood as it is.
        null_moves: Vec<Vec<f64>>,
    },
    /// The likelihood rises for ever along this parameter. If it has a prior, only that holds it.
    RunsAway {
        /// The parameter.
        parameter: Parameter,
        /// Whether towards its upper end.
        upwards: bool,
    },
    /// The likelihood rises all the way to a limit of this parameter.
    AtLimit {
        /// The parameter.
        parameter: Parameter,
        /// Whether it is the upper limit.
        upper: bool,
    },
    /// There are too many parameters for standard errors, other than the bootstrap's.
    TooManyForErrors {
        /// The number of parameters.
        parameters: usize,
        /// The most that this target may have.
        limit: usize,
    },
    /// This kind of errors needs scores, or five episodes, that the target does not give.
    NoScatter,
    /// Some bootstrap replicates did not converge, and were left out.
    FailedReplicates {
        /// How many.
        failed: usize,
        /// Out of how many.
        of: usize,
    },
}

impl Finding {
    /// The parameters whose interval would describe only the prior, or rounding.
    pub(crate) fn undetermined(&self) -> &[Parameter] {
        match self {
            Self::Confounded { members, .. } => members,
            Self::RunsAway { parameter, .. } | Self::AtLimit { parameter, .. } => {
                std::slice::from_ref(parameter)
            }
            _ => &[],
        }
    }
}

/// The result of a fit. Check its [`status`](Self::status) before you use it.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    /// Whether the estimates are a maximum.
    pub status: Status,
    /// Where the ascent ended, and why.
    pub optimum: Optimum,
    /// The estimates. They have a spread if one was asked for and the fit converged.
    pub estimates: Estimates,
    /// What the data leave open.
    pub findings: Vec<Finding>,
}

/// Finds the maximum from `starts`, or from the blocks' own, and its uncertainty.
pub fn fit<T: Target>(
    posterior: &mut LogPosterior<T>,
    starts: &[Values],
    options: &Options,
    monitor: Monitor,
) -> Result<Fit, T::Error> {
    let optimum = search(posterior, starts, options, monitor)?;
    conclude(posterior, optimum, options, monitor)
}

/// The second half of [`fit`], from the end of a [`search`] or of another optimiser.
pub fn conclude<T: Target>(
    posterior: &mut LogPosterior<T>,
    optimum: Optimum,
    options: &Options,
    monitor: Monitor,
) -> Result<Fit, T::Error> {
    let mut inspection = Inspection::new(posterior, optimum, options.errors)?;
    if options.may_climb_on {
        inspection = confirm(posterior, inspection, options, monitor)?;
        inspection = widening::follow_likelihood(posterior, inspection, options, monitor)?;
    }
    let confounded = confounded(&posterior.layout, &inspection);
    let Inspection { optimum, values, information, mut findings, .. } = inspection;
    let is_unbounded = |finding: &Finding| match *finding {
        Finding::RunsAway { parameter, .. } => !posterior.layout.has_prior(parameter),
        _ => false,
    };
    let status =
        if findings.iter().any(is_unbounded) { Status::NoMaximum } else { optimum.status() };
    findings.extend(confounded);

    let at = Maximum { x: &optimum.x, values: &values, information: information.as_ref() };
    let Uncertainty { spread, status, finding } = match status {
        Status::Converged => uncertainty(posterior, at, options, monitor)?,
        status => Uncertainty { spread: Spread::None, status, finding: None },
    };
    findings.extend(finding);
    let undetermined = findings.iter().flat_map(Finding::undetermined).copied();
    let undetermined =
        undetermined.filter(|&one| !posterior.layout.has_stated_prior(one)).collect();
    let stop = if status == Status::Cancelled { Stop::Cancelled } else { optimum.stop };
    let estimates = Estimates { layout: posterior.layout.clone(), values, spread, undetermined };
    Ok(Fit { status, optimum: Optimum { stop, ..optimum }, estimates, findings })
}
