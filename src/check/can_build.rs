//! `can-build`: judges the compilers in use, tries them, and looks for better ones if they fail.

use super::machine::diagnose;
use crate::assess::toolchain::{self as rules, Job, Obstacle, Prediction, Request, Scope};
use crate::collect::{
    host::Variables,
    packages::Environment,
    toolchain::{Finder, Runner, Trial},
};
use crate::model::{
    Device, Fact, Os, Snapshot, Vendor,
    build_report::BuildReport,
    group_alike,
    toolchain::{Site, Toolchain, TrialBuild},
};
use crate::plan::toolchain::{candidates, variables};
use crate::present::toolchain::{self as present, Judged};
use crate::tables::source_builds::VendorBuild;

/// Each trial takes seconds, so only this many other toolchains are tried.
const MOST_TRIALS: usize = 3;

pub fn can_build(
    snapshot: &Snapshot,
    environment: &Environment,
    request: &Request,
    runner: Runner,
) -> BuildReport {
    let (variables, no_build) = (Variables::of_this_process(), VendorBuild::default());
    let job = Job { snapshot, request, site: &Site::default() };
    let (vendor, how, torch) = (job.vendor(), job.how().unwrap_or(&no_build), job.torch());
    let row = request.row;
    let finder = Finder { environment, variables: &variables, runner, vendor, row, how, torch };
    let site = finder.site();
    let job = Job { site: &site, ..job };

    let in_use = if job.needs_toolchain() { finder.toolchain() } else { Toolchain::default() };
    let current = judge(job, finder, in_use);
    let better =
        current.prediction.has_error_in(Scope::Toolchain).then(|| search(job, finder, &current));
    // What loads the extension is torch, so its findings are the extension's too.
    let of_torch = diagnose(snapshot, &["torch".to_owned()]);
    present::report(job, &current, better.flatten().as_ref(), of_torch)
}

/// Applies the rules, and then the trial build if the toolchain is all there.
fn judge<'a>(job: Job<'a>, finder: Finder, toolchain: Toolchain) -> Judged<'a> {
    let mut prediction = rules::predict(job, &toolchain);
    let trial = try_out(job, finder, &toolchain, &prediction).unwrap_or_default();
    rules::weigh(&mut prediction, &trial);
    Judged { toolchain, prediction, trial }
}

fn try_out(
    job: Job,
    finder: Finder,
    toolchain: &Toolchain,
    prediction: &Prediction,
) -> Option<TrialBuild> {
    let (kit, cxx) = (toolchain.kit.value()?, toolchain.cxx.value()?);
    let can_run = kit.is_installed && cxx.is_installed && job.snapshot.machine.host.os == Os::Linux;
    let trial = Trial {
        finder,
        site: job.site,
        kit,
        cxx,
        standard: job.standard(),
        images: &prediction.targets.images,
        variables: &variables(job, toolchain, &prediction.targets),
    };
    can_run.then(|| trial.run())
}

/// The best other toolchain. One on this machine has to pass the trial.
fn search<'a>(job: Job<'a>, finder: Finder, current: &Judged) -> Option<Judged<'a>> {
    let is_unexplained = |it: &Obstacle| matches!(it, Obstacle::TrialFailed { .. });
    let mut has_failed = current.prediction.obstacles.iter().any(is_unexplained);
    let mut trials = 0;
    for toolchain in candidates(job, &current.toolchain, finder.all_kits(), finder.all_compilers())
    {
        let is_there = [
            toolchain.kit.value()?.is_installed,
            toolchain.cxx.value().is_none_or(|it| it.is_installed),
        ];
        // After a failure that no rule explains, either half may be at fault.
        match is_there {
            [true, true] if trials == MOST_TRIALS => continue,
            [true, true] => trials += 1,
            [false, false] => {}
            _ if has_failed => continue,
            _ => {}
        }
        let judged = judge(job, finder, toolchain);
        if !judged.prediction.has_error_in(Scope::Toolchain) {
            return Some(judged);
        }
        has_failed = true;
    }
    None
}

/// Gives `snapshot` one GPU of each model that the nodes have, and the oldest of their drivers.
pub fn aim_at(snapshot: &mut Snapshot, nodes: &[Snapshot]) {
    let machines = || nodes.iter().map(|node| &node.machine);
    let working =
        |vendor| machines().filter(move |it| !it.stack(vendor).devices.items().is_empty());
    let machine = &mut snapshot.machine;
    let oldest = working(Vendor::Nvidia).min_by_key(|it| it.nvidia.api.value());
    machine.nvidia = oldest.or(machines().next()).map(|it| it.nvidia.clone()).unwrap_or_default();
    machine.amd =
        working(Vendor::Amd).chain(machines()).next().map(|it| it.amd.clone()).unwrap_or_default();
    for vendor in Vendor::ALL.into_iter().filter(|it| working(*it).next().is_some()) {
        let models = group_alike(machines().flat_map(|it| it.gpus_of(vendor)));
        let numbered = (0..).zip(models).map(|(index, it)| Device { index, ..it[0].clone() });
        machine.stack_mut(vendor).devices = Fact::known(numbered.collect(), "the snapshots");
    }
    machine.host.pci = Fact::default();
    (snapshot.assumed.gpus, snapshot.assumed.driver) = (true, true);
}
