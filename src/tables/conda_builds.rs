//! conda's names for the GPU packages, and the builds of torch that its channels publish.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use super::torch_builds::parse_targets;
use crate::model::{Image, Toolkit, requirement};

#[derive(Deserialize)]
struct Name {
    conda: String,
    pypi: String,
}

#[derive(Deserialize)]
struct Build {
    channel: String,
    package: String,
    /// A PEP 440 specifier.
    versions: String,
    cuda: Toolkit,
    targets: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Table {
    names: Vec<Name>,
    builds: Vec<Build>,
}

static TABLE: LazyLock<Table> = super::table!("conda_builds");

/// The name that a conda package has on PyPI.
pub fn pypi_name(conda: &str) -> &str {
    TABLE.names.iter().find(|row| row.conda == conda).map_or(conda, |row| &row.pypi)
}

/// The images of torch's build for this CUDA, from the first of `channels` that has one.
pub fn torch_images(
    channels: &[&str],
    version: &str,
    cuda: Toolkit,
    platform: &str,
) -> Option<Vec<Image>> {
    let in_channel = |channel: &&str| {
        TABLE.builds.iter().find(|row| {
            (row.channel.as_str(), row.package.as_str(), row.cuda) == (channel, "torch", cuda)
                && !requirement::excludes(&row.versions, version)
        })
    };
    Some(parse_targets(channels.iter().find_map(in_channel)?.targets.get(platform)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_has_a_specifier_and_targets() {
        for row in &TABLE.builds {
            assert!(requirement::is_plain(&row.versions), "{}", row.versions);
            assert!(row.targets.values().all(|targets| !parse_targets(targets).is_empty()));
        }
    }
}
