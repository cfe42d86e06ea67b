use irl_kernels::LANES;
use mdp_core::{Backup, Chain, Method, SolveStatus, Solver, Task, solve};
use proptest::{prelude::*, test_runner::RngSeed};
use rand::RngExt;

use crate::models::{Model, distance};

fn backups() -> impl Strategy<Value = Backup> {
    prop_oneof![Just(Backup::Max), Just(Backup::Soft)]
}

fn models(discounts: &'static [f64]) -> impl Strategy<Value = Model> {
    (
        any::<u64>(),
        3..80usize,
        prop_oneof![Just(2), Just(80)],
        0..3usize,
        proptest::sample::select(discounts),
    )
        .prop_map(|(seed, states, reach, terminals, discount)| {
            Model::random(seed, states, reach, terminals, discount)
        })
}

impl std::fmt::Debug for Model {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} states at discount {}", self.mdp.states(), self.mdp.discount())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_method_is_within_its_bound(model in models(&[0.0, 0.5, 0.9]), backup in backups(), temperature in 0.05..3.0, goal in proptest::option::of(0..3u32)) {
        let task = Task { temperature, goal, ..model.task(backup) };
        let exact = model.iterate(&task, 330);
        for method in [Method::Tuned, Method::ValueIteration] {
            let mut solver = Solver::new(&model.mdp);
            solver.method = method;
            let solution = solver.solve(&task).unwrap();
            prop_assert_eq!(solution.status, SolveStatus::Solved);
            prop_assert!(solution.error_bound <= 1e-6);
            prop_assert!(distance(&solution.values, &exact) <= solution.error_bound + 1e-11);
        }
    }

    #[test]
    fn warm_starts_reach_the_fixed_point(model in models(&[0.95, 0.999, 0.9999]), backup in backups(), scale in -5.0..5.0) {
        let mut solver = Solver::new(&model.mdp);
        solver.solve(&model.task(backup)).unwrap();
        let rewards: Vec<f64> = model.rewards.iter().map(|reward| reward * scale).collect();
        let task = Task { rewards: &rewards, ..model.task(backup) };
        let (warm, cold) = (solver.solve(&task).unwrap(), solve(&model.mdp, &task).unwrap());
        prop_assert_eq!((warm.status, cold.status), (SolveStatus::Solved, SolveStatus::Solved));
        prop_assert!(distance(&warm.values, &cold.values) <= 2e-6);
        prop_assert!(distance(&model.back_up(&task, &warm.values), &warm.values) <= 2e-6 * (1.0 - model.mdp.discount()));
    }

    #[test]
    fn a_solver_takes_another_discount(seed in any::<u64>(), backup in backups()) {
        let mut model = Model::random(seed, 30, 30, 6, 0.7);
        model.rewards.iter_mut().for_each(|reward| *reward -= 4.5);
        let mut solver = Solver::new(&model.mdp);
        for discount in [0.9, 1.0, 0.0, 0.9999] {
            solver.discount = discount;
            let cold = solve(&model.mdp.with_discount(discount).unwrap(), &model.task(backup)).unwrap();
            let warm = solver.solve(&model.task(backup)).unwrap();
            prop_assert!(warm.values.iter().zip(&cold.values).all(|(a, b)| a == b || (a - b).abs() < 2e-6));
        }
        solver.discount = 1.5;
        prop_assert!(solver.solve(&model.task(backup)).is_err());
    }

    #[test]
    fn passing_over_actions_loses_none(seed in any::<u64>(), states in 2..30usize, dense: bool, discount in prop_oneof![Just(0.99), Just(0.9999)]) {
        let model = Model::crowded(seed, states, dense, discount);
        let solution = solve(&model.mdp, &model.task(Backup::Max)).unwrap();
        prop_assert_eq!(solution.status, SolveStatus::Solved);
        prop_assert!(distance(&model.back_up(&model.task(Backup::Max), &solution.values), &solution.values) <= 2e-6 * (1.0 - discount));
    }

    #[test]
    fn undiscounted_costs_reach_the_fixed_point(seed in any::<u64>(), backup in backups()) {
        let mut model = Model::random(seed, 30, 30, 6, 1.0);
        model.rewards.iter_mut().for_each(|reward| *reward -= 4.5);
        let solution = solve(&model.mdp, &model.task(backup)).unwrap();
        prop_assume!(solution.values.iter().all(|value| value.is_finite()));
        prop_assert_eq!(solution.status, SolveStatus::Solved);
        prop_assert!(distance(&solution.values, &model.iterate(&model.task(backup), 1000)) < 1e-6);
    }

    #[test]
    fn long_undiscounted_routes_are_never_called_unbounded(seed in any::<u64>()) {
        let mut model = Model::grid(12, 1.0);
        let mut rng = mdp_core::random_stream(seed, 0);
        model.rewards.iter_mut().for_each(|reward| *reward = -rng.random_range(1.7..12.0));
        let task = Task { goal: Some(rng.random_range(0..144)), ..model.task(Backup::Soft) };
        let solution = solve(&model.mdp, &task).unwrap();
        prop_assert_eq!(solution.status, SolveStatus::Solved);
        prop_assert!(distance(&model.back_up(&task, &solution.values), &solution.values) < 1e-6);
    }

    #[test]
    fn a_horizon_is_that_many_backups(seed in any::<u64>(), backup in backups(), horizon in 1..6usize) {
        let model = Model::random(seed, 20, 3, 0, 1.0);
        let unrolled = model.mdp.unroll(horizon).unwrap();
        let rewards = [model.rewards.repeat(horizon), vec![0.0; 20]].concat();
        let solution = solve(&unrolled, &Task::new(&model.probabilities.repeat(horizon), &rewards, backup)).unwrap();
        prop_assert!(distance(&solution.values[..20], &model.iterate(&model.task(backup), horizon)) < 1e-12);
    }

    #[test]
    fn linear_solves_agree_in_every_form(model in prop_oneof![3 => models(&[0.5, 0.99]), 1 => any::<u64>().prop_map(|seed| Model::crowded(seed, 20, false, 0.99))], backup in backups(), load in prop_oneof![Just(0), Just(10_000)]) {
        let states = model.mdp.states();
        let mut solver = Solver::new(&model.mdp);
        let policy = solver.solve(&model.task(backup)).unwrap().weights.clone();
        let mut system = solver.system(&model.probabilities, |_| true);
        system.expect(load);
        let b = &model.rewards[..states];
        let (mut x, mut y) = (b.to_vec(), vec![1.0; states]);
        system.solve(&mut x, 1e-12).unwrap();
        system.solve_transposed(&mut y, 1e-12).unwrap();
        for state in 0..states {
            let entries = model.mdp.pairs_of(state).flat_map(|pair| model.mdp.entries_of(pair).zip(model.mdp.successors_of(pair)).map(move |entry| (pair, entry)));
            let future: f64 = entries.map(|(pair, (entry, &next))| policy[pair] * model.probabilities[entry] * x[next as usize]).sum();
            prop_assert!((x[state] - model.mdp.discount() * future - b[state]).abs() < 1e-8);
        }
        let paired: f64 = y.iter().zip(b).map(|(y, b)| y * b).sum();
        prop_assert!((paired - x.iter().sum::<f64>()).abs() < 1e-6);
        let mut block: Vec<[f64; LANES]> = b.iter().map(|b| std::array::from_fn(|lane| b * lane as f64)).collect();
        system.solve_block(&mut block, 1e-12).unwrap();
        prop_assert!(block.iter().zip(&x).all(|(row, x)| row[0] == 0.0 && (row[3] - 3.0 * x).abs() < 1e-7));
    }

    #[test]
    fn occupancy_weighs_rewards_into_values(model in models(&[0.5, 0.99])) {
        let solution = solve(&model.mdp, &model.task(Backup::Max)).unwrap();
        let chain = Chain { mdp: &model.mdp, probabilities: &model.probabilities, policy: &solution.weights };
        prop_assert!(distance(&chain.values(&model.rewards).unwrap(), &solution.values) < 1e-5);
        let mut start = vec![0.0; model.mdp.states()];
        start[0] = 1.0;
        let visits = chain.occupancy(&start).unwrap();
        let earned: f64 = (0..model.mdp.pairs()).map(|pair| visits[model.mdp.state_of(pair)] * solution.weights[pair] * model.rewards[pair]).sum();
        prop_assert!((earned - solution.values[0]).abs() < 1e-5);
    }
}
