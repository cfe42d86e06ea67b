//! `gpirl`: options in, labels out.

use std::mem::take;

pub(super) use gpirl_vi::Settings;
use gpirl_vi::{Fit, Inducing, Input, Kernel, KernelFit};
use irl_grad::Status;
use irl_table::{listed, message, option, quoted};

use super::{Job, resolve::held_temperature};
use crate::{
    Agent, Backup, Covariance, Error, Errors, Estimate, FitOptions, KernelFeature, Method, Model,
    Overrides, PosteriorOptions, Prior, Problem, Process, Record, Reward, Warp,
    posterior::{conditional, earners, explain_process},
    transfer::unobserved,
};

pub(super) fn settings(
    problem: &Problem,
    options: &mut FitOptions,
    backup: Backup,
    seed: u64,
) -> Result<Settings, Error> {
    Ok(Settings {
        backup: backup.into(),
        temperature: held_temperature(options)?,
        kernel: kernel(problem, &take(&mut options.kernel), options.warp.take())?,
        inducing: inducing(problem, &take(&mut options.inducing), options.max_inducing.take())?,
        covariance: conditional(options.covariance.take().unwrap_or_default()),
        max_iterations: options.max_iterations.take().unwrap_or(Settings::default().max_iterations),
        seed,
    })
}

fn kernel(problem: &Problem, held: &[f64], warp: Option<Warp>) -> Result<KernelFit, Error> {
    let Some((&variance, precisions)) = held.split_first() else {
        return Ok(match warp.unwrap_or_default() {
            Warp::Logistic => KernelFit::Warped,
            Warp::None => KernelFit::Unwarped,
        });
    };
    let (kernel, features, given) =
        (option("kernel"), problem.feature_names().len(), precisions.len());
    Err(Error::input(if warp == Some(Warp::Logistic) {
        let cause = "a held kernel takes the features as they are";
        message![cause, "; leave out ", kernel, " or ", option("warp")]
    } else if problem.environment().features.table().is_none() {
        message![kernel, " needs features; give the problem some, or leave it out"]
    } else if given != 1 && given != features {
        let cure = format!("give one, or one for each feature ({features})");
        message![kernel, " has ", given, " precisions after the variance; ", cure]
    } else {
        let precisions: Vec<f64> = precisions.iter().copied().cycle().take(features).collect();
        return Ok(KernelFit::Held(Kernel::new(variance, &precisions)));
    }))
}

/// A state that the user names stands for all of its rows.
fn inducing(problem: &Problem, states: &[String], most: Option<usize>) -> Result<Inducing, Error> {
    if states.is_empty() {
        return Ok(most.map_or(Inducing::Automatic, Inducing::AtMost));
    } else if most.is_some() {
        let [named, most] = ["inducing", "max_inducing"].map(option);
        return Err(Error::input(message!["give ", named, " or ", most, ", not both"]));
    }
    let mut rows = Vec::new();
    for label in states {
        let (pairs, before) =
            (problem.mdp().pairs_of(problem.find_state(label)? as usize), rows.len());
        rows.extend(pairs.filter_map(|pair| problem.environment().features.row_of(pair)));
        if rows.len() == before {
            let cause = format!("state {} has no features", quoted(label));
            return Err(Error::input(message![cause, "; leave it out of ", option("inducing")]));
        }
    }
    rows.sort_unstable();
    rows.dedup();
    Ok(Inducing::Rows(rows))
}

pub(super) fn fit(job: Job, settings: &Settings) -> Result<Model, Error> {
    let Job { problem, training, backup, monitor, .. } = job;
    let fit = gpirl_vi::fit_watched(problem.environment(), training, settings, monitor)
        .map_err(|error| explain_process(problem, error))?;
    if fit.status == Status::Cancelled {
        return Err(Error::Cancelled);
    }
    let mut process = process(problem, &fit);
    let Fit { parameters, status, trace, log_likelihood, .. } = &fit;
    let mut model = Model {
        method: Method::Gpirl,
        reward: Reward::Process(Box::new(process.clone())),
        backup,
        temperature: Estimate::held(settings.temperature),
        lapse_rate: None,
        dynamics: job.label_dynamics(parameters.real.iter().copied().map(Estimate::bare)),
        beliefs: Vec::new(),
        record: Record {
            failure: (*status != Status::Converged).then(|| status.to_string()),
            iterations: trace.len(),
            trace: trace.iter().map(|step| step.elbo).collect(),
            episodes: training.episode_count(),
            choices: training.choices(),
            log_likelihood: (*log_likelihood).into(),
            free_parameters: None,
            prior: Prior::Default,
            errors: Errors::None,
            held_out: None,
            warnings: warnings(job, &fit),
        },
    };
    drop(fit);
    let asked = PosteriorOptions { seed: Some(settings.seed), ..PosteriorOptions::default() };
    let posterior = Agent::new(problem, Some(&model), &Overrides::default())?.posterior(&asked)?;
    (process.least_certain, process.rewards) = (posterior.least_certain(), posterior.rewards);
    model.reward = Reward::Process(Box::new(process));
    Ok(model)
}

/// The posterior by label, still without what it says of this problem.
fn process(problem: &Problem, fit: &Fit) -> Process {
    let gpirl_vi::Posterior { kernel, offset, inducing, mean, precision, covariance } =
        fit.posterior.clone();
    let total = fit.relevance.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let feature = |(column, &Input { precision, centre, unit, width })| KernelFeature {
        name: problem.feature_names().get(column).into(),
        relevance: fit.relevance[column] / total,
        precision,
        centre,
        unit,
        width,
    };
    let earners = earners(problem);
    Process {
        rewards: Vec::new(),
        centred: !problem.can_end(),
        least_certain: Vec::new(),
        elbo: fit.elbo.value,
        elbo_std_error: fit.elbo.std_error,
        features: kernel.inputs.iter().enumerate().map(feature).collect(),
        variance: kernel.variance,
        independent_variance: kernel.independent,
        inducing: fit.inducing.iter().map(|&row| earners[row].clone()).collect(),
        inducing_features: inducing,
        offset,
        mean,
        precision,
        covariance: match covariance {
            gpirl_vi::Covariance::Diagonal => Covariance::Diagonal,
            gpirl_vi::Covariance::Full => Covariance::Full,
        },
    }
}

fn warnings(Job { problem, training, .. }: Job, fit: &Fit) -> Vec<String> {
    let (features, mut warnings) = (problem.environment().features, Vec::new());
    if features.table().is_none() && fit.inducing.len() < features.rows() {
        warnings.push(format!(
            "without features, nothing is learned of the {} states that are not inducing points; \
             give features, or raise --max-inducing",
            features.rows() - fit.inducing.len()
        ));
    }
    if fit.unbounded_share > 0.01 {
        warnings.push(format!(
            "{:.0}% of the rewards drawn have no finite value, so the posterior is only a rough one; \
             add data, or lower the discount",
            100.0 * fit.unbounded_share
        ));
    }
    if let Some(models) = problem.environment().dynamics.models() {
        let uncertain: Vec<usize> =
            (0..models.models()).filter(|&model| models.outcomes_of(model).len() > 1).collect();
        let (unseen, labels) = (unobserved(models, training, &uncertain), problem.outcome_models());
        if !uncertain.is_empty() {
            warnings.push("the dynamics were counted and then held, so the posterior leaves out their uncertainty".into());
        }
        if !unseen.is_empty() {
            let unseen = listed(unseen.iter().map(|&model| &labels[model].0));
            warnings
                .push(format!("no step shows the dynamics of {unseen}; they are taken as uniform"));
        }
    }
    warnings
}
