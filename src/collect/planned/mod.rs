//! Software that is not installed yet, as a source of a snapshot's `Software`.
//!
//! [`select`] turns a `Manifest` into a [`Selection`]: the wheels that an installer would take, and
//! what cannot be known beforehand. `lookup` finds each wheel's contents in the catalogue, in a
//! table (`stand_in`) or at its address, and `closure` adds what pinned packages require.
//! [`Selection::into_software`] then reads the wheels as `packages` reads an environment.
//!
//! Only `resolver` uses the network, through the [`Network`] that the caller supplies.

mod closure;
mod conda;
mod indexes;
mod lookup;
pub mod resolver;
mod selection;
mod stand_in;

pub use closure::Follow;
pub use resolver::Network;
pub use selection::{Selection, Site};
pub use stand_in::table_build;

use super::manifest::{Entry, Format, Manifest, Source};
use crate::model::{Platform, prospect::WhyUnread};
use crate::tables::gpu_packages;
use lookup::Lookup;

/// True if only a resolver can tell which versions the file gives.
pub fn is_loose(manifest: &Manifest) -> bool {
    let is_open = |entry: &Entry| {
        entry.version.is_none() && matches!(entry.source, Source::Default | Source::Index(_))
    };
    // uv would add PyPI's copy of each package that conda supplies.
    !manifest.is_complete && !is_condas(manifest) && manifest.entries.iter().any(is_open)
}

pub fn is_condas(manifest: &Manifest) -> bool {
    matches!(manifest.format, Format::CondaEnvironment | Format::PixiLock)
}

/// The wheels for a manifest. With a network, a wheel that the catalogue lacks is read.
pub fn select(
    manifest: &Manifest,
    platform: &Platform,
    follow: Follow,
    network: Option<&dyn Network>,
) -> Selection {
    let lookup = Lookup { manifest, platform, network };
    let mut selection = Selection::new(platform);
    conda::add(manifest, &mut selection);
    for entry in manifest.entries.iter().filter(|it| !matches!(it.source, Source::Conda { .. })) {
        if entry.version.is_some() || !matches!(entry.source, Source::Default | Source::Index(_)) {
            lookup.add(entry, &mut selection);
        }
    }
    // A comment can make a file that was written by hand look complete, and pip fills any gap.
    let is_unchecked = |entry: &Entry| entry.hashes.is_empty() && entry.files.is_empty();
    let may_have_gaps =
        manifest.format == Format::Requirements && manifest.entries.iter().all(is_unchecked);
    if !manifest.is_complete || may_have_gaps {
        closure::complete(&lookup, follow, &mut selection);
    }
    if !manifest.is_complete && follow == Follow::All {
        note_open_dependencies(manifest, &mut selection);
    }
    if selection.wheels.is_empty()
        && selection.unjudged.is_empty()
        && !manifest.other_extras.is_empty()
    {
        selection.leave(&file_name(manifest), None, WhyUnread::ExtrasLeftOut);
    }
    for line in &manifest.unread {
        selection.leave(&line.text, None, WhyUnread::Line(line.why));
    }
    stand_in::drop_supplied(&mut selection.wheels);
    selection
}

/// Records the dependencies that a file of pins leaves to the installer, and that may use a GPU.
fn note_open_dependencies(manifest: &Manifest, selection: &mut Selection) {
    let of_pip = manifest.entries.iter().filter(|it| !matches!(it.source, Source::Conda { .. }));
    selection.not_followed =
        of_pip.map(|it| it.name.clone()).filter(|it| !selection.mentions(it)).collect();
    for entry in &manifest.entries {
        let brought: Vec<_> =
            gpu_packages::brought_by(&entry.name).filter(|it| !selection.mentions(it)).collect();
        if !brought.is_empty() {
            selection.leave(
                &entry.name,
                entry.version.as_deref(),
                WhyUnread::BringsUnpinned(brought),
            );
        }
    }
    if selection.wheels.is_empty() && selection.unjudged.is_empty() && !manifest.entries.is_empty()
    {
        selection.leave(&file_name(manifest), None, WhyUnread::DependenciesNotListed);
    }
}

fn file_name(manifest: &Manifest) -> String {
    manifest.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
