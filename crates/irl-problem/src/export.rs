//! A problem as tables again, to be written or sent to another process.

use irl_table::{Column, Error, Frame};
use mdp_core::{Demonstrations, Dynamics, Step};

use crate::{Definition, NONE, Problem, Tables, structure::Structure};

impl Problem {
    /// A definition and tables from which [`Problem::new`] makes this problem again, but for its
    /// backdrop. Any demonstrations must have been kept as episodes.
    pub fn to_tables(&self) -> Result<(Definition, Tables), Error> {
        let episodes = |name, steps: Option<&Demonstrations>| {
            steps.map(|steps| self.demonstration_table(name, steps)).transpose()
        };
        let tables = Tables {
            transitions: Some(self.transition_table()),
            features: self.feature_table(),
            demonstrations: episodes("demonstrations", self.demonstrations())?,
            held_out: episodes("held-out", self.held_out())?,
            positions: self.position_table(),
            order: self.structure.vocabulary.clone(),
        };
        // A goal may be named only by an episode without a step, which the tables leave out.
        let mut unnamed = self.goals.clone();
        for step in self.demonstrations().iter().flat_map(|steps| steps.steps()) {
            step.goal.map(|goal| unnamed.remove(&goal));
        }
        let goals = unnamed.iter().map(|&goal| self.state_label(goal as usize).into()).collect();
        Ok((Definition { goals, ..self.definition.clone() }, tables))
    }

    /// The labels of some states, as a column. `None` is an empty cell.
    pub fn state_column(&self, states: impl IntoIterator<Item = Option<usize>>) -> Column {
        let code = |state: Option<usize>| state.map_or(NONE, |at| self.place_of(at) as u32);
        Column::Coded(self.states().clone(), gathered(states.into_iter().map(code)))
    }

    /// The actions of some pairs, as a column. `None` and an exit are empty cells.
    pub fn action_column(&self, pairs: impl IntoIterator<Item = Option<usize>>) -> Column {
        let code = |pair: Option<usize>| {
            pair.and_then(|at| self.action_of(at)).map_or(NONE, |at| at as u32)
        };
        Column::Coded(self.actions().clone(), gathered(pairs.into_iter().map(code)))
    }

    fn transition_table(&self) -> Frame {
        let Structure { vocabulary, mdp, dynamics, outcome_labels, .. } = &*self.structure;
        let pairs = (0..mdp.pairs()).flat_map(|pair| mdp.entries_of(pair).map(move |_| pair));
        let successors = (0..mdp.pairs()).flat_map(|pair| mdp.successors_of(pair));
        let table = Frame::new("transitions")
            .with("state", self.state_column(pairs.clone().map(|pair| Some(mdp.state_of(pair)))))
            .with("action", self.action_column(pairs.clone().map(Some)))
            .with("next_state", self.state_column(successors.map(|&next| Some(next as usize))));
        match dynamics {
            Dynamics::Known(known) => table.with("probability", Column::Numbers(known.to_vec())),
            Dynamics::Learned(_) if outcome_labels.is_empty() => table,
            Dynamics::Learned(models) => {
                let of_entry = pairs.filter_map(|pair| Some(models.model_of(pair)? as u32));
                let outcomes = (0..mdp.pairs()).flat_map(|pair| models.outcomes_of_pair(pair));
                let outcomes = outcomes.map(|outcome| outcome_labels[outcome]).collect();
                table
                    .with("model", Column::Coded(vocabulary.models.clone(), of_entry.collect()))
                    .with("outcome", Column::Coded(vocabulary.outcomes.clone(), outcomes))
            }
        }
    }

    fn feature_table(&self) -> Option<Frame> {
        let (values, pairs) = (self.features.table()?, self.pair_of_each_row());
        let states = pairs.iter().map(|&pair| Some(self.mdp().state_of(pair)));
        let mut table = Frame::new("features").with("state", self.state_column(states));
        if self.features_by_action {
            table = table.with("action", self.action_column(pairs.iter().copied().map(Some)));
        }
        for (feature, name) in self.feature_names.iter().enumerate() {
            let column = values.iter().copied().skip(feature).step_by(self.feature_names.len());
            table = table.with(name, Column::Numbers(column.collect()));
        }
        Some(table)
    }

    fn position_table(&self) -> Option<Frame> {
        let placed =
            self.positions()?.iter().enumerate().filter_map(|(state, at)| Some((state, (*at)?)));
        let axis = |axis: usize| Column::Numbers(placed.clone().map(|(_, at)| at[axis]).collect());
        let states = self.state_column(placed.clone().map(|(state, _)| Some(state)));
        Some(Frame::new("positions").with("state", states).with("x", axis(0)).with("y", axis(1)))
    }

    fn demonstration_table(&self, name: &str, steps: &Demonstrations) -> Result<Frame, Error> {
        let counted =
            || Error::input("the demonstrations were only counted; read them as episodes");
        let episode = |ids: &[u32]| ids.iter().map(|&id| steps.steps()[id as usize]).collect();
        let episodes: Vec<Vec<Step>> = steps.episodes().ok_or_else(counted)?.map(episode).collect();
        Ok(self.episode_table(name, &episodes))
    }

    /// Episodes under this problem's own headings, so that it can read them back.
    pub fn episode_table(&self, name: &str, episodes: &[Vec<Step>]) -> Frame {
        let chained = episodes
            .iter()
            .flat_map(|steps| steps.array_windows())
            .all(|[a, b]| a.next == Some(b.state));
        let own = &self.definition.columns;
        let with_next = !chained || own.next_state.is_some();
        // Without a next_state column, a last row without an action shows where an episode ended.
        let arrival = |last: &Step| {
            let state = last.next.filter(|_| !with_next)?;
            Some(Step { state, pair: None, next: None, forced: false, ..*last })
        };
        let rows = episodes.iter().enumerate().flat_map(|(episode, steps)| {
            let steps = steps.iter().copied().chain(steps.last().and_then(arrival));
            steps.enumerate().map(move |(time, step)| (episode as u32, time as u32, step))
        });
        let field = |get: fn(&Step) -> Option<u32>| {
            rows.clone().map(move |(_, _, step)| get(&step).map(|index| index as usize))
        };
        let any = |test: fn(&Step) -> bool| episodes.iter().flatten().any(test);

        let headings @ [episode, time, state, action, next, forced, goal] = own.headings();
        let mut table = Frame::new(name)
            .with(episode, Column::Indices(gathered(rows.clone().map(|row| row.0))));
        if headings.iter().filter(|&&heading| heading == time).count() == 1 {
            table = table.with(time, Column::Indices(gathered(rows.clone().map(|row| row.1))));
        }
        table = table.with(state, self.state_column(field(|step| Some(step.state))));
        if any(|step| step.pair.is_some()) {
            table = table.with(action, self.action_column(field(|step| step.pair)));
        }
        if with_next {
            table = table.with(next, self.state_column(field(|step| step.next)));
        }
        if own.forced.is_some() || any(|step| step.forced) {
            let flags = rows.clone().map(|(_, _, step)| step.forced.into()).collect();
            table = table.with(forced, Column::Indices(flags));
        }
        if own.goal.is_some() || any(|step| step.goal.is_some()) {
            table = table.with(goal, self.state_column(field(|step| step.goal)));
        }
        table
    }
}

/// `collect`, but through `for_each`, which runs nested iterators as plain loops.
fn gathered(codes: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut all = Vec::new();
    codes.for_each(|code| all.push(code));
    all
}
