//! Puts the plan of `gpucompat fix`, and what became of it, into words.

use similar::TextDiff;

use super::{
    fixes, owner,
    shell::Shell,
    words::{Words, list_some},
};
use crate::assess::Case;
use crate::model::owner::TextFile;
use crate::model::repair::{Download, FileDiff, Repair, RepairOutcome, Stage, UserStep};
use crate::model::{
    Action, Install, Report, SCHEMA, Severity, Verdict, address::without_credentials,
};
use crate::plan::owner::{
    Choice, Route, Way, download_estimate,
    edit::{Edit, Obstacle},
};

const MOST_PACKAGES_NAMED: usize = 6;
pub const UNFINISHED: &str = "an earlier fix is still running, or was cut short. Undo it, or delete its folder to keep things as they are";

/// A file, and its edit or the obstacle to one.
pub type FileEdit<'a> = (&'a TextFile, Result<Edit, Obstacle>);

fn empty(report: Report) -> Repair {
    Repair {
        schema: SCHEMA,
        outcome: RepairOutcome::NothingToDo,
        applied: false,
        summary: String::new(),
        owner: None,
        actions: Vec::new(),
        command: None,
        cures_all: false,
        expected: None,
        edits: Vec::new(),
        changes: Vec::new(),
        download: None,
        notes: Vec::new(),
        steps_for_user: Vec::new(),
        failure: None,
        report,
    }
}

/// The plan before anything is resolved.
pub fn planned(case: Case, choice: &Choice, route: Option<&Route>, report: Report) -> Repair {
    let mut repair = Repair { owner: route.map(owner::name), ..empty(report) };
    let words = Words::for_machine(case);
    for fix in choice.for_user.iter().map(|plan| fixes::fix(words, plan)) {
        let step = UserStep { summary: fix.summary, command: fix.command };
        if !repair.steps_for_user.contains(&step) {
            repair.steps_for_user.push(step);
        }
    }
    match route.filter(|route| can_be_applied(route)) {
        Some(route) => add_plan(&mut repair, case, choice, route),
        None => add_nothing(&mut repair, case, choice),
    }
    repair
}

/// False if the user has to edit the project, or conda's packages have to make way for wheels.
fn can_be_applied(route: &Route) -> bool {
    !matches!(route.way, Way::Project(_, Err(_))) && route.removed_from_conda.is_empty()
}

fn add_nothing(repair: &mut Repair, case: Case, choice: &Choice) {
    if !choice.plan.steps.is_empty() {
        let fix = fixes::fix(Words::for_machine(case), &choice.plan);
        repair.steps_for_user.insert(0, UserStep { summary: fix.summary, command: fix.command });
    }
    let has_warning = repair.report.findings.iter().any(|it| it.severity == Severity::Warning);
    let (outcome, summary) = match repair.report.verdict {
        _ if !repair.steps_for_user.is_empty() => {
            (RepairOutcome::LeftToUser, "gpucompat cannot take the next step for you")
        }
        Verdict::Runs if has_warning => {
            (RepairOutcome::NothingToDo, "nothing to fix; `gpucompat` shows the warnings")
        }
        Verdict::Runs => (RepairOutcome::NothingToDo, "nothing to fix"),
        _ => (RepairOutcome::NothingToDo, "no fix is known; `gpucompat` shows the whole report"),
    };
    (repair.outcome, repair.summary) = (outcome, summary.to_owned());
}

fn add_plan(repair: &mut Repair, case: Case, choice: &Choice, route: &Route) {
    let (words, plan) = (Words::for_machine(case), &choice.plan);
    let fix = fixes::fix(words, plan);
    let others = fix.actions.iter().filter(|action| !action.changes_packages());
    let own_steps = others.filter_map(|action| user_step(case, action));
    repair.steps_for_user.splice(..0, own_steps.collect::<Vec<_>>());
    repair.expected = Some(match (plan.cures_all, plan.leaves.is_empty()) {
        (true, _) if repair.steps_for_user.is_empty() => "runs".to_owned(),
        (true, _) => "runs, once you have taken the steps below".to_owned(),
        (false, true) => "not known until it is applied".to_owned(),
        (false, false) => "still fails, for a cause that this plan does not cure".to_owned(),
    });
    repair.outcome = RepairOutcome::Planned;
    repair.summary = fixes::summary(words, plan);
    (repair.actions, repair.command, repair.cures_all) = (fix.actions, fix.command, fix.cures_all);
    repair.download = download_estimate(plan, route).map(|bytes| Download {
        bytes,
        uncounted: 0,
        is_estimate: true,
    });
    show_edits(repair, route, route.requirements_edit(&[], &[]).as_ref());
}

fn user_step(case: Case, action: &Action) -> Option<UserStep> {
    let summary = match action {
        Action::SetVariable { name, .. } => format!("set {name} wherever the program starts"),
        Action::UnsetVariable { name } => format!("remove {name} wherever the program starts"),
        Action::PrependLibraryPath { .. } => {
            "put the libraries on the library path wherever the program starts".to_owned()
        }
        Action::Advice { text, .. } => text.clone(),
        _ => return None,
    };
    let command = Shell::of(case.snapshot).command(std::slice::from_ref(action));
    Some(UserStep { summary, command })
}

