//! What one evaluation hands to each goal, and what each goal hands back.

use std::ops::Range;

use irl_dense::Matrix;
use mdp_core::{Backup, Demonstrations, Method, Task, Work};

use crate::{Accuracy, Direction, Environment, Parameters, PolicyMap, parameters::add_multiple};

/// The steps of the episodes bound for one goal.
#[derive(Clone, Debug)]
pub(super) struct Group {
    pub goal: Option<u32>,
    /// For each state with a choice, its run of steps.
    pub visits: Vec<Range<usize>>,
}

impl Group {
    pub fn stream(&self) -> u64 {
        self.goal.map_or(0, |goal| u64::from(goal) + 1)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Want {
    Value,
    Gradient { noise: Option<u64> },
    Information,
}

/// Everything that the goals of one evaluation share.
pub(super) struct Context<'a> {
    pub environment: Environment<'a>,
    pub demonstrations: &'a Demonstrations,
    pub parameters: &'a Parameters,
    pub version: u64,
    /// Believed, by entry.
    pub probabilities: &'a [f64],
    /// `R / T`, by pair.
    pub rewards: &'a [f64],
    pub backup: Backup,
    pub policy_map: &'a dyn PolicyMap,
    pub accuracy: Accuracy,
    pub method: Method,
    pub dynamics_gradient: bool,
    pub want: Want,
    pub directions: &'a [Direction],
    /// Indexed `[parameter, direction]`.
    pub policy_changes: Vec<f64>,
    /// Of the real log-probabilities, indexed `[outcome, direction]`. Empty if there is none.
    pub real_changes: Vec<f64>,
    pub keep_scores: bool,
}

impl Context<'_> {
    pub fn task(&self, goal: Option<u32>) -> Task<'_> {
        Task { goal, ..Task::new(self.probabilities, self.rewards, self.backup) }
    }
}

/// Some goals' share of the result. The gradient is by `weights / T` and by log-probability.
#[derive(Default)]
pub(super) struct Partial {
    pub log_likelihood: f64,
    pub gradient: Direction,
    pub fisher: Option<Matrix>,
    pub slopes: Vec<f64>,
    pub scores: Vec<(usize, Vec<f64>)>,
    pub work: Work,
}

impl Partial {
    pub fn add(&mut self, mut other: Self) {
        self.log_likelihood += other.log_likelihood;
        self.gradient.add(&other.gradient);
        other.fisher.into_iter().for_each(|fisher| self.add_fisher(fisher));
        self.slopes.resize(self.slopes.len().max(other.slopes.len()), 0.0);
        add_multiple(&mut self.slopes, 1.0, &other.slopes);
        self.scores.append(&mut other.scores);
        self.work += other.work;
    }

    pub fn add_fisher(&mut self, fisher: Matrix) {
        match &mut self.fisher {
            Some(sum) => irl_dense::add(sum, fisher.as_ref()),
            None => self.fisher = Some(fisher),
        }
    }
}
