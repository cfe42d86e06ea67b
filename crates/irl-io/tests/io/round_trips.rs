//! What is written can be read back.

use irl::{FitOptions, Keep};
use irl_io::{Folder, ProblemFile, problem_from_bytes, problem_to_bytes, read_problem};

use crate::{fingerprint, fixture, read, trips};

#[test]
fn a_problem_survives_bytes_and_a_folder() {
    let mut with_options = fixture("machines");
    let (_, text) = with_options.iter_mut().find(|(name, _)| name == "problem.toml").unwrap();
    text.splice(0..0, *b"horizon = 40\n");
    text.extend(b"[fit]\nfix = \"scrap_cost=0.1\"\ntemperature = \"learn\"\ntemperature_prior = \"1,2\"\nheld_out = 0.5\n");
    for files in [fixture("garden"), trips(), with_options] {
        let problem = read(&files).unwrap();
        assert_eq!(problem_from_bytes(&problem_to_bytes(&problem).unwrap()).unwrap(), problem);
        let folder = tempfile::tempdir().unwrap();
        let path =
            Folder::new(folder.path(), &[], false).unwrap().write(&problem, "A\ncomment").unwrap();
        let again = read_problem(&path).unwrap();
        assert_eq!(
            (again.definition(), fingerprint(&again)),
            (problem.definition(), fingerprint(&problem))
        );
        let counted = ProblemFile::open(path).unwrap().read(Keep::Counts).unwrap();
        assert_eq!(fingerprint(&counted), fingerprint(&problem));
        assert!(counted.demonstrations().unwrap().episodes().is_none());
    }
}

#[test]
fn a_monitor_cancels_a_fit() {
    let problem = read(&fixture("machines")).unwrap();
    let stop = &|_: &irl::Progress| std::ops::ControlFlow::Break(());
    assert_eq!(irl::fit(&problem, &FitOptions::default(), stop), Err(irl::Error::Cancelled));
}

#[test]
fn columns_of_indices_make_the_problem_that_files_do() {
    use irl::{Column, Definition, Frame, Problem, Tables};
    let numbers = |values: &[f64]| Column::Numbers(values.into());
    let transitions = Frame::new("transitions")
        .with("state", Column::Indices(vec![1, 1, 1, 2, 2, 3, 3]))
        .with("action", Column::text(["wait", "go", "go", "wait", "go", "wait", "go"]))
        .with("next_state", numbers(&[1.0, 2.0, 1.0, 2.0, 3.0, 3.0, 1.0]))
        .with("probability", numbers(&[1.0, 0.8, 0.2, 1.0, 1.0, 1.0, 1.0]));
    let tables = Tables { transitions: Some(transitions), ..Tables::default() };
    let [built, from_files] =
        [Problem::new(Definition::new(0.9), tables, Keep::Counts), read(&fixture("garden"))]
            .map(|problem| problem.unwrap().to_tables().unwrap().1.transitions);
    assert_eq!(built, from_files);
}
