//! What all the types of a model do together in the long run.
//!
//! The policy of them all is the share of each action among their visits to a state. Their rewards
//! and values are those of each type on its own, averaged over the chances of the first type.

use irl_dense::add_multiple;

use crate::{
    Agent, Error, Plan, Solved, population::Types, starts::start_shares, type_chain::TypeChain,
};

impl<'a> Types<'a> {
    pub(crate) fn solve(&self, start: Option<u32>, goal: Option<u32>) -> Result<Solved<'a>, Error> {
        let of_type = |agent: &Agent<'a>| agent.solved(goal);
        let all = self.agents.iter().map(of_type).collect::<Result<Vec<_>, _>>()?;
        let (largest, total) = (&self.agents[0], self.first.iter().sum::<f64>());
        let (problem, mdp) = (largest.problem, largest.environment().mdp);
        let mean = |of: fn(&Plan) -> &Vec<f64>| {
            let mut sum = vec![0.0; of(&all[0].plan).len()];
            let drawn = all.iter().zip(&self.first).filter(|(_, chance)| **chance > 0.0);
            drawn.for_each(|(own, chance)| add_multiple(&mut sum, chance / total, of(&own.plan)));
            sum
        };
        let mut plan = Plan {
            rewards: mean(|plan| &plan.rewards),
            q: mean(|plan| &plan.q),
            policy: mean(|plan| &plan.policy),
            values: mean(|plan| &plan.values),
            error_bound: all.iter().map(|own| own.plan.error_bound).fold(0.0, f64::max),
        };

        let starts = start_shares(problem, &plan, start, goal)?;
        let starts = Vec::from_iter(
            self.first.iter().flat_map(|own| starts.iter().map(move |share| share * own / total)),
        );
        let policies = Vec::from_iter(all.iter().map(|own| &own.plan.policy[..]));
        let chain =
            TypeChain { types: self, mdp, probabilities: &largest.probabilities(), policies };
        let by_type = chain.long_run(&starts)?.ok_or_else(|| {
            Error::NoSolution("the long run is not finite under these policies".into())
        })?;
        let mut by_pair = vec![0.0; mdp.pairs()];
        let steps: f64 = by_type.iter().sum();
        by_type.chunks(mdp.pairs()).for_each(|own| add_multiple(&mut by_pair, steps.recip(), own));

        let mut by_action = vec![0.0; problem.actions().len()];
        for pairs in (0..mdp.states()).map(|state| mdp.pairs_of(state)) {
            let visits: f64 = by_pair[pairs.clone()].iter().sum();
            for pair in pairs.filter(|_| visits > 0.0) {
                plan.policy[pair] = by_pair[pair] / visits;
                problem.action_of(pair).inspect(|&action| by_action[action] += by_pair[pair]);
            }
        }
        Ok(Solved { plan, long_run: Some(by_action), ..all[0].clone() })
    }
}
