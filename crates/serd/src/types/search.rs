//! The highest maximum of several types that can be found, with the largest type first.
//!
//! Types that are all the one expert who fits best are a stationary point, which a climb never
//! leaves. So each start scatters them about that expert, by one of several distances, and the best
//! climb goes on. The spread of each exchangeable prior is then chosen with the responsibilities
//! held, which maximises the variational bound on the evidence.

use irl_dense::{add_multiple, dot};
use irl_grad::{Error, Monitor, Stop};
use irl_infer::{
    Ascent, Block, LogPosterior, Optimum, Options, Prior as Term, Target, TargetError, Transform,
    Values, ascend, choose_spread, search,
};
use mdp_core::{Work, random_stream};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::{
    chances::Chances,
    roster::{Roster, SHARED},
    target::SeveralTypes,
};
use crate::{
    Settings,
    blocks::{DISCOUNT, Recipe, TEMPERATURE, WEIGHTS, placed},
    maximum::{self, Maximum},
    one_expert::OneExpert,
    settings::Subject,
    starts,
};

pub(super) type Posterior<'a> = LogPosterior<SeveralTypes<'a>>;

/// How far the starts scatter the types, in turn.
const DISTANCES: [f64; 4] = [0.5, 1.0, 0.25, 2.0];
/// The starts for each type beyond the first.
const STARTS_PER_TYPE: usize = 8;

/// Where one gradient goes through more entries and rows than these, there are only as many starts
/// as for two types, and then half as many.
const CHEAP: usize = 200_000;
const DEAR: usize = 2_000_000;
/// Enough to tell maxima apart, with a whole curvature and without.
const RANKING_TOLERANCE: f64 = 1e-4;
const RANKING_ITERATIONS: usize = 200;
/// A discount starts within this logit, where choices still respond to it.
const WIDEST_LOGIT: f64 = 3.0;
const SPREAD_ROUNDS: usize = 2;

/// The posterior, its maximum, and the work of the fit of one expert that the search began with.
pub(super) fn find<'a>(
    subject: Subject<'a>,
    monitor: Monitor,
) -> Result<(Posterior<'a>, Optimum, Work), Error> {
    let (chances, settings) = (Chances::new(subject)?, subject.settings);
    let one = Settings { starts: None, ..settings.clone() };
    let Maximum { posterior, optimum, work } =
        maximum::find(Subject { settings: &one, ..subject }, monitor)?;
    let blocks = posterior.layout.blocks().iter().cloned().zip(posterior.layout.values(&optimum.x));
    let blocks: Vec<Block> = blocks.map(|(block, start)| Block { start, ..block }).collect();
    let mut posterior = all_alike(subject, chances, &blocks)?;

    let mut best = best_start(&posterior, settings, monitor)?;
    if best.stop != Stop::Cancelled
        && posterior.layout.blocks().iter().any(|block| spread(block).is_some())
    {
        best = with_spreads(&mut posterior, best, settings, monitor)?;
    }
    // The last climb may change which type is the largest.
    for round in 0..settings.types.count + 1 {
        let at = posterior.layout.values(&best.x);
        let shares = shares(&mut posterior.target, &at)?;
        let mut order = Vec::from_iter(0..shares.len());
        order.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
        if best.stop == Stop::Cancelled || round > 0 && order.is_sorted() {
            break;
        }
        let blocks = posterior.target.roster.reordered(posterior.layout.blocks(), &at, &order);
        posterior = LogPosterior::new(posterior.target, blocks, settings.seed);
        posterior.target.expect_gain(0.0);
        let max_iterations = settings.max_iterations.saturating_sub(best.iterations());
        let options = Options { starts: Some(1), max_iterations, ..settings.options() };
        let later = search(&mut posterior, &[], &options, monitor)?;
        best.trace.pop();
        best = Optimum { trace: [best.trace, later.trace].concat(), ..later };
    }
    Ok((posterior, best, work))
}

