//! Several types of expert, who share the dynamics and differ in what they want.
//!
//! The marginal likelihood is maximised directly. Its gradient is that of one expert for each type,
//! with the type's [responsibilities](irl_grad::Responsibilities) in place of the counts.

mod chances;
mod findings;
mod observed;
mod population;
mod report;
mod roster;
mod search;
mod target;
#[cfg(test)]
mod tests;

use irl_grad::{Error, MOST_TYPES, Monitor};
use irl_infer::conclude;
pub use population::{Covariate, Explained, Population};
pub use report::{Mixture, Type};

use crate::{Fit, Optimiser, settings::Subject};

/// How many types of expert there are, and how they differ. The default is one.
#[derive(Clone, Debug, PartialEq)]
pub struct Types {
    /// The number of types.
    pub count: usize,
    /// The features whose weights differ between types. `None` is all that are not held.
    pub weights: Option<Vec<usize>>,
    /// Whether their temperatures differ. Unless a held weight or a prior sets the scale, the
    /// largest type keeps the temperature of the settings.
    pub temperature: bool,
    /// Whether their discounts differ, and so are learned.
    pub discount: bool,
    /// The [covariates](mdp_core::Circumstances) that an episode's first type depends on.
    pub covariates: Vec<String>,
    /// Whether the type may change between steps.
    pub switching: Switching,
}

/// Whether an expert's type may change between steps.
#[derive(Clone, Debug, PartialEq)]
pub enum Switching {
    /// Each episode has one type.
    None,
    /// By one matrix.
    Fixed,
    /// By a matrix that depends on the state just left. States share a matrix if they have the
    /// same number in this list. If it is empty, none do.
    ByState(Vec<u32>),
}

impl Default for Types {
    fn default() -> Self {
        Self::new(1)
    }
}

impl Types {
    /// So many types, which differ in all weights and last a whole episode.
    pub fn new(count: usize) -> Self {
        let (covariates, switching) = (Vec::new(), Switching::None);
        Self { count, weights: None, temperature: false, discount: false, covariates, switching }
    }

    /// Of the `free` features, those whose weights differ and those whose weights do not.
    fn split(&self, free: Vec<usize>) -> (Vec<usize>, Vec<usize>) {
        let mut named = self.weights.clone();
        named.iter_mut().for_each(|named| named.sort_unstable());
        free.into_iter()
            .partition(|at| named.as_ref().is_none_or(|all| all.binary_search(at).is_ok()))
    }

    fn check(&self, subject: Subject) -> Result<(), Error> {
        let Subject { environment, demonstrations, settings } = subject;
        let free = settings.free_weights(environment.features.columns());
        let is_held = |feature: &usize| free.binary_search(feature).is_err();
        let (own, shared) = self.split(free.clone());
        let has_scale = settings.fixed.iter().any(|&(_, value)| value != 0.0);
        let places = environment.mdp.places();
        let refusal = if !(2..=MOST_TYPES).contains(&self.count) {
            format!("there must be from 1 to {MOST_TYPES} types, not {}", self.count)
        } else if self.weights.iter().flatten().any(is_held) {
            "a weight that is held cannot differ between types".into()
        } else if own.is_empty() && !self.temperature && !self.discount {
            "the types must differ in a weight, the temperature or the discount".into()
        } else if self.temperature && shared.is_empty() && !has_scale {
            "choices reveal only weights / temperature, so types cannot differ in the temperature \
             and in every weight"
                .into()
        } else if settings.optimiser != Optimiser::Scoring {
            "the paper's optimiser fits one type only".into()
        } else if demonstrations.episodes().is_none() {
            "several types need the demonstrations kept as episodes".into()
        } else if self.switching == Switching::None
            && demonstrations.copies().iter().sum::<f64>() < self.count as f64
        {
            format!(
                "each episode has one type, and there are fewer episodes than {} types; let the \
                 types switch, or add episodes",
                self.count
            )
        } else if matches!(&self.switching, Switching::ByState(all) if ![0, places].contains(&all.len()))
        {
            "switching by state needs a number for each state, or none".into()
        } else {
            return Ok(());
        };
        Err(Error::Setting(refusal))
    }
}

/// A fit of several types, from start to finish.
pub(crate) fn estimate(subject: Subject, monitor: Monitor) -> Result<Fit, Error> {
    subject.settings.types.check(subject)?;
    let mut settings = subject.settings.clone();
    settings.learn_discount |= settings.types.discount;
    let subject = Subject { settings: &settings, ..subject };
    let (mut posterior, optimum, work) = search::find(subject, monitor)?;
    posterior.target.is_concluding = true;
    let fit = conclude(&mut posterior, optimum, &settings.options(), monitor)?;
    report::report(subject, &mut posterior.target, fit, work)
}
