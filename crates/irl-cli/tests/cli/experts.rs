//! Several types of expert. The maxima and standard errors of `fixtures/owners` were computed independently.

use crate::{Sandbox, assert_near, number};

const TWO: &str = "fit problem.toml --method mdce --prior none --types 2 --vary fee";
const MOODS: &str =
    "fit moods.toml --method mdce --prior none --types 2 --vary fee --switching fixed";

/// The cells of one column of a table without quotes.
fn column(table: &str, heading: &str) -> Vec<f64> {
    let mut rows = table.lines().map(|line| line.split(','));
    let at = rows.next().unwrap().position(|own| own == heading).unwrap();
    rows.map(|mut cells| cells.nth(at).unwrap().parse().unwrap()).collect()
}

#[test]
fn maxima_and_observed_errors() {
    let sandbox = Sandbox::with("owners");
    let fit = sandbox.json(TWO);
    assert_near(number(&fit, "/log_likelihood/choices"), -2927.406042, 1e-4);
    for (path, wanted) in [
        ("0/share/estimate", 0.657446),
        ("0/weights/fee/estimate", 1.882033),
        ("0/weights/fee/std_error", 0.065864),
        ("1/weights/fee/estimate", 6.058841),
        ("1/weights/fee/std_error", 0.257014),
        ("1/weights/wear/estimate", 0.516429),
    ] {
        assert_near(number(&fit, &format!("/types/{path}")), wanted, 2e-4);
    }
    assert_near(number(&fit, "/covariance/type2.fee/type2.fee").sqrt(), 0.257014, 2e-4);
    let by_age = sandbox.json(&format!("{TWO} --type-shares AGE"));
    assert_near(number(&by_age, "/log_likelihood/choices"), -2918.476363, 1e-4);
    let moods = sandbox.json(MOODS);
    assert_near(number(&moods, "/log_likelihood/choices"), -2415.379713, 1e-4);
    assert_near(number(&moods, "/types/1/weights/fee/estimate"), 5.398115, 1e-3);
}

#[test]
fn every_kind_of_error_agrees_where_the_model_is_right() {
    let sandbox = Sandbox::with("owners");
    for errors in ["outer-product", "sandwich", "bootstrap", "posterior --draws 1000"] {
        let fit = sandbox.json(&format!("fit problem.toml --types 2 --vary fee --errors {errors}"));
        assert_near(number(&fit, "/types/1/weights/fee/std_error"), 0.257, 0.05);
        assert_near(number(&fit, "/types/1/share/std_error"), 0.034, 0.005);
    }
}

#[test]
fn a_weighted_episode_is_so_many_episodes() {
    for (command, file) in [(TWO, "demonstrations.csv"), (MOODS, "moods.csv")] {
        let sandbox = Sandbox::with("owners");
        let (once, table) = (sandbox.json(command), sandbox.read(file));
        sandbox.write(file, table.replace('\n', ",4\n").replacen(",4\n", ",times\n", 1));
        for problem in ["problem.toml", "moods.toml"] {
            sandbox.edit(problem, "", "[columns]\nweight = \"times\"\n");
        }
        let fourfold = sandbox.json(command);
        for (path, factor) in
            [("/log_likelihood/choices", 4.0), ("/types/1/weights/fee/std_error", 0.5)]
        {
            assert_near(number(&fourfold, path), factor * number(&once, path), 1e-3);
        }
    }
}

#[test]
fn a_long_gap_lets_the_type_move_on() {
    let sandbox = Sandbox::with("owners");
    let fit = sandbox.json(&format!("{MOODS} --out moods.irl"));
    let leaves =
        ["/switching/0/1/estimate", "/switching/1/0/estimate"].map(|path| number(&fit, path));
    for (resumes, periods) in [(5, 1), (9, 5), (5004, 5000)] {
        let rows = [0, 1, 2, 3, 4, resumes, resumes + 1]
            .map(|step| format!("a,{step},0,service,{}\n", u8::from(step == resumes)));
        sandbox.write("moods.csv", format!("episode,step,state,action,forced\n{}", rows.concat()));
        sandbox.done("predict moods.toml --model moods.irl --out rows.csv");
        let chances = column(&sandbox.read("rows.csv"), "filtered_2");
        let settled = leaves[0] / (leaves[0] + leaves[1]);
        assert_near(
            chances[5],
            settled + (chances[4] - settled) * (1.0 - leaves[0] - leaves[1]).powi(periods),
            1e-9,
        );
    }
}

