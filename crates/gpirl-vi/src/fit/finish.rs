//! Steps on the ELBO's own gradient, which remove the bias of the Fisher matrix.
//!
//! In the coordinates `x` of `q`, a shift with slope `a` and a stretch with slope `G` promise
//!
//! ```text
//! gain = |a|^2 / 2 + |G|^2 / 4
//! ```
//!
//! Each round estimates both slopes twice, from independent draws. The product of the two
//! estimates measures the gain without bias, and their difference measures the noise. A step is
//! shortened by the share of it that is noise. When most of it is, the next round draws twice as
//! much, and the fit ends when that happens in the largest round.

use irl_dense::{Matrix, View, dot};
use irl_grad::Status;

use super::{Estimate, Run, group_means};
use crate::{Error, Rewards, conditional::columns, elbo::GROUP};

/// The groups of draws in each half of the first round, and at most in half of any.
const GROUPS: [usize; 2] = [8, 512];
/// No round is enlarged past this many draws times the transitions of all goals.
const ROUND_WORK: usize = 1 << 21;
/// The draws times rows that are held at once.
const BATCH_ENTRIES: usize = 1 << 21;
/// A gain that is not worth another round, in nats for each inducing point.
const TOLERANCE: f64 = 1e-4;
/// The share of a step that is taken at first. It is halved whenever the ELBO falls, down to the second.
const PACES: [f64; 2] = [0.7, 0.02];
/// The most that one step changes the precision in any direction, as a share of it.
const LARGEST_STRETCH: f64 = 0.5;

/// One estimate of the ELBO and its slopes.
struct Half {
    bounds: Vec<f64>,
    shift: Matrix,
    stretch: Matrix,
    /// The sum of squares of each element of `h`.
    squares: Vec<f64>,
    retreats: usize,
}

/// The mean of two estimates of a slope, and what they tell of its squared length.
struct Slope {
    mean: Matrix,
    signal: f64,
    noise: f64,
}

impl Slope {
    fn new(first: &Matrix, second: &Matrix) -> Self {
        let inner = |a: &Matrix, b: &Matrix| {
            columns(a).zip(columns(b)).map(|(a, b)| dot(a, b)).sum::<f64>()
        };
        let mean = Matrix::from_fn(first.nrows(), first.ncols(), |i, j| {
            first[(i, j)].midpoint(second[(i, j)])
        });
        let signal = inner(first, second).max(0.0);
        Self { noise: (inner(&mean, &mean) - signal).max(f64::MIN_POSITIVE), signal, mean }
    }

    /// The share of the mean that is signal.
    fn trust(&self) -> f64 {
        self.signal / (self.signal + self.noise)
    }
}

impl Run<'_> {
    /// Returns the posterior, its ELBO, and the share of draws without a finite value.
    pub(super) fn finish(
        &mut self,
        mut rewards: Rewards,
        transitions: usize,
    ) -> Result<(Rewards, Estimate, f64), Error> {
        let count = rewards.q.mean.len();
        let largest = (ROUND_WORK / (2 * GROUP * (transitions + count * count / 8)))
            .clamp(GROUPS[0], GROUPS[1]);
        let (mut groups, mut pace) = (if self.is_running() { GROUPS[0] } else { 1 }, PACES[0]);
        let mut last: Option<Estimate> = None;
        loop {
            let [first, second] = [self.half(&rewards, groups)?, self.half(&rewards, groups)?];
            let elbo = Estimate::of(&[&first.bounds[..], &second.bounds].concat());
            let unbounded = (first.retreats + second.retreats) as f64 / (2 * GROUP * groups) as f64;
            if !self.may_step("finishing", &rewards, elbo.value) {
                return Ok((rewards, elbo, unbounded));
            }
            if last.replace(elbo).is_some_and(|last| {
                last.value - elbo.value > 2.0 * elbo.std_error.hypot(last.std_error)
            }) {
                pace /= 2.0;
                if pace < PACES[1] {
                    self.status = Status::Stalled;
                }
            }
            let shift = Slope::new(&first.shift, &second.shift);
            let stretch = Slope::new(
                &symmetric(&first.stretch, &second.squares),
                &symmetric(&second.stretch, &first.squares),
            );
            let gain = shift.signal / 2.0 + stretch.signal / 4.0;
            let noise = shift.noise / 2.0 + stretch.noise / 4.0;

            let Rewards { conditional, mut q } = rewards;
            let step = q.factor.solve_upper((&shift.mean * (pace * shift.trust())).as_ref());
            self.shift(&conditional, &mut q, step.col_as_slice(0));
            let share = (pace * stretch.trust())
                .min(LARGEST_STRETCH / largest_stretch(stretch.mean.as_ref()));
            rewards = Rewards { q: q.stretched(&(&stretch.mean * share))?, conditional };

            let tolerance = TOLERANCE * count as f64;
            if gain < noise.max(tolerance) {
                if groups == largest || gain + noise < tolerance {
                    return Ok((rewards, elbo, unbounded));
                }
                groups = largest.min(2 * groups);
            }
        }
    }

    fn half(&mut self, rewards: &Rewards, groups: usize) -> Result<Half, Error> {
        let (count, draws) = (rewards.q.mean.len(), (GROUP * groups) as f64);
        let batch = (BATCH_ENTRIES / (GROUP * rewards.conditional.rows())).max(1);
        let mut half = Half {
            bounds: Vec::new(),
            shift: Matrix::zeros(count, 1),
            stretch: Matrix::zeros(count, count),
            squares: vec![0.0; count],
            retreats: 0,
        };
        for done in (0..groups).step_by(batch) {
            let batch = self.draw(rewards, batch.min(groups - done))?;
            half.bounds.extend(group_means(&batch.bounds));
            half.stretch += batch.stretch_slope_sum() / draws;
            half.retreats += batch.retreats;
            for (point, slope) in
                columns(&batch.slopes).flat_map(|slopes| slopes.iter().enumerate())
            {
                half.shift[(point, 0)] += slope / draws;
                half.squares[point] += slope * slope;
            }
        }
        Ok(half)
    }
}

/// `h_i x_j` and `h_j x_i` have the same mean, and the one with the smaller `h` has less noise.
fn symmetric(stretch: &Matrix, squares: &[f64]) -> Matrix {
    Matrix::from_fn(squares.len(), squares.len(), |i, j| {
        (squares[j] * stretch[(i, j)] + squares[i] * stretch[(j, i)])
            / (squares[i] + squares[j]).max(f64::MIN_POSITIVE)
    })
}

/// About the largest absolute eigenvalue, by the power method.
fn largest_stretch(symmetric: View) -> f64 {
    let (mut vector, mut length) = (vec![1.0; symmetric.nrows()], 1.0);
    for _ in 0..12 {
        vector.iter_mut().for_each(|x| *x /= length);
        vector = irl_dense::apply(symmetric, &vector);
        length = dot(&vector, &vector).sqrt().max(1e-12);
    }
    length
}
