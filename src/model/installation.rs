//! [`Installation`]: what was observed of an installed package besides its GPU code.

use serde::{Deserialize, Serialize};

use super::{Fact, Release};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Installation {
    pub damage: Vec<Damage>,
    /// The newest version of each C or C++ runtime interface that its main libraries need.
    pub system_needs: Vec<SystemNeed>,
    /// The path of the toolkit's file that it compiles with. Unknown if it needs none.
    pub compile_file: Fact<String>,
}

/// A sign that an installation is incomplete.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Damage {
    UnreadableFolder {
        path: String,
        why: String,
    },
    /// A file that the package's metadata lists, and that importing it needs.
    MissingFile {
        path: String,
    },
    /// The compiled core is for another version of Python than the interpreter's.
    OtherPython {
        path: String,
        built_for: Release,
    },
    /// The distribution with the framework's other half is absent, or has a version that is refused.
    Partner {
        name: String,
        specifier: String,
        installed: Option<String>,
    },
    /// The package's folder is in `site-packages`, and its `.dist-info` folder is not.
    NoMetadata,
    /// A folder that pip renamed before it was interrupted, such as `~orch`.
    Remains {
        path: String,
        is_all_that_is_left: bool,
    },
}

impl Damage {
    /// The name of the framework's other half, if the damage is that it is not installed.
    pub fn absent_partner(&self) -> Option<&str> {
        match self {
            Self::Partner { name, installed: None, .. } => Some(name),
            _ => None,
        }
    }
}

/// A symbol version that a library needs, such as `GLIBC_2.28`, and the newest on offer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SystemNeed {
    /// `GLIBC`, `GLIBCXX`, `CXXABI` or `MSVC`.
    pub interface: String,
    pub version: Release,
    /// The name of the package's file that needs it.
    pub needed_by: String,
    /// The path of the system's library that the loader would take, or its name if there is none.
    pub provider: String,
    pub newest_provided: Release,
}

impl SystemNeed {
    pub const VISUAL_CPP: &str = "MSVC";
    /// The version of a library that is not there at all.
    pub const ABSENT: Release = Release::new(0, 0, 0);

    pub fn is_visual_cpp(&self) -> bool {
        self.interface == Self::VISUAL_CPP
    }

    pub fn is_glibc(&self) -> bool {
        self.interface == "GLIBC"
    }
}
