//! NVIDIA's GPUs. Each [`Architecture`] row gives the products and PCI ids of one compute
//! capability, and the toolkits and drivers that support it.

use std::sync::LazyLock;

use serde::Deserialize;

use super::cuda_releases;
use crate::model::{ComputeCapability, DriverApi, Toolkit};

#[derive(Debug, Deserialize)]
pub struct Architecture {
    pub capability: ComputeCapability,
    pub generation: String,
    /// The first toolkit that supports the architecture. That toolkit's driver is only a lower
    /// bound, since later cards of a family need later drivers.
    pub first_cuda: Toolkit,
    pub last_cuda: Option<Toolkit>,
    pub last_branch: Option<u32>,
    pub tegra: bool,
    /// Product names, the best known first.
    pub products: Vec<String>,
    /// Inclusive ranges of device ids, in hexadecimal.
    pci: Vec<(String, String)>,
}

#[derive(Deserialize)]
struct Table {
    architectures: Vec<Architecture>,
}

static TABLE: LazyLock<Table> = super::table!("nvidia_gpus");

/// All architectures, sorted by compute capability.
pub fn all() -> &'static [Architecture] {
    &TABLE.architectures
}

pub fn find(capability: ComputeCapability) -> Option<&'static Architecture> {
    all().iter().find(|row| row.capability == capability)
}

pub fn find_by_pci_id(device_id: u16) -> Option<&'static Architecture> {
    let id = format!("{device_id:04x}");
    all().iter().find(|row| row.pci.iter().any(|(first, last)| (first..=last).contains(&&id)))
}

impl Architecture {
    /// The last toolkit that compiles for this architecture, if `toolkit` is a later one.
    pub fn last_toolkit_before(&self, toolkit: Toolkit) -> Option<Toolkit> {
        self.last_cuda.filter(|last| toolkit > *last)
    }

    /// The last driver branch for this architecture, if `driver` belongs to a later one.
    pub fn dropped_by(&self, driver: DriverApi) -> Option<u32> {
        self.last_branch
            .filter(|last| cuda_releases::branch_for(driver).is_none_or(|it| it > *last))
    }
}

/// The last branch of the driver that supports this GPU, if support has ended.
pub fn last_branch_of(gpu: &crate::model::Device) -> Option<u32> {
    find(gpu.capability()?)?.last_branch
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pci_ids_do_not_rise_with_capability() {
        let capability = |id| find_by_pci_id(id).map(|row| row.capability.to_string());
        assert_eq!(capability(0x20b0).as_deref(), Some("8.0"));
        assert_eq!(capability(0x2184).as_deref(), Some("7.5"));
        assert_eq!(capability(0x2330).as_deref(), Some("9.0"));
        assert_eq!(capability(0x2100), None);
    }
}
