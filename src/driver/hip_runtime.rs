//! Implements [`Runtime`] for [`Hip`]. HIP has a current device where CUDA has a current context.

use std::{
    ffi::{CStr, c_char, c_void},
    ptr,
};

use super::{
    LoadError,
    hip::Hip,
    launch_config::{Config, with_config},
    library::functions,
    runtime::{
        EVENT_WITHOUT_TIMING, Handle, Limits, POINTER_DEVICE_ORDINAL, Result, Runtime, Shape,
        Stream, read_output,
    },
};
use crate::{fit::Loader, model::Device};

// Values of `hipDeviceAttribute_t`. Y and Z follow each X.
const MAX_BLOCK_X: u32 = 26;
const MAX_GRID_X: u32 = 29;
const MAX_THREADS: u32 = 56;
const MAX_SHARED_BYTES: u32 = 74;

functions!(Hip.compute: Compute {
    fn hipDeviceGetAttribute(value: *mut u32, attribute: u32, device: u32);
    fn hipGetDevice(device: *mut u32);
    fn hipSetDevice(device: u32);
    fn hipDeviceSynchronize();
    fn hipStreamSynchronize(stream: usize);
    fn hipModuleLoadData(module: *mut Handle, image: *const u8);
    fn hipModuleUnload(module: Handle);
    fn hipModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    fn hipFuncGetAttribute(value: *mut u32, attribute: u32, function: Handle);
    fn hipModuleLaunchKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, x: u32, y: u32, z: u32,
        shared: u32, stream: usize, parameters: *const *const c_void, extra: *const c_void,
    );
    fn hipModuleLaunchCooperativeKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, x: u32, y: u32, z: u32,
        shared: u32, stream: usize, parameters: *const *const c_void,
    );
    fn hipDrvLaunchKernelEx(
        config: *const Config, function: Handle, parameters: *const *const c_void,
        extra: *const c_void,
    );
    fn hipStreamIsCapturing(stream: usize, status: *mut u32);
    fn hipEventCreateWithFlags(event: *mut Handle, flags: u32);
    fn hipEventRecord(event: Handle, stream: usize);
    fn hipStreamWaitEvent(stream: usize, event: Handle, flags: u32);
    fn hipEventDestroy(event: Handle);
    fn hipMallocAsync(address: *mut u64, bytes: usize, stream: usize);
    fn hipFreeAsync(address: u64, stream: usize);
    fn hipMalloc(address: *mut u64, bytes: usize);
    fn hipFree(address: u64);
    fn hipMemsetD8(address: u64, value: u8, bytes: usize);
    fn hipMemcpyHtoD(to: u64, from: *const u8, bytes: usize);
    fn hipMemcpyDtoH(to: *mut u8, from: u64, bytes: usize);
    fn hipPointerGetAttribute(value: *mut u32, attribute: u32, address: u64);
});

impl Hip {
    /// Makes a device current. For HIP, the context handle is the device's index.
    fn select(&self, context: Handle) -> Result {
        // SAFETY: takes no pointer.
        unsafe { self.hipSetDevice(context.try_into().unwrap_or(u32::MAX)) }
    }
}

impl Runtime for Hip {
    fn count(&self) -> Result<u32> {
        self.device_count()
    }

    fn describe_device(&self, index: u32) -> Result<Device> {
        self.device(index)
    }

    fn loader(&self) -> Loader {
        Loader { hip: self.version().ok(), ..Loader::default() }
    }

    fn limits(&self, index: u32) -> Result<Limits> {
        let get = |attribute| {
            // SAFETY: writes one int.
            read_output(|value| unsafe { self.hipDeviceGetAttribute(value, attribute, index) })
        };
        let axes = |x| Result::Ok([get(x)?, get(x + 1)?, get(x + 2)?]);
        let shared = get(MAX_SHARED_BYTES)?;
        Ok(Limits {
            grid: axes(MAX_GRID_X)?,
            block: axes(MAX_BLOCK_X)?,
            threads: get(MAX_THREADS)?,
            // A dispatch packet counts threads, not blocks, in 32 bits.
            threads_per_axis: u32::MAX.into(),
            default_shared: shared,
            shared,
        })
    }

    fn retain(&self, index: u32) -> Result<Handle> {
        Ok(index as Handle)
    }

    unsafe fn release(&self, _index: u32) -> Result {
        Ok(())
    }

    unsafe fn enter(&self, context: Handle) -> Result<Option<Handle>> {
        // SAFETY: writes one int.
        let current = read_output(|index| unsafe { self.hipGetDevice(index) })? as Handle;
        (current != context).then(|| self.select(context).map(|()| current)).transpose()
    }

    unsafe fn leave(&self, previous: Handle) -> Result {
        self.select(previous)
    }

    unsafe fn load(&self, image: &[u8]) -> std::result::Result<Handle, LoadError> {
        // SAFETY: the image is whole; writes one handle.
        Ok(read_output(|module| unsafe { self.hipModuleLoadData(module, image.as_ptr()) })?)
    }

