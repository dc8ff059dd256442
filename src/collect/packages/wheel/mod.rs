//! Reads a wheel that is not installed, with the readers that serve an installed package.
//!
//! [`read`] inflates only the shared libraries and a few text files, so a remote wheel can be read
//! by ranges. The catalogue is made by this function.

mod members;
mod symbols;
mod texts;

use std::{cell::RefCell, io::Read, io::Seek, path::Path};

use super::{LONGEST_SOURCE, build, files::Listing, ptxas};
use crate::binary::{self, Dynamic, ReadError, Region};
use crate::collect::{
    archive::{self, Budget},
    loader, metadata,
};
use crate::fit::package::is_vendors_own;
use crate::model::{
    Library, Package,
    contents::{WheelContents, WheelLibrary, WheelSymbols},
    normalise_name,
};
use members::{LONGEST_TEXT, Members};
use symbols::Exchange;

/// `windows` says which libraries count in a wheel that has some for several systems.
pub fn read(region: Region, windows: bool) -> Result<(WheelContents, WheelSymbols), ReadError> {
    let members = Members::of(archive::open(region, &mut Budget::for_size(region.size()))?);
    let is_metadata = |path: &&String| {
        path.strip_suffix(".dist-info/METADATA").is_some_and(|folder| !folder.contains('/'))
    };
    let path = members.indices.keys().find(is_metadata).map_or("", String::as_str);
    let text = members.text(path, LONGEST_TEXT)?;
    let text = text.ok_or_else(|| region.malformed("wheel", "has no METADATA file"))?;
    let header = |name| metadata::headers(&text, name).next().map(str::to_owned);
    let mut contents = WheelContents {
        name: normalise_name(&header("Name").unwrap_or_default()),
        version: header("Version").unwrap_or_default(),
        requires_python: header("Requires-Python"),
        requires: metadata::headers(&text, "Requires-Dist").map(str::to_owned).collect(),
        ..WheelContents::default()
    };

    let mut listing = Listing::new(&contents.name, Path::new(""));
    members.indices.keys().for_each(|path| listing.add(path));
    let mut listing = listing.finish_for(windows);
    // The order of the archive makes for the fewest requests.
    listing.libraries.sort_by_key(|path| members.indices[path]);
    let mut exchange = Exchange::of(&contents.name);
    for path in &listing.libraries {
        let file = members.inflate(path)?;
        contents.libraries.push(read_library(Region::of(&*file), path, &mut exchange));
    }
    contents.libraries.sort_by(|one, other| one.library.path.cmp(&other.library.path));
    contents.blas_kernels = listing.blas_kernels;
    for (name, path) in ptxas::programs().filter(|(_, path)| members.indices.contains_key(path)) {
        let release = ptxas::release(&*members.inflate(&path)?);
        contents.ptxas.extend(release.map(|release| (name.to_owned(), release)));
    }
    mark_imports(&mut contents, &listing.packages, &members)?;
    contents.texts = texts::read(&contents, &members)?;
    Ok((contents, exchange.finish()))
}

fn read_library(region: Region, path: &str, exchange: &mut Exchange) -> WheelLibrary {
    let library = build::library_of(binary::scan_member(region), path);
    let has_own_code = !library.code.is_empty() && !is_vendors_own(&library);
    let built_with = if has_own_code { binary::toolkit_of(region) } else { None };
    let mut read = WheelLibrary { library, built_with, ..WheelLibrary::default() };
    if let Ok(dynamic) = Dynamic::read(region) {
        read.system_versions = loader::newest_system_versions(binary::needed_by(&dynamic));
        exchange.add(&read.library, &dynamic);
        read.linking = Some(dynamic.linking());
    }
    read
}

fn mark_imports(
    contents: &mut WheelContents,
    top_level: &[String],
    members: &Members<impl Read + Seek>,
) -> Result<(), ReadError> {
    let libraries: Vec<Library> = contents.libraries.iter().map(|it| it.library.clone()).collect();
    let mut package = Package { name: contents.name.clone(), libraries, ..Package::default() };
    let failure = RefCell::new(Ok(()));
    build::describe_imports(&mut package, top_level, &|path| {
        members.text(path, LONGEST_SOURCE).map_err(|error| failure.replace(Err(error))).ok()?
    });
    for (read, marked) in contents.libraries.iter_mut().zip(package.libraries) {
        read.library = marked;
    }
    contents.imports_were_read = package.imports_were_read;
    failure.into_inner()
}
