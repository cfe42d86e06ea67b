//! Tracks of points, as walks from cell to neighbouring cell.

use std::path::Path;

use irl::{Error, Message, message, option};

use super::{
    GridOptions,
    jumps::{self, Cleaned},
    lattice::Lattice,
    legs::{self, Legs},
    points::{self, Point, Recorded, quantile},
};
use crate::in_file;

/// The way between two points is filled in if they are at most this many periods apart.
const MOST_FILLED_PERIODS: f64 = 2.0;

#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub cell: usize,
    /// Whether the way here from the visit before is unknown.
    pub follows_gap: bool,
    pub weight: f64,
}

pub(super) type Walk = Vec<Visit>;

/// Each move of a walk that was seen or filled in, as the cell left and the visit made.
pub(super) fn moves(walk: &[Visit]) -> impl Iterator<Item = (usize, Visit)> + Clone {
    walk.array_windows().filter(|[_, to]| !to.follows_gap).map(|[from, to]| (from.cell, *to))
}

#[derive(Default)]
struct Counts {
    off_map: usize,
    blocked: usize,
    filled: usize,
    gaps: usize,
    walled: usize,
}

/// The walks that the tracks make. A track is broken where it leaves the map or cannot be joined.
pub(super) fn trace(
    path: &Path,
    lattice: &Lattice,
    options: &GridOptions,
    warnings: &mut Vec<String>,
) -> Result<Vec<Walk>, Error> {
    let refused = |message: Message| Error::from(in_file(path, message));
    let Recorded { tracks, lost, note } = points::read(path, options)?;
    let Cleaned { tracks, false_points, splits, is_doubtful, longest_step } =
        jumps::clean(tracks, lattice, options.max_step);
    let points: usize = tracks.iter().map(Vec::len).sum();
    if options.scale.is_none() {
        check_units(&tracks, lattice).map_err(refused)?;
    }
    if options.max_step.is_none() && is_doubtful {
        return Err(refused(message![
            format!(
                "too many points lie more than {longest_step:.0} pixels from the one before; if several \
                 tracks are mixed, give the heading of episode in "
            ),
            option("columns"),
            ", or else raise ",
            option("max_step")
        ]));
    }

    let mut counts = Counts::default();
    let mut walks: Vec<Walk> =
        tracks.iter().flat_map(|track| walk(track, lattice, &mut counts)).collect();
    if 2 * counts.blocked > points {
        return Err(refused(message![
            format!("{} of {points} points lie in blocked cells; the ", counts.blocked),
            option("blocked"),
            " image may be inverted: it must be black where it is open"
        ]));
    }
    let still = walks.iter().filter(|walk| walk.len() == 1).count();
    walks.retain(|walk| walk.len() > 1);
    let Legs { mut walks, turns, lingering_steps } = match options.no_goals {
        true => Legs { walks, turns: 0, lingering_steps: 0 },
        false => legs::split(&walks, lattice),
    };
    walks.retain(|walk| moves(walk).next().is_some());

    let (width, height) = lattice.pixels;
    let counts = [
        (counts.off_map, &*format!("points off the {width} x {height} map, left out")),
        (lost, "points without a position, left out"),
        (
            false_points,
            &*format!("points that no step of up to {longest_step:.0} pixels reaches, left out"),
        ),
        (counts.blocked, "points in blocked cells, left out"),
        (counts.filled, "skipped cells, filled in by the shortest way"),
        (counts.gaps, "gaps of several points, where no way was filled in"),
        (splits, "implausible jumps with no return, where a track was split"),
        (counts.walled, "jumps with no open way, where a track was split"),
        (turns, "returns to a track's last cell, split where they turned back"),
        (lingering_steps, "steps of lingering around a track's last cell, left out"),
        (still, "tracks that never leave their cell, left out"),
    ];
    let counted = counts.iter().filter(|(count, _)| *count > 0);
    let notes: Vec<_> = counted.map(|(count, what)| format!("{what}: {count}")).collect();
    if walks.is_empty() {
        let notes = notes.join("; ");
        return Err(refused(message![
            format!(
                "no track moves from one cell to another ({notes}); if x and y are not in pixels, give "
            ),
            option("scale")
        ]));
    }
    warnings.extend(note.into_iter().chain(notes));
    Ok(walks)
}

/// Tracks in metres or fractions crowd into the top left corner, and larger units miss the map.
fn check_units(tracks: &[Vec<Point>], lattice: &Lattice) -> Result<(), Message> {
    const ENOUGH: usize = 10;
    let (points, (width, height)) = (tracks.iter().flatten(), lattice.pixels);
    let extreme = |axis: usize, share| {
        quantile(points.clone().map(|point| point.at[axis]).collect(), share).unwrap_or(0.0)
    };
    let (right, bottom, count) = (extreme(0, 0.99), extreme(1, 0.99), points.clone().count());
    let off_map = points.clone().filter(|point| lattice.cell_of_point(point.at).is_none()).count();
    // A few tracks may well keep to one quarter of a scene.
    let corner = if tracks.len() >= ENOUGH { 0.5 } else { 0.25 };
    let is_cornered = right <= corner * f64::from(width) && bottom <= corner * f64::from(height);
    if count < ENOUGH || !is_cornered && 3 * off_map <= count {
        return Ok(());
    }
    let (left, top) = (extreme(0, 0.01), extreme(1, 0.01));
    Err(message![
        format!(
            "x runs from about {left:.2} to {right:.2} and y from {top:.2} to {bottom:.2}, but the image is \
             {width} x {height} pixels; count both from its top left, and give the pixels to one unit in "
        ),
        option("scale"),
        ", which is 1 if they are pixels already"
    ])
}

fn walk(track: &[Point], lattice: &Lattice, counts: &mut Counts) -> Vec<Walk> {
    let (mut walks, mut walk) = (Vec::new(), Walk::new());
    let (mut last_period, mut has_gap) = (0.0, false);
    for point in track {
        has_gap |=
            point.period - std::mem::replace(&mut last_period, point.period) > MOST_FILLED_PERIODS;
        let Some(cell) = lattice.cell_of_point(point.at) else {
            counts.off_map += 1;
            walks.push(std::mem::take(&mut walk));
            continue;
        };
        if !lattice.is_open(cell) {
            counts.blocked += 1;
            continue;
        }
        let visit = |cell| Visit { cell, follows_gap: false, weight: point.weight };
        match walk.last().map(|last| lattice.join(last.cell, cell)) {
            None => walk.push(visit(cell)),
            Some(Some(way)) if has_gap && way.len() > 1 => {
                counts.gaps += 1;
                walk.push(Visit { follows_gap: true, ..visit(cell) });
            }
            Some(Some(way)) => {
                counts.filled += way.len().saturating_sub(1);
                walk.extend(way.into_iter().map(visit));
            }
            Some(None) => {
                counts.walled += 1;
                walks.push(std::mem::replace(&mut walk, vec![visit(cell)]));
            }
        }
        has_gap = false;
    }
    walks.push(walk);
    walks
}
