//! What a DLL says of Visual C++'s runtime: the functions that it calls, and its own version.

use std::path::Path;

use super::{FileSource, Region, host::pe::Pe};
use crate::model::Release;

/// The functions that the file takes from `library`. Empty if the file cannot be read.
pub fn functions_from(path: &Path, library: &str) -> Vec<String> {
    read(path, |file| file.functions_from(library).ok()).unwrap_or_default()
}

/// The file's version, such as 14.40.
pub fn version(path: &Path) -> Option<Release> {
    read(path, |file| {
        file.version().map(|(major, minor)| Release::new(major.into(), minor.into(), 0))
    })
}

fn read<T>(path: &Path, ask: impl FnOnce(&Pe) -> Option<T>) -> Option<T> {
    ask(&Pe::parse(Region::of(&FileSource::open(path).ok()?)).ok()?)
}
