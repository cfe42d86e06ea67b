//! The section of format 2 that holds a model's types.

use irl::{Error, Population};
use serde::{Deserialize, Serialize};

use super::{
    MODEL,
    sections::{Reader, Role, Writer},
    stored::{Estimate, converted},
};

#[derive(Serialize, Deserialize)]
struct Stored {
    types: Vec<Type>,
    features: Vec<(String, usize)>,
    covariates: Vec<(String, f64)>,
    switching: Vec<f64>,
    switching_by_state: Vec<(String, Vec<f64>)>,
}

#[derive(Serialize, Deserialize)]
struct Type {
    share: Estimate,
    first_share: Estimate,
    effects: Vec<Estimate>,
    weights: Vec<Estimate>,
    temperature: Option<Estimate>,
    discount: Option<Estimate>,
    switches: Vec<Estimate>,
}

/// A type as its counterpart in the file, or in memory.
macro_rules! convert {
    ($own:ident => $($other:ident)::+) => {
        $($other)::+ {
            share: $own.share.into(),
            first_share: $own.first_share.into(),
            effects: converted($own.effects),
            weights: converted($own.weights),
            temperature: $own.temperature.map(Into::into),
            discount: $own.discount.map(Into::into),
            switches: converted($own.switches),
        }
    };
}

pub fn write(file: &mut Writer, population: &Population) -> Result<(), Error> {
    let Population { types, features, covariates, switching, switching_by_state } =
        population.clone();
    let types = types.into_iter().map(|own| convert!(own => Type)).collect();
    file.put(
        "types",
        Role::Predictive,
        Stored { types, features, covariates, switching, switching_by_state },
    )
}

pub fn read(file: &mut Reader) -> Result<Option<Population>, String> {
    let Some(Stored { types, features, covariates, switching, switching_by_state }) =
        file.take("types")?
    else {
        return Ok(None);
    };
    let types = types.into_iter().map(|own| convert!(own => irl::Type)).collect();
    let population = Population { types, features, covariates, switching, switching_by_state };
    if population.is_whole() { Ok(Some(population)) } else { Err(MODEL.damaged()) }
}
