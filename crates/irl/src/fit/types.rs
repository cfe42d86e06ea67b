//! Several types of expert: options in, labels out.

use std::mem::take;

use irl_grad::MOST_TYPES;
use irl_infer::Estimates;
use irl_table::{message, option, quoted};
use serd::{Finding, Mixture, blocks};

use super::spread::{Label, of_block};
use crate::{
    Error, Estimate, FitOptions, Interval, Model, Parameter, Population, Problem, Reward, Runaways,
    Switching, Type, Warning,
};

/// Takes the options about types. What qualifies them has no effect on one type, so that a loop
/// over their number can start there.
pub(super) fn settings(
    problem: &Problem,
    options: &mut FitOptions,
    settings: &mut serd::Settings,
) -> Result<(), Error> {
    let (vary, covariates) = (take(&mut options.vary), take(&mut options.type_shares));
    let switching = options.switching.take().unwrap_or_default();
    let Some(count) = options.types.take() else {
        let given = [
            ("vary", !vary.is_empty()),
            ("type_shares", !covariates.is_empty()),
            ("switching", switching != Switching::None),
        ];
        return match given.into_iter().find(|&(_, is_given)| is_given) {
            Some((name, _)) => {
                Err(Error::input(message![option(name), " needs ", option("types")]))
            }
            None => Ok(()),
        };
    };
    if !(1..=MOST_TYPES).contains(&count) {
        let range = format!(" is {count}; it must lie between 1 and {MOST_TYPES}");
        return Err(Error::input(message![option("types"), range]));
    }
    let mut types =
        serd::Types { weights: (!vary.is_empty()).then(Vec::new), ..serd::Types::new(count) };
    for name in &vary {
        let refuse = |why: String| Err(Error::input(message![option("vary"), why]));
        match (problem.find_feature(name.trim()), name.trim().trim_start_matches("expert.")) {
            (Some(feature), _) if settings.fixed.iter().any(|&(held, _)| held == feature) => {
                return refuse(format!(
                    " names {}, whose weight is held; choose one or the other",
                    quoted(name)
                ));
            }
            (Some(feature), _) => types.weights.iter_mut().for_each(|all| all.push(feature)),
            (None, "weights") => types.weights = None,
            (None, "temperature") => types.temperature = true,
            (None, "discount") => types.discount = true,
            (None, _) => {
                let unknown = problem.feature_names().unknown("feature", name);
                return refuse(format!(
                    " takes features, weights, temperature and discount: {unknown}"
                ));
            }
        }
    }
    for (name, demonstrations) in
        covariates.iter().flat_map(|name| Some(name).zip(problem.demonstrations()))
    {
        let heading = problem.find_covariate(demonstrations, name.trim())?.to_owned();
        types.covariates.extend((!types.covariates.contains(&heading)).then_some(heading));
    }
    types.switching = match switching {
        Switching::None => serd::Switching::None,
        Switching::Fixed => serd::Switching::Fixed,
        Switching::State => serd::Switching::ByState(
            (0..problem.states().len()).map(|state| problem.present_of(state) as u32).collect(),
        ),
    };
    settings.learn_discount |= types.discount;
    if count > 1 {
        settings.types = types;
    }
    Ok(())
}

