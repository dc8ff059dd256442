//! [`Backup`]: keeps what a fix will change, and puts it back.
//!
//! The outgoing packages' files get hard links in `.gpucompat-fix`, which costs no space, since
//! installers replace files and do not write into them. A journal lists every file that was there,
//! so that a restoration can also delete what a half-finished install added. The journal outlives a
//! killed process, and `gpucompat fix --undo` then finishes the work.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use super::host::Stop;
use crate::binary::folder::real_path;
use crate::collect::owner::inventory::{self, Installed, Kind};

const FOLDER: &str = ".gpucompat-fix";
/// conda's base environment holds its package cache and the other environments.
const NOT_OF_ENVIRONMENT: [&str; 2] = ["pkgs", "envs"];

pub struct Backup {
    folder: PathBuf,
    roots: Vec<PathBuf>,
    journal: Journal,
    /// Held so that two fixes cannot work on one environment.
    _lock: File,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Journal {
    /// Tells a journal that was copied along with its environment.
    folder: PathBuf,
    /// The project's files, each with its contents and time. `None` for one that was not there.
    files: BTreeMap<PathBuf, Option<(String, SystemTime)>>,
    /// A new environment, which a restoration deletes.
    created: Option<PathBuf>,
    /// Everything below the roots. It is empty until packages are about to change.
    listing: BTreeMap<PathBuf, Entry>,
    /// The files that have a copy, which is named by its position here.
    kept: Vec<(PathBuf, Entry)>,
    packages: Vec<Installed>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Entry {
    Folder,
    Link,
    File(u64, SystemTime),
}

/// What a restoration could not put back.
#[derive(Debug, Default)]
pub struct Unrestored {
    /// The paths that could not be written or deleted. A later attempt may succeed.
    pub stuck: Vec<String>,
    /// The folder that is kept for that attempt.
    pub folder: Option<String>,
    /// The files of which there is no copy, and which belong to no package.
    pub lost: Vec<String>,
    /// The packages with such files, as pins for pip and for conda.
    pub pins: Vec<String>,
    pub conda_pins: Vec<String>,
}

impl Unrestored {
    pub fn is_empty(&self) -> bool {
        [&self.stuck, &self.lost, &self.pins, &self.conda_pins].iter().all(|list| list.is_empty())
    }
}

impl Entry {
    fn of(path: &Path) -> Option<Self> {
        let found = path.symlink_metadata().ok()?;
        Some(match found.file_type() {
            kind if kind.is_dir() => Self::Folder,
            kind if kind.is_symlink() => Self::Link,
            _ => Self::File(found.len(), found.modified().ok()?),
        })
    }

    /// True for the same kind and size. An installer may write a file again with the same bytes.
    fn resembles(self, other: Self) -> bool {
        matches!((self, other), (Self::File(one, _), Self::File(two, _)) if one == two)
            || self == other
    }
}

impl Backup {
    /// Takes the environment for one fix. `home` is the folder to keep the backup in.
    pub fn open(home: &Path, prefix: &Path, sites: &[PathBuf]) -> Result<Self, Stop> {
        let folder = home.join(FOLDER);
        let lock = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("lock")));
        let lock = lock.map_err(|cause| {
            Stop::failed(format!("{} cannot be written to ({cause})", home.display()))
        })?;
        // Some network file systems have no locks at all.
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Stop::failed("another `gpucompat fix` is working on this environment"));
        }
        let text = fs::read_to_string(folder.join("journal.json")).unwrap_or_default();
        let earlier = serde_json::from_str(&text).ok().filter(|it: &Journal| it.folder == folder);
        let journal =
            earlier.unwrap_or_else(|| Journal { folder: folder.clone(), ..Journal::default() });
        let backup = Self { folder, roots: roots(prefix, sites), journal, _lock: lock };
        let _ = fs::remove_dir_all(backup.scratch());
        fs::create_dir(backup.scratch()).map_err(|cause| Stop::of_file(home, &cause))?;
        Ok(backup)
    }

    /// True if a fix that was cut short has left its journal in `home`.
    pub fn is_left_in(home: &Path) -> bool {
        home.join(FOLDER).join("journal.json").is_file()
    }

    pub fn folder_in(home: &Path) -> PathBuf {
        home.join(FOLDER)
    }

    /// A folder for downloads. It is on the environment's disk, since `/tmp` is often too small.
    pub fn scratch(&self) -> PathBuf {
        self.folder.join("scratch")
    }

    fn copy_of(&self, position: usize) -> PathBuf {
        self.folder.join("files").join(position.to_string())
    }

    fn write_journal(&self) -> Result<(), Stop> {
        let (path, draft) = (self.folder.join("journal.json"), self.folder.join("journal.part"));
        let write = || {
            fs::write(&draft, serde_json::to_vec(&self.journal)?)?;
            fs::rename(&draft, &path)
        };
        write().map_err(|cause| Stop::of_file(&path, &cause))
    }

    /// Remembers a project's files before they are written.
    pub fn keep_files(&mut self, paths: &[&Path]) -> Result<(), Stop> {
        for path in paths {
            let read = || Ok((fs::read_to_string(path)?, path.metadata()?.modified()?));
            let kept = match read() {
                Ok(kept) => Some(kept),
                Err::<_, io::Error>(cause) if cause.kind() == io::ErrorKind::NotFound => None,
                Err(cause) => return Err(Stop::of_file(path, &cause)),
            };
            self.journal.files.insert(path.to_path_buf(), kept);
        }
        self.write_journal()
    }

    pub fn will_create(&mut self, folder: &Path) -> Result<(), Stop> {
        if folder.symlink_metadata().is_ok() {
            return Err(Stop::failed(format!("{} was made meanwhile", folder.display())));
        }
        self.journal.created = Some(folder.to_owned());
        self.write_journal()
    }

    /// Lists the environment, and keeps the files of the packages `at_risk`.
    pub fn keep_packages(&mut self, all: &[Installed], at_risk: &[&Installed]) -> Result<(), Stop> {
        let listing = self.list();
        let is_conda_record =
            |path: &&PathBuf| path.parent().is_some_and(|it| it.ends_with("conda-meta"));
        let mut paths: BTreeSet<_> = at_risk.iter().flat_map(|package| package.files()).collect();
        paths.extend(listing.keys().filter(is_conda_record).cloned());
        let kept = paths.into_iter().filter(|path| path.to_str().is_some());
        let kept = kept
            .filter_map(|path| Some((Entry::of(&path).filter(|it| *it != Entry::Folder)?, path)));
        let kept: Vec<_> = kept.map(|(entry, path)| (path, entry)).collect();
        let _ = fs::remove_dir_all(self.folder.join("files"));
        let keep_all = || {
            fs::create_dir(self.folder.join("files"))?;
            kept.iter().enumerate().try_for_each(|(position, (path, _))| {
                // conda appends to its history, and writes its records in place.
                duplicate(path, &self.copy_of(position), !is_conda_record(&path))
            })
        };
        keep_all().map_err(|cause| Stop::of_file(&self.folder, &cause))?;
        (self.journal.listing, self.journal.kept) = (listing, kept);
        self.journal.packages = all.to_vec();
        self.write_journal()
    }

    /// Everything below the roots, except compiled modules, which Python checks and writes itself.
    fn list(&self) -> BTreeMap<PathBuf, Entry> {
        let (mut listing, mut pending) = (BTreeMap::new(), self.roots.clone());
        while let Some(folder) = pending.pop() {
            let is_root = self.roots.contains(&folder);
            for path in folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()) {
                let is_foreign =
                    is_root && NOT_OF_ENVIRONMENT.iter().any(|name| path.ends_with(name));
                if is_foreign || path == self.folder || path.ends_with("__pycache__") {
                    continue;
                }
                let Some(entry) = Entry::of(&path).filter(|_| path.to_str().is_some()) else {
                    continue;
                };
                pending.extend((entry == Entry::Folder).then(|| path.clone()));
                listing.insert(path, entry);
            }
        }
        listing
    }

    /// Copies each project file that a restoration would overwrite, since the user may have edited it
    /// after the fix was cut short. Returns the copies.
    pub fn copy_changed_files(&self) -> Result<Vec<PathBuf>, Stop> {
        let mut copies = Vec::new();
        for (path, kept) in &self.journal.files {
            let Ok(now) = fs::read_to_string(path) else { continue };
            let is_lock = path.extension().is_some_and(|end| end == "lock");
            if !is_lock && kept.as_ref().is_none_or(|(text, _)| *text != now) {
                let copy = path.with_added_extension("before-undo");
                fs::copy(path, &copy).map_err(|cause| Stop::of_file(&copy, &cause))?;
                copies.push(copy);
            }
        }
        Ok(copies)
    }

    /// Puts the project's files back, at a time when nothing else has changed.
    pub fn restore_files(&mut self) -> Result<(), Stop> {
        for (path, kept) in &self.journal.files {
            restore_file(path, kept.as_ref()).map_err(|cause| Stop::of_file(path, &cause))?;
        }
        self.journal.files.clear();
        let path = self.folder.join("journal.json");
        fs::remove_file(&path).map_err(|cause| Stop::of_file(&path, &cause))
    }

    /// Puts everything back. The backup is deleted, unless another attempt could do better.
    pub fn restore(self) -> Unrestored {
        let mut stuck = Vec::new();
        let mut note = |path: &Path, outcome: io::Result<()>| {
            stuck.extend(outcome.err().map(|cause| format!("{} ({cause})", path.display())));
        };
        // A full disk is a likely cause of the failure.
        let _ = fs::remove_dir_all(self.scratch());
        if let Some(folder) = self.journal.created.as_ref().filter(|folder| folder.exists()) {
            note(folder, fs::remove_dir_all(folder));
        }
        let lost = if self.journal.listing.is_empty() {
            Vec::new()
        } else {
            self.restore_packages(&mut note)
        };
        for (path, kept) in &self.journal.files {
            note(path, restore_file(path, kept.as_ref()));
        }
        let mut unrestored = self.attribute(lost);
        unrestored.stuck = stuck;
        if unrestored.stuck.is_empty() {
            self.discard();
        } else {
            unrestored.folder = Some(self.folder.display().to_string());
        }
        unrestored
    }

    /// Returns the files that are lost.
    fn restore_packages(&self, note: &mut dyn FnMut(&Path, io::Result<()>)) -> Vec<PathBuf> {
        let before = &self.journal.listing;
        for (path, entry) in self.list() {
            let is_folder = entry == Entry::Folder;
            let is_new = before.get(&path).is_none_or(|old| (*old == Entry::Folder) != is_folder);
            if is_new && path.symlink_metadata().is_ok() {
                note(
                    &path,
                    if is_folder { fs::remove_dir_all(&path) } else { fs::remove_file(&path) },
                );
            }
        }
        for (path, _) in before.iter().filter(|(_, entry)| **entry == Entry::Folder) {
            note(path, fs::create_dir_all(path));
        }
        let mut lost = Vec::new();
        for (position, (path, old)) in self.journal.kept.iter().enumerate() {
            let copy = self.copy_of(position);
            if *old != Entry::Link && Entry::of(path) == Some(*old) {
                continue;
            }
            if Entry::of(&copy) == Some(*old) {
                note(path, put_back(&copy, path));
            } else if path.extension().is_none_or(|end| end != "pyc") {
                lost.push(path.clone());
            }
        }
        let kept: BTreeSet<_> = self.journal.kept.iter().map(|(path, _)| path).collect();
        for (path, old) in
            before.iter().filter(|(path, old)| **old != Entry::Folder && !kept.contains(path))
        {
            match (Entry::of(path), old) {
                (Some(now), _) if now.resembles(*old) => {}
                (None, Entry::File(0, _)) => note(path, fs::write(path, "")),
                _ => lost.push(path.clone()),
            }
        }
        lost
    }

    /// Sorts lost files by the package that they belong to.
    fn attribute(&self, lost: Vec<PathBuf>) -> Unrestored {
        let (mut unrestored, mut unowned) = (Unrestored::default(), BTreeSet::from_iter(lost));
        let all = unowned.clone();
        // A conda package comes first, since its Python metadata lists the same files.
        for package in self.journal.packages.iter().rev().filter(|_| !all.is_empty()) {
            let (files, count) = (BTreeSet::from_iter(package.files()), unowned.len());
            unowned.retain(|path| !files.contains(path) && !path.starts_with(&package.record));
            let Installed { name, version, .. } = package;
            match package.kind {
                _ if unowned.len() == count => {}
                Kind::Wheel => unrestored.pins.push(format!("{name}=={version}")),
                Kind::Conda => unrestored.conda_pins.push(format!("{name}={version}")),
            }
        }
        unrestored.lost = unowned.iter().map(|path| path.display().to_string()).collect();
        unrestored
    }

    /// Deletes the backup. The journal goes first, so that no half of one is ever trusted.
    pub fn discard(self) {
        let Self { folder, _lock: lock, .. } = self;
        let _ = fs::remove_file(folder.join("journal.json"));
        drop(lock);
        let _ = fs::remove_dir_all(folder);
    }
}

