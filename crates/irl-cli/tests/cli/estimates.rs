//! From an estimate to a finding: formulas, tests, discounts, profiles, predictions and tables.

use serde_json::Value;

use crate::{Sandbox, assert_near, number};

const CHI_SQUARED: f64 = 3.841_458_8;

fn machines() -> Sandbox {
    Sandbox::with("machines")
}

fn log_likelihood(fit: &Value) -> f64 {
    number(fit, "/log_likelihood/total")
}

#[test]
fn a_formula_of_one_estimate_repeats_it_for_every_kind_of_error() {
    for errors in ["information", "outer-product", "sandwich", "bootstrap", "posterior --draws 800"]
    {
        let fit = machines().json(&format!(
            "fit . --errors {errors} --derive same=service_cost,less=min(-service_cost,0)"
        ));
        for part in ["estimate", "std_error", "low", "high"] {
            assert_near(
                number(&fit, &format!("/derived/same/{part}")),
                number(&fit, &format!("/weights/service_cost/{part}")),
                1e-9,
            );
        }
        assert_near(number(&fit, "/derived/less/low"), -number(&fit, "/derived/same/high"), 1e-9);
        let variance = number(&fit, "/covariance/service_cost/service_cost");
        assert_near(variance.sqrt(), number(&fit, "/derived/same/std_error"), 1e-9);
    }
}

#[test]
fn a_wald_test_at_the_end_of_an_interval_has_a_p_value_of_five_percent() {
    let sandbox = machines();
    for errors in ["information", "sandwich"] {
        let low =
            number(&sandbox.json(&format!("fit . --errors {errors}")), "/weights/service_cost/low");
        let fit = sandbox.json(&format!("fit . --errors {errors} --test service_cost={low}"));
        let test = fit["tests"].as_object().unwrap().values().next().unwrap();
        assert_near(number(test, "/p_value"), 0.05, 1e-6);
    }
    let run = sandbox.done("fit . --test service_cost=1,2*service_cost=2");
    assert!(run.err.contains("none may follow from the others"), "{}", run.err);
}

#[test]
fn faults_in_formulas_are_refused_before_the_fit() {
    let sandbox = machines();
    for (arguments, word) in [
        ("fit . --derive r=service_cots/2", "service_cost"),
        ("fit . --derive r=(1+", "missing"),
        ("fit . --derive r=1 --derive r=2", "twice"),
        ("fit . --method gpirl --derive r=1", "--derive"),
        ("fit . --profile discount", "does not learn"),
        ("fit . --draws 500", "--errors posterior"),
        ("fit . --discount 95", "0.95"),
        ("fit . --discount 1", "no episode ever ends"),
        ("solve . --weights service_cost=service_cost/2", "without a model"),
    ] {
        let refusal = sandbox.refused(arguments);
        assert!(refusal.contains(word), "{arguments}: {refusal}");
    }
}

#[test]
fn what_the_data_cannot_tell_apart_has_an_interval_only_together() {
    let sandbox = machines();
    let features = sandbox.read("features.csv");
    let last = features.lines().next().unwrap().rsplit(',').next().unwrap().to_owned();
    let alone = number(&sandbox.json("fit ."), &format!("/weights/{last}/std_error"));
    let twinned = |(row, line): (usize, &str)| {
        format!("{line},{}\n", if row == 0 { "twin" } else { line.rsplit(',').next().unwrap() })
    };
    sandbox.write("features.csv", features.lines().enumerate().map(twinned).collect::<String>());
    let fit = sandbox.json(&format!("fit . --derive sum=twin+{last},part=2*twin"));
    assert_near(number(&fit, "/derived/sum/std_error"), alone, 0.01 * alone);
    assert!(
        fit["derived"]["part"]["std_error"].is_null()
            && fit["covariance"]["twin"]["twin"].is_null()
    );
}

#[test]
fn a_profile_ends_where_a_likelihood_ratio_test_rejects() {
    let sandbox = machines();
    for (common, learned, name, holding) in [
        ("", "", "service_cost", "--fix service_cost="),
        ("--fix service_cost=4", "--temperature learn", "temperature", "--temperature "),
        ("", "--discount learn", "discount", "--discount "),
    ] {
        let fit = sandbox.json(&format!("fit . --prior none {common} {learned} --profile {name}"));
        let ends = ["low", "high"].map(|end| number(&fit, &format!("/profiles/{name}/{end}")));
        for end in ends {
            let held = sandbox.json(&format!(
                "fit . --prior none {common} {holding}{}",
                if end == 1.0 { 0.999_999 } else { end }
            ));
            let statistic = 2.0 * (log_likelihood(&fit) - log_likelihood(&held));
            match end == 0.0 || end == 1.0 {
                true => assert!(statistic < CHI_SQUARED, "{name}"),
                false => assert_near(statistic, CHI_SQUARED, 0.03),
            }
        }
    }
    let lapse = sandbox.json("fit . --policy lapse --profile lapse_rate");
    assert!(number(&lapse, "/profiles/lapse_rate/high") > number(&lapse, "/lapse_rate/estimate"));
}

