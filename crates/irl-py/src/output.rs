//! Files to write.

use std::path::PathBuf;

use irl::Frame;
use pyo3::prelude::*;

use crate::{error::exception, problem::Problem, run::detached};

/// A path that has been found writable, and is none of the files that the problem was read from.
#[pyclass(frozen, module = "serd_irl._native")]
pub struct Output(pub irl_io::Output);

#[pymethods]
impl Output {
    #[new]
    fn new(path: PathBuf, problem: Option<&Problem>) -> PyResult<Self> {
        let inputs = problem.map_or(&[][..], |problem| &problem.inputs);
        irl_io::Output::new(path, inputs).map(Self).map_err(exception)
    }

    fn clashes_with(&self, other: &Self) -> bool {
        self.0.clashes_with(&other.0)
    }

    fn write(&self, py: Python, bytes: &[u8]) -> PyResult<()> {
        detached(py, || self.0.write(|out| out.write_all(bytes)))
    }
}

impl Output {
    pub fn write_table(&self, py: Python, table: &Frame) -> PyResult<()> {
        detached(py, || self.0.write(|out| irl_io::write_csv(table, out)))
    }
}
