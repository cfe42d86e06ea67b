//! Tracks of points, as walks from cell to neighbouring cell.

use std::path::Path;

use irl::{Error, Fault, Sheet};
use rustc_hash::FxHashMap;

use super::{GridOptions, lattice::Lattice};
use crate::{CsvFile, in_file};

struct Point {
    step: f64,
    line: u32,
    at: Option<[f64; 2]>,
}

/// The walks that the tracks make. A track is broken where it leaves the map or cannot be joined.
pub(super) fn trace(
    path: &Path,
    lattice: &Lattice,
    options: &GridOptions,
    warnings: &mut Vec<String>,
) -> Result<Vec<Vec<usize>>, Error> {
    let (mut missing, mut off_map, mut blocked, mut filled, mut broken) = (0, 0, 0, 0, 0);
    let mut walks: Vec<Vec<usize>> = Vec::new();
    for track in read(path, &options.columns)? {
        let mut walk: Vec<usize> = Vec::new();
        for point in track {
            match (point.at.map(|at| lattice.cell_of_point(at)), walk.last()) {
                (None, _) => missing += 1,
                (Some(None), _) => {
                    off_map += 1;
                    walks.push(std::mem::take(&mut walk));
                }
                (Some(Some(cell)), _) if !lattice.is_open(cell) => blocked += 1,
                (Some(Some(cell)), None) => walk.push(cell),
                (Some(Some(cell)), Some(&last)) => match lattice.join(last, cell) {
                    Some(way) => {
                        filled += way.len().saturating_sub(1);
                        walk.extend(way);
                    }
                    None => {
                        broken += 1;
                        walks.push(std::mem::replace(&mut walk, vec![cell]));
                    }
                },
            }
        }
        walks.push(walk);
    }
    let mut cut = 0;
    for walk in walks.iter_mut().filter(|_| !options.no_goals) {
        if let Some(arrival) = walk.iter().position(|cell| Some(cell) == walk.last()) {
            cut += usize::from(arrival + 1 < walk.len());
            walk.truncate(arrival + 1);
        }
    }
    let still = walks.iter().filter(|walk| walk.len() == 1).count();
    walks.retain(|walk| walk.len() > 1);

    let (width, height) = lattice.pixels;
    let counts = [
        (off_map, &*format!("points off the {width} x {height} map, left out")),
        (missing, "points without a position, left out"),
        (blocked, "points in blocked cells, left out"),
        (filled, "skipped cells, filled in by the shortest way"),
        (broken, "jumps with no open way, where a track was split"),
        (cut, "tracks that reach their last cell early, ended there"),
        (still, "tracks that end in the cell where they start, left out"),
    ];
    let notes: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{what}: {count}"))
        .collect();
    if walks.is_empty() {
        let message = format!(
            "no track moves from one cell to another; are x and y in pixels? ({})",
            notes.join("; ")
        );
        return Err(in_file(path, message).into());
    }
    warnings.extend(notes);
    Ok(walks)
}

fn read(path: &Path, columns: &[(String, String)]) -> Result<Vec<Vec<Point>>, Error> {
    const STANDARD: [&str; 4] = ["episode", "x", "y", "step"];
    if let Some((name, _)) = columns.iter().find(|(name, _)| !STANDARD.contains(&&**name)) {
        return Err(Error::input(format!(
            "--columns names {name:?}; it takes {}",
            STANDARD.join(", ")
        )));
    }
    let own =
        |standard| columns.iter().find(|(name, _)| name == standard).map(|(_, heading)| &**heading);
    let headings = STANDARD.map(|standard| own(standard).unwrap_or(standard));
    let mut file = CsvFile::new(path);
    let mut sheet = Sheet::open(&mut file, &headings[..3])?;
    let mut required = |at: usize| {
        sheet.required(
            headings[at],
            format!("Rename it, or pass --columns {}=ITS_NAME", STANDARD[at]),
        )
    };
    let (episode, x, y) = (required(0)?, required(1)?, required(2)?);
    let step = if own("step").is_some() { Some(required(3)?) } else { sheet.optional("step")? };

    let (mut index, mut tracks) = (FxHashMap::default(), Vec::<Vec<Point>>::new());
    sheet.each_row(|row| {
        if row.cell(episode).is_missing() {
            return Err("the episode is empty; fill it in on every row".into());
        }
        let track = *index.entry(row.cell(episode).to_string()).or_insert_with(|| {
            tracks.push(Vec::new());
            tracks.len() - 1
        });
        let is_missing = row.cell(x).is_missing() || row.cell(y).is_missing();
        let at = if is_missing { None } else { Some([row.number(x)?, row.number(y)?]) };
        let step = step.map_or(Ok(row.line().into()), |column| row.number(column))?;
        tracks[track].push(Point { step, line: row.line(), at });
        Ok(())
    })?;
    for track in &mut tracks {
        track.sort_by(|a, b| a.step.total_cmp(&b.step));
        if let Some([first, again]) = track.array_windows().find(|[a, b]| a.step == b.step) {
            let Point { step, line, .. } = first;
            let message =
                format!("this episode already has step {step} on line {line}; remove one row");
            return Err(Fault::new(path.display(), Some(again.line), message).into());
        }
    }
    Ok(tracks)
}
