//! Each goal has its own `Q`. Goals are solved in parallel and summed in a fixed order, so that
//! neither the result nor the memory depends on the number of threads.
//!
//! On a network, neighbouring goals go together to the first of three that can solve them: the linear
//! system that all goals share, sweeps side by side, or the general solver.

use std::{ops::Range, sync::Arc};

use irl_kernels::LANES;
use mdp_core::{Backup, Bundle, Demonstrations, Mdp, Method, Routes, Work};

use super::{Call, bundled, choices::Choices, fisher::Tangents, general::WarmStart, routed};
use crate::{Error, Primitives};

/// The goals between checks for an error.
pub(super) const WAVE: usize = 64;

/// Fewer goals are solved one by one.
pub(super) const FEWEST_BUNDLED: usize = 3;
/// Where sweeps have given up, they are tried again at one point in this many.
const RETRY: u64 = 4;

/// The solved values of a few goals, which can be differentiated. Both calls take the choices made
/// on the way to those goals, in the same order.
pub(super) trait Plans {
    /// The gradient of the choices' log-likelihood, with `R / T` in place of the rewards.
    fn pull_back(&mut self, choices: &[Choices]) -> Result<Primitives, Error>;

    /// For each goal, the change in `z` at its choices' pairs, indexed `[pair, direction]`.
    fn push_forward(
        &mut self,
        choices: &[Choices],
        tangents: &Tangents,
    ) -> Result<Vec<Vec<f64>>, Error>;
}

/// What a call makes of a few goals.
pub(super) type Part<'a, T> =
    &'a (dyn Fn(&mut dyn Plans, &mut [Choices]) -> Result<T, Error> + Sync);

/// What can be summed over goals.
pub(super) trait Sum: Default + Send {
    fn add(&mut self, later: Self);
}

/// The steps of the episodes bound for one goal.
#[derive(Clone, Debug)]
pub(super) struct Group {
    pub goal: Option<u32>,
    /// For each state with a choice, its run of steps.
    pub visits: Vec<Range<usize>>,
    /// The number of pairs of those states.
    pub pairs: usize,
}

impl Group {
    pub fn has_weight(&self, call: &Call) -> bool {
        self.visits.iter().any(|run| call.weights[run.clone()].iter().any(|&weight| weight > 0.0))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Goals<'a> {
    mdp: &'a Mdp,
    groups: Arc<[Group]>,
    warm_starts: Vec<Option<WarmStart<'a>>>,
    /// Whether the model suits a [`Bundle`], and every group has a goal.
    is_network: bool,
    keeps_solutions: bool,
}

impl<'a> Goals<'a> {
    /// The goals of one context, whose steps are the `run`.
    pub fn new(
        mdp: &'a Mdp,
        demonstrations: &Demonstrations,
        run: Range<usize>,
        keeps_solutions: bool,
    ) -> Self {
        let (mut groups, mut first) = (Vec::<Group>::new(), run.start);
        let steps = &demonstrations.steps()[run];
        for steps in steps.chunk_by(|a, b| (a.goal, a.state) == (b.goal, b.state)) {
            let (goal, run) = (steps[0].goal, first..first + steps.len());
            first = run.end;
            let mut counted = steps.iter().zip(&demonstrations.step_counts()[run.clone()]);
            if counted.any(|(step, &count)| step.is_choice() && count > 0.0) {
                if groups.last().is_none_or(|group| group.goal != goal) {
                    groups.push(Group { goal, visits: Vec::new(), pairs: 0 });
                }
                if let Some(group) = groups.last_mut() {
                    group.visits.push(run);
                    group.pairs += mdp.pairs_of(steps[0].state as usize).len();
                }
            }
        }
        let is_network = groups.iter().all(|group| group.goal.is_some()) && Bundle::suits(mdp);
        if is_network {
            Bundle::arrange(mdp, &mut groups, |group| group.goal.unwrap_or(0));
        }
        let warm_starts = vec![None; groups.len()];
        Self { mdp, warm_starts, groups: groups.into(), is_network, keeps_solutions }
    }

    /// The groups, if they can be solved in bundles.
    pub fn on_network(&self, call: &Call) -> Option<&[Group]> {
        (self.is_network && call.effort.method == Method::Tuned).then_some(&self.groups)
    }

