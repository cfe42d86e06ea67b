//! Where to climb from.
//!
//! Unless one plain start will do, a quick MDCE fit guides the search. Its objective is smooth, so
//! it finds the right region, and it chooses the spread of a reward per state. It holds any scales,
//! which mean nothing until the weights are about right. Near a discount of 1
//! even that objective has far maxima, so the guides are then less patient than the expert.

use irl_grad::{Environment, Error, Likelihood, Monitor, Parameters};
use irl_infer::{
    Ascent, Layout, Objective, Prior as Term, TargetError, Values, ascend, choose_spread,
};
use mdp_core::{Backup, Bundle, Demonstrations, Work, random_stream};
use rand::RngExt;
use rayon::prelude::*;

use crate::{
    DynamicsFit, Prior, Settings, Temperature,
    blocks::{Recipe, WEIGHTS},
    one_expert::{MOST_COPIED_ENTRIES, OneExpert},
    settings::Subject,
};

/// The discounts from which there are far maxima: in any model, and where a choice between traps
/// decides all that follows.
const PATIENT: f64 = 0.999;
const PATIENT_AMONG_TRAPS: f64 = 0.9;
const NEARLY_UNDISCOUNTED: f64 = 0.95;
const GUIDE_DISCOUNTS: [f64; 4] = [0.99, 0.9, 0.5, 0.0];
/// The nats for each choice that a guide may leave ungained.
const GUIDE_LOSS: f64 = 0.002;
/// The largest effect of a weight at the far starts, in its feature's units.
const FAR_EFFECTS: [f64; 2] = [10.0, -10.0];

/// The most starts to try. A large model has many small kinks, which add up to a smooth objective.
pub(crate) fn start_count(recipe: &Recipe) -> usize {
    let Recipe { environment, demonstrations, settings, .. } = *recipe;
    let has_one_maximum = settings.expert.backup == Backup::Soft
        && settings.dynamics != DynamicsFit::OwnBeliefs
        && settings.expert.policy_map.start().is_empty()
        && !settings.learn_discount
        && !environment.has_uncountable_dynamics(demonstrations);
    let extra = lower_discounts(recipe).len() + far_effects(recipe).len();
    settings.starts.unwrap_or(match environment.mdp.states() {
        _ if environment.mdp.size() > MOST_COPIED_ENTRIES => 1,
        _ if has_one_maximum => 1 + extra,
        ..2_000 => 6 + extra,
        _ => 2 + extra,
    })
}

fn is_among_traps(recipe: &Recipe) -> bool {
    let mdp = recipe.environment.mdp;
    (PATIENT_AMONG_TRAPS..1.0).contains(&recipe.discount)
        && !mdp.is_acyclic()
        && mdp.has_rival_traps()
}

/// Where two traps are worth the same, the likelihood has a narrow peak, which a deep valley parts
/// from small weights. It is reached from outside.
pub(crate) fn far_effects(recipe: &Recipe) -> &'static [f64] {
    if is_among_traps(recipe) { &FAR_EFFECTS } else { &[] }
}

/// `start`, with its weights scaled until the largest has this effect. Zeros all get it.
pub(crate) fn far(layout: &Layout, start: &Values, effect: f64) -> Option<Values> {
    let mut x = layout.coordinates(start);
    let weights = &mut x[layout.range(layout.find(WEIGHTS)?)];
    let largest = weights.iter().fold(0.0, |most, x| x.abs().max(most));
    weights
        .iter_mut()
        .for_each(|x| *x = if largest > 0.0 { *x / largest * effect } else { effect });
    Some(layout.values(&x))
}

/// The discounts of the guides that are less patient than the expert, if it needs any.
fn lower_discounts(recipe: &Recipe) -> Vec<f64> {
    let (mdp, discount) = (recipe.environment.mdp, recipe.discount);
    let count = match discount {
        _ if mdp.is_acyclic() => 0,
        _ if is_among_traps(recipe) => GUIDE_DISCOUNTS.len(),
        PATIENT..1.0 => 2,
        _ => 0,
    };
    GUIDE_DISCOUNTS.into_iter().filter(|&lower| lower < discount).take(count).collect()
}

/// Whether trips cross a network at a discount so mild that the undiscounted model, whose goals
/// share one linear system, is a good guide. Weights of zero would have them wander for ever.
fn is_nearly_recursive_logit(recipe: &Recipe) -> bool {
    (NEARLY_UNDISCOUNTED..1.0).contains(&recipe.discount)
        && !recipe.settings.learn_discount
        && recipe.demonstrations.steps().iter().all(|step| step.goal.is_some())
        && Bundle::suits(recipe.environment.mdp)
}

