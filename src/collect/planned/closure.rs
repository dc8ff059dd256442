//! Adds the GPU packages that pinned packages require, from the catalogue alone.
//!
//! This is no resolver: each package gets the newest release that all requirements on it allow, and
//! a conflict is reported, never searched around. GPU packages pin most of what they need.

use std::collections::{BTreeMap, BTreeSet};

use super::{lookup::Lookup, selection::Selection};
use crate::collect::manifest::{Entry, Source};
use crate::model::{prospect::WhyUnread, requirement, requires::Requirements};
use crate::tables::{catalogue, cuda_wheels, frameworks, gpu_packages};

/// The longest real chain, from `sglang` to NVIDIA's wheels, has five links.
const MOST_ROUNDS: usize = 10;

/// How far the requirements of an incomplete manifest are followed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Follow {
    All,
    /// Only to NVIDIA's library wheels, for a question about the listed packages alone.
    VendorWheels,
    /// Only to the plug-ins that hold a framework's GPU code.
    PlugIns,
}

/// What the file and the chosen packages ask of one package.
#[derive(Debug, Default, PartialEq, Eq)]
struct Demand {
    /// Each specifier, with the package that states it. The file's own has no name.
    specifiers: Vec<(String, String)>,
    extras: BTreeSet<String>,
}

type Demands = BTreeMap<String, Demand>;

pub fn complete(lookup: &Lookup, follow: Follow, selection: &mut Selection) {
    let (pinned_wheels, pinned_unjudged) = (selection.wheels.len(), selection.unjudged.len());
    let mut demands = Demands::new();
    for _ in 0..MOST_ROUNDS {
        let next = demands_of(lookup, follow, selection, &demands);
        if next == demands {
            break;
        }
        demands = next;
        selection.wheels.truncate(pinned_wheels);
        selection.unjudged.truncate(pinned_unjudged);
        selection.assumed_newest.clear();
        for (name, demand) in &demands {
            if !selection.mentions(name) {
                choose(lookup, name, demand, selection);
            }
        }
    }
    // The tool that made a lock may have been told to override a requirement.
    if !lookup.manifest.is_complete {
        note_conflicts(&demands, selection);
    }
}

fn demands_of(
    lookup: &Lookup,
    follow: Follow,
    selection: &Selection,
    earlier: &Demands,
) -> Demands {
    let mut demands = Demands::new();
    let mut add = |name: &str, by: &str, specifier: &str, extras: &[String]| {
        let demand = demands.entry(name.to_owned()).or_default();
        demand.specifiers.push((by.to_owned(), specifier.to_owned()));
        demand.extras.extend(extras.iter().cloned());
    };
    let entries = lookup.manifest.entries.iter();
    for entry in entries.filter(|it| !matches!(it.source, Source::Conda { .. })) {
        if gpu_packages::matters(&entry.name) {
            add(&entry.name, "", &entry.specifier, &entry.extras);
        }
    }
    let is_followed = |name: &str| match follow {
        Follow::All => gpu_packages::matters(name),
        Follow::PlugIns => frameworks::is_plug_in(name),
        Follow::VendorWheels => {
            name == cuda_wheels::METAPACKAGE || cuda_wheels::by_wheel(name).is_some()
        }
    };
    let markers = lookup.platform.markers();
    for contents in selection.wheels.iter().map(|wheel| &wheel.contents) {
        let extras =
            earlier.get(&contents.name).into_iter().flat_map(|it| it.extras.iter().cloned());
        let lines = contents.requires.iter().map(String::as_str);
        for it in
            Requirements::read(lines, &markers, is_followed).applying(&extras.collect::<Vec<_>>())
        {
            add(&it.name, &contents.name, &it.specifier, &it.extras);
        }
    }
    let constraints = lookup.manifest.constraints.iter().map(String::as_str);
    for it in Requirements::read(constraints, &markers, is_followed).applying(&[]) {
        if earlier.contains_key(&it.name) {
            add(&it.name, "", &it.specifier, &[]);
        }
    }
    demands
}

fn choose(lookup: &Lookup, name: &str, demand: &Demand, selection: &mut Selection) {
    let specifiers = || demand.specifiers.iter().map(|(_, specifier)| specifier);
    let pin =
        specifiers().filter_map(|it| requirement::exact(it)).find(|it| !it.operator().is_star());
    let version = pin.map(|pin| pin.version().to_string()).or_else(|| {
        let is_allowed = |version: &str| !specifiers().any(|it| requirement::excludes(it, version));
        let builds = catalogue::installable(name, lookup.platform).into_iter();
        let allowed: Vec<_> = builds.map(|it| &it.version).filter(|it| is_allowed(it)).collect();
        if allowed.len() > 1 {
            selection.assumed_newest.push((name.to_owned(), allowed[0].clone()));
        }
        allowed.first().map(|version| (*version).clone())
    });
    let listed = lookup.manifest.entries.iter().find(|entry| entry.name == name);
    let entry = Entry { name: name.to_owned(), version, ..listed.cloned().unwrap_or_default() };
    lookup.add(&entry, selection);
}

fn note_conflicts(demands: &Demands, selection: &mut Selection) {
    for (name, demand) in demands {
        let Some(version) = selection.wheel(name).map(|it| it.contents.version.clone()) else {
            continue;
        };
        let excludes = |(by, specifier): &&(String, String)| {
            !by.is_empty() && requirement::excludes(specifier, &version)
        };
        if let Some((by, specifier)) = demand.specifiers.iter().find(excludes).cloned() {
            selection.leave(name, Some(&version), WhyUnread::Excluded { by, specifier });
        }
    }
}
