//! What follows from a model's covariance or draws, and from several models.

use irl::{Cell, Column, Equations, Form, Frame, Spelling, Sweep};
use numpy::{IntoPyArray, PyArray1, ToPyArray};
use pyo3::{IntoPyObjectExt, exceptions::PyValueError, prelude::*, types::PyDict};

use crate::{
    apply::{Subject, Warned},
    error::exception,
    keywords,
    model::{Estimates, Model, estimates, named},
    output::Output,
    table::{self, Columns},
};

type Numbers<'py> = Bound<'py, PyArray1<f64>>;

#[pyfunction]
pub fn scalars<'py>(py: Python<'py>, model: &Model) -> (Vec<String>, Estimates<'py>) {
    let all = model.0.scalars();
    (
        all.iter().map(|(one, _)| model.0.name_of(one)).collect(),
        estimates(py, all.iter().map(|row| row.1)),
    )
}

#[pyfunction]
pub fn derived<'a, 'py>(py: Python<'py>, model: &'a Model) -> (Vec<&'a str>, Estimates<'py>) {
    named(py, &model.0.inferences.derived)
}

#[pyfunction]
pub fn derive<'py>(py: Python<'py>, model: &Model, formula: &str) -> PyResult<Estimates<'py>> {
    Ok(estimates(py, [model.0.derive(formula).map_err(exception)?].into_iter()))
}

#[pyfunction]
pub fn wald_test(model: &Model, equations: &str) -> PyResult<(f64, usize, f64)> {
    let equations: Equations = equations.parse().map_err(PyValueError::new_err)?;
    let test = model.0.test(&equations).map_err(exception)?;
    Ok((test.statistic, test.degrees_of_freedom, test.p_value))
}

#[pyfunction]
pub fn p_values(model: &Model) -> Vec<f64> {
    model
        .0
        .weights()
        .iter()
        .map(|&(_, weight)| model.0.p_value(weight).unwrap_or(f64::NAN))
        .collect()
}

/// The names, and their covariance row by row.
#[pyfunction]
pub fn covariance<'py>(py: Python<'py>, model: &Model) -> Option<(Vec<String>, Numbers<'py>)> {
    let (names, matrix) = model.0.covariance()?;
    let cells: Vec<f64> =
        (0..names.len()).flat_map(|column| matrix.col_as_slice(column)).copied().collect();
    Some((names, cells.into_pyarray(py)))
}

/// The names, the number of chains, and the draws one after another.
#[pyfunction]
pub fn draws<'py>(py: Python<'py>, model: &Model) -> Option<(Vec<String>, usize, Numbers<'py>)> {
    let spread = model.0.spread.as_ref()?;
    let chains = match spread.form() {
        Form::Covariance { .. } => return None,
        Form::Replicates { .. } => 1,
        Form::Posterior { chains } => chains,
    };
    let names = spread.parameters().iter().map(|one| model.0.name_of(one)).collect();
    Some((names, chains, spread.numbers().to_pyarray(py)))
}

/// An [`irl::Comparison`] in each of its forms.
#[derive(IntoPyObject)]
pub struct Compared {
    table: Columns,
    summary: String,
    markdown: String,
    latex: String,
    csv: String,
    json: String,
    notes: Vec<String>,
}

#[pyfunction]
pub fn compare(py: Python, models: Vec<(String, Bound<Model>)>) -> PyResult<Compared> {
    let comparison =
        irl::compare(models.iter().map(|(name, model)| (name.clone(), &*model.get().0)).collect());
    let (table, mut csv) = (comparison.table(), Vec::new());
    irl_io::write_csv(&table, &mut csv)?;
    Ok(Compared {
        table: plain_columns(py, &table)?,
        summary: comparison.summary(),
        markdown: comparison.markdown(),
        latex: comparison.latex(),
        csv: String::from_utf8_lossy(&csv).into_owned(),
        json: comparison.json(Spelling::Keywords).to_string(),
        notes: comparison.notes(),
    })
}

/// A table that belongs to no problem, with its text as lists.
fn plain_columns(py: Python, table: &Frame) -> PyResult<Columns> {
    let text =
        |cell: Cell| if let Cell::Text(text) = cell { text.to_owned() } else { String::new() };
    let cells = |column: &Column| match column {
        Column::Numbers(numbers) => numbers.to_pyarray(py).into_py_any(py),
        _ => Vec::from_iter((0..table.rows()).map(|row| text(column.cell(row)))).into_py_any(py),
    };
    table.columns().iter().map(|(heading, column)| Ok((heading.clone(), cells(column)?))).collect()
}

/// The rows, the episodes, and the summary.
#[pyfunction]
pub fn predict(
    py: Python,
    subject: Subject,
    out: Option<&Output>,
) -> PyResult<Warned<(Columns, Columns, String)>> {
    let ((rows, episodes, summary), warnings) =
        subject.run("scoring", false, |problem, expert, _| {
            let prediction = expert.place(&problem)?.predict()?;
            let totals = prediction.by_episode();
            let mut episodes = Frame::new("episodes")
                .with("episode", prediction.episodes.column((0..totals.len() as u32).collect()))
                .with(
                    "choices",
                    Column::Numbers(totals.iter().map(|parts| parts.choices).collect()),
                )
                .with(
                    "transitions",
                    Column::Numbers(totals.iter().map(|parts| parts.transitions).collect()),
                );
            let types = prediction.types_by_episode();
            for number in 0..prediction.types() {
                let own = Column::Numbers(types.iter().map(|all| all[number]).collect());
                episodes = episodes.with(&format!("type_{}", number + 1), own);
            }
            Ok((prediction.table(), episodes, prediction.summary()))
        })?;
    if let Some(out) = out {
        out.write_table(py, &rows)?;
    }
    let columns = |table| table::columns(py, table, &subject.problem());
    Ok(((columns(&rows)?, columns(&episodes)?, summary), warnings))
}

#[pyfunction]
pub fn sweep(
    subject: Subject,
    feature: String,
    values: Vec<String>,
    options: &Bound<PyDict>,
) -> PyResult<Warned<Columns>> {
    let sweep = Sweep { feature, values, options: keywords::parse(options)? };
    let (table, warnings) = subject.run("sweeping", false, move |problem, expert, monitor| {
        let (table, warnings) =
            sweep.run(&problem, expert.model.as_deref(), &expert.overrides, monitor)?;
        expert.warn_of(&warnings);
        Ok(table)
    })?;
    Ok((table::columns(options.py(), &table, &subject.problem())?, warnings))
}
