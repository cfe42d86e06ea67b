//! The bootstrap over episodes.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rand::{Rng, RngExt};
use rand_distr::Binomial;
use rayon::prelude::*;

use crate::{
    Ascent, LogPosterior, Monitor, Options, Progress, Spread, Status, Target, TargetError,
    UNWATCHED, Values, ascend, random_stream,
};

/// The fewest episodes from which their spread can be told, by the sandwich or the bootstrap.
pub const FEWEST_EPISODES: usize = 5;
/// The fewest replicates that leave one outside each end of a 95% interval.
pub const FEWEST_REPLICATES: usize = 40;

/// Keeps the replicates' random streams apart from those of the starts.
const FIRST_STREAM: u64 = 1 << 32;
/// An error of a fiftieth of a standard error adds nothing to the replicates' spread.
const TOLERANCE: f64 = 2e-4;

/// The estimates of the replicates that converged.
pub(crate) struct Refits {
    pub draws: Vec<Values>,
    episodes: usize,
}

impl Refits {
    pub fn into_spread(self) -> Option<Spread> {
        let Self { draws, episodes } = self;
        let is_enough = 2 * draws.len() >= FEWEST_REPLICATES;
        is_enough.then_some(Spread::Replicates { draws, episodes })
    }
}

/// Fits each replicate from `estimate` and, should that fail, afresh. `None` if cancelled.
pub(crate) fn refit<T: Target>(
    posterior: &LogPosterior<T>,
    estimate: &Values,
    replicates: usize,
    options: &Options,
    monitor: Monitor,
) -> Result<Option<Refits>, T::Error> {
    let copies: Vec<u64> =
        posterior.target.episodes().map(|episode| episode.copies as u64).collect();
    let episodes = copies.iter().sum::<u64>() as usize;
    let ascent = Ascent { tolerance: TOLERANCE, ..options.ascent(&posterior.target.hints()) };
    let (done, cancelled) = (AtomicUsize::new(0), AtomicBool::new(false));
    let climb = |chosen: &[f64], mut start: Values| {
        let Some(target) = posterior.target.resample(chosen, &mut start) else { return Ok(None) };
        let (layout, seed) = (posterior.layout.clone(), posterior.seed);
        let mut replicate = LogPosterior::laid_out(target, layout, seed);
        let x = replicate.layout.coordinates(&start);
        replicate.layout.set_start(start);
        let optimum = T::Error::if_feasible(ascend(&mut replicate, x, &ascent, UNWATCHED))?;
        let maximum = optimum.filter(|optimum| optimum.status() == Status::Converged);
        Ok(maximum.map(|maximum| replicate.layout.values(&maximum.x)))
    };
    let one = |replicate: usize| -> Result<Option<Values>, T::Error> {
        if cancelled.load(Relaxed) {
            return Ok(None);
        }
        let mut rng = random_stream(posterior.seed, FIRST_STREAM + replicate as u64);
        let chosen = draw(&copies, &mut rng);
        let found = match climb(&chosen, estimate.clone())? {
            None => climb(&chosen, posterior.layout.start())?,
            found => found,
        };
        let (done, total) = (done.fetch_add(1, Relaxed) + 1, Some(replicates));
        let progress = Progress { stage: "bootstrap", done, total, objective: None };
        cancelled.fetch_or(monitor(&progress).is_break(), Relaxed);
        Ok(found)
    };
    let draws: Vec<_> = (0..replicates).into_par_iter().map(one).collect::<Result<_, _>>()?;
    let draws = draws.into_iter().flatten().collect();
    Ok((!cancelled.into_inner()).then_some(Refits { draws, episodes }))
}

/// How often each episode comes up in as many draws as there are copies in all.
fn draw(copies: &[u64], rng: &mut impl Rng) -> Vec<f64> {
    let total: u64 = copies.iter().sum();
    let (mut draws_left, mut copies_left) = (total, total);
    let times = |&own: &u64| {
        let share = own as f64 / copies_left.max(1) as f64;
        let times = Binomial::new(draws_left, share).map_or(0, |binomial| rng.sample(binomial));
        (draws_left, copies_left) = (draws_left - times, copies_left - own);
        times as f64
    };
    copies.iter().map(times).collect()
}
