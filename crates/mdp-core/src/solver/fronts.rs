//! Following a moving front.
//!
//! When one region of a map learns that another's attraction is the greater, the border between
//! them moves by one cell for each improvement of the policy, and each improvement costs a pass
//! over every state. Backing up only around the border lets it travel all the way.

use std::collections::VecDeque;

use crate::Mdp;

/// If more than one state in this many has news, there is no front, and a full pass is cheaper.
const SPARSE: usize = 8;

/// Backs up the predecessors of the states on the `front`, and so on, for at most as many backups as
/// there are states. `back_up` says, if a value rose, whether that state has joined the front. Other
/// rises are passed on for `wake` steps. Returns whether the front moved on.
pub(super) fn follow(
    mdp: &Mdp,
    front: impl Iterator<Item = usize>,
    wake: usize,
    mut back_up: impl FnMut(usize) -> Option<bool>,
) -> bool {
    let mut news: Vec<(usize, usize)> =
        front.take(mdp.states() / SPARSE + 1).map(|state| (state, wake)).collect();
    let seeds = news.len();
    if seeds > mdp.states() / SPARSE {
        return false;
    }
    let predecessors = mdp.predecessors();
    let (mut queue, mut is_queued) = (VecDeque::new(), vec![false; mdp.states()]);
    let mut moves = 0;
    for _ in 0..mdp.states() {
        for (state, steps_left) in news.drain(..) {
            for &before in predecessors.of(state) {
                if !std::mem::replace(&mut is_queued[before as usize], true) {
                    queue.push_back((before as usize, steps_left));
                }
            }
        }
        let Some((state, steps_left)) = queue.pop_front() else { break };
        is_queued[state] = false;
        match back_up(state) {
            Some(true) => {
                news.push((state, wake));
                moves += 1;
            }
            Some(false) if steps_left > 0 => news.push((state, steps_left - 1)),
            _ => {}
        }
    }
    moves > seeds
}
