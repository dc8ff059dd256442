//! The releases of [`JetPack`], the system and driver of NVIDIA's Jetson boards.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::model::{ComputeCapability, DriverApi};

#[derive(Debug, PartialEq, Eq, Deserialize)]
pub struct JetPack {
    pub name: String,
    /// Its first major release of Jetson Linux.
    pub jetson_linux: u32,
    /// The CUDA of its last update.
    pub cuda: DriverApi,
    gpus: Vec<ComputeCapability>,
    /// Where the builds for it are. `None` if it runs the builds for Arm servers.
    pub builds_from: Option<String>,
}

#[derive(Deserialize)]
struct Table {
    releases: Vec<JetPack>,
}

static TABLE: LazyLock<Table> = super::table!("jetpack");

/// All releases, oldest first.
pub fn all() -> &'static [JetPack] {
    &TABLE.releases
}

pub fn for_gpu(gpu: ComputeCapability) -> Vec<&'static JetPack> {
    all().iter().filter(|release| release.gpus.contains(&gpu)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tables::nvidia_gpus;

    #[test]
    fn every_tegra_has_a_release_and_no_other_gpu_has() {
        for row in nvidia_gpus::all() {
            assert_eq!(for_gpu(row.capability).is_empty(), !row.tegra, "{}", row.capability);
        }
    }
}
