//! The columns of a demonstration table, and each of its rows as indices.

use std::cell::RefCell;

use irl_table::{Error, Labels, Message, Sheet, Table, printable, quoted, same_heading};

use crate::{
    Definition, NONE, Vocabulary,
    columns::DEMONSTRATIONS,
    panel::{Combinations, StateColumns},
};

/// An `Option<u32>` in half the room, since there may be millions of rows to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Optional(u32);

impl Optional {
    #[inline(always)]
    pub fn new(index: Option<u32>) -> Self {
        Self(index.unwrap_or(NONE))
    }

    #[inline(always)]
    pub fn get(self) -> Option<u32> {
        self.is_some().then_some(self.0)
    }

    #[inline(always)]
    pub fn is_some(self) -> bool {
        self.0 != NONE
    }
}

/// One row, which becomes a whole move once its period and its successor are known.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub episode: u32,
    pub line: u32,
    /// Counted from 0, gaps included.
    pub period: u32,
    /// `NONE` in a row that only marks a gap.
    pub state: u32,
    pub action: Optional,
    pub next: Optional,
    pub goal: Optional,
    pub forced: bool,
    pub step: f64,
    /// NaN if its cell is empty, which matters only if the row is a choice.
    pub weight: f64,
}

/// Where each demonstration column is.
pub(crate) struct Layout {
    pub episode: Option<usize>,
    pub step: Option<usize>,
    pub state: usize,
    /// In a panel, all the columns of the state. `state` and `next` are then the first of those.
    pub variables: Option<StateColumns>,
    pub action: Option<usize>,
    pub next: Option<usize>,
    pub weight: Option<usize>,
    forced: Option<usize>,
    goal: Option<usize>,
}

/// What it takes to read demonstrations.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    pub definition: &'a Definition,
    /// Whether the user's heading for `next_state` is explained by the transitions having it.
    pub shares_next: bool,
    /// In a panel, what numbers the states.
    pub combinations: Option<&'a RefCell<Combinations>>,
}

impl<'a> Reading<'a> {
    pub fn of_labels(definition: &'a Definition, shares_next: bool) -> Self {
        Self { definition, shares_next, combinations: None }
    }

    pub fn of_panel(definition: &'a Definition, combinations: &'a RefCell<Combinations>) -> Self {
        Self { definition, shares_next: false, combinations: Some(combinations) }
    }
}

impl Reading<'_> {
    pub fn open<'a>(self, table: &'a mut dyn Table) -> Result<(Sheet<'a>, Layout), Error> {
        let (definition, is_panel) = (self.definition, self.combinations.is_some());
        self.combinations.inspect(|states| states.borrow_mut().begin());
        let names = if is_panel { definition.variable_names() } else { Vec::new() };
        let (mut sheet, columns) =
            (definition.open_with(table, DEMONSTRATIONS, &names)?, &definition.columns);
        let variables = is_panel.then(|| StateColumns::find(&mut sheet, definition)).transpose()?;
        for covariate in definition.variables.keys().filter(|_| !is_panel) {
            sheet.optional(covariate)?;
        }
        let rename = |role| format!("Rename it, or set {role} = \"its name\" under [columns]");
        let heading = |sheet: &Sheet, role| {
            let is_variable = role != "step" && names.iter().any(|name| same_heading(name, role));
            let is_standard =
                role != "weight" && !is_variable && !columns.is_taken(role) && sheet.has(role);
            match columns.own(role) {
                Some(own) if sheet.has(own) => Some(own),
                _ if is_standard => Some(role),
                own => own.filter(|_| !(role == "next_state" && self.shares_next)),
            }
        };
        let optional = |sheet: &mut Sheet, role| {
            heading(sheet, role).map(|heading| sheet.required(heading, rename(role))).transpose()
        };
        let required = |sheet: &mut Sheet, role, further: &str| {
            sheet.required(heading(sheet, role).unwrap_or(role), rename(role) + further)
        };
        let no_actions = "; if there are no actions, set recorded_actions = false";
        let layout = Layout {
            episode: optional(&mut sheet, "episode")?,
            state: match &variables {
                Some(variables) => variables.now[0],
                None => required(&mut sheet, "state", "")?,
            },
            action: (self.definition.has_actions())
                .then(|| required(&mut sheet, "action", no_actions))
                .transpose()?,
            step: optional(&mut sheet, "step")?,
            next: match &variables {
                Some(variables) => variables.next.as_ref().map(|next| next[0]),
                None => optional(&mut sheet, "next_state")?,
            },
            forced: optional(&mut sheet, "forced")?,
            goal: if is_panel { None } else { optional(&mut sheet, "goal")? },
            weight: optional(&mut sheet, "weight")?,
            variables,
        };
        if layout.episode.is_none() && layout.step.is_none() {
            // Nothing else would be left of a row without a state.
            sheet.keep_blank_rows();
        }
        Ok((sheet, layout))
    }
}

