//! Several goals' plans, from the factorisation that [`Routes`] shares.
//!
//! Write `e = exp(v)` for a goal `g`, `A = exp(r)`, and `G` for the shared inverse. Each goal takes a lane.
//!
//! ```text
//! forward   b(s) = sum over a of A(s, a) dr(s, a) e(s'),    dv = G b / e - (G b)(g)
//! adjoint   y = G' (c / e - [g] sum c),    dL/dr(s, a) = slope(s, a) + A(s, a) y(s) e(s')
//! ```
//!
//! Here `c(s')` sums the slopes of the pairs that lead to `s'`.

use std::sync::OnceLock;

use irl_kernels::{LANES, gather, lanes, vectorised};
use mdp_core::{Aligned, Routes, Step};

use super::{
    Call,
    choices::Choices,
    fisher::Tangents,
    goals::{Group, Part, Plans},
};
use crate::{Environment, Error, Primitives};

/// Outside this range, `exp(v)` is too near the limits of `f64`, and goals are solved in logarithms.
const TRUSTED: std::ops::Range<f64> = 1e-240..1e280;

/// What all goals of one call share.
pub(super) struct Shared<'a> {
    pub routes: Routes<'a>,
    /// `A dr`, indexed `[direction][pair]`, once some goal has asked for the call's directions.
    changes: OnceLock<Vec<Vec<f64>>>,
}

impl<'a> Shared<'a> {
    pub fn new(routes: Routes<'a>) -> Self {
        Self { routes, changes: OnceLock::new() }
    }
}

struct Batch<'a> {
    environment: Environment<'a>,
    changes: &'a OnceLock<Vec<Vec<f64>>>,
    routes: &'a Routes<'a>,
    desirability: Aligned,
    /// The goal of each lane.
    goals: Vec<u32>,
}

/// Solves for up to [`LANES`] groups, each of which has a goal, and hands the plans to `part`.
/// `None` if `exp(v)` is out of range where some choice was made.
pub(super) fn solve<T>(
    call: &Call,
    Shared { routes, changes }: &Shared,
    groups: &[&Group],
    part: Part<T>,
) -> Result<Option<T>, Error> {
    let goals: Vec<u32> = groups.iter().filter_map(|group| group.goal).collect();
    let desirability = routes.desirability(&goals);
    let mut batch = Batch { environment: call.environment, changes, routes, desirability, goals };
    let e = |state: usize, lane: usize| batch.desirability[state][lane];
    let ends = |step: &Step| {
        [Some(step.state), step.pair.map(|pair| batch.successor(pair) as u32).or(step.next)]
    };
    let is_trusted = |(lane, group): (usize, &&Group)| {
        let steps = group.visits.iter().flat_map(|steps| &call.steps[steps.clone()]);
        steps.flat_map(ends).flatten().all(|state| TRUSTED.contains(&e(state as usize, lane)))
    };
    if !groups.iter().enumerate().all(is_trusted) {
        return Ok(None);
    }
    let of_group = |(lane, group): (usize, &&Group)| {
        let at_goal = e(batch.goals[lane] as usize, lane).ln();
        Choices::new(call, group, |pair| {
            call.expanded.rewards[pair] - at_goal + e(batch.successor(pair as u32), lane).ln()
        })
    };
    let mut choices = groups.iter().enumerate().map(of_group).collect::<Result<Vec<_>, _>>()?;
    part(&mut batch, &mut choices).map(Some)
}

impl Batch<'_> {
    /// The lane and the goal of each member.
    fn members(&self) -> impl Iterator<Item = (usize, usize)> {
        self.goals.iter().map(|&goal| goal as usize).enumerate()
    }

    fn successor(&self, pair: u32) -> usize {
        self.environment.mdp.successors_of(pair as usize)[0] as usize
    }

    /// `e`, kept away from zero. Where that matters, the expert practically never goes.
    fn divisor(&self, state: usize, lane: usize) -> f64 {
        self.desirability[state][lane].max(1e-280)
    }
}

impl Plans for Batch<'_> {
    fn pull_back(&mut self, choices: &[Choices]) -> Result<Primitives, Error> {
        let Environment { mdp, features, .. } = self.environment;
        let (mut flow, mut rewards) = (self.routes.zeros(), vec![0.0; features.rows()]);
        let mut earn =
            |pair, slope| features.row_of(pair).into_iter().for_each(|row| rewards[row] += slope);
        let mut slopes = Primitives::default();
        for ((lane, goal), choices) in self.members().zip(choices) {
            let (by_z, direct) = choices.slopes();
            slopes.add(direct);
            for (&pair, slope) in choices.pairs.iter().zip(by_z) {
                earn(pair as usize, slope);
                flow[self.successor(pair)][lane] +=
                    slope / self.divisor(self.successor(pair), lane);
                flow[goal][lane] -= slope / self.divisor(goal, lane);
            }
        }
        self.routes.multiply(&mut flow, true);
        let (desirability, attraction) = (&self.desirability[..], &self.routes.attraction[..]);
        for (state, flow) in flow.iter().enumerate() {
            for (pair, &next) in mdp.pairs_of(state).zip(mdp.successors_of_state(state)) {
                let [a, b, c, d] = lanes(|k| {
                    let onward = &desirability[next as usize];
                    flow[k] * onward[k] + flow[k + LANES / 2] * onward[k + LANES / 2]
                });
                earn(pair, attraction[pair] * ((a + c) + (b + d)));
            }
        }
        Ok(Primitives { rewards, ..slopes })
    }

    fn push_forward(
        &mut self,
        choices: &[Choices],
        tangents: &Tangents,
    ) -> Result<Vec<Vec<f64>>, Error> {
        let (Environment { mdp, features, .. }, width) = (self.environment, tangents.count);
        let mut changes: Vec<Vec<f64>> =
            choices.iter().map(|choices| vec![0.0; choices.pairs.len() * width]).collect();
        let reward = |direction: usize, pair: usize| {
            tangents.blocks[direction / LANES].reward(features, pair)[direction % LANES]
        };
        let sources = self.changes.get_or_init(|| {
            let pairs = || self.routes.attraction.iter().enumerate();
            let along = |direction| pairs().map(|(pair, a)| a * reward(direction, pair)).collect();
            (0..width).map(along).collect()
        });
        let reached = choices.iter().flat_map(|choices| &choices.pairs);
        let mut wanted = Vec::from_iter(reached.map(|&pair| self.successor(pair) as u32));
        wanted.extend(&self.goals);
        let (mut x, desirability) = (self.routes.zeros(), &self.desirability[..]);
        for (direction, sources) in sources.iter().enumerate() {
            let reward = |pair| reward(direction, pair);
            vectorised(
                #[inline(always)]
                || {
                    for (state, x) in x.iter_mut().enumerate() {
                        let next = mdp.successors_of_state(state);
                        *x = gather(&sources[mdp.pairs_of(state)], next, desirability);
                    }
                },
            );
            self.routes.multiply_for(&mut x, &wanted);
            for (((lane, goal), choices), changes) in self.members().zip(choices).zip(&mut changes)
            {
                let value = |state: usize| x[state][lane] / self.divisor(state, lane);
                for (&pair, row) in choices.pairs.iter().zip(changes.chunks_exact_mut(width)) {
                    row[direction] =
                        reward(pair as usize) + (value(self.successor(pair)) - value(goal));
                }
            }
        }
        Ok(changes)
    }
}
