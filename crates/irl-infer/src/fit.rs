//! A fit from start to finish: a maximum, what the data leave open there, and its uncertainty.

use crate::{
    Ascent, Chains, Estimates, Hints, LogPosterior, Monitor, Optimum, Parameter, Spread, Status,
    Stop, Target, Values, bootstrap, covariance,
    identification::{Inspection, confounded},
    sample,
    sampling::Density,
    search, widening,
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
        inspection = widening::follow_likelihood(posterior, inspection, options, monitor)?;
    }
    let confounded = confounded(&posterior.layout, &inspection);
    let Inspection { optimum, values, information, mut findings, .. } = inspection;
    let is_unbounded = |finding: &Finding| match *finding {
        Finding::RunsAway { parameter, .. } => !posterior.layout.has_prior(parameter),
        _ => false,
    };
    let mut status =
        if findings.iter().any(is_unbounded) { Status::NoMaximum } else { optimum.status() };
    findings.extend(confounded);

    let (parameters, limit) = (posterior.layout.all(), posterior.target.hints().dense_limit);
    let spread = match options.errors {
        _ if status != Status::Converged => None,
        Errors::None => None,
        Errors::Bootstrap { replicates } => {
            let refits = bootstrap::refit(posterior, &values, replicates, options, monitor)?;
            status = refits.as_ref().map_or(Status::Cancelled, |_| status);
            let failed = refits.as_ref().map_or(0, |refits| replicates - refits.draws.len());
            findings.extend(
                (failed > 0).then_some(Finding::FailedReplicates { failed, of: replicates }),
            );
            refits.and_then(bootstrap::Refits::into_spread)
        }
        Errors::Posterior { draws } => {
            let chains =
                sample(&Density(posterior.clone()), &optimum.x, draws, posterior.seed, monitor)?;
            status = match &chains {
                None => Status::Cancelled,
                Some(chains) if chains.diagnostics.are_good() => status,
                Some(_) => Status::Unmixed,
            };
            chains.map(|Chains { draws, diagnostics }| Spread::Posterior {
                draws: draws.iter().map(|x| posterior.layout.values(x)).collect(),
                diagnostics,
            })
        }
        errors => match information.filter(|_| parameters <= limit) {
            Some(information) => covariance::asymptotic(posterior, errors, &values, &information)?,
            None => {
                findings.push(Finding::TooManyForErrors { parameters, limit });
                None
            }
        },
    };
    let undetermined = findings.iter().flat_map(Finding::undetermined).copied();
    let undetermined =
        undetermined.filter(|&one| !posterior.layout.has_stated_prior(one)).collect();
    let (layout, spread) = (posterior.layout.clone(), spread.unwrap_or(Spread::None));
    let stop = if status == Status::Cancelled { Stop::Cancelled } else { optimum.stop };
    let estimates = Estimates { layout, values, spread, undetermined };
    Ok(Fit { status, optimum: Optimum { stop, ..optimum }, estimates, findings })
}
