//! What the data leave open, in terms of the expert.

use irl_infer::{Finding as General, Layout, Parameter};

use crate::{
    blocks::{DISCOUNT, SCALES, TEMPERATURE, WEIGHTS, placed},
    settings::Subject,
};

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
    /// The likelihood rises for ever with the temperature, or as it falls to zero.
    TemperatureRunsAway,
    /// The likelihood rises for ever along the weight of this covariate of the scales.
    ScaleRunsAway {
        /// The covariate.
        scale: usize,
        /// Whether towards plus infinity.
        upwards: bool,
    },
    /// The data cannot tell these covariates of the scales from each other, or from these features.
    ScalesConfounded {
        /// The covariates.
        scales: Vec<usize>,
        /// The features.
        features: Vec<usize>,
    },
    /// The likelihood rises all the way to a limit of the discount.
    DiscountAtLimit {
        /// Whether it is the upper limit.
        upper: bool,
    },
    /// The data cannot tell the discount from the weights of these features or, without any, see it at all.
    DiscountConfounded(Vec<usize>),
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
    /// A finding about one [type](crate::Mixture) alone, counted from 0.
    OfType(usize, Box<Finding>),
    /// No episode or step is of this type.
    TypeIsEmpty(usize),
    /// These two types choose alike, so that only the sum of their shares is known.
    TypesAlike(usize, usize),
    /// The episodes are too short or too few to tell what the types differ in.
    TypesConfounded,
    /// The likelihood rises for ever with this covariate's effect on the shares.
    ShareRunsAway(usize),
    /// The data cannot tell the effects of these covariates on the shares apart.
    CovariatesConfounded(Vec<usize>),
    /// One about a [part](crate::Part) of your own.
    Other(General),
}

pub(crate) fn of_expert(subject: Subject, layout: &Layout, general: Vec<General>) -> Vec<Finding> {
    let irl_grad::Environment { mdp, dynamics, features } = subject.environment;
    let free = subject.settings.free_weights(features.columns());
    let free_scales = subject.settings.scaling.free();
    let is = |name: &str, parameter: &Parameter| layout.blocks()[parameter.block].name == name;
    let is_known =
        |member: &Parameter| [WEIGHTS, TEMPERATURE, DISCOUNT].iter().any(|name| is(name, member));
    let translate = |finding: General| {
        Some(match finding {
            General::RunsAway { parameter, upwards } if is(WEIGHTS, &parameter) => {
                Finding::RunsAway { feature: free[parameter.index], upwards }
            }
            General::RunsAway { parameter, .. } if is(TEMPERATURE, &parameter) => {
                Finding::TemperatureRunsAway
            }
            General::RunsAway { parameter, upwards } if is(SCALES, &parameter) => {
                Finding::ScaleRunsAway { scale: free_scales[parameter.index], upwards }
            }
            General::Confounded { members, .. } if members.iter().any(|one| is(SCALES, one)) => {
                let of = |block, free: &[usize]| {
                    let own = members.iter().filter(|member| is(block, member));
                    own.map(|member| free[member.index]).collect()
                };
                Finding::ScalesConfounded {
                    scales: of(SCALES, &free_scales),
                    features: of(WEIGHTS, &free),
                }
            }
            General::AtLimit { parameter, upper } if is(DISCOUNT, &parameter) => {
                Finding::DiscountAtLimit { upper }
            }
            General::Confounded { members, null_moves } if members.iter().all(is_known) => {
                let weights = members.iter().take_while(|member| is(WEIGHTS, member));
                let confounded: Vec<usize> = weights.map(|member| free[member.index]).collect();
                if members.iter().any(|member| is(DISCOUNT, member)) {
                    Finding::DiscountConfounded(confounded)
                } else if features.is_tabular() || confounded.is_empty() {
                    return None;
                } else {
                    let units = features.scales();
                    let with_constant = null_moves.iter().any(|moves| {
                        let weights = placed(vec![0.0; units.len()], &confounded, moves);
                        is_constant(features, &units, &weights)
                    });
                    Finding::Confounded { features: confounded, with_constant }
                }
            }
            General::TooManyForErrors { parameters, limit } => {
                Finding::TooManyForErrors { parameters, limit }
            }
            General::FailedReplicates { failed, of } => Finding::FailedReplicates { failed, of },
            other => Finding::Other(other),
        })
    };
    let mut findings: Vec<Finding> = general.into_iter().filter_map(translate).collect();
    let unobserved = dynamics.models().map(|models| models.unobserved(mdp, subject.demonstrations));
    findings.extend(unobserved.filter(|models| !models.is_empty()).map(Finding::UnobservedModels));
    findings
}

/// Whether these weights give every row the same reward, other than zero.
fn is_constant(features: &irl_grad::Features, units: &[f64], weights: &[f64]) -> bool {
    let size: f64 = weights.iter().zip(units).map(|(weight, unit)| (weight * unit).abs()).sum();
    let rewards = features.here().row_rewards(weights);
    rewards.first().is_some_and(|first| {
        first.abs() > 1e-3 * size
            && rewards.iter().all(|reward| (reward - first).abs() < 1e-4 * size)
    })
}
