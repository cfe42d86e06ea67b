//! Problems and settings that are easy to get wrong.

use std::ops::ControlFlow;

use bench_env::{Reward, World, clique};
use gpirl_vi::{Error, Inducing, Kernel, KernelFit, Settings, fit_watched};
use irl_grad::{Environment, Features, Status};
use mdp_core::{Backup, Demonstrations, Dynamics, Mdp, Step};

use crate::{environment, features, fit, held};

fn wavy() -> (World, Demonstrations) {
    let rewards = (0..8).map(|state| f64::from(state).sin()).collect();
    let world = World { reward: Reward::ByRow(rewards), ..clique(8).unwrap() };
    let data = world.demonstrations(100, 20, 1).unwrap();
    (world, data)
}

/// Fits the wavy world on other features, and checks that the truth is within the intervals.
fn assert_recovers(
    features: impl FnOnce(&World) -> Features,
    settings: &Settings,
) -> gpirl_vi::Fit {
    let (world, data) = wavy();
    let fit = gpirl_vi::fit(environment(&world, &features(&world)), &data, settings).unwrap();
    assert_eq!(fit.status, Status::Converged);
    let truth = world.row_rewards();
    for state in 1..8 {
        let found = fit.rewards.contrast(state, 0).unwrap();
        let (mean, sd) = (found.mean / settings.temperature, found.sd / settings.temperature);
        assert!(
            sd < 0.2 && (mean - truth[state] + truth[0]).abs() < 3.5 * sd,
            "{state}: {found:?}"
        );
    }
    fit
}

#[test]
fn duplicate_and_constant_features_do_no_harm() {
    let table = (0..8).flat_map(|state| [f64::from(state), f64::from(state), 7.0]).collect();
    let fit = assert_recovers(
        |world| features(world).with_table(3, table).unwrap(),
        &Settings::default(),
    );
    assert!(
        fit.relevance[0] > 0.0 && fit.relevance[0] == fit.relevance[1] && fit.relevance[2] == 0.0
    );
}

#[test]
fn states_with_equal_features_or_none_can_differ() {
    assert_recovers(
        |world| features(world).with_table(1, vec![1.0; 8]).unwrap(),
        &Settings::default(),
    );
    assert_recovers(|world| Features::reward_per_state(&world.mdp), &Settings::default());
}

#[test]
fn units_of_features_and_rewards_change_nothing() {
    let plain = assert_recovers(features, &Settings::default());
    let table = (0..8).map(|state| 1e9 + 1e6 * f64::from(state)).collect();
    let hot = Settings { temperature: 1e3, ..Settings::default() };
    let scaled = assert_recovers(|world| features(world).with_table(1, table).unwrap(), &hot);
    for (plain, scaled) in plain.rewards.centred().iter().zip(scaled.rewards.centred()) {
        assert!((plain.mean - scaled.mean / 1e3).abs() < 0.01 * plain.sd);
    }
}

#[test]
fn the_max_backup_is_fitted() {
    let world = World { backup: Backup::Max, ..wavy().0 };
    let fit = fit(
        &world,
        &world.demonstrations(100, 20, 1).unwrap(),
        &Settings { backup: Backup::Max, ..held() },
    );
    let found = fit.rewards.contrast(2, 5).unwrap();
    assert!(
        found.sd < 0.3 && (found.mean - 2f64.sin() + 5f64.sin()).abs() < 3.5 * found.sd,
        "{found:?}"
    );
}

/// A corridor without a discount, whose first state cannot go back and whose last is terminal.
#[test]
fn rewards_of_actions_are_fitted_without_a_discount() {
    let mut builder = Mdp::builder(1.0);
    builder.state([[1]]).state([[0], [2]]).state([[1], [3]]).terminal();
    let mdp = builder.build().unwrap();
    let dynamics = Dynamics::known(&mdp, vec![1.0; 5]).unwrap();
    let forwards = vec![1.0, 0.0, 1.0, 0.0, 1.0];
    let features = Features::new(&mdp, vec![0, 1, 2, 3, 4, Features::NO_ROW], 1, forwards).unwrap();
    let environment = Environment { mdp: &mdp, dynamics: &dynamics, features: &features };
    let walk = |pairs: &[usize]| -> Vec<Step> {
        pairs
            .iter()
            .map(|&pair| Step::new(mdp.state_of(pair), pair, mdp.successors_of(pair)[0] as usize))
            .collect()
    };
    let routes: [&[usize]; 4] = [&[0, 2, 4], &[0, 2, 4], &[0, 1, 0, 2, 4], &[0, 2, 3, 2, 4]];
    let data = Demonstrations::from_episodes(routes.repeat(50).into_iter().map(walk));
    let fit = gpirl_vi::fit(environment, &data, &Settings::default()).unwrap();
    assert_eq!(fit.status, Status::Converged);
    // In the middle states, one choice in six and one in five go back.
    let best: f64 =
        [6.0_f64, 5.0].map(|n| 50.0 * ((n - 1.0) * (n - 1.0).ln() - n * n.ln())).iter().sum();
    assert!((fit.log_likelihood.choices - best).abs() < 0.5, "{:?} {best}", fit.log_likelihood);

    let one = gpirl_vi::fit(
        environment,
        &Demonstrations::from_episodes([walk(routes[2])]),
        &Settings::default(),
    )
    .unwrap();
    assert!(one.unbounded_share > 0.0 && one.log_likelihood.choices.is_finite());
}

#[test]
fn a_fit_that_is_cut_short_says_so() {
    let (world, data) = wavy();
    let features = features(&world);
    let environment = environment(&world, &features);
    let short =
        gpirl_vi::fit(environment, &data, &Settings { max_iterations: 3, ..held() }).unwrap();
    assert_eq!((short.status, short.trace.len()), (Status::OutOfIterations, 3));
    let cancelled = fit_watched(environment, &data, &held(), &|_| ControlFlow::Break(())).unwrap();
    assert_eq!(cancelled.status, Status::Cancelled);
}

#[test]
fn bad_settings_and_failed_factorisations_are_errors() {
    let (world, data) = wavy();
    let features = features(&world);
    let error =
        |settings| gpirl_vi::fit(environment(&world, &features), &data, &settings).unwrap_err();
    for inducing in [
        Inducing::AtMost(0),
        Inducing::Rows(vec![]),
        Inducing::Rows(vec![1, 1]),
        Inducing::Rows(vec![8]),
    ] {
        assert!(matches!(error(Settings { inducing, ..held() }), Error::Setting(_)));
    }
    for kernel in [
        Kernel::new(0.0, &[1.0]),
        Kernel::new(1e300, &[1.0]),
        Kernel::new(1.0, &[f64::NAN]),
        Kernel::new(1.0, &[1.0, 1.0]),
    ] {
        assert!(matches!(
            error(Settings { kernel: KernelFit::Held(kernel), ..held() }),
            Error::Setting(_)
        ));
    }

    let mut broken = fit(&world, &data, &held()).posterior;
    broken.precision[0] = -1.0;
    assert!(matches!(broken.predict(&features, &[None; 8]), Err(Error::Indefinite(_))));
}
