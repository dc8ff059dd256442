//! The answer of `diff`, for a terminal and as Markdown.

use super::{
    markdown::{escape, table},
    parts::verdict_word,
    style::{Style, plain, wrap},
    text::verdict_lines,
};
use crate::model::{diff::Diff, prospect::Change};

/// Past these, lines are only counted, unless verbose.
const MOST_CHANGES: usize = 6;
const MOST_CAUSES: usize = 2;

fn cells(Change { name, old, new }: &Change) -> Vec<String> {
    let version = |it: &Option<String>| it.clone().unwrap_or_else(|| "-".to_owned());
    vec![name.clone(), version(old), version(new)]
}

/// The table's rows, and the lines below it.
fn parts(diff: &Diff, verbose: bool) -> (Vec<Vec<String>>, Vec<String>) {
    let limit = |most| if verbose { usize::MAX } else { most };
    // A move to another CUDA renames a dozen of NVIDIA's wheels, which says nothing more.
    let is_renamed =
        |it: &&Change| it.name.starts_with("nvidia-") && (it.old.is_none() || it.new.is_none());
    let shown = diff.changes.iter().filter(|it| verbose || !is_renamed(it));
    let rows: Vec<_> = shown.take(limit(MOST_CHANGES)).map(cells).collect();
    let hidden = diff.changes.len() - rows.len();
    let more = (hidden > 0)
        .then(|| format!("GPU packages that change and are not shown: {hidden}; see --verbose"));
    // The last causes are about the newest GPUs.
    let causes = diff.causes.iter().rev().take(limit(MOST_CAUSES)).map(|it| format!("cause: {it}"));
    let unread = diff.not_judged.iter().map(|it| format!("not judged: {it}"));
    (rows, more.into_iter().chain(causes).chain(unread).collect())
}

const TITLES: [&str; 3] = ["package", "old", "new"];

pub fn text(diff: &Diff, style: Style) -> String {
    let (mut rows, notes) = parts(diff, style.verbose);
    if !rows.is_empty() {
        rows.insert(0, TITLES.map(str::to_owned).to_vec());
    }
    let width = |column: usize| {
        rows.iter().map(|row| plain(&row[column]).chars().count()).max().unwrap_or(0)
    };
    let (first, second) = (width(0), width(1));
    let line = |row: &Vec<String>| {
        format!("  {:<first$}  {:<second$}  {}", plain(&row[0]), plain(&row[1]), plain(&row[2]))
    };
    let blocks = [
        verdict_lines(diff.verdict, &diff.summary, &[], style),
        rows.iter().map(line).collect(),
        notes.iter().map(|it| format!("  {}", wrap(it, 4))).collect(),
    ];
    let shown: Vec<_> = blocks.iter().filter(|it| !it.is_empty()).map(|it| it.join("\n")).collect();
    shown.join("\n\n")
}

pub fn markdown(diff: &Diff, verbose: bool) -> String {
    let (rows, notes) = parts(diff, verbose);
    let mut blocks = vec![format!(
        "**{}:** {}",
        verdict_word(diff.verdict).to_uppercase(),
        escape(&diff.summary)
    )];
    blocks.extend((!rows.is_empty()).then(|| table(&TITLES.map(str::to_owned), rows)));
    let notes: Vec<_> = notes.iter().map(|it| format!("- {}", escape(it))).collect();
    blocks.extend((!notes.is_empty()).then(|| notes.join("\n")));
    blocks.join("\n\n")
}
