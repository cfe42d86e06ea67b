use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use irl_dense::Matrix;
use irl_infer::{
    Block, Evidence, Infeasible, Information, LogPosterior, Optimum, Options, Target, UNWATCHED,
    Values, search,
};

/// A peak at -5, and one at 5 that is higher by `lead`. The curvature is overstated.
#[derive(Clone)]
struct TwoPeaks {
    lead: f64,
    gradients: Arc<AtomicUsize>,
}

impl Target for TwoPeaks {
    type Error = Infeasible;

    fn gradient(&mut self, at: &Values) -> Result<(f64, Values), Infeasible> {
        self.gradients.fetch_add(1, Relaxed);
        let (height, away) = match at[0][0] {
            x @ 0.0.. => (self.lead, x - 5.0),
            x => (0.0, x + 5.0),
        };
        Ok((height - away.cosh(), vec![vec![-away.sinh()]]))
    }

    fn information(
        &mut self,
        at: &Values,
        _: &[Values],
        _: f64,
        _: bool,
    ) -> Result<Information, Infeasible> {
        let fisher = Matrix::full(1, 1, 1.2 * (at[0][0].abs() - 5.0).cosh());
        Ok(Information {
            slopes: vec![0.0],
            main: Evidence { fisher, scores: vec![] },
            auxiliary: None,
        })
    }
}

fn climb(lead: f64, starts: &[f64]) -> (Optimum, usize) {
    let target = TwoPeaks { lead, gradients: Arc::default() };
    let mut posterior = LogPosterior::new(target, vec![Block::real("x", vec![0.0])], 0);
    let options = Options { starts: Some(starts.len()), ..Options::default() };
    let starts = Vec::from_iter(starts.iter().map(|&x| vec![vec![x]]));
    let optimum = search(&mut posterior, &starts, &options, UNWATCHED).unwrap();
    (optimum, posterior.target.gradients.load(Relaxed))
}

#[test]
fn a_climb_that_is_behind_when_it_pauses_can_still_win() {
    let (optimum, _) = climb(0.1, &[-5.0, 5.9]);
    assert!((optimum.x[0] - 5.0).abs() < 1e-3, "{optimum:?}");
    assert!((optimum.value + 0.9).abs() < 1e-6);
}

#[test]
fn a_climb_to_a_known_peak_is_cut_short() {
    let [(same, few), (_, more)] = [8.0, -8.0].map(|other| climb(1.0, &[5.0, other]));
    assert_eq!(same.x, [5.0]);
    assert!(few < more, "{few} and {more} gradients");
}
