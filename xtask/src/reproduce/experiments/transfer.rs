//! Rewards and dynamics learned on one map, applied to others.

use anyhow::Result;

use super::SHORTFALL;
use crate::reproduce::{
    scenario::Scenario,
    section::{Figure, Section},
    study::{Draw, Study},
    trials::{Measure, Trials},
};

const REGRET: Measure =
    Measure { column: "value_lost", label: "True value lost", logarithmic: true };

pub fn run(study: &Study) -> Result<Section> {
    let effort = study.effort;
    let new_map =
        |seed| Scenario::of(bench_env::satellite(effort.side, study.seed(Draw::NewMap, seed))?);
    let maps: Vec<Scenario> = (0..effort.seeds).map(new_map).collect::<Result<_>>()?;
    let examiners = maps
        .iter()
        .enumerate()
        .map(|(seed, map)| map.examiner(effort.fresh_episodes, study.seed(Draw::Fresh, seed)));
    let examiners: Vec<_> = examiners.collect::<Result<_>>()?;
    let trials = Trials::measure(study.fits()?, [SHORTFALL, REGRET], |trial| {
        Ok([
            examiners[trial.seed].shortfall(&trial.result)?,
            maps[trial.seed].regret(&trial.result)?,
        ])
    })?;
    let panels = [("(a) Predicting the expert there", SHORTFALL), ("(b) Planning there", REGRET)];
    Ok(Section {
        text: vec![
            "Each training set's fits are applied, without any new data, to a generated map of their own. \
             They predict the expert on that map, and plan for it: the policy that is optimal for the \
             learned reward and dynamics is valued under the true ones. Lower is better."
                .into(),
        ],
        figures: vec![Figure {
            name: "transfer",
            panels: panels.map(|(title, measure)| trials.chart(title, measure).draw()).to_vec(),
            columns: 2,
            data: trials.table(),
        }],
        tables: vec![trials.medians(SHORTFALL), trials.medians(REGRET)],
        notes: Vec::new(),
    })
}
