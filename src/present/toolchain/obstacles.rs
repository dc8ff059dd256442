//! The message and evidence of each `Obstacle`.

use super::names::{compiler_name, kit_program, stage_failure, subject, words};
use crate::assess::toolchain::{Job, Limit, Obstacle, Role};
use crate::fit::Fit;
use crate::model::{
    Fact,
    toolchain::{Compiler, Toolchain},
};
use crate::present::{
    tools,
    words::{Wording, list, short_version},
};
use crate::tables::source_builds;

pub fn wording(job: Job, toolchain: &Toolchain, obstacle: &Obstacle) -> Wording {
    of_kit(job, toolchain, obstacle)
        .or_else(|| of_compiler(toolchain, obstacle))
        .or_else(|| of_targets(job, obstacle))
        .unwrap_or_else(|| of_job(job, obstacle))
}

fn looked_in<T>(fact: &Fact<T>) -> [String; 1] {
    [format!("looked in {}", fact.source_note())]
}

fn of_kit(job: Job, toolchain: &Toolchain, obstacle: &Obstacle) -> Option<Wording> {
    let (program, found) = (kit_program(job), toolchain.kit.value());
    let root = found.map_or("", |it| &it.root);
    Some(match obstacle {
        Obstacle::NoKit => {
            Wording::new(format!("there is no {program}")).evidence(looked_in(&toolchain.kit))
        }
        Obstacle::BrokenKit(output) => {
            Wording::new(format!("the {program} in {root} does not work"))
                .evidence([format!("it says: {output}")])
        }
        Obstacle::KitForOtherTorch { kit, of_torch } => {
            Wording::new(format!("nvcc is {kit}, but torch was built with CUDA {of_torch}"))
                .evidence(["torch refuses a toolkit of another major version"])
        }
        Obstacle::OtherHip { kit, of_torch } => {
            Wording::new(format!("hipcc is {kit}, but torch was built with HIP {of_torch}"))
                .evidence(["the extension would load a second HIP runtime beside torch's"])
        }
        Obstacle::OtherMinorVersion { kit, of_torch } => Wording::new(format!(
            "{program} is {kit} and torch was built with {of_torch}; torch allows that"
        )),
        Obstacle::KitTooOldForPackage { kit, needs } => {
            Wording::new(format!("nvcc is {kit}, but {} needs {needs} or newer here", subject(job)))
        }
        Obstacle::KitLacksGpu { kit, gpus, needs } => {
            Wording::new(format!("nvcc {kit} cannot build for {}", words(job).gpus(gpus)))
                .evidence(needs.map(|it| format!("that GPU needs {}", tools::range(it))))
        }
        Obstacle::KitTooNewForDriver { kit, .. } => {
            Wording::new(format!("code from nvcc {kit} does not start on {}", words(job).driver()))
        }
        Obstacle::MissingHeaders { headers, are_needed } => {
            Wording::new(format!("the toolkit in {root} lacks {}", list(headers))).evidence(
                (!are_needed).then_some("most extensions need them, for torch's GPU context"),
            )
        }
        Obstacle::Unlinkable => {
            let (versioned, wanted) = found?.unlinkable.first()?;
            Wording::new(format!("the linker will not find {versioned}"))
                .evidence([format!("it looks for {wanted}, which NVIDIA's wheels leave out")])
        }
        _ => return None,
    })
}

fn of_compiler(toolchain: &Toolchain, obstacle: &Obstacle) -> Option<Wording> {
    let fact = |role: &Role| -> &Fact<Compiler> {
        if *role == Role::Host { &toolchain.host } else { &toolchain.cxx }
    };
    let command = |role| fact(role).value().map_or("", |it| &it.command);
    Some(match obstacle {
        Obstacle::NoCompiler(role) => Wording::new(match role {
            Role::Host => "nvcc has no compiler for the CPU's code",
            Role::Cxx => "there is no C++ compiler",
        })
        .evidence(looked_in(fact(role))),
        Obstacle::BrokenCompiler(role, output) => {
            Wording::new(format!("{} cannot compile C++", command(role)))
                .evidence([format!("it says: {output}")])
        }
        Obstacle::CompilerOutsideLimit { found, limit, .. } => {
            let (name, family) = (compiler_name(*found), found.family);
            let in_header =
                |bound| format!("the toolkit's crt/host_config.h accepts {family} {bound}");
            let (message, why) = match limit {
                Limit::NewestOfKit(kit, newest) => (
                    format!("{name} is too new for nvcc {kit}"),
                    in_header(format!("up to {newest}")),
                ),
                Limit::OldestOfKit(kit, oldest) => (
                    format!("{name} is too old for nvcc {kit}"),
                    in_header(format!("from {oldest}")),
                ),
                Limit::NewestOfTorch(kit, newest) => (
                    format!("torch refuses {name} with CUDA {kit}"),
                    format!("the table in its cpp_extension.py accepts versions up to {newest}"),
                ),
                Limit::OldestForStandard(standard, oldest) => (
                    format!("{name} is too old for C++{standard}"),
                    format!("that needs gcc {oldest} or newer"),
                ),
            };
            Wording::new(message).evidence([why])
        }
        Obstacle::GlibcClash { kit, glibc, clash } => Wording::new(format!(
            "the headers of CUDA {kit} clash with those of glibc {}",
            short_version(*glibc)
        ))
        .evidence([format!(
            "both declare {}, in ways that agree only from CUDA {}",
            clash.function, clash.cured_in
        )]),
        Obstacle::NewerLibstdcxx { gcc, needs, provided } => Wording::new(format!(
            "code from gcc {gcc} may not load with the libstdc++ that torch loads"
        ))
        .evidence([format!("it may need GLIBCXX_{needs}, and that library has up to {provided}")]),
        _ => return None,
    })
}

