//! The demonstration table, followed episode by episode.
//!
//! Rows stream past, and each episode remembers only its last. They are held and sorted only if a
//! `step` column shows that they are out of order.

use std::collections::BTreeSet;

use irl_table::{Cell, Error, Labels, Sheet, Table, quoted};

use crate::{Columns, Definition, Vocabulary};

/// One row, which becomes a whole move once its successor is known.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub episode: u32,
    pub line: u32,
    /// The number of moves before this one in its episode.
    pub time: u32,
    pub state: u32,
    pub action: Option<u32>,
    pub next: Option<u32>,
    pub goal: Option<u32>,
    pub forced: bool,
    step: f64,
}

/// Takes each episode's moves in order. An error is a fault on the move's line.
pub(crate) trait Sink {
    fn take(&mut self, made: &Move) -> Result<(), String>;
}

/// Where each demonstration column is.
pub(crate) struct Layout {
    episode: usize,
    step: Option<usize>,
    pub state: usize,
    pub action: Option<usize>,
    pub next: Option<usize>,
    forced: Option<usize>,
    goal: Option<usize>,
}

pub(crate) fn open<'a>(
    table: &'a mut dyn Table,
    definition: &Definition,
) -> Result<(Sheet<'a>, Layout), Error> {
    let headings = definition.columns.headings();
    let [episode, step, state, action, next, forced, goal] = headings;
    let mut sheet = Sheet::open(table, &[episode, state, action])?;
    let cure = |standard| format!("Rename it, or set {standard} = \"its name\" under [columns]");
    let (episode, state) =
        (sheet.required(episode, cure("episode"))?, sheet.required(state, cure("state"))?);
    let action = match definition.has_actions() {
        true => {
            let cure = cure("action") + "; if there are no actions, set recorded_actions = false";
            Some(sheet.required(action, &cure)?)
        }
        false => None,
    };
    let mut optional = |heading, standard| match heading == standard {
        // A standard heading that [columns] gave another role does not also play its own.
        true if headings.iter().filter(|&&other| other == heading).count() > 1 => Ok(None),
        true => sheet.optional(heading),
        false => sheet.required(heading, cure(standard)).map(Some),
    };
    let (step, next) = (optional(step, "step")?, optional(next, "next_state")?);
    let (forced, goal) = (optional(forced, "forced")?, optional(goal, "goal")?);
    Ok((sheet, Layout { episode, step, state, action, next, forced, goal }))
}

/// What a walk found.
pub(crate) struct Walked<S> {
    pub sink: S,
    pub goals: BTreeSet<u32>,
    pub warnings: Vec<String>,
}

/// Passes every move to a sink, which is made afresh if the rows need a second pass.
pub(crate) fn walk<S: Sink>(
    table: &mut dyn Table,
    definition: &Definition,
    vocabulary: &Vocabulary,
    new_sink: impl Fn() -> S,
) -> Result<Walked<S>, Error> {
    let mut sorting = false;
    'passes: loop {
        let (mut sheet, layout) = open(table, definition)?;
        let mut chain = Chain { layout: &layout, vocabulary, last: Vec::new(), sink: new_sink() };
        let (mut episodes, mut held) = (Labels::default(), Vec::new());
        while sheet.next_row()? {
            match read_row(&mut sheet, &layout, vocabulary, &mut episodes) {
                Ok(row) if sorting => held.push(row),
                Ok(row) => match chain.push(row) {
                    Ok(()) => {}
                    // The fault may be an artefact of the order.
                    Err(_) if layout.step.is_some() => {
                        sorting = true;
                        continue 'passes;
                    }
                    Err((line, message)) => sheet.report(Some(line), message),
                },
                Err(message) => {
                    // The rows on either side of this one are not neighbours.
                    let episode = episodes.find_cell(sheet.cell(layout.episode));
                    if let Some(last) = episode.and_then(|at| chain.last.get_mut(at as usize)) {
                        *last = None;
                    }
                    sheet.report(Some(sheet.line()), message);
                }
            }
        }
        sheet.finish()?;
        if episodes.is_empty() {
            return Err(sheet.no_rows());
        }
        held.sort_unstable_by(|a: &Move, b| {
            a.episode.cmp(&b.episode).then(a.step.total_cmp(&b.step)).then(a.line.cmp(&b.line))
        });
        for row in held {
            if let Err((line, message)) = chain.push(row) {
                sheet.report(Some(line), message);
            }
            if sheet.is_full() {
                break;
            }
        }
        let Chain { last, mut sink, .. } = chain;
        // Where an episode was cut off after an action, the choice still counts.
        for cut_off in last.iter().flatten().filter(|row| row.action.is_some()) {
            if layout.next.is_none()
                && let Err(message) = sink.take(cut_off)
            {
                sheet.report(Some(cut_off.line), message);
            }
        }
        sheet.check()?;
        let goals = last.iter().flatten().filter_map(|row| row.goal).collect();
        return Ok(Walked { sink, goals, warnings: near_misses(&sheet, &layout) });
    }
}

