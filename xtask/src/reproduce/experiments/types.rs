//! Whether hidden types are recovered, their intervals cover, and BIC finds their number.

use anyhow::{Context, Result};
use irl_grad::{Environment, Expert, Features, Parameters};
use mdp_core::{
    Backup, Circumstances, Demonstrations, Dynamics, Mdp, OutcomeModels, Solver, Start, Task,
    random_stream,
};
use rand::{RngExt, distr::weighted::WeightedIndex};
use serd::{Errors, Fit, Interval, Settings, Switching, Types};

use crate::reproduce::{
    section::{Cell, Section, Table},
    study::{Draw, Study, in_parallel},
};

/// A machine wears through so many states. It is run, or serviced for a fee.
const STATES: usize = 8;
const DISCOUNT: f64 = 0.9;
/// The chances of staying and of wearing when it is run, and of each level of repair.
const OUTCOMES: [f64; 4] = [0.5, 0.5, 0.8, 0.2];
const WEAR: f64 = 0.5;
/// The most data sets for coverage, and for the choice of the number of types.
const MOST_DATA_SETS: usize = 200;
const MOST_CHOICES: usize = 20;

/// Owners who differ in their fee. Their types are listed by fee, which is how they are matched.
struct Owners {
    name: &'static str,
    fees: &'static [f64],
    shares: &'static [f64],
    /// What a covariate, drawn from -1 to 1, adds to the logit of the second type.
    effect: Option<f64>,
    /// The chance that each of two types turns into the other.
    leaves: Option<[f64; 2]>,
    episodes: usize,
    steps: usize,
}

const TWO: Owners = Owners {
    name: "two types",
    fees: &[2.0, 6.0],
    shares: &[0.65, 0.35],
    effect: None,
    leaves: None,
    episodes: 150,
    steps: 30,
};
const WORLDS: [Owners; 4] = [
    TWO,
    Owners {
        name: "three types",
        fees: &[1.0, 3.0, 7.0],
        shares: &[0.5, 0.3, 0.2],
        steps: 60,
        ..TWO
    },
    Owners { name: "covariate", effect: Some(1.5), ..TWO },
    Owners { name: "switching", leaves: Some([0.03, 0.08]), episodes: 50, steps: 100, ..TWO },
];