/// How to settle the doubt about a column.
pub(crate) fn cure(role: &str, heading: &str) -> Message {
    let heading = quoted(heading);
    format!("if so, set {role} = {heading} under [columns], and if not, set ignore = [{heading}]")
        .into()
}

impl Layout {
    /// The current row, unless it has neither a state nor a step.
    #[inline(always)]
    pub fn read(
        &self,
        row: &mut Sheet,
        Vocabulary { states, actions, .. }: &Vocabulary,
        episodes: &mut Labels,
        combinations: Option<&RefCell<Combinations>>,
    ) -> Result<Option<Move>, String> {
        let episode = match self.episode {
            Some(column) => row.new_label(column, episodes, "episode")?,
            None => 0,
        };
        let (state, next) = match self.variables.as_ref().zip(combinations) {
            Some((columns, combinations)) => columns.read(row, &mut combinations.borrow_mut())?,
            None => (
                row.label_or_none(Some(self.state), states, "state")?.unwrap_or(NONE),
                row.label_or_none(self.next, states, "state")?,
            ),
        };
        let step = match self.step {
            Some(column) if state == NONE && row.cell(column).is_missing() => return Ok(None),
            Some(column) => row.time(column)?,
            None => 0.0,
        };
        let forced = match self.forced.filter(|&column| !row.cell(column).is_missing()) {
            None => false,
            Some(column) => match row.weight(column) {
                Ok(flag) if flag == 0.0 || flag == 1.0 => flag == 1.0,
                _ => return Err(format!("forced is {}; write 0 or 1", quoted(row.cell(column)))),
            },
        };
        let weight = match self.weight {
            Some(column) if row.cell(column).is_missing() => f64::NAN,
            Some(column) => row.weight(column)?,
            None => 1.0,
        };
        Ok(Some(Move {
            episode,
            line: row.line(),
            period: 0,
            state,
            action: Optional::new(row.label_or_none(self.action, actions, "action")?),
            next: Optional::new(next),
            goal: Optional::new(row.label_or_none(self.goal, states, "state")?),
            forced,
            step,
            weight,
        }))
    }

    /// Ignored columns that look like a slip for one that would change the result.
    pub fn near_misses(&self, sheet: &Sheet) -> Vec<String> {
        let optional = [
            ("episode", self.episode),
            ("step", self.step),
            ("next_state", self.next),
            ("forced", self.forced),
            ("goal", self.goal),
        ];
        let mut warnings = Vec::new();
        let is_possible = |role| self.variables.is_none() || !matches!(role, "next_state" | "goal");
        for (standard, _) in
            optional.into_iter().filter(|&(role, at)| at.is_none() && is_possible(role))
        {
            for (_, heading) in sheet.unclaimed() {
                let plain = heading.to_lowercase();
                let is_id = plain == "id" || plain.ends_with("_id") || plain.contains("episode");
                let is_episode = standard == "episode" && is_id && self.next.is_none();
                if is_episode || strsim::osa_distance(&plain, standard) == 1 {
                    let (name, heading) = (printable(sheet.name()), quoted(heading));
                    warnings.push(format!(
                        "{name}: column {heading} is ignored; did you mean {standard}? Name it \
                         under [columns], or list it in `ignore`"
                    ));
                }
            }
        }
        warnings
    }
}
