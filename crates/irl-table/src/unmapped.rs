//! The columns of a log that have no role. Most are harmless, but ignoring a count, a flag on the
//! chosen option or a clock that runs backwards would give a wrong answer without a sign.

use crate::{
    Cell, Error, Message, Sheet, listed, message, quoted, same_heading, sheet::flag, time,
};

const COUNTS: [&str; 14] = [
    "weight",
    "weights",
    "wt",
    "wgt",
    "fweight",
    "pweight",
    "count",
    "counts",
    "freq",
    "_freq",
    "frequency",
    "n_obs",
    "nobs",
    "occurrences",
];
/// These mean a count only in a table that has neither episodes nor steps.
const TOTALS: [&str; 9] = ["n", "num", "number", "size", "len", "total", "trips", "flow", "share"];
const FLAGS: [&str; 10] = [
    "chosen",
    "is_chosen",
    "choice",
    "choose",
    "chose",
    "selected",
    "is_selected",
    "picked",
    "taken",
    "chosen_flag",
];
/// So many rows settle what a column is, and the rest are read at full speed.
const EVIDENCE: usize = 4096;

/// Whether a heading says that its column counts rows.
pub fn is_count(heading: &str) -> bool {
    is_among(heading, &COUNTS)
}

fn is_among(heading: &str, names: &[&str]) -> bool {
    names.iter().any(|name| same_heading(heading, name))
}

/// Which columns a log has.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each field is the standard heading")]
pub struct Known {
    pub episode: bool,
    pub step: bool,
}

/// Tells the user how to give a role (the first argument) to a heading, or to ignore it.
pub type Cure = fn(&str, &str) -> Message;

/// Watches the columns that were not asked for.
pub struct Unmapped {
    /// The columns named like a flag that have held only 0 and 1, and which of those.
    flags: Vec<(usize, [bool; 2])>,
    clocks: Vec<Clock>,
    /// The columns that have held only whole numbers: the last, and whether they rose and fell.
    wholes: Vec<(usize, f64, [bool; 2])>,
    /// The rows that followed another of their episode.
    followers: usize,
    rows: usize,
    is_watching: bool,
    cure: Cure,
}

/// A column that has not yet risen within an episode, under one way to read it.
struct Clock {
    column: usize,
    date_format: Option<&'static str>,
    /// The latest value in each episode.
    latest: Vec<f64>,
    falls: usize,
    ties: usize,
    is_flag: bool,
}

impl Unmapped {
    /// Starts once all other columns are claimed, and refuses one that is named like a count.
    pub fn new(sheet: &Sheet, known: Known, cure: Cure) -> Result<Self, Error> {
        let is_bare = !known.episode && !known.step;
        let counts = |heading| is_count(heading) || (is_bare && is_among(heading, &TOTALS));
        if let Some((_, heading)) = sheet.unclaimed().find(|&(_, heading)| counts(heading)) {
            let doubt = format!("column {} may say how many times a row counts; ", quoted(heading));
            return Err(sheet.bad_header(message![doubt, cure("weight", heading)]));
        }
        let flags = sheet.unclaimed().filter(|(_, heading)| is_among(heading, &FLAGS));
        let formats =
            [None, Some("%d/%m/%Y"), Some("%m/%d/%Y"), Some("%d/%m/%y"), Some("%m/%d/%y")];
        let clocks = sheet.unclaimed().filter(|_| !known.step).flat_map(|(column, _)| {
            formats.map(|date_format| Clock {
                column,
                date_format,
                latest: Vec::new(),
                falls: 0,
                ties: 0,
                is_flag: true,
            })
        });
        Ok(Self {
            flags: flags.map(|(column, _)| (column, [false; 2])).collect(),
            clocks: clocks.collect(),
            wholes: sheet.unclaimed().map(|(column, _)| (column, f64::NAN, [false; 2])).collect(),
            followers: 0,
            rows: 0,
            is_watching: true,
            cure,
        })
    }

    /// For rows whose order means nothing.
    pub fn without_order(self) -> Self {
        Self { clocks: Vec::new(), ..self }
    }

    /// Looks at the current row. Episodes are numbered densely from zero.
    #[inline(always)]
    pub fn see(&mut self, sheet: &Sheet, episode: usize) {
        if self.is_watching {
            self.watch(sheet, episode);
        }
    }

