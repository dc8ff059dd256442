//! [`Call`] converts the Python arguments of one launch, and keeps their memory alive.

use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::{
    intern,
    prelude::*,
    types::{PyBytes, PyFloat, PyInt},
};

use super::{
    buffer::DeviceBuffer,
    device_array::{DeviceArrays, on_another_gpu},
    errors::unfit,
    host_array::{HostArrays, dtype_of, imported_numpy},
};
use crate::{
    driver::Stream,
    launch::{Arguments, Kernel, NumberKind, Queue, Value},
};

pub struct Call<'a, 'py> {
    kernel: &'a Kernel,
    pub arguments: Arguments<'a>,
    pub host_arrays: HostArrays<'py>,
    device_arrays: DeviceArrays<'a, 'py>,
}

impl<'a, 'py> Call<'a, 'py> {
    pub fn new(kernel: &'a Kernel, stream: Stream, count: usize) -> PyResult<Self> {
        Ok(Self {
            kernel,
            arguments: kernel.arguments(count)?,
            host_arrays: HostArrays::default(),
            device_arrays: DeviceArrays::new(kernel.gpu(), Queue::new(kernel, stream)),
        })
    }

    pub fn push(&mut self, value: &Bound<'py, PyAny>) -> PyResult<()> {
        let gpu = self.kernel.gpu();
        // Exact types only: numpy's float64 is a subclass of float, and must keep its size.
        let common = if value.is_exact_instance_of::<PyInt>() {
            Value::Integer(integer(value)?)
        } else if let Ok(number) = value.cast_exact::<PyFloat>() {
            Value::Float(number.value())
        } else if let Ok(buffer) = value.cast_exact::<DeviceBuffer>() {
            let DeviceBuffer { memory, element, .. } = buffer.get();
            if !memory.gpu().is(gpu) {
                let owner = &memory.gpu().device;
                return Err(on_another_gpu(format!("{} ({})", owner.index, owner.name), gpu));
            }
            Value::Array(memory.address(), *element)
        } else if value.is_none() {
            Value::Address(0)
        } else if let Ok(bytes) = value.cast_exact::<PyBytes>() {
            Value::Exact(bytes.as_bytes(), None)
        } else if let Some(array) = self.device_arrays.add_if_familiar(value)? {
            array
        } else {
            return self.push_other(value);
        };
        self.arguments.push(common).map_err(unfit)
    }

    fn push_other(&mut self, value: &Bound<'py, PyAny>) -> PyResult<()> {
        let py = value.py();
        if let Some(numpy) = imported_numpy(py)? {
            if let Ok(array) = value.cast::<PyUntypedArray>() {
                return self.push_host_array(array);
            }
            if value.is_instance(&numpy.getattr(intern!(py, "generic"))?)? {
                return self.push_numpy_scalar(value);
            }
        }
        let other = if value.is_instance_of::<PyInt>() {
            Value::Integer(integer(value)?)
        } else if value.is_instance_of::<PyFloat>() {
            Value::Float(value.extract()?)
        } else if let Some(array) = self.device_arrays.add(value)? {
            array
        } else {
            let name = value.get_type().name()?;
            return Err(unfit(format!("{name} is not a number, an array, bytes or None")));
        };
        self.arguments.push(other).map_err(unfit)
    }

    fn push_host_array(&mut self, array: &Bound<'py, PyUntypedArray>) -> PyResult<()> {
        if self.device_arrays.queue.is_capturing()? {
            return Err(unfit(
                "a numpy array cannot be copied during graph capture; use to_device beforehand",
            ));
        }
        let address = self.host_arrays.place(self.kernel.gpu(), array)?;
        self.arguments.push(Value::Array(address, dtype_of(&array.dtype()))).map_err(unfit)
    }

    fn push_numpy_scalar(&mut self, value: &Bound<'py, PyAny>) -> PyResult<()> {
        let py = value.py();
        let dtype = value.getattr(intern!(py, "dtype"))?.cast_into::<PyArrayDescr>()?;
        let kind = match dtype.kind() {
            b'b' | b'i' | b'u' => Some(NumberKind::Integer),
            b'f' => Some(NumberKind::Float),
            _ => None,
        };
        if dtype_of(&dtype).is_some_and(|it| self.arguments.must_convert(it)) {
            return self.push(&value.call_method0(intern!(py, "item"))?);
        }
        let bytes = value.call_method0(intern!(py, "tobytes"))?.cast_into::<PyBytes>()?;
        self.arguments.push(Value::Exact(bytes.as_bytes(), kind)).map_err(unfit)
    }
}

fn integer(value: &Bound<'_, PyAny>) -> PyResult<i128> {
    // Try 64 bits first: Python's limited API has only a slow conversion to 128 bits.
    value.extract::<i64>().map(i128::from).or_else(|_| value.extract())
}
