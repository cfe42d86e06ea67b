use std::sync::Arc;

use irl::{Column, Definition, FitOptions, Frame, HeldOut, Keep, Method, Model, Problem, Tables};
use irl_report::report;

use crate::texts;

/// A ring of places with a slippery step ahead, walked by an expert who rests at every fourth.
/// Every kind of label starts with `mark`.
fn ring(places: usize, mark: &str, definition: Definition) -> Problem {
    let labels = |kind: &str, numbers: &mut dyn Iterator<Item = usize>| {
        let codes: Vec<u32> = numbers.map(|number| number as u32).collect();
        let names = (0..=*codes.iter().max().unwrap()).map(|code| format!("{mark}{kind}{code}"));
        Column::Coded(Arc::new(names.collect()), codes)
    };
    let rows = 0..4 * places;
    let transitions = Frame::new("transitions")
        .with("state", labels("s", &mut rows.clone().map(|row| row / 4)))
        .with("action", labels("a", &mut rows.clone().map(|row| row / 2 % 2)))
        .with("next_state", labels("s", &mut rows.clone().map(|row| (row / 4 + row % 2) % places)))
        .with("model", labels("m", &mut rows.clone().map(|row| row / 2 % 2)))
        .with("outcome", labels("o", &mut rows.map(|row| row % 2)));
    let by_place = |name, of: fn(f64) -> f64| {
        (name, Column::Numbers((0..places).map(|place| of(place as f64)).collect()))
    };
    let table = |name: &str, columns: Vec<(String, Column)>| {
        let frame = Frame::new(name).with("state", labels("s", &mut (0..places)));
        columns.into_iter().fold(frame, |frame, (heading, column)| frame.with(&heading, column))
    };
    let walk = [
        (0, 0),
        (0, 0),
        (0, 1),
        (1, 1),
        (2, 1),
        (2, 0),
        (2, 1),
        (3, 1),
        (4, 0),
        (4, 0),
        (5, 1),
        (6, 1),
    ];
    let steps = (0..4).flat_map(|_| walk);
    let demonstrations = Frame::new("demonstrations")
        .with("episode", Column::Indices((0..48).map(|row| row / 12).collect()))
        .with("state", labels("s", &mut steps.clone().map(|(state, _)| state)))
        .with("action", labels("a", &mut steps.map(|(_, action)| action)));
    let tables = Tables {
        transitions: Some(transitions),
        features: Some(table(
            "features",
            vec![by_place(format!("{mark}bench"), |place| f64::from(place % 4.0 == 0.0))],
        )),
        positions: Some(table(
            "positions",
            vec![
                by_place("x".into(), |place| place % 300.0),
                by_place("y".into(), |place| (place / 300.0).floor()),
            ],
        )),
        demonstrations: Some(demonstrations),
        ..Tables::default()
    };
    Problem::new(definition, tables, Keep::Episodes).unwrap()
}

fn fit(problem: &Problem) -> Model {
    let options = FitOptions {
        method: Some(Method::Mdce),
        held_out: Some(HeldOut::Share(0.25)),
        ..FitOptions::default()
    };
    irl::fit(problem, &options, irl::UNWATCHED).unwrap()
}

/// A row of a table on the page, by its label.
fn row<'a>(page: &'a str, label: &str) -> Vec<&'a str> {
    let from_label = page.split_once(&format!("<tr><th>{label}</th>")).unwrap().1;
    texts(from_label.split_once("</tr>").unwrap().0)
}

#[test]
fn the_page_has_every_section_and_the_models_numbers() {
    let problem = ring(8, "", Definition::new(0.9));
    let model = fit(&problem);
    let page = report(&problem, &model).unwrap();
    let sections: Vec<&str> =
        page.split("<h2>").skip(1).map(|rest| rest.split('<').next().unwrap()).collect();
    insta::assert_snapshot!(sections.join(", "));
    assert_eq!(row(&page, "bench")[0], irl_report::significant(model.weights()[0].1.value, 4));
    let ([seen, expected], [other_seen, other_expected]) =
        (counts(&page, "a0"), counts(&page, "a1"));
    assert_eq!([seen, other_seen], [20.0, 28.0]);
    assert!((expected + other_expected - 48.0).abs() < 0.11);
    assert!(!page.contains("<script") && !page.contains("href=\"http"));
}

fn counts(page: &str, action: &str) -> [f64; 2] {
    [0, 1].map(|column| row(page, action)[column].parse().unwrap())
}

#[test]
fn labels_stay_text() {
    let problem = ring(8, "<b>&\"", Definition::new(0.9));
    let mut model = fit(&problem);
    model.record.warnings.push(irl::Warning::Worded("<b>&\"warning".into()));
    let page = report(&problem, &model).unwrap();
    assert!(!page.contains("<b>"));
    for label in ["s", "a0", "m0", "o1", "bench", "warning"] {
        assert!(page.contains(&format!("&lt;b&gt;&amp;&quot;{label}")), "{label}");
    }
}

#[test]
fn a_fit_that_failed_says_so_first() {
    let problem = ring(8, "", Definition::new(0.9));
    let mut model = fit(&problem);
    model.record.failure = Some(irl::Failure::Worded("it ran away".into()));
    let page = report(&problem, &model).unwrap();
    assert!(page.contains("<h1>Fit by mdce, not converged</h1>") && !page.contains("Converged"));
    assert!(page.find("it ran away") < page.find("<h2>"));
}

#[test]
fn a_horizon_is_reported_by_step() {
    let problem = ring(8, "", Definition { horizon: Some(12), ..Definition::new(1.0) });
    let page = report(&problem, &fit(&problem)).unwrap();
    assert!(page.contains("those of the first step") && page.contains(", step "));
    assert_eq!(counts(&page, "a0")[0], 20.0);
}

#[test]
fn the_page_stays_small_at_a_hundred_thousand_states() {
    let problem = ring(100_000, "", Definition::new(0.9));
    let page = report(&problem, &fit(&problem)).unwrap();
    assert!(page.len() < 300_000, "{} bytes", page.len());
}
