//! Optional GPU features. Each [`Feature`] row says which architectures support it, and [`listed`]
//! adds a GPU's features to its description.

use std::sync::LazyLock;

use serde::Deserialize;

use super::amd_gpus;
use crate::model::{Arch, ComputeCapability, Device, ListedDevice};

#[derive(Debug, Deserialize)]
pub struct Feature {
    /// The name in JSON, in the pytest marker and in `Device.supports`.
    pub name: String,
    pub title: String,
    pub first: ComputeCapability,
    pub last: Option<ComputeCapability>,
    /// The compute capabilities on which the sources are silent or disagree.
    #[serde(default)]
    unsure: Vec<Span>,
    #[serde(default)]
    amd: Generations,
    /// True if a report's findings mention the feature. Only kernel authors need the others.
    #[serde(default)]
    pub in_reports: bool,
}

#[derive(Debug, Deserialize)]
struct Span {
    first: ComputeCapability,
    last: Option<ComputeCapability>,
}

impl Span {
    fn contains(&self, gpu: ComputeCapability) -> bool {
        gpu >= self.first && self.last.is_none_or(|last| gpu <= last)
    }
}

/// Generations of `amd_gpus.json`. A generation is listed only if we are sure of the answer.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Generations {
    yes: Vec<String>,
    no: Vec<String>,
}

impl Feature {
    /// Whether `arch` has the feature, or `None` if that is unknown.
    pub fn supports(&self, arch: &Arch) -> Option<bool> {
        match arch {
            Arch::Cuda(gpu) if self.unsure.iter().any(|span| span.contains(*gpu)) => None,
            Arch::Cuda(gpu) => Some(Span { first: self.first, last: self.last }.contains(*gpu)),
            Arch::Gfx(gpu) => {
                let generation = &amd_gpus::find(&gpu.processor)?.generation;
                let is_supported = self.amd.yes.contains(generation);
                (is_supported || self.amd.no.contains(generation)).then_some(is_supported)
            }
        }
    }
}

#[derive(Deserialize)]
struct Table {
    features: Vec<Feature>,
}

static TABLE: LazyLock<Table> = super::table!("features");

pub fn all() -> &'static [Feature] {
    &TABLE.features
}

/// Whether `arch` has the feature `name`, or `None` if that is unknown.
pub fn supports(arch: &Arch, name: &str) -> Option<bool> {
    all().iter().find(|feature| feature.name == name)?.supports(arch)
}

pub fn listed(device: &Device) -> ListedDevice {
    let supported = all().iter().filter(|feature| feature.supports(&device.arch) == Some(true));
    let features = Some(supported.map(|feature| feature.name.clone()).collect());
    ListedDevice { device: device.clone(), features }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_generation_exists_and_has_one_answer() {
        for Feature { name, amd, .. } in all() {
            for generation in amd.yes.iter().chain(&amd.no) {
                let exists = amd_gpus::all().iter().any(|row| row.generation == *generation);
                assert!(exists, "{name}: {generation}");
                assert_ne!(amd.yes.contains(generation), amd.no.contains(generation), "{name}");
            }
        }
    }
}
