//! The answer of `can-build`, for a terminal.

use super::{
    style::{Paint, Style, plain, wrap},
    text::{findings, headline, status_line},
};
use crate::model::{Verdict, build_report::BuildReport};

pub fn text(BuildReport { report, build }: &BuildReport, style: Style) -> String {
    let titled = |title: &str, lines: Vec<String>| {
        let commands = lines.iter().flat_map(|it| it.lines());
        let commands = commands.map(|it| format!("  {}", style.paint(Paint::Cyan, &plain(it))));
        let title = (!lines.is_empty()).then(|| style.paint(Paint::Bold, &format!("{title}:")));
        title.into_iter().chain(commands).collect()
    };
    let settings = build.variables.iter().map(|(name, value)| format!("{name}={value}"));
    // The steps include the command that changes the compilers.
    let mut shown = report.findings.clone();
    for fix in shown.iter_mut().filter_map(|it| it.fixes.first_mut()) {
        fix.command.take_if(|_| !build.steps.is_empty());
    }
    let sections: [Vec<String>; 7] = [
        headline(report, style),
        build.checks.iter().map(|it| status_line(it.status, &it.name, &it.detail, style)).collect(),
        findings(&shown, style),
        titled(
            "A prebuilt wheel fits, so you need not compile",
            Vec::from_iter(build.prebuilt_command.clone()),
        ),
        titled(
            if report.verdict == Verdict::Fails { "To build with these fixes" } else { "To build" },
            build.steps.clone(),
        ),
        titled(
            "The variables to set",
            settings.filter(|_| style.verbose || build.steps.is_empty()).collect(),
        ),
        build.notes.iter().map(|it| wrap(&format!("Note: {it}."), 0)).collect(),
    ];
    let shown = sections.iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n"));
    shown.collect::<Vec<_>>().join("\n\n")
}
