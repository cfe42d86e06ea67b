//! The highest maximum that can be found.
//!
//! An outlier in a feature, such as a code for "not available", makes that feature's unit far too
//! large. The likelihood then has a plateau, or a maximum of its own, on the outlier's scale. So a
//! problem with outliers is also fitted without them, and that fit lends its weights and its units.

use irl_grad::{Environment, Error, Monitor, Stop};
use irl_infer::{LogPosterior, Optimum, Target, TargetError, Values, search};
use mdp_core::Work;

use crate::{
    Optimiser, Prior,
    blocks::{Recipe, WEIGHTS},
    one_expert::OneExpert,
    paper,
    settings::Subject,
    starts::{self, Guide},
};

/// Where the choice of the spread of a reward per row starts.
const FIRST_SPREAD: f64 = 0.5;
/// Log-likelihoods that differ by less than this are the same.
const SAME: f64 = 0.01;
/// A start loses this many nats by a weight that is of no use.
const RUINOUS: f64 = 100.0;

pub(crate) struct Maximum<'a> {
    pub posterior: LogPosterior<OneExpert<'a>>,
    pub optimum: Optimum,
    pub work: Work,
}

impl Maximum<'_> {
    fn log_likelihood(&mut self) -> Result<f64, Error> {
        self.posterior.target.expect_gain(0.0);
        self.posterior.log_likelihood(&self.optimum.x)
    }
}

pub(crate) fn find<'a>(subject: Subject<'a>, monitor: Monitor) -> Result<Maximum<'a>, Error> {
    let Subject { environment, demonstrations, settings } = subject;
    let units = environment.features.scales();
    let mut plain = climb(subject, &units, None, monitor)?;
    let goes_on = settings.optimiser == Optimiser::Scoring && plain.optimum.stop != Stop::Cancelled;
    let trimmed = goes_on
        .then(|| environment.features.without_outliers(environment.mdp, demonstrations.steps()));
    let Some(features) = &trimmed.flatten() else { return Ok(plain) };

    let (own_units, environment) = (features.scales(), Environment { features, ..environment });
    let rough = climb(Subject { environment, ..subject }, &own_units, None, monitor);
    let Some(Maximum { posterior, optimum, mut work }) = Error::if_feasible(rough)? else {
        return Ok(plain);
    };
    let mut start = posterior.layout.values(&optimum.x);
    let weights = posterior.layout.find(WEIGHTS).unwrap_or(0);
    let mut score = |at: &Values| {
        Ok::<_, Error>(Error::if_feasible(plain.posterior.target.value(at))?.unwrap_or(f64::MIN))
    };
    let mut best = score(&start)?;
    // A weight whose sign makes its outlier a prize is no use with the outlier back.
    let free = settings.free_weights(units.len()).into_iter().enumerate();
    for (index, _) in free.filter(|&(_, feature)| own_units[feature] < units[feature]) {
        let weight = std::mem::take(&mut start[weights][index]);
        match score(&start)? {
            without if without > best + RUINOUS => best = without,
            _ => start[weights][index] = weight,
        }
    }
    work += plain.work;
    if let Some(mut found) = Error::if_feasible(climb(subject, &own_units, Some(start), monitor))? {
        work += found.work;
        if found.optimum.stop == Stop::Cancelled
            || found.log_likelihood()? > plain.log_likelihood()? - SAME
        {
            return Ok(Maximum { work, ..found });
        }
    }
    Ok(Maximum { work, ..plain })
}

/// Searches from the given start, or else from a guide's and the plain one.
fn climb<'a>(
    subject: Subject<'a>,
    units: &[f64],
    given: Option<Values>,
    monitor: Monitor,
) -> Result<Maximum<'a>, Error> {
    let Subject { environment, demonstrations, settings } = subject;
    let start = &starts::plain(environment, demonstrations, settings)?;
    let has_spread = environment.features.is_tabular()
        && settings.prior == Prior::Default
        && settings.weight_priors.len() + settings.fixed.len() < start.weights.len();
    let (discount, spread) = (environment.mdp.discount(), has_spread.then_some(FIRST_SPREAD));
    let mut recipe =
        Recipe { environment, demonstrations, settings, start, units, discount, spread };
    let is_guided = settings.optimiser == Optimiser::Scoring && given.is_none();
    let guides = if is_guided { Guide::fit_all(&recipe, monitor)? } else { Vec::new() };
    recipe.spread = guides.first().map_or(spread, Guide::spread);

    let mut posterior = OneExpert::posterior(environment, demonstrations, &recipe)?;
    let optimum = match settings.optimiser {
        Optimiser::Scoring => {
            let guided = guides.iter().map(|guide| guide.start_of(&posterior.layout));
            let mut starts: Vec<_> =
                given.into_iter().chain(guided).chain([posterior.layout.start()]).collect();
            for &effect in starts::far_effects(&recipe) {
                starts.extend(starts::far(&posterior.layout, &starts[0], effect));
            }
            search(&mut posterior, &starts, &settings.options(), monitor)?
        }
        Optimiser::Paper { step_size } => {
            paper::algorithm_1(&posterior, settings, step_size, monitor)?
        }
    };
    let mut work = posterior.target.planner.work();
    guides.iter().for_each(|guide| work += guide.work);
    Ok(Maximum { posterior, optimum, work })
}
