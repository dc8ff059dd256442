//! [`Judged`]: the input of the words for one toolchain.

use crate::assess::toolchain::Prediction;
use crate::model::{
    LaunchOutcome,
    toolchain::{StageResult, Toolchain, TrialBuild},
};

/// A toolchain, with what the rules and the trial made of it.
#[derive(Debug)]
pub struct Judged<'a> {
    pub toolchain: Toolchain,
    pub prediction: Prediction<'a>,
    /// Empty if no trial was made.
    pub trial: TrialBuild,
}

impl Judged<'_> {
    pub(super) fn outcome(&self) -> LaunchOutcome {
        let results = || self.trial.values();
        if results().any(|it| matches!(it, StageResult::Failed(_))) {
            LaunchOutcome::Failed
        } else if !self.trial.is_empty() && results().all(|it| *it == StageResult::Passed) {
            LaunchOutcome::Ran
        } else {
            LaunchOutcome::Untested
        }
    }
}
