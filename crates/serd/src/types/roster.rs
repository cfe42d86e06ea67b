//! The blocks of a fit of types: those of their chances, those that they share, and each one's own.

use std::sync::Arc;

use irl_infer::{Block, Prior as Term, Values};

use super::chances::{BLOCKS, Chances};
use crate::{
    Part, Prior, Temperature,
    blocks::{DISCOUNT, Recipe, TEMPERATURE, WEIGHTS, of_type},
    specification::Specification,
};

/// Of the logarithm of a temperature that differs. It keeps a type that chooses at random finite.
const TEMPERATURE_SD: f64 = 3.0;

/// The blocks that one type has to itself.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Own {
    pub weights: Option<usize>,
    pub temperature: Option<usize>,
    pub discount: Option<usize>,
}

impl Own {
    pub fn blocks(self) -> impl Iterator<Item = usize> {
        [self.weights, self.temperature, self.discount].into_iter().flatten()
    }
}

#[derive(Debug)]
pub(super) struct Roster {
    pub chances: Chances,
    /// The features whose weights differ, and the other free ones, whose block follows the chances'.
    pub own_features: Vec<usize>,
    pub shared_features: Vec<usize>,
    pub own: Vec<Own>,
    /// By type: its parts, and the block of each.
    pub specifications: Vec<Arc<Specification>>,
    pub members: Vec<Vec<usize>>,
}

/// The block of the weights that all types share.
pub(super) const SHARED: usize = BLOCKS;

impl Roster {
    pub fn new(recipe: &Recipe, chances: Chances) -> (Self, Vec<Block>) {
        let Recipe { environment, settings, start, .. } = *recipe;
        let (types, columns) = (&settings.types, environment.features.columns());
        let (own_features, shared_features) = types.split(settings.free_weights(columns));
        let mut held_weights = start.weights.clone();
        own_features.iter().for_each(|&feature| held_weights[feature] = 0.0);

        let Specification { held, parts } = recipe.specification();
        let differs = |name: &str| {
            name == TEMPERATURE && types.temperature || name == DISCOUNT && types.discount
        };
        let mut shared = vec![recipe.weights(WEIGHTS, shared_features.clone(), held_weights)];
        shared.extend(parts.into_iter().skip(1).filter(|part| !differs(&part.block().name)));
        let mut blocks = Vec::from(chances.blocks(settings.prior));
        blocks.extend(shared.iter().map(|part| part.block()));

        let has_scale = matches!(settings.temperature, Temperature::Learned { .. })
            || settings.fixed.iter().any(|&(_, value)| value != 0.0);
        let (mut own, mut specifications, mut members) = (Vec::new(), Vec::new(), Vec::new());
        for number in 0..types.count {
            let (mut parts, mut places) =
                (shared.clone(), Vec::from_iter(SHARED..SHARED + shared.len()));
            let mut add = |is_own: bool, part: &dyn Fn() -> Arc<dyn Part>| {
                is_own.then(|| {
                    let part = part();
                    places.push(blocks.len());
                    blocks.push(part.block());
                    parts.push(part);
                    blocks.len() - 1
                })
            };
            let name = |block| of_type(block, number);
            let weights =
                || recipe.weights(&name(WEIGHTS), own_features.clone(), vec![0.0; columns]);
            own.push(Own {
                weights: add(!own_features.is_empty(), &weights),
                temperature: add(types.temperature && (number > 0 || has_scale), &|| {
                    recipe.temperature(&name(TEMPERATURE))
                }),
                discount: add(types.discount, &|| recipe.discount(&name(DISCOUNT))),
            });
            specifications.push(Arc::new(Specification { held: held.clone(), parts }));
            members.push(places);
        }
        for block in own.iter().filter_map(|own| own.temperature) {
            if blocks[block].priors.is_empty() && settings.prior == Prior::Default {
                blocks[block].priors.push(Term::Transformed {
                    index: 0,
                    mean: start.temperature.ln(),
                    sd: TEMPERATURE_SD,
                });
            }
        }
        (Self { chances, own_features, shared_features, own, specifications, members }, blocks)
    }

    /// The values of one type's parts.
    pub fn of_type(&self, number: usize, at: &Values) -> Values {
        self.members[number].iter().map(|&block| at[block].clone()).collect()
    }

    /// The same blocks, starting at `at`, with the new type `k` being the old `order[k]`.
    pub fn reordered(&self, blocks: &[Block], at: &Values, order: &[usize]) -> Vec<Block> {
        let (mut moved, mut new) = (at.clone(), blocks.to_vec());
        self.chances.reorder(&mut moved, order);
        let held = self.specifications[0].held.temperature;
        let temperature =
            |number: usize| self.own[number].temperature.map_or(held, |block| at[block][0]);
        // Only weights / temperature counts, so any type can be made the one that is held.
        let scale =
            if self.own[0].temperature.is_none() { held / temperature(order[0]) } else { 1.0 };
        for (own, &old) in self.own.iter().zip(order) {
            for (to, from) in
                [own.weights.zip(self.own[old].weights), own.discount.zip(self.own[old].discount)]
                    .into_iter()
                    .flatten()
            {
                moved[to].clone_from(&at[from]);
                new[to].priors.clone_from(&blocks[from].priors);
            }
            own.temperature.inspect(|&block| moved[block][0] = scale * temperature(old));
        }
        for block in self.own.iter().filter_map(|own| own.weights).chain([SHARED]) {
            moved[block].iter_mut().for_each(|weight| *weight *= scale);
        }
        new.into_iter().zip(moved).map(|(block, start)| Block { start, ..block }).collect()
    }
}
