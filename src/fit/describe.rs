//! Works out which CUDA or ROCm version a package was built for. [`describe_build`] completes the
//! `Package`, whether it is installed, in a wheel or named in a text.

use std::fmt::Display;

use super::package::{alternatives, is_vendors_own, largest, linked_runtime};
use crate::model::{
    Fact, Library, Package, Toolkit, Vendor,
    assignment::{Assigned, assignment, definition},
};
use crate::tables::frameworks;

/// True if the library holds GPU code, is a vendor's library or could not be read.
pub fn is_worth_keeping(library: &Library) -> bool {
    !library.code.is_empty() || library.unreadable.is_some() || is_vendors_own(library)
}

/// Fills in a package's CUDA and ROCm versions, then drops its libraries that have no GPU role.
///
/// The sources, in order: the version file, the version's label, the package's name, the libcudart
/// that the main library links to, and the toolkit that built it, which `built_with` reads.
pub fn describe_build(
    package: &mut Package,
    version_file: Option<&str>,
    built_with: impl Fn(&Library) -> Option<Toolkit>,
) {
    if let Some(source) = version_file {
        read_version_file(package, source);
    }
    read_label(package);
    if let Some(accelerator) =
        frameworks::find(&package.name).and_then(|row| row.accelerator.as_ref())
    {
        package.accelerator = Some(accelerator.clone());
    }
    if package.cuda.is_unknown() {
        infer_cuda(package, built_with);
    }
    if log::log_enabled!(log::Level::Debug) {
        log_build(package);
    }
    package.has_other_libraries = !package.libraries.iter().all(is_worth_keeping);
    package.libraries.retain(is_worth_keeping);
    for library in &mut package.libraries {
        library.needs.retain(|name| {
            frameworks::vendor_library(name).is_some() || frameworks::is_torch_library(name)
        });
    }
}

fn log_build(package: &Package) {
    fn log_version<T: Display>(package: &Package, platform: &str, version: &Fact<T>) {
        let name = &package.name;
        match version {
            Fact::Known { value, source } => {
                log::debug!("{name}: built for {platform} {value} (source: {source})");
            }
            Fact::Absent { looked_in } => {
                log::debug!("{name}: not a {platform} build (source: {})", looked_in.join(", "));
            }
            Fact::Unknown { .. } => {}
        }
    }
    let location = package.location.as_deref().unwrap_or("the input");
    log::debug!("{}: version {} found in {location}", package.name, package.full_version());
    log_version(package, "CUDA", &package.cuda);
    log_version(package, "ROCm", &package.hip);
}

fn read_version_file(package: &mut Package, source: &str) {
    fn fact<T: std::str::FromStr>(source: &str, key: Option<&str>, file: &str) -> Fact<T> {
        let defined = |key| definition(source, key).map(Assigned::Text);
        match key.and_then(|key| assignment(source, key).or_else(|| defined(key))) {
            Some(Assigned::None) => Fact::absent([file]),
            Some(Assigned::Text(value)) => {
                value.parse().map_or_else(|_| Fact::default(), |value| Fact::known(value, file))
            }
            None => Fact::default(),
        }
    }
    let Some(framework) = frameworks::find(&package.name) else { return };
    let file = framework.version_file.as_deref().unwrap_or_default();
    package.cuda = fact(source, framework.cuda_key.as_deref(), file);
    package.hip = fact(source, framework.hip_key.as_deref(), file);
    if let Some(Assigned::Text(version)) = assignment(source, "__version__") {
        package.build_version = Some(version.to_owned());
        if package.version == "unknown" {
            version.clone_into(&mut package.version);
        }
    }
    if matches!(assignment(source, "xpu"), Some(Assigned::Text(_))) {
        package.accelerator = Some("xpu".to_owned());
    }
}

/// Reads `+cu124`, `+rocm6.4`, `+cpu` or `+xpu`.
fn read_label(package: &mut Package) {
    let version = package.full_version().to_owned();
    let Some((_, label)) = version.split_once('+') else { return };
    let source = format!("its version, {version}");
    let after = |word: &str| label.find(word).map(|start| &label[start + word.len()..]);
    let cuda = after("cu")
        .and_then(|rest| Toolkit::from_tag(rest.split(|c: char| !c.is_ascii_digit()).next()?));
    let hip = after("rocm").and_then(|rest| rest.parse().ok());
    let is_cpu = label.split('.').next() == Some("cpu");
    if label == "xpu" {
        package.accelerator = Some(label.to_owned());
    }
    if cuda.is_none() && hip.is_none() && !is_cpu {
        return;
    }
    if package.cuda.is_unknown() {
        package.cuda =
            cuda.map_or_else(|| Fact::absent([&source]), |cuda| Fact::known(cuda, &source));
    }
    if package.hip.is_unknown() {
        package.hip = hip.map_or_else(|| Fact::absent([&source]), |hip| Fact::known(hip, &source));
    }
}

