//! The dynamics that an agent meets: the model's where labels match, and otherwise counted.

use irl_grad::Environment;
use irl_table::listed;
use mdp_core::{Demonstrations, OutcomeModels};
use rustc_hash::FxHashMap;

use crate::{Error, Model, OutcomeModel, Problem, Warning};

/// The real and the believed probability of each of the problem's outcomes.
pub(crate) fn outcome_probabilities(
    problem: &Problem,
    model: Option<&Model>,
    warnings: &mut Vec<Warning>,
) -> Result<(Vec<f64>, Vec<f64>), Error> {
    let Environment { mdp, dynamics, .. } = problem.environment();
    let (fitted, beliefs) =
        model.map_or((&[][..], &[][..]), |model| (&model.dynamics, &model.beliefs));
    let Some(models) = dynamics.models() else {
        if !beliefs.is_empty() {
            warnings.push(Warning::BeliefsUnused);
        }
        return Ok(Default::default());
    };
    let labels = problem.outcome_models();
    let demonstrations = problem.demonstrations().or(problem.held_out());
    let mut real = vec![1.0; models.outcomes()];
    let lacking = transfer(fitted, &labels, models, &mut real);
    let names = |which: &[usize]| model_names(&labels, which);
    if !lacking.is_empty() {
        let demonstrations =
            demonstrations.filter(|all| !problem.environment().has_uncountable_dynamics(all));
        let mut unseen =
            models.unobserved(mdp, demonstrations.unwrap_or(&Demonstrations::default()));
        unseen.retain(|model| lacking.binary_search(model).is_ok());
        let Some(demonstrations) = demonstrations.filter(|_| unseen.len() < lacking.len()) else {
            return Err(Error::input(format!(
                "the dynamics of {} are unknown; give a model fitted on the same outcomes, \
                 demonstrations with actions to count, or a probability column",
                listed(names(&lacking))
            )));
        };
        let counted = models.m_estimate(mdp, demonstrations, 0.0);
        for outcomes in lacking.iter().map(|&model| models.outcomes_of(model)) {
            real[outcomes.clone()].copy_from_slice(&counted[outcomes]);
        }
        if model.is_some() {
            warnings.push(Warning::DynamicsCounted(names(&lacking)));
        }
        if !unseen.is_empty() {
            warnings.push(Warning::DynamicsUniform(names(&unseen)));
        }
    }
    let mut believed = real.clone();
    transfer(beliefs, &labels, models, &mut believed);
    Ok((real, believed))
}

/// Copies each fitted distribution that has just the outcomes of its namesake in the problem.
/// Returns the problem's models that found none, and need one.
fn transfer(
    fitted: &[OutcomeModel],
    labels: &[(String, Vec<&str>)],
    models: &OutcomeModels,
    probabilities: &mut [f64],
) -> Vec<usize> {
    let by_name: FxHashMap<&str, _> =
        fitted.iter().map(|model| (&*model.name, &model.outcomes)).collect();
    let matching = |(name, outcomes): &(String, Vec<&str>)| -> Option<Vec<f64>> {
        let fitted = by_name.get(&**name).filter(|fitted| fitted.len() == outcomes.len())?;
        let by_label: FxHashMap<&str, f64> =
            fitted.iter().map(|(label, estimate)| (&**label, estimate.value)).collect();
        outcomes.iter().map(|outcome| by_label.get(outcome).copied()).collect()
    };
    let mut lacking = Vec::new();
    for (model, labels) in labels.iter().enumerate().filter(|(_, (_, outcomes))| outcomes.len() > 1)
    {
        match matching(labels) {
            Some(found) => probabilities[models.outcomes_of(model)].copy_from_slice(&found),
            None => lacking.push(model),
        }
    }
    lacking
}

/// The names of some outcome models, given the [labels](Problem::outcome_models) of all.
pub(crate) fn model_names(labels: &[(String, Vec<&str>)], which: &[usize]) -> Vec<String> {
    which.iter().map(|&model| labels[model].0.clone()).collect()
}
