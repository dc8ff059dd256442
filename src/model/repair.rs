//! [`Repair`]: what `gpucompat fix` would do, or did. Its JSON is public.

use serde::{Deserialize, Serialize};

use super::{Action, Report};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Repair {
    pub schema: u32,
    pub outcome: RepairOutcome,
    pub applied: bool,
    /// The plan in a sentence, or why there is none.
    pub summary: String,
    /// What the plan goes through, such as `uv project` or `pip`.
    pub owner: Option<String>,
    /// No view shows the actions, so they are not read back.
    #[serde(skip_deserializing)]
    pub actions: Vec<Action>,
    /// The command that does the same by hand.
    pub command: Option<String>,
    /// True if the plan was tested on the snapshot, and everything runs afterwards.
    pub cures_all: bool,
    /// The verdict that the plan is expected to lead to, in words.
    pub expected: Option<String>,
    pub edits: Vec<FileDiff>,
    /// The packages that change. Empty until the owner has resolved the plan.
    pub changes: Vec<PackageChange>,
    pub download: Option<Download>,
    pub notes: Vec<String>,
    /// The steps that gpucompat cannot take.
    pub steps_for_user: Vec<UserStep>,
    pub failure: Option<Failure>,
    /// The state of the environment when the command ends.
    pub report: Report,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RepairOutcome {
    NothingToDo,
    /// Every step is one that only the user can take.
    LeftToUser,
    Planned,
    Declined,
    Applied,
    Failed,
    Interrupted,
    /// A fix that was cut short has been taken back.
    Undone,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileDiff {
    pub path: String,
    /// In the unified format, without the file names.
    pub diff: String,
}

/// `old` is `None` for a new package, and `new` for a removed one. A reinstall has the same twice.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackageChange {
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Download {
    /// The size of the new packages, including those that the installer has in its cache.
    pub bytes: u64,
    /// The number of packages whose size is unknown, and so not counted.
    pub uncounted: usize,
    /// True if the figure comes from our table, because nothing has been resolved yet.
    pub is_estimate: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct UserStep {
    pub summary: String,
    pub command: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub stage: Stage,
    pub message: String,
    /// The last lines that the failed program wrote.
    pub output: Vec<String>,
    /// What is not as it was before. Empty if everything is.
    pub left: Vec<String>,
    /// The commands that put `left` right.
    pub restore: Vec<String>,
}

/// The stages of applying a plan, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Prepare,
    Resolve,
    Download,
    Remove,
    Install,
    Check,
    Restore,
}
