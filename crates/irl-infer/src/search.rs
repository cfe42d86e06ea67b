//! Finding the best of several maxima.
//!
//! The search climbs from one start, or [from several](crate::multistart).
//!
//! A parameter can also be *dormant*: a distant prize changes no choice until it is large enough to
//! be worth the journey, so no gradient leads there. Such parameters are tried at several sizes.

use crate::{
    Ascent, LogPosterior, Monitor, Objective, Optimum, Options, Role, Stop, Target, TargetError,
    Values, ascend, ascent::reach, multistart::compare,
};

/// Enough to tell maxima apart.
pub(crate) const RANKING_TOLERANCE: f64 = 1e-2;
/// What the first step from a start is expected to gain.
pub(crate) const FIRST_GAIN: f64 = 0.1;
/// The same for a climb that goes on from near a maximum.
const LAST_GAIN: f64 = 1e-4;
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
        ..=1 => {
            posterior.expect_gain(FIRST_GAIN);
            ascend(posterior, starts.swap_remove(0), &ascent, monitor)?
        }
        _ => compare(posterior, starts, count, options, monitor)?,
    };
    if optimum.stop == Stop::Cancelled {
        return Ok(optimum);
    }
    match probe_dormant(posterior, &optimum)? {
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
    posterior.expect_gain(LAST_GAIN);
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
