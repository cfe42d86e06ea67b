//! What the data cannot determine.
//!
//! Weights are confounded along the null space of the choices' Fisher matrix. A weight runs away if
//! the likelihood is almost flat along it, and rises rather than falls on going much further.

use irl_dense::{Matrix, dot};
use irl_grad::{Error, Parameters};

use crate::posterior::{Posterior, trials_by_outcome};

/// An eigenvalue of the correlation form below which a direction is null.
const NULL: f64 = 1e-9;
/// The information below which a direction is tested for running away: a standard error of three
/// times the effect of the feature's whole range.
const WEAK: f64 = 0.1;

/// Something about a fit that its user should know.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// The data cannot tell these features apart. A feature alone has no effect on any choice seen.
    Confounded {
        /// The features.
        features: Vec<usize>,
        /// Whether they add up to a constant reward, rather than to none.
        with_constant: bool,
    },
    /// No transition was seen under these outcome models.
    UnobservedModels(Vec<usize>),
    /// The likelihood rises for ever along this weight. With a prior, only the prior holds it.
    RunsAway {
        /// The feature.
        feature: usize,
        /// Whether towards plus infinity.
        upwards: bool,
    },
    /// The likelihood rises for ever with the temperature: the choices go against the fixed weights.
    TemperatureRunsAway,
    /// The model has too many parameters for standard errors, other than the bootstrap's.
    TooManyForErrors {
        /// The number of parameters.
        parameters: usize,
        /// The most that a problem of this size may have.
        limit: usize,
    },
    /// Some bootstrap replicates did not converge, and were left out.
    FailedReplicates {
        /// How many.
        failed: usize,
        /// Out of how many.
        of: usize,
    },
}

/// All findings about the maximum `x`. The free weights come first in `fisher`, if there is one.
pub(crate) fn examine(
    posterior: &mut Posterior,
    x: &[f64],
    at: &Parameters,
    fisher: Option<&Matrix>,
) -> Result<Vec<Finding>, Error> {
    let count = posterior.layout.weights.len();
    let fisher = fisher.map(|fisher| fisher.get(..count, ..count).to_owned());
    let mut findings = runaways(posterior, x, fisher.as_ref())?;
    // A reward per row is never identified, and its prior is there to say so.
    let is_named = findings.is_empty() && posterior.layout.environment.features.table().is_some();
    if let Some(fisher) = fisher.filter(|_| is_named) {
        findings.extend(confounded(posterior, &fisher));
    }
    let environment = posterior.layout.environment;
    if let Some(models) = environment.dynamics.models() {
        let trials = trials_by_outcome(environment, posterior.demonstrations);
        let is_unobserved = |&model: &usize| {
            models.outcomes_of(model).len() > 1 && trials[models.outcomes_of(model).start] == 0.0
        };
        let unobserved: Vec<usize> = (0..models.models()).filter(is_unobserved).collect();
        findings.extend((!unobserved.is_empty()).then_some(Finding::UnobservedModels(unobserved)));
    }
    if !posterior.layout.temperature.is_empty()
        && posterior.prior.precisions(&posterior.layout, at)[count] == 0.0
    {
        let mut hotter = vec![0.0; x.len()];
        hotter[count] = 1.0;
        findings.extend(
            (rise(posterior, x, &hotter, 10.0)? > -1e-3).then_some(Finding::TemperatureRunsAway),
        );
    }
    Ok(findings)
}

/// The change in the log-likelihood from `x` to `x + length * direction`.
fn rise(
    posterior: &mut Posterior,
    x: &[f64],
    direction: &[f64],
    length: f64,
) -> Result<f64, Error> {
    let mut moved = x.to_vec();
    moved.iter_mut().zip(direction).for_each(|(x, shift)| *x += length * shift);
    let here = posterior.likelihood.value(&posterior.layout.parameters(x))?.total();
    match posterior.likelihood.value(&posterior.layout.parameters(&moved)) {
        Err(error) if error.is_infeasible() => Ok(f64::NEG_INFINITY),
        there => Ok(there?.total() - here),
    }
}

