use irl_dense::dot;
use irl_infer::{Block, Layout, Prior, Role, Transform, Values};

use crate::assert_close;

/// Every transform and every prior, in an order that their roles change.
fn layout() -> Layout {
    let softmax = || Transform::Softmax { sizes: vec![3, 1, 2] };
    let linear = Transform::Linear { units: vec![2.0, 0.5] };
    let relative = |other: &str, block| Block { relative_to: Some(other.into()), ..block };
    Layout::new(vec![
        Block::new("real", vec![0.2, 0.5, 0.3, 1.0, 0.9, 0.1], softmax())
            .with_priors([Prior::Dirichlet { pseudo_counts: vec![0.5, 1.0, 2.0] }])
            .with_role(Role::Nuisance),
        relative("real", Block::new("believed", vec![0.6, 0.1, 0.3, 1.0, 0.4, 0.6], softmax()))
            .with_priors([Prior::Offsets { sd: 2.0 }])
            .with_role(Role::Nuisance),
        relative("scale", Block::new("weights", vec![1.0, -3.0], linear)).with_priors([
            Prior::Weak { index: 0 },
            Prior::Normal { index: 1, mean: 1.0, sd: 2.0 },
        ]),
        Block::new("scale", vec![1.7], Transform::Log),
        Block::new("share", vec![0.3], Transform::Logistic { low: 0.1, high: 0.9 })
            .with_priors([Prior::Transformed { index: 0, mean: 1.0, sd: 3.0 }]),
        Block::real("table", vec![0.1, 0.7, -2.0]).with_priors([Prior::Exchangeable { sd: 0.5 }]),
    ])
}

fn differences(x: &[f64], function: impl Fn(&[f64]) -> f64) -> Vec<f64> {
    let moved = |index: usize, by: f64| {
        let mut x = x.to_vec();
        x[index] += by;
        function(&x)
    };
    (0..x.len()).map(|index| (moved(index, 1e-6) - moved(index, -1e-6)) / 2e-6).collect()
}

#[test]
fn values_and_coordinates_undo_each_other() {
    let layout = layout();
    let x = layout.coordinates(&layout.start());
    assert_eq!(x.len(), 3 + 3 + 2 + 1 + 1 + 3);
    assert_close(&layout.values(&x).concat(), &layout.start().concat(), 1e-12);
}

#[test]
fn slopes_agree_with_finite_differences() {
    let layout = layout();
    let (at, x) = (layout.start(), layout.coordinates(&layout.start()));
    let slopes: Values =
        at.iter().map(|block| block.iter().map(|v| (7.0 * v).sin()).collect()).collect();
    let along = |values: &Values| values.iter().zip(&slopes).map(|(a, b)| dot(a, b)).sum();
    let numerical = differences(&x, |x| along(&layout.values(x)));
    assert_close(&layout.pull_back(&at, &slopes, x.len()), &numerical, 1e-7);
    assert_close(
        &layout.directions(&at, x.len()).iter().map(along).collect::<Vec<_>>(),
        &numerical,
        1e-7,
    );

    let mut gradient = vec![0.0; x.len()];
    layout.log_prior(&x, &at, &mut gradient);
    let prior = |x: &[f64]| layout.log_prior(x, &layout.values(x), &mut vec![0.0; x.len()]);
    assert_close(&gradient, &differences(&x, prior), 1e-7);
}

#[test]
fn blocks_that_do_not_fit_together_are_refused() {
    assert_eq!(Block::check_all(layout().blocks()), Ok(()));
    let real = || Block::real("x", vec![1.0]);
    for blocks in [
        vec![real(), real()],
        vec![Block::new("x", vec![0.5; 2], Transform::Softmax { sizes: vec![3] })],
        vec![Block::new("x", vec![-1.0], Transform::Log)],
        vec![real().with_priors([Prior::Weak { index: 1 }])],
        vec![Block { relative_to: Some("y".into()), ..real() }, Block::real("y", vec![1.0])],
    ] {
        assert!(Block::check_all(&blocks).is_err(), "{blocks:?}");
    }
}
