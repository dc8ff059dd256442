//! Gets the address and dtype of another library's GPU array. Nothing is copied.
//!
//! [`DeviceArrays`] tries three protocols, fastest first: DLPack's C exchange API, `__dlpack__` and
//! `__cuda_array_interface__`. With each, the launch runs after the work that the array's library
//! has queued.

use std::sync::OnceLock;

use pyo3::{
    exceptions::{PyException, PyTypeError},
    intern,
    prelude::*,
    types::{IntoPyDict, PyCapsule},
};

use super::{array_interface, errors::unfit};
use crate::{
    driver::{
        Exchange, Gpu, Stream,
        dlpack::{self, Capsule, Place, Tensor},
    },
    launch::{Queue, Value},
    model::Vendor,
    tables::kernel_types::Dtype,
};

pub const NOT_CONTIGUOUS: &str =
    "it is not contiguous; make it so or, if the kernel takes strides, pass its address as an int";
/// The `stream` with which a consumer asks `__dlpack__` to synchronise nothing.
pub const NO_SYNCHRONISATION: isize = -1;

/// The first classes that were seen to offer the exchange API. Others are looked up each time.
static EXCHANGES: [OnceLock<Exchange>; 32] = [const { OnceLock::new() }; 32];

/// The other libraries' arrays of one launch.
pub struct DeviceArrays<'a, 'py> {
    gpu: &'a Gpu,
    pub queue: Queue<'a>,
    /// The capsules, which must stay alive for their addresses to be valid.
    exports: Vec<Bound<'py, PyAny>>,
}

impl<'a, 'py> DeviceArrays<'a, 'py> {
    pub fn new(gpu: &'a Gpu, queue: Queue<'a>) -> Self {
        Self { gpu, queue, exports: Vec::new() }
    }

    /// The fast path: returns `None` unless `value` is of a class that has offered the exchange API.
    pub fn add_if_familiar(
        &mut self,
        value: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Value<'static>>> {
        let mut known = EXCHANGES.iter().map_while(OnceLock::get);
        let Some(exchange) = known.find(|exchange| exchange.is_for(value)) else { return Ok(None) };
        self.through_exchange(exchange, value)
    }