#[test]
fn a_saved_model_scores_as_it_was_fitted_and_from_the_past_alone() {
    let sandbox = Sandbox::with("owners");
    for options in [
        "--type-shares age",
        "--switching state",
        "--vary temperature",
        "--vary discount,fee --policy lapse",
    ] {
        let fit = sandbox.json(&format!("fit problem.toml --types 2 {options} --out m.irl"));
        let fitted = number(&fit, "/log_likelihood/choices");
        assert_near(
            number(&sandbox.json("evaluate problem.toml --model m.irl"), "/log_likelihood/choices"),
            fitted,
            1e-3,
        );
        sandbox.done("predict problem.toml --model m.irl --out all.csv");
        let all = sandbox.read("all.csv");
        assert_near(
            column(&all, "probability").iter().map(|chance| chance.ln()).sum(),
            fitted,
            1e-3,
        );

        let cut = Vec::from_iter(
            sandbox.read("demonstrations.csv").lines().take(4).map(|line| format!("{line}\n")),
        );
        sandbox.write("cut.csv", cut.concat());
        sandbox.done("predict problem.toml --model m.irl --demonstrations cut.csv --out few.csv");
        let few = sandbox.read("few.csv");
        for heading in ["probability", "filtered_1"] {
            assert_near(column(&few, heading)[2], column(&all, heading)[2], 1e-6);
        }
        assert_near(column(&few, "smoothed_1")[2], column(&few, "filtered_1")[2], 1e-12);
        assert_ne!(column(&few, "smoothed_1")[2], column(&all, "smoothed_1")[2]);
    }
}

#[test]
fn a_simulation_gives_its_model_back() {
    let sandbox = Sandbox::with("owners");
    let truth = sandbox.json(&format!("{MOODS} --out m.irl"));
    sandbox.done("simulate moods.toml --model m.irl --episodes 200 --steps 100 --out new.csv");
    let types = column(&sandbox.read("new.csv"), "type");
    let from_first = Vec::from_iter(
        types.chunks(101).flat_map(|own| own.windows(2)).filter(|both| both[0] == 1.0),
    );
    let left =
        from_first.iter().filter(|both| both[1] == 2.0).count() as f64 / from_first.len() as f64;
    assert_near(left, number(&truth, "/switching/0/1/estimate"), 0.008);
    let again = sandbox.edit("moods.toml", "moods.csv", "new.csv").json(MOODS);
    for path in ["/switching/1/0", "/types/0/weights/fee", "/types/1/weights/fee"] {
        let [found, wanted] = [&again, &truth].map(|fit| number(fit, &format!("{path}/estimate")));
        assert_near(found, wanted, 3.5 * number(&again, &format!("{path}/std_error")));
    }
}

#[test]
fn a_counterfactual_applies_to_each_type_or_to_one() {
    let sandbox = Sandbox::with("owners");
    let fit = sandbox.json(&format!("{TWO} --out m.irl"));
    let service = |options: &str| {
        number(
            &sandbox.json(&format!("solve problem.toml --long-run {options}")),
            "/long_run/service",
        )
    };
    let alone = |of: usize, scale: f64| {
        let [fee, wear] = ["fee", "wear"]
            .map(|name| number(&fit, &format!("/types/{of}/weights/{name}/estimate")));
        service(&format!("--weights fee={},wear={wear}", scale * fee))
    };
    assert_near(service("--model m.irl --type 2 --weights fee=fee/2"), alone(1, 0.5), 1e-9);
    assert_near(service("--model m.irl --type 1 --weights type2.fee=0"), alone(0, 1.0), 1e-9);
    assert_near(service("--model m.irl --type 2 --weights type2.fee=0"), alone(1, 0.0), 1e-9);
    let share = number(&fit, "/types/0/share/estimate");
    assert_near(
        service("--model m.irl --weights fee=fee/2"),
        share * alone(0, 0.5) + (1.0 - share) * alone(1, 0.5),
        1e-9,
    );
}