#[test]
fn a_held_discount_must_agree_and_a_learned_one_comes_with_its_model() {
    let sandbox = machines();
    for (discount, settled) in [("0.5", "--discount 0.5"), ("learn", "")] {
        let fit = sandbox.json(&format!("fit . --discount {discount} --out m.irl --report m.html"));
        let score = sandbox.json(&format!("evaluate . --model m.irl {settled}"));
        assert_near(log_likelihood(&score), log_likelihood(&fit), 1e-4);
    }
    sandbox.done("fit . --discount 0.5 --held-out 0.2 --out m.irl");
    assert!(sandbox.refused("solve . --model m.irl").contains("--discount"));
    sandbox.edit("problem.toml", "", "\n[fit]\ndiscount = 0.5\n").done("solve . --model m.irl");
}

#[test]
fn rows_and_episodes_add_up_to_the_score() {
    let sandbox = machines();
    for method in ["", "--errors posterior --draws 800", "--method gpirl"] {
        let fit = sandbox.json(&format!("fit . {method} --out m.irl"));
        let score = number(&sandbox.json("evaluate . --model m.irl"), "/log_likelihood/choices");
        let episodes = sandbox.json("predict . --model m.irl --out rows.csv")["episodes"].clone();
        assert_near(
            episodes.as_object().unwrap().values().map(|own| number(own, "/choices")).sum(),
            score,
            1e-8,
        );
        let probability = |line: &str| line.split(',').nth(5).unwrap().parse::<f64>().unwrap();
        assert_near(
            sandbox.read("rows.csv").lines().skip(1).map(|line| probability(line).ln()).sum(),
            score,
            1e-8,
        );
        assert_eq!(
            (score - number(&fit, "/log_likelihood/choices")).abs() < 1e-5,
            method.is_empty(),
            "{method}"
        );
    }
}

#[test]
fn episodes_keep_their_labels_when_one_has_no_step() {
    let sandbox = Sandbox::empty();
    sandbox
        .write(
            "problem.toml",
            "discount = 0\ntransitions = 't.csv'\ndemonstrations = 'd.csv'\nreward_per = 'pair'",
        )
        .write("t.csv", "state,action,next_state\nx,a,x\nx,b,x\n")
        .write("d.csv", "episode,state,action\nempty,x,\n=cmd,x,a\nlast,x,a\nlast,x,b\n");
    let found = sandbox.json("predict . --weights x/a=0 --out rows.csv");
    assert_eq!(Vec::from_iter(found["episodes"].as_object().unwrap().keys()), ["=cmd", "last"]);
    assert_near(number(&found, "/episodes/last/choices"), 0.25f64.ln(), 1e-12);
    assert!(sandbox.read("rows.csv").contains("\n'=cmd,0,x,a"));
}

#[test]
fn only_nested_fits_to_the_same_data_are_tested() {
    let sandbox = machines();
    sandbox.done("fit . --out large.irl");
    for (options, reason) in [
        ("", None),
        ("--held-out 0.2", Some("different data")),
        ("--backup max", Some("restriction")),
        ("--discount 0.5", Some("restriction")),
        ("--method mdce", Some("restriction")),
        ("--weight-prior 0,0.1", Some("maximise")),
    ] {
        sandbox.done(&format!("fit . --fix service_cost=4 {options} --out small.irl"));
        let run = sandbox.done("compare large.irl small.irl");
        assert_eq!(run.out.contains("p-value"), reason.is_none(), "{options}");
        assert!(run.err.contains(reason.unwrap_or("")), "{options}: {}", run.err);
    }
    sandbox.edit("features.csv", ",-1", ",-2").done("fit . --fix service_cost=4 --out small.irl");
    assert!(sandbox.done("compare large.irl small.irl").err.contains("other values"));
}

#[test]
fn labels_stay_text_in_every_table() {
    let sandbox = machines();
    sandbox.edit("features.csv", "service_cost", r"=[a]|<b>_\x{}&%$").done("fit . --out m.irl");
    let table = |format: &str| sandbox.done(&format!("compare m.irl --format {format}")).out;
    assert!(table("markdown").contains(r"| =\[a\]\|\<b\>\_\\x\{\}\&%\$ |"));
    assert!(
        table("latex")
            .contains(r"={[}a]\textbar{}\textless{}b\textgreater{}\_\textbackslash{}x\{\}\&\%\$ &")
    );
    assert!(table("csv").contains("m,weight,'=[a]"));
}

#[test]
fn draws_and_a_covariance_agree_on_much_data() {
    let sandbox = machines();
    let found = ["information", "posterior --draws 2000"].map(|errors| {
        sandbox.done(&format!("fit . --errors {errors} --out m.irl"));
        let posterior = sandbox.json("posterior . --model m.irl --samples 3");
        let solved =
            sandbox.json("solve . --model m.irl --weights service_cost=service_cost/2 --intervals");
        let band =
            posterior["policy"].as_object().unwrap().values().nth(2).unwrap()["service"].clone();
        let error = |path: &str| number(&solved, &format!("/intervals/{path}/std_error"));
        [
            error("long_run/service"),
            error("mean_value"),
            number(&band, "/high") - number(&band, "/low"),
        ]
    });
    found[0]
        .iter()
        .zip(found[1])
        .for_each(|(normal, drawn)| assert_near(drawn / normal, 1.0, 0.25));
    sandbox.done("fit . --errors none --out m.irl");
    assert!(sandbox.refused("solve . --model m.irl --intervals").contains("--errors"));
}

#[test]
fn too_few_draws_to_trust_are_a_failure() {
    let run = machines().run("fit . --beliefs own --errors posterior --draws 100 --out m.irl");
    assert!(
        run.status == Some(3) && run.err.contains("--draws") && run.err.contains("not saved"),
        "{}",
        run.err
    );
}
