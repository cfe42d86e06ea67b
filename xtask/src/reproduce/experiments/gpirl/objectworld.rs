//! Objectworld: maps of one posterior, and value lost against the number of demonstrations.

use anyhow::Result;
use bench_env::{ObjectFeatures, objectworld};
use gpirl_vi::Settings;
use irl_report::{ColourScale, Layout, Map, Palette};

use super::{
    LOSS, Learner, Lesson, POLICY_COVERAGE, TRANSFER, attempts, map_seeds, mean, means, summarise,
};
use crate::reproduce::{
    section::{Cell, Figure, Section, Table},
    study::{Effort, Study},
};

/// The number of episodes that the maps show.
const USUAL_EPISODES: usize = 32;

pub fn run(study: &Study) -> Result<Section> {
    let Effort { quick, side, seeds, .. } = study.effort;
    let maps = |seed| Ok(objectworld(side, ObjectFeatures::Distances, seed)?);
    let worlds = if quick { seeds / 2 } else { 3 * seeds / 2 };
    let episodes: &[usize] =
        if quick { &[8, USUAL_EPISODES] } else { &[4, 8, 16, USUAL_EPISODES, 128] };
    let plan = Vec::from_iter(episodes.iter().map(|&episodes| (episodes, worlds)));
    let attempts = attempts(study, &maps, &[Learner::Warped, Learner::Linear], &plan)?;
    let trials = summarise(&attempts)?;

    let mut coverage = trials.chart("(c) Honesty of the intervals", POLICY_COVERAGE);
    coverage.series.push(trials.reference("Nominal", 0.9));
    let charts = [
        trials.chart("(a) On the training map", LOSS),
        trials.chart("(b) Transfer", TRANSFER),
        coverage,
    ];
    let curves = Figure {
        name: "gp-objectworld",
        panels: charts.map(|chart| chart.draw()).to_vec(),
        columns: 3,
        data: trials.table(),
    };
    Ok(Section {
        text: vec![
            format!(
                "Objectworld has {side} by {side} cells. Its reward is a step function of two of the four distances \
                 that are its features. Episodes have 8 steps. The maps show the first world after \
                 {USUAL_EPISODES} episodes, with rewards less their average."
            ),
            format!(
                "The expected value difference (EVD) is the true value lost by acting optimally for the learned \
                 reward. For transfer, rewards on a new map are predicted from its features. Lines are medians and \
                 bands quartiles, over {worlds} worlds."
            ),
        ],
        figures: vec![
            posterior_maps(&Lesson::new(&maps, map_seeds(study, 0), USUAL_EPISODES)?)?,
            curves,
        ],
        tables: vec![trials.medians(LOSS), trials.medians(TRANSFER), means(&attempts)],
        notes: vec![trials.convergence()],
    })
}

fn posterior_maps(lesson: &Lesson) -> Result<Figure> {
    let found = lesson.fit(Settings::default())?.rewards.centred();
    let (means, sds): (Vec<f64>, Vec<f64>) =
        found.iter().map(|normal| (normal.mean, normal.sd)).unzip();
    let mut truth = lesson.world.row_rewards();
    let level = mean(truth.iter().copied());
    truth.iter_mut().for_each(|reward| *reward -= level);

    let layout = Layout::new(lesson.world.positions.clone());
    let reward = ColourScale::linear(
        "Centred reward",
        Palette::Viridis,
        truth.iter().chain(&means).copied(),
    );
    let spread = ColourScale::linear("Standard deviation", Palette::Heat, sds.iter().copied());
    let panels = [
        Map::new("(a) True reward", &layout, &truth, &reward),
        Map::new("(b) Posterior mean", &layout, &means, &reward),
        Map::new("(c) Posterior sd", &layout, &sds, &spread),
    ];
    let mut data = Table::new("", ["x", "y", "true", "mean", "sd"]);
    for (cell, &[x, y]) in lesson.world.positions.iter().enumerate() {
        data.push([x, y, truth[cell], means[cell], sds[cell]].map(Cell::Number));
    }
    Ok(Figure { name: "gp-maps", panels: panels.map(|map| map.draw()).to_vec(), columns: 3, data })
}
