//! Keywords become the library's option structs by way of JSON, so that names, checks and defaults
//! stay with those structs.

use pyo3::{
    exceptions::PyValueError,
    prelude::*,
    types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Number, Value};

/// Options from keywords. One that is `None` counts as left out.
pub fn parse<Options: DeserializeOwned>(keywords: &Bound<PyDict>) -> PyResult<Options> {
    parse_over(Map::new(), keywords)
}

/// Options with some of their fields replaced. `None` clears a field.
pub fn replace<Options: Serialize + DeserializeOwned>(
    options: &Options,
    keywords: &Bound<PyDict>,
) -> PyResult<Options> {
    let fields = serde_json::to_value(options).and_then(serde_json::from_value);
    parse_over(fields.map_err(refuse)?, keywords)
}

/// A result as JSON text.
pub fn json(result: impl Serialize) -> PyResult<String> {
    serde_json::to_string(&result).map_err(refuse)
}

fn parse_over<Options: DeserializeOwned>(
    mut fields: Map<String, Value>,
    keywords: &Bound<PyDict>,
) -> PyResult<Options> {
    for (key, given) in keywords {
        let key: String = key.extract()?;
        match value(&given, &key)? {
            Value::Null => fields.remove(&key),
            value => fields.insert(key, value),
        };
    }
    serde_path_to_error::deserialize(Value::Object(fields)).map_err(refuse)
}

fn refuse(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string().replace(" field `", " keyword `"))
}

fn value(given: &Bound<PyAny>, key: &str) -> PyResult<Value> {
    Ok(if given.is_none() {
        Value::Null
    } else if let Ok(text) = given.cast::<PyString>() {
        text.to_str()?.into()
    } else if let Ok(truth) = given.cast::<PyBool>() {
        truth.is_true().into()
    } else if given.is_instance_of::<PyInt>() {
        let whole = given
            .extract::<u64>()
            .map(Value::from)
            .or_else(|_| given.extract::<i64>().map(Value::from));
        whole.map_err(|_| refuse(format!("{key}: {given} is too large")))?
    } else if let Ok(number) = given.cast::<PyFloat>() {
        let not_finite = || refuse(format!("{key}: {given} is not a finite number"));
        Number::from_f64(number.value()).ok_or_else(not_finite)?.into()
    } else if let Ok(entries) = given.cast::<PyDict>() {
        let entry =
            |(name, item): (Bound<PyAny>, Bound<PyAny>)| Ok((name.to_string(), value(&item, key)?));
        entries.iter().map(entry).collect::<PyResult<Map<_, _>>>()?.into()
    } else if given.is_instance_of::<PyList>() || given.is_instance_of::<PyTuple>() {
        given.try_iter()?.map(|item| value(&item?, key)).collect::<PyResult<_>>()?
    } else if given.hasattr("tolist")? {
        // NumPy's numbers and arrays.
        value(&given.call_method0("tolist")?, key)?
    } else if given.hasattr("__fspath__")? {
        value(&given.call_method0("__fspath__")?, key)?
    } else {
        return Err(refuse(format!("{key}: a {} has no meaning here", given.get_type().name()?)));
    })
}
