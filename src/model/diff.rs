//! [`Diff`]: what a change of software does to the GPUs and drivers that it runs on. Its JSON is public.

use serde::{Deserialize, Serialize};

use super::{Arch, Verdict, prospect::Change};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    pub schema: u32,
    /// `Fails` if the new software drops a GPU or a driver that the old ran on.
    pub verdict: Verdict,
    pub summary: String,
    pub dropped: Vec<Arch>,
    pub added: Vec<Arch>,
    pub oldest_driver: Drivers,
    /// The architectures that both run on, and that need a newer driver than before.
    pub newer_drivers: Vec<NewerDriver>,
    /// The GPU packages whose versions differ.
    pub changes: Vec<Change>,
    /// Why each dropped GPU or driver no longer does.
    pub causes: Vec<String>,
    pub not_judged: Vec<String>,
}

/// The oldest branch of NVIDIA's driver that each side runs on. `None` if it runs on none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drivers {
    pub old: Option<u32>,
    pub new: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewerDriver {
    pub arch: Arch,
    pub old: u32,
    pub new: u32,
}
