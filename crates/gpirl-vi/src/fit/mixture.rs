//! From one kernel to draws of the rewards, the kernel and the counted dynamics.
//!
//! A Gaussian is too narrow where choices bound a reward on one side, and its [sites](super::sites)
//! then favour small rewards. So they only say where [walkers](super::walker) start, and guide their
//! moves on the real likelihood. Each component is some draws under one kernel and one draw of the
//! dynamics.
//!
//! Where kernels are cheap to try, each walker moves its kernel too, and goes on from one component
//! to the next. Elsewhere each component starts afresh, from a kernel that the sites allow. The
//! sites hold only near the fit, so a walker that ends with a poor likelihood starts again nearer
//! to the fitted kernel and the counted dynamics.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use irl_grad::{Progress, Status};
use irl_infer::TargetError;
use mdp_core::random_stream;
use rand::Rng;
use rayon::prelude::*;

use super::{
    Run,
    sites::Proposals,
    walker::{Ground, Walker},
};
use crate::{
    Component, Error, Inducing,
    dynamics::Counts,
    elbo::{GROUP, Lane},
    part::Part,
    prior::Prior,
};

/// The fewest and the most components of each walker. Between them, it makes the third over the
/// root of the rows.
const COMPONENTS: [usize; 3] = [3, 16, 128];
/// Where goals or a horizon make solves dear, this many of their transitions count as a row.
const TRANSITIONS_PER_ROW: usize = 64;
/// The steps of the chain on the sites, if it starts every component, and if only every walker.
const PROPOSALS: [usize; 2] = [800, 200];
/// The sweeps before each component, and before the first of a walker that moves its kernel.
const SWEEPS: [usize; 2] = [4, 12];
/// The moves of the kernel in each sweep.
const KERNEL_MOVES: usize = 4;
/// The draws in each component.
const DRAWS: usize = 6;
/// How far a walker's log-likelihood may fall short of the fit's, besides its noise, in nats.
const SHORTFALL: f64 = 15.0;
/// The starts that one component may take.
const TRIES: usize = 3;
/// What a walker's reach is multiplied by after a failure, and after a success.
const REACH_FACTORS: [f64; 2] = [0.4, 1.6];

impl Run<'_> {
    /// The components. There are none if no walker explains the choices as well as the fit does.
    pub(super) fn mixture(
        &mut self,
        fitted: Part,
        elbo: f64,
        prior: &Prior,
        counts: &Counts,
        transitions: usize,
    ) -> Result<Vec<Component>, Error> {
        let sites = self.sites(&fitted)?;
        let (centre, inducing) =
            (prior.standardise(&fitted.conditional.kernel), fitted.conditional.inducing_rows());
        let floor = elbo + fitted.q.divergence() - SHORTFALL - (2.0 * inducing.len() as f64).sqrt();
        drop(fitted);
        let Self { table, offset, monitor, .. } = *self;
        let moves_kernel = inducing.len() == table.rows && table.rows <= Inducing::USUAL;
        let size = table.rows.max(transitions / TRANSITIONS_PER_ROW);
        let each = (COMPONENTS[2] / size.isqrt()).clamp(COMPONENTS[0], COMPONENTS[1]);
        let starts = if moves_kernel { GROUP } else { GROUP * each };
        let steps = PROPOSALS[usize::from(moves_kernel)];
        let (kernels, proposals) =
            sites.sample_kernels(prior, centre.clone(), starts, steps, &mut self.rng);

        let surrogate = &sites.surrogate;
        let ground = Ground { table, offset, inducing: &inducing, prior, surrogate };
        let (seed, done, is_cancelled) =
            (self.rng.next_u64(), AtomicUsize::new(0), AtomicBool::new(false));
        let keep_going = |_: &_| {
            let (stage, done) = ("averaging over kernels", done.fetch_add(1, Relaxed));
            let progress = Progress { stage, done, total: Some(GROUP * each), objective: None };
            !is_cancelled.fetch_or(monitor(&progress).is_break(), Relaxed)
        };
        let of_lane = |(number, lane): (usize, &mut Lane)| {
            let mut rng = random_stream(seed, number as u64);
            let mut proposals = moves_kernel.then(|| proposals.clone());
            let (mut last, mut reach, mut components) = (None::<Walker>, 1.0, Vec::new());
            let own = kernels.iter().skip(number).step_by(GROUP).cycle().take(each);
            for scores in own.take_while(keep_going) {
                let drawn = counts.sample(&mut rng);
                for _ in 0..TRIES {
                    let dynamics = between(&counts.mean, &drawn, reach);
                    lane.set_dynamics(&dynamics);
                    let goes_on = moves_kernel && last.is_some();
                    let walker = match last.take() {
                        Some(walker) if goes_on => walker.rescored(lane),
                        last => {
                            let kernel = prior.kernel(&between(&centre, scores, reach));
                            let step = last.map(|walker| walker.step);
                            Walker::new(ground, kernel, step, floor, lane, rng.next_u64())
                        }
                    };
                    let sweeps = SWEEPS[usize::from(moves_kernel && !goes_on)];
                    let settled = walker
                        .and_then(|walker| settle(walker, lane, sweeps, floor, proposals.as_mut()));
                    last = Error::if_feasible(settled)?.flatten();
                    reach = (reach * REACH_FACTORS[usize::from(last.is_some())]).min(1.0);
                    if let Some(walker) = &mut last {
                        let mean = walker.draws(lane, DRAWS)?;
                        let kernel = walker.kernel();
                        components.push(Component { kernel, mean, scale: 1.0, dynamics });
                        break;
                    }
                }
            }
            Ok(components)
        };
        let lanes = self.evidence.lanes.par_iter_mut().enumerate();
        let components: Vec<_> = lanes.map(of_lane).collect::<Result<_, Error>>()?;
        if is_cancelled.into_inner() {
            self.status = Status::Cancelled;
        }
        Ok(components.concat())
    }
}

/// The walker after some sweeps, unless its log-likelihood is below `floor` after the first few.
fn settle<'a>(
    mut walker: Walker<'a>,
    lane: &mut Lane,
    sweeps: usize,
    floor: f64,
    mut proposals: Option<&mut Proposals>,
) -> Result<Option<Walker<'a>>, Error> {
    for sweep in 1..=sweeps {
        walker.tune(lane)?;
        if walker.log_likelihood > floor {
            walker.move_scale(lane)?;
            if let Some(proposals) = &mut proposals {
                (0..KERNEL_MOVES).try_for_each(|_| walker.move_kernel(lane, proposals))?;
            }
        } else if sweep >= SWEEPS[0] {
            return Ok(None);
        }
    }
    Ok(Some(walker))
}

fn between(from: &[f64], to: &[f64], share: f64) -> Vec<f64> {
    from.iter().zip(to).map(|(from, to)| from + share * (to - from)).collect()
}
