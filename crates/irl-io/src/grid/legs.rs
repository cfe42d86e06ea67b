//! Walks that pass through their last cell before they end there.
//!
//! A goal ends an episode, so such a walk cannot have been bound for that cell all along. It is cut
//! where it turned back: the way there is bound for that point, and the way back for the end.

use rustc_hash::FxHashMap;

use super::{lattice::Lattice, tracks::Walk};

/// A loop that stays within this many cells of the end is lingering there, and no journey.
const LINGERING: f64 = 1.5;

pub(super) struct Legs {
    /// Walks that reach their last cell only once.
    pub walks: Vec<Walk>,
    pub turns: usize,
    pub lingering_steps: usize,
}

/// Lingering is left out, unless that would lose a good part of the steps.
pub(super) fn split(walks: &[Walk], lattice: &Lattice) -> Legs {
    let legs = split_beyond(LINGERING, walks, lattice);
    let steps: usize = walks.iter().map(|walk| walk.len() - 1).sum();
    if 3 * legs.lingering_steps > steps { split_beyond(0.0, walks, lattice) } else { legs }
}

fn split_beyond(radius: f64, walks: &[Walk], lattice: &Lattice) -> Legs {
    let mut legs = Legs { walks: Vec::new(), turns: 0, lingering_steps: 0 };
    for walk in walks {
        let mut latest = FxHashMap::default();
        let earlier: Vec<_> =
            walk.iter().zip(0..).map(|(visit, at)| latest.insert(visit.cell, at)).collect();
        let (first_leg, mut end) = (legs.walks.len(), walk.len() - 1);
        while let Some(passed) = earlier[end] {
            let distance = |at: usize| lattice.cells_apart(walk[at].cell, walk[end].cell);
            let farthest = (passed + 1..end).max_by(|&a, &b| distance(a).total_cmp(&distance(b)));
            match farthest.filter(|&turn| distance(turn) > radius) {
                Some(turn) => {
                    legs.walks.push(walk[turn..=end].into());
                    legs.turns += 1;
                    end = turn;
                }
                None => {
                    legs.lingering_steps += end - passed;
                    end = passed;
                }
            }
        }
        legs.walks.extend((end > 0).then(|| walk[..=end].into()));
        legs.walks[first_leg..].reverse();
    }
    legs
}
