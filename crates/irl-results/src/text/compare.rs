//! A comparison as a table for a terminal, a page or a paper, and for programs.

use irl_table::{Column, Frame, Spelling, printable, quoted};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::{in_columns, inferences::p_value, short};
use crate::{Comparison, Estimate, Model, Parameter, Test};

/// A label, and a cell for each model.
type Row = Vec<String>;

impl Comparison<'_> {
    /// The table as plain text.
    pub fn summary(&self) -> String {
        in_columns(&self.blocks(printable).concat(), 1)
    }

    /// The table as Markdown.
    pub fn markdown(&self) -> String {
        let mut rows = self.blocks(markdown_text).concat();
        rows.insert(
            1,
            [":--".into()].into_iter().chain(self.models.iter().map(|_| "--:".into())).collect(),
        );
        rows.iter().map(|row| format!("| {} |\n", row.join(" | "))).collect()
    }

    /// The table as a LaTeX `tabular`, which needs no package.
    pub fn latex(&self) -> String {
        let mut blocks = self.blocks(latex_text);
        for cell in blocks[1..].iter_mut().flatten().flat_map(|row| &mut row[1..]) {
            *cell = cell.replacen('-', "$-$", usize::from(cell.starts_with('-')));
        }
        let block = |rows: &Vec<Row>| {
            rows.iter().map(|row| row.join(" & ") + " \\\\\n").collect::<String>() + "\\hline\n"
        };
        let body: String = blocks.iter().map(block).collect();
        format!(
            "\\begin{{tabular}}{{l{}}}\n\\hline\n{body}\\end{{tabular}}\n",
            "r".repeat(self.models.len())
        )
    }

    /// `model,kind,name,estimate,std_error,low,high,p_value`, with a row for each number.
    pub fn table(&self) -> Frame {
        let mut rows: Vec<([String; 3], [Option<f64>; 5])> = Vec::new();
        for (index, (label, model)) in self.models.iter().enumerate() {
            let mut push = |kind: &str, name: &str, numbers| {
                rows.push(([&**label, kind, name].map(String::from), numbers))
            };
            for (kind, name, estimate) in entries(model) {
                let at = estimate.interval;
                let p_value = model.p_value(estimate).filter(|_| kind != "parameter");
                let numbers = [
                    Some(estimate.value),
                    at.map(|at| at.std_error),
                    at.map(|at| at.low),
                    at.map(|at| at.high),
                    p_value,
                ];
                push(kind, &name, numbers);
            }
            for (name, _, _, read) in QUALITIES {
                read(model)
                    .inspect(|&value| push("fit", name, [Some(value), None, None, None, None]));
            }
            if let Some(test) = self.test_of(index) {
                push(
                    "test",
                    "statistic",
                    [Some(test.statistic), None, None, None, Some(test.p_value)],
                );
                push(
                    "test",
                    "degrees_of_freedom",
                    [Some(test.degrees_of_freedom as f64), None, None, None, None],
                );
            }
        }
        let mut table = Frame::new("comparison");
        for (at, heading) in ["model", "kind", "name"].into_iter().enumerate() {
            table = table.with(heading, Column::text(rows.iter().map(|row| &row.0[at])));
        }
        for (at, heading) in
            ["estimate", "std_error", "low", "high", "p_value"].into_iter().enumerate()
        {
            table = table.with(
                heading,
                Column::Numbers(rows.iter().map(|row| row.1[at].unwrap_or(f64::NAN)).collect()),
            );
        }
        table
    }

    /// Each model with its name, and the tests.
    pub fn json(&self, spelling: Spelling) -> Value {
        let model = |(name, model): &(String, &Model)| {
            let mut object = model.json_spelt(spelling);
            object["name"] = name.as_str().into();
            object
        };
        let test = |index: usize| {
            let mut object = self.test_of(index)?.json();
            object["models"] = json!([self.models[index - 1].0, self.models[index].0]);
            Some(object)
        };
        json!({
            "models": Value::from_iter(self.models.iter().map(model)),
            "tests": Value::from_iter((0..self.models.len()).filter_map(test)),
        })
    }

    /// Why some neighbours have no test.
    pub fn notes(&self) -> Vec<String> {
        let note = |([a, b], test): (&[(String, &Model); 2], &Result<Test, &str>)| {
            Some(format!(
                "there is no test of {} against {}: {}",
                quoted(&a.0),
                quoted(&b.0),
                test.err()?
            ))
        };
        self.models.array_windows().zip(&self.tests).filter_map(note).collect()
    }

    /// A model's test against the one before it.
    fn test_of(&self, index: usize) -> Option<Test> {
        self.tests.get(index.checked_sub(1)?)?.ok()
    }

    /// The heading, the estimates, the quality of each fit, and any tests.
    fn blocks(&self, text: fn(&str) -> String) -> Vec<Vec<Row>> {
        let row = |label: &str, cell: &dyn Fn(usize) -> Option<String>| -> Row {
            let cells = (0..self.models.len()).map(|index| cell(index).unwrap_or_default());
            [text(label)].into_iter().chain(cells).collect()
        };
        let mut estimates = Vec::new();
        for (name, all) in self.estimates() {
            estimates.push(row(&name, &|at| Some(short(all[at]?.value))));
            estimates.push(row("", &|at| Some(format!("({})", below(all[at]?)?))));
        }
        let quality = QUALITIES.map(|(_, label, decimals, read)| {
            row(label, &|at| Some(format!("{:.decimals$}", read(self.models[at].1)?)))
        });
        let tests = vec![
            row("likelihood ratio to the previous", &|at| {
                Some(format!("{:.3}", self.test_of(at)?.statistic))
            }),
            row("degrees of freedom", &|at| Some(self.test_of(at)?.degrees_of_freedom.to_string())),
            row("p-value", &|at| Some(p_value(self.test_of(at)?.p_value))),
        ];
        let mut blocks = vec![estimates, quality.into(), tests];
        blocks
            .iter_mut()
            .for_each(|rows| rows.retain(|row| row[1..].iter().any(|cell| !cell.is_empty())));
        blocks.retain(|rows| !rows.is_empty());
        blocks.insert(0, vec![row("", &|at| Some(text(&self.models[at].0)))]);
        blocks
    }

    /// Each name with its estimate in each model: weights first, and derived quantities last.
    /// A temperature or a discount that all hold alike is left out.
    fn estimates(&self) -> Vec<(String, Vec<Option<Estimate>>)> {
        let (mut rows, mut row_of) = (Vec::new(), FxHashMap::default());
        for (index, (_, model)) in self.models.iter().enumerate() {
            for (kind, name, estimate) in entries(model) {
                let row = *row_of.entry((kind, name.clone())).or_insert_with(|| {
                    rows.push((kind, name, vec![None; self.models.len()]));
                    rows.len() - 1
                });
                rows[row].2[index] = Some(estimate);
            }
        }
        let are_held_alike = |all: &[Option<Estimate>]| {
            all.iter().all(|one| *one == all[0] && one.is_some_and(|one| one.held))
        };
        rows.retain(|(kind, _, all)| *kind != "parameter" || !are_held_alike(all));
        rows.sort_by_key(|(kind, ..)| (*kind != "weight", *kind == "derived"));
        rows.into_iter().map(|(_, name, all)| (name, all)).collect()
    }
}

