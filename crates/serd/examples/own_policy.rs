//! A policy map from outside the crate: an expert with a habit, who favours its first action.

use std::sync::Arc;

use serd::irl_grad::{Boltzmann, Choice, Environment, Expert, Features, Parameters, PolicyMap};
use serd::mdp_core::{Backup, Demonstrations};

/// `pi = softmax(Q / T + habit * [the action is the first])`.
#[derive(Debug)]
struct Habit;

impl PolicyMap for Habit {
    fn start(&self) -> Vec<f64> {
        vec![0.0]
    }

    fn log_probabilities(&self, z: &[f64], parameters: &[f64], output: &mut [f64]) {
        let mut biased = z.to_vec();
        biased[0] += parameters[0];
        Boltzmann.log_probabilities(&biased, &[], output);
    }

    fn gradient(&self, choice: Choice, counts: &[f64], by_z: &mut [f64], by_habit: &mut [f64]) {
        Boltzmann.gradient(choice, counts, by_z, &mut []);
        by_habit[0] += counts[0] - counts.iter().sum::<f64>() * choice.probabilities[0];
    }
}

fn fit_a_habit_of(habit: f64) -> Result<serd::Fit, Box<dyn std::error::Error>> {
    let world = bench_env::satellite(12, 1)?;
    let expert = Expert { backup: Backup::Max, policy_map: Arc::new(Habit) };
    let truth = Parameters {
        temperature: world.temperature,
        policy: vec![habit],
        ..Parameters::new(Vec::new(), Vec::new())
    };
    let policy = expert.policy(&world.mdp, &world.solve(None)?.q, &truth);
    let demonstrations = Demonstrations::from_episodes(world.play(&policy, 500, 40, 1));

    let features = Features::by_state(&world.mdp, 2, world.features.values.clone())?;
    let environment =
        Environment { mdp: &world.mdp, dynamics: &world.dynamics, features: &features };
    Ok(serd::fit(environment, &demonstrations, &serd::Settings { expert, ..Default::default() })?)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let fit = fit_a_habit_of(0.8)?;
    println!("a habit of 0.8 is estimated as {:.2} ({})", fit.parameters.policy[0], fit.status);
    Ok(())
}

#[test]
fn the_habit_is_recovered() {
    assert!((fit_a_habit_of(0.8).unwrap().parameters.policy[0] - 0.8).abs() < 0.1);
}
