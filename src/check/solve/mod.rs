//! `solve`: the newest set of versions that runs on some machines.
//!
//! uv resolves, and we judge. An [`Attempt`] repeats that until a set runs, with the releases that
//! misfit ruled out. It is made on PyPI first, then on PyTorch's indexes if they have a newer torch.

mod attempt;
mod misfits;
mod reasons;
mod torch_index;

use std::path::Path;

use super::{
    before::{Error, Options},
    machine::{report, with_assessment},
};
use crate::assess::Fault;
use crate::collect::{
    manifest::{Entry, Format, Source, without_credentials},
    packages::Environment,
    planned::{self, Network, resolver::Refusal},
};
use crate::model::{
    Action, Install, Origin, Platform, Release, SCHEMA, Snapshot, Verdict, solution::Solution,
};
use crate::present::{self, solution as words};
use crate::tables::{frameworks::is_companion, torch_builds};
use attempt::{Attempt, Found, Stuck};

/// How many of PyTorch's indexes are asked.
const MOST_INDEXES: usize = 2;

pub struct Question<'a> {
    pub specs: &'a [String],
    pub file: Option<&'a Path>,
    pub options: &'a Options,
    pub environment: Environment,
    /// The address of a mirror of PyTorch's indexes.
    pub torch_mirror: Option<&'a str>,
}

/// The best set that was found, with the search that found it.
struct Best<'a> {
    attempt: Attempt<'a>,
    found: Found,
    index: Option<String>,
}

pub fn solve(
    question: Question,
    mut machines: Vec<Snapshot>,
    network: &dyn Network,
) -> Result<Solution, Error> {
    let Question { options, mut environment, .. } = question;
    let moved: Vec<_> = machines.iter_mut().map(|it| options.move_machine(it)).collect();
    let is_elsewhere =
        moved.contains(&true) || machines.iter().any(|it| it.origin != Origin::ThisMachine);
    let platform = shared_platform(&machines, options, question.file)?;
    if is_elsewhere
        || environment.version.map(Release::series) != platform.python.map(Release::series)
    {
        environment = planned::Site::beside(Path::new("./"), &platform, is_elsewhere).environment;
    }
    (environment.version, environment.named) = (platform.python, None);
    let mut manifest = options.read(question.file, question.specs, &platform)?;
    if planned::is_condas(&manifest) {
        return Err(Error::Usage("solve chooses wheels, so it cannot take a conda environment"));
    }
    if manifest.is_complete && manifest.format != Format::Requirements {
        return Err(Error::Usage(
            "a lock file leaves nothing to choose: give solve the pyproject.toml",
        ));
    }
    manifest.is_complete = false;
    let misfits = misfits::Misfits::default();
    let start = Attempt {
        manifest,
        machines,
        platform,
        environment: &environment,
        is_elsewhere,
        misfits,
        network,
    };
    let mut on_pypi = start.clone();
    let mut notes = Vec::new();
    match search(&mut on_pypi, question.torch_mirror, &mut notes) {
        Ok(best) => Ok(solution(&on_pypi, &best, notes)),
        Err(Stuck::Refused(failure @ Refusal::Failed(_))) => Err(failure.into()),
        Err(stuck) => nothing_fits(&start, &on_pypi, stuck, question.torch_mirror, notes),
    }
}

/// The platform whose wheels suit every machine.
fn shared_platform(
    machines: &[Snapshot],
    options: &Options,
    file: Option<&Path>,
) -> Result<Platform, Error> {
    let first = machines.first().ok_or(Error::Usage("there is no snapshot to solve for"))?;
    let platform = options.platform(first, file);
    if machines.iter().any(|it| Platform::of(&it.machine.host, None).name() != platform.name()) {
        return Err(Error::Usage(
            "these machines differ in system or processor, so no one set of wheels suits them",
        ));
    }
    if machines.iter().any(|it| it.machine.gpus().next().is_none()) {
        return Err(Error::Usage(
            "no GPU is known on this machine, or on one of these: name it with --gpu",
        ));
    }
    Ok(Platform { glibc: machines.iter().filter_map(|it| it.machine.host.glibc).min(), ..platform })
}

