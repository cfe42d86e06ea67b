//! `irl grid`.

use std::path::PathBuf;

use irl::{Error, Problem};
use irl_io::{Folder, Grid, GridOptions};
use serde_json::{Value, json};

use crate::console::Console;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    options: GridOptions,
    /// The folder to write
    #[arg(long, value_name = "FOLDER")]
    out: PathBuf,
    /// Replace a problem that is already there
    #[arg(long)]
    overwrite: bool,
}

pub fn run(
    Arguments { options, out, overwrite }: &Arguments,
    console: &Console,
) -> Result<(), Error> {
    let folder = Folder::new(out, &options.inputs(), *overwrite)?;
    let Grid { problem, warnings } = console.watch("laying the grid", |_| irl_io::grid(options))?;
    console.warn(&warnings);
    let comment =
        format!("Cells of {} pixels, named by column and row from the top left.", options.cell);
    publish(&problem, &folder, &comment, json!({ "warnings": warnings }), console)
}

/// Writes a problem folder and says what is in it. `facts` go into the JSON too.
pub fn publish(
    problem: &Problem,
    folder: &Folder,
    comment: &str,
    mut facts: Value,
    console: &Console,
) -> Result<(), Error> {
    let path = console.watch("writing", |_| folder.write(problem, comment))?.display().to_string();
    let (states, features) = (problem.states().len(), problem.feature_names().len());
    let (episodes, choices) =
        problem.demonstrations().map_or((0, 0), |all| (all.episode_count(), all.choices()));
    let counts = [
        ("states", states),
        ("features", features),
        ("goals", problem.goals().len()),
        ("episodes", episodes),
        ("choices", choices),
    ];
    facts["problem"] = path.clone().into();
    counts.iter().for_each(|&(name, count)| facts[name] = count.into());
    let counts: Vec<_> = counts
        .iter()
        .filter(|(_, count)| *count > 0)
        .map(|(name, count)| format!("{name}: {count}"))
        .collect();
    console.print(|| format!("wrote {path} ({})\n", counts.join(", ")), || facts, None)
}
