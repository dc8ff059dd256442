//! Safe types that own the driver's handles. A [`Function`] keeps its [`Module`] alive, and a
//! module or [`Memory`] keeps its [`Gpu`] alive, so they may be dropped in any order.
//!
//! A kernel is foreign code, and the streams and addresses passed with it come from the caller.
//! They are trusted as the driver is: nothing here can keep a kernel within its arrays.

use std::{
    ffi::CStr,
    marker::PhantomData,
    path::PathBuf,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use super::{
    DriverError, LoadError, Parameters, StartError,
    cuda::Cuda,
    hip::Hip,
    hip_search, os,
    runtime::{
        FUNCTION_MAX_THREADS, FUNCTION_STATIC_SHARED, Handle, Limits, Result, Runtime, Shape,
        Stream,
    },
};
use crate::{
    fit::Loader,
    model::{Device, Vendor},
};

static CUDA: OnceLock<Cuda> = OnceLock::new();
static HIP: OnceLock<Hip> = OnceLock::new();
static FORKED: AtomicBool = AtomicBool::new(false);

/// Fails in a process that was forked after the driver started. Such a child has the driver's
/// memory but not its threads, so a call may never return.
fn refuse_after_fork() -> Result {
    if FORKED.load(Relaxed) { Err(DriverError::Forked) } else { Ok(()) }
}

fn watch_for_forks() {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn note_fork() {
        FORKED.store(true, Relaxed);
    }
    if !WATCHING.swap(true, Relaxed) {
        os::after_fork(note_fork);
    }
}

/// One vendor's driver, started in this process.
#[derive(Clone, Copy)]
pub struct Driver(&'static dyn Runtime);

impl Driver {
    /// Opens and initialises the vendor's library, once for each process. `sites` are the
    /// `site-packages` folders that may hold a HIP library.
    pub fn start(vendor: Vendor, sites: &[PathBuf]) -> std::result::Result<Self, StartError> {
        const NOT_INITIALISED: Option<u32> = Some(3);
        refuse_after_fork()?;
        let runtime: &dyn Runtime = match (vendor, CUDA.get(), HIP.get()) {
            (Vendor::Nvidia, Some(cuda), _) => cuda,
            (Vendor::Amd, _, Some(hip)) => hip,
            (Vendor::Nvidia, None, _) => {
                let cuda = Cuda::open()?;
                match cuda.init() {
                    // Another library, such as torch, started the driver in the parent process.
                    Err(error) if error.code() == NOT_INITIALISED && os::is_forked() => {
                        Err(DriverError::Forked)
                    }
                    result => result,
                }?;
                CUDA.get_or_init(|| cuda)
            }
            (Vendor::Amd, _, None) => {
                let hip = Hip::open(&hip_search::for_this_process(sites))?;
                hip.init()?;
                HIP.get_or_init(|| hip)
            }
        };
        watch_for_forks();
        Ok(Self(runtime))
    }

    pub fn device_count(self) -> Result<u32> {
        self.0.count()
    }

    pub fn device(self, index: u32) -> Result<Device> {
        self.0.describe_device(index)
    }

    pub fn loader(self) -> Loader {
        self.0.loader().with_variables(|name| std::env::var(name).ok())
    }

    pub fn attach(self, device: Device) -> Result<Arc<Gpu>> {
        let limits = self.0.limits(device.index)?;
        let context = self.0.retain(device.index)?;
        Ok(Arc::new(Gpu { runtime: self.0, context, device, limits }))
    }
}

/// A reference to a device's primary context, which torch and CuPy use too.
pub struct Gpu {
    runtime: &'static dyn Runtime,
    context: Handle,
    pub device: Device,
    pub limits: Limits,
}

/// A guard that restores the thread's previous context when dropped. It cannot leave its thread.
struct ContextGuard<'a>(&'a Gpu, Option<Handle>, PhantomData<*const ()>);

impl Drop for ContextGuard<'_> {
    fn drop(&mut self) {
        if let (Some(previous), Ok(())) = (self.1, refuse_after_fork()) {
            // SAFETY: `previous` is the handle that `enter` returned.
            let _ = unsafe { self.0.runtime.leave(previous) };
        }
    }
}