/// Adds its types to a model of the largest one, and leaves in the rest of it what they all share.
pub(super) fn label(
    problem: &Problem,
    settings: &serd::Types,
    mixture: &Mixture,
    model: &mut Model,
) {
    let has_errors = model.record.errors != crate::Errors::None;
    let estimate = |value: f64, interval: Option<serd::Interval>| Estimate {
        interval: interval
            .filter(|_| has_errors)
            .map(|serd::Interval { std_error, low, high }| Interval { std_error, low, high }),
        ..Estimate::bare(value)
    };
    let Mixture { types, own_features, population, holds_temperature, .. } = mixture;
    let of_type = |(number, own): (usize, &serd::Type)| {
        let (known, temperature) = (own.uncertainty.as_ref(), own.parameters.temperature);
        let weight = |&feature: &usize| {
            estimate(own.parameters.weights[feature], known.and_then(|all| all.weights[feature]))
        };
        let effect = |(covariate, &interval): (&serd::Covariate, _)| match number {
            0 => Estimate::held(0.0),
            _ => estimate(covariate.effects[number], interval),
        };
        Type {
            share: estimate(own.share, own.share_interval),
            first_share: estimate(population.shares[number], own.first_interval),
            effects: population.covariates.iter().zip(&own.effect_intervals).map(effect).collect(),
            weights: own_features.iter().map(weight).collect(),
            temperature: settings.temperature.then(|| match number == 0 && *holds_temperature {
                true => Estimate::held(temperature),
                false => estimate(temperature, known.and_then(|all| all.temperature)),
            }),
            discount: settings
                .discount
                .then(|| estimate(own.discount, known.and_then(|all| all.discount))),
            switches: own
                .switches
                .iter()
                .map(|&(rate, interval)| estimate(rate, interval))
                .collect(),
        }
    };
    let own_matrix = |(state, &matrix): (usize, &u32)| {
        (matrix > 0).then(|| {
            (problem.state_label(state).to_owned(), population.switching[matrix as usize].clone())
        })
    };
    let present = population.matrix_of_place.iter().take(problem.present_states());
    model.population = Some(Population {
        types: types.iter().enumerate().map(of_type).collect(),
        features: own_features
            .iter()
            .map(|&feature| (problem.feature_names().get(feature).into(), feature))
            .collect(),
        covariates: population
            .covariates
            .iter()
            .map(|own| (own.name.clone(), own.centre))
            .collect(),
        switching: population.switching.first().cloned().unwrap_or_default(),
        switching_by_state: present.enumerate().filter_map(own_matrix).collect(),
    });
    let shared = model
        .weights()
        .iter()
        .enumerate()
        .filter(|(feature, _)| own_features.binary_search(feature).is_err());
    model.reward = Reward::Linear(shared.map(|(_, weight)| weight.clone()).collect());
    model.discount.take_if(|_| settings.discount);
}

/// The labels of the types' own blocks, and of their chances.
pub(super) fn labels(estimates: &Estimates, model: &Model) -> Vec<Label> {
    let Some(population) = &model.population else { return Vec::new() };
    let (mut all, numbers) = (Vec::new(), 0..population.types.len());
    let of = |number, own| Parameter::OfType(number, Box::new(own));
    for number in numbers.clone() {
        let name = |block| blocks::of_type(block, number);
        let weights =
            population.features.iter().map(|(name, _)| of(number, Parameter::Weight(name.clone())));
        all.extend(of_block(estimates, &name(blocks::WEIGHTS), weights));
        all.extend(of_block(
            estimates,
            &name(blocks::TEMPERATURE),
            [of(number, Parameter::Temperature)],
        ));
        all.extend(of_block(estimates, &name(blocks::DISCOUNT), [of(number, Parameter::Discount)]));
    }
    let chances = |block, is_in: &dyn Fn(&str) -> bool| {
        let named = numbers.clone().flat_map(|number| {
            population.chances(number).into_iter().map(move |(name, _)| (number, name))
        });
        let labels = named
            .filter(|(_, name)| is_in(name))
            .map(|(number, name)| of(number, Parameter::Other(name)));
        Vec::from_iter(of_block(estimates, block, labels))
    };
    let first = if population.has_plain_shares() { "share" } else { "first_share" };
    all.extend(chances(blocks::SHARES, &|name| name == first));
    all.extend(chances(blocks::SHARE_EFFECTS, &|name| name.starts_with("share.")));
    if population.switching_by_state.is_empty() {
        all.extend(chances(blocks::SWITCHING, &|name| name.starts_with("to_type")));
    }
    all
}

/// The warning for a finding about types. A weight that runs away joins the `runaways` instead.
pub(super) fn warning(
    problem: &Problem,
    types: &serd::Types,
    finding: &Finding,
    runaways: &mut Runaways,
) -> Option<Warning> {
    let covariate = |&index: &usize| types.covariates[index].clone();
    Some(match *finding {
        Finding::OfType(number, ref own) => match **own {
            Finding::RunsAway { feature, upwards } => {
                let name = format!("type{}.{}", number + 1, problem.feature_names().get(feature));
                if upwards { &mut runaways.rising } else { &mut runaways.falling }.push(name);
                return None;
            }
            Finding::DiscountAtLimit { upper } => {
                Warning::TypeDiscountAtLimit { number: number + 1, upper }
            }
            _ => Warning::TypeTemperatureRunsAway(number + 1),
        },
        Finding::TypeIsEmpty(number) => Warning::TypeIsEmpty(number + 1),
        Finding::TypesAlike(a, b) => Warning::TypesAlike(a + 1, b + 1),
        Finding::TypesConfounded => Warning::TypesConfounded,
        Finding::ShareRunsAway(ref index) => Warning::ShareRunsAway(covariate(index)),
        Finding::CovariatesConfounded(ref all) => {
            Warning::CovariatesConfounded(all.iter().map(covariate).collect())
        }
        _ => return None,
    })
}
