//! A workload's problem folder, written by `irl example`, and the truth behind it.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use rand::seq::SliceRandom;
use serde_json::{Map, Value};

use super::{
    tools::{Tools, output_of},
    workloads::{Job, Twist, Workload},
};

pub struct Folder {
    pub path: PathBuf,
    pub weights: Map<String, Value>,
    /// The true probability of each outcome, by model.
    pub outcomes: Map<String, Value>,
}

impl Folder {
    pub fn write(workload: &Workload, path: &Path, tools: &Tools, seed: u64) -> Result<Self> {
        let world = bench_env::by_name(workload.world, Some(workload.size), seed)?;
        let weights = world
            .features
            .names
            .iter()
            .zip(world.weights().unwrap_or_default())
            .map(|(name, &weight)| (name.clone(), weight.into()));
        let model = |outcomes: std::ops::Range<usize>| -> Value {
            outcomes
                .map(|outcome| {
                    (world.outcome_names[outcome].clone(), world.outcome_probabilities[outcome])
                })
                .collect()
        };
        let models =
            world.dynamics.models().into_iter().flat_map(|models| models.ranges()).map(model);
        let folder = Self {
            path: path.into(),
            weights: weights.collect(),
            outcomes: world.model_names.iter().cloned().zip(models).collect(),
        };

        let numbers = [
            ("--size", workload.size as u64),
            ("--episodes", workload.episodes as u64),
            ("--seed", seed),
        ];
        let flags = numbers.map(|(flag, number)| format!("{flag}={number}"));
        output_of(
            Command::new(&tools.irl).args(["example", workload.world]).arg(path).args(flags),
            "",
        )?;
        match workload.twist {
            None => {}
            Some(Twist::Horizon(steps)) => {
                folder.edit("problem.toml", |text| format!("horizon = {steps}\n{text}"))?
            }
            Some(Twist::RewardPerState) => folder
                .edit("problem.toml", |text| text.replace("\nfeatures =", "\n# features ="))?,
            Some(Twist::KnownDynamics) => folder.edit("transitions.csv", |text| {
                let probabilities = world.probabilities();
                let cells = ["probability".into()]
                    .into_iter()
                    .chain(probabilities.iter().map(f64::to_string));
                // The rows are in the order of the entries, and end with a model and an outcome.
                let row = |(row, cell): (&str, String)| {
                    format!("{},{cell}\n", row.rsplitn(3, ',').last().unwrap_or(row))
                };
                text.lines().zip(cells).map(row).collect()
            })?,
            Some(Twist::ShuffledStates) => folder.edit("transitions.csv", |text| {
                let rows: Vec<&str> = text.split_inclusive('\n').collect();
                let mut states: Vec<_> =
                    rows[1..].chunk_by(|a, b| a.split(',').next() == b.split(',').next()).collect();
                states.shuffle(&mut mdp_core::random_stream(seed, 0));
                rows[0].to_owned() + &states.concat().concat()
            })?,
            Some(Twist::Expert(temperature)) => {
                let options = serde_json::json!({ "episodes": workload.episodes, "steps": world.episode_length, "temperature": temperature });
                let command = folder
                    .command(&Workload { job: Job::Simulate, options, ..workload.clone() }, tools);
                output_of(Command::new(&command[0]).args(&command[1..]), "")?;
                fs::rename(path.join("simulated.csv"), path.join("demonstrations.csv"))?;
            }
        }
        if workload.job != Job::Report {
            folder.edit("problem.toml", |text| text.replace("\npositions =", "\n# positions ="))?;
            fs::remove_file(path.join("positions.csv")).ok();
        }
        Ok(folder)
    }

    /// The command line that does a workload's job here.
    pub fn command(&self, workload: &Workload, tools: &Tools) -> Vec<String> {
        let within = |name: &str| self.path.join(name).display().to_string();
        let weights: Vec<String> =
            self.weights.iter().map(|(name, weight)| format!("{name}={weight}")).collect();
        let weights = format!("--weights={}", weights.join(","));
        let job = match workload.job {
            Job::Solve => vec!["solve".into(), weights],
            Job::Read => vec!["evaluate".into(), weights],
            Job::Simulate => {
                vec!["simulate".into(), weights, "--out".into(), within("simulated.csv")]
            }
            Job::Fit => vec!["fit".into()],
            Job::Report => vec!["fit".into(), "--report".into(), within("report.html")],
        };
        let options = workload.options.as_object().into_iter().flatten();
        let flags = options.map(|(key, value)| {
            format!(
                "--{}={}",
                key.replace('_', "-"),
                value.to_string().trim_matches(['"', '[', ']'])
            )
        });
        [
            vec![tools.irl.display().to_string()],
            job,
            vec![within("problem.toml"), "--json".into()],
            flags.collect(),
        ]
        .concat()
    }

    fn edit(&self, name: &str, change: impl Fn(&str) -> String) -> Result<()> {
        let path = self.path.join(name);
        Ok(fs::write(&path, change(&fs::read_to_string(&path)?))?)
    }
}