/// One number of one fit: its kind, the truth, the estimate and its interval.
type Finding = (&'static str, f64, f64, Option<Interval>);

pub fn run(study: &Study) -> Result<Section> {
    let mut builder = Mdp::builder(DISCOUNT);
    for state in 0..STATES {
        builder.state([[state, (state + 1).min(STATES - 1)], [0, 1]]);
    }
    let mdp = &builder.build()?;
    let dynamics = &Dynamics::Learned(OutcomeModels::new(mdp, &[2, 2], [0, 1].repeat(STATES))?);
    let rows = (0..STATES).flat_map(|state| [0.0, -(state as f64), -1.0, 0.0]);
    let environment =
        Environment { mdp, dynamics, features: &Features::by_pair(mdp, 2, rows.collect())? };

    let data_sets = study.effort.data_sets.min(MOST_DATA_SETS);
    let seeds: Vec<u64> = (0..data_sets).map(|set| study.seed(Draw::Training, set)).collect();
    let few = &seeds[..(data_sets / 5).clamp(1, MOST_CHOICES)];
    let headings =
        ["world", "estimates", "mean truth", "mean error", "root mean square error", "coverage"];
    let mut recovery =
        Table::new("Recovery, and the share of 95% intervals that hold the truth", headings);
    let mut choice = Table::new(
        "The number of types that BIC chooses",
        ["world", "too few", "right", "too many"],
    );
    for owners in &WORLDS {
        let count = owners.fees.len();
        let findings = in_parallel(owners.name, &seeds, |&seed| {
            let seen = owners.demonstrate(environment, seed)?;
            owners.compare(&serd::fit(
                environment,
                &seen,
                &owners.settings(count, Errors::Information),
            )?)
        })?
        .concat();
        for kind in ["weights", "shares", "effect", "switching rates"] {
            let own = Vec::from_iter(findings.iter().filter(|finding| finding.0 == kind));
            let mean = |of: fn(&Finding) -> f64| {
                own.iter().map(|one| of(one)).sum::<f64>() / own.len() as f64
            };
            let numbers = [
                mean(|one| one.1),
                mean(|one| one.2 - one.1),
                mean(|one| (one.2 - one.1).powi(2)).sqrt(),
                mean(|one| {
                    one.3.is_some_and(|ends| (ends.low..=ends.high).contains(&one.1)).into()
                }),
            ];
            if !own.is_empty() {
                recovery.push(
                    [owners.name, kind]
                        .map(Cell::text)
                        .into_iter()
                        .chain(numbers.map(Cell::Number)),
                );
            }
        }
        let chosen = in_parallel(owners.name, few, |&seed| {
            let (seen, mut best) = (owners.demonstrate(environment, seed)?, (f64::INFINITY, 0));
            for types in 1..=count + 1 {
                let fit = serd::fit(environment, &seen, &owners.settings(types, Errors::None))?;
                let bic = fit.free_parameters as f64 * seen.weighted_choices().ln()
                    - 2.0 * fit.log_likelihood.total();
                best = if bic < best.0 { (bic, types) } else { best };
            }
            Ok(best.1.cmp(&count) as i32)
        })?;
        let times =
            [-1, 0, 1].map(|side| Cell::text(chosen.iter().filter(|&&own| own == side).count()));
        choice.push([Cell::text(owners.name)].into_iter().chain(times));
    }
    let text = format!(
        "Owners of a machine with {STATES} states of wear differ in what a service costs them. Each world has \
         {data_sets} data sets of 4,500 to 9,000 choices, fitted with the default prior and with the dynamics \
         learned too. On {} of them, BIC chooses among one type and up to one more than the truth.",
        few.len()
    );
    Ok(Section {
        text: vec![text],
        figures: Vec::new(),
        tables: vec![recovery, choice],
        notes: Vec::new(),
    })
}

impl Owners {
    fn settings(&self, count: usize, errors: Errors) -> Settings {
        let types = Types {
            weights: Some(vec![0]),
            covariates: Vec::from_iter(self.effect.map(|_| "z".into())),
            switching: if self.leaves.is_some() { Switching::Fixed } else { Switching::None },
            ..Types::new(count)
        };
        let types = if count > 1 { types } else { Types::default() };
        Settings { types, errors, expert: Expert::boltzmann(Backup::Soft), ..Settings::default() }
    }

    fn first_chances(&self, covariate: f64) -> Vec<f64> {
        let mut odds = self.shares.to_vec();
        odds[1] *= (self.effect.unwrap_or(0.0) * covariate).exp();
        odds.iter().map(|own| own / odds.iter().sum::<f64>()).collect()
    }

    fn demonstrate(
        &self,
        Environment { mdp, dynamics, features }: Environment,
        seed: u64,
    ) -> Result<Demonstrations> {
        let (probabilities, mut rng) = (&dynamics.probabilities(&OUTCOMES), random_stream(seed, 0));
        let mut policies = Vec::new();
        for &fee in self.fees {
            let (parameters, mut solver) =
                (Parameters::new(vec![fee, WEAR], OUTCOMES.into()), Solver::new(mdp));
            let rewards = features.rewards(&parameters.weights);
            let solution = solver.solve(&Task::new(probabilities, &rewards, Backup::Soft))?;
            policies.push(Expert::boltzmann(Backup::Soft).policy(mdp, &solution.q, &parameters));
        }
        let covariates: Vec<f64> =
            (0..self.episodes).map(|_| rng.random_range(-1.0..1.0)).collect();
        let mut episodes = vec![Vec::new(); self.episodes];
        for (steps, &covariate) in episodes.iter_mut().zip(&covariates) {
            let mut kind = rng.sample(WeightedIndex::new(self.first_chances(covariate))?);
            let mut at = Start { goal: None, state: rng.random_range(0..STATES as u32) };
            for _ in 0..self.steps {
                let step =
                    mdp_core::simulate(mdp, probabilities, &policies[kind], at, &mut rng).next();
                at.state = step.and_then(|step| step.next).context("a machine stopped")?;
                steps.extend(step);
                kind ^=
                    usize::from(self.leaves.is_some_and(|leaves| rng.random_bool(leaves[kind])));
            }
        }
        let circumstances =
            Circumstances { gaps: Vec::new(), covariates: vec![("z".into(), covariates)] };
        Ok(Demonstrations::from_episodes(episodes).with_circumstances(circumstances))
    }

    fn compare(&self, fit: &Fit) -> Result<Vec<Finding>> {
        let serd::Mixture { types, population, .. } =
            fit.mixture.as_ref().context("a fit has no types")?;
        let mut order = Vec::from_iter(0..types.len());
        order.sort_by(|&a, &b| {
            types[a].parameters.weights[0].total_cmp(&types[b].parameters.weights[0])
        });
        let weight = |number: usize, feature: usize, truth| {
            let serd::Type { parameters, uncertainty, .. } = &types[number];
            (
                "weights",
                truth,
                parameters.weights[feature],
                uncertainty.as_ref().and_then(|all| all.weights[feature]),
            )
        };
        let shares =
            self.first_chances(population.covariates.first().map_or(0.0, |own| own.centre));
        let mut all = vec![weight(0, 1, WEAR)];
        for (kind, &number) in order.iter().enumerate() {
            all.push(weight(number, 0, self.fees[kind]));
            // The other shares determine the first.
            all.extend((kind > 0).then(|| {
                ("shares", shares[kind], population.shares[number], types[number].first_interval)
            }));
            all.extend(self.leaves.map(|leaves| {
                let (rate, interval) = types[number].switches[1 - number];
                ("switching rates", leaves[kind], rate, interval)
            }));
        }
        all.extend(self.effect.map(|effect| {
            let truth = if order[1] == 1 { effect } else { -effect };
            ("effect", truth, population.covariates[0].effects[1], types[1].effect_intervals[0])
        }));
        Ok(all)
    }
}
