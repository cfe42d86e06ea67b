use irl_grad::{Error, Expert, Features, Parameters};
use mdp_core::{Backup, Demonstrations, Dynamics, Mdp, Method, Step};

use crate::cases::{Case, assert_close, flatten};

/// A two-way ring road with a side exit, and one trip from state 0 to each of `goals`.
fn ring(links: usize, goals: &[usize]) -> Case {
    let mut builder = Mdp::builder(1.0);
    for link in 0..links {
        builder.state(
            [[(link + 1) % links], [(link + links - 1) % links], [links]]
                .into_iter()
                .take(if link == 2 { 3 } else { 2 }),
        );
    }
    builder.destination();
    let mdp = builder.build().unwrap();
    let table = (0..mdp.pairs())
        .flat_map(|pair| [1.0 + (pair as f64).sin() / 2.0, (pair % 3) as f64])
        .collect();
    let onward = |link: usize| Step::new(link, mdp.pairs_of(link).start, link + 1);
    let trip = |&goal: &usize| -> Vec<Step> {
        let steps = if goal == links {
            vec![onward(0), onward(1), Step::new(2, 6, links)]
        } else {
            (0..goal).map(onward).collect()
        };
        steps.into_iter().map(|step| Step { goal: Some(goal as u32), ..step }).collect()
    };
    Case {
        dynamics: Dynamics::known(&mdp, vec![1.0; mdp.entries()]).unwrap(),
        features: Features::by_pair(&mdp, 2, table).unwrap(),
        expert: Expert::boltzmann(Backup::Soft),
        parameters: Parameters::new(vec![-2.0, -0.3], Vec::new()),
        demonstrations: Demonstrations::from_episodes(goals.iter().map(trip)),
        mdp,
    }
}

#[test]
fn the_shared_factorisation_agrees_with_value_iteration_even_where_it_underflows() {
    for case in [ring(14, &[1, 2, 3, 4, 5, 6, 7, 8, 9, 14]), ring(1300, &[5, 420, 620])] {
        let (mut shared, mut plain) =
            (case.likelihood_of(&case.demonstrations), case.likelihood_of(&case.demonstrations));
        plain.method = Method::ValueIteration;
        let (value, gradient) = shared.gradient(&case.parameters).unwrap();
        assert_close(&[value.total()], &[plain.value(&case.parameters).unwrap().total()], 1e-9);
        let [fast, slow] = [shared, plain].map(|mut likelihood| {
            likelihood.information(&case.parameters, &case.directions(), false).unwrap()
        });
        assert_close(&flatten(gradient), &slow.slopes, 1e-7);
        assert_close(&fast.slopes, &slow.slopes, 1e-7);
        assert_close(fast.choices.col_as_slice(0), slow.choices.col_as_slice(0), 1e-7);
    }
}

#[test]
fn a_feasible_start_is_found_where_zero_is_not_one() {
    let case = ring(14, &[14]);
    let mut likelihood = case.likelihood_of(&case.demonstrations);
    let mut parameters = Parameters::new(vec![0.0, 1.5], Vec::new());
    assert_eq!(likelihood.value(&parameters), Err(Error::NoFiniteValue));
    likelihood.find_feasible(&mut parameters, |weight| weight == 1).unwrap();
    assert_eq!(parameters.weights[1], 1.5);
    assert!(likelihood.value(&parameters).unwrap().total().is_finite());
}
