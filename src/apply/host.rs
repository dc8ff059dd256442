//! [`Host`]: the processes, the network and the user, which only the caller can reach.

use std::{collections::BTreeMap, ffi::OsStr, path::Path};

use serde::{Deserialize, Serialize};

use crate::model::repair::{Repair, Stage};
use crate::model::{Report, address::without_credentials};

const MOST_LINES_SHOWN: usize = 12;

pub trait Host {
    /// Runs a program to its end, with no shell and no input.
    fn run(&mut self, command: &Command) -> Result<Output, Stop>;
    /// The size of each file, where its server tells.
    fn sizes(&mut self, queries: &[SizeQuery]) -> Result<Vec<Option<u64>>, Stop>;
    fn announce(&mut self, stage: Stage) -> Result<(), Stop>;
    /// Shows the resolved plan, and returns whether the user wants it.
    fn agrees(&mut self, repair: &Repair) -> Result<bool, Stop>;
    /// Judges the environment of this interpreter in a new process.
    fn judge(&mut self, python: &str) -> Result<Report, Stop>;
}

/// A file's address, or an index's page and the name of a file on it.
#[derive(Debug, Serialize)]
pub struct SizeQuery {
    pub address: String,
    pub file_name: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Command {
    pub words: Vec<String>,
    /// The variables to set, and those to remove (`None`).
    pub variables: BTreeMap<String, Option<String>>,
    pub folder: Option<String>,
    /// How messages name it, such as `uv lock`.
    #[serde(skip)]
    pub title: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Output {
    pub status: i64,
    pub stdout: String,
    pub stderr: String,
}

/// Why the work ends early.
#[derive(Debug, Clone)]
pub enum Stop {
    Interrupted,
    Failed { message: String, output: Vec<String> },
}

impl Stop {
    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed { message: without_credentials(&message.into()), output: Vec::new() }
    }

    /// A failure that quotes the end of a program's output.
    pub fn with_output(message: String, output: &str) -> Self {
        let output = without_credentials(output);
        let lines: Vec<_> = output.lines().map(str::trim_end).filter(|it| !it.is_empty()).collect();
        let last = &lines[lines.len().saturating_sub(MOST_LINES_SHOWN)..];
        Self::Failed { message, output: last.iter().map(|line| (*line).to_owned()).collect() }
    }

    pub fn of_file(path: &Path, cause: &std::io::Error) -> Self {
        Self::failed(format!("{}: {cause}", path.display()))
    }

    pub fn not_installed(program: &str) -> Self {
        Self::failed(format!("{program} owns this environment, but is not on PATH"))
    }

    pub fn unknown_answer(command: &Command) -> Self {
        Self::failed(format!("`{}` answered in a form that gpucompat does not know", command.title))
    }
}

impl Command {
    /// `verb` is one or more words of ours, separated by spaces.
    pub fn new(program: &str, verb: &str) -> Self {
        let name = Path::new(program).file_stem().unwrap_or_default().to_string_lossy();
        let plain: Vec<_> = verb.split(' ').take_while(|word| !word.starts_with("--")).collect();
        let title = format!("{name} {}", plain.join(" "));
        Self { title, ..Self::default() }.args([program]).args(verb.split(' '))
    }

    pub fn args(mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.words.extend(words.into_iter().map(|it| it.as_ref().to_string_lossy().into_owned()));
        self
    }

    pub fn option(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.args([name]).args([value])
    }

    pub fn set(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(name.to_owned(), Some(value.as_ref().to_string_lossy().into_owned()));
        self
    }

    pub fn unset(mut self, names: &[&str]) -> Self {
        self.variables.extend(names.iter().map(|name| ((*name).to_owned(), None)));
        self
    }

    pub fn in_folder(self, folder: &str) -> Self {
        Self { folder: Some(folder.to_owned()), ..self }
    }

    /// Runs the command, and fails unless it succeeds.
    pub fn run(&self, host: &mut dyn Host) -> Result<Output, Stop> {
        let output = host.run(self)?;
        if output.status == 0 {
            return Ok(output);
        }
        let text = if output.stderr.trim().is_empty() { &output.stdout } else { &output.stderr };
        Err(self.failure(&output, text))
    }

    pub fn failure(&self, output: &Output, text: &str) -> Stop {
        Stop::with_output(format!("`{}` ended with status {}", self.title, output.status), text)
    }
}
