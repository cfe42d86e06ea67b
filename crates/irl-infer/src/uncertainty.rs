//! The spread of a maximum, by whichever method was asked for.

use crate::{
    Chains, Errors, FEWEST_EPISODES, Finding, Information, LogPosterior, Monitor, Options, Spread,
    Status, Target, Values, bootstrap, covariance, sample, sampling::Density,
};

pub(crate) struct Maximum<'a> {
    pub x: &'a [f64],
    pub values: &'a Values,
    pub information: Option<&'a Information>,
}

pub(crate) struct Uncertainty {
    pub spread: Spread,
    /// Converged, unless the work was cancelled or the draws cannot be trusted.
    pub status: Status,
    pub finding: Option<Finding>,
}

pub(crate) fn uncertainty<T: Target>(
    posterior: &mut LogPosterior<T>,
    at: Maximum,
    options: &Options,
    monitor: Monitor,
) -> Result<Uncertainty, T::Error> {
    let found = |spread: Option<Spread>, finding| Uncertainty {
        spread: spread.unwrap_or(Spread::None),
        status: Status::Converged,
        finding,
    };
    let cancelled = Uncertainty { status: Status::Cancelled, ..found(None, None) };
    let (parameters, limit) = (posterior.layout.all(), posterior.target.hints().dense_limit);
    Ok(match options.errors {
        Errors::None => found(None, None),
        errors if !has_scatter(&posterior.target, errors) => found(None, Some(Finding::NoScatter)),
        Errors::Bootstrap { replicates } => {
            let Some(refits) =
                bootstrap::refit(posterior, at.values, replicates, options, monitor)?
            else {
                return Ok(cancelled);
            };
            let failed = replicates - refits.draws.len();
            found(
                refits.into_spread(),
                (failed > 0).then_some(Finding::FailedReplicates { failed, of: replicates }),
            )
        }
        Errors::Posterior { draws } => {
            let density = Density(posterior.clone());
            let Some(Chains { draws, diagnostics }) =
                sample(&density, at.x, draws, posterior.seed, monitor)?
            else {
                return Ok(cancelled);
            };
            let draws = draws.into_iter().map(|x| posterior.layout.values(&x)).collect();
            let status = if diagnostics.are_good() { Status::Converged } else { Status::Unmixed };
            Uncertainty { spread: Spread::Posterior { draws, diagnostics }, status, finding: None }
        }
        errors => match at.information.filter(|_| parameters <= limit) {
            Some(information) => {
                found(covariance::asymptotic(posterior, errors, at.values, information)?, None)
            }
            None => found(None, Some(Finding::TooManyForErrors { parameters, limit })),
        },
    })
}

/// Whether the target has the observations or the episodes whose scatter these errors measure.
fn has_scatter(target: &impl Target, errors: Errors) -> bool {
    match errors {
        Errors::OuterProduct => !target.counts().is_empty(),
        Errors::Sandwich | Errors::Bootstrap { .. } => {
            let first = target.episodes().take(FEWEST_EPISODES);
            first.map(|episode| episode.copies).sum::<f64>() >= FEWEST_EPISODES as f64
        }
        _ => true,
    }
}
