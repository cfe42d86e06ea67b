//! The warp where it should help, and where it must do no harm.

use anyhow::Result;
use bench_env::{ObjectFeatures, Reward, World, binaryworld, objectworld};

use super::{LOSS, Learner, Maps, POLICY_COVERAGE, TRANSFER, compare};
use crate::reproduce::{
    section::{Section, Table},
    study::{Effort, Study},
};

pub fn run(study: &Study) -> Result<Section> {
    let Effort { quick, side, seeds, .. } = study.effort;
    let (side, many, few) =
        if quick { (side / 2, 1, 1) } else { (side / 2, seeds * 3 / 5, seeds / 5) };
    let steps = |seed| objectworld(side, ObjectFeatures::Distances, seed);
    let smooth = |seed| steps(seed).map(smoothed);
    let binary = |seed| binaryworld(side, seed);
    let worlds: [(&str, Maps, _); 3] = [
        ("steps", &steps, (32, many)),
        ("smooth", &smooth, (32, many)),
        ("binary", &binary, (128, few)),
    ];
    let learners = [Learner::Warped, Learner::Unwarped, Learner::Linear];
    let results: Vec<_> = worlds
        .into_iter()
        .map(|(name, maps, plan)| Ok((name, compare(study, maps, &learners, &[plan])?)))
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
            "Three rewards on {side} by {side} cells, with and without the logistic warp. Steps is objectworld. \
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

fn smoothed(world: World) -> World {
    let reward = |distances: &[f64]| 3.0 * (distances[0] / 1.5).sin() - 0.6 * distances[1];
    let rewards = (0..world.mdp.states()).map(|cell| reward(world.features.row(cell))).collect();
    World { reward: Reward::ByRow(rewards), ..world }
}
