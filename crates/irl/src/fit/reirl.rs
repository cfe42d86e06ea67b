//! `reirl`: options in, labels out.

use irl_baselines::reirl;
use irl_grad::Status;

use super::{Job, resolve::held_temperature};
use crate::{Backup, Error, Errors, Estimate, FitOptions, Method, Model, Prior, Record};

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
    if fit.status == Status::Cancelled {
        return Err(Error::Cancelled);
    }
    // Choices reveal only weights / temperature, and the fit is at temperature 1.
    let weights = fit.parameters.weights.iter().map(|weight| Estimate::bare(weight * temperature));
    Ok(Model {
        method: Method::Reirl,
        reward: job.label_weights(weights),
        backup: Backup::Soft,
        temperature: Estimate::held(temperature),
        lapse_rate: None,
        dynamics: job.label_dynamics(fit.parameters.real.into_iter().map(Estimate::bare)),
        beliefs: Vec::new(),
        record: Record {
            failure: (fit.status != Status::Converged).then(|| fit.status.to_string()),
            iterations: fit.iterations,
            trace: fit.trace,
            episodes: training.episode_count(),
            choices: training.choices(),
            log_likelihood: fit.log_likelihood.into(),
            free_parameters: None,
            prior: Prior::Default,
            errors: Errors::None,
            held_out: None,
            warnings: Vec::new(),
        },
    })
}