fn search<'a>(
    on_pypi: &mut Attempt<'a>,
    mirror: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<Best<'a>, Stuck> {
    let first = on_pypi.run();
    let has_own_index = |it: &Entry| it.name == "torch" && it.source != Source::Default;
    let looks_further = !on_pypi.manifest.entries.iter().any(has_own_index)
        && match &first {
            Ok(found) => !torch_index::is_pinned_by_another(on_pypi, found),
            Err(Stuck::Refused(Refusal::Failed(_))) => false,
            Err(_) => {
                unconstrained(on_pypi).is_ok_and(|names| names.iter().any(|it| it == "torch"))
            }
        };
    let torch = first.as_ref().ok().and_then(|found| found.version_of("torch")?.parse().ok());
    let indexes =
        if looks_further { torch_index::better_indexes(on_pypi, torch) } else { Vec::new() };
    for offers in indexes.iter().take(MOST_INDEXES) {
        let url = torch_builds::index_at(mirror, offers.label);
        let mut attempt = torch_index::on_index(on_pypi, offers, &url, first.as_ref().ok());
        match attempt.run() {
            Ok(found)
                if first.as_ref().map_or(true, |first| is_no_older(&found, first, on_pypi)) =>
            {
                return Ok(Best { attempt, found, index: Some(without_credentials(&url)) });
            }
            Err(Stuck::Refused(Refusal::Failed(why))) => {
                notes.push(words::index_not_reached(offers.label, &why));
                break;
            }
            _ => {}
        }
    }
    first.map(|found| Best { attempt: on_pypi.clone(), found, index: None })
}

/// The packages that the request gives when no release is ruled out.
fn unconstrained(attempt: &Attempt) -> Result<Vec<String>, Refusal> {
    let free = Attempt { misfits: misfits::Misfits::default(), ..attempt.clone() };
    Ok(free.resolve()?.entries.into_iter().map(|entry| entry.name).collect())
}

/// True if each package that the user named is as new in `found` as in `other`.
fn is_no_older(found: &Found, other: &Found, attempt: &Attempt) -> bool {
    let version =
        |of: &Found, name| of.version_of(name).and_then(|it| it.parse::<uv_pep440::Version>().ok());
    let named = attempt.manifest.entries.iter().filter(|it| !is_companion(&it.name));
    named.into_iter().all(|it| version(found, &it.name) >= version(other, &it.name))
}

fn solution(
    on_pypi: &Attempt,
    Best { attempt, found, index }: &Best,
    mut notes: Vec<String>,
) -> Solution {
    let pin = |entry: &Entry| Some(format!("{}=={}", entry.name, entry.version.as_ref()?));
    let on = |machine: &Snapshot| {
        let mut snapshot = Snapshot { software: found.software.clone(), ..machine.clone() };
        // With `then` done, the libraries are found.
        if !found.then.is_empty() {
            crate::plan::assume_found(&mut snapshot.software);
        }
        snapshot
    };
    let mut verdict = Verdict::Runs;
    for machine in &attempt.machines {
        with_assessment(&on(machine), &[], |assessment| {
            verdict = verdict.max(assessment.verdict());
            let is_noted = |it: &&crate::assess::Problem| {
                it.severity() == crate::model::Severity::Warning
                    || matches!(it.fault, Fault::Unjudged(_))
            };
            let messages = assessment
                .problems
                .iter()
                .filter(is_noted)
                .map(|it| present::message(assessment, it));
            let new: Vec<_> = messages.chain(present::doubts_of(assessment)).collect();
            for message in new {
                if !notes.contains(&message) {
                    notes.push(message);
                }
            }
        });
    }
    let snapshot = on(&attempt.machines[0]);
    let first = with_assessment(&snapshot, &[], report);
    let left_out = attempt
        .manifest
        .entries
        .iter()
        .filter(|it| found.resolved.entries.iter().all(|other| other.name != it.name));
    let unresolved: Vec<_> =
        left_out.map(|it| without_credentials(&planned::resolver::line(it))).collect();
    let mut actions = install_actions(attempt, found, index.as_deref());
    // These are built when they are installed, against what is there by then.
    actions.extend((!unresolved.is_empty()).then(|| Install::of(&unresolved).into()));
    let headline: Vec<_> = headline_packages(on_pypi, found);
    Solution {
        schema: SCHEMA,
        verdict,
        summary: words::found(verdict, &headline, &attempt.machines),
        assumptions: first.assumptions.clone(),
        requirements: found.resolved.entries.iter().filter_map(pin).collect(),
        unresolved,
        index: index.clone(),
        command: words::command(&snapshot, &actions),
        then: words::command(&snapshot, &found.then),
        held_back: [
            reasons::held_back(on_pypi, attempt, found),
            reasons::held_by_others(attempt, found),
        ]
        .concat(),
        relax: Vec::new(),
        notes,
        report: Some(first),
    }
}

