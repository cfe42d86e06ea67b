//! Each gradient against central differences of the ELBO at fixed noise.

use irl_dense::{Cholesky, View, gram};
use irl_grad::{Environment, Expert, Features};
use mdp_core::{Backup, random_stream};

use super::*;
use crate::{Input, Kernel};

const INDUCING: [usize; 5] = [14, 3, 7, 0, 9];
const DRAWS: usize = 2 * INDUCING.len();
const STEP: f64 = 1e-4;

/// A posterior away from its optimum, and noise whose mean and second moment are exact, so that
/// the parts of the gradient that are known in closed form agree with their estimates.
struct Case<'a> {
    table: Table<'a>,
    evidence: Evidence<'a>,
    conditional: Conditional,
    q: Gaussian,
    x: Matrix,
    residual: Matrix,
}

impl Case<'_> {
    fn draws(&mut self, conditional: &Conditional, q: &Gaussian, x: Matrix) -> Draws {
        self.evidence
            .sample(conditional, q, Noise { inducing: x, residual: self.residual.clone() })
            .unwrap()
    }

    fn here(&mut self) -> Draws {
        self.draws(&self.conditional.clone(), &self.q.clone(), self.x.clone())
    }

    /// The ELBO under `kernel` when each draw of `u` is that of `shift + (I + stretch) x`.
    fn elbo(&mut self, kernel: Kernel, shift: View, stretch: View) -> f64 {
        let (size, q) = (INDUCING.len(), &self.q);
        let conditional =
            Conditional::within(kernel, self.conditional.offset, self.table, &INDUCING).unwrap();
        let change = conditional.factor.solve_lower(self.conditional.factor.lower());
        let mean = &change * q.draw(shift);
        let root =
            &change * q.factor.solve_upper((Matrix::identity(size, size) + stretch).as_ref());
        let precision = Cholesky::new(gram(root.transpose()).as_ref()).unwrap().inverse();
        let moved = Gaussian::new(mean.col_as_slice(0).to_vec(), precision).unwrap();
        let x = moved.factor.lower().transpose() * root * &self.x;
        self.draws(&conditional, &moved, x).bounds.iter().sum::<f64>() / DRAWS as f64
    }

    /// Checks a slope along a change of the kernel, the shift or the stretch.
    fn check(&mut self, slope: f64, change: impl Fn(&mut Kernel, &mut Matrix, &mut Matrix, f64)) {
        let size = INDUCING.len();
        let [above, below] = [STEP, -STEP].map(|step| {
            let mut kernel = self.conditional.kernel.clone();
            let (mut shift, mut stretch) = (Matrix::zeros(size, 1), Matrix::zeros(size, size));
            change(&mut kernel, &mut shift, &mut stretch, step);
            self.elbo(kernel, shift.as_ref(), stretch.as_ref())
        });
        let difference = (above - below) / (2.0 * STEP);
        assert!(slope.abs() > 1e-4, "a slope of {slope} tests nothing");
        assert!(
            (slope - difference).abs() < 1e-5 * (1.0 + slope.abs()),
            "{slope} against {difference}"
        );
    }
}

fn with_case(test: impl FnOnce(&mut Case)) {
    let (world, size) =
        (bench_env::binaryworld(4, 1).unwrap().with_known_dynamics(), INDUCING.len());
    let demonstrations = world.demonstrations(6, 5, 1).unwrap();
    let mut rng = random_stream(1, 0);
    let values = standard_normal(48, 1, &mut rng).col_as_slice(0).to_vec();
    let table = Table { values: &values, rows: 16, columns: 3 };
    let features = Features::reward_per_state(&world.mdp);
    let environment =
        Environment { mdp: &world.mdp, dynamics: &world.dynamics, features: &features };
    let likelihood =
        Likelihood::new(environment, &Expert::boltzmann(Backup::Soft), &demonstrations).unwrap();
    let mut evidence =
        Evidence::new(likelihood, Parameters::new(vec![0.0; 16], Vec::new()), Backup::Soft);
    let tight = Accuracy { values: 1e-11, gradient: 1e-11, information: 1e-11 };
    evidence.lanes.iter_mut().for_each(|lane| lane.likelihood.accuracy = tight);

    let input = |precision, centre, width| Input { precision, centre, unit: 1.2, width };
    let inputs =
        vec![input(0.6, 0.3, Some(0.7)), input(1.1, -0.2, Some(1.5)), input(0.4, 0.0, None)];
    let kernel = Kernel { variance: 2.0, rough: 0.7, independent: 0.2, inputs };
    let precision =
        gram(standard_normal(size, size, &mut rng).as_ref()) + Matrix::identity(size, size);
    let mean = standard_normal(size, 1, &mut rng).col_as_slice(0).to_vec();
    let axis =
        |point, draw| f64::from(point == draw / 2) * (size as f64).sqrt() * [1.0, -1.0][draw % 2];
    test(&mut Case {
        table,
        evidence,
        conditional: Conditional::within(kernel, -0.5, table, &INDUCING).unwrap(),
        q: Gaussian::new(mean, precision).unwrap(),
        x: Matrix::from_fn(size, DRAWS, axis),
        residual: standard_normal(16, DRAWS, &mut rng),
    });
}

#[test]
fn mean_gradient_matches_differences() {
    with_case(|case| {
        for (point, slope) in case.here().shift_slope().into_iter().enumerate() {
            case.check(slope, |_, shift, _, step| shift[(point, 0)] = step);
        }
    });
}

#[test]
fn covariance_gradient_matches_differences() {
    with_case(|case| {
        let slopes = case.here().stretch_slope_sum();
        for (i, j) in (0..INDUCING.len()).flat_map(|i| (0..INDUCING.len()).map(move |j| (i, j))) {
            case.check(slopes[(i, j)] / DRAWS as f64, |_, _, stretch, step| stretch[(i, j)] = step);
        }
    });
}

#[test]
fn kernel_gradient_matches_differences() {
    with_case(|case| {
        let slopes = case.here().kernel_slopes(&case.conditional, case.table, &case.q);
        let coordinates = case.conditional.kernel.coordinates();
        // The last input has no warp.
        for at in 0..coordinates.len() - 2 {
            case.check(slopes[at], |kernel, _, _, step| {
                kernel.set_coordinate(at, coordinates[at] + step)
            });
        }
    });
}
