//! [`Request`] and [`Edit`]: what a plan asks of a project's file, and what came of it.

use std::collections::{BTreeMap, BTreeSet};

use uv_pep508::MarkerTree;

use crate::model::owner::{Project, Tool};
use crate::model::{CondaInstall, CondaSpec, Os, Platform, Snapshot, requirement};
use crate::plan::owner::wish::Wish;
use crate::tables::{cuda_wheels, frameworks::are_rivals};

#[derive(Debug, Clone)]
pub struct Request<'a> {
    pub snapshot: &'a Snapshot,
    pub wishes: Vec<Wish>,
    /// The names that the plan installs again or keeps, whose entries stay.
    pub kept: Vec<String>,
    pub removed: &'a [String],
    pub conda: &'a [CondaInstall],
}

#[derive(Debug, Clone, Default)]
pub struct Edit {
    /// The whole file afterwards.
    pub text: String,
    /// Each requirement that was written, with the list that holds it.
    pub written: Vec<(Wish, Place)>,
    pub conda: Vec<(CondaSpec, Place)>,
    /// The lists that hold the request's `kept`.
    pub kept: Vec<Place>,
    pub dropped: Vec<(String, Place)>,
    /// Each of the user's own pins that the plan goes against, as (old, new).
    pub changed_pins: Vec<(String, String)>,
    /// True if the owner's commands cannot make this edit.
    pub needs_editor: bool,
    /// The lines of a `requirements.txt` that would have undone the plan.
    pub undoing: Vec<String>,
    /// The version of CUDA that pixi's workspace must now require, and the feature that does.
    pub required_cuda: Option<(u32, Place)>,
    /// pixi's platform, if the edit is for that platform alone.
    pub platform: Option<&'static str>,
}

/// A list of requirements in a project.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Main,
    /// A dependency group, or one of pixi's features.
    Group(String),
    Extra(String),
}

/// Why a file cannot be edited.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Obstacle {
    InvalidToml,
    /// The project chooses this package's build by an extra, or by several constraints.
    SeveralVariants(String),
    /// The project's dependencies are dynamic, so this requirement belongs in another file.
    ListedElsewhere(String),
    /// `by` requires `name`, so the lock file would bring it back.
    StillRequired {
        name: String,
        by: String,
    },
    /// A `requirements.txt` that we may not write, with the lines that would undo the plan.
    NotOurs(Vec<String>),
}

/// True if `new` takes the place of `old` in a list, as `onnxruntime-gpu` does of `onnxruntime`.
pub fn replaces(new: &str, old: &str) -> bool {
    are_rivals(new, old)
}

impl<'a> Request<'a> {
    pub fn new(snapshot: &'a Snapshot, removed: &'a [String], conda: &'a [CondaInstall]) -> Self {
        Self { snapshot, wishes: Vec::new(), kept: Vec::new(), removed, conda }
    }

    /// The wish that takes the place of the entry for `name`.
    pub fn wish_for(&self, name: &str) -> Option<&Wish> {
        let is_removed = self.is_removed(name);
        let own = self.wishes.iter().find(|wish| wish.name == name);
        own.or_else(|| self.wishes.iter().find(|wish| is_removed && replaces(&wish.name, name)))
    }

    pub fn is_removed(&self, name: &str) -> bool {
        self.removed.iter().any(|removed| removed == name)
    }

    /// Fails if a package goes although another requires it.
    pub fn check_removals(&self, project: &Project) -> Result<(), Obstacle> {
        let needed = project.needs.iter().find(|(_, name)| self.is_removed(name)).cloned();
        needed.map_or(Ok(()), |(by, name)| Err(Obstacle::StillRequired { name, by }))
    }

    pub fn is_windows(&self) -> bool {
        self.snapshot.machine.host.os == Os::Windows
    }

    /// The marker for this operating system.
    pub fn platform_marker(&self) -> &'static str {
        if self.is_windows() { "sys_platform == 'win32'" } else { "sys_platform == 'linux'" }
    }

    /// A new entry for the wish. NVIDIA's wheels get a marker, since not every system has them.
    pub fn for_this_system(&self, wish: &Wish) -> Wish {
        let marker = cuda_wheels::by_wheel(&wish.name).map(|_| self.platform_marker().to_owned());
        Wish { marker, ..wish.clone() }
    }

    /// False for a marker that rules out this machine or this Python.
    pub fn applies(&self, marker: Option<&str>) -> bool {
        let Some(Ok(marker)) = marker.map(str::parse::<MarkerTree>) else { return true };
        let (host, python) = (&self.snapshot.machine.host, self.snapshot.software.python.version);
        let markers = Platform::of(host, python).markers();
        markers.environment().is_none_or(|here| marker.evaluate(here, &[]))
    }
}

impl Edit {
    /// The options with which a sync includes each package that the plan is about.
    pub fn sync_options(&self, tool: Tool) -> Vec<String> {
        let mut first_places = BTreeMap::new();
        for (wish, place) in &self.written {
            let first = first_places.entry(&wish.name).or_insert(place);
            *first = place.min(first);
        }
        let places: BTreeSet<_> =
            first_places.into_values().chain(self.kept.iter().min()).collect();
        let option = |place: &Place| match (place, tool) {
            (Place::Main, _) | (_, Tool::Pixi) => None,
            (Place::Group(name), Tool::Uv) => Some(format!("--group={name}")),
            (Place::Group(name), Tool::Poetry) => Some(format!("--with={name}")),
            (Place::Extra(name), Tool::Uv) => Some(format!("--extra={name}")),
            (Place::Extra(name), Tool::Poetry) => Some(format!("--extras={name}")),
        };
        places.into_iter().filter_map(option).collect()
    }

    /// Records that `new` replaces the user's `old`.
    pub(super) fn replace(&mut self, old: &Wish, new: &Wish, place: Option<Place>) {
        let bare = |wish: &Wish| Wish { marker: None, ..wish.clone() }.to_string();
        let change = (bare(old), bare(new));
        if goes_against(old, new) && !self.changed_pins.contains(&change) {
            self.changed_pins.push(change);
        }
        self.written.extend(place.map(|place| (new.clone(), place)));
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.written.iter().any(|(wish, _)| wish.name == name)
    }
}

/// True unless `old` surely allows what `new` asks for.
pub(super) fn goes_against(old: &Wish, new: &Wish) -> bool {
    if old.specifier.is_empty() || old.name == new.name && old.specifier == new.specifier {
        return false;
    }
    let pinned = requirement::exact(&new.specifier).map(|pin| pin.version().to_string());
    let lowest = pinned.or_else(|| Some(requirement::floor(&new.specifier)?.to_string()));
    old.name != new.name
        || !requirement::is_plain(&old.specifier)
        || lowest.is_some_and(|version| requirement::excludes(&old.specifier, &version))
}
