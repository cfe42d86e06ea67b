//! Values, the policy, and where the expert spends its time.

use irl_table::{listed, message, option};
use mdp_core::Chain;

use crate::{Agent, Error, SolveOptions, Solved, starts::start_shares};

impl<'a> Agent<'a> {
    /// Solves the problem.
    pub fn solve(&self, options: &SolveOptions) -> Result<Solved<'a>, Error> {
        let problem = self.problem;
        let (start, goal) =
            (problem.find_given(&options.start)?, problem.find_given(&options.goal)?);
        if goal.is_none() && !problem.goals().is_empty() {
            let goals =
                listed(problem.goals().iter().map(|&goal| problem.state_label(goal as usize)));
            return Err(Error::input(message![
                "the policy depends on the goal; give ",
                option("goal"),
                ", such as ",
                goals
            ]));
        }
        let plan = self.plan(goal)?;
        let (mut occupancy, mut long_run) = (None, None);
        if options.occupancy || options.long_run {
            let mdp = self.environment().mdp;
            let shares = start_shares(problem, &plan, start, goal)?;
            let chain = Chain { mdp, probabilities: &self.probabilities(), policy: &plan.policy };
            let endless =
                |what| Error::NoSolution(format!("{what} is not finite under this policy"));
            if options.occupancy {
                occupancy = Some(chain.occupancy(&shares).ok_or_else(|| endless("the occupancy"))?);
            }
            if options.long_run {
                let by_pair = chain.long_run(&shares).ok_or_else(|| endless("the long run"))?;
                let by_action = long_run.insert(vec![0.0; problem.actions().len()]);
                for (pair, share) in by_pair.into_iter().enumerate() {
                    problem.action_of(pair).inspect(|&action| by_action[action] += share);
                }
            }
        }
        let (backup, temperature) = (self.backup, self.parameters.temperature);
        Ok(Solved { problem, goal, plan, occupancy, long_run, backup, temperature })
    }
}
