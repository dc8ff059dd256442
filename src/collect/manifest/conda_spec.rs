//! Reads conda's way of naming a package, such as `pytorch::pytorch=1.12.1=py3.9_cuda11.6*`.

use super::types::{Entry, Source};
use super::{address, specifier};

/// Reads a spec or a package's URL. `None` if it is malformed.
pub fn parse(text: &str) -> Option<Entry> {
    let text = text.trim();
    if let Some(entry) = from_url(text) {
        return Some(entry);
    }
    let (text, brackets) = text.split_once('[').unwrap_or((text, ""));
    let (channel, text) =
        text.rsplit_once("::").map_or((None, text), |(it, rest)| (Some(it), rest));
    let name_length = text.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    let (name, rest) = text.split_at(name_length.unwrap_or(text.len()));
    if name.is_empty() || !rest.is_empty() && !rest.starts_with([' ', '=', '<', '>', '!', '~']) {
        return None;
    }
    let (versions, build) = split_build(rest);
    // YAML joins a wrongly indented item to the one before it, as in `pip - torch`.
    if rest.contains(" - ") || build.as_ref().is_some_and(|build| build.contains(' ')) {
        return None;
    }
    let build = bracket_value(brackets, "build").or(build.as_deref());
    // With a build, `=1.12` is that very version. Without, it is any 1.12.
    let versions = match versions.strip_prefix('=') {
        Some(version) if build.is_some() && !version.starts_with('=') => version,
        _ => &versions,
    };
    let versions = bracket_value(brackets, "version").unwrap_or(versions);
    let alternatives: Vec<_> = versions.split('|').map(range).collect();
    Some(Entry {
        name: name.to_lowercase(),
        // conda allows versions that PEP 440 does not, such as `1.1.1w`.
        specifier: specifier::spanning(&alternatives).unwrap_or_default(),
        version: pinned_version(versions),
        source: Source::Conda {
            channel: bracket_value(brackets, "channel").or(channel).map(str::to_owned),
            build: build.filter(|build| *build != "*").map(str::to_owned),
        },
        is_direct: true,
        ..Entry::default()
    })
}

/// Reads a URL such as `https://conda.anaconda.org/conda-forge/linux-64/zstd-1.5.7-hb78e_7.conda`.
pub fn from_url(url: &str) -> Option<Entry> {
    let file = address::file_name(url);
    let stem = file.strip_suffix(".conda").or(file.strip_suffix(".tar.bz2"))?;
    let mut parts = stem.rsplitn(3, '-');
    let (build, version, name) = (parts.next()?, parts.next()?, parts.next()?);
    let channel = url.rsplitn(3, '/').nth(2).map(channel_name);
    let source = Source::Conda { channel, build: Some(build.to_owned()) };
    Some(Entry { name: name.to_lowercase(), ..address::locked(name, Some(version), source) })
}

/// The short name of a channel on anaconda.org, or the URL of any other channel.
pub fn channel_name(url: &str) -> String {
    url.trim_start_matches("https://conda.anaconda.org/").trim_end_matches('/').to_owned()
}

/// Splits `=1.12=build` or ` >= 1.12, <2 build` into versions without spaces, and the build.
fn split_build(text: &str) -> (String, Option<String>) {
    let joins = |c: char| "=<>!~,|".contains(c);
    let mut versions = String::new();
    let text = text.trim();
    for (offset, c) in text.char_indices() {
        let rest = text[offset + c.len_utf8()..].trim_start();
        let follows_version = !versions.is_empty() && !versions.ends_with(joins);
        if follows_version && (c == '=' || c == ' ' && !rest.starts_with(joins)) {
            return (versions, Some(rest.to_owned()));
        }
        if c != ' ' {
            versions.push(c);
        }
    }
    (versions, None)
}

/// The value of `key` in `version='>=2,<3', build=cuda*]`.
fn bracket_value<'a>(brackets: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) = brackets.split_once(&format!("{key}="))?;
    match rest.strip_prefix(['\'', '"']) {
        Some(quoted) => quoted.split(['\'', '"']).next(),
        None => rest.split([',', ']']).next(),
    }
}

fn range(clauses: &str) -> String {
    let clause = |clause: &str| {
        let (operator, version) = specifier::split_operator(clause.trim());
        let bound = version.trim_end_matches(['*', '.']);
        let star = if operator == "=" || version.ends_with('*') { ".*" } else { "" };
        match operator {
            _ if bound.is_empty() => None,
            "" | "=" | "==" => Some(format!("=={bound}{star}")),
            "!=" => Some(format!("!={bound}{star}")),
            _ => Some(format!("{operator}{bound}")),
        }
    };
    clauses.split(',').filter_map(clause).collect::<Vec<_>>().join(",")
}

/// `=1.12.1` counts as a pin too, since releases rarely have a fourth part.
fn pinned_version(versions: &str) -> Option<String> {
    let (operator, version) = specifier::split_operator(versions);
    let is_exact =
        matches!(operator, "" | "==") || operator == "=" && version.split('.').count() > 2;
    (is_exact && !version.is_empty() && !version.contains(['*', ',', '|']))
        .then(|| version.to_owned())
}
