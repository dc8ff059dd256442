//! The catalogue: what the readers found in PyPI's wheels of the main GPU packages.
//!
//! `tools/catalogue` writes the file, and describes its layout. It is compiled in, and a package's
//! part is decompressed only when it is asked for. [`builds`] lists a package's [`Build`]s, and
//! [`installable`] those that a platform can take.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Cursor, Read},
    sync::{LazyLock, OnceLock},
};

use ruzstd::decoding::StreamingDecoder;
use serde::{Deserialize, de::DeserializeOwned};
use uv_pep440::Version;
use zip::ZipArchive;

use crate::model::{
    Platform, Release, Tags,
    contents::{LibrarySymbols, WheelContents, WheelSymbols},
};

const TESTED: &str = "the unit tests read the whole catalogue";

static ARCHIVE: LazyLock<ZipArchive<Cursor<&[u8]>>> = LazyLock::new(|| {
    ZipArchive::new(Cursor::new(&include_bytes!("../../catalogue/wheels.zip")[..])).expect(TESTED)
});

static PACKAGES: LazyLock<BTreeMap<String, OnceLock<Vec<Build>>>> = LazyLock::new(|| {
    let members = ARCHIVE.file_names().flatten();
    let names = members.filter_map(|member| Some(member.strip_suffix("/builds")?.to_owned()));
    names.map(|name| (name, OnceLock::new())).collect()
});

/// The wheels of one release and platform that hold the same code.
#[derive(Debug, Deserialize)]
pub struct Build {
    #[serde(skip)]
    pub name: &'static str,
    pub version: String,
    requires_python: Option<String>,
    pub yanked: bool,
    pub files: Vec<File>,
    /// The build's line in each of the package's members.
    #[serde(skip)]
    line: usize,
    #[serde(skip)]
    contents: OnceLock<WheelContents>,
}

#[derive(Debug, Deserialize)]
pub struct File {
    pub tags: String,
    /// The first digits of the file's hash.
    pub sha256: String,
    pub size: u64,
}

/// The day on which the catalogue was last brought up to date.
pub fn date() -> String {
    std::io::read_to_string(ARCHIVE.clone().by_name("date").expect(TESTED)).expect(TESTED)
}

pub fn has(name: &str) -> bool {
    PACKAGES.contains_key(name)
}

/// A package's builds. Within each platform, the newest is first.
pub fn builds(name: &str) -> &'static [Build] {
    let Some((name, builds)) = PACKAGES.get_key_value(name) else { return &[] };
    builds.get_or_init(|| {
        let numbered = |(line, build)| Build { name, line, ..build };
        read_lines(name, "builds", 0..usize::MAX).into_iter().enumerate().map(numbered).collect()
    })
}

/// The builds for this Python, system and processor, whatever glibc they need. The newest is first.
pub fn for_platform(name: &str, platform: &Platform) -> Vec<&'static Build> {
    let mut found: Vec<_> =
        builds(name).iter().filter(|it| it.file_for(platform).is_some()).collect();
    found.sort_by_cached_key(|build| {
        let preference = build.file_for(platform).map(|it| platform.preference(Tags::of(&it.tags)));
        std::cmp::Reverse((build.parsed_version(), preference))
    });
    found.dedup_by_key(|build| &build.version);
    found
}

/// The builds that an installer would choose from, the newest first.
pub fn installable(name: &str, platform: &Platform) -> Vec<&'static Build> {
    let mut found = for_platform(name, platform);
    found.retain(|build| !build.yanked && platform.has_glibc(build.glibc(platform)));
    found
}

/// The build of exactly this version. A version with a label such as `+cu126` has none.
pub fn find(name: &str, version: &str, platform: &Platform) -> Option<&'static Build> {
    for_platform(name, platform).into_iter().find(|build| build.is_version(version))
}

/// Reads the contents of many builds of one package, in one pass over its member.
pub fn load_contents(builds: &[&Build]) {
    let unread = || builds.iter().filter(|build| build.contents.get().is_none());
    let (Some(first), Some(last)) =
        (unread().min_by_key(|it| it.line), unread().map(|it| it.line).max())
    else {
        return;
    };
    for_lines(first.name, "contents", first.line..last + 1, |number, line| {
        if let Some(build) = unread().find(|build| build.line == number) {
            build.contents.get_or_init(|| serde_json::from_slice(line).expect(TESTED));
        }
    });
}

