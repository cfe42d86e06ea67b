//! New episodes from an agent.

use std::ops::ControlFlow;

use irl_grad::{Monitor, Progress};
use mdp_core::{Start, Step, random_stream};
use rayon::prelude::*;

use crate::{
    Agent, DEFAULT_SEED, Error, Frame, SimulateOptions, limits,
    starts::{Starts, cannot_start},
};

/// Draws of a start and a goal before concluding that none are connected.
const MOST_DRAWS: u64 = 100;

impl Agent<'_> {
    /// Plays episodes, as a demonstration table that the problem can read.
    pub fn simulate(&self, options: &SimulateOptions, monitor: Monitor) -> Result<Frame, Error> {
        let &SimulateOptions { episodes: count, steps, .. } = options;
        if !(1..=limits::SIMULATED_ROWS).contains(&count.saturating_mul(steps)) {
            return Err(Error::input(format!(
                "asked for {count} episodes of {steps} steps; their product must lie between 1 and {}",
                limits::SIMULATED_ROWS
            )));
        }
        let (problem, seed) = (self.problem, options.seed.unwrap_or(DEFAULT_SEED));
        let (mdp, probabilities) = (problem.environment().mdp, self.probabilities());
        let starts = Starts::new(problem, options)?;
        let mut episodes: Vec<Vec<Step>> = vec![Vec::new(); count];

        // An episode that cannot take a step, as when its start is cut off, is drawn again.
        for draw in 0..MOST_DRAWS {
            let stream = |episode: usize, part: u64| {
                random_stream(seed, (draw << 33) | (part << 32) | episode as u64)
            };
            let unplayed = (0..count).filter(|&episode| episodes[episode].is_empty());
            let mut drawn: Vec<_> =
                unplayed.map(|at| (starts.draw(&mut stream(at, 0)), at)).collect();
            drawn.sort_unstable();
            let by_goal: Vec<_> = drawn.chunk_by(|a, b| a.0.goal == b.0.goal).collect();
            let play = |group: &&[(Start, usize)]| {
                let policy = self.plan(group[0].0.goal)?.policy;
                let play = |&(start, episode): &(Start, usize)| {
                    let rng = &mut stream(episode, 1);
                    (
                        episode,
                        mdp_core::simulate(mdp, &probabilities, &policy, start, rng)
                            .take(steps)
                            .collect(),
                    )
                };
                Ok(group.par_iter().map(play).collect())
            };
            const BATCH: usize = 32;
            for (batch, groups) in by_goal.chunks(BATCH).enumerate() {
                let (done, total) = (batch * BATCH, Some(by_goal.len()));
                let progress = Progress { stage: "simulating", done, total, objective: None };
                if monitor(&progress) == ControlFlow::Break(()) {
                    return Err(Error::Cancelled);
                }
                let played: Vec<Result<Vec<_>, Error>> = groups.par_iter().map(play).collect();
                for group in played {
                    group?.into_iter().for_each(|(episode, steps)| episodes[episode] = steps);
                }
            }
            if !episodes.iter().any(Vec::is_empty) {
                return Ok(problem.episode_table("simulation", &episodes));
            }
            if starts.start.is_some() && (starts.goal.is_some() || problem.goals().is_empty()) {
                break;
            }
        }
        Err(cannot_start(problem, starts.start, starts.goal))
    }
}