    fn watch(&mut self, sheet: &Sheet, episode: usize) {
        self.flags.retain_mut(|(column, seen)| match sheet.cell(*column) {
            cell if cell.is_missing() => true,
            cell => flag(cell).map(|flag| seen[usize::from(flag)] = true).is_some(),
        });
        self.rows += 1;
        self.wholes.retain_mut(|(column, last, moves)| match sheet.cell(*column) {
            Cell::Number(number) if number >= 0.0 && number.fract() == 0.0 => {
                // Between 0 and 1, it may be a flag.
                moves[0] |= number > last.max(1.0) && !last.is_nan();
                moves[1] |= number < *last;
                *last = number;
                true
            }
            _ => false,
        });
        if self.followers < EVIDENCE {
            self.clocks.retain_mut(|clock| clock.keeps_falling(sheet.cell(clock.column), episode));
            // A column that has stayed empty is no clock.
            self.clocks.retain(|clock| self.rows < EVIDENCE || !clock.latest.is_empty());
            let compared = self.clocks.iter().map(|clock| clock.falls + clock.ties);
            self.followers = compared.max().unwrap_or(EVIDENCE);
        }
        self.is_watching =
            self.followers < EVIDENCE || self.rows < EVIDENCE || !self.flags.is_empty();
    }

    /// For a table that lists each case once, as a table of counts does: refuses a column that could
    /// hold those counts, whatever its name.
    pub fn check_no_counts(&self, sheet: &Sheet) -> Result<(), Error> {
        let Some(&(column, ..)) = self.wholes.iter().find(|whole| whole.2 == [true; 2]) else {
            return Ok(());
        };
        let heading = sheet.heading(column);
        let doubt = format!("no row is repeated, so column {} may count them; ", quoted(heading));
        Err(sheet.bad_header(message![doubt, (self.cure)("weight", heading)]))
    }

    /// Refuses a flag or a falling clock among the rows seen. Otherwise gives the note that names
    /// the ignored columns, if there are any.
    pub fn finish(&self, sheet: &Sheet) -> Result<Option<String>, Error> {
        let refuse = |column, role, doubt| {
            let heading = sheet.heading(column);
            let doubt = format!("column {} {doubt}; ", quoted(heading));
            Err(sheet.bad_header(message![doubt, (self.cure)(role, heading)]))
        };
        if let Some(&(column, _)) = self.flags.iter().find(|(_, seen)| *seen == [true; 2]) {
            return refuse(column, "weight", "may mark the chosen one among the options listed");
        }
        match self.clocks.iter().find(|clock| clock.runs_backwards()) {
            Some(clock) => refuse(
                clock.column,
                "step",
                "falls through every episode, as the time does in a log that starts with the newest",
            ),
            None => Ok(sheet.unclaimed().next().map(|_| {
                let headings = listed(sheet.unclaimed().map(|(_, heading)| heading));
                format!("{}: these columns are ignored: {headings}", crate::printable(sheet.name()))
            })),
        }
    }
}

impl Clock {
    /// Rows may share a time, but a flag that drops at the end of an episode is no clock.
    fn runs_backwards(&self) -> bool {
        self.falls > 1 && self.ties <= if self.is_flag { 0 } else { 3 * self.falls }
    }

    fn keeps_falling(&mut self, cell: Cell, episode: usize) -> bool {
        let value = match (cell, self.date_format) {
            _ if cell.is_missing() => return true,
            (Cell::Number(number), None) => Some(number),
            (Cell::Text(text), None) => (text.replace(',', ".").parse().ok())
                .or_else(|| time::read_date(text))
                .or_else(|| time::read_duration(text)),
            (Cell::Text(text), Some(format)) => time::in_format(text, format),
            _ => None,
        };
        let Some(value) = value else { return false };
        if episode >= self.latest.len() {
            self.latest.resize(episode + 1, f64::NAN);
        }
        let before = std::mem::replace(&mut self.latest[episode], value);
        self.falls += usize::from(value < before);
        self.is_flag &= value == 0.0 || value == 1.0;
        self.ties += usize::from(value == before);
        before.is_nan() || value <= before
    }
}