fn infer_cuda(package: &mut Package, built_with: impl Fn(&Library) -> Option<Toolkit>) {
    let package_libraries = || package.libraries.iter().filter(|library| !is_vendors_own(library));
    // Some packages have one library for each CUDA version. The oldest sets the driver they need.
    let major_of = |library: &&Library| {
        linked_runtime(library).map(|(major, _)| major).or_else(|| Some(built_with(library)?.major))
    };
    let main = largest(package_libraries(), Vendor::Nvidia).map(|main| {
        let choices: Vec<_> = alternatives(package, main).collect();
        if choices.len() == 1 {
            main
        } else {
            choices
                .into_iter()
                .rev()
                .min_by_key(|library| major_of(library).unwrap_or(u32::MAX))
                .unwrap_or(main)
        }
    });
    if main.is_none() && frameworks::find(&package.name).is_none() {
        return;
    }
    if let Some(main) = main {
        log::debug!("{}: looking for its CUDA version in {}", package.name, main.path);
    }
    let by_name = major_in_name(&package.name).map(|major| (major, "its name".to_owned()));
    let by_link = || linked_runtime(main?).map(|(major, name)| (major, format!("it needs {name}")));
    let major = by_name.or_else(by_link);
    let compiler = main.and_then(|main| {
        Some((built_with(main)?, format!("the toolkit that built {}", main.file_name())))
    });
    let (version, source, is_major_only) = match (major, compiler) {
        (Some((major, _)), Some((toolkit, source))) if toolkit.major == major => {
            (toolkit, source, false)
        }
        (Some((major, source)), _) => (Toolkit::new(major, 0), source, true),
        (None, Some((toolkit, source))) => (toolkit, source, false),
        (None, None) => return,
    };
    package.cuda = Fact::known(version, source);
    package.cuda_is_major_only = is_major_only;
}

/// 12.4 for a conda build string such as `py3.11_cuda12.4_cudnn9.1.0_0` or `cuda124_py311h0`.
pub fn cuda_of_conda_build(build: &str) -> Option<Toolkit> {
    build.split("cuda").skip(1).find_map(|rest| {
        let (major, rest) = rest.split_at_checked(2)?;
        let minor = rest.strip_prefix('.').unwrap_or(rest).get(..1)?;
        Some(Toolkit::new(major.parse().ok()?, minor.parse().ok()?))
    })
}

/// The CUDA major version in a package's name: 12 for `cupy-cuda12x`, `cudf-cu12` or
/// `spconv-cu120`.
fn major_in_name(name: &str) -> Option<u32> {
    name.split('-').skip(1).find_map(|word| {
        let digits =
            word.strip_prefix("cuda").or_else(|| word.strip_prefix("cu"))?.trim_end_matches('x');
        if digits.len() > 3 {
            return None;
        }
        digits.get(..2)?.parse().ok().filter(|major| (10..30).contains(major))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fit::package::major_of_cudart;

    #[test]
    fn a_name_or_a_link_gives_the_major_version() {
        for name in ["cupy-cuda12x", "jax-cuda12-plugin", "cudf-cu12", "spconv-cu120"] {
            assert_eq!(major_in_name(name), Some(12), "{name}");
        }
        assert_eq!(major_in_name("cuda-python"), None);
        assert_eq!(major_of_cudart("libcudart.41118559.so.12"), Some(12));
        assert_eq!(major_of_cudart("libcudart.so.11.0"), Some(11));
        assert_eq!(major_of_cudart("cudart64_110.dll"), Some(11));
        assert_eq!(major_of_cudart("libcublas.so.12"), None);
    }

    #[test]
    fn a_label_tells_both_what_a_build_is_and_what_it_is_not() {
        let described = |version: &str| {
            let mut package = Package { version: version.to_owned(), ..Package::default() };
            describe_build(&mut package, None, |_| None);
            package
        };
        assert_eq!(described("2.7.4+cu124torch2.6").cuda.value(), Some(&Toolkit::new(12, 4)));
        assert!(described("2.9.1+rocm6.4").cuda.is_absent());
        assert!(described("2.9.1+cpu").hip.is_absent());
        assert!(described("2.5.0a0+872d972e41.nv24.8").cuda.is_unknown());
    }
}
