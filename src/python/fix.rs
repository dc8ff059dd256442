//! `gpucompat fix`. The Python object that runs the child processes is the engine's `Host`.

use std::path::PathBuf;

use pyo3::{call::PyCallArgs, exceptions::PyKeyboardInterrupt, prelude::*};
use serde::de::DeserializeOwned;

use super::{from_json, to_json, usage_error};
use crate::apply::{Command, Host, Output, SizeQuery, Stop};
use crate::check::{self, Task};
use crate::collect::what_if::WhatIf;
use crate::model::repair::{Repair, Stage};
use crate::model::{Report, Snapshot, address, normalise_name};
use crate::render::{self, style::Style};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(repair, module)?)?;
    module.add_function(wrap_pyfunction!(render_repair, module)?)?;
    module.add_function(wrap_pyfunction!(without_credentials, module)?)
}

/// `_fix.host.Host`. Its methods take JSON, and return JSON.
struct PythonHost<'py>(Bound<'py, PyAny>);

impl<'py> PythonHost<'py> {
    /// Any exception stops the work, and so leads to a restoration.
    fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        arguments: impl PyCallArgs<'py>,
    ) -> Result<T, Stop> {
        let py = self.0.py();
        let answer = self.0.call_method1(method, arguments);
        answer.and_then(|it| from_json(&it.extract::<String>()?)).map_err(|error| {
            if error.is_instance_of::<PyKeyboardInterrupt>(py) {
                Stop::Interrupted
            } else {
                Stop::failed(error.value(py).to_string())
            }
        })
    }
}

impl Host for PythonHost<'_> {
    fn run(&mut self, command: &Command) -> Result<Output, Stop> {
        log::debug!("running {}", address::without_credentials(&command.words.join(" ")));
        self.call("run", (to_json(command),))
    }

    fn sizes(&mut self, queries: &[SizeQuery]) -> Result<Vec<Option<u64>>, Stop> {
        self.call("sizes", (to_json(&queries),))
    }

    fn announce(&mut self, stage: Stage) -> Result<(), Stop> {
        self.call("announce", (crate::present::repair::stage(stage),))
    }

    fn agrees(&mut self, repair: &Repair) -> Result<bool, Stop> {
        self.call("agrees", (to_json(repair),))
    }

    fn judge(&mut self, python: &str) -> Result<Report, Stop> {
        self.call("judge", (python,))
    }
}

/// Returns the result as JSON. Without a `host`, the plan is only shown.
#[pyfunction]
#[pyo3(signature = (snapshot, asked, gpus, driver, search_paths, *, host, undo))]
#[expect(clippy::needless_pass_by_value, reason = "PyO3 extracts owned lists")]
fn repair(
    snapshot: &str,
    asked: Vec<String>,
    gpus: Vec<String>,
    driver: Option<&str>,
    search_paths: Vec<PathBuf>,
    host: Option<Bound<'_, PyAny>>,
    undo: bool,
) -> PyResult<String> {
    let mut snapshot: Snapshot = from_json(snapshot)?;
    WhatIf::parse(&gpus, driver).map_err(usage_error)?.apply(&mut snapshot);
    crate::collect::text::read_trials(&mut snapshot);
    let asked: Vec<_> = asked.iter().map(|name| normalise_name(name)).collect();
    let mut host = host.map(PythonHost);
    let task = match &mut host {
        Some(host) if undo => Task::Undo(host),
        Some(host) => Task::Apply(host),
        None => Task::Show,
    };
    Ok(to_json(&check::repair(&snapshot, &asked, &search_paths, task)))
}

/// `part` is `whole`, `preview` for the resolved plan, or `ending` for what follows a preview.
/// `flags` is true on the command line.
#[pyfunction]
#[pyo3(signature = (repair, part, *, colour, verbose, flags))]
fn render_repair(
    repair: &str,
    part: &str,
    colour: bool,
    verbose: bool,
    flags: bool,
) -> PyResult<String> {
    let (repair, style) = (from_json(repair)?, Style { colour, verbose });
    Ok(match part {
        "preview" => render::repair::preview(&repair, style),
        _ => render::repair::repair(
            &repair,
            style,
            part == "ending",
            if flags { "--apply" } else { "apply=True" },
        ),
    })
}

#[pyfunction]
fn without_credentials(text: &str) -> String {
    address::without_credentials(text)
}
