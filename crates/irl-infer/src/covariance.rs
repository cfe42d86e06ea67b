//! Large-sample covariances of the coordinates.
//!
//! ```text
//! covariance = B^-1 S B^-T
//! information     B = S = the Fisher matrix + the prior's curvature
//! outer product   the same, with the sum over observations of score score' for the Fisher matrix
//! sandwich        B has minus the Hessian for the Fisher matrix, and S sums the scores of each of
//!                 the G episodes before taking their outer product, times G / (G - 1)
//! ```
//!
//! The main likelihood plays no part in the equations of a first stage `e`, but the error of `e`
//! still moves the other estimates `w` (Murphy and Topel):
//!
//! ```text
//! B = | main(w, w)  main(w, e)      |      S = | main(w, w)  0               |
//!     | 0           auxiliary(e, e) |          | 0           auxiliary(e, e) |
//! ```

use irl_dense::{Cholesky, Matrix, add_multiple, product};

use crate::{Episode, Errors, Information, LogPosterior, Spread, Target, TargetError, Values};

/// Keeps a direction that nothing informs invertible, with an enormous variance.
const RIDGE: f64 = 1e-11;
/// Scores are multiplied out this many at a time.
const BATCH: usize = 2048;
/// The differences that give the Hessian, in standard errors, and at most in any coordinate. Across
/// kinks they must be long enough to average over those that a new sample would meet.
const SMOOTH_STEP: (f64, f64) = (0.01, 0.1);
const KINKED_STEP: (f64, f64) = (1.0, 1.0);

/// The covariance at a maximum, from the information on every coordinate.
pub(crate) fn asymptotic<T: Target>(
    posterior: &mut LogPosterior<T>,
    errors: Errors,
    at: &Values,
    information: &Information,
) -> Result<Option<Spread>, T::Error> {
    let (free, all) = (posterior.layout.free(), posterior.layout.all());
    let Information { main, auxiliary, .. } = information;
    let add_score = |sum: &mut [f64], (observation, weight): (usize, f64)| {
        add_multiple(sum, weight, &main.scores[observation * all..][..free]);
        if let Some(auxiliary) = auxiliary {
            add_multiple(sum, weight, &auxiliary.scores[observation * all..][..all]);
        }
    };
    let total_score = |observations: Vec<(usize, f64)>| {
        let mut sum = vec![0.0; all];
        observations.into_iter().for_each(|observation| add_score(&mut sum, observation));
        sum
    };
    let mut fisher = match errors {
        Errors::OuterProduct => {
            let counts = posterior.target.counts().iter().enumerate();
            outer_product(
                all,
                counts.map(|(index, count)| total_score(vec![(index, count.sqrt())])),
            )
        }
        _ => Matrix::from_fn(all, all, |i, j| {
            let own = if i.max(j) < free { main.fisher[(i, j)] } else { 0.0 };
            own + auxiliary.as_ref().map_or(0.0, |part| part.fisher[(i, j)])
        }),
    };
    fisher.get_mut(..free, free..).fill(0.0);
    fisher.get_mut(free.., ..free).fill(0.0);
    let prior = posterior.layout.prior_curvature(at, all, all).0;
    let with_prior = |mut matrix: Matrix| {
        irl_dense::add(&mut matrix, prior.as_ref());
        (0..all).for_each(|i| matrix[(i, i)] += RIDGE + 1e-13 * matrix[(i, i)]);
        matrix
    };
    let expected = with_prior(fisher);
    let mut slopes = expected.clone();
    slopes.get_mut(..free, free..).copy_from(main.fisher.get(..free, free..));
    if errors != Errors::Sandwich {
        let Some(influence) = invert(&slopes, free) else { return Ok(None) };
        let matrix = if free == all { influence } else { sandwich(&influence, &expected) };
        return Ok(Some(Spread::Covariance { matrix, episodes: None }));
    }

    let mut episodes = 0;
    let totals = posterior.target.episodes().map(|Episode { copies, mut observations }| {
        episodes += copies as usize;
        observations.iter_mut().for_each(|(_, weight)| *weight *= copies.sqrt());
        total_score(observations)
    });
    let scatter = outer_product(all, totals);
    let correction = episodes as f64 / (episodes as f64 - 1.0);
    let scatter = with_prior(Matrix::from_fn(all, all, |i, j| correction * scatter[(i, j)]));
    // At a kink or an edge the Hessian may not exist, and the Fisher matrix then stands in.
    let observed = observed(posterior, at, &expected, &slopes, &prior)?;
    let influence =
        observed.and_then(|slopes| invert(&slopes, free)).or_else(|| invert(&slopes, free));
    Ok(influence.map(|influence| Spread::Covariance {
        matrix: sandwich(&influence, &scatter),
        episodes: Some(episodes),
    }))
}