#[inline(always)]
fn read_row(
    row: &mut Sheet,
    layout: &Layout,
    Vocabulary { states, actions, .. }: &Vocabulary,
    episodes: &mut Labels,
) -> Result<Move, String> {
    // Passing the cell through an `Option` would copy it just after it is stored, which stalls.
    let episode = match row.cell(layout.episode) {
        cell if cell.is_missing() => episodes.intern(Cell::Empty, "episode")?,
        cell => episodes.intern(cell, "episode")?,
    };
    let step = if let Some(column) = layout.step { row.number(column)? } else { 0.0 };
    let forced = match layout.forced.filter(|&column| !row.cell(column).is_missing()) {
        None => false,
        Some(column) => match row.number(column) {
            Ok(flag) if flag == 0.0 || flag == 1.0 => flag == 1.0,
            _ => return Err(format!("forced is {}; write 0 or 1", quoted(row.cell(column)))),
        },
    };

    Ok(Move {
        episode,
        line: row.line(),
        time: 0,
        state: row.label(layout.state, states, "state")?,
        action: row.label_or_none(layout.action, actions, "action")?,
        next: row.label_or_none(layout.next, states, "state")?,
        goal: row.label_or_none(layout.goal, states, "state")?,
        forced,
        step,
    })
}

/// Joins each row to the one before it in its episode.
struct Chain<'a, S> {
    layout: &'a Layout,
    vocabulary: &'a Vocabulary,
    last: Vec<Option<Move>>,
    sink: S,
}

impl<S: Sink> Chain<'_, S> {
    #[inline(always)]
    fn push(&mut self, mut row: Move) -> Result<(), (u32, String)> {
        let episode = row.episode as usize;
        if episode >= self.last.len() {
            self.last.resize(episode + 1, None);
        }
        row.time = self.last[episode].map_or(0, |before| before.time + 1);
        let before = self.last[episode].replace(row);
        if let Some(before) = before {
            self.check_neighbours(before, row).map_err(|message| (row.line, message))?;
        }
        let made = match before {
            _ if self.layout.next.is_some() => row,
            Some(before) => Move { next: Some(row.state), ..before },
            None => return Ok(()),
        };
        match (made.action, made.next) {
            (None, None) => Ok(()),
            (None, Some(_)) if self.layout.action.is_some() => Err("the action is empty, but the \
                episode goes on; fill it in, or start a new episode on the next row"
                .into()),
            _ => self.sink.take(&made),
        }
        .map_err(|message| (made.line, message))
    }

    #[inline(always)]
    fn check_neighbours(&self, before: Move, row: Move) -> Result<(), String> {
        let Move { step, line, .. } = before;
        if self.layout.step.is_some() && row.step <= step {
            return Err(format!(
                "this episode already has step {step} on line {line}; remove one row, or give each \
                 episode its own label"
            ));
        }
        if row.goal != before.goal {
            let name =
                |goal: Option<u32>| goal.map_or("empty".into(), |at| self.vocabulary.state(at));
            let (now, then) = (name(row.goal), name(before.goal));
            return Err(format!(
                "the goal is {now}, but {then} on line {line}; give all rows of an episode one goal"
            ));
        }
        Ok(())
    }
}

/// Ignored columns that look like a slip for one that would change the result.
fn near_misses(sheet: &Sheet, layout: &Layout) -> Vec<String> {
    let [_, step, _, _, next, forced, goal] = Columns::STANDARD;
    let optional =
        [(step, layout.step), (next, layout.next), (forced, layout.forced), (goal, layout.goal)];
    let mut warnings = Vec::new();
    for (standard, _) in optional.into_iter().filter(|(_, column)| column.is_none()) {
        for (_, heading) in sheet.unclaimed() {
            if strsim::osa_distance(&heading.to_lowercase(), standard) == 1 {
                let (name, heading) = (sheet.name(), quoted(heading));
                warnings
                    .push(format!("{name}: column {heading} is ignored; did you mean {standard}?"));
            }
        }
    }
    warnings
}
