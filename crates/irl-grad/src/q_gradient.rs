//! How the optimal `z = Q / T` moves with the parameters.
//!
//! `z` is the `Q` of the rewards `r = R / T` at temperature 1. With `v` its values and `w = dv/dz`:
//!
//! ```text
//! dz = dr + d(discount * P) v + discount * P dv,    dv(s) = sum over a of w(s, a) dz(s, a)
//! ```
//!
//! That fixed point can be iterated, or solved as `M dv = w . (dr + d(discount * P) v)`. Transposed,
//! it gives the gradient of any function of `z` from one solve. With `G` that function's slope in `z`:
//!
//! ```text
//! M' y = discount * P' G,    dL/dr = G + w y,    dL/dP(s' | s, a) = discount * dL/dr(s, a) v(s')
//! dL/d discount = sum over pairs of dL/dr P v
//! ```
//!
//! A state's [scale](crate::Scales) adds a term of its own to `dv(s)`, and so has a multiple of `y(s)` as its slope.

mod factored;

use irl_kernels::{LANES, Lanes, add_scaled, gather, vectorised};
use mdp_core::{Singular, Solution, System};

use crate::{Effort, Environment, Features, Primitives};

/// The solved model around which `Q / T` is differentiated.
#[derive(Clone, Copy, Debug)]
pub struct QGradient<'a> {
    /// The problem.
    pub environment: Environment<'a>,
    /// The discount that it was solved with.
    pub discount: f64,
    /// The believed probability of each entry.
    pub probabilities: &'a [f64],
    /// The solution for the rewards `R / T`, at temperature 1.
    pub solution: &'a Solution,
    /// Whether states have scales, which a gradient then includes.
    pub has_scales: bool,
}

/// The changes in `R / T`, the believed probabilities, the scales and the discount along up to [`LANES`] directions, one to a lane.
#[derive(Clone, Debug)]
pub struct Perturbation {
    /// By feature row. Empty if there is none.
    pub(crate) rewards: Vec<Lanes>,
    /// By outcome. Empty if there is none.
    probabilities: Vec<Lanes>,
    /// Of the logarithms, by place. Empty if there is none.
    scales: Vec<Lanes>,
    discount: Option<Lanes>,
}

impl Perturbation {
    /// The changes along the first [`LANES`] of `directions`.
    pub fn new(at: &Primitives, directions: &[Primitives]) -> Self {
        let (mut rewards, mut probabilities, mut discount) = (Vec::new(), Vec::new(), None);
        let mut scales = Vec::new();
        let add = |table: &mut Vec<Lanes>, lane: usize, scale: f64, column: &[f64]| {
            table.resize(table.len().max(column.len()), [0.0; LANES]);
            table.iter_mut().zip(column).for_each(|(row, change)| row[lane] += scale * change);
        };
        for (lane, direction) in directions.iter().take(LANES).enumerate() {
            add(&mut rewards, lane, at.temperature.recip(), &direction.rewards);
            if direction.temperature != 0.0 {
                add(
                    &mut rewards,
                    lane,
                    -direction.temperature / at.temperature / at.temperature,
                    &at.rewards,
                );
            }
            add(&mut probabilities, lane, 1.0, &direction.believed);
            add(&mut scales, lane, 1.0, &direction.scales);
            if direction.discount != 0.0 {
                discount.get_or_insert([0.0; LANES])[lane] = direction.discount;
            }
        }
        Self { rewards, probabilities, scales, discount }
    }

    /// The change in the logarithm of a place's scale.
    #[inline(always)]
    pub fn scale(&self, place: usize) -> Lanes {
        self.scales.get(place).copied().unwrap_or([0.0; LANES])
    }

    /// `dr` of a pair.
    #[inline(always)]
    pub(crate) fn reward(&self, features: &Features, pair: usize) -> Lanes {
        features.row_of(pair).and_then(|row| self.rewards.get(row)).copied().unwrap_or([0.0; LANES])
    }

    /// The change in the discount.
    pub(crate) fn discount(&self) -> Lanes {
        self.discount.unwrap_or_default()
    }

