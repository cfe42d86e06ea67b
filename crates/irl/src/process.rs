//! A Gaussian-process reward, applied to a problem by label.

use gpirl_vi::{Input, Kernel, Rewards};
use irl_grad::Features;
use rustc_hash::FxHashMap;

use crate::{Covariance, Error, KernelFeature, Problem, Process, RewardLabel, Warning};

/// The posterior of the problem's rewards. A row is an inducing point only if both its label
/// and its features are that point's.
pub(crate) fn apply(
    process: &Process,
    problem: &Problem,
    warnings: &mut Vec<Warning>,
) -> Result<Rewards, Error> {
    let features = features_in(process, problem, warnings)?;
    if process.centred && problem.can_end() {
        warnings.push(Warning::LevelUnknown);
    }
    let mut row_of: FxHashMap<RewardLabel, usize> =
        reward_labels(problem).into_iter().zip(0..).collect();
    let columns = process.features.len();
    let same_row = |(point, label): (usize, &RewardLabel)| {
        let own = process.inducing_features.get(point * columns..(point + 1) * columns);
        row_of.remove(label).filter(|&row| own == Some(features.row(row).unwrap_or_default()))
    };
    let rows: Vec<Option<usize>> = process.inducing.iter().enumerate().map(same_row).collect();
    if columns == 0 && rows.iter().all(Option::is_none) {
        return Err(Error::input(
            "the model was fitted without features, and knows none of these states",
        ));
    }
    let input = |&KernelFeature { precision, centre, unit, width, .. }| Input {
        precision,
        centre,
        unit,
        width,
    };
    let posterior = gpirl_vi::Posterior {
        kernel: Kernel {
            variance: process.variance,
            independent: process.independent_variance,
            inputs: process.features.iter().map(input).collect(),
        },
        offset: process.offset,
        inducing: process.inducing_features.clone(),
        mean: process.mean.clone(),
        precision: process.precision.clone(),
        covariance: conditional(process.covariance),
    };
    posterior.predict(&features, &rows).map_err(|error| explain_process(problem, error))
}

/// The problem's features, in the model's order.
fn features_in(
    process: &Process,
    problem: &Problem,
    warnings: &mut Vec<Warning>,
) -> Result<Features, Error> {
    let (all, names) = (problem.environment().features, problem.feature_names());
    let find = |feature: &KernelFeature| {
        all.table().and(problem.find_feature(&feature.name)).ok_or_else(|| {
            let unknown = names.unknown("feature", &feature.name);
            Error::input(format!("the model needs a feature that the problem lacks: {unknown}"))
        })
    };
    let columns: Vec<usize> = process.features.iter().map(find).collect::<Result<_, _>>()?;
    if all.table().is_some() && columns.len() < names.len() {
        let unused = (0..names.len()).filter(|column| !columns.contains(column));
        warnings
            .push(Warning::FeaturesUnused(unused.map(|column| names.get(column).into()).collect()));
    }
    let rows = (0..all.rows()).filter_map(|row| all.row(row));
    let table = rows.flat_map(|values| columns.iter().map(|&column| values[column])).collect();
    Ok(all.with_table(columns.len(), table)?)
}

/// What earns each row of the features.
pub(crate) fn reward_labels(problem: &Problem) -> Vec<RewardLabel> {
    let label = |pair: usize| RewardLabel {
        state: problem.state_label(problem.mdp().state_of(pair)).into(),
        action: problem
            .action_of(pair)
            .filter(|_| problem.features_by_action())
            .map(|action| problem.actions().get(action).into()),
    };
    problem.pair_of_each_row().into_iter().map(label).collect()
}

pub(crate) fn explain_process(problem: &Problem, error: gpirl_vi::Error) -> Error {
    match error {
        gpirl_vi::Error::Likelihood(error) => problem.explain(error),
        gpirl_vi::Error::Indefinite(_) => Error::NoSolution(error.to_string()),
        gpirl_vi::Error::Setting(message) => Error::input(message),
    }
}

pub(crate) fn conditional(covariance: Covariance) -> gpirl_vi::Covariance {
    match covariance {
        Covariance::Diagonal => gpirl_vi::Covariance::Diagonal,
        Covariance::Full => gpirl_vi::Covariance::Full,
    }
}
