//! Bindings to libcuda, NVML and HIP, which are loaded at run time. No code outside this folder
//! sees a raw symbol or handle.
//!
//! There are three layers:
//!
//! - `library` opens a vendor's library, and turns each C function into a method that returns a
//!   [`DriverError`] on failure. [`hip_search`] lists the places where HIP's library may be.
//! - [`cuda::Cuda`], [`nvml::Nvml`] and [`hip::Hip`] report versions and devices, for probing. For
//!   launching, `Cuda` and `Hip` also implement the private `Runtime` trait.
//! - The owning types are safe to use, and the same for both vendors. A [`Driver`] attaches to a
//!   [`Gpu`], which allocates [`Memory`] and loads a [`Module`]. A module's [`Function`] is
//!   launched with a [`Shape`], a [`Stream`] and [`Parameters`].
//!
//! [`os`] and [`dlpack`] are here because they need `unsafe` too. So are `Exchange` and `Export`,
//! the two parts of DLPack that handle Python objects.
//!
//! ```ignore
//! let driver = Driver::start(Vendor::Nvidia, &[])?;
//! let gpu = driver.attach(driver.device(0)?)?;
//! let function = gpu.load(ptx)?.function(c"fill")?;
//! function.launch(&shape, Stream::default(), &parameters, true)?;
//! ```

pub mod cuda;
mod cuda_runtime;
pub mod dlpack;
#[cfg(feature = "python")]
mod dlpack_exchange;
#[cfg(feature = "python")]
mod dlpack_export;
mod error;
mod gpu;
pub mod hip;
mod hip_properties;
mod hip_runtime;
pub mod hip_search;
mod launch_config;
mod library;
pub mod nvml;
pub mod os;
mod parameters;
mod runtime;
mod streams;
pub mod windows;

#[cfg(feature = "python")]
pub use dlpack_exchange::Exchange;
#[cfg(feature = "python")]
pub use dlpack_export::Export;
pub use error::{DriverError, LoadError, OpenError, StartError};
pub use gpu::{Driver, Function, Gpu, Memory, Module};
pub use parameters::Parameters;
pub use runtime::{Limits, Shape, Stream};
pub use streams::StreamMemory;

/// CUDA's and HIP's status for "no device".
pub const NO_DEVICE: u32 = 100;

/// A PCI address as Linux writes it.
pub fn bus_id(domain: u32, bus: u32, device: u32, function: u32) -> String {
    format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}")
}
