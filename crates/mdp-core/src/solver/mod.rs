//! Optimal values: the fixed point of the Bellman operator `B`, with a checked error bound.
//!
//! A solve makes a guess, by whichever cheap method suits the graph, and finishes by Newton's method
//! (policy iteration, for the max backup). With `d = B V - V`:
//!
//! ```text
//! Newton step   V <- V + M^-1 d
//! error bound   B V + k min d <= V* <= B V + k max d,    k = discount / (1 - discount)
//! ```
//!
//! The bounds are MacQueen's. Where episodes can end, they are widened to include `B V` itself.
//! Without a discount, `k` is the longest expected episode under the current policy, and Newton's
//! method starts from a policy whose episodes all end. Its values then rise to the solution or, if
//! there is none, until episodes stop ending. Where it breaks down, plain policy iteration decides.

mod apart;
mod bellman;
mod choices;
mod factored;
mod fronts;
mod march;
mod policy_iteration;
mod reach;
mod rounding;
mod rows;
mod sweeps;
mod task;

use std::sync::Arc;

use bellman::{Bellman, Change, Output};
use reach::Reach;
use rounding::NOISE;
use sweeps::Sweeper;
pub use task::{Backup, Solution, SolveStatus, Task, Unsolved, Work};

use crate::{
    Chain, Error, Mdp, Singular, System,
    linear::{Line, Tactic},
    shared_rows::SharedRows,
};

/// The default bound on the error of each value.
pub const TOLERANCE: f64 = 1e-6;

const MOST_NEWTON_STEPS: usize = 2_000;
const MOST_VALUE_ITERATIONS: usize = 10_000_000;
/// Episodes that last this many steps on average are taken never to end.
const ENDLESS: f64 = 1e12;
/// Above this discount, a small residual can hide a large error, and linear solves must be tight.
const PATIENT: f64 = 0.999;

/// Along a line, this many Newton steps cost about as much as finding a front.
const STEPS_BEFORE_FRONTS: usize = 5;
const MOST_POLISHES: usize = 4;

/// What the residual of a backup shows.
enum Verdict {
    /// The error bound is within the tolerance.
    Accurate,
    /// Each state's residual is within the tolerance, or no more than its own rounding error.
    Rounded,
    /// This change is still to be removed.
    Unfinished(Change),
}

/// Solves a task once, to [`TOLERANCE`].
pub fn solve(mdp: &Mdp, task: &Task) -> Result<Solution, Error> {
    let mut solver = Solver::new(mdp);
    solver.solve(task)?;
    Ok(solver.into_solution())
}

/// How to reach the fixed point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// A guess that suits the graph, and then Newton's method.
    #[default]
    Tuned,
    /// Plain value iteration, `V <- B V`, for reference.
    ValueIteration,
}

/// Solves tasks on one model, starting each from the solution of the last.
#[derive(Clone, Debug)]
pub struct Solver<'m> {
    mdp: &'m Mdp,
    /// The bound on the error of each value at which to stop.
    pub tolerance: f64,
    /// The discount, which is the model's until it is changed. Warm starts outlast a change.
    pub discount: f64,
    /// The method.
    pub method: Method,
    /// If set, a promise that the probabilities stay the same for as long as this number does. The
    /// solver then keeps what it has learned about them.
    pub edition: Option<u64>,
    /// The rows that pairs share in an edition, if sharing pays.
    shared: Option<(u64, Option<Arc<SharedRows>>)>,
    solution: Solution,
    /// The goal of the last task, if it was solved.
    solved_for: Option<Option<u32>>,
    /// The first way to solve linear systems that has not failed on this model.
    tactic: Tactic,
    /// A solver for each of the model's parts, if the last task was solved apart.
    parts: Vec<Self>,
}

impl<'m> Solver<'m> {
    /// The tuned solver, at [`TOLERANCE`].
    pub fn new(mdp: &'m Mdp) -> Self {
        let solution = Solution::default();
        Self {
            mdp,
            tolerance: TOLERANCE,
            discount: mdp.discount(),
            method: Method::Tuned,
            edition: None,
            shared: None,
            solution,
            solved_for: None,
            tactic: Tactic::Plain,
            parts: Vec::new(),
        }
    }

    /// Solves a task. Not finding a solution is a [status](Solution::status), not an error.
    pub fn solve(&mut self, task: &Task) -> Result<&Solution, Error> {
        task.check(self.mdp)?;
        Error::check_discount(self.discount)?;
        match self.mdp.is_factored() {
            true => self.mdp.on_pool(|| self.solve_factored(task))?,
            false if self.goes_apart(task) => self.mdp.on_pool(|| self.solve_apart(task)),
            false => self.mdp.on_pool(|| self.solve_checked(task)),
        }
        Ok(&self.solution)
    }

