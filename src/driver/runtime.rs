//! [`Runtime`] is the set of driver calls that launching needs, in terms that fit both CUDA and
//! HIP. A launch has a [`Shape`], which must be within the device's [`Limits`], and runs on a
//! [`Stream`].

use std::ffi::{CStr, c_void};

use super::{DriverError, LoadError};
use crate::{fit::Loader, model::Device};

pub(super) type Result<T = ()> = std::result::Result<T, DriverError>;

/// An opaque pointer to a context, module, function or event. Only the driver dereferences it.
pub(super) type Handle = usize;

/// A stream that the caller owns. 0 is the default stream.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Stream(pub usize);

impl Stream {
    /// Another handle of the default stream. The array protocols use it for CUDA.
    pub const LEGACY: Self = Self(1);

    pub fn normalised(self) -> Self {
        if self == Self::LEGACY { Self::default() } else { self }
    }
}

/// The dimensions of one launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    /// The grid's size, in blocks.
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Dynamic shared memory for each block, in bytes.
    pub shared: u32,
    /// The size of a cluster, in blocks.
    pub cluster: Option<[u32; 3]>,
    /// True if all blocks must run at once, so that they can wait for one another.
    pub is_cooperative: bool,
}

/// The largest launch that a device accepts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// The most threads in one block.
    pub threads: u32,
    /// The most threads along one axis of the whole grid.
    pub threads_per_axis: u64,
    /// The most shared memory for one block, static plus dynamic, without opting in to more.
    pub default_shared: u32,
    /// The most shared memory for one block after opting in.
    pub shared: u32,
}

/// Attribute numbers that the two vendors share.
pub(super) const FUNCTION_MAX_THREADS: u32 = 0;
pub(super) const FUNCTION_STATIC_SHARED: u32 = 1;
pub(super) const POINTER_DEVICE_ORDINAL: u32 = 9;
pub(super) const EVENT_WITHOUT_TIMING: u32 = 2;

/// One vendor's driver calls. `load` and the methods after it act on the device that `enter` made
/// current.
///
/// # Safety
/// The unsafe methods need live handles from this runtime, and ranges within one allocation.
pub(super) trait Runtime: Sync {
    fn count(&self) -> Result<u32>;
    fn describe_device(&self, index: u32) -> Result<Device>;
    fn loader(&self) -> Loader;
    fn limits(&self, index: u32) -> Result<Limits>;

    /// Takes a reference to the device's primary context, which all libraries in the process share.
    fn retain(&self, index: u32) -> Result<Handle>;
    unsafe fn release(&self, index: u32) -> Result;
    /// Makes `context` current on this thread. Returns the handle to pass to `leave`, or `None` if
    /// `context` was already current.
    unsafe fn enter(&self, context: Handle) -> Result<Option<Handle>>;
    unsafe fn leave(&self, previous: Handle) -> Result;

    /// Loads a module. Drivers take no length, so `image` must be a whole ELF file or end in NUL.
    unsafe fn load(&self, image: &[u8]) -> std::result::Result<Handle, LoadError>;
    unsafe fn unload(&self, module: Handle) -> Result;
    unsafe fn function(&self, module: Handle, name: &CStr) -> Result<Handle>;
    unsafe fn function_attribute(&self, function: Handle, attribute: u32) -> Result<u32>;
    unsafe fn allow_shared(&self, function: Handle, bytes: u32) -> Result;
    /// The size of cluster that the function was compiled for, if the driver knows of one.
    unsafe fn required_cluster(&self, function: Handle) -> Option<[u32; 3]>;
    unsafe fn launch(
        &self,
        function: Handle,
        shape: &Shape,
        stream: Stream,
        parameters: *const *const c_void,
    ) -> Result;
    unsafe fn wait_for_stream(&self, stream: Stream) -> Result;
    fn wait_for_device(&self) -> Result;

    unsafe fn is_capturing(&self, stream: Stream) -> Result<bool>;
    fn create_event(&self) -> Result<Handle>;
    unsafe fn record_event(&self, event: Handle, stream: Stream) -> Result;
    /// Makes `stream`, and not the host, wait for `event`.
    unsafe fn wait_for_event(&self, stream: Stream, event: Handle) -> Result;
    unsafe fn destroy_event(&self, event: Handle) -> Result;
    unsafe fn allocate_on(&self, stream: Stream, bytes: usize) -> Result<u64>;
    unsafe fn free_on(&self, stream: Stream, address: u64) -> Result;

    fn allocate(&self, bytes: usize) -> Result<u64>;
    unsafe fn free(&self, address: u64) -> Result;
    unsafe fn zero(&self, address: u64, bytes: usize) -> Result;
    unsafe fn upload(&self, address: u64, from: &[u8]) -> Result;
    unsafe fn download(&self, address: u64, into: &mut [u8]) -> Result;
    /// The index of the device that holds `address`.
    fn owner_of(&self, address: u64) -> Result<u32>;
}

/// Calls a C function that has an output pointer, and returns the value that it wrote.
pub(super) fn read_output<T: Default>(call: impl FnOnce(*mut T) -> Result) -> Result<T> {
    let mut value = T::default();
    call(&raw mut value)?;
    Ok(value)
}
