//! [`Misfits`]: the releases that the resolver must not choose, each with its reason.

use std::collections::BTreeMap;

use uv_pep440::Version;

use super::super::machine::with_assessment;
use crate::assess::{Fault, faults::BuildFault, fitness::Fitness};
use crate::fit::wheel::package_of;
use crate::model::{Fact, Package, Platform, Snapshot, Software};
use crate::present;
use crate::tables::{catalogue, frameworks};

#[derive(Debug, Clone, Default)]
pub struct Misfits {
    reasons: BTreeMap<String, BTreeMap<Version, String>>,
    /// The packages whose releases in the catalogue have all been judged.
    screened: Vec<String>,
}

impl Misfits {
    /// Judges each of the package's releases alone, so that one resolution avoids all that misfit.
    pub fn screen(&mut self, name: &str, machines: &[Snapshot], platform: &Platform) {
        // Such a package picks its library by the torch beside it.
        let follows_torch =
            frameworks::find(name).is_some_and(|row| row.library_for_torch.is_some());
        if follows_torch || self.screened.iter().any(|it| it == name) {
            return;
        }
        self.screened.push(name.to_owned());
        let builds = catalogue::for_platform(name, platform);
        catalogue::load_contents(&builds);
        let markers = platform.markers();
        for build in builds {
            if let Some(why) = why_unfit(package_of(build.contents(), &markers), machines) {
                self.add(name, &build.version, why);
            }
        }
    }

    pub fn add(&mut self, name: &str, version: &str, why: String) {
        if let Ok(version) = version.parse() {
            self.reasons.entry(name.to_owned()).or_default().insert(version, why);
        }
    }

    /// Forgets what PyPI's builds of a package showed, since it will come from another index.
    pub fn forget(&mut self, name: &str) {
        self.reasons.remove(name);
        self.screened.push(name.to_owned());
    }

    pub fn why(&self, name: &str, version: &str) -> Option<&String> {
        self.reasons.get(name)?.get(&version.parse().ok()?)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.reasons.keys()
    }

    /// The package's newest misfit, and the reason.
    pub fn newest(
        &self,
        name: &str,
        is_allowed: impl Fn(&str) -> bool,
    ) -> Option<(String, &String)> {
        let newest_first = self.reasons.get(name)?.iter().rev();
        newest_first.map(|(version, why)| (version.to_string(), why)).find(|(it, _)| is_allowed(it))
    }

    /// The constraints for the resolver. `may_predate` says that the user asks for a release older
    /// than the catalogue; otherwise the resolver is kept from fleeing to those.
    pub fn constraints(&self, may_predate: impl Fn(&str, &Version) -> bool) -> Vec<String> {
        let line = |(name, versions): (&String, &BTreeMap<Version, String>)| {
            let oldest = catalogue::builds(name).iter().map(catalogue::Build::parsed_version).min();
            let floor =
                oldest.filter(|oldest| !may_predate(name, oldest)).map(|it| format!(">={it}"));
            let clauses: Vec<_> =
                versions.keys().map(|it| format!("!={it}")).chain(floor).collect();
            format!("{name}{}", clauses.join(","))
        };
        self.reasons.iter().map(line).collect()
    }
}

/// The first reason why the package, alone in an environment, does not suit one of the machines.
pub fn why_unfit(package: Package, machines: &[Snapshot]) -> Option<String> {
    let asked = [package.name.clone()];
    let packages = Fact::known(vec![package], "the catalogue");
    let mut snapshot =
        Snapshot { software: Software { packages, ..Software::default() }, ..Snapshot::default() };
    machines.iter().find_map(|machine| {
        (snapshot.machine, snapshot.assumed) = (machine.machine.clone(), machine.assumed);
        with_assessment(&snapshot, &asked, |assessment| {
            let package = &assessment.case.installed()[0];
            // A framework with no GPU code may get it from a plug-in, or be a mere dependency.
            let is_cause = |it: &&crate::assess::Problem| {
                it.impact != crate::assess::Impact::None
                    && (package.name == "torch"
                        || !matches!(it.fault, Fault::Build(_, BuildFault::CpuOnly { .. })))
            };
            let is_unfit = assessment.fitness_of(package) == Fitness::Unfit;
            let cause =
                assessment.faults_of_release(package).find(is_cause).filter(|_| is_unfit)?;
            Some(present::message(assessment, cause))
        })
    })
}
