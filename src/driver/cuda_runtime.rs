//! Implements [`Runtime`] for [`Cuda`], with the driver API (not libcudart). Where `cuda.h` maps a
//! name to `_v2`, we call that symbol: the bare name has an older ABI.

use std::{
    ffi::{CStr, c_char, c_void},
    ptr,
};

use super::{
    LoadError,
    cuda::{Attribute, Cuda},
    launch_config::{Config, with_config},
    library::{functions, text_in},
    runtime::{
        EVENT_WITHOUT_TIMING, Handle, Limits, POINTER_DEVICE_ORDINAL, Result, Runtime, Shape,
        Stream, read_output,
    },
};
use crate::{fit::Loader, model::Device};

const JIT_ERROR_LOG: u32 = 5;
const JIT_ERROR_LOG_BYTES: u32 = 6;
const FUNCTION_MAX_DYNAMIC_SHARED: u32 = 8;
/// Y and Z follow it.
const FUNCTION_CLUSTER_X: u32 = 11;
const FUNCTION_ALLOW_LARGE_CLUSTER: u32 = 14;
/// A larger cluster needs an opt-in, and works on only some GPUs.
const PORTABLE_CLUSTER_BLOCKS: u32 = 8;

functions!(Cuda.compute: Compute {
    fn cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
    fn cuDevicePrimaryCtxRelease_v2(device: i32);
    fn cuCtxGetCurrent(context: *mut Handle);
    fn cuCtxPushCurrent_v2(context: Handle);
    fn cuCtxPopCurrent_v2(context: *mut Handle);
    fn cuCtxSynchronize();
    fn cuStreamSynchronize(stream: usize);
    fn cuModuleLoadDataEx(
        module: *mut Handle, image: *const u8, count: u32, options: *mut u32,
        values: *mut *mut c_void,
    );
    fn cuModuleUnload(module: Handle);
    fn cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    fn cuFuncGetAttribute(value: *mut u32, attribute: u32, function: Handle);
    fn cuFuncSetAttribute(function: Handle, attribute: u32, value: u32);
    fn cuLaunchKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, x: u32, y: u32, z: u32,
        shared: u32, stream: usize, parameters: *const *const c_void, extra: *const c_void,
    );
    fn cuLaunchCooperativeKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, x: u32, y: u32, z: u32,
        shared: u32, stream: usize, parameters: *const *const c_void,
    );
    fn cuLaunchKernelEx(
        config: *const Config, function: Handle, parameters: *const *const c_void,
        extra: *const c_void,
    );
    fn cuStreamIsCapturing(stream: usize, status: *mut u32);
    fn cuEventCreate(event: *mut Handle, flags: u32);
    fn cuEventRecord(event: Handle, stream: usize);
    fn cuStreamWaitEvent(stream: usize, event: Handle, flags: u32);
    fn cuEventDestroy_v2(event: Handle);
    fn cuMemAllocAsync(address: *mut u64, bytes: usize, stream: usize);
    fn cuMemFreeAsync(address: u64, stream: usize);
    fn cuMemAlloc_v2(address: *mut u64, bytes: usize);
    fn cuMemFree_v2(address: u64);
    fn cuMemsetD8_v2(address: u64, value: u8, bytes: usize);
    fn cuMemcpyHtoD_v2(to: u64, from: *const u8, bytes: usize);
    fn cuMemcpyDtoH_v2(to: *mut u8, from: u64, bytes: usize);
    fn cuPointerGetAttribute(value: *mut u32, attribute: u32, address: u64);
});

impl Runtime for Cuda {
    fn count(&self) -> Result<u32> {
        self.device_count()
    }

    fn describe_device(&self, index: u32) -> Result<Device> {
        self.device(index)
    }

    fn loader(&self) -> Loader {
        Loader { cuda: self.api().ok(), ..Loader::default() }
    }

    fn limits(&self, index: u32) -> Result<Limits> {
        use Attribute as A;
        let handle = self.handle(index)?;
        let get = |attribute| self.attribute(handle, attribute);
        let default_shared = get(A::SharedBytes)?;
        Ok(Limits {
            grid: [get(A::MaxGridX)?, get(A::MaxGridY)?, get(A::MaxGridZ)?],
            block: [get(A::MaxBlockX)?, get(A::MaxBlockY)?, get(A::MaxBlockZ)?],
            threads: get(A::MaxThreads)?,
            threads_per_axis: u64::MAX,
            default_shared,
            shared: get(A::SharedBytesOnRequest).unwrap_or(0).max(default_shared),
        })
    }

    fn retain(&self, index: u32) -> Result<Handle> {
        let device = self.handle(index)?;
        // SAFETY: writes one handle.
        read_output(|context| unsafe { self.cuDevicePrimaryCtxRetain(context, device) })
    }

    unsafe fn release(&self, index: u32) -> Result {
        // SAFETY: the caller releases a reference that it got from `retain`.
        unsafe { self.cuDevicePrimaryCtxRelease_v2(self.handle(index)?) }
    }

    unsafe fn enter(&self, context: Handle) -> Result<Option<Handle>> {
        // SAFETY: writes one handle.
        let current = read_output(|current| unsafe { self.cuCtxGetCurrent(current) })?;
        if current == context {
            return Ok(None);
        }
        // SAFETY: the context is live.
        unsafe { self.cuCtxPushCurrent_v2(context) }?;
        Ok(Some(current))
    }

    unsafe fn leave(&self, _previous: Handle) -> Result {
        // SAFETY: writes one handle, and undoes the push of `enter`.
        read_output(|popped| unsafe { self.cuCtxPopCurrent_v2(popped) }).map(drop)
    }

