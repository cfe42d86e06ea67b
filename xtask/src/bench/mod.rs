//! `cargo xtask bench`: every workload through the library, the command and Python, beside its peer.

mod folder;
mod library;
mod tools;
mod workloads;

use std::{path::PathBuf, time::SystemTime};

use anyhow::{Context, Result, ensure};
use folder::Folder;
use serde_json::{Value, json};
use tools::Tools;
use workloads::{Peer, Workload};

/// Each time is the shortest of this many runs, or of as many as start within the budget.
const REPEATS: usize = 7;
const BUDGET: f64 = 3.0;
/// A job that takes the command more seconds than this is not run through the other interfaces.
const LONG: f64 = 10.0;
/// Both sides solve to 1e-6, so their values may be twice that apart.
const VALUE_TOLERANCE: f64 = 2e-6;
const LIKELIHOOD_TOLERANCE: f64 = 1e-3;

#[derive(clap::Args)]
pub struct Options {
    /// Run only the workloads whose name contains one of these
    filters: Vec<String>,
    /// The seed of the worlds (default: a fresh one)
    #[arg(long)]
    seed: Option<u64>,
    /// The Python that the benchmark's own environment is made from
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// Do not build and time the Python package
    #[arg(long)]
    no_package: bool,
    /// In place of the workloads: install PyTorch, JAX and NumPyro, test the examples that use them,
    /// and time the likelihood of any reward and the sampler beside their peers
    #[arg(long, conflicts_with_all = ["no_package", "filters"])]
    learning: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let mut workloads = workloads::all();
    workloads.retain(|workload| {
        options.filters.is_empty()
            || options.filters.iter().any(|filter| workload.name.contains(filter))
    });
    ensure!(!workloads.is_empty(), "no workload has such a name");
    let seed = options.seed.unwrap_or(SystemTime::UNIX_EPOCH.elapsed()?.as_secs() % 1_000_000);
    let tools = Tools::prepare(&options.python, !options.no_package)?;
    if options.learning {
        return tools.run_learning(seed);
    }
    println!(
        "Seed {seed}, {} threads, {}. Times are in milliseconds.\n",
        rayon::current_num_threads(),
        tools.versions()?
    );
    println!(
        "| Workload | Library | Command | Python | Peak MB | Peer | Its time | Ratio | Goal | Agreement |"
    );
    println!("|---|--:|--:|--:|--:|---|--:|--:|--:|---|");
    let mut failures = 0;
    for workload in &workloads {
        let cells = measure(workload, &tools, seed, !options.no_package).unwrap_or_else(|error| {
            failures += 1;
            vec![format!("FAILED: {error:#}")]
        });
        println!("| {} | {} |", workload.name, cells.join(" | "));
    }
    ensure!(failures == 0, "{failures} workloads failed");
    Ok(())
}

fn measure(
    workload: &Workload,
    tools: &Tools,
    seed: u64,
    with_package: bool,
) -> Result<Vec<String>> {
    let scratch = tempfile::tempdir()?;
    let folder = Folder::write(workload, &scratch.path().join("problem"), tools, seed)?;
    let ask = |contestant: &str, target: &Value| {
        tools.ask(&json!({
            "contestant": contestant, "job": workload.job, "folder": folder.path, "options": workload.options,
            "weights": folder.weights, "outcomes": folder.outcomes, "command": folder.command(workload, tools),
            "target": target, "repeats": REPEATS, "budget": BUDGET,
        }))
    };
    let number = |answer: &Value, key: &str| {
        answer[key].as_f64().with_context(|| format!("an answer lacks {key}"))
    };
    let milliseconds = |seconds: f64| three_digits(1e3 * seconds);

    let command = ask("ours.command", &Value::Null)?;
    let ours = number(&command, "seconds")?;
    let is_short = ours < LONG;
    let library =
        if is_short { milliseconds(library::seconds(workload, &folder)?) } else { String::new() };
    let package = if with_package && is_short {
        milliseconds(number(&ask("ours.package", &Value::Null)?, "seconds")?)
    } else {
        String::new()
    };
    let mut cells = vec![
        library,
        milliseconds(ours),
        package,
        format!("{:.0}", number(&command, "megabytes")?),
    ];
    let Some((peer, goal)) = workload.peer else {
        return Ok([cells, vec![String::new(); 5]].concat());
    };

    let (name, contestant) = match peer {
        Peer::Quantecon => ("quantecon", Some("libraries.quantecon")),
        Peer::QuanteconSolve => ("one quantecon solve", Some("libraries.quantecon")),
        Peer::Econirl => ("econirl", Some("libraries.econirl")),
        Peer::Pandas => ("pandas", Some("libraries.pandas")),
        Peer::Scipy => ("SciPy", Some("by_hand.soft_newton")),
        Peer::ScipyRoutes => ("SciPy", Some("by_hand.recursive_logit")),
        Peer::Algorithm1 => ("Algorithm 1", None),
    };
    let (theirs, agreement) = match contestant {
        Some(contestant) => {
            let answer = ask(contestant, &command["log_likelihood"])?;
            (number(&answer, "seconds")?, agreement(&command, &answer)?)
        }
        None => library::algorithm_1(workload, &folder)?,
    };
    let verdict = if theirs / ours < goal { ", missed" } else { "" };
    cells.extend([
        name.into(),
        milliseconds(theirs),
        three_digits(theirs / ours),
        format!("{goal}{verdict}"),
        agreement,
    ]);
    Ok(cells)
}

/// How far apart two answers are. It is an error if values differ, or if the peer fits better.
fn agreement(ours: &Value, theirs: &Value) -> Result<String> {
    if let (Some(ours), Some(theirs)) = (ours["values"].as_object(), theirs["values"].as_object()) {
        let gap = |(state, value): (&String, &Value)| {
            Some((value.as_f64()? - ours.get(state)?.as_f64()?).abs())
        };
        let widest =
            theirs.iter().map(|state| gap(state).unwrap_or(f64::INFINITY)).fold(0.0, f64::max);
        ensure!(widest <= VALUE_TOLERANCE, "the values differ by {widest:e}");
        return Ok(format!("values within {widest:.0e}"));
    }
    let Some((ours, theirs)) =
        ours["log_likelihood"].as_f64().zip(theirs["log_likelihood"].as_f64())
    else {
        return Ok(String::new());
    };
    ensure!(
        ours > theirs - LIKELIHOOD_TOLERANCE,
        "the peer's log-likelihood is higher by {}",
        theirs - ours
    );
    Ok(format!("{:+.4} nats", ours - theirs))
}

fn three_digits(number: f64) -> String {
    format!("{number:.*}", (2.0 - number.log10().floor()).max(0.0) as usize)
}
