//! `serd`, `serd-sp` and `mdce`: options in, labels out.

use std::mem::take;

use irl_grad::{Lapse, Status};
use irl_table::{listed, message, option, quoted};
use serd::{DynamicsFit, Finding, Fit};

use super::{Job, resolve::held_temperature};
use crate::{
    Backup, Beliefs, Error, Errors, Estimate, FitOptions, Interval, Method, Model, Optimiser,
    Prior, Problem, Record, Temperature, behaviour::expert, limits,
};

pub(super) struct Settings {
    serd: serd::Settings,
    /// The words under which the prior and the errors are recorded.
    prior: Prior,
    errors: Errors,
}

pub(super) fn settings(
    problem: &Problem,
    options: &mut FitOptions,
    method: Method,
    backup: Backup,
    seed: u64,
) -> Result<Settings, Error> {
    let joint = method != Method::Mdce;
    let base = if joint { serd::Settings::default() } else { serd::Settings::mdce() };
    let prior = options.prior.take().unwrap_or_default();
    let errors = options.errors.take().unwrap_or_default();
    let serd = serd::Settings {
        expert: expert(backup, options.policy.take().unwrap_or_default()),
        dynamics: match options.beliefs.take_if(|_| joint) {
            Some(Beliefs::Own) => DynamicsFit::OwnBeliefs,
            Some(Beliefs::True) | None => base.dynamics,
        },
        temperature: temperature(options)?,
        prior: match prior {
            Prior::Default => serd::Prior::Default,
            Prior::None => serd::Prior::None,
        },
        fixed: problem.index_weights(&take(&mut options.fix))?,
        optimiser: optimiser(options)?,
        errors: standard_errors(errors, repeats("replicates", options.replicates.take())?)?,
        starts: repeats("starts", options.starts.take())?,
        max_iterations: options.max_iterations.take().unwrap_or(base.max_iterations),
        seed,
    };
    Ok(Settings { serd, prior, errors })
}

fn temperature(options: &mut FitOptions) -> Result<serd::Temperature, Error> {
    match (options.temperature, options.temperature_prior.take()) {
        (Some(Temperature::Learn), prior) | (None, prior @ Some(_)) => {
            options.temperature = None;
            Ok(serd::Temperature::Learned { prior })
        }
        (Some(Temperature::Fixed(_)), Some(_)) => Err(Error::input(message![
            "a held temperature has no prior; use ",
            option("temperature").word("learn")
        ])),
        (_, None) => held_temperature(options).map(serd::Temperature::Fixed),
    }
}

fn optimiser(options: &mut FitOptions) -> Result<serd::Optimiser, Error> {
    let paper = || option("optimiser").word(Optimiser::Paper);
    match (options.optimiser.take().unwrap_or_default(), options.step_size.take()) {
        (Optimiser::Scoring, None) => Ok(serd::Optimiser::Scoring),
        (Optimiser::Paper, _) if options.starts.is_some() => Err(Error::input(message![
            paper(),
            " takes one random start; leave out ",
            option("starts")
        ])),
        (Optimiser::Paper, Some(step_size)) => Ok(serd::Optimiser::Paper { step_size }),
        _ => Err(Error::input(message![
            paper(),
            " and ",
            option("step_size"),
            " go together; give both or neither"
        ])),
    }
}

fn standard_errors(errors: Errors, replicates: Option<usize>) -> Result<serd::Errors, Error> {
    Ok(match errors {
        Errors::Bootstrap => serd::Errors::Bootstrap {
            replicates: replicates.unwrap_or(FitOptions::DEFAULT_REPLICATES),
        },
        _ if replicates.is_some() => {
            let bootstrap = option("errors").word(Errors::Bootstrap);
            return Err(Error::input(message![option("replicates"), " needs ", bootstrap]));
        }
        Errors::Information => serd::Errors::Information,
        Errors::OuterProduct => serd::Errors::OuterProduct,
        Errors::Sandwich => serd::Errors::Sandwich,
        Errors::None => serd::Errors::None,
    })
}

/// Checks an option that says how often to fit.
fn repeats(name: &'static str, count: Option<usize>) -> Result<Option<usize>, Error> {
    match count {
        None | Some(1..=limits::REPEATS) => Ok(count),
        Some(count) => Err(Error::input(message![
            option(name),
            format!(" is {count}; it must lie between 1 and {}", limits::REPEATS)
        ])),
    }
}

