//! What the data leave open about the types.

use irl_grad::{Error, Responsibilities};
use irl_infer::{Estimates, Finding as General, Layout, Parameter};

use super::{
    chances::{EFFECT, SHARE},
    roster::{Roster, SHARED},
    target::SeveralTypes,
};
use crate::{
    Finding,
    blocks::{DISCOUNT, TEMPERATURE, WEIGHTS},
    findings::of_expert,
    settings::Subject,
};

/// A type is empty if it is expected in less than this much of one episode, or of one step.
const EMPTY: f64 = 0.5;
/// Two types are alike if, over all their choices, the log-ratio of their probabilities has a
/// smaller variance than this.
const ALIKE: f64 = 0.1;

/// Names the types that are empty or alike, whose shares then get no interval, and puts the
/// `general` findings in terms of the types.
pub(super) fn of_types(
    subject: Subject,
    target: &mut SeveralTypes,
    estimates: &mut Estimates,
    general: Vec<General>,
) -> Result<Vec<Finding>, Error> {
    let (logs, found) =
        (target.log_probabilities(&estimates.values)?.0, target.weigh(&estimates.values)?.0);
    let roster = &*target.roster;
    let mut findings = degenerate(&logs, &found, &target.weights);
    let is_degenerate = !findings.is_empty();
    for finding in &findings {
        let open: Vec<Parameter> = match *finding {
            Finding::TypesAlike(a, b) => {
                [a, b].map(|index| Parameter { block: SHARE, index }).into()
            }
            Finding::TypeIsEmpty(number) => {
                let all = |block: usize| {
                    (0..estimates.values[block].len()).map(move |index| Parameter { block, index })
                };
                roster.own[number].blocks().flat_map(all).collect()
            }
            _ => Vec::new(),
        };
        estimates.undetermined.extend(open);
    }

    // The findings of one expert are told on a layout that has that expert's blocks.
    let named = |name| irl_infer::Block::real(name, Vec::new());
    let others = estimates.layout.blocks().iter().cloned();
    let layout = Layout::new(
        [WEIGHTS, TEMPERATURE, DISCOUNT].map(named).into_iter().chain(others).collect(),
    );
    let free = subject.settings.free_weights(subject.environment.features.columns());
    let as_one = |parameter| as_one_expert(roster, &free, parameter);
    let everyone = of_expert(subject, &layout, Vec::new());
    let tell = |general| {
        of_expert(subject, &layout, vec![general])
            .into_iter()
            .find(|found| !everyone.contains(found))
    };
    let of_type = |number: Option<usize>, finding: Finding| match number {
        Some(number) => Finding::OfType(number, Box::new(finding)),
        None => finding,
    };
    let covariate = |index: usize| index % subject.settings.types.covariates.len();
    for finding in general {
        let told = match finding {
            General::RunsAway { parameter: Parameter { block: EFFECT, index }, .. } => {
                Some(Finding::ShareRunsAway(covariate(index)))
            }
            General::RunsAway { parameter, upwards } => {
                let (number, parameter) = as_one(parameter);
                tell(General::RunsAway { parameter, upwards }).map(|found| of_type(number, found))
            }
            General::AtLimit { parameter, upper } => {
                let (number, parameter) = as_one(parameter);
                tell(General::AtLimit { parameter, upper }).map(|found| of_type(number, found))
            }
            General::Confounded { .. } if is_degenerate => None,
            General::Confounded { members, .. }
                if members.iter().all(|member| member.block == EFFECT) =>
            {
                let mut all: Vec<usize> =
                    members.iter().map(|member| covariate(member.index)).collect();
                all.sort_unstable();
                all.dedup();
                Some(Finding::CovariatesConfounded(all))
            }
            General::Confounded { members, null_moves } => {
                let mut own: Vec<_> = members.into_iter().map(as_one).enumerate().collect();
                own.sort_by_key(|&(_, (_, parameter))| parameter);
                let (places, (numbers, members)): (Vec<usize>, (Vec<_>, Vec<_>)) =
                    own.into_iter().unzip();
                let mut numbers = numbers.into_iter().flatten();
                let first = numbers.next();
                let null_moves = null_moves
                    .iter()
                    .map(|moves| places.iter().map(|&at| moves[at]).collect())
                    .collect();
                match numbers.all(|number| Some(number) == first) {
                    true => tell(General::Confounded { members, null_moves }),
                    false => Some(Finding::TypesConfounded),
                }
            }
            other => tell(other),
        };
        findings.extend(told.filter(|told| !findings.contains(told)));
    }
    Ok([findings, everyone].concat())
}

/// A parameter's type, if it has one, and its place among one expert's weights, temperature and
/// discount, or else among the blocks that follow those.
fn as_one_expert(
    roster: &Roster,
    free: &[usize],
    Parameter { block, index }: Parameter,
) -> (Option<usize>, Parameter) {
    let weight = |features: &[usize]| Parameter {
        block: 0,
        index: free.partition_point(|&at| at < features[index]),
    };
    let number = roster.own.iter().position(|own| own.blocks().any(|own| own == block));
    let parameter = match number.map(|number| roster.own[number]) {
        Some(own) if own.weights == Some(block) => weight(&roster.own_features),
        Some(own) => Parameter { block: if own.temperature == Some(block) { 1 } else { 2 }, index },
        None if block == SHARED => weight(&roster.shared_features),
        None => Parameter { block: block + 3, index },
    };
    (number, parameter)
}

fn degenerate(logs: &[Vec<f64>], found: &Responsibilities, weights: &[f64]) -> Vec<Finding> {
    let (types, lightest) = (logs.len(), weights.iter().copied().fold(1.0, f64::min));
    let size = |number: usize| match found.counts.switching.is_empty() {
        true => found.counts.first.iter().skip(number).step_by(types).sum::<f64>(),
        false => found.steps[number].iter().sum(),
    };
    let (empty, filled): (Vec<usize>, Vec<usize>) =
        (0..types).partition(|&number| size(number) < EMPTY * lightest);
    let mut findings: Vec<Finding> = empty.into_iter().map(Finding::TypeIsEmpty).collect();
    for (place, &copy) in filled.iter().enumerate() {
        let is_alike = |&&other: &&usize| {
            let term = |step: usize| {
                (found.steps[copy][step] + found.steps[other][step])
                    * (logs[copy][step] - logs[other][step]).powi(2)
            };
            (0..logs[copy].len()).map(term).sum::<f64>() < ALIKE * lightest
        };
        findings.extend(
            filled[..place].iter().find(is_alike).map(|&other| Finding::TypesAlike(other, copy)),
        );
    }
    findings
}

#[cfg(test)]
mod tests {
    use irl_grad::TypeTables;

    use super::*;

    #[test]
    fn a_type_is_empty_below_half_an_episode_or_step() {
        let logs = [vec![-0.1], vec![-1.0], vec![-2.0]];
        let found = |switching| Responsibilities {
            log_likelihoods: Vec::new(),
            steps: vec![vec![80.0], vec![0.3], vec![4.0]],
            counts: TypeTables { first: vec![8.8, 0.8, 0.4], switching },
        };
        assert_eq!(degenerate(&logs, &found(Vec::new()), &[1.0; 10]), [Finding::TypeIsEmpty(2)]);
        assert_eq!(degenerate(&logs, &found(vec![1.0; 9]), &[1.0; 10]), [Finding::TypeIsEmpty(1)]);
    }
}
