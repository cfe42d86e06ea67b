//! Whether the default posterior's intervals can be believed, and how wide they are.

use anyhow::Result;
use bench_env::{ObjectFeatures, Reward, World, objectworld};
use gpirl_vi::{Settings, sample_prior};
use irl_grad::Features;

use super::{
    Learner, Maps, attempts,
    families::{districts, featureless, rings, terrain, with_unknown_wind},
    means, summarise,
};
use crate::reproduce::{
    section::{Section, Table},
    study::Study,
};

const EPISODES: [usize; 2] = [4, 32];

pub fn run(study: &Study) -> Result<Section> {
    let (side, worlds) = if study.effort.quick { (10, 2) } else { (20, study.effort.seeds / 2) };
    // The rewards of one world are covered or missed together, so calibration takes many worlds.
    let drawn = worlds * if study.effort.quick { 3 } else { 20 };
    let families: [(&str, Maps, usize); 7] = [
        ("from the prior", &|seed| from_the_prior(8, seed), drawn),
        ("terrain", &|seed| Ok(terrain(side, seed)?), worlds),
        (
            "terrain, counted dynamics",
            &|seed| Ok(with_unknown_wind(terrain(side * 3 / 5, seed)?, side * 3 / 5)?),
            worlds,
        ),
        ("districts", &|seed| Ok(districts(side, seed)?), worlds),
        ("rings", &|seed| Ok(rings(side, seed)?), worlds),
        ("no features", &|seed| Ok(featureless(side * 3 / 5, seed)?), worlds),
        ("no features, large", &|seed| Ok(featureless(side, seed)?), worlds / 2),
    ];
    let text = format!(
        "Means over {worlds} worlds of {side} by {side} cells, with episodes of 8 steps. Terrain has thresholds \
         and interactions in four rolling fields. Districts are patches with slanted borders, and tolls. Rings \
         have ditches, and differences that no feature explains. Rewards \
         from the prior are drawn with their kernel, on {drawn} worlds of 8 by 8. Counted dynamics and the smaller \
         worlds without features have a side of {}, and there are {} of the larger.",
        side * 3 / 5,
        worlds / 2
    );
    section(study, text, &families, &[Learner::Warped])
}

pub fn run_exact(study: &Study) -> Result<Section> {
    const SIDE: usize = 6;
    let worlds = if study.effort.quick { 1 } else { 3 };
    let families: [(&str, Maps, usize); 3] = [
        ("terrain", &|seed| Ok(terrain(SIDE, seed)?), worlds),
        ("districts", &|seed| Ok(districts(SIDE, seed)?), worlds),
        ("no features", &|seed| Ok(featureless(SIDE, seed)?), worlds),
    ];
    let text = format!(
        "The default posterior beside the exact one under the same prior. Means over {worlds} worlds of \
         {SIDE} by {SIDE} cells. Chains with bad diagnostics count as not converged."
    );
    section(study, text, &families, &[Learner::Warped, Learner::Exact])
}

fn section(
    study: &Study,
    text: String,
    families: &[(&str, Maps, usize)],
    learners: &[Learner],
) -> Result<Section> {
    let (mut tables, mut notes) = (Vec::new(), Vec::new());
    for &(name, maps, worlds) in families {
        let plan: Vec<_> = EPISODES.iter().map(|&episodes| (episodes, worlds)).collect();
        let trials = attempts(study, maps, learners, &plan)?;
        tables.push((name, means(&trials)));
        notes.push(format!("{name}: {}", summarise(&trials)?.convergence()));
    }
    let table = Table::stacked("reward", tables).captioned("90% intervals, mean over worlds");
    Ok(Section { text: vec![text], figures: Vec::new(), tables: vec![table], notes })
}

fn from_the_prior(side: usize, seed: u64) -> Result<World> {
    let world = objectworld(side, ObjectFeatures::Distances, seed)?;
    let table = &world.features;
    let features = Features::by_state(&world.mdp, table.columns(), table.values.clone())?;
    let rewards = sample_prior(&features, &Settings::default(), !seed)?;
    Ok(World { reward: Reward::ByRow(rewards), ..world })
}
