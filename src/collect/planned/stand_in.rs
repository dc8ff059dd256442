//! Contents that stand for a build of torch or a companion that only a table describes.
//!
//! A stand-in has the table's targets, and the file names that other packages link to. The loader's
//! rules then treat it like any wheel.

use std::collections::HashSet;

use crate::collect::known_wheel::KnownWheel;
use crate::fit::package::is_vendors_own;
use crate::model::{
    GpuCode, Image, Library, Os, Platform, Provenance, Release, Toolkit, Vendor,
    contents::{Linking, WheelContents, WheelLibrary},
    prospect::WhyUnread,
};
use crate::tables::{
    catalogue, cuda_wheels,
    torch_builds::{self, Offer, Series},
};

/// The first torch that loads cuDNN 9.
const CUDNN_9_FROM: Release = Release::new(2, 4, 0);
const BUNDLED: [&str; 9] =
    ["cudart", "cublas", "cublasLt", "nvrtc", "cufft", "curand", "cusparse", "cusolver", "nccl"];

/// A build on PyTorch's index, such as `torch`, `2.7.1` and `cu128`.
pub fn from_index(
    name: &str,
    release: &str,
    label: &str,
    platform: &Platform,
) -> Result<KnownWheel, WhyUnread> {
    let version = format!("{release}+{label}");
    let on_pypi = catalogue::find(name, release, platform);
    let requires = on_pypi.filter(|_| name != "torch").map(|it| it.contents().requires.clone());
    let described = |images, cuda| WheelContents {
        requires: requires.unwrap_or_default(),
        ..contents(name, &version, images, cuda, platform)
    };
    if matches!(label.split('.').next(), Some("cpu" | "xpu")) {
        return Ok(KnownWheel::from_table(described(Vec::new(), None), None));
    }
    let (series, build, images) =
        row(name, release, |_| label, platform).ok_or(WhyUnread::NotInCatalogue)?;
    // The index repeats the build that PyPI serves.
    if let Some(same) = on_pypi
        .filter(|it| it.contents().texts.values().any(|text| text.contains(&format!("{version}'"))))
    {
        let mut wheel = KnownWheel::from_catalogue(same, platform);
        wheel.contents.to_mut().version = version;
        return Ok(wheel);
    }
    // PyTorch changed its C++ ABI together with the glibc that it builds on.
    let has_same_symbols = series.glibc(label) == series.glibc(&series.pypi)
        && build.cuda().is_some()
        && on_pypi
            .is_some_and(|it| it.contents().libraries.iter().any(|it| !it.library.code.is_empty()));
    let twin = on_pypi.filter(|_| name == "torch" && has_same_symbols);
    let mut wheel = KnownWheel::from_table(described(images, build.cuda()), twin);
    wheel.glibc = (platform.os == Os::Linux).then(|| series.glibc(label));
    Ok(wheel)
}

/// PyPI's build of a release that is older than the catalogue.
pub fn from_old_pypi(name: &str, release: &str, platform: &Platform) -> Option<KnownWheel> {
    let oldest = catalogue::builds(name).iter().map(catalogue::Build::parsed_version).min()?;
    if platform.name() != "linux-x86_64" || release.parse().is_ok_and(|version| oldest <= version) {
        return None;
    }
    let (_, build, images) = row(name, release, |series| &series.pypi, platform)?;
    Some(KnownWheel::from_table(contents(name, release, images, build.cuda(), platform), None))
}

/// The torch of an offer.
pub fn table_build(offer: &Offer, platform: &Platform) -> WheelContents {
    contents("torch", &offer.torch_version(), offer.images.clone(), offer.build.cuda(), platform)
}

fn row<'a>(
    name: &str,
    release: &str,
    label: impl Fn(&'static Series) -> &'a str,
    platform: &Platform,
) -> Option<(&'static Series, &'static torch_builds::Build, Vec<Image>)> {
    torch_builds::series_with(name, release).find_map(|series| {
        let build = series.builds().find(|build| build.label == label(series))?;
        Some((series, build, build.images(&platform.name())?))
    })
}

