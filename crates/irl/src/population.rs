//! A model of several types, applied to a problem: an agent for each, and how they are drawn.

use std::sync::Arc;

use irl_grad::Planner;
use irl_table::{message, option};
use mdp_core::{Demonstrations, Start, Step};
use rand::{Rng, RngExt, distr::weighted::WeightedIndex};
use serd::{Covariate, Explained};

use crate::{Agent, Equations, Error, Model, Overrides, Population, Problem};

#[derive(Debug)]
pub(crate) struct Types<'a> {
    pub agents: Vec<Agent<'a>>,
    pub chances: serd::Population,
    /// The chance of each type at the start of a new episode, up to a factor.
    pub first: Vec<f64>,
}

impl Types<'_> {
    /// The same shares and switching, for other agents.
    pub fn with_agents<'b>(&self, agents: Vec<Agent<'b>>) -> Arc<Types<'b>> {
        Arc::new(Types { agents, chances: self.chances.clone(), first: self.first.clone() })
    }
}

impl<'a> Agent<'a> {
    /// The agent of a model that has types, or of the one type that the overrides ask for.
    pub(crate) fn of_types(
        problem: &'a Problem,
        model: Option<&Model>,
        overrides: &Overrides,
    ) -> Result<Self, Error> {
        let Some((model, population)) =
            model.and_then(|model| Some((model, model.population.as_ref()?)))
        else {
            return match overrides.r#type {
                Some(1) => {
                    Self::new(problem, model, &Overrides { r#type: None, ..overrides.clone() })
                }
                _ => Err(Error::input(message![
                    option("type"),
                    " needs a model that was fitted with ",
                    option("types")
                ])),
            };
        };
        let count = population.types.len();
        let of_type = |number| {
            Self::new(problem, model.of_type(number).as_ref(), &for_type(overrides, number, count))
        };
        match overrides.r#type {
            None => {}
            Some(asked) if (1..=count).contains(&asked) => return of_type(asked - 1),
            Some(asked) => {
                let range = format!(" is {asked}, and the model's types are 1 to {count}");
                return Err(Error::input(message![option("type"), range]));
            }
        }
        let agents = (0..count).map(of_type).collect::<Result<Vec<_>, _>>()?;
        let (mut largest, chances) = (agents[0].clone(), chances(problem, population));
        let first = first_chances(problem, population, &chances);
        // The largest type's uncertainty is not that of them all.
        largest.link = None;
        largest.types = Some(Arc::new(Types { agents, chances, first }));
        Ok(largest)
    }

    /// An agent for each type, largest first. One expert has none.
    pub fn types(&self) -> &[Agent<'a>] {
        self.types.as_ref().map_or(&[], |types| &types.agents)
    }

    /// Refuses what only one type can do.
    pub(crate) fn check_one_type(&self) -> Result<(), Error> {
        match self.types().len() {
            0 => Ok(()),
            count => Err(Error::input(message![
                format!(
                    "each of the model's {count} types has a policy of its own; choose one with "
                ),
                option("type")
            ])),
        }
    }

    /// What each episode shows of its types. With one expert there is nothing to show.
    pub fn explain(
        &self,
        episodes: &Demonstrations,
        mut each: impl FnMut(Explained),
    ) -> Result<(), Error> {
        let Some(Types { agents, chances, .. }) = self.types.as_deref() else { return Ok(()) };
        let mut chances = chances.clone();
        for covariate in &mut chances.covariates {
            covariate.name = self.problem.find_covariate(episodes, &covariate.name)?.into();
        }
        let of_type = |agent: &Agent| -> Result<Vec<f64>, irl_grad::Error> {
            let (environment, counts) = (agent.environment(), episodes.step_counts());
            let primitives = agent.parameters.primitives(environment)?;
            let logs = Planner::new(environment, &agent.expert, episodes)?
                .log_probabilities(&primitives, counts)?;
            Ok(logs.into_iter().map(|log| log.choices).collect())
        };
        let explained =
            agents.iter().map(of_type).collect::<Result<Vec<_>, _>>().and_then(|logs| {
                chances
                    .explain(self.environment().mdp, episodes, &logs)
                    .map(|all| all.for_each(&mut each))
            });
        explained.map_err(|error| self.problem.explain(error))
    }
}

