//! [`Request`]: what the user wants to build, and the row of the table that describes it.

use uv_pep440::{Operator, Version, VersionSpecifiers};

use crate::model::{ParseError, normalise_name, requirement::excludes};
use crate::tables::source_builds::{self, SourceBuild};

#[derive(Debug)]
pub struct Request {
    /// `None` for the user's own code.
    pub name: Option<String>,
    /// The release that is judged, if we know which.
    pub version: Option<String>,
    /// The requirement or folder to give to the installer.
    pub spec: String,
    pub row: &'static SourceBuild,
    /// False if a package was named, and we have not read that release's build.
    pub is_known: bool,
}

impl Request {
    /// For the user's own code, in `folder`.
    pub fn of_folder(folder: &str, has_torch: bool) -> Self {
        let row = source_builds::generic(has_torch);
        Self { name: None, version: None, spec: folder.to_owned(), row, is_known: true }
    }

    /// Reads a name with an optional version specifier, such as `flash_attn==2.8.3`.
    pub fn parse(text: &str, has_torch: bool) -> Result<Self, ParseError> {
        let wrong = || ParseError::new(text, "a folder, or a package such as flash-attn==2.8.3");
        let trimmed = text.trim();
        let end = trimmed.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
        let (name, specifier) = trimmed.split_at(end.unwrap_or(trimmed.len()));
        let specifiers: VersionSpecifiers = specifier.trim().parse().map_err(|_| wrong())?;
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            return Err(wrong());
        }
        let name = normalise_name(name);
        let rows: Vec<_> = source_builds::of_package(&name).collect();
        let allows = |text: &str| text.parse::<Version>().is_ok_and(|it| specifiers.contains(&it));
        let pin = specifiers.iter().find(|it| *it.operator() == Operator::Equal);
        let version = pin
            .map(|it| it.version().to_string())
            .or_else(|| rows.iter().map(|row| &row.newest).find(|newest| allows(newest)).cloned());
        let covers =
            |row: &&SourceBuild| version.as_ref().is_some_and(|it| !excludes(&row.versions, it));
        let row = rows.iter().copied().find(covers);
        let spec = match (row.and_then(|row| row.address.clone()), &version) {
            (Some(address), _) => address,
            (None, Some(version)) => format!("{name}=={version}"),
            (None, None) => format!("{name}{specifiers}").replace(' ', ""),
        };
        // Another release of a package without torch is still closer to its row than to torch's.
        let similar = rows.iter().copied().find(|row| !row.uses_torch);
        let fallback =
            similar.unwrap_or_else(|| source_builds::generic(has_torch || !rows.is_empty()));
        Ok(Self {
            name: Some(name),
            version,
            spec,
            is_known: row.is_some(),
            row: row.unwrap_or(fallback),
        })
    }
}
