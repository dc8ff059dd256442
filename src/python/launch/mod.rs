//! Python bindings for launching. The handles are native classes, so that a repeated launch runs no
//! Python code.
//!
//! `load_module` returns a `Module`, which gives out each `Kernel` and `DeviceBuffer`.
//! `call` converts the arguments of a launch: `host_array` copies numpy arrays to the GPU and back,
//! and `device_array` takes the address of another library's GPU array. `errors` maps Rust errors
//! to Python exceptions. [`DetachOnDrop`] wraps each handle whose drop waits for the GPU.

mod array_interface;
mod buffer;
mod call;
mod device_array;
mod errors;
mod host_array;
mod kernel;
mod module;
mod resolve;

use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<buffer::DeviceBuffer>()?;
    module.add_class::<kernel::Kernel>()?;
    module.add_class::<module::Module>()?;
    module.add_function(wrap_pyfunction!(module::load_module, module)?)?;
    module.add_function(wrap_pyfunction!(resolve::resolve_cuda, module)?)?;
    module.add_function(wrap_pyfunction!(resolve::resolve_amd, module)?)?;
    module.add_function(wrap_pyfunction!(resolve::warp_size, module)?)
}

/// Drops its value with the GIL released, because that drop waits for the GPU.
struct DetachOnDrop<T: Send>(Option<T>);

impl<T: Send> DetachOnDrop<T> {
    fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T: Send> std::ops::Deref for DetachOnDrop<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only `drop` takes it")
    }
}

impl<T: Send> Drop for DetachOnDrop<T> {
    fn drop(&mut self) {
        let value = self.0.take();
        Python::try_attach(|py| py.detach(|| drop(value)));
    }
}
