//! One search for a set that runs: resolve, judge, rule out what fails, and resolve again.

use std::collections::BTreeSet;

use super::super::machine::with_assessment;
use super::misfits::Misfits;
use crate::assess::{
    Assessment, Fault, Impact, Problem,
    faults::{BuildFault, InstallationFault, LibraryFault},
};
use crate::collect::{
    manifest::{self, Choice, Entry, Manifest},
    packages::Environment,
    planned::{
        self, Follow, Network, Site,
        resolver::{self, Refusal},
    },
};
use crate::model::{Action, Platform, Snapshot, Software, requirement};
use crate::tables::{catalogue, frameworks};
use crate::{
    plan::{self, Planned},
    present,
};

/// Each round rules out at least one release, and nearly always a whole package's misfits.
const MOST_ROUNDS: usize = 16;

#[derive(Clone)]
pub struct Attempt<'a> {
    pub manifest: Manifest,
    pub machines: Vec<Snapshot>,
    pub platform: Platform,
    /// The environment that the commands are for. Its packages play no part.
    pub environment: &'a Environment,
    pub is_elsewhere: bool,
    pub misfits: Misfits,
    pub network: &'a dyn Network,
}

/// A set that runs.
pub struct Found {
    pub resolved: Manifest,
    pub software: Software,
    /// What must be done in each shell for the libraries to be found.
    pub then: Vec<Action>,
}

impl Found {
    pub fn version_of(&self, name: &str) -> Option<&str> {
        self.resolved.entries.iter().find(|entry| entry.name == name)?.version.as_deref()
    }
}

pub enum Stuck {
    Refused(Refusal),
    /// A fault that no choice of versions cures, in words.
    Fault(String),
}

/// What a judgement asks of the next round.
#[derive(Default)]
struct Lessons {
    /// For each fault: its words, and the releases that may be to blame, the failing package last.
    faults: Vec<(String, Vec<(String, String)>)>,
    additions: Vec<String>,
    /// The folders that the loader has to be pointed at.
    folders: BTreeSet<String>,
    /// An error that stays unless an addition cures it.
    lacking: Option<String>,
    incurable: Option<String>,
}

impl Attempt<'_> {
    pub fn run(&mut self) -> Result<Found, Stuck> {
        let direct: Vec<_> = self.manifest.entries.iter().map(|it| it.name.clone()).collect();
        for name in direct.iter().map(String::as_str).chain(["torch"]) {
            self.misfits.screen(name, &self.machines, &self.platform);
        }
        let mut last_fault = String::new();
        for _ in 0..MOST_ROUNDS {
            let resolved = self.resolve().map_err(Stuck::Refused)?;
            let software = self.software_of(&resolved);
            let mut lessons = Lessons::default();
            for machine in &self.machines {
                let snapshot = Snapshot { software: software.clone(), ..machine.clone() };
                with_assessment(&snapshot, &[], |assessment| lessons.learn(assessment));
            }
            if let Some(fault) = lessons.incurable {
                return Err(Stuck::Fault(fault));
            }
            if lessons.faults.is_empty() && !self.add(&lessons.additions, &resolved) {
                return match lessons.lacking {
                    None => Ok(Found { resolved, software, then: lessons.then() }),
                    Some(fault) => Err(Stuck::Fault(fault)),
                };
            }
            for (why, suspects) in lessons.faults {
                self.rule_out(&suspects, &why);
                last_fault = why;
            }
        }
        Err(Stuck::Fault(last_fault))
    }

    pub fn resolve(&self) -> Result<Manifest, Refusal> {
        let may_predate = |name: &str, oldest: &uv_pep440::Version| {
            let asked = self.manifest.entries.iter().filter(|entry| entry.name == name);
            let builds = catalogue::builds(name);
            let allows_none = |it: &Entry| {
                builds.iter().all(|build| requirement::excludes(&it.specifier, &build.version))
            };
            asked.into_iter().any(|it| {
                allows_none(it)
                    && requirement::floor(&it.specifier) < oldest.to_string().parse().ok()
            })
        };
        let mut manifest = self.manifest.clone();
        manifest.constraints.extend(self.misfits.constraints(may_predate));
        resolver::resolve(self.network, &manifest, &self.platform)
    }

    fn software_of(&self, resolved: &Manifest) -> Software {
        let site = Site {
            environment: self.environment.clone(),
            changes: None,
            is_elsewhere: self.is_elsewhere,
        };
        let selection = planned::select(resolved, &self.platform, Follow::All, Some(self.network));
        let mut software = selection.into_software(site, &[]);
        // A set has to bring its own libraries, unless this machine is seen to have them.
        if let Some(prospect) = &mut software.prospect {
            prospect.system_is_unseen &= !self.is_elsewhere;
        }
        software
    }

    /// Rules out the suspects' releases that misfit by themselves, or else the failing package's.
    fn rule_out(&mut self, suspects: &[(String, String)], why: &str) {
        for (name, _) in suspects {
            self.misfits.screen(name, &self.machines, &self.platform);
        }
        let is_explained = suspects.iter().any(|(name, it)| self.misfits.why(name, it).is_some());
        if let Some((name, version)) = suspects.last().filter(|_| !is_explained) {
            self.misfits.add(name, version, why.to_owned());
        }
    }

    /// Adds requirements that a fix would install. Returns false if none of them is new.
    fn add(&mut self, additions: &[String], resolved: &Manifest) -> bool {
        let markers = self.platform.markers();
        let choice =
            markers.environment().map(|markers| Choice { markers, extras: &[], groups: &[] });
        let read =
            |line: &String| manifest::read_specs(std::slice::from_ref(line), choice.as_ref()?).ok();
        let before = self.manifest.entries.len();
        for mut entry in additions.iter().filter_map(read).flat_map(|it| it.entries) {
            let is_resolved = resolved.entries.iter().any(|it| it.name == entry.name);
            let has_rival =
                resolved.entries.iter().any(|it| frameworks::are_rivals(&it.name, &entry.name));
            if is_resolved {
                // Only its extras are new. Its version is for the search to choose.
                (entry.specifier, entry.version) = Default::default();
            }
            let is_there = |it: &Entry| {
                it.name == entry.name && entry.extras.iter().all(|extra| it.extras.contains(extra))
            };
            let is_idle = is_resolved && entry.extras.is_empty();
            if !is_idle && !has_rival && !self.manifest.entries.iter().any(is_there) {
                self.manifest.entries.push(entry);
            }
        }
        self.manifest.entries.len() > before
    }
}

