//! From a fit to scores, counterfactuals and simulations.

use crate::{Sandbox, assert_near, number, repository};

/// Text with decimals cut to two places and iterations left out, which an optimiser may change.
fn rounded(text: &str) -> String {
    let line = |line: &str| {
        let word = |word: &str| {
            let digits = word.trim_end_matches([',', ')']);
            match digits.parse::<f64>() {
                Ok(value) if digits.contains('.') => format!("{value:.2}{}", &word[digits.len()..]),
                _ => word.into(),
            }
        };
        let kept = line.split(" in ").next().unwrap();
        kept.split_whitespace().map(word).collect::<Vec<_>>().join(" ") + "\n"
    };
    text.lines().map(line).collect()
}

#[test]
fn summaries() {
    let sandbox = Sandbox::with("machines");
    let shown =
        |arguments: &str| format!("$ irl {arguments}\n{}", rounded(&sandbox.done(arguments).out));
    insta::assert_snapshot!(
        [
            "fit . --method mdce --held-out 0.2 --fix scrap_cost=0.4 --out model.irl",
            "solve . --model model.irl",
            "solve . --model model.irl --weights service_cost=2 --long-run",
            "evaluate . --model model.irl",
        ]
        .map(shown)
        .concat()
    );
}

#[test]
fn a_saved_model_scores_its_data_as_its_fit_did() {
    let sandbox = Sandbox::with("machines");
    for options in
        ["", "--method mdce --temperature 2", "--method reirl", "--policy lapse", "--beliefs own"]
    {
        let fit = sandbox.json(&format!("fit . --out model.irl {options}"));
        let score = sandbox.json("evaluate . --model model.irl");
        for part in ["/log_likelihood/choices", "/log_likelihood/transitions"] {
            assert_near(number(&score, part), number(&fit, part), 1e-3);
        }
    }
}

#[test]
fn version_1_model_files_still_give_their_scores() {
    let sandbox = Sandbox::with("machines");
    for (method, choices) in [("serd", -322.544), ("mdce", -323.062), ("reirl", -340.283)] {
        let file = repository().join(format!("fixtures/models/{method}-v1.irl"));
        std::fs::copy(file, sandbox.path("model.irl")).unwrap();
        assert_near(
            number(&sandbox.json("evaluate . --model model.irl"), "/log_likelihood/choices"),
            choices,
            1e-3,
        );
    }
}

#[test]
fn a_model_is_applied_by_label() {
    let sandbox = Sandbox::with("machines");
    sandbox.done("fit . --backup soft --out model.irl");
    let before = sandbox.json("solve . --model model.irl");
    let text = sandbox.read("transitions.csv");
    let (header, rows) = text.split_once('\n').unwrap();
    sandbox.write(
        "transitions.csv",
        [header].into_iter().chain(rows.lines().rev()).collect::<Vec<_>>().join("\n"),
    );
    sandbox.edit("problem.toml", "demonstrations = \"log.csv\"\n", "");
    let after = sandbox.json("solve . --model model.irl");
    for path in ["/values/new", "/values/failing", "/policy/worn/service"] {
        assert_near(number(&after, path), number(&before, path), 1e-5);
    }
    assert!(sandbox.refused("solve . --weights service_cost=1,scrap_cost=1").contains("dynamics"));
    sandbox.edit("features.csv", "scrap_cost", "noise");
    assert!(sandbox.refused("solve . --model model.irl").contains("scrap_cost"));
}

#[test]
fn simulated_episodes_give_back_their_weights() {
    for extra in ["", "horizon = 6\n", "recorded_actions = false\n"] {
        let sandbox = Sandbox::with("garden");
        sandbox.edit("problem.toml", "", extra);
        sandbox.done("simulate . --weights sun=0.8 --episodes 2000 --steps 10 --out played.csv");
        let fit = sandbox.edit("problem.toml", "demonstrations.csv", "played.csv").json("fit .");
        let std_error = number(&fit, "/weights/sun/std_error");
        assert!(std_error < 0.05);
        assert_near(number(&fit, "/weights/sun/estimate"), 0.8, 3.5 * std_error);
    }
}

#[test]
fn the_long_run_is_what_a_long_simulation_shows() {
    let sandbox = Sandbox::with("machines");
    let weights = "--weights service_cost=3,scrap_cost=0.5";
    let share =
        number(&sandbox.json(&format!("solve . {weights} --long-run")), "/long_run/service");
    sandbox.done(&format!("simulate . {weights} --episodes 1 --steps 100000 --out played.csv"));
    assert_near(sandbox.read("played.csv").matches("service").count() as f64 / 1e5, share, 0.005);
}

#[test]
fn the_table_has_a_step_under_a_horizon() {
    let sandbox = Sandbox::with("garden");
    let first = sandbox
        .edit("problem.toml", "", "horizon = 5\n[fit]\nbackup = 'max'\n")
        .json("solve . --weights sun=2");
    assert!(sandbox.json("solve . --weights sun=2 --out table.csv").get("values").is_none());
    let table = sandbox.read("table.csv");
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!((rows[0][0], rows.len()), ("step", 1 + 5 * 6));
    assert_eq!(rows[1][6].parse(), Ok(number(&first, "/values/1")));
    // At the last step only the reward is left, whatever the action.
    assert_eq!(rows[30][..7], ["4", "3", "go", "3", "3", "0.5", "3"]);
}

