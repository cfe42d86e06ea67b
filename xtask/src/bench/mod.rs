//! `cargo xtask bench`: every workload through the library, the command and Python, beside its peer.

mod executor;
mod flows;
mod folder;
mod gpirl;
mod library;
mod panels;
mod routes;
mod rows;
mod switching;
mod tools;
mod untuned;
mod workloads;

use std::{
    path::PathBuf,
    time::{Instant, SystemTime},
};

use anyhow::{Context, Result, ensure};
use folder::Folder;
use rows::Comparison;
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

const HEADER: &str =
    "| Workload | Library | Command | Python | Peak MB | Peer | Its time | Ratio | Agreement |
|---|--:|--:|--:|--:|---|--:|--:|---|";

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
    /// Build and install nothing: use that Python itself, and the `irl` that lies beside this program
    #[arg(long)]
    as_built: bool,
    /// Do not build and time the Python package
    #[arg(long)]
    no_package: bool,
    /// In place of the workloads: install PyTorch, JAX and NumPyro, test the examples that use them,
    /// and time the likelihood of any reward and the sampler beside their peers
    #[arg(long, conflicts_with_all = ["no_package", "filters"])]
    learning: bool,
    /// In place of the workloads: time solves and fits on the kinds of model that the solver was
    /// not tuned on
    #[arg(long, conflicts_with = "learning")]
    untuned: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let is_wanted = |name: &str| {
        options.filters.is_empty() || options.filters.iter().any(|filter| name.contains(filter))
    };
    let (mut workloads, mut rows) = (workloads::all(), rows::all());
    workloads.retain(|workload| is_wanted(&workload.name));
    rows.retain(|row| is_wanted(&row.name));
    ensure!(options.untuned || workloads.len() + rows.len() > 0, "no workload has such a name");
    let seed = options.seed.unwrap_or(SystemTime::UNIX_EPOCH.elapsed()?.as_secs() % 1_000_000);
    let tools = match options.as_built {
        true => Tools::as_built(&options.python)?,
        false => Tools::prepare(&options.python, !(options.no_package || options.untuned))?,
    };
    if options.learning {
        return tools.run_learning(seed);
    }
    println!(
        "Seed {seed}, {} threads, {}. Times are in milliseconds.",
        rayon::current_num_threads(),
        tools.versions()?
    );
    if options.untuned {
        return untuned::run(&tools, seed, is_wanted);
    }
    let workloads = workloads
        .iter()
        .map(|workload| (&workload.name, measure(workload, &tools, seed, !options.no_package)));
    let rows =
        rows.iter().map(|row| (&row.name, (row.measure)(&tools, seed).map(Comparison::cells)));
    let failures = print_table(HEADER, workloads) + print_table(rows::HEADER, rows);
    ensure!(failures == 0, "{failures} workloads failed");
    Ok(())
}

/// Prints each row as soon as it is measured, and counts those that fail.
fn print_table<'a>(
    header: &str,
    rows: impl Iterator<Item = (&'a String, Result<Vec<String>>)>,
) -> usize {
    let mut failures = 0;
    for (index, (name, cells)) in rows.enumerate() {
        if index == 0 {
            println!("\n{header}");
        }
        let cells = cells.unwrap_or_else(|error| {
            failures += 1;
            vec![format!("FAILED: {error:#}")]
        });
        println!("| {name} | {} |", cells.join(" | "));
    }
    failures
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
            "target": target,
        }))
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
    let Some(peer) = workload.peer else {
        return Ok([cells, vec![String::new(); 4]].concat());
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
    cells.extend([name.into(), milliseconds(theirs), three_digits(theirs / ours), agreement]);
    Ok(cells)
}

fn number(answer: &Value, key: &str) -> Result<f64> {
    answer[key].as_f64().with_context(|| format!("an answer lacks {key}"))
}

/// The shortest of several runs that time themselves, and the last result.
fn fastest<T>(mut run: impl FnMut() -> Result<(f64, T)>) -> Result<(f64, T)> {
    let began = Instant::now();
    let mut best = run()?;
    for _ in (1..REPEATS).take_while(|_| began.elapsed().as_secs_f64() < BUDGET) {
        let (seconds, result) = run()?;
        best = (best.0.min(seconds), result);
    }
    Ok(best)
}

/// The seconds that `work` takes, and its result.
fn timed<T, E: Into<anyhow::Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<(f64, T)> {
    let began = Instant::now();
    let result = work().map_err(Into::into)?;
    Ok((began.elapsed().as_secs_f64(), result))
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
