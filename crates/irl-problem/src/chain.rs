//! Rows in order, joined into moves. Each episode remembers only its last row.

use std::collections::BTreeSet;

use irl_table::Differences;

use crate::{
    NONE, Vocabulary,
    clock::{Clock, Entries},
    layout::{Layout, Move, Optional},
    shape::Shape,
};

/// Takes each episode's moves in order. An error is a fault on the move's line.
pub(crate) trait Sink {
    fn take(&mut self, made: &Move) -> Result<(), String>;

    /// Hears of a move that does not count.
    fn pass_over(&mut self, _made: &Move) {}

    /// Whether it keeps episodes, and so has a use for their covariates.
    fn keeps_episodes(&self) -> bool {
        false
    }
}

/// A line, and what is wrong there.
type Slip = (u32, String);

/// What the rows showed, besides their moves.
#[derive(Default)]
pub(crate) struct Seen {
    pub goals: BTreeSet<u32>,
    pub differences: Differences,
    pub entries: Entries,
    pub rows_without_state: usize,
}

pub(crate) struct Chain<'a, S> {
    layout: &'a Layout,
    vocabulary: &'a Vocabulary,
    shape: Shape,
    clock: Clock,
    are_separate: bool,
    last: Vec<Option<Move>>,
    /// The rows so far that were each an episode.
    lone_rows: u32,
    pub seen: Seen,
    pub sink: S,
}

/// Whether no row follows another.
pub(crate) fn are_separate(layout: &Layout, shape: Shape) -> bool {
    shape == Shape::Tallies || (layout.episode.is_none() && layout.next.is_some())
}

impl<'a, S: Sink> Chain<'a, S> {
    pub fn new(
        layout: &'a Layout,
        vocabulary: &'a Vocabulary,
        shape: Shape,
        clock: Clock,
        sink: S,
    ) -> Self {
        let (are_separate, seen) = (are_separate(layout, shape), Seen::default());
        let (last, lone_rows) = (Vec::new(), 0);
        Self { layout, vocabulary, shape, clock, are_separate, last, lone_rows, seen, sink }
    }

    #[inline(always)]
    pub fn push(&mut self, mut row: Move) -> Result<(), Slip> {
        if self.shape == Shape::Options && row.weight == 0.0 && row.action.is_some() {
            return Ok(());
        }
        if self.are_separate {
            return self.push_separate(row);
        }
        let episode = row.episode as usize;
        if episode >= self.last.len() {
            self.last.resize(episode + 1, None);
        }
        let Some(before) = self.last[episode] else {
            let entered = self.enter(&mut row);
            self.last[episode] = Some(row);
            return entered.and_then(|()| self.take_if_whole(&row));
        };
        let periods = self.periods_between(&before, &row);
        row.period = before.period.saturating_add(*periods.as_ref().unwrap_or(&1));
        if row.state == NONE {
            self.seen.rows_without_state += 1;
            row.goal = before.goal;
        }
        let joined = match periods {
            Ok(periods) => self.join(&before, &row, periods),
            Err(message) => Err((row.line, message)),
        };
        // Last, since a copy straight after the row's fields are stored would stall.
        self.last[episode] = Some(row);
        joined
    }

    #[inline(always)]
    fn join(&mut self, before: &Move, row: &Move, periods: u32) -> Result<(), Slip> {
        if row.goal != before.goal && (before.state != NONE || before.goal.is_some()) {
            return Err((row.line, self.two_goals(before, row)));
        }
        if self.layout.next.is_some() {
            return self.take(row);
        }
        let next = Optional::new((periods == 1).then_some(row.state));
        self.take(&Move { next, ..*before }).map_err(|slip| self.with_hint(slip, before, row))
    }

    fn push_separate(&mut self, mut row: Move) -> Result<(), Slip> {
        if row.state == NONE {
            self.seen.rows_without_state += 1;
            return Ok(());
        }
        if self.layout.episode.is_none() {
            row.episode = self.lone_rows;
            self.lone_rows += 1;
        }
        self.seen.goals.extend(row.goal.get());
        self.enter(&mut row)?;
        self.take(&row)
    }

    /// Gives its period to a row that follows no other.
    fn enter(&mut self, row: &mut Move) -> Result<(), Slip> {
        self.seen.entries.add(row);
        row.period = self.clock.first_period(row.step).map_err(|message| (row.line, message))?;
        Ok(())
    }

    fn take_if_whole(&mut self, row: &Move) -> Result<(), Slip> {
        if self.layout.next.is_some() { self.take(row) } else { Ok(()) }
    }

    #[inline(always)]
    fn periods_between(&mut self, before: &Move, row: &Move) -> Result<u32, String> {
        let difference = row.step - before.step;
        if self.layout.step.is_none() {
            Ok(1)
        } else if difference > 0.0 {
            self.seen.differences.add(difference);
            Ok(self.clock.spacing.periods(difference))
        } else if difference == 0.0 && row.state == NONE && before.state == NONE {
            Ok(0)
        } else {
            let cure = match self.layout.episode {
                _ if row.state == before.state && row.action != before.action => {
                    "if these are the options, set weight under [columns] to the flag on the chosen"
                }
                Some(_) => "give each episode its own label",
                None => "set episode = \"its name\" under [columns]",
            };
            let line = before.line;
            Err(format!(
                "this episode already has this step on line {line}; remove one row, or {cure}"
            ))
        }
    }

    #[inline(always)]
    fn take(&mut self, made: &Move) -> Result<(), Slip> {
        match (made.action.get(), made.next.get()) {
            _ if made.state == NONE => Ok(()),
            _ if made.weight == 0.0 => {
                self.sink.pass_over(made);
                Ok(())
            }
            (None, None) => Ok(()),
            (None, Some(_)) if self.layout.action.is_some() => Err("the action is empty, but the \
                episode goes on; fill it in, or leave the state empty too for a gap"
                .into()),
            _ if made.weight.is_nan() => Err("the weight is empty; give it a number, or 0".into()),
            _ => self.sink.take(made),
        }
        .map_err(|message| (made.line, message))
    }

    fn two_goals(&self, before: &Move, row: &Move) -> String {
        let name =
            |goal: Optional| goal.get().map_or("empty".into(), |at| self.vocabulary.state(at));
        let (now, then, line) = (name(row.goal), name(before.goal), before.line);
        format!(
            "the goal is {now}, but {then} on line {line}; give all rows of an episode one goal"
        )
    }

    /// Adds why two rows may have been taken for neighbours when they are not.
    #[cold]
    fn with_hint(&self, (line, message): Slip, before: &Move, row: &Move) -> Slip {
        let spacing = self.clock.spacing;
        let hint = if self.layout.episode.is_none() {
            ". If the rows are several episodes, set episode = \"its name\" under [columns]"
        } else if !spacing.is_regular && row.step - before.step >= 2.0 * spacing.period {
            ". If periods are missing after this row, set gaps = \"missing\""
        } else {
            ""
        };
        (line, message + hint)
    }

    /// Parts the rows on either side of one that could not be read.
    pub fn interrupt(&mut self, episode: u32) {
        if let Some(Some(last)) = self.last.get_mut(episode as usize) {
            last.state = NONE;
        }
    }

    /// Ends every episode. Where one was cut off after an action, the choice still counts.
    pub fn end(&mut self, mut report: impl FnMut(Slip)) {
        for last in std::mem::take(&mut self.last).into_iter().flatten() {
            self.seen.goals.extend(last.goal.get());
            if self.layout.next.is_none() {
                self.take(&last).unwrap_or_else(&mut report);
            }
        }
    }
}
