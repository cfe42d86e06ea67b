//! An expert who remembers, and a reward for each pair.

use crate::{Sandbox, assert_near, number};

/// Two states, between which the expert goes as it likes.
fn rooms(keys: &str, rows: &str) -> Sandbox {
    let sandbox = Sandbox::empty();
    let tables = "transitions = \"moves.csv\"\ndemonstrations = \"seen.csv\"";
    sandbox.write("problem.toml", format!("discount = 0.5\n{tables}\n{keys}\n"));
    sandbox.write(
        "moves.csv",
        "state,action,next_state,probability\na,stay,a,1\na,go,b,1\nb,stay,b,1\nb,go,a,1\n",
    );
    sandbox.write("seen.csv", rows);
    sandbox
}

#[test]
fn a_history_changes_nothing_where_features_ignore_it() {
    let sandbox = Sandbox::with("machines");
    for keys in ["", "horizon = 60\n"] {
        let plain =
            sandbox.edit("problem.toml", "discount", &format!("{keys}discount")).json("fit .");
        let remembering =
            sandbox.edit("problem.toml", "discount", "history = 3\ndiscount").json("fit .");
        for path in [
            "/log_likelihood/total",
            "/weights/service_cost/std_error",
            "/dynamics/wear/same/estimate",
        ] {
            assert_near(number(&remembering, path), number(&plain, path), 1e-4);
        }
        sandbox.edit("problem.toml", "history = 3\n", "");
    }
}

#[test]
fn a_reward_per_pair_learns_what_only_the_past_explains() {
    let cycle = "a,stay\na,go\nb,stay\nb,go\n".repeat(50);
    let rows = format!("state,action\n{cycle}");
    let bits = |keys: &str| {
        let fit = rooms(keys, &rows).json("fit . --held-out seen.csv");
        ["model", "counts"].map(|own| number(&fit, &format!("/held_out/bits_per_choice/{own}")))
    };
    bits("reward_per = \"pair\"")
        .into_iter()
        .for_each(|forgetful| assert_near(forgetful, -1.0, 1e-6));
    assert!(bits("reward_per = \"pair\"\nhistory = 2").iter().all(|&own| own > -0.05));

    let sandbox = rooms("reward_per = \"pair\"\nhistory = 2", &rows);
    let fit = sandbox.json("fit . --out m.irl");
    assert!(
        number(&fit, "/weights/a>a~1go/estimate") > number(&fit, "/weights/a>a~1stay/estimate")
    );
    sandbox.done("simulate . --model m.irl --episodes 1 --steps 400 --out new.csv");
    let score = sandbox.json("evaluate . --model m.irl --demonstrations new.csv");
    assert!(number(&score, "/bits_per_choice/model") > -0.1);
}

#[test]
fn a_gap_clears_the_past_and_a_row_without_weight_does_not() {
    let chance = |rows: &str| {
        let sandbox = rooms(
            "history = 2\nreward_per = \"pair\"\n[columns]\nweight = \"w\"",
            &format!("step,state,action,w\n{rows}"),
        );
        number(
            &sandbox.json("evaluate . --weights a>b/go=1 --discount 0"),
            "/log_likelihood/choices",
        )
        .exp()
    };
    assert_near(chance("0,a,stay,0\n1,a,go,0\n2,b,go,1\n"), 1.0 / (1.0 + (-1f64).exp()), 1e-9);
    assert_near(chance("0,a,go,0\n1,,,0\n2,b,go,1\n"), 0.5, 1e-9);
}

#[test]
fn what_cannot_be_remembered_is_refused() {
    for (keys, cause) in [
        ("history = 0", "between 1 and 100"),
        ("history = 60", "past the limit of 20"),
        ("history = 2\ngoals = \"b\"", "goals without actions"),
        ("reward_per = \"pair\"\nfeatures = \"moves.csv\"", "leave one out"),
    ] {
        let refusal = rooms(keys, "state,action\na,go\n").refused("fit .");
        assert!(refusal.contains(cause), "{refusal}");
    }
}