impl Build {
    pub fn parsed_version(&self) -> Version {
        self.version.parse().expect(TESTED)
    }

    pub fn is_version(&self, version: &str) -> bool {
        version.parse::<Version>().is_ok_and(|version| version == self.parsed_version())
    }

    pub fn file_for(&self, platform: &Platform) -> Option<&File> {
        let meets_python = || platform.meets_python(self.requires_python.as_deref());
        self.files.iter().find(|file| platform.suits(Tags::of(&file.tags)) && meets_python())
    }

    /// The oldest glibc that the platform's wheel needs.
    pub fn glibc(&self, platform: &Platform) -> Option<Release> {
        Tags::of(&self.file_for(platform)?.tags).glibc()
    }

    pub fn contents(&self) -> &WheelContents {
        load_contents(&[self]);
        self.contents.get().expect(TESTED)
    }

    pub fn symbols(&self) -> WheelSymbols {
        #[derive(Deserialize)]
        struct Stored {
            needs: Vec<(String, Option<String>)>,
            /// The lines of the member `groups` that hold what the library defines, in order.
            groups: Vec<usize>,
        }
        let stored: BTreeMap<String, Stored> =
            read_lines(self.name, "symbols", self.line..self.line + 1).pop().expect(TESTED);
        let end =
            stored.values().filter_map(|it| it.groups.last()).max().map_or(0, |last| last + 1);
        let mut defines = vec![Vec::new(); stored.len()];
        for_lines(self.name, "groups", 0..end, |number, line| {
            let is_sharer = |(it, _): &(&Stored, _)| it.groups.binary_search(&number).is_ok();
            for (_, checksums) in stored.values().zip(&mut defines).filter(is_sharer) {
                let steps: Vec<u32> = serde_json::from_slice(line).expect(TESTED);
                checksums.extend(steps.into_iter().scan(0, |sum, step| {
                    *sum += step;
                    Some(*sum)
                }));
            }
        });
        let library = |((path, stored), mut defines): ((_, Stored), Vec<u32>)| {
            defines.sort_unstable();
            (path, LibrarySymbols { needs: stored.needs, defines })
        };
        stored.into_iter().zip(defines).map(library).collect()
    }
}

fn read_lines<T: DeserializeOwned>(
    name: &str,
    part: &str,
    lines: std::ops::Range<usize>,
) -> Vec<T> {
    let mut rows = Vec::new();
    for_lines(name, part, lines, |_, line| rows.push(serde_json::from_slice(line).expect(TESTED)));
    rows
}

/// Calls `take` with the number and text of each of `lines`. Later lines are not decompressed.
fn for_lines(
    name: &str,
    part: &str,
    lines: std::ops::Range<usize>,
    mut take: impl FnMut(usize, &[u8]),
) {
    let mut compressed = Vec::new();
    let mut archive = ARCHIVE.clone();
    archive
        .by_name(&format!("{name}/{part}"))
        .expect(TESTED)
        .read_to_end(&mut compressed)
        .expect(TESTED);
    let text = BufReader::new(StreamingDecoder::new(compressed.as_slice()).expect(TESTED));
    for (number, line) in text.split(b'\n').enumerate().take(lines.end).skip(lines.start) {
        take(number, &line.expect(TESTED));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_build_has_contents_of_its_own_name_and_version() {
        assert_eq!(date().len(), "2026-12-29".len());
        for name in PACKAGES.keys() {
            let all: Vec<_> = builds(name).iter().collect();
            load_contents(&all);
            for build in &all {
                let contents = build.contents();
                let public = contents.version.split('+').next().unwrap();
                assert!(contents.name == *name && build.is_version(public), "{build:?}");
                assert!(!build.files.is_empty(), "{build:?}");
            }
            let mut count = 0;
            for_lines(name, "symbols", 0..usize::MAX, |_, _| count += 1);
            assert_eq!(count, all.len(), "{name}");
            assert!(all[0].symbols().keys().all(|path| !path.is_empty()));
        }
    }
}
