//! Small versions of the benchmarks, which `cargo xtask reproduce` runs at full size.

use bench_env::{ObjectFeatures, binaryworld, objectworld};
use gpirl_vi::{Inducing, KernelFit, Settings};
use irl_grad::Expert;

use crate::{environment, features, fit};

fn small() -> Settings {
    Settings { inducing: Inducing::AtMost(64), ..Settings::default() }
}

#[test]
fn objectworld_is_learned_transferred_and_covered() {
    let [world, other] = [11, 12].map(|seed| {
        objectworld(20, ObjectFeatures::Distances, seed).unwrap().with_known_dynamics()
    });
    let fit = fit(&world, &world.demonstrations(64, 8, 11).unwrap(), &small());
    let loss = world.expected_value_difference(&world.by_pair(&fit.rewards.mean())).unwrap();
    let elsewhere = fit.posterior.predict(&features(&other), &[None; 64]).unwrap();
    let transfer = other.expected_value_difference(&other.by_pair(&elsewhere.mean())).unwrap();
    assert!(loss < 0.5 && transfer < 0.5, "{loss} {transfer}");
    let [outer_1, outer_2, inner_1, inner_2] = fit.relevance[..] else { panic!("four features") };
    assert!(outer_1.min(outer_2) > 5.0 * inner_1.max(inner_2), "{:?}", fit.relevance);

    let (features, expert) = (features(&world), Expert::boltzmann(world.backup));
    let draws = fit.rewards.policies(
        environment(&world, &features),
        &expert,
        &fit.parameters,
        None,
        100,
        0,
    );
    let (bands, truth) = (draws.unwrap().bands(0.9).unwrap(), world.policy(None).unwrap());
    let covered = bands
        .iter()
        .zip(&truth)
        .filter(|(band, truth)| (band.low..=band.high).contains(truth))
        .count();
    assert!(covered as f64 > 0.8 * truth.len() as f64, "{covered}");
}

#[test]
fn binary_features_are_never_warped() {
    let world = binaryworld(5, 3).unwrap();
    let data = world.demonstrations(16, 8, 3).unwrap();
    let plain = fit(&world, &data, &Settings { kernel: KernelFit::Unwarped, ..small() });
    assert_eq!(fit(&world, &data, &small()).posterior, plain.posterior);
}

#[test]
fn threads_do_not_change_the_result() {
    let world = objectworld(17, ObjectFeatures::Distances, 4).unwrap();
    let (data, settings) = (
        world.demonstrations(8, 8, 4).unwrap(),
        Settings { inducing: Inducing::AtMost(12), ..small() },
    );
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| fit(&world, &data, &settings).posterior)
    });
    assert_eq!(one, three);
}