/// Sets the diffs and the notes. `requirements` is the edit of a `requirements.txt`.
pub fn show_edits(repair: &mut Repair, route: &Route, requirements: Option<&FileEdit>) {
    (repair.edits, repair.notes) = (Vec::new(), Vec::new());
    let of_project = match &route.way {
        Way::Project(project, edit) => Some((&project.manifest, edit)),
        _ => None,
    };
    for (file, edit) in of_project.into_iter().chain(requirements.map(|(file, it)| (*file, it))) {
        repair.notes.extend(owner::requirements_note(file, edit));
        if let Some(edit) = edit.as_ref().ok().filter(|edit| edit.text != file.text) {
            let (old, new) = (file.text.replace('\r', ""), edit.text.replace('\r', ""));
            let diff =
                TextDiff::from_lines(&old, &new).unified_diff().context_radius(1).to_string();
            repair
                .edits
                .push(FileDiff { path: file.path.clone(), diff: without_credentials(&diff) });
        }
    }
    if let Way::Project(project, _) = route.way
        && !repair.edits.is_empty()
    {
        repair.notes.push(format!("{} is updated to match", project.tool.lock_file()));
    }
    if let Way::NewEnvironment(folder) = route.way {
        repair.notes.push(format!(
            "the system manages this Python (PEP 668), so it stays as it is, and the GPU packages \
             go into {folder}"
        ));
    }
}

/// Sets the steps that remain once the plan is applied and `repair.report` is the new report.
pub fn after_applying(repair: &mut Repair, case: Case, route: &Route) {
    if let Way::NewEnvironment(folder) = route.way {
        let shell = Shell::of(case.snapshot);
        let command = (!case.is_windows() && !case.in_notebook())
            .then(|| format!(". {}", shell.quote(&format!("{folder}/bin/activate"))));
        let summary = format!("use {folder} from now on, and install your other packages there");
        repair.steps_for_user.push(UserStep { summary, command });
    } else if case.in_notebook() {
        let summary = fixes::restart_python(case).to_owned();
        repair.steps_for_user.push(UserStep { summary, command: None });
    }
}

/// The line of progress for a stage.
pub fn stage(stage: Stage) -> &'static str {
    match stage {
        Stage::Prepare => "Preparing",
        Stage::Resolve => "Resolving",
        Stage::Download => "Downloading",
        Stage::Remove => "Removing the old packages",
        Stage::Install => "Installing",
        Stage::Check => "Judging the environment again",
        Stage::Restore => "Putting everything back",
    }
}

/// What a failed restoration leaves, and the commands that put it right.
pub fn unrestored(
    case: Case,
    can_retry: Option<&str>,
    paths: &[String],
    pins: &[String],
    conda_pins: &[String],
) -> (Vec<String>, Vec<String>) {
    let shell = Shell::of(case.snapshot);
    let (mut left, mut commands) = (Vec::new(), Vec::new());
    if !paths.is_empty() {
        left.push(format!("these are not as they were: {}", list_some(paths, MOST_PACKAGES_NAMED)));
    }
    if let Some(folder) = can_retry {
        left.push(format!("the old files are kept in {folder}"));
        let python = case.snapshot.software.python.executable.as_deref().unwrap_or("python");
        commands.push(format!("gpucompat fix --undo --python {}", shell.quote(python)));
    }
    let all = [pins, conda_pins].concat();
    if !all.is_empty() {
        left.push(format!("files are lost of {}", list_some(&all, MOST_PACKAGES_NAMED)));
    }
    if !pins.is_empty() {
        let install = Install { reinstall: true, ..Install::of(pins) };
        commands.extend(shell.command(&[install.into()]));
    }
    if !conda_pins.is_empty() {
        let python = &case.snapshot.software.python;
        let conda = python.owner.as_ref().and_then(|owner| owner.conda.as_ref());
        let start = ["install", "--force-reinstall", "-p", python.prefix.as_deref().unwrap_or(".")];
        let words = start.into_iter().chain(conda_pins.iter().map(String::as_str));
        commands
            .push(conda.map_or("pixi reinstall".to_owned(), |it| shell.program(&it.name, words)));
    }
    (left, commands)
}

/// Replaces the plan with the outcome of `--undo`.
pub fn undone(repair: &mut Repair, was_unfinished: bool) {
    let (outcome, summary) = if was_unfinished {
        (RepairOutcome::Undone, "the unfinished fix is undone")
    } else {
        (RepairOutcome::NothingToDo, "nothing to undo: no fix was left unfinished")
    };
    *repair = Repair { outcome, summary: summary.to_owned(), ..empty(repair.report.clone()) };
}

pub fn copied(copy: &str) -> String {
    format!("the file as it was just now, with any edits of yours, is kept as {copy}")
}

/// Withdraws a report on an environment that has changed since.
pub fn not_judged_again(report: &mut Report) {
    (report.verdict, report.ok) = (Verdict::Unknown, false);
    "The environment has changed, and could not be judged again.".clone_into(&mut report.summary);
    (report.layers, report.packages, report.findings) = (Vec::new(), Vec::new(), Vec::new());
}
