//! Turns the files of a wheel, a folder or a single file into the `Package` that is judged.
//!
//! [`Parts`] sorts the files by how their code would load, and [`Parts::finish`] gives the
//! `Subject`.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    path::Path,
};

use super::paths::file_name;
use crate::binary::{Listing, Region};
use crate::collect::{
    imports::top_level_package,
    packages::{self, is_library_name},
};
use crate::fit::package::{is_vendor_package, is_vendors_own, largest};
use crate::model::{
    Fact, GpuCode, Image, Library, Package, Provenance, Target, Toolkit, Vendor,
    inspection::{Format, Placement, Subject},
    normalise_name,
};
use crate::tables::{cuda_wheels, frameworks};

/// The most Python source that is kept for one subject.
const MOST_SOURCE_BYTES: usize = 16 << 20;

/// The files of one subject that have been read so far.
#[derive(Default)]
pub struct Parts {
    path: String,
    package: Package,
    version_file: Option<String>,
    /// The start of each Python module, by path.
    sources: BTreeMap<String, String>,
    source_bytes: usize,
    built_with: Vec<(String, Toolkit)>,
    /// The containers from standalone GPU code files, such as cubins and offload bundles.
    loose: Vec<Vec<Image>>,
    loose_paths: Vec<String>,
    /// Libraries whose GPU code is only relocatable, or is embedded in their data.
    unloaded: Vec<Library>,
    /// Static libraries, objects and a wheel's programs, which importing a package never loads.
    /// These, and unreadable data files, are judged only if no library has GPU code.
    aside: Vec<Library>,
}

impl Parts {
    /// Starts a subject. A wheel is named by its `NAME-VERSION.dist-info`, anything else by its
    /// path.
    pub fn new(path: &str, members: &[String]) -> Self {
        let stem = members.iter().find_map(|member| {
            member.strip_suffix(".dist-info/METADATA").filter(|stem| !stem.contains('/'))
        });
        let (name, version) = match stem.and_then(|stem| stem.split_once('-')) {
            Some((name, version)) => (normalise_name(name), version.to_owned()),
            None => (file_name(path).to_owned(), String::new()),
        };
        let blas_kernels = packages::blas_kernels(members.iter().map(String::as_str));
        let package = Package {
            name,
            version,
            blas_kernels,
            provenance: Provenance::File,
            ..Package::default()
        };
        Self { path: path.to_owned(), package, ..Self::default() }
    }

    pub fn is_distribution(&self) -> bool {
        !self.package.version.is_empty()
    }

    pub fn is_version_file(&self, member: &str) -> bool {
        frameworks::find(&self.package.name)
            .is_some_and(|row| row.version_file.as_deref() == Some(member))
    }

    pub fn set_version_file(&mut self, text: String) {
        self.version_file = Some(text);
    }

    /// Keeps a Python module, from which `finish` learns what importing the package loads.
    pub fn add_source(&mut self, member: &str, file: Region) {
        if Path::new(member).extension() != Some("py".as_ref())
            || frameworks::is_of_interest(&self.package.name)
            || self.source_bytes > MOST_SOURCE_BYTES && !member.ends_with("/__init__.py")
            || self.source_bytes > 2 * MOST_SOURCE_BYTES
        {
            return;
        }
        let mut bytes = Vec::new();
        if file.reader().take(packages::LONGEST_SOURCE).read_to_end(&mut bytes).is_ok() {
            self.source_bytes += bytes.len();
            self.sources.insert(member.to_owned(), String::from_utf8_lossy(&bytes).into_owned());
        }
    }

    /// True for a wheel's file that is not a shared library. `explain` does not read those either.
    fn is_never_imported(&self, path: &str) -> bool {
        self.is_distribution() && !is_library_name(file_name(path))
    }

    /// Records an unreadable file. A member that does not inflate (`!is_intact`) always counts,
    /// since the wheel then cannot be installed.
    pub fn add_unreadable(&mut self, path: &str, why: String, is_intact: bool) {
        let library =
            Library { path: path.to_owned(), unreadable: Some(why), ..Library::default() };
        if is_intact && self.is_never_imported(path) {
            self.aside.push(library);
        } else {
            self.package.libraries.push(library);
        }
    }

    pub fn add(&mut self, path: &str, listing: &Listing, built_with: Option<Toolkit>) {
        if listing.format == Format::Spirv {
            // SPIR-V outside a bundle may be a shader for any vendor's GPU.
            return;
        }
        let library = |code| Library {
            path: path.to_owned(),
            code,
            needs: listing.needed.clone(),
            embedded: listing.embedded_code(),
            ..Library::default()
        };
        self.built_with.extend(built_with.map(|toolkit| (path.to_owned(), toolkit)));
        let loaded = library(listing.code(Placement::Loaded));
        let is_linked =
            matches!(listing.format, Format::Elf | Format::Pe | Format::Coff | Format::Archive);
        let in_data = || listing.images(Placement::Data);
        if is_vendors_own(&loaded) {
            // A vendor library picks from all its images at run time, including those in its data.
            let all = listing.images(Placement::Loaded).chain(in_data());
            self.package.libraries.push(library(GpuCode::from_containers(all)));
        } else if loaded.code.is_empty() {
            let linked = listing.images(Placement::Relocatable).map(once_linked);
            self.unloaded.push(library(as_alternatives(linked.chain(in_data()))));
            self.package.libraries.push(loaded);
        } else if is_linked {
            let is_aside = matches!(listing.format, Format::Coff | Format::Archive)
                || self.is_never_imported(path);
            if is_aside { &mut self.aside } else { &mut self.package.libraries }.push(loaded);
        } else {
            self.loose.extend(listing.images(Placement::Loaded).map(once_linked));
            self.loose_paths.push(path.to_owned());
        }
    }

