//! The builds of torch that PyTorch publishes. A [`Series`] is the releases of one minor version,
//! and names each [`Build`] that they come in: one for each CUDA or ROCm version.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use super::frameworks::is_companion;
use crate::model::{Device, Image, Package, Platform, Release, Snapshot, Target, Toolkit, Vendor};

#[derive(Debug, Deserialize)]
pub struct Build {
    id: String,
    /// The local version label, such as `cu126` or `rocm6.4`. It is also the last part of the
    /// index's URL.
    pub label: String,
    /// The build's targets, separated by spaces, for each platform such as `linux-x86_64`.
    targets: BTreeMap<String, String>,
}

impl Build {
    pub fn cuda(&self) -> Option<Toolkit> {
        Toolkit::from_tag(self.label.strip_prefix("cu")?)
    }

    pub fn rocm(&self) -> Option<Release> {
        self.label.strip_prefix("rocm")?.parse().ok()
    }

    pub fn vendor(&self) -> Vendor {
        if self.cuda().is_some() { Vendor::Nvidia } else { Vendor::Amd }
    }

    /// The build's images, or `None` if the build is not published for `platform`.
    pub fn images(&self, platform: &str) -> Option<Vec<Image>> {
        Some(parse_targets(self.targets.get(platform)?))
    }
}

pub(super) fn parse_targets(targets: &str) -> Vec<Image> {
    let parse = |target: &str| target.parse().expect("the unit tests read every row");
    targets.split(' ').map(parse).collect()
}

/// The releases that share a minor version.
#[derive(Debug, Deserialize)]
pub struct Series {
    /// The releases, oldest first. Each maps the names of torch and its companions to their
    /// versions.
    pub releases: Vec<BTreeMap<String, Release>>,
    /// The oldest and newest supported versions of Python.
    pub python: (Release, Release),
    pub companions_last_python: Option<Release>,
    builds: Vec<String>,
    /// The label of the build that PyPI serves on Linux.
    pub pypi: String,
    #[serde(default)]
    pub builds_without_torchaudio: Vec<String>,
    /// The oldest glibc for each label's Linux wheels. `*` is the default.
    glibc: BTreeMap<String, Release>,
    /// The platforms on which torchvision's and torchaudio's versions have no label.
    #[serde(default)]
    unlabelled_companions: Vec<String>,
}

impl Series {
    pub fn glibc(&self, label: &str) -> Release {
        *self.glibc.get(label).unwrap_or(&self.glibc["*"])
    }

    /// The version that `name` has on the index of `label`, such as `0.22.1+cu126`.
    pub fn version_on_index(
        &self,
        name: &str,
        version: Release,
        label: &str,
        platform: &Platform,
    ) -> String {
        let is_unlabelled =
            name != "torch" && self.unlabelled_companions.contains(&platform.name());
        if is_unlabelled { version.to_string() } else { format!("{version}+{label}") }
    }

    pub fn lacks_torchaudio(&self, label: &str) -> bool {
        self.builds_without_torchaudio.iter().any(|lacking| lacking == label)
    }

    pub fn builds(&self) -> impl Iterator<Item = &'static Build> {
        TABLE.builds.iter().filter(|build| self.builds.contains(&build.id))
    }
}

#[derive(Deserialize)]
struct Table {
    builds: Vec<Build>,
    series: Vec<Series>,
}

static TABLE: LazyLock<Table> = super::table!("torch_builds");

/// All series, oldest first.
pub fn all() -> &'static [Series] {
    &TABLE.series
}

/// The series and companion versions of one release of torch, ignoring any `+` label. Returns
/// `None` for a version that is not a release, such as a nightly.
pub fn release(version: &str) -> Option<(&'static Series, &'static BTreeMap<String, Release>)> {
    let public = version.split('+').next()?;
    all().iter().find_map(|series| {
        Some((
            series,
            series.releases.iter().find(|versions| versions["torch"].to_string() == public)?,
        ))
    })
}

/// The series of a release whose version has no `+` label, as on PyPI. A nightly or a vendor's
/// build may share a release's number, but not its targets.
pub fn series_of(version: &str) -> Option<&'static Series> {
    if version.contains('+') { None } else { release(version).map(|(series, _)| series) }
}

