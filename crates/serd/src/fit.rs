//! A fit from start to finish: a start, a maximum, and what can be said about it.

use irl_grad::{Environment, Error, LogLikelihood, Monitor, Parameters, Status, Stop, UNWATCHED};
use irl_infer::{Estimates, Target, conclude};
use mdp_core::{Demonstrations, Work};

use crate::{
    Finding, Mixture, Settings, Uncertainty,
    blocks::{WEIGHTS, placed},
    findings,
    maximum::{self, Maximum},
    one_expert::OneExpert,
    settings::Subject,
};

/// The result of a fit. Check its [`status`](Self::status) before you use it.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    /// The estimates: with several types, those of the largest.
    pub parameters: Parameters,
    /// The types, if there are several.
    pub mixture: Option<Mixture>,
    /// The discount, learned or held.
    pub discount: f64,
    /// Their log-likelihood, without the prior.
    pub log_likelihood: LogLikelihood,
    /// The log-likelihood plus the log-prior.
    pub objective: f64,
    /// Whether the estimates are a maximum.
    pub status: Status,
    /// Why the optimiser stopped.
    pub stop: Stop,
    /// The steps that it took from the winning start.
    pub iterations: usize,
    /// The objective at that start and after each step.
    pub trace: Vec<f64>,
    /// The number of parameters that were estimated, for AIC and BIC.
    pub free_parameters: usize,
    /// Standard errors and intervals, if they were asked for and the fit converged.
    pub uncertainty: Option<Uncertainty>,
    /// Every [block](crate::blocks) by name, your own included, with their covariance or draws.
    pub estimates: Estimates,
    /// Whether the weights are a reward per row, measured from their mean because no choice depends
    /// on their level.
    pub is_centred: bool,
    /// What the data leave open.
    pub findings: Vec<Finding>,
    /// The solver's work in the search for the maximum.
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
    environment.mdp.on_pool(|| estimate(Subject { environment, demonstrations, settings }, monitor))
}

fn estimate(subject: Subject, monitor: Monitor) -> Result<Fit, Error> {
    if subject.settings.types.count != 1 {
        return crate::types::estimate(subject, monitor);
    }
    let Maximum { mut posterior, optimum, work } = maximum::find(subject, monitor)?;
    let fit = conclude(&mut posterior, optimum, &subject.settings.options(), monitor)?;
    report(subject, &mut posterior.target, fit, work)
}

/// A fit of blocks, in terms of the expert.
fn report(
    subject: Subject,
    target: &mut OneExpert,
    fit: irl_infer::Fit,
    work: Work,
) -> Result<Fit, Error> {
    let Subject { environment, settings, .. } = subject;
    let irl_infer::Fit { status, optimum, mut estimates, findings } = fit;
    target.expect_gain(0.0);
    let primitives = target.specification.primitives(&estimates.values);
    let log_likelihood = target.log_likelihood(&estimates.values)?;

    let is_tabular = environment.features.is_tabular();
    let has_free_level = subject.has_free_level();
    let is_centred = has_free_level && settings.weight_priors.is_empty();
    if let Some(weights) = estimates.layout.find(WEIGHTS).filter(|_| is_tabular) {
        // Their level, and often more, is always open, and their errors show how much.
        estimates.undetermined.retain(|parameter| parameter.block != weights);
        if is_centred {
            estimates.centre(weights);
        }
    }
    let mut held = vec![0.0; environment.features.columns()];
    settings.fixed.iter().for_each(|&(feature, value)| held[feature] = value);
    let free = settings.free_weights(held.len());
    let irl_grad::Primitives { temperature, discount, policy, believed, real, .. } = primitives;
    let weights = placed(held, &free, estimates.of(WEIGHTS).unwrap_or_default());
    let scales = settings.scaling.fitted(&estimates);
    Ok(Fit {
        parameters: Parameters { weights, temperature, scales, policy, believed, real },
        mixture: None,
        discount,
        log_likelihood,
        objective: optimum.value,
        status,
        stop: optimum.stop,
        iterations: optimum.iterations(),
        trace: optimum.trace,
        free_parameters: estimates.layout.all() - usize::from(has_free_level),
        uncertainty: Uncertainty::of(subject, &estimates),
        findings: findings::of_expert(subject, &estimates.layout, findings),
        estimates,
        is_centred,
        work,
    })
}
