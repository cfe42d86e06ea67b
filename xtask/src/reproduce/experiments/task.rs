//! The paper's Figure 1: the map, and what the expert makes of it.

use anyhow::{Context, Result};
use irl_report::{ColourScale, Layout, Map, Palette, headings};
use mdp_core::Chain;

use crate::reproduce::{
    section::{Cell, Figure, Section, Table},
    study::Study,
};

pub fn run(study: &Study) -> Result<Section> {
    let (landscape, scenario) = (&study.landscape, study.scenario()?);
    let (world, policy) = (&scenario.world, &scenario.policy);
    let (probabilities, solution) = (&world.probabilities(), world.solve(None)?);
    let chain = Chain { mdp: &world.mdp, probabilities, policy };
    let visits =
        chain.occupancy(&world.start_distribution()).context("the visits are not finite")?;
    let forest: Vec<f64> = landscape.forest().iter().map(|&forest| forest.into()).collect();
    let (rewards, values) = (world.row_rewards(), &solution.values);
    let arrows = &headings(&world.mdp, probabilities, policy, &world.positions);

    let side = study.picture.size();
    let pixels =
        Layout::new((0..side * side).map(|at| [(at % side) as f64, (at / side) as f64]).collect());
    let cells = Layout::new(world.positions.clone());
    let (starts, goals) = (&landscape.starts(), &[landscape.goal()]);
    let grey = ColourScale::linear("Grey value", Palette::Grey, [0.0, 1.0]);
    let terrain = ColourScale::classes(Palette::Terrain, &["open ground", "forest"]);
    let reward = ColourScale::linear("Reward per step", Palette::Viridis, rewards.iter().copied());
    let value = ColourScale::linear("Optimal value", Palette::Viridis, values.iter().copied());
    let often =
        ColourScale::logarithmic("Discounted visits", Palette::Heat, visits.iter().copied());
    let panels = [
        Map::new("(a) Image", &pixels, study.picture.grey(), &grey),
        Map { starts, goals, ..Map::new("(b) Grid", &cells, landscape.grey(), &grey) },
        Map::new("(c) Terrain", &cells, &forest, &terrain),
        Map::new("(d) Reward", &cells, &rewards, &reward),
        Map { arrows, ..Map::new("(e) Value and policy", &cells, values, &value) },
        Map::new("(f) Expected state frequency", &cells, &visits, &often),
    ];

    let mut data = Table::new("", ["x", "y", "gray", "forest", "reward", "value", "visits"]);
    for (cell, [x, y]) in world.positions.iter().enumerate() {
        let layers =
            [landscape.grey(), &forest, &rewards, values, &visits].map(|layer| layer[cell]);
        data.push([*x, *y].into_iter().chain(layers).map(Cell::Number));
    }
    let mut routes =
        Table::new("Discounted steps from each start", ["start", "in forest", "at the goal"]);
    for &start in starts {
        let from: Vec<f64> = (0..forest.len()).map(|cell| f64::from(cell == start)).collect();
        let visits = chain.occupancy(&from).context("the visits are not finite")?;
        let in_forest = visits.iter().zip(&forest).map(|(visits, forest)| visits * forest).sum();
        let [x, y] = world.positions[start];
        routes.push([
            Cell::text(format!("({x}, {y})")),
            Cell::Number(in_forest),
            Cell::Number(visits[goals[0]]),
        ]);
    }
    Ok(Section {
        text: vec![format!(
            "The task of Herman, Gindele, Wagner, Schmitt and Burgard (ESANN 2016), on {0} by {0} cells. \
             The reward is 6 for the goal plus 6 times the grey value. A move succeeds with probability \
             0.8 on open ground and 0.3 in the forest. The expert plans optimally at discount 0.99 and \
             chooses by a softmax of Q at temperature 2. A learner sees only its episodes, and is told \
             neither the weights nor the probabilities.",
            landscape.size()
        )],
        figures: vec![Figure {
            name: "figure-1",
            panels: panels.iter().map(Map::draw).collect(),
            columns: 3,
            data,
        }],
        tables: vec![routes],
        notes: Vec::new(),
    })
}