fn runaways(
    posterior: &mut Posterior,
    x: &[f64],
    fisher: Option<&Matrix>,
) -> Result<Vec<Finding>, Error> {
    if posterior.prior.spread.is_some() {
        return Ok(Vec::new());
    }
    let weights = &x[posterior.layout.weights.clone()];
    let mut candidates = Vec::new();
    if let Some((values, vectors)) = fisher.and_then(|fisher| irl_dense::eigen(fisher.as_ref())) {
        // The part of the estimate that lies in the flat directions, for ever wider meanings of flat.
        let mut part = vec![0.0; weights.len()];
        for (index, &value) in values.iter().enumerate().take_while(|(_, value)| **value < WEAK) {
            let vector = vectors.col_as_slice(index);
            let share = dot(vector, weights);
            part.iter_mut().zip(vector).for_each(|(part, entry)| *part += share * entry);
            let crosses = |limit: &f64| {
                value < *limit && values.get(index + 1).is_none_or(|next| next >= limit)
            };
            if [1e-3 * WEAK, WEAK].iter().any(crosses) {
                candidates.push(part.clone());
            }
        }
        // A prior mixes in finite directions, which the weights one by one are free of.
        let alone = |index| {
            (0..weights.len())
                .map(|other| if other == index { weights[index] } else { 0.0 })
                .collect()
        };
        candidates.extend(
            (0..weights.len())
                .filter(|&index| fisher.is_some_and(|fisher| fisher[(index, index)] < WEAK))
                .take(8)
                .map(alone),
        );
    } else {
        candidates.push(weights.iter().map(|&x| if x.abs() > 8.0 { x } else { 0.0 }).collect());
    }
    for direction in candidates {
        let longest = direction.iter().fold(0.0, |longest: f64, shift| longest.max(shift.abs()));
        if longest > 1.0
            && rise(posterior, x, &direction, 5.0)? > -1e-3
            && rise(posterior, x, &direction, -1.0)? < -1e-2
        {
            let moving = posterior
                .layout
                .features
                .iter()
                .zip(direction)
                .filter(|(_, shift)| shift.abs() > 0.1 * longest);
            return Ok(moving
                .map(|(&feature, shift)| Finding::RunsAway { feature, upwards: shift > 0.0 })
                .collect());
        }
    }
    Ok(Vec::new())
}

fn confounded(posterior: &Posterior, fisher: &Matrix) -> Vec<Finding> {
    let (layout, count) = (&posterior.layout, fisher.nrows());
    let nothing = (1e-9 * posterior.demonstrations.choices() as f64).min(1e-4);
    // A feature with no effect keeps a row of zeros, and so is a null direction by itself.
    let scales: Vec<f64> = (0..count)
        .map(|i| if fisher[(i, i)] > nothing { fisher[(i, i)].sqrt().recip() } else { 0.0 })
        .collect();
    let correlation = Matrix::from_fn(count, count, |row, column| {
        fisher[(row, column)] * scales[row] * scales[column]
    });
    let Some((values, vectors)) = irl_dense::eigen(correlation.as_ref()) else { return Vec::new() };
    let null = vectors.get(.., ..values.partition_point(|&value| value < NULL));
    let projector = irl_dense::gram(null.transpose());

    let (mut findings, mut is_placed) = (Vec::new(), vec![false; count]);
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
        let gives_constant = |&member: &usize| {
            let mut weights = vec![0.0; layout.held.weights.len()];
            let mut size = 0.0;
            for &index in &group {
                let x = projector[(index, member)]
                    * if scales[index] > 0.0 { scales[index] } else { 1.0 };
                weights[layout.features[index]] = x / layout.units[index];
                size += x.abs();
            }
            let rewards = layout.environment.features.row_rewards(&weights);
            rewards.first().is_some_and(|first| {
                first.abs() > 1e-3 * size
                    && rewards.iter().all(|reward| (reward - first).abs() < 1e-4 * size)
            })
        };
        let with_constant = group.iter().any(gives_constant);
        findings.push(Finding::Confounded {
            features: group.iter().map(|&index| layout.features[index]).collect(),
            with_constant,
        });
    }
    findings
}
