//! Outputs never cost the user anything that they had.

use std::{fs, process::Stdio};

use crate::{Sandbox, number};

#[test]
fn no_output_replaces_an_input() {
    let sandbox = Sandbox::with("garden");
    sandbox.done("fit . --out model.irl");
    fs::hard_link(sandbox.path("features.csv"), sandbox.path("alias.csv")).unwrap();
    fs::copy(sandbox.path("demonstrations.csv"), sandbox.path("more.csv")).unwrap();
    for arguments in [
        "fit . --out problem.toml",
        "fit . --report ./transitions.csv",
        "fit . --out alias.csv",
        "fit . --held-out more.csv --out more.csv",
        "solve . --model model.irl --out model.irl",
        "simulate . --model model.irl --episodes 1 --steps 1 --out demonstrations.csv",
    ] {
        assert!(sandbox.refused(arguments).contains("this is an input"), "{arguments}");
    }
    assert!(sandbox.refused("fit . --out both --report ./both").contains("the same file"));
    assert!(sandbox.refused("example triangle .").contains("--overwrite"));
    assert_eq!(sandbox.read("features.csv"), Sandbox::with("garden").read("features.csv"));
}

#[test]
fn an_unwritable_output_is_found_before_the_tables_are_read() {
    let sandbox = Sandbox::with("garden");
    sandbox.write("transitions.csv", "");
    assert!(sandbox.refused("fit . --out nowhere/model.irl").contains("cannot be written"));
    assert!(sandbox.refused("fit . --report .").contains("this is a folder"));
}

#[test]
fn a_fit_that_fails_says_so_and_leaves_the_old_model() {
    let sandbox = Sandbox::with("machines");
    let run = sandbox.write("model.irl", "old").run("fit . --max-iterations 1 --out model.irl");
    assert_eq!(run.status, Some(3));
    assert!(run.out.contains("DID NOT CONVERGE") && run.err.contains("did not converge"));
    assert_eq!(sandbox.read("model.irl"), "old");
}

#[test]
fn a_fit_that_is_killed_leaves_the_old_model_and_nothing_else() {
    use std::io::Read;
    let sandbox = Sandbox::with("machines");
    let files = || fs::read_dir(sandbox.path(".")).unwrap().count();
    sandbox.write("model.irl", "old");
    let before = files();
    let mut command =
        sandbox.command("fit . -v --errors bootstrap --replicates 100000 --out model.irl");
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    // The first line of the log shows that the fit is under way.
    child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child.kill().unwrap();
    assert!(!child.wait().unwrap().success());
    assert_eq!((&*sandbox.read("model.irl"), files()), ("old", before));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::with("garden");
    for arguments in ["fit .", "solve . --weights sun=1 --json"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = sandbox.command(arguments).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
    }
}

#[cfg(unix)]
#[test]
fn a_link_is_written_through() {
    let sandbox = Sandbox::with("garden");
    std::os::unix::fs::symlink(
        sandbox.write("real.csv", "old").path("real.csv"),
        sandbox.path("link.csv"),
    )
    .unwrap();
    sandbox.done("solve . --weights sun=1 --out link.csv");
    assert!(
        sandbox.read("real.csv").starts_with("state,action,reward,q,probability,value,occupancy\n")
    );
}

#[test]
fn a_label_like_a_formula_is_written_as_text_and_read_back() {
    let sandbox = Sandbox::with("garden");
    for file in ["transitions.csv", "demonstrations.csv"] {
        sandbox.write(file, sandbox.read(file).replace("go", "=1+1").replace("wait", "@SUM(A1)"));
    }
    sandbox.done("simulate . --weights sun=0 --episodes 3 --steps 10 --out played.csv");
    let played = sandbox.read("played.csv");
    assert!(played.contains(",'=1+1") && played.contains(",'@SUM") && !played.contains(",="));
    let score = sandbox.json("evaluate . --weights sun=0 --demonstrations played.csv");
    assert_eq!(number(&score, "/choices"), 30.0);
}

#[cfg(unix)]
#[test]
fn a_table_sent_to_standard_output_keeps_what_that_holds() {
    let sandbox = Sandbox::with("garden");
    let log =
        fs::File::options().append(true).open(sandbox.write("log", "old\n").path("log")).unwrap();
    let mut command = sandbox.command("solve . --weights sun=1 --out log");
    assert!(command.stdout(log).status().unwrap().success());
    assert!(sandbox.read("log").starts_with("old\nstate,action,"));
}

#[test]
fn the_report_shows_a_label_as_typed() {
    let sandbox = Sandbox::with("garden");
    sandbox.edit("features.csv", "sun", "\"<b>&\"\"\"").done("fit . --report page.html");
    let page = sandbox.read("page.html");
    assert!(page.contains("&lt;b&gt;&amp;&quot;") && !page.contains("<b>&"));
}
