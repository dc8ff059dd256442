//! Reads the facts that fit on one line: package lists, variables, GPU names and errors.
//!
//! [`Lines`] takes each line in order. It keeps a [`Listed`] for each GPU package, and an
//! [`ErrorLine`] for each error, known or not.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use super::{clean::pattern, names, smi_table};
use crate::model::normalise_name;
use crate::tables::frameworks;

const MOST_PACKAGES: usize = 200;
const MOST_ERROR_LINES: usize = 64;
const LONGEST_QUOTE: usize = 160;
/// How much of an error's message may follow its first line.
const LONGEST_CONTINUATION: usize = 160;
const TRACEBACK: &str = "Traceback (most recent call last)";

/// A row of `pip list`, `pip freeze`, `conda list` or collect_env.
static ROW: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^[ |+`-]*(?:\[(?:pip3?|conda)\] *)?([A-Za-z][A-Za-z0-9_.-]{0,60}(?:\[[a-z0-9_, -]{1,60}\])?)(?: *==? *|:? +|[ ]*\| *| @ [^ ]*/[A-Za-z0-9_]+-)",
        r"([0-9]+\.[0-9][A-Za-z0-9.+%]{0,60})(?:[ =]+([A-Za-z0-9_.]+))?"
    ))
});
static SHOWN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ *(Name|Version): +([A-Za-z0-9][A-Za-z0-9_.+-]{0,60}) *$"));
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"((?:CUDA|HIP|ROCR)_VISIBLE_DEVICES|HSA_OVERRIDE_GFX_VERSION)(?:["']\] *= *|=|: *)"#,
        r#"["']?(-?[0-9][0-9,.]{0,60}|NoDevFiles|["' ]|$)"#
    ))
});
/// The text that introduces the message of an exception or of a logged error.
pub const FATAL_START: &str =
    r"[A-Za-z](?:Error|Exception):|(?:^|[ \[])(?:Error|ERROR|error|fatal|FATAL) ?[:\[\]]";
/// Any sign of an error. It is broad on purpose: a text with such a line must not be called
/// healthy.
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let others = concat!(
        "[Ff]ailed(?:[ :.]|$)|",
        "[Ss]egmentation fault|core dumped|access violation|(?:CUDA|HIP|NCCL) error|terminate called|",
        "is not supported|Could not [^c]|Cannot |Unable to |ERR!|",
        // How a shell, a launcher or the kernel reports a process that died.
        r"(?:^| )(?:Killed|Aborted|Terminated|Bus error|Illegal instruction|OOMKilled)(?: |$)|",
        r"SIG(?:SEGV|KILL|ABRT|BUS|ILL)|[Ee]xit(?:ed with)? ?(?:code|status):? +-?[1-9]|",
        r"Fatal Python error|panic(?:ked at|:)|NVRM: Xid|^[A-Za-z.]+(?:Error|Exception|Interrupt) *$"
    );
    pattern(&format!("{FATAL_START}|{others}"))
});

/// A line that reports an error, with the lines around it, since the message may be wrapped.
#[derive(Debug, Default)]
pub struct ErrorLine {
    pub before: String,
    pub line: String,
    /// The text that follows, up to a blank line.
    pub after: String,
    is_complete: bool,
}

impl ErrorLine {
    pub fn quote(&self) -> String {
        self.line.trim().chars().take(LONGEST_QUOTE).collect()
    }

    fn push_line(&mut self, line: &str) {
        self.is_complete |= line.trim().is_empty() || self.after.len() >= LONGEST_CONTINUATION;
        if !self.is_complete {
            self.after.push_str(line);
        }
    }
}

/// A package in a list such as `pip list`'s.
#[derive(Debug, Clone)]
pub struct Listed {
    pub version: String,
    /// Such as `py3.11_cuda12.4_cudnn9.1.0_0`.
    pub conda_build: Option<String>,
    /// The extras of a line such as `jax[cuda12]==0.5.3`.
    pub extras: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Lines {
    /// The listed packages that matter for GPUs.
    pub packages: BTreeMap<String, Listed>,
    /// The number of package rows seen, including those of other packages.
    pub rows: usize,
    pub variables: BTreeMap<String, String>,
    pub errors: Vec<ErrorLine>,
    pub smi_table: smi_table::Table,
    /// The first GPU that any line names.
    pub named_gpu: Option<String>,
    /// The number of tracebacks with no error line: the paste is cut off, or the exception is
    /// unusual.
    open_tracebacks: usize,
    previous: String,
    /// The name that `pip show` has just printed.
    shown: Option<String>,
}

impl Lines {
    pub fn push_line(&mut self, line: &str) {
        if let Some(last) = self.errors.last_mut() {
            last.push_line(line);
        }
        if SHOWN.is_match(line)
            && let Some((_, [key, value])) = SHOWN.captures(line).map(|found| found.extract())
        {
            match (key, self.shown.take()) {
                ("Name", _) => self.shown = Some(value.to_owned()),
                (_, Some(name)) => self.add(&name, value, None),
                _ => {}
            }
        } else if ROW.is_match(line)
            && let Some(row) = ROW.captures(line)
        {
            self.add(&row[1], &row[2].replace("%2B", "+"), row.get(3).map(|build| build.as_str()));
        } else if let Some(installed) = line.trim_start().strip_prefix("Successfully installed ") {
            for (name, version) in installed.split(' ').filter_map(|word| word.rsplit_once('-')) {
                self.add(name, version, None);
            }
        }
        self.note_error(line);
        line.clone_into(&mut self.previous);
        self.smi_table.push_line(line);
        if self.named_gpu.is_none() {
            self.named_gpu = names::gpu_in_line(line).map(str::to_owned);
        }
        if let Some((_, [name, value])) = VARIABLE.captures(line).map(|found| found.extract()) {
            self.variables.insert(name.to_owned(), value.trim_matches(['"', '\'', ' ']).to_owned());
        }
    }

    /// The line to quote for a failure whose message the text does not show.
    pub fn open_traceback(&self) -> Option<String> {
        (self.open_tracebacks > 0).then(|| TRACEBACK.to_owned())
    }

    fn note_error(&mut self, line: &str) {
        if self.errors.len() < MOST_ERROR_LINES && ERROR.is_match(line) {
            self.open_tracebacks = self.open_tracebacks.saturating_sub(1);
            if self.errors.iter().all(|error| error.line != line) {
                let (before, line) = (self.previous.clone(), line.to_owned());
                self.errors.push(ErrorLine { before, line, ..ErrorLine::default() });
            }
        }
        self.open_tracebacks += usize::from(line.contains(TRACEBACK));
    }

    fn add(&mut self, name: &str, version: &str, build: Option<&str>) {
        self.rows += 1;
        let (name, extras) = name.split_once('[').unwrap_or((name, ""));
        let extras = extras.split([',', ' ', ']']).filter(|it| !it.is_empty()).map(str::to_owned);
        let is_condas = build.is_some_and(|build| build.contains('_') && build != "pypi_0");
        let (name, conda_build) = match normalise_name(name) {
            name if name == "pytorch" => {
                ("torch".to_owned(), build.filter(|build| *build != "pypi_0"))
            }
            name => (name, build.filter(|_| is_condas)),
        };
        let is_version = version.starts_with(|c: char| c.is_ascii_digit())
            && version.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".+".contains(&byte));
        if !is_version || !is_gpu_package(&name) || self.packages.len() >= MOST_PACKAGES {
            return;
        }
        let mut listed = Listed {
            extras: extras.collect(),
            version: version.trim_end_matches('.').to_owned(),
            conda_build: conda_build.filter(|build| build.contains('_')).map(str::to_owned),
        };
        // pip and conda may both list a package, each with details that the other omits.
        if let Some(earlier) = self.packages.remove(&name) {
            if earlier.version.split('+').next() == Some(&listed.version) {
                listed.version = earlier.version;
            }
            listed.conda_build = listed.conda_build.or(earlier.conda_build);
        }
        self.packages.insert(name, listed);
    }
}

fn is_gpu_package(name: &str) -> bool {
    name != "nvidia-smi"
        && (frameworks::is_of_interest(name)
            || frameworks::is_plug_in(name)
            || name.starts_with("nvidia-"))
}
