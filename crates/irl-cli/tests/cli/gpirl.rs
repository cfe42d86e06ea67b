//! `irl fit --method gpirl` and `irl posterior`.

use crate::{Sandbox, assert_near, number, repository};

const FIT: &str = "fit . --method gpirl --out model.irl";

#[test]
fn a_saved_posterior_gives_back_the_fit() {
    let sandbox = Sandbox::with("garden");
    let fit = sandbox.json(FIT);
    let posterior = sandbox.json("posterior . --model model.irl --contrast 3,1 --samples 2000");
    assert_eq!(
        (&fit["rewards"], &fit["least_certain"]),
        (&posterior["rewards"], &posterior["least_certain"])
    );
    let mean = |state: &str| number(&fit, &format!("/rewards/{state}/mean"));
    assert_near(mean("1") + mean("2") + mean("3"), 0.0, 1e-9);
    assert_near(number(&posterior, "/contrast/mean"), mean("3") - mean("1"), 1e-9);
    let samples = (0..2000).map(|index| number(&posterior, &format!("/samples/3/{index}")));
    assert_near(samples.sum::<f64>() / 2000.0, mean("3"), 0.1 * number(&fit, "/rewards/3/sd"));
    // With so many choices, the mean policy is close to the policy of the mean reward.
    let score = sandbox.json("evaluate . --model model.irl");
    assert_near(
        number(&score, "/log_likelihood/total"),
        number(&fit, "/log_likelihood/total"),
        0.5,
    );
}

#[test]
fn few_choices_are_scored_by_the_mean_policy() {
    let sandbox = Sandbox::empty();
    sandbox.done("example objectworld . --size 6 --episodes 2");
    sandbox.done(FIT);
    sandbox.write("demonstrations.csv", "episode,state,action\n0,14,north\n");
    let score = number(&sandbox.json("evaluate . --model model.irl"), "/log_likelihood/choices");
    let mean = number(&sandbox.json("posterior . --model model.irl"), "/policy/14/north/mean");
    assert_near(score, mean.ln(), 1e-3);
}

#[test]
fn only_the_model_of_dilkas_holds_its_kernel_and_dynamics() {
    let sandbox = Sandbox::with("machines");
    let [mixture, dilkas] =
        ["", "--process dilkas"].map(|flag| sandbox.json(&format!("{FIT} {flag}")));
    assert!(
        number(&mixture, "/kernel/components") > 10.0
            && number(&mixture, "/kernel/rough_variance") > 0.0
    );
    assert!(
        number(&dilkas, "/kernel/components") == 1.0
            && number(&dilkas, "/kernel/rough_variance") == 0.0
    );
    let warns = |fit: &serde_json::Value| fit["warnings"].to_string().contains("then held");
    assert!(warns(&dilkas) && !warns(&mixture));
}

#[test]
fn a_state_is_the_same_only_with_its_label_and_its_features() {
    let sandbox = Sandbox::empty();
    sandbox.done("example clique . --episodes 2000");
    let sd =
        || number(&sandbox.json("posterior . --model model.irl --contrast 4,5"), "/contrast/sd");
    sandbox.done(&format!("{FIT} --kernel 5,1"));
    let known = sd();
    sandbox.edit("features.csv", "\n4,4\n", "\n4,4.000001\n");
    assert!(sd() > 1.5 * known, "{} against {known}", sd());
}

#[test]
fn features_of_actions_and_counted_dynamics_are_fitted() {
    let sandbox = Sandbox::with("machines");
    let fit = sandbox.json(&format!("{FIT} --held-out 0.2 --max-inducing 5 --covariance full"));
    let linear = sandbox.json("fit . --method mdce --held-out 0.2");
    for path in ["/held_out/bits_per_choice/model", "/dynamics/wear/same/estimate"] {
        assert_near(number(&fit, path), number(&linear, path), 0.02);
    }
    assert!(number(&fit, "/rewards/worn/run/mean") > number(&fit, "/rewards/worn/service/mean"));
    let posterior = sandbox.json("posterior . --model model.irl --contrast worn,run,worn,service");
    assert!(number(&posterior, "/contrast/mean") > 2.0 * number(&posterior, "/contrast/sd"));
    let [low, mean, high] =
        ["low", "mean", "high"].map(|end| number(&posterior, &format!("/policy/worn/run/{end}")));
    assert!(low < mean && mean < high);
}

