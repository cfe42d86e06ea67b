//! The warp where it should help, and where it must do no harm.

use anyhow::Result;
use bench_env::{ObjectFeatures, binaryworld, objectworld};

use super::{LOSS, Learner, Maps, POLICY_COVERAGE, TRANSFER, attempts, families, summarise};
use crate::reproduce::{
    section::{Section, Table},
    study::{Effort, Study},
};

pub fn run(study: &Study) -> Result<Section> {
    let Effort { quick, side, seeds, .. } = study.effort;
    let (side, many, few) =
        if quick { (side / 2, 1, 1) } else { (side / 2, seeds * 3 / 5, seeds / 5) };
    let steps = |seed| Ok(objectworld(side, ObjectFeatures::Distances, seed)?);
    let smooth = |seed| Ok(families::smooth(side, seed)?);
    let binary = |seed| Ok(binaryworld(side, seed)?);
    let worlds: [(&str, Maps, _); 3] = [
        ("steps", &steps, (32, many)),
        ("smooth", &smooth, (32, many)),
        ("binary", &binary, (128, few)),
    ];
    let learners = [Learner::Warped, Learner::Unwarped, Learner::Dilkas, Learner::Linear];
    let results: Vec<_> = worlds
        .into_iter()
        .map(|(name, maps, plan)| {
            Ok((name, summarise(&attempts(study, maps, &learners, &[plan])?)?))
        })
        .collect::<Result<_>>()?;

    let by_world = |measure: super::Measure| {
        Table::stacked(
            "reward",
            results.iter().map(|(name, trials)| (*name, trials.medians(measure))),
        )
        .captioned(&format!("{}, median", measure.label))
    };
    Ok(Section {
        text: vec![format!(
            "Three rewards on {side} by {side} cells, with and without the logistic warp, and under the model of Dilkas. Steps is objectworld. \
             Smooth has the same features and the reward 3 sin(d1 / 1.5) - 0.6 d2. Binary is binaryworld, whose \
             features have two values and so are never warped. Medians are over {many} worlds, and {few} for binary."
        )],
        figures: Vec::new(),
        tables: [LOSS, TRANSFER, POLICY_COVERAGE].map(by_world).into(),
        notes: results
            .iter()
            .map(|(name, trials)| format!("{name}: {}", trials.convergence()))
            .collect(),
    })
}
