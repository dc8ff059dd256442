//! Selects the files of a wheel, besides its libraries, that the rules read or look for.

use std::{
    collections::BTreeMap,
    io::{Read, Seek},
};

use super::members::{LONGEST_TEXT, Members};
use crate::binary::ReadError;
use crate::model::contents::WheelContents;
use crate::tables::{compile_needs, frameworks};

pub fn read(
    contents: &WheelContents,
    members: &Members<impl Read + Seek>,
) -> Result<BTreeMap<String, String>, ReadError> {
    // For each file, the words whose lines are kept.
    let mut wanted = BTreeMap::<String, Vec<&str>>::new();
    if let Some(row) = frameworks::find(&contents.name) {
        for (file, words) in row.searched_sources() {
            wanted.entry(file.to_owned()).or_default().push(words);
        }
    }
    for library in contents.libraries.iter().map(|it| &it.library) {
        for (end, _) in library.path.match_indices('/') {
            wanted.entry(format!("{}/__init__.py", &library.path[..end])).or_default();
        }
        // Only the general rules, for a package with no steps of its own, read these imports.
        if let [package, file] = library.path.split('/').collect::<Vec<_>>()[..]
            && !frameworks::is_main(&contents.name)
        {
            let module = file.split('.').next().unwrap_or(file);
            wanted.entry(format!("{package}/__init__.py")).or_default().push(module);
        }
    }
    wanted.extend(compile_needs::paths_in_wheels().map(|path| (path, Vec::new())));

    let mut texts = BTreeMap::new();
    for (path, words) in wanted.into_iter().filter(|(path, _)| members.indices.contains_key(path)) {
        let text = if words.is_empty() { None } else { members.text(&path, LONGEST_TEXT)? };
        let text = text.unwrap_or_default();
        let kept = text.lines().filter(|line| words.iter().any(|word| line.contains(word)));
        texts.insert(path, kept.collect::<Vec<_>>().join("\n"));
    }
    Ok(texts)
}