    unsafe fn load(&self, image: &[u8]) -> std::result::Result<Handle, LoadError> {
        let mut log = vec![0u8; 16 << 10];
        let mut options = [JIT_ERROR_LOG, JIT_ERROR_LOG_BYTES];
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len())];
        // SAFETY: the image is whole, and the two options describe the log's buffer.
        read_output(|module| unsafe {
            let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
            self.cuModuleLoadDataEx(module, image.as_ptr(), 2, options, values)
        })
        .map_err(|cause| LoadError { cause, log: text_in(&log).trim().to_owned() })
    }

    unsafe fn unload(&self, module: Handle) -> Result {
        // SAFETY: the module is live.
        unsafe { self.cuModuleUnload(module) }
    }

    unsafe fn function(&self, module: Handle, name: &CStr) -> Result<Handle> {
        // SAFETY: the module is live; writes one handle.
        read_output(|function| unsafe { self.cuModuleGetFunction(function, module, name.as_ptr()) })
    }

    unsafe fn function_attribute(&self, function: Handle, attribute: u32) -> Result<u32> {
        // SAFETY: the function is live; writes one int.
        read_output(|value| unsafe { self.cuFuncGetAttribute(value, attribute, function) })
    }

    unsafe fn allow_shared(&self, function: Handle, bytes: u32) -> Result {
        // SAFETY: the function is live.
        unsafe { self.cuFuncSetAttribute(function, FUNCTION_MAX_DYNAMIC_SHARED, bytes) }
    }

    unsafe fn required_cluster(&self, function: Handle) -> Option<[u32; 3]> {
        let size = |axis| {
            // SAFETY: the function is live.
            let size = unsafe { self.function_attribute(function, FUNCTION_CLUSTER_X + axis) };
            // A driver from before clusters refuses the attribute.
            size.ok().filter(|&size| size > 0)
        };
        // An ordinary launch already gives clusters of one block.
        Some([size(0)?, size(1)?, size(2)?]).filter(|&cluster| cluster != [1; 3])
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
                    if cluster.into_iter().fold(1, u32::saturating_mul) > PORTABLE_CLUSTER_BLOCKS {
                        self.cuFuncSetAttribute(function, FUNCTION_ALLOW_LARGE_CLUSTER, 1)?;
                    }
                    self.cuLaunchKernelEx(config, function, values, extra)
                }),
                None if shape.is_cooperative => self.cuLaunchCooperativeKernel(
                    function, gx, gy, gz, x, y, z, shared, stream.0, values,
                ),
                None => self
                    .cuLaunchKernel(function, gx, gy, gz, x, y, z, shared, stream.0, values, extra),
            }
        }
    }

    unsafe fn wait_for_stream(&self, stream: Stream) -> Result {
        // SAFETY: the stream is live.
        unsafe { self.cuStreamSynchronize(stream.0) }
    }

    fn wait_for_device(&self) -> Result {
        // SAFETY: takes no argument.
        unsafe { self.cuCtxSynchronize() }
    }

    unsafe fn is_capturing(&self, stream: Stream) -> Result<bool> {
        // SAFETY: the stream is live; writes one int.
        Ok(read_output(|status| unsafe { self.cuStreamIsCapturing(stream.0, status) })? != 0)
    }

    fn create_event(&self) -> Result<Handle> {
        // SAFETY: writes one handle.
        read_output(|event| unsafe { self.cuEventCreate(event, EVENT_WITHOUT_TIMING) })
    }

    unsafe fn record_event(&self, event: Handle, stream: Stream) -> Result {
        // SAFETY: both are live.
        unsafe { self.cuEventRecord(event, stream.0) }
    }

    unsafe fn wait_for_event(&self, stream: Stream, event: Handle) -> Result {
        // SAFETY: both are live.
        unsafe { self.cuStreamWaitEvent(stream.0, event, 0) }
    }

    unsafe fn destroy_event(&self, event: Handle) -> Result {
        // SAFETY: the event is live.
        unsafe { self.cuEventDestroy_v2(event) }
    }

    unsafe fn allocate_on(&self, stream: Stream, bytes: usize) -> Result<u64> {
        // SAFETY: the stream is live; writes one address.
        read_output(|address| unsafe { self.cuMemAllocAsync(address, bytes, stream.0) })
    }

    unsafe fn free_on(&self, stream: Stream, address: u64) -> Result {
        // SAFETY: the stream and the allocation are live.
        unsafe { self.cuMemFreeAsync(address, stream.0) }
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        // SAFETY: writes one address.
        read_output(|address| unsafe { self.cuMemAlloc_v2(address, bytes) })
    }

    unsafe fn free(&self, address: u64) -> Result {
        // SAFETY: the allocation is live.
        unsafe { self.cuMemFree_v2(address) }
    }

    unsafe fn zero(&self, address: u64, bytes: usize) -> Result {
        // SAFETY: the range lies in one allocation.
        unsafe { self.cuMemsetD8_v2(address, 0, bytes) }
    }

    unsafe fn upload(&self, address: u64, from: &[u8]) -> Result {
        // SAFETY: the range lies in one allocation.
        unsafe { self.cuMemcpyHtoD_v2(address, from.as_ptr(), from.len()) }
    }

    unsafe fn download(&self, address: u64, into: &mut [u8]) -> Result {
        // SAFETY: the range lies in one allocation, and the copy is over on return.
        unsafe { self.cuMemcpyDtoH_v2(into.as_mut_ptr(), address, into.len()) }
    }

    fn owner_of(&self, address: u64) -> Result<u32> {
        // SAFETY: this attribute is one int, and the address is only looked up.
        read_output(|index| unsafe {
            self.cuPointerGetAttribute(index, POINTER_DEVICE_ORDINAL, address)
        })
    }
}
