//! A weak prior that gives way to the likelihood.
//!
//! No unit can be right beforehand: an outlier, an unvisited state or a polynomial makes a sensible
//! weight thousands of units large. So the prior's pull is measured at the maximum. With `g` its
//! gradient and `F` the curvature without it, no estimate is further from the likelihood's maximum
//! than this many standard errors:
//!
//! ```text
//! pull = sqrt(g' F^-1 g)
//! ```
//!
//! If that matters, the likelihood alone is climbed, and each value that has a finite maximum takes
//! its own size there as its unit. The prior's sd is then 30 times the estimate. Values that run
//! away keep their prior.

use crate::{
    Ascent, Errors, Finding, Layout, LogPosterior, Monitor, Optimum, Options, Role, Stop, Target,
    TargetError, ascend,
    identification::{Inspection, WEAK},
    prior::WEAK_SD,
    search::resume,
};

/// The pull, in standard errors, and the loss, in nats, that are left alone.
const HARMLESS_PULL: f64 = 0.14;
const HARMLESS_LOSS: f64 = 0.04;
/// With more weak directions than this, the likelihood has no clear maximum to follow.
const MOST_WEAK: usize = 16;
/// A wider prior can show a pull that the narrower one hid.
const MOST_ROUNDS: usize = 3;
const FREE_ASCENT: Ascent =
    Ascent { tolerance: 1e-4, max_iterations: 200, kinked: false, stage: "checking the prior" };

/// Widens the prior of any value that must already be far out for the target to be feasible.
pub(crate) fn admit_start(layout: &mut Layout) {
    let mut x = layout.coordinates(&layout.start());
    for coordinate in 0..layout.count_up_to(Role::Interest) {
        if x[coordinate].abs() > WEAK_SD && layout.may_rescale(coordinate) {
            layout.shrink(coordinate, &mut x);
        }
    }
}

/// Widens the weak priors and climbs on, until they no longer keep the estimates from the maximum.
pub(crate) fn follow_likelihood<T: Target>(
    posterior: &mut LogPosterior<T>,
    mut inspection: Inspection,
    options: &Options,
    monitor: Monitor,
) -> Result<Inspection, T::Error> {
    // What ran away without its prior too, and so is no reason for another round.
    let mut unbounded = Vec::new();
    for _ in 0..MOST_ROUNDS {
        let freed = &freeable(&posterior.layout, &inspection);
        if !inspection.may_climb_on()
            || !is_held_back(&posterior.layout, &inspection, freed, &unbounded)
        {
            break;
        }
        let x = inspection.optimum.x.clone();
        let free = match T::Error::if_feasible(climb_freely(posterior, x.clone(), freed, monitor))?
        {
            Some(free) if free.optimum.stop == Stop::Cancelled => return Ok(free),
            Some(free) => free,
            None => break,
        };
        let start = widen(posterior, &x, &free, freed)?;
        let optimum = resume(posterior, inspection.optimum, start, options, monitor)?;
        inspection = Inspection::new(posterior, optimum, options.errors)?;
        unbounded = free.findings;
        inspection.findings.retain(|finding| !unbounded.contains(finding));
        inspection.findings.extend(unbounded.iter().cloned());
    }
    Ok(inspection)
}

/// Whether the prior pulls on finite values, or costs much along what only seems to run away.
fn is_held_back(
    layout: &Layout,
    inspection: &Inspection,
    freed: &[usize],
    unbounded: &[Finding],
) -> bool {
    let is_new = |finding| !unbounded.contains(finding);
    let may_be_finite = inspection.has_turned || inspection.rise > HARMLESS_LOSS;
    !freed.is_empty()
        && (may_be_finite && inspection.findings.iter().any(is_new)
            || pull(layout, inspection, freed) > HARMLESS_PULL)
}

/// The coordinates whose weak prior may give way, in ascending order.
fn freeable(layout: &Layout, inspection: &Inspection) -> Vec<usize> {
    let mut weak = layout.weak_coordinates();
    weak.sort_unstable();
    if inspection.weak_directions > MOST_WEAK {
        let fisher = inspection.weak_fisher.as_ref();
        weak.retain(|&at| fisher.is_some_and(|fisher| fisher[(at, at)] < WEAK));
        weak.truncate(if weak.len() > MOST_WEAK { 0 } else { MOST_WEAK });
    }
    weak
}

fn pull(layout: &Layout, inspection: &Inspection, freed: &[usize]) -> f64 {
    let runaways = inspection.runaways(layout);
    let finite: Vec<usize> = freed.iter().copied().filter(|at| !runaways.contains(at)).collect();
    let mut gradient = vec![0.0; layout.free()];
    finite.iter().for_each(|&at| gradient[at] = inspection.optimum.x[at] / WEAK_SD.powi(2));
    inspection.squared_length(&layout.without_weak(&finite), &gradient).sqrt()
}

/// The maximum without the weak priors of the `freed` coordinates.
fn climb_freely<T: Target>(
    posterior: &LogPosterior<T>,
    x: Vec<f64>,
    freed: &[usize],
    monitor: Monitor,
) -> Result<Inspection, T::Error> {
    let free = &mut posterior.clone();
    free.layout = posterior.layout.without_weak(freed);
    let ascent = Ascent { kinked: free.target.hints().kinked, ..FREE_ASCENT };
    let optimum: Optimum = ascend(free, x, &ascent, monitor)?;
    Inspection::new(free, optimum, Errors::None)
}

/// Changes the units of what has a finite maximum, and returns the best start under the new prior.
fn widen<T: Target>(
    posterior: &mut LogPosterior<T>,
    held: &[f64],
    free: &Inspection,
    freed: &[usize],
) -> Result<Vec<f64>, T::Error> {
    let (runaways, held) = (free.runaways(&posterior.layout), posterior.layout.values(held));
    let mut far = free.optimum.x.clone();
    for &at in freed.iter().filter(|at| !runaways.contains(at)) {
        posterior.layout.shrink(at, &mut far);
    }
    let (held, mut mixed) = (posterior.layout.coordinates(&held), far.clone());
    runaways.iter().for_each(|&at| mixed[at] = held[at]);
    let mut best = (posterior.value(&far)?, far);
    for x in [mixed, held].into_iter().filter(|_| !runaways.is_empty()) {
        match T::Error::if_feasible(posterior.value(&x))? {
            Some(value) if value > best.0 => best = (value, x),
            _ => {}
        }
    }
    Ok(best.1)
}
