//! [`Transaction`]: the steps of applying one route, in an order that can always be taken back.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use super::{
    backup::Backup,
    conda::Conda,
    host::{Host, SizeQuery, Stop},
    manager::{Manager, Resolution, Work, python_in},
    new_environment::NewEnvironment,
    pixi::Pixi,
    poetry::Poetry,
    uv::UvProject,
    wheels::{Batch, Wheels},
};
use crate::collect::owner::{
    answers::{Size, Wanted},
    inventory::{self, Installed, Kind},
};
use crate::model::Install;
use crate::model::owner::{TextFile, Tool};
use crate::model::repair::{Download, PackageChange, Stage};
use crate::plan::owner::{CudaMove, Route, Way, wish::Wish};
use crate::tables::frameworks::are_rivals;

pub struct Transaction<'a> {
    work: Work<'a>,
    sites: Vec<PathBuf>,
    manager: Option<Box<dyn Manager + 'a>>,
    wheels: Option<Wheels>,
    resolution: Resolution,
    /// The packages that the manager will install.
    managed: Vec<Wanted>,
    /// The packages that pip or uv pip will install.
    batches: Vec<Batch>,
    /// The wheels that go for good, besides those that the manager drops.
    removed: Vec<String>,
    /// The project's files as they are to be.
    files: Vec<(PathBuf, Vec<u8>)>,
    /// The files that the user edits, as the plan found them.
    originals: Vec<TextFile>,
}

impl<'a> Transaction<'a> {
    /// `sites` are the environment's own folders of packages.
    pub fn new(route: &'a Route<'a>, sites: Vec<PathBuf>, backup: &Backup) -> Self {
        let python = &route.snapshot.software.python;
        let prefix = python.prefix.as_deref().unwrap_or_default();
        let installed = match route.way {
            Way::NewEnvironment(_) => Vec::new(),
            _ => installed(prefix, &sites),
        };
        let python = python.executable.as_deref().unwrap_or_default();
        Self {
            work: Work { route, python, prefix, scratch: backup.scratch(), installed },
            sites,
            manager: None,
            wheels: None,
            resolution: Resolution::default(),
            managed: Vec::new(),
            batches: Vec::new(),
            removed: Vec::new(),
            files: Vec::new(),
            originals: Vec::new(),
        }
    }

    /// Works out every package that changes. Afterwards the project's files are as they were.
    pub fn resolve(&mut self, host: &mut dyn Host, backup: &mut Backup) -> Result<(), Stop> {
        let route = self.work.route;
        self.manager = self.choose_manager(host)?;
        if let Way::Project(project, Ok(edit)) = &route.way {
            // Only the real folder gives the same lock file, with its paths and workspace members.
            let lock = Path::new(&project.folder).join(project.tool.lock_file());
            self.plan_edit(&project.manifest, &edit.text);
            self.check_originals()?;
            backup.keep_files(&[Path::new(&project.manifest.path), &lock])?;
            self.write_files()?;
            self.resolve_manager(host)?;
            let locked = std::fs::read(&lock).map_err(|cause| Stop::of_file(&lock, &cause))?;
            self.files.push((lock, locked));
            backup.restore_files()?;
        } else {
            self.resolve_manager(host)?;
        }
        self.resolve_wheels(host)?;
        self.removed = self.to_remove()?;
        self.add_damaged_by_removal(host)?;
        if !self.to_uninstall().is_empty() || !route.rebuilds.is_empty() {
            self.wheels(host)?;
        }
        if self.changes().is_empty() {
            return Err(Stop::failed("the installer found nothing to change"));
        }
        Ok(())
    }

