//! Holding out a share of the episodes.

use mdp_core::{Demonstrations, random_stream};
use rand::{Rng, RngExt, seq::SliceRandom};
use rand_distr::Hypergeometric;

use crate::Error;

/// Whole episodes to fit, and the given share of them to score.
pub(super) fn split(
    all: &Demonstrations,
    share: f64,
    seed: u64,
) -> Result<[Demonstrations; 2], Error> {
    if !(share > 0.0 && share < 1.0) {
        return Err(Error::input(format!(
            "the held-out share is {share}; it must lie between 0 and 1"
        )));
    }
    let copies = all.copies();
    let count = copies.iter().sum::<f64>() as u64;
    let wanted = ((share * count as f64).round() as u64).max(1).min(count);
    let scored = draw(&copies, wanted, &mut random_stream(seed, u64::MAX));
    let halves = (copies.iter().zip(&scored).map(|(own, scored)| own - scored).collect(), scored);
    let [Some(fitted), Some(scored)] = [halves.0, halves.1].map(|half| all.with_copies(&half))
    else {
        return Err(Error::input("holding out a share needs the demonstrations kept as episodes"));
    };
    if fitted.weighted_choices() == 0.0 || scored.weighted_choices() == 0.0 {
        return Err(Error::input(format!(
            "holding out {share} of {count} episodes leaves one side without a choice; change the \
             share, or give a file"
        )));
    }
    Ok([fitted, scored])
}

/// How many copies of each episode are among `wanted` that are drawn without replacement.
fn draw(copies: &[f64], mut wanted: u64, rng: &mut impl Rng) -> Vec<f64> {
    let (mut drawn, mut left) = (vec![0.0; copies.len()], copies.iter().sum::<f64>() as u64);
    if left == copies.len() as u64 {
        let mut order: Vec<usize> = (0..copies.len()).collect();
        order.shuffle(rng);
        order.iter().take(wanted as usize).for_each(|&episode| drawn[episode] = 1.0);
        return drawn;
    }
    // Counts may be far too large to list each copy.
    for (drawn, &own) in drawn.iter_mut().zip(copies) {
        let times = Hypergeometric::new(left, own as u64, wanted).map_or(0, |urn| rng.sample(urn));
        (*drawn, left, wanted) = (times as f64, left - own as u64, wanted - times);
    }
    drawn
}
