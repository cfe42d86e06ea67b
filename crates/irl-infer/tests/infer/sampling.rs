use irl_dense::Matrix;
use irl_infer::{
    Block, Diagnostics, Errors, Evidence, Infeasible, Information, LogPosterior, Options, Prior,
    Status, Target, Transform, UNWATCHED, Values, fit,
};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use rand_distr::StandardNormal;
use statrs::distribution::{Beta, ContinuousCDF};

use crate::assert_close;

/// Outcomes seen 7, 2 and 0 times, and a coin that fell 3 times one way and once the other.
#[derive(Clone)]
struct Dice;

const COUNTS: [f64; 3] = [7.0, 2.0, 0.0];

impl Target for Dice {
    type Error = Infeasible;

    fn gradient(&mut self, at: &Values) -> Result<(f64, Values), Infeasible> {
        let (die, coin) = (|| COUNTS.iter().zip(&at[0]), at[1][0]);
        let value = die().map(|(count, p)| count * p.ln()).sum::<f64>()
            + 3.0 * coin.ln()
            + (1.0 - coin).ln();
        Ok((
            value,
            vec![
                die().map(|(count, p)| count / p).collect(),
                vec![3.0 / coin - 1.0 / (1.0 - coin)],
            ],
        ))
    }

    fn information(
        &mut self,
        _: &Values,
        moves: &[Values],
        _: f64,
        _: bool,
    ) -> Result<Information, Infeasible> {
        let main =
            Evidence { fisher: Matrix::identity(moves.len(), moves.len()), scores: Vec::new() };
        Ok(Information { slopes: vec![0.0; moves.len()], main, auxiliary: None })
    }
}

#[test]
fn draws_follow_conjugate_posteriors() {
    let blocks = vec![
        Block::new("die", vec![0.4, 0.3, 0.3], Transform::Softmax { sizes: vec![3] })
            .with_priors([Prior::Dirichlet { pseudo_counts: vec![1.0] }])
            .with_role(irl_infer::Role::Nuisance),
        Block::new("coin", vec![0.5], Transform::Logistic { low: 0.0, high: 1.0 }),
    ];
    let options = Options { errors: Errors::Posterior { draws: 20_000 }, ..Options::default() };
    let fit = fit(&mut LogPosterior::new(Dice, blocks, 1), &[], &options, UNWATCHED).unwrap();
    assert_eq!(fit.status, Status::Converged);
    let intervals = [fit.estimates.intervals("die"), fit.estimates.intervals("coin")].concat();
    for (interval, (a, b)) in
        intervals.iter().flatten().zip([(8.0, 4.0), (3.0, 9.0), (1.0, 11.0), (4.0, 2.0)])
    {
        let exact = Beta::new(a, b).unwrap();
        assert_close(
            &[interval.low, interval.high].map(|end| exact.cdf(end)),
            &[0.025, 0.975],
            0.006,
        );
    }
}

#[test]
fn diagnostics_see_correlation_and_disagreement() {
    let (mut rng, mut state) = (ChaCha8Rng::seed_from_u64(1), 0.0);
    let mut next = |_| {
        state = 0.8 * state + rng.sample::<f64, _>(StandardNormal);
        vec![state]
    };
    let mut draws: Vec<Vec<f64>> = (0..40_000).map(&mut next).collect();
    let mixed = Diagnostics::new(&draws, 4, 0);
    assert!(mixed.are_good() && mixed.r_hat < 1.005);
    assert_close(&[mixed.effective_samples / 40_000.0 * 1.8 / 0.2], &[1.0], 0.08);

    draws[..10_000].iter_mut().for_each(|draw| draw[0] += 2.0);
    assert!(Diagnostics::new(&draws, 4, 0).r_hat > 1.1);
}
