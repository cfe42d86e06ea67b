//! The likelihood against a sum over every path of types, and its slopes against differences.

use irl_grad::{Environment, Expert, Features};
use irl_infer::{Objective, Target};
use mdp_core::{
    Backup, Circumstances, Demonstrations, Dynamics, Gap, Mdp, OutcomeModels, Recorder, Step,
    random_stream,
};
use rand::RngExt;

use super::{Switching, Types, chances::Chances, search};
use crate::{Settings, maximum, settings::Subject};

const GAPS: [Gap; 2] =
    [Gap { episode: 0, after: 2, periods: 3 }, Gap { episode: 2, after: 1, periods: 1 }];

/// Episodes with weights that are even and uneven, forced steps, unrecorded actions, gaps and a goal.
fn episodes(mdp: &Mdp) -> Demonstrations {
    let (mut recorder, mut rng) = (Recorder::keeping_episodes(), random_stream(1, 0));
    for episode in 0..6 {
        let mut state = episode % 3;
        for row in 0..4 {
            let pair = mdp.pairs_of(state).start + rng.random_range(0..2);
            let next = mdp.successors_of(pair)[rng.random_range(0..2)] as usize;
            let mut step =
                Step { forced: (episode, row) == (1, 1), ..Step::new(state, pair, next) };
            step.pair.take_if(|_| episode == 3);
            step.goal = (episode == 4).then_some(3);
            recorder.record_weighted(
                episode,
                step,
                [1.0, 2.0, 0.5 + f64::from(row), 1.0, 1.0, 0.3][episode],
            );
            state = next % 3;
        }
    }
    let covariates = vec![("age".into(), vec![30.0, 41.0, 25.0, 60.0, 33.0, 52.0])];
    recorder.finish().with_circumstances(Circumstances { gaps: GAPS.into(), covariates })
}

/// Runs a check on each kind of model, at a random point.
fn for_each_model(check: impl Fn(&mut search::Posterior, &[f64], &Demonstrations)) {
    let mut builder = Mdp::builder(0.8);
    for state in 0..4 {
        builder.state([[state, (state + 1) % 4], [(state + 2) % 4, (state + 3) % 4]]);
    }
    let mdp = &builder.build().unwrap();
    let dynamics = &Dynamics::Learned(OutcomeModels::new(mdp, &[2, 2], [0, 1].repeat(4)).unwrap());
    let features =
        &Features::by_pair(mdp, 2, (0..16).map(|at| f64::from(at * at % 7) / 3.0).collect())
            .unwrap();
    let (environment, demonstrations) = (Environment { mdp, dynamics, features }, &episodes(mdp));
    for switching in [Switching::None, Switching::Fixed, Switching::ByState(vec![0, 1, 1, 2])] {
        for (count, backup) in [(2, Backup::Max), (3, Backup::Soft)] {
            let (weights, covariates, switching) =
                (Some(vec![1]), vec!["age".into()], switching.clone());
            let types =
                Types { count, weights, temperature: true, discount: true, covariates, switching };
            let settings = &Settings {
                types,
                expert: Expert::boltzmann(backup),
                learn_discount: true,
                ..Settings::default()
            };
            let subject = Subject { environment, demonstrations, settings };
            let one = maximum::find(subject, irl_grad::UNWATCHED).unwrap().posterior;
            let mut posterior =
                search::all_alike(subject, Chances::new(subject).unwrap(), one.layout.blocks())
                    .unwrap();
            // Differences magnify the error of the values.
            for expert in &mut posterior.target.experts {
                expert.planner.effort.accuracy.values = 1e-11;
            }
            let mut rng = random_stream(2, 0);
            let x: Vec<f64> =
                (0..posterior.layout.free()).map(|_| rng.random_range(-1.0..1.0)).collect();
            check(&mut posterior, &x, demonstrations);
        }
    }
}

