//! All that makes a panel's problem but its rows. A model keeps it, and so applies to raw values.

use std::sync::Arc;

use irl_table::{Error, Frame, Table, limits, quoted};

use super::{Measure, Panel, Scale, Starts, build, settled::Settled};
use crate::{Chance, Definition, Keep, Problem, Tables, Variable, columns::DEMONSTRATIONS};

/// A problem's variables and formulas, with what its demonstrations settled about them.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    /// The definition, which lists every action.
    pub definition: Definition,
    /// The bins and the increments of each variable in turn.
    pub measures: Vec<Measure>,
    /// The tables that formulas and chances read.
    pub lookups: Arc<Lookups>,
    /// The states that were shown, from which the others are reached.
    pub starts: Starts,
}

/// A panel's tables, other than episodes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lookups {
    /// The features.
    pub features: Option<Frame>,
    /// Known chances, by variable.
    pub chances: Vec<(String, Frame)>,
}

impl Description {
    /// Whether its parts agree, as those read from a damaged file may not.
    pub fn is_whole(&self) -> bool {
        let width = self.definition.variables.len();
        let is_usable = |measure: &Measure| match &measure.scale {
            Scale::Bins { edges, .. } => edges.len() > 1 && edges.is_sorted(),
            Scale::Steps { step, count, .. } => *step > 0.0 && (1..=limits::STEPS).contains(count),
            Scale::Numbers(_) | Scale::Labels(_) => true,
        };
        let is_known = |(measure, &value): (&Measure, &f64)| {
            value.is_finite()
                && measure.scale.labels().is_none_or(|labels| (value as usize) < labels.len())
        };
        self.measures.len() == width
            && self.measures.iter().all(is_usable)
            && self.starts.values.len() == width * self.starts.periods.len()
            && self.measures.iter().cycle().zip(&self.starts.values).all(is_known)
    }

    /// A variable, by name.
    pub fn variable(&self, name: &str) -> Option<(&Variable, &Measure)> {
        let (index, _, variable) = self.definition.variables.get_full(name)?;
        Some((variable, &self.measures[index]))
    }

    pub(super) fn scales(&self) -> impl Iterator<Item = (&str, &Scale)> + Clone {
        self.definition
            .variables
            .keys()
            .map(String::as_str)
            .zip(self.measures.iter().map(|own| &own.scale))
    }

    fn tables(&self) -> Tables {
        let Lookups { features, chances } = (*self.lookups).clone();
        Tables { features, chances, ..Tables::default() }
    }

    /// The problem that was described, without demonstrations. It has the states that `starts`
    /// lead to, or else those that it had.
    pub fn problem(self: &Arc<Self>, starts: Option<Starts>) -> Result<Problem, Error> {
        let fitted = starts
            .map_or_else(|| self.clone(), |starts| Arc::new(Self { starts, ..(**self).clone() }));
        build(self.definition.clone(), self.tables().borrowed(), Keep::Counts, Some(&fitted))
    }

    /// The state in each row of a table that has a column for each variable and, under a horizon,
    /// for the `period`.
    pub fn read_states(&self, table: &mut dyn Table) -> Result<Starts, Error> {
        let names = Vec::from_iter(self.scales().map(|(name, _)| name));
        let plain = Definition::new(self.definition.discount);
        let mut sheet = plain.open_with(table, DEMONSTRATIONS, &names)?;
        sheet.keep_blank_rows();
        let columns =
            names.iter().map(|name| sheet.required(name, "Give a value for each variable"));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let cure = "Under a horizon the choice depends on the period, counted from 0";
        let clock = self
            .definition
            .horizon
            .map(|horizon| Ok::<_, Error>((horizon, sheet.required("period", cure)?)));
        let (clock, mut states) = (clock.transpose()?, Starts::default());
        // A step that is new lengthens the scale, and is not the nearest old one.
        let as_it_is = Scale::Numbers(Vec::new());
        let mut recent = vec![Settled::default(); columns.len()];
        sheet.each_row(|row| {
            let mut period = 0.0;
            if let Some((horizon, column)) = clock {
                period = row.number(column)?;
                if period.fract() != 0.0 || !(0.0..horizon as f64).contains(&period) {
                    return Err(format!(
                        "the period is {period}; give a whole number from 0 to {}",
                        horizon - 1
                    ));
                }
            }
            let value = |(((name, scale), &column), recent): (((&str, &Scale), &usize), _)| {
                let scale = if matches!(scale, Scale::Steps { .. }) { &as_it_is } else { scale };
                scale
                    .read(row, column, recent)?
                    .ok_or_else(|| format!("{} is missing; give it a value", quoted(name)))
            };
            states.push(
                period as u32,
                self.scales()
                    .zip(&columns)
                    .zip(&mut recent)
                    .map(value)
                    .collect::<Result<Vec<_>, _>>()?,
            );
            Ok(())
        })?;
        Ok(states)
    }

