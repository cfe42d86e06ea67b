//! Finding the best of several maxima.
//!
//! The search climbs roughly from the given starts, then from pairs of points scattered about the
//! best so far until a whole pair climbs back to it, and polishes the winner.
//!
//! A parameter can also be *dormant*: a distant prize changes no choice until it is large enough to
//! be worth the journey, so no gradient leads there. Such parameters are tried at several sizes.

use irl_dense::Cholesky;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::{
    Ascent, LogPosterior, Monitor, Objective, Optimum, Options, Role, Stop, Target, TargetError,
    Values, ascend, ascent::reach, random_stream,
};

/// Enough to tell maxima apart.
const RANKING_TOLERANCE: f64 = 1e-2;
/// Two climbs that end this close, in nats, have found the same maximum.
const SAME_MAXIMUM: f64 = 5e-4;
/// What the first step from a start is expected to gain.
const FIRST_GAIN: f64 = 0.1;
/// How far starts are scattered, in posterior standard deviations, and at most in any coordinate.
const SCATTER: f64 = 2.0;
const WIDEST_SCATTER: f64 = 3.0;
/// A parameter with less curvature than this may be dormant. At most so many are tried.
const DORMANT: f64 = 0.1;
const MOST_DORMANT: usize = 4;
/// The sizes to try, as multiples of the largest coordinate.
const PROBES: [f64; 4] = [0.7, 1.5, 3.0, 8.0];

/// The best maximum found from `starts`, of which the most promising comes first. Without any, the
/// blocks' own start is used.
pub fn search<T: Target>(
    posterior: &mut LogPosterior<T>,
    starts: &[Values],
    options: &Options,
    monitor: Monitor,
) -> Result<Optimum, T::Error> {
    let own_start = [posterior.layout.start()];
    let starts = if starts.is_empty() { &own_start } else { starts };
    let mut starts: Vec<_> = starts.iter().map(|at| posterior.layout.coordinates(at)).collect();
    let hints = posterior.target.hints();
    let (ascent, count) = (options.ascent(&hints), options.starts.unwrap_or(hints.starts));
    let optimum = match count {
        ..=1 => ascend(posterior, starts.swap_remove(0), &ascent, monitor)?,
        _ => compare(posterior, starts, count, options, monitor)?,
    };
    if optimum.stop == Stop::Cancelled {
        return Ok(optimum);
    }
    match probe_dormant(posterior, &optimum)?.or((count > 1).then(|| optimum.x.clone())) {
        Some(x) => resume(posterior, optimum, x, options, monitor),
        None => Ok(optimum),
    }
}

/// Climbs on from `x`, with the iterations that `so_far` has left.
pub(crate) fn resume<T: Target>(
    posterior: &mut LogPosterior<T>,
    so_far: Optimum,
    x: Vec<f64>,
    options: &Options,
    monitor: Monitor,
) -> Result<Optimum, T::Error> {
    let max_iterations = options.max_iterations.saturating_sub(so_far.iterations());
    let ascent = Ascent { max_iterations, ..options.ascent(&posterior.target.hints()) };
    posterior.expect_gain(0.0);
    Ok(so_far.followed_by(ascend(posterior, x, &ascent, monitor)?))
}

