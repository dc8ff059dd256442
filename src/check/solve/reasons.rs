//! Why a solution is older than the newest releases, and what to relax when there is none.

use super::attempt::{Attempt, Found};
use crate::collect::{manifest::Entry, planned::resolver, what_if::WhatIf};
use crate::fit::package::is_vendor_package;
use crate::model::{Platform, Release, requirement, requires::Requirements, solution::HeldBack};
use crate::present::solution::{self, Hold, Relaxation};
use crate::tables::{catalogue, cuda_releases, cuda_wheels, frameworks, gpu_packages, nvidia_gpus};

/// The versions of Python that are tried when the machine's has no solution.
const OTHER_PYTHONS: [Release; 2] = [Release::new(3, 12, 0), Release::new(3, 10, 0)];

/// The GPU packages of a solution that are older than their newest release. `on_pypi` is the search
/// that judged PyPI's builds.
pub fn held_back(on_pypi: &Attempt, chosen: &Attempt, found: &Found) -> Vec<HeldBack> {
    let anywhere = Platform { python: None, glibc: None, ..chosen.platform.clone() };
    let mut held = Vec::new();
    for package in found.software.packages.items() {
        let (name, version) = (&package.name, &package.version);
        let Some(newest) = catalogue::installable(name, &anywhere).into_iter().next() else {
            // Of a package that the catalogue lacks, we know the releases that were read.
            let ruled_out = chosen.misfits.newest(name, |_| true);
            held.extend(ruled_out.map(|(newest, why)| HeldBack {
                name: name.clone(),
                version: Some(version.clone()),
                newest,
                why: why.clone(),
            }));
            continue;
        };
        let misfit =
            [chosen, on_pypi].into_iter().find_map(|it| it.misfits.why(name, &newest.version));
        let is_older = version
            .parse()
            .is_ok_and(|it: uv_pep440::Version| it.without_local() < newest.parsed_version());
        let is_plumbing = is_vendor_package(package) || frameworks::is_plug_in(name);
        if !is_older || is_plumbing && misfit.is_none() {
            continue;
        }
        let asked =
            chosen.manifest.entries.iter().find(|it| {
                it.name == *name && requirement::excludes(&it.specifier, &newest.version)
            });
        let of_plug_in = || {
            let mut plug_ins = crate::fit::package::plug_ins(package, &found.software);
            plug_ins.find_map(|it| chosen.misfits.why(&it.name, &newest.version))
        };
        let reason = match (
            asked,
            misfit.or_else(of_plug_in),
            catalogue::find(name, &newest.version, &chosen.platform),
        ) {
            (Some(entry), ..) => Some(Hold::Asked(&entry.specifier)),
            (None, Some(why), _) => Some(Hold::Misfit(why)),
            (None, None, None) => Some(Hold::NoWheel(&chosen.platform)),
            (None, None, Some(build))
                if !chosen.platform.has_glibc(build.glibc(&chosen.platform)) =>
            {
                build.glibc(&chosen.platform).map(Hold::Glibc)
            }
            (None, None, Some(build)) => by_other_package(chosen, found, build),
        };
        let why = solution::why_held(&reason.unwrap_or(Hold::Others));
        held.push(HeldBack {
            name: name.clone(),
            version: Some(version.clone()),
            newest: newest.version.clone(),
            why,
        });
    }
    let is_direct = |name: &str| on_pypi.manifest.entries.iter().any(|it| it.name == name);
    held.sort_by_key(|it| (cuda_wheels::by_wheel(&it.name).is_some(), !is_direct(&it.name)));
    held
}

/// The other packages that the user named, and that did not get their newest release.
pub fn held_by_others(attempt: &Attempt, found: &Found) -> Vec<HeldBack> {
    let is_other = |entry: &&Entry| {
        entry.version.is_none()
            && !gpu_packages::matters(&entry.name)
            && found.version_of(&entry.name).is_some()
    };
    let others: Vec<_> = attempt.manifest.entries.iter().filter(is_other).cloned().collect();
    if others.is_empty() {
        return Vec::new();
    }
    let newest =
        resolver::newest_of(attempt.network, &attempt.manifest, &others, &attempt.platform);
    let held = |entry: Entry| {
        let (version, newest) = (found.version_of(&entry.name)?.to_owned(), entry.version?);
        let why = solution::why_held(&Hold::Others);
        (version != newest).then_some(HeldBack {
            name: entry.name,
            version: Some(version),
            newest,
            why,
        })
    };
    newest.into_iter().flatten().filter_map(held).collect()
}

