//! `pipeproof._native`, which the package wraps in types.

#![cfg(feature = "extension")]

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pipeproof_bindings::{Cancellation, Failure, Input};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyString;

/// How often Python gets to handle a signal.
const PULSE: Duration = Duration::from_millis(20);

fn input(given: &Bound<PyAny>) -> PyResult<Input> {
    match given.is_instance_of::<PyString>() {
        true => given.extract().map(Input::Text),
        false => given.extract::<PathBuf>().map(Input::File),
    }
}

/// The work goes to another thread, since only this one can run Python's handlers.
#[pyfunction]
fn check(
    python: Python,
    before: &Bound<PyAny>,
    after: &Bound<PyAny>,
    options: String,
) -> PyResult<String> {
    let (pair, cancellation) = ([input(before)?, input(after)?], Cancellation::default());
    let (sender, receiver) = mpsc::channel();
    let switch = cancellation.clone();
    std::thread::Builder::new()
        .spawn(move || sender.send(pipeproof_bindings::check(pair, &options, &switch)))?;
    let outcome = python.detach(move || {
        loop {
            match receiver.recv_timeout(PULSE) {
                Err(RecvTimeoutError::Timeout) => {}
                Err(lost) => return Err(PyRuntimeError::new_err(lost.to_string())),
                Ok(outcome) => return Ok(outcome),
            }
            if let Err(raised) = Python::attach(|python| python.check_signals()) {
                cancellation.cancel();
                // The solver must not be running when the interpreter exits.
                _ = receiver.recv();
                return Err(raised);
            }
        }
    })?;
    outcome.map_err(|failure| match failure {
        Failure::Usage(cause) => PyValueError::new_err(cause),
        Failure::Internal(cause) => PyRuntimeError::new_err(cause),
    })
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("version", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(check, module)?)
}
