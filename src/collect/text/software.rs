//! Builds the `Software` that a text describes, from its package lists ([`Lines`]) and its messages
//! ([`Observed`]). No file can be read, so torch's targets come from the text or from our tables.

use super::{
    catalogued,
    lines::{Lines, Listed},
    machine::{SOURCE, fact, last},
};
use crate::fit::describe::{cuda_of_conda_build, describe_build};
use crate::model::{
    Fact, GpuCode, Host, Image, Installer, Interpreter, Library, Os, Package, Provenance, Software,
    Target, Toolkit, observed::Observed,
};
use crate::tables::{
    frameworks,
    messages::{self, Implication},
    torch_builds,
};

/// A package list with more rows than this is taken to be complete, and not an excerpt.
const LONGEST_EXCERPT: usize = 25;

pub fn read(observed: &Observed, lines: &Lines, host: &Host) -> Software {
    let torch = torch(observed, lines, host);
    let mut packages = Vec::new();
    let known = catalogued::packages(lines, host);
    for (name, listed) in
        lines.packages.iter().filter(|(name, _)| known.iter().all(|it| it.name != **name))
    {
        if name != "torch" && !name.starts_with("nvidia-") {
            packages
                .push(with_targets_of_torch(listed_package(name, &listed.version), torch.as_ref()));
        }
    }
    packages.extend(known);
    packages.sort_by(|one, other| one.name.cmp(&other.name));
    packages.extend(torch.into_iter().chain(dumped_file(observed)));
    Software {
        python: Interpreter { version: last(observed, "python"), ..Interpreter::default() },
        packages: fact((!packages.is_empty()).then_some(packages)),
        ..Software::default()
    }
}

fn listed_package(name: &str, version: &str) -> Package {
    let mut package = Package {
        name: name.to_owned(),
        version: version.split('+').next().unwrap_or(version).to_owned(),
        build_version: version.contains('+').then(|| version.to_owned()),
        provenance: Provenance::Text,
        ..Package::default()
    };
    describe_build(&mut package, None, |_| None);
    package
}

/// Gives a companion such as torchvision the targets of torch, with which it is built.
fn with_targets_of_torch(mut package: Package, torch: Option<&Package>) -> Package {
    let is_companion = frameworks::find(&package.name).is_some_and(|row| row.companion);
    let is_alike = |torch: &&Package| {
        package.build_version.is_none()
            || (package.cuda.value(), package.hip.value().map(|hip| hip.series()))
                == (torch.cuda.value(), torch.hip.value().map(|hip| hip.series()))
    };
    if is_companion && let Some(torch) = torch.filter(is_alike) {
        package.libraries.clone_from(&torch.libraries);
    }
    package
}

fn torch(observed: &Observed, lines: &Lines, host: &Host) -> Option<Package> {
    let rows = || observed.sightings.iter().filter_map(|sighting| messages::find(sighting.id));
    let listed = lines.packages.get("torch");
    if listed.is_none() && rows().all(|row| row.package.as_deref() != Some("torch")) {
        return None;
    }
    // `torch.__version__` has the label that pip's metadata leaves out.
    let version = observed.values("torch").last().or(listed.map(|listed| listed.version.as_str()));
    let mut torch = listed_package("torch", version.unwrap_or("unknown"));
    if let Some(cuda) = last(observed, "torch_cuda") {
        (torch.cuda, torch.hip) = (fact(Some(cuda)), Fact::absent([SOURCE]));
    } else if let Some(hip) = last(observed, "torch_hip") {
        (torch.cuda, torch.hip) = (Fact::absent([SOURCE]), fact(Some(hip)));
    }
    let conda_build = listed.and_then(|Listed { conda_build, .. }| conda_build.as_deref());
    if let Some(build) = conda_build {
        torch.installer = Installer::Conda;
        if torch.cuda.is_unknown() {
            let known = |cuda| Fact::known(cuda, format!("its conda build, {build}"));
            torch.cuda = cuda_of_conda_build(build).map(known).unwrap_or_default();
        }
    }
    let is_cpu = conda_build.is_some_and(|build| build.contains("cpu") && !torch.cuda.is_known())
        || rows().any(|row| row.implies == Some(Implication::CpuTorch));
    if is_cpu {
        (torch.cuda, torch.hip) = (Fact::absent([SOURCE]), Fact::absent([SOURCE]));
        return Some(torch);
    }
    if torch.cuda.is_unknown() && torch.build_version.is_none() && conda_build.is_none() {
        torch.cuda = cuda_of_plain_wheel(&torch.version, lines, host).unwrap_or_default();
    }
    let library = printed_targets(observed).or_else(|| published_targets(&torch, host));
    torch.libraries.extend(library);
    Some(torch)
}

