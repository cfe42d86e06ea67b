//! An expert who plans as if the forest were easier to cross than it is.

use anyhow::Result;
use bench_env::{World, satellite_outcomes};
use irl_grad::Parameters;
use irl_report::Mark;
use serd::{DynamicsFit, Settings, Temperature};

use super::SHORTFALL;
use crate::reproduce::{
    methods::{Estimator, Method},
    section::{Figure, Section},
    study::{Draw, Study},
    trials::{Measure, Trials},
};

/// How often the expert expects a move to succeed on open ground, rightly, and in the forest.
const BELIEVED_SUCCESS: (f64, f64) = (0.8, 0.6);

const BELIEVED: Measure = Measure {
    column: "believed_success",
    label: "Believed success in the forest",
    logarithmic: false,
};
const REAL: Measure =
    Measure { column: "real_success", label: "Real success in the forest", logarithmic: false };

const METHODS: [Method; 2] = [
    Method {
        name: "own beliefs",
        mark: Mark::Line(0),
        estimator: Estimator::Serd(|truth| held(truth, DynamicsFit::OwnBeliefs)),
    },
    Method {
        name: "true beliefs",
        mark: Mark::Line(1),
        estimator: Estimator::Serd(|truth| held(truth, DynamicsFit::Joint)),
    },
];

pub fn run(study: &Study) -> Result<Section> {
    let effort = study.effort;
    let (episodes, seeds): (&[usize], _) = if effort.quick {
        (&[50, 500, 5000], effort.seeds.min(3))
    } else {
        (&[5, 50, 500, 5000, 50_000], effort.seeds / 2)
    };
    let believed = satellite_outcomes(BELIEVED_SUCCESS.0, BELIEVED_SUCCESS.1);
    let scenario = study.scenario()?.altered(|truth| truth.parameters.believed = believed)?;
    let success = |outcomes: &[f64]| forest_success(&scenario.world, outcomes);
    let examiner = scenario.examiner(effort.fresh_episodes, study.seed(Draw::Fresh, 0))?;
    let fits = study.fit_all(&scenario, &METHODS, episodes, seeds)?;
    let trials = Trials::measure(&fits, [BELIEVED, REAL, SHORTFALL], |trial| {
        let Parameters { believed, real, .. } = &trial.result.parameters;
        Ok([success(believed), success(real), examiner.shortfall(&trial.result)?])
    })?;

    let really = success(&scenario.truth.parameters.real);
    let mut belief = trials.chart("(a) The expert's belief", BELIEVED);
    belief.series.push(trials.reference("truth", BELIEVED_SUCCESS.1));
    let mut reality = trials.chart("(b) The real dynamics", REAL);
    reality.series.push(trials.reference("truth", really));
    let panels = [belief, reality, trials.chart("(c) Fresh demonstrations", SHORTFALL)];
    Ok(Section {
        text: vec![format!(
            "A move in the forest succeeds with probability {really:.1}, and this expert plans as if it were {}. \
             A fit with true beliefs has one set of probabilities for both, and one with own beliefs has \
             two. Beliefs show only through choices and can be traded against the reward, so the weights \
             and the temperature are held at their true values. Successes are means over the four directions.",
            BELIEVED_SUCCESS.1
        )],
        figures: vec![Figure {
            name: "beliefs",
            panels: panels.map(|chart| chart.draw()).to_vec(),
            columns: 3,
            data: trials.table(),
        }],
        tables: [BELIEVED, REAL, SHORTFALL].map(|measure| trials.medians(measure)).into(),
        notes: vec![trials.convergence()],
    })
}

fn held(truth: &Parameters, dynamics: DynamicsFit) -> Settings {
    let fixed = truth.weights.iter().copied().enumerate().collect();
    Settings {
        dynamics,
        fixed,
        temperature: Temperature::Fixed(truth.temperature),
        ..Settings::default()
    }
}

/// The mean probability that a move in the forest has the outcome of its own name.
fn forest_success(world: &World, outcomes: &[f64]) -> f64 {
    let per_model = outcomes.len() / world.model_names.len();
    let is_success = |&outcome: &usize| {
        world.model_names[outcome / per_model].strip_prefix("forest_")
            == Some(&world.outcome_names[outcome])
    };
    let successes: Vec<f64> =
        (0..outcomes.len()).filter(is_success).map(|outcome| outcomes[outcome]).collect();
    successes.iter().sum::<f64>() / successes.len() as f64
}
