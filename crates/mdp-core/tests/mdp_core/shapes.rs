//! What the solver finds out about a model, and keeps.

use mdp_core::{Backup, Mdp, Solver, random_stream, solve};
use rand::{RngExt, seq::SliceRandom};

use crate::models::{Model, distance};

/// By listing what each state can reach.
fn has_rival_traps(mdp: &Mdp) -> bool {
    let reach = |from: usize| {
        let (mut found, mut served) = (vec![from], 0);
        while let Some(&state) = found.get(served) {
            for &next in mdp.successors_of_state(state) {
                found.extend((!found.contains(&(next as usize))).then_some(next as usize));
            }
            served += 1;
        }
        found
    };
    let reached = Vec::from_iter((0..mdp.states()).map(reach));
    let is_trapped = |&state: &usize| {
        !mdp.is_terminal(state) && reached[state].iter().all(|&to| reached[to].contains(&state))
    };
    reached.iter().any(|own| {
        let trapped = Vec::from_iter(own.iter().copied().filter(is_trapped));
        trapped.iter().any(|other| !reached[trapped[0]].contains(other))
    })
}

#[test]
fn traps_are_rivals_only_if_one_state_leads_to_both() {
    let mut rivalries = 0;
    for seed in 0..500 {
        let (rng, mut builder) = (&mut random_stream(seed, 0), Mdp::builder(0.9));
        let states = rng.random_range(2..14);
        for state in 0..states {
            match rng.random_range(0..8) {
                0 => builder.terminal(),
                1 | 2 => builder.state([[state]]),
                3..6 => builder.state([[rng.random_range(0..states)]]),
                _ => builder.state([(); 2].map(|()| [rng.random_range(0..states)])),
            };
        }
        let mdp = builder.build().unwrap();
        assert_eq!(mdp.has_rival_traps(), has_rival_traps(&mdp), "seed {seed}");
        rivalries += usize::from(mdp.has_rival_traps());
    }
    assert!((50..450).contains(&rivalries), "{rivalries}");
}

#[test]
fn one_action_shows_a_shuffled_line_that_another_jumps_along() {
    const STATES: usize = 2_000;
    let (rng, mut builder) = (&mut random_stream(0, 0), Mdp::builder(0.999));
    let mut numbers = Vec::from_iter(0..STATES);
    numbers.shuffle(rng);
    for state in 0..STATES {
        let wear = numbers.iter().position(|&number| number == state).unwrap();
        let onwards = |from: usize| [from, from + 1].map(|next| numbers[next.min(STATES - 1)]);
        builder.state([onwards(wear.saturating_sub(30)), onwards(wear)]);
    }
    let mdp = builder.build().unwrap();
    let rewards = Vec::from_iter((0..mdp.pairs()).map(|_| rng.random::<f64>()));
    let model = Model { probabilities: vec![0.5; mdp.entries()], rewards, mdp };
    let task = model.task(Backup::Soft);
    let solution = solve(&model.mdp, &task).unwrap();
    assert!(distance(&model.back_up(&task, &solution.values), &solution.values) < 2e-9);
    let work = solution.work;
    assert_eq!((work.linear_iterations, work.factorisations), (0, work.newton_steps));
}

#[test]
fn shared_rows_are_kept_only_within_an_edition() {
    const STATES: usize = 60;
    let mut builder = Mdp::builder(0.9);
    for _ in 0..STATES {
        builder.state((0..6).map(|action| (0..10).map(move |at| 10 * action + at)));
    }
    let mdp = builder.build().unwrap();
    let rewards = Vec::from_iter((0..mdp.pairs()).map(|pair| (pair as f64).sin()));
    let mut solver = Solver::new(&mdp);
    for (edition, favourite) in [(Some(1), 0), (Some(1), 0), (Some(2), 4), (None, 7), (None, 9)] {
        let chance = |entry| if entry % 10 == favourite { 0.55 } else { 0.05 };
        let probabilities = (0..mdp.entries()).map(chance).collect();
        let model = Model { mdp: mdp.clone(), probabilities, rewards: rewards.clone() };
        solver.edition = edition;
        let values = &solver.solve(&model.task(Backup::Soft)).unwrap().values;
        assert!(distance(values, &model.iterate(&model.task(Backup::Soft), 300)) < 2e-6);
    }
}
