//! The conda packages of an `environment.yml` or a `pixi.lock`. Only torch's builds are known.

use super::{selection::Selection, stand_in};
use crate::collect::{
    known_wheel::KnownWheel,
    manifest::{Entry, IndexRole, Manifest, Source},
};
use crate::fit::describe::cuda_of_conda_build;
use crate::model::{Image, Installer, Toolkit, prospect::WhyUnread, requirement};
use crate::tables::{conda_builds, frameworks, gpu_packages, torch_builds};

/// The packages whose version names the CUDA that torch is built for, the surest first.
const CUDA_SELECTORS: [&str; 3] = ["pytorch-cuda", "cudatoolkit", "cuda-version"];
const CPU_SELECTORS: [&str; 2] = ["cpuonly", "pytorch-cpu"];

struct Torch {
    version: String,
    cuda: Option<Toolkit>,
    images: Vec<Image>,
}

pub fn add(manifest: &Manifest, selection: &mut Selection) {
    let is_condas = |entry: &&Entry| matches!(entry.source, Source::Conda { .. });
    let entries: Vec<_> = manifest.entries.iter().filter(is_condas).collect();
    selection.has_conda_libraries =
        entries.iter().any(|it| it.name.contains("cud") || it.name.contains("cublas"));
    let torch = torch(manifest, &entries, selection);
    // pip runs after conda, and replaces what does not meet its own pins.
    let is_replaced = |name: &str, version: &str| {
        let mut of_pip = manifest.entries.iter().filter(|it| !is_condas(it) && it.name == name);
        of_pip.any(|it| !it.files.is_empty() || requirement::excludes(&it.specifier, version))
    };
    for entry in entries {
        let name = conda_builds::pypi_name(&entry.name);
        // conda names the toolkit's parts `cuda-*`, and they get no verdict of their own.
        let is_toolkit = name.starts_with("cuda") || CUDA_SELECTORS.contains(&name);
        let is_for_cpu =
            build_of(entry).is_some_and(|build| build.contains("cpu")) && name != "torch";
        let is_compiler = frameworks::find(name).is_some_and(|row| row.is_compiler);
        if is_toolkit
            || is_for_cpu
            || is_compiler
            || !gpu_packages::matters(name)
            || selection.mentions(name)
        {
            continue;
        }
        let Some(torch) =
            torch.as_ref().filter(|_| name == "torch" || frameworks::is_companion(name))
        else {
            selection.leave(name, entry.version.as_deref(), WhyUnread::FromConda);
            continue;
        };
        // conda's solver pairs a companion with torch.
        let paired = torch_builds::release(&torch.version).and_then(|(_, all)| all.get(name));
        let version = entry.version.clone().or(paired.map(ToString::to_string));
        let version =
            if name == "torch" { &torch.version } else { version.as_deref().unwrap_or("unknown") };
        if is_replaced(name, version) {
            continue;
        }
        let contents = stand_in::contents(
            name,
            version,
            torch.images.clone(),
            torch.cuda,
            &selection.platform,
        );
        let mut wheel = KnownWheel::from_table(contents, None);
        wheel.installer = Installer::Conda;
        selection.wheels.push(wheel);
    }
}

fn build_of(entry: &Entry) -> Option<&str> {
    let Source::Conda { build, .. } = &entry.source else { return None };
    build.as_deref()
}

/// The build of torch that the file asks for, if it says enough and the table has that build.
fn torch(manifest: &Manifest, entries: &[&Entry], selection: &mut Selection) -> Option<Torch> {
    let named = |name: &str| entries.iter().find(|entry| entry.name == name);
    let entry = named("pytorch")
        .or_else(|| entries.iter().find(|it| conda_builds::pypi_name(&it.name) == "torch"))?;
    let releases = torch_builds::all().iter().rev().flat_map(|series| series.releases.iter().rev());
    let listed = releases.map(|versions| versions["torch"].to_string());
    let mut versions: Vec<_> =
        listed.filter(|it| !requirement::excludes(&entry.specifier, it)).collect();
    if let Some(version) = &entry.version {
        versions = vec![version.clone()];
    }
    let build = build_of(entry).unwrap_or_default();
    if build.contains("cpu") || CPU_SELECTORS.iter().any(|name| named(name).is_some()) {
        return Some(Torch {
            version: versions.into_iter().next()?,
            cuda: None,
            images: Vec::new(),
        });
    }
    let selected = || {
        let selector = CUDA_SELECTORS.into_iter().find_map(named)?;
        let pin = requirement::exact(&selector.specifier).map(|pin| pin.version().to_string());
        selector.version.clone().or(pin).filter(|version| version.contains('.'))?.parse().ok()
    };
    let cuda = cuda_of_conda_build(build).or_else(selected)?;
    let of_file = manifest.indexes.iter().filter(|index| index.role == IndexRole::CondaChannel);
    let channels: Vec<_> = match &entry.source {
        Source::Conda { channel: Some(channel), .. } => vec![channel.as_str()],
        _ => of_file.map(|index| index.url.as_str()).collect(),
    };
    let channels: Vec<_> =
        channels.iter().filter_map(|it| it.trim_end_matches('/').rsplit('/').next()).collect();
    let is_open = versions.len() > 1;
    let torch = versions.into_iter().find_map(|version| {
        let images =
            conda_builds::torch_images(&channels, &version, cuda, &selection.platform.name())?;
        Some(Torch { version, cuda: Some(cuda), images })
    })?;
    selection.assumed_newest.extend(is_open.then(|| ("torch".to_owned(), torch.version.clone())));
    Some(torch)
}
