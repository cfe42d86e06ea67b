//! Finding the best of several maxima.
//!
//! Under the max backup, each greedy policy gives the objective a smooth piece, and neighbouring
//! pieces can each hold a maximum. The search climbs from the MDCE estimate and from the plain
//! start, then from pairs of points scattered about the best so far until a whole pair climbs back
//! to it, and polishes the winner.
//!
//! Under either backup, a weight can be *dormant*: a distant prize changes no choice until it is
//! large enough to be worth the journey, so no gradient leads there. Such weights are tried at
//! several sizes.

use irl_dense::Cholesky;
use irl_grad::{Ascent, Error, Monitor, Objective, Status, Summit, ascend};
use mdp_core::{Backup, random_stream};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::{DynamicsFit, Settings, posterior::Posterior};

/// Enough to tell maxima apart.
const RANKING_TOLERANCE: f64 = 1e-2;
/// Two climbs that end this close, in nats, have found the same maximum.
const SAME_MAXIMUM: f64 = 5e-4;
/// What the first step from a start is expected to gain.
const FIRST_GAIN: f64 = 0.1;
/// On a ridge, each further digit costs many steps.
const KINKED_TOLERANCE: f64 = 1e-4;
/// How far starts are scattered, in posterior standard deviations, and at most in any coordinate.
const SCATTER: f64 = 2.0;
const WIDEST_SCATTER: f64 = 3.0;
/// A weight with less curvature than this may be dormant. At most so many are tried.
const DORMANT: f64 = 0.1;
const MOST_DORMANT: usize = 4;
/// The sizes to try, as multiples of the largest weight.
const AWAKENINGS: [f64; 4] = [0.7, 1.5, 3.0, 8.0];

/// How many starts to try. A large model has many small kinks, which add up to a smooth objective.
pub(crate) fn start_count(posterior: &Posterior, settings: &Settings) -> usize {
    let environment = posterior.layout.environment;
    let is_smooth = settings.expert.backup == Backup::Soft
        && settings.dynamics != DynamicsFit::OwnBeliefs
        && posterior.layout.policy.is_empty()
        && !environment.has_blind_dynamics(posterior.demonstrations);
    settings.starts.unwrap_or(match environment.mdp.states() {
        _ if is_smooth || !posterior.can_be_copied() => 1,
        ..2_000 => 6,
        _ => 2,
    })
}

/// The stopping rule of a finished fit.
pub(crate) fn final_ascent(settings: &Settings) -> Ascent {
    let (smooth, kinked) = (Ascent::default(), settings.expert.backup == Backup::Max);
    let tolerance = if kinked { KINKED_TOLERANCE } else { smooth.tolerance };
    Ascent { tolerance, kinked, max_iterations: settings.max_iterations, ..smooth }
}