fn of_targets(job: Job, obstacle: &Obstacle) -> Option<Wording> {
    let how = job.how()?;
    let variable = how.variable.as_deref().unwrap_or_default();
    let setting =
        format!("{variable} is \"{}\"", job.variable(how.variable.as_ref()).unwrap_or_default());
    Some(match obstacle {
        Obstacle::NoTargets => {
            Wording::new(format!("no GPU is visible, and {variable} is not set"))
                .evidence(["torch builds for the visible GPUs, and fails when there is none"])
        }
        Obstacle::NoTargetFor { gpus, by_torch: true } => {
            Wording::new(format!("this torch cannot build for {}", words(job).gpus(gpus)))
                .evidence(["its cpp_extension.py lists no architecture that fits"])
        }
        Obstacle::NoTargetFor { gpus, .. } => {
            Wording::new(format!("{} has no kernels for {}", subject(job), words(job).gpus(gpus)))
                .evidence([format!("it builds only for {}", list(&how.targets))])
        }
        Obstacle::UnknownTarget { entry, by_torch } => {
            let who = if *by_torch { "torch" } else { "this nvcc" };
            let what =
                if entry.is_empty() { "an empty entry".to_owned() } else { format!("\"{entry}\"") };
            Wording::new(format!("{variable} has {what}, which {who} does not know"))
                .evidence([setting])
        }
        Obstacle::TargetsMiss { gpus, fit } => {
            let why = matches!(fit, Fit::PtxTooNew { .. })
                .then(|| format!("this nvcc's PTX is too new for {}", words(job).driver()));
            Wording::new(format!(
                "{variable} gives no code that loads on {}",
                words(job).gpus(gpus)
            ))
            .evidence([setting])
            .evidence(why)
        }
        _ => return None,
    })
}

fn of_job(job: Job, obstacle: &Obstacle) -> Wording {
    let (subject, row) = (subject(job), job.row());
    let torch = job.torch().map_or("", |it| it.full_version());
    match obstacle {
        Obstacle::NoTorch => Wording::new("torch is not installed"),
        Obstacle::CpuOnlyTorch => Wording::new(format!("torch {torch} is a CPU-only build")),
        Obstacle::OtherTorch => {
            Wording::new(format!("this release needs torch{}, and this is {torch}", row.torch))
        }
        Obstacle::OldStandard { passes, needs } => Wording::new(format!(
            "its sources compile as C++{passes}, but torch {torch} needs C++{needs}"
        ))
        .evidence([format!("its setup.py passes -std=c++{passes}, and no variable changes that")]),
        Obstacle::NoPythonHeaders => {
            Wording::new("Python.h is missing").evidence(looked_in(&job.site.python_headers))
        }
        Obstacle::TrialFailed { stage, error } => {
            Wording::new(stage_failure(*stage)).evidence([error])
        }
        Obstacle::ManagedPython(_) => Wording::new("pip will refuse to install into this Python")
            .evidence(["the system marks it as externally managed"]),
        Obstacle::NoNinja => {
            Wording::new("ninja is missing, so torch would compile one file at a time")
        }
        Obstacle::TooManyJobs(jobs) => {
            let (free, each) = (job.site.memory.unwrap_or_default() >> 30, row.gigabytes_per_job);
            let what = if *jobs == 1 { "even one job".to_owned() } else { format!("{jobs} jobs") };
            Wording::new(format!("{what} may run out of memory"))
                .evidence([format!("each takes about {each} GB, and {free} GB are free")])
        }
        Obstacle::PackageNotKnown => {
            let rows = source_builds::of_package(job.request.name.as_deref().unwrap_or_default());
            let known: Vec<_> = rows.map(|it| it.versions.as_str()).collect();
            Wording::new(format!("we do not know the variables and limits of {subject}")).evidence(
                (!known.is_empty())
                    .then(|| format!("we know its releases {}", known.join(" and "))),
            )
        }
        Obstacle::VendorNotKnown => Wording::new(format!(
            "we do not know how {subject} builds for {}",
            job.vendor().platform()
        )),
        Obstacle::TorchBuildNotKnown => {
            Wording::new(format!("torch {torch} is not known to be for CUDA or ROCm"))
        }
        Obstacle::NoGpuToLoadOn => Wording::new("no GPU is known, so loading was not checked"),
        Obstacle::DriverOffersNoGpu => {
            Wording::new("the driver offers no GPU, so loading was not checked")
        }
        Obstacle::NotLinux => Wording::new("a trial build is made only on Linux"),
        Obstacle::NoAnswer(why) => Wording::new(why),
        other => unreachable!("{other:?} is worded with the toolkit, the compilers or the targets"),
    }
}
