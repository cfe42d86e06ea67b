//! The library's errors as Python's exceptions.

use pyo3::{
    PyErr,
    exceptions::{PyKeyboardInterrupt, PyValueError},
};

pyo3::import_exception!(serd_irl._errors, NoSolutionError);

/// The exception for an error, with the command's message.
pub fn exception(error: irl::Error) -> PyErr {
    match error {
        irl::Error::Input(_) => PyValueError::new_err(error.spelt(irl::Spelling::Keywords)),
        irl::Error::NoSolution(why) => NoSolutionError::new_err(why),
        irl::Error::Cancelled => PyKeyboardInterrupt::new_err(()),
    }
}
