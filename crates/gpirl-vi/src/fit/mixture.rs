//! From one kernel to a mixture over kernels and counted dynamics.
//!
//! Each component takes a kernel that the [sites](super::sites) allow, a draw of the dynamics, and
//! the Gaussian that the sites then give. Its mean is fitted again to the real likelihood. The
//! sites hold only near the fit, so a component whose ELBO falls far short of what they promised is
//! moved back towards the fitted kernel and the counted dynamics.
//!
//! Clear choices bound a reward's size only from below, where a Gaussian site bounds it on both
//! sides. So each component is last multiplied by a scale that is drawn from the real likelihood.
//! That would only overshoot where choices are close to random and the sites are right, so the
//! scale counts in full only if the fit explains half of what a uniform choice leaves open:
//!
//! ```text
//! scale = c^w,    p(log c) = p(c^2 kernel) p(choices | c mean) x constant
//! w = min(1, 2 (1 - log-likelihood / that of a uniform choice))^2
//! ```

use irl_dense::apply;
use irl_grad::{Progress, Status};
use irl_infer::TargetError;
use rand::{Rng, RngExt};

use super::{Estimate, Run, sites::Sites};
use crate::{
    Component, Error, Kernel, dynamics::Counts, gaussian::Gaussian, part::Part, prior::Prior,
};

/// The fewest and the most components. Between them, components times rows times inducing points
/// come to the third.
const COMPONENTS: [usize; 3] = [12, 32, 20 << 18];
/// The fewest and the most proposals of a kernel. Between them, proposals times the square of the
/// inducing points come to the third.
const PROPOSALS: [usize; 3] = [300, 3_000, 800 << 16];
/// How far a component's ELBO may fall short, in nats.
const SHORTFALL: f64 = 15.0;
/// The shares of its distance from the fit at which a component is tried in turn.
const REACHES: [f64; 3] = [1.0, 0.5, 0.2];
/// The groups of draws on which a mean is fitted again, and the most steps for that.
const GROUPS: usize = 2;
const STEPS: usize = 6;
/// The groups of draws that judge a component where the likelihood has walls, which few draws cross.
const GROUPS_NEAR_WALLS: usize = 12;
/// A gain that is not worth another step, in nats.
const SMALL_GAIN: f64 = 1.0;
/// The steps that draw a scale, and the widths in its logarithm at which each starts and gives up.
const SLICES: usize = 2;
const SLICE_WIDTH: f64 = 3.0;
const LEAST_WIDTH: f64 = 0.01;

