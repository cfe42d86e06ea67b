//! Weights, gaps and periods mean what the user meant, and survive a round trip.

use std::fmt::Write;

use irl::{FitOptions, Problem, UNWATCHED};
use irl_io::{Folder, problem_from_bytes, problem_to_bytes, read_problem};
use proptest::{collection::vec, prelude::*};
use serde_json::{Value, json};

use crate::{fixture, properties::seeded, read};

const TABLES: &str = "discount = 0.9\ntransitions = \"transitions.csv\"\n\
                      features = \"features.csv\"\ndemonstrations = \"log.csv\"\n";
const WEIGHTED: &str = "columns.weight = \"w\"";

fn with_log(base: &str, keys: &str, log: &str) -> Result<Problem, String> {
    let mut files = fixture(base);
    files.push(("problem.toml".into(), format!("{TABLES}{keys}").into()));
    files.push(("log.csv".into(), log.into()));
    read(&files).map_err(|error| error.to_string())
}

/// The steps of a log in the garden, as `state action next@period*count`, with `?` for unseen.
/// The log has a space for each line break. It must also come back from bytes and from a folder.
#[track_caller]
fn steps(keys: &str, log: &str) -> String {
    let problem = with_log("garden", keys, &log.replace(' ', "\n")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let written = Folder::new(folder.path(), &[], false).unwrap().write(&problem, "").unwrap();
    assert_eq!(read_problem(written).unwrap().demonstrations(), problem.demonstrations());
    let sent = problem_from_bytes(&problem_to_bytes(&problem).unwrap()).unwrap();
    assert_eq!(sent.demonstrations(), problem.demonstrations());
    shown(&problem)
}

fn shown(problem: &Problem) -> String {
    let show = |(step, count): (mdp_core::Step, f64)| {
        let action = step.pair.and_then(|pair| problem.action_of(pair as usize));
        let mut text = problem.state_label(step.state as usize).to_owned();
        text += action.map_or("?", |action| problem.actions().get(action));
        text += step.next.map_or("?", |next| problem.state_label(next as usize));
        if problem.definition().horizon.is_some() {
            write!(text, "@{}", problem.period_of(step.state as usize)).unwrap();
        }
        if count == 1.0 { text } else { format!("{text}*{count}") }
    };
    problem.demonstrations().unwrap().counts().map(show).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_refused(keys: &str, log: &str, cause: &str) {
    let message = with_log("garden", keys, &log.replace(' ', "\n")).map(drop).unwrap_err();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn counted_rows_are_not_chained() {
    assert_eq!(steps(WEIGHTED, "state,action,w 1,go,3 2,go,0.5 1,wait,0"), "1go?*3 2go?*0.5");
    assert_eq!(steps(WEIGHTED, "state,action,w 1,go,1 2,go,1"), "1go? 2go?");
    let by_subject = "episode,state,action,w a,1,go,3 a,2,go,2 b,1,go,1 b,3,go,4";
    assert_eq!(steps(WEIGHTED, by_subject), "1go?*4 2go?*2 3go?*4");
    let by_age = "step,state,action,w 16,1,go,3 16,1,wait,2 17,2,go,4 19,2,go,5";
    let keys = format!("horizon = 4\nfirst_step = 16\n{WEIGHTED}");
    assert_eq!(steps(&keys, by_age), "1wait?@0*2 1go?@0*3 2go?@1*4 2go?@3*5");
    assert_refused(&keys, "state,action,w 1,go,3", "needs its period");
    assert_refused(WEIGHTED, "state,action,w 1,go,-3", "counts from 0");
    assert_refused(WEIGHTED, "state,action,w 1,go,", "the weight is empty");
}

#[test]
fn weighted_episodes_are_chained() {
    assert_eq!(steps(WEIGHTED, "episode,state,action,w a,1,go,3 a,2,go,3 a,3,,"), "1go2*3 2go3*3");
    // A period that does not count still shows where the one before it led.
    let left_out = "episode,state,action,w a,1,go,1 a,2,go,0 a,3,go,1 a,1,go,1";
    assert_eq!(steps(WEIGHTED, left_out), "1go? 1go2 3go1");
    let keys = format!("horizon = 4\n{WEIGHTED}");
    assert_eq!(steps(&keys, left_out), "1go2@0 3go1@2 1go?@3");
}

#[test]
fn options_that_were_not_chosen_are_no_steps() {
    let keys = format!("horizon = 3\n{WEIGHTED}");
    for log in [
        "episode,state,action,w a,1,wait,1 a,1,go,0 a,1,wait,0 a,1,go,1 a,2,wait,0 a,2,go,1",
        "state,action,w 1,wait,TRUE 1,go,FALSE 1,wait,no 1,go,yes 2,wait,0 2,go,1",
        "episode,step,state,action,w a,0,1,wait,1 a,1,1,wait,0 a,2,2,wait,0 a,0,1,go,0 a,1,1,go,1 \
         a,2,2,go,1",
    ] {
        assert_eq!(steps(&keys, log), "1wait1@0 1go2@1 2go?@2", "{log}");
    }
}

#[test]
fn no_transition_crosses_a_gap() {
    for log in [
        "step,state,action 5,1,go 10,2,go 20,1,go 25,1,",
        "step,state,action 2020-03,1,go 2019-12,1,go 2020-04,1, 2020-01,2,go",
        "step,state,action 31dec2019,1,go 31jan2020,2,go 31mar2020,1,go 30apr2020,1,",
        "step,state,action 201912,1,go 202001,2,go 202003,1,go 202004,1,",
        "step,state,action 9:59:59.9,1,go 10:00:00,2,go 10:00:00.2,1,go 10:00:00.3,1,",
        "episode,state,action a,1,go a,2,go a,.,. a,1,go a,1,.",
        "episode,step,state,action a,0,1,go a,1,2,go a,NA,NA,NA a,3,1,go a,4,1,",
        "state,action 1,go 2,go , 1,go 1,",
    ] {
        assert_eq!(steps("", log), "1go1 1go2 2go?", "{log}");
        let keys = "horizon = 4\nfirst_step = \"own\"";
        assert_eq!(steps(keys, log), "1go2@0 2go?@1 1go1@3", "{log}");
    }
    let uneven = "step,state,action 0,1,go 1,2,go 4,3,go 9,1,";
    assert_eq!(steps("", uneven), "1go2 2go3 3go1");
    assert_eq!(steps("gaps = \"missing\"", uneven), "1go2 2go? 3go?");
    assert_eq!(steps("gaps = \"ignore\"", "step,state,action 0,1,go 1,2,go 4,3,"), "1go2 2go3");
    assert_refused("", "step,state,action 01/02/2020,1,go", "either way round");
    assert_refused("", "step,state,action 2020-01-01,1,go 5,2,go", "all steps as dates");
}

#[test]
fn a_late_entrant_needs_a_first_step() {
    let log = "episode,step,state,action a,16,1,go a,17,2,go b,18,3,go";
    assert_refused("horizon = 3", log, "first_step");
    assert_eq!(steps("horizon = 3\nfirst_step = 16", log), "1go2@0 2go?@1 3go?@2");
    assert_eq!(steps("horizon = 3\nfirst_step = \"own\"", log), "1go2@0 3go?@0 2go?@1");
    assert_refused("horizon = 3\nfirst_step = 17", log, "before `first_step`");
    assert_refused("horizon = 3\nfirst_step = 2020-01-01", log, "as a number");
    assert_refused("horizon = 3", "episode,step,state,action a,0,1,go b,1,1,go", "first_step");
    let dated = "episode,step,state,action a,2021-02-01,1,go a,2021-03-01,2,go b,2022-01-01,3,go";
    let keys = "horizon = 25\nfirst_step = 2020-01-01";
    assert_eq!(steps(keys, dated), "1go2@13 2go?@14 3go?@24");
}

#[test]
fn a_column_that_may_matter_is_mapped_or_ignored() {
    for (heading, [a, b, c], role) in [
        ("Count", ["4", "1", "2"], "weight"),
        ("chosen", ["1", "0", "1"], "weight"),
        ("day", ["9", "8", "7"], "step"),
        ("day", ["01/02/2021", "31/01/2021", "30/01/2021"], "step"),
    ] {
        let log = format!("episode,state,action,{heading} a,1,go,{a} a,1,go,{b} a,1,go,{c}");
        assert_refused("", &log, &format!("set {role} = \"{heading}\""));
        assert_eq!(steps(&format!("ignore = [\"{heading}\"]"), &log), "1go? 1go1*2");
    }
    let totals = "state,action,next_state,forced,cases 1,go,1,0,5 1,go,2,0,9 1,wait,1,0,2 2,go,3,0,4 \
                  2,wait,2,0,1 3,go,1,0,1 3,wait,3,0,7 3,go,1,1,2";
    assert_refused("", totals, "set weight = \"cases\"");
    let harmless = "episode,state,action,alive,note\na,1,go,1,x\na,1,go,1,y\na,1,go,0,z";
    let problem = with_log("garden", "", harmless).unwrap();
    assert!(
        problem.notes()[0].ends_with("ignored: \"alive\", \"note\"")
            && problem.warnings().is_empty()
    );
    let log = "episode,step,state,action,goal a,7,1,go,x a,7,2,go,y";
    assert_eq!(steps("ignore = [\"step\", \"demonstrations.goal\"]", log), "1go2 2go?");
}

#[test]
fn the_first_rows_of_a_long_log_do_not_settle_its_period_or_its_shape() {
    let read = |keys, rows: &mut dyn Iterator<Item = (usize, &str)>| {
        let rows: String = rows.map(|(step, rest)| format!("a,{step},1,{rest}\n")).collect();
        shown(&with_log("garden", keys, &format!("episode,step,state,action,w\n{rows}")).unwrap())
    };
    let steps = (0..20_000).map(|row| 2 * row).chain(40_000..70_000);
    assert_eq!(read("", &mut steps.map(|step| (step, "go,1"))), "1go?*20001 1go1*29999");
    let options = ["wait,0", "go,1"].map(|option| (0..20_000).map(move |step| (step, option)));
    assert_eq!(read(WEIGHTED, &mut options.into_iter().flatten()), "1go? 1go1*19999");
}

#[test]
fn a_dead_end_is_no_goal_and_should_not_be_terminal() {
    let with_keys = |keys: &str| {
        let mut files = fixture("garden");
        files.push(("problem.toml".into(), format!("{TABLES}{keys}").into()));
        files.push(("log.csv".into(), "state,action,goal\n1,go,3\n2,go,3\n3,,3".into()));
        let (_, transitions) = files.iter_mut().find(|file| file.0 == "transitions.csv").unwrap();
        transitions.extend(b"2,dig,cellar,1\n");
        read(&files).unwrap()
    };
    let problem = with_keys("");
    assert_eq!(Vec::from_iter(problem.goals()), [&2]);
    assert!(problem.notes().concat().contains("cellar") && problem.warnings().is_empty());
    assert_eq!(problem_from_bytes(&problem_to_bytes(&problem).unwrap()).unwrap(), problem);
    assert!(with_keys("terminal = \"cellar\"").warnings()[0].contains("dead ends"));
}

/// The episodes of the tutorial's log, as `state,action,next_state`.
fn machines() -> Vec<Vec<String>> {
    let (_, log) = fixture("machines").into_iter().find(|file| file.0 == "log.csv").unwrap();
    let log = String::from_utf8(log).unwrap();
    let rows: Vec<Vec<&str>> = log.lines().skip(1).map(|row| row.split(',').collect()).collect();
    let steps = |rows: &[Vec<&str>]| {
        rows.array_windows().map(|[a, b]| format!("{},{},{}", a[2], a[3], b[2])).collect()
    };
    rows.chunk_by(|a, b| a[0] == b[0]).take(8).map(steps).collect()
}

/// Every estimate, error and score of a fit, by its place in the JSON.
fn results(keys: &str, log: &str, options: &Value) -> Vec<(String, f64)> {
    fn gather(path: String, value: &Value, found: &mut Vec<(String, f64)>) {
        found.extend(value.as_f64().map(|number| (path.clone(), number)));
        let parts = value.as_object().into_iter().flatten();
        for (key, part) in parts.filter(|(key, _)| !["episodes", "iterations"].contains(&&***key)) {
            gather(format!("{path}/{key}"), part, found);
        }
    }
    let options: FitOptions = serde_json::from_value(options.clone()).unwrap();
    let model = irl::fit(&with_log("machines", keys, log).unwrap(), &options, UNWATCHED).unwrap();
    let mut found = Vec::new();
    gather(String::new(), &serde_json::to_value(model.json()).unwrap(), &mut found);
    found
}

fn assert_alike(weighted: &str, repeated: &str, options: Value, checked: &str) {
    let (weighted, repeated) =
        (results(WEIGHTED, weighted, &options), results("", repeated, &options));
    assert!(weighted.len() == repeated.len() && weighted.iter().any(|it| it.0.ends_with(checked)));
    for ((path, a), (_, b)) in weighted.iter().zip(&repeated) {
        assert!((a - b).abs() <= 1e-6 * b.abs().max(1.0), "{options} {path}: {a} and {b}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(4) })]

    #[test]
    fn weighted_rows_equal_repeated_rows(weights in vec(0..5usize, 320), in_halves: bool) {
        let mut weighted = String::from("state,action,next_state,w\n");
        let mut repeated = String::from("state,action,next_state\n");
        for (row, weight) in machines().concat().iter().zip(weights) {
            let parts = 1 + usize::from(in_halves);
            weighted += &format!("{row},{}\n", weight as f64 / parts as f64).repeat(parts);
            repeated += &format!("{row}\n").repeat(weight);
        }
        for method in ["serd", "serd-sp", "mdce"] {
            for errors in ["information", "outer-product"] {
                assert_alike(&weighted, &repeated, json!({ "method": method, "errors": errors }), "std_error");
            }
        }
        assert_alike(&weighted, &repeated, json!({ "method": "gpirl" }), "sd");
    }

    #[test]
    fn weighted_episodes_equal_repeated_episodes(weights in vec(0..4usize, 8)) {
        let mut weighted = String::from("episode,state,action,next_state,w\n");
        let mut repeated = String::from("episode,state,action,next_state\n");
        for (episode, (rows, weight)) in machines().iter().zip(weights).enumerate() {
            weighted.extend(rows.iter().map(|row| format!("{episode},{row},{weight}\n")));
            for copy in 0..weight {
                repeated.extend(rows.iter().map(|row| format!("{episode}-{copy},{row}\n")));
            }
        }
        assert_alike(&weighted, &repeated, json!({}), "std_error");
        assert_alike(&weighted, &repeated, json!({ "errors": "sandwich" }), "std_error");
        assert_alike(&weighted, &repeated, json!({ "method": "reirl" }), "estimate");
    }
}
