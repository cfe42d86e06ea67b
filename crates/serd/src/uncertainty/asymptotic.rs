//! Large-sample covariances, and intervals by the delta method.
//!
//! ```text
//! covariance = B^-1 S B^-T
//! information     B = S = the Fisher matrix + the prior's curvature
//! outer product   the same, with the sum over steps of score score' for the Fisher matrix
//! sandwich        S sums the scores of each episode before taking their outer product
//! ```
//!
//! When the dynamics `e` are counted first, the choices play no part in their equation, but their
//! error still moves the other estimates `w` (Murphy and Topel):
//!
//! ```text
//! B = | choices(w, w)  choices(w, e)     |      S = | choices(w, w)  0                 |
//!     | 0              transitions(e, e) |          | 0              transitions(e, e) |
//! ```

use irl_dense::{Cholesky, Matrix, product};
use irl_grad::{Information, Parameters};
use statrs::distribution::{ContinuousCDF, Normal};

use super::{COVERAGE, Interval, Uncertainty};
use crate::{DynamicsFit, Errors, Prior, Settings, layout::Quantity, posterior::Posterior};

/// Keeps a direction that nothing informs invertible, with an enormous variance.
const RIDGE: f64 = 1e-11;
/// Scores are multiplied out this many at a time.
const BATCH: usize = 2048;

/// The uncertainty at a maximum. The posterior's layout must include the energies.
pub(crate) fn uncertainty(
    posterior: &Posterior,
    settings: &Settings,
    at: &Parameters,
    information: &Information,
) -> Option<Uncertainty> {
    let covariance = covariance(posterior, settings, at, information)?;
    let z = Normal::standard().inverse_cdf(0.5 + COVERAGE / 2.0);
    // Without a prior, nothing pins the level of a reward per row.
    let has_level = posterior.layout.environment.features.table().is_some()
        || settings.prior == Prior::Default
        || !settings.fixed.is_empty();
    Some(Uncertainty::collect(at, |quantity| {
        let slopes = posterior.layout.slopes(quantity, at);
        let terms =
            slopes.iter().flat_map(|&(i, a)| slopes.iter().map(move |&(j, b)| (i, j, a * b)));
        let variance =
            terms.map(|(i, j, weight)| weight * covariance[(i, j)]).reduce(|a, b| a + b)?;
        let (estimate, std_error) = (quantity.of(at), variance.max(0.0).sqrt());
        let (low, high) = match quantity {
            Quantity::Weight(_) if !has_level => return None,
            Quantity::Weight(_) | Quantity::Policy(_) => {
                (estimate - z * std_error, estimate + z * std_error)
            }
            Quantity::Temperature => (
                estimate / (z * std_error / estimate).exp(),
                estimate * (z * std_error / estimate).exp(),
            ),
            Quantity::Believed(outcome) | Quantity::Real(outcome) => {
                let outcomes = posterior.layout.slopes(Quantity::Real(outcome), at).len();
                wilson(estimate, std_error, z, settings.prior.pseudo_count(), outcomes)
            }
        };
        Some(Interval {
            std_error: std_error.min(
                if matches!(quantity, Quantity::Believed(_) | Quantity::Real(_)) {
                    0.5
                } else {
                    f64::INFINITY
                },
            ),
            low,
            high,
        })
    }))
}

/// Wilson's interval, at the number of trials that has this standard error. It stays within 0 and 1.
///
/// The prior's pseudo-counts are taken out first. Wilson's rule draws towards the middle as they do,
/// and both together leave small probabilities uncovered where a model was seldom seen.
fn wilson(p: f64, std_error: f64, z: f64, pseudo_count: f64, outcomes: usize) -> (f64, f64) {
    let with_prior = p * (1.0 - p) / (std_error * std_error);
    if !with_prior.is_finite() {
        return (p, p);
    }
    let trials = (with_prior - pseudo_count * outcomes as f64).max(f64::MIN_POSITIVE);
    let hits = (p * with_prior - pseudo_count).clamp(0.0, trials);
    let half_width = z * (hits * (1.0 - hits / trials) + z * z / 4.0).sqrt();
    let end =
        |sign: f64| ((hits + z * z / 2.0 + sign * half_width) / (trials + z * z)).clamp(0.0, 1.0);
    (end(-1.0).min(p), end(1.0).max(p))
}

fn covariance(
    posterior: &Posterior,
    settings: &Settings,
    at: &Parameters,
    information: &Information,
) -> Option<Matrix> {
    let (width, demonstrations) = (posterior.layout.len(), posterior.demonstrations);
    // The coordinates whose equations include the choices.
    let chosen = if settings.dynamics == DynamicsFit::CountedFirst {
        posterior.layout.energies.start
    } else {
        width
    };
    let score = |step: usize, index: usize| {
        let choice =
            if index < chosen { information.choice_scores[step * width + index] } else { 0.0 };
        choice + information.transition_scores[step * width + index]
    };
    let prior = posterior.prior.curvature(&posterior.layout, at);
    let with_prior = |mut matrix: Matrix| {
        irl_dense::add(&mut matrix, prior.as_ref());
        (0..width).for_each(|i| matrix[(i, i)] += RIDGE + 1e-13 * matrix[(i, i)]);
        matrix
    };
    let mut fisher = match settings.errors {
        Errors::OuterProduct => {
            let steps = demonstrations.step_counts().iter().enumerate();
            outer_product(
                width,
                steps.map(|(step, count)| {
                    (0..width).map(|index| count.sqrt() * score(step, index)).collect()
                }),
            )
        }
        _ => Matrix::from_fn(width, width, |i, j| {
            information.transitions[(i, j)]
                + if i.max(j) < chosen { information.choices[(i, j)] } else { 0.0 }
        }),
    };
    fisher.get_mut(..chosen, chosen..).fill(0.0);
    fisher.get_mut(chosen.., ..chosen).fill(0.0);
    let fisher = with_prior(fisher);
    let mut influence = Cholesky::new(fisher.as_ref())?.inverse();
    if chosen == width && settings.errors != Errors::Sandwich {
        return Some(influence);
    }
    let carried =
        product(influence.get(..chosen, ..chosen), information.choices.get(..chosen, chosen..));
    let carried = product(carried.as_ref(), influence.get(chosen.., chosen..));
    influence.get_mut(..chosen, chosen..).copy_from(Matrix::from_fn(
        chosen,
        width - chosen,
        |i, j| -carried[(i, j)],
    ));

    let scatter = match settings.errors {
        Errors::Sandwich => {
            let total = |steps: &[u32]| {
                (0..width)
                    .map(|index| steps.iter().map(|&step| score(step as usize, index)).sum())
                    .collect()
            };
            with_prior(outer_product(width, demonstrations.episodes()?.map(total)))
        }
        _ => fisher,
    };
    Some(product(product(influence.as_ref(), scatter.as_ref()).as_ref(), influence.transpose()))
}

/// `sum of score score'`.
fn outer_product(width: usize, scores: impl Iterator<Item = Vec<f64>>) -> Matrix {
    let (mut sum, mut scores) = (Matrix::zeros(width, width), scores.peekable());
    while scores.peek().is_some() {
        let batch: Vec<f64> = scores.by_ref().take(BATCH).flatten().collect();
        irl_dense::add(&mut sum, irl_dense::gram(irl_dense::rows(&batch, width)).as_ref());
    }
    sum
}
