//! Rules for building from source. They read a [`Job`] and a `Toolchain`, and give [`Obstacle`]s.
//!
//! `job` has the rules that hold for any toolchain, `compilers` those for the toolkit and the host
//! compiler, and `targets` those for the GPUs to build for. [`weigh`] lets a trial build overrule them.

mod compilers;
mod job;
mod obstacle;
mod request;
mod targets;

pub use job::Job;
pub use obstacle::{Limit, Obstacle, Role, Scope};
pub use request::Request;
pub use targets::Targets;

use crate::model::{
    Severity, Verdict,
    toolchain::{Stage, StageResult, Toolchain, TrialBuild},
};

/// What the rules expect of one toolchain.
#[derive(Debug, Clone)]
pub struct Prediction<'a> {
    /// What the build would hold code for, with the advised variables.
    pub targets: Targets,
    /// Errors come first.
    pub obstacles: Vec<Obstacle<'a>>,
}

impl Prediction<'_> {
    pub fn has_error_in(&self, scope: Scope) -> bool {
        self.obstacles.iter().any(|it| it.severity() == Severity::Error && it.scope() == scope)
    }

    pub fn verdict(&self) -> Verdict {
        self.obstacles.iter().map(Obstacle::verdict).max().unwrap_or(Verdict::Runs)
    }
}

pub fn predict<'a>(job: Job<'a>, toolchain: &Toolchain) -> Prediction<'a> {
    let mut obstacles = job::judge(job);
    let mut targets = Targets::default();
    if job.needs_toolchain() {
        obstacles.extend(compilers::judge(job, toolchain));
        targets = targets::judge(job, toolchain.kit.value(), &mut obstacles);
    }
    obstacles.sort_by_key(|it| (it.severity(), it.scope()));
    Prediction { targets, obstacles }
}

/// Withdraws the obstacles that the trial disproved, and adds the failures that no rule explains.
pub fn weigh(prediction: &mut Prediction, trial: &TrialBuild) {
    let obstacles = &mut prediction.obstacles;
    let has_passed = |stage: &Stage| trial.get(stage) == Some(&StageResult::Passed);
    obstacles.retain(|it| it.stages().is_empty() || !it.stages().iter().all(has_passed));
    for (&stage, result) in trial {
        let is_explained = obstacles.iter().any(|it| it.may_explain(stage));
        match result {
            StageResult::Failed(error) if !is_explained => {
                obstacles.push(Obstacle::TrialFailed { stage, error: error.clone() });
            }
            StageResult::Unfinished(why) if !obstacles.iter().any(Obstacle::is_no_answer) => {
                obstacles.push(Obstacle::NoAnswer(why.clone()));
            }
            _ => {}
        }
    }
    obstacles.sort_by_key(|it| (it.severity(), it.scope()));
}