impl Gpu {
    /// Runs `work` with this device current, and then restores the caller's device.
    pub fn while_current<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        refuse_after_fork()?;
        // SAFETY: `self` holds a reference to the context, so the context is live.
        let _guard = ContextGuard(self, unsafe { self.runtime.enter(self.context) }?, PhantomData);
        Ok(work())
    }

    pub(super) fn call<T>(&self, call: impl FnOnce(&dyn Runtime) -> Result<T>) -> Result<T> {
        self.while_current(|| call(self.runtime))?
    }

    pub fn is(&self, other: &Self) -> bool {
        (self.device.vendor, self.device.index) == (other.device.vendor, other.device.index)
    }

    pub fn wait(&self) -> Result {
        self.call(|runtime| runtime.wait_for_device())
    }

    /// The index of the device that holds `address`.
    pub fn owner_of(&self, address: u64) -> Result<u32> {
        self.call(|runtime| runtime.owner_of(address))
    }

    /// Allocates device memory. A size of 0 gets a null address, since drivers refuse to allocate
    /// it.
    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Memory> {
        let address =
            self.call(|runtime| if bytes == 0 { Ok(0) } else { runtime.allocate(bytes) })?;
        Ok(Memory { gpu: self.clone(), address, bytes })
    }

    /// Loads an image, which must be PTX text, or an ELF file that was checked for truncation.
    pub fn load(self: &Arc<Self>, image: &[u8]) -> std::result::Result<Arc<Module>, LoadError> {
        let image = [image, b"\0"].concat();
        // SAFETY: text ends in NUL, and the module keeps the bytes, which HIP may go on reading.
        let handle = self.while_current(|| unsafe { self.runtime.load(&image) })??;
        Ok(Arc::new(Module { gpu: self.clone(), handle, _image: image }))
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: releases the one reference that `attach` took. A failure here cannot be handled.
        let _ =
            refuse_after_fork().and_then(|()| unsafe { self.runtime.release(self.device.index) });
    }
}

pub struct Memory {
    gpu: Arc<Gpu>,
    address: u64,
    bytes: usize,
}

impl Memory {
    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.gpu
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn size(&self) -> usize {
        self.bytes
    }

    /// Runs a transfer and waits for it to finish. Drivers may return before a write has arrived,
    /// and other streams would not wait for the write.
    fn transfer_and_wait(&self, transfer: impl FnOnce(&dyn Runtime) -> Result) -> Result {
        self.gpu.call(|runtime| {
            if self.bytes == 0 {
                return Ok(());
            }
            transfer(runtime)?;
            // SAFETY: the default stream is always there.
            unsafe { runtime.wait_for_stream(Stream::default()) }
        })
    }

    pub fn zero(&self) -> Result {
        // SAFETY: the range is exactly the allocation that `self` owns.
        self.transfer_and_wait(|runtime| unsafe { runtime.zero(self.address, self.bytes) })
    }

    pub fn write(&self, from: &[u8]) -> Result {
        assert_eq!(from.len(), self.bytes);
        // SAFETY: the range is exactly the allocation that `self` owns.
        self.transfer_and_wait(|runtime| unsafe { runtime.upload(self.address, from) })
    }

    pub fn read(&self, into: &mut [u8]) -> Result {
        assert_eq!(into.len(), self.bytes);
        // SAFETY: the range is exactly the allocation that `self` owns.
        self.transfer_and_wait(|runtime| unsafe { runtime.download(self.address, into) })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.bytes > 0 {
            let _ = self.gpu.call(|runtime| {
                let _ = runtime.wait_for_device();
                // SAFETY: `self` owns the allocation and frees it once, after all kernels have
                // finished.
                unsafe { runtime.free(self.address) }
            });
        }
    }
}

pub struct Module {
    gpu: Arc<Gpu>,
    handle: Handle,
    _image: Vec<u8>,
}

impl Module {
    pub fn function(self: &Arc<Self>, name: &CStr) -> Result<Function> {
        // SAFETY: the module is live, and so is the function that it gives.
        self.gpu.call(|runtime| unsafe {
            let handle = runtime.function(self.handle, name)?;
            Ok(Function {
                max_threads: runtime.function_attribute(handle, FUNCTION_MAX_THREADS)?,
                static_shared: runtime.function_attribute(handle, FUNCTION_STATIC_SHARED)?,
                required_cluster: runtime.required_cluster(handle),
                has_all_shared: AtomicBool::new(false),
                module: self.clone(),
                handle,
            })
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let _ = self.gpu.call(|runtime| {
            let _ = runtime.wait_for_device();
            // SAFETY: `self` owns the module and unloads it once, after all kernels have finished.
            unsafe { runtime.unload(self.handle) }
        });
    }
}

pub struct Function {
    module: Arc<Module>,
    handle: Handle,
    /// The most threads in a block, given the kernel's register use and launch bound.
    pub max_threads: u32,
    pub static_shared: u32,
    pub required_cluster: Option<[u32; 3]>,
    has_all_shared: AtomicBool,
}

impl Function {
    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.module.gpu
    }

    /// Queues a launch and, with `wait`, waits for it. `values` must match the kernel's parameters.
    pub fn launch(&self, shape: &Shape, stream: Stream, values: &Parameters, wait: bool) -> Result {
        let limits = &self.gpu().limits;
        let needs_more = shape.shared > limits.default_shared.saturating_sub(self.static_shared);
        // SAFETY: the function is live. The rest is trusted, as the top of this file says.
        self.gpu().call(|runtime| unsafe {
            // Opt in to the maximum, so that no other thread can lower the limit before our launch.
            if needs_more && !self.has_all_shared.load(Relaxed) {
                runtime
                    .allow_shared(self.handle, limits.shared.saturating_sub(self.static_shared))?;
                self.has_all_shared.store(true, Relaxed);
            }
            values
                .with_pointers(|pointers| runtime.launch(self.handle, shape, stream, pointers))?;
            if wait { runtime.wait_for_stream(stream) } else { Ok(()) }
        })
    }
}
