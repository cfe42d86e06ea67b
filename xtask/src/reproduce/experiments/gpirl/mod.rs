//! The experiments of Gaussian-process IRL, and the scoring that they share.

pub mod coverage;
mod families;
pub mod objectworld;
pub mod talk;
pub mod warp;

use anyhow::Result;
use bench_env::World;
use gpirl_vi::{Covariance, Fit, KernelFit, Model, Settings};
use irl_grad::{Environment, Expert, Features, Status};
use irl_report::Mark;
use mdp_core::Demonstrations;

use crate::reproduce::{
    scenario::features_of,
    section::{Cell, Table},
    study::{Draw, Study, in_parallel},
    trials::{Measure, Trial, Trials},
};

const LOSS: Measure =
    Measure { column: "evd", label: "Expected value difference", logarithmic: true };
const TRANSFER: Measure =
    Measure { column: "transfer_evd", label: "EVD on a new map", logarithmic: true };
const POLICY_COVERAGE: Measure = Measure {
    column: "policy_coverage",
    label: "Action probabilities in their 90% intervals",
    logarithmic: false,
};
const POLICY_WIDTH: Measure =
    Measure { column: "policy_width", label: "Mean width of those intervals", logarithmic: false };
const REWARD_COVERAGE: Measure = Measure {
    column: "reward_coverage",
    label: "Centred rewards in their 90% intervals",
    logarithmic: false,
};
const REWARD_SD: Measure =
    Measure { column: "reward_sd", label: "Mean sd of a centred reward", logarithmic: false };
const MEASURES: [Measure; 6] =
    [LOSS, TRANSFER, POLICY_COVERAGE, POLICY_WIDTH, REWARD_COVERAGE, REWARD_SD];
type Scores = [f64; MEASURES.len()];

/// Standard deviations on each side of a normal 90% interval.
const NINETY: f64 = 1.645;
const POLICY_DRAWS: usize = 100;
const EXACT_DRAWS: usize = 600;

#[derive(Clone, Copy)]
enum Learner {
    Warped,
    Unwarped,
    Dilkas,
    Exact,
    Linear,
}

/// Draws a map from a seed.
type Maps<'a> = &'a (dyn Fn(u64) -> Result<World> + Sync);

/// A map, demonstrations on it, and another map of its kind.
struct Lesson {
    world: World,
    features: Features,
    demonstrations: Demonstrations,
    elsewhere: World,
}

impl Lesson {
    fn new(maps: Maps, [own, other]: [u64; 2], episodes: usize) -> Result<Self> {
        let world = maps(own)?;
        Ok(Self {
            features: features_of(&world)?,
            demonstrations: world.demonstrations(episodes, world.episode_length, own)?,
            elsewhere: maps(other)?,
            world,
        })
    }

    fn environment(&self) -> Environment<'_> {
        Environment {
            mdp: &self.world.mdp,
            dynamics: &self.world.dynamics,
            features: &self.features,
        }
    }

    fn fit(&self, settings: Settings) -> Result<Fit> {
        Ok(gpirl_vi::fit(self.environment(), &self.demonstrations, &settings)?)
    }

    /// The learner's [`MEASURES`], and whether it converged.
    fn score(&self, learner: Learner) -> Result<(Scores, bool)> {
        let (world, elsewhere) = (&self.world, &self.elsewhere);
        let loss = |world: &World, rewards: &[f64]| {
            world.expected_value_difference(&world.by_pair(rewards))
        };
        let usual = Settings::default();
        let fit = match learner {
            Learner::Warped => self.fit(usual)?,
            Learner::Unwarped => self.fit(Settings { kernel: KernelFit::Unwarped, ..usual })?,
            Learner::Dilkas => self.fit(Settings {
                model: Model::Dilkas,
                covariance: Covariance::Diagonal,
                ..usual
            })?,
            Learner::Exact => self.fit(Settings { draws: Some(EXACT_DRAWS), ..usual })?,
            Learner::Linear => {
                let fit =
                    serd::fit(self.environment(), &self.demonstrations, &serd::Settings::mdce())?;
                let [own, other] = [world, elsewhere]
                    .map(|world| loss(world, &world.features.rewards(&fit.parameters.weights)));
                return Ok((
                    [own?, other?, f64::NAN, f64::NAN, f64::NAN, f64::NAN],
                    fit.status == Status::Converged,
                ));
            }
        };
        let predicted =
            fit.posterior.predict(&features_of(elsewhere)?, &vec![None; fit.inducing.len()])?;
        let expert = Expert::boltzmann(world.backup);
        let bands = fit
            .rewards
            .policies(self.environment(), &expert, &fit.parameters, None, POLICY_DRAWS, 0)?
            .bands(0.9)?;
        let (policy, rewards) = (world.policy(None)?, world.row_rewards());
        let level = mean(rewards.iter().copied());
        let centred = fit.rewards.centred().into_iter().zip(rewards);
        let scores = [
            loss(world, &fit.rewards.mean())?,
            loss(elsewhere, &predicted.mean())?,
            mean(
                bands
                    .iter()
                    .zip(policy)
                    .map(|(band, truth)| (band.low..=band.high).contains(&truth).into()),
            ),
            mean(bands.iter().map(|band| band.high - band.low)),
            mean(centred.map(|(found, truth)| {
                ((found.mean + level - truth).abs() < NINETY * found.sd).into()
            })),
            mean(fit.rewards.centred().iter().map(|found| found.sd)),
        ];
        Ok((scores, fit.status == Status::Converged))
    }
}

