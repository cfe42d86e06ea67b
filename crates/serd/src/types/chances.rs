//! The chances of the types, as a function of their blocks.
//!
//! ```text
//! first type   P(k | z)     proportional to  share(k) exp(effects(k) . (z - mean z)),   effects(1) = 0
//! switching    P(k | j, s)  proportional to  switching(j, k) exp(offset(s, j, k))
//! ```
//!
//! The shares and each row of the general matrix have one pseudo-count for each type. The offsets
//! are exchangeable, with a spread that is chosen from the data.

use irl_dense::{Matrix, add_multiple, dot};
use irl_grad::{Error, TypeTables};
use irl_infer::{Block, Prior as Term, Role, Transform, Values};

use super::{Covariate, Population, Switching};
use crate::{
    Prior,
    blocks::{SHARE_EFFECTS, SHARES, STATE_SWITCHING, SWITCHING},
    settings::Subject,
};

/// The chance of keeping a type, and the spread of the offsets, where a fit starts.
const FIRST_STAY: f64 = 0.9;
const FIRST_SPREAD: f64 = 1.0;
/// Probabilities are divided by, and so kept above this.
const SMALLEST: f64 = 1e-300;

/// The first four blocks of a fit of types. Those that it does not need are empty.
pub(super) const BLOCKS: usize = 4;
pub(super) const SHARE: usize = 0;
pub(super) const EFFECT: usize = 1;
pub(super) const GENERAL: usize = 2;
pub(super) const OFFSET: usize = 3;

#[derive(Debug)]
pub(super) struct Chances {
    pub types: usize,
    /// Each covariate's name, mean and standard deviation.
    covariates: Vec<(String, f64, f64)>,
    /// The covariates less their means, indexed `[episode, covariate]`.
    centred: Vec<f64>,
    /// The switching matrices, and that of each place. One that was never left has the general one.
    pub matrices: usize,
    pub matrix_of_place: Vec<u32>,
}

impl Chances {
    pub fn new(Subject { environment, demonstrations, settings }: Subject) -> Result<Self, Error> {
        let (types, mdp) = (&settings.types, environment.mdp);
        let (mut covariates, mut columns) = (Vec::new(), Vec::new());
        let weights = super::population::episode_weights(demonstrations);
        let mean = |values: &[f64]| dot(values, &weights) / weights.iter().sum::<f64>();
        for name in &types.covariates {
            let values = super::population::covariate(demonstrations, name)?;
            if values.iter().all(|&value| value == values[0]) {
                return Err(Error::Setting(format!(
                    "{name:?} is the same in every episode, so the shares cannot depend on it"
                )));
            }
            let centre = mean(values);
            let centred: Vec<f64> = values.iter().map(|value| value - centre).collect();
            let squares: Vec<f64> = centred.iter().map(|value| value * value).collect();
            covariates.push((name.clone(), centre, mean(&squares).sqrt()));
            columns.push(centred);
        }
        let row = |episode| columns.iter().map(move |column: &Vec<f64>| column[episode]);
        let centred = (0..weights.len()).flat_map(row).collect();

        let (mut matrices, mut matrix_of_place) =
            (usize::from(types.switching != Switching::None), Vec::new());
        if let Switching::ByState(groups) = &types.switching {
            let group = |place: usize| groups.get(place).copied().unwrap_or(place as u32);
            let mut left: Vec<u32> = demonstrations
                .counts()
                .map(|(step, _)| group(mdp.place(step.state as usize)))
                .collect();
            left.sort_unstable();
            left.dedup();
            let matrix = |place| left.binary_search(&group(place)).map_or(0, |at| at as u32 + 1);
            (matrices, matrix_of_place) = (left.len() + 1, (0..mdp.places()).map(matrix).collect());
        }
        Ok(Self { types: types.count, covariates, centred, matrices, matrix_of_place })
    }