impl Lessons {
    fn learn(&mut self, assessment: &Assessment) {
        for problem in assessment.errors().filter(|it| !it.is_repeat && !lacks_a_part(it)) {
            let words = present::message(assessment, problem);
            if problem.package_name().is_some() {
                self.faults.push((words, suspects(assessment, problem)));
            } else {
                self.incurable.get_or_insert(words);
            }
        }
        // A library that only some features need, such as cuDNN for Whisper, is added too.
        let is_wanted = |it: &Problem| it.impact != Impact::None && lacks_a_part(it);
        if !self.faults.is_empty() || !assessment.problems.iter().any(is_wanted) {
            return;
        }
        for Planned { problem, plans } in
            plan::plan(assessment).iter().filter(|it| is_wanted(it.problem))
        {
            let actions = plans.iter().take(1).flat_map(|it| &it.steps).flat_map(|it| &it.actions);
            let is_path = |action: &Action| matches!(action, Action::PrependLibraryPath { .. });
            let needs_only_a_path =
                actions.clone().next().is_some() && actions.clone().all(is_path);
            if problem.is_error() && !needs_only_a_path {
                self.lacking.get_or_insert(present::message(assessment, problem));
            }
            for action in actions {
                match action {
                    Action::Install(install) => self.additions.extend(install.requirements.clone()),
                    Action::PrependLibraryPath { folders } if needs_only_a_path => {
                        self.folders.extend(folders.iter().cloned());
                    }
                    _ => {}
                }
            }
        }
    }

    fn then(&self) -> Vec<Action> {
        let folders: Vec<_> = self.folders.iter().cloned().collect();
        Vec::from_iter((!folders.is_empty()).then_some(Action::PrependLibraryPath { folders }))
    }
}

/// True if another wheel, an extra, a library path or a compiler would cure the problem.
fn lacks_a_part(problem: &Problem) -> bool {
    match problem.fault {
        Fault::Build(package, BuildFault::CpuOnly { .. }) => package.name != "torch",
        Fault::Library { fault: LibraryFault::Missing { .. }, .. }
        | Fault::Installation {
            fault:
                InstallationFault::CannotCompile { .. }
                | InstallationFault::LacksTool { .. }
                | InstallationFault::UnfitNvcc { .. }
                | InstallationFault::NvccTooNew { .. },
            ..
        } => true,
        _ => false,
    }
}

/// The names and versions of the releases that may cause a problem.
fn suspects(assessment: &Assessment, problem: &Problem) -> Vec<(String, String)> {
    let case = assessment.case;
    let holds_unfit_library = |package: &&crate::model::Package| match problem.fault {
        Fault::Build(_, BuildFault::MathLibrary { library, .. }) => {
            package.libraries.iter().any(|it| std::ptr::eq(it, library))
        }
        _ => false,
    };
    let failing = problem.package_name().and_then(|name| case.snapshot.software.package(name));
    let mut parts: Vec<_> = failing.into_iter().flat_map(|it| case.with_plug_ins(it)).collect();
    parts.extend(case.installed().iter().filter(holds_unfit_library));
    parts.iter().rev().map(|it| (it.name.clone(), it.version.clone())).collect()
}