/// The packages that the user named, if they are few, and the frameworks that those bring.
fn headline_packages<'a>(on_pypi: &Attempt, found: &'a Found) -> Vec<(&'a str, &'a str)> {
    let asked = &on_pypi.manifest.entries;
    let is_named = |name: &str| asked.iter().any(|it| it.name == name);
    let is_framework = |name: &str| {
        crate::tables::frameworks::find(name)
            .is_some_and(|row| !row.companion && !row.is_compiler && !row.cpu_only)
            && !crate::tables::frameworks::is_plug_in(name)
    };
    let is_shown = |name: &str| {
        let is_vendors = crate::tables::cuda_wheels::by_wheel(name).is_some();
        is_framework(name)
            || is_named(name)
                && !is_vendors
                && (asked.len() < 4 || crate::tables::gpu_packages::matters(name))
    };
    let versions = found
        .resolved
        .entries
        .iter()
        .filter_map(|it| Some((it.name.as_str(), it.version.as_deref()?)));
    let mut shown: Vec<_> = versions.filter(|(name, _)| is_shown(name)).collect();
    shown.sort_by_key(|(name, _)| !is_named(name));
    shown
}

/// Installs what was asked for, with pins on the packages that an installer would choose otherwise.
fn install_actions(attempt: &Attempt, found: &Found, index: Option<&str>) -> Vec<Action> {
    let asked = |name: &str| {
        attempt.manifest.entries.iter().filter(move |it| it.name == name).collect::<Vec<_>>()
    };
    let is_of_torch = |name: &str| name == "torch" || is_companion(name);
    let (mut from_index, mut others) = (Vec::new(), Vec::new());
    for entry in &found.resolved.entries {
        let Some(version) = &entry.version else { continue };
        let lines = asked(&entry.name);
        if lines.is_empty() && !attempt.misfits.names().any(|it| *it == entry.name) {
            continue;
        }
        let mut extras: Vec<_> = lines.iter().flat_map(|it| it.extras.clone()).collect();
        extras.dedup();
        let pin = format!("{}=={version}", Entry { extras, ..entry.clone() }.with_extras());
        if index.is_some() && is_of_torch(&entry.name) {
            from_index.push(pin);
        } else {
            others.push(pin);
        }
    }
    let mut actions = Vec::new();
    if !from_index.is_empty() {
        actions
            .push(Install { index: index.map(str::to_owned), ..Install::of(&from_index) }.into());
    }
    if !others.is_empty() {
        // Naming torch again keeps the installer from replacing it.
        actions.push(Install::of(others.into_iter().chain(from_index)).into());
    }
    actions
}

fn nothing_fits(
    start: &Attempt,
    on_pypi: &Attempt,
    stuck: Stuck,
    mirror: Option<&str>,
    mut notes: Vec<String>,
) -> Result<Solution, Error> {
    let is_index_unreached = !notes.is_empty();
    let free = unconstrained(start);
    let held_back = reasons::blockers(on_pypi, free.as_deref().unwrap_or_default());
    let relax = reasons::relaxations(start, |mut attempt| {
        // An index that was not reached is not asked again.
        if notes.is_empty() {
            search(&mut attempt, mirror, &mut Vec::new()).ok().map(|best| best.found)
        } else {
            attempt.run().ok()
        }
    });
    match (free, stuck) {
        (Err(failure @ Refusal::Failed(_)), _) => return Err(failure.into()),
        (Err(conflict), _) => notes.push(conflict.to_string()),
        (Ok(_), Stuck::Fault(fault)) => notes.push(fault),
        (Ok(_), Stuck::Refused(_)) => {}
    }
    Ok(Solution {
        schema: SCHEMA,
        verdict: if is_index_unreached { Verdict::Unknown } else { Verdict::Fails },
        summary: words::nothing_fits(&start.machines, is_index_unreached),
        assumptions: words::assumptions(&start.machines[0], &start.platform),
        requirements: Vec::new(),
        unresolved: Vec::new(),
        index: None,
        command: None,
        then: None,
        held_back,
        relax: if is_index_unreached {
            relax
        } else {
            words::or_last_resort(relax, &start.machines)
        },
        notes,
        report: None,
    })
}