    unsafe fn unload(&self, module: Handle) -> Result {
        // SAFETY: the module is live.
        unsafe { self.hipModuleUnload(module) }
    }

    unsafe fn function(&self, module: Handle, name: &CStr) -> Result<Handle> {
        // SAFETY: the module is live; writes one handle.
        read_output(|function| unsafe {
            self.hipModuleGetFunction(function, module, name.as_ptr())
        })
    }

    unsafe fn function_attribute(&self, function: Handle, attribute: u32) -> Result<u32> {
        // SAFETY: the function is live; writes one int.
        read_output(|value| unsafe { self.hipFuncGetAttribute(value, attribute, function) })
    }

    /// Does nothing: AMD GPUs need no opt-in to use all their shared memory.
    unsafe fn allow_shared(&self, _function: Handle, _bytes: u32) -> Result {
        Ok(())
    }

    /// HIP has no such attribute.
    unsafe fn required_cluster(&self, _function: Handle) -> Option<[u32; 3]> {
        None
    }

    unsafe fn launch(
        &self,
        function: Handle,
        shape: &Shape,
        stream: Stream,
        values: *const *const c_void,
    ) -> Result {
        let Shape { grid: [gx, gy, gz], block: [x, y, z], shared, .. } = *shape;
        let extra = ptr::null();
        // SAFETY: the handles are live, and the parameters are the function's.
        unsafe {
            match shape.cluster {
                Some(cluster) => with_config(shape, cluster, stream, |config| {
                    self.hipDrvLaunchKernelEx(config, function, values, extra)
                }),
                None if shape.is_cooperative => self.hipModuleLaunchCooperativeKernel(
                    function, gx, gy, gz, x, y, z, shared, stream.0, values,
                ),
                None => self.hipModuleLaunchKernel(
                    function, gx, gy, gz, x, y, z, shared, stream.0, values, extra,
                ),
            }
        }
    }

    unsafe fn wait_for_stream(&self, stream: Stream) -> Result {
        // SAFETY: the stream is live.
        unsafe { self.hipStreamSynchronize(stream.0) }
    }

    fn wait_for_device(&self) -> Result {
        // SAFETY: takes no argument.
        unsafe { self.hipDeviceSynchronize() }
    }

    unsafe fn is_capturing(&self, stream: Stream) -> Result<bool> {
        // SAFETY: the stream is live; writes one int.
        Ok(read_output(|status| unsafe { self.hipStreamIsCapturing(stream.0, status) })? != 0)
    }

    fn create_event(&self) -> Result<Handle> {
        // SAFETY: writes one handle.
        read_output(|event| unsafe { self.hipEventCreateWithFlags(event, EVENT_WITHOUT_TIMING) })
    }

    unsafe fn record_event(&self, event: Handle, stream: Stream) -> Result {
        // SAFETY: both are live.
        unsafe { self.hipEventRecord(event, stream.0) }
    }

    unsafe fn wait_for_event(&self, stream: Stream, event: Handle) -> Result {
        // SAFETY: both are live.
        unsafe { self.hipStreamWaitEvent(stream.0, event, 0) }
    }

    unsafe fn destroy_event(&self, event: Handle) -> Result {
        // SAFETY: the event is live.
        unsafe { self.hipEventDestroy(event) }
    }

    unsafe fn allocate_on(&self, stream: Stream, bytes: usize) -> Result<u64> {
        // SAFETY: the stream is live; writes one address.
        read_output(|address| unsafe { self.hipMallocAsync(address, bytes, stream.0) })
    }

    unsafe fn free_on(&self, stream: Stream, address: u64) -> Result {
        // SAFETY: the stream and the allocation are live.
        unsafe { self.hipFreeAsync(address, stream.0) }
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        // SAFETY: writes one address.
        read_output(|address| unsafe { self.hipMalloc(address, bytes) })
    }

    unsafe fn free(&self, address: u64) -> Result {
        // SAFETY: the allocation is live.
        unsafe { self.hipFree(address) }
    }

    unsafe fn zero(&self, address: u64, bytes: usize) -> Result {
        // SAFETY: the range lies in one allocation.
        unsafe { self.hipMemsetD8(address, 0, bytes) }
    }

    unsafe fn upload(&self, address: u64, from: &[u8]) -> Result {
        // SAFETY: the range lies in one allocation.
        unsafe { self.hipMemcpyHtoD(address, from.as_ptr(), from.len()) }
    }

    unsafe fn download(&self, address: u64, into: &mut [u8]) -> Result {
        // SAFETY: the range lies in one allocation, and the copy is over on return.
        unsafe { self.hipMemcpyDtoH(into.as_mut_ptr(), address, into.len()) }
    }

    fn owner_of(&self, address: u64) -> Result<u32> {
        // SAFETY: this attribute is one int, and the address is only looked up.
        read_output(|index| unsafe {
            self.hipPointerGetAttribute(index, POINTER_DEVICE_ORDINAL, address)
        })
    }
}
