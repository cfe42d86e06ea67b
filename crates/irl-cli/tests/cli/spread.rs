//! What the library carries from a covariance or draws, against differences and simulation.

use irl::{
    Agent, Backup, Beliefs, Discount, Errors, Estimate, FitOptions, Keep, Model, Overrides,
    Parameter, Policy, Prior, Problem, Reward, SimulateOptions, SolveOptions, Temperature,
    UNWATCHED, WeightPrior,
};
use irl_io::ProblemFile;
use mdp_core::random_stream;
use rand::RngExt;
use statrs::distribution::{ChiSquared, ContinuousCDF, Normal};

use crate::{Sandbox, assert_near};

fn read(sandbox: &Sandbox) -> Problem {
    ProblemFile::open(sandbox.path("problem.toml")).unwrap().read(Keep::Episodes).unwrap()
}

fn estimate<'a>(model: &'a mut Model, parameter: &Parameter) -> &'a mut Estimate {
    let named = |all: &'a mut Vec<(String, Estimate)>, name: &String| {
        &mut all.iter_mut().find(|own| own.0 == *name).unwrap().1
    };
    let outcomes = |all: &'a mut Vec<irl::OutcomeModel>, name: &String| {
        &mut all.iter_mut().find(|own| own.name == *name).unwrap().outcomes
    };
    match (parameter, &mut model.reward) {
        (Parameter::Weight(name), Reward::Linear(weights)) => named(weights, name),
        (Parameter::Temperature, _) => &mut model.temperature,
        (Parameter::Discount, _) => model.discount.as_mut().unwrap(),
        (Parameter::LapseRate, _) => model.lapse_rate.as_mut().unwrap(),
        (Parameter::Dynamics(name, outcome), _) => {
            named(outcomes(&mut model.dynamics, name), outcome)
        }
        (Parameter::Belief(name, outcome), _) => named(outcomes(&mut model.beliefs, name), outcome),
        _ => unreachable!(),
    }
}

/// Compares each standard error of a solution with that from a solve for each direction.
fn check_by_differences(problem: &Problem, options: &FitOptions, weights: &str) {
    let model = irl::fit(problem, options, UNWATCHED).unwrap();
    let overrides = Overrides { formulas: vec![weights.parse().unwrap()], ..Overrides::default() };
    let outcomes = |model: &Model| {
        let options = SolveOptions { intervals: true, ..SolveOptions::default() };
        let solved = Agent::new(problem, Some(model), &overrides).unwrap().solve(&options).unwrap();
        let intervals = solved.intervals.unwrap();
        let policy = solved.plan.policy.iter().zip(intervals.policy);
        let policy =
            policy.map(|(&value, interval)| Estimate { interval, ..Estimate::bare(value) });
        [intervals.mean_value]
            .into_iter()
            .chain(intervals.long_run.unwrap())
            .chain(policy)
            .collect::<Vec<_>>()
    };
    const STEP: f64 = 1e-3;
    let (spread, found) = (model.spread.clone().unwrap(), outcomes(&model));
    let (root, mut variances) = (spread.root().unwrap(), vec![0.0; found.len()]);
    for column in 0..root.ncols() {
        let [up, down] = [STEP, -STEP].map(|step| {
            let mut moved = model.clone();
            for (row, parameter) in spread.parameters().iter().enumerate() {
                estimate(&mut moved, parameter).value += step * root[(row, column)];
            }
            outcomes(&moved)
        });
        for (sum, (up, down)) in variances.iter_mut().zip(up.iter().zip(down)) {
            *sum += ((up.value - down.value) / (2.0 * STEP)).powi(2);
        }
    }
    assert!(variances[0] > 0.0 && variances[1] > 0.0);
    for (found, variance) in found.iter().zip(variances) {
        assert_near(
            found.interval.unwrap().std_error,
            variance.sqrt(),
            2e-3 * variance.sqrt() + 1e-6,
        );
    }
}

#[test]
fn intervals_match_a_solve_for_each_parameter() {
    let (sandbox, plain) = (Sandbox::with("machines"), FitOptions::default);
    let scaled = FitOptions {
        temperature: Some(Temperature::Learn),
        fix: vec![("service_cost".into(), 8.0)],
        ..plain()
    };
    for options in [
        plain(),
        scaled,
        FitOptions { backup: Some(Backup::Max), policy: Some(Policy::Lapse), ..plain() },
        FitOptions { beliefs: Some(Beliefs::Own), errors: Some(Errors::Sandwich), ..plain() },
    ] {
        check_by_differences(&read(&sandbox), &options, "service_cost = service_cost^0.9");
    }
    sandbox.edit("problem.toml", "discount", "horizon = 40\ndiscount");
    check_by_differences(&read(&sandbox), &plain(), "");
}

