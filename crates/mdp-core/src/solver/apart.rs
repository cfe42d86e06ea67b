//! Solving each [part](Part) of a model with a solver of its own.

use rayon::prelude::*;

use super::{Method, SolveStatus, Solver, Task, Work};
use crate::{System, parts::Part};

impl<'m> Solver<'m> {
    pub(super) fn goes_apart(&self, task: &Task) -> bool {
        task.goal.is_none() && self.method == Method::Tuned && !self.mdp.parts().is_empty()
    }

    /// Solves a task part by part. Each part checks its own bound.
    pub(super) fn solve_apart(&mut self, task: &Task) {
        let mdp = self.mdp;
        self.solved_for = None;
        if self.parts.is_empty() {
            self.parts.extend(mdp.parts().iter().map(|part| Solver::new(&part.mdp)));
        }
        let (pairs, own) = (|state| mdp.pairs_of(state), |state| state..state + 1);
        let solve = |(solver, part): (&mut Solver, &Part)| {
            let probabilities = &part.take(task.probabilities, |state| mdp.entries_in(own(state)));
            let rewards = &part.take(task.rewards, pairs);
            let scales =
                &if task.scales.is_empty() { Vec::new() } else { part.take(task.scales, own) };
            (solver.tolerance, solver.discount) = (self.tolerance, self.discount);
            solver.edition = self.edition;
            solver.solve_checked(&Task { probabilities, rewards, scales, ..*task });
        };
        self.parts.par_iter_mut().zip(mdp.parts()).for_each(solve);

        let whole = &mut self.solution;
        whole.make_room(mdp);
        (whole.status, whole.error_bound, whole.work) = (SolveStatus::Solved, 0.0, Work::default());
        for (Solver { solution, .. }, part) in self.parts.iter().zip(mdp.parts()) {
            part.put(&solution.values, &mut whole.values, own);
            part.put(&solution.q, &mut whole.q, pairs);
            part.put(&solution.weights, &mut whole.weights, pairs);
            whole.error_bound = whole.error_bound.max(solution.error_bound);
            whole.work = whole.work.beside(solution.work);
            if solution.status != SolveStatus::Solved && whole.status != SolveStatus::Unbounded {
                whole.status = solution.status;
            }
        }
    }

    /// The parts' systems as one, after [`solve_apart`](Self::solve_apart).
    pub(super) fn system_apart(
        &self,
        probabilities: &[f64],
        keep: &dyn Fn(usize) -> bool,
    ) -> System<'m> {
        let is_kept = Vec::from_iter((0..self.mdp.states()).map(keep));
        let system = |(solver, part): (&Self, &Part)| {
            let own = part.take(probabilities, |state| self.mdp.entries_in(state..state + 1));
            solver.system_whole(&own, |state| is_kept[part.states[state] as usize])
        };
        System::joined(self.mdp, self.parts.par_iter().zip(self.mdp.parts()).map(system).collect())
    }
}
