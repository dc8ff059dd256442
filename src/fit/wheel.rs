//! Describes a wheel that is not installed as a `Package`, as an installed one is described.

use super::describe::describe_build;
use crate::model::{
    Library, Package, Provenance,
    contents::WheelContents,
    requires::{Markers, Requirements},
};
use crate::tables::{cuda_wheels, frameworks};

/// The package, with its code and its own requirements. What it would load is not predicted.
pub fn package_of(contents: &WheelContents, markers: &Markers) -> Package {
    let requires = |is_wanted: fn(&str) -> bool| {
        Requirements::read(contents.requires.iter().map(String::as_str), markers, is_wanted)
    };
    let mut package = Package {
        name: contents.name.clone(),
        version: contents.version.clone(),
        provenance: Provenance::Wheel,
        requires_torch: requires(|name| name == "torch").without_extras("torch"),
        requires_wheels: requires(|name| cuda_wheels::by_wheel(name).is_some()).with_extras(),
        libraries: contents.libraries.iter().map(|it| it.library.clone()).collect(),
        blas_kernels: contents.blas_kernels.clone(),
        imports_were_read: contents.imports_were_read,
        ..Package::default()
    };
    let row = frameworks::find(&contents.name);
    let version_file = row.and_then(|row| contents.texts.get(row.version_file.as_ref()?));
    let built_with = |main: &Library| {
        contents.libraries.iter().find(|it| it.library.path == main.path)?.built_with
    };
    describe_build(&mut package, version_file.map(String::as_str), built_with);
    if row.is_some_and(|row| row.is_compiler) {
        package.ptxas.clone_from(&contents.ptxas);
    }
    package
}