    fn solve_checked(&mut self, task: &Task) {
        let mdp = self.mdp;
        let reach = Reach::new(mdp, task, self.discount);
        let rewards = reach.as_ref().map_or(task.rewards, |reach| &reach.rewards[..]);
        let shared = self.shared_rows(task.probabilities);
        self.shared = self.edition.map(|edition| (edition, shared.clone()));
        let (discount, shared) = (self.discount, shared.as_ref());
        let bellman = Bellman { mdp, task: Task { rewards, ..*task }, discount, shared };

        let warm = self.solved_for.take() == Some(task.goal);
        let mut values = mdp.workspace().filled(0.0, mdp.states());
        for (value, &last) in values.iter_mut().zip(&self.solution.values).filter(|_| warm) {
            *value = if last.is_finite() { last } else { 0.0 };
        }
        self.parts.clear();
        self.solution.make_room(mdp);
        self.solution.work = Work::default();
        self.solution.error_bound = f64::INFINITY;

        let outcome = self
            .guess(bellman, reach.as_ref(), warm, &mut values)
            .and_then(|sweeper| self.refine(bellman, sweeper, &mut values));
        self.solution.status = match (outcome, self.method) {
            (Ok(SolveStatus::Solved), _) => SolveStatus::Solved,
            (_, Method::Tuned) => {
                policy_iteration::solve(bellman, reach.as_ref(), &mut self.solution)
            }
            (Ok(status), _) => status,
            (Err(Singular), _) => SolveStatus::Unbounded,
        };
        for (value, _) in self
            .solution
            .values
            .iter_mut()
            .zip(reach.iter().flat_map(|reach| &reach.dead))
            .filter(|(_, dead)| **dead)
        {
            *value = f64::NEG_INFINITY;
        }
        self.solved_for = (self.solution.status == SolveStatus::Solved).then_some(task.goal);
        tracing::trace!(status = ?self.solution.status, work = ?self.solution.work, "solved");
    }

    /// The last solution.
    pub fn solution(&self) -> &Solution {
        &self.solution
    }

    /// The last solution, for keeping.
    pub fn into_solution(self) -> Solution {
        self.solution
    }

