//! What the expert did, beside what the model expects of it.

use std::collections::BTreeMap;

use irl::{Agent, DEFAULT_SEED, Error, Plan, Problem};
use mdp_core::{Mdp, Start, Step, random_stream, simulate};

/// Each goal needs a solve. The most frequent goals are surveyed until their solves have this many
/// entries between them, but no fewer than [`FEWEST_GOALS`].
const ENTRY_BUDGET: usize = 3_000_000;
const FEWEST_GOALS: usize = 4;
/// About how many steps of the model are played to predict visits.
const PLAYED_STEPS: f64 = 400_000.0;
/// Where episodes run to their end, a played one is cut off at this many times their mean length.
const PATIENCE: f64 = 20.0;

/// An action or, where none was recorded, a successor.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Choice {
    Pair(usize),
    Move(usize),
}

/// One of the choices open in a visited state, under one goal.
pub struct Tally {
    pub state: usize,
    pub goal: Option<u32>,
    pub choice: Choice,
    /// How often the expert chose in this state.
    pub occasions: f64,
    /// How often it made this choice.
    pub seen: f64,
    /// The model's probability of this choice.
    pub chance: f64,
    /// Whether the model prefers this choice to all the others.
    pub is_likeliest: bool,
}

impl Tally {
    pub fn expected(&self) -> f64 {
        self.occasions * self.chance
    }
}

pub struct Survey {
    /// The most frequent goal, and the plan for it.
    pub goal: Option<u32>,
    pub plan: Plan,
    /// The number of goals surveyed, and of those in the demonstrations.
    pub goals: [usize; 2],
    pub tallies: Vec<Tally>,
    /// The distinct first states of the episodes bound for `goal`.
    pub starts: Vec<usize>,
    /// The expert's steps from each state.
    pub observed_visits: Vec<f64>,
    /// The model's steps from each state, from the same starts and scaled to as many episodes.
    pub predicted_visits: Vec<f64>,
}

impl Survey {
    pub fn new(problem: &Problem, agent: &Agent) -> Result<Self, Error> {
        let (mdp, probabilities) = (problem.environment().mdp, agent.probabilities());
        let all_steps: Vec<(Step, f64)> =
            problem.demonstrations().iter().flat_map(|all| all.counts()).collect();
        let all_starts = problem.demonstrations().map(|all| all.starts()).unwrap_or_default();
        let mut by_goal: Vec<_> = all_steps.chunk_by(|a, b| a.0.goal == b.0.goal).collect();
        by_goal.sort_by_cached_key(|steps| std::cmp::Reverse(total(steps) as u64));
        let all_goals = by_goal.len();
        by_goal.truncate((ENTRY_BUDGET / mdp.entries().max(1)).max(FEWEST_GOALS));
        let repeats = PLAYED_STEPS / by_goal.iter().map(|steps| total(steps)).sum::<f64>();
        let starts_for =
            |goal| all_starts.iter().copied().filter(move |(start, _)| start.goal == goal);

        let goal =
            by_goal.first().map_or(problem.goals().first().copied(), |steps| steps[0].0.goal);
        let mut survey = Self {
            goal,
            plan: agent.plan(goal)?,
            goals: [by_goal.len(), all_goals],
            tallies: Vec::new(),
            starts: starts_for(goal).map(|(start, _)| mdp.place(start.state as usize)).collect(),
            observed_visits: vec![0.0; problem.states().len()],
            predicted_visits: vec![0.0; problem.states().len()],
        };
        for steps in by_goal {
            let bound_for = steps[0].0.goal;
            let policy = if bound_for == goal {
                survey.plan.policy.clone()
            } else {
                agent.plan(bound_for)?.policy
            };
            let player = Player { mdp, probabilities: &probabilities, policy: &policy };
            for in_state in steps
                .chunk_by(|a, b| (a.0.state, a.0.pair.is_some()) == (b.0.state, b.0.pair.is_some()))
            {
                survey.observed_visits[mdp.place(in_state[0].0.state as usize)] += total(in_state);
                survey.tallies.extend(player.tally(in_state));
            }
            player.visit(
                steps,
                &starts_for(bound_for).collect::<Vec<_>>(),
                repeats,
                &mut survey.predicted_visits,
            );
        }
        Ok(survey)
    }
}

fn total<T>(counts: &[(T, f64)]) -> f64 {
    counts.iter().map(|(_, count)| count).sum()
}

/// The model, bound for one goal.
struct Player<'a> {
    mdp: &'a Mdp,
    probabilities: &'a [f64],
    policy: &'a [f64],
}

impl Player<'_> {
    /// The tallies of steps from one state, which all have their action recorded or all lack it.
    fn tally(&self, steps: &[(Step, f64)]) -> Vec<Tally> {
        let (mdp, Step { state, goal, pair, .. }) = (self.mdp, steps[0].0);
        let (state, has_actions) = (state as usize, pair.is_some());
        let mut open = BTreeMap::<Choice, (f64, f64)>::new();
        for pair in mdp.pairs_of(state) {
            for (&next, chance) in
                mdp.successors_of(pair).iter().zip(&self.probabilities[mdp.entries_of(pair)])
            {
                let choice =
                    if has_actions { Choice::Pair(pair) } else { Choice::Move(next as usize) };
                open.entry(choice).or_default().0 += self.policy[pair] * chance;
            }
        }
        let mut occasions = 0.0;
        for (step, count) in steps.iter().filter(|(step, _)| step.is_choice()) {
            let by_move = step.next.map(|next| Choice::Move(next as usize));
            if let Some(choice) = step.pair.map(|pair| Choice::Pair(pair as usize)).or(by_move) {
                open.entry(choice).or_default().1 += count;
                occasions += count;
            }
        }
        let likeliest =
            open.iter().max_by(|a, b| a.1.0.total_cmp(&b.1.0)).map(|(&choice, _)| choice);
        let tally = |(choice, (chance, seen))| Tally {
            state,
            goal,
            choice,
            occasions,
            seen,
            chance,
            is_likeliest: Some(choice) == likeliest,
        };
        open.into_iter().filter(|_| occasions > 0.0).map(tally).collect()
    }

    /// Adds the visits of episodes like those of `steps`, playing about `repeats` for each of them.
    fn visit(
        &self,
        steps: &[(Step, f64)],
        starts: &[(Start, f64)],
        repeats: f64,
        visits: &mut [f64],
    ) {
        let mdp = self.mdp;
        let ends = |step: &Step| {
            step.next.is_some_and(|next| {
                mdp.is_terminal(next as usize) || step.goal == Some(mdp.place(next as usize) as u32)
            })
        };
        let ended: f64 = steps.iter().filter(|(step, _)| ends(step)).map(|(_, count)| count).sum();
        let patience = if 2.0 * ended > total(starts) { PATIENCE } else { 1.0 };
        let length = (patience * total(steps) / total(starts)).round() as usize;
        for &(start, episodes) in starts {
            let mut rng = random_stream(
                DEFAULT_SEED,
                u64::from(start.goal.unwrap_or(0)) << 32 | u64::from(start.state),
            );
            let played = (episodes * repeats).ceil();
            for _ in 0..played as usize {
                for step in
                    simulate(mdp, self.probabilities, self.policy, start, &mut rng).take(length)
                {
                    visits[mdp.place(step.state as usize)] += episodes / played;
                }
            }
        }
    }
}
