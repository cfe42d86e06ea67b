//! Following a moving front.
//!
//! When one region of a map learns that another's attraction is the greater, the border between
//! them moves by one cell for each improvement of the policy, and each improvement costs a pass
//! over every state. Backing up only where values are rising lets the border travel all the way.

use std::collections::VecDeque;

use crate::Mdp;

/// A rise of this share of the largest is worth passing on.
const NOTABLE: f64 = 0.02;
/// If more than one state in this many is rising, there is no front, and a full pass is cheaper.
const SPARSE: usize = 8;
/// The most backups to spend, per state of the model.
const BUDGET: usize = 2;

/// Given `values = B old`, whose largest rise is `highest`, spreads the notable rises upstream.
/// Returns whether there was a front that moved.
pub(super) fn follow(
    mdp: &Mdp,
    old: &[f64],
    values: &mut [f64],
    highest: f64,
    mut back_up: impl FnMut(usize, &[f64]) -> f64,
) -> bool {
    let threshold = NOTABLE * highest;
    let mut risen: VecDeque<u32> = (0..values.len() as u32)
        .filter(|&state| values[state as usize] - old[state as usize] > threshold)
        .collect();
    let seeds = risen.len();
    if seeds * SPARSE > values.len() || highest <= 0.0 {
        return false;
    }
    let predecessors = mdp.predecessors();
    let mut is_queued = vec![false; values.len()];
    let mut queue = VecDeque::new();
    let (mut backups, mut rises) = (0, 0);
    while backups < BUDGET * values.len() {
        for state in risen.drain(..) {
            queue.extend(
                predecessors
                    .of(state as usize)
                    .iter()
                    .filter(|&&before| !std::mem::replace(&mut is_queued[before as usize], true)),
            );
        }
        let Some(state): Option<u32> = queue.pop_front() else { break };
        is_queued[state as usize] = false;
        let value = back_up(state as usize, values);
        backups += 1;
        if value - std::mem::replace(&mut values[state as usize], value) > threshold {
            risen.push_back(state);
            rises += 1;
        }
    }
    tracing::trace!(seeds, rises, backups, "front");
    rises > seeds
}