/// The folders that an installer writes to.
fn roots(prefix: &Path, sites: &[PathBuf]) -> Vec<PathBuf> {
    let prefix = real_path(prefix).unwrap_or_else(|_| prefix.to_owned());
    if prefix.join("conda-meta").is_dir() {
        return vec![prefix];
    }
    // A system's `bin` is not ours to tidy, and a virtual environment may be a project's own folder.
    let scripts = ["bin", "Scripts"].map(|name| prefix.join(name));
    let scripts = scripts.into_iter().filter(|_| inventory::is_isolated(&prefix));
    sites.iter().cloned().chain(scripts).collect()
}

/// Gives `to` the contents and time of `from`, by a hard link if that is allowed and possible.
fn duplicate(from: &Path, to: &Path, may_link: bool) -> io::Result<()> {
    #[cfg(unix)]
    if from.is_symlink() {
        return std::os::unix::fs::symlink(from.read_link()?, to);
    }
    if may_link && fs::hard_link(from, to).is_ok() {
        return Ok(());
    }
    let (mut source, mut copy) = (File::open(from)?, File::create(to)?);
    io::copy(&mut source, &mut copy)?;
    copy.set_modified(source.metadata()?.modified()?)?;
    copy.set_permissions(source.metadata()?.permissions())
}

fn put_back(copy: &Path, path: &Path) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    if path.symlink_metadata().is_ok() {
        fs::remove_file(path)?;
    }
    duplicate(copy, path, true)
}

/// Writes in place, so that the file keeps its owner, its mode and any link to it.
fn restore_file(path: &Path, kept: Option<&(String, SystemTime)>) -> io::Result<()> {
    let Some((text, time)) = kept else {
        return if path.exists() { fs::remove_file(path) } else { Ok(()) };
    };
    if fs::read(path).ok().as_deref() != Some(text.as_bytes()) {
        fs::write(path, text)?;
        // Only a file's owner may set its time.
        let _ = File::options().write(true).open(path)?.set_modified(*time);
    }
    Ok(())
}
