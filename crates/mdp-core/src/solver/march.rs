//! A first guess at the values of a map-like model, in one pass from the best states outwards.
//!
//! This is Dijkstra's algorithm with one approximation: a successor that is not yet settled is
//! taken to be worth as much as the state itself.
//!
//! ```text
//! V(s) = max over a of (R + discount * sum over settled s' of P V(s')) / (1 - discount * P(unsettled))
//! ```
//!
//! It carries good news across a whole maze at once, where a sweep carries it a few cells.

use std::collections::BinaryHeap;

use super::bellman::Bellman;
use crate::{kernels::gather, structure::Ranking};

/// Writes the guess to `values`, and returns the states in the order they were settled.
pub(super) fn march(&Bellman { mdp, task }: &Bellman, values: &mut [f64]) -> Vec<u32> {
    let discount = mdp.discount();
    let predecessors = mdp.predecessors();
    for (state, value) in values.iter_mut().enumerate() {
        let best = task.rewards[mdp.pairs_of(state)]
            .iter()
            .fold(f64::NEG_INFINITY, |best, &reward| best.max(reward));
        *value = match best {
            f64::NEG_INFINITY => 0.0,
            _ if mdp.is_terminal(state) => best,
            _ => best / (1.0 - discount),
        };
    }
    let ranking = Ranking::new(mdp.states());
    // Only peaks need to queue at first: any other state is reached from a better successor.
    let is_peak = |&state: &usize| {
        mdp.successors_of_state(state).iter().all(|&next| values[next as usize] <= values[state])
    };
    let mut peaks: Vec<u64> =
        (0..mdp.states()).filter(is_peak).map(|state| ranking.key(values[state], state)).collect();
    peaks.sort_unstable();
    let mut front = BinaryHeap::new();
    let mut queued = vec![false; mdp.states()];
    // The discounted value and the discount itself once a state is settled, and zeros until then.
    let mut settled = vec![[0.0; 2]; mdp.states()];
    let mut order = Vec::with_capacity(mdp.states());
    while let Some(key) = if front.peek() > peaks.last() { front.pop() } else { peaks.pop() } {
        let state = ranking.state(key);
        if settled[state][1] > 0.0 {
            continue;
        }
        settled[state] = [discount * values[state], discount];
        order.push(state as u32);
        for before in predecessors.of(state).iter().map(|&before| before as usize) {
            if settled[before][1] > 0.0 {
                continue;
            }
            let mut best = f64::NEG_INFINITY;
            for pair in mdp.pairs_of(before) {
                let [future, known] = gather(
                    &task.probabilities[mdp.entries_of(pair)],
                    mdp.successors_of(pair),
                    &settled,
                );
                let value = (task.rewards[pair] + future) / (1.0 - discount + known);
                best = if value > best { value } else { best };
            }
            if best > values[before] || !queued[before] {
                values[before] = if best > f64::NEG_INFINITY { best } else { 0.0 };
                queued[before] = true;
                front.push(ranking.key(values[before], before));
            }
        }
    }
    order
}
