//! `serd` and `mdce`: options in, labels out.

use irl_grad::{Lapse, Status};
use irl_table::{listed, quoted};
use serd::{DynamicsFit, Finding, Fit, Settings};

use super::Job;
use crate::{
    Backup, Beliefs, DEFAULT_SEED, Error, Errors, Estimate, FitOptions, Interval, Method, Model,
    Optimiser, Prior, Problem, Record, Temperature,
    agent::{check_temperature, expert},
    limits,
};

pub(super) fn fit(job: Job) -> Result<Model, Error> {
    let Job { problem, training, options, monitor } = job;
    let method = options.method.unwrap_or_default();
    let backup = options.backup();
    let settings = settings(job, method, backup)?;
    let fit = serd::fit_watched(problem.environment(), training, &settings, monitor)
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
            prior: options.prior.unwrap_or_default(),
            errors: uncertainty
                .as_ref()
                .map_or(Errors::None, |_| options.errors.unwrap_or_default()),
            held_out: None,
            warnings,
            trace: fit.trace,
        },
    })
}

fn settings(job: Job, method: Method, backup: Backup) -> Result<Settings, Error> {
    let Job { problem, options, .. } = job;
    let own_beliefs = options.beliefs == Some(Beliefs::Own);
    job.refuse(&[("--beliefs own", own_beliefs && method == Method::Mdce)])?;
    if options.replicates.is_some() && options.errors != Some(Errors::Bootstrap) {
        return Err(Error::input("--replicates needs --errors bootstrap"));
    }
    if options.starts.is_some() && options.optimiser == Some(Optimiser::Paper) {
        return Err(Error::input("--optimiser paper takes one random start; leave out --starts"));
    }
    let base = if method == Method::Mdce { Settings::mdce() } else { Settings::default() };
    for (name, count) in [("--starts", options.starts), ("--replicates", options.replicates)] {
        if let Some(count) = count.filter(|count| !(1..=limits::REPEATS).contains(count)) {
            let most = limits::REPEATS;
            return Err(Error::input(format!(
                "{name} is {count}; it must lie between 1 and {most}"
            )));
        }
    }
    Ok(Settings {
        expert: expert(backup, options.policy.unwrap_or_default()),
        dynamics: if own_beliefs { DynamicsFit::OwnBeliefs } else { base.dynamics },
        temperature: temperature(options)?,
        prior: match options.prior.unwrap_or_default() {
            Prior::Default => serd::Prior::Default,
            Prior::None => serd::Prior::None,
        },
        fixed: problem.index_weights(&options.fix)?,
        optimiser: match (options.optimiser.unwrap_or_default(), options.step_size) {
            (Optimiser::Scoring, None) => serd::Optimiser::Scoring,
            (Optimiser::Paper, Some(step_size)) => serd::Optimiser::Paper { step_size },
            _ => {
                return Err(Error::input(
                    "--optimiser paper and --step-size go together; give both or neither",
                ));
            }
        },
        errors: match options.errors.unwrap_or_default() {
            Errors::Information => serd::Errors::Information,
            Errors::OuterProduct => serd::Errors::OuterProduct,
            Errors::Sandwich => serd::Errors::Sandwich,
            Errors::Bootstrap => serd::Errors::Bootstrap {
                replicates: options.replicates.unwrap_or(FitOptions::DEFAULT_REPLICATES),
            },
            Errors::None => serd::Errors::None,
        },
        starts: options.starts,
        max_iterations: options.max_iterations.unwrap_or(base.max_iterations),
        seed: options.seed.unwrap_or(DEFAULT_SEED),
    })
}

fn temperature(options: &FitOptions) -> Result<serd::Temperature, Error> {
    match (options.temperature, options.temperature_prior) {
        (Some(Temperature::Learn), prior) | (None, prior @ Some(_)) => {
            Ok(serd::Temperature::Learned { prior })
        }
        (Some(Temperature::Fixed(_)), Some(_)) => {
            Err(Error::input("a held temperature has no prior; use --temperature learn"))
        }
        (Some(Temperature::Fixed(value)), None) => {
            check_temperature(value).map(|()| serd::Temperature::Fixed(value))
        }
        (None, None) => Ok(serd::Temperature::Fixed(Temperature::DEFAULT)),
    }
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
