//! [`Export`] wraps our own GPU memory in a DLPack capsule, which shares the ownership of it.

use std::{
    ffi::{CStr, c_void},
    ptr::NonNull,
    sync::Arc,
};

use pyo3::{ffi, prelude::*, types::PyCapsule};

use super::{
    Memory,
    dlpack::{self, IS_COPIED, MAJOR, Manager, RawTensor, Versioned},
};
use crate::tables::kernel_types::Dtype;

/// `DLManagedTensor`.
#[repr(C)]
struct Legacy {
    tensor: RawTensor,
    manager: Manager,
}

/// One of the two structures that a capsule may point to.
trait Header {
    const NAME: &CStr;
}

impl Header for Legacy {
    const NAME: &CStr = dlpack::LEGACY_NAME;
}

impl Header for Versioned {
    const NAME: &CStr = dlpack::VERSIONED_NAME;
}

/// A header, followed by everything that it points to.
#[repr(C)]
struct Owned<H>(H, Export);

/// A row-major array in our memory.
pub struct Export {
    memory: Arc<Memory>,
    dtype: Dtype,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

impl Export {
    pub fn new(memory: Arc<Memory>, dtype: Dtype, shape: &[usize]) -> Self {
        let shape: Vec<_> = shape.iter().map(|&size| size.cast_signed() as i64).collect();
        let stride = |axis| shape[axis..].iter().fold(1_i64, |n, &size| n.saturating_mul(size));
        let strides = (1..=shape.len()).map(stride).collect();
        Self { memory, dtype, shape, strides }
    }

    /// The pointers lead into the vectors' own memory, which stays in place when `self` moves.
    fn tensor(&self) -> RawTensor {
        RawTensor {
            data: self.memory.address().try_into().expect("GPUs need a 64-bit process"),
            device: dlpack::place_of(&self.memory.gpu().device).into(),
            dimensions: self.shape.len().try_into().expect("numpy allows at most 64"),
            code: self.dtype.code,
            bits: self.dtype.bits,
            lanes: 1,
            shape: self.shape.as_ptr(),
            strides: self.strides.as_ptr(),
            byte_offset: 0,
        }
    }

    /// A capsule for consumers from before DLPack 1.0.
    pub fn into_legacy(self, py: Python<'_>) -> PyResult<Bound<'_, PyCapsule>> {
        capsule(py, Owned(Legacy { tensor: self.tensor(), manager: manager::<Legacy>() }, self))
    }

    pub fn into_versioned(self, py: Python<'_>, is_copy: bool) -> PyResult<Bound<'_, PyCapsule>> {
        let (manager, flags) = (manager::<Versioned>(), if is_copy { IS_COPIED } else { 0 });
        let header = Versioned { version: [MAJOR, 0], manager, flags, tensor: self.tensor() };
        capsule(py, Owned(header, self))
    }
}

fn manager<H>() -> Manager {
    Manager { context: 0, deleter: Some(delete::<H>) }
}

/// The deleter. It touches no Python object, since a consumer may call it from any thread.
unsafe extern "C" fn delete<H>(header: *mut c_void) {
    // SAFETY: the header is the start of a box from `capsule`, and its one owner deletes it once.
    drop(unsafe { Box::from_raw(header.cast::<Owned<H>>()) });
}

/// The capsule's destructor. A consumer that takes the tensor over renames the capsule.
unsafe extern "C" fn delete_if_unused<H: Header>(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes the capsule, which still owns its box if it still has our name.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, H::NAME.as_ptr()) != 0 {
            delete::<H>(ffi::PyCapsule_GetPointer(capsule, H::NAME.as_ptr()));
        }
    }
}

fn capsule<H: Header>(py: Python<'_>, owned: Owned<H>) -> PyResult<Bound<'_, PyCapsule>> {
    let header = NonNull::from(Box::leak(Box::new(owned))).cast();
    // SAFETY: the box lives until the destructor or the consumer deletes it. If there is no
    // capsule, neither will, so it is deleted here.
    unsafe {
        PyCapsule::new_with_pointer_and_destructor(py, header, H::NAME, Some(delete_if_unused::<H>))
            .inspect_err(|_| delete::<H>(header.as_ptr()))
    }
}
