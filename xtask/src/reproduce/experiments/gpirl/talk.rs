//! Dilkas's experiments: convergence on the triangle, and how the data shape the covariance.

use anyhow::{Context, Result};
use bench_env::{Reward, World, clique, triangle};
use gpirl_vi::{Fit, Kernel, KernelFit, Model, Normal, Settings};
use irl_grad::{Environment, Status};
use irl_report::{Axis, Chart, Mark, Point, Series};
use mdp_core::{Demonstrations, Step};

use super::mean;
use crate::reproduce::{
    scenario::features_of,
    section::{Cell, Figure, Section, Table},
    study::{Draw, Study},
};

const VARIANCES: [&str; 3] = ["raw", "centred", "contrast"];

pub fn run(study: &Study) -> Result<Section> {
    let (triangle, clique, seed) = (triangle()?, clique(10)?, study.seed(Draw::Training, 0));
    let held =
        Settings { kernel: KernelFit::Held(Kernel::new(5.0, &[1.0])), seed, ..Settings::default() };
    let clear = |copies| moves(&triangle, &[(0, 1), (2, 1)].repeat(copies));
    let split = [(0, 1), (0, 1), (0, 1), (0, 2), (2, 1), (2, 1), (2, 1), (2, 0)];
    let course = convergence(
        &triangle,
        &fit(
            &triangle,
            &clear(1),
            &Settings { model: Model::Dilkas, seed, ..Settings::default() },
        )?,
    )?;

    let mut amounts = Table::new(
        "Triangle: mean variance of a reward, and of r2 - r3",
        ["choices", "steps"].into_iter().chain(VARIANCES),
    );
    let mut charts = Vec::new();
    let clear = [1, 2, 3, 10, 100, 1000].map(clear);
    let split = [1, 10, 100, 1000].map(|copies| moves(&triangle, &split.repeat(copies)));
    for (name, title, sets) in [
        ("always to s2", "(a) Always to s2", &clear[..]),
        ("75 / 25", "(b) To s2 three times in four", &split),
    ] {
        let mut series = [0, 1, 2].map(|kind| Series::new(VARIANCES[kind], Mark::Line(kind), []));
        for data in sets {
            let found = variances(&fit(&triangle, data, &held)?)?;
            amounts.push(
                [Cell::text(name), Cell::text(data.choices())]
                    .into_iter()
                    .chain(found.map(Cell::Number)),
            );
            series
                .iter_mut()
                .zip(found)
                .for_each(|(series, y)| series.points.push(Point::new(data.choices() as f64, y)));
        }
        let (x, y) =
            (Axis::logarithmic("Demonstrated steps"), Axis::logarithmic("Posterior variance"));
        charts.push(Chart { title: title.into(), x, y, series: series.into() }.draw());
    }

    let random = Demonstrations::from_episodes(clique.play(
        &vec![1.0 / 9.0; clique.mdp.pairs()],
        100,
        1,
        seed,
    ));
    let clear = moves(&clique, &(0..100).map(|turn| (1 + turn % 9, 0)).collect::<Vec<_>>());
    let mut kinds = Table::new(
        "Clique, 100 steps: the same variances",
        ["choices"].into_iter().chain(VARIANCES),
    );
    for (name, data) in [("random", random), ("always to s1", clear)] {
        kinds.push(
            [Cell::text(name)]
                .into_iter()
                .chain(variances(&fit(&clique, &data, &held)?)?.map(Cell::Number)),
        );
    }
    Ok(Section {
        text: [
            "The triangle has three states, each leading to the other two. The first figure follows a fit to two \
             steps, from s1 and from s3 to s2. It starts from the Laplace approximation under a flexible kernel. \
             Two choices are weak evidence, so the kernel settles near its prior and the policy near uniform.",
            "Dilkas (2019) found no pattern in the covariances as the data grew, and more variance under random \
             than under clear choices. Both are measured again here, with the kernel held at (5, 1). No choice \
             reveals a constant added to all rewards, so its prior variance stays in every raw variance and hides \
             the pattern. Centred variances and contrasts fall with the data, as 1/N where both actions are seen.",
            "On the clique the order is the reverse of his. Random choices compare every state with every other, \
             while clear ones say little of the nine states that are never chosen. The tests check both cases \
             against importance sampling.",
        ]
        .map(String::from)
        .into(),
        figures: vec![course, Figure { name: "gp-covariance", panels: charts, columns: 2, data: amounts.clone() }],
        tables: vec![amounts, kinds],
        notes: Vec::new(),
    })
}

/// One-step episodes on a complete graph, each from one state to another.
fn moves(world: &World, moves: &[(usize, usize)]) -> Demonstrations {
    let pair = |from, to| world.mdp.pairs_of(from).start + to - usize::from(to > from);
    Demonstrations::from_episodes(
        moves.iter().map(|&(from, to)| [Step::new(from, pair(from, to), to)]),
    )
}

fn fit(world: &World, data: &Demonstrations, settings: &Settings) -> Result<Fit> {
    let environment =
        Environment { mdp: &world.mdp, dynamics: &world.dynamics, features: &features_of(world)? };
    let fit = gpirl_vi::fit(environment, data, settings)?;
    anyhow::ensure!(fit.status == Status::Converged, "a fit ended {}", fit.status);
    Ok(fit)
}

/// The [`VARIANCES`].
fn variances(Fit { rewards, .. }: &Fit) -> Result<[f64; 3]> {
    let average = |normals: Vec<Normal>| mean(normals.iter().map(|normal| normal.sd * normal.sd));
    let contrast = rewards.contrast(1, 2).context("there are fewer than three states")?;
    Ok([rewards.raw(), rewards.centred(), vec![contrast]].map(average))
}

fn convergence(triangle: &World, fit: &Fit) -> Result<Figure> {
    const COLUMNS: [&str; 9] =
        ["ELBO", "variance", "precision", "s1", "s2", "s3", "s1 to s2", "s2 to s1", "s3 to s2"];
    let mut rows = Vec::new();
    for step in &fit.trace {
        let (kernel, means) = (&step.kernel, &step.inducing_means);
        let policy =
            World { reward: Reward::ByRow(means.clone()), ..triangle.clone() }.policy(None)?;
        rows.push([
            step.elbo,
            kernel.variance,
            kernel.inputs[0].precision,
            means[0],
            means[1],
            means[2],
            policy[0],
            policy[2],
            policy[5],
        ]);
    }
    let panels = [
        ("(a) ELBO, from each step's draws", Axis::linear("Nats"), 0..1),
        ("(b) Kernel", Axis::logarithmic("Value"), 1..3),
        ("(c) Mean rewards", Axis::linear("Reward"), 3..6),
        ("(d) Policy of the mean rewards", Axis::linear("Probability"), 6..9),
    ];
    let panels = panels.map(|(title, y, columns)| {
        let line = |(colour, column): (usize, usize)| {
            let points =
                rows.iter().enumerate().map(|(step, row)| Point::new(step as f64, row[column]));
            Series::new(COLUMNS[column], Mark::Line(colour), points)
        };
        Chart {
            title: title.into(),
            x: Axis::linear("Step"),
            y,
            series: columns.enumerate().map(line).collect(),
        }
        .draw()
    });
    let mut data = Table::new("", COLUMNS);
    rows.iter().for_each(|row| data.push(row.map(Cell::Number)));
    Ok(Figure { name: "gp-convergence", panels: panels.into(), columns: 2, data })
}
