//! Reading a table of tracks, by the same rules as any other record.

use std::path::Path;

use irl::{
    Differences, Error, Fault, Known, Labels, Message, Sheet, Table, Unmapped, message, option,
    quoted,
};

use super::GridOptions;
use crate::CsvFile;

const ROLES: [&str; 5] = ["episode", "x", "y", "step", "weight"];
/// Among irregular times, a wait this many times the usual one is a gap.
const LONG_WAIT: f64 = 4.0;

/// A position, in pixels.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub at: [f64; 2],
    /// The periods since the track began, counting those without a position.
    pub period: f64,
    /// How many times the way here counts.
    pub weight: f64,
}

impl Point {
    pub fn distance(&self, other: &Self) -> f64 {
        let (across, down) = (self.at[0] - other.at[0], self.at[1] - other.at[1]);
        (across * across + down * down).sqrt()
    }
}

pub(super) struct Recorded {
    pub tracks: Vec<Vec<Point>>,
    /// The rows without a position.
    pub lost: usize,
    /// The note that names any ignored columns.
    pub note: Option<String>,
}

struct Row {
    time: f64,
    line: u32,
    weight: f64,
    at: Option<[f64; 2]>,
}

pub(super) fn read(path: &Path, options: &GridOptions) -> Result<Recorded, Error> {
    let GridOptions { columns, ignore, scale, .. } = options;
    if let Some((name, _)) = columns.iter().find(|(name, _)| !ROLES.contains(&&**name)) {
        let takes = format!(" names {name:?}; it takes {}", ROLES.join(", "));
        return Err(Error::input(message![option("columns"), takes]));
    }
    let own = |role| columns.iter().find(|(name, _)| name == role).map(|(_, heading)| &**heading);
    let heading = |role| own(role).unwrap_or(role);
    let mut file = CsvFile::new(path);
    file.configure("tracks", None);
    let mut sheet = Sheet::open(&mut file, &["episode", "x", "y"].map(heading))?;
    sheet.ignore(ignore);
    let required = |sheet: &mut Sheet, role| {
        let cure =
            message![format!("Rename it, or give the heading of {role} in "), option("columns")];
        sheet.required(heading(role), cure)
    };
    let optional = |sheet: &mut Sheet, role| match own(role) {
        Some(_) => required(sheet, role).map(Some),
        None => sheet.optional(role),
    };
    let (x, y) = (required(&mut sheet, "x")?, required(&mut sheet, "y")?);
    let (episode, step) = (optional(&mut sheet, "episode")?, optional(&mut sheet, "step")?);
    let weight = own("weight").map(|_| required(&mut sheet, "weight")).transpose()?;
    let known = Known { episode: episode.is_some(), step: step.is_some() };
    let mut unmapped = Unmapped::new(&sheet, known, cure)?;

    let (mut labels, mut tracks) = (Labels::default(), Vec::<Vec<Row>>::new());
    sheet.each_row(|row| {
        let weight = weight.map_or(Ok(1.0), |column| row.weight(column))?;
        if weight == 0.0 {
            return Ok(());
        }
        let track =
            episode.map_or(Ok(0), |column| labels.intern(row.cell(column), "episode"))? as usize;
        tracks.resize_with(tracks.len().max(track + 1), Vec::new);
        unmapped.see(row, track);
        let at = row.number_or_lost(x)?.zip(row.number_or_lost(y)?);
        let at = at.map(|(x, y)| [x, y].map(|axis| axis * scale.unwrap_or(1.0)));
        let time = step.map_or(Ok(tracks[track].len() as f64), |column| row.time(column))?;
        tracks[track].push(Row { time, line: row.line(), weight, at });
        Ok(())
    })?;
    let note = unmapped.finish(&sheet)?;
    for track in &mut tracks {
        track.sort_by(|a, b| a.time.total_cmp(&b.time));
        if let Some([first, again]) = track.array_windows().find(|[a, b]| a.time == b.time) {
            let (time, line) = (sheet.show_time(first.time), first.line);
            let cure = match episode {
                Some(_) => "remove one row".into(),
                None => message![
                    "for several tracks, give the heading of episode in ",
                    option("columns")
                ],
            };
            let message =
                message![format!("this episode already has step {time} on line {line}; "), cure];
            return Err(Fault::new(path.display(), Some(again.line), message).into());
        }
    }
    let lost = tracks.iter().flatten().filter(|row| row.at.is_none()).count();
    Ok(Recorded { tracks: in_periods(tracks, sheet.has_dates()), lost, note })
}

fn cure(role: &str, heading: &str) -> Message {
    let (mapped, ignored) = (
        format!("give it as the heading of {role} in "),
        format!(", or list {} in ", quoted(heading)),
    );
    message![mapped, option("columns"), ignored, option("ignore")]
}

fn in_periods(tracks: Vec<Vec<Row>>, has_dates: bool) -> Vec<Vec<Point>> {
    let neighbours = tracks.iter().flat_map(|track| track.array_windows());
    let waits: Vec<f64> = neighbours.map(|[a, b]| b.time - a.time).collect();
    let mut differences = Differences::default();
    waits.iter().for_each(|&wait| differences.add(wait));
    let (spacing, usual) =
        (differences.spacing(None, has_dates), quantile(waits, 0.5).unwrap_or(1.0));
    let periods = |wait: f64| match spacing.is_regular {
        false if wait > LONG_WAIT * usual => wait / usual,
        _ => spacing.periods(wait).into(),
    };
    let located = |track: Vec<Row>| {
        let (mut period, mut last) = (0.0, None);
        let point = |row: Row| {
            period += last.replace(row.time).map_or(0.0, |last| periods(row.time - last));
            Some(Point { at: row.at?, period, weight: row.weight })
        };
        track.into_iter().filter_map(point).collect()
    };
    tracks.into_iter().map(located).collect()
}

/// The number that this `share` of the others lie below.
pub(super) fn quantile(mut numbers: Vec<f64>, share: f64) -> Option<f64> {
    let rank = (share * numbers.len().checked_sub(1)? as f64).round() as usize;
    Some(*numbers.select_nth_unstable_by(rank, f64::total_cmp).1)
}
