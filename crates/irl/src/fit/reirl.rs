//! `reirl`: options in, labels out.

use irl_baselines::reirl::{self, Settings};
use irl_grad::Status;

use super::Job;
use crate::{Backup, DEFAULT_SEED, Error, Errors, Estimate, Method, Model, Prior, Record};

pub(super) fn fit(job: Job) -> Result<Model, Error> {
    let Job { problem, training, options, monitor } = job;
    job.refuse(&[
        ("--backup max", options.backup == Some(Backup::Max)),
        ("--max-iterations", options.max_iterations.is_some()),
    ])?;
    let temperature = job.plain_expert()?;
    let settings = Settings { seed: options.seed.unwrap_or(DEFAULT_SEED), ..Settings::default() };
    let fit = reirl::fit(problem.environment(), training, &settings, monitor)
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