    pub fn blocks(&self, prior: Prior) -> [Block; BLOCKS] {
        let (types, has_prior) = (self.types, prior == Prior::Default);
        let distributions = |name, start: Vec<f64>| {
            let rows = start.len() / types;
            Block::new(name, start, Transform::Softmax { sizes: vec![types; rows] })
                .with_priors(has_prior.then(|| Term::Dirichlet { pseudo_counts: vec![1.0; rows] }))
                .with_role(Role::Nuisance)
        };
        let units =
            self.covariates.iter().map(|&(.., sd)| sd).collect::<Vec<_>>().repeat(types - 1);
        let weak = (0..units.len()).filter(|_| has_prior).map(|index| Term::Weak { index });
        let leave = (1.0 - FIRST_STAY) / (types - 1) as f64;
        let general = (0..self.matrices.min(1) * types * types)
            .map(|cell| if cell % (types + 1) == 0 { FIRST_STAY } else { leave });
        let offsets = self.matrices.saturating_sub(1) * types * types;
        [
            distributions(SHARES, vec![1.0 / types as f64; types]),
            Block::new(SHARE_EFFECTS, vec![0.0; units.len()], Transform::Linear { units })
                .with_priors(weak),
            distributions(SWITCHING, general.collect()),
            Block::real(STATE_SWITCHING, vec![0.0; offsets])
                .with_priors(
                    (has_prior && offsets > 0).then_some(Term::Exchangeable { sd: FIRST_SPREAD }),
                )
                .with_role(Role::Nuisance),
        ]
    }

    /// The covariates of each row of the first chances.
    fn patterns(&self) -> impl Iterator<Item = &[f64]> {
        let width = self.covariates.len();
        (0..self.centred.len().checked_div(width).unwrap_or(1))
            .map(move |row| &self.centred[row * width..][..width])
    }

    /// The energies of every chance, from those of the shares and of the general matrix.
    fn energies(
        &self,
        shares: &[f64],
        effects: &[f64],
        general: &[f64],
        offsets: &[f64],
    ) -> TypeTables {
        let mut all = TypeTables { first: Vec::new(), switching: general.repeat(self.matrices) };
        for covariates in self.patterns() {
            let row = all.first.len();
            all.first.extend_from_slice(shares);
            let own = effects.chunks_exact(covariates.len().max(1));
            all.first[row + 1..]
                .iter_mut()
                .zip(own)
                .for_each(|(energy, own)| *energy += dot(own, covariates));
        }
        add_multiple(&mut all.switching[general.len()..], 1.0, offsets);
        all
    }

    pub fn tables(&self, at: &Values) -> TypeTables {
        let logs =
            |block: usize| at[block].iter().map(|p| p.max(SMALLEST).ln()).collect::<Vec<_>>();
        let mut all = self.energies(&logs(SHARE), &at[EFFECT], &logs(GENERAL), &at[OFFSET]);
        rows_mut(&mut all, self.types).for_each(super::population::softmax);
        all
    }

    /// The gradient of `sum of counts * log chance`.
    pub fn pull_back(
        &self,
        at: &Values,
        tables: &TypeTables,
        counts: &TypeTables,
    ) -> [Vec<f64>; BLOCKS] {
        let (types, mut by_energy) = (self.types, counts.clone());
        for (row, chances) in rows_mut(&mut by_energy, types).zip(rows(tables, types)) {
            add_multiple(row, -row.iter().sum::<f64>(), chances);
        }
        let by_chance = |table: &[f64], chances: &[f64]| {
            let mut sum = vec![0.0; chances.len()];
            table
                .chunks_exact(chances.len().max(1))
                .for_each(|part| add_multiple(&mut sum, 1.0, part));
            sum.iter().zip(chances).map(|(slope, chance)| slope / chance.max(SMALLEST)).collect()
        };
        let mut effects = vec![0.0; at[EFFECT].len()];
        for (row, covariates) in by_energy.first.chunks_exact(types).zip(self.patterns()) {
            let own = effects.chunks_exact_mut(covariates.len().max(1));
            own.zip(&row[1..]).for_each(|(sum, &slope)| add_multiple(sum, slope, covariates));
        }
        [
            by_chance(&by_energy.first, &at[SHARE]),
            effects,
            by_chance(&by_energy.switching, &at[GENERAL]),
            by_energy.switching[at[GENERAL].len()..].to_vec(),
        ]
    }

