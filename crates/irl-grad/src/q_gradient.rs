//! How the optimal `z = Q / T` moves with the parameters.
//!
//! `z` is the `Q` of the rewards `r = R / T` at temperature 1. With `v` its values and `w = dv/dz`:
//!
//! ```text
//! dz = dr + discount * dP v + discount * P dv,    dv(s) = sum over a of w(s, a) dz(s, a)
//! ```
//!
//! That fixed point can be iterated, or solved as `M dv = w . (dr + discount * dP v)`. Transposed,
//! it gives the gradient of any function of `z` from one solve. With `G` that function's slope in `z`:
//!
//! ```text
//! M' y = discount * P' G,    dL/dr = G + w y,    dL/dP(s' | s, a) = discount * dL/dr(s, a) v(s')
//! ```

use irl_kernels::{LANES, Lanes, add_scaled, gather, vectorised};
use mdp_core::{Singular, Solution, System};

use crate::{Direction, Environment, Features, Parameters, parameters::log_probability_change};

/// The solved model around which `Q / T` is differentiated.
#[derive(Clone, Copy, Debug)]
pub struct QGradient<'a> {
    /// The problem.
    pub environment: Environment<'a>,
    /// The parameters.
    pub parameters: &'a Parameters,
    /// The believed probability of each entry.
    pub probabilities: &'a [f64],
    /// The solution for the rewards `R / T`, at temperature 1.
    pub solution: &'a Solution,
}

/// The changes in rewards and probabilities along up to [`LANES`] directions, one to a lane.
#[derive(Clone, Debug)]
pub struct Perturbation {
    /// By feature row. Empty if there is none.
    rewards: Vec<Lanes>,
    /// By outcome. Empty if there is none.
    probabilities: Vec<Lanes>,
}

impl Perturbation {
    /// The changes along the first [`LANES`] of `directions`.
    pub fn new(
        Environment { dynamics, features, .. }: Environment,
        at: &Parameters,
        directions: &[Direction],
    ) -> Self {
        let (mut rewards, mut probabilities) = (Vec::new(), Vec::new());
        let mut terms = Vec::new();
        for (lane, direction) in directions.iter().take(LANES).enumerate() {
            let changes = direction.scaled_weights(at).into_iter().enumerate();
            terms.extend(
                changes
                    .filter(|(_, change)| *change != 0.0)
                    .map(|(column, change)| (lane, column, change)),
            );
            for (outcome, change) in
                log_probability_change(dynamics, &at.believed, &direction.believed)
                    .iter()
                    .enumerate()
            {
                probabilities.resize(at.believed.len(), [0.0; LANES]);
                probabilities[outcome][lane] = at.believed[outcome] * change;
            }
        }
        if !terms.is_empty() {
            rewards = vec![[0.0; LANES]; features.rows()];
            match features.table() {
                None => terms.iter().for_each(|&(lane, row, change)| rewards[row][lane] = change),
                Some(table) => {
                    for (reward, values) in
                        rewards.iter_mut().zip(table.chunks_exact(features.columns()))
                    {
                        terms.iter().for_each(|&(lane, column, change)| {
                            reward[lane] += change * values[column]
                        });
                    }
                }
            }
        }
        Self { rewards, probabilities }
    }

    /// `dr` of a pair.
    #[inline(always)]
    pub(crate) fn reward(&self, features: &Features, pair: usize) -> Lanes {
        features.row_of(pair).and_then(|row| self.rewards.get(row)).copied().unwrap_or([0.0; LANES])
    }

    /// Whether `Q / T` stays as it is.
    pub(crate) fn is_zero(&self) -> bool {
        self.rewards.is_empty() && self.probabilities.is_empty()
    }
}