    fn choose_manager(
        &mut self,
        host: &mut dyn Host,
    ) -> Result<Option<Box<dyn Manager + 'a>>, Stop> {
        let route = self.work.route;
        Ok(Some(match &route.way {
            Way::Project(project, Ok(edit)) => match project.tool {
                Tool::Uv => Box::new(UvProject(project, edit)),
                Tool::Poetry => Box::new(Poetry(project, edit)),
                Tool::Pixi => Box::new(Pixi(project)),
            },
            Way::NewEnvironment(folder) => {
                Box::new(NewEnvironment { folder: Path::new(*folder), wheels: self.wheels(host)? })
            }
            _ if route.conda.is_empty() => return Ok(None),
            _ => Box::new(Conda),
        }))
    }

    fn wheels(&mut self, host: &mut dyn Host) -> Result<Wheels, Stop> {
        let wheels = self.wheels.take().map_or_else(|| Wheels::of(&self.work, host), Ok)?;
        Ok(self.wheels.insert(wheels).clone())
    }

    fn resolve_manager(&mut self, host: &mut dyn Host) -> Result<(), Stop> {
        let Some(manager) = &self.manager else { return Ok(()) };
        self.resolution = manager.resolve(&self.work, host)?;
        let route = self.work.route;
        let damaged = route.conda.iter().filter(|it| it.reinstall).flat_map(|it| &it.specs);
        let again: Vec<_> = route.reinstalled().chain(damaged.map(|it| it.name.clone())).collect();
        let is_new = |wanted: &&Wanted| {
            again.contains(&wanted.name)
                || self.present(wanted).is_none_or(|it| it.version != wanted.version)
        };
        self.managed = self.resolution.wanted.iter().filter(is_new).cloned().collect();
        Ok(())
    }

    /// Resolves the installs that no manager takes: all of them, or the repairs outside a lock file.
    fn resolve_wheels(&mut self, host: &mut dyn Host) -> Result<(), Stop> {
        let route = self.work.route;
        for install in &route.installs {
            let mut install = install.clone();
            if !matches!(route.way, Way::Direct) {
                let is_managed =
                    |name: &str| self.resolution.wanted.iter().any(|it| it.name == name);
                install
                    .requirements
                    .retain(|it| Wish::parse(it).is_some_and(|it| !is_managed(&it.name)));
            }
            if !install.requirements.is_empty() {
                self.add_batch(host, &install)?;
            }
        }
        Ok(())
    }

    fn add_batch(&mut self, host: &mut dyn Host, install: &Install) -> Result<(), Stop> {
        let mut batch = self.wheels(host)?.resolve(&self.work, host, install, &[])?;
        batch.wanted.retain(|wanted| !self.is_incoming(&wanted.name));
        self.batches.extend((!batch.wanted.is_empty()).then_some(batch));
        Ok(())
    }

    fn present(&self, wanted: &Wanted) -> Option<&Installed> {
        self.work.installed.iter().find(|it| it.kind == wanted.kind && it.name == wanted.name)
    }

    fn incoming(&self) -> impl Iterator<Item = &Wanted> {
        self.managed.iter().chain(self.batches.iter().flat_map(|batch| &batch.wanted))
    }

    fn is_incoming(&self, name: &str) -> bool {
        self.incoming().any(|wanted| wanted.kind == Kind::Wheel && wanted.name == name)
    }

    fn is_locked(&self, name: &str) -> bool {
        let mut wanted = self.resolution.wanted.iter();
        wanted.any(|it| it.kind == Kind::Wheel && it.name == name)
    }

    fn own_wheels(&self) -> impl Iterator<Item = &Installed> {
        self.work.installed.iter().filter(|it| it.kind == Kind::Wheel)
    }

    /// The plan's removals, and the wheels of the old CUDA that nothing requires any more.
    fn to_remove(&self) -> Result<Vec<String>, Stop> {
        let route = self.work.route;
        if let Some(name) = route.removed.iter().find(|name| self.is_locked(name)) {
            return Err(Stop::failed(format!(
                "{name} has to go, but the project still requires it, and would install it again"
            )));
        }
        let is_planned = |name: &str| route.removed.iter().any(|it| it == name);
        let mut removed: BTreeSet<_> =
            self.own_wheels().map(|it| it.name.clone()).filter(|name| is_planned(name)).collect();
        if let Some(moved) = &route.cuda_move {
            let stays = |it: &&Installed| !self.is_incoming(&it.name) && !is_planned(&it.name);
            let is_user = |it: &&Installed| !CudaMove::is_part_of_cuda(&it.name, &it.version);
            let users = self.own_wheels().filter(stays).filter(is_user);
            let required: HashSet<_> = users.flat_map(Installed::requires).collect();
            let stale = self.own_wheels().filter(stays).filter(|it| {
                moved.leaves_behind(&it.name, &it.version)
                    && !required.contains(&it.name)
                    && !self.is_locked(&it.name)
                    && it.installer() != "conda"
            });
            removed.extend(stale.map(|it| it.name.clone()));
        }
        removed.retain(|name| !self.resolution.dropped.contains(&(Kind::Wheel, name.clone())));
        Ok(removed.into_iter().collect())
    }

    /// The installed packages that are removed, replaced or installed again.
    fn outgoing(&self) -> impl Iterator<Item = &Installed> {
        let rebuilt: Vec<_> = self.work.route.rebuilt().collect();
        self.work.installed.iter().filter(move |package| {
            let identity = (package.kind, package.name.clone());
            package.kind == Kind::Wheel
                && (self.removed.contains(&package.name) || rebuilt.contains(&package.name))
                || self.resolution.dropped.contains(&identity)
                || self.incoming().any(|it| (it.kind, &it.name) == (package.kind, &package.name))
        })
    }

    /// Also installs each remaining wheel that shares files with an outgoing one.
    fn add_damaged_by_removal(&mut self, host: &mut dyn Host) -> Result<(), Stop> {
        let outgoing: Vec<_> = self.outgoing().filter(|it| it.kind == Kind::Wheel).collect();
        // Many wheels hold the same empty `nvidia/__init__.py`, which none of them needs.
        let matters = |path: &PathBuf| {
            path.extension().is_none_or(|end| end != "pyc")
                && path.metadata().is_ok_and(|it| it.len() > 0)
        };
        let deleted: HashSet<_> = outgoing.iter().flat_map(|it| it.files()).collect();
        let is_damaged = |package: &&Installed| {
            !outgoing.contains(package)
                && package.files().iter().any(|path| deleted.contains(path) && matters(path))
                && package.installer() != "conda"
                && !package.is_from_folder()
        };
        let damaged: Vec<_> = self.own_wheels().filter(is_damaged).cloned().collect();
        let mut pins = Vec::new();
        for Installed { name, version, .. } in damaged {
            let mut wanted = self.resolution.wanted.iter();
            match wanted.find(|it| it.kind == Kind::Wheel && it.name == name) {
                Some(locked) => self.managed.push(locked.clone()),
                None => pins.push(format!("{name}=={version}")),
            }
        }
        if pins.is_empty() {
            return Ok(());
        }
        self.add_batch(host, &Install { reinstall: true, ..Install::of(pins) })
    }

    /// The names of those of `wanted` that are installed in that very version.
    fn already_there<'w>(&self, wanted: impl IntoIterator<Item = &'w Wanted>) -> Vec<String> {
        let is_there = |it: &&Wanted| self.present(it).is_some_and(|old| old.version == it.version);
        wanted.into_iter().filter(is_there).map(|it| it.name.clone()).collect()
    }

    /// The wheels to uninstall before anything is installed.
    fn to_uninstall(&self) -> Vec<String> {
        let by_manager = self.manager.as_ref().is_none_or(|manager| manager.reinstalls());
        let managed = self.managed.iter().filter(|_| !by_manager);
        let again = managed.chain(self.batches.iter().flat_map(|batch| &batch.wanted));
        [self.removed.clone(), self.already_there(again)].concat()
    }

    pub fn changes(&self) -> Vec<PackageChange> {
        let change = |name: &String, old: Option<&Installed>, new: Option<&String>| {
            let old = old.map(|package| package.version.clone());
            PackageChange { name: name.clone(), old, new: new.cloned() }
        };
        let new = self.incoming().map(|it| change(&it.name, self.present(it), Some(&it.version)));
        let rebuilt: Vec<_> = self.work.route.rebuilt().collect();
        let is_replaced = |old: &Installed| self.incoming().any(|it| self.present(it) == Some(old));
        let others = self.outgoing().filter(|old| !is_replaced(old)).map(|old| {
            change(&old.name, Some(old), rebuilt.contains(&old.name).then_some(&old.version))
        });
        let mut changes: Vec<_> = new.chain(others).collect();
        changes.sort_by_key(|it| (it.new.is_none(), it.old.is_none(), it.name.clone()));
        changes
    }

    pub fn download_size(&self, host: &mut dyn Host) -> Result<Download, Stop> {
        let (mut known, mut queries) = (Vec::new(), Vec::new());
        for wanted in self.incoming() {
            match wanted.size.clone() {
                Size::Bytes(bytes) => known.push(Some(bytes)),
                Size::Unknown => known.push(None),
                Size::OfAddress(address) => queries.push(SizeQuery { address, file_name: None }),
                Size::OnPage { page, file_name } => {
                    queries.push(SizeQuery { address: page, file_name: Some(file_name) });
                }
            }
        }
        known.extend(host.sizes(&queries)?);
        let uncounted = known.iter().filter(|size| size.is_none()).count();
        let uncounted = uncounted + self.work.route.rebuilds.len();
        Ok(Download { bytes: known.into_iter().flatten().sum(), uncounted, is_estimate: false })
    }

    /// The exact versions that will be installed as wheels, and the wheels that will be gone.
    pub fn pins(&self) -> (Vec<Wish>, &[String]) {
        let wheels = self.incoming().filter(|wanted| wanted.kind == Kind::Wheel);
        (wheels.filter_map(|wanted| Wish::parse(&wanted.pin())).collect(), &self.removed)
    }

    /// Adds a file to those that `carry_out` writes.
    pub fn plan_edit(&mut self, file: &TextFile, new_text: &str) {
        self.originals.push(file.clone());
        self.files.push((PathBuf::from(&file.path), new_text.into()));
    }

    /// The user may have edited a file while we waited for an answer.
    fn check_originals(&self) -> Result<(), Stop> {
        let is_changed = |file: &&TextFile| {
            std::fs::read(&file.path).ok().as_deref() != Some(file.text.as_bytes())
        };
        let changed = self.originals.iter().find(is_changed);
        changed.map_or(Ok(()), |it| Err(Stop::failed(format!("{} was changed meanwhile", it.path))))
    }

    fn write_files(&self) -> Result<(), Stop> {
        let differs =
            |(path, new): &&(PathBuf, Vec<u8>)| std::fs::read(path).ok().as_ref() != Some(new);
        self.files.iter().filter(differs).try_for_each(|(path, contents)| {
            std::fs::write(path, contents).map_err(|cause| Stop::of_file(path, &cause))
        })
    }

    /// Downloads, removes and installs. `stage` tells afterwards how far it came.
    pub fn carry_out(
        &self,
        host: &mut dyn Host,
        backup: &mut Backup,
        stage: &mut Stage,
    ) -> Result<(), Stop> {
        let (work, manager) = (&self.work, self.manager.as_ref());
        let mut enter = |host: &mut dyn Host, next| {
            *stage = next;
            host.announce(next)
        };
        enter(host, Stage::Download)?;
        self.check_originals()?;
        backup
            .keep_files(&self.files.iter().map(|(path, _)| path.as_path()).collect::<Vec<_>>())?;
        self.write_files()?;
        if let Some(manager) = manager.filter(|_| !self.managed.is_empty()) {
            manager.download(work, host, &self.resolution, &self.managed)?;
        }
        let batches =
            || self.wheels.iter().flat_map(|it| self.batches.iter().map(move |batch| (it, batch)));
        batches().try_for_each(|(wheels, batch)| wheels.download(work, host, batch))?;

        if let Way::NewEnvironment(folder) = work.route.way {
            backup.will_create(Path::new(folder))?;
        } else {
            let is_overwritten =
                |old: &&Installed| self.incoming().any(|it| are_rivals(&it.name, &old.name));
            let at_risk = self.outgoing().chain(self.own_wheels().filter(is_overwritten));
            backup.keep_packages(&work.installed, &at_risk.collect::<Vec<_>>())?;
        }
        let names = self.to_uninstall();
        if let Some(wheels) = self.wheels.as_ref().filter(|_| !names.is_empty()) {
            enter(host, Stage::Remove)?;
            wheels.remove(work, host, &names)?;
        }
        enter(host, Stage::Install)?;
        if let Some(manager) = manager {
            manager.install(work, host, &self.already_there(&self.managed))?;
        }
        batches().try_for_each(|(wheels, batch)| wheels.install(work, host, batch))?;
        if let Way::NewEnvironment(_) = work.route.way {
            return Ok(());
        }
        for (wheels, action) in self
            .wheels
            .iter()
            .flat_map(|it| work.route.rebuilds.iter().map(move |action| (it, action)))
        {
            wheels.rebuild(work, host, action)?;
        }
        self.check_installed()
    }

    /// An installer may succeed and still put a package elsewhere, or skip it.
    fn check_installed(&self) -> Result<(), Stop> {
        let now = installed(self.work.prefix, &self.sites);
        let is_there =
            |it: &&Wanted| now.iter().any(|new| (new.kind, &new.name) == (it.kind, &it.name));
        match self.incoming().find(|wanted| !is_there(wanted)) {
            Some(missing) => Err(Stop::failed(format!(
                "the installer succeeded, but {} is missing",
                missing.name
            ))),
            None => Ok(()),
        }
    }

    /// The interpreter to judge afterwards.
    pub fn python(&self) -> String {
        match self.work.route.way {
            Way::NewEnvironment(folder) => python_in(Path::new(folder)),
            _ => self.work.python.to_owned(),
        }
    }
}

fn installed(prefix: &str, sites: &[PathBuf]) -> Vec<Installed> {
    [inventory::wheels(sites), inventory::conda_packages(Path::new(prefix))].concat()
}