    /// Returns `None` if `value` is not a GPU array.
    pub fn add(&mut self, value: &Bound<'py, PyAny>) -> PyResult<Option<Value<'static>>> {
        let (py, gpu) = (value.py(), self.gpu);
        let is_familiar = EXCHANGES.iter().map_while(OnceLock::get).any(|it| it.is_for(value));
        if !is_familiar && let Some(exchange) = Exchange::of(&value.get_type()) {
            let array = self.through_exchange(&exchange, value);
            if let Some(free) = EXCHANGES.iter().find(|slot| slot.get().is_none()) {
                free.get_or_init(|| exchange);
            }
            if let Some(array) = array? {
                return Ok(Some(array));
            }
        }
        if let Some(place) = value.getattr_opt(intern!(py, "__dlpack_device__"))? {
            check_place(place.call0()?.extract()?, gpu)?;
            // torch exports only from the current device.
            return gpu.while_current(|| self.through_dlpack(value))?.map(Some);
        }
        let interface = value.getattr_opt(intern!(py, "__cuda_array_interface__"))?;
        interface.map(|it| array_interface::read(it.cast()?, gpu, &mut self.queue)).transpose()
    }

    /// Returns `None` if the array cannot be described so. `__dlpack__` is then tried, which a
    /// subclass may override, and whose errors are clearer.
    fn through_exchange(
        &mut self,
        exchange: &Exchange,
        value: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Value<'static>>> {
        let py = value.py();
        let tensor = match exchange.read(value) {
            Ok(Some(tensor)) if tensor.has_memory => tensor,
            Err(error) if !error.is_instance_of::<PyException>(py) => return Err(error),
            _ => return Ok(None),
        };
        check_place(tensor.place, self.gpu)?;
        // torch conjugates lazily, and this API gives the memory as it is.
        if tensor.dtype.is_some_and(|dtype| dtype.code == Dtype::COMPLEX)
            && let Some(is_conj) = value.getattr_opt(intern!(py, "is_conj"))?
            && is_conj.call0()?.is_truthy()?
        {
            return Err(unfit("its memory is not conjugated yet; call resolve_conj()"));
        }
        let array = usable(&tensor)?;
        self.queue.follow(exchange.current_stream(py, dlpack::place_of(&self.gpu.device))?)?;
        Ok(Some(array))
    }

    fn through_dlpack(&mut self, value: &Bound<'py, PyAny>) -> PyResult<Value<'static>> {
        let py = value.py();
        let stream = match (self.gpu.device.vendor, self.queue.stream) {
            // The producer would make the stream wait for work outside the graph.
            _ if self.queue.is_capturing()? => NO_SYNCHRONISATION,
            (Vendor::Nvidia, Stream(0)) => Stream::LEGACY.0.cast_signed(),
            (_, Stream(handle)) => handle.cast_signed(),
        };
        let exported = export(value, stream).or_else(|error| {
            // torch refuses a tensor that autograd tracks. `detach` shares its memory.
            match value.getattr_opt(intern!(py, "requires_grad"))? {
                Some(flag) if error.is_instance_of::<PyException>(py) && flag.is_truthy()? => {
                    export(&value.call_method0(intern!(py, "detach"))?, stream)
                }
                _ => Err(error),
            }
        })?;
        // The capsule is never renamed, so its own destructor releases the tensor.
        let capsule = exported.cast::<PyCapsule>()?;
        let content = (capsule.pointer_checked(Some(dlpack::VERSIONED_NAME)))
            .map(Capsule::Versioned)
            .or_else(|_| capsule.pointer_checked(Some(dlpack::LEGACY_NAME)).map(Capsule::Legacy))?;
        let tensor = dlpack::read(content).ok_or_else(|| unfit("its DLPack version is unknown"))?;
        self.exports.push(exported);
        usable(&tensor)
    }
}

fn export<'py>(value: &Bound<'py, PyAny>, stream: isize) -> PyResult<Bound<'py, PyAny>> {
    let py = value.py();
    let export = value.getattr(intern!(py, "__dlpack__"))?;
    let options = [(intern!(py, "stream"), stream)].into_py_dict(py)?;
    options.set_item(intern!(py, "max_version"), (dlpack::MAJOR, 0))?;
    match export.call((), Some(&options)) {
        // Producers from before DLPack 1.0 know only `stream`.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => {
            options.del_item(intern!(py, "max_version"))?;
            export.call((), Some(&options))
        }
        result => result,
    }
}

fn usable(tensor: &Tensor) -> PyResult<Value<'static>> {
    Err(unfit(if tensor.is_copy {
        "its library exported a copy, so the kernel's writes would be lost"
    } else if !tensor.has_memory {
        "it has no memory of its own; pass the array that it wraps"
    } else if !tensor.is_row_major {
        NOT_CONTIGUOUS
    } else {
        return Ok(Value::Array(tensor.address, tensor.dtype));
    }))
}

pub fn on_another_gpu(index: impl std::fmt::Display, gpu: &Gpu) -> PyErr {
    unfit(format!("it is on GPU {index}, and the kernel is on GPU {}", gpu.device.index))
}

fn check_place((kind, index): Place, gpu: &Gpu) -> PyResult<()> {
    let (vendor, (own_kind, own_index)) = (gpu.device.vendor, dlpack::place_of(&gpu.device));
    if kind == own_kind {
        return if index == own_index { Ok(()) } else { Err(on_another_gpu(index, gpu)) };
    }
    if (kind, vendor) == (dlpack::CUDA_MANAGED, Vendor::Nvidia) {
        return Ok(());
    }
    Err(unfit(format!("it is not on an {vendor} GPU; move it there, or pass a numpy array")))
}