    /// Whether `Q / T` stays as it is.
    pub(crate) fn is_zero(&self) -> bool {
        self.rewards.is_empty()
            && self.probabilities.is_empty()
            && self.scales.is_empty()
            && self.discount.is_none()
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
        if self.environment.mdp.is_factored() {
            let mut values = self.factored_sources(change);
            return system.solve_block(&mut values, tolerance).map(|()| values);
        }
        let mut values = vec![[0.0; LANES]; self.environment.mdp.states()];
        if !change.is_zero() {
            vectorised(
                #[inline(always)]
                || {
                    for &state in system.states() {
                        values[state as usize] = self.source(change, state as usize);
                    }
                },
            );
            system.solve_block(&mut values, tolerance)?;
        }
        Ok(values)
    }

    /// `dz` at each of `pairs`, from one linear solve with the solution's `system`.
    pub fn changes_at(
        &self,
        change: &Perturbation,
        system: &System,
        tolerance: f64,
        pairs: &[u32],
    ) -> Result<Vec<Lanes>, Singular> {
        if self.goes_by_period() {
            return Ok(self.changes_by_period(change, Vec::new(), pairs));
        }
        let values = self.solve(change, system, tolerance)?;
        if self.environment.mdp.is_factored() {
            return Ok(self.changes_by_period(change, values, pairs));
        }
        let Some(expected) = system.shared_expectations(&values) else {
            return Ok(self.of_pairs(change, &values, pairs));
        };
        let of_pair = |&pair: &u32| {
            let mut total = self.immediate(change, pair as usize);
            add_scaled(&mut total, self.discount, &expected(pair as usize));
            total
        };
        Ok(pairs.iter().map(of_pair).collect())
    }

