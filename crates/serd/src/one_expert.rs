//! The likelihood of one expert's demonstrations, as a target of inference.

use std::{borrow::Cow, sync::Arc};

use irl_grad::{Accuracy, Environment, Error, LogLikelihood, Planner, Primitives};
use irl_infer::{Block, Episode, Evidence, Hints, Information, LogPosterior, Target, Values};
use mdp_core::{Backup, Demonstrations, random_stream};
use rand::RngExt;

use crate::{
    DynamicsFit,
    blocks::{DYNAMICS, HIGHEST_DISCOUNT, Recipe},
    specification::Specification,
    starts::start_count,
};

/// The most parameters that a whole Fisher matrix is formed for.
const MOST_DENSE: usize = 1_500;
/// Beyond this many parameters, the limit also falls as the model and the data grow.
const ALWAYS_DENSE: usize = 128;
const MOST_DENSE_CELLS: usize = 100_000_000;
/// The weights of features may be as correlated as users like, so they get one for far longer.
const MOST_FEATURE_CELLS: usize = 400_000_000;
/// The length of episode that the usual accuracies are meant for.
const USUAL_HORIZON: f64 = 100.0;
/// Past this size, no second copy of a solution is held.
pub(crate) const MOST_COPIED_ENTRIES: usize = 8_000_000;

#[derive(Clone, Debug)]
pub(crate) struct OneExpert<'a> {
    pub specification: Arc<Specification>,
    pub planner: Planner<'a>,
    /// Those of a bootstrap replicate have the same steps, and other counts.
    pub demonstrations: Cow<'a, Demonstrations>,
    /// The block of dynamics that are counted first, and its smoothing.
    counted: Option<(usize, f64)>,
    hints: Hints,
    /// How much looser than the choices need it the bound on the values may be.
    slack: f64,
    /// How much tighter linear solves must be, since their error is the residual times the horizon.
    tightening: f64,
    choices: f64,
    /// The last point whose information was found from exact values, and its log-likelihood.
    inspected: Option<(Values, LogLikelihood)>,
}

impl<'a> OneExpert<'a> {
    /// The log-posterior of a recipe, whose environment and demonstrations these are.
    pub fn posterior(
        environment: Environment<'a>,
        demonstrations: &'a Demonstrations,
        recipe: &Recipe,
    ) -> Result<LogPosterior<Self>, Error> {
        let (settings, specification) = (recipe.settings, Arc::new(recipe.specification()));
        let (blocks, is_counted) =
            (specification.blocks(), settings.dynamics == DynamicsFit::CountedFirst);
        Block::check_all(&blocks).map_err(|invalid| Error::Setting(invalid.to_string()))?;
        let mut planner = Planner::new(environment, &settings.expert, demonstrations)?;
        planner.effort.dynamics_gradient = !is_counted || !settings.parts.is_empty();
        planner.effort.discount_gradient = settings.learn_discount || !settings.parts.is_empty();
        let dynamics = blocks.iter().position(|block| block.name == DYNAMICS);
        let target = Self {
            specification,
            planner,
            demonstrations: Cow::Borrowed(demonstrations),
            counted: dynamics
                .filter(|_| is_counted)
                .map(|block| (block, settings.prior.smoothing())),
            hints: hints(recipe),
            slack: Accuracy::slack(settings.expert.backup, recipe.discount),
            tightening: tightening(if settings.learn_discount {
                HIGHEST_DISCOUNT
            } else {
                recipe.discount
            }),
            choices: demonstrations.weighted_choices(),
            inspected: None,
        };
        Ok(LogPosterior::new(target, blocks, settings.seed))
    }

    /// A copy with other parts.
    pub fn specified(&self, specification: Arc<Specification>) -> Self {
        let dynamics = specification.parts.iter().position(|part| part.block().name == DYNAMICS);
        let counted = dynamics.zip(self.counted).map(|(block, (_, smoothing))| (block, smoothing));
        Self { specification, counted, inspected: None, ..self.clone() }
    }

    /// What steps with these `weights` know about `count` directions.
    pub fn push_forward(
        &mut self,
        at: &Values,
        weights: &[f64],
        count: usize,
        direction: &(dyn Fn(usize) -> Values + Sync),
        tolerance: f64,
        with_scores: bool,
    ) -> Result<irl_grad::Information, Error> {
        self.planner.effort.accuracy.information = tolerance * self.tightening;
        let tangent = |index: usize| self.specification.push_forward(at, &direction(index));
        self.planner.push_forward(
            &self.specification.primitives(at),
            weights,
            count,
            &tangent,
            with_scores,
        )
    }

    /// The same for the demonstrations as they were counted.
    fn along(
        &mut self,
        at: &Values,
        directions: &[Values],
        tolerance: f64,
        with_scores: bool,
    ) -> Result<irl_grad::Information, Error> {
        let (counts, direction) = (self.counts().to_vec(), |at: usize| directions[at].clone());
        let known =
            self.push_forward(at, &counts, directions.len(), &direction, tolerance, with_scores)?;
        Ok(self.noted(at, known))
    }

    fn noted(&mut self, at: &Values, known: irl_grad::Information) -> irl_grad::Information {
        let is_exact = self.planner.effort.accuracy.values <= Accuracy::default().values;
        self.inspected = is_exact.then(|| (at.clone(), known.log_likelihood));
        known
    }

    /// Both parts of the log-likelihood. Goals that keep no solutions would be solved again for it.
    pub fn log_likelihood(&mut self, at: &Values) -> Result<LogLikelihood, Error> {
        if let Some((_, known)) = self.inspected.as_ref().filter(|(there, _)| there == at) {
            return Ok(*known);
        }
        let primitives = self.specification.primitives(at);
        self.planner.log_likelihood(&primitives, self.demonstrations.step_counts())
    }

