//! [`Report`]: the result of a diagnosis, with a [`PackageReport`] for each package.
//!
//! Its JSON is public: keys may be added, never renamed or removed.

use serde::{Deserialize, Serialize};

use super::{
    DriverApi, Finding, Layer, ListedDevice, NamedEnvironment, TestLaunch, Toolkit, Vendor,
    prospect::Change, trial::Trial,
};

/// The `schema` of every JSON document that we write.
pub const SCHEMA: u32 = 1;

/// Ordered from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Runs,
    Unknown,
    Fails,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub verdict: Verdict,
    pub ok: bool,
    pub backend: String,
    /// The verdict in a sentence.
    pub summary: String,
    /// What was supposed and not observed, in a "what if".
    pub assumptions: Vec<String>,
    /// `None` for pasted text.
    pub environment: Option<NamedEnvironment>,
    pub layers: Vec<LayerReport>,
    pub cuda_versions: CudaVersions,
    pub devices: Vec<ListedDevice>,
    pub packages: Vec<PackageReport>,
    pub findings: Vec<Finding>,
    /// The results of the test kernel.
    pub launches: Vec<TestLaunch>,
    /// The results of `--run`.
    #[serde(default)]
    pub trials: Vec<Trial>,
    /// The packages that `--install` would replace or remove.
    #[serde(default)]
    pub changes: Vec<Change>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LayerReport {
    pub layer: Layer,
    pub status: LayerStatus,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LayerStatus {
    Ok,
    Warning,
    Error,
    Unknown,
    /// There is nothing in this layer to judge.
    None,
}

/// The three numbers that people mistake for one another.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CudaVersions {
    /// The version that nvidia-smi shows.
    pub driver: Option<DriverApi>,
    pub nvcc: Option<Toolkit>,
    /// `torch.version.cuda`.
    pub torch: Option<Toolkit>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackageReport {
    pub name: String,
    pub version: String,
    /// The version with its build label, such as `2.5.1+cu124`.
    pub build: String,
    pub cuda: Option<String>,
    pub hip: Option<String>,
    pub verdict: Verdict,
    /// One for each GPU of the package's vendor.
    pub devices: Vec<DeviceVerdict>,
    /// Detail for verbose output, such as optional libraries with no code for a GPU.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceVerdict {
    pub vendor: Vendor,
    pub device: u32,
    pub verdict: Verdict,
    /// True if a real run gave this verdict, and false if it is a prediction.
    #[serde(default)]
    pub confirmed: bool,
    /// A few words on how it runs, or why it does not.
    pub detail: String,
}