#[test]
fn goals_are_asked_for_and_reached() {
    let sandbox = Sandbox::empty();
    sandbox.done("example city . --size 200 --episodes 60");
    sandbox.done("fit . --out model.irl");
    assert!(sandbox.refused("solve . --model model.irl").contains("--goal"));
    sandbox.done("simulate . --model model.irl --episodes 40 --steps 1000 --out played.csv");
    let played = sandbox.read("played.csv");
    let ends: Vec<Vec<&str>> = played
        .lines()
        .filter(|row| row.contains(",,"))
        .map(|row| row.split(',').collect())
        .collect();
    assert!(ends.len() == 40 && ends.iter().all(|row| row[2] == row[4]));
    let solved = sandbox.json(&format!("solve . --model model.irl --goal {}", ends[0][4]));
    assert_eq!(solved["values"][ends[0][4]], 0.0);
    assert!(solved["policy"].get(ends[0][4]).is_none());
}

#[test]
fn the_seed_decides_the_result_and_the_threads_do_not() {
    let sandbox = Sandbox::with("machines");
    let fit = |flags: &str| {
        sandbox.json(&format!("fit . --errors bootstrap --replicates 40 --held-out 0.2 {flags}"))
    };
    assert_eq!(fit("--seed 1 --threads 1"), fit("--seed 1 --threads 3"));
    assert_ne!(fit("--seed 1"), fit("--seed 2"));
    let played = |flags: &str| {
        sandbox.done(&format!("simulate . --weights service_cost=3,scrap_cost=1 --episodes 50 --steps 9 --out x.csv {flags}"));
        sandbox.read("x.csv")
    };
    assert_eq!(played("--threads 1"), played("--threads 3"));
    assert_ne!(played("--seed 1"), played("--seed 2"));
}

#[test]
fn the_command_line_wins_over_the_fit_table() {
    let sandbox = Sandbox::with("machines");
    let table = "[fit]\nmethod = \"mdce\"\nheld-out = 0.2\nbeliefs = true\nfix = { scrap_cost = 1 }\n\
                 temperature = \"learn\"\nout = \"model.irl\"\n";
    let from_table = sandbox.edit("problem.toml", "", table).json("fit .");
    assert!(sandbox.path("model.irl").exists());
    let flags = "fit . --method mdce --held-out 0.2 --fix scrap_cost=1 --temperature learn";
    assert_eq!(from_table, Sandbox::with("machines").json(flags));
    assert_eq!(sandbox.json("fit . --method serd")["method"], "serd");
}

#[test]
fn a_flag_overrules_a_key_together_with_those_that_qualify_it() {
    for (keys, flag) in [
        ("temperature_prior = [2, 1]", "--temperature 2"),
        ("errors = \"bootstrap\"\nreplicates = 40", "--errors outer-product"),
        ("optimiser = \"paper\"\nstep_size = 1", "--optimiser scoring"),
        ("method = \"gpirl\"\nmax_inducing = 2\nwarp = \"none\"", "--method mdce"),
    ] {
        let (sandbox, command) = (Sandbox::with("garden"), format!("fit . {flag}"));
        let plain = sandbox.json(&command);
        sandbox.edit("problem.toml", "", &format!("[fit]\n{keys}\n"));
        assert_eq!(sandbox.json(&command), plain, "{flag}");
    }
}

#[test]
fn the_policy_depends_on_weights_over_temperature_in_any_unit() {
    let sandbox = Sandbox::with("garden");
    for backup in ["max", "soft"] {
        let chance = |unit: f64| {
            let flags = format!("--weights sun={unit} --temperature {unit} --backup {backup}");
            number(&sandbox.json(&format!("solve . {flags}")), "/policy/1/go")
        };
        assert_near(chance(1e-9), chance(1.0), 1e-5);
    }
}

#[test]
fn algorithm_1_starts_where_values_are_finite() {
    let sandbox = Sandbox::empty();
    sandbox.done("example city . --size 200 --episodes 50");
    for seed in 0..4 {
        let flags = format!("--optimiser paper --step-size 0.01 --max-iterations 2 --seed {seed}");
        let run = sandbox.run(&format!("fit . {flags}"));
        assert!(run.err.contains("did not converge"), "{}", run.err);
    }
}

#[test]
fn fractional_weights_count_in_records_scores_and_the_report() {
    let (whole, weighted) = (Sandbox::with("machines"), Sandbox::with("machines"));
    let log = weighted.read("log.csv").replace('\n', ",0.0625\n").replacen("0.0625", "share", 1);
    weighted.write("log.csv", log).edit("problem.toml", "", "weight = 'share'\n");
    let fit = weighted.json("fit . --prior none --out model.irl --report page.html");
    assert_eq!(fit["choices"], 62.5);
    let deviance = -2.0 * number(&fit, "/log_likelihood/total");
    assert_near(number(&fit, "/bic"), deviance + 4.0 * 62.5_f64.ln(), 1e-9);
    assert!(weighted.read("page.html").contains("<dt>Choices</dt><dd>62.50</dd>"));

    std::fs::copy(weighted.path("model.irl"), whole.path("model.irl")).unwrap();
    let [whole, weighted] = [whole, weighted].map(|at| at.json("evaluate . --model model.irl"));
    assert_eq!([&whole["choices"], &weighted["choices"]].map(|n| n.to_string()), ["1000", "62.5"]);
    for bits in ["/bits_per_choice/model", "/bits_per_choice/uniform"] {
        assert_near(number(&weighted, bits), number(&whole, bits), 1e-9);
    }
}
