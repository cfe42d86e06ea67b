//! How often the default 95% intervals hold the truth, over many simulated data sets.

use anyhow::{Context, Result};
use bench_env::{Landscape, World};
use irl_grad::Status;
use irl_report::{Axis, Chart, Mark, Point, Series};
use mdp_core::{Backup, random_stream};
use rand::RngExt;
use serd::{DynamicsFit, Interval, Settings, Temperature};

use crate::reproduce::{
    scenario::Scenario,
    section::{Cell, Figure, Section, Table},
    study::{Draw, Study, in_parallel},
};

const SIDE: usize = 6;
const EPISODES: usize = 200;
const STEPS: usize = 20;
/// The share of each outcome distribution that is spread evenly, so that no probability is zero.
const SPREAD: f64 = 0.15;

/// Each method, with the backup that it assumes and the expert has.
const METHODS: [(&str, Backup, DynamicsFit); 3] = [
    ("serd, max", Backup::Max, DynamicsFit::Joint),
    ("serd, soft", Backup::Soft, DynamicsFit::Joint),
    ("mdce", Backup::Soft, DynamicsFit::CountedFirst),
];

/// Whether each interval of one fit holds the truth. A missing interval does not.
struct Hits {
    converged: bool,
    weights: Vec<bool>,
    dynamics: Vec<bool>,
}

pub fn run(study: &Study) -> Result<Section> {
    let data_sets = study.effort.data_sets;
    let seeds: Vec<u64> = (0..data_sets).map(|set| study.seed(Draw::Training, set)).collect();
    let mut summary = Table::new(
        "Share of 95% intervals that hold the truth",
        ["method", "dynamics", "for weights", "for dynamics", "not converged"],
    );
    let mut data = Table::new("", ["method", "dynamics", "block", "parameter", "coverage"]);
    let mut series = Vec::new();
    for (style, (method, backup, estimate)) in METHODS.into_iter().enumerate() {
        let learned = World { backup, ..small_world(study.seed(Draw::NewMap, 0))? };
        for (dynamics, world) in
            [("known", learned.clone().with_known_dynamics()), ("learned", learned)]
        {
            let scenario = Scenario::of(world)?;
            let hits = in_parallel(method, &seeds, |&seed| check(&scenario, estimate, seed))?;
            let blocks = [
                ("weights", shares(&hits, |fit| &fit.weights)),
                ("dynamics", shares(&hits, |fit| &fit.dynamics)),
            ];
            let pooled = blocks
                .iter()
                .map(|(_, shares)| Cell::Number(shares.iter().sum::<f64>() / shares.len() as f64));
            let failed = Cell::text(hits.iter().filter(|fit| !fit.converged).count());
            summary
                .push([method, dynamics].map(Cell::text).into_iter().chain(pooled).chain([failed]));
            for (block, shares) in &blocks {
                for (parameter, &share) in shares.iter().enumerate() {
                    data.push(
                        [method, dynamics, block]
                            .map(Cell::text)
                            .into_iter()
                            .chain([Cell::text(parameter), Cell::Number(share)]),
                    );
                }
            }
            let [_, (_, by_outcome)] = &blocks;
            if !by_outcome.is_empty() {
                let point = |(outcome, &share)| Point::new(outcome as f64, share);
                series.push(Series::new(
                    method,
                    Mark::Dots(style),
                    by_outcome.iter().enumerate().map(point),
                ));
            }
        }
    }
    series.push(Series::new(
        "nominal",
        Mark::Reference,
        series[0].points.iter().map(|point| Point::new(point.x, serd::COVERAGE)),
    ));
    let chart = Chart {
        title: "Each outcome probability".into(),
        x: Axis::linear("Outcome"),
        y: Axis::linear("Coverage"),
        series,
    };
    Ok(Section {
        text: vec![format!(
            "{data_sets} data sets of {EPISODES} episodes of {STEPS} steps, on a satellite grid of {SIDE} by {SIDE} random \
             grey values where episodes start anywhere and no outcome is impossible. Each method has its \
             default settings and the expert that it assumes. A missing interval counts as a miss."
        )],
        figures: vec![Figure { name: "coverage", panels: vec![chart.draw()], columns: 1, data }],
        tables: vec![summary],
        notes: Vec::new(),
    })
}

fn small_world(seed: u64) -> Result<World> {
    let grey = random_stream(seed, 0).random_iter().take(SIDE * SIDE).collect();
    let mut world = bench_env::satellite_on(&Landscape::from_grey(SIDE, grey)?)?;
    let even = world.model_names.len() as f64 / world.outcome_names.len() as f64;
    world.outcome_probabilities.iter_mut().for_each(|chance| *chance += SPREAD * (even - *chance));
    Ok(World { starts: (0..(SIDE * SIDE) as u32).collect(), episode_length: STEPS, ..world })
}

fn check(scenario: &Scenario, dynamics: DynamicsFit, seed: u64) -> Result<Hits> {
    let truth = &scenario.truth.parameters;
    let settings = Settings {
        temperature: Temperature::Fixed(truth.temperature),
        expert: scenario.truth.expert.clone(),
        dynamics,
        seed,
        ..Settings::default()
    };
    let fit = serd::fit(scenario.environment(), &scenario.demonstrate(EPISODES, seed), &settings)?;
    let uncertainty = fit.uncertainty.context("a fit has no intervals")?;
    let hits = |intervals: &[Option<Interval>], truths: &[f64]| {
        let holds = |(interval, truth): (&Option<Interval>, &f64)| {
            interval.is_some_and(|at| (at.low..=at.high).contains(truth))
        };
        intervals.iter().zip(truths).map(holds).collect()
    };
    Ok(Hits {
        converged: fit.status == Status::Converged,
        weights: hits(&uncertainty.weights, &truth.weights),
        dynamics: hits(&uncertainty.real, &truth.real),
    })
}

/// For each parameter of a block, the share of fits whose interval holds it.
fn shares(fits: &[Hits], block: fn(&Hits) -> &[bool]) -> Vec<f64> {
    let share = |parameter: usize| {
        fits.iter().filter(|fit| block(fit)[parameter]).count() as f64 / fits.len() as f64
    };
    (0..block(&fits[0]).len()).map(share).collect()
}