impl Types<'_> {
    /// The policy of each type in turn.
    pub fn policies(&self, goal: Option<u32>) -> Result<Vec<f64>, Error> {
        let policies = self.agents.iter().map(|agent| Ok(agent.plan(goal)?.policy));
        Ok(policies.collect::<Result<Vec<_>, Error>>()?.concat())
    }

    pub fn draw_first(&self, rng: &mut impl Rng) -> u32 {
        draw(&self.first, rng)
    }

    /// Takes a step from `at` as the type `number`, given the [`policies`](Self::policies), and
    /// moves both on.
    pub fn step(
        &self,
        probabilities: &[f64],
        policies: &[f64],
        at: &mut Start,
        number: &mut u32,
        rng: &mut impl Rng,
    ) -> Option<Step> {
        let (mdp, count, own) =
            (self.agents[0].environment().mdp, self.agents.len(), *number as usize);
        let policy = &policies[own * mdp.pairs()..][..mdp.pairs()];
        let step = mdp_core::simulate(mdp, probabilities, policy, *at, rng).next()?;
        if let Some(matrix) = self.chances.matrix_of(mdp.place(at.state as usize)) {
            *number = draw(&matrix[own * count..][..count], rng);
        }
        at.state = step.next?;
        Some(step)
    }
}

fn draw(chances: &[f64], rng: &mut impl Rng) -> u32 {
    WeightedIndex::new(chances).map_or(0, |all| rng.sample(all) as u32)
}

/// The overrides of one type. A weight named `typeK.NAME` is that type's alone, and overrules `NAME`.
fn for_type(overrides: &Overrides, number: usize, count: usize) -> Overrides {
    let formulas = Equations(own_weights(Equations::all(&overrides.formulas), number, count));
    let weights = own_weights(overrides.weights.iter(), number, count);
    Overrides { weights, formulas: vec![formulas], r#type: None, ..overrides.clone() }
}

fn own_weights<'a, T: Clone + 'a>(
    given: impl Iterator<Item = &'a (String, T)>,
    number: usize,
    count: usize,
) -> Vec<(String, T)> {
    let split = |name: &str| {
        let (of, own) = name.strip_prefix("type")?.split_once('.')?;
        Some((of.parse().ok().filter(|of| (1..=count).contains(of))?, own.to_owned()))
    };
    let (mut weights, mut own) = (Vec::new(), Vec::new());
    for (name, value) in given.cloned() {
        match split(&name) {
            Some((of, name)) => own.extend((of == number + 1).then_some((name, value))),
            None => weights.push((name, value)),
        }
    }
    weights.retain(|(name, _)| own.iter().all(|(other, _)| other != name));
    [weights, own].concat()
}

/// The model's chances, in the problem's indices.
fn chances(problem: &Problem, population: &Population) -> serd::Population {
    let covariate = |(index, (name, centre)): (usize, &(String, f64))| Covariate {
        name: name.clone(),
        centre: *centre,
        effects: population.types.iter().map(|own| own.effects[index].value).collect(),
    };
    let mut switching =
        Vec::from_iter(Some(population.switching.clone()).filter(|own| !own.is_empty()));
    let mut own_matrix = vec![0; problem.states().len()];
    for (label, matrix) in &population.switching_by_state {
        problem.states().find(label).inspect(|&state| own_matrix[state] = switching.len() as u32);
        switching.push(matrix.clone());
    }
    serd::Population {
        shares: population.types.iter().map(|own| own.first_share.value).collect(),
        covariates: population.covariates.iter().enumerate().map(covariate).collect(),
        switching,
        matrix_of_place: (0..own_matrix.len())
            .map(|state| own_matrix[problem.present_of(state)])
            .collect(),
    }
}

/// The chances of the first type, averaged over the problem's episodes if they have the covariates.
fn first_chances(
    problem: &Problem,
    population: &Population,
    chances: &serd::Population,
) -> Vec<f64> {
    let averaged =
        problem.demonstrations().filter(|_| !chances.covariates.is_empty()).and_then(|all| {
            let (each, mut sum) =
                (chances.first_chances(all).ok()?, vec![0.0; chances.shares.len()]);
            for (own, rows) in each.iter().zip(all.weighted_episodes()?) {
                let weight = irl_grad::episode_weight(rows);
                sum.iter_mut().zip(own).for_each(|(sum, chance)| *sum += weight * chance);
            }
            Some(sum)
        });
    averaged.unwrap_or_else(|| match population.switching.is_empty() {
        true => population.types.iter().map(|own| own.share.value).collect(),
        false => chances.shares.clone(),
    })
}
