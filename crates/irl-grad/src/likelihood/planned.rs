//! One goal's part of the likelihood, through the general solver.

use irl_kernels::{LANES, Lanes, vectorised};
use mdp_core::{Method, SolveStatus, Solver, System};
use rayon::prelude::*;

use super::{Context, Group, Partial, Want, choices::Choices};
use crate::{Direction, Error, Perturbation, QGradient};

/// Smaller models are not worth pruning to the states near the data.
const PRUNING_STATES: usize = 10_000;
const MOST_SWEEPS: usize = 1_000_000;

/// What one goal carries from one evaluation to the next.
#[derive(Clone, Debug)]
pub(super) struct Planner<'m> {
    solver: Solver<'m>,
    /// The version of the parameters that the solver holds the solution for.
    solved: Option<u64>,
    /// `dv` for each block of directions, when it is iterated.
    iterates: Vec<Vec<Lanes>>,
}

impl<'m> Planner<'m> {
    pub fn new(solver: Solver<'m>) -> Self {
        Self { solver, solved: None, iterates: Vec::new() }
    }

    pub fn evaluate(&mut self, context: &Context, group: &Group) -> Result<Partial, Error> {
        let mut partial = Partial::default();
        if self.solved.take() != Some(context.version) {
            (self.solver.tolerance, self.solver.method) = (context.accuracy.values, context.method);
            let solution = self.solver.solve(&context.task(group.goal))?;
            partial.work = solution.work;
            match solution.status {
                SolveStatus::Solved => {}
                SolveStatus::Unbounded => return Err(Error::NoFiniteValue),
                SolveStatus::Stalled => return Err(Error::Unsolved),
            }
        }
        self.solved = Some(context.version);
        let Context { environment, parameters, probabilities, .. } = *context;
        let derivative =
            QGradient { environment, parameters, probabilities, solution: self.solver.solution() };
        let mut choices = Choices::new(context, group, |pair| derivative.solution.q[pair])?;
        partial.log_likelihood = choices.log_likelihood;
        match context.want {
            Want::Value => {}
            Want::Gradient { noise } => {
                noise.inspect(|&seed| choices.randomise(seed, group.stream()));
                let (slopes, direct) = choices.slopes();
                let system = self.solver.system(probabilities, |_| true);
                partial.gradient = derivative.adjoint(
                    &choices.pairs,
                    &slopes,
                    &system,
                    context.accuracy.gradient,
                    context.dynamics_gradient,
                )?;
                partial.gradient.add(&direct);
                partial.work += system.work();
            }
            Want::Information => {
                let blocks = context.directions.chunks(LANES).collect::<Vec<_>>();
                let change =
                    |block: &[Direction]| Perturbation::new(environment, parameters, block);
                let at_sites = |change: &Perturbation, values: &[Lanes]| -> Vec<Lanes> {
                    let mut rows = vec![[0.0; LANES]; choices.pairs.len()];
                    vectorised(
                        #[inline(always)]
                        || {
                            for (row, &pair) in rows.iter_mut().zip(&choices.pairs) {
                                *row = derivative.of_pair(change, values, pair as usize);
                            }
                        },
                    );
                    rows
                };
                let tolerance = context.accuracy.information;
                let columns: Result<Vec<Vec<Lanes>>, Error> = if context.method
                    == Method::ValueIteration
                {
                    self.iterates.resize(blocks.len(), Vec::new());
                    let iterate = |(block, values): (&&[Direction], &mut Vec<Lanes>)| {
                        let change = change(block);
                        derivative
                            .iterate(&change, values, tolerance, MOST_SWEEPS)
                            .ok_or(Error::Unsolved)?;
                        Ok(at_sites(&change, values))
                    };
                    blocks.par_iter().zip(&mut self.iterates).map(iterate).collect()
                } else {
                    let mut system = self.system_near(&derivative, &choices.pairs, tolerance)?;
                    system.expect(context.directions.len());
                    let solve = |block: &&[Direction]| {
                        let change = change(block);
                        Ok(at_sites(&change, &derivative.solve(&change, &system, tolerance)?))
                    };
                    let columns = blocks.par_iter().map(solve).collect();
                    partial.work += system.work();
                    columns
                };
                choices.inform(side_by_side(&columns?, context.directions.len()), &mut partial);
            }
        }
        Ok(partial)
    }

    /// The system on the states that the expert is at all likely to reach from `pairs`.
    fn system_near(
        &self,
        derivative: &QGradient,
        pairs: &[u32],
        tolerance: f64,
    ) -> Result<System<'m>, Error> {
        let whole = self.solver.system(derivative.probabilities, |_| true);
        let states = whole.states().len();
        if states < PRUNING_STATES || pairs.len() > states {
            return Ok(whole);
        }
        let negligible = 1e-4 * tolerance;
        let mut visits = derivative.arrivals(pairs, &vec![1.0; pairs.len()]);
        whole.solve_transposed(&mut visits, 1e-3 * negligible)?;
        drop(whole);
        Ok(self.solver.system(derivative.probabilities, |state| visits[state] > negligible))
    }
}

/// Joins blocks of columns into one table, indexed `[row, column]`.
fn side_by_side(blocks: &[Vec<Lanes>], width: usize) -> Vec<f64> {
    let rows = blocks.first().map_or(0, Vec::len);
    let mut table = Vec::with_capacity(rows * width + LANES);
    for row in 0..rows {
        blocks.iter().for_each(|block| table.extend_from_slice(&block[row]));
        table.truncate((row + 1) * width);
    }
    table
}
