//! Finding the best of several maxima.
//!
//! The search climbs from the given starts until each is near a maximum, and polishes the highest.
//! The others go on only while they aim elsewhere. So do pairs of points scattered about the best so
//! far, until a whole pair comes back to it.
//!
//! A parameter can also be *dormant*: a distant prize changes no choice until it is large enough to
//! be worth the journey, so no gradient leads there. Such parameters are tried at several sizes.

use irl_dense::{Cholesky, Matrix, apply, dot};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::{
    Ascent, LogPosterior, Monitor, Objective, Optimum, Options, Role, Stop, Target, TargetError,
    Values, ascend,
    ascent::{Aim, ascend_until, reach},
    random_stream,
};

/// Enough to tell maxima apart.
const RANKING_TOLERANCE: f64 = 1e-2;
/// Two climbs that end this close, in nats, have found the same maximum.
const SAME_MAXIMUM: f64 = 5e-4;
/// A climb is near its maximum once it promises less than this, in nats.
const NEAR: f64 = 0.5;
/// It aims at a known maximum if the curvature there puts its aim less than this far below.
const ON_COURSE: f64 = 0.05;
/// What the first step from a start is expected to gain.
const FIRST_GAIN: f64 = 0.1;
/// The same for a climb that goes on from near a maximum.
const LAST_GAIN: f64 = 1e-4;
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

/// How far a climb has come.
struct Climbed {
    optimum: Optimum,
    /// Where it was heading, if it has only paused.
    aim: Option<Aim>,
}

/// The highest maximum so far.
struct Summit {
    optimum: Optimum,
    /// The whole curvature near it, if there is one, with some bend where the data give none.
    curvature: Option<Matrix>,
}

impl Summit {
    fn polish<T: Target>(
        posterior: &mut LogPosterior<T>,
        rough: Optimum,
        options: &Options,
        monitor: Monitor,
    ) -> Result<Self, T::Error> {
        let x = rough.x.clone();
        let optimum = resume(posterior, rough, x, options, monitor)?;
        let count = optimum.x.len();
        let mut curvature = posterior.last_curvature.clone().filter(|all| all.nrows() == count);
        if let Some(curvature) = &mut curvature {
            (0..count).for_each(|i| curvature[(i, i)] += (SCATTER / WIDEST_SCATTER).powi(2));
        }
        Ok(Self { optimum, curvature })
    }

    fn attracts(&self, aim: &Aim) -> bool {
        let miss: Vec<f64> = aim.x.iter().zip(&self.optimum.x).map(|(aim, x)| aim - x).collect();
        let is_close = |bend: &Matrix| dot(&apply(bend.as_ref(), &miss), &miss) / 2.0 < ON_COURSE;
        aim.value <= self.optimum.value && self.curvature.as_ref().is_some_and(is_close)
    }

    /// Two points on opposite sides of it, if there is a curvature to say how far.
    fn scatter(&self, seed: u64, stream: u64) -> Option<Vec<Vec<f64>>> {
        let (centre, mut rng) = (&self.optimum.x, random_stream(seed, stream));
        let noise: Vec<f64> = centre.iter().map(|_| rng.sample(StandardNormal)).collect();
        let factor = Cholesky::new(self.curvature.as_ref()?.as_ref())?;
        let shift = factor.solve_upper(irl_dense::rows(&noise, 1));
        let point = |sign: f64| {
            centre.iter().enumerate().map(|(i, x)| x + sign * SCATTER * shift[(i, 0)]).collect()
        };
        Some(vec![point(1.0), point(-1.0)])
    }
}

