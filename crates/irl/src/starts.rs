//! Where episodes begin, and where they are bound.

use mdp_core::Start;
use rand::{Rng, RngExt, distr::weighted::WeightedIndex, seq::IndexedRandom};

use crate::{Error, Plan, Problem, SimulateOptions};

impl Problem {
    /// Whether an episode bound for `goal` has a choice to make in a state.
    pub(crate) fn has_choice(&self, state: usize, goal: Option<u32>) -> bool {
        let mdp = self.environment().mdp;
        !mdp.is_terminal(state) && goal != Some(mdp.place(state) as u32)
    }

    /// How often the demonstrations start in each state with each goal. If any are bound for
    /// `goal`, only those count.
    pub(crate) fn demonstrated_starts(&self, goal: Option<u32>) -> Vec<(Start, f64)> {
        let mut starts = self.demonstrations().map(|steps| steps.starts()).unwrap_or_default();
        if goal.is_some() && starts.iter().any(|(start, _)| start.goal == goal) {
            starts.retain(|(start, _)| start.goal == goal);
        }
        starts
    }

    pub(crate) fn cannot_start(&self, state: Option<u32>, goal: Option<u32>) -> Error {
        let name = |state: u32| crate::error::quoted(self.state_label(state as usize));
        let from = state.map_or("any start".into(), |state| format!("state {}", name(state)));
        let to = goal.map_or("an end".into(), name);
        Error::input(format!(
            "no episode leads from {from} to {to}; choose another --start or --goal"
        ))
    }
}

/// The distribution of first states, over those from which the plan goes anywhere.
pub(crate) fn start_shares(
    problem: &Problem,
    plan: &Plan,
    start: Option<u32>,
    goal: Option<u32>,
) -> Result<Vec<f64>, Error> {
    let mut shares = vec![0.0; plan.values.len()];
    match (start, problem.demonstrated_starts(goal)) {
        (Some(start), _) => shares[start as usize] = 1.0,
        (None, starts) if starts.is_empty() => shares[..problem.states().len()].fill(1.0),
        (None, starts) => {
            starts.iter().for_each(|(start, count)| shares[start.state as usize] += count)
        }
    }
    for (state, share) in shares.iter_mut().enumerate() {
        if !(problem.has_choice(state, goal) && plan.values[state].is_finite()) {
            *share = 0.0;
        }
    }
    let total: f64 = shares.iter().sum();
    if total == 0.0 {
        return Err(problem.cannot_start(start, goal));
    }
    Ok(shares.into_iter().map(|share| share / total).collect())
}

/// Where episodes begin and where they are bound: as asked, else as demonstrated, else uniform.
pub(crate) struct Starts {
    pub start: Option<u32>,
    pub goal: Option<u32>,
    demonstrated: Vec<Start>,
    weights: Option<WeightedIndex<f64>>,
    states: Vec<u32>,
    goals: Vec<u32>,
}

impl Starts {
    pub fn new(problem: &Problem, options: &SimulateOptions) -> Result<Self, Error> {
        let (start, goal) =
            (problem.find_given(&options.start)?, problem.find_given(&options.goal)?);
        let (demonstrated, counts): (_, Vec<f64>) =
            problem.demonstrated_starts(goal).into_iter().unzip();
        let states = (0..problem.states().len()).filter(|&state| problem.has_choice(state, None));
        Ok(Self {
            start,
            goal,
            demonstrated,
            weights: WeightedIndex::new(counts).ok(),
            states: states.map(|state| state as u32).collect(),
            goals: problem.goals().iter().copied().collect(),
        })
    }

    pub fn draw(&self, rng: &mut impl Rng) -> Start {
        let drawn = match &self.weights {
            Some(weights) => self.demonstrated[rng.sample(weights)],
            None => Start {
                state: self.states.choose(rng).copied().unwrap_or_default(),
                goal: self.goals.choose(rng).copied(),
            },
        };
        Start { state: self.start.unwrap_or(drawn.state), goal: self.goal.or(drawn.goal) }
    }
}
