use mdp_core::{
    Demonstrations, Mdp, OutcomeModels, Recorder, Start, Step, random_stream, simulate,
};

use crate::models::distance;

/// One model with three outcomes. In state 0, the last two hit the same wall.
fn corridor() -> (Mdp, OutcomeModels) {
    let mut builder = Mdp::builder(0.9);
    builder.state([[1, 0, 0]]).state([[2, 1, 0]]).state([[0, 1, 2]]);
    let mdp = builder.build().unwrap();
    let models = OutcomeModels::new(&mdp, &[3], vec![0; 3]).unwrap();
    (mdp, models)
}

#[test]
fn coinciding_outcomes_are_shared_by_likelihood() {
    let (mdp, models) = corridor();
    let seen = [(0, 1, 2), (0, 0, 8), (1, 2, 2), (1, 1, 6), (1, 0, 2)];
    let steps =
        seen.iter().flat_map(|&(state, next, times)| vec![Step::new(state, state, next); times]);
    let estimate = models.m_estimate(&mdp, &Demonstrations::from_episodes([steps]), 0.0);
    assert!(distance(&estimate, &[0.2, 0.6, 0.2]) < 1e-9);
}

#[test]
fn simulated_steps_recover_their_dynamics() {
    let (mdp, models) = corridor();
    let truth = [0.5, 0.1, 0.4];
    let (probabilities, mut rng) = (truth.repeat(3), random_stream(1, 0));
    let steps = simulate(&mdp, &probabilities, &[1.0; 3], Start { goal: None, state: 0 }, &mut rng);
    let demonstrations = Demonstrations::from_episodes([steps.take(50_000)]);
    assert_eq!(demonstrations.check(&mdp), Ok(()));
    assert!(distance(&models.m_estimate(&mdp, &demonstrations, 1.0), &truth) < 0.01);
}

#[test]
fn interleaved_episodes_can_be_resampled() {
    let (a, b) = (Step::new(1, 1, 0), Step::new(0, 0, 0));
    let mut recorder = Recorder::keeping_episodes();
    [(0, a), (1, b), (0, b)].into_iter().for_each(|(episode, step)| recorder.record(episode, step));
    let demonstrations = recorder.finish();
    assert_eq!(demonstrations, Demonstrations::from_episodes([vec![a, b], vec![b]]));
    let resampled = demonstrations.select([1, 1]).unwrap();
    assert_eq!(resampled.counts().collect::<Vec<_>>(), [(b, 2.0)]);
    assert_eq!(resampled.starts(), [(Start { goal: None, state: 0 }, 2.0)]);
}
