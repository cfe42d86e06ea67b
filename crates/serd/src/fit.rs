//! A fit from start to finish: a start, a maximum, and what can be said about it.

use irl_grad::{
    Ascent, Environment, Error, Likelihood, LogLikelihood, Monitor, Objective, Parameters, Status,
    Summit, UNWATCHED, ascend,
};
use mdp_core::{Demonstrations, Work, random_stream};
use rand::RngExt;

use crate::{
    DynamicsFit, Errors, Finding, Optimiser, Prior, Settings, Temperature, Uncertainty,
    identification,
    layout::Layout,
    paper,
    posterior::Posterior,
    search, spread,
    uncertainty::{asymptotic, bootstrap},
};

/// The result of a fit. Check its [`status`](Self::status) before you use it.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    /// The estimates.
    pub parameters: Parameters,
    /// Their log-likelihood, without the prior.
    pub log_likelihood: LogLikelihood,
    /// The log-likelihood plus the log-prior.
    pub objective: f64,
    /// Why the optimiser stopped.
    pub status: Status,
    /// The steps that it took from the winning start.
    pub iterations: usize,
    /// The objective at that start and after each step.
    pub trace: Vec<f64>,
    /// The number of parameters that were estimated, for AIC and BIC.
    pub free_parameters: usize,
    /// Standard errors and intervals, if they were asked for and the fit converged.
    pub uncertainty: Option<Uncertainty>,
    /// What the data leave open.
    pub findings: Vec<Finding>,
    /// The solver's work in finding the maximum.
    pub work: Work,
}

/// Estimates weights, dynamics and policy noise from demonstrations.
pub fn fit(
    environment: Environment,
    demonstrations: &Demonstrations,
    settings: &Settings,
) -> Result<Fit, Error> {
    fit_watched(environment, demonstrations, settings, UNWATCHED)
}

