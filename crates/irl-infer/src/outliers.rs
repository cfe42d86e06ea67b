//! Maxima that an outlier hides.
//!
//! An outlier sets the unit of its coordinate. Once it has lost all its probability, the likelihood
//! is flat on that scale, and the parameter seems to run away or to have no effect. The ordinary
//! values may yet have a maximum on their own scale, so that is searched, on a ladder of sizes.

use crate::{
    Finding, LogPosterior, Role, Target, TargetError,
    identification::{Inspection, WEAK},
    prior::WEAK_SD,
    widening::MOST_WEAK,
};

/// With less slack than this, the ordinary tests reach far enough.
const LEAST_SLACK: f64 = 10.0;
/// The first size on the ordinary scale, and the ratio between sizes.
const FIRST_RUNG: f64 = 1e-3;
const RUNG: f64 = 4.0;
/// A fall of less than this many nats is none.
const NO_FALL: f64 = 1e-3;
/// A far maximum is followed away from a prior if it gains this many nats.
const CLEAR_GAIN: f64 = 0.5;

/// The best point on one side of a ladder.
struct Rung {
    x: f64,
    value: f64,
    /// Whether the likelihood falls again further out.
    is_finite: bool,
}

/// A better start than the inspection's, in new units, if outliers hid one.
pub(crate) fn look_past_outliers<T: Target>(
    posterior: &mut LogPosterior<T>,
    inspection: &mut Inspection,
) -> Result<Option<Vec<f64>>, T::Error> {
    let (Some(fisher), layout) = (&inspection.weak_fisher, &posterior.layout) else {
        return Ok(None);
    };
    let flat = (0..layout.count_up_to(Role::Interest)).filter(|&at| fisher[(at, at)] < WEAK);
    let suspects =
        flat.filter_map(|at| Some((at, layout.slack(at).filter(|&slack| slack > LEAST_SLACK)?)));
    let suspects: Vec<_> =
        suspects.filter(|&(at, _)| !layout.has_stated_prior(layout.locate(at))).collect();
    if suspects.len() > MOST_WEAK {
        return Ok(None);
    }
    let runaways = inspection.runaways(layout);
    let (mut x, mut has_jumped) = (inspection.optimum.x.clone(), false);
    for (at, slack) in suspects {
        let (here, parameter) = (posterior.log_likelihood(&x)?, posterior.layout.locate(at));
        let [up, down] =
            [1.0, -1.0].map(|sign| climb_ladder(posterior, &x, here, at, sign * slack));
        let (up, down) = (up?, down?);
        let is_finite = up.is_finite && down.is_finite;
        let best = if up.value > down.value { up } else { down };
        // The tail of a feature that peaks where no one went has such a maximum too, by chance.
        let is_faint = runaways.contains(&at) && posterior.layout.has_prior(parameter);
        if best.value > here + CLEAR_GAIN || is_finite && !is_faint {
            (x[at], has_jumped) = (best.x, true);
            posterior.layout.shrink(at, slack, &mut x);
        } else if is_finite {
            inspection.findings.retain(|finding| finding.undetermined() != [parameter]);
            inspection.findings.push(Finding::HeldByPrior(parameter));
        }
    }
    Ok(has_jumped.then_some(x))
}

/// Moves one coordinate of `from` ever further, in multiples of `scale`, until the likelihood falls.
fn climb_ladder<T: Target>(
    posterior: &mut LogPosterior<T>,
    from: &[f64],
    value: f64,
    at: usize,
    scale: f64,
) -> Result<Rung, T::Error> {
    let (mut x, mut best) = (from.to_vec(), Rung { x: from[at], value, is_finite: false });
    let mut size = FIRST_RUNG.max(RUNG * (from[at] / scale).abs());
    while !best.is_finite && size < RUNG * WEAK_SD {
        x[at] = size * scale;
        match T::Error::if_feasible(posterior.log_likelihood(&x))? {
            Some(value) if value > best.value => (best.x, best.value) = (x[at], value),
            value => best.is_finite = value.is_none_or(|value| value < best.value - NO_FALL),
        }
        size *= RUNG;
    }
    Ok(best)
}