/// Each type's share of the episodes or, if types switch, of the steps.
pub(super) fn shares(target: &mut SeveralTypes, at: &Values) -> Result<Vec<f64>, Error> {
    let types = target.experts.len();
    let mut shares = vec![0.0; types];
    if target.roster.chances.matrices > 0 {
        shares = target.weigh(at)?.0.steps.iter().map(|own| own.iter().sum()).collect();
    } else {
        let first = target.roster.chances.tables(at).first;
        first
            .chunks_exact(types)
            .zip(&target.weights)
            .for_each(|(row, &weight)| add_multiple(&mut shares, weight, row));
    }
    let total: f64 = shares.iter().sum();
    Ok(shares.into_iter().map(|share| share / total).collect())
}

fn spread(block: &Block) -> Option<f64> {
    block.priors.iter().find_map(|term| match *term {
        Term::Exchangeable { sd } => Some(sd),
        _ => None,
    })
}

/// The posterior, starting with every type the one expert whose `fitted` blocks these are. That fit
/// also lends its units, which allow for outliers, and its spread.
pub(super) fn all_alike<'a>(
    subject: Subject<'a>,
    chances: Chances,
    fitted: &[Block],
) -> Result<Posterior<'a>, Error> {
    let Subject { environment, demonstrations, settings } = subject;
    let (weights, free) = (&fitted[0], settings.free_weights(environment.features.columns()));
    let mut units = environment.features.scales();
    if let Transform::Linear { units: own } = &weights.transform {
        units = placed(units, &free, own);
    }
    let (start, discount) =
        (&starts::plain(environment, demonstrations, settings)?, environment.mdp.discount());
    let recipe = Recipe {
        environment,
        demonstrations,
        settings,
        start,
        units: &units,
        discount,
        spread: spread(weights),
    };
    let (roster, mut blocks) = Roster::new(&recipe, chances);

    let find = |name: &str| {
        fitted.iter().find(|block| block.name == name).map(|block| block.start.clone())
    };
    let mut start_at = |block: Option<usize>, start: Option<Vec<f64>>| {
        block.zip(start).into_iter().for_each(|(block, start)| blocks[block].start = start)
    };
    let all = placed(vec![0.0; units.len()], &free, &weights.start);
    let of = |features: &[usize]| Some(features.iter().map(|&feature| all[feature]).collect());
    for (part, &block) in roster.specifications[0].parts.iter().zip(&roster.members[0]) {
        let name = part.block().name;
        start_at(
            Some(block),
            if name == WEIGHTS { of(&roster.shared_features) } else { find(&name) },
        );
    }
    for own in &roster.own {
        start_at(own.weights, of(&roster.own_features));
        start_at(own.temperature, find(TEMPERATURE));
        start_at(own.discount, find(DISCOUNT));
    }
    if roster.shared_features.is_empty() {
        blocks[SHARED].priors.clear();
    }
    let expert = OneExpert::posterior(environment, demonstrations, &recipe)?.target;
    Ok(LogPosterior::new(SeveralTypes::new(&expert, roster), blocks, settings.seed))
}

fn ranking(posterior: &Posterior, settings: &Settings) -> Ascent {
    let ascent = settings.options().ascent(&posterior.target.hints());
    let max_iterations = ascent.max_iterations.min(RANKING_ITERATIONS);
    let tolerance = if ascent.kinked { 100.0 } else { 1.0 } * RANKING_TOLERANCE;
    Ascent { tolerance, max_iterations, stage: "trying starts", ..ascent }
}