/// The polished best of the climbs from `starts`, and then from points near the best so far.
fn compare<T: Target>(
    posterior: &mut LogPosterior<T>,
    mut starts: Vec<Vec<f64>>,
    count: usize,
    options: &Options,
    monitor: Monitor,
) -> Result<Optimum, T::Error> {
    let ascent = options.ascent(&posterior.target.hints());
    let climb = |posterior: &mut LogPosterior<T>, so_far: Optimum, until: &dyn Fn(&Aim) -> bool| {
        let max_iterations = ascent.max_iterations.saturating_sub(so_far.iterations());
        let rough = Ascent {
            tolerance: RANKING_TOLERANCE,
            stage: "trying starts",
            max_iterations,
            ..ascent
        };
        posterior.expect_gain(FIRST_GAIN);
        let (optimum, aim) = ascend_until(posterior, so_far.x.clone(), &rough, monitor, until)?;
        tracing::debug!(optimum.value, iterations = optimum.iterations(), "climbed");
        Ok(Climbed { optimum: so_far.followed_by(optimum), aim })
    };
    starts.truncate(count);
    let mut tried = starts.len();
    let first = posterior.for_each_keeping(
        starts,
        |posterior, x| climb(posterior, Optimum::start(x), &|aim| aim.promise < NEAR),
        |outcome| outcome.as_ref().map_or(f64::NEG_INFINITY, |end| end.optimum.value),
    );
    let (mut first, failure) = feasible(first)?;
    let Some(leader) = take_highest(&mut first) else {
        return Err(failure.unwrap_or_else(T::Error::not_finite));
    };
    if leader.stop == Stop::Cancelled {
        return Ok(leader);
    }
    let mut summit = Summit::polish(posterior, leader, options, monitor)?;
    first.retain(|other| other.aim.as_ref().is_some_and(|aim| !summit.attracts(aim)));
    let (mut others, mut are_scattered) =
        (Vec::from_iter(first.into_iter().map(|one| one.optimum)), false);
    while summit.optimum.stop != Stop::Cancelled {
        let (count_before, height) = (others.len(), summit.optimum.value);
        let go_on =
            |posterior: &mut _, so_far| climb(posterior, so_far, &|aim| summit.attracts(aim));
        let mut ends = feasible(posterior.for_each(others, go_on))?.0;
        let has_returned =
            |end: &&Climbed| end.aim.is_some() || (end.optimum.value - height).abs() < SAME_MAXIMUM;
        let all_returned =
            are_scattered && ends.iter().filter(has_returned).count() == count_before;
        match take_highest(&mut ends) {
            Some(rival) if rival.stop == Stop::Cancelled => return Ok(rival),
            Some(rival) if rival.value > height + SAME_MAXIMUM => {
                summit = Summit::polish(posterior, rival, options, monitor)?;
            }
            _ => {}
        }
        let is_settled = tried == count || all_returned && options.starts.is_none();
        let Some(pair) = summit.scatter(posterior.seed, tried as u64).filter(|_| !is_settled)
        else {
            break;
        };
        others = pair.into_iter().take(count - tried).map(Optimum::start).collect();
        (tried, are_scattered) = (tried + others.len(), true);
    }
    Ok(summit.optimum)
}

/// The climbs that had finite values, and why one of the others did not.
fn feasible<E: TargetError>(
    outcomes: Vec<Result<Climbed, E>>,
) -> Result<(Vec<Climbed>, Option<E>), E> {
    let (mut ends, mut failure) = (Vec::new(), None);
    for outcome in outcomes {
        match outcome {
            Err(error) if error.is_infeasible() => failure = Some(error),
            outcome => ends.push(outcome?),
        }
    }
    Ok((ends, failure))
}

/// Takes out a climb that was cancelled, or else the first of the highest.
fn take_highest(ends: &mut Vec<Climbed>) -> Option<Optimum> {
    let rank = |at: &usize| {
        let Optimum { stop, value, .. } = ends[*at].optimum;
        if stop == Stop::Cancelled { f64::INFINITY } else { value }
    };
    let highest = (0..ends.len()).rev().max_by(|a, b| rank(a).total_cmp(&rank(b)))?;
    Some(ends.remove(highest).optimum)
}
