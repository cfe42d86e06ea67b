//! Which states and actions are of use to an episode.
//!
//! A state is *dead* if it is someone else's destination, or if each of its actions risks a dead
//! state. Without a discount it is also dead if no episode from it can end. An action that risks a
//! dead state is closed, and so is every action of the goal.

use crate::{Mdp, Task, workspace::Buffer};

const UNREACHED: u32 = u32::MAX;

pub(super) struct Reach {
    /// The task's rewards, with minus infinity for closed pairs.
    pub rewards: Buffer<f64>,
    pub dead: Vec<bool>,
    /// The fewest steps to the end of an episode. Empty with a discount.
    distance: Vec<u32>,
}

impl Reach {
    /// `None` where nothing can be closed.
    pub fn new(mdp: &Mdp, task: &Task, discount: f64) -> Option<Self> {
        if task.goal.is_none()
            && mdp.destinations().is_empty()
            && (discount < 1.0 || mdp.is_acyclic())
        {
            return None;
        }
        let is_goal = |state: usize| task.goal == Some(mdp.place(state) as u32);
        let mut reach = Self {
            rewards: mdp.workspace().collect(task.rewards.iter().copied()),
            dead: vec![false; mdp.states()],
            distance: Vec::new(),
        };
        for state in (0..mdp.states()).filter(|&state| is_goal(state)) {
            reach.rewards[mdp.pairs_of(state)].fill(f64::NEG_INFINITY);
        }
        let mut dying: Vec<usize> =
            mdp.destinations().iter().map(|&state| state as usize).collect();
        dying.retain(|&state| !is_goal(state));
        loop {
            reach.bury(mdp, task, dying);
            if discount < 1.0 {
                return Some(reach);
            }
            let ends = (0..mdp.states())
                .filter(|&state| is_goal(state) || mdp.is_terminal(state) && !reach.dead[state]);
            reach.distance = reach.distances(mdp, task, ends.collect());
            dying = (0..mdp.states())
                .filter(|&state| reach.distance[state] == UNREACHED && !reach.dead[state])
                .collect();
            if dying.is_empty() {
                return Some(reach);
            }
        }
    }

    /// A policy under which every episode ends: each state heads for the nearest end.
    pub fn way_out(&self, mdp: &Mdp, task: &Task, policy: &mut [f64]) {
        policy.fill(0.0);
        for state in 0..mdp.states() {
            let steps = |pair| {
                possible(mdp, task, pair).map(|(next, chance)| (self.distance[next], chance))
            };
            let advances = |&pair: &usize| {
                mdp.is_terminal(state) || steps(pair).any(|(left, _)| left < self.distance[state])
            };
            let expected =
                |pair| steps(pair).map(|(left, chance)| f64::from(left) * chance).sum::<f64>();
            let best = self
                .open(mdp, state)
                .filter(advances)
                .min_by(|&a, &b| expected(a).total_cmp(&expected(b)));
            if let Some(pair) = best {
                policy[pair] = 1.0;
            }
        }
    }

    fn open(&self, mdp: &Mdp, state: usize) -> impl Iterator<Item = usize> {
        mdp.pairs_of(state).filter(|&pair| self.rewards[pair] > f64::NEG_INFINITY)
    }

    fn bury(&mut self, mdp: &Mdp, task: &Task, mut dying: Vec<usize>) {
        while let Some(state) = dying.pop() {
            self.dead[state] = true;
            self.rewards[mdp.pairs_of(state)].fill(f64::NEG_INFINITY);
            for before in mdp.predecessors().of(state).iter().map(|&before| before as usize) {
                let was_open = self.open(mdp, before).next().is_some();
                for pair in mdp
                    .pairs_of(before)
                    .filter(|&pair| possible(mdp, task, pair).any(|(next, _)| next == state))
                {
                    self.rewards[pair] = f64::NEG_INFINITY;
                }
                if was_open && self.open(mdp, before).next().is_none() {
                    dying.push(before);
                }
            }
        }
    }

    fn distances(&self, mdp: &Mdp, task: &Task, mut queue: Vec<usize>) -> Vec<u32> {
        let mut distance = vec![UNREACHED; mdp.states()];
        queue.iter().for_each(|&end| distance[end] = 0);
        let mut served = 0;
        while let Some(&state) = queue.get(served) {
            served += 1;
            for before in mdp.predecessors().of(state).iter().map(|&before| before as usize) {
                let leads_here = |pair| possible(mdp, task, pair).any(|(next, _)| next == state);
                if distance[before] == UNREACHED && self.open(mdp, before).any(leads_here) {
                    distance[before] = distance[state] + 1;
                    queue.push(before);
                }
            }
        }
        distance
    }
}

/// The successors of a pair that have a chance, with that chance.
fn possible(mdp: &Mdp, task: &Task, pair: usize) -> impl Iterator<Item = (usize, f64)> {
    let entries = mdp.successors_of(pair).iter().zip(&task.probabilities[mdp.entries_of(pair)]);
    entries.filter(|(_, chance)| **chance > 0.0).map(|(&next, &chance)| (next as usize, chance))
}