    pub fn finish(mut self) -> Subject {
        let mut notes = Vec::new();
        // A vendor library that a wheel bundles does not count as the wheel's own GPU code.
        let may_bundle = self.is_distribution()
            && cuda_wheels::by_wheel(&self.package.name).is_none()
            && self.package.blas_kernels.is_empty();
        let is_own = |library: &&Library| !(may_bundle && is_vendors_own(library));
        let (libraries, loose) =
            (&mut self.package.libraries, as_alternatives(self.loose.into_iter()));
        if libraries.iter().filter(is_own).all(|library| library.code.is_empty()) {
            libraries.append(&mut self.aside);
        }
        // Standalone images, such as kpack files, count only if no library has a known target.
        let is_known = |image: &Image| !matches!(image.target, Target::Unknown(_));
        let lacks = |libraries: &[Library], vendor| {
            !libraries
                .iter()
                .filter(is_own)
                .flat_map(|library| library.code.images())
                .any(|image| is_known(image) && image.target.vendor() == vendor)
        };
        if Vendor::ALL.into_iter().any(|vendor| loose.is_for(vendor) && lacks(libraries, vendor)) {
            let loose_paths: BTreeSet<_> = self.loose_paths.iter().collect();
            let path = match self.loose_paths.as_slice() {
                [only] => only.clone(),
                several => format!("the set of {} GPU code files", several.len()),
            };
            let is_loose = |(path, _): &&(String, Toolkit)| loose_paths.contains(path);
            let oldest = self.built_with.iter().filter(is_loose).map(|(_, toolkit)| *toolkit).min();
            self.built_with.extend(oldest.map(|toolkit| (path.clone(), toolkit)));
            libraries.push(Library { path, code: loose, ..Library::default() });
        }
        self.unloaded.retain(|library| !library.code.is_empty());
        if libraries.iter().all(|library| library.code.is_empty()) && !self.unloaded.is_empty() {
            notes.push(
                "None of its code is loaded as it is: it is judged as if it were.".to_owned(),
            );
            libraries.append(&mut self.unloaded);
        }
        let built_with = |main: &Library| {
            self.built_with.iter().find(|(path, _)| *path == main.path).map(|(_, toolkit)| *toolkit)
        };
        let top_level = self.sources.keys().filter_map(|path| top_level_package(path));
        let top_level: Vec<_> = top_level.map(str::to_owned).collect();
        packages::describe_imports(&mut self.package, &top_level, &|path| {
            self.sources.get(path).cloned()
        });
        crate::fit::describe::describe_build(
            &mut self.package,
            self.version_file.as_deref(),
            built_with,
        );
        infer_vendor_package_cuda(&mut self.package, built_with);
        Subject { path: self.path, package: self.package, beside: Vec::new(), notes }
    }
}

/// Gives an installed package's vendor libraries the images that a deep search found in them.
pub fn add_hidden_images(package: &mut Package, searched: &Parts) {
    for library in package.libraries.iter_mut().filter(|library| is_vendors_own(library)) {
        let same = |other: &&Library| other.file_name() == library.file_name();
        if let Some(found) = searched.package.libraries.iter().find(same) {
            library.code = found.code.clone();
        }
    }
}

/// Sets the CUDA major version of a vendor's library package, from the compiler that built it.
/// The minor version is left out, because that compiler can be older than the library's release.
pub fn infer_vendor_package_cuda(
    package: &mut Package,
    built_with: impl Fn(&Library) -> Option<Toolkit>,
) {
    let main = largest(package.libraries.iter(), Vendor::Nvidia);
    if is_vendor_package(package)
        && package.cuda.is_unknown()
        && let Some(main) = main
        && let Some(toolkit) = built_with(main)
    {
        let source = format!("the toolkit that built {}", main.file_name());
        package.cuda = Fact::known(Toolkit::new(toolkit.major, 0), source);
        package.cuda_is_major_only = true;
    }
}

/// The images after linking. LTO code gets an unknown target, which the linker's options decide.
fn once_linked(images: Vec<Image>) -> Vec<Image> {
    let linked = |image: Image| match image.target {
        Target::Lto(_) => Target::Unknown(Vendor::Nvidia).into(),
        _ => image,
    };
    images.into_iter().map(linked).collect()
}

/// Merges the single-image containers into one, since a program picks the image that fits its GPU.
fn as_alternatives(containers: impl Iterator<Item = Vec<Image>>) -> GpuCode {
    let (single, mut sets): (Vec<_>, Vec<_>) = containers.partition(|images| images.len() == 1);
    sets.push(single.into_iter().flatten().collect::<BTreeSet<_>>().into_iter().collect());
    GpuCode::from_containers(sets)
}