fn sandwich(bread: &Matrix, filling: &Matrix) -> Matrix {
    product(product(bread.as_ref(), filling.as_ref()).as_ref(), bread.transpose())
}

/// `B^-1`, where `B` is symmetric but for its upper right block, which starts at column `free`.
fn invert(b: &Matrix, free: usize) -> Option<Matrix> {
    // The factorisation reads the lower triangle alone, and so sees two separate blocks.
    let mut inverse = Cholesky::new(b.as_ref())?.inverse();
    let carried = product(inverse.get(..free, ..free), b.get(..free, free..));
    let carried = product(carried.as_ref(), inverse.get(free.., free..));
    let negated = Matrix::from_fn(free, b.nrows() - free, |i, j| -carried[(i, j)]);
    inverse.get_mut(..free, free..).copy_from(negated);
    Some(inverse)
}

/// `slopes`, with minus the Hessian in the rows of the free coordinates, by central differences of
/// the gradient along the axes of the `expected` curvature.
fn observed<T: Target>(
    posterior: &mut LogPosterior<T>,
    at: &Values,
    expected: &Matrix,
    slopes: &Matrix,
    prior: &Matrix,
) -> Result<Option<Matrix>, T::Error> {
    let (free, all) = (posterior.layout.free(), posterior.layout.all());
    let (step, longest) = if posterior.target.hints().kinked { KINKED_STEP } else { SMOOTH_STEP };
    let mut metric = expected.clone();
    (0..all).for_each(|i| metric[(i, i)] += (step / longest).powi(2));
    let Some(factor) = Cholesky::new(metric.as_ref()) else { return Ok(None) };
    let axes = factor.solve_upper(Matrix::identity(all, all).as_ref());
    let centre = posterior.layout.first_coordinates(at, all);
    let fall_along = |posterior: &mut LogPosterior<T>, axis: usize| {
        let mut fall = vec![0.0; free];
        for sign in [1.0, -1.0] {
            let mut x = centre.clone();
            add_multiple(&mut x, sign * step, axes.col_as_slice(axis));
            let moved = posterior.layout.values(&x);
            let gradient = posterior.target.gradient(&moved)?.1;
            add_multiple(
                &mut fall,
                -sign / (2.0 * step),
                &posterior.layout.pull_back(&moved, &gradient, free),
            );
        }
        Ok(fall)
    };
    let falls: Result<Vec<_>, T::Error> =
        posterior.for_each((0..all).collect(), fall_along).into_iter().collect();
    let Some(falls) = T::Error::if_feasible(falls)? else { return Ok(None) };
    let hessian = product(
        Matrix::from_fn(free, all, |i, j| falls[j][i]).as_ref(),
        factor.lower().transpose(),
    );

    // Where the data say almost nothing the differences are rounding, so they are faded out.
    let excess = Matrix::from_fn(free, all, |i, j| {
        let hessian =
            if j < free { hessian[(i, j)].midpoint(hessian[(j, i)]) } else { hessian[(i, j)] };
        hessian + prior[(i, j)] - slopes[(i, j)]
    });
    let fade = product(expected.as_ref(), factor.inverse().as_ref());
    let faded =
        product(product(fade.get(..free, ..free), excess.as_ref()).as_ref(), fade.transpose());
    Ok(Some(Matrix::from_fn(all, all, |i, j| {
        slopes[(i, j)] + if i < free { faded[(i, j)] } else { 0.0 }
    })))
}

/// `sum of score score'`.
fn outer_product(width: usize, scores: impl Iterator<Item = Vec<f64>>) -> Matrix {
    let (mut sum, mut scores) = (Matrix::zeros(width, width), scores.peekable());
    while width > 0 && scores.peek().is_some() {
        let batch: Vec<f64> = scores.by_ref().take(BATCH).flatten().collect();
        irl_dense::add(&mut sum, irl_dense::gram(irl_dense::rows(&batch, width)).as_ref());
    }
    sum
}
