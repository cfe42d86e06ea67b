//! Finding the best of several maxima.
//!
//! Under the max backup, each greedy policy gives the objective a smooth piece, and neighbouring
//! pieces can each hold a maximum. The search climbs from the MDCE estimate and from the plain
//! start, then from pairs of points scattered about the best so far, and polishes the winner.

use irl_dense::Cholesky;
use irl_grad::{Ascent, Curvature, Error, Monitor, Objective, Status, Summit, ascend};
use mdp_core::{Backup, random_stream};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use crate::{DynamicsFit, Settings, posterior::Posterior, settings::has_blind_dynamics};

/// Enough to tell maxima apart.
const RANKING_TOLERANCE: f64 = 1e-2;
/// On a ridge, each further digit costs many steps.
const KINKED_TOLERANCE: f64 = 1e-4;
/// How far starts are scattered, in posterior standard deviations, and at most in any coordinate.
const SCATTER: f64 = 2.0;
const WIDEST_SCATTER: f64 = 3.0;

/// How many starts to try. A large model has many small kinks, which add up to a smooth objective.
pub(crate) fn start_count(posterior: &Posterior, settings: &Settings) -> usize {
    let environment = posterior.layout.environment;
    let is_smooth = settings.expert.backup == Backup::Soft
        && settings.dynamics != DynamicsFit::OwnBeliefs
        && posterior.layout.policy.is_empty()
        && !has_blind_dynamics(environment, posterior.demonstrations);
    settings.starts.unwrap_or(match environment.mdp.states() {
        _ if is_smooth => 1,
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

/// Climbs from `starts`, best guess first, and then from points near the winner.
pub(crate) fn search(
    posterior: &mut Posterior,
    mut starts: Vec<Vec<f64>>,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Summit, Error> {
    let (count, ascent) = (start_count(posterior, settings), final_ascent(settings));
    if count == 1 {
        return ascend(posterior, starts.swap_remove(0), &ascent, monitor);
    }
    let rough = Ascent { tolerance: RANKING_TOLERANCE, stage: "trying starts", ..ascent };
    let (mut best, mut tried) = (None::<Summit>, 0);
    while tried < count && !starts.is_empty() {
        starts.truncate(count - tried);
        tried += starts.len();
        let climb = |start| {
            let mut posterior = posterior.clone();
            ascend(&mut posterior, start, &rough, monitor).map(|summit| (summit, posterior))
        };
        for outcome in starts.into_par_iter().map(climb).collect::<Vec<_>>() {
            match outcome {
                Err(error) if error.is_infeasible() => {}
                Err(error) => return Err(error),
                Ok((summit, _)) if summit.status == Status::Cancelled => return Ok(summit),
                Ok((summit, warm)) => {
                    tracing::debug!(
                        summit.value,
                        iterations = summit.trace.len() - 1,
                        "start climbed"
                    );
                    if best.as_ref().is_none_or(|best| summit.value > best.value) {
                        (best, *posterior) = (Some(summit), warm);
                    }
                }
            }
        }
        let centre = &best.as_ref().ok_or(Error::NoFiniteValue)?.x;
        starts = if tried < count {
            scatter(posterior, centre, settings.seed, tried as u64)?
        } else {
            Vec::new()
        };
    }
    let Summit { x, mut trace, .. } = best.ok_or(Error::NoFiniteValue)?;
    posterior.expect_gain(0.0);
    let max_iterations = ascent.max_iterations.saturating_sub(trace.len() - 1);
    let summit = ascend(posterior, x, &Ascent { max_iterations, ..ascent }, monitor)?;
    trace.pop();
    Ok(Summit { trace: [trace, summit.trace].concat(), ..summit })
}

/// Two points on opposite sides of `centre`, or none if the curvature is too large to factorise.
fn scatter(
    posterior: &mut Posterior,
    centre: &[f64],
    seed: u64,
    stream: u64,
) -> Result<Vec<Vec<f64>>, Error> {
    let Curvature::Dense(mut curvature) = posterior.curvature(centre)? else {
        return Ok(Vec::new());
    };
    (0..centre.len()).for_each(|i| curvature[(i, i)] += (SCATTER / WIDEST_SCATTER).powi(2));
    let Some(factor) = Cholesky::new(curvature.as_ref()) else { return Ok(Vec::new()) };
    let mut rng = random_stream(seed, stream);
    let noise: Vec<f64> = centre.iter().map(|_| rng.sample(StandardNormal)).collect();
    let shift = factor.solve_upper(irl_dense::rows(&noise, 1));
    let point = |sign: f64| {
        centre.iter().enumerate().map(|(i, x)| x + sign * SCATTER * shift[(i, 0)]).collect()
    };
    Ok(vec![point(1.0), point(-1.0)])
}
