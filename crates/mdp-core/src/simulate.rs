//! Playing episodes.

use rand::{Rng, RngExt};

use crate::{Chain, Mdp, Start, Step};

/// Plays one episode, until it reaches a terminal state or its goal. `take` cuts it off sooner.
///
/// `probabilities` is indexed by entry and `policy` by pair. The episode also ends in a state where
/// the policy gives no action any probability. It has no step if a slice has the wrong length, or
/// the model has no such start.
pub fn simulate(
    mdp: &Mdp,
    probabilities: &[f64],
    policy: &[f64],
    start: Start,
    rng: &mut impl Rng,
) -> impl Iterator<Item = Step> {
    let mut state = start.state as usize;
    let is_valid = state < mdp.states() && Chain::new(mdp, probabilities, policy).is_ok();
    std::iter::from_fn(move || {
        if !is_valid || mdp.is_terminal(state) || start.goal == Some(mdp.place(state) as u32) {
            return None;
        }
        let pair = mdp.pairs_of(state).start + draw(&policy[mdp.pairs_of(state)], rng)?;
        let next = mdp.follow(pair, |each| draw(&probabilities[each.entries.clone()], rng))?;
        let step = Step { goal: start.goal, ..Step::new(state, pair, next) };
        state = next;
        Some(step)
    })
}

fn draw(probabilities: &[f64], rng: &mut impl Rng) -> Option<usize> {
    let mut remaining: f64 = rng.random();
    let hit = probabilities.iter().position(|probability| {
        remaining -= probability;
        remaining < 0.0
    });
    // Rounding can leave the sum just short of the draw.
    hit.or_else(|| probabilities.iter().rposition(|&probability| probability > 0.0))
}
