//! `reirl`: options in, labels out.

use irl_baselines::reirl;

use super::{Job, resolve::held_temperature};
use crate::{Error, Estimate, FitOptions, Model};

pub(super) struct Settings {
    reirl: reirl::Settings,
    temperature: f64,
}

pub(super) fn settings(options: &mut FitOptions, seed: u64) -> Result<Settings, Error> {
    let reirl = reirl::Settings { seed, ..reirl::Settings::default() };
    Ok(Settings { reirl, temperature: held_temperature(options)? })
}

pub(super) fn fit(job: Job, settings: &Settings) -> Result<Model, Error> {
    let (Job { problem, training, monitor, .. }, temperature) = (job, settings.temperature);
    let fit = reirl::fit(problem.environment(), training, &settings.reirl, monitor)
        .map_err(|error| problem.explain(error))?;
    let record = job.record(fit.status, fit.log_likelihood, fit.iterations, fit.trace)?;
    // Choices reveal only weights / temperature, and the fit is at temperature 1.
    let weights = fit.parameters.weights.iter().map(|weight| Estimate::bare(weight * temperature));
    Ok(job.plain_model(job.label_weights(weights), temperature, &fit.parameters.real, record))
}
