//! `reirl`: options in, labels out.

use irl_baselines::reirl::{self, Settings};
use irl_grad::Status;

use super::Job;
use crate::{
    Backup, Beliefs, DEFAULT_SEED, Error, Errors, Estimate, Method, Model, Policy, Prior, Record,
    Temperature, agent::check_temperature,
};

pub(super) fn fit(job: Job) -> Result<Model, Error> {
    let Job { problem, training, options, monitor } = job;
    job.refuse(&[
        ("--backup max", options.backup == Some(Backup::Max)),
        ("--temperature learn", options.temperature == Some(Temperature::Learn)),
        ("--temperature-prior", options.temperature_prior.is_some()),
        ("--policy lapse", options.policy == Some(Policy::Lapse)),
        ("--beliefs own", options.beliefs == Some(Beliefs::Own)),
        ("--prior none", options.prior == Some(Prior::None)),
        ("--fix", !options.fix.is_empty()),
        ("--errors", options.errors.is_some_and(|errors| errors != Errors::None)),
        ("--optimiser", options.optimiser.is_some() || options.step_size.is_some()),
        ("--starts", options.starts.is_some()),
        ("--max-iterations", options.max_iterations.is_some()),
    ])?;
    let temperature = match options.temperature {
        Some(Temperature::Fixed(value)) => value,
        _ => Temperature::DEFAULT,
    };
    check_temperature(temperature)?;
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
