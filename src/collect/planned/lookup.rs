//! Finds the contents of one pinned package: in the catalogue, in a table, or at its address.

use std::path::Path;

use super::{
    indexes::{self, Candidate},
    resolver::{self, Network},
    selection::Selection,
    stand_in,
};
use crate::binary::{FileSource, Region};
use crate::collect::{
    known_wheel::KnownWheel,
    manifest::{Entry, File, Manifest, Source},
    packages::wheel,
};
use crate::model::{Platform, Tags, prospect::WhyUnread};
use crate::tables::{catalogue, cuda_wheels, frameworks, gpu_packages, torch_builds};

pub struct Lookup<'a> {
    pub manifest: &'a Manifest,
    pub platform: &'a Platform,
    pub network: Option<&'a dyn Network>,
}

impl Lookup<'_> {
    /// Adds the entry's wheel, or the reason why it is not known, if the entry matters for GPUs.
    pub fn add(&self, entry: &Entry, selection: &mut Selection) {
        let file = best_file(&entry.files, self.platform);
        if !self.matters(entry, file) || selection.wheel(&entry.name).is_some() {
            return;
        }
        let mut leave = |why| selection.leave(&entry.name, entry.version.as_deref(), why);
        let wheel = match self.find(entry, file) {
            Ok(wheel) => Some(wheel),
            Err(WhyUnread::NoWheelForPlatform) => {
                leave(WhyUnread::NoWheelForPlatform);
                // Another Python's wheel still shows whether the release has code for the GPUs.
                let platform = &Platform { python: None, ..self.platform.clone() };
                let file = best_file(&entry.files, platform);
                Lookup { platform, network: None, ..*self }.find(entry, file).ok()
            }
            Err(why) => {
                leave(why);
                None
            }
        };
        selection.wheels.extend(wheel);
    }

    fn matters(&self, entry: &Entry, file: Option<&File>) -> bool {
        let name = &entry.name;
        let is_known = catalogue::has(name) || frameworks::is_of_interest(name);
        let is_compiled = file.is_some_and(|file| !Tags::of(&file.name).is_pure());
        if is_known || file.is_some() && !is_compiled || gpu_packages::has_no_code(name) {
            return is_known;
        }
        let label =
            entry.version.as_deref().and_then(|it| it.split_once('+')).unwrap_or_default().1;
        let uses_gpu = |name: &String| name == "torch" || cuda_wheels::by_wheel(name).is_some();
        gpu_packages::matters(name)
            || ["cu", "rocm", "torch", "pt"].iter().any(|word| label.contains(word))
            || is_compiled && entry.dependencies.iter().any(uses_gpu)
            || is_compiled && matches!(entry.source, Source::Path(_))
            // Nothing lists what a package that is built from a checkout depends on.
            || !self.manifest.is_complete && file.is_none() && resolver::needs_building(entry)
    }

    fn find(&self, entry: &Entry, file: Option<&File>) -> Result<KnownWheel, WhyUnread> {
        match (&entry.source, file) {
            (Source::Path(path), Some(file)) => return self.read_local(path, file),
            (_, None) if !entry.files.is_empty() && !entry.has_sdist => {
                return Err(WhyUnread::NoWheelForPlatform);
            }
            (_, None) if entry.has_sdist || resolver::needs_building(entry) => {
                return Err(WhyUnread::BuiltFromSource);
            }
            _ => {}
        }
        let why = match self.known(entry, file) {
            Ok(wheel) => return Ok(wheel),
            Err(why @ (WhyUnread::NotInCatalogue | WhyUnread::OtherWheel)) => why,
            Err(why) => return Err(why),
        };
        let network = self.network.ok_or(why)?;
        let mut files = Vec::from_iter(file.filter(|file| file.url.is_some()).cloned());
        if files.is_empty() {
            files = resolver::locate(network, self.manifest, entry, self.platform)?;
        }
        let file = best_file(&files, self.platform).ok_or(WhyUnread::NoWheelForPlatform)?;
        let read = network.read_wheel(file, self.platform.is_windows());
        Ok(KnownWheel::from_file(&file.name, read.map_err(WhyUnread::Unreadable)?))
    }

    fn read_local(&self, path: &Path, file: &File) -> Result<KnownWheel, WhyUnread> {
        let read = FileSource::open(path)
            .and_then(|source| wheel::read(Region::of(&source), self.platform.is_windows()));
        let read = read.map_err(|error| WhyUnread::Unreadable(error.to_string()))?;
        Ok(KnownWheel::from_file(&file.name, read))
    }

    /// The wheel from the catalogue or a table, if it is surely the one that would be installed.
    fn known(&self, entry: &Entry, file: Option<&File>) -> Result<KnownWheel, WhyUnread> {
        let (name, version) = (&entry.name, entry.version.as_deref().unwrap_or_default());
        let indexes = indexes::candidates(self.manifest, entry);
        let hashes: Vec<_> =
            file.and_then(|it| it.sha256.as_ref()).into_iter().chain(&entry.hashes).collect();
        let build = catalogue::find(name, version, self.platform);
        let is_hashed_alike = build.is_some_and(|build| {
            build
                .files
                .iter()
                .any(|known| hashes.iter().any(|hash| hash.starts_with(&known.sha256)))
        });
        if !is_hashed_alike && (name == "torch" || frameworks::is_companion(name)) {
            let (release, label) = version.split_once('+').unzip();
            let release = release.unwrap_or(version);
            // A lock states the label, if the wheel has one.
            let by_index =
                || self.label_by_index(name, release, &indexes).filter(|_| hashes.is_empty());
            if let Some(label) = label.or_else(by_index) {
                return stand_in::from_index(name, release, label, self.platform);
            }
            if build.is_none() && !indexes.iter().any(|index| index.may_differ(name)) {
                return stand_in::from_old_pypi(name, release, self.platform)
                    .ok_or_else(|| self.why_absent(entry));
            }
        }
        let build = build.ok_or_else(|| self.why_absent(entry))?;
        let is_vendors = cuda_wheels::by_wheel(name).is_some();
        // For a release in the table, `label_by_index` has shown that PyTorch's index lacks it.
        let is_in_table = torch_builds::series_with(name, version).next().is_some();
        let has_own_build = |index: &Candidate| {
            index.may_differ(name) && !(is_in_table && index.torch_label().is_some())
        };
        let may_differ = matches!(entry.source, Source::Url(_))
            || !is_vendors && indexes.iter().any(has_own_build);
        if is_hashed_alike || hashes.is_empty() && !may_differ {
            Ok(KnownWheel::from_catalogue(build, self.platform))
        } else {
            Err(WhyUnread::OtherWheel)
        }
    }

    /// The label that a plain version gets from PyTorch's index. A labelled version outranks PyPI's.
    fn label_by_index<'a>(
        &self,
        name: &str,
        release: &str,
        indexes: &[Candidate<'a>],
    ) -> Option<&'a str> {
        let has_it = |label: &str| {
            let builds =
                torch_builds::series_with(name, release).flat_map(torch_builds::Series::builds);
            matches!(label, "cpu" | "xpu")
                || builds
                    .filter(|it| it.label == label)
                    .any(|it| it.images(&self.platform.name()).is_some())
        };
        indexes
            .iter()
            .filter_map(|it| it.torch_label().filter(|label| it.is_only || has_it(label)))
            .max()
    }

    fn why_absent(&self, entry: &Entry) -> WhyUnread {
        let any_python = Platform { python: None, ..self.platform.clone() };
        let version = entry.version.as_deref().unwrap_or_default();
        if catalogue::find(&entry.name, version, &any_python).is_some() {
            WhyUnread::NoWheelForPlatform
        } else if gpu_packages::is_from_source(&entry.name) && entry.files.is_empty() {
            WhyUnread::BuiltFromSource
        } else {
            WhyUnread::NotInCatalogue
        }
    }
}

/// The wheel that an installer would take, or else one that only needs a newer glibc.
fn best_file<'a>(files: &'a [File], platform: &Platform) -> Option<&'a File> {
    let suiting = files.iter().filter(|file| platform.suits(Tags::of(&file.name)));
    suiting.max_by_key(|file| platform.preference(Tags::of(&file.name)))
}
