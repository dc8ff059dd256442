//! The words for a build that does not suit the GPUs or the driver.

use crate::assess::{
    Problem,
    faults::{BuildFault, KernelGap, Runtime, WhyCpuOnly},
};
use crate::fit::{
    Loader, oldest_driver,
    package::{Build, baseline, embedded_baseline},
};
use crate::model::{Arch, Device, Image, Import, Installer, Library, Package, Vendor, group_alike};
use crate::present::words::{self, Wording, Words};
use crate::tables::cuda_releases::{self, describe_driver};

pub fn wording(words: Words, package: &Package, fault: &BuildFault, problem: &Problem) -> Wording {
    let (name, gpus) = (&package.name, &problem.gpus);
    let lacks_code =
        |title| Wording::new(format!("{name}'s {title} has no code for {}", words.gpus(gpus)));
    match fault {
        BuildFault::WrongVendor { build, present } => {
            wrong_vendor(words, build, *present, problem.is_error())
        }
        BuildFault::CpuOnly { why, usable } => cpu_only(words, package, *why, *usable),
        BuildFault::RuntimeTooNew(runtime) => {
            let (name, needs) =
                (&runtime.holder.name, describe_driver(oldest_driver(runtime.cuda)));
            Wording::new(format!("{name} needs {needs} or newer, but this is {}", words.driver()))
                .evidence(runtime_and_driver(words, runtime))
        }
        BuildFault::MinorVersionCompat(runtime) => Wording::new(format!(
            "{}'s CUDA {} runs on this CUDA {} driver, by minor-version compatibility",
            runtime.holder.name,
            words::cuda_of(runtime.holder, runtime.cuda),
            runtime.driver
        ))
        .evidence(runtime_and_driver(words, runtime)),
        BuildFault::Kernels { holder, library, gap } => {
            kernels(words, &holder.name, library, *gap, gpus)
        }
        BuildFault::Feature { library, gap } => {
            let role = if library.import == Import::InTry {
                format!("{name} loads it inside a `try`, so only the features that call it fail")
            } else {
                format!("ordinary use of {name} loads it, and calls into it fail")
            };
            let part = format!("{name}'s {}", library.file_name());
            kernels(words, &part, library, *gap, gpus).evidence([role])
        }
        BuildFault::MathLibrary { title, library } => {
            lacks_code(*title).evidence([nothing_fits(library, gpus[0])])
        }
        BuildFault::RocblasKernels(images) => {
            lacks_code("rocBLAS").evidence([kernel_files("rocblas", images)])
        }
    }
}

pub fn nothing_fits(library: &Library, gpu: &Device) -> String {
    format!("{} has nothing that fits {}", library.path, gpu.arch)
}

pub fn kernel_files(library: &str, images: &[Image]) -> String {
    format!("{library}/library has kernels for {}", words::targets(images))
}

/// `is_sure` is false if the machine may have a GPU of the build's vendor that we were not shown.
fn wrong_vendor(words: Words, build: &Build, present: Vendor, is_sure: bool) -> Wording {
    let (package, name) = (build.package, &build.package.name);
    let built_for = match (&build.cuda, package.hip.value(), build.main) {
        (Some((cuda, source)), ..) => Some(format!("built for CUDA {cuda} ({source})")),
        (_, Some(hip), _) => Some(format!("built for HIP {hip} ({})", package.hip.source_note())),
        (.., main) => main.map(|main| format!("{} holds {} code", main.path, build.vendor)),
    };
    if !words.has_machine {
        return Wording::new(format!("{name} has no code for {present} GPUs")).evidence(built_for);
    }
    let platform = build.vendor.platform();
    Wording::new(format!("{name} is built for {platform}, but this machine's GPU is {present}'s"))
        .evidence(built_for)
        .evidence(machine_has(words, present))
        .evidence(is_sure.then(|| format!("it has no {} GPU", build.vendor)))
}

fn cpu_only(words: Words, package: &Package, why: WhyCpuOnly, usable: Vendor) -> Wording {
    let name = &package.name;
    let why = match why {
        WhyCpuOnly::NoGpuVersion => {
            format!("no CUDA or ROCm version in {}", package.cuda.source_note())
        }
        WhyCpuOnly::NamedAsCpuBuild => format!("{name} is the name of the CPU build"),
        WhyCpuOnly::NoGpuCode => "none of its libraries holds GPU code".to_owned(),
        WhyCpuOnly::NoPlugIn => "it has no CUDA or ROCm plug-in".to_owned(),
    };
    let is_as_on_pypi =
        words.case.is_windows() && name == "torch" && package.installer != Installer::Conda;
    let version = package.release().map(|_| format!(" {}", package.full_version()));
    Wording::new(format!(
        "{name}{} is a CPU-only build, so it cannot use the GPU",
        version.unwrap_or_default()
    ))
    .evidence([why])
    .evidence(is_as_on_pypi.then_some(
        "PyPI's torch for Windows is CPU-only; a plain install or update, even of another package, \
         can bring it",
    ))
    .evidence(machine_has(words, usable))
}

