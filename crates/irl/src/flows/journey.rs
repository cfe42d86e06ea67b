//! The way to one goal under any model, from the plans of its types alone.
//! One expert is one type.

use std::borrow::Cow;

use irl_table::quoted;
use mdp_core::{Chain, Mdp};

use super::{Assignment, Trips};
use crate::{Agent, Error, Plan, type_chain::TypeChain};

pub(super) struct Journey<'a> {
    pub agent: &'a Agent<'a>,
    pub mdp: &'a Mdp,
    pub probabilities: Cow<'a, [f64]>,
    pub goal: Option<u32>,
    /// For each type: its plan, and its chance at the start.
    pub plans: Vec<Plan>,
    pub shares: Vec<f64>,
}

impl<'a> Journey<'a> {
    pub fn new(agent: &'a Agent<'a>, goal: Option<u32>) -> Result<Self, Error> {
        let (agents, shares) = match agent.types.as_deref() {
            Some(types) => (&types.agents[..], types.shares()),
            None => (std::slice::from_ref(agent), vec![1.0]),
        };
        let plans = agents.iter().map(|own| own.plan(goal)).collect::<Result<_, _>>()?;
        let (mdp, probabilities) = (agent.environment().mdp, agent.probabilities());
        Ok(Self { agent, mdp, probabilities, goal, plans, shares })
    }

    /// Whether a trip has arrived: at its goal or, without one, wherever episodes end.
    pub fn has_arrived(&self, state: usize) -> bool {
        self.goal.map_or(self.mdp.is_terminal(state), |goal| goal as usize == self.mdp.place(state))
    }

    /// The chance that a trip of one type is of another after it leaves a state.
    pub fn switch(&self, state: usize, from: usize, to: usize) -> f64 {
        let types = self.agent.types.as_deref();
        types.map_or(1.0, |types| types.switching(self.mdp.place(state), from, to))
    }

    /// For each state, whether a trip can arrive from it, and whether it can end at all. A factored
    /// model has no lists of successors to search, so all its states are taken to.
    fn prospects(&self) -> [Vec<bool>; 2] {
        let mdp = self.mdp;
        if mdp.is_factored() {
            return [(); 2].map(|()| vec![true; mdp.states()]);
        }
        let is_open = |pair: usize, entry: usize| {
            self.probabilities[entry] > 0.0
                && self.plans.iter().all(|plan| plan.q[pair].is_finite())
        };
        let can_arrive = mdp.can_reach(|state| self.has_arrived(state), is_open);
        let can_end = mdp.can_reach(|state| can_arrive[state] || mdp.is_terminal(state), is_open);
        [can_arrive, can_end]
    }

    /// Adds the flows of some trips to a total, and gives the values of their starts.
    pub fn assign(mut self, trips: Trips, total: &mut Assignment) -> Result<Vec<f64>, Error> {
        let (mdp, count, [can_arrive, can_end]) = (self.mdp, self.plans.len(), self.prospects());
        // With a discount, a trip may stray where none can end. It is followed no further.
        for state in (0..mdp.states()).filter(|&state| !can_end[state] || mdp.is_terminal(state)) {
            self.plans.iter_mut().for_each(|plan| plan.policy[mdp.pairs_of(state)].fill(0.0));
        }

        let (mut starts, mut start_values) = (vec![0.0; mdp.states() * count], Vec::new());
        for (state, trips) in trips.iter().map(|&(start, trips)| (start.state as usize, trips)) {
            let values =
                self.plans.iter().zip(&self.shares).map(|(plan, share)| share * plan.values[state]);
            let value =
                Some(values.sum::<f64>()).filter(|value| can_arrive[state] && value.is_finite());
            for (own, share) in self.shares.iter().enumerate().filter(|_| value.is_some()) {
                starts[own * mdp.states() + state] += trips * share;
            }
            start_values.push(value.unwrap_or(f64::NEG_INFINITY));
        }
        let visits = self.visits(&starts)?;
        for (plan, visits) in self.plans.iter().zip(visits.chunks(mdp.states())) {
            for (state, &visits) in visits.iter().enumerate().filter(|at| !self.has_arrived(at.0)) {
                let pairs = mdp.pairs_of(state);
                irl_dense::add_multiple(
                    &mut total.by_pair[pairs.clone()],
                    visits,
                    &plan.policy[pairs],
                );
                total.unfinished +=
                    if can_end[state] && !mdp.is_terminal(state) { 0.0 } else { visits };
            }
        }
        Ok(start_values)
    }

    /// The expected visits, indexed `[type, state]` as the starts are.
    fn visits(&self, starts: &[f64]) -> Result<Vec<f64>, Error> {
        let (mdp, probabilities) = (self.mdp, &self.probabilities[..]);
        let policies = Vec::from_iter(self.plans.iter().map(|plan| &plan.policy[..]));
        let visits = match self.agent.types.as_deref() {
            Some(types) => TypeChain { types, mdp, probabilities, policies }.visits(starts)?,
            None => Chain::new(mdp, probabilities, policies[0])?.visits(starts),
        };
        visits.ok_or_else(|| {
            let label = |goal: u32| quoted(self.agent.problem.state_label(goal as usize));
            let bound =
                self.goal.map_or(String::new(), |goal| format!(" bound for {}", label(goal)));
            Error::NoSolution(format!(
                "trips{bound} practically never end, so their flows are infinite. Either some \
                 cannot end, or going round in cycles pays as well as arriving: then raise the \
                 discount, or make each step cost more"
            ))
        })
    }
}
