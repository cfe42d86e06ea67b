//! No fit that reports convergence scores below the truth by more than its prior explains.
//!
//! `AWKWARD=0..3000 cargo test --test defaults awkward -- --nocapture` tries that range of seeds.

use irl::{Agent, Backup, FitOptions, Method, Model, Overrides, Prior, UNWATCHED, Warning};
use rayon::prelude::*;

use crate::generator::{Awkward, awkward};

/// What a weak prior may cost where the likelihood has a maximum, with the optimiser's tolerance.
const ALLOWANCE: f64 = 0.3;

enum Outcome {
    Right,
    Unconverged(String),
    Wrong(String),
}

fn judge(case: &Awkward, method: Method) -> Outcome {
    let options = FitOptions { method: Some(method), ..FitOptions::default() };
    let model = match irl::fit(&case.problem, &options, UNWATCHED) {
        Ok(model) if model.converged() => model,
        Ok(model) => return Outcome::Unconverged(format!("{:?}", model.record.failure)),
        Err(irl::Error::NoSolution(cause)) => return Outcome::Unconverged(cause),
        Err(error) => return Outcome::Wrong(error.to_string()),
    };
    let shortfall = shortfall(case, &model);
    let is_held = |warning: &Warning| matches!(warning, Warning::WeightsRunAway(_));
    let allowance = match method {
        // A reward for each pair, drawn from a prior that may suit it badly, costs nats for each.
        Method::Gpirl => 3.0 * case.problem.mdp().pairs() as f64,
        // Only here may the prior hold a weight back, at some cost.
        _ if model.record.warnings.iter().any(is_held) => 3.0,
        _ => ALLOWANCE,
    };
    if shortfall > allowance {
        let (truth, summary, warnings) = (&case.weights, model.summary(), &model.record.warnings);
        let weights = summary.split("\n\n").nth(1).unwrap_or_default();
        return Outcome::Wrong(format!(
            "{shortfall:.2} nats below {truth:?}, {warnings:?}\n{weights}"
        ));
    }
    if model.backup == Backup::Max || method == Method::Gpirl || !model.dynamics.is_empty() {
        return Outcome::Right;
    }
    // Where the likelihood has a maximum, the default is at it, and does not say that there is none.
    let free =
        irl::fit(&case.problem, &FitOptions { prior: Some(Prior::None), ..options }, UNWATCHED);
    let Some(free) = free.ok().filter(has_clear_maximum) else {
        return Outcome::Right;
    };
    let loss = free.record.log_likelihood.total() - model.record.log_likelihood.total();
    let warnings = &model.record.warnings;
    if loss < 0.05 && !warnings.iter().any(is_held) {
        return Outcome::Right;
    }
    Outcome::Wrong(format!(
        "{loss:.3} nats below the maximum, with {warnings:?}\n{}",
        free.summary()
    ))
}

/// A maximum on a plateau, where every standard error dwarfs its weight, is not a clear one.
fn has_clear_maximum(model: &Model) -> bool {
    let is_clear = |(_, weight): &(String, irl::Estimate)| {
        weight.interval.is_some_and(|interval| interval.std_error < weight.value.abs())
    };
    model.converged() && model.record.warnings.is_empty() && model.weights().iter().any(is_clear)
}

/// How much better the true weights explain the choices. Learned dynamics are the fit's on both sides.
fn shortfall(case: &Awkward, model: &Model) -> f64 {
    let truth = Overrides {
        weights: case.weights.clone(),
        backup: Some(model.backup),
        ..Overrides::default()
    };
    let agent = match model.method {
        Method::Gpirl => Agent::new(&case.problem, None, &truth)
            .or_else(|_| Agent::new(&case.known, None, &truth)),
        _ => Agent::new(&case.problem, Some(model), &truth),
    };
    let score = agent.and_then(|agent| agent.evaluate());
    score.map_or(f64::NEG_INFINITY, |score| score.log_likelihood.choices)
        - model.record.log_likelihood.choices
}

fn check(method: Method, usual: u64) {
    let asked = std::env::var("AWKWARD").ok();
    let bounds = asked.as_ref().and_then(|range| range.split_once(".."));
    let seeds = bounds.map_or(0..usual, |(from, to)| from.parse().unwrap()..to.parse().unwrap());
    let backup =
        if method == Method::SerdSp { mdp_core::Backup::Max } else { mdp_core::Backup::Soft };
    let cases = seeds.into_par_iter().filter_map(|seed| awkward(seed, backup));
    let outcomes: Vec<_> = cases.map(|case| (judge(&case, method), case.about)).collect();
    let (mut wrong, mut unconverged) = (0, 0);
    for (outcome, about) in &outcomes {
        let (count, cause) = match outcome {
            Outcome::Right => continue,
            Outcome::Unconverged(cause) => (&mut unconverged, cause),
            Outcome::Wrong(cause) => (&mut wrong, cause),
        };
        *count += 1;
        println!("{method}, {about}: {cause}");
    }
    println!(
        "{method}: of {} fits, {wrong} are wrong and {unconverged} did not converge",
        outcomes.len()
    );
    assert!(wrong == 0 && 10 * unconverged <= outcomes.len());
}

#[test]
fn serd() {
    check(Method::Serd, 60);
}

#[test]
fn serd_sp() {
    check(Method::SerdSp, 30);
}

#[test]
fn mdce() {
    check(Method::Mdce, 60);
}

#[test]
fn gpirl() {
    check(Method::Gpirl, 4);
}

/// Trees whose likelihood is low all the way from small weights to a narrow peak.
#[test]
fn peaks_where_two_traps_balance_are_found() {
    for seed in [11283, 11811] {
        let case = awkward(seed, mdp_core::Backup::Soft).unwrap();
        assert!(matches!(judge(&case, Method::Serd), Outcome::Right), "{}", case.about);
    }
}