pub(super) fn fit(job: Job, settings: &Settings) -> Result<Model, Error> {
    let Job { problem, training, method, backup, monitor } = job;
    let &Settings { serd: ref settings, prior, errors } = settings;
    let fit = serd::fit_watched(problem.environment(), training, settings, monitor)
        .map_err(|error| problem.explain(error))?;
    if fit.status == Status::Cancelled {
        return Err(Error::Cancelled);
    }

    let Fit { parameters, uncertainty, .. } = &fit;
    let estimates =
        |values: &[f64], intervals: fn(&serd::Uncertainty) -> &[Option<serd::Interval>]| {
            let intervals = uncertainty.as_ref().map_or(&[][..], intervals);
            let estimate = |(index, &value)| Estimate {
                interval: intervals.get::<usize>(index).copied().flatten().map(interval),
                ..Estimate::bare(value)
            };
            values.iter().enumerate().map(estimate).collect::<Vec<_>>()
        };
    let mut weights = estimates(&parameters.weights, |all| &all.weights);
    for &(feature, value) in &settings.fixed {
        weights[feature] = Estimate::held(value);
    }
    let temperature = match settings.temperature {
        serd::Temperature::Fixed(value) => Estimate::held(value),
        _ => estimates(&[parameters.temperature], |all| std::slice::from_ref(&all.temperature))[0],
    };
    let beliefs = match settings.dynamics {
        DynamicsFit::OwnBeliefs => {
            job.label_dynamics(estimates(&parameters.believed, |all| &all.believed))
        }
        _ => Vec::new(),
    };
    let (failure, warnings) = verdict(problem, &fit);
    Ok(Model {
        method,
        reward: job.label_weights(weights),
        backup,
        temperature,
        lapse_rate: estimates(&parameters.policy, |all| &all.policy).pop().map(rate_of_logit),
        dynamics: job.label_dynamics(estimates(&parameters.real, |all| &all.real)),
        beliefs,
        record: Record {
            failure,
            iterations: fit.iterations,
            episodes: training.episode_count(),
            choices: training.choices(),
            log_likelihood: fit.log_likelihood.into(),
            free_parameters: Some(fit.free_parameters),
            prior,
            errors: uncertainty.as_ref().map_or(Errors::None, |_| errors),
            held_out: None,
            warnings,
            trace: fit.trace,
        },
    })
}

fn interval(serd::Interval { std_error, low, high }: serd::Interval) -> Interval {
    Interval { std_error, low, high }
}

fn rate_of_logit(logit: Estimate) -> Estimate {
    let value = Lapse::rate(logit.value);
    let interval = logit.interval.map(|Interval { std_error, low, high }| Interval {
        std_error: std_error * value * (1.0 - value),
        low: Lapse::rate(low),
        high: Lapse::rate(high),
    });
    Estimate { value, interval, ..logit }
}

/// Why the fit failed, if it did, and its warnings.
fn verdict(problem: &Problem, fit: &Fit) -> (Option<String>, Vec<String>) {
    let names =
        |features: &[usize]| listed(features.iter().map(|&at| problem.feature_names().get(at)));
    let (mut rising, mut falling, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
    for finding in &fit.findings {
        match finding {
            Finding::TemperatureRunsAway => {}
            Finding::RunsAway { feature, upwards: true } => rising.push(*feature),
            Finding::RunsAway { feature, .. } => falling.push(*feature),
            Finding::Confounded { features, with_constant } => warnings.push(match (&features[..], with_constant) {
                (&[only], _) => format!(
                    "{} has no effect on choices, so the data say nothing of its weight; remove it",
                    quoted(problem.feature_names().get(only))
                ),
                (_, true) => format!(
                    "the data cannot tell a mix of {} from a constant, so only differences between \
                     their weights mean anything; remove one, or hold one with --fix",
                    names(features)
                ),
                (_, false) => format!(
                    "the data cannot tell {} apart, so their separate weights mean nothing; remove \
                     one, or hold one with --fix",
                    names(features)
                ),
            }),
            Finding::UnobservedModels(models) => {
                let labels = problem.outcome_models();
                let unseen = listed(models.iter().map(|&model| &labels[model].0));
                warnings.push(format!("no step shows the dynamics of {unseen}, so those estimates rest on no direct observation"));
            }
            Finding::TooManyForErrors { parameters, limit } => warnings.push(format!(
                "there are no standard errors: {parameters} parameters are more than the limit of {limit}"
            )),
            Finding::FailedReplicates { failed, of } => warnings.push(format!(
                "{failed} of {of} bootstrap replicates did not converge and were left out, so the \
                 intervals may be too narrow"
            )),
        }
    }
    let runaways = [(rising, "rises"), (falling, "falls")]
        .iter()
        .filter(|(features, _)| !features.is_empty())
        .map(|(features, way)| format!("the weight of {} {way}", names(features)))
        .collect::<Vec<_>>()
        .join(" and ");
    let failure = match fit.status {
        Status::NoMaximum if fit.findings.contains(&Finding::TemperatureRunsAway) => Some(
            "there is no finite maximum: the temperature runs away; check the sign of the held \
             weights, or give --temperature-prior"
                .into(),
        ),
        Status::NoMaximum if !runaways.is_empty() => Some(format!(
            "there is no finite maximum: the likelihood grows for ever as {runaways}; use the \
             default prior, hold the weight with --fix, or add data"
        )),
        status => {
            if !runaways.is_empty() {
                warnings.push(format!(
                    "the likelihood grows for ever as {runaways}; only the prior keeps the estimate finite"
                ));
            }
            (status != Status::Converged).then(|| status.to_string())
        }
    };
    (failure, warnings)
}
