//! A package's row of the report: its verdict on each GPU in a few words, and its notes.

use super::{
    doubts,
    findings::build::{kernel_files, nothing_fits},
    words::{self, Words},
};
use crate::assess::{
    Assessment, Cell, Fault, JudgedPackage, Note, Outcome, Problem, RunsBy,
    faults::{BuildFault, EnvironmentFault, KernelGap},
};
use crate::model::{Device, DeviceVerdict, PackageReport, Verdict};

pub fn describe(words: Words, assessment: &Assessment, judged: &JudgedPackage) -> PackageReport {
    let package = judged.package;
    let cell = |cell: &Cell| {
        let outcome = assessment.outcome(judged, cell);
        let (gpu, verdict) = (cell.gpu, outcome.verdict());
        // A text that only names a package says nothing of it on a GPU, unless it fails there.
        (verdict == Verdict::Fails || !judged.is_only_named()).then(|| DeviceVerdict {
            vendor: gpu.vendor,
            device: gpu.index,
            verdict,
            confirmed: assessment.is_confirmed(judged, cell),
            detail: detail(outcome, gpu),
        })
    };
    PackageReport {
        name: package.name.clone(),
        version: package.version.clone(),
        build: package.full_version().to_owned(),
        cuda: judged.cuda.map(|cuda| words::cuda_of(judged.cuda_holder, cuda)),
        hip: package.hip.value().map(ToString::to_string),
        verdict: assessment.verdict_of(judged),
        devices: judged
            .cells
            .iter()
            .filter_map(cell)
            .chain(unused_gpus(assessment, judged))
            .collect(),
        notes: judged.notes.iter().map(|it| note(words, it)).collect(),
    }
}

/// The GPUs that a package fails on because it is built for the CPU, or for the other vendor.
fn unused_gpus(assessment: &Assessment, judged: &JudgedPackage) -> Vec<DeviceVerdict> {
    let of = |problem: &Problem| match problem.fault {
        Fault::Build(_, BuildFault::CpuOnly { usable, .. }) => {
            Some((usable, "CPU-only build".to_owned()))
        }
        Fault::Build(_, BuildFault::WrongVendor { ref build, present }) => {
            Some((present, format!("built for {}", build.vendor.platform())))
        }
        _ => None,
    };
    let mut own = assessment.errors().filter(|it| it.concerns(judged) && judged.cells.is_empty());
    let Some((vendor, detail)) = own.find_map(of) else { return Vec::new() };
    let fails = |gpu: &Device| DeviceVerdict {
        vendor,
        device: gpu.index,
        verdict: Verdict::Fails,
        confirmed: false,
        detail: detail.clone(),
    };
    assessment.case.gpus(vendor).iter().map(fails).collect()
}

/// The few words that follow the verdict in a cell.
pub fn detail(outcome: Outcome, gpu: &Device) -> String {
    match outcome {
        Outcome::Runs(RunsBy::MachineCode(target)) => format!("{target} code"),
        Outcome::Runs(RunsBy::Jit) => "by PTX JIT".to_owned(),
        Outcome::Runs(RunsBy::SomeKernels) => "only in part".to_owned(),
        Outcome::Runs(RunsBy::WithoutExtension) => "without its extension".to_owned(),
        Outcome::Runs(RunsBy::NoKernels) => "has no kernels".to_owned(),
        Outcome::Ran => "right result".to_owned(),
        Outcome::Stopped(problem) => why_stopped(problem, gpu),
        Outcome::TorchDoesNotLoad => "torch does not load".to_owned(),
        Outcome::NeedsTorch(_) => "needs torch".to_owned(),
        Outcome::Doubted(doubt) => doubts::in_a_cell(&doubt.reason),
        Outcome::NotJudged => "not judged".to_owned(),
    }
}

pub fn why_stopped(problem: &Problem, gpu: &Device) -> String {
    match problem.fault {
        Fault::Build(_, BuildFault::Kernels { gap: KernelGap::NoCode(_), .. }) => {
            format!("not built for {}", gpu.arch)
        }
        Fault::Build(_, BuildFault::Kernels { gap: KernelGap::PtxTooNew(_), .. }) => {
            "PTX too new".to_owned()
        }
        Fault::Build(_, BuildFault::MathLibrary { title, .. }) => format!("no {title} code"),
        Fault::Build(_, BuildFault::RocblasKernels(_)) => "no rocBLAS code".to_owned(),
        Fault::Environment(EnvironmentFault::RivalBuilds { .. }) => "overwritten".to_owned(),
        _ => words::code_in_words(problem.code()),
    }
}

pub fn note(words: Words, note: &Note) -> String {
    match note {
        Note::OtherAccelerator(accelerator) => {
            format!("built for {accelerator}, which is not judged")
        }
        Note::InstallationNotRecorded => {
            "an older gpucompat saved this snapshot, so its files, glibc and compilers were not checked".to_owned()
        }
        Note::NoGpuCode => "holds no compiled GPU code".to_owned(),
        Note::OptionalLibraryUnfit { library, gpus } => {
            format!(
                "{} has no code for {}; it is taken to be optional",
                library.path,
                words.gpus(gpus)
            )
        }
        Note::MinorMathLibraryUnfit { library, gpu } => {
            format!("{}; few programs call it", nothing_fits(library, gpu))
        }
        Note::Unused(packages) => format!(
            "preinstalled beside it, and judged only if imported or named with --package: {}",
            words::list(packages.iter().map(|package| &package.name))
        ),
        Note::ImportsNotRead => {
            "the snapshot does not say which libraries it imports, so only its \
             main library is judged; take a new snapshot"
                .to_owned()
        }
        Note::EmbeddedCodeNotRead(library) => format!(
            "the snapshot lacks the kernels in the data of {}, so they are not judged; take a new \
             snapshot",
            library.file_name()
        ),
        Note::MathLibraryNotRead(copy) => {
            format!("the code of {} was not read, so it is not judged", copy.path)
        }
        Note::HipblasltUnfit { images, gpu } => {
            format!(
                "{}; on {}, rocBLAS is used in its place",
                kernel_files("hipblaslt", images),
                gpu.arch
            )
        }
        Note::HasEveryFeature { gpus, features } => {
            format!(
                "{} can use {}",
                words.gpus(gpus),
                words::list(features.iter().map(|it| &it.title))
            )
        }
    }
}
