//! SERD-SP differs from MDCE in its policy model and in learning the dynamics jointly. Soft SERD
//! differs only in the second, and a soft expert turns the first against SERD-SP.

use anyhow::Result;
use irl_grad::Expert;
use mdp_core::Backup;

use super::SHORTFALL;
use crate::reproduce::{
    methods::{Fitted, Method},
    scenario::Scenario,
    section::{Figure, Section, Table},
    study::{Draw, Study},
    trials::{Trial, Trials},
};

pub fn run(study: &Study) -> Result<Section> {
    let effort = study.effort;
    let soft = study.scenario()?.altered(|truth| truth.expert = Expert::boltzmann(Backup::Soft))?;
    let soft_fits = study.fit_all(&soft, &Method::ALL, effort.episodes, effort.seeds)?;
    let measure = |scenario: &Scenario, fits: &[Trial<Fitted>]| {
        let examiner = scenario.examiner(effort.fresh_episodes, study.seed(Draw::Fresh, 0))?;
        Trials::measure(fits, [SHORTFALL], |trial| Ok([examiner.shortfall(&trial.result)?]))
    };
    let experts = [
        ("The paper's expert", "max", measure(&study.scenario()?, study.fits()?)?),
        ("A soft (MDCE) expert", "soft", measure(&soft, &soft_fits)?),
    ];
    let panels = experts.iter().zip(["(a)", "(b)"]).map(|((expert, _, trials), letter)| {
        trials.chart(&format!("{letter} {expert}"), SHORTFALL).draw()
    });
    let data = Table::stacked(
        "expert",
        experts.iter().map(|(_, backup, trials)| (*backup, trials.table())),
    );
    Ok(Section {
        text: vec![
            "Soft SERD has MDCE's policy model and learns the dynamics as SERD-SP does. So the step from \
             MDCE to soft SERD is what joint learning gains, and the step from soft SERD to SERD-SP is what \
             the policy model gains. The first expert plans as SERD-SP assumes, and the second as MDCE \
             assumes. Lower is better."
                .into(),
        ],
        figures: vec![Figure { name: "control", panels: panels.collect(), columns: 2, data }],
        tables: experts.iter().map(|(expert, _, trials)| trials.medians(SHORTFALL).of(expert)).collect(),
        notes: experts.iter().map(|(expert, _, trials)| format!("{expert}. {}", trials.convergence())).collect(),
    })
}