fn best_start(
    posterior: &Posterior,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Optimum, Error> {
    let (target, ascent) = (&posterior.target, ranking(posterior, settings));
    let (hints, types) = (target.hints(), target.experts.len());

    let count = settings.starts.unwrap_or(match target.cost() {
        ..CHEAP if posterior.layout.free() <= hints.dense_limit => STARTS_PER_TYPE * (types - 1),
        ..DEAR => STARTS_PER_TYPE,
        _ => STARTS_PER_TYPE / 2,
    });
    let climb = |number: usize| {
        let mut posterior = posterior.clone();
        let centre = posterior.layout.coordinates(&posterior.layout.start());
        let shift = scatter(&posterior, &centre, settings.seed, number);
        // Without a discount, types that are far apart may have no finite value.
        let lengths = [1.0, 0.3, 0.1, 0.01].into_iter().map(|length| {
            let mut x = centre.clone();
            add_multiple(&mut x, length, &shift);
            Error::if_feasible(ascend(&mut posterior, x, &ascent, monitor))
        });
        lengths.filter_map(Result::transpose).next().transpose()
    };
    let climbs: Result<Vec<_>, Error> = match hints.is_light {
        true => (0..count).into_par_iter().map(climb).collect(),
        false => (0..count).map(climb).collect(),
    };
    let climbs = climbs?
        .into_iter()
        .flatten()
        .inspect(|end| tracing::debug!(end.value, iterations = end.iterations(), "climbed"));
    let rank = |end: &Optimum| if end.stop == Stop::Cancelled { f64::MAX } else { end.value };
    climbs.max_by(|a, b| rank(a).total_cmp(&rank(b))).ok_or(Error::NoFiniteValue)
}

/// How one start moves the types' own coordinates from `centre`: to all sides, and none nowhere.
fn scatter(posterior: &Posterior, centre: &[f64], seed: u64, number: usize) -> Vec<f64> {
    let (layout, own) = (&posterior.layout, &posterior.target.roster.own);
    let (mut rng, mut shift) = (random_stream(seed, number as u64), vec![0.0; centre.len()]);
    let distance = DISTANCES[number % DISTANCES.len()];
    let kinds: [Vec<usize>; 3] = [
        own.iter().filter_map(|own| own.weights).collect(),
        own.iter().filter_map(|own| own.temperature).collect(),
        own.iter().filter_map(|own| own.discount).collect(),
    ];
    for blocks in kinds.iter().filter(|blocks| !blocks.is_empty()) {
        let first = &layout.blocks()[blocks[0]];
        for index in 0..first.start.len() {
            let mut noise: Vec<f64> = own.iter().map(|_| rng.sample(StandardNormal)).collect();
            let mean = noise.iter().sum::<f64>() / noise.len() as f64;
            noise.iter_mut().for_each(|noise| *noise -= mean);
            let size = (dot(&noise, &noise) / noise.len() as f64).sqrt();
            for (&block, noise) in blocks.iter().zip(noise) {
                let at = layout.range(block).start + index;
                let noise = distance * noise / size;
                shift[at] = match (&first.transform, spread(first)) {
                    (Transform::Linear { .. }, Some(sd)) => 0.5 * noise * sd.max(1.0),
                    (Transform::Linear { .. }, None) => 0.5 * noise * (1.0 + centre[at].abs()),
                    (Transform::Logistic { .. }, _) => {
                        noise + centre[at].clamp(-WIDEST_LOGIT, WIDEST_LOGIT) - centre[at]
                    }
                    _ => noise,
                };
            }
        }
    }
    shift
}

/// Chooses the spreads, and climbs under them, in turn.
fn with_spreads(
    posterior: &mut Posterior,
    mut best: Optimum,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Optimum, Error> {
    let ascent = Ascent { stage: "choosing the prior", ..ranking(posterior, settings) };
    for _ in 0..SPREAD_ROUNDS {
        let mut seen = posterior.clone();
        seen.target.held = Some(seen.target.weigh(&seen.layout.values(&best.x))?.0);
        let x = choose_spread(&mut seen, best.x, monitor)?.x;
        posterior.layout = seen.layout;
        best = ascend(posterior, x, &ascent, monitor)?;
        if best.stop == Stop::Cancelled {
            break;
        }
    }
    Ok(best)
}
