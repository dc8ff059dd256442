//! Puts the result of `can-build` into words.
//!
//! `obstacles` words each finding and `fixes` its fix, `checks` says what the build would use, and
//! `recipe` writes the commands.

mod checks;
mod fixes;
mod judged;
mod names;
mod obstacles;
mod recipe;

use super::words::{list, model_and_arch};
use crate::assess::toolchain::{Job, Obstacle, Scope};
use crate::model::{
    Code, Finding, LayerStatus, Report, Severity, Verdict,
    build_report::{Build, BuildReport},
    group_alike,
    toolchain::StageResult,
};
pub use judged::Judged;
use names::subject;
use recipe::Recipe;

/// `better` is a toolchain that cures the faults of `current`. `base` is the report on torch alone.
pub fn report(job: Job, current: &Judged, better: Option<&Judged>, base: Report) -> BuildReport {
    let mut report = without_other_matters(job, base);
    let torch_fails =
        report.findings.iter().any(|it| it.severity == Severity::Error && it.package.is_some());
    let advised = better.unwrap_or(current);
    let is_blocked =
        [Scope::Choice, Scope::Toolchain].into_iter().any(|it| advised.prediction.has_error_in(it));
    let can_be_advised =
        !torch_fails && !is_blocked && (!job.row().compiles || advised.toolchain.kit.is_known());
    let recipe = can_be_advised.then(|| Recipe::of(job, advised));

    let of_torch = std::mem::take(&mut report.findings);
    let is_repeat = |obstacle: &Obstacle| {
        obstacle.scope() == Scope::Choice && of_torch.iter().any(|it| it.code == obstacle.code())
    };
    let own = current.prediction.obstacles.iter().filter(|it| !is_repeat(it));
    let own = own.map(|it| finding(job, current, better, it));
    report.findings = of_torch.iter().cloned().chain(own).collect();
    report.findings.sort_by_key(|it| it.severity);
    for layer in &mut report.layers {
        match report.findings.iter().find(|it| it.layer == layer.layer).map(|it| it.severity) {
            Some(Severity::Error) => layer.status = LayerStatus::Error,
            Some(Severity::Warning) => layer.status = LayerStatus::Warning,
            _ if layer.status == LayerStatus::Error => layer.status = LayerStatus::Unknown,
            _ => {}
        }
    }
    let checks = checks::of(job, current, report.verdict);
    let verdict = report.verdict.max(current.prediction.verdict());
    report.summary = summary(job, verdict, &report);
    (report.verdict, report.ok) = (verdict, verdict == Verdict::Runs);

    let Recipe { variables, targets, steps, command } = recipe.unwrap_or_default();
    let wheel = recipe::wheel(job, !torch_fails && !has_no_kernels(current));
    let build = Build {
        package: job.request.name.clone(),
        version: job.request.version.clone(),
        checks,
        trial: current.outcome(),
        cxx11_abi: job.builder().and_then(|it| it.cxx11_abi),
        cxx_standard: job.builder().and_then(|it| it.standard).or(job.standard()),
        notes: recipe::notes(job, advised, can_be_advised).into_iter().chain(wheel.note).collect(),
        variables,
        targets,
        steps,
        command,
        prebuilt_wheel: wheel.name.clone().filter(|_| wheel.command.is_some()),
        prebuilt_command: wheel.command,
        wheel_name: wheel.name,
    };
    BuildReport { report, build }
}

fn has_no_kernels(judged: &Judged) -> bool {
    judged.prediction.obstacles.iter().any(|it| matches!(it, Obstacle::NoTargetFor { .. }))
}

/// Keeps only what bears on loading the extension: torch's faults on the GPUs that it is built for.
fn without_other_matters(job: Job, mut report: Report) -> Report {
    let is_relevant = job.torch().is_some() && job.snapshot.machine.gpus().next().is_some();
    let is_of_torch = |it: &Finding| it.package.as_deref().is_none_or(|name| name == "torch");
    report.findings.retain(|it| is_relevant && it.severity != Severity::Info && is_of_torch(it));
    if !is_relevant {
        (report.verdict, report.packages) = (Verdict::Runs, Vec::new());
    }
    report
}

fn finding(job: Job, current: &Judged, better: Option<&Judged>, obstacle: &Obstacle) -> Finding {
    let wording = obstacles::wording(job, &current.toolchain, obstacle);
    let failure = obstacle.stages().iter().find_map(|stage| match current.trial.get(stage)? {
        StageResult::Failed(error) => Some(format!("a trial build failed: {error}")),
        _ => None,
    });
    let gpu = match obstacle {
        Obstacle::NoTargetFor { gpus, .. }
        | Obstacle::KitLacksGpu { gpus, .. }
        | Obstacle::TargetsMiss { gpus, .. } => gpus.first(),
        _ => None,
    };
    Finding {
        code: obstacle.code(),
        severity: obstacle.severity(),
        layer: obstacle.code().layer(),
        package: job.request.name.clone(),
        vendor: gpu.map(|it| it.vendor),
        device: gpu.map(|it| it.index),
        message: wording.message,
        evidence: wording.evidence.into_iter().chain(failure).collect(),
        fixes: fixes::of(job, current, better, obstacle),
    }
}

/// `report` has every finding, but still the verdict and summary of torch alone.
fn summary(job: Job, verdict: Verdict, report: &Report) -> String {
    let subject = subject(job);
    let with_torch =
        job.torch().map(|it| format!(" for torch {}", it.full_version())).unwrap_or_default();
    let is_cause = |it: &&Finding| it.severity == Severity::Error || it.code == Code::NotJudged;
    let cause = report.findings.iter().find(is_cause);
    let gpus = list(group_alike(job.gpus()).iter().map(|it| model_and_arch(it[0])));
    let sentence = match (verdict, cause) {
        (Verdict::Runs, _) if !job.row().compiles => format!("{subject} has nothing to compile."),
        (Verdict::Runs, _) => {
            format!("{subject} builds{with_torch} with the variables below, and loads on {gpus}.")
        }
        (Verdict::Fails, Some(cause)) => {
            let is_of_loading = report.verdict == Verdict::Fails
                || matches!(cause.code, Code::NoKernelImage | Code::PtxTooNew | Code::DriverTooOld);
            let outcome = if is_of_loading { "would not load" } else { "will not build" };
            format!("{subject} {outcome}, because {}.", cause.message)
        }
        (_, Some(cause)) => {
            format!("nothing that we checked stops the build, but {}.", cause.message)
        }
        (_, None) => return report.summary.clone(),
    };
    // A package's name keeps its case.
    match job.request.name {
        Some(_) if sentence.starts_with(&subject) => sentence,
        _ => sentence[..1].to_uppercase() + &sentence[1..],
    }
}
