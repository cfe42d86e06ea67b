//! The paper's Figure 2: held-out likelihood and the error in the dynamics, as data grows.

use anyhow::Result;

use super::SHORTFALL;
use crate::reproduce::{
    methods::Method,
    section::{Figure, Section},
    study::{Draw, Study},
    trials::{Measure, Trials},
};

const SCORE: Measure =
    Measure { column: "held_out", label: "Log-likelihood (nats per step)", logarithmic: false };
const KL: Measure =
    Measure { column: "dynamics_kl", label: "Mean KL divergence (nats)", logarithmic: true };

pub fn run(study: &Study) -> Result<Section> {
    let (effort, scenario) = (study.effort, study.scenario()?);
    let examiner = scenario.examiner(effort.fresh_episodes, study.seed(Draw::Fresh, 0))?;
    let mut fits = study.fits()?.to_vec();
    fits.retain(|trial| trial.method != Method::SOFT_SERD.name);
    let trials = Trials::measure(&fits, [SCORE, SHORTFALL, KL], |trial| {
        let score = examiner.score(&trial.result)?;
        Ok([score, examiner.true_score - score, scenario.dynamics_kl(&trial.result)])
    })?;

    let mut likelihood = trials.chart("(a) Fresh demonstrations", SCORE);
    likelihood.series.push(trials.reference("true model", examiner.true_score));
    let mut dynamics = trials.chart("(b) Error in the dynamics", KL);
    // The rivals hold the same counted dynamics, so one line stands for both.
    dynamics.series.truncate(2);
    dynamics.series[1].label = "m-estimate (MDCE, REIRL)".into();
    Ok(Section {
        text: vec![format!(
            "SERD-SP learns the reward, the dynamics and the temperature together. Its rivals count the \
             dynamics first and then learn the reward. Lines are medians and bands are quartiles over {} \
             training sets, scored on the choices and transitions of {} fresh episodes of {} steps.",
            effort.seeds, effort.fresh_episodes, scenario.world.episode_length
        )],
        figures: vec![Figure {
            name: "figure-2",
            panels: vec![likelihood.draw(), dynamics.draw()],
            columns: 2,
            data: trials.table(),
        }],
        tables: vec![trials.medians(SCORE), trials.medians(KL)],
        notes: vec![
            format!("The true model scores {:.4} nats per step.", examiner.true_score),
            trials.convergence(),
        ],
    })
}
