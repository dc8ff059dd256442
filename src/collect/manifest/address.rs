//! Turns the URL or path of a package into its [`Source`], and reads a wheel's file name.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::specifier;
use super::types::{Entry, File, Source};
use crate::model::normalise_name;

pub const PYPI: &str = "https://pypi.org/simple";

pub fn is_remote(address: &str) -> bool {
    address.contains("://") && !address.starts_with("file:")
}

/// The source for an index. A local index may be relative to `folder`.
pub fn index_source(address: &str, folder: &Path) -> Source {
    match address.trim_end_matches('/') {
        PYPI | "https://pypi.python.org/simple" => Source::Default,
        _ => Source::Index(index_address(address, folder)),
    }
}

/// A URL as it is, or a path from `folder`.
pub fn index_address(address: &str, folder: &Path) -> String {
    if address.contains("://") || address.starts_with("${") {
        return address.to_owned();
    }
    local_path(address, folder).to_string_lossy().into_owned()
}

/// A repository and revision, as pip spells them.
pub fn git_source(url: &str, revision: Option<&str>) -> Source {
    let revision = revision.map(|revision| format!("@{revision}")).unwrap_or_default();
    Source::Vcs(format!("git+{}{revision}", url.trim_start_matches("git+")))
}

/// The source for the URL or path of one package.
pub fn source(address: &str, folder: &Path) -> Source {
    if ["git+", "git://", "hg+", "svn+", "bzr+"].iter().any(|start| address.starts_with(start)) {
        Source::Vcs(address.to_owned())
    } else if is_remote(address) {
        Source::Url(address.to_owned())
    } else {
        Source::Path(local_path(address, folder))
    }
}

/// The path that a path or a `file:` URL names.
pub fn local_path(address: &str, folder: &Path) -> PathBuf {
    let address = address.split("#egg=").next().unwrap_or(address);
    let Some(path) = address.strip_prefix("file:") else {
        return folder.join(address.trim_start_matches("./"));
    };
    let path = decode(path.split('#').next().unwrap_or(path));
    let path = path.strip_prefix("//localhost").or(path.strip_prefix("//")).unwrap_or(&path);
    // PDM and uv have this name for the project's folder.
    let from_project =
        ["/${PROJECT_ROOT}/", "${PROJECT_ROOT}/"].map(|root| path.strip_prefix(root));
    let has_drive = path.starts_with('/') && path.get(2..3) == Some(":");
    let path = if has_drive { &path[1..] } else { path };
    folder.join(from_project.into_iter().flatten().next().unwrap_or(path))
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The last part of a URL or path, percent-decoded.
pub fn file_name(address: &str) -> String {
    let path = address.split(['?', '#']).next().unwrap_or(address);
    decode(path.rsplit(['/', '\\']).next().unwrap_or(path))
}

/// The value of `key` in a fragment such as `#egg=name&subdirectory=python`.
pub fn fragment_value<'a>(address: &'a str, key: &str) -> Option<&'a str> {
    let (_, fragment) = address.split_once('#')?;
    fragment.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
}

/// The digest in `sha256:digest`. `None` for another algorithm.
pub fn sha256(hash: &str) -> Option<String> {
    hash.strip_prefix("sha256:").map(str::to_lowercase)
}

/// The wheel at a URL or path. `None` for any other kind of file.
pub fn wheel(address: &str) -> Option<File> {
    let name = file_name(address);
    name.strip_suffix(".whl")?;
    let url = is_remote(address).then(|| address.to_owned());
    let sha256 = fragment_value(address, "sha256").map(str::to_lowercase);
    Some(File { name, url, sha256, size: None })
}

/// The package and version in a name such as `torch-2.5.1+cu121-cp312-cp312-win_amd64.whl`.
pub fn wheel_identity(wheel: &File) -> Option<(String, &str)> {
    let parts: Vec<_> = wheel.name.split('-').collect();
    let is_valid = matches!(parts.len(), 5 | 6)
        && parts[0].parse::<uv_normalize::PackageName>().is_ok()
        && !specifier::exactly(parts[1]).is_empty();
    is_valid.then(|| (normalise_name(parts[0]), parts[1]))
}

/// Makes `entry` come from a URL or path. A wheel's name also gives the version.
pub fn locate(entry: &mut Entry, address: &str, folder: &Path) {
    entry.source = source(address, folder);
    entry.files = Vec::from_iter(wheel(address));
    if let Some((_, version)) = entry.files.first().and_then(wheel_identity) {
        entry.specifier = specifier::exactly(version);
        entry.version = Some(version.to_owned());
    }
}

/// The entry for a package of a lock file.
pub fn locked(name: &str, version: Option<&str>, source: Source) -> Entry {
    Entry {
        name: normalise_name(name),
        specifier: version.map(specifier::exactly).unwrap_or_default(),
        version: version.map(str::to_owned),
        source,
        is_direct: true,
        ..Entry::default()
    }
}
