//! One line for each thing that the build would use, and why that one.

use super::{
    judged::Judged,
    names::{compiler_name, kit_program, stage_failure},
};
use crate::assess::toolchain::{Job, Obstacle, Role};
use crate::model::{
    Fact, LaunchOutcome, LayerStatus, Severity, Vendor, Verdict,
    build_report::Check,
    toolchain::{Compiler, StageResult},
};
use crate::present::words::list;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Torch,
    Kit,
    Compiler(Role),
    PythonHeaders,
    Targets,
    Jobs,
}

pub fn of(job: Job, judged: &Judged, torch_verdict: Verdict) -> Vec<Check> {
    let toolchain = &judged.toolchain;
    let check = |part, name: &str, detail: Option<String>| {
        let obstacles = judged.prediction.obstacles.iter().filter(|it| part_of(it) == Some(part));
        let status = match (obstacles.map(Obstacle::severity).min(), torch_verdict, &detail) {
            (Some(Severity::Error), ..) => LayerStatus::Error,
            (_, Verdict::Fails, _) if part == Part::Torch => LayerStatus::Error,
            (_, Verdict::Unknown, _) if part == Part::Torch => LayerStatus::Unknown,
            (Some(Severity::Warning), ..) => LayerStatus::Warning,
            (.., None) => LayerStatus::Unknown,
            _ => LayerStatus::Ok,
        };
        Check {
            name: name.to_owned(),
            status,
            detail: detail.unwrap_or_else(|| "not known".to_owned()),
        }
    };
    let mut checks =
        Vec::from_iter(job.row().uses_torch.then(|| check(Part::Torch, "torch", Some(torch(job)))));
    if !job.needs_toolchain() {
        return checks;
    }
    let kit = describe(&toolchain.kit, |kit| {
        let version = kit.version.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
        format!("{}{version}, {}", kit_program(job), kit.compiler)
    });
    checks.push(check(Part::Kit, "toolkit", kit));
    let compiler = |it: &Compiler| match it.identity {
        Ok(identity) => format!("{}, {}", compiler_name(identity), it.command),
        Err(_) => it.command.clone(),
    };
    if job.vendor() == Vendor::Nvidia {
        checks.push(check(
            Part::Compiler(Role::Host),
            "nvcc's compiler",
            describe(&toolchain.host, compiler),
        ));
    }
    checks.push(check(
        Part::Compiler(Role::Cxx),
        "C++ compiler",
        describe(&toolchain.cxx, compiler),
    ));
    if job.row().uses_torch {
        let headers = &job.site.python_headers;
        let detail =
            headers.value().cloned().or_else(|| headers.is_absent().then(|| "none".to_owned()));
        checks.push(check(Part::PythonHeaders, "Python.h", detail));
    }
    checks.push(check(Part::Targets, "targets", targets(job, judged)));
    if job.row().jobs_variable.is_some() {
        checks.push(check(Part::Jobs, "jobs", Some(jobs(job))));
    }
    checks.push(trial(judged));
    checks
}

fn part_of(obstacle: &Obstacle) -> Option<Part> {
    Some(match obstacle {
        Obstacle::NoTorch
        | Obstacle::CpuOnlyTorch
        | Obstacle::OtherTorch
        | Obstacle::OldStandard { .. } => Part::Torch,
        Obstacle::NoKit
        | Obstacle::BrokenKit(_)
        | Obstacle::KitForOtherTorch { .. }
        | Obstacle::KitTooOldForPackage { .. }
        | Obstacle::KitLacksGpu { .. }
        | Obstacle::KitTooNewForDriver { .. }
        | Obstacle::MissingHeaders { .. }
        | Obstacle::OtherHip { .. }
        | Obstacle::Unlinkable => Part::Kit,
        Obstacle::NoCompiler(role)
        | Obstacle::BrokenCompiler(role, _)
        | Obstacle::CompilerOutsideLimit { role, .. } => Part::Compiler(*role),
        Obstacle::GlibcClash { .. } => Part::Compiler(Role::Host),
        Obstacle::NewerLibstdcxx { .. } => Part::Compiler(Role::Cxx),
        Obstacle::NoPythonHeaders => Part::PythonHeaders,
        Obstacle::NoTargets
        | Obstacle::NoTargetFor { .. }
        | Obstacle::UnknownTarget { .. }
        | Obstacle::TargetsMiss { .. } => Part::Targets,
        Obstacle::TooManyJobs(_) | Obstacle::NoNinja => Part::Jobs,
        _ => return None,
    })
}

fn describe<T>(fact: &Fact<T>, words: impl Fn(&T) -> String) -> Option<String> {
    match fact {
        Fact::Known { value, source } if source == "default" => {
            Some(format!("{} (the default)", words(value)))
        }
        Fact::Known { value, source } => Some(format!("{} (from {source})", words(value))),
        Fact::Absent { .. } => Some("none".to_owned()),
        Fact::Unknown { .. } => None,
    }
}

fn torch(job: Job) -> String {
    let Some(torch) = job.torch() else { return "not installed".to_owned() };
    let platform = job.toolkit_of_torch().map(|it| format!("{} {it}", job.vendor().platform()));
    let standard = job.builder().and_then(|it| it.standard).map(|it| format!("C++{it}"));
    let abi = job.builder().and_then(|it| it.cxx11_abi);
    let abi = abi.map(|is_new| if is_new { "the C++11 ABI" } else { "the old C++ ABI" }.to_owned());
    let parts = [Some(torch.full_version().to_owned()), platform, standard, abi];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn targets(job: Job, judged: &Judged) -> Option<String> {
    let name = job.how().filter(|it| it.after.is_none()).and_then(|it| it.variable.as_ref());
    if let Some((name, value)) = name.zip(job.variable(name)) {
        return Some(format!("{value} (from {name})"));
    }
    let images = &judged.prediction.targets.images;
    match images[..] {
        [] => (!job.gpus().is_empty()).then(|| "none that fits the GPUs".to_owned()),
        _ => Some(format!("{} (for the GPUs)", list(images.iter().map(|it| &it.target)))),
    }
}

fn jobs(job: Job) -> String {
    let jobs = job.jobs_asked_for().unwrap_or(job.most_jobs().max(1));
    let memory =
        job.site.memory.map(|it| format!(", with {} GB free", it >> 30)).unwrap_or_default();
    let ninja = if job.missing_packages().contains(&"ninja") { "; no ninja" } else { "" };
    format!("{jobs} of about {} GB{memory}{ninja}", job.row().gigabytes_per_job)
}

fn trial(judged: &Judged) -> Check {
    let failed = judged.trial.iter().find(|(_, it)| matches!(it, StageResult::Failed(_)));
    let (status, detail) = match (judged.outcome(), failed) {
        (_, Some((stage, _))) => {
            let is_error = judged.prediction.verdict() == Verdict::Fails;
            (
                if is_error { LayerStatus::Error } else { LayerStatus::Warning },
                stage_failure(*stage),
            )
        }
        (LaunchOutcome::Ran, _) => (LayerStatus::Ok, "a tiny kernel compiled and linked"),
        _ if judged.trial.is_empty() => (LayerStatus::None, "not made"),
        _ => (LayerStatus::Unknown, "did not finish"),
    };
    Check { name: "trial build".to_owned(), status, detail: detail.to_owned() }
}