    pub fn has_weight(&self, call: &Call) -> bool {
        self.groups.iter().any(|group| group.has_weight(call))
    }

    /// Solves for each goal that has weight, and sums what `part` makes of them.
    pub fn sum<T: Sum>(&mut self, call: &Call, part: Part<T>) -> Result<(T, Work), Error> {
        let is_network = self.on_network(call).is_some();
        let is_linear = is_network
            && (call.at.discount, call.expert.backup) == (1.0, Backup::Soft)
            && call.at.scales.is_empty()
            && !call.effort.discount_gradient;
        let routes = is_linear.then(|| Routes::new(self.mdp, &call.task(None))).flatten();
        let routes = routes.map(routed::Shared::new);
        let goals = self.groups.iter().zip(&mut self.warm_starts);
        let mut goals: Vec<_> = goals.filter(|(group, _)| group.has_weight(call)).collect();
        // Where the linear system has no solution, sweeps would be slow to see that they have none.
        let is_bundled =
            is_network && is_linear == routes.is_some() && goals.len() >= FEWEST_BUNDLED;
        let mut batches = Vec::from_iter(goals.chunks_mut(if is_bundled || routes.is_some() {
            LANES
        } else {
            1
        }));
        // Parameters without a finite value usually show it at the first goal.
        let first_wave = if call.at.discount == 1.0 && routes.is_none() { 1 } else { WAVE };
        let (mdp, keep) = (self.mdp, self.keeps_solutions);
        let (sum, mut work) = in_waves(&mut batches, first_wave, &|batch| {
            let groups = Vec::from_iter(batch.iter().map(|(group, _)| *group));
            if let Some(routes) = &routes
                && let Some(sum) = routed::solve(call, routes, &groups, part)?
            {
                return Ok((sum, Work::default()));
            }
            let has_given_up = batch[0].1.is_some() && !call.expanded.version.is_multiple_of(RETRY);
            if is_bundled
                && !has_given_up
                && let Some(sum) = bundled::solve(call, &groups, &[], part)?
            {
                batch.iter_mut().for_each(|(_, kept)| **kept = None);
                return Ok(sum);
            }
            in_waves(batch, first_wave, &|(group, kept)| {
                let mut start = kept.take().unwrap_or_else(|| WarmStart::new(mdp));
                let outcome = start.solve(call, group, part);
                **kept = (keep && (outcome.is_ok() || !is_bundled)).then_some(start);
                outcome
            })
        })?;
        work += routes.map(|shared| shared.routes.work()).unwrap_or_default();
        Ok((sum, work))
    }
}

pub(super) fn in_waves<Item: Send, T: Sum>(
    items: &mut [Item],
    first_wave: usize,
    task: &(impl Fn(&mut Item) -> Result<T, Error> + Sync),
) -> Result<T, Error> {
    let (first, rest) = items.split_at_mut(first_wave.min(items.len()));
    let mut sum = by_halves(first, task)?;
    for wave in rest.chunks_mut(WAVE) {
        sum.add(by_halves(wave, task)?);
    }
    Ok(sum)
}

fn by_halves<Item: Send, T: Sum>(
    items: &mut [Item],
    task: &(impl Fn(&mut Item) -> Result<T, Error> + Sync),
) -> Result<T, Error> {
    if items.len() <= 1 {
        return items.first_mut().map_or_else(|| Ok(T::default()), task);
    }
    let (first, second) = items.split_at_mut(items.len() / 2);
    let (first, second) = rayon::join(|| by_halves(first, task), || by_halves(second, task));
    let mut sum = first?;
    sum.add(second?);
    Ok(sum)
}

impl Sum for f64 {
    fn add(&mut self, later: Self) {
        *self += later;
    }
}

impl Sum for Work {
    fn add(&mut self, later: Self) {
        *self += later;
    }
}

impl Sum for Primitives {
    fn add(&mut self, later: Self) {
        Primitives::add(self, later);
    }
}

impl<T: Send> Sum for Vec<T> {
    fn add(&mut self, mut later: Self) {
        self.append(&mut later);
    }
}

impl<A: Sum, B: Sum> Sum for (A, B) {
    fn add(&mut self, later: Self) {
        self.0.add(later.0);
        self.1.add(later.1);
    }
}
