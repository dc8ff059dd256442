//! [`Module`] is the Python class for loaded GPU code. [`load_module`] makes it for
//! `gpucompat.load`.

use std::path::PathBuf;

use pyo3::{
    prelude::*,
    types::{PyBytes, PyDict, PyString},
};

use super::{DetachOnDrop, buffer::DeviceBuffer, errors::blame, kernel::Kernel};
use crate::{
    launch::{self, Content, Source, Where},
    python::{from_json, to_json},
    tables::features,
};

/// The kernels that `load` found for one GPU.
#[pyclass(frozen, module = "gpucompat")]
pub struct Module(DetachOnDrop<launch::Module>);

/// Loads a module. Each source is a tuple of a label, a path or bytes, and optionally Triton's
/// metadata as JSON.
#[pyfunction]
pub fn load_module(
    py: Python<'_>,
    sources: Vec<(String, Bound<'_, PyAny>, Option<String>)>,
    vendor: Option<&str>,
    device: u32,
    sites: Vec<PathBuf>,
) -> PyResult<Module> {
    let vendor = vendor.map(|name| from_json(&to_json(&name))).transpose()?;
    let source = |(label, value, metadata): (String, Bound<'_, PyAny>, _)| {
        let content = match value.cast::<PyBytes>() {
            Ok(bytes) => Content::Bytes { label, bytes: bytes.as_bytes().to_vec() },
            Err(_) => Content::Path(value.extract()?),
        };
        Ok(Source { content, metadata })
    };
    let sources = sources.into_iter().map(source).collect::<PyResult<_>>()?;
    let module = py.detach(|| launch::Module::load(sources, &Where { vendor, device, sites }))?;
    Ok(Module(DetachOnDrop::new(module)))
}

/// Joins a list of types, or the values of Triton's dictionary from names to types.
fn signature_text(signature: &Bound<'_, PyAny>) -> PyResult<String> {
    if signature.is_instance_of::<PyString>() {
        return signature.extract();
    }
    let types: Vec<String> = match signature.cast::<PyDict>() {
        Ok(by_name) => by_name.values().extract()?,
        Err(_) => signature.extract()?,
    };
    Ok(types.join(", "))
}

#[pymethods]
impl Module {
    /// The target that was chosen, such as "sm_80".
    #[getter]
    fn target(&self) -> String {
        self.0.target().to_string()
    }

    /// Why that target was chosen.
    #[getter]
    fn reason(&self) -> &str {
        self.0.reason()
    }

    /// The file that the chosen code came from.
    #[getter]
    fn origin(&self) -> &str {
        self.0.origin()
    }

    /// The kernels' symbols, sorted.
    #[getter]
    fn kernels(&self) -> Vec<&str> {
        self.0.kernel_names().collect()
    }

    /// The GPU that the module is loaded on.
    #[getter]
    fn device<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let listed = to_json(&features::listed(&self.0.gpu.device));
        let fields = py.import("json")?.call_method1("loads", (listed,))?;
        py.import("gpucompat._probe")?.getattr("Device")?.call_method1("from_dict", (fields,))
    }

    /// Finds a kernel by its symbol, or by a C++ name such as "demo::fill<float>".
    ///
    /// `signature` states the types of its parameters, as in "int n, const float* x" or
    /// `["i32", "*fp32"]`. The default is the types in a C++ symbol.
    #[pyo3(signature = (name, *, signature=None))]
    fn kernel(
        &self,
        name: &Bound<'_, PyAny>,
        signature: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Kernel> {
        let py = name.py();
        let name: &str = name.extract().map_err(|cause| blame(py, "a kernel's name", cause))?;
        let signature = (signature.map(signature_text).transpose())
            .map_err(|cause| blame(py, "a signature must be text, or a list of texts", cause))?;
        Ok(Kernel(DetachOnDrop::new(py.detach(|| self.0.kernel(name, signature.as_deref()))?)))
    }

    /// Copies an array to the GPU, where it stays between launches.
    fn to_device(&self, array: &Bound<'_, PyAny>) -> PyResult<DeviceBuffer> {
        DeviceBuffer::copy_of(&self.0.gpu, array)
    }

    /// Makes an array of zeros on the GPU.
    fn zeros(&self, shape: &Bound<'_, PyAny>, dtype: &Bound<'_, PyAny>) -> PyResult<DeviceBuffer> {
        DeviceBuffer::zeros(&self.0.gpu, shape, dtype)
    }

    /// Waits for all work on the GPU, and raises the error of any kernel that failed.
    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        Ok(py.detach(|| self.0.gpu.wait())?)
    }

    fn __repr__(&self) -> String {
        let (target, origin, device) = (self.0.target(), self.0.origin(), &self.0.gpu.device);
        format!("<gpucompat.Module {target} from {origin:?} on GPU {}>", device.index)
    }
}