/// Counted dynamics, and the mildest weights that have finite values.
pub(crate) fn plain(
    environment: Environment,
    demonstrations: &Demonstrations,
    settings: &Settings,
) -> Result<Parameters, Error> {
    demonstrations.check(environment.mdp)?;
    let outcomes = match environment.dynamics.models() {
        _ if settings.dynamics == DynamicsFit::CountedFirst => {
            environment.count_dynamics(demonstrations, settings.prior.smoothing())?
        }
        // Uniform dynamics make all actions alike, which is a saddle that no gradient leaves.
        Some(models) if environment.has_uncountable_dynamics(demonstrations) => {
            let mut rng = random_stream(settings.seed, 0);
            models.softmax(&(0..models.outcomes()).map(|_| rng.random()).collect::<Vec<f64>>())
        }
        // An outcome that starts at zero could never rise, whatever the choices say.
        _ => environment.count_dynamics(demonstrations, Prior::Default.smoothing())?,
    };
    let mut start = Parameters::new(vec![0.0; environment.features.columns()], outcomes);
    start.scales = settings.scaling.held();
    start.policy = settings.expert.policy_map.start();
    settings.fixed.iter().for_each(|&(feature, value)| start.weights[feature] = value);
    start.temperature = match settings.temperature {
        Temperature::Fixed(value) | Temperature::Learned { prior: Some((value, _)) } => value,
        Temperature::Learned { prior: None } => {
            let effects = start.weights.iter().zip(environment.features.scales());
            effects.map(|(weight, scale)| (weight * scale).abs()).fold(0.0, f64::max)
        }
    };
    feasible(Subject { environment, demonstrations, settings }, start)
}

/// `start`, with the mildest free weights that have finite values.
fn feasible(subject: Subject, mut start: Parameters) -> Result<Parameters, Error> {
    let Subject { environment, demonstrations, settings } = subject;
    let free = settings.free_weights(start.weights.len());
    // A learned discount starts below 1, where every value is finite.
    if environment.mdp.discount() == 1.0 && !settings.learn_discount {
        let mut likelihood = Likelihood::new(environment, &settings.expert, demonstrations)?;
        likelihood.find_feasible(&mut start, |feature| free.binary_search(&feature).is_err())?;
    } else {
        free.into_iter().for_each(|feature| start.weights[feature] = 0.0);
    }
    Ok(start)
}

/// Where the guide ended.
pub(crate) struct Guide {
    layout: Layout,
    values: Values,
    pub work: Work,
}

impl Guide {
    /// Fits the guides that are needed, and that have a finite value.
    pub fn fit_all(recipe: &Recipe, monitor: Monitor) -> Result<Vec<Self>, Error> {
        let (starts, backup) = (start_count(recipe), recipe.settings.expert.backup);
        let mut discounts = lower_discounts(recipe);
        let is_plain = backup == Backup::Soft && recipe.settings.scaling.free().is_empty();
        if discounts.is_empty() && (starts > 1 || !is_plain || recipe.spread.is_some()) {
            discounts.push(recipe.discount);
        }
        if discounts.len() < starts && is_nearly_recursive_logit(recipe) {
            discounts.insert(0, 1.0);
        }
        discounts.truncate(starts);
        let guides = discounts.par_iter().map(|&discount| Self::fit(recipe, discount, monitor));
        guides.filter_map(Result::transpose).collect()
    }

    fn fit(recipe: &Recipe, discount: f64, monitor: Monitor) -> Result<Option<Self>, Error> {
        let Recipe { environment, demonstrations, settings, spread, .. } = *recipe;
        let Settings { expert, dynamics, prior, .. } = Settings::mdce();
        let scaling = settings.scaling.all_held();
        let settings = &Settings { expert, dynamics, prior, scaling, ..settings.clone() };
        let climb = || {
            let undiscounted =
                (discount > recipe.discount).then(|| environment.mdp.with_discount(discount));
            let undiscounted = undiscounted.transpose()?;
            let environment = Environment {
                mdp: undiscounted.as_ref().unwrap_or(environment.mdp),
                ..environment
            };
            let start = Parameters { policy: Vec::new(), ..recipe.start.clone() };
            let start = &feasible(Subject { environment, demonstrations, settings }, start)?;
            let recipe = Recipe { environment, settings, start, discount, ..*recipe };
            let mut posterior = OneExpert::posterior(environment, demonstrations, &recipe)?;
            let x = posterior.layout.coordinates(&posterior.layout.start());
            let tolerance = (GUIDE_LOSS * demonstrations.weighted_choices()).max(1.0);
            posterior.expect_gain(1.0);
            let rough = Ascent { tolerance, stage: "finding a start", ..Ascent::default() };
            let optimum = match spread {
                Some(_) => choose_spread(&mut posterior, x, monitor)?,
                None => ascend(&mut posterior, x, &rough, monitor)?,
            };
            let (values, work) =
                (posterior.layout.values(&optimum.x), posterior.target.planner.work());
            Ok(Self { layout: posterior.layout, values, work })
        };
        match climb() {
            // Only a discount gives a value to a trip that can no longer arrive.
            Err(Error::Unreachable { .. }) if discount > recipe.discount => Ok(None),
            outcome => Error::if_feasible(outcome),
        }
    }

    /// The spread that it chose for a reward per row.
    pub fn spread(&self) -> Option<f64> {
        self.layout.blocks()[self.layout.find(WEIGHTS)?].priors.iter().find_map(
            |term| match *term {
                Term::Exchangeable { sd } => Some(sd),
                _ => None,
            },
        )
    }

    /// The start of another layout, with the guide's values in the blocks that it has too.
    pub fn start_of(&self, layout: &Layout) -> Values {
        let own = |name: &str| self.layout.find(name).map(|block| &self.values[block]);
        layout
            .blocks()
            .iter()
            .map(|block| own(&block.name).unwrap_or(&block.start).clone())
            .collect()
    }
}