#[test]
fn the_exact_posterior_is_sampled_and_saved() {
    let sandbox = Sandbox::with("garden");
    let variational = sandbox.json(FIT);
    let exact = sandbox.json(&format!("{FIT} --errors posterior --draws 1000"));
    assert!(
        number(&exact, "/sampling/r_hat") < 1.05 && number(&exact, "/sampling/draws") == 1000.0
    );
    let sd = number(&exact, "/rewards/3/sd");
    assert_near(
        number(&variational, "/rewards/3/mean"),
        number(&exact, "/rewards/3/mean"),
        0.5 * sd,
    );
    assert_near(number(&variational, "/rewards/3/sd"), sd, 0.5 * sd);
    assert_eq!(sandbox.json("posterior . --model model.irl")["rewards"], exact["rewards"]);
}

#[test]
fn a_horizon_and_no_features_are_fitted() {
    let sandbox = Sandbox::with("garden");
    sandbox.edit("problem.toml", "features = \"features.csv\"\n", "horizon = 6\n");
    let fit = sandbox.json(FIT);
    assert!(number(&fit, "/rewards/3/mean") > number(&fit, "/rewards/1/mean"));
    assert_eq!(
        sandbox.json("posterior . --model model.irl")["policy"].as_object().unwrap().len(),
        3
    );
}

#[test]
fn routes_with_goals_are_fitted_and_not_centred() {
    let sandbox = Sandbox::empty();
    sandbox.done("example city . --size 50 --episodes 200");
    let fit = sandbox.json(&format!("{FIT} --held-out 0.2 --max-inducing 16"));
    let linear = sandbox.json("fit . --held-out 0.2");
    let bits = "/held_out/bits_per_choice/model";
    assert_near(number(&fit, bits), number(&linear, bits), 0.03);
    assert_eq!(fit["centred"], false);
    assert!(sandbox.json("posterior . --model model.irl")["goal"].is_string());
}

#[test]
fn a_version_1_file_still_gives_its_posterior() {
    let sandbox = Sandbox::with("machines");
    std::fs::copy(repository().join("fixtures/models/gpirl-v1.irl"), sandbox.path("model.irl"))
        .unwrap();
    let posterior = sandbox.json("posterior . --model model.irl --contrast worn,run,worn,service");
    assert_near(number(&posterior, "/contrast/mean"), 2.7528, 1e-4);
    assert_near(number(&posterior, "/contrast/sd"), 0.4284, 1e-4);
}

#[test]
fn what_cannot_be_done_is_refused() {
    let sandbox = Sandbox::with("garden");
    assert_eq!(sandbox.run(&format!("{FIT} --max-iterations 2")).status, Some(3));
    sandbox.done(FIT);
    sandbox.done("fit . --errors none --out linear.irl");
    let mut messages = [
        "fit . --warp none",
        "fit . --method gpirl --fix sun=1",
        "fit . --method gpirl --inducing 1,9",
        "fit . --method gpirl --inducing 1 --max-inducing 2",
        "fit . --method gpirl --max-inducing 0",
        "fit . --method gpirl --kernel 5",
        "fit . --method gpirl --kernel 0,1",
        "fit . --method gpirl --kernel 5,1 --warp logistic",
        "fit . --method gpirl --kernel 5,1 --process mixture",
        "fit . --method gpirl --errors posterior --max-inducing 2",
        "solve . --model model.irl --weights sun=1",
        "posterior . --model linear.irl",
        "posterior . --model model.irl --contrast 1",
        "posterior . --model model.irl --level 90",
        "posterior . --model model.irl --draws 1",
        "posterior . --model model.irl --samples 999999999",
    ]
    .map(|arguments| format!("{arguments}\n{}", sandbox.refused(arguments)))
    .concat();
    messages += &sandbox.edit("features.csv", "sun", "shade").refused("solve . --model model.irl");
    let machines = Sandbox::with("machines");
    machines.write(
        "problem.toml",
        format!("recorded_actions = false\n{}", machines.read("problem.toml")),
    );
    messages += &machines.refused(FIT);
    insta::assert_snapshot!(messages);
}
