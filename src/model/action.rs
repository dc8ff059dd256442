//! [`Action`]: one thing that a fix does, as data. Its JSON is public.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;

use super::{DriverApi, Installer};

/// `plan` makes actions, and `present` turns them into a command for the user's shell.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    Install(Install),
    InstallConda(CondaInstall),
    /// Writes the actions after it into a project's file, so that the project's lock keeps them.
    EditProject {
        file: String,
    },
    /// Makes the virtual environment that the actions after it change.
    CreateEnvironment {
        path: String,
    },
    Uninstall {
        packages: Vec<String>,
        installer: Installer,
    },
    /// Compiles the installed version again, with these variables set and these options for pip.
    Rebuild {
        requirement: String,
        variables: BTreeMap<String, String>,
        options: Vec<String>,
    },
    SetVariable {
        name: String,
        value: String,
    },
    UnsetVariable {
        name: String,
    },
    /// Puts folders first on `LD_LIBRARY_PATH`, or on Windows' `PATH`.
    PrependLibraryPath {
        folders: Vec<String>,
    },
    /// `cuda` and `branch` are the oldest that will do. `branch` is `None` past our table.
    UpgradeDriver {
        cuda: DriverApi,
        branch: Option<u32>,
    },
    /// A step that only the user can take, and a command that helps with it.
    Advice {
        text: String,
        command: Option<String>,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Install {
    /// In PEP 508's form, such as `torch==2.14.1+cu126`.
    pub requirements: Vec<String>,
    /// The index to use in place of the user's default.
    pub index: Option<String>,
    /// Install these again even if they are there, and leave their dependencies alone.
    pub reinstall: bool,
    /// Take the newest version even if an older one is installed.
    pub upgrade: bool,
    /// The package that must come as a wheel, since building it would take an hour.
    pub only_binary: Option<String>,
}

impl Install {
    pub fn of(requirements: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { requirements: requirements.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// The arguments for `pip install`, which `uv pip install` takes too.
    pub fn arguments(&self) -> Vec<&str> {
        let mut arguments = Vec::new();
        if self.reinstall {
            arguments.extend(["--force-reinstall", "--no-deps"]);
        }
        if self.upgrade {
            arguments.push("--upgrade");
        }
        arguments.extend(self.only_binary.iter().flat_map(|name| ["--only-binary", name]));
        arguments.extend(self.requirements.iter().map(String::as_str));
        arguments.extend(self.index.iter().flat_map(|index| ["--index-url", index]));
        arguments
    }
}

/// An install from conda-forge.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct CondaInstall {
    pub specs: Vec<CondaSpec>,
    /// The newest major version of CUDA that the builds may be for.
    pub cuda: Option<u32>,
    /// The driver that conda must assume, because it comes from a what-if.
    pub assumed_driver: Option<DriverApi>,
    /// Install the present builds again.
    pub reinstall: bool,
}

impl CondaInstall {
    /// The arguments for `conda install`.
    pub fn arguments(&self) -> Vec<String> {
        let options =
            ["-c", "conda-forge"].into_iter().chain(self.reinstall.then_some("--force-reinstall"));
        options.map(str::to_owned).chain(self.specs.iter().map(CondaSpec::to_string)).collect()
    }
}

/// A conda requirement. It is written as conda reads it: `pytorch=*=cuda*` or `cudnn<9.11`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CondaSpec {
    pub name: String,
    /// `*` for any version.
    pub version: String,
    pub build: Option<String>,
}

impl CondaSpec {
    pub fn new(name: &str, version: &str, build: Option<&str>) -> Self {
        Self { name: name.to_owned(), version: version.to_owned(), build: build.map(str::to_owned) }
    }
}

impl fmt::Display for CondaSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, version, build } = self;
        let sign = if version.starts_with(['<', '>', '=', '!', '~']) { "" } else { "=" };
        match build {
            Some(build) if sign.is_empty() => write!(f, "{name} {version} {build}"),
            Some(build) => write!(f, "{name}={version}={build}"),
            None if version == "*" => f.write_str(name),
            None => write!(f, "{name}{sign}{version}"),
        }
    }
}

impl Serialize for CondaSpec {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl From<Install> for Action {
    fn from(install: Install) -> Self {
        Self::Install(install)
    }
}

impl Action {
    /// True for an action that an installer carries out.
    pub fn changes_packages(&self) -> bool {
        matches!(
            self,
            Self::Install(_)
                | Self::InstallConda(_)
                | Self::Uninstall { .. }
                | Self::Rebuild { .. }
        )
    }

    pub fn set(name: &str, value: impl Into<String>) -> Self {
        Self::SetVariable { name: name.to_owned(), value: value.into() }
    }

    pub fn unset(name: &str) -> Self {
        Self::UnsetVariable { name: name.to_owned() }
    }
}