/// [`fit`], reporting to a monitor that may cancel it.
pub fn fit_watched(
    environment: Environment,
    demonstrations: &Demonstrations,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Fit, Error> {
    settings.check(environment, demonstrations)?;
    environment.mdp.on_pool(|| estimate(environment, demonstrations, settings, monitor))
}

fn estimate(
    environment: Environment,
    demonstrations: &Demonstrations,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Fit, Error> {
    let start = plain_start(environment, demonstrations, settings)?;
    let has_spread = environment.features.table().is_none() && settings.prior == Prior::Default;
    let mut posterior = Posterior::new(
        environment,
        demonstrations,
        settings,
        start,
        has_spread.then_some(spread::FIRST_SPREAD),
    )?;
    let summit = match settings.optimiser {
        Optimiser::Scoring => {
            let starts = starts(&mut posterior, settings, monitor)?;
            search::search(&mut posterior, starts, settings, monitor)?
        }
        Optimiser::Paper { step_size } => {
            if posterior.layout.len() > posterior.dense_limit() {
                return Err(Error::Setting(format!(
                    "Algorithm 1 takes at most {} parameters here",
                    posterior.dense_limit()
                )));
            }
            paper::algorithm_1(&mut posterior.clone(), settings, step_size, monitor)?
        }
    };
    conclude(posterior, summit, settings, monitor)
}

/// Counted dynamics, and the mildest weights that have finite values.
fn plain_start(
    environment: Environment,
    demonstrations: &Demonstrations,
    settings: &Settings,
) -> Result<Parameters, Error> {
    let mut likelihood = Likelihood::new(environment, &settings.expert, demonstrations)?;
    let outcomes = match environment.dynamics.models() {
        _ if settings.dynamics == DynamicsFit::CountedFirst => {
            environment.count_dynamics(demonstrations, settings.prior.pseudo_count())?
        }
        // Uniform dynamics make all actions alike, which is a saddle that no gradient leaves.
        Some(models) if environment.has_blind_dynamics(demonstrations) => {
            let mut rng = random_stream(settings.seed, 0);
            models.softmax(&(0..models.outcomes()).map(|_| rng.random()).collect::<Vec<f64>>())
        }
        // An outcome that starts at zero could never rise, whatever the choices say.
        _ => environment.count_dynamics(demonstrations, Prior::Default.pseudo_count())?,
    };
    let mut start = Parameters::new(vec![0.0; environment.features.columns()], outcomes);
    start.policy = settings.expert.policy_map.start();
    let mut is_held = vec![false; start.weights.len()];
    for &(feature, value) in &settings.fixed {
        (start.weights[feature], is_held[feature]) = (value, true);
    }
    start.temperature = match settings.temperature {
        Temperature::Fixed(value) | Temperature::Learned { prior: Some((value, _)) } => value,
        Temperature::Learned { prior: None } => start
            .weights
            .iter()
            .zip(environment.features.scales())
            .map(|(weight, scale)| (weight * scale).abs())
            .fold(0.0, f64::max),
    };
    likelihood.find_feasible(&mut start, |feature| is_held[feature])?;
    Ok(start)
}

/// Where to climb from. Unless one plain start will do, a quick MDCE fit comes first: its objective
/// is smooth, so it finds the right region, and it chooses the spread of a reward per state.
fn starts(
    posterior: &mut Posterior,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Vec<Vec<f64>>, Error> {
    let Layout { environment, ref held, .. } = posterior.layout;
    let plain = posterior.layout.coordinates(held);
    if search::start_count(posterior, settings) == 1
        && settings.expert.backup == mdp_core::Backup::Soft
        && posterior.prior.spread.is_none()
    {
        return Ok(vec![plain]);
    }
    let mdce = Settings {
        temperature: settings.temperature,
        fixed: settings.fixed.clone(),
        seed: settings.seed,
        ..Settings::mdce()
    };
    let mut start = Parameters { policy: Vec::new(), ..held.clone() };
    let mut guide = Posterior::new(
        environment,
        posterior.demonstrations,
        &mdce,
        start.clone(),
        posterior.prior.spread,
    )?;
    let is_held = |feature| posterior.layout.features.binary_search(&feature).is_err();
    let summit = guide.likelihood.find_feasible(&mut start, is_held).and_then(|()| {
        let x = guide.layout.coordinates(&start);
        match guide.prior.spread {
            Some(_) => spread::choose(&mut guide, x, monitor),
            None => ascend(
                &mut guide,
                x,
                &Ascent { tolerance: 1.0, stage: "finding a start", ..Ascent::default() },
                monitor,
            ),
        }
    });
    posterior.prior.spread = guide.prior.spread;
    posterior.likelihood.work += guide.likelihood.work;
    match summit {
        Ok(summit) => {
            let guided =
                Parameters { policy: held.policy.clone(), ..guide.layout.parameters(&summit.x) };
            Ok(vec![posterior.layout.coordinates(&guided), plain])
        }
        Err(error) if error.is_infeasible() => Ok(vec![plain]),
        Err(error) => Err(error),
    }
}

fn conclude(
    mut posterior: Posterior,
    summit: Summit,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Fit, Error> {
    let parameters = posterior.layout.parameters(&summit.x);
    posterior.expect_gain(0.0);
    let log_likelihood = posterior.likelihood.value(&parameters)?;
    // Counted dynamics are estimates too, although the optimiser held them.
    let dynamics = if settings.dynamics == DynamicsFit::CountedFirst {
        DynamicsFit::Joint
    } else {
        settings.dynamics
    };
    posterior.layout = Layout::new(
        posterior.layout.environment,
        &Settings { dynamics, ..settings.clone() },
        parameters.clone(),
    );
    let mut fit = Fit {
        log_likelihood,
        objective: summit.value,
        status: summit.status,
        iterations: summit.trace.len().saturating_sub(1),
        trace: summit.trace,
        free_parameters: posterior.layout.degrees_of_freedom(),
        uncertainty: None,
        findings: Vec::new(),
        work: posterior.likelihood.work,
        parameters,
    };
    if fit.status == Status::Cancelled {
        return Ok(fit);
    }

    let (at, all, limit) = (&fit.parameters, posterior.layout.len(), posterior.dense_limit());
    let is_asymptotic = !matches!(settings.errors, Errors::None | Errors::Bootstrap { .. });
    let has_covariance = is_asymptotic && all <= limit;
    let count = if has_covariance { all } else { posterior.layout.weights.len() };
    let keep_scores = has_covariance && settings.errors != Errors::Information;
    let is_needed = has_covariance || count <= limit && posterior.prior.spread.is_none();
    let information =
        is_needed.then(|| posterior.information(at, count, 1e-7, keep_scores)).transpose()?;
    let x = posterior.layout.coordinates(at);
    fit.findings = identification::examine(
        &mut posterior,
        &x,
        at,
        information.as_ref().map(|information| &information.choices),
    )?;
    let is_unbounded = |finding: &Finding| match finding {
        Finding::RunsAway { .. } => settings.prior == Prior::None,
        other => *other == Finding::TemperatureRunsAway,
    };
    if fit.findings.iter().any(is_unbounded) {
        fit.status = Status::NoMaximum;
    }
    if fit.status != Status::Converged {
        return Ok(fit);
    }

    if let Errors::Bootstrap { replicates } = settings.errors {
        let Some(estimates) = bootstrap::replicate(&posterior, settings, at, replicates, monitor)?
        else {
            return Ok(Fit { status: Status::Cancelled, ..fit });
        };
        let failed = replicates - estimates.len();
        fit.findings
            .extend((failed > 0).then_some(Finding::FailedReplicates { failed, of: replicates }));
        fit.uncertainty = Some(bootstrap::uncertainty(&posterior.layout, at, &estimates));
    } else if let Some(information) = information.filter(|_| has_covariance) {
        fit.uncertainty = asymptotic::uncertainty(&posterior, settings, at, &information);
    } else if is_asymptotic {
        fit.findings.push(Finding::TooManyForErrors { parameters: all, limit });
    }
    fit.uncertainty.iter_mut().for_each(|uncertainty| uncertainty.withhold(&fit.findings));
    Ok(fit)
}