/// From the porch, the expert settles in one of two houses for ever, or leaves.
fn houses() -> Sandbox {
    let sandbox = Sandbox::empty();
    let files = "transitions = 'moves.csv'\nfeatures = 'features.csv'\ndemonstrations = 'seen.csv'";
    let moves = "state,action,next_state,probability\nporch,a,left,0.7\nporch,a,gone,0.3\nporch,b,right,0.5\n\
                 porch,b,porch,0.5\nleft,a,left,1\nleft,b,attic,1\nattic,a,left,1\nattic,b,attic,1\n\
                 right,a,right,1\nright,b,right,1\n";
    let features = "state,action,view,effort\nporch,a,0,1\nporch,b,0,0\nleft,a,0,1\nleft,b,0,0\nattic,a,1,1\n\
                    attic,b,1,0\nright,a,0,1\nright,b,0,0\ngone,,0,0\n";
    sandbox
        .write("problem.toml", format!("discount = 0.6\nterminal = ['gone']\n{files}\n"))
        .write("moves.csv", moves)
        .write("features.csv", features)
        .write("seen.csv", "state,action\nporch,a\n");
    sandbox.done(
        "simulate . --weights view=1.5,effort=0.5 --episodes 2000 --steps 6 --out played.csv",
    );
    sandbox.edit("problem.toml", "seen.csv", "played.csv");
    sandbox
}

#[test]
fn intervals_hold_with_several_closed_classes_and_a_learned_discount() {
    let options = FitOptions { discount: Some(Discount::Learn), ..FitOptions::default() };
    check_by_differences(&read(&houses()), &options, "effort = -effort");
}

/// The ranks of parameters drawn from the prior among 9 spaced draws of their posterior, counted
/// for each of the two weights and one outcome of each distribution.
fn rank_counts(backup: Backup, runs: u64) -> Vec<[f64; 10]> {
    let problem = read(&Sandbox::with("machines"));
    let mut truth = irl::fit(
        &problem,
        &FitOptions { backup: Some(backup), ..FitOptions::default() },
        UNWATCHED,
    )
    .unwrap();
    let parameters = truth.spread.take().unwrap().parameters().to_vec();
    let (mean, sd) = (1.0, 1.0);
    let mut counts = vec![[0.0; 10]; parameters.len()];
    for seed in 0..runs {
        let mut rng = random_stream(seed, 77);
        for parameter in &parameters {
            estimate(&mut truth, parameter).value = match parameter.is_outcome() {
                true => -rng.random::<f64>().ln(),
                false => Normal::new(mean, sd).unwrap().inverse_cdf(rng.random()),
            };
        }
        for outcomes in truth.dynamics.iter_mut().map(|model| &mut model.outcomes) {
            let total: f64 = outcomes.iter().map(|(_, chance)| chance.value).sum();
            outcomes.iter_mut().for_each(|(_, chance)| chance.value /= total);
        }
        let play = SimulateOptions {
            episodes: 3,
            steps: 10,
            seed: Some(seed),
            ..SimulateOptions::default()
        };
        let mut played =
            Agent::as_fitted(&problem, &truth).unwrap().simulate(&play, UNWATCHED).unwrap();
        let options = FitOptions {
            backup: Some(backup),
            prior: Some(Prior::None),
            weight_prior: vec![WeightPrior { name: None, mean, sd }],
            errors: Some(Errors::Posterior),
            draws: Some(400),
            seed: Some(seed),
            ..FitOptions::default()
        };
        let seen = problem.with_demonstrations(&mut played, Keep::Counts).unwrap();
        let spread = irl::fit(&seen, &options, UNWATCHED).unwrap().spread.unwrap();
        for (place, parameter) in parameters.iter().enumerate() {
            let value = estimate(&mut truth, parameter).value;
            counts[place][spread.draws().step_by(45).filter(|draw| draw[place] < value).count()] +=
                1.0;
        }
    }
    counts
}

fn check_calibration(runs: u64) {
    for backup in [Backup::Soft, Backup::Max] {
        for counts in rank_counts(backup, runs) {
            let expected = runs as f64 / 10.0;
            let statistic: f64 =
                counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
            let p_value = ChiSquared::new(9.0).unwrap().sf(statistic);
            println!("{backup} {counts:?} p = {p_value:.3}");
            assert!(p_value > 1e-3, "{backup}: {counts:?}");
        }
    }
}

#[test]
fn the_truth_ranks_uniformly_among_the_draws() {
    check_calibration(20);
}

#[test]
#[ignore = "takes minutes"]
fn the_truth_ranks_uniformly_in_many_runs() {
    check_calibration(400);
}
