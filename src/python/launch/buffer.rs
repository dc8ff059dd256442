//! [`DeviceBuffer`] is the Python class for GPU memory with a numpy shape and dtype.

use std::sync::Arc;

use numpy::PyUntypedArrayMethods;
use pyo3::{
    exceptions::PyBufferError,
    prelude::*,
    types::{IntoPyDict, PyDict, PyTuple},
};

use super::{
    DetachOnDrop,
    device_array::NO_SYNCHRONISATION,
    errors::{blame, unfit},
    host_array::{Packed, dtype_of, required_numpy},
};
use crate::{
    driver::{
        Export, Gpu, Memory, Stream,
        dlpack::{self, Place},
    },
    python::usage_error,
    tables::kernel_types::Dtype,
};

/// An array that stays on the GPU between launches. It is freed with its last reference.
#[pyclass(frozen, module = "gpucompat")]
pub struct DeviceBuffer {
    /// DLPack exports share it.
    pub(super) memory: DetachOnDrop<Arc<Memory>>,
    pub(super) element: Option<Dtype>,
    shape: Vec<usize>,
    /// Its numpy dtype.
    #[pyo3(get)]
    dtype: Py<PyAny>,
}

fn pack<'py>(array: &Bound<'py, PyAny>) -> PyResult<Packed<'py>> {
    Packed::new(array).map_err(|cause| blame(array.py(), "cannot copy this to the GPU", cause))
}

impl DeviceBuffer {
    fn allocate(
        gpu: &Arc<Gpu>,
        element: &Packed,
        shape: Vec<usize>,
        size: usize,
    ) -> PyResult<Self> {
        let dtype = element.array.dtype();
        let memory = DetachOnDrop::new(Arc::new(dtype.py().detach(|| gpu.allocate(size))?));
        Ok(Self { memory, shape, element: dtype_of(&dtype), dtype: dtype.into_any().unbind() })
    }

    pub(super) fn copy_of(gpu: &Arc<Gpu>, array: &Bound<'_, PyAny>) -> PyResult<Self> {
        let packed = pack(array)?;
        let buffer = Self::allocate(gpu, &packed, packed.array.shape().to_vec(), packed.size())?;
        packed.upload(&buffer.memory)?;
        Ok(buffer)
    }

    pub(super) fn zeros(
        gpu: &Arc<Gpu>,
        shape: &Bound<'_, PyAny>,
        dtype: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let (py, numpy) = (shape.py(), required_numpy(shape.py())?);
        // Broadcasting one zero makes numpy validate the shape without allocating the array.
        let describe = || {
            let element = Packed::new(&numpy.call_method1("zeros", ((), dtype))?)?;
            if element.array.ndim() > 0 {
                return Err(unfit("its dtype has a shape; make that part of the array's"));
            }
            let whole = numpy.call_method1("broadcast_to", (&element.array, shape))?;
            PyResult::Ok((
                whole.getattr("shape")?.extract()?,
                whole.getattr("nbytes")?.extract()?,
                element,
            ))
        };
        let (shape, size, element) =
            describe().map_err(|cause| blame(py, "cannot make this array", cause))?;
        let buffer = Self::allocate(gpu, &element, shape, size)?;
        py.detach(|| buffer.memory.zero())?;
        Ok(buffer)
    }

    /// Waits for the whole GPU, since kernels on any stream may still be using the memory.
    fn wait_for_gpu(&self, py: Python<'_>) -> PyResult<()> {
        Ok(py.detach(|| self.memory.gpu().wait())?)
    }
}

#[pymethods]
impl DeviceBuffer {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    #[getter]
    fn nbytes(&self) -> usize {
        self.memory.size()
    }

    /// Its address on the GPU; 0 when it is empty.
    #[getter]
    fn address(&self) -> u64 {
        self.memory.address()
    }

    /// Waits for the GPU, and copies the contents to a new array.
    fn to_numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let array = required_numpy(py)?.call_method1("empty", (&self.shape, &self.dtype))?;
        self.wait_for_gpu(py)?;
        Packed::new(&array)?.download(&self.memory)?;
        Ok(array)
    }

    /// Waits for the GPU, and replaces the contents by an array of the same shape and dtype.
    fn copy_from(&self, py: Python<'_>, array: &Bound<'_, PyAny>) -> PyResult<()> {
        let packed = pack(array)?;
        let (shape, dtype) = (packed.array.shape(), packed.array.dtype());
        if shape != self.shape || !dtype.eq(&self.dtype)? {
            return Err(usage_error(format!(
                "cannot copy {dtype}{shape:?} into a buffer of {}{:?}",
                self.dtype, self.shape
            )));
        }
        self.wait_for_gpu(py)?;
        packed.upload(&self.memory)
    }

    /// Lets torch and CuPy use the memory with no copy. It waits for the GPU first.
    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.wait_for_gpu(py)?;
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", self.shape(py)?)?;
        interface.set_item("typestr", self.dtype.getattr(py, "str")?)?;
        interface.set_item("descr", self.dtype.getattr(py, "descr")?)?;
        interface.set_item("data", (self.address(), false))?;
        Ok(interface)
    }

    fn __dlpack_device__(&self) -> Place {
        dlpack::place_of(&self.memory.gpu().device)
    }

    /// Lets `from_dlpack` of torch, CuPy or JAX share the memory. It waits for the GPU first, unless
    /// `stream` is -1 or is capturing a graph.
    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<Place>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let gpu = self.memory.gpu();
        let dtype = self.element.ok_or_else(|| {
            PyBufferError::new_err(format!("DLPack has no type for {}", self.dtype))
        })?;
        if let Some(place) = dl_device.filter(|&place| place != self.__dlpack_device__()) {
            if place.0 != dlpack::CPU || copy == Some(false) {
                let why =
                    format!("the buffer is on GPU {}, and not on {place:?}", gpu.device.index);
                return Err(PyBufferError::new_err(why));
            }
            let options = max_version.map(|it| ("max_version", it)).into_py_dict(py)?;
            return self.to_numpy(py)?.call_method("__dlpack__", (), Some(&options));
        }
        let is_copy = copy == Some(true);
        let memory = if is_copy {
            Arc::clone(&Self::copy_of(gpu, &self.to_numpy(py)?)?.memory)
        } else {
            let handle = stream.unwrap_or(0);
            if handle < NO_SYNCHRONISATION {
                return Err(usage_error(format!("{handle} is not a stream")));
            }
            if handle != NO_SYNCHRONISATION && !gpu.is_capturing(Stream(handle.cast_unsigned()))? {
                self.wait_for_gpu(py)?;
            }
            Arc::clone(&self.memory)
        };
        let export = Export::new(memory, dtype, &self.shape);
        let capsule = match max_version {
            Some((dlpack::MAJOR.., _)) => export.into_versioned(py, is_copy),
            _ => export.into_legacy(py),
        };
        capsule.map(Bound::into_any)
    }

    fn __repr__(&self) -> String {
        let index = self.memory.gpu().device.index;
        format!("<gpucompat.DeviceBuffer {}{:?} on GPU {index}>", self.dtype, self.shape)
    }
}