fn machine_has(words: Words, vendor: Vendor) -> Option<String> {
    if !words.has_machine {
        return None;
    }
    match group_alike(words.case.gpus(vendor)).first() {
        Some(alike) => Some(format!("the machine has {vendor} {}", words.gpus(alike))),
        None => words.case.on_pci(vendor).next().map(words::pci),
    }
}

fn runtime_and_driver(words: Words, runtime: &Runtime) -> [String; 2] {
    let nvidia = &words.case.snapshot.machine.nvidia;
    let driver =
        nvidia.release.value().map_or("the driver".to_owned(), |it| format!("driver {it}"));
    let cuda = words::cuda_of(runtime.holder, runtime.cuda);
    [
        format!("{} is built for CUDA {cuda} ({})", runtime.holder.name, runtime.source),
        format!("{driver} supports up to CUDA {} ({})", runtime.driver, nvidia.api.source_note()),
    ]
}

fn kernels(
    words: Words,
    name: &str,
    library: &Library,
    gap: KernelGap,
    alike: &[&Device],
) -> Wording {
    let (gpus, driver) = (words.gpus(alike), words.driver());
    let (message, detail) = match gap {
        KernelGap::Partial { fitting, total } => (
            format!("only some of {name}'s kernels have code for {gpus}"),
            Some(format!("{fitting} of its {total} fat binaries fit")),
        ),
        KernelGap::Jit(image) => (
            format!("{name} runs on {gpus} by compiling PTX, so its first start is slow"),
            ptx_version(image),
        ),
        KernelGap::Doubtful(_, doubt) => {
            (format!("{name} may not run on {gpus}: {}", doubt.describe()), None)
        }
        KernelGap::PtxTooNew(image) => (
            format!("{name} has only PTX for {gpus}, too new for {driver} to compile"),
            ptx_version(image),
        ),
        KernelGap::CompressionTooNew { image, needs } => (
            format!("{name}'s code for {gpus} is compressed in a way that {driver} cannot read"),
            Some(format!(
                "{} is compressed with zstd, which needs {}",
                image.target,
                describe_driver(needs)
            )),
        ),
        KernelGap::NoCode(loader) => {
            (format!("{name} has no code for {gpus}"), Some(code_needed(&alike[0].arch, loader)))
        }
    };
    let has = baseline(library, alike[0].vendor)
        .map(|set| format!("{} has {}", library.path, words::targets(&set.images)));
    let embedded = embedded_baseline(library, alike[0].vendor).map(|set| {
        format!(
            "{} more fat binaries, in its data, have {}",
            set.count,
            words::targets(&set.images)
        )
    });
    Wording::new(message).evidence(has).evidence(embedded).evidence(detail)
}

fn code_needed(arch: &Arch, loader: Loader) -> String {
    match arch {
        Arch::Cuda(_) if loader.force_ptx => {
            "CUDA_FORCE_PTX_JIT makes the driver ignore all but PTX".to_owned()
        }
        Arch::Cuda(_) if loader.disable_ptx => {
            "CUDA_DISABLE_PTX_JIT makes the driver ignore PTX".to_owned()
        }
        Arch::Cuda(gpu) if gpu.minor == 0 => {
            format!("the GPU needs sm_{}0, or PTX no newer than that", gpu.major)
        }
        Arch::Cuda(gpu) => format!(
            "the GPU needs one of sm_{0}0 to sm_{0}{1}, or PTX no newer than that",
            gpu.major, gpu.minor
        ),
        Arch::Gfx(gpu) => format!("the GPU needs {gpu}; AMD GPUs do not run a neighbour's code"),
    }
}

fn ptx_version(image: &Image) -> Option<String> {
    let isa = image.isa?;
    let cuda = cuda_releases::toolkit_for_ptx(isa);
    let driver = describe_driver(cuda.own_driver());
    Some(format!("{} is PTX ISA {isa}, from CUDA {cuda}, which needs {driver}", image.target))
}
