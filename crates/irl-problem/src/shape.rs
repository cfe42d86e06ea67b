//! What the rows of a weighted table stand for.

use rustc_hash::FxHashSet;

use crate::{
    NONE,
    layout::{Layout, Move},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shape {
    /// One row for each period. A row of weight 0 still shows where the one before it led.
    Sequence,
    /// One row for each option. Those of weight 0 were not chosen, and are no steps.
    Options,
    /// Separate observations with their counts, of which none follows another.
    Tallies,
}

/// Whether rows without weights look like a table of counts: one lot, in which none is repeated.
pub(crate) fn could_be_tallies(rows: &[Move], layout: &Layout) -> bool {
    // Fewer rows than this may well differ by chance.
    const LEAST: usize = 8;
    let mut seen = FxHashSet::default();
    let is_new = |row: &Move| seen.insert((row.state, row.action, row.next, row.goal, row.forced));
    layout.weight.or(layout.step).is_none()
        && rows.len() >= LEAST
        && rows.iter().all(|row| row.episode == 0)
        && rows.iter().all(is_new)
}

impl Shape {
    /// The shape of rows that are sorted by episode and step.
    pub fn of(rows: &[Move], layout: &Layout) -> Self {
        if layout.weight.is_none() {
            return Self::Sequence;
        }
        let is_choice =
            |row: &&Move| row.state != NONE && row.action.is_some() == layout.action.is_some();
        let rows: Vec<&Move> = rows.iter().filter(is_choice).collect();
        let counted: Vec<&Move> = rows.iter().copied().filter(|row| row.weight > 0.0).collect();
        let has_step = layout.step.is_some();
        let is_together = |a: &Move, b: &Move| {
            a.episode == b.episode && if has_step { a.step == b.step } else { a.state == b.state }
        };
        let neighbours = || counted.array_windows().filter(|[a, b]| a.episode == b.episode);
        let varies = neighbours().any(|[a, b]| a.weight != b.weight);
        let differ =
            |a: &Move, b: &Move| (a.state, a.action, a.next) != (b.state, b.action, b.next);
        if has_step && neighbours().any(|[a, b]| a.step == b.step && differ(a, b)) {
            return Self::Tallies;
        }

        let unchosen = rows.len() - counted.len();
        let beside_a_choice = |group: &[&Move]| {
            let chosen = group.iter().filter(|row| row.weight > 0.0);
            let actions: FxHashSet<_> = chosen.map(|row| row.action).collect();
            let is_rival =
                |row: &&&Move| actions.len() > usize::from(actions.contains(&row.action));
            group.iter().filter(|row| row.weight == 0.0).filter(is_rival).count()
        };
        let rivals: usize = rows.chunk_by(|a, b| is_together(a, b)).map(beside_a_choice).sum();
        // Without a step, a few rows of weight 0 are periods that the user left out.
        let are_usual = !varies && 2 * rivals > unchosen && 4 * unchosen >= rows.len();
        if rivals > 0 && (has_step || are_usual) {
            return Self::Options;
        }

        // A table of counts lists each choice once, and a route that was seen often has one count.
        let mut seen = FxHashSet::default();
        let are_totals = varies
            && layout.action.is_some()
            && layout.next.is_none()
            && rows.iter().all(|row| seen.insert((row.episode, row.state, row.action)));
        if !has_step && (layout.episode.is_none() || are_totals) {
            Self::Tallies
        } else {
            Self::Sequence
        }
    }
}