#[test]
fn the_long_run_of_switching_types_is_that_of_a_simulation() {
    let sandbox = Sandbox::with("owners");
    sandbox.done("fit moods.toml --types 2 --switching state --out m.irl");
    let solved = sandbox.json("solve moods.toml --model m.irl --long-run --weights fee=2*fee");
    sandbox.done("simulate moods.toml --model m.irl --weights fee=2*fee --episodes 1 --steps 200000 --out new.csv");
    let served = sandbox.read("new.csv").matches("service").count() as f64 / 2e5;
    assert_near(number(&solved, "/long_run/service"), served, 0.003);
}

#[test]
fn types_are_compared_without_a_test() {
    let sandbox = Sandbox::with("owners");
    let fit = "fit problem.toml --prior none --vary fee";
    for (name, options) in
        [("one", "--types 1"), ("two", "--types 2"), ("age", "--types 2 --type-shares age")]
    {
        sandbox.done(&format!("{fit} {options} --out {name}.irl"));
    }
    assert_eq!(sandbox.json("compare one.irl two.irl")["tests"], serde_json::json!([]));
    let nested = sandbox.json("compare two.irl age.irl");
    assert_near(number(&nested, "/tests/0/statistic"), 2.0 * (2927.406042 - 2918.476363), 1e-3);
    assert_near(number(&nested, "/tests/0/degrees_of_freedom"), 1.0, 0.0);
}

#[test]
fn types_that_are_alike_or_run_away_are_named() {
    let sandbox = Sandbox::with("owners");
    let episode = |name: usize, actions: &[&str]| {
        String::from_iter(actions.iter().map(|action| format!("{name},0,{action},0\n")))
    };
    let mixed = String::from_iter((0..20).map(|name| episode(name, &["run", "service"].repeat(6))));
    let header = "episode,state,action,next_state\n";
    sandbox.write("demonstrations.csv", format!("{header}{mixed}"));
    let fit = "fit problem.toml --types 2 --fix wear=0";
    assert!(sandbox.done(fit).err.contains("type 2 is a copy of type 1"));

    let stubborn = String::from_iter((20..28).map(|name| episode(name, &["run"; 12])));
    sandbox.write("demonstrations.csv", format!("{header}{mixed}{stubborn}"));
    assert!(sandbox.done(fit).err.contains("type2.fee"));
    let unbounded = sandbox.run(&format!("{fit} --prior none"));
    assert!(
        unbounded.status == Some(3) && unbounded.err.contains("type2.fee"),
        "{}",
        unbounded.err
    );
}

#[test]
fn what_cannot_be_done_is_refused() {
    let sandbox = Sandbox::with("owners");
    sandbox.done(&format!("{TWO} --type-shares age --out m.irl"));
    sandbox.edit("demonstrations.csv", "0.35", "NA");
    let refusals = [
        "fit . --vary fee",
        "fit . --types 0",
        "fit . --types 2 --vary feee",
        "fit . --types 2 --vary fee --fix fee=1",
        "fit . --types 2 --vary weights,temperature",
        "fit . --types 2 --vary discount --discount 0.8",
        "fit . --types 2 --type-shares height",
        "fit . --types 2 --type-shares age",
        "fit . --types 2 --method gpirl",
        "fit . --types 2 --optimiser paper --step-size 1",
        "solve . --model m.irl",
        "solve . --model m.irl --long-run --intervals",
        "solve . --model m.irl --type 3",
        "solve . --weights fee=1,wear=1 --type 2",
        "posterior . --model m.irl",
        "evaluate moods.toml --model m.irl",
    ];
    let last_line = |arguments| {
        format!("{arguments}\n{}\n", sandbox.refused(arguments).lines().last().unwrap())
    };
    insta::assert_snapshot!(refusals.map(last_line).join("\n"));
}
