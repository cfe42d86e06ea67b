//! The likeliest routes, by best-first search over their beginnings.
//!
//! A beginning that ends in `s` has a chance `alpha(k)` together with each type `k`. No route that
//! continues it is likelier than `sum over k of alpha(k) h(s, k)`, where
//!
//! ```text
//! h(s, k) = max over a, s' of policy_k(s, a) P(s' | s, a) sum over j of M(k, j) h(s', j),    h = 1 on arrival
//! ```
//!
//! So whole routes leave the queue in order. With one type the bound is exact. All is in logarithms.

use std::{cmp::Ordering, collections::BinaryHeap};

use irl_kernels::log_sum;
use irl_table::{message, option, quoted};
use mdp_core::{Start, Step};

use super::journey::Journey;
use crate::{Agent, End, Error, LikeliestRoutes, Route, RouteOptions, starts::cannot_start};

const MOST_ROUTES: usize = 100_000;
/// About 1 GB.
const MOST_BEGINNINGS: usize = 20_000_000;
/// Logarithms that differ by less than this are equal. Following ties to the end, and not side by
/// side, keeps a regular grid from opening all its equal routes at once.
const TIE: f64 = 1e-10;

impl<'a> Agent<'a> {
    /// The likeliest whole routes from a start to a goal, with the probability of each.
    pub fn route(&self, options: &RouteOptions) -> Result<LikeliestRoutes<'a>, Error> {
        let (problem, top) = (self.problem, options.top.unwrap_or(1));
        if !(1..=MOST_ROUTES).contains(&top) {
            let range = format!(" is {top}; give 1 to {MOST_ROUTES}");
            return Err(Error::input(message![option("top"), range]));
        }
        if self.environment().mdp.is_factored() {
            return Err(Error::input(
                "the search for routes needs `transitions`, and not [variables]; simulate the problem",
            ));
        }
        let state = problem.find_end(&Some(options.start.clone()), End::Start)?.unwrap_or_default();
        let goal = problem.find_end(&options.goal, End::Goal)?;
        let ends =
            problem.definition().horizon.is_some() || !problem.definition().terminal.is_empty();
        if goal.is_none() && !ends {
            return Err(Error::input(message!["a route needs an end; give ", option("goal")]));
        }
        if problem.is_at_goal(Start { state, goal }) {
            return Err(Error::input(format!(
                "{} is both the start and the goal",
                quoted(&options.start)
            )));
        }
        let agent = self.on_trip(Some(state), goal)?;
        let routes = Search::new(&Journey::new(&agent, goal)?).run(state as usize, top)?;
        match routes.first().is_some_and(|route| !route.steps.is_empty()) {
            true => Ok(LikeliestRoutes { problem, routes }),
            false => Err(cannot_start(problem, Some(state), goal)),
        }
    }
}

/// An index in a queue, which gives the highest first.
#[derive(PartialEq)]
struct Queued(f64, usize);

impl Eq for Queued {}

impl Ord for Queued {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0).then(other.1.cmp(&self.1))
    }
}

impl PartialOrd for Queued {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The beginning of a route: a shorter one, and the pair and the successor that follow it.
#[derive(Clone, Copy)]
struct Beginning {
    before: u32,
    pair: u32,
    state: u32,
}

struct Search<'a> {
    journey: &'a Journey<'a>,
    types: usize,
    /// `log h`, indexed `[state, type]`.
    bounds: Vec<f64>,
    beginnings: Vec<Beginning>,
    /// `log alpha`, indexed `[beginning, type]`.
    chances: Vec<f64>,
}

