//! The pieces of a report that every format shows alike.

use crate::model::{
    Device, Finding, Fix, LaunchOutcome, LayerStatus, PackageReport, Report, TestLaunch, Verdict,
    group_alike, trial::Trial,
};

pub fn verdict_word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Runs => "runs",
        Verdict::Unknown => "unknown",
        Verdict::Fails => "fails",
    }
}

/// A mark that reads without colour.
pub fn status_mark(status: LayerStatus) -> &'static str {
    match status {
        LayerStatus::Ok => "ok",
        LayerStatus::Warning => "warn",
        LayerStatus::Error => "FAIL",
        LayerStatus::Unknown => "?",
        LayerStatus::None => "-",
    }
}

/// Each of the three CUDA versions with its name and meaning; none where CUDA plays no part.
/// torch's is left out where there is no torch.
pub fn cuda_versions(report: &Report) -> Vec<(String, &'static str, &'static str)> {
    let versions = report.cuda_versions;
    let rows = [
        (
            versions.driver.map(|api| api.to_string()),
            "nvidia-smi",
            "the newest that the driver supports",
        ),
        (
            versions.nvcc.map(|cuda| cuda.to_string()),
            "nvcc",
            "the toolkit that compiles new GPU code",
        ),
        (
            versions.torch.map(|cuda| cuda.to_string()),
            "torch.version.cuda",
            "what torch was built with",
        ),
    ];
    if rows.iter().all(|(version, ..)| version.is_none()) {
        return Vec::new();
    }
    let has_torch = report.packages.iter().any(|package| package.name == "torch");
    let shown = if has_torch || versions.torch.is_some() { rows.len() } else { rows.len() - 1 };
    rows.into_iter()
        .take(shown)
        .map(|(version, name, meaning)| (version.unwrap_or_else(|| "-".to_owned()), name, meaning))
        .collect()
}

/// Packages against GPUs, with one column for each model.
pub struct Matrix<'a> {
    /// The corner of the table, which says where its verdicts come from.
    pub title: &'static str,
    pub columns: Vec<String>,
    pub rows: Vec<(&'a PackageReport, Vec<Cell>)>,
}

/// `None` where the package is not for that GPU's vendor.
pub type Cell = Option<(Verdict, String)>;

impl<'a> Matrix<'a> {
    pub fn of(report: &'a Report) -> Self {
        let has_trials = !report.trials.is_empty();
        let cell = |package: &PackageReport, gpu: &Device| {
            let found = package
                .devices
                .iter()
                .find(|cell| (cell.vendor, cell.device) == (gpu.vendor, gpu.index))?;
            let basis = match (has_trials, found.confirmed) {
                (false, _) => "",
                (true, true) => " (confirmed)",
                (true, false) => " (predicted)",
            };
            let text = format!("{}{basis}: {}", verdict_word(found.verdict), found.detail);
            Some((found.verdict, text))
        };
        let mut groups = group_alike(report.devices.iter().map(|listed| &listed.device));
        groups.retain(|alike| {
            report.packages.iter().any(|package| cell(package, alike[0]).is_some())
        });
        let title = |alike: &Vec<&Device>| match alike.len() {
            1 => format!("GPU {}: {}", alike[0].index, alike[0].short_name()),
            count => format!("{count} x {}", alike[0].short_name()),
        };
        let judged = report.packages.iter().filter(|package| !package.devices.is_empty());
        Self {
            title: if has_trials { "package" } else { "predicted" },
            columns: groups.iter().map(title).collect(),
            rows: judged
                .map(|package| {
                    (package, groups.iter().map(|alike| cell(package, alike[0])).collect())
                })
                .collect(),
        }
    }
}

/// A finding's fixes, less those that an earlier finding has already shown.
pub fn new_fixes<'a>(finding: &'a Finding, earlier: &[Finding]) -> Vec<&'a Fix> {
    finding
        .fixes
        .iter()
        .filter(|fix| earlier.iter().all(|other| !other.fixes.contains(fix)))
        .collect()
}

/// One sentence for each launch of the test kernel, and for each trial that no finding shows.
pub fn runs(report: &Report, verbose: bool) -> Vec<String> {
    let is_in_a_cell = |trial: &Trial| {
        let of_package = report.packages.iter().filter(|package| package.name == trial.package);
        of_package.flat_map(|package| &package.devices).any(|cell| {
            cell.confirmed && (Some(cell.vendor), Some(cell.device)) == (trial.vendor, trial.device)
        })
    };
    let is_shown =
        |trial: &&Trial| verbose || trial.outcome != LaunchOutcome::Failed && !is_in_a_cell(trial);
    let trials = report.trials.iter().filter(is_shown).map(describe_trial);
    report.launches.iter().map(describe_launch).chain(trials).collect()
}

fn describe_trial(trial: &Trial) -> String {
    let outcome = match trial.outcome {
        LaunchOutcome::Ran => "ran",
        LaunchOutcome::Failed => "failed",
        LaunchOutcome::Untested => "was not tested",
    };
    let place = trial.gpu().map(|gpu| format!(" on {} GPU {}", gpu.vendor, gpu.index));
    format!("{} {outcome}{}: {}", trial.package, place.unwrap_or_default(), trial.detail)
}

fn describe_launch(launch: &TestLaunch) -> String {
    let outcome = match launch.outcome {
        LaunchOutcome::Ran => "ran, with the right result,",
        LaunchOutcome::Failed => "failed",
        LaunchOutcome::Untested => "gave no result",
    };
    format!("A test kernel {outcome} on {} GPU {}: {}", launch.vendor, launch.device, launch.detail)
}
