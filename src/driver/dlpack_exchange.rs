//! [`Exchange`] is DLPack's C exchange API: a table of functions on an array's class, which describe
//! an array and name its library's stream without running any Python code.

use std::{ffi::c_void, ptr::NonNull};

use pyo3::{
    exceptions::PyBufferError,
    ffi::PyObject,
    intern,
    prelude::*,
    types::{PyCapsule, PyType},
};

use super::{
    Stream,
    dlpack::{self, Capsule, MAJOR, Place, RawTensor, Tensor, Versioned},
};

/// How many older tables are looked at, in case a chain is a circle.
const MOST_VERSIONS: usize = 16;

/// `DLPackExchangeAPIHeader`.
#[repr(C)]
struct Header {
    version: [u32; 2],
    older: *const Header,
}

/// `DLPackExchangeAPI`. Each function returns 0, or sets a Python exception.
#[repr(C)]
struct Table {
    header: Header,
    allocator: usize,
    export: Option<unsafe extern "C" fn(*mut PyObject, *mut *mut c_void) -> i32>,
    import: usize,
    describe: Option<unsafe extern "C" fn(*mut PyObject, *mut RawTensor) -> i32>,
    current_stream: Option<unsafe extern "C" fn(i32, i32, *mut usize) -> i32>,
}

/// The functions that one class offers.
pub struct Exchange {
    class: Py<PyType>,
    export: unsafe extern "C" fn(*mut PyObject, *mut *mut c_void) -> i32,
    /// Optional, and faster than `export`, since it allocates nothing.
    describe: Option<unsafe extern "C" fn(*mut PyObject, *mut RawTensor) -> i32>,
    current_stream: unsafe extern "C" fn(i32, i32, *mut usize) -> i32,
}

impl Exchange {
    /// Returns `None` if the class offers no table of a version that we know.
    pub fn of(class: &Bound<'_, PyType>) -> Option<Self> {
        let capsule =
            class.getattr_opt(intern!(class.py(), "__dlpack_c_exchange_api__")).ok()??;
        let capsule = capsule.cast::<PyCapsule>().ok()?;
        let newest = capsule.pointer_checked(Some(c"dlpack_exchange_api")).ok()?;
        let mut header = newest.cast::<Header>().as_ptr().cast_const();
        for _ in 0..MOST_VERSIONS {
            // SAFETY: a capsule of this name points to a header, which is the same in all versions
            // and points to an older header or to null. The tables last as long as the process.
            let Header { version: [major, _], older } = *unsafe { header.as_ref() }?;
            if major == MAJOR {
                // SAFETY: in this major version, the header is the start of a `Table`.
                let table = unsafe { &*header.cast::<Table>() };
                return Some(Self {
                    class: class.clone().unbind(),
                    export: table.export?,
                    describe: table.describe,
                    current_stream: table.current_stream?,
                });
            }
            header = older;
        }
        None
    }

    pub fn is_for(&self, array: &Bound<'_, PyAny>) -> bool {
        array.get_type_ptr().cast() == self.class.as_ptr()
    }

    /// Describes an array of this class. Its memory lasts as long as the array does. Nothing is
    /// synchronised.
    pub fn read(&self, array: &Bound<'_, PyAny>) -> PyResult<Option<Tensor>> {
        assert!(self.is_for(array), "the functions take only their own class");
        if let Some(describe) = self.describe {
            let mut raw = RawTensor::default();
            // SAFETY: the GIL is held, the array is of this class, and one `DLTensor` is written.
            check(array.py(), unsafe { describe(array.as_ptr(), &raw mut raw) })?;
            // SAFETY: its shape and strides stay valid until Python code runs again.
            return Ok(unsafe { raw.describe(0) });
        }
        let mut managed = std::ptr::null_mut();
        // SAFETY: the GIL is held, the array is of this class, and one pointer is written.
        check(array.py(), unsafe { (self.export)(array.as_ptr(), &raw mut managed) })?;
        let Some(pointer) = NonNull::new(managed) else { return Ok(None) };
        let tensor = dlpack::read(Capsule::Versioned(pointer));
        // SAFETY: we own the export and release it once. Its deleter is there in every version.
        unsafe {
            if let Some(deleter) = (*managed.cast::<Versioned>()).manager.deleter {
                deleter(managed);
            }
        }
        Ok(tensor)
    }

    /// The stream on which the library now queues its work for that device.
    pub fn current_stream(&self, py: Python<'_>, (kind, index): Place) -> PyResult<Stream> {
        let mut stream = 0;
        // SAFETY: the GIL is held, and one pointer is written.
        check(py, unsafe { (self.current_stream)(kind, index, &raw mut stream) })?;
        Ok(Stream(stream))
    }
}

fn check(py: Python<'_>, status: i32) -> PyResult<()> {
    if status == 0 {
        return Ok(());
    }
    Err(PyErr::take(py).unwrap_or_else(|| PyBufferError::new_err("its library gave no answer")))
}