    /// The matrix `M` at the last solution, on the states that `keep` accepts. Before the first
    /// solution, or with the wrong number of probabilities, every solve with it fails.
    pub fn system(&self, probabilities: &[f64], keep: impl Fn(usize) -> bool) -> System<'m> {
        if Chain::new(self.mdp, probabilities, &self.solution.weights).is_err() {
            return System::failing(self.mdp);
        }
        match self.parts.is_empty() {
            true => self.system_whole(probabilities, keep),
            false => self.system_apart(probabilities, &keep),
        }
    }

    fn system_whole(&self, probabilities: &[f64], keep: impl Fn(usize) -> bool) -> System<'m> {
        let order = self.mdp.upstream_order(&self.solution.values, keep);
        let (shared, policy) = (self.shared_rows(probabilities), &self.solution.weights);
        System::sharing(self.mdp, probabilities, shared, policy, self.discount, order)
            .starting_with(self.tactic)
    }

    fn shared_rows(&self, probabilities: &[f64]) -> Option<Arc<SharedRows>> {
        match &self.shared {
            Some((edition, rows)) if self.edition == Some(*edition) => rows.clone(),
            _ => SharedRows::find(self.mdp, probabilities).map(Arc::new),
        }
    }

    /// Writes a first guess to `values`, and returns the sweeps that can improve it, if any suit.
    fn guess<'a>(
        &mut self,
        bellman: Bellman<'a>,
        reach: Option<&Reach>,
        warm: bool,
        values: &mut [f64],
    ) -> Result<Option<Sweeper<'a>>, Singular> {
        let Bellman { mdp, task, .. } = bellman;
        let Solution { q, weights, work, .. } = &mut self.solution;
        if self.method == Method::ValueIteration || self.discount == 0.0 {
            return Ok(None);
        }
        if mdp.is_acyclic() {
            bellman.induct(values, q, weights);
            work.backups += 1;
        } else if let Some(reach) = reach.filter(|_| self.discount == 1.0) {
            let takes_closed_pair = weights
                .iter()
                .zip(task.rewards)
                .any(|(&weight, reward)| weight > 0.0 && reward.is_infinite());
            if !warm || takes_closed_pair || self.evaluate_policy(bellman, values).is_err() {
                reach.way_out(mdp, &task, &mut self.solution.weights);
                self.solution.values.fill(0.0);
                self.evaluate_policy(bellman, values)?;
            }
        } else if mdp.line().is_some() || bellman.shared.is_some() && mdp.has_long_rows() {
            // Newton's steps are cheaper here than any guess.
        } else if task.backup == Backup::Max || !warm {
            let order = match (mdp.is_well_mixed(), warm) {
                (true, _) => None,
                (false, true) => Some(mdp.upstream_order(values, |_| true)),
                (false, false) => Some(march::march(&bellman, values)),
            };
            if task.backup == Backup::Max && self.discount <= PATIENT {
                return Ok(Some(Sweeper::new(bellman, order)));
            }
        }
        Ok(None)
    }

    /// The values of the current weights as a policy, which lie below the optimal ones.
    fn evaluate_policy(&mut self, bellman: Bellman, values: &mut [f64]) -> Result<(), Singular> {
        for (state, value) in values.iter_mut().enumerate() {
            *value = bellman.average(state, &self.solution.weights, bellman.task.rewards);
        }
        self.solve_linear(bellman, values, 1e-13)
    }

    fn refine(
        &mut self,
        bellman: Bellman,
        mut sweeper: Option<Sweeper>,
        values: &mut Vec<f64>,
    ) -> Result<SolveStatus, Singular> {
        let newton = self.method == Method::Tuned;
        let (mut followed, mut polishes, mut polished_at) = (false, 0, None);
        for step in 0..if newton { MOST_NEWTON_STEPS } else { MOST_VALUE_ITERATIONS } {
            let Solution { values: next, q, weights, work, .. } = &mut self.solution;
            let target = self.tolerance * (1.0 - self.discount);
            sweeper.take_if(|sweeper| !sweeper.improve(values, q, target, work));
            let change =
                bellman.back_up(0..values.len(), values, Output { values: next, q, weights });
            work.backups += 1;
            if !change.size().is_finite() {
                return Ok(SolveStatus::Unbounded);
            }
            let change = match self.judge(bellman, values, change)? {
                Verdict::Unfinished(change) => change,
                Verdict::Rounded
                    if self.needs_polish()
                        && polished_at != Some(step)
                        && polishes < MOST_POLISHES =>
                {
                    self.polish(bellman, values)?;
                    (polishes, polished_at) = (polishes + 1, Some(step + 1));
                    continue;
                }
                Verdict::Accurate | Verdict::Rounded => return Ok(SolveStatus::Solved),
            };
            if !newton || sweeper.is_some() {
                values.copy_from_slice(&self.solution.values);
                continue;
            }
            // At most every other pass, so that Newton's method always has the last word.
            let is_due = step > if self.mdp.line().is_some() { STEPS_BEFORE_FRONTS } else { 0 };
            followed = !followed && is_due && self.follow_fronts(bellman, values, change);
            if followed {
                continue;
            }
            let residuals = self.solution.values.iter().zip(&*values).map(|(new, old)| new - old);
            let mut correction = self.mdp.workspace().collect(residuals);
            self.solve_linear(bellman, &mut correction, self.forcing(step, change))?;
            if correction
                .iter()
                .any(|shift| shift.is_nan() || shift.abs() > ENDLESS * change.size())
            {
                return Err(Singular);
            }
            values.iter_mut().zip(&*correction).for_each(|(value, shift)| *value += shift);
        }
        Ok(SolveStatus::Stalled)
    }

    /// Whether a discount near 1 magnifies rounding error into something that matters.
    fn needs_polish(&self) -> bool {
        self.method == Method::Tuned
            && self.discount > PATIENT
            && self.discount < 1.0
            && !self.mdp.is_acyclic()
            && self.solution.error_bound > TOLERANCE
    }

    /// One Newton step on the exact residual, for the values whose last digit is worth having.
    fn polish(&mut self, bellman: Bellman, values: &mut [f64]) -> Result<(), Singular> {
        const COARSEST: f64 = 1e-3;
        let is_fine = |state| bellman.noise(state, values, &self.solution.weights) < COARSEST;
        let residual =
            |state| if is_fine(state) { bellman.exact_residual(state, values) } else { 0.0 };
        let mut correction = self.mdp.workspace().collect((0..values.len()).map(residual));
        self.solution.work.backups += 1;
        self.solve_linear(bellman, &mut correction, 1e-10)?;
        values.iter_mut().zip(&*correction).for_each(|(value, shift)| *value += shift);
        Ok(())
    }

    /// Spreads the largest rises of the last backup. Changes `values` only if they travel.
    fn follow_fronts(&self, bellman: Bellman, values: &mut [f64], change: Change) -> bool {
        const NOTABLE: f64 = 0.05;
        // Rises well below the temperature change no choice, so there is no front.
        let is_gentle =
            bellman.task.backup == Backup::Soft && change.highest < bellman.task.temperature;
        if is_gentle || change.highest <= 0.0 || self.mdp.is_well_mixed() {
            return false;
        }
        let (backed_up, threshold) = (&self.solution.values, NOTABLE * change.highest);
        let mut risen = self.mdp.workspace().collect(backed_up.iter().copied());
        let news = (0..values.len()).filter(|&state| backed_up[state] - values[state] > threshold);
        let has_moved = fronts::follow(self.mdp, news, 0, |state| {
            let value = bellman.value(state, &risen);
            (value - std::mem::replace(&mut risen[state], value) > threshold).then_some(true)
        });
        if has_moved {
            values.copy_from_slice(&risen);
        }
        has_moved
    }

    /// How exactly to solve a Newton step: roughly while it is far off, and better if progress is slow.
    fn forcing(&self, step: usize, change: Change) -> f64 {
        let discount = self.discount;
        if discount > PATIENT {
            return if discount == 1.0 { 1e-13 } else { (0.1 * (1.0 - discount)).max(1e-8) };
        }
        let to_finish = 0.2 * self.tolerance * (1.0 - discount) / change.size();
        let impatience = 0.5f64.powi(step.saturating_sub(10) as i32);
        ((0.1 * change.size()).min(0.03).max(to_finish).min(0.03) * impatience).max(1e-12)
    }

    fn solve_linear(
        &mut self,
        Bellman { mdp, task, discount, shared }: Bellman,
        b: &mut [f64],
        tolerance: f64,
    ) -> Result<(), Singular> {
        // A greedy policy may enter few states, as when it resets. The others then follow from them.
        let Solution { values, weights, .. } = &self.solution;
        let chain = Chain { mdp, probabilities: task.probabilities, policy: weights };
        let may_reset = mdp.line().map_or_else(|| !mdp.is_well_mixed(), Line::has_hubs);
        let entered = (task.backup == Backup::Max && may_reset).then(|| chain.entered());
        let order = mdp.upstream_order(values, |state| entered.as_ref().is_none_or(|is| is[state]));
        let system =
            System::sharing(mdp, task.probabilities, shared.cloned(), weights, discount, order)
                .starting_with(self.tactic);
        let outcome = system.solve(b, tolerance);
        for (state, _) in entered.iter().flatten().enumerate().filter(|(_, entered)| !**entered) {
            b[state] += self.discount * chain.expected(state, b);
        }
        self.solution.work += Work { newton_steps: 1, ..system.work() };
        if outcome.is_ok() {
            self.tactic = self.tactic.max(system.tactic());
        }
        outcome
    }

    /// Records the error bound. If that is small enough, centres the solution between the bounds.
    fn judge(
        &mut self,
        bellman: Bellman,
        values: &[f64],
        change: Change,
    ) -> Result<Verdict, Singular> {
        let Bellman { mdp, task, discount, .. } = bellman;
        let may_be_noise =
            change.size() <= NOISE * (change.largest_value + bellman.entropy_weight());
        if change.span() / 2.0 * discount > self.tolerance && !may_be_noise {
            return Ok(Verdict::Unfinished(change));
        }
        let steps = if discount < 1.0 {
            discount / (1.0 - discount)
        } else {
            self.longest_episode(bellman)?
        };
        let can_end = task.goal.is_some() || (0..mdp.states()).any(|state| mdp.is_terminal(state));
        let (shift, spread) = change.centre(can_end);
        let rounding = f64::EPSILON * change.largest_value;
        let Solution { values: backed_up, q, weights, error_bound, .. } = &mut self.solution;
        *error_bound = steps * (spread + rounding);
        if *error_bound <= self.tolerance {
            if shift != 0.0 {
                backed_up.iter_mut().chain(q).for_each(|value| *value += steps * shift);
            }
            return Ok(Verdict::Accurate);
        }
        *error_bound = steps * (change.size() + rounding) + rounding;
        if !may_be_noise {
            return Ok(Verdict::Unfinished(change));
        }
        Ok(
            match bellman.largest_real_residual(values, backed_up, weights, self.tolerance / steps)
            {
                Some(real) => Verdict::Unfinished(rounding::drop_noise(values, backed_up, real)),
                None => Verdict::Rounded,
            },
        )
    }

    fn longest_episode(&mut self, bellman: Bellman) -> Result<f64, Singular> {
        if let Some(horizon) = self.mdp.horizon() {
            return Ok(horizon as f64 + 1.0);
        }
        let mut steps = self.mdp.workspace().filled(1.0, self.mdp.states());
        self.solve_linear(bellman, &mut steps, 1e-6)?;
        let is_finite = steps.iter().all(|steps| (0.0..ENDLESS).contains(steps));
        is_finite.then(|| steps.iter().copied().fold(0.0, f64::max)).ok_or(Singular)
    }
}