/// The series that this release of torch or of a companion belongs to, the newest first.
pub fn series_with<'a>(
    name: &'a str,
    release: &str,
) -> impl Iterator<Item = &'static Series> + use<'a> {
    let is_plain = release.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let release = release.parse::<Release>().ok().filter(|_| is_plain);
    all().iter().rev().filter(move |series| {
        release.is_some() && series.releases.iter().any(|it| it.get(name).copied() == release)
    })
}

pub fn index_of(label: &str) -> String {
    index_at(None, label)
}

/// The index for a label, at PyTorch's own address or at a mirror's.
pub fn index_at(mirror: Option<&str>, label: &str) -> String {
    format!(
        "{}/{label}",
        mirror.unwrap_or("https://download.pytorch.org/whl").trim_end_matches('/')
    )
}

/// One published build of one release, as it could be installed on a machine.
#[derive(Debug, Clone)]
pub struct Offer {
    pub series: &'static Series,
    /// The versions of torch and of its companions, by name.
    pub versions: &'static BTreeMap<String, Release>,
    pub build: &'static Build,
    pub images: Vec<Image>,
}

impl Offer {
    pub fn torch(&self) -> Release {
        self.versions["torch"]
    }

    /// False if a GPU could run it only from PTX for a far older architecture. Users report that
    /// such a build hangs, and its math libraries have no code for the GPU.
    pub fn is_sound_for<'a>(&self, mut gpus: impl Iterator<Item = &'a Device>) -> bool {
        let major = |image: &Image| Some(image.target.cuda()?.capability.major);
        let newest = self.images.iter().filter_map(major).max();
        let has_recent_ptx =
            self.images.iter().any(|it| matches!(it.target, Target::Ptx(_)) && major(it) == newest);
        has_recent_ptx
            || gpus.all(|gpu| {
                gpu.capability().zip(newest).is_none_or(|(gpu, newest)| gpu.major <= newest)
            })
    }

    /// Such as `2.14.1+cu126`.
    pub fn torch_version(&self) -> String {
        format!("{}+{}", self.torch(), self.build.label)
    }
}

/// The build of this release that PyPI serves for the platform, if that is a GPU build.
pub fn on_pypi(version: &str, platform: &Platform) -> Option<Offer> {
    let (series, versions) = release(version)?;
    let build = series.builds().find(|build| build.label == series.pypi)?;
    let is_gpu_build = super::catalogue::find("torch", version, platform)?
        .contents()
        .libraries
        .iter()
        .any(|it| !it.library.code.is_empty());
    Some(Offer {
        series,
        versions,
        build,
        images: build.images(&platform.name()).filter(|_| is_gpu_build)?,
    })
}

/// A vendor's builds that exist for the snapshot's platform, Python and companions. Each series
/// offers the installed release if it has that, and else its last.
pub fn installable(snapshot: &Snapshot, vendor: Vendor) -> Vec<Offer> {
    let (software, platform) = (&snapshot.software, snapshot.platform());
    let installed = software.package("torch").and_then(Package::release);
    let has_companion = software.packages.items().iter().any(|it| is_companion(&it.name));
    let has_audio = software.package("torchaudio").is_some();
    let mut offers = Vec::new();
    for series in all() {
        let (first, last) = match series.companions_last_python {
            Some(last) if has_companion => (series.python.0, last),
            _ => series.python,
        };
        let pythons = first.series()..=last.series();
        if software.python.version.is_some_and(|python| !pythons.contains(&python.series())) {
            continue;
        }
        let same = series.releases.iter().find(|versions| Some(versions["torch"]) == installed);
        let Some(versions) = same.or(series.releases.last()) else { continue };
        for build in series.builds().filter(|build| build.vendor() == vendor) {
            if let Some(images) = build.images(&platform.name())
                && platform.has_glibc(Some(series.glibc(&build.label)))
                && !(has_audio && series.lacks_torchaudio(&build.label))
            {
                offers.push(Offer { series, versions, build, images });
            }
        }
    }
    offers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_series_names_builds_that_exist_and_fit_their_vendor() {
        for series in all() {
            assert_eq!(series.builds().count(), series.builds.len(), "{series:?}");
            assert!(series.builds().any(|build| build.label == series.pypi), "{series:?}");
            for build in series.builds() {
                let mut images =
                    build.targets.keys().flat_map(|platform| build.images(platform).unwrap());
                assert!(images.all(|image| image.target.vendor() == build.vendor()), "{build:?}");
            }
        }
    }
}