/// The CUDA version of a torch with no label. That is usually PyPI's wheel, which has CUDA on
/// Linux.
fn cuda_of_plain_wheel(version: &str, lines: &Lines, host: &Host) -> Option<Fact<Toolkit>> {
    let series = torch_builds::series_of(version)?;
    let cuda = series.builds().find(|build| build.label == series.pypi)?.cuda()?;
    let runtimes = listed_runtimes(lines);
    if !runtimes.is_empty() && !runtimes.contains(&cuda) {
        // pip can omit the label of a build from PyTorch's index, but its runtime wheel identifies
        // it.
        let builds = series.builds().filter_map(torch_builds::Build::cuda);
        let fitting: Vec<_> = builds.filter(|toolkit| runtimes.contains(toolkit)).collect();
        return match fitting[..] {
            [toolkit] => {
                Some(Fact::known(toolkit, "the CUDA runtime wheel that is listed beside it"))
            }
            _ => None,
        };
    }
    let majors = lines.packages.keys().filter(|name| name.starts_with("nvidia-"));
    let majors: Vec<u32> =
        majors.filter_map(|name| name.rsplit_once("-cu")?.1.parse().ok()).collect();
    if runtimes.is_empty() && !majors.is_empty() && !majors.contains(&cuda.major) {
        return None;
    }
    let has_nvidia_wheels = lines.packages.keys().any(|name| name.starts_with("nvidia-cu"));
    let is_likely = has_nvidia_wheels || (host.os == Os::Linux && lines.rows <= LONGEST_EXCERPT);
    (is_likely && host.cpu.is_empty() && host.os != Os::Windows)
        .then(|| Fact::known(cuda, "PyPI's build, since the version has no label"))
}

fn listed_runtimes(lines: &Lines) -> Vec<Toolkit> {
    let wheels = lines.packages.iter().filter(|(name, _)| name.starts_with("nvidia-cuda-runtime"));
    let toolkit = |version: &str| {
        let mut numbers = version.split('.').map(str::parse);
        Some(Toolkit::new(numbers.next()?.ok()?, numbers.next()?.ok()?))
    };
    wheels.filter_map(|(_, listed)| toolkit(&listed.version)).collect()
}

fn library(path: String, images: Vec<Image>) -> Option<Library> {
    let code = GpuCode::from_containers([images]);
    (!code.is_empty()).then(|| Library { path, code, ..Library::default() })
}

fn printed_targets(observed: &Observed) -> Option<Library> {
    let words = observed.values("targets").last().unwrap_or_default();
    let spaced = ["sm_", "compute_", "gfx"]
        .iter()
        .fold(words.to_owned(), |words, start| words.replace(start, &format!(" {start}")));
    let by_number = observed.values("built_cc").map(|cc| format!("sm_{}", cc.replace('.', "")));
    let names = spaced.split([' ', ',']).map(str::to_owned).chain(by_number);
    library("torch's own list".to_owned(), names.filter_map(|name| name.parse().ok()).collect())
}

fn published_targets(torch: &Package, host: &Host) -> Option<Library> {
    let label = match torch.full_version().split_once('+') {
        Some((_, label)) => label.to_owned(),
        None if torch.installer == Installer::Conda => return None,
        None => torch.cuda.value()?.tag(),
    };
    let build =
        torch_builds::series_of(&torch.version)?.builds().find(|build| build.label == label)?;
    let os = if host.os == Os::Windows { "windows" } else { "linux" };
    let cpu = if host.cpu.is_empty() { "x86_64" } else { &host.cpu };
    library(format!("the published {label} build"), build.images(&format!("{os}-{cpu}"))?)
}

/// A package for the file that cuobjdump listed. Its images form one container, for lack of detail.
fn dumped_file(observed: &Observed) -> Option<Package> {
    let images = observed.sightings.iter().filter_map(|sighting| {
        let target = sighting.value("target")?.parse::<Target>().ok()?.cuda()?;
        if !sighting.id.starts_with("cuobjdump-ptx") {
            return Some(Image::from(Target::Sass(target)));
        }
        let version = sighting.value("major").zip(sighting.value("minor"));
        let isa = version.and_then(|(major, minor)| format!("{major}.{minor}").parse().ok());
        Some(Image { isa, ..Image::from(Target::Ptx(target)) })
    });
    Some(Package {
        name: "dumped-file".to_owned(),
        version: "unknown".to_owned(),
        provenance: Provenance::Text,
        libraries: vec![library("cuobjdump's listing".to_owned(), images.collect())?],
        ..Package::default()
    })
}