impl<'a> Search<'a> {
    /// Finds the bounds backwards from the arrivals. With one type this is Dijkstra's algorithm.
    fn new(journey: &'a Journey<'a>) -> Self {
        let (mdp, types) = (journey.mdp, journey.plans.len());
        let arrivals = (0..mdp.states() * types).filter(|at| journey.has_arrived(at / types));
        let mut queue: BinaryHeap<_> = arrivals.map(|at| Queued(0.0, at)).collect();
        let mut bounds = vec![f64::NEG_INFINITY; mdp.states() * types];
        queue.iter().for_each(|arrival| bounds[arrival.1] = 0.0);
        while let Some(Queued(bound, at)) = queue.pop() {
            let (next, is_current) = (at / types, bound == bounds[at]);
            for (state, pair, _) in mdp.ways_into(next).take_while(|_| is_current) {
                for own in 0..types {
                    let onward = (0..types)
                        .map(|to| journey.switch(state, own, to).ln() + bounds[next * types + to]);
                    let bound = step(journey, own, pair, next) + log_sum(onward);
                    if bound > bounds[state * types + own] + TIE / 1e3 {
                        bounds[state * types + own] = bound;
                        queue.push(Queued(bound, state * types + own));
                    }
                }
            }
        }
        Self { journey, types, bounds, beginnings: Vec::new(), chances: Vec::new() }
    }

    fn run(mut self, start: usize, top: usize) -> Result<Vec<Route>, Error> {
        let first = Beginning { before: 0, pair: 0, state: start as u32 };
        let shares = Vec::from_iter(self.journey.shares.iter().map(|share| share.ln()));
        let (mut queue, mut routes) = (BinaryHeap::from_iter(self.add(first, &shares)), Vec::new());
        let mut best = queue.pop();
        while let Some(Queued(bound, index)) = best.filter(|_| routes.len() < top) {
            if self.beginnings.len() > MOST_BEGINNINGS {
                let cause =
                    format!("the search passed its limit of {MOST_BEGINNINGS} part routes; lower ");
                return Err(Error::input(message![
                    cause,
                    option("top"),
                    ", or choose one ",
                    option("type")
                ]));
            }
            let mut longer = Vec::new();
            match self.journey.has_arrived(self.beginnings[index].state as usize) {
                true => routes.push(Route { steps: self.steps(index), log_probability: bound }),
                false => longer = self.extend(index),
            }
            longer.sort_unstable();
            let tied = longer.pop_if(|own| queue.peek().is_none_or(|rival| own.0 >= rival.0 - TIE));
            queue.extend(longer);
            best = tied.or_else(|| queue.pop());
        }
        routes.sort_by(|a, b| b.log_probability.total_cmp(&a.log_probability));
        Ok(routes)
    }

    /// Keeps a beginning, unless it can never arrive.
    fn add(&mut self, beginning: Beginning, chances: &[f64]) -> Option<Queued> {
        let bounds = &self.bounds[beginning.state as usize * self.types..];
        let bound = log_sum(chances.iter().zip(bounds).map(|(chance, bound)| chance + bound));
        bound.is_finite().then(|| {
            self.beginnings.push(beginning);
            self.chances.extend(chances);
            Queued(bound, self.beginnings.len() - 1)
        })
    }

    /// Each way to take one more step.
    fn extend(&mut self, index: usize) -> Vec<Queued> {
        let (journey, types, state) =
            (self.journey, self.types, self.beginnings[index].state as usize);
        let mut longer = Vec::new();
        for pair in journey.mdp.pairs_of(state) {
            let mut successors = journey.mdp.successors_of(pair).to_vec();
            successors.sort_unstable();
            successors.dedup();
            for next in successors {
                let taken = |own| {
                    self.chances[index * types + own] + step(journey, own, pair, next as usize)
                };
                let as_type = |to| {
                    log_sum((0..types).map(|own| taken(own) + journey.switch(state, own, to).ln()))
                };
                let chances = Vec::from_iter((0..types).map(as_type));
                longer.extend(self.add(
                    Beginning { before: index as u32, pair: pair as u32, state: next },
                    &chances,
                ));
            }
        }
        longer
    }

    fn steps(&self, mut index: usize) -> Vec<Step> {
        let mut steps = Vec::new();
        while index > 0 {
            let Beginning { before, pair, state: next } = self.beginnings[index];
            index = before as usize;
            let step =
                Step::new(self.beginnings[index].state as usize, pair as usize, next as usize);
            steps.push(Step { goal: self.journey.goal, ..step });
        }
        steps.reverse();
        steps
    }
}

/// The log-probability that a type takes a pair and comes to `next`, by any of its outcomes.
fn step(journey: &Journey, own: usize, pair: usize, next: usize) -> f64 {
    let chance = journey.mdp.chance_of(&journey.probabilities, pair, next);
    (journey.plans[own].policy[pair] * chance).min(1.0).ln()
}
