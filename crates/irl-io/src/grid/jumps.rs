//! Finding the points that a tracker got wrong.
//!
//! A false point is reached by a step that is much longer than any pace that is kept up. Such steps
//! cut a track into pieces, and the chain of pieces that is kept has the highest score:
//!
//! ```text
//! score = sum over pieces of (cells visited) - sum over joins of (a cost for its length)
//! ```
//!
//! A tracker that sticks to a reflection visits one cell however long it stays, and so loses.

use super::{
    lattice::Lattice,
    points::{Point, quantile},
};

/// What many trackers save when they see nothing.
const ORIGIN: [f64; 2] = [0.0; 2];
/// A plausible step is at most this many times a fast pace, or this many cells.
const MARGIN: f64 = 3.0;
/// With fewer stretches of four points, there is no telling what is plausible.
const LEAST_STRETCHES: usize = 10;
/// A join of up to twice a plausible step is worth more than one cell beyond it, and a longer one,
/// which splits the track, more than three.
const STRAIN_COST: f64 = 1.1;
const SPLIT_COST: f64 = 3.5;
/// The most pieces that a join may pass over.
const LOOK_BACK: usize = 64;

/// How far a track can go, in pixels.
#[derive(Clone, Copy)]
struct Reach {
    /// In one step.
    step: f64,
    /// In each further period.
    pace: f64,
}

impl Reach {
    /// The distance between two points, as a multiple of what is plausible.
    fn strain(self, from: &Point, to: &Point) -> f64 {
        from.distance(to) / (self.step + self.pace * (to.period - from.period - 1.0))
    }
}

pub(super) struct Cleaned {
    pub tracks: Vec<Vec<Point>>,
    pub false_points: usize,
    pub splits: usize,
    /// Whether so much was left out or split that the tracks were more likely misunderstood.
    pub is_doubtful: bool,
    /// The longest plausible step, for all but unusually fast tracks.
    pub longest_step: f64,
}

pub(super) fn clean(
    mut tracks: Vec<Vec<Point>>,
    lattice: &Lattice,
    max_step: Option<f64>,
) -> Cleaned {
    let points = |tracks: &[Vec<Point>]| tracks.iter().map(Vec::len).sum::<usize>();
    let before = points(&tracks);
    let fast = fast_pace(&tracks, lattice);
    let reach_at = |own_pace: f64| {
        let pace = fast.unwrap_or(f64::MAX).max(own_pace);
        match max_step {
            Some(step) => Reach { step, pace: step.min(f64::MAX) },
            None => Reach { step: MARGIN * pace.max(lattice.side()), pace },
        }
    };
    if origin_means_lost(&tracks, reach_at(0.0)) {
        tracks.iter_mut().for_each(|track| track.retain(|point| point.at != ORIGIN));
    }
    let on_map = |tracks: &[Vec<Point>]| {
        tracks.iter().flatten().filter(|point| lattice.cell_of_point(point.at).is_some()).count()
    };
    let (mut kept, mut splits) = (Vec::new(), 0);
    for track in &tracks {
        let own_pace =
            quantile(stretches(track).iter().map(|stretch| stretch.least).collect(), 0.5);
        let reach = reach_at(own_pace.unwrap_or(0.0));
        let mut parts = best_chain(track, reach, lattice);
        if max_step.is_none() {
            parts.iter_mut().for_each(|part| drop_spikes(part, reach));
        }
        splits += parts.len().saturating_sub(1);
        kept.extend(parts);
    }
    let false_points = before - points(&kept);
    let is_doubtful = 2 * on_map(&kept) < on_map(&tracks) || 4 * splits > points(&kept);
    Cleaned { tracks: kept, false_points, splits, is_doubtful, longest_step: reach_at(0.0).step }
}

/// A pace that tracks keep up now and then, if there are enough points to tell.
fn fast_pace(tracks: &[Vec<Point>], lattice: &Lattice) -> Option<f64> {
    let all: Vec<Stretch> = tracks.iter().flat_map(|track| stretches(track)).collect();
    let usual = quantile(all.iter().map(|stretch| stretch.least).collect(), 0.95);
    // An animal that mostly rests still dashes, straight and evenly, as false points almost never do.
    let is_dash = |stretch: &&Stretch| stretch.least > lattice.side().max(0.7 * stretch.most);
    let dashes: Vec<f64> = all.iter().filter(is_dash).map(|stretch| stretch.least).collect();
    let dash = (dashes.len() > all.len() / 10_000).then(|| quantile(dashes, 0.5)).flatten();
    usual.filter(|_| all.len() >= LEAST_STRETCHES).map(|usual| usual.max(dash.unwrap_or(0.0)))
}

