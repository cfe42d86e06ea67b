//! The pair of a type and a state, as a Markov chain.
//!
//! With `M` the chances to switch on leaving `s`:
//!
//! ```text
//! (k, s) -> (j, s')    with chance    sum over a of policy_k(s, a) P(s' | s, a) M(k, j)
//! ```

use irl_dense::add_multiple;
use irl_table::{message, option};
use mdp_core::{Chain, Mdp};

use crate::{Error, limits, population::Types};

/// Some types, each with its policy on one model. Starts and results are indexed by type first.
pub(crate) struct TypeChain<'a> {
    pub types: &'a Types<'a>,
    pub mdp: &'a Mdp,
    pub probabilities: &'a [f64],
    pub policies: Vec<&'a [f64]>,
}

impl Types<'_> {
    /// The chance that one type is another after it leaves a place.
    pub(crate) fn switching(&self, place: usize, from: usize, to: usize) -> f64 {
        let matrix = self.chances.matrix_of(place);
        matrix.map_or(f64::from(from == to), |matrix| matrix[from * self.agents.len() + to])
    }
}

impl TypeChain<'_> {
    /// The expected visits to each state. `None` if they are infinite.
    pub fn visits(&self, starts: &[f64]) -> Result<Option<Vec<f64>>, Error> {
        if self.goes_by_period() {
            return Ok(Some(self.by_period(starts.into())));
        }
        self.jointly(starts, |chain, starts| chain.visits(starts), self.mdp.states())
    }

    /// The steps by each pair in the long run, up to a common factor. `None` if there are none.
    pub fn long_run(&self, starts: &[f64]) -> Result<Option<Vec<f64>>, Error> {
        if !self.goes_by_period() {
            return self.jointly(starts, |chain, starts| chain.long_run(starts), self.mdp.pairs());
        }
        let (mdp, visits) = (self.mdp, self.by_period(starts.into()));
        let mut steps = vec![0.0; self.policies.len() * mdp.pairs()];
        let by_type = steps.chunks_mut(mdp.pairs()).zip(visits.chunks(mdp.states()));
        for ((steps, visits), policy) in by_type.zip(&self.policies) {
            for state in (0..mdp.states()).filter(|&state| !mdp.is_terminal(state)) {
                let pairs = mdp.pairs_of(state);
                add_multiple(&mut steps[pairs.clone()], visits[state], &policy[pairs]);
            }
        }
        Ok(steps.iter().any(|&steps| steps > 0.0).then_some(steps))
    }

    fn goes_by_period(&self) -> bool {
        self.mdp.is_factored() && self.mdp.horizon().is_some()
    }

    /// Adds the later visits to those at the start, in one pass over the periods.
    fn by_period(&self, mut visits: Vec<f64>) -> Vec<f64> {
        let mdp = self.mdp;
        for period in mdp.periods() {
            let states = mdp.states_in(period).filter(|&state| !mdp.is_terminal(state));
            let pairs = states.flat_map(|state| mdp.pairs_of(state).map(move |pair| (state, pair)));
            for to in 0..self.policies.len() {
                let amount = |(state, pair): (usize, usize)| {
                    let of_type = |(from, policy): (usize, &&[f64])| {
                        let switching = self.types.switching(mdp.place(state), from, to);
                        visits[from * mdp.states() + state] * policy[pair] * switching
                    };
                    (pair, self.policies.iter().enumerate().map(of_type).sum())
                };
                let arrivals = mdp.arrivals(self.probabilities, pairs.clone().map(amount));
                let (own, later) = (&mut visits[to * mdp.states()..], mdp.states_after(period));
                add_multiple(&mut own[later.clone()], 1.0, &arrivals[later]);
            }
        }
        visits
    }

    /// The first `kept` numbers that `ask` gives for each type, on the chain of them all. A factored
    /// model takes part in stages.
    fn jointly(
        &self,
        starts: &[f64],
        ask: impl Fn(&Chain, &[f64]) -> Option<Vec<f64>>,
        kept: usize,
    ) -> Result<Option<Vec<f64>>, Error> {
        let (mdp, count) = (self.mdp, self.policies.len());
        let copies = if self.types.chances.switching.is_empty() { count } else { count * count };
        if copies * mdp.size() > limits::UNROLLED_TRANSITIONS
            || (mdp.is_factored() && mdp.staged().is_none())
        {
            let cause = "the problem is too large to follow all types together; choose one with ";
            return Err(Error::input(message![cause, option("type")]));
        }
        let ((joint, probabilities), policy) = match mdp.staged() {
            Some(staged) => (
                self.joint(&staged.mdp, &staged.probabilities(self.probabilities))?,
                self.policies.iter().flat_map(|own| staged.policy(own)).collect(),
            ),
            None => (self.joint(mdp, self.probabilities)?, self.policies.concat()),
        };
        let mut first = vec![0.0; joint.states()];
        for (first, own) in
            first.chunks_mut(joint.states() / count).zip(starts.chunks(mdp.states()))
        {
            first[..own.len()].copy_from_slice(own);
        }
        let chain = Chain { mdp: &joint, probabilities: &probabilities, policy: &policy };
        let own = |all: Vec<f64>| {
            all.chunks(all.len() / count).flat_map(|own| &own[..kept]).copied().collect()
        };
        Ok(ask(&chain, &first).map(own))
    }

    /// A copy of a `plain` model for each type, and the probability of each entry. Switching links
    /// the copies, on leaving a state that is no stage.
    fn joint(&self, plain: &Mdp, real: &[f64]) -> Result<(Mdp, Vec<f64>), Error> {
        let (count, states) = (self.policies.len(), plain.states());
        let (mut builder, mut probabilities) = (Mdp::builder(plain.discount()), Vec::new());
        for (from, state) in (0..count * states).map(|at| (at / states, at % states)) {
            if plain.is_terminal(state) {
                builder.terminal();
                continue;
            }
            let switching = |to| match state < self.mdp.states() {
                true => self.types.switching(self.mdp.place(state), from, to),
                false => f64::from(from == to),
            };
            let switches = (0..count).map(|to| (to, switching(to))).filter(|switch| switch.1 > 0.0);
            builder.state(plain.pairs_of(state).map(|pair| {
                let mut successors = Vec::new();
                for (to, chance) in switches.clone() {
                    let next = plain.successors_of(pair).iter();
                    successors.extend(next.map(|&next| to * states + next as usize));
                    probabilities
                        .extend(real[plain.entries_of(pair)].iter().map(|own| own * chance));
                }
                successors
            }));
        }
        Ok((builder.build()?, probabilities))
    }
}
