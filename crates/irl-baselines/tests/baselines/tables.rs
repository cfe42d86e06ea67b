use irl_baselines::{count_table, uniform};
use mdp_core::{Demonstrations, Mdp, Step};

/// State 0 may stay (pair 0), go to destination 1 (pair 1), or go to destination 2 (pair 2).
fn fork() -> Mdp {
    let mut builder = Mdp::builder(1.0);
    builder.state([[0], [1], [2]]).destination().destination();
    builder.build().unwrap()
}

/// State 0 has a sure action (pair 0) and a coin toss (pair 1).
fn gamble() -> (Mdp, [f64; 3]) {
    let mut builder = Mdp::builder(0.9);
    builder.state([vec![0], vec![0, 1]]).terminal();
    (builder.build().unwrap(), [1.0, 0.5, 0.5])
}

fn seen(steps: &[Step]) -> Demonstrations {
    Demonstrations::from_episodes(steps.iter().map(|&step| [step]))
}

fn assert_chance(log_likelihood: f64, expected: f64) {
    assert!(
        (log_likelihood.exp() - expected).abs() < 1e-12,
        "{} is not {expected}",
        log_likelihood.exp()
    );
}

#[test]
fn counts_follow_laplaces_rule_and_ignore_forced_steps() {
    let (mdp, probabilities) = gamble();
    let (stay, toss) = (Step::new(0, 0, 0), Step::new(0, 1, 1));
    let forced = Step { forced: true, ..toss };
    let (training, held_out) =
        (seen(&[stay, stay, stay, toss, forced]), seen(&[stay, toss, forced]));
    assert_chance(uniform(&mdp, &probabilities, &held_out), 0.25);
    assert_chance(count_table(&mdp, &probabilities, &training, &held_out), 4.0 / 6.0 * 2.0 / 6.0);
}

#[test]
fn without_actions_successors_are_counted() {
    let (mdp, probabilities) = gamble();
    let leave = seen(&[Step { pair: None, ..Step::new(0, 1, 1) }]);
    assert_chance(uniform(&mdp, &probabilities, &leave), 0.25);
    assert_chance(count_table(&mdp, &probabilities, &leave, &leave), (1.0 + 2.0 * 0.25) / 3.0);
}

#[test]
fn other_destinations_are_closed_and_other_goals_lend_their_counts() {
    let mdp = fork();
    let step = |pair, goal| Step { goal: Some(goal), ..Step::new(0, pair, pair) };
    let (training, held_out) = (seen(&[step(0, 2), step(2, 2), step(0, 1)]), seen(&[step(0, 1)]));
    assert_chance(uniform(&mdp, &[1.0; 3], &held_out), 0.5);
    assert_chance(count_table(&mdp, &[1.0; 3], &training, &held_out), (1.0 + 2.0 * 0.75) / 3.0);
}

#[test]
fn under_a_horizon_other_steps_lend_their_counts() {
    let (mdp, probabilities) = gamble();
    let (unrolled, probabilities) = (mdp.unroll(2).unwrap(), probabilities.repeat(2));
    let (first, second) = (seen(&[Step::new(0, 0, 2)]), seen(&[Step::new(2, 3, 4)]));
    assert_chance(count_table(&unrolled, &probabilities, &first, &second), 2.0 / 3.0);
}
