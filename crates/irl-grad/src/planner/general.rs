//! One goal's plan, from the general solver.

use irl_kernels::{LANES, Lanes};
use mdp_core::{Mdp, Method, Solver, System, Work};
use rayon::prelude::*;

use super::{
    Call,
    choices::Choices,
    fisher::Tangents,
    goals::{Group, Part, Plans},
};
use crate::{Error, Perturbation, Primitives, QGradient};

/// Smaller models are not worth pruning to the states near the data.
const PRUNING_STATES: usize = 10_000;
const MOST_SWEEPS: usize = 1_000_000;

/// What one goal carries from one call to the next.
#[derive(Clone, Debug)]
pub(super) struct WarmStart<'m> {
    solver: Solver<'m>,
    /// The version of the primitives that the solver holds the solution for.
    solved: Option<u64>,
    /// `dv` for each block of directions, when it is iterated.
    iterates: Vec<Vec<Lanes>>,
}

impl<'m> WarmStart<'m> {
    pub fn new(mdp: &'m Mdp) -> Self {
        Self { solver: Solver::new(mdp), solved: None, iterates: Vec::new() }
    }

    /// Solves for the group's goal, unless that is done, and hands the plan to `part`.
    pub fn solve<T>(
        &mut self,
        call: &Call,
        group: &Group,
        part: Part<T>,
    ) -> Result<(T, Work), Error> {
        let (Self { solver, solved, iterates }, mut work) = (self, Work::default());
        if solved.take() != Some(call.expanded.version) {
            let task = call.task(group.goal);
            solver.tolerance = call.effort.accuracy.values * task.coldest().min(1.0);
            (solver.method, solver.discount) = (call.effort.method, call.at.discount);
            solver.edition = Some(call.expanded.edition);
            let solution = solver.solve(&task)?;
            solution.status.check()?;
            work = solution.work;
        }
        *solved = Some(call.expanded.version);
        let (solution, probabilities) = (solver.solution(), &call.expanded.probabilities[..]);
        let choices = Choices::new(call, group, |pair| solution.q[pair])?;
        let (environment, discount) = (call.environment, call.at.discount);
        let has_scales = !call.at.scales.is_empty();
        let derivative = QGradient { environment, discount, probabilities, solution, has_scales };
        let mut plan = Plan { call, solver, derivative, iterates, work };
        Ok((part(&mut plan, &mut [choices])?, plan.work))
    }
}

struct Plan<'a> {
    call: &'a Call<'a>,
    solver: &'a Solver<'a>,
    derivative: QGradient<'a>,
    iterates: &'a mut Vec<Vec<Lanes>>,
    work: Work,
}

impl Plans for Plan<'_> {
    fn pull_back(&mut self, choices: &[Choices]) -> Result<Primitives, Error> {
        let (by_z, mut slopes) = choices[0].slopes();
        if self.derivative.goes_by_period() {
            slopes.add(self.derivative.adjoint_by_period(
                &choices[0].pairs,
                &by_z,
                Vec::new(),
                self.call.effort,
            ));
            return Ok(slopes);
        }
        let system = self.solver.system(self.derivative.probabilities, |_| true);
        slopes.add(self.derivative.adjoint(&choices[0].pairs, &by_z, &system, self.call.effort)?);
        self.work += system.work();
        Ok(slopes)
    }

    fn push_forward(
        &mut self,
        choices: &[Choices],
        tangents: &Tangents,
    ) -> Result<Vec<Vec<f64>>, Error> {
        let (derivative, pairs) = (self.derivative, &choices[0].pairs[..]);
        let tolerance = self.call.effort.accuracy.information;
        let iterates = self.call.effort.method == Method::ValueIteration
            && !derivative.environment.mdp.is_factored();
        let columns: Result<Vec<_>, Error> = if iterates {
            self.iterates.resize(tangents.blocks.len(), Vec::new());
            let iterate = |(change, values): (&Perturbation, &mut Vec<Lanes>)| {
                derivative
                    .iterate(change, values, tolerance, MOST_SWEEPS)
                    .ok_or(Error::Unsolved)?;
                Ok(derivative.of_pairs(change, values, pairs))
            };
            tangents.blocks.par_iter().zip(&mut *self.iterates).map(iterate).collect()
        } else if derivative.goes_by_period() {
            let pass = |change| Ok(derivative.changes_by_period(change, Vec::new(), pairs));
            tangents.blocks.par_iter().map(pass).collect()
        } else {
            let mut system = self.system_near(pairs, tolerance)?;
            system.expect(tangents.count);
            let solve = |change| Ok(derivative.changes_at(change, &system, tolerance, pairs)?);
            let columns = tangents.blocks.par_iter().map(solve).collect();
            self.work += system.work();
            columns
        };
        Ok(vec![side_by_side(&columns?, tangents.count)])
    }
}

impl<'a> Plan<'a> {
    /// The system on the states that the expert is at all likely to reach from `pairs`.
    fn system_near(&self, pairs: &[u32], tolerance: f64) -> Result<System<'a>, Error> {
        let probabilities = self.derivative.probabilities;
        let whole = self.solver.system(probabilities, |_| true);
        let states = whole.states().len();
        if states < PRUNING_STATES || pairs.len() > states || !whole.is_local() {
            return Ok(whole);
        }
        let negligible = 1e-4 * tolerance;
        let mut visits = self.derivative.arrivals(&whole, pairs, &vec![1.0; pairs.len()]);
        whole.solve_transposed(&mut visits, 1e-3 * negligible)?;
        drop(whole);
        Ok(self.solver.system(probabilities, |state| visits[state] > negligible))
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