/// A better point than `optimum` that differs from it in dormant parameters, if there is one.
fn probe_dormant<T: Target>(
    posterior: &mut LogPosterior<T>,
    optimum: &Optimum,
) -> Result<Option<Vec<f64>>, T::Error> {
    let (Some(curvature), layout) = (&posterior.last_curvature, &posterior.layout) else {
        return Ok(None);
    };
    let linear = (0..layout.count_up_to(Role::Interest)).filter(|&at| layout.is_linear(at));
    let largest = reach(&linear.clone().map(|at| optimum.x[at]).collect::<Vec<_>>()).max(1.0);
    let dormant: Vec<usize> =
        linear.filter(|&at| curvature[(at, at)] < DORMANT).take(MOST_DORMANT).collect();
    let (mut best, mut to_beat) = (None, optimum.value + RANKING_TOLERANCE);
    for index in dormant {
        let from: &Vec<f64> = best.as_ref().unwrap_or(&optimum.x);
        let try_sizes = |posterior: &mut LogPosterior<T>, sign: f64| {
            let (mut x, mut tried) = (from.clone(), Vec::new());
            posterior.expect_gain(1.0);
            for size in PROBES {
                x[index] = from[index] + sign * size * largest;
                let Some(value) = TargetError::if_feasible(posterior.value(&x))? else { break };
                tried.push((value, x.clone()));
            }
            Ok(tried)
        };
        let tried: Result<Vec<_>, T::Error> =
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
fn compare<T: Target>(
    posterior: &mut LogPosterior<T>,
    mut starts: Vec<Vec<f64>>,
    count: usize,
    options: &Options,
    monitor: Monitor,
) -> Result<Optimum, T::Error> {
    let ascent = options.ascent(&posterior.target.hints());
    let rough = Ascent { tolerance: RANKING_TOLERANCE, stage: "trying starts", ..ascent };
    let climb = |posterior: &mut LogPosterior<T>, start| {
        posterior.expect_gain(FIRST_GAIN);
        Ok((ascend(posterior, start, &rough, monitor)?, posterior.last_curvature.take()))
    };
    let (mut best, mut best_curvature, mut failure) = (None::<Optimum>, None, None::<T::Error>);
    let mut tried = 0;
    while !starts.is_empty() {
        starts.truncate(count - tried);
        tried += starts.len();
        let (to_return_to, mut all_returned) = (best.as_ref().map(|best| best.value), true);
        for outcome in posterior.for_each(starts, climb) {
            let reached = outcome.as_ref().ok().map(|(optimum, _)| optimum.value);
            all_returned &=
                reached.zip(to_return_to).is_some_and(|(a, b)| (a - b).abs() < SAME_MAXIMUM);
            match outcome {
                Err(error) if T::Error::is_infeasible(&error) => failure = Some(error),
                Err(error) => return Err(error),
                Ok((optimum, _)) if optimum.stop == Stop::Cancelled => return Ok(optimum),
                Ok((optimum, curvature)) => {
                    tracing::debug!(optimum.value, iterations = optimum.iterations(), "climbed");
                    if best.as_ref().is_none_or(|best| optimum.value > best.value) {
                        (best, best_curvature) = (Some(optimum), curvature);
                    }
                }
            }
        }
        posterior.last_curvature.clone_from(&best_curvature);
        let is_settled = tried == count || all_returned && options.starts.is_none();
        let centre = best.as_ref().filter(|_| !is_settled);
        starts =
            centre.and_then(|best| scatter(posterior, &best.x, tried as u64)).unwrap_or_default();
    }
    best.ok_or_else(|| failure.unwrap_or_else(T::Error::not_finite))
}

/// Two points on opposite sides of `centre`, if there is a whole curvature to say how far.
fn scatter<T>(posterior: &LogPosterior<T>, centre: &[f64], stream: u64) -> Option<Vec<Vec<f64>>> {
    let mut curvature =
        posterior.last_curvature.clone().filter(|all| all.nrows() == centre.len())?;
    (0..centre.len()).for_each(|i| curvature[(i, i)] += (SCATTER / WIDEST_SCATTER).powi(2));
    let mut rng = random_stream(posterior.seed, stream);
    let noise: Vec<f64> = centre.iter().map(|_| rng.sample(StandardNormal)).collect();
    let shift = Cholesky::new(curvature.as_ref())?.solve_upper(irl_dense::rows(&noise, 1));
    let point = |sign: f64| {
        centre.iter().enumerate().map(|(i, x)| x + sign * SCATTER * shift[(i, 0)]).collect()
    };
    Some(vec![point(1.0), point(-1.0)])
}
