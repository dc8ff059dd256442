//! The terminal view of `gpucompat fix`: the verdict, the plan, and what became of it.

use super::{
    style::{Paint, Style, plain, wrap},
    text,
};
use crate::model::repair::{Download, Failure, PackageChange, Repair, RepairOutcome, Stage};
use crate::model::{Severity, Verdict};

const INDENT: usize = 10;
/// Past this many, NVIDIA's library wheels are only counted, unless verbose.
const MOST_CHANGES: usize = 8;

/// Everything, or only the ending if the plan `was_shown` before it was applied. `apply` is the
/// option that applies a plan, as the caller spells it.
pub fn repair(repair: &Repair, style: Style, was_shown: bool, apply: &str) -> String {
    let has_plan = repair.expected.is_some();
    let verdict = text::headline(&repair.report, style);
    let sections = match repair.outcome {
        RepairOutcome::Planned => {
            let last = format!(
                "Nothing was changed. With {apply}, gpucompat lists every package and the exact download, and asks before it goes on."
            );
            vec![verdict, plan(repair, style), for_user(repair, style), vec![wrap(&last, 0)]]
        }
        RepairOutcome::NothingToDo | RepairOutcome::LeftToUser | RepairOutcome::Undone => {
            vec![verdict, vec![sentence(&repair.summary)], for_user(repair, style)]
        }
        RepairOutcome::Declined => vec![vec!["Nothing was changed.".to_owned()]],
        RepairOutcome::Applied => vec![
            vec!["The fix is applied.".to_owned()],
            verdict,
            remaining_errors(repair, style),
            for_user(repair, style),
        ],
        RepairOutcome::Failed | RepairOutcome::Interrupted => vec![
            if has_plan && !was_shown { plan(repair, style) } else { Vec::new() },
            repair.failure.iter().flat_map(|it| failure(it, style)).collect(),
            verdict,
        ],
    };
    let shows_plan = repair.outcome == RepairOutcome::Applied && !was_shown;
    joined(shows_plan.then(|| plan(repair, style)).into_iter().chain(sections))
}

/// The resolved plan, as it is shown before the question.
pub fn preview(repair: &Repair, style: Style) -> String {
    joined([text::headline(&repair.report, style), plan(repair, style), for_user(repair, style)])
}

fn joined(sections: impl IntoIterator<Item = Vec<String>>) -> String {
    let shown = sections.into_iter().filter(|lines| !lines.is_empty());
    shown.map(|lines| lines.join("\n")).collect::<Vec<_>>().join("\n\n")
}

fn sentence(clause: &str) -> String {
    let rest = clause.get(1..).filter(|_| !clause.starts_with("gpucompat"));
    let capital = rest.map(|rest| clause[..1].to_uppercase() + rest);
    wrap(&format!("{}.", capital.as_deref().unwrap_or(clause)), 0)
}

fn labelled(label: &str, text: &str, style: Style) -> String {
    format!("{}{}", style.paint(Paint::Bold, &format!("{label:<INDENT$}")), wrap(text, INDENT))
}

fn indented(line: &str, paint: Paint, style: Style) -> String {
    format!("{:INDENT$}{}", "", style.paint(paint, &plain(&line.replace('\t', "    "))))
}

fn plan(repair: &Repair, style: Style) -> Vec<String> {
    let mut lines = vec![labelled("Plan", &repair.summary, style)];
    lines.extend(repair.owner.iter().map(|owner| labelled("Through", owner, style)));
    if repair.changes.is_empty() && repair.edits.is_empty() {
        let command = repair.command.iter().flat_map(|command| command.lines());
        lines.extend(command.map(|line| indented(line, Paint::Cyan, style)));
    }
    for (position, change) in changes(&repair.changes, style).iter().enumerate() {
        lines.push(labelled(if position == 0 { "Packages" } else { "" }, change, style));
    }
    for edit in &repair.edits {
        lines.push(labelled("Edits", &edit.path, style));
        for line in edit.diff.lines().skip(1).filter(|line| !line.starts_with('\\')) {
            lines.push(match line.as_bytes().first() {
                Some(b'+') => indented(line, Paint::Green, style),
                Some(b'-') => indented(line, Paint::Red, style),
                Some(b'@') => indented(" ...", Paint::Dim, style),
                _ => indented(line, Paint::Dim, style),
            });
        }
    }
    lines.extend(repair.notes.iter().map(|note| labelled("Note", note, style)));
    lines.push(labelled("Download", &download(repair.download), style));
    lines.extend(repair.expected.iter().map(|verdict| labelled("Expected", verdict, style)));
    lines.into_iter().map(|line| line.trim_end().to_owned()).collect()
}

