//! Tables from Python and back, a column at a time.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use irl::{Column, Fault, Frame, Rows, Table};
use irl_io::CsvFile;
use numpy::{IntoPyArray, PyReadonlyArray1, ToPyArray};
use pyo3::{IntoPyObjectExt, prelude::*, pybacked::PyBackedStr, types::PyDict};

/// A table as Python gives it.
#[derive(FromPyObject)]
pub enum Given<'py> {
    Columns(Vec<(String, Cells<'py>)>),
    File(PathBuf),
}

/// The forms of a [`Column`].
#[derive(FromPyObject)]
pub enum Cells<'py> {
    Indices(PyReadonlyArray1<'py, u32>),
    Numbers(PyReadonlyArray1<'py, f64>),
    Coded(Vec<PyBackedStr>, PyReadonlyArray1<'py, u32>),
}

impl Given<'_> {
    /// About how many bytes there are to read.
    pub fn bytes(&self) -> u64 {
        let of_column = |(_, cells): &(String, Cells)| match cells {
            Cells::Indices(codes) | Cells::Coded(_, codes) => 4 * codes.as_array().len() as u64,
            Cells::Numbers(numbers) => 8 * numbers.as_array().len() as u64,
        };
        match self {
            Self::Columns(columns) => columns.iter().map(of_column).sum(),
            Self::File(path) => file_bytes(path),
        }
    }

    /// The table, copied so that Python may change its own while this one is read. A file is added
    /// to `inputs`.
    pub fn into_source(self, name: &str, inputs: &mut Vec<PathBuf>) -> PyResult<Source> {
        let add = |frame: Frame, (heading, cells): (String, Cells)| {
            let column = match cells {
                Cells::Indices(indices) => Column::Indices(indices.as_array().to_vec()),
                Cells::Numbers(numbers) => Column::Numbers(numbers.as_array().to_vec()),
                Cells::Coded(labels, codes) => {
                    Column::Coded(Arc::new(labels.iter().collect()), codes.as_array().to_vec())
                }
            };
            frame.with(&heading, column)
        };
        Ok(match self {
            Self::Columns(columns) => {
                Source::Frame(columns.into_iter().fold(Frame::new(name), add))
            }
            Self::File(path) => {
                inputs.push(std::path::absolute(&path)?);
                Source::File(Box::new(CsvFile::new(path)))
            }
        })
    }
}

/// The size of a file. A pipe counts as large, since it may keep its reader waiting.
pub fn file_bytes(path: impl AsRef<Path>) -> u64 {
    let file = path.as_ref().metadata().ok().filter(|found| found.is_file());
    file.map_or(u32::MAX.into(), |file| file.len())
}

/// Either kind of table, since the tables of one problem share a type.
pub enum Source {
    Frame(Frame),
    File(Box<CsvFile>),
}

macro_rules! either {
    ($source:ident.$($call:tt)+) => {
        match $source {
            Source::Frame(table) => table.$($call)+,
            Source::File(table) => table.$($call)+,
        }
    };
}

impl Table for Source {
    fn name(&self) -> &str {
        either!(self.name())
    }

    fn configure(&mut self, role: &str, encoding: Option<&str>) {
        either!(self.configure(role, encoding))
    }

    fn begin(&mut self, expected: &[&str]) -> Result<Vec<String>, Fault> {
        either!(self.begin(expected))
    }

    fn header_line(&self) -> Option<u32> {
        either!(self.header_line())
    }

    fn fill(&mut self, rows: &mut Rows) -> Result<(), Fault> {
        either!(self.fill(rows))
    }

    fn suggests_decimal_commas(&self) -> bool {
        either!(self.suggests_decimal_commas())
    }
}

/// Headings, each with an array, or with labels and an array of codes.
pub type Columns = Vec<(String, Py<PyAny>)>;

/// A frame for Python. The problem's states and actions go by name, since Python has them.
pub fn columns(py: Python, frame: &Frame, problem: &irl::Problem) -> PyResult<Columns> {
    let cells = |column: &Column| match column {
        Column::Numbers(numbers) => numbers.to_pyarray(py).into_py_any(py),
        Column::Indices(indices) => indices
            .iter()
            .map(|&index| i64::from(index))
            .collect::<Vec<_>>()
            .into_pyarray(py)
            .into_py_any(py),
        Column::Coded(labels, codes) => {
            let code = |&code: &u32| if (code as usize) < labels.len() { code.into() } else { -1 };
            let codes = codes.iter().map(code).collect::<Vec<i64>>().into_pyarray(py);
            if Arc::ptr_eq(labels, problem.states()) {
                ("state", codes).into_py_any(py)
            } else if Arc::ptr_eq(labels, problem.actions()) {
                ("action", codes).into_py_any(py)
            } else {
                (labels.iter().collect::<Vec<_>>(), codes).into_py_any(py)
            }
        }
    };
    frame.columns().iter().map(|(heading, column)| Ok((heading.clone(), cells(column)?))).collect()
}

/// Each standard heading of the demonstrations, with the one that these `columns` put in its place.
#[pyfunction]
pub fn headings(columns: &Bound<PyDict>) -> PyResult<Vec<(&'static str, String)>> {
    let columns: irl::Columns = crate::keywords::parse(columns)?;
    let standard = irl::Columns::STANDARD.into_iter().zip(columns.headings().map(String::from));
    Ok(standard.chain(columns.weight.clone().map(|own| ("weight", own))).collect())
}

/// Whether a table's reader would take two headings for the same.
#[pyfunction]
pub fn same_heading(a: &str, b: &str) -> bool {
    irl::same_heading(a, b)
}
