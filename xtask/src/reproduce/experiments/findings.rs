//! How often intervals for a ratio, a counterfactual and a discount hold the truth, and how often
//! tests reject a true model.

use anyhow::{Context, Result};
use irl::{
    Agent, Column, Definition, Discount, Estimate, FitOptions, Frame, Keep, Overrides, Problem,
    SimulateOptions, SolveOptions, Tables, UNWATCHED,
};

use crate::reproduce::{
    section::{Cell, Section, Table},
    study::{Draw, Study, in_parallel},
};

const STATES: u32 = 8;
const DISCOUNT: f64 = 0.8;
const FEE: f64 = 3.0;
/// At twice this the expert all but never risks it, and half the data sets cannot bound it.
const BREAKDOWN: f64 = 6.0;
/// The chance that a machine that runs wears further.
const WEARS: f64 = 0.6;
const EPISODES: usize = 100;
const STEPS: usize = 40;
const MEASURES: [&str; 6] = [
    "the interval holds breakdown / fee",
    "the interval holds the share of services at half the fee",
    "the interval holds the mean value at half the fee",
    "the interval holds the discount",
    "the likelihood-ratio test rejects the true discount",
    "Wald's test rejects breakdown = 2 * fee",
];

pub fn run(study: &Study) -> Result<Section> {
    let seeds: Vec<u64> =
        (0..study.effort.data_sets).map(|set| study.seed(Draw::Training, set)).collect();
    let (known, learned) = (machine(true)?, machine(false)?);
    let expert = |fee: f64| {
        let weights = vec![("fee".into(), fee), ("breakdown".into(), BREAKDOWN)];
        Agent::new(&known, None, &Overrides { weights, ..Overrides::default() })
    };
    let asked = SolveOptions { long_run: true, start: Some("0".into()), ..SolveOptions::default() };
    let halved = expert(FEE / 2.0)?.solve(&asked)?;
    let truths = [halved.long_run.context("no long run")?[1], halved.plan.values[0]];
    let expert = expert(FEE)?;
    let outcomes = in_parallel("findings", &seeds, |&seed| {
        let play = SimulateOptions {
            episodes: EPISODES,
            steps: STEPS,
            seed: Some(seed),
            start: asked.start.clone(),
            goal: None,
        };
        check(
            &learned.with_demonstrations(&mut expert.simulate(&play, UNWATCHED)?, Keep::Counts)?,
            truths,
        )
    })?;
    let mut table = Table::new("At 95% and 5%", ["share of data sets in which", "share"]);
    for (index, measure) in MEASURES.into_iter().enumerate() {
        let hits = outcomes.iter().filter(|hits| hits[index]).count();
        table.push([Cell::text(measure), Cell::Number(hits as f64 / outcomes.len() as f64)]);
    }
    let text = format!(
        "{} data sets of {EPISODES} episodes of {STEPS} steps. A machine wears through {STATES} states and breaks \
         down in the last, unless it is serviced for a fee. How early that is done shows the discount. Each fit \
         has the default settings, and learns the weights, the dynamics and the discount. A missing interval \
         counts as a miss, and a missing test as a rejection.",
        seeds.len()
    );
    Ok(Section { text: vec![text], figures: Vec::new(), tables: vec![table], notes: Vec::new() })
}

fn check(problem: &Problem, [share, mean_value]: [f64; 2]) -> Result<[bool; 6]> {
    let learning = FitOptions { discount: Some(Discount::Learn), ..FitOptions::default() };
    let (model, held) = (
        irl::fit(problem, &learning, UNWATCHED)?,
        irl::fit(problem, &FitOptions::default(), UNWATCHED)?,
    );
    let halved = Overrides {
        formulas: vec!["fee = fee / 2".parse().map_err(anyhow::Error::msg)?],
        ..Overrides::default()
    };
    let solved = Agent::new(problem, Some(&model), &halved)?
        .solve(&SolveOptions { intervals: true, ..SolveOptions::default() })?;
    let intervals = solved.intervals.context("no intervals")?;
    let holds = |estimate: Estimate, truth: f64| {
        estimate.interval.is_some_and(|at| (at.low..=at.high).contains(&truth))
    };
    let wald = model.test(
        &format!("breakdown = {} * fee", BREAKDOWN / FEE).parse().map_err(anyhow::Error::msg)?,
    );
    Ok([
        holds(model.derive("breakdown / fee")?, BREAKDOWN / FEE),
        holds(intervals.long_run.context("no long run")?[1], share),
        holds(intervals.mean_value, mean_value),
        model.discount.is_some_and(|discount| holds(discount, DISCOUNT)),
        !irl::likelihood_ratio(&held, &model).is_ok_and(|test| test.p_value >= 0.05),
        !wald.is_ok_and(|test| test.p_value >= 0.05),
    ])
}

/// The machine, with its chance of wear known or to be learned.
fn machine(is_known: bool) -> Result<Problem> {
    let last = STATES - 1;
    let moves = |state: u32| {
        [
            (state, "run", state, "wear", "same", 1.0 - WEARS),
            (state, "run", last.min(state + 1), "wear", "worse", WEARS),
            (state, "service", 0, "service", "new", 1.0),
        ]
    };
    let rows: Vec<_> = (0..STATES).flat_map(moves).collect();
    let transitions = Frame::new("transitions")
        .with("state", Column::Indices(rows.iter().map(|row| row.0).collect()))
        .with("action", Column::text(rows.iter().map(|row| row.1)))
        .with("next_state", Column::Indices(rows.iter().map(|row| row.2).collect()));
    let transitions = match is_known {
        true => {
            transitions.with("probability", Column::Numbers(rows.iter().map(|row| row.5).collect()))
        }
        false => transitions
            .with("model", Column::text(rows.iter().map(|row| row.3)))
            .with("outcome", Column::text(rows.iter().map(|row| row.4))),
    };
    let pairs = || (0..STATES).flat_map(|state| [(state, "run"), (state, "service")]);
    let features = Frame::new("features")
        .with("state", Column::Indices(pairs().map(|pair| pair.0).collect()))
        .with("action", Column::text(pairs().map(|pair| pair.1)))
        .with("fee", Column::Numbers(pairs().map(|pair| -f64::from(pair.1 == "service")).collect()))
        .with(
            "breakdown",
            Column::Numbers(pairs().map(|pair| -f64::from(pair.0 == last)).collect()),
        );
    let tables =
        Tables { transitions: Some(transitions), features: Some(features), ..Tables::default() };
    Ok(Problem::new(Definition::new(DISCOUNT), tables, Keep::Counts)?)
}
