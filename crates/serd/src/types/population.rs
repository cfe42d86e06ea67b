//! How types are drawn and switch, and what an episode then shows of them, row by row.
//!
//! ```text
//! expected(t) = filtered(t - 1)' A(t - 1)          the chances before row t, from its past alone
//! filtered(t) proportional to expected(t) p(., t)
//! smoothed(t) = filtered(t) * A(t) (smoothed(t + 1) / expected(t + 1))
//! ```

use std::borrow::Cow;

use irl_dense::{add_multiple, dot};
use irl_grad::{Error, episode_weight};
use irl_kernels::log_sum;
use mdp_core::{Demonstrations, Mdp};

/// The chances of the types.
#[derive(Clone, Debug, PartialEq)]
pub struct Population {
    /// Those of an episode's first type, where every covariate is at its centre.
    pub shares: Vec<f64>,
    /// What else they depend on.
    pub covariates: Vec<Covariate>,
    /// The switching matrices, each indexed `[from, to]`, or none. The first is the general one.
    pub switching: Vec<Vec<f64>>,
    /// The matrix of each state before any unrolling. If this is empty, all have the general one.
    pub matrix_of_place: Vec<u32>,
}

/// A number that the chances of an episode's first type depend on.
#[derive(Clone, Debug, PartialEq)]
pub struct Covariate {
    /// Its name in the [circumstances](mdp_core::Circumstances).
    pub name: String,
    /// The value at which it has no effect.
    pub centre: f64,
    /// What one unit more adds to the logit of each type.
    pub effects: Vec<f64>,
}

/// What one episode shows of its types.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Explained {
    /// The log-likelihood of its choices, with their weights.
    pub log_likelihood: f64,
    /// The log-probability of each row's choice, given the rows before it, for each unit of its
    /// weight.
    pub log_probabilities: Vec<f64>,
    /// The chance of each type given the rows up to and with each, indexed `[row, type]`.
    pub filtered: Vec<f64>,
    /// The same, given the whole episode.
    pub smoothed: Vec<f64>,
}

impl Population {
    /// The chances of each episode's first type.
    pub fn first_chances(&self, demonstrations: &Demonstrations) -> Result<Vec<Vec<f64>>, Error> {
        let logs: Vec<f64> = self.shares.iter().map(|share| share.ln()).collect();
        let mut all = vec![logs; demonstrations.episode_count()];
        for Covariate { name, centre, effects } in &self.covariates {
            for (energies, value) in all.iter_mut().zip(covariate(demonstrations, name)?) {
                add_multiple(energies, value - centre, effects);
            }
        }
        all.iter_mut().for_each(|energies| softmax(energies));
        Ok(all)
    }

    /// The matrix by which the type changes on leaving a state, unless types never do.
    pub fn matrix_of(&self, place: usize) -> Option<&[f64]> {
        let own = self.matrix_of_place.get(place).copied().unwrap_or(0);
        self.switching.get(own as usize).map(Vec::as_slice)
    }

    /// Explains each episode in turn, given the log-probability of each choice, indexed
    /// `[type][step]`. The demonstrations must have been kept as episodes.
    pub fn explain(
        &self,
        mdp: &Mdp,
        demonstrations: &Demonstrations,
        logs: &[Vec<f64>],
    ) -> Result<impl Iterator<Item = Explained>, Error> {
        let counted =
            || Error::Setting("several types need the demonstrations kept as episodes".into());
        let episodes = demonstrations.weighted_episodes().ok_or_else(counted)?;
        let episodes = episodes.zip(self.first_chances(demonstrations)?).enumerate();
        Ok(episodes.map(move |(episode, (rows, first))| {
            let (rows, gaps) =
                (rows.collect::<Vec<_>>(), demonstrations.circumstances().gaps_of(episode));
            let after = |row: usize| {
                let gap = gaps.binary_search_by_key(&(row as u32 + 1), |gap| gap.after);
                let place = mdp.place(demonstrations.steps()[rows[row].0].state as usize);
                self.across(place, gap.map_or(0, |at| gaps[at].periods))
            };
            let matrices: Vec<_> = (0..rows.len()).map_while(after).collect();
            explain(&rows, &first, &matrices, logs)
        }))
    }

