//! `diff`: the GPUs and drivers that one set of software runs on and another does not.

use std::collections::BTreeSet;

use super::machine::with_assessment;
use crate::assess::{Assessment, Fault, faults::Unjudged};
use crate::collect::what_if::WhatIf;
use crate::fit::package::{builds, is_supporting};
use crate::model::{
    Arch, DriverApi, GfxTarget, Package, Platform, SCHEMA, Snapshot, Software, Verdict,
    diff::{Diff, Drivers, NewerDriver},
    prospect::Change,
};
use crate::present;
use crate::tables::{amd_gpus, cuda_releases, frameworks, nvidia_gpus};

/// A GPU, and its driver if the question fixes that.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    arch: Arch,
    driver: Option<DriverApi>,
}

/// How software fares in one place.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Outcome {
    /// With the oldest branch of NVIDIA's driver that it runs on, if that was looked for.
    Runs(Option<u32>),
    /// With the cause, unless no package is built for the GPU's vendor.
    Fails(Option<String>),
    Unknown,
}

/// One side of the comparison, on a machine whose GPU and driver are changed in turn.
struct Side(Snapshot);

/// Compares on the GPUs of `machines`, or on every architecture for one that names none.
pub fn diff(old: Software, new: Software, machines: &[Snapshot], platform: &Platform) -> Diff {
    let mut sides = [old, new].map(|software| {
        let mut snapshot = Snapshot { software, ..Snapshot::default() };
        (snapshot.machine.host.os, snapshot.machine.host.cpu) = (platform.os, platform.cpu.clone());
        Side(snapshot)
    });
    let changes = changes(&sides);
    let (not_judged, hides_a_change) = set_aside_unread(&mut sides);
    let [old, new] = &mut sides;
    let lost = new.left_on_cpu(old).map(|name| present::diff::no_gpu_build(&name));
    let mut diff = Diff {
        schema: SCHEMA,
        verdict: if hides_a_change { Verdict::Unknown } else { Verdict::Runs },
        summary: String::new(),
        dropped: Vec::new(),
        added: Vec::new(),
        oldest_driver: Drivers { old: None, new: None },
        newer_drivers: Vec::new(),
        changes,
        causes: Vec::new(),
        not_judged,
    };
    let mut kept = 0;
    for place in places(machines, platform) {
        let mut outcomes = (old.outcome(&place), new.outcome(&place));
        if lost.is_some() {
            outcomes.1 = Outcome::Fails(lost.clone());
        } else if hides_a_change && outcomes.1 == Outcome::Fails(None) {
            outcomes.1 = Outcome::Unknown;
        }
        let oldest = &mut diff.oldest_driver;
        for (outcome, oldest) in [(&outcomes.0, &mut oldest.old), (&outcomes.1, &mut oldest.new)] {
            if let Outcome::Runs(Some(branch)) = outcome {
                *oldest = Some(oldest.map_or(*branch, |it| it.min(*branch)));
            }
        }
        match outcomes {
            (Outcome::Runs(before), Outcome::Runs(after)) => {
                kept += 1;
                if let Some((before, after)) =
                    before.zip(after).filter(|(before, after)| after > before)
                {
                    let is_first = diff.newer_drivers.iter().all(|it| it.new != after);
                    if let (true, Outcome::Fails(cause)) =
                        (is_first, new.on(&place.arch, Some(&before.to_string())))
                    {
                        diff.causes.extend(cause);
                    }
                    diff.newer_drivers.push(NewerDriver {
                        arch: place.arch,
                        old: before,
                        new: after,
                    });
                }
            }
            (Outcome::Runs(_), Outcome::Fails(cause)) => {
                diff.dropped.push(place.arch);
                diff.causes.extend(cause);
            }
            (Outcome::Runs(_), Outcome::Unknown) => diff.verdict = Verdict::Unknown,
            (Outcome::Fails(_), Outcome::Runs(_)) => diff.added.push(place.arch),
            _ => {}
        }
    }
    diff.dropped.dedup();
    diff.added.dedup();
    diff.causes.dedup();
    if !diff.dropped.is_empty() || !diff.newer_drivers.is_empty() {
        diff.verdict = Verdict::Fails;
    }
    diff.summary = present::diff::summary(&diff, kept);
    diff
}

fn places(machines: &[Snapshot], platform: &Platform) -> BTreeSet<Place> {
    let nvidia = nvidia_gpus::all().iter().filter(|row| !row.tegra || platform.cpu == "aarch64");
    let amd = amd_gpus::all().iter().map(|row| Arch::Gfx(GfxTarget::new(&row.processor)));
    let every: Vec<_> = nvidia.map(|row| Arch::Cuda(row.capability)).chain(amd).collect();
    let of = |snapshot: &Snapshot| {
        let named: Vec<_> = snapshot.machine.gpus().map(|gpu| gpu.arch.clone()).collect();
        let driver = snapshot.machine.nvidia.api.value().copied();
        if named.is_empty() { every.clone() } else { named }
            .into_iter()
            .map(move |arch| Place { arch, driver })
    };
    machines.iter().flat_map(of).collect()
}

