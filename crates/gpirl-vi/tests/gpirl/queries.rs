//! What a posterior answers, against its own samples and the kernel's formula.

use bench_env::{clique, triangle};
use gpirl_vi::{Covariance, Fit, Inducing, Normal, Settings};
use irl_grad::Expert;
use mdp_core::{Demonstrations, Step};

use crate::{environment, features, fit, held};

fn sparse(covariance: Covariance) -> Fit {
    let world = clique(8).unwrap();
    let settings = Settings { inducing: Inducing::Rows(vec![0, 6, 2]), covariance, ..held() };
    fit(&world, &world.demonstrations(20, 3, 1).unwrap(), &settings)
}

fn assert_describes(normal: Normal, values: impl Iterator<Item = f64>) {
    let scores: Vec<f64> = values.map(|value| (value - normal.mean) / normal.sd).collect();
    let moment =
        |power| scores.iter().map(|score| score.powi(power)).sum::<f64>() / scores.len() as f64;
    assert!(
        moment(1).abs() < 0.04 && (moment(2) - 1.0).abs() < 0.05,
        "{} {}",
        moment(1),
        moment(2)
    );
}

#[test]
fn samples_have_the_stated_moments() {
    for covariance in [Covariance::Diagonal, Covariance::Full] {
        let rewards = sparse(covariance).rewards;
        let samples: Vec<Vec<f64>> = (0..10_000).map(|index| rewards.sample(1, index)).collect();
        for row in 0..8 {
            assert_describes(rewards.raw()[row], samples.iter().map(|sample| sample[row]));
            if covariance == Covariance::Diagonal {
                let centred =
                    samples.iter().map(|sample| sample[row] - sample.iter().sum::<f64>() / 8.0);
                assert_describes(rewards.centred()[row], centred);
            } else if row != 4 {
                assert_describes(
                    rewards.contrast(row, 4).unwrap(),
                    samples.iter().map(|sample| sample[row] - sample[4]),
                );
            }
        }
        assert_eq!(rewards.contrast(0, 8), None);
    }
}

#[test]
fn predictions_match_the_fit_and_return_to_the_prior_far_away() {
    let (fit, world) = (sparse(Covariance::Diagonal), clique(8).unwrap());
    let same = fit.posterior.predict(&features(&world), &[Some(0), Some(6), Some(2)]).unwrap();
    for (again, first) in same.raw().iter().zip(fit.rewards.raw()) {
        assert!((again.mean - first.mean).abs() < 1e-9 && (again.sd - first.sd).abs() < 1e-9);
    }
    assert!(fit.posterior.predict(&features(&world), &[Some(1), None, None]).is_err());

    let far = features(&world).with_table(1, (100..108).map(f64::from).collect()).unwrap();
    let contrast = fit.posterior.predict(&far, &[None; 3]).unwrap().contrast(0, 2).unwrap();
    let variance = 2.0 * 5.0 * (1.0 - (-0.5 * 4.0 - 0.005_f64).exp());
    assert!(contrast.mean == 0.0 && (contrast.sd.powi(2) - variance).abs() < 1e-4);
}

#[test]
fn the_policy_is_least_certain_where_nothing_was_seen() {
    let world = triangle().unwrap();
    // From state 0, 75 of 100 choices go to state 1.
    let data = Demonstrations::from_episodes(
        (0..100).map(|turn| [Step::new(0, turn / 75, 1 + turn / 75)]),
    );
    let (fit, features) = (fit(&world, &data, &held()), features(&world));
    let expert = Expert::boltzmann(world.backup);
    let draws = fit
        .rewards
        .policies(environment(&world, &features), &expert, &fit.parameters, None, 2_000, 0)
        .unwrap();
    let (band, variation) = (draws.bands(0.9).unwrap()[0], draws.total_variation(&world.mdp));
    // The binomial interval is 0.75 give or take 0.071.
    assert!((band.low - 0.675).abs() < 0.015 && (band.high - 0.815).abs() < 0.015, "{band:?}");
    assert!(variation[1].min(variation[2]) > 3.0 * variation[0], "{variation:?}");
}