fn changes(all: &[PackageChange], style: Style) -> Vec<String> {
    let is_counted = |change: &&PackageChange| {
        !style.verbose && all.len() > MOST_CHANGES && change.name.starts_with("nvidia-")
    };
    let (counted, named): (Vec<_>, Vec<_>) = all.iter().partition(is_counted);
    let line = |PackageChange { name, old, new }: &PackageChange| match (old, new) {
        (Some(old), Some(new)) if old == new => format!("= {name} {old}, installed again"),
        (Some(old), Some(new)) => format!("~ {name} {old} -> {new}"),
        (None, new) => format!("+ {name} {}", new.as_deref().unwrap_or_default()),
        (Some(old), None) => format!("- {name} {old}"),
    };
    let mut lines: Vec<_> = named.into_iter().map(line).collect();
    if !counted.is_empty() {
        let removed = counted.iter().filter(|change| change.new.is_none()).count();
        let installed = counted.len() - removed;
        lines.push(format!(
            "NVIDIA's wheels: {installed} installed, {removed} removed (--verbose lists them)"
        ));
    }
    lines
}

fn download(download: Option<Download>) -> String {
    let Some(Download { bytes, uncounted, is_estimate }) = download else {
        return "not known until the plan is resolved".to_owned();
    };
    let size = match bytes {
        1_000_000_000.. => {
            let tenths = (bytes + 50_000_000) / 100_000_000;
            format!("{}.{} GB", tenths / 10, tenths % 10)
        }
        _ => format!("{} MB", bytes.div_ceil(1_000_000)),
    };
    match uncounted {
        _ if is_estimate => format!("about {size}"),
        0 if bytes == 0 => "nothing new".to_owned(),
        0 => format!("{size}, less what is in the installer's cache"),
        1 => format!("{size}, and one package of unknown size"),
        _ => format!("{size}, and {uncounted} packages of unknown size"),
    }
}

fn for_user(repair: &Repair, style: Style) -> Vec<String> {
    let mut lines = Vec::new();
    for step in &repair.steps_for_user {
        lines.push(labelled("Your step", &step.summary, style));
        let command = step.command.iter().flat_map(|command| command.lines());
        lines.extend(command.map(|line| indented(line, Paint::Cyan, style)));
    }
    lines
}

/// The errors that the fix left, unless the user's own steps are still to come.
fn remaining_errors(repair: &Repair, style: Style) -> Vec<String> {
    let awaits_user =
        repair.cures_all && repair.steps_for_user.iter().any(|it| it.command.is_some());
    if repair.report.verdict == Verdict::Runs || awaits_user {
        return Vec::new();
    }
    let serious = repair.report.findings.iter().filter(|it| it.severity != Severity::Info);
    text::findings(&serious.cloned().collect::<Vec<_>>(), style)
}

fn failure(failure: &Failure, style: Style) -> Vec<String> {
    let when = match failure.stage {
        Stage::Prepare => "before it began",
        Stage::Resolve => "while resolving",
        Stage::Download => "while downloading",
        Stage::Remove => "while removing the old packages",
        Stage::Install => "while installing",
        Stage::Check => "at its last check",
        Stage::Restore => "while it was being undone",
    };
    let title = wrap(&format!("The fix stopped {when}: {}.", failure.message), 0);
    let mut lines = vec![style.paint(Paint::Red, &title)];
    lines.extend(failure.output.iter().map(|line| format!("  | {}", plain(line))));
    if failure.left.is_empty() {
        lines.push("Your packages and files are as they were.".to_owned());
    }
    lines.extend(failure.left.iter().map(|state| labelled("Left", state, style)));
    for command in &failure.restore {
        lines.push(labelled("Restore", "", style) + &style.paint(Paint::Cyan, &plain(command)));
    }
    lines
}