impl Run<'_> {
    /// The components, the fitted one first, and the Gaussian whose precision they share.
    pub(super) fn mixture(
        &mut self,
        fitted: Part,
        elbo: f64,
        prior: &Prior,
        counts: &Counts,
    ) -> Result<(Vec<Component>, Gaussian), Error> {
        let sites = self.sites(&fitted)?;
        let Part { conditional, q } = fitted;
        let explained =
            1.0 - self.evidence.value(conditional.mean(&q.mean))? / self.uniform.min(-1.0);
        let weight = (2.0 * explained).clamp(0.0, 1.0).powi(2);
        let (kernel, rows) = (conditional.kernel.clone(), conditional.inducing_rows());
        let factor = conditional.factor.clone();
        drop(conditional);
        let size = rows.len();
        let count = (COMPONENTS[2] / (self.table.rows * size)).clamp(COMPONENTS[0], COMPONENTS[1]);
        let proposals = (PROPOSALS[2] / (size * size)).clamp(PROPOSALS[0], PROPOSALS[1]);
        let centre = prior.standardise(&kernel);
        let kernels =
            sites.sample_kernels(prior, centre.clone(), count - 1, proposals, &mut self.rng);

        let constant = elbo - sites.log_evidence(&kernel);
        let mut components =
            vec![Component { kernel, mean: q.mean, scale: 1.0, dynamics: counts.mean.clone() }];
        for (done, scores) in kernels.iter().enumerate() {
            let (stage, total) = ("averaging over kernels", Some(kernels.len()));
            if (self.monitor)(&Progress { stage, done, total, objective: None }).is_break() {
                self.status = Status::Cancelled;
                break;
            }
            let drawn = counts.sample(&mut self.rng);
            for reach in REACHES {
                let kernel = prior.kernel(&between(&centre, scores, reach));
                let dynamics = between(&counts.mean, &drawn, reach);
                let promised = constant + sites.log_evidence(&kernel);
                self.evidence.set_dynamics(&dynamics);
                let part = self.conditional(kernel.clone(), &rows).and_then(|conditional| {
                    Ok(Part {
                        q: sites.q.clone().under(&factor, conditional.factor.lower())?,
                        conditional,
                    })
                });
                match part.and_then(|part| self.refit_mean(part)) {
                    Ok((Part { conditional, q }, elbo)) if elbo > promised - SHORTFALL => {
                        let scale = self
                            .draw_scale(prior, &kernel, &conditional.mean(&q.mean))?
                            .powf(weight);
                        let kernel = kernel.scaled(scale);
                        components.push(Component { kernel, mean: q.mean, scale, dynamics });
                        break;
                    }
                    Err(error) if !error.is_infeasible() => return Err(error),
                    _ => {}
                }
            }
        }
        let Sites { q, .. } = sites;
        Ok((components, q))
    }

    /// Natural-gradient steps on fixed draws. Returns the mean, and its ELBO on fresh ones.
    fn refit_mean(&mut self, Part { conditional, mut q }: Part) -> Result<(Part, f64), Error> {
        let seed = self.rng.next_u64();
        let (mut draws, mut pace) = (self.draw(&conditional, &q, GROUPS, seed)?, 1.0);
        for _ in 0..STEPS {
            let slope = draws.shift_slope();
            if pace * irl_dense::dot(&slope, &slope) / 2.0 < SMALL_GAIN {
                break;
            }
            let step = q.factor.solve(&apply(q.factor.lower(), &slope));
            let mut moved = q.clone();
            self.shift(
                &conditional,
                &mut moved,
                &step.iter().map(|step| pace * step).collect::<Vec<_>>(),
            );
            let after = self.draw(&conditional, &moved, GROUPS, seed)?;
            let gain = Estimate::of_gain(&draws.bounds, &after.bounds).value;
            if gain > 0.0 {
                (q, draws) = (moved, after);
            } else {
                pace /= 3.0;
            }
            if (0.0..SMALL_GAIN).contains(&gain) {
                break;
            }
        }
        let seed = self.rng.next_u64();
        let elbo = Estimate::of(&self.bounds(
            &conditional,
            &q,
            if self.has_walls { GROUPS_NEAR_WALLS } else { GROUPS },
            seed,
        )?)
        .value;
        Ok((Part { conditional, q }, elbo))
    }

    /// Draws `c` by slice sampling, given a component's mean `rewards`.
    fn draw_scale(
        &mut self,
        prior: &Prior,
        kernel: &Kernel,
        rewards: &[f64],
    ) -> Result<f64, Error> {
        let mut log_density = |log_scale: f64| {
            let scaled =
                rewards.iter().map(|reward| self.offset + log_scale.exp() * (reward - self.offset));
            let value = Error::if_feasible(self.evidence.value(scaled.collect()))?;
            Ok::<_, Error>(
                value.unwrap_or(f64::NEG_INFINITY)
                    + prior.log_density(&kernel.scaled(log_scale.exp())),
            )
        };
        let (mut here, mut density) = (0.0, log_density(0.0)?);
        for _ in 0..SLICES {
            let height = density + self.rng.random::<f64>().ln();
            let low = here - SLICE_WIDTH * self.rng.random::<f64>();
            let mut range = [low, low + SLICE_WIDTH];
            while range[1] - range[0] > LEAST_WIDTH {
                let trial = self.rng.random_range(range[0]..range[1]);
                let value = log_density(trial)?;
                if value > height {
                    (here, density) = (trial, value);
                    break;
                }
                range[usize::from(trial > here)] = trial;
            }
        }
        Ok(here.exp())
    }
}

fn between(from: &[f64], to: &[f64], share: f64) -> Vec<f64> {
    from.iter().zip(to).map(|(from, to)| from + share * (to - from)).collect()
}
