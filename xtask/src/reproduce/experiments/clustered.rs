//! How often intervals from the scatter of episodes hold their target, with few episodes and under
//! a wrong model.

use anyhow::{Context, Result};
use bench_env::World;
use mdp_core::{Backup, Demonstrations, random_stream};
use rand::RngExt;
use serd::{Errors, Settings, Temperature};

use super::coverage::small_world;
use crate::reproduce::{
    scenario::Scenario,
    section::{Cell, Section, Table},
    study::{Draw, Study, in_parallel},
};

const EPISODES: [usize; 3] = [10, 20, 100];
/// The bootstrap is tried where it is hardest, since it costs a fit for each replicate.
const REPLICATES: usize = 100;
/// The best wrong weights are those of a fit to this many episodes for each data set.
const POPULATION: usize = 40;

pub fn run(study: &Study) -> Result<Section> {
    let world = small_world(study.seed(Draw::NewMap, 0))?.with_known_dynamics();
    let usual = Scenario::of(World { backup: Backup::Soft, ..world.clone() })?;
    let other = Scenario::of(world)?.altered(|expert| expert.parameters.weights[1] *= 0.5)?;
    let data_sets = study.effort.data_sets;
    let seeds: Vec<u64> = (0..data_sets).map(|set| study.seed(Draw::Training, set)).collect();
    let headings = ["model", "episodes", "information", "sandwich", "bootstrap"];
    let mut table =
        Table::new("Share of 95% intervals for a weight that hold its target", headings);

    for (model, share_of_other) in [("right", 0.0), ("wrong", 0.5)] {
        let demonstrate = |episodes: usize, seed: u64| {
            let mut rng = random_stream(seed, u64::MAX);
            let [usual, other] = [&usual, &other]
                .map(|one| one.world.play(&one.policy, episodes, one.world.episode_length, seed));
            let pick = |(usual, other)| if rng.random_bool(share_of_other) { other } else { usual };
            Demonstrations::from_episodes(usual.into_iter().zip(other).map(pick))
        };
        let fit = |episodes: usize, seed: u64, errors: Errors| {
            let temperature = Temperature::Fixed(usual.truth.parameters.temperature);
            let settings = Settings { temperature, errors, seed, ..Settings::mdce() };
            serd::fit(usual.environment(), &demonstrate(episodes, seed), &settings)
        };
        let target = match model {
            "right" => usual.truth.parameters.weights.clone(),
            _ => {
                fit(POPULATION * data_sets, study.seed(Draw::NewMap, 1), Errors::None)?
                    .parameters
                    .weights
            }
        };
        let coverage = |episodes: usize, errors: Errors| -> Result<Cell> {
            let hits = in_parallel(model, &seeds, |&seed| {
                let intervals = fit(episodes, seed, errors)?
                    .uncertainty
                    .context("a fit has no intervals")?
                    .weights;
                let both = intervals.iter().zip(&target);
                Ok(both
                    .filter(|(interval, target)| {
                        interval.is_some_and(|at| (at.low..=at.high).contains(target))
                    })
                    .count())
            })?;
            Ok(Cell::Number(hits.iter().sum::<usize>() as f64 / (data_sets * target.len()) as f64))
        };
        for episodes in EPISODES {
            let bootstrap = match episodes == EPISODES[0] {
                true => coverage(episodes, Errors::Bootstrap { replicates: REPLICATES })?,
                false => Cell::text(""),
            };
            let cells = [
                coverage(episodes, Errors::Information)?,
                coverage(episodes, Errors::Sandwich)?,
                bootstrap,
            ];
            table.push([Cell::text(model), Cell::text(episodes)].into_iter().chain(cells));
        }
    }
    let text = format!(
        "{data_sets} data sets on the world of the coverage experiment, with known dynamics, fitted by MDCE. \
         Under the wrong model, half of the episodes come from an expert with the max backup who values the \
         goal half as much, and the target is the fit to {} episodes. The bootstrap has {REPLICATES} replicates.",
        POPULATION * data_sets
    );
    Ok(Section { text: vec![text], figures: Vec::new(), tables: vec![table], notes: Vec::new() })
}