impl QGradient<'_> {
    /// `dv` by state, from one linear solve with the solution's `system`.
    pub fn solve(
        &self,
        change: &Perturbation,
        system: &System,
        tolerance: f64,
    ) -> Result<Vec<Lanes>, Singular> {
        let mut values = vec![[0.0; LANES]; self.environment.mdp.states()];
        if !change.is_zero() {
            vectorised(
                #[inline(always)]
                || {
                    for &state in system.states() {
                        values[state as usize] = self.average(
                            state as usize,
                            #[inline(always)]
                            |pair| self.immediate(change, pair),
                        );
                    }
                },
            );
            system.solve_block(&mut values, tolerance)?;
        }
        Ok(values)
    }

    /// `dv` by state, by iterating the fixed point from `values` until no number moves by more than
    /// `tolerance`. Returns the number of sweeps, or `None` if `most_sweeps` were not enough.
    pub fn iterate(
        &self,
        change: &Perturbation,
        values: &mut Vec<Lanes>,
        tolerance: f64,
        most_sweeps: usize,
    ) -> Option<usize> {
        let mdp = self.environment.mdp;
        values.resize(mdp.states(), [0.0; LANES]);
        let source: Vec<Lanes> = (0..mdp.states())
            .map(|state| self.average(state, |pair| self.immediate(change, pair)))
            .collect();
        let mut next = values.clone();
        vectorised(
            #[inline(always)]
            || {
                for sweep in 1..=most_sweeps {
                    let mut moved = false;
                    for (state, next) in next.iter_mut().enumerate() {
                        *next = self.average(
                            state,
                            #[inline(always)]
                            |pair| self.future(pair, values),
                        );
                        add_scaled(next, 1.0, &source[state]);
                        moved = moved
                            || next
                                .iter()
                                .zip(&values[state])
                                .any(|(new, old)| (new - old).abs() > tolerance);
                    }
                    std::mem::swap(values, &mut next);
                    if !moved {
                        return Some(sweep);
                    }
                }
                None
            },
        )
    }

    /// `dz` of a pair, given `dv`.
    #[inline(always)]
    pub fn of_pair(&self, change: &Perturbation, values: &[Lanes], pair: usize) -> Lanes {
        let mut total = self.immediate(change, pair);
        add_scaled(&mut total, 1.0, &self.future(pair, values));
        total
    }

    /// The gradient by `weights / T` and, if asked, by believed log-probability, of a function whose
    /// slope in `z` is `slopes` at `pairs` and zero elsewhere.
    pub(crate) fn adjoint(
        &self,
        pairs: &[u32],
        slopes: &[f64],
        system: &System,
        tolerance: f64,
        dynamics_too: bool,
    ) -> Result<Direction, Singular> {
        let Environment { mdp, dynamics, features } = self.environment;
        let mut flow = self.arrivals(pairs, slopes);
        system.solve_transposed(&mut flow, tolerance)?;
        let mut by_reward = self.solution.weights.clone();
        for (state, flow) in flow.iter().enumerate() {
            by_reward[mdp.pairs_of(state)].iter_mut().for_each(|weight| *weight *= flow);
        }
        pairs.iter().zip(slopes).for_each(|(&pair, slope)| by_reward[pair as usize] += slope);

        let mut believed = Vec::new();
        if let Some(models) = dynamics.models().filter(|_| dynamics_too) {
            believed = vec![0.0; models.outcomes()];
            for (pair, slope) in by_reward.iter().enumerate().filter(|(_, slope)| **slope != 0.0) {
                for (total, &next) in
                    believed[models.outcomes_of_pair(pair)].iter_mut().zip(mdp.successors_of(pair))
                {
                    *total += slope * self.value(next);
                }
            }
            believed
                .iter_mut()
                .zip(&self.parameters.believed)
                .for_each(|(total, chance)| *total *= mdp.discount() * chance);
        }
        Ok(Direction { weights: features.totals(&by_reward), believed, ..Direction::default() })
    }

    /// `discount * P' amounts`.
    pub(crate) fn arrivals(&self, pairs: &[u32], amounts: &[f64]) -> Vec<f64> {
        let mdp = self.environment.mdp;
        let mut arrivals = vec![0.0; mdp.states()];
        for (&pair, amount) in pairs.iter().zip(amounts) {
            for (entry, &next) in
                mdp.entries_of(pair as usize).zip(mdp.successors_of(pair as usize))
            {
                arrivals[next as usize] += mdp.discount() * self.probabilities[entry] * amount;
            }
        }
        arrivals
    }

    /// An open pair reaches a dead state only with probability zero, which must not give NaN.
    #[inline(always)]
    fn value(&self, state: u32) -> f64 {
        Some(self.solution.values[state as usize]).filter(|value| value.is_finite()).unwrap_or(0.0)
    }

    /// `dr + discount * dP v`.
    #[inline(always)]
    fn immediate(&self, change: &Perturbation, pair: usize) -> Lanes {
        let Environment { mdp, dynamics, features } = self.environment;
        let mut total = change.reward(features, pair);
        if let Some(models) = dynamics.models().filter(|_| !change.probabilities.is_empty()) {
            for (shift, &next) in change.probabilities[models.outcomes_of_pair(pair)]
                .iter()
                .zip(mdp.successors_of(pair))
            {
                add_scaled(&mut total, mdp.discount() * self.value(next), shift);
            }
        }
        total
    }

    /// `discount * P dv`.
    #[inline(always)]
    fn future(&self, pair: usize, values: &[Lanes]) -> Lanes {
        let (mdp, mut total) = (self.environment.mdp, [0.0; LANES]);
        add_scaled(
            &mut total,
            mdp.discount(),
            &gather(&self.probabilities[mdp.entries_of(pair)], mdp.successors_of(pair), values),
        );
        total
    }

    /// `w . term`.
    #[inline(always)]
    fn average(&self, state: usize, term: impl Fn(usize) -> Lanes) -> Lanes {
        let mut total = [0.0; LANES];
        for pair in self.environment.mdp.pairs_of(state) {
            if self.solution.weights[pair] > 0.0 {
                add_scaled(&mut total, self.solution.weights[pair], &term(pair));
            }
        }
        total
    }
}
