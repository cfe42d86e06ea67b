use mdp_core::{Backup, Bundle, Mdp, Routes, SolveStatus, Solver, Task, random_stream};
use rand::{Rng, RngExt};

/// Links that lead at most `reach` states away, and so make loops, traps and dead ends.
fn network(states: usize, reach: usize, discount: f64, rng: &mut impl Rng) -> Mdp {
    let mut builder = Mdp::builder(discount);
    for state in 0..states {
        if rng.random_bool(0.05) {
            builder.destination();
        } else {
            let actions = 0..rng.random_range(1..=5);
            let next = |_| [(state + states - reach + rng.random_range(0..=2 * reach)) % states];
            builder.state(Vec::from_iter(actions.map(next)));
        }
    }
    builder.build().unwrap()
}

fn exact(mdp: &Mdp, task: &Task) -> mdp_core::Solution {
    let mut solver = Solver::new(mdp);
    solver.tolerance = 1e-10;
    solver.solve(task).unwrap().clone()
}

#[test]
fn a_bundle_agrees_with_the_general_solver_or_gives_up() {
    let (mut solvable, mut solved) = (0, 0);
    for seed in 0..400 {
        let rng = &mut random_stream(seed, 0);
        let (states, discount) =
            (rng.random_range(20..200), [1.0, 1.0, 0.99, 0.6][seed as usize % 4]);
        let mdp = network(states, rng.random_range(2..20), discount, rng);
        let (size, level) = ([1.0, 1.0, 500.0][seed as usize % 3], rng.random_range(-3.0..0.0));
        let mut draw = |count| Vec::from_iter((0..count).map(|_| rng.random_range(-1.0..0.3f64)));
        let rewards =
            [(); 8].map(|()| Vec::from_iter(draw(mdp.pairs()).iter().map(|r| size * (r + level))));
        let scales =
            Vec::from_iter(draw(states * (seed as usize % 7 % 2)).into_iter().map(f64::exp));
        let (backup, ones) =
            ([Backup::Soft, Backup::Max][usize::from(seed % 5 == 0)], vec![1.0; mdp.entries()]);
        let tasks = Vec::from_iter((0..rng.random_range(4..=8)).map(|lane| Task {
            goal: Some(rng.random_range(0..states as u32)),
            scales: &scales,
            temperature: 0.8,
            ..Task::new(&ones, &rewards[if seed < 200 { 0 } else { lane }], backup)
        }));
        let wanted = Vec::from_iter(tasks.iter().map(|task| exact(&mdp, task)));
        let is_solvable = wanted.iter().all(|own| own.status == SolveStatus::Solved);
        solvable += usize::from(is_solvable);
        let Some(bundle) = Bundle::solve(&mdp, &tasks, discount, 1e-7) else { continue };
        assert!(is_solvable, "seed {seed}");
        solved += 1;
        for ((lane, wanted), state) in
            wanted.iter().enumerate().flat_map(|own| (0..states).map(move |at| (own, at)))
        {
            let (found, value) = (bundle.value(state, lane), wanted.values[state]);
            assert!(
                found == value || (found - value).abs() < 1e-7,
                "seed {seed}: {found}, {value}"
            );
            for (found, pair) in bundle.weights(state).iter().zip(mdp.pairs_of(state)) {
                assert!((found[lane] - wanted.weights[pair]).abs() < 1e-6, "seed {seed}");
            }
        }
    }
    assert!((300..400).contains(&solvable) && solved * 10 > solvable * 9, "{solved} of {solvable}");
}

#[test]
fn a_well_mixed_graph_is_summed_without_factors_down_to_its_smallest_values() {
    let (states, rng) = (1500, &mut random_stream(1, 0));
    let mut builder = Mdp::builder(1.0);
    for state in 0..states {
        builder.state(
            [
                state + 1,
                rng.random_range(0..states),
                rng.random_range(0..states),
                rng.random_range(0..states),
            ]
            .map(|next| [next % states]),
        );
    }
    let (mdp, ones) = (builder.build().unwrap(), vec![1.0; 4 * states]);
    let noise = Vec::from_iter(ones.iter().map(|_| rng.random_range(-0.1..0.1)));
    // Four steps at a cost of ln 4, or 1.386, are the edge of finite values.
    for cost in [1.3, 1.4, 2.0, 40.0] {
        let rewards = Vec::from_iter(noise.iter().map(|noise| cost * (noise - 1.0)));
        let task = Task { goal: Some(7), ..Task::new(&ones, &rewards, Backup::Soft) };
        let routes = Routes::new(&mdp, &task);
        assert_eq!(routes.is_some(), cost > 1.386);
        let Some(routes) = routes else { continue };
        assert_eq!(routes.work().factorisations, 0);
        let z = routes.desirability(&[7]);
        for (own, value) in z.iter().zip(exact(&mdp, &task).values) {
            assert!((own[0].ln() - z[7][0].ln() - value).abs() < 1e-8, "cost {cost}");
        }
        // Row 7 of G' b is column 7 of G times b.
        let (mut b, mut column) =
            (Vec::from_iter(noise[..states].iter().map(|&x| [x; 8])), vec![[0.0; 8]; states]);
        column[7][0] = 1.0;
        routes.multiply(&mut column, false);
        routes.multiply(&mut b, true);
        let wanted: f64 = column.iter().zip(&noise).map(|(own, x)| own[0] * x).sum();
        assert!((b[7][0] / wanted - 1.0).abs() < 1e-9, "cost {cost}");
    }
}

#[test]
fn a_product_for_a_few_states_is_that_for_all() {
    for seed in 0..20 {
        let rng = &mut random_stream(seed, 0);
        let mdp = network(400, rng.random_range(2..30), 1.0, rng);
        let (ones, rewards) = (vec![1.0; mdp.entries()], vec![-2.0; mdp.pairs()]);
        let routes = Routes::new(&mdp, &Task::new(&ones, &rewards, Backup::Soft)).unwrap();
        let mut all = Vec::from_iter((0..400).map(|_| [(); 8].map(|()| rng.random::<f64>())));
        let (mut few, wanted) = (all.clone(), [(); 5].map(|()| rng.random_range(0..400)));
        routes.multiply(&mut all, false);
        routes.multiply_for(&mut few, &wanted);
        assert_eq!(wanted.map(|at| few[at as usize]), wanted.map(|at| all[at as usize]));
    }
}
