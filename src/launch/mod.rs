//! Loads the GPU code that fits a device, checks a launch, and runs it.
//!
//! [`Module::load`] lists the images in each [`Source`], and loads the best for the GPU that
//! [`Where`] names. [`Module::kernel`] looks up a [`Kernel`]. Before a launch, the kernel checks a
//! [`Request`] for a grid and block against its limits, and [`Arguments`] checks each [`Value`]
//! against its parameter. A [`Queue`] orders the launch after other streams' work. Failures are a
//! [`LaunchError`].
//!
//! [`builtin`] is the test kernel, and [`resolve`] picks a target without loading anything.
//! `docs/how-it-works/launching.md` has the design.
//!
//! ```ignore
//! let kernel = Module::load(sources, &place)?.kernel("fill", None)?;
//! let shape = kernel.shape(&request)?;
//! let mut arguments = kernel.arguments(1)?;
//! arguments.push(Value::Address(memory.address())).map_err(|why| kernel.wrong_call(why))?;
//! kernel.launch(&shape, &mut arguments, Stream::default(), true)?;
//! ```

mod arguments;
pub mod builtin;
mod choice;
mod error;
mod kernel;
mod module;
mod names;
mod numbers;
mod queue;
pub mod resolve;
mod shape;
mod signature;
mod slot;
mod source;
mod triton;

pub use arguments::{Arguments, Value};
pub use error::LaunchError;
pub use kernel::Kernel;
pub use module::{Module, Where};
pub use queue::Queue;
pub use shape::Request;
pub use slot::NumberKind;
pub use source::{Content, Source};

type Result<T> = std::result::Result<T, LaunchError>;