/// The best maximum found from `starts`, of which the most promising comes first.
pub(crate) fn search(
    posterior: &mut Posterior,
    starts: Vec<Vec<f64>>,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Summit, Error> {
    let ascent = final_ascent(settings);
    let is_single = start_count(posterior, settings) == 1;
    let mut summit = match is_single {
        true => ascend(posterior, starts[0].clone(), &ascent, monitor)?,
        false => compare(posterior, starts, settings, monitor)?,
    };
    if summit.status == Status::Cancelled {
        return Ok(summit);
    }
    let Some(x) = awaken(posterior, &summit)?.or((!is_single).then_some(summit.x.clone())) else {
        return Ok(summit);
    };
    posterior.expect_gain(0.0);
    let max_iterations = ascent.max_iterations.saturating_sub(summit.trace.len() - 1);
    let last = ascend(posterior, x, &Ascent { max_iterations, ..ascent }, monitor)?;
    summit.trace.pop();
    Ok(Summit { trace: [summit.trace, last.trace].concat(), ..last })
}

/// A better point than `summit` that differs from it in dormant weights, if there is one.
fn awaken(posterior: &mut Posterior, summit: &Summit) -> Result<Option<Vec<f64>>, Error> {
    let Some(curvature) =
        posterior.last_curvature.clone().filter(|_| posterior.prior.spread.is_none())
    else {
        return Ok(None);
    };
    let weights = posterior.layout.weights.clone();
    let largest =
        summit.x[weights.clone()].iter().fold(1.0, |largest: f64, x| largest.max(x.abs()));
    let mut best = None;
    let mut to_beat = summit.value + RANKING_TOLERANCE;
    for index in weights.filter(|&index| curvature[(index, index)] < DORMANT).take(MOST_DORMANT) {
        let from: &Vec<f64> = best.as_ref().unwrap_or(&summit.x);
        let try_sizes =
            |posterior: &mut Posterior, sign: f64| -> Result<Vec<(f64, Vec<f64>)>, Error> {
                let (mut x, mut tried) = (from.clone(), Vec::new());
                posterior.expect_gain(1.0);
                for size in AWAKENINGS {
                    x[index] = from[index] + sign * size * largest;
                    match posterior.value(&x) {
                        Err(error) if error.is_infeasible() => break,
                        value => tried.push((value?, x.clone())),
                    }
                }
                Ok(tried)
            };
        let tried: Result<Vec<_>, _> =
            posterior.for_each(vec![1.0, -1.0], try_sizes).into_iter().collect();
        for (value, x) in tried?.concat() {
            if value > to_beat {
                (to_beat, best) = (value, Some(x));
            }
        }
    }
    Ok(best)
}

/// Climbs roughly from `starts`, and then from points near the best so far.
fn compare(
    posterior: &mut Posterior,
    mut starts: Vec<Vec<f64>>,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Summit, Error> {
    let (count, ascent) = (start_count(posterior, settings), final_ascent(settings));
    let rough = Ascent { tolerance: RANKING_TOLERANCE, stage: "trying starts", ..ascent };
    let (mut best, mut best_curvature, mut tried) = (None::<Summit>, None, 0);
    while tried < count && !starts.is_empty() {
        starts.truncate(count - tried);
        tried += starts.len();
        let climb = |posterior: &mut Posterior, start| {
            posterior.expect_gain(FIRST_GAIN);
            Ok::<_, Error>((
                ascend(posterior, start, &rough, monitor)?,
                posterior.last_curvature.take(),
            ))
        };
        let outcomes = posterior.for_each(starts, climb);
        let has_returned = |outcome: &Result<(Summit, _), _>| match (outcome, &best) {
            (Ok((summit, _)), Some(best)) => (summit.value - best.value).abs() < SAME_MAXIMUM,
            _ => false,
        };
        let is_settled = settings.starts.is_none() && outcomes.iter().all(has_returned);
        for outcome in outcomes {
            match outcome {
                Err(error) if error.is_infeasible() => {}
                Err(error) => return Err(error),
                Ok((summit, _)) if summit.status == Status::Cancelled => return Ok(summit),
                Ok((summit, curvature)) => {
                    tracing::debug!(
                        summit.value,
                        iterations = summit.trace.len() - 1,
                        "start climbed"
                    );
                    if best.as_ref().is_none_or(|best| summit.value > best.value) {
                        (best, best_curvature) = (Some(summit), curvature);
                    }
                }
            }
        }
        posterior.last_curvature.clone_from(&best_curvature);
        let centre = &best.as_ref().ok_or(Error::NoFiniteValue)?.x;
        starts = if tried < count && !is_settled {
            scatter(posterior, centre, settings.seed, tried as u64)
        } else {
            Vec::new()
        };
    }
    best.ok_or(Error::NoFiniteValue)
}

/// Two points on opposite sides of `centre`, or none if the curvature is too large to factorise.
fn scatter(posterior: &Posterior, centre: &[f64], seed: u64, stream: u64) -> Vec<Vec<f64>> {
    let Some(mut curvature) = posterior.last_curvature.clone() else { return Vec::new() };
    (0..centre.len()).for_each(|i| curvature[(i, i)] += (SCATTER / WIDEST_SCATTER).powi(2));
    let Some(factor) = Cholesky::new(curvature.as_ref()) else { return Vec::new() };
    let mut rng = random_stream(seed, stream);
    let noise: Vec<f64> = centre.iter().map(|_| rng.sample(StandardNormal)).collect();
    let shift = factor.solve_upper(irl_dense::rows(&noise, 1));
    let point = |sign: f64| {
        centre.iter().enumerate().map(|(i, x)| x + sign * SCATTER * shift[(i, 0)]).collect()
    };
    vec![point(1.0), point(-1.0)]
}
