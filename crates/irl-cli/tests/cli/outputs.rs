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

/// Runs a line of the shell, in which `$0` is the command.
#[cfg(unix)]
fn shell(sandbox: &Sandbox, line: &str) -> std::process::Output {
    let mut shell = std::process::Command::new("sh");
    shell
        .args(["-c", line, env!("CARGO_BIN_EXE_irl")])
        .current_dir(sandbox.path("."))
        .output()
        .unwrap()
}

#[cfg(unix)]
#[test]
fn redirected_streams_get_the_table_and_lose_nothing() {
    let sandbox = Sandbox::with("garden");
    sandbox.done("solve . --weights sun=1 --out table.csv");
    for (redirection, kept) in [
        ("/dev/stdout > log", ""),
        ("/dev/stdout | cat > log", ""),
        ("/dev/stderr 2>> log", "old\n"),
        ("/dev/fd/3 3>> log", "old\n"),
    ] {
        shell(
            sandbox.write("log", "old\n"),
            &format!("$0 solve . --weights sun=1 --out {redirection}"),
        );
        let (log, expected) = (sandbox.read("log"), kept.to_owned() + &sandbox.read("table.csv"));
        assert_eq!(log, expected, "{redirection}");
    }
}

#[cfg(unix)]
#[test]
fn a_dangling_link_leads_to_a_new_ordinary_file() {
    let sandbox = Sandbox::with("garden");
    shell(
        &sandbox,
        "mkdir runs; ln -s runs/next link.csv; ln -s new.csv runs/next; ln -s no/such lost; ln -s loop loop",
    );
    sandbox.done("solve . --weights sun=1 --out link.csv");
    sandbox.done("solve . --weights sun=1 --out plain.csv");
    let mode = |name| sandbox.path(name).metadata().unwrap().permissions();
    assert!(sandbox.path("link.csv").is_symlink() && mode("runs/new.csv") == mode("plain.csv"));
    for link in ["lost", "loop"] {
        assert!(
            sandbox
                .refused(&format!("solve . --weights sun=1 --out {link}"))
                .contains("cannot be written")
        );
    }
}

#[cfg(unix)]
#[test]
fn an_interrupted_overwrite_leaves_the_old_problem_whole() {
    let sandbox = Sandbox::empty();
    sandbox.done("example satellite . --size 8 --episodes 2");
    let files = || {
        ["problem.toml", "transitions.csv", "features.csv", "demonstrations.csv"]
            .map(|name| sandbox.read(name))
    };
    let old = files();
    // The limit on a file's size lets the first tables through, and ends the run at the demonstrations.
    let run = shell(
        &sandbox,
        "ulimit -f 200; $0 example satellite . --size 8 --seed 1 --episodes 5000 --overwrite",
    );
    assert!(!run.status.success() && files() == old);
}

#[cfg(target_os = "linux")]
#[test]
fn a_simulation_needs_little_memory_and_a_long_horizon_says_how_much() {
    let sandbox = Sandbox::with("garden");
    for size in ["--episodes 1 --steps 6000000", "--episodes 60000 --steps 100"] {
        let line = format!(
            "ulimit -v 300000; $0 simulate . --threads 1 --weights sun=1 {size} --out /dev/null"
        );
        assert!(shell(&sandbox, &line).status.success(), "{size}");
    }
    sandbox.edit("problem.toml", "discount", "horizon = 10000000\ndiscount");
    let run = shell(&sandbox, "ulimit -v 2000000; $0 solve . --weights sun=1");
    assert_eq!(run.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&run.stderr).contains("GB of memory"));
}

#[test]
fn batches_leave_no_seam_in_a_simulation() {
    let sandbox = Sandbox::with("garden");
    for (episodes, steps) in [(2, 600_000), (7000, 100)] {
        sandbox.done(&format!(
            "simulate . --weights sun=1 --episodes {episodes} --steps {steps} --out played.csv"
        ));
        let played = sandbox.read("played.csv");
        let expected = (0..episodes)
            .flat_map(|episode| (0..=steps).map(move |step| format!("{episode},{step},")));
        assert_eq!(played.lines().count(), 1 + episodes * (steps + 1));
        assert!(played.lines().skip(1).zip(expected).all(|(row, start)| row.starts_with(&start)));
        let score = sandbox.json("evaluate . --weights sun=1 --demonstrations played.csv");
        assert_eq!(number(&score, "/choices"), (episodes * steps) as f64);
    }
}

#[test]
fn the_report_shows_a_label_as_typed() {
    let sandbox = Sandbox::with("garden");
    sandbox.edit("features.csv", "sun", "\"<b>&\"\"\"").done("fit . --report page.html");
    let page = sandbox.read("page.html");
    assert!(page.contains("&lt;b&gt;&amp;&quot;") && !page.contains("<b>&"));
}