#[test]
fn the_likelihood_is_the_sum_over_all_paths_of_types() {
    for_each_model(|posterior, x, seen| {
        let at = posterior.layout.values(x);
        let (logs, population) = (
            posterior.target.log_probabilities(&at).unwrap().0,
            posterior.target.roster.chances.population(&at),
        );
        let (types, first) = (logs.len(), population.first_chances(seen).unwrap());
        let mdp = posterior.target.experts[0].planner.environment().mdp;
        let explained: Vec<_> = population.explain(mdp, seen, &logs).unwrap().collect();
        let mut total = 0.0;
        for (episode, rows) in seen.weighted_episodes().unwrap().enumerate() {
            let weight = [1.0, 2.0, 1.0, 1.0, 1.0, 0.3][episode];
            let mut periods: Vec<_> = rows.map(Some).collect();
            for gap in GAPS.iter().filter(|gap| gap.episode as usize == episode) {
                (0..gap.periods).for_each(|_| periods.insert(gap.after as usize, None));
            }
            let (mut sum, mut by_first) = (0.0, vec![0.0; types]);
            for path in 0..types.pow(periods.len() as u32) {
                let kind = |period: usize| path / types.pow(period as u32) % types;
                let mut chance = first[episode][kind(0)];
                for (period, row) in periods.iter().enumerate() {
                    chance *= row
                        .map_or(1.0, |(step, own)| (logs[kind(period)][step] * own / weight).exp());
                    let own = row.and_then(|(step, _)| {
                        population.matrix_of(seen.steps()[step].state as usize)
                    });
                    let (from, to) = (kind(period), kind(period + 1));
                    if period + 1 < periods.len() {
                        let matrix = own.or(population.switching.first().map(Vec::as_slice));
                        chance *= matrix
                            .map_or(f64::from(from == to), |matrix| matrix[from * types + to]);
                    }
                }
                sum += chance;
                by_first[kind(0)] += chance;
            }
            total += weight * sum.ln();
            assert!((explained[episode].log_likelihood - weight * sum.ln()).abs() < 1e-10);
            for (joint, smoothed) in by_first.iter().zip(&explained[episode].smoothed) {
                assert!((joint / sum - smoothed).abs() < 1e-10);
            }
        }
        assert!((posterior.target.log_likelihood(&at).unwrap().choices - total).abs() < 1e-10);
    });
}

#[test]
fn slopes_match_differences() {
    for_each_model(|posterior, x, _| {
        let (at, (value, gradient)) = (posterior.layout.values(x), posterior.evaluate(x).unwrap());
        assert!((posterior.value(x).unwrap() - value).abs() < 1e-9);
        let mut forward = posterior.information(&at, x.len(), 1e-10, false).unwrap().slopes;
        posterior.layout.log_prior(x, &at, &mut forward);
        for index in 0..x.len() {
            let [up, down] = [1e-4, -1e-4].map(|step| {
                let mut moved = x.to_vec();
                moved[index] += step;
                posterior.value(&moved).unwrap()
            });
            let expected = (up - down) / 2e-4;
            assert!(
                (gradient[index] - expected).abs() < 1e-4,
                "{index}: {} {expected}",
                gradient[index]
            );
            assert!(
                (forward[index] - expected).abs() < 1e-4,
                "{index}: {} {expected}",
                forward[index]
            );
        }
    });
}

#[test]
fn renumbering_the_types_changes_no_likelihood() {
    for_each_model(|posterior, x, _| {
        let (at, target) = (posterior.layout.values(x), &mut posterior.target);
        let order = Vec::from_iter((1..target.experts.len()).chain([0]));
        let blocks = target.roster.reordered(posterior.layout.blocks(), &at, &order);
        let moved = blocks.into_iter().map(|block| block.start).collect();
        assert_ne!(moved, at);
        assert!((target.value(&moved).unwrap() - target.value(&at).unwrap()).abs() < 1e-6);
    });
}