    /// `dv` by state, by iterating the fixed point from `values` until no number moves by more than
    /// `tolerance`. Returns the number of sweeps, or `None` if `most_sweeps` were not enough.
    /// Panics if the model is factored.
    pub fn iterate(
        &self,
        change: &Perturbation,
        values: &mut Vec<Lanes>,
        tolerance: f64,
        most_sweeps: usize,
    ) -> Option<usize> {
        let mdp = self.environment.mdp;
        values.resize(mdp.states(), [0.0; LANES]);
        let source: Vec<Lanes> =
            (0..mdp.states()).map(|state| self.source(change, state)).collect();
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

    pub(crate) fn of_pairs(
        &self,
        change: &Perturbation,
        values: &[Lanes],
        pairs: &[u32],
    ) -> Vec<Lanes> {
        let mut rows = vec![[0.0; LANES]; pairs.len()];
        vectorised(
            #[inline(always)]
            || {
                for (row, &pair) in rows.iter_mut().zip(pairs) {
                    *row = self.of_pair(change, values, pair as usize);
                }
            },
        );
        rows
    }

    /// `dz` of a pair, given `dv`. Panics if the model is factored.
    #[inline(always)]
    pub fn of_pair(&self, change: &Perturbation, values: &[Lanes], pair: usize) -> Lanes {
        let mut total = self.immediate(change, pair);
        add_scaled(&mut total, 1.0, &self.future(pair, values));
        total
    }

    /// The gradient of a function whose slope in `z` is `slopes` at `pairs` and zero elsewhere. It has
    /// `R / T` in place of the rewards, and leaves out what `effort` does not ask for.
    pub fn adjoint(
        &self,
        pairs: &[u32],
        slopes: &[f64],
        system: &System,
        effort: Effort,
    ) -> Result<Primitives, Singular> {
        let Environment { mdp, dynamics, features } = self.environment;
        if self.goes_by_period() {
            return Ok(self.adjoint_by_period(pairs, slopes, Vec::new(), effort));
        }
        let mut flow = self.arrivals(system, pairs, slopes);
        system.solve_transposed(&mut flow, effort.accuracy.gradient)?;
        if mdp.is_factored() {
            return Ok(self.adjoint_by_period(pairs, slopes, flow, effort));
        }
        // The terms of `dL/dr`, which is never stored whole.
        let terms = || {
            let reached = flow.iter().enumerate().filter(|(_, flow)| **flow != 0.0);
            let later = reached.flat_map(|(state, flow)| {
                mdp.pairs_of(state).map(move |pair| (pair, self.solution.weights[pair] * flow))
            });
            let direct = pairs.iter().zip(slopes).map(|(&pair, &slope)| (pair as usize, slope));
            later.chain(direct).filter(|&(_, slope)| slope != 0.0)
        };
        let mut gradient =
            Primitives { rewards: features.by_row(terms()), ..Primitives::default() };
        if let Some(models) = dynamics.models().filter(|_| effort.dynamics_gradient) {
            gradient.believed = vec![0.0; models.outcomes()];
            terms().for_each(|(pair, slope)| {
                let totals = gradient.believed[models.outcomes_of_pair(pair)].iter_mut();
                for (total, &next) in totals.zip(mdp.successors_of(pair)) {
                    *total += self.discount * slope * self.value(next);
                }
            });
        }
        if effort.discount_gradient {
            gradient.discount = terms().map(|(pair, slope)| slope * self.next_value(pair)).sum();
        }
        if self.has_scales {
            gradient.scales = self.by_scale(&flow);
        }
        Ok(gradient)
    }

    /// The slope in each place's scale of a sum of values, with these `amounts` of each state's own
    /// backup.
    pub fn by_scale(&self, amounts: &[f64]) -> Vec<f64> {
        let mdp = self.environment.mdp;
        let mut slopes = vec![0.0; mdp.places()];
        for (state, amount) in amounts.iter().enumerate().filter(|(_, amount)| **amount != 0.0) {
            slopes[mdp.place(state)] += amount * self.entropy_value(state);
        }
        slopes
    }

    /// `dv/dlog scale` of one backup.
    #[inline(always)]
    fn entropy_value(&self, state: usize) -> f64 {
        let Solution { values, q, weights, .. } = self.solution;
        let taken = self.environment.mdp.pairs_of(state).filter(|&pair| weights[pair] > 0.0);
        taken.map(|pair| weights[pair] * (values[state] - q[pair])).sum()
    }

    /// The change in a state's backup, while the values after it stay.
    #[inline(always)]
    fn source(&self, change: &Perturbation, state: usize) -> Lanes {
        let mut total = self.average(
            state,
            #[inline(always)]
            |pair| self.immediate(change, pair),
        );
        if !change.scales.is_empty() {
            let place = self.environment.mdp.place(state);
            add_scaled(&mut total, self.entropy_value(state), &change.scale(place));
        }
        total
    }

    /// `discount * P' amounts`.
    pub(crate) fn arrivals(&self, system: &System, pairs: &[u32], amounts: &[f64]) -> Vec<f64> {
        let discounted = |(&pair, amount): (&u32, &f64)| (pair as usize, self.discount * amount);
        system.arrivals(self.probabilities, pairs.iter().zip(amounts).map(discounted))
    }

    /// An open pair reaches a dead state only with probability zero, which must not give NaN.
    #[inline(always)]
    fn value(&self, state: u32) -> f64 {
        Some(self.solution.values[state as usize]).filter(|value| value.is_finite()).unwrap_or(0.0)
    }

    /// `P v`.
    fn next_value(&self, pair: usize) -> f64 {
        let mdp = self.environment.mdp;
        let entries = self.probabilities[mdp.entries_of(pair)].iter().zip(mdp.successors_of(pair));
        entries.map(|(chance, &next)| chance * self.value(next)).sum()
    }

    /// `dr + d(discount * P) v`.
    #[inline(always)]
    fn immediate(&self, change: &Perturbation, pair: usize) -> Lanes {
        let Environment { mdp, dynamics, features } = self.environment;
        let mut total = change.reward(features, pair);
        if let Some(models) = dynamics.models().filter(|_| !change.probabilities.is_empty()) {
            for (shift, &next) in change.probabilities[models.outcomes_of_pair(pair)]
                .iter()
                .zip(mdp.successors_of(pair))
            {
                add_scaled(&mut total, self.discount * self.value(next), shift);
            }
        }
        if let Some(shift) = &change.discount {
            add_scaled(&mut total, self.next_value(pair), shift);
        }
        total
    }

    /// `discount * P dv`.
    #[inline(always)]
    fn future(&self, pair: usize, values: &[Lanes]) -> Lanes {
        let (mdp, mut total) = (self.environment.mdp, [0.0; LANES]);
        add_scaled(
            &mut total,
            self.discount,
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
