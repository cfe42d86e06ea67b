//! The likelihood of any reward, which keeps its warm starts between calls.

use std::sync::{Arc, Mutex, PoisonError};

use irl::{AnyReward, Overrides, Slopes};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::{prelude::*, types::PyDict};

use crate::{
    apply::spelt,
    error::exception,
    keywords,
    problem::Problem,
    run::Run,
    table::{self, Columns},
};

type Borrowing<'a> = irl::Likelihood<'a>;
type Numbers<'py> = Bound<'py, PyArray1<f64>>;

self_cell::self_cell! {
    struct Held {
        owner: AnyReward,
        #[not_covariant]
        dependent: Borrowing,
    }
}

#[pyclass(frozen, module = "serd_irl._native")]
pub struct Likelihood {
    held: Mutex<Held>,
    problem: Arc<irl::Problem>,
    run: Run,
    #[pyo3(get)]
    warnings: Vec<String>,
}

impl Likelihood {
    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&AnyReward, &mut Borrowing) -> Result<T, irl::Error> + Send,
    ) -> PyResult<T> {
        // The lock is taken outside the pool, where no thread that holds it can pick up another call.
        let mut held = pyo3::sync::MutexExt::lock_py_attached(&self.held, py)
            .unwrap_or_else(PoisonError::into_inner);
        let held = &mut *held;
        self.run
            .briefly(py, |_| held.with_dependent_mut(|owner, likelihood| work(owner, likelihood)))
    }
}

#[pymethods]
impl Likelihood {
    #[new]
    fn new(problem: &Problem, given: &Bound<PyDict>, transitions: bool) -> PyResult<Self> {
        let (run, problem) = (Run::take(given)?, problem.inner.clone());
        let overrides: Overrides = keywords::parse(given)?;
        let held = Held::try_new(AnyReward::new(&problem, &overrides).map_err(exception)?, |any| {
            any.likelihood(transitions)
        })
        .map_err(exception)?;
        let mut warnings = problem.warnings().to_vec();
        warnings.extend(held.with_dependent(|_, likelihood| spelt(likelihood.warnings())));
        Ok(Self { held: Mutex::new(held), problem, run, warnings })
    }

    fn pairs(&self, py: Python) -> PyResult<Columns> {
        table::columns(py, &self.with(py, |any, _| Ok(any.pairs()))?, &self.problem)
    }

    fn outcomes(&self, py: Python) -> PyResult<Columns> {
        table::columns(py, &self.with(py, |any, _| Ok(any.outcomes()))?, &self.problem)
    }

    fn counted<'py>(&self, py: Python<'py>) -> PyResult<Numbers<'py>> {
        Ok(self
            .with(py, |_, likelihood| Ok(likelihood.counted_dynamics()?.to_vec()))?
            .into_pyarray(py))
    }

    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        rewards: PyReadonlyArray1<f64>,
        dynamics: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<(f64, Numbers<'py>, Numbers<'py>)> {
        let (rewards, dynamics) =
            (rewards.as_array().to_vec(), dynamics.map(|given| given.as_array().to_vec()));
        let Slopes { value, by_reward, by_dynamics } =
            self.with(py, |_, likelihood| likelihood.evaluate(&rewards, dynamics.as_deref()))?;
        Ok((value, by_reward.into_pyarray(py), by_dynamics.into_pyarray(py)))
    }
}
