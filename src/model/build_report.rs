//! [`BuildReport`]: the answer of `can-build`. Its JSON is public.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{LaunchOutcome, LayerStatus, Report};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BuildReport {
    #[serde(flatten)]
    pub report: Report,
    pub build: Build,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Build {
    pub package: Option<String>,
    pub version: Option<String>,
    /// What the build would use as things are.
    pub checks: Vec<Check>,
    /// `ran` if the trial build passed, and `untested` if it was not made or did not finish.
    pub trial: LaunchOutcome,
    pub cxx11_abi: Option<bool>,
    pub cxx_standard: Option<u32>,
    /// The rest is for the build that we advise, which may use other compilers.
    pub variables: BTreeMap<String, String>,
    pub targets: Vec<String>,
    /// The commands one by one. The last one builds.
    pub steps: Vec<String>,
    /// All the steps as one command.
    pub command: Option<String>,
    /// The name that a fitting wheel would have, whether or not it exists.
    pub wheel_name: Option<String>,
    /// That name, if the release is known to have the wheel.
    pub prebuilt_wheel: Option<String>,
    pub prebuilt_command: Option<String>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub status: LayerStatus,
    pub detail: String,
}
