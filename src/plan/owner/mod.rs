//! Translates a plan for whatever owns the environment, so that the fix lasts.
//!
//! A [`Route`] holds a plan's changes to packages, and the [`Way`] by which they are made: through a
//! project's files, into a new environment, or with the installer. `present` turns a route into a
//! command, and `apply` carries it out. [`choose`] picks the one plan of `gpucompat fix`.

mod choice;
pub mod edit;
mod estimate;
mod route;
mod stale;
pub mod wish;

pub use choice::{Choice, choose};
pub use estimate::download_estimate;
pub use route::{Route, Way, with_mirror};
pub use stale::CudaMove;
