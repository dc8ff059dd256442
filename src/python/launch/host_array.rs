//! Copies numpy arrays to and from the GPU. [`Packed`] is an array as contiguous bytes, and
//! [`HostArrays`] holds the device copies of one launch's numpy arguments.

use std::{sync::Arc, time::Duration};

use numpy::{
    BorrowError, PyArray1, PyArrayDescr, PyArrayDescrMethods, PyArrayMethods, PyUntypedArray,
    PyUntypedArrayMethods,
};
use pyo3::{intern, prelude::*, types::PyDict};

use super::{DetachOnDrop, errors::unfit};
use crate::{
    driver::{Gpu, Memory},
    python::usage_error,
    tables::kernel_types::Dtype,
};

/// The `max_work` of `numpy.may_share_memory`: how hard to look for an element that two arrays
/// share.
const OVERLAP_EFFORT: u32 = 100_000;

/// The numpy module, if the program has imported it. Check this before using the numpy crate, which
/// panics if numpy cannot be imported.
pub fn imported_numpy(py: Python<'_>) -> PyResult<Option<Bound<'_, PyAny>>> {
    static MODULES: pyo3::sync::PyOnceLock<Py<PyDict>> = pyo3::sync::PyOnceLock::new();
    let modules = MODULES.get_or_try_init(py, || {
        py.import("sys")?.getattr("modules")?.extract().map_err(PyErr::from)
    })?;
    Ok(modules.bind(py).get_item(intern!(py, "numpy"))?.filter(|module| !module.is_none()))
}

pub fn required_numpy(py: Python<'_>) -> PyResult<Bound<'_, PyModule>> {
    py.import("numpy")
        .map_err(|_| usage_error("arrays need numpy (the `launch` extra): pip install numpy"))
}

pub fn dtype_of(dtype: &Bound<'_, PyArrayDescr>) -> Option<Dtype> {
    Dtype::of_numpy(dtype.kind(), dtype.itemsize())
}

/// An array in the form that kernels expect: row-major, with no gaps, in this machine's byte order.
pub struct Packed<'py> {
    /// The original array if it has that form already, and otherwise a copy.
    pub array: Bound<'py, PyUntypedArray>,
    bytes: Bound<'py, PyArray1<u8>>,
}

impl<'py> Packed<'py> {
    pub fn new(value: &Bound<'py, PyAny>) -> PyResult<Self> {
        let numpy = required_numpy(value.py())?;
        let plain = numpy.call_method1("asarray", (value,))?.cast_into::<PyUntypedArray>()?;
        let dtype = plain.dtype();
        if dtype.has_object() {
            return Err(unfit(format!("an array of {dtype} holds Python objects")));
        }
        let native = dtype.call_method1("newbyteorder", ("=",))?;
        let array = numpy.call_method1("asarray", (plain, native, "C"))?;
        let bytes = array.call_method1("reshape", (-1,))?.call_method1("view", ("u1",))?;
        Ok(Self { array: array.cast_into()?, bytes: bytes.cast_into()? })
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn upload(&self, memory: &Memory) -> PyResult<()> {
        let py = self.bytes.py();
        let borrowed = borrow(py, || self.bytes.try_readonly())?;
        let bytes = borrowed.as_slice()?;
        Ok(py.detach(|| memory.write(bytes))?)
    }

    pub fn download(&self, memory: &Memory) -> PyResult<()> {
        let py = self.bytes.py();
        let mut borrowed = borrow(py, || self.bytes.try_readwrite())?;
        let bytes = borrowed.as_slice_mut()?;
        Ok(py.detach(|| memory.read(bytes))?)
    }
}

/// Borrows an array's data, waiting up to a minute for other threads that are copying the same
/// array.
fn borrow<T>(py: Python<'_>, attempt: impl Fn() -> Result<T, BorrowError>) -> PyResult<T> {
    for _ in 0..60_000 {
        match attempt() {
            Err(BorrowError::AlreadyBorrowed) => {
                py.detach(|| std::thread::sleep(Duration::from_millis(1)));
                py.check_signals()?;
            }
            result => return result.map_err(usage_error),
        }
    }
    Err(usage_error("another extension module holds the array, and does not let go of it"))
}

/// One numpy argument, with its device memory.
struct Staged<'py> {
    original: Bound<'py, PyUntypedArray>,
    packed: Packed<'py>,
    is_writable: bool,
    memory: DetachOnDrop<Memory>,
}

/// The numpy arguments of one launch.
#[derive(Default)]
pub struct HostArrays<'py>(Vec<Staged<'py>>);

impl<'py> HostArrays<'py> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Allocates device memory for an array and returns its address. An array that is passed twice
    /// gets the same address.
    pub fn place(&mut self, gpu: &Arc<Gpu>, array: &Bound<'py, PyUntypedArray>) -> PyResult<u64> {
        let (py, numpy) = (array.py(), required_numpy(array.py())?);
        let is_writable = array.getattr("flags")?.getattr("writeable")?.is_truthy()?;
        for earlier in &mut self.0 {
            if is_same_view(&earlier.original, array)? {
                if is_writable && !earlier.is_writable {
                    (earlier.original, earlier.packed) = (array.clone(), Packed::new(array)?);
                    earlier.is_writable = true;
                }
                return Ok(earlier.memory.address());
            }
            let pair = (&earlier.original, array, OVERLAP_EFFORT);
            if (is_writable || earlier.is_writable)
                && numpy.call_method1("may_share_memory", pair)?.is_truthy()?
            {
                return Err(unfit(
                    "it overlaps an earlier array, but would not on the GPU; copy one",
                ));
            }
        }
        let packed = Packed::new(array)?;
        let size = packed.size();
        let memory = DetachOnDrop::new(py.detach(|| gpu.allocate(size))?);
        let address = memory.address();
        self.0.push(Staged { original: array.clone(), packed, is_writable, memory });
        Ok(address)
    }

    pub fn upload(&self) -> PyResult<()> {
        self.0.iter().try_for_each(|staged| staged.packed.upload(&staged.memory))
    }

    pub fn download(&self) -> PyResult<()> {
        for Staged { original, packed, memory, .. } in
            self.0.iter().filter(|staged| staged.is_writable)
        {
            packed.download(memory)?;
            if start_of(original)? != start_of(&packed.array)? {
                required_numpy(original.py())?.call_method1("copyto", (original, &packed.array))?;
            }
        }
        Ok(())
    }
}

fn start_of(array: &Bound<'_, PyUntypedArray>) -> PyResult<u64> {
    array.getattr("__array_interface__")?.get_item("data")?.get_item(0)?.extract()
}

/// True if two arrays view the same elements in the same order, and so can share device memory.
fn is_same_view(a: &Bound<'_, PyUntypedArray>, b: &Bound<'_, PyUntypedArray>) -> PyResult<bool> {
    let both_flat = a.is_c_contiguous() && b.is_c_contiguous() && a.len() == b.len();
    let same_walk = both_flat || (a.shape() == b.shape() && a.strides() == b.strides());
    Ok(same_walk && a.dtype().is_equiv_to(&b.dtype()) && start_of(a)? == start_of(b)?)
}