/// The paces between any two of four points in a row. One or two false points cannot raise the least.
struct Stretch {
    least: f64,
    most: f64,
}

fn stretches(track: &[Point]) -> Vec<Stretch> {
    let seen: Vec<&Point> = track.iter().filter(|point| point.at != ORIGIN).collect();
    let stretch = |&[a, b, c, d]: &[&Point; 4]| {
        let pace = |(from, to): (&Point, &Point)| from.distance(to) / (to.period - from.period);
        let paces = [(a, b), (b, c), (c, d), (a, c), (b, d), (a, d)].map(pace).into_iter();
        Stretch { least: paces.clone().fold(f64::MAX, f64::min), most: paces.fold(0.0, f64::max) }
    };
    seen.array_windows().map(stretch).collect()
}

/// Whether most steps to or from 0,0 are implausible. Those from nearby are then false as well.
fn origin_means_lost(tracks: &[Vec<Point>], reach: Reach) -> bool {
    let steps = tracks.iter().flat_map(|track| track.array_windows());
    let visits = steps.filter(|[a, b]| (a.at == ORIGIN) != (b.at == ORIGIN));
    visits.map(|[a, b]| if reach.strain(a, b) > 1.0 { 1 } else { -1 }).sum::<i64>() > 0
}

/// The best chain that ends in one piece.
#[derive(Clone, Copy)]
struct Link {
    score: f64,
    before: Option<usize>,
    is_split: bool,
}

/// The points that are kept, in one part for each side of a split.
fn best_chain(track: &[Point], reach: Reach, lattice: &Lattice) -> Vec<Vec<Point>> {
    let pieces: Vec<&[Point]> = track.chunk_by(|a, b| reach.strain(a, b) <= 1.0).collect();
    let (mut links, mut best) = (Vec::<Link>::new(), None::<usize>);
    for (index, piece) in pieces.iter().enumerate() {
        let join = |before: usize| {
            let cost = match reach.strain(pieces[before].last()?, &piece[0]) {
                ..=1.0 => 0.0,
                ..=2.0 => STRAIN_COST,
                _ => return None,
            };
            Some(Link { score: links[before].score - cost, before: Some(before), is_split: false })
        };
        let split = best.map(|best| Link {
            score: links[best].score - SPLIT_COST,
            before: Some(best),
            is_split: true,
        });
        let options = (index.saturating_sub(LOOK_BACK)..index).filter_map(join).chain(split);
        let fresh = Link { score: 0.0, before: None, is_split: true };
        let link =
            options.fold(fresh, |best, link| if link.score > best.score { link } else { best });
        links.push(Link { score: link.score + cells_visited(piece, lattice) as f64, ..link });
        best = best.filter(|&best| links[best].score >= links[index].score).or(Some(index));
    }
    let chain: Vec<usize> = std::iter::successors(best, |&index| links[index].before).collect();
    let mut parts: Vec<Vec<Point>> = Vec::new();
    for index in chain.into_iter().rev() {
        match parts.last_mut().filter(|_| !links[index].is_split) {
            Some(part) => part.extend(pieces[index]),
            None => parts.push(pieces[index].into()),
        }
    }
    parts
}

/// Leaves out each point that is too near for one step to be implausible, but whose way there and
/// straight back is.
fn drop_spikes(track: &mut Vec<Point>, reach: Reach) {
    let detour = |[before, point, after]: &[Point; 3]| {
        let is_far = reach.strain(before, point) + reach.strain(point, after) > 1.0;
        let extra = before.distance(point) + point.distance(after) - before.distance(after);
        if is_far && extra > reach.step / 2.0 { extra } else { 0.0 }
    };
    let detours: Vec<f64> =
        [0.0; 2].into_iter().chain(track.array_windows().map(detour)).chain([0.0; 2]).collect();
    // A spike makes its neighbours look like detours too, but smaller ones.
    let mut is_spike =
        detours.array_windows().map(|[before, own, after]| own > before && own >= after);
    track.retain(|_| is_spike.next() != Some(true));
}

/// Cells off the map count as well.
fn cells_visited(piece: &[Point], lattice: &Lattice) -> usize {
    let cell = |point: &Point| point.at.map(|axis| (axis / lattice.side()).floor() as i64);
    let mut cells: Vec<[i64; 2]> = piece.iter().map(cell).collect();
    cells.sort_unstable();
    cells.dedup();
    cells.len()
}
