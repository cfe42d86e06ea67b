//! One start of a fit of four types that switch, beside the same 200 steps in SciPy.

use std::{ops::ControlFlow, sync::Mutex, time::Instant};

use anyhow::{Context, Result};
use irl::{FitOptions, Progress};
use irl_io::ProblemFile;
use serde_json::json;

use super::{
    fastest, number,
    rows::{Comparison, Row},
    tools::Tools,
};

/// Starts run side by side, so their mean time is taken.
const STARTS: usize = 8;
const STAGE: &str = "trying starts";

pub fn rows() -> Vec<Row> {
    vec![Row { name: "four switching types, each start".into(), measure: Box::new(measure) }]
}

fn measure(tools: &Tools, seed: u64) -> Result<Comparison> {
    let folder = tempfile::tempdir()?;
    let ask = |contestant: &str| {
        let options = json!({ "seed": seed });
        tools.ask(&json!({ "contestant": contestant, "folder": folder.path(), "options": options }))
    };
    ask("switching.write")?;
    let options = json!({ "method": "mdce", "types": 4, "switching": "state", "starts": STARTS });
    let options: FitOptions = serde_json::from_value(options)?;
    let problem = ProblemFile::open(folder.path())?.read(options.keep())?;
    let (ours, highest) = fastest(|| {
        let steps = Mutex::new(Vec::new());
        irl::fit(&problem, &options, &|progress: &Progress| {
            if let (STAGE, Some(value), Ok(mut steps)) =
                (progress.stage, progress.objective, steps.lock())
            {
                steps.push((Instant::now(), value));
            }
            ControlFlow::Continue(())
        })?;
        let steps = steps.into_inner()?;
        let (first, last) = steps.first().zip(steps.last()).context("no start was tried")?;
        let highest = steps.iter().map(|step| step.1).fold(f64::MIN, f64::max);
        Ok(((last.0 - first.0).as_secs_f64() / STARTS as f64, highest))
    })?;
    let answer = ask("switching.peer")?;
    let lead = highest - number(&answer, "objective")?;
    Ok(Comparison {
        ours,
        peer: "SciPy".into(),
        theirs: number(&answer, "seconds")?,
        agreement: format!("{lead:+.0} nats, under priors that differ"),
    })
}
