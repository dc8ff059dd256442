//! Splits a pip requirements file into lines, and a line into its requirement and options.

use std::env;

/// A line with its continuations joined, and its comments set apart.
#[derive(Default)]
pub struct LogicalLine<'a> {
    pub number: usize,
    pub text: String,
    /// The comment on the line, and the indented comments below it.
    comments: Vec<&'a str>,
}

impl LogicalLine<'_> {
    /// What the `# via` comment of pip-compile or uv lists: packages, or `-r requirements.in`.
    pub fn required_by(&self) -> Vec<&str> {
        let mut comments = self.comments.iter().copied();
        match comments.find(|comment| *comment == "via" || comment.starts_with("via ")) {
            Some("via") => comments.take_while(|comment| !comment.starts_with("from ")).collect(),
            Some(list) => list["via ".len()..].split(',').map(str::trim).collect(),
            None => Vec::new(),
        }
    }
}

pub fn logical_lines(text: &str) -> Vec<LogicalLine<'_>> {
    let mut lines = Vec::<LogicalLine>::new();
    let mut is_continued = false;
    // A lone carriage return also ends a line for pip.
    let physical_lines = text.lines().flat_map(|line| line.split('\r'));
    for (index, physical) in physical_lines.enumerate() {
        let (code, comment) = split_comment(physical);
        let code = code.trim_end();
        if !is_continued && !code.is_empty() {
            lines.push(LogicalLine { number: index + 1, ..LogicalLine::default() });
        }
        is_continued = code.ends_with('\\');
        if let Some(line) = lines.last_mut() {
            line.text.push_str(code.strip_suffix('\\').unwrap_or(code));
            if !physical.starts_with('#') {
                line.comments.extend(comment);
            }
        }
    }
    lines
}

/// A `#` starts a comment only at the start of a line or after a space, since URLs hold it too.
fn split_comment(line: &str) -> (&str, Option<&str>) {
    match word_starting_with('#', line) {
        Some(start) => (&line[..start], Some(line[start + 1..].trim())),
        None => (line, None),
    }
}

fn word_starting_with(first: char, line: &str) -> Option<usize> {
    let mut starts = line.match_indices(first).map(|(start, _)| start);
    starts.find(|start| *start == 0 || line[..*start].ends_with(char::is_whitespace))
}

/// Replaces each `${NAME}` with that environment variable. As in pip, an unset one stays as it is.
pub fn expand_variables(text: &str) -> String {
    let is_name = |name: &str| {
        name.bytes().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == b'_')
    };
    let mut parts = text.split("${");
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let variable = part.split_once('}').filter(|(name, _)| is_name(name));
        match variable.and_then(|(name, rest)| Some((env::var(name).ok()?, rest))) {
            Some((value, rest)) => expanded.extend([&value, rest]),
            None => expanded.extend(["${", part]),
        }
    }
    expanded
}

#[derive(Clone, Copy, PartialEq)]
pub enum Flag {
    Requirement,
    Constraint,
    Editable,
    IndexUrl,
    ExtraIndexUrl,
    FindLinks,
    Hash,
    NoIndex,
    Pre,
    /// An option that does not change which packages are named.
    Other,
}

/// Each option's long name, short name and meaning, and whether it takes a value.
const OPTIONS: [(&str, Option<&str>, Flag, bool); 23] = [
    ("--requirement", Some("-r"), Flag::Requirement, true),
    ("--constraint", Some("-c"), Flag::Constraint, true),
    ("--editable", Some("-e"), Flag::Editable, true),
    ("--index-url", Some("-i"), Flag::IndexUrl, true),
    ("--pypi-url", None, Flag::IndexUrl, true),
    ("--extra-index-url", None, Flag::ExtraIndexUrl, true),
    ("--find-links", Some("-f"), Flag::FindLinks, true),
    ("--hash", None, Flag::Hash, true),
    ("--no-index", None, Flag::NoIndex, false),
    ("--pre", None, Flag::Pre, false),
    ("--prefer-binary", None, Flag::Other, false),
    ("--require-hashes", None, Flag::Other, false),
    ("--no-require-hashes", None, Flag::Other, false),
    ("--no-binary", None, Flag::Other, true),
    ("--only-binary", None, Flag::Other, true),
    ("--all-releases", None, Flag::Other, true),
    ("--only-final", None, Flag::Other, true),
    ("--trusted-host", None, Flag::Other, true),
    ("--use-feature", None, Flag::Other, true),
    ("--config-settings", Some("-C"), Flag::Other, true),
    ("--global-option", None, Flag::Other, true),
    ("--install-option", None, Flag::Other, true),
    ("--index-strategy", None, Flag::Other, true),
];

/// Splits a line before its first option.
pub fn split_options(line: &str) -> (&str, &str) {
    let (requirement, options) = line.split_at(word_starting_with('-', line).unwrap_or(line.len()));
    (requirement.trim(), options)
}

/// Reads `-iURL`, `-i URL`, `--index-url=URL`, `--index-url URL` and abbreviations of long names.
pub fn options(text: &str) -> Result<Vec<(Flag, String)>, String> {
    let mut options = Vec::new();
    let mut words = words(text).into_iter();
    while let Some(word) = words.next() {
        if !word.starts_with('-') {
            // pip ignores a stray word after the options.
            continue;
        }
        let (name, attached) = match word.split_once('=') {
            Some((name, value)) if word.starts_with("--") => (name, value),
            _ if word.starts_with("--") => (word.as_str(), ""),
            _ => word.split_at_checked(2).unwrap_or((&word, "")),
        };
        let exact = OPTIONS.iter().find(|(long, short, ..)| *long == name || *short == Some(name));
        let abbreviated =
            || OPTIONS.iter().find(|(long, ..)| name.len() > 4 && long.starts_with(name));
        let (.., flag, takes_value) = exact
            .or_else(abbreviated)
            .ok_or_else(|| format!("{name} is not an option of a requirements file"))?;
        let value = if *takes_value && attached.is_empty() {
            words.next().ok_or_else(|| format!("{name} needs a value"))?
        } else {
            attached.to_owned()
        };
        options.push((*flag, value));
    }
    Ok(options)
}

/// Splits at spaces outside quotes. A backslash escapes nothing, since Windows paths hold it.
fn words(text: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut quote = None;
    for c in text.chars() {
        match quote {
            Some(open) if open == c => quote = None,
            None if c == '"' || c == '\'' => quote = Some(c),
            None if c.is_whitespace() => words.push(String::new()),
            _ => words.last_mut().expect("the list starts with a word").push(c),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}
