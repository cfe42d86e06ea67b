//! What the experiments of one run share: their sizes, the map, seeds, and fits that two of them need.

use std::{cell::OnceCell, path::Path};

use anyhow::{Context, Result};
use bench_env::Landscape;
use image::imageops::FilterType;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use mdp_core::random_stream;
use rand::RngExt;
use rayon::prelude::*;

use super::{
    methods::{Fitted, Method},
    scenario::Scenario,
    trials::Trial,
};

/// The side of the picture of the landscape, in pixels.
const PICTURE_SIDE: usize = 320;

/// How much work a run does.
#[derive(Clone, Copy)]
pub struct Effort {
    /// Whether experiments with sizes of their own should choose small ones.
    pub quick: bool,
    /// The side of the satellite grid.
    pub side: usize,
    pub seeds: usize,
    /// The sizes of the training sets on a learning curve.
    pub episodes: &'static [usize],
    /// The size of the set on which fits are scored.
    pub fresh_episodes: usize,
    /// The number of data sets over which intervals are checked.
    pub data_sets: usize,
}

impl Effort {
    pub const FULL: Self = Self {
        quick: false,
        side: 32,
        seeds: 20,
        episodes: &[1, 2, 4, 8, 16, 32, 64, 128, 256],
        fresh_episodes: 2000,
        data_sets: 1000,
    };
    pub const QUICK: Self = Self {
        quick: true,
        side: 20,
        seeds: 5,
        episodes: &[1, 4, 16, 64, 256],
        fresh_episodes: 500,
        data_sets: 50,
    };
}

/// What a seed is used for. Each use has a stream of its own, so no two share any draw.
#[derive(Clone, Copy)]
pub enum Draw {
    Training,
    Fresh,
    NewMap,
}

pub struct Study {
    pub effort: Effort,
    pub landscape: Landscape,
    /// The same landscape at a higher resolution.
    pub picture: Landscape,
    seed: u64,
    fits: OnceCell<Vec<Trial<Fitted>>>,
}

impl Study {
    pub fn new(effort: Effort, map: Option<&Path>, seed: u64) -> Result<Self> {
        let read = |path: &Path| {
            image::open(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let image = map.map(read).transpose()?;
        let at_size = |side: usize| match &image {
            None => Landscape::generate(side, seed),
            Some(image) => {
                let square = image.resize_to_fill(side as u32, side as u32, FilterType::Triangle);
                Landscape::from_grey(
                    side,
                    square.to_luma32f().iter().map(|&grey| grey.into()).collect(),
                )
            }
        };
        Ok(Self {
            effort,
            landscape: at_size(effort.side)?,
            picture: at_size(PICTURE_SIDE)?,
            seed,
            fits: OnceCell::new(),
        })
    }

    /// The seed of one replicate's draws.
    pub fn seed(&self, draw: Draw, replicate: usize) -> u64 {
        random_stream(self.seed, (1 + draw as u64) << 32 | replicate as u64).random()
    }

    /// The paper's expert on this run's map.
    pub fn scenario(&self) -> Result<Scenario> {
        Scenario::of(bench_env::satellite_on(&self.landscape)?)
    }

    /// Every method's fits to the paper's expert, which are made once.
    pub fn fits(&self) -> Result<&[Trial<Fitted>]> {
        if let Some(fits) = self.fits.get() {
            return Ok(fits);
        }
        let fits =
            self.fit_all(&self.scenario()?, &Method::ALL, self.effort.episodes, self.effort.seeds)?;
        Ok(self.fits.get_or_init(|| fits))
    }

    /// Fits every method to the same training sets: one for each number of episodes and each seed.
    pub fn fit_all(
        &self,
        scenario: &Scenario,
        methods: &[Method],
        episodes: &[usize],
        seeds: usize,
    ) -> Result<Vec<Trial<Fitted>>> {
        let sets =
            episodes.iter().flat_map(|&episodes| (0..seeds).map(move |seed| (episodes, seed)));
        let sets: Vec<_> = sets
            .map(|(episodes, seed)| (episodes, seed, self.seed(Draw::Training, seed)))
            .collect();
        let fits = in_parallel("fitting", &sets, |&(episodes, seed, draws)| {
            let training = scenario.demonstrate(episodes, draws);
            let fit = |method: &Method| {
                let (result, converged) =
                    (method.fit(scenario, &training, draws)).with_context(|| {
                        format!("{}, {episodes} episodes, seed {seed}", method.name)
                    })?;
                Ok(Trial {
                    method: method.name,
                    mark: method.mark,
                    episodes,
                    seed,
                    converged,
                    result,
                })
            };
            methods.iter().map(fit).collect::<Result<Vec<_>>>()
        })?;
        Ok(fits.into_iter().flatten().collect())
    }
}

/// Does the jobs on all cores behind a progress bar, and keeps their order.
pub fn in_parallel<Job: Sync, Done: Send>(
    label: &'static str,
    jobs: &[Job],
    work: impl Fn(&Job) -> Result<Done> + Sync,
) -> Result<Vec<Done>> {
    let bar = ProgressBar::new(jobs.len() as u64)
        .with_style(ProgressStyle::with_template("{msg} {bar:40} {pos}/{len}, {eta} left")?)
        .with_message(label)
        .with_finish(ProgressFinish::AndClear);
    jobs.par_iter().with_max_len(1).map(|job| work(job).inspect(|_| bar.inc(1))).collect()
}
