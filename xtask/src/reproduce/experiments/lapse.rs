//! An expert who now and then acts at random, fitted with each policy map.

use std::sync::Arc;

use anyhow::Result;
use irl_grad::{Expert, Lapse};
use irl_report::Mark;
use mdp_core::Backup;
use serd::Settings;

use super::SHORTFALL;
use crate::reproduce::{
    methods::{Estimator, Method, paper},
    section::{Figure, Section},
    study::{Draw, Study},
    trials::{Measure, Trials},
};

const TRUE_RATE: f64 = 0.1;

const RATE: Measure = Measure { column: "lapse_rate", label: "Lapse rate", logarithmic: false };
const GOAL: Measure = Measure {
    column: "goal_over_temperature",
    label: "Goal weight / temperature",
    logarithmic: false,
};

const METHODS: [Method; 2] = [
    Method {
        name: "lapse",
        mark: Mark::Line(0),
        estimator: Estimator::Serd(|_| Settings { expert: lapsing(), ..paper(Backup::Max) }),
    },
    Method { name: "boltzmann", mark: Mark::Line(1), ..Method::SERD_SP },
];

fn lapsing() -> Expert {
    Expert { backup: Backup::Max, policy_map: Arc::new(Lapse) }
}

pub fn run(study: &Study) -> Result<Section> {
    let effort = study.effort;
    let (episodes, seeds): (&[usize], _) = if effort.quick {
        (&[20, 200, 2000], effort.seeds.min(3))
    } else {
        (&[2, 20, 200, 2000], effort.seeds)
    };
    let scenario = study.scenario()?.altered(|truth| {
        truth.expert = lapsing();
        truth.parameters.policy = vec![Lapse::logit(TRUE_RATE)];
    })?;
    let goal = |parameters: &irl_grad::Parameters| parameters.weights[1] / parameters.temperature;
    let examiner = scenario.examiner(effort.fresh_episodes, study.seed(Draw::Fresh, 0))?;
    let fits = study.fit_all(&scenario, &METHODS, episodes, seeds)?;
    let trials = Trials::measure(&fits, [RATE, GOAL, SHORTFALL], |trial| {
        let parameters = &trial.result.parameters;
        let rate = parameters.policy.first().map_or(f64::NAN, |&logit| Lapse::rate(logit));
        Ok([rate, goal(parameters), examiner.shortfall(&trial.result)?])
    })?;

    let mut rate = trials.chart("(a) The rate of lapses", RATE);
    rate.series.push(trials.reference("truth", TRUE_RATE));
    let mut reward = trials.chart("(b) The reward", GOAL);
    reward.series.push(trials.reference("truth", goal(&scenario.truth.parameters)));
    let panels = [rate, reward, trials.chart("(c) Fresh demonstrations", SHORTFALL)];
    Ok(Section {
        text: vec![format!(
            "With probability {TRUE_RATE}, this expert ignores its plan and picks any action. The Boltzmann \
             policy can explain a blunder only by making every choice noisier, which distorts the reward. \
             The lapse policy learns the rate."
        )],
        figures: vec![Figure {
            name: "lapse",
            panels: panels.map(|chart| chart.draw()).to_vec(),
            columns: 3,
            data: trials.table(),
        }],
        tables: [RATE, GOAL, SHORTFALL].map(|measure| trials.medians(measure)).into(),
        notes: vec![trials.convergence()],
    })
}
