//! A second opinion on a smooth maximum.
//!
//! An ascent stops on a rough curvature, which may be old. The exact one is needed for standard
//! errors anyway, so it says for free whether anything is left to gain.

use crate::{
    LogPosterior, Monitor, Options, Status, Stop, Target, identification::Inspection,
    search::resume,
};

/// The promise, in nats, from which the ascent goes on, and from which it has failed if it cannot.
const UNFINISHED: f64 = 1e-3;
const FAR_SHORT: f64 = 0.5;
const MOST_RESUMPTIONS: usize = 3;

pub(crate) fn confirm<T: Target>(
    posterior: &mut LogPosterior<T>,
    mut inspection: Inspection,
    options: &Options,
    monitor: Monitor,
) -> Result<Inspection, T::Error> {
    for _ in 0..MOST_RESUMPTIONS {
        if promise(posterior, &inspection) < UNFINISHED {
            return Ok(inspection);
        }
        let x = inspection.optimum.x.clone();
        let optimum = resume(posterior, inspection.optimum, x, options, monitor)?;
        inspection = Inspection::new(posterior, optimum, options.errors)?;
    }
    if promise(posterior, &inspection) > FAR_SHORT {
        inspection.optimum.stop = Stop::NoStepGains;
    }
    Ok(inspection)
}

/// What the exact curvature promises. Zero where it says nothing, as at a kink.
fn promise<T: Target>(posterior: &LogPosterior<T>, inspection: &Inspection) -> f64 {
    let Inspection { optimum, values, information, .. } = inspection;
    let is_checkable = !posterior.target.hints().kinked && optimum.status() == Status::Converged;
    information.as_ref().filter(|_| is_checkable).map_or(0.0, |known| {
        let mut gradient = known.slopes.clone();
        gradient.resize(optimum.x.len(), 0.0);
        posterior.layout.log_prior(&optimum.x, values, &mut gradient);
        inspection.squared_length(&posterior.layout, &gradient) / 2.0
    })
}
