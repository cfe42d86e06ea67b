//! Climbing from several starts.
//!
//! Each climb pauses near a maximum, and the highest is polished. The others go on only while they
//! aim elsewhere. So do pairs of points scattered about the best so far, until a whole pair comes
//! back to it.

use irl_dense::{Cholesky, Matrix, apply, dot};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::{
    Ascent, LogPosterior, Monitor, Objective, Optimum, Options, Stop, Target, TargetError,
    ascent::{Aim, ascend_until},
    random_stream,
    search::{FIRST_GAIN, RANKING_TOLERANCE, resume},
};

/// Two climbs that end this close, in nats, have found the same maximum.
const SAME_MAXIMUM: f64 = 5e-4;
/// A climb is near its maximum once it promises less than this, in nats.
const NEAR: f64 = 0.5;
/// It aims at a known maximum if the curvature there puts its aim less than this far below.
const ON_COURSE: f64 = 0.05;
/// How far starts are scattered, in posterior standard deviations, and at most in any coordinate.
const SCATTER: f64 = 2.0;
const WIDEST_SCATTER: f64 = 3.0;

/// How far a climb has come.
struct Climbed {
    optimum: Optimum,
    /// Where it was heading, if it has only paused.
    aim: Option<Aim>,
}

/// The highest maximum so far.
struct Incumbent {
    optimum: Optimum,
    /// The whole curvature near it, if there is one, with some bend where the data give none.
    curvature: Option<Matrix>,
}

impl Incumbent {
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
pub(crate) fn compare<T: Target>(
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
    let mut best = Incumbent::polish(posterior, leader, options, monitor)?;
    first.retain(|other| other.aim.as_ref().is_some_and(|aim| !best.attracts(aim)));
    let (mut others, mut are_scattered) =
        (Vec::from_iter(first.into_iter().map(|one| one.optimum)), false);
    while best.optimum.stop != Stop::Cancelled {
        let (count_before, height) = (others.len(), best.optimum.value);
        let go_on = |posterior: &mut _, so_far| climb(posterior, so_far, &|aim| best.attracts(aim));
        let mut ends = feasible(posterior.for_each(others, go_on))?.0;
        let has_returned =
            |end: &&Climbed| end.aim.is_some() || (end.optimum.value - height).abs() < SAME_MAXIMUM;
        let all_returned =
            are_scattered && ends.iter().filter(has_returned).count() == count_before;
        match take_highest(&mut ends) {
            Some(rival) if rival.stop == Stop::Cancelled => return Ok(rival),
            Some(rival) if rival.value > height + SAME_MAXIMUM => {
                best = Incumbent::polish(posterior, rival, options, monitor)?;
            }
            _ => {}
        }
        let is_settled = tried == count || all_returned && options.starts.is_none();
        let Some(pair) = best.scatter(posterior.seed, tried as u64).filter(|_| !is_settled) else {
            break;
        };
        others = pair.into_iter().take(count - tried).map(Optimum::start).collect();
        (tried, are_scattered) = (tried + others.len(), true);
    }
    Ok(best.optimum)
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
