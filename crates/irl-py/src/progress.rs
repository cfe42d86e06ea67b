//! One line of progress on Python's standard error, which in a notebook is the cell's output.

use std::time::Duration;

use irl::Progress;
use pyo3::prelude::*;

/// Work that ends sooner than this shows no progress.
const PATIENCE: Duration = Duration::from_millis(500);

/// A line that is written over as the work goes on.
#[derive(Default)]
pub struct Line {
    width: usize,
}

impl Line {
    /// Shows the progress, if the work is long and someone is watching.
    pub fn show(&mut self, py: Python, progress: Progress, elapsed: Duration) -> PyResult<()> {
        if elapsed < PATIENCE || !is_watched(py)? {
            return Ok(());
        }
        let Progress { stage, done, total, objective } = progress;
        let detail = match (total, objective) {
            (Some(total), _) => format!(": {done} of {total}"),
            (None, Some(objective)) => format!(": iteration {done}, objective {objective:.3}"),
            (None, None) => String::new(),
        };
        let text = format!("{stage}{detail} ({} s)", elapsed.as_secs());
        self.width = self.width.max(text.len());
        write(py, &format!("\r{text:0$}", self.width))
    }

    /// Leaves the line blank.
    pub fn clear(self, py: Python) -> PyResult<()> {
        match self.width {
            0 => Ok(()),
            width => write(py, &format!("\r{:width$}\r", "")),
        }
    }
}

fn is_watched(py: Python) -> PyResult<bool> {
    let sys = py.import("sys")?;
    let stream = sys.getattr("stderr")?;
    // Whatever stands in for standard error may be `None`, or have no more than `write`.
    Ok(stream.hasattr("isatty")?
        && (stream.call_method0("isatty")?.is_truthy()?
            || sys.getattr("modules")?.contains("ipykernel")?))
}

fn write(py: Python, text: &str) -> PyResult<()> {
    let stream = py.import("sys")?.getattr("stderr")?;
    stream.call_method1("write", (text,))?;
    stream.call_method0("flush").map(drop)
}