/// The requirement, of the newest release or on it, that the solution's other packages do not meet.
fn by_other_package<'a>(
    attempt: &Attempt,
    found: &'a Found,
    newest: &catalogue::Build,
) -> Option<Hold<'a>> {
    let markers = attempt.platform.markers();
    let requires = |build: &catalogue::Build| {
        let lines = build.contents().requires.iter().map(String::as_str);
        Requirements::read(lines, &markers, gpu_packages::matters).applying(&[])
    };
    let needs_other = requires(newest).into_iter().find(|it| {
        found
            .version_of(&it.name)
            .is_some_and(|version| requirement::excludes(&it.specifier, version))
    });
    needs_other.map(Hold::Needs).or_else(|| {
        found.software.packages.items().iter().find_map(|package| {
            let of_package =
                requires(catalogue::find(&package.name, &package.version, &attempt.platform)?);
            let excluding = of_package.into_iter().find(|it| {
                it.name == newest.name && requirement::excludes(&it.specifier, &newest.version)
            })?;
            Some(Hold::RequiredBy(&package.name, excluding))
        })
    })
}

/// The newest misfit of each package that the request would otherwise get.
pub fn blockers(attempt: &Attempt, unconstrained: &[String]) -> Vec<HeldBack> {
    let blocker = |name: &String| {
        let asked = || attempt.manifest.entries.iter().filter(|it| it.name == *name);
        let is_allowed =
            |version: &str| !asked().any(|it| requirement::excludes(&it.specifier, version));
        let (newest, why) = attempt.misfits.newest(name, is_allowed)?;
        Some(HeldBack { name: name.clone(), version: None, newest, why: why.clone() })
    };
    attempt
        .misfits
        .names()
        .filter(|name| unconstrained.contains(name))
        .filter_map(blocker)
        .collect()
}

/// Each single change of the question with which `solves` finds a set.
pub fn relaxations(start: &Attempt, solves: impl Fn(Attempt) -> Option<Found>) -> Vec<String> {
    let mut found = Vec::new();
    let mut try_with = |relaxation: Relaxation, change: &dyn Fn(&mut Attempt)| {
        let mut attempt = start.clone();
        change(&mut attempt);
        let solution = solves(attempt)?;
        let direct = start
            .manifest
            .entries
            .iter()
            .filter_map(|it| Some((it.name.as_str(), solution.version_of(&it.name)?)));
        found.push(solution::relaxation(
            &relaxation,
            &direct
                .filter(|(name, _)| start.manifest.entries.len() < 4 || gpu_packages::matters(name))
                .collect::<Vec<_>>(),
        ));
        Some(())
    };
    let is_limited = |it: &&Entry| !it.specifier.is_empty();
    let limited: Vec<_> =
        start.manifest.entries.iter().filter(is_limited).map(|it| it.name.as_str()).collect();
    let of_gpu: Vec<_> = limited.iter().copied().filter(|it| gpu_packages::matters(it)).collect();
    let mut sets = vec![of_gpu, limited];
    sets.dedup();
    sets.iter().filter(|names| !names.is_empty()).find_map(|names| {
        try_with(Relaxation::Versions(names), &|attempt| {
            for entry in
                attempt.manifest.entries.iter_mut().filter(|it| names.contains(&it.name.as_str()))
            {
                (entry.specifier, entry.version, entry.hashes) = Default::default();
            }
        })
    });
    for (position, entry) in start.manifest.entries.iter().enumerate() {
        let builds = frameworks::find(&entry.name).into_iter().flat_map(|row| &row.builds);
        builds.filter(|it| it.distribution() != entry.name).find_map(|build| {
            try_with(Relaxation::Distribution(&build.requirement), &|attempt| {
                attempt.manifest.entries[position] =
                    Entry { name: build.distribution().to_owned(), ..Entry::default() };
            })
        });
    }
    let driver =
        start.machines.iter().filter_map(|it| it.machine.nvidia.api.value()).min().copied();
    let last_branch = start
        .machines
        .iter()
        .flat_map(|it| it.machine.gpus())
        .filter_map(nvidia_gpus::last_branch_of)
        .min();
    let newer = cuda_releases::all()
        .iter()
        .filter(|row| driver.is_some_and(|it| row.cuda.own_driver() > it));
    let newer: Vec<_> =
        newer.filter(|row| last_branch.is_none_or(|last| row.branch <= last)).collect();
    // The first driver of each major version of CUDA, then the newest.
    let worth_trying = newer.iter().filter(|row| row.cuda.minor == 0).chain(newer.last());
    worth_trying.into_iter().find_map(|row| {
        let what_if = WhatIf::parse(&[], Some(&row.branch.to_string())).ok()?;
        try_with(Relaxation::Driver(row.branch), &|it| {
            it.machines.iter_mut().for_each(|it| what_if.apply(it));
        })
    });
    let others = OTHER_PYTHONS
        .into_iter()
        .filter(|it| start.platform.python.map(Release::series) != Some(it.series()));
    others.into_iter().find_map(|python| {
        try_with(Relaxation::Python(python), &|it| it.platform.python = Some(python))
    });
    if let Some(glibc) = start.platform.glibc {
        try_with(Relaxation::Glibc(glibc), &|it| it.platform.glibc = None);
    }
    found
}
