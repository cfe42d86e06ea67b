use mdp_core::{Backup, Chain, Error, Mdp, Routes, SolveStatus, Task, solve};

use crate::models::distance;

/// Three states that each lead to the other two and to a way out.
fn roundabout() -> Mdp {
    let mut builder = Mdp::builder(1.0);
    builder.state([[1], [2], [3]]).state([[0], [2], [3]]).state([[0], [1], [3]]).destination();
    builder.build().unwrap()
}

fn to_the_way_out(rewards: &[f64], backup: Backup) -> Task<'_> {
    Task { goal: Some(3), ..Task::new(&[1.0; 9], rewards, backup) }
}

#[test]
fn equal_actions_earn_their_entropy() {
    let mut builder = Mdp::builder(0.9999);
    builder.state([[0], [0], [0]]);
    let task = Task { temperature: 2.0, ..Task::new(&[1.0; 3], &[0.5; 3], Backup::Soft) };
    let solution = solve(&builder.build().unwrap(), &task).unwrap();
    assert!((solution.values[0] - (0.5 + 2.0 * 3f64.ln()) / 1e-4).abs() < 1e-6);
}

#[test]
fn soft_cycles_are_finite_only_when_steps_cost_more_than_ln_2() {
    let mdp = roundabout();
    for cost in [0.694, 1.0, 800.0] {
        let solution = solve(&mdp, &to_the_way_out(&[-cost; 10], Backup::Soft)).unwrap();
        assert!((solution.values[0] + cost + (1.0 - 2.0 * (-cost).exp()).ln()).abs() < 1e-6);
    }
    for cost in [2f64.ln(), 0.69, 0.0, -5.0] {
        assert_eq!(
            solve(&mdp, &to_the_way_out(&[-cost; 10], Backup::Soft)).unwrap().status,
            SolveStatus::Unbounded
        );
    }
}

#[test]
fn free_cycles_are_harmless_under_max_and_paying_ones_are_not() {
    let mdp = roundabout();
    let solution = solve(&mdp, &to_the_way_out(&[0.0; 10], Backup::Max)).unwrap();
    assert_eq!((solution.status, solution.values), (SolveStatus::Solved, vec![0.0; 4]));
    assert_eq!(
        solve(&mdp, &to_the_way_out(&[0.01; 10], Backup::Max)).unwrap().status,
        SolveStatus::Unbounded
    );
}

#[test]
fn traps_and_other_destinations_are_closed() {
    let mut builder = Mdp::builder(1.0);
    builder.state([vec![1], vec![2, 1], vec![3]]).destination().state([[2]]).destination();
    let task = Task {
        goal: Some(1),
        ..Task::new(&[1.0, 0.5, 0.5, 1.0, 1.0], &[-3.0, 0.0, 0.0, 7.0, 1.0, 7.0], Backup::Soft)
    };
    let solution = solve(&builder.build().unwrap(), &task).unwrap();
    assert_eq!(solution.values, [-3.0, 0.0, f64::NEG_INFINITY, f64::NEG_INFINITY]);
    assert_eq!(solution.weights, [1.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
}

#[test]
fn one_factorisation_serves_goals_with_and_without_actions() {
    let mdp = roundabout();
    let rewards = [-1.0, -2.0, -0.5, -1.5, -0.9, -3.0, -1.1, -1.2, -0.2, 0.0];
    let task = to_the_way_out(&rewards, Backup::Soft);
    assert!(Routes::suit(&mdp, Backup::Soft));
    let z = Routes::new(&mdp, &task).unwrap().desirability(&[3, 1]);
    for (lane, goal) in [3, 1].into_iter().enumerate() {
        let values = solve(&mdp, &Task { goal: Some(goal), ..task }).unwrap().values;
        let expected: Vec<f64> = values.iter().map(|value| value.exp()).collect();
        let found: Vec<f64> = z.iter().map(|row| row[lane] / z[goal as usize][lane]).collect();
        assert!(distance(&found, &expected) < 1e-6);
    }
}

#[test]
fn the_long_run_of_a_periodic_chain_is_its_average() {
    let mut builder = Mdp::builder(0.5);
    builder.state([[1]]).state([[2], [3]]).state([[1]]).state([[1]]);
    let chain = Chain {
        mdp: &builder.build().unwrap(),
        probabilities: &[1.0; 5],
        policy: &[1.0, 0.2, 0.8, 1.0, 1.0],
    };
    assert!(
        distance(&chain.long_run(&[1.0, 0.0, 0.0, 0.0]).unwrap(), &[0.0, 0.1, 0.4, 0.1, 0.4])
            < 1e-8
    );
}

#[test]
fn bad_models_are_refused() {
    let build = |discount, actions: Vec<Vec<usize>>| {
        let mut builder = Mdp::builder(discount);
        builder.state(actions);
        builder.build().unwrap_err()
    };
    assert_eq!(build(90.0, vec![vec![0]]), Error::Discount(90.0));
    assert_eq!(build(0.9, vec![]), Error::DeadEnd { state: 0 });
    assert_eq!(build(0.9, vec![vec![0], vec![]]), Error::NoSuccessor { state: 0, action: 1 });
    assert_eq!(build(0.9, vec![vec![4]]), Error::UnknownState { state: 4, states: 1 });
    assert!(matches!(
        solve(&roundabout(), &to_the_way_out(&[f64::NAN; 10], Backup::Max)),
        Err(Error::Reward { .. })
    ));
}

#[test]
fn a_dense_chain_that_forgets_its_state_has_a_closed_form() {
    let mut builder = Mdp::builder(0.9);
    (0..40).for_each(|_| _ = builder.state([Vec::from_iter(0..40)]));
    let next: Vec<f64> = (1..=40).map(|state| f64::from(state) / 820.0).collect();
    let chain = Chain {
        mdp: &builder.build().unwrap(),
        probabilities: &next.repeat(40),
        policy: &[1.0; 40],
    };
    let mean: f64 = next.iter().map(|chance| chance * chance).sum();
    let values: Vec<f64> = next.iter().map(|reward| reward + 9.0 * mean).collect();
    assert!(distance(&chain.values(&next).unwrap(), &values) < 1e-9);
    let solution = solve(chain.mdp, &Task::new(chain.probabilities, &next, Backup::Max)).unwrap();
    assert!(distance(&solution.values, &values) < 1e-6);
    let visits: Vec<f64> = next.iter().map(|chance| 0.025 + 9.0 * chance).collect();
    assert!(distance(&chain.occupancy(&[0.025; 40]).unwrap(), &visits) < 1e-9);
}