    /// The Fisher matrix along some directions, had the types been seen.
    pub fn fisher(&self, at: &Values, counts: &TypeTables, directions: &[&Values]) -> Matrix {
        let (types, tables) = (self.types, self.tables(at));
        let mut scores = Vec::new();
        for direction in directions {
            let relative = |block: usize| {
                let change = |index: usize| direction[block].get(index).copied().unwrap_or(0.0);
                at[block]
                    .iter()
                    .enumerate()
                    .map(|(index, p)| change(index) / p.max(SMALLEST))
                    .collect::<Vec<_>>()
            };
            let changes = self.energies(
                &relative(SHARE),
                &direction[EFFECT],
                &relative(GENERAL),
                &direction[OFFSET],
            );
            for ((changes, chances), counts) in
                rows(&changes, types).zip(rows(&tables, types)).zip(rows(counts, types))
            {
                let (mean, trials) = (dot(changes, chances), counts.iter().sum::<f64>());
                scores.extend(
                    changes
                        .iter()
                        .zip(chances)
                        .map(|(change, p)| (trials * p).sqrt() * (change - mean)),
                );
            }
        }
        irl_dense::gram(
            irl_dense::rows(&scores, tables.first.len() + tables.switching.len()).transpose(),
        )
    }

    /// Renumbers the types: the new type `k` is the old `order[k]`.
    pub fn reorder(&self, at: &mut Values, order: &[usize]) {
        let types = self.types;
        at[SHARE] = order.iter().map(|&old| at[SHARE][old]).collect();
        let width = self.covariates.len();
        let effects = [&vec![0.0; width][..], &at[EFFECT]].concat();
        let effect = |old: usize, column: usize| {
            effects[old * width + column] - effects[order[0] * width + column]
        };
        at[EFFECT] = order[1..]
            .iter()
            .flat_map(|&old| (0..width).map(move |column| effect(old, column)))
            .collect();
        for block in [GENERAL, OFFSET] {
            for matrix in at[block].chunks_exact_mut(types * types) {
                let old = matrix.to_vec();
                for (cell, value) in matrix.iter_mut().enumerate() {
                    *value = old[order[cell / types] * types + order[cell % types]];
                }
            }
        }
    }

    pub fn population(&self, at: &Values) -> Population {
        let covariate = |(column, (name, centre, _)): (usize, &(String, f64, f64))| {
            let others = at[EFFECT].iter().copied().skip(column).step_by(self.covariates.len());
            Covariate {
                name: name.clone(),
                centre: *centre,
                effects: [0.0].into_iter().chain(others).collect(),
            }
        };
        Population {
            shares: at[SHARE].clone(),
            covariates: self.covariates.iter().enumerate().map(covariate).collect(),
            switching: self
                .tables(at)
                .switching
                .chunks_exact(self.types.pow(2))
                .map(Vec::from)
                .collect(),
            matrix_of_place: self.matrix_of_place.clone(),
        }
    }
}

/// Each distribution in turn.
pub(super) fn rows(tables: &TypeTables, types: usize) -> impl Iterator<Item = &[f64]> {
    tables.first.chunks_exact(types).chain(tables.switching.chunks_exact(types))
}

pub(super) fn rows_mut(tables: &mut TypeTables, types: usize) -> impl Iterator<Item = &mut [f64]> {
    tables.first.chunks_exact_mut(types).chain(tables.switching.chunks_exact_mut(types))
}
