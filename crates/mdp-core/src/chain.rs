//! The Markov chain of a policy: what it earns and where it goes.
//!
//! ```text
//! values     M V = sum over a of policy(s, a) R(s, a)
//! occupancy  M' d = start
//! long run   the limit of d(s) policy(s, a), normalised, as the discount goes to 1
//! ```

use irl_kernels::expectation;

use crate::{Mdp, System};

const TOLERANCE: f64 = 1e-11;

/// A policy at work in a model. Episodes end where the policy gives no action any probability,
/// as it does at a goal.
#[derive(Clone, Copy, Debug)]
pub struct Chain<'a> {
    /// The model.
    pub mdp: &'a Mdp,
    /// The probability of each entry.
    pub probabilities: &'a [f64],
    /// The probability of each pair, given its state.
    pub policy: &'a [f64],
}

impl<'a> Chain<'a> {
    /// The expected discounted return from each state, or `None` if some state has none.
    pub fn values(&self, rewards: &[f64]) -> Option<Vec<f64>> {
        let taken = |state| self.mdp.pairs_of(state).filter(|&pair| self.policy[pair] > 0.0);
        let earned = |state| taken(state).map(|pair| self.policy[pair] * rewards[pair]).sum();
        let mut values: Vec<f64> = (0..self.mdp.states()).map(earned).collect();
        self.system(self.mdp.discount(), 0..self.mdp.states())
            .solve(&mut values, TOLERANCE)
            .ok()?;
        Some(values)
    }

    /// The expected discounted visits to each state, from a distribution over first states.
    /// `None` if they are infinite.
    pub fn occupancy(&self, start: &[f64]) -> Option<Vec<f64>> {
        self.visits(self.mdp.discount(), start)
    }

    /// Each pair's share of all steps in the long run. Episodes that end begin again at `start`.
    /// `None` if they take no step.
    pub fn long_run(&self, start: &[f64]) -> Option<Vec<f64>> {
        // Unlike an eigenvector, the limit is right for periodic and reducible chains as well.
        const NEARLY_ONE: f64 = 1.0 - 1e-11;
        let visits = self.visits(NEARLY_ONE, start)?;
        let mut shares = vec![0.0; self.mdp.pairs()];
        for state in (0..self.mdp.states()).filter(|&state| !self.mdp.is_terminal(state)) {
            self.mdp
                .pairs_of(state)
                .for_each(|pair| shares[pair] = visits[state] * self.policy[pair]);
        }
        let total: f64 = shares.iter().sum();
        (total > 0.0).then(|| shares.iter().map(|share| share / total).collect())
    }

    /// For each state, whether any step can lead to it.
    pub(crate) fn entered(&self) -> Vec<bool> {
        let mut entered = vec![false; self.mdp.states()];
        for pair in (0..self.mdp.pairs()).filter(|&pair| self.policy[pair] > 0.0) {
            self.mdp.successors_of(pair).iter().for_each(|&next| entered[next as usize] = true);
        }
        entered
    }

    /// The mean of `values` one step after a state.
    #[inline]
    pub(crate) fn expected(&self, state: usize, values: &[f64]) -> f64 {
        let Self { mdp, probabilities, policy } = *self;
        let after = |pair| {
            expectation(&probabilities[mdp.entries_of(pair)], mdp.successors_of(pair), values)
        };
        let taken = mdp.pairs_of(state).filter(|&pair| policy[pair] > 0.0);
        taken.map(|pair| policy[pair] * after(pair)).sum()
    }

    fn visits(&self, discount: f64, start: &[f64]) -> Option<Vec<f64>> {
        let mut visits = start.to_vec();
        let sources = (0..self.mdp.states()).filter(|&state| start[state] != 0.0);
        self.system(discount, sources).solve_transposed(&mut visits, TOLERANCE).ok()?;
        Some(visits.into_iter().map(|visits| visits.max(0.0)).collect())
    }

    /// The system on the states that `sources` can reach.
    fn system(&self, discount: f64, sources: impl Iterator<Item = usize>) -> System<'a> {
        let Self { mdp, probabilities, policy } = *self;
        let mut reached = vec![false; mdp.states()];
        let mut pending: Vec<usize> = sources.inspect(|&state| reached[state] = true).collect();
        while let Some(state) = pending.pop() {
            for entry in mdp
                .pairs_of(state)
                .filter(|&pair| policy[pair] > 0.0)
                .flat_map(|pair| mdp.entries_of(pair))
            {
                let next = mdp.successors[entry] as usize;
                if probabilities[entry] > 0.0 && !std::mem::replace(&mut reached[next], true) {
                    pending.push(next);
                }
            }
        }
        let order =
            (0..mdp.states() as u32).rev().filter(|&state| reached[state as usize]).collect();
        System::new(mdp, probabilities, policy, discount, order)
    }
}
