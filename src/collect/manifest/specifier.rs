//! Builds PEP 440 specifiers, also from Poetry's notation.

use uv_pep440::{Version, VersionSpecifier, VersionSpecifiers, release_specifiers_to_ranges};

/// The specifier that allows only `version`. Empty if PEP 440 does not allow that version.
pub fn exactly(version: &str) -> String {
    if version.parse::<Version>().is_ok() { format!("=={version}") } else { String::new() }
}

/// The specifier that allows what both specifiers allow.
pub fn both(one: &str, other: &str) -> String {
    let mut clauses = Vec::new();
    for clause in one.split(',').chain(other.split(',')).map(str::trim) {
        if !clause.is_empty() && !clauses.contains(&clause) {
            clauses.push(clause);
        }
    }
    clauses.join(",")
}

/// The version that `specifier` pins. Of `==2.5.1` and `==2.5.1+cu121`, the label counts.
pub fn pinned_version(specifier: &str) -> Option<String> {
    let pins = specifier.split(',').filter_map(|clause| clause.strip_prefix("=="));
    let versions = pins.filter(|pin| !pin.ends_with('*')).map(|pin| pin.trim_start_matches('='));
    versions.max_by_key(|version| version.contains('+')).map(str::to_owned)
}

/// The narrowest range that holds every alternative, since PEP 440 has no "or". `None` if an
/// alternative is malformed.
pub fn spanning(alternatives: &[String]) -> Option<String> {
    let parsed = alternatives.iter().map(|text| text.parse::<VersionSpecifiers>().ok());
    let parsed: Vec<_> = parsed.collect::<Option<_>>()?;
    if let [only] = alternatives {
        return Some(only.clone());
    }
    let ranges = parsed.into_iter().map(release_specifiers_to_ranges);
    let union = ranges.reduce(|one, other| one.union(&other))?;
    let bounds = VersionSpecifier::from_release_only_bounds(union.bounding_range()?);
    Some(bounds.map(|bound| bound.to_string()).collect::<Vec<_>>().join(","))
}

/// The alternatives of a Poetry constraint such as `~2.7 || ^3.6`, each in PEP 440.
pub fn poetry_alternatives(constraint: &str) -> Option<Vec<String>> {
    constraint.replace("||", "|").split('|').map(poetry_range).collect()
}

/// A Poetry constraint as one specifier. `None` if it is malformed.
pub fn from_poetry(constraint: &str) -> Option<String> {
    spanning(&poetry_alternatives(constraint)?)
}

/// Commas or spaces separate the clauses, and a space may follow an operator.
fn poetry_range(range: &str) -> Option<String> {
    let mut clauses = Vec::new();
    let mut lone_operator = "";
    for word in range.split([',', ' ']).filter(|word| !word.is_empty()) {
        let (operator, version) = split_operator(word);
        if version.is_empty() {
            lone_operator = operator;
            continue;
        }
        let operator = [std::mem::take(&mut lone_operator), operator].concat();
        if version != "*" {
            clauses.push(poetry_clause(&operator, version)?);
        }
    }
    lone_operator.is_empty().then(|| clauses.join(","))
}

/// Splits `>=1.2` into `>=` and `1.2`.
pub fn split_operator(clause: &str) -> (&str, &str) {
    let version = clause.trim_start_matches(['<', '>', '=', '!', '~', '^']);
    (&clause[..clause.len() - version.len()], version)
}

fn poetry_clause(operator: &str, version: &str) -> Option<String> {
    let version = version.strip_suffix(".x").map_or(version.into(), |start| format!("{start}.*"));
    let bound = version.trim_end_matches(".*");
    match operator {
        "" | "=" | "==" => Some(format!("=={version}")),
        "!=" => Some(format!("!={version}")),
        "^" | "~" => {
            let lower = bound.parse::<Version>().ok()?.without_local();
            let mut upper = lower.release().to_vec();
            // `^` keeps the first part that is not zero, and `~` keeps the first two parts.
            let kept = match operator {
                "^" => upper.iter().take_while(|part| **part == 0).count() + 1,
                _ => 2,
            };
            upper.truncate(kept);
            let last = upper.last_mut()?;
            *last = last.checked_add(1).filter(|next| *next < u64::MAX)?;
            Some(format!(">={lower},<{}", Version::new(upper)))
        }
        _ => Some(format!("{operator}{}", bound.split('+').next()?)),
    }
}

/// `==3.12.*` for 3.12.1 or 3.12. `None` for anything but a version with two parts or more.
pub fn minor_release(version: &str) -> Option<String> {
    match *version.parse::<Version>().ok()?.release() {
        [major, minor, ..] => Some(format!("=={major}.{minor}.*")),
        _ => None,
    }
}
