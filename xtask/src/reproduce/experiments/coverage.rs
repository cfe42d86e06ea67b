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
/// In the smaller data sets, an action that the expert avoids is seen only a few times.
const EPISODES: [usize; 2] = [200, 2000];
const STEPS: usize = 20;
/// The share of each outcome distribution that is spread evenly, so that no probability is zero.
const SPREAD: f64 = 0.15;

const LABELS: [&str; 3] = ["episodes", "method", "dynamics"];

/// Each method, with the backup that it assumes and the expert has.
const METHODS: [(&str, Backup, DynamicsFit); 3] = [
    ("serd-sp", Backup::Max, DynamicsFit::Joint),
    ("serd", Backup::Soft, DynamicsFit::Joint),
    ("mdce", Backup::Soft, DynamicsFit::CountedFirst),
];

/// Whether each interval of one fit holds the truth. A missing interval does not.
struct Hits {
    converged: bool,
    weights: Vec<bool>,
    dynamics: Vec<bool>,
}

/// The coverage of each parameter, in one method's fits to data sets of one kind.
struct Coverage {
    labels: [String; 3],
    style: usize,
    weights: Vec<f64>,
    dynamics: Vec<f64>,
    not_converged: usize,
}

pub fn run(study: &Study) -> Result<Section> {
    let data_sets = study.effort.data_sets;
    let seeds: Vec<u64> = (0..data_sets).map(|set| study.seed(Draw::Training, set)).collect();
    let world = small_world(study.seed(Draw::NewMap, 0))?;
    let (mut results, mut panels) = (Vec::new(), Vec::new());
    for episodes in EPISODES {
        let first = results.len();
        for (style, (method, backup, estimate)) in METHODS.into_iter().enumerate() {
            let learned = World { backup, ..world.clone() };
            for (dynamics, world) in
                [("known", learned.clone().with_known_dynamics()), ("learned", learned)]
            {
                let scenario = Scenario::of(world)?;
                let fits = in_parallel(method, &seeds, |&seed| {
                    check(&scenario, estimate, episodes, seed)
                })?;
                results.push(Coverage {
                    labels: [episodes.to_string(), method.into(), dynamics.into()],
                    style,
                    weights: shares(&fits, |fit| &fit.weights),
                    dynamics: shares(&fits, |fit| &fit.dynamics),
                    not_converged: fits.iter().filter(|fit| !fit.converged).count(),
                });
            }
        }
        panels.push(chart(episodes, &results[first..]).draw());
    }
    Ok(Section {
        text: vec![format!(
            "{data_sets} data sets of each size, with {STEPS} steps to an episode. The world is a satellite grid of \
             {SIDE} by {SIDE} random grey values, where episodes start anywhere and no outcome is \
             impossible. Each method has its default settings and the expert that it assumes. A \
             missing interval counts as a miss."
        )],
        figures: vec![Figure {
            name: "coverage",
            panels,
            columns: 2,
            data: by_parameter(&results),
        }],
        tables: vec![pooled(&results)],
        notes: Vec::new(),
    })
}

fn pooled(results: &[Coverage]) -> Table {
    let headings = LABELS.into_iter().chain(["for weights", "for dynamics", "not converged"]);
    let mut table = Table::new("Share of 95% intervals that hold the truth", headings);
    let mean = |shares: &[f64]| Cell::Number(shares.iter().sum::<f64>() / shares.len() as f64);
    for Coverage { labels, weights, dynamics, not_converged, .. } in results {
        table.push(labels.iter().map(Cell::text).chain([
            mean(weights),
            mean(dynamics),
            Cell::text(not_converged),
        ]));
    }
    table
}

fn by_parameter(results: &[Coverage]) -> Table {
    let mut table = Table::new("", LABELS.into_iter().chain(["block", "parameter", "coverage"]));
    for Coverage { labels, weights, dynamics, .. } in results {
        for (block, shares) in [("weights", weights), ("dynamics", dynamics)] {
            for (parameter, &share) in shares.iter().enumerate() {
                table.push(labels.iter().map(Cell::text).chain([
                    Cell::text(block),
                    Cell::text(parameter),
                    Cell::Number(share),
                ]));
            }
        }
    }
    table
}

fn chart(episodes: usize, results: &[Coverage]) -> Chart {
    let dots = |result: &Coverage| {
        let points = result
            .dynamics
            .iter()
            .zip(0..)
            .map(|(&share, outcome)| Point::new(outcome.into(), share));
        Series::new(&result.labels[1], Mark::Dots(result.style), points)
    };
    let mut series: Vec<Series> =
        results.iter().filter(|result| !result.dynamics.is_empty()).map(dots).collect();
    let nominal = series[0].points.iter().map(|point| Point::new(point.x, serd::COVERAGE));
    series.push(Series::new("95%", Mark::Reference, nominal));
    Chart {
        title: format!("Each probability, from {episodes} episodes"),
        x: Axis::linear("Outcome, model by model"),
        y: Axis::linear("Coverage"),
        series,
    }
}

pub(super) fn small_world(seed: u64) -> Result<World> {
    let grey = random_stream(seed, 0).random_iter().take(SIDE * SIDE).collect();
    let mut world = bench_env::satellite_on(&Landscape::from_grey(SIDE, grey)?)?;
    let even = world.model_names.len() as f64 / world.outcome_names.len() as f64;
    world.outcome_probabilities.iter_mut().for_each(|chance| *chance += SPREAD * (even - *chance));
    Ok(World { starts: (0..(SIDE * SIDE) as u32).collect(), episode_length: STEPS, ..world })
}

fn check(scenario: &Scenario, dynamics: DynamicsFit, episodes: usize, seed: u64) -> Result<Hits> {
    let truth = &scenario.truth.parameters;
    let settings = Settings {
        temperature: Temperature::Fixed(truth.temperature),
        expert: scenario.truth.expert.clone(),
        dynamics,
        seed,
        ..Settings::default()
    };
    let fit = serd::fit(scenario.environment(), &scenario.demonstrate(episodes, seed), &settings)?;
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