    /// Sets random slopes whose covariance is the Fisher matrix of the transitions.
    pub fn sample_transitions(&self, primitives: &Primitives, seed: u64, slopes: &mut Primitives) {
        let Environment { mdp, dynamics, .. } = self.planner.environment();
        if let Some(models) = dynamics.models().filter(|_| self.counted.is_none()) {
            let mut rng = random_stream(seed, u64::MAX);
            let trials = models.ranges().zip(models.trials(mdp, &self.demonstrations));
            let spreads = trials.flat_map(|(outcomes, trials)| {
                primitives.real[outcomes]
                    .iter()
                    .map(move |chance| (trials / chance.max(1e-300)).sqrt())
            });
            slopes.real =
                spreads.map(|spread| if rng.random() { spread } else { -spread }).collect();
        }
    }
}

/// The share of the usual residual that linear solves may leave, down to what `f64` can reach.
fn tightening(discount: f64) -> f64 {
    const UNDISCOUNTED_HORIZON: f64 = 1e5;
    let horizon = if discount < 1.0 { (1.0 - discount).recip() } else { UNDISCOUNTED_HORIZON };
    (USUAL_HORIZON / horizon).clamp(1e-5, 1.0)
}

fn hints(recipe: &Recipe) -> Hints {
    let Environment { mdp, features, .. } = recipe.environment;
    let rows = mdp.pairs().max(recipe.demonstrations.steps().len());
    Hints {
        kinked: recipe.settings.expert.backup == Backup::Max,
        starts: start_count(recipe),
        dense_limit: (MOST_DENSE_CELLS / rows).clamp(ALWAYS_DENSE, MOST_DENSE),
        interest_limit: if features.is_tabular() {
            0
        } else {
            (MOST_FEATURE_CELLS / rows).max(ALWAYS_DENSE)
        },
        is_light: mdp.size() <= MOST_COPIED_ENTRIES,
    }
}

fn as_evidence(known: irl_grad::Information) -> Information {
    Information {
        slopes: known.slopes,
        main: Evidence { fisher: known.choices, scores: known.choice_scores },
        auxiliary: Some(Evidence { fisher: known.transitions, scores: known.transition_scores }),
    }
}

impl Target for OneExpert<'_> {
    type Error = Error;

    fn value(&mut self, at: &Values) -> Result<f64, Error> {
        Ok(self.log_likelihood(at)?.total())
    }

    fn gradient(&mut self, at: &Values) -> Result<(f64, Values), Error> {
        let primitives = self.specification.primitives(at);
        let (value, slopes) =
            self.planner.pull_back(&primitives, self.demonstrations.step_counts())?;
        Ok((value.total(), self.specification.pull_back(at, &slopes)))
    }

    fn information(
        &mut self,
        at: &Values,
        directions: &[Values],
        tolerance: f64,
        with_scores: bool,
    ) -> Result<Information, Error> {
        self.along(at, directions, tolerance, with_scores).map(as_evidence)
    }

    fn value_and_information(
        &mut self,
        at: &Values,
        directions: &[Values],
        tolerance: f64,
    ) -> Result<Option<(f64, Information)>, Error> {
        let known = self.along(at, directions, tolerance, false)?;
        Ok(Some((known.log_likelihood.total(), as_evidence(known))))
    }

    fn information_in_stages(
        &mut self,
        at: &Values,
        directions: &[Values],
        free: usize,
        tolerance: f64,
    ) -> Result<Information, Error> {
        self.planner.effort.accuracy.information = tolerance * self.tightening;
        let tangent = |index: usize| self.specification.push_forward(at, &directions[index]);
        let (point, counts) =
            (self.specification.primitives(at), self.demonstrations.step_counts());
        let known = self.planner.push_forward_in_stages(
            &point,
            counts,
            free,
            directions.len(),
            &tangent,
        )?;
        Ok(as_evidence(self.noted(at, known)))
    }

    fn score_sample(&mut self, at: &Values, seed: u64) -> Result<Values, Error> {
        let primitives = self.specification.primitives(at);
        let mut slopes =
            self.planner.score_sample(&primitives, self.demonstrations.step_counts(), seed)?;
        self.sample_transitions(&primitives, seed, &mut slopes);
        Ok(self.specification.pull_back(at, &slopes))
    }

    fn counts(&self) -> &[f64] {
        self.demonstrations.step_counts()
    }

    fn episodes(&self) -> impl Iterator<Item = Episode> {
        let episodes = self.demonstrations.weighted_episodes().into_iter().flatten();
        episodes.zip(self.demonstrations.copies()).map(|(steps, copies)| Episode {
            copies,
            observations: steps.map(|(step, weight)| (step, weight / copies)).collect(),
        })
    }

    fn resample(&self, copies: &[f64], start: &mut Values) -> Option<Self> {
        let sample = self.demonstrations.with_copies(copies)?;
        if let Some((block, smoothing)) = self.counted {
            start[block] = self.planner.environment().count_dynamics(&sample, smoothing).ok()?;
        }
        Some(Self { demonstrations: Cow::Owned(sample), inspected: None, ..self.clone() })
    }

    fn expect_gain(&mut self, gain: f64) {
        let (finest, wanted) = (Accuracy::default(), 0.01 * gain / self.choices.sqrt());
        let accuracy = &mut self.planner.effort.accuracy;
        accuracy.values = (self.slack * wanted.min(0.1)).max(finest.values);
        // A gradient's length, in standard errors, is about the root of the gain that it promises.
        accuracy.gradient = (1e-4 * gain.sqrt()).clamp(finest.gradient, 1e-4) * self.tightening;
    }

    fn hints(&self) -> Hints {
        self.hints
    }
}
