//! Python bindings for probing. [`Children`] starts the child processes and collects their results,
//! and `serve_probe` runs in each child. The other functions format a result, name HIP's
//! libraries or look up a GPU's features.

use std::{ffi::OsString, path::PathBuf, sync::Mutex, time::Duration};

use pyo3::{prelude::*, types::PyBytes};

use super::{from_json, to_json, usage_error};
use crate::{
    collect::probe::{self, Isolation, Pending, Request},
    driver::{hip_search, os},
    model::{Os, Snapshot},
    render::{self, style::Style},
    tables::features,
};

/// The cap on a timeout, low enough that adding it to any clock cannot overflow.
const LONGEST_TIMEOUT_SECONDS: f64 = 1e7;

#[pyclass(frozen, module = "gpucompat._core")]
struct Children(Mutex<Option<Pending>>);

#[pymethods]
impl Children {
    /// Starts a probe. `command` starts a child process; without it, drivers are queried in this
    /// process. An `obstacle` says why no child can be started, and then no driver is queried.
    #[new]
    #[pyo3(signature = (*, command, obstacle, timeout, sites, launch, ask_drivers))]
    fn new(
        py: Python<'_>,
        command: Option<Vec<OsString>>,
        obstacle: Option<String>,
        timeout: f64,
        sites: Vec<PathBuf>,
        launch: bool,
        ask_drivers: bool,
    ) -> PyResult<Self> {
        if timeout.is_nan() || timeout <= 0.0 {
            return Err(usage_error(format!("the timeout must be above 0 seconds, not {timeout}")));
        }
        let timeout = Duration::from_secs_f64(timeout.min(LONGEST_TIMEOUT_SECONDS));
        let isolation = match (obstacle, command) {
            _ if !ask_drivers => Isolation::Unwanted,
            (Some(why), _) => Isolation::Impossible(why),
            (None, Some(command)) => Isolation::Children(command),
            (None, None) => Isolation::None,
        };
        let request = Request { isolation, timeout, sites, launch };
        Ok(Self(Mutex::new(Some(py.detach(|| Pending::start(&request))))))
    }

    fn wait(&self, py: Python<'_>, milliseconds: u64) -> bool {
        let patience = Duration::from_millis(milliseconds);
        py.detach(|| self.0.lock().unwrap().as_mut().is_none_or(|probe| probe.wait(patience)))
    }

    fn finish(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| self.0.lock().unwrap().take().map(|probe| to_json(&probe.finish())))
            .ok_or_else(|| usage_error("this probe has ended already"))
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| drop(self.0.lock().unwrap().take()));
    }
}

#[pyfunction]
fn serve_probe(job: &str, write: &Bound<'_, PyAny>) -> PyResult<()> {
    let write = |line: &[u8]| drop(write.call1((PyBytes::new(write.py(), line),)));
    probe::serve(job, write).map_err(usage_error)
}

#[pyfunction]
fn probe_document(snapshot: &str) -> PyResult<String> {
    Ok(to_json(&render::probe::Probe::of(&from_json::<Snapshot>(snapshot)?.machine)))
}

#[pyfunction]
fn probe_text(document: &str, colour: bool) -> PyResult<String> {
    Ok(render::probe::text(&from_json(document)?, Style { colour, verbose: false }))
}

#[pyfunction]
fn hip_library_names(platform: Option<&str>) -> PyResult<Vec<&'static str>> {
    let os = match platform.map(str::to_lowercase).as_deref() {
        None => os::THIS,
        Some("linux") => Os::Linux,
        Some("windows" | "win32") => Os::Windows,
        Some("macos" | "darwin") => Os::Macos,
        Some(other) => {
            return Err(usage_error(format!("{other:?} is not linux, windows or macos")));
        }
    };
    Ok(hip_search::library_names(os).to_vec())
}

#[pyfunction]
fn feature_names() -> Vec<&'static str> {
    features::all().iter().map(|feature| feature.name.as_str()).collect()
}

#[pyfunction]
fn supports_feature(arch: &str, name: &str) -> Option<bool> {
    features::supports(&arch.parse().ok()?, name)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Children>()?;
    module.add_function(wrap_pyfunction!(serve_probe, module)?)?;
    module.add_function(wrap_pyfunction!(probe_document, module)?)?;
    module.add_function(wrap_pyfunction!(probe_text, module)?)?;
    module.add_function(wrap_pyfunction!(feature_names, module)?)?;
    module.add_function(wrap_pyfunction!(supports_feature, module)?)?;
    module.add_function(wrap_pyfunction!(hip_library_names, module)?)
}
