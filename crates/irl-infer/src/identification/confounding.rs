//! Parameters that the data cannot tell apart: those that share a null direction of the Fisher
//! matrix, in its correlation form.

use irl_dense::Matrix;

use super::Inspection;
use crate::{Finding, Layout, Parameter};

/// An eigenvalue of the correlation form below which a direction is null.
const NULL: f64 = 1e-11;
/// The information below which a coordinate has no effect.
const NOTHING: f64 = 1e-6;

pub(crate) fn confounded(layout: &Layout, inspection: &Inspection) -> Vec<Finding> {
    let Some(fisher) = &inspection.weak_fisher else { return Vec::new() };
    let count = fisher.nrows();
    // A coordinate with no effect keeps a row of zeros, and so is a null direction by itself.
    let scale = |i| if fisher[(i, i)] > NOTHING { fisher[(i, i)].sqrt().recip() } else { 0.0 };
    let scales: Vec<f64> = (0..count).map(scale).collect();
    // A scale that has a prior is meant to be set by it.
    let is_set = |at| !layout.is_linear(at) && layout.has_prior(layout.locate(at));
    let is_set: Vec<bool> = (0..count).map(is_set).collect();
    let correlation = Matrix::from_fn(count, count, |i, j| match is_set[i] || is_set[j] {
        true => f64::from(i == j),
        false => fisher[(i, j)] * scales[i] * scales[j],
    });
    let Some((values, vectors)) = irl_dense::eigen(correlation.as_ref()) else { return Vec::new() };
    let null = vectors.get(.., ..values.partition_point(|&value| value < NULL));
    let projector = irl_dense::gram(null.transpose());

    // Far out along a runaway the likelihood is flat too, and that has been reported.
    let is_reported = |&at: &usize| {
        let parameter = layout.locate(at);
        let is_far = scales[at] == 0.0 || !layout.has_prior(parameter);
        is_far && inspection.findings.iter().any(|found| found.undetermined().contains(&parameter))
    };
    let finding = |group: Vec<usize>| {
        let members: Vec<Parameter> = group.iter().map(|&at| layout.locate(at)).collect();
        let per_unit = |(&at, &member): (&usize, &Parameter)| {
            let slope = layout.slopes(member, &inspection.values)[0].1;
            slope * if scales[at] > 0.0 { scales[at] } else { 1.0 }
        };
        let per_unit: Vec<f64> = group.iter().zip(&members).map(per_unit).collect();
        let null_move = |&column: &usize| {
            group
                .iter()
                .zip(&per_unit)
                .map(|(&row, unit)| projector[(row, column)] * unit)
                .collect()
        };
        Finding::Confounded { null_moves: group.iter().map(null_move).collect(), members }
    };
    let groups = linked_groups(&projector).into_iter();
    groups.filter(|group| !group.iter().all(is_reported)).map(finding).collect()
}

/// The coordinates that a projector moves, in the groups that it links.
fn linked_groups(projector: &Matrix) -> Vec<Vec<usize>> {
    let count = projector.nrows();
    let (mut groups, mut is_placed) = (Vec::new(), vec![false; count]);
    for first in (0..count).filter(|&index| projector[(index, index)] > 1e-6) {
        if std::mem::replace(&mut is_placed[first], true) {
            continue;
        }
        let (mut group, mut searched) = (vec![first], 0);
        while let Some(&member) = group.get(searched) {
            searched += 1;
            group.extend((0..count).filter(|&other| {
                projector[(member, other)].abs() > 1e-4
                    && !std::mem::replace(&mut is_placed[other], true)
            }));
        }
        group.sort_unstable();
        groups.push(group);
    }
    groups
}
