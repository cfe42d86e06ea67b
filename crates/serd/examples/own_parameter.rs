//! A parameter from outside the crate: the power at which a machine's wear hurts.

use std::sync::Arc;

use serd::irl_grad::{Environment, Expert, Features, Primitives};
use serd::irl_infer::{Block, Prior, Transform};
use serd::mdp_core::{self, Backup, Demonstrations, Dynamics, Mdp, Start, Task};
use serd::{Errors, Part, Settings};

const LEVELS: usize = 8;

/// Adds `-0.2 wear^power` to the reward of each pair.
#[derive(Debug)]
struct Curve {
    wear: Vec<f64>,
}

impl Part for Curve {
    fn block(&self) -> Block {
        Block::new("power", vec![1.0], Transform::Log).with_priors([Prior::Transformed {
            index: 0,
            mean: 0.0,
            sd: 1.0,
        }])
    }

    fn apply(&self, power: &[f64], primitives: &mut Primitives) {
        for (reward, wear) in primitives.rewards.iter_mut().zip(&self.wear) {
            *reward -= 0.2 * wear.powf(power[0]);
        }
    }

    fn push_forward(&self, power: &[f64], change: &[f64]) -> Primitives {
        let slope = |wear: &f64| -0.2 * wear.powf(power[0]) * wear.ln() * change[0];
        Primitives { rewards: self.wear.iter().map(slope).collect(), ..Primitives::default() }
    }
}

fn fit_a_power_of(power: f64, errors: Errors) -> Result<serd::Fit, Box<dyn std::error::Error>> {
    // Running a machine may wear it by one level. A service, for a fee, makes it new.
    let mut builder = Mdp::builder(0.9);
    for level in 0..LEVELS {
        builder.state([[level, (level + 1).min(LEVELS - 1)], [0, 1]]);
    }
    let mdp = builder.build()?;
    let moves = vec![0.5; mdp.entries()];
    let dynamics = Dynamics::known(&mdp, moves.clone())?;
    let features = Features::by_pair(&mdp, 1, [0.0, -1.0].repeat(LEVELS))?;
    let environment = Environment { mdp: &mdp, dynamics: &dynamics, features: &features };
    let curve = Curve { wear: (1..=LEVELS).flat_map(|level| [level as f64, 1.0]).collect() };

    let mut truth = Primitives::new(environment, features.row_rewards(&[4.0]), Vec::new());
    curve.apply(&[power], &mut truth);
    let policy = mdp_core::solve(&mdp, &Task::new(&moves, &truth.rewards, Backup::Soft))?.weights;
    let (start, mut rng) = (Start { goal: None, state: 0 }, mdp_core::random_stream(1, 0));
    let mut play = || mdp_core::simulate(&mdp, &moves, &policy, start, &mut rng).take(40).collect();
    let demonstrations =
        Demonstrations::from_episodes((0..100).map(|_| play()).collect::<Vec<Vec<_>>>());

    let (expert, parts) = (Expert::boltzmann(Backup::Soft), vec![Arc::new(curve) as _]);
    Ok(serd::fit(
        environment,
        &demonstrations,
        &Settings { expert, parts, errors, ..Settings::default() },
    )?)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let fit = fit_a_power_of(1.5, Errors::Information)?;
    println!("{}, from a fee of 4 and a power of 1.5:\n{}", fit.status, fit.estimates);
    Ok(())
}

#[test]
fn every_kind_of_error_covers_the_power_alike() {
    let kinds = [
        Errors::Information,
        Errors::Sandwich,
        Errors::Bootstrap { replicates: 200 },
        Errors::Posterior { draws: 1_000 },
    ];
    let intervals = kinds.map(|errors| {
        fit_a_power_of(1.5, errors).unwrap().estimates.intervals("power")[0].unwrap()
    });
    for interval in intervals {
        assert!(
            interval.low < 1.5 && 1.5 < interval.high && interval.std_error < 0.1,
            "{interval:?}"
        );
        assert!((interval.std_error / intervals[0].std_error - 1.0).abs() < 0.25, "{intervals:?}");
    }
}
