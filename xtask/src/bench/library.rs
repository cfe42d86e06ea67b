//! Timings within this process: our library, and the paper's Algorithm 1.

use std::{ops::ControlFlow, sync::Mutex, time::Instant};

use anyhow::{Context, Result};
use irl::{
    Agent, FitOptions, Keep, Optimiser, Overrides, Problem, Progress, SolveOptions, UNWATCHED,
};
use irl_io::ProblemFile;
use serde_json::from_value;

use super::{
    fastest,
    folder::Folder,
    timed,
    workloads::{Job, Workload},
};

/// Algorithm 1 tries each step size for a while, and runs in full with the best.
const STEP_SIZES: [f64; 8] = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0];
const TRIAL_STEPS: usize = 200;
const FULL_STEPS: usize = 3_000;

fn read(workload: &Workload, folder: &Folder) -> Result<(f64, Problem)> {
    let keep = if workload.job == Job::Fit {
        from_value::<FitOptions>(workload.options.clone())?.keep()
    } else {
        Keep::Counts
    };
    timed(|| ProblemFile::open(&folder.path)?.read(keep))
}

/// The shortest time of the job, each time on a problem that no earlier run has warmed.
pub fn seconds(workload: &Workload, folder: &Folder) -> Result<f64> {
    let weights = || {
        folder
            .weights
            .iter()
            .filter_map(|(name, weight)| Some((name.clone(), weight.as_f64()?)))
            .collect()
    };
    let options = || workload.options.clone();
    let run = || {
        let (reading, problem) = read(workload, folder)?;
        let seconds = match workload.job {
            Job::Read => reading,
            Job::Solve => {
                let overrides = Overrides { weights: weights(), ..from_value(options())? };
                timed(|| Agent::new(&problem, None, &overrides)?.solve(&SolveOptions::default()))?.0
            }
            Job::Simulate => {
                let (overrides, options) = (
                    Overrides { weights: weights(), ..Overrides::default() },
                    from_value(options())?,
                );
                timed(|| Agent::new(&problem, None, &overrides)?.simulate(&options, UNWATCHED))?.0
            }
            Job::Fit | Job::Report => {
                let options = from_value(options())?;
                let (fitting, model) = timed(|| irl::fit(&problem, &options, UNWATCHED))?;
                if workload.job == Job::Fit {
                    fitting
                } else {
                    timed(|| irl_report::report(&problem, &model))?.0
                }
            }
        };
        Ok((seconds, ()))
    };
    Ok(fastest(run)?.0)
}

/// When Algorithm 1 first came within 0.001 nats of its own best, and a note on its run.
pub fn algorithm_1(workload: &Workload, folder: &Folder) -> Result<(f64, String)> {
    let (problem, options) =
        (read(workload, folder)?.1, from_value::<FitOptions>(workload.options.clone())?);
    let watch = |options: &FitOptions| -> Result<Vec<(f64, f64)>> {
        let (began, trace) = (Instant::now(), Mutex::new(Vec::new()));
        irl::fit(&problem, options, &|progress: &Progress| {
            if let (Some(objective), Ok(mut trace)) = (progress.objective, trace.lock()) {
                trace.push((began.elapsed().as_secs_f64(), objective));
            }
            ControlFlow::Continue(())
        })?;
        Ok(trace.into_inner()?)
    };
    let paper = |step_size, steps| {
        watch(&FitOptions {
            optimiser: Some(Optimiser::Paper),
            step_size: Some(step_size),
            max_iterations: Some(steps),
            ..options.clone()
        })
    };
    let last =
        |trace: &[(f64, f64)]| trace.last().map_or(f64::NEG_INFINITY, |&(_, objective)| objective);
    let mut tuned = (f64::NEG_INFINITY, STEP_SIZES[0]);
    for step_size in STEP_SIZES {
        let reached = last(&paper(step_size, TRIAL_STEPS)?);
        tuned = if reached > tuned.0 { (reached, step_size) } else { tuned };
    }
    let trace = paper(tuned.1, FULL_STEPS)?;
    let &(seconds, _) = trace
        .iter()
        .find(|(_, objective)| *objective > last(&trace) - 1e-3)
        .context("no step was taken")?;
    // The default's last steps may be those of a further start.
    let highest = watch(&options)?.iter().map(|step| step.1).fold(f64::NEG_INFINITY, f64::max);
    let lead = highest - last(&trace);
    anyhow::ensure!(lead > -1e-3, "Algorithm 1 beat the default optimiser by {} nats", -lead);
    Ok((seconds, format!("{lead:+.3} nats, at step size {}", tuned.1)))
}
