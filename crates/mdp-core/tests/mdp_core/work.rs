use mdp_core::{Backup, SolveStatus, solve};

use crate::models::{Model, distance};

#[test]
fn work_counts() {
    let models = [
        ("grid", Model::grid(64, 0.99)),
        ("patient grid", Model::grid(24, 0.9999)),
        ("random graph", Model::random(1, 8000, 8000, 0, 0.99)),
        ("chain", Model::random(2, 3000, 3, 0, 0.9999)),
        ("many actions", Model::crowded(3, 500, false, 0.99)),
    ];
    let mut table = String::new();
    for (name, model) in &models {
        for backup in [Backup::Max, Backup::Soft] {
            let solution = solve(&model.mdp, &model.task(backup)).unwrap();
            assert_eq!(solution.status, SolveStatus::Solved);
            assert!(
                distance(&model.back_up(&model.task(backup), &solution.values), &solution.values)
                    < 2e-8
            );
            table += &format!("{name}, {backup:?}: {:?}\n", solution.work);
        }
    }
    insta::assert_snapshot!(table);
}

#[test]
fn threads_change_nothing() {
    let model = Model::random(3, 20_000, 20_000, 0, 0.95);
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            [Backup::Max, Backup::Soft]
                .map(|backup| solve(&model.mdp, &model.task(backup)).unwrap())
        })
    };
    assert!(on(1) == on(3));
}