/// A key, a label, the decimals to show, and the number itself.
type Quality = (&'static str, &'static str, usize, fn(&Model) -> Option<f64>);

const QUALITIES: [Quality; 7] = [
    ("choices", "choices", 0, |model| Some(model.record.choices)),
    ("log_likelihood", "log-likelihood", 3, |model| Some(model.record.log_likelihood.total())),
    ("log_likelihood_of_choices", "of the choices alone", 3, |model| {
        Some(model.record.log_likelihood.choices)
    }),
    ("free_parameters", "free parameters", 0, |model| Some(model.record.free_parameters? as f64)),
    ("aic", "AIC", 2, |model| model.record.aic()),
    ("bic", "BIC", 2, |model| model.record.bic()),
    ("held_out_bits", "held-out bits per choice", 4, |model| {
        Some(model.record.held_out?.bits_per_choice.model)
    }),
];

/// The kind, the name and the estimate of each scalar and each derived quantity.
fn entries(model: &Model) -> impl Iterator<Item = (&'static str, String, Estimate)> {
    let scalar = |(parameter, estimate): (Parameter, Estimate)| {
        let kind = if matches!(parameter, Parameter::Weight(_)) { "weight" } else { "parameter" };
        (kind, model.name_of(&parameter), estimate)
    };
    let derived = model
        .inferences
        .derived
        .iter()
        .map(|(name, estimate)| ("derived", name.clone(), *estimate));
    model.scalars().into_iter().map(scalar).chain(derived)
}

/// What stands in brackets below an estimate.
fn below(estimate: Estimate) -> Option<String> {
    match estimate.interval {
        Some(interval) if interval.std_error.is_finite() => Some(short(interval.std_error)),
        Some(_) => Some("at its limit".into()),
        None => estimate.held.then(|| "held".into()),
    }
}

fn markdown_text(text: &str) -> String {
    let escaped = |letter: char| {
        "\\`*_[]<>|~$&#:@^{}".contains(letter).then_some('\\').into_iter().chain([letter])
    };
    printable(text).chars().flat_map(escaped).collect()
}

fn latex_text(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{letter}"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '<' => "\\textless{}".into(),
        '>' => "\\textgreater{}".into(),
        '|' => "\\textbar{}".into(),
        // The end of the row before would take these as its arguments.
        '[' | '*' => format!("{{{letter}}}"),
        _ => letter.into(),
    };
    printable(text).chars().map(escaped).collect::<String>().replace("--", "-{}-{}")
}
