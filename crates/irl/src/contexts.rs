//! An agent whose rewards depend on its goal, its start or its covariates.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use irl_table::{listed, message, option};
use mdp_core::{Context, Start};
use rand::{Rng, seq::IndexedRandom};

use crate::{Agent, Column, Error, Frame, Labels};

impl Agent<'_> {
    /// The agent as it is in one context, where its rewards are the same for every episode.
    pub fn in_context(&self, context: &Context) -> Result<Cow<'_, Self>, Error> {
        if !self.features.varies() {
            return Ok(Cow::Borrowed(self));
        }
        let mut agent = self.clone();
        agent.features =
            self.features.in_context(context).map_err(|error| self.problem.explain(error))?;
        if let Some(types) = &self.types {
            let own = |own: &Self| Self { features: agent.features.clone(), ..own.clone() };
            agent.types = Some(types.with_agents(types.agents.iter().map(own).collect()));
        }
        Ok(Cow::Owned(agent))
    }

    /// The agent on one trip, with the covariates that it was given.
    pub(crate) fn on_trip(
        &self,
        start: Option<u32>,
        goal: Option<u32>,
    ) -> Result<Cow<'_, Self>, Error> {
        if !self.features.varies() {
            return Ok(Cow::Borrowed(self));
        } else if start.is_none() && self.problem.definition().link_size.is_some() {
            let cause = "with link_size, the policy depends on where a trip began; give ";
            return Err(Error::input(message![cause, option("start")]));
        }
        let covariates = self.given.clone().ok_or_else(|| self.no_covariates())?;
        self.in_context(&self.problem.context(start, goal, covariates))
    }

    /// Refuses covariates that were given, where each episode has its own.
    pub(crate) fn check_none_given(&self) -> Result<(), Error> {
        match self.given.as_ref().is_some_and(|given| !given.is_empty()) {
            false => Ok(()),
            true => Err(Error::input(message![
                "each episode is scored with its own covariates; leave out ",
                option("given")
            ])),
        }
    }

    fn no_covariates(&self) -> Error {
        let names = listed(self.problem.covariates());
        let cause = format!("the policy depends on {names}; set each with ");
        Error::input(message![cause, option("given")])
    }
}

/// Who makes the trips: those with the covariates that were given, or else as in the demonstrations.
pub(crate) struct Travellers {
    /// The distinct combinations of covariates.
    pub kinds: Vec<Vec<String>>,
    /// The episodes of each kind, over all starts and for each.
    overall: Vec<(usize, f64)>,
    by_start: BTreeMap<Start, Vec<(usize, f64)>>,
}

impl Travellers {
    pub fn new(agent: &Agent) -> Result<Self, Error> {
        let mut all = Self { kinds: Vec::new(), overall: Vec::new(), by_start: BTreeMap::new() };
        if let Some(given) = &agent.given {
            return Ok(Self { kinds: vec![given.clone()], overall: vec![(0, 1.0)], ..all });
        }
        let seen = agent.problem.demonstrations().ok_or_else(|| agent.no_covariates())?;
        let starts = seen.starts_by_context();
        for (kind, own) in starts.chunk_by(|a, b| a.0.covariates == b.0.covariates).enumerate() {
            all.kinds.push(own[0].0.covariates.clone());
            all.overall.push((kind, own.iter().map(|&(.., count)| count).sum()));
            for &(_, start, count) in own {
                all.by_start.entry(start).or_default().push((kind, count));
            }
        }
        Ok(all)
    }

    /// The same mix at every start, as for trips that the demonstrations do not describe.
    pub fn evenly_spread(self) -> Self {
        Self { by_start: BTreeMap::new(), ..self }
    }

    /// The kinds that set out from a start, each with a multiple of its share.
    pub fn at(&self, start: Start) -> &[(usize, f64)] {
        self.by_start.get(&start).unwrap_or(&self.overall)
    }

    pub fn draw(&self, start: Start, rng: &mut impl Rng) -> usize {
        match self.at(start) {
            [(only, _)] => *only,
            several => several.choose_weighted(rng, |own| own.1).map_or(0, |own| own.0),
        }
    }

    /// A table with a further column for each covariate, given the kind in each row.
    pub fn label<'a>(
        &self,
        table: Frame,
        names: impl Iterator<Item = &'a str>,
        rows: impl Iterator<Item = usize> + Clone,
    ) -> Frame {
        names.enumerate().fold(table, |table, (covariate, name)| {
            let mut labels = Labels::default();
            let codes =
                Vec::from_iter(self.kinds.iter().map(|own| labels.find_or_push(&own[covariate])));
            let cells = rows.clone().map(|kind| codes[kind]).collect();
            table.with(name, Column::Coded(Arc::new(labels), cells))
        })
    }
}
