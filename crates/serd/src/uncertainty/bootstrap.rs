//! The bootstrap over episodes, with percentile intervals.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use irl_grad::{Error, Monitor, Parameters, Progress, Status, UNWATCHED, ascend};
use mdp_core::random_stream;
use rand::RngExt;
use rayon::prelude::*;
use statrs::statistics::{Data, OrderStatistics, Statistics};

use super::{COVERAGE, Interval, Uncertainty};
use crate::{DynamicsFit, Settings, layout::Layout, posterior::Posterior, search::final_ascent};

/// Keeps the replicates' random streams apart from those of the starts.
const FIRST_STREAM: u64 = 1 << 32;
/// An error of a fiftieth of a standard error adds nothing to the replicates' spread.
const TOLERANCE: f64 = 2e-4;

/// The estimates of the replicates that converged, each started at `estimate`. `None` if cancelled.
pub(crate) fn replicate(
    posterior: &Posterior,
    settings: &Settings,
    estimate: &Parameters,
    replicates: usize,
    monitor: Monitor,
) -> Result<Option<Vec<Parameters>>, Error> {
    let (environment, episodes) =
        (posterior.layout.environment, posterior.demonstrations.episode_count());
    let (done, cancelled) = (AtomicUsize::new(0), AtomicBool::new(false));
    let refit = |replicate: usize| -> Result<Option<Parameters>, Error> {
        let mut rng = random_stream(settings.seed, FIRST_STREAM + replicate as u64);
        let drawn = (0..episodes).map(|_| rng.random_range(0..episodes));
        let Some(sample) =
            posterior.demonstrations.select(drawn).filter(|_| !cancelled.load(Relaxed))
        else {
            return Ok(None);
        };
        let mut start = estimate.clone();
        if let Some(models) =
            environment.dynamics.models().filter(|_| settings.dynamics == DynamicsFit::CountedFirst)
        {
            start.real = models.m_estimate(environment.mdp, &sample, settings.prior.pseudo_count());
            start.believed = start.real.clone();
        }
        let mut posterior =
            Posterior::new(environment, &sample, settings, start, posterior.prior.spread)?;
        let x = posterior.layout.coordinates(&posterior.layout.held);
        let summit = ascend(
            &mut posterior,
            x,
            &irl_grad::Ascent { tolerance: TOLERANCE, ..final_ascent(settings) },
            UNWATCHED,
        );
        let progress = Progress {
            stage: "bootstrap",
            done: done.fetch_add(1, Relaxed) + 1,
            total: Some(replicates),
            objective: None,
        };
        cancelled.fetch_or(monitor(&progress).is_break(), Relaxed);
        match summit {
            Ok(summit) => Ok((summit.status == Status::Converged)
                .then(|| posterior.layout.parameters(&summit.x))),
            Err(error) if error.is_infeasible() => Ok(None),
            Err(error) => Err(error),
        }
    };
    let estimates: Vec<_> = (0..replicates).into_par_iter().map(refit).collect::<Result<_, _>>()?;
    Ok((!cancelled.into_inner()).then(|| estimates.into_iter().flatten().collect()))
}

/// The spread of the replicates, for every quantity that `layout` leaves free.
pub(crate) fn uncertainty(
    layout: &Layout,
    at: &Parameters,
    estimates: &[Parameters],
) -> Uncertainty {
    Uncertainty::collect(at, |quantity| {
        (estimates.len() >= 2 && !layout.slopes(quantity, at).is_empty()).then(|| {
            let values: Vec<f64> = estimates.iter().map(|estimate| quantity.of(estimate)).collect();
            let (std_error, mut values) = (values.iter().std_dev(), Data::new(values));
            Interval {
                std_error,
                low: values.quantile(0.5 - COVERAGE / 2.0),
                high: values.quantile(0.5 + COVERAGE / 2.0),
            }
        })
    })
}
