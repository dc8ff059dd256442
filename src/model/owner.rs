//! [`Owner`]: the tools and files that decide what an environment holds. A fix goes through them.

use serde::{Deserialize, Serialize};

use super::Release;

/// Only an environment on this machine has an owner. A saved snapshot never holds one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Owner {
    /// The project whose lock file the environment follows.
    pub project: Option<Project>,
    /// The program that made a conda environment: conda, mamba or micromamba.
    pub conda: Option<Program>,
    /// The path of uv, if it is installed.
    pub uv: Option<String>,
    /// True if a variable gives uv a default index, which outranks `--index-url`.
    pub has_uv_index: bool,
    /// The version of the environment's own pip, if it has one.
    pub pip: Option<Release>,
    /// Where to make a virtual environment, if the system forbids installing here (PEP 668).
    pub new_environment: Option<String>,
    pub requirements: Option<RequirementsFile>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project {
    pub tool: Tool,
    /// The path of the tool's program, if it is installed.
    pub program: Option<String>,
    pub folder: String,
    /// `pyproject.toml` or `pixi.toml`.
    pub manifest: TextFile,
    /// pixi's name for the environment.
    pub environment: Option<String>,
    /// The other packages that require a framework's CPU build, each as (requirer, required).
    pub needs: Vec<(String, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    Uv,
    Poetry,
    Pixi,
}

impl Tool {
    pub fn program(self) -> &'static str {
        match self {
            Self::Uv => "uv",
            Self::Poetry => "poetry",
            Self::Pixi => "pixi",
        }
    }

    pub fn lock_file(self) -> &'static str {
        match self {
            Self::Uv => "uv.lock",
            Self::Poetry => "poetry.lock",
            Self::Pixi => "pixi.lock",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    pub name: String,
    /// `None` if it is not installed.
    pub path: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TextFile {
    pub path: String,
    pub text: String,
}

/// A `requirements.txt` beside the environment, or in the working folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequirementsFile {
    pub file: TextFile,
    /// True if it lies beside the environment and is UTF-8, so that `fix` may write it.
    pub may_edit: bool,
}
