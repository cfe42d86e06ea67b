//! `cargo xtask reproduce`: runs experiments, prints their tables, and writes their figures.

mod experiments;
mod methods;
mod scenario;
mod section;
mod study;
mod trials;

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use clap::builder::{PossibleValue, PossibleValuesParser};
use experiments::EXPERIMENTS;
use maud::html;
use study::{Effort, Study};

#[derive(clap::Args)]
pub struct Options {
    /// One experiment to run (default: all but three slow checks)
    #[arg(value_parser = names())]
    name: Option<String>,
    /// Use a smaller grid and fewer seeds
    #[arg(long)]
    quick: bool,
    /// The folder to write to
    #[arg(long, value_name = "DIR", default_value = "target/reproduce")]
    out: PathBuf,
    /// A PNG or JPEG to lay the satellite grid over; its darker parts are forest
    #[arg(long, value_name = "IMAGE")]
    map: Option<PathBuf>,
    /// Draws other maps and other demonstrations
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(
        EXPERIMENTS.iter().map(|each| PossibleValue::new(each.name).help(each.title)),
    )
}

pub fn run(options: &Options) -> Result<()> {
    let effort = if options.quick { Effort::QUICK } else { Effort::FULL };
    let study = Study::new(effort, options.map.as_deref(), options.seed)?;
    let out = &options.out;
    fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;
    let index = out.join("index.html");
    let mut sections = Vec::new();
    for experiment in EXPERIMENTS {
        if !options.name.as_ref().map_or(experiment.by_default, |name| name == experiment.name) {
            continue;
        }
        let section =
            (experiment.run)(&study).with_context(|| format!("in {}", experiment.name))?;
        println!("{}\n\n{section}", experiment.title);
        section.write(out).with_context(|| format!("cannot write to {}", out.display()))?;
        sections.push((experiment, section));
    }
    let body = html! {
        @if options.quick { p.alert { "This is a quick run, on a smaller grid and with few seeds." } }
        @for (experiment, section) in &sections {
            h2 id=(experiment.name) { (experiment.title) }
            (section)
        }
    };
    fs::write(&index, irl_report::page("Experiments", &body))
        .with_context(|| format!("cannot write {}", index.display()))?;
    println!("The figures are in {}", index.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_run_gives_the_same_results() {
        let effort = Effort {
            side: 10,
            seeds: 2,
            episodes: &[4, 64],
            fresh_episodes: 100,
            data_sets: 10,
            ..Effort::QUICK
        };
        let study = Study::new(effort, None, 0).unwrap();
        let folder = tempfile::tempdir().unwrap();
        for experiment in EXPERIMENTS {
            let section = (experiment.run)(&study).unwrap();
            section.write(folder.path()).unwrap();
            // Rounding can move a Monte Carlo stopping rule, so `gpirl-vi` tests those numbers itself.
            if !experiment.name.starts_with("gp-") {
                insta::assert_snapshot!(experiment.name, format!("{section:.2}"));
            }
        }
        let written = fs::read_to_string(folder.path().join("transfer.csv")).unwrap();
        assert_eq!(written.lines().count(), 1 + 2 * 2 * methods::Method::ALL.len());
    }
}
