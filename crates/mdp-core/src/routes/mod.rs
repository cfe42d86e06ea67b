//! Many goals on one factorisation.
//!
//! With deterministic moves, the soft backup and no discount, `z = exp(V / T)` is linear:
//!
//! ```text
//! z = A z away from the goal g,    z(g) = 1,    A(s, s') = sum of exp(R(s, a) / T) over a leading to s'
//! ```
//!
//! With `G = (I - A)^-1`, which does not depend on the goal, `z = G(., g) / G(g, g)`. The same
//! factors solve with each goal's own matrix: that is `I - A` with the goal's row replaced, and
//!
//! ```text
//! x = G b - z (G b)(g)    solves    x = b + A x away from g,    x(g) = 0
//! ```
//!
//! A well-mixed graph has dense factors, so there `G b` is summed as a series. Where there is no
//! such `G`, a [`Bundle`] solves for several goals at once.

mod bundle;
mod layout;
mod network;
mod passes;
mod series;
mod sweeps;

pub use bundle::Bundle;
use irl_kernels::{LANES, Lanes};
pub(crate) use network::Network;
use series::{Series, USUAL_SWEEPS};

use crate::{
    Aligned, Backup, Chain, Mdp, Singular, Task, Work,
    linear::{Factors, Matrix},
};

/// The shared factorisation of a route-choice problem.
#[derive(Debug)]
pub struct Routes<'m> {
    /// `exp(R / T)`, by pair, and zero for the exits.
    pub attraction: Vec<f64>,
    mdp: &'m Mdp,
    inverse: Inverse<'m>,
}

/// How `G` is applied.
#[derive(Debug)]
enum Inverse<'m> {
    /// With every state, in order.
    Factors(Factors<'m>, Vec<u32>),
    Series(Series),
}

impl<'m> Routes<'m> {
    /// What `z` is scaled to at its goal. It falls with distance, so it starts near the top of `f64`.
    const AT_GOAL: f64 = 1e250;

    /// Whether a model is of this kind: undiscounted, deterministic, and ending only at goals.
    pub fn suit(mdp: &Mdp, backup: Backup) -> bool {
        backup == Backup::Soft && mdp.discount() == 1.0 && Bundle::suits(mdp)
    }

    /// Factorises `I - A` for a model that [suits](Self::suit). `None` if `G` is not finite,
    /// in which case each goal needs the general [`Solver`](crate::Solver).
    pub fn new(mdp: &'m Mdp, task: &Task) -> Option<Self> {
        task.check(mdp).ok()?;
        let attract = |pair| {
            if mdp.entries_of(pair).is_empty() {
                0.0
            } else {
                (task.rewards[pair] / task.temperature).exp()
            }
        };
        let attraction: Vec<f64> = (0..mdp.pairs()).map(attract).collect();
        let sweeping = (USUAL_SWEEPS * (mdp.entries() + mdp.states())) as f64;
        let is_dense =
            mdp.is_well_mixed() && mdp.elimination().is_none_or(|plan| plan.solve_cost > sweeping);
        let inverse = match is_dense.then(|| Series::new(mdp, &attraction)).flatten() {
            Some(Ok(series)) => Inverse::Series(series),
            Some(Err(Singular)) => return None,
            None => {
                let chain = Chain { mdp, probabilities: task.probabilities, policy: &attraction };
                let matrix = Matrix::new(&chain, 1.0, (0..mdp.states() as u32).collect());
                Inverse::Factors(Factors::new(mdp.elimination()?, &matrix)?, matrix.order)
            }
        };
        Some(Self { attraction, mdp, inverse })
    }

    /// What making it cost.
    pub fn work(&self) -> Work {
        Work {
            factorisations: matches!(self.inverse, Inverse::Factors(..)).into(),
            ..Work::default()
        }
    }

    /// A row for each state. Fresh memory for every few goals would cost about as much as a solve.
    pub fn zeros(&self) -> Aligned {
        self.mdp.workspace().aligned([0.0; LANES], self.mdp.states())
    }

    /// A multiple of `z` for each of the first [`LANES`] goals: divide by its value at the goal.
    /// It underflows to zero on very long routes. Panics if a goal is not a state.
    pub fn desirability(&self, goals: &[u32]) -> Aligned {
        let mut z = self.zeros();
        goals
            .iter()
            .take(LANES)
            .enumerate()
            .for_each(|(lane, &goal)| z[goal as usize][lane] = Self::AT_GOAL);
        self.multiply(&mut z, false);
        let scales: Lanes = std::array::from_fn(|lane| {
            goals.get(lane).map_or(0.0, |&goal| Self::AT_GOAL / z[goal as usize][lane])
        });
        z.iter_mut().for_each(|z| *z = std::array::from_fn(|lane| z[lane] * scales[lane]));
        z
    }

    /// Writes `G b` to `b` at the `wanted` states. What the others then hold means nothing.
    pub fn multiply_for(&self, b: &mut [Lanes], wanted: &[u32]) {
        match &self.inverse {
            Inverse::Factors(factors, states) => factors.solve_for(b, states, false, wanted),
            Inverse::Series(series) => series.sum(self.mdp, b, false),
        }
    }

    /// Replaces `b` by `G b`, or by `G' b`. Panics unless `b` has a row for each state.
    pub fn multiply(&self, b: &mut [Lanes], transposed: bool) {
        match &self.inverse {
            Inverse::Factors(factors, states) => factors.solve(b, states, transposed),
            Inverse::Series(series) => series.sum(self.mdp, b, transposed),
        }
    }
}
