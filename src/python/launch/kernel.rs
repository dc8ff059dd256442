//! [`Kernel`] is the Python class that launches a kernel. This file converts a launch's options, and
//! [`Call`] its arguments.

use pyo3::{
    intern,
    prelude::*,
    types::{PyInt, PyList, PyTuple},
};

use super::{
    DetachOnDrop,
    call::Call,
    errors::{blame, unfit},
};
use crate::{
    driver::Stream,
    launch::{self, Request},
};

/// One kernel of a `Module`. It keeps its code loaded, and may be used from any thread.
#[pyclass(frozen, module = "gpucompat")]
pub struct Kernel(pub(super) DetachOnDrop<launch::Kernel>);

#[pymethods]
impl Kernel {
    /// The kernel's symbol.
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    /// The target of the image that holds the kernel.
    #[getter]
    fn target(&self) -> String {
        self.0.target.to_string()
    }

    /// The types of the parameters, or None if neither the caller nor the symbol gave them.
    #[getter]
    fn signature<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        self.0.signature().map(|types| PyTuple::new(py, types)).transpose()
    }

    /// Runs the kernel on `grid` blocks, each of `block` threads or of `num_warps` warps.
    ///
    /// numpy arrays are copied in, and writable ones back. GPU arrays are not copied. `shared` is
    /// dynamic shared memory in bytes. `cluster` groups the blocks, and `cooperative` runs them all
    /// at once. With a `stream` and no numpy array the call only queues the kernel, and may be
    /// captured in a graph; otherwise it waits for it.
    ///
    /// The count and sizes of the arguments are checked. With a `signature`, numbers are converted
    /// and dtypes are checked; without one, a float parameter must get 2.0 and not 2. These cannot
    /// be checked, and a mistake in them gives wrong numbers or a crash: that the kernel stays
    /// within its arrays, and that a stream or a raw address is valid.
    #[pyo3(signature = (
        grid, block=None, args=None, *, num_warps=None, shared=None, stream=None, cluster=None,
        cooperative=None,
    ))]
    #[allow(clippy::too_many_arguments, reason = "Python's keyword arguments")]
    fn launch<'py>(
        &self,
        grid: &Bound<'py, PyAny>,
        block: Option<&Bound<'py, PyAny>>,
        args: Option<&Bound<'py, PyAny>>,
        num_warps: Option<&Bound<'py, PyAny>>,
        shared: Option<&Bound<'py, PyAny>>,
        stream: Option<&Bound<'py, PyAny>>,
        cluster: Option<&Bound<'py, PyAny>>,
        cooperative: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        let (py, kernel) = (grid.py(), &*self.0);
        let wrong = |what: &str, cause| blame(py, &kernel.wrong_call(what).to_string(), cause);
        let count = |what, value: Option<&Bound<'py, PyAny>>| {
            value.map(|value| value.extract().map_err(|cause| wrong(what, cause))).transpose()
        };
        let shape = kernel.shape(&Request {
            grid: axes(grid).map_err(|cause| wrong("grid", cause))?,
            block: block.map(axes).transpose().map_err(|cause| wrong("block", cause))?,
            num_warps: count("num_warps", num_warps)?,
            shared: count("shared", shared)?,
            cluster: cluster.map(axes).transpose().map_err(|cause| wrong("cluster", cause))?,
            cooperative: (cooperative.map(PyAnyMethods::extract).transpose())
                .map_err(|cause| wrong("cooperative", cause))?,
        })?;
        let given = stream.map(stream_of).transpose().map_err(|cause| wrong("stream", cause))?;
        let stream = given.unwrap_or_default();
        let args = frozen(py, args).map_err(|cause| wrong("args", cause))?;

        let mut call = Call::new(kernel, stream, args.len())?;
        for (index, value) in args.iter_borrowed().enumerate() {
            call.push(&value).map_err(|cause| wrong(&format!("args[{index}]"), cause))?;
        }
        call.host_arrays.upload()?;
        let wait = given.is_none() || !call.host_arrays.is_empty();
        let arguments = &mut call.arguments;
        py.detach(|| kernel.launch(&shape, arguments, stream, wait))?;
        call.host_arrays.download()
    }

    fn __repr__(&self) -> String {
        format!("<gpucompat.Kernel {:?} for {}>", self.0.name, self.0.target)
    }
}

/// Converts a list or tuple to a tuple, which no other thread can change while the launch runs.
fn frozen<'py>(
    py: Python<'py>,
    items: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyTuple>> {
    let Some(items) = items else { return Ok(PyTuple::empty(py)) };
    match (items.cast::<PyTuple>(), items.cast::<PyList>()) {
        (Ok(tuple), _) => Ok(tuple.clone()),
        (_, Ok(list)) => Ok(list.to_tuple()),
        _ => Err(unfit(format!("expected a list or tuple, not {}", items.get_type().name()?))),
    }
}

/// Converts `4`, `(4, 2)` or `(4, 2, 1)` to three sizes.
fn axes(value: &Bound<'_, PyAny>) -> PyResult<[i64; 3]> {
    let mut sizes = [1; 3];
    let is_one_number = value.is_exact_instance_of::<PyInt>()
        || !(value.is_instance_of::<PyTuple>() || value.is_instance_of::<PyList>());
    if is_one_number {
        sizes[0] = value.extract()?;
        return Ok(sizes);
    }
    let items = frozen(value.py(), Some(value))?;
    if !(1..=3).contains(&items.len()) {
        return Err(unfit(format!("it has {} dimensions, and may have 1 to 3", items.len())));
    }
    for (size, item) in sizes.iter_mut().zip(items.iter_borrowed()) {
        *size = item.extract()?;
    }
    Ok(sizes)
}

/// Converts an integer handle, a torch or CuPy stream, or any object with `__cuda_stream__`.
fn stream_of(value: &Bound<'_, PyAny>) -> PyResult<Stream> {
    let py = value.py();
    if value.is_exact_instance_of::<PyInt>() {
        return value.extract().map(Stream);
    }
    for name in [intern!(py, "cuda_stream"), intern!(py, "ptr"), intern!(py, "native_handle")] {
        if let Some(handle) = value.getattr_opt(name)? {
            return handle.extract().map(Stream);
        }
    }
    match value.getattr_opt(intern!(py, "__cuda_stream__"))? {
        Some(protocol) => protocol.call0()?.get_item(1)?.extract().map(Stream),
        None => Err(unfit(format!("{} is not a stream", value.get_type().name()?))),
    }
}
