//! Lists everything that installers have put into an environment, with the files of each.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::binary::folder;
use crate::collect::metadata;
use crate::model::normalise_name;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    Wheel,
    Conda,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Installed {
    pub kind: Kind,
    pub name: String,
    /// A conda package's has its build too: `2.5.1=cpu_mkl_py311`.
    pub version: String,
    /// The `.dist-info` folder, or the record in `conda-meta`.
    pub record: PathBuf,
}

/// True for `site-packages`, and for Debian's `dist-packages`.
pub fn is_site(path: &Path) -> bool {
    path.ends_with("site-packages") || path.ends_with("dist-packages")
}

/// True for a virtual or conda environment.
pub fn is_isolated(prefix: &Path) -> bool {
    prefix.join("pyvenv.cfg").is_file() || prefix.join("conda-meta").is_dir()
}

/// The Python distributions in these folders, from their names alone.
pub fn wheels(search_paths: &[PathBuf]) -> Vec<Installed> {
    let entries = search_paths.iter().filter(|it| is_site(it)).flat_map(|it| folder::list(it));
    let read = |(name, record): (String, PathBuf)| {
        let stem = name.strip_suffix(".dist-info").filter(|stem| !stem.starts_with('~'))?;
        let (name, version) = stem.rsplit_once('-')?;
        let (name, version) = (normalise_name(name), version.to_owned());
        Some(Installed { kind: Kind::Wheel, name, version, record })
    };
    entries.filter_map(read).collect()
}

/// The conda packages of an environment, from the names of their records.
pub fn conda_packages(prefix: &Path) -> Vec<Installed> {
    let read = |(name, record): (String, PathBuf)| {
        let mut parts = name.strip_suffix(".json")?.rsplitn(3, '-');
        let (build, version, name) = (parts.next()?, parts.next()?, parts.next()?.to_owned());
        Some(Installed { kind: Kind::Conda, name, version: format!("{version}={build}"), record })
    };
    folder::list(&prefix.join("conda-meta")).into_iter().filter_map(read).collect()
}

impl Installed {
    fn metadata(&self, file_name: &str) -> String {
        metadata::read(&self.record.join(file_name)).unwrap_or_default()
    }

    /// The word in a wheel's `INSTALLER` file, such as `pip`, `conda` or `uv-pixi`.
    pub fn installer(&self) -> String {
        self.metadata("INSTALLER").trim().to_owned()
    }

    /// True for a wheel that was built from a local folder, as the project itself is.
    pub fn is_from_folder(&self) -> bool {
        self.metadata("direct_url.json").contains("\"dir_info\"")
    }

    /// The names that a wheel requires on any platform, without its extras.
    pub fn requires(&self) -> Vec<String> {
        metadata::required_names(metadata::headers(&self.metadata("METADATA"), "Requires-Dist"))
    }

    /// Every file that removing the package would delete.
    pub fn files(&self) -> Vec<PathBuf> {
        #[derive(Default, Deserialize)]
        struct CondaRecord {
            files: Vec<String>,
        }
        let folder = self.record.parent().unwrap_or(&self.record);
        match self.kind {
            Kind::Wheel => {
                let record = self.metadata("RECORD");
                let paths = record.lines().filter(|it| !it.is_empty()).map(metadata::record_path);
                let own = folder::list(&self.record).into_iter().map(|(_, path)| path);
                paths.map(|path| joined(folder, path)).chain(own).collect()
            }
            Kind::Conda => {
                let text = metadata::read(&self.record).unwrap_or_default();
                let record: CondaRecord = serde_json::from_str(&text).unwrap_or_default();
                let paths = record.files.iter().map(|path| joined(folder, &format!("../{path}")));
                paths.chain([self.record.clone()]).collect()
            }
        }
    }
}

/// `folder/relative` with each `..` resolved, so that one file has one name.
fn joined(folder: &Path, relative: &str) -> PathBuf {
    let mut path = folder.to_owned();
    for part in Path::new(relative).components() {
        match part {
            Component::ParentDir => drop(path.pop()),
            Component::CurDir => {}
            _ => path.push(part),
        }
    }
    path
}
