//! What all the types of a model do together in the long run.
//!
//! The pair of a type and a state is a Markov chain. The policy of them all is the share of each
//! action among its visits to a state. Their rewards and values are those of each type on its own,
//! averaged over the chances of the first type.

use irl_dense::add_multiple;
use irl_table::{message, option};
use mdp_core::{Chain, Mdp};

use crate::{Agent, Error, Plan, Solved, limits, population::Types, starts::start_shares};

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
        let (joint, probabilities) = self.joint(mdp)?;
        let policy = Vec::from_iter(all.iter().flat_map(|own| &own.plan.policy).copied());
        let by_type =
            Chain { mdp: &joint, probabilities: &probabilities, policy: &policy }.long_run(&starts);
        let by_type = by_type.ok_or_else(|| {
            Error::NoSolution("the long run is not finite under these policies".into())
        })?;
        let mut by_pair = vec![0.0; mdp.pairs()];
        by_type.chunks(mdp.pairs()).for_each(|own| add_multiple(&mut by_pair, 1.0, own));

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

    /// A copy of the model for each type, which switching links, and the probability of each entry.
    fn joint(&self, mdp: &Mdp) -> Result<(Mdp, Vec<f64>), Error> {
        let (count, real) = (self.agents.len(), self.agents[0].probabilities());
        let copies = if self.chances.switching.is_empty() { count } else { count * count };
        if copies * mdp.entries() > limits::UNROLLED_TRANSITIONS {
            let cause =
                "the problem is too large for the long run of all types together; choose one with ";
            return Err(Error::input(message![cause, option("type")]));
        }
        let (mut builder, mut probabilities) = (Mdp::builder(mdp.discount()), Vec::new());
        for (number, state) in
            (0..count).flat_map(|number| (0..mdp.states()).map(move |state| (number, state)))
        {
            if mdp.is_terminal(state) {
                builder.terminal();
                continue;
            }
            let switches: Vec<(usize, f64)> = match self.chances.matrix_of(mdp.place(state)) {
                Some(matrix) => {
                    matrix[number * count..][..count].iter().copied().enumerate().collect()
                }
                None => vec![(number, 1.0)],
            };
            builder.state(mdp.pairs_of(state).map(|pair| {
                let mut successors = Vec::new();
                for &(to, chance) in &switches {
                    successors.extend(
                        mdp.successors_of(pair)
                            .iter()
                            .map(|&next| to * mdp.states() + next as usize),
                    );
                    probabilities.extend(real[mdp.entries_of(pair)].iter().map(|own| own * chance));
                }
                successors
            }));
        }
        Ok((builder.build()?, probabilities))
    }
}
