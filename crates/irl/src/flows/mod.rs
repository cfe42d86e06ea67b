//! Where a demand's trips go, and what they are worth.

mod journey;
mod parties;
mod route;

use irl_table::{message, option};
use mdp_core::Start;

use crate::{
    Agent, Closure, Error, FlowOptions, Flows, Monitor, Problem, Traffic, contexts::Travellers,
    population::Types,
};

/// The trips from some starts to one goal.
type Trips<'a> = &'a [(Start, f64)];

/// What becomes of some trips.
struct Assignment {
    /// The flow of each pair of the agent's environment.
    by_pair: Vec<f64>,
    /// The value of each row of the demand, or minus infinity if it has no route.
    values: Vec<f64>,
    /// The trips that set out and do not reach their goal.
    unfinished: f64,
}

impl<'a> Agent<'a> {
    /// The expected flows of the problem's [demand](Problem::demand), and their value.
    pub fn flows(&self, options: &FlowOptions, monitor: Monitor) -> Result<Flows<'a>, Error> {
        let (problem, mut demand) = (self.problem, self.problem.demand());
        if demand.is_empty() {
            let cause = "there are no trips to forecast; give ";
            return Err(Error::input(message![cause, option("demand"), ", or demonstrations"]));
        }
        if !problem.can_end() && problem.definition().horizon.is_none() {
            return Err(Error::input(message![
                "no episode of this problem ends, so flows are infinite; give the demand goals, or \
                 solve with ",
                option("long_run").on()
            ]));
        }
        let closed =
            (!options.close.is_empty()).then(|| problem.with_closed(&options.close)).transpose()?;
        let trips = demand.iter().map(|row| row.1).sum();
        let staying = demand.extract_if(.., |&mut (start, _)| problem.is_at_goal(start));
        let staying = staying.fold(0.0, |sum, (_, trips)| sum + trips);
        demand.retain(|&(_, trips)| trips > 0.0);

        let mut travellers = Travellers::new(self)?;
        if problem.has_demand_table() {
            travellers = travellers.evenly_spread();
        }
        let base = self.assign(&demand, &travellers, monitor)?;
        let traffic = base.traffic(problem, &demand, 0..problem.mdp().pairs(), problem);
        let mut flows = Flows { problem, trips, staying, traffic, closure: None };
        if let Some(closed) = &closed {
            let after = self.placed_in(closed)?.assign(&demand, &travellers, monitor)?;
            let is_closed = problem.closed_pairs(&options.close)?;
            let traffic = after.traffic(closed, &demand, own_pairs(problem, &is_closed), problem);
            let (mut value_change, mut lost) = (0.0, 0.0);
            for ((before, after), (_, trips)) in base.values.iter().zip(&after.values).zip(&demand)
            {
                match (before.is_finite(), after.is_finite()) {
                    (true, true) => value_change += trips * (after - before),
                    (true, false) => lost += trips,
                    _ => {}
                }
            }
            let base = std::mem::replace(&mut flows.traffic, traffic);
            flows.closure =
                Some(Closure { closed: options.close.clone(), base, value_change, lost });
        }
        Ok(flows)
    }

    /// The same agent in a problem that [lacks some pairs](Problem::with_closed) of its own.
    fn placed_in<'b>(&self, closed: &'b Problem) -> Result<Agent<'b>, Error>
    where
        'a: 'b,
    {
        let mut agent: Agent<'b> = self.clone();
        let (discount, features) =
            (self.environment().mdp.discount(), closed.environment().features);
        (agent.problem, agent.link) = (closed, None);
        agent.discounted =
            self.discounted.as_ref().map(|_| closed.with_discount(discount)).transpose()?;
        agent.features =
            if self.process.is_some() { features.reward_per_row() } else { features.clone() };
        if let Some(types) = &self.types {
            let agents = types.agents.iter().map(|own| own.placed_in(closed));
            agent.types = Some(types.with_agents(agents.collect::<Result<_, _>>()?));
        }
        Ok(agent)
    }
}

/// For each pair of the problem with some closed, the pair that it was. A dead end's exit has its
/// state's first, which takes no flow from it.
fn own_pairs<'a>(problem: &'a Problem, is_closed: &'a [bool]) -> impl Iterator<Item = usize> {
    (0..problem.mdp().states()).flat_map(|state| {
        let pairs = problem.mdp().pairs_of(state);
        let exit = pairs.clone().all(|pair| is_closed[pair]).then_some(pairs.start);
        pairs.filter(|&pair| !is_closed[pair]).chain(exit)
    })
}

impl Assignment {
    fn new(pairs: usize) -> Self {
        Self { by_pair: vec![0.0; pairs], values: Vec::new(), unfinished: 0.0 }
    }

    fn add_flows(&mut self, share: f64, other: &Self) {
        irl_dense::add_multiple(&mut self.by_pair, share, &other.by_pair);
        self.unfinished += share * other.unfinished;
    }

    /// Its totals over all periods. It was made in the problem `solved`, whose pairs are these
    /// `pairs` of the `whole` one.
    fn traffic(
        &self,
        solved: &Problem,
        demand: Trips,
        pairs: impl Iterator<Item = usize>,
        whole: &Problem,
    ) -> Traffic {
        let (mdp, pairs) = (solved.environment().mdp, Vec::from_iter(pairs));
        let mut by_pair = vec![0.0; whole.mdp().pairs()];
        for (pair, flow) in self.by_pair.iter().enumerate() {
            mdp.original_pair(pair).inspect(|&pair| by_pair[pairs[pair]] += flow);
        }
        let rows = || demand.iter().zip(&self.values);
        let served = rows().filter(|(_, value)| value.is_finite());
        Traffic {
            by_pair,
            total_value: served.fold(0.0, |sum, (row, value)| sum + row.1 * value),
            unserved: rows().filter(|(_, value)| !value.is_finite()).map(|(row, _)| *row).collect(),
            unfinished: self.unfinished,
        }
    }
}

impl Types<'_> {
    fn switch(&self) -> bool {
        !self.chances.switching.is_empty()
    }

    /// The chance of each type at the start of a trip.
    fn shares(&self) -> Vec<f64> {
        let total: f64 = self.first.iter().sum();
        self.first.iter().map(|chance| chance / total).collect()
    }
}
