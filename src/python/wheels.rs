//! Reading wheels that are not installed.

use std::{cell::RefCell, io};

use pyo3::{prelude::*, pybacked::PyBackedBytes};

use super::{to_json, usage_error};
use crate::binary::Region;
use crate::collect::{packages::wheel, ranges::Ranges};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(read_wheel, module)?)
}

/// Reads a wheel of `size` bytes through `fetch(offset, length)`. Returns its contents and its
/// symbols as JSON. An exception from `fetch` is raised again.
#[pyfunction]
#[expect(clippy::needless_pass_by_value, reason = "the callback outlives the GIL")]
fn read_wheel(
    py: Python<'_>,
    size: u64,
    fetch: Py<PyAny>,
    windows: bool,
) -> PyResult<(String, String)> {
    py.detach(|| {
        let raised = RefCell::new(None);
        let remote = Ranges::new(size, |offset, length| {
            if raised.borrow().is_some() {
                return Err(io::Error::other("an earlier request failed"));
            }
            let bytes = Python::attach(|py| -> PyResult<PyBackedBytes> {
                py.check_signals()?;
                Ok(fetch.bind(py).call1((offset, length))?.extract()?)
            });
            bytes.map_err(|error| {
                raised.replace(Some(error));
                io::Error::other("the request failed")
            })
        });
        let read = wheel::read(Region::of(&remote), windows);
        match raised.take() {
            Some(error) => Err(error),
            None => read.map(|it| (to_json(&it.0), to_json(&it.1))).map_err(usage_error),
        }
    })
}
