//! [`Prospect`]: what is known about software that is judged before it is installed, besides its
//! packages.

use serde::{Deserialize, Serialize};

use super::Platform;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Prospect {
    pub platform: Platform,
    /// True if the libraries outside the environment cannot be seen, as on a saved machine.
    pub system_is_unseen: bool,
    /// The packages whose versions nothing fixed, with the newest that fits, which we assumed.
    pub assumed_newest: Vec<(String, String)>,
    /// The pinned packages whose own requirements were not read.
    pub not_followed: Vec<String>,
    /// The project's extras and groups that were left out.
    pub other_extras: Vec<String>,
    pub unjudged: Vec<Unread>,
    /// What `--install` would do to the packages that are there.
    pub changes: Vec<Change>,
}

/// Something that would be installed and may matter for GPUs, and whose contents are not known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unread {
    /// A distribution's name, or a line that names none.
    pub name: String,
    pub version: Option<String>,
    pub why: WhyUnread,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WhyUnread {
    NotInCatalogue,
    /// Its hash or its index shows that it may not be the wheel that the catalogue read.
    OtherWheel,
    NoWheelForPlatform,
    BuiltFromSource,
    FromConda,
    /// Reading its wheel failed, with this message.
    Unreadable(String),
    /// It needs these GPU packages, whose versions nothing fixes.
    BringsUnpinned(Vec<&'static str>),
    /// The file names no GPU package, and need not list every dependency.
    DependenciesNotListed,
    /// The project has no GPU package without its extras and groups, which were not chosen.
    ExtrasLeftOut,
    /// A line of the file that is not a requirement we can follow, and why.
    Line(&'static str),
    /// Another package's requirement excludes its version, so an installer would refuse both.
    Excluded {
        by: String,
        specifier: String,
    },
    /// It writes the same files as this rival, and the installer's order decides which stay.
    Overwrites(String),
    /// It links to a torch whose symbols are not known.
    TorchSymbols,
}

/// A package whose version changes. `None` means that it is not there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
}
