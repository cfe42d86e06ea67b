//! One choice between two actions is a logit, and one slip a binomial.

use serd::{
    Errors, Finding, Fit, Prior, Settings, Temperature,
    irl_grad::{Environment, Features, Status},
    mdp_core::{Demonstrations, Dynamics, Mdp, OutcomeModels, Step},
};

use crate::assert_near;

/// 400 one-step episodes, of which `takers` take the action with the feature. A tenth of all slip.
fn logit(takers: usize, settings: Settings) -> Fit {
    let mut builder = Mdp::builder(0.9);
    builder.state([[1, 2], [1, 2]]).terminal().terminal();
    let mdp = builder.build().unwrap();
    let dynamics = Dynamics::Learned(OutcomeModels::new(&mdp, &[2], vec![0; 4]).unwrap());
    let features = Features::by_pair(&mdp, 1, vec![2.0, 0.0, 0.0, 0.0]).unwrap();
    let episodes =
        (0..400).map(|i| [Step::new(0, usize::from(i >= takers), 1 + usize::from(i % 10 == 0))]);
    let environment = Environment { mdp: &mdp, dynamics: &dynamics, features: &features };
    serd::fit(
        environment,
        &Demonstrations::from_episodes(episodes),
        &Settings { prior: Prior::None, ..settings },
    )
    .unwrap()
}

#[test]
fn every_method_and_kind_of_error_gives_the_textbook_answer() {
    let kinds = [
        Errors::Information,
        Errors::OuterProduct,
        Errors::Sandwich,
        Errors::Bootstrap { replicates: 400 },
    ];
    for (method, errors) in [Settings::default(), Settings::mdce()]
        .iter()
        .flat_map(|method| kinds.map(|errors| (method, errors)))
    {
        let fit = logit(300, Settings { errors, ..method.clone() });
        assert_near(fit.parameters.weights[0], 3f64.ln() / 2.0, 1e-3);
        assert_near(fit.parameters.real[1], 0.1, 1e-3);
        assert_eq!(fit.free_parameters, 2);
        let uncertainty = fit.uncertainty.unwrap();
        let tolerance = if matches!(errors, Errors::Bootstrap { .. }) { 0.12 } else { 0.005 };
        assert_near(uncertainty.weights[0].unwrap().std_error * 2.0 * 75f64.sqrt(), 1.0, tolerance);
        assert_near(uncertainty.real[1].unwrap().std_error / 0.015, 1.0, tolerance);
    }
}

#[test]
fn a_fixed_weight_sets_the_temperature() {
    let holding = |weight| Settings {
        fixed: vec![(0, weight)],
        temperature: Temperature::Learned { prior: None },
        ..Settings::mdce()
    };
    let fit = logit(300, holding(500.0));
    assert_near(fit.parameters.temperature * 3f64.ln() / 1000.0, 1.0, 1e-4);
    let uncertainty = fit.uncertainty.unwrap();
    assert_eq!(uncertainty.weights, [None]);
    assert_near(
        uncertainty.temperature.unwrap().std_error / fit.parameters.temperature,
        1.0 / (75f64.sqrt() * 3f64.ln()),
        1e-4,
    );

    let contrary = logit(300, holding(-1.0));
    assert_eq!(
        (contrary.status, contrary.findings),
        (Status::NoMaximum, vec![Finding::TemperatureRunsAway])
    );
}

#[test]
fn an_action_never_taken_has_no_finite_weight() {
    for method in [Settings::default(), Settings::mdce()] {
        let fit = logit(0, method);
        assert_eq!(fit.status, Status::NoMaximum);
        assert_eq!(
            (fit.findings, fit.uncertainty),
            (vec![Finding::RunsAway { feature: 0, upwards: false }], None)
        );
    }
    assert_eq!(logit(1, Settings::mdce()).status, Status::Converged);
}
