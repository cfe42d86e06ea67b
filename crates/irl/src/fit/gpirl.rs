//! `gpirl`: options in, labels out.

use gpirl_vi::{Fit, Inducing, Input, Kernel, KernelFit, Settings};
use irl_grad::Status;
use irl_table::{listed, quoted};

use super::Job;
use crate::{
    Agent, Backup, DEFAULT_SEED, Error, Errors, Estimate, FitOptions, KernelFeature, Method, Model,
    Overrides, PosteriorOptions, Prior, Problem, Process, Record, Reward, Warp,
    posterior::{conditional, earners, explain_process},
    transfer::unobserved,
};

pub(super) fn fit(job: Job) -> Result<Model, Error> {
    let Job { problem, training, options, monitor } = job;
    let backup = options.backup();
    let settings = settings(job, backup)?;
    let fit = gpirl_vi::fit_watched(problem.environment(), training, &settings, monitor)
        .map_err(|error| explain_process(problem, error))?;
    if fit.status == Status::Cancelled {
        return Err(Error::Cancelled);
    }
    let mut process = process(problem, &fit, options);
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
    let asked = PosteriorOptions { seed: options.seed, ..PosteriorOptions::default() };
    let posterior = Agent::new(problem, Some(&model), &Overrides::default())?.posterior(&asked)?;
    (process.least_certain, process.rewards) = (posterior.least_certain(), posterior.rewards);
    model.reward = Reward::Process(Box::new(process));
    Ok(model)
}

/// Each option that only `gpirl` has, and whether it is set.
pub(super) fn own_options(options: &FitOptions) -> [(&'static str, bool); 5] {
    [
        ("--inducing", !options.inducing.is_empty()),
        ("--max-inducing", options.max_inducing.is_some()),
        ("--covariance", options.covariance.is_some()),
        ("--kernel", !options.kernel.is_empty()),
        ("--warp", options.warp.is_some()),
    ]
}

fn settings(job: Job, backup: Backup) -> Result<Settings, Error> {
    let Job { problem, options, .. } = job;
    let temperature = job.plain_expert()?;
    Ok(Settings {
        backup: backup.into(),
        temperature,
        kernel: kernel(problem, options)?,
        inducing: inducing(problem, options)?,
        covariance: conditional(options.covariance.unwrap_or_default()),
        max_iterations: options.max_iterations.unwrap_or(Settings::default().max_iterations),
        seed: options.seed.unwrap_or(DEFAULT_SEED),
    })
}

fn kernel(problem: &Problem, options: &FitOptions) -> Result<KernelFit, Error> {
    let Some((&variance, precisions)) = options.kernel.split_first() else {
        return Ok(match options.warp.unwrap_or_default() {
            Warp::Logistic => KernelFit::Warped,
            Warp::None => KernelFit::Unwarped,
        });
    };
    let features = problem.feature_names().len();
    if options.warp == Some(Warp::Logistic) {
        Err(Error::input(
            "a held kernel takes the features as they are; leave out --kernel or --warp",
        ))
    } else if problem.environment().features.table().is_none() {
        Err(Error::input("--kernel needs features; give the problem some, or leave it out"))
    } else if precisions.len() == 1 || precisions.len() == features {
        let precisions: Vec<f64> = precisions.iter().copied().cycle().take(features).collect();
        Ok(KernelFit::Held(Kernel::new(variance, &precisions)))
    } else {
        Err(Error::input(format!(
            "--kernel has {} precisions after the variance; give one, or one for each feature ({features})",
            precisions.len()
        )))
    }
}

/// A state that the user names stands for all of its rows.
fn inducing(problem: &Problem, options: &FitOptions) -> Result<Inducing, Error> {
    if options.inducing.is_empty() {
        return Ok(options.max_inducing.map_or(Inducing::Automatic, Inducing::AtMost));
    } else if options.max_inducing.is_some() {
        return Err(Error::input("give --inducing or --max-inducing, not both"));
    }
    let mut rows = Vec::new();
    for label in &options.inducing {
        let (pairs, before) =
            (problem.mdp().pairs_of(problem.find_state(label)? as usize), rows.len());
        rows.extend(pairs.filter_map(|pair| problem.environment().features.row_of(pair)));
        if rows.len() == before {
            return Err(Error::input(format!(
                "state {} has no features; leave it out of --inducing",
                quoted(label)
            )));
        }
    }
    rows.sort_unstable();
    rows.dedup();
    Ok(Inducing::Rows(rows))
}

/// The posterior by label, still without what it says of this problem.
fn process(problem: &Problem, fit: &Fit, options: &FitOptions) -> Process {
    let gpirl_vi::Posterior { kernel, offset, inducing, mean, precision, .. } =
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
        covariance: options.covariance.unwrap_or_default(),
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
