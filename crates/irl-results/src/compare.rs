//! Several models side by side, with a likelihood-ratio test between neighbours that allow one.
//!
//! ```text
//! statistic = 2 (log-likelihood of the larger - that of the smaller)
//! ```
//!
//! It is chi-squared, with a degree of freedom for each further free parameter.

use irl_options::{Method, Prior};
use rustc_hash::FxHashMap;

use crate::{Estimate, Model, Parameter, Population, Test, Warning};

/// Some named models, in order.
#[derive(Clone, Debug)]
pub struct Comparison<'a> {
    /// Each model with its name.
    pub models: Vec<(String, &'a Model)>,
    /// For each model but the first, its test against the one before, or why there is none.
    pub tests: Vec<Result<Test, &'static str>>,
}

/// Compares some models.
pub fn compare(models: Vec<(String, &Model)>) -> Comparison<'_> {
    let tests = models.array_windows().map(|[a, b]| likelihood_ratio(a.1, b.1)).collect();
    Comparison { models, tests }
}

/// The likelihood-ratio test between two models in either order, or why they have none.
pub fn likelihood_ratio(a: &Model, b: &Model) -> Result<Test, &'static str> {
    const NOT_NESTED: &str = "neither is a restriction of the other";
    let require = |holds: bool, otherwise| if holds { Ok(()) } else { Err(otherwise) };
    let [small, large] =
        if a.record.free_parameters <= b.record.free_parameters { [a, b] } else { [b, a] };
    require(a.converged() && b.converged(), "a fit did not converge")?;
    let prints = a.record.fingerprint.as_ref().zip(b.record.fingerprint.as_ref());
    let (first, second) =
        prints.ok_or("an older model file does not say what data it was fitted to")?;
    require(first.steps == second.steps, "they were fitted to different data")?;
    // Nothing identifies a further type whose share is zero, so the test would not be chi-squared.
    require(
        a.types().len() == b.types().len(),
        "no test holds for the number of types; compare BIC or held-out scores",
    )?;
    let is_shrunk = |model: &Model| {
        model.record.prior != Prior::None
            && model.population.as_ref().is_some_and(|all| !all.switching_by_state.is_empty())
    };
    let counts = small.record.free_parameters.zip(large.record.free_parameters);
    let (fewer, more) = counts
        .filter(|_| !first.is_penalised && !second.is_penalised && !is_shrunk(a) && !is_shrunk(b))
        .ok_or("a fit does not maximise the likelihood")?;
    require(fewer < more && have_same_world(a, b) && restricts(small, large), NOT_NESTED)?;
    require(have_same_features(a, b), "a feature has other values in one than in the other")?;
    require(confounded(a).eq(confounded(b)), "the data cannot tell some parameters apart")?;
    let gain = large.record.log_likelihood.total() - small.record.log_likelihood.total();
    require(gain > -0.05, "the larger fits worse, so it has missed its maximum")?;
    Test::new(2.0 * gain.max(0.0), more - fewer, None).ok_or(NOT_NESTED)
}

/// Whether the backup and the dynamics are the same, and learned in the same way.
fn have_same_world(a: &Model, b: &Model) -> bool {
    let shape = |model: &'_ Model| {
        let mut shape: Vec<_> =
            model.dynamics.iter().map(|own| (own.name.clone(), own.outcomes.len())).collect();
        shape.sort_unstable();
        shape
    };
    let are_alike = match a.dynamics.is_empty() {
        true => are_close(a.record.log_likelihood.transitions, b.record.log_likelihood.transitions),
        false => (a.method == Method::Mdce) == (b.method == Method::Mdce),
    };
    a.backup == b.backup && shape(a) == shape(b) && are_alike
}

/// Whether holding some parameters of `large` gives `small`. One that a model lacks is held at 0.
fn restricts(small: &Model, large: &Model) -> bool {
    if let Some((fewer, more)) = small.population.as_ref().zip(large.population.as_ref()) {
        let of_type = |number| small.of_type(number).zip(large.of_type(number));
        return differ_less(fewer, more)
            && (0..fewer.types.len())
                .filter_map(of_type)
                .all(|(small, large)| restricts(&small, &large));
    }
    let [own, other] = [small, large].map(|model| FxHashMap::from_iter(model.scalars()));
    let allows = |parameter: &Parameter| {
        let [own, other] =
            [&own, &other].map(|all| all.get(parameter).copied().unwrap_or(Estimate::held(0.0)));
        !other.held || (own.held && own.value == other.value)
    };

    own.keys().chain(other.keys()).all(allows)
        && (small.beliefs.is_empty() || !large.beliefs.is_empty())
}

/// Whether the types switch in the same way, and `more` has all the differences and covariates of `fewer`.
fn differ_less(fewer: &Population, more: &Population) -> bool {
    let switching =
        |all: &Population| (all.switching.is_empty(), all.switching_by_state.is_empty());
    let differing: FxHashMap<_, _> = more.behaviour(0).into_iter().collect();
    switching(fewer) == switching(more)
        && fewer.behaviour(0).iter().all(|(own, _)| differing.contains_key(own))
        && fewer.covariates.iter().all(|(name, mean)| {
            more.covariates.iter().any(|other| {
                other.0 == *name && (other.1 - mean).abs() <= 1e-9 * (1.0 + mean.abs())
            })
        })
}

fn have_same_features(a: &Model, b: &Model) -> bool {
    let totals = |model: &'_ Model| -> FxHashMap<String, f64> {
        let totals = model.record.fingerprint.iter().flat_map(|print| &print.features);
        let whole = model.of_type(0);
        whole
            .as_ref()
            .unwrap_or(model)
            .weights()
            .iter()
            .map(|(name, _)| name.clone())
            .zip(totals.copied())
            .collect()
    };
    let others = totals(b);
    totals(a)
        .iter()
        .all(|(name, &total)| others.get(name).is_none_or(|&other| are_close(total, other)))
}

fn are_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-5 * a.abs().max(b.abs())
}

fn confounded(model: &Model) -> impl Iterator<Item = &Warning> {
    let warnings = model.record.warnings.iter();
    warnings.filter(|warning| {
        matches!(warning, Warning::Confounded { .. } | Warning::DiscountConfounded(_))
    })
}
