//! The observed information, which allows for the types being unseen.
//!
//! Write the information that there would be with seen types as `F = B B'`, and take axes `a` with
//! `B' a = I`. Central differences of the gradient along them give the share of it that is left:
//!
//! ```text
//! M = -a' Hessian a,    observed information = B M B'
//! ```
//!
//! `M` has eigenvalues from about 0 to 1 whatever the units. So its rounding can be told from zero,
//! and a direction that nothing informs stays exactly null. Each episode's scores are differences of
//! its own log-likelihood along the same axes.

use irl_dense::{Matrix, add_multiple, dot, eigen, product};
use irl_grad::Error;
use irl_infer::{Evidence, Information, Target, TargetError, Values};
use rayon::prelude::*;

use super::target::SeveralTypes;

/// The differences, in standard errors, and at most in any coordinate. Across kinks they must be
/// long enough to average over those that a new sample would meet.
const SMOOTH_STEP: (f64, f64) = (0.02, 0.02);
const KINKED_STEP: (f64, f64) = (1.0, 0.2);
/// An eigenvalue of `F`, in its correlation form, below which a direction is null.
const NULL: f64 = 1e-11;
/// Differences over fewer standard errors than this are rounding, and `F` stands in for them.
const SHORTEST: f64 = 1e-4;
/// A share of the information below this is none.
const NOTHING_LEFT: f64 = 1e-5;
/// The axes that one copy of the target goes through.
const BATCH: usize = 16;

/// The differences along one axis.
#[derive(Default)]
struct Difference {
    /// The fall in the slope along each direction. Empty if it could not be measured.
    fall: Vec<f64>,
    /// The slopes of each episode's choices and of its transitions, if they were asked for.
    scores: [Vec<f64>; 2],
}

pub(super) fn information(
    target: &SeveralTypes,
    at: &Values,
    directions: &[Values],
    complete: Information,
    with_scores: bool,
) -> Result<Information, Error> {
    let (fisher, count) = (complete.fisher(), directions.len());
    let sizes: Vec<f64> = (0..count).map(|i| fisher[(i, i)].max(1e-200).sqrt()).collect();
    let correlation = Matrix::from_fn(count, count, |i, j| fisher[(i, j)] / sizes[i] / sizes[j]);
    let (values, vectors) = eigen(correlation.as_ref()).ok_or(Error::Unsolved)?;
    let null = values.partition_point(|&value| value < NULL);
    let (rank, root) = (count - null, |axis: usize| values[null + axis].sqrt());
    let factor = Matrix::from_fn(count, rank, |i, j| vectors[(i, null + j)] * sizes[i] * root(j));
    let axes = Matrix::from_fn(count, rank, |i, j| vectors[(i, null + j)] / sizes[i] / root(j));

    let measure = |batch: &[usize]| -> Result<Vec<Difference>, Error> {
        let mut target = target.clone();
        target.expect_gain(0.0);
        target.experts.iter_mut().for_each(|expert| expert.planner.effort.dynamics_gradient = true);
        let along = |&axis: &usize| {
            let found =
                difference(&mut target, at, directions, axes.col_as_slice(axis), with_scores);
            Ok(Error::if_feasible(found)?.unwrap_or_default())
        };
        batch.iter().map(along).collect()
    };
    let batch = if target.hints().is_light { BATCH } else { rank.max(1) };
    let batches: Result<Vec<_>, Error> =
        Vec::from_iter(0..rank).par_chunks(batch).map(measure).collect();
    let differences: Vec<Difference> = batches?.into_iter().flatten().collect();

    let falls =
        Matrix::from_fn(count, rank, |i, j| differences[j].fall.get(i).copied().unwrap_or(0.0));
    let left = product(axes.transpose(), falls.as_ref());
    let left = Matrix::from_fn(rank, rank, |i, j| {
        match [i, j].map(|axis| differences[axis].fall.is_empty()) {
            [false, false] => left[(i, j)].midpoint(left[(j, i)]),
            _ => f64::from(i == j),
        }
    });
    let (shares, turns) = eigen(left.as_ref()).ok_or(Error::Unsolved)?;
    let kept = |axis: usize| if shares[axis] > NOTHING_LEFT { shares[axis].sqrt() } else { 0.0 };
    let half = product(
        factor.as_ref(),
        Matrix::from_fn(rank, rank, |i, j| turns[(i, j)] * kept(j)).as_ref(),
    );
    let observed = irl_dense::gram(half.transpose());

    let episodes = if with_scores { target.weights.len() } else { 0 };
    let scores = |part: usize| {
        let score = |axis: usize, episode: usize| {
            differences[axis].scores[part].get(episode).copied().unwrap_or(0.0)
        };
        let all = product(factor.as_ref(), Matrix::from_fn(rank, episodes, score).as_ref());
        (0..episodes).flat_map(|episode| all.col_as_slice(episode)).copied().collect()
    };
    let transitions =
        complete.auxiliary.map_or_else(|| Matrix::zeros(count, count), |part| part.fisher);
    let choices = Matrix::from_fn(count, count, |i, j| observed[(i, j)] - transitions[(i, j)]);
    Ok(Information {
        slopes: complete.slopes,
        main: Evidence { fisher: choices, scores: scores(0) },
        auxiliary: Some(Evidence { fisher: transitions, scores: scores(1) }),
    })
}

fn difference(
    target: &mut SeveralTypes,
    at: &Values,
    directions: &[Values],
    axis: &[f64],
    with_scores: bool,
) -> Result<Difference, Error> {
    let (step, longest) = if target.hints().kinked { KINKED_STEP } else { SMOOTH_STEP };
    let step = step.min(longest / axis.iter().fold(0.0, |most, shift| shift.abs().max(most)));
    if step < SHORTEST {
        return Ok(Difference::default());
    }
    let episodes = if with_scores { target.weights.len() } else { 0 };
    let mut sums =
        Difference { fall: vec![0.0; axis.len()], scores: [(); 2].map(|()| vec![0.0; episodes]) };
    for sign in [1.0, -1.0] {
        let (mut moved, scale) = (at.clone(), sign / (2.0 * step));
        for (direction, shift) in directions.iter().zip(axis) {
            moved
                .iter_mut()
                .zip(direction)
                .for_each(|(own, change)| add_multiple(own, sign * step * shift, change));
        }
        let (found, transitions) = target.weigh(&moved)?;
        let slopes = target.complete(&moved, &found)?.1;
        for (fall, direction) in sums.fall.iter_mut().zip(directions) {
            *fall -= scale * slopes.iter().zip(direction).map(|(a, b)| dot(a, b)).sum::<f64>();
        }
        add_multiple(&mut sums.scores[0], scale, &found.log_likelihoods);
        let all = target.experts[0].demonstrations.weighted_episodes().into_iter().flatten();
        for ((score, rows), weight) in sums.scores[1].iter_mut().zip(all).zip(&target.weights) {
            *score += scale * rows.map(|(step, own)| own / weight * transitions[step]).sum::<f64>();
        }
    }
    Ok(sums)
}
