//! Values, the policy, and where the expert spends its time.

use irl_table::{listed, message, option};
use mdp_core::Chain;

use crate::{Agent, Column, Error, Frame, Plan, Problem, SolveOptions, starts::start_shares};

/// An agent's plan for a problem. Arrays use the indices of the problem's
/// [environment](Problem::environment); with a horizon, the first step comes first.
#[derive(Clone, Debug)]
pub struct Solved<'a> {
    /// The problem that was solved.
    pub problem: &'a Problem,
    /// The goal that it was solved for.
    pub goal: Option<u32>,
    /// Rewards, values and the policy.
    pub plan: Plan,
    /// The discounted visits to each state, if they were asked for.
    pub occupancy: Option<Vec<f64>>,
    /// The share of steps of each of the problem's [actions](Problem::actions), if asked for.
    pub long_run: Option<Vec<f64>>,
    pub(crate) backup: crate::Backup,
    pub(crate) temperature: f64,
}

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
            let mdp = problem.environment().mdp;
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

impl Solved<'_> {
    /// The actions of a state, each with its probability. Where an episode ends there is none.
    pub fn choices(&self, state: usize) -> impl Iterator<Item = (&str, f64)> {
        let Self { problem, goal, plan, .. } = self;
        let pairs = problem.environment().mdp.pairs_of(state);
        pairs.filter(move |_| problem.has_choice(state, *goal)).filter_map(|pair| {
            Some((problem.actions().get(problem.action_of(pair)?), plan.policy[pair]))
        })
    }

    /// `state,action,reward,q,probability,value,occupancy`, after `step` if there is a horizon.
    /// A state where episodes end has one row, without an action. Occupancy is that of the state.
    pub fn table(&self) -> Frame {
        let Self { problem, goal, plan, occupancy, .. } = self;
        let (mdp, horizon) = (problem.environment().mdp, problem.definition().horizon);
        let states = problem.states().len();
        let rows = (0..states * horizon.unwrap_or(1)).flat_map(|state| {
            let chooses = problem.has_choice(state, *goal);
            let pairs = mdp.pairs_of(state).take(if chooses { usize::MAX } else { 1 });
            pairs.map(move |pair| (state, chooses.then_some(pair)))
        });
        let by_state = |values: &[f64]| {
            Column::Numbers(rows.clone().map(|(state, _)| values[state]).collect())
        };
        let by_pair = |values: &[f64], at_end: &dyn Fn(usize) -> f64| {
            let cell = |(state, pair): (_, Option<usize>)| {
                pair.map_or_else(|| at_end(state), |at| values[at])
            };
            Column::Numbers(rows.clone().map(cell).collect())
        };
        let mut table = Frame::new("solution");
        if horizon.is_some() {
            let steps = rows.clone().map(|(state, _)| (state / states) as u32);
            table = table.with("step", Column::Indices(steps.collect()));
        }
        table = table
            .with("state", problem.state_column(rows.clone().map(|(state, _)| Some(state))))
            .with("action", problem.action_column(rows.clone().map(|(_, pair)| pair)))
            .with("reward", by_pair(&plan.rewards, &|state| plan.values[state]))
            .with("q", by_pair(&plan.q, &|_| f64::NAN))
            .with("probability", by_pair(&plan.policy, &|_| f64::NAN))
            .with("value", by_state(&plan.values));
        match occupancy {
            Some(occupancy) => table.with("occupancy", by_state(occupancy)),
            None => table,
        }
    }
}
