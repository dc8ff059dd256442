//! The target and the user's choice of extras and groups, and tests of a file against them.

use std::{collections::BTreeSet, str::FromStr};

use uv_pep440::{Version, VersionSpecifiers};
use uv_pep508::{MarkerEnvironment, MarkerTree};

use super::error::ManifestError;
use super::input::Input;
use super::marker;
use super::types::Manifest;
use crate::model::normalise_name;

/// No Python has had a later patch release.
const LAST_PATCH: u64 = 40;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Choice<'a> {
    /// The target's Python and platform.
    pub markers: &'a MarkerEnvironment,
    pub extras: &'a [String],
    /// The dependency groups to install, besides those that the file's own tool installs.
    pub groups: &'a [String],
}

/// A set of normalised names.
pub type Names = BTreeSet<String>;

pub fn names<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> Names {
    names.into_iter().map(|name| normalise_name(name.as_ref())).collect()
}

/// The valid names among `names`, as the types that `uv_pep508` takes.
pub fn typed<'a, T: FromStr>(names: impl IntoIterator<Item = &'a String>) -> Vec<T> {
    names.into_iter().filter_map(|name| name.parse().ok()).collect()
}

/// The extras and groups that a file defines.
#[derive(Default)]
pub struct Offer {
    pub extras: Names,
    pub groups: Names,
    pub default_groups: Names,
}

/// The extras and groups to install.
pub struct Selection {
    pub extras: Names,
    pub groups: Names,
}

impl Choice<'_> {
    /// Checks the choice against a file's offer, and lists in `manifest` what was not chosen.
    pub(super) fn select(
        &self,
        input: &Input,
        offer: Offer,
        manifest: &mut Manifest,
    ) -> Result<Selection, ManifestError> {
        let (extras, mut groups) = (names(self.extras), names(self.groups));
        for (kind, chosen, known) in
            [("extra", &extras, &offer.extras), ("group", &groups, &offer.groups)]
        {
            if let Some(name) = chosen.difference(known).next() {
                let known = known.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
                let known = if known.is_empty() { "none" } else { &known };
                return Err(input.bad_choice(format!("has no {kind} named {name}; it has {known}")));
            }
        }
        groups.extend(offer.default_groups);
        manifest.other_groups = offer.groups.difference(&groups).cloned().collect();
        manifest.other_extras =
            offer.extras.difference(&extras).chain(&manifest.other_groups).cloned().collect();
        Ok(Selection { extras, groups })
    }

    /// True if `marker` is absent, or holds for the target with these extras.
    pub(super) fn satisfies(
        &self,
        marker: Option<&str>,
        extras: &[uv_normalize::ExtraName],
    ) -> Result<bool, String> {
        holds(marker, &|comparison| comparison.evaluate(self.markers, extras))
    }

    /// True if `specifier` allows the target's Python, or is malformed. A target such as 3.12.0
    /// stands for any 3.12, since a what-if names no patch release.
    pub(super) fn has_python(&self, specifier: &str) -> bool {
        let Ok(specifier) = specifier.parse::<VersionSpecifiers>() else { return true };
        let python = self.markers.python_full_version().version.only_release();
        match *python.release() {
            [major, minor] | [major, minor, 0] => (0..=LAST_PATCH)
                .any(|patch| specifier.contains(&Version::new([major, minor, patch]))),
            _ => specifier.contains(&python),
        }
    }

    pub(super) fn require_python(
        &self,
        input: &Input,
        specifier: Option<&str>,
    ) -> Result<(), ManifestError> {
        match specifier {
            Some(specifier) if !self.has_python(specifier) => {
                Err(input.nothing_for(self.target(), format!("Python {specifier}")))
            }
            _ => Ok(()),
        }
    }

    /// Fails if a lock names the environments that it covers, and the target is not among them.
    pub(super) fn require_environment(
        &self,
        input: &Input,
        environments: &[String],
    ) -> Result<(), ManifestError> {
        let covers = |marker: &String| self.satisfies(Some(marker), &[]) != Ok(false);
        if environments.is_empty() || environments.iter().any(covers) {
            return Ok(());
        }
        Err(input.nothing_for(self.target(), environments.join(", or ")))
    }

    /// Such as "Python 3.12 on Linux x86_64".
    pub(super) fn target(&self) -> String {
        let markers = self.markers;
        let (system, machine) = (markers.platform_system(), markers.platform_machine());
        format!("Python {} on {system} {machine}", markers.python_version())
    }

    /// conda's name for the target's platform, such as `linux-64`.
    pub(super) fn conda_platform(&self) -> String {
        let system = match self.markers.sys_platform() {
            "win32" => "win",
            "darwin" => "osx",
            other => other,
        };
        match self.markers.platform_machine().to_lowercase().as_str() {
            "x86_64" | "amd64" => format!("{system}-64"),
            machine => format!("{system}-{machine}"),
        }
    }
}

/// True if `marker` is absent, or holds when `test` decides each comparison.
pub fn holds(marker: Option<&str>, test: &dyn Fn(MarkerTree) -> bool) -> Result<bool, String> {
    let Some(marker) = marker.map(str::trim).filter(|marker| !marker.is_empty()) else {
        return Ok(true);
    };
    marker::evaluate(marker, test).ok_or_else(|| format!("`{marker}` is not a valid marker"))
}