fn map_seeds(study: &Study, replicate: usize) -> [u64; 2] {
    [Draw::Training, Draw::NewMap].map(|draw| study.seed(draw, replicate))
}

/// Every learner on the same lessons. `plan` lists numbers of episodes, each with its number of maps.
fn attempts(
    study: &Study,
    maps: Maps,
    learners: &[Learner],
    plan: &[(usize, usize)],
) -> Result<Vec<Trial<Scores>>> {
    let lessons =
        plan.iter().flat_map(|&(episodes, maps)| (0..maps).map(move |seed| (episodes, seed)));
    let lessons: Vec<_> =
        lessons.map(|(episodes, seed)| (episodes, seed, map_seeds(study, seed))).collect();
    let trials = in_parallel("fitting", &lessons, |&(episodes, seed, seeds)| {
        let lesson = Lesson::new(maps, seeds, episodes)?;
        let trial = |&learner: &Learner| {
            let (method, mark) = match learner {
                Learner::Warped => ("GP-IRL", Mark::Line(0)),
                Learner::Unwarped => ("GP-IRL, no warp", Mark::Dashed(0)),
                Learner::Dilkas => ("GP-IRL, Dilkas", Mark::Line(2)),
                Learner::Exact => ("GP-IRL, exact", Mark::Dashed(2)),
                Learner::Linear => ("Linear MDCE", Mark::Line(1)),
            };
            let (result, converged) = lesson.score(learner)?;
            Ok(Trial { method, mark, episodes, seed, converged, result })
        };
        learners.iter().map(trial).collect::<Result<Vec<_>>>()
    })?;
    Ok(trials.concat())
}

fn summarise(trials: &[Trial<Scores>]) -> Result<Trials> {
    Trials::measure(trials, MEASURES, |trial| Ok(trial.result))
}

/// The coverage and the width of each posterior's intervals, as means over worlds.
fn means(trials: &[Trial<Scores>]) -> Table {
    const SKIPPED: usize = 2;
    let columns = MEASURES[SKIPPED..].iter().map(|measure| measure.column);
    let mut table = Table::new(
        "90% intervals, mean over worlds",
        ["episodes", "method"].into_iter().chain(columns),
    );
    for same in trials.chunk_by(|a, b| a.episodes == b.episodes) {
        for first in same.iter().filter(|trial| trial.seed == 0 && !trial.result[SKIPPED].is_nan())
        {
            let own: Vec<_> = same.iter().filter(|trial| trial.method == first.method).collect();
            let numbers = (SKIPPED..MEASURES.len())
                .map(|at| Cell::Number(mean(own.iter().map(|trial| trial.result[at]))));
            table.push(
                [Cell::text(first.episodes), Cell::text(first.method)].into_iter().chain(numbers),
            );
        }
    }
    table
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}
