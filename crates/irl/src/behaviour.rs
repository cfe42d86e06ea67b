//! How an agent plans and chooses: as overridden, else as its model, else as the `[fit]` table says.

use std::sync::Arc;

use irl_grad::{Expert, Lapse};
use irl_table::{message, option};

use crate::{
    Backup, Discount, Error, Estimate, FitOptions, Model, Overrides, Policy, Problem, Temperature,
    Warning, limits,
};

pub(crate) struct Behaviour {
    pub backup: Backup,
    pub temperature: f64,
    pub lapse_rate: Option<f64>,
}

impl Behaviour {
    pub fn of_model(model: &Model) -> Self {
        let lapse_rate = model.lapse_rate.map(|rate| rate.value);
        Self { backup: model.backup, temperature: model.temperature.value, lapse_rate }
    }

    /// What a fit would assume. The table has no value for what a fit would learn.
    pub fn of_table(
        table: &FitOptions,
        overrides: &Overrides,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self, Error> {
        if table.policy == Some(Policy::Lapse)
            && (overrides.policy, overrides.lapse_rate) == (None, None)
        {
            let mut policy = option("policy").word(Policy::Lapse);
            policy.in_table = true;
            return Err(Error::input(message![policy, " needs ", option("lapse_rate")]));
        }
        let learns =
            table.temperature == Some(Temperature::Learn) || table.temperature_prior.is_some();
        if learns && overrides.temperature.is_none() {
            warnings.push(Warning::TemperatureAssumed(Temperature::DEFAULT));
        }
        let temperature =
            table.temperature.and_then(Temperature::fixed).unwrap_or(Temperature::DEFAULT);
        Ok(Self { backup: table.backup(), temperature, lapse_rate: None })
    }

    pub fn overridden(self, overrides: &Overrides) -> Result<Self, Error> {
        let temperature = overrides.temperature.unwrap_or(self.temperature);
        check_temperature(temperature)?;
        let lapse_rate = match (overrides.policy, overrides.lapse_rate, self.lapse_rate) {
            (Some(Policy::Boltzmann), Some(_), _) => {
                Err(Error::input("the boltzmann policy has no lapse rate; leave one of them out"))
            }
            (Some(Policy::Boltzmann), None, _) => Ok(None),
            (Some(Policy::Lapse), None, None) => {
                Err(Error::input(message!["the lapse policy needs ", option("lapse_rate")]))
            }
            (_, Some(rate), _) if !(rate > 0.0 && rate < 1.0) => Err(Error::input(format!(
                "the lapse rate is {rate}; it must lie strictly between 0 and 1"
            ))),
            (_, rate, own) => Ok(rate.or(own)),
        }?;
        Ok(Self { backup: overrides.backup.unwrap_or(self.backup), temperature, lapse_rate })
    }
}

/// The problem at the discount that the agent plans with, unless that is its own. A learned discount
/// comes with its model. A held one belongs to the problem, so the two must agree.
pub(crate) fn discounted(
    problem: &Problem,
    model: Option<&Model>,
    overrides: &Overrides,
) -> Result<Option<Problem>, Error> {
    let definition = problem.definition();
    let stated = definition.fit.discount.and_then(Discount::fixed).unwrap_or(definition.discount);
    let discount = match (overrides.discount, model.and_then(|model| model.discount)) {
        (Some(given), _) => given,
        (None, Some(Estimate { value, held: true, .. })) if value != stated => {
            return Err(Error::input(message![
                format!(
                    "the model was fitted at a discount of {value}, and the problem's is {stated}; "
                ),
                "choose one with ",
                option("discount")
            ]));
        }
        (None, own) => own.map_or(stated, |own| own.value),
    };
    (discount != definition.discount).then(|| problem.with_discount(discount)).transpose()
}

pub(crate) fn expert(backup: Backup, policy: Policy) -> Expert {
    match policy {
        Policy::Boltzmann => Expert::boltzmann(backup.into()),
        Policy::Lapse => Expert { backup: backup.into(), policy_map: Arc::new(Lapse) },
    }
}

pub(crate) fn check_temperature(temperature: f64) -> Result<(), Error> {
    let (lowest, highest) = (1.0 / limits::MAGNITUDE, limits::MAGNITUDE);
    if (lowest..=highest).contains(&temperature) {
        return Ok(());
    }
    Err(Error::input(format!(
        "the temperature is {temperature:?}; give a positive number from {lowest:.0e} to {highest:e}"
    )))
}
