//! A Gaussian-process reward by label, and its application to a problem.
//!
//! Model files hold these types field by field, in order.

use gpirl_vi::{Input, Kernel, Rewards};
use irl_grad::Features;
use irl_table::listed;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Covariance, Error, Problem};

/// A posterior over reward functions of the features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process {
    /// The rewards of the problem that was fitted.
    pub rewards: Vec<RewardEstimate>,
    /// Whether those are less their average, since choices could not reveal a constant.
    pub centred: bool,
    /// The states whose policy is least certain, the worst first, each with its
    /// [doubt](crate::Posterior::doubt).
    pub least_certain: Vec<(String, f64)>,
    /// The lower bound on the log evidence of the choices.
    pub elbo: f64,
    /// Its Monte Carlo standard error.
    pub elbo_std_error: f64,
    /// How each feature enters the kernel.
    pub features: Vec<KernelFeature>,
    /// The prior variance of the part of a reward that follows the features.
    pub variance: f64,
    /// The prior variance of the part that is each reward's own.
    pub independent_variance: f64,
    /// The inducing points.
    pub inducing: Vec<Earner>,
    pub(crate) inducing_features: Vec<f64>,
    pub(crate) offset: f64,
    pub(crate) mean: Vec<f64>,
    pub(crate) precision: Vec<f64>,
    pub(crate) covariance: Covariance,
}

/// What earns a reward: a state, with an action if features belong to actions.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Earner {
    /// The state.
    pub state: String,
    /// The action. A terminal state has none.
    pub action: Option<String>,
}

/// The posterior of one reward.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RewardEstimate {
    /// What earns it.
    pub earner: Earner,
    /// Its mean.
    pub mean: f64,
    /// Its standard deviation.
    pub sd: f64,
}

/// How one feature enters the kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelFeature {
    /// Its name.
    pub name: String,
    /// Its share of the distance between states, as the kernel measures it.
    pub relevance: f64,
    /// The inverse square of its length scale.
    pub precision: f64,
    /// What is subtracted from it.
    pub centre: f64,
    /// What it is measured in.
    pub unit: f64,
    /// The width of its logistic warp, if it has one.
    pub width: Option<f64>,
}

impl Process {
    /// The posterior of the problem's rewards. A row is an inducing point only if both its label
    /// and its features are that point's.
    pub(crate) fn apply(
        &self,
        problem: &Problem,
        warnings: &mut Vec<String>,
    ) -> Result<Rewards, Error> {
        let features = self.features_in(problem, warnings)?;
        if self.centred && problem.can_end() {
            warnings.push(
                "episodes end here and did not where the model was fitted, so the level of its \
                 rewards, which decides how soon they end, is a guess"
                    .into(),
            );
        }
        let mut row_of: FxHashMap<Earner, usize> = earners(problem).into_iter().zip(0..).collect();
        let columns = self.features.len();
        let same_row = |(point, earner): (usize, &Earner)| {
            let own = self.inducing_features.get(point * columns..(point + 1) * columns);
            row_of.remove(earner).filter(|&row| own == Some(features.row(row).unwrap_or_default()))
        };
        let rows: Vec<Option<usize>> = self.inducing.iter().enumerate().map(same_row).collect();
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
                variance: self.variance,
                independent: self.independent_variance,
                inputs: self.features.iter().map(input).collect(),
            },
            offset: self.offset,
            inducing: self.inducing_features.clone(),
            mean: self.mean.clone(),
            precision: self.precision.clone(),
            covariance: conditional(self.covariance),
        };
        posterior.predict(&features, &rows).map_err(|error| explain_process(problem, error))
    }

    /// The problem's features, in the model's order.
    fn features_in(
        &self,
        problem: &Problem,
        warnings: &mut Vec<String>,
    ) -> Result<Features, Error> {
        let (all, names) = (problem.environment().features, problem.feature_names());
        let find = |feature: &KernelFeature| {
            all.table().and(problem.find_feature(&feature.name)).ok_or_else(|| {
                let unknown = names.unknown("feature", &feature.name);
                Error::input(format!("the model needs a feature that the problem lacks: {unknown}"))
            })
        };
        let columns: Vec<usize> = self.features.iter().map(find).collect::<Result<_, _>>()?;
        if all.table().is_some() && columns.len() < names.len() {
            let unused = (0..names.len()).filter(|column| !columns.contains(column));
            let unused = listed(unused.map(|column| names.get(column)));
            warnings.push(format!(
                "the model was fitted without {unused}, and takes no notice of that"
            ));
        }
        let rows = (0..all.rows()).filter_map(|row| all.row(row));
        let table = rows.flat_map(|values| columns.iter().map(|&column| values[column])).collect();
        Ok(all.with_table(columns.len(), table)?)
    }
}

/// What earns each row of the features.
pub(crate) fn earners(problem: &Problem) -> Vec<Earner> {
    let earner = |pair: usize| Earner {
        state: problem.state_label(problem.mdp().state_of(pair)).into(),
        action: problem
            .action_of(pair)
            .filter(|_| problem.features_by_action())
            .map(|action| problem.actions().get(action).into()),
    };
    problem.pair_of_each_row().into_iter().map(earner).collect()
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
