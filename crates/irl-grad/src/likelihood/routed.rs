//! Several goals' part of the likelihood, through the factorisation that [`Routes`] shares.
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
use mdp_core::{Routes, Solver};

use super::{Context, Group, Partial, Want, choices::Choices, planned::Planner};
use crate::{Environment, Error, Perturbation};

/// Outside this range, `exp(v)` is too near the limits of `f64`, and the goal is solved in logarithms.
const TRUSTED: std::ops::Range<f64> = 1e-240..1e280;

struct Batch<'a> {
    context: &'a Context<'a>,
    routes: &'a Routes<'a>,
    desirability: Vec<Lanes>,
    /// The lane, the goal and the choices of each group.
    members: Vec<(usize, usize, Choices<'a>)>,
}

/// Evaluates up to [`LANES`] groups, each of which has a goal.
pub(super) fn evaluate(
    context: &Context,
    routes: &Routes,
    groups: &[Group],
) -> Result<Partial, Error> {
    let mdp = context.environment.mdp;
    let goals: Vec<u32> = groups.iter().filter_map(|group| group.goal).collect();
    let mut desirability = routes.desirability(&goals);
    let (mut partial, mut members) = (Partial::default(), Vec::new());
    for (lane, group) in groups.iter().enumerate() {
        let steps =
            group.visits.iter().flat_map(|steps| &context.demonstrations.steps()[steps.clone()]);
        let mut visited = steps.flat_map(|step| {
            [
                Some(step.state),
                step.pair.map(|pair| mdp.successors_of(pair as usize)[0]).or(step.next),
            ]
        });
        if visited.all(|state| {
            state.is_none_or(|state| TRUSTED.contains(&desirability[state as usize][lane]))
        }) {
            let z_of = |pair| {
                context.rewards[pair] - Routes::AT_GOAL.ln()
                    + desirability[mdp.successors_of(pair)[0] as usize][lane].ln()
            };
            let mut choices = Choices::new(context, group, z_of)?;
            partial.log_likelihood += choices.log_likelihood;
            if let Want::Gradient { noise: Some(seed) } = context.want {
                choices.randomise(seed, group.stream());
            }
            members.push((lane, goals[lane] as usize, choices));
        } else {
            desirability.iter_mut().for_each(|lanes| lanes[lane] = 0.0);
            partial.add(Planner::new(Solver::new(mdp)).evaluate(context, group)?);
        }
    }
    let batch = Batch { context, routes, desirability, members };
    match context.want {
        Want::Value => {}
        Want::Gradient { .. } => batch.add_gradient(&mut partial),
        Want::Information => batch.add_information(&mut partial),
    }
    Ok(partial)
}

impl Batch<'_> {
    fn successor(&self, pair: u32) -> usize {
        self.context.environment.mdp.successors_of(pair as usize)[0] as usize
    }

    /// `e`, kept away from zero. Where that matters, the expert practically never goes.
    fn divisor(&self, state: usize, lane: usize) -> f64 {
        self.desirability[state][lane].max(1e-280)
    }

    fn add_gradient(&self, partial: &mut Partial) {
        let Environment { mdp, features, .. } = self.context.environment;
        let (mut flow, mut by_reward) = (vec![[0.0; LANES]; mdp.states()], vec![0.0; mdp.pairs()]);
        for &(lane, goal, ref choices) in &self.members {
            let (slopes, direct) = choices.slopes();
            partial.gradient.add(&direct);
            for (&pair, slope) in choices.pairs.iter().zip(slopes) {
                by_reward[pair as usize] += slope;
                flow[self.successor(pair)][lane] +=
                    slope / self.divisor(self.successor(pair), lane);
                flow[goal][lane] -= slope / Routes::AT_GOAL;
            }
        }
        self.routes.multiply(&mut flow, true);
        for (state, flow) in flow.iter().enumerate().filter(|&(state, _)| !mdp.is_terminal(state)) {
            for pair in mdp.pairs_of(state) {
                by_reward[pair] += self.routes.attraction[pair]
                    * irl_dense::dot(flow, &self.desirability[self.successor(pair as u32)]);
            }
        }
        partial
            .gradient
            .add(&crate::Direction { weights: features.totals(&by_reward), ..Default::default() });
    }

    fn add_information(&self, partial: &mut Partial) {
        let Context { environment, parameters, directions, .. } = *self.context;
        let (Environment { mdp, features, .. }, width) = (environment, directions.len());
        let mut changes: Vec<Vec<f64>> = self
            .members
            .iter()
            .map(|(.., choices)| vec![0.0; choices.pairs.len() * width])
            .collect();
        let mut x = vec![[0.0; LANES]; mdp.states()];
        for (block, directions) in directions.chunks(LANES).enumerate() {
            let change = Perturbation::new(environment, parameters, directions);
            for offset in 0..directions.len() {
                vectorised(
                    #[inline(always)]
                    || {
                        for (state, x) in x.iter_mut().enumerate() {
                            *x = [0.0; LANES];
                            for pair in mdp.pairs_of(state) {
                                let Some(&next) = mdp.successors_of(pair).first() else { continue };
                                let scale = self.routes.attraction[pair]
                                    * change.reward(features, pair)[offset];
                                add_scaled(x, scale, &self.desirability[next as usize]);
                            }
                        }
                    },
                );
                self.routes.multiply(&mut x, false);
                for (&(lane, goal, ref choices), changes) in self.members.iter().zip(&mut changes) {
                    for (&pair, row) in choices.pairs.iter().zip(changes.chunks_exact_mut(width)) {
                        let next = self.successor(pair);
                        let future = x[next][lane] / self.divisor(next, lane)
                            - x[goal][lane] / Routes::AT_GOAL;
                        row[block * LANES + offset] =
                            change.reward(features, pair as usize)[offset] + future;
                    }
                }
            }
        }
        self.members
            .iter()
            .zip(changes)
            .for_each(|((.., choices), changes)| choices.inform(changes, partial));
    }
}