fn changes([old, new]: &[Side; 2]) -> Vec<Change> {
    let names: BTreeSet<_> = old.versions().chain(new.versions()).map(|(name, _)| name).collect();
    let version =
        |side: &Side, name| side.versions().find(|(it, _)| *it == name).map(|it| it.1.to_owned());
    let change = |name| Change {
        name: str::to_owned(name),
        old: version(old, name),
        new: version(new, name),
    };
    let mut changes: Vec<_> = names.into_iter().map(change).filter(|it| it.old != it.new).collect();
    let is_plumbing = |name: &str| {
        [old, new].iter().any(|it| {
            it.0.software
                .package(name)
                .is_some_and(|package| is_supporting(package, &it.0.software))
        })
    };
    changes.sort_by_key(|it| (is_plumbing(&it.name), it.name != "torch"));
    changes
}

/// Removes from both sides each package that one of them could not read. Returns the reasons, and
/// whether the two sides differ in such a package.
fn set_aside_unread(sides: &mut [Side; 2]) -> (Vec<String>, bool) {
    let messages = sides.each_ref().map(|side| {
        with_assessment(&side.0, &[], |assessment| {
            let unread = assessment.problems.iter().filter(|it| {
                matches!(it.fault, Fault::Unjudged(Unjudged::Unread(_) | Unjudged::Build { .. }))
            });
            unread.map(|it| present::message(assessment, it)).collect::<BTreeSet<_>>()
        })
    });
    let mut unread = Vec::new();
    for software in sides.iter_mut().map(|side| &mut side.0.software) {
        let unjudged = software.prospect.as_mut().map(|it| std::mem::take(&mut it.unjudged));
        unread.extend(
            unjudged
                .into_iter()
                .flatten()
                .map(|it| it.name)
                .filter(|it| software.package(it).is_none()),
        );
    }
    for software in sides.iter_mut().map(|side| &mut side.0.software) {
        software.packages.items_mut("").retain(|package| !unread.contains(&package.name));
    }
    (messages[0].union(&messages[1]).cloned().collect(), messages[0] != messages[1])
}

impl Side {
    /// A package with no GPU build here, whose module has one in `old`.
    fn left_on_cpu(&self, old: &Self) -> Option<String> {
        fn module(package: &Package) -> &str {
            frameworks::find(&package.name)
                .and_then(|row| row.module.as_deref())
                .unwrap_or(&package.name)
        }
        let has_gpu_build = |side: &Self, name: &str| {
            let software = &side.0.software;
            let of_module = software.packages.items().iter().filter(|it| module(it) == name);
            of_module
                .into_iter()
                .any(|it| !is_supporting(it, software) && !builds(it, software).is_empty())
        };
        let is_lost =
            |it: &&Package| has_gpu_build(old, module(it)) && !has_gpu_build(self, module(it));
        Some(self.0.software.packages.items().iter().find(is_lost)?.name.clone())
    }

    fn versions(&self) -> impl Iterator<Item = (&str, &str)> {
        let software = &self.0.software;
        let read = software.packages.items().iter().map(|it| (it.name.as_str(), it.full_version()));
        let unread = software.prospect.iter().flat_map(|it| &it.unjudged);
        read.chain(unread.filter_map(|it| Some((it.name.as_str(), it.version.as_deref()?))))
    }

    fn outcome(&mut self, place: &Place) -> Outcome {
        let Arch::Cuda(capability) = place.arch else { return self.on(&place.arch, None) };
        if let Some(api) = place.driver {
            return self.on(
                &place.arch,
                Some(
                    &cuda_releases::branch_for(api)
                        .map_or_else(|| format!("CUDA {api}"), |it| it.to_string()),
                ),
            );
        }
        let row = nvidia_gpus::find(capability);
        let supports = |it: &&cuda_releases::CudaRelease| {
            row.is_none_or(|row| {
                it.cuda >= row.first_cuda && row.last_branch.is_none_or(|last| it.branch <= last)
            })
        };
        let branches: Vec<_> =
            cuda_releases::all().iter().filter(supports).map(|it| it.branch).collect();
        let mut on = |branch: &u32| self.on(&place.arch, Some(&branch.to_string()));
        match branches.last().map(&mut on) {
            Some(Outcome::Runs(_)) => {
                let oldest = branches.partition_point(|it| !matches!(on(it), Outcome::Runs(_)));
                Outcome::Runs(branches.get(oldest).copied())
            }
            other => other.unwrap_or(Outcome::Unknown),
        }
    }

    fn on(&mut self, arch: &Arch, driver: Option<&str>) -> Outcome {
        let Ok(what_if) = WhatIf::parse(&[arch.to_string()], driver) else {
            return Outcome::Unknown;
        };
        self.0.machine.nvidia = crate::model::Nvidia::default();
        what_if.apply(&mut self.0);
        with_assessment(&self.0, &[], outcome_of)
    }
}

fn outcome_of(assessment: &Assessment) -> Outcome {
    if let Some(cause) = assessment.errors().find(|it| it.is_of_release()) {
        return Outcome::Fails(Some(present::message(assessment, cause)));
    }
    let mut cells = assessment.packages.iter().flat_map(|judged| &judged.cells).peekable();
    if cells.peek().is_none() {
        Outcome::Fails(None)
    } else if cells.all(|cell| cell.runs_by.is_some()) {
        Outcome::Runs(None)
    } else {
        Outcome::Unknown
    }
}
