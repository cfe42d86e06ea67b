//! Parameters along which the likelihood never stops rising.
//!
//! A direction runs away if the likelihood is almost flat along it, does not fall on going much
//! further, and does fall on going back to zero.

use irl_dense::{Matrix, add_multiple, dot};

use super::{Inspection, WEAK};
use crate::{Finding, LogPosterior, Role, Target, TargetError, Transform, ascent::reach};

/// How much further to go: in multiples of a linear estimate, and in any other coordinate.
const FURTHER: f64 = 5.0;
const FURTHEST: f64 = 100.0;
const FAR: f64 = 10.0;
/// A fall of less than this many nats is none.
const NO_FALL: f64 = 1e-3;
const FALL: f64 = 1e-2;
/// An estimate below this many units has not run anywhere.
const SMALL: f64 = 0.5;
/// A coordinate takes part in a direction if it moves by this share of the longest move.
const MOVING_SHARE: f64 = 0.1;
/// The most coordinates that are tested one by one.
const MOST_SINGLES: usize = 8;
/// Without a Fisher matrix, the coordinates beyond this size are tested together.
const LARGE: f64 = 8.0;

/// Adds what runs away, or lies at a limit, to an inspection.
pub(super) fn examine<T: Target>(
    posterior: &mut LogPosterior<T>,
    inspection: &mut Inspection,
) -> Result<(), T::Error> {
    if inspection.information.is_some() && inspection.weak_fisher.is_none() {
        return Ok(());
    }
    let (x, fisher) = (&inspection.optimum.x, inspection.weak_fisher.as_ref());
    let (linear, bounded): (Vec<usize>, Vec<usize>) =
        (0..posterior.layout.count_up_to(Role::Interest))
            .partition(|&coordinate| posterior.layout.is_linear(coordinate));
    let (candidates, weak_directions) = candidates(x, &linear, fisher);
    inspection.weak_directions = weak_directions;

    let layout = posterior.layout.clone();
    let mut here = None;
    let mut rise = |direction: &[f64], length: f64| {
        let here = match here {
            Some(known) => known,
            None => *here.insert(posterior.log_likelihood(x)?),
        };
        let mut moved = x.clone();
        add_multiple(&mut moved, length, direction);
        let there = T::Error::if_feasible(posterior.log_likelihood(&moved))?;
        Ok(there.map_or(f64::NEG_INFINITY, |there| there - here))
    };
    let mut is_known = vec![false; x.len()];
    for direction in candidates {
        let longest = reach(&direction);
        let moving =
            linear.iter().copied().filter(|&at| direction[at].abs() > MOVING_SHARE * longest);
        let new: Vec<usize> = moving.filter(|&at| !is_known[at]).collect();
        if longest < SMALL || new.is_empty() {
            continue;
        }
        let further = rise(&direction, FURTHER)?;
        if further > -NO_FALL && rise(&direction, -1.0)? < -FALL {
            // What is still rising may yet turn, and then only a climb without the prior can tell.
            inspection.has_turned |=
                further > NO_FALL && rise(&direction, FURTHEST)? < further - NO_FALL;
            inspection.rise = inspection.rise.max(further);
            for at in new {
                is_known[at] = true;
                let (parameter, upwards) = (layout.locate(at), direction[at] > 0.0);
                inspection.findings.push(Finding::RunsAway { parameter, upwards });
            }
        }
    }
    for at in bounded.into_iter().filter(|&at| fisher.is_none_or(|all| all[(at, at)] < WEAK)) {
        let parameter = layout.locate(at);
        let has_limits = layout.blocks[parameter.block].transform != Transform::Log;
        let signs = if has_limits { vec![x[at].signum()] } else { vec![1.0, -1.0] };
        for sign in signs.into_iter().filter(|_| !layout.has_prior(parameter)) {
            if rise(&alone(at, sign, x.len()), FAR)? > -NO_FALL {
                inspection.findings.push(match has_limits {
                    true => Finding::AtLimit { parameter, upper: sign > 0.0 },
                    false => Finding::RunsAway { parameter, upwards: sign > 0.0 },
                });
                break;
            }
        }
    }
    Ok(())
}

fn alone(coordinate: usize, size: f64, length: usize) -> Vec<f64> {
    let mut direction = vec![0.0; length];
    direction[coordinate] = size;
    direction
}

/// Parts of the estimate that may run away, and the number of weak directions.
fn candidates(x: &[f64], linear: &[usize], fisher: Option<&Matrix>) -> (Vec<Vec<f64>>, usize) {
    let own: Vec<f64> = linear.iter().map(|&at| x[at]).collect();
    let in_place = |part: &[f64]| {
        let mut direction = vec![0.0; x.len()];
        linear.iter().zip(part).for_each(|(&at, &shift)| direction[at] = shift);
        direction
    };
    let fisher =
        fisher.map(|all| Matrix::from_fn(own.len(), own.len(), |i, j| all[(linear[i], linear[j])]));
    let Some((fisher, (values, vectors))) =
        fisher.as_ref().and_then(|fisher| Some((fisher, irl_dense::eigen(fisher.as_ref())?)))
    else {
        let large: Vec<f64> = own.iter().map(|&x| if x.abs() > LARGE { x } else { 0.0 }).collect();
        return (vec![in_place(&large)], own.len());
    };
    // The part that lies in the flat directions, for two meanings of flat.
    let mut counts =
        [1e-3 * WEAK, WEAK].map(|limit| values.partition_point(|&value| value < limit)).to_vec();
    let weak_directions = counts[1];
    counts.dedup();
    let flat_part = |count: usize| {
        let mut part = vec![0.0; own.len()];
        for vector in (0..count).map(|index| vectors.col_as_slice(index)) {
            add_multiple(&mut part, dot(vector, &own), vector);
        }
        in_place(&part)
    };
    // A prior mixes in finite directions, which the coordinates one by one are free of.
    let singles = (0..own.len()).filter(|&i| fisher[(i, i)] < WEAK).take(MOST_SINGLES);
    let singles = singles.map(|i| alone(linear[i], own[i], x.len()));
    (counts.into_iter().map(flat_part).chain(singles).collect(), weak_directions)
}
