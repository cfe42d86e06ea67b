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

use irl_kernels::{LANES, Lanes, add_scaled, vectorised};
use mdp_core::{Routes, Step, Work};

use super::{
    Call,
    choices::Choices,
    fisher::Tangents,
    general::WarmStart,
    goals::{Group, Part, Plans, Sum},
};
use crate::{Environment, Error, Primitives};

/// Outside this range, `exp(v)` is too near the limits of `f64`, and the goal is solved in logarithms.
const TRUSTED: std::ops::Range<f64> = 1e-240..1e280;

struct Batch<'a> {
    environment: Environment<'a>,
    routes: &'a Routes<'a>,
    desirability: Vec<Lanes>,
    /// The lane and the goal of each member.
    members: Vec<(usize, usize)>,
}

/// Solves for up to [`LANES`] groups, each of which has a goal, and hands the plans to `part`.
pub(super) fn solve<T: Sum>(
    call: &Call,
    routes: &Routes,
    groups: &[&Group],
    part: Part<T>,
) -> Result<(T, Work), Error> {
    let (environment, mdp) = (call.environment, call.environment.mdp);
    let goals: Vec<u32> = groups.iter().filter_map(|group| group.goal).collect();
    let mut batch = Batch {
        environment,
        routes,
        desirability: routes.desirability(&goals),
        members: Vec::new(),
    };
    let (mut sum, mut choices) = (<(T, Work)>::default(), Vec::new());
    for (lane, group) in groups.iter().enumerate() {
        let ends = |step: &Step| {
            [Some(step.state), step.pair.map(|pair| batch.successor(pair) as u32).or(step.next)]
        };
        let steps = group.visits.iter().flat_map(|steps| &call.steps[steps.clone()]);
        let e = |state: usize| batch.desirability[state][lane];
        if steps.flat_map(ends).flatten().all(|state| TRUSTED.contains(&e(state as usize))) {
            let at_goal = e(goals[lane] as usize).ln();
            let z_of =
                |pair| call.expanded.rewards[pair] - at_goal + e(batch.successor(pair as u32)).ln();
            choices.push(Choices::new(call, group, z_of)?);
            batch.members.push((lane, goals[lane] as usize));
        } else {
            batch.desirability.iter_mut().for_each(|lanes| lanes[lane] = 0.0);
            sum.add(WarmStart::new(mdp).solve(call, group, part)?);
        }
    }
    sum.0.add(part(&mut batch, &mut choices)?);
    Ok(sum)
}

impl Batch<'_> {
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
        let (mut flow, mut rewards) =
            (vec![[0.0; LANES]; mdp.states()], vec![0.0; features.rows()]);
        let mut earn =
            |pair, slope| features.row_of(pair).into_iter().for_each(|row| rewards[row] += slope);
        let mut slopes = Primitives::default();
        for (&(lane, goal), choices) in self.members.iter().zip(choices) {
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
        for (state, flow) in flow.iter().enumerate().filter(|&(state, _)| !mdp.is_terminal(state)) {
            for pair in mdp.pairs_of(state) {
                let onward = &self.desirability[self.successor(pair as u32)];
                earn(pair, self.routes.attraction[pair] * irl_dense::dot(flow, onward));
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
        let mut x = vec![[0.0; LANES]; mdp.states()];
        for direction in 0..width {
            let change = &tangents.blocks[direction / LANES];
            let reward = |pair: usize| change.reward(features, pair)[direction % LANES];
            vectorised(
                #[inline(always)]
                || {
                    for (state, x) in x.iter_mut().enumerate() {
                        *x = [0.0; LANES];
                        for pair in mdp.pairs_of(state) {
                            let Some(&next) = mdp.successors_of(pair).first() else { continue };
                            let scale = self.routes.attraction[pair] * reward(pair);
                            add_scaled(x, scale, &self.desirability[next as usize]);
                        }
                    }
                },
            );
            self.routes.multiply(&mut x, false);
            for ((&(lane, goal), choices), changes) in
                self.members.iter().zip(choices).zip(&mut changes)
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