/// A build with these images. With none, it is for the CPU.
pub fn contents(
    name: &str,
    version: &str,
    images: Vec<Image>,
    cuda: Option<Toolkit>,
    platform: &Platform,
) -> WheelContents {
    let windows = platform.is_windows();
    let file = |stem: &str| if windows { format!("{stem}.dll") } else { format!("lib{stem}.so") };
    let gpu =
        images.first().map(|it| if it.target.vendor() == Vendor::Nvidia { "cuda" } else { "hip" });
    let for_gpu = ["torch", "c10"].into_iter().filter_map(|base| Some(format!("{base}_{}", gpu?)));
    let common = ["torch", "torch_cpu", "torch_python", "c10"].map(str::to_owned);
    let mut parts: Vec<_> = for_gpu.chain(common).map(|stem| file(&stem)).collect();
    let module = match name {
        "torchaudio" => "torchaudio/lib/_torchaudio".to_owned(),
        _ => format!("{name}/_C"),
    } + if windows { ".pyd" } else { ".so" };

    let mut libraries = vec![library(&module, parts.clone(), platform)];
    let mut main = 0;
    if name == "torch" {
        let bundled = cuda.map(|cuda| bundled(cuda, version, windows)).unwrap_or_default();
        parts.extend(bundled.iter().flat_map(|name| cuda_wheels::part_names(name)));
        let files = parts.iter().chain(&bundled);
        libraries
            .extend(files.map(|name| library(&format!("torch/lib/{name}"), Vec::new(), platform)));
        main = 1;
        libraries[main].library.needs = bundled;
    }
    libraries[main].library.code = GpuCode::from_containers([images]);
    libraries[main].built_with = cuda;
    // A label says what the build is for. Without one, torch's version file has to.
    let cuda = cuda.map_or_else(|| "None".to_owned(), |cuda| format!("'{cuda}'"));
    let version_file = (format!("{name}/version.py"), format!("cuda = {cuda}\nhip = None"));
    WheelContents {
        name: name.to_owned(),
        version: version.to_owned(),
        libraries,
        texts: (!version.contains('+')).then_some(version_file).into_iter().collect(),
        ..WheelContents::default()
    }
}

/// The file names of NVIDIA's libraries that torch brings, inside its wheel or beside it.
fn bundled(cuda: Toolkit, version: &str, windows: bool) -> Vec<String> {
    let cudnn = if version.parse().is_ok_and(|it: Release| it >= CUDNN_9_FROM) { "9" } else { "8" };
    let rows = BUNDLED.into_iter().filter_map(cuda_wheels::by_stem);
    let names = rows.filter_map(|row| row.file_name(cuda.major, windows));
    names.chain([cuda_wheels::file_name("cudnn", cudnn, windows)]).collect()
}

fn library(path: &str, needs: Vec<String>, platform: &Platform) -> WheelLibrary {
    let library = Library { path: path.to_owned(), needs, ..Library::default() };
    let linking = Linking {
        machine: (
            if platform.cpu == "aarch64" {
                goblin::elf::header::EM_AARCH64
            } else {
                goblin::elf::header::EM_X86_64
            },
            true,
        ),
        soname: Some(library.file_name().to_owned()),
        rpath: Some("$ORIGIN:$ORIGIN/lib".to_owned()),
        runpath: None,
    };
    WheelLibrary { library, linking: Some(linking), ..WheelLibrary::default() }
}

/// Has a stand-in for torch load NVIDIA's real wheels, where the selection has them.
pub fn drop_supplied(wheels: &mut [KnownWheel]) {
    let of_vendor = wheels.iter().filter(|it| cuda_wheels::by_wheel(&it.contents.name).is_some());
    let supplied: Vec<_> =
        of_vendor.flat_map(|it| &it.contents.libraries).map(|it| it.library.path.clone()).collect();
    let (folders, names): (HashSet<_>, HashSet<_>) =
        supplied.iter().filter_map(|path| path.rsplit_once('/')).unzip();
    let mut folders: Vec<_> = folders.iter().map(|it| format!(":$ORIGIN/../../{it}")).collect();
    folders.sort();
    for wheel in wheels.iter_mut().filter(|wheel| wheel.provenance == Provenance::Table) {
        let libraries = &mut wheel.contents.to_mut().libraries;
        libraries
            .retain(|it| !is_vendors_own(&it.library) || !names.contains(it.library.file_name()));
        let paths = libraries.iter_mut().filter_map(|it| it.linking.as_mut()?.rpath.as_mut());
        paths.for_each(|rpath| rpath.push_str(&folders.concat()));
    }
}