    /// Whether a model with this description means the same by the bins and the chances of another.
    fn agrees_with(&self, other: &Self) -> bool {
        let agrees = |((name, variable), own): ((&String, &Variable), &Measure)| {
            let is_settled = variable.bins.is_some()
                || matches!(variable.chance, Some(Chance::Increment | Chance::Markov));
            other.variable(name).is_none_or(|(_, theirs)| !is_settled || own == theirs)
        };
        let has = |action| other.definition.actions.contains(action);
        self.definition.actions.iter().all(has)
            && self.definition.variables.iter().zip(&self.measures).all(agrees)
    }
}

impl Problem {
    /// Validates tables to which a model will be applied. A panel takes that model's quantile
    /// bins, increments and actions, and not those that its own rows would give.
    pub fn for_model(
        definition: Definition,
        mut tables: Tables<impl Table>,
        keep: Keep,
        fitted: Option<&Arc<Description>>,
    ) -> Result<Self, Error> {
        crate::build::build(definition, tables.borrowed(), keep, fitted)
    }

    /// What a model of this problem keeps of it, if it is a panel.
    pub fn description(&self) -> Option<&Arc<Description>> {
        self.panel.as_ref().map(|panel| &panel.description)
    }

    /// Whether a model with this description applies to the problem as it is.
    pub fn suits(&self, fitted: Option<&Arc<Description>>) -> bool {
        self.panel.as_ref().zip(fitted).is_none_or(|(panel, fitted)| {
            fitted.agrees_with(&panel.description)
                || panel.fitted.as_ref().is_some_and(|own| own.agrees_with(fitted))
        })
    }

    /// The same problem, made again [for a model](Self::for_model) unless it [suits](Self::suits) that.
    pub fn suited_to(&self, fitted: Option<&Arc<Description>>) -> Result<Self, Error> {
        if self.suits(fitted) {
            return Ok(self.clone());
        }
        let (definition, tables) = self.to_tables()?;
        Self::for_model(definition, tables, Keep::Episodes, fitted)
    }
}

impl Panel {
    /// As [`Problem::to_tables`]. The rows are those that were read, and not the middles of their bins.
    pub(crate) fn to_tables(&self, problem: &Problem) -> Result<(Definition, Tables), Error> {
        problem.observed().try_for_each(|observed| observed.episodes().map(drop))?;
        let mut tables = self.description.tables();
        tables.demonstrations =
            problem.demonstrations.as_ref().and(self.demonstrations.as_deref()).cloned();
        tables.held_out = problem.held_out.as_ref().and(self.held_out.as_deref()).cloned();
        let definition = Definition { encoding: None, ..problem.definition.clone() };
        Ok((definition, tables))
    }

    /// The problem again, with one of its tables of episodes replaced. New rows may reach new states.
    pub(crate) fn with_episodes(
        &self,
        problem: &Problem,
        [demonstrations, held_out]: [Option<&mut dyn Table>; 2],
        keep: Keep,
    ) -> Result<Problem, Error> {
        let (mut definition, mut own) = self.to_tables(problem)?;
        definition.encoding.clone_from(&problem.definition.encoding);
        // Formulas may name actions and labels that the new rows do not show.
        definition.actions.clone_from(&self.description.definition.actions);
        for (variable, measure) in definition.variables.values_mut().zip(&self.description.measures)
        {
            measure
                .scale
                .labels()
                .inspect(|labels| variable.values = labels.iter().map(String::from).collect());
        }
        let mut tables = own.borrowed();
        if let Some(table) = demonstrations {
            tables.demonstrations = Some(table);
        }
        if let Some(table) = held_out {
            tables.held_out = Some(table);
        }
        build(definition, tables, keep, self.fitted.as_ref())
    }
}