    /// The matrix for leaving a state, and then so many periods unseen.
    fn across(&self, place: usize, mut periods: u32) -> Option<Cow<'_, [f64]>> {
        let (mut matrix, mut power) =
            (Cow::from(self.matrix_of(place)?), Cow::from(&self.switching[0]));
        let product = |a: &[f64], b: &[f64]| -> Vec<f64> {
            a.chunks_exact(self.shares.len()).flat_map(|row| advance(row, b)).collect()
        };
        while periods > 0 {
            if periods % 2 == 1 {
                matrix = product(&matrix, &power).into();
            }
            (power, periods) = (product(&power, &power).into(), periods / 2);
        }
        Some(matrix)
    }
}

/// One episode, given the matrix after each row, or none if types last.
fn explain(
    rows: &[(usize, f64)],
    first: &[f64],
    matrices: &[Cow<[f64]>],
    logs: &[Vec<f64>],
) -> Explained {
    let (types, weight) = (first.len(), episode_weight(rows.iter().copied()));
    let (mut found, mut expected) = (Explained::default(), Vec::new());
    // Logarithms, so that a type which lasts can come back from any disadvantage.
    let mut chances: Vec<f64> = first.iter().map(|chance| chance.ln()).collect();
    for (row, &(step, own)) in rows.iter().enumerate() {
        let joint = |power: f64| {
            chances.iter().zip(logs).map(move |(chance, logs)| chance + power * logs[step])
        };

        let evidence = log_sum(joint(own / weight));
        found.log_likelihood += weight * evidence;
        found.log_probabilities.push(evidence * weight / own);
        chances = joint(own / weight).map(|log| log - evidence).collect();
        found.filtered.extend(chances.iter().map(|log| log.exp()));
        if let Some(matrix) = matrices.get(row) {
            expected.push(advance(&found.filtered[row * types..], matrix));
            chances = expected[row].iter().map(|chance| chance.ln()).collect();
        }
    }
    found.smoothed = found.filtered.clone();
    for row in (1..rows.len()).rev() {
        let (now, later) = found.smoothed[(row - 1) * types..][..2 * types].split_at_mut(types);
        let Some(matrix) = matrices.get(row - 1) else {
            now.copy_from_slice(later);
            continue;
        };
        let ratios = later
            .iter()
            .zip(&expected[row - 1])
            .map(|(later, expected)| later / expected.max(1e-300));
        let ratios: Vec<f64> = ratios.collect();
        now.iter_mut()
            .zip(matrix.chunks_exact(types))
            .for_each(|(now, row)| *now *= dot(row, &ratios));
    }
    found
}

/// `chances' matrix`.
fn advance(chances: &[f64], matrix: &[f64]) -> Vec<f64> {
    let mut next = vec![0.0; chances.len()];
    chances
        .iter()
        .zip(matrix.chunks_exact(chances.len()))
        .for_each(|(&p, row)| add_multiple(&mut next, p, row));
    next
}

/// Turns energies into probabilities.
pub(super) fn softmax(energies: &mut [f64]) {
    let highest = energies.iter().copied().fold(f64::MIN, f64::max);
    energies.iter_mut().for_each(|energy| *energy = (*energy - highest).exp());
    let total: f64 = energies.iter().sum();
    energies.iter_mut().for_each(|weight| *weight /= total);
}

pub(super) fn episode_weights(demonstrations: &Demonstrations) -> Vec<f64> {
    demonstrations.weighted_episodes().into_iter().flatten().map(episode_weight).collect()
}

/// A covariate that every episode has.
pub(super) fn covariate<'a>(
    demonstrations: &'a Demonstrations,
    name: &str,
) -> Result<&'a [f64], Error> {
    let values = demonstrations.circumstances().covariate(name).unwrap_or_default();
    let episodes = demonstrations.episode_count();
    match episodes.abs_diff(values.iter().filter(|value| value.is_finite()).count()) {
        0 => Ok(values),
        lacking => Err(Error::Setting(format!(
            "the shares of the types depend on {name:?}, which is no number in the first row of \
             {lacking} of the {episodes} episodes; fill it in"
        ))),
    }
}
