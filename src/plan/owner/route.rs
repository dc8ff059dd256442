//! [`Route`]: a plan's changes to packages, and the [`Way`] by which the owner makes them.

use super::{
    edit::{self, Edit, Obstacle, Request},
    stale::CudaMove,
    wish::Wish,
};
use crate::assess::Case;
use crate::model::owner::{Owner, Project, TextFile};
use crate::model::{Action, CondaInstall, Install, Installer, Release, Snapshot, requirement};
use crate::plan::search::Plan;
use crate::tables::{cuda_wheels, torch_builds};

/// Older releases reject `typing_extensions` from PyTorch's index, which has PEP 658 metadata.
const OLDEST_PIP_FOR_INDEX: Release = Release::new(23, 2, 0);

#[derive(Debug, Clone)]
pub struct Route<'a> {
    pub snapshot: &'a Snapshot,
    pub owner: &'a Owner,
    pub way: Way<'a>,
    pub installs: Vec<Install>,
    /// The `Action::Rebuild`s, which come last.
    pub rebuilds: Vec<Action>,
    pub conda: Vec<CondaInstall>,
    /// The distributions that go for good.
    pub removed: Vec<String>,
    /// The conda packages that go, so that wheels can take their place.
    pub removed_from_conda: Vec<String>,
    pub cuda_move: Option<CudaMove>,
}

#[derive(Debug, Clone)]
#[expect(clippy::large_enum_variant, reason = "there is one for each fix")]
pub enum Way<'a> {
    /// pip, uv pip or conda changes the environment itself.
    Direct,
    Project(&'a Project, Result<Edit, Obstacle>),
    /// The folder of a new virtual environment.
    NewEnvironment(&'a str),
}

/// The action, with the user's mirror in place of PyTorch's own index.
pub fn with_mirror(snapshot: &Snapshot, mut action: Action) -> Action {
    if let (Action::Install(Install { index: Some(index), .. }), Some(mirror)) =
        (&mut action, &snapshot.software.python.torch_index)
        && let Some(label) = index.strip_prefix(&torch_builds::index_of(""))
    {
        *index = format!("{mirror}/{label}");
    }
    action
}

impl<'a> Route<'a> {
    /// `None` if the plan changes no package, or the software is not installed on this machine.
    pub fn of(case: Case<'a>, plan: &Plan) -> Option<Self> {
        let snapshot = case.snapshot;
        let mut route = Self {
            snapshot,
            owner: snapshot.software.python.owner.as_ref()?,
            way: Way::Direct,
            installs: Vec::new(),
            rebuilds: Vec::new(),
            conda: Vec::new(),
            removed: Vec::new(),
            removed_from_conda: Vec::new(),
            cuda_move: None,
        };
        let actions = plan.steps.iter().flat_map(|step| &step.actions);
        actions.clone().find(|action| action.changes_packages())?;
        actions.for_each(|action| route.add(with_mirror(snapshot, action.clone())));
        route.reinstall_what_returns();
        if !route.installs.is_empty() {
            route.cuda_move = CudaMove::of(case, plan);
        }
        if let Some(moved) = &route.cuda_move {
            route.removed.retain(|name| !moved.keeps_plug_in(name));
        }
        if let Some(project) = &route.owner.project {
            route.way = Way::Project(project, edit::project(project, &route.request()));
        } else if let Some(folder) = &route.owner.new_environment
            && !case.is_hosted()
        {
            route.move_to(folder, case);
        }
        Some(route)
    }

    fn add(&mut self, action: Action) {
        fn push_new<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
            for item in items {
                if !list.contains(&item) {
                    list.push(item);
                }
            }
        }
        match action {
            Action::Install(install) => push_new(&mut self.installs, [install]),
            Action::InstallConda(install) => push_new(&mut self.conda, [install]),
            Action::Rebuild { .. } => push_new(&mut self.rebuilds, [action]),
            Action::Uninstall { packages, installer: Installer::Conda } => {
                push_new(&mut self.removed_from_conda, packages);
            }
            Action::Uninstall { packages, .. } => push_new(&mut self.removed, packages),
            _ => {}
        }
    }

    /// Makes a reinstall of each package that the plan removes and then installs in the same version.
    fn reinstall_what_returns(&mut self) {
        for install in &mut self.installs {
            let returns = |wish: Wish| {
                self.removed.contains(&wish.name) && is_as_installed(self.snapshot, &wish)
            };
            let all_return = Wish::all_of(install).all(returns);
            install.reinstall |= all_return;
            let names: Vec<_> = Wish::all_of(install).map(|wish| wish.name).collect();
            self.removed.retain(|name| !names.contains(name));
        }
    }

    /// A new environment starts empty, so it gets every GPU package, with its dependencies.
    fn move_to(&mut self, folder: &'a str, case: Case) {
        self.way = Way::NewEnvironment(folder);
        self.installs.iter_mut().for_each(|install| install.reinstall = false);
        let named: Vec<_> = self.wishes().map(|wish| wish.name).collect();
        let others = case.packages().filter(|package| {
            !named.contains(&package.name)
                && !self.removed.contains(&package.name)
                && requirement::is_plain(&format!("=={}", package.version))
                && !package.version.contains('+')
                && !package.editable
        });
        let pins: Vec<_> = others.map(|it| format!("{}=={}", it.name, it.version)).collect();
        self.installs.extend((!pins.is_empty()).then(|| Install::of(pins)));
        (self.removed, self.cuda_move) = (Vec::new(), None);
    }

    pub fn wishes(&self) -> impl Iterator<Item = Wish> {
        self.installs.iter().flat_map(Wish::all_of)
    }

    /// The wishes, without those that only keep a package as it is.
    pub fn fetched(&self) -> impl Iterator<Item = Wish> {
        self.installs.iter().flat_map(|install| {
            Wish::all_of(install)
                .filter(|it| install.reinstall || !is_as_installed(self.snapshot, it))
        })
    }

    /// The names of the packages that are only installed again.
    pub fn reinstalled(&self) -> impl Iterator<Item = String> {
        let again = self.installs.iter().filter(|install| install.reinstall);
        again.flat_map(Wish::all_of).map(|wish| wish.name)
    }

    /// The names of the packages that are compiled again.
    pub fn rebuilt(&self) -> impl Iterator<Item = String> {
        self.rebuilds.iter().filter_map(|action| match action {
            Action::Rebuild { requirement, .. } => Some(Wish::parse(requirement)?.name),
            _ => None,
        })
    }

    /// What the plan asks of a project's file or a `requirements.txt`.
    fn request(&self) -> Request<'_> {
        let mut request = Request::new(self.snapshot, &self.removed, &self.conda);
        for install in &self.installs {
            for wish in Wish::all_of(install) {
                let is_library = cuda_wheels::by_wheel(&wish.name).is_some();
                let takes_place = self.removed.iter().any(|old| edit::replaces(&wish.name, old));
                // The lock file already holds what is only installed again, or only kept.
                let is_unchanged = install.reinstall || is_as_installed(self.snapshot, &wish);
                if !is_unchanged || takes_place && !is_library {
                    request.wishes.push(wish);
                } else {
                    request.kept.push(wish.name);
                }
            }
        }
        request
    }

    /// The `requirements.txt` that would undo the plan, and the edit that prevents it. `resolved`
    /// and `also_removed` are the other packages that the installer turned out to change.
    pub fn requirements_edit(
        &self,
        resolved: &[Wish],
        also_removed: &[String],
    ) -> Option<(&'a TextFile, Result<Edit, Obstacle>)> {
        let file = self.owner.requirements.as_ref().filter(|_| matches!(self.way, Way::Direct))?;
        let removed = [&self.removed, also_removed].concat();
        let request = Request { removed: &removed, ..self.request() };
        Some((&file.file, edit::requirements(file, &request, resolved)?))
    }

    /// The installer for wheels: the one that filled the environment, or else the one that is there.
    pub fn installer(&self) -> Installer {
        let (has_uv, has_pip) = (self.owner.uv.is_some(), self.owner.pip.is_some());
        let is_uvs = self.snapshot.installer() == Installer::Uv;
        let takes_uv = match self.way {
            // Debian's Python cannot make a virtual environment without a further package.
            Way::NewEnvironment(_) => has_uv,
            _ if has_pip => is_uvs && has_uv,
            _ => is_uvs || has_uv,
        };
        if takes_uv { Installer::Uv } else { Installer::Pip }
    }

    /// True if the environment's pip is too old for PyTorch's index, and the plan uses that.
    pub fn needs_newer_pip(&self) -> bool {
        self.installer() == Installer::Pip
            && self.owner.pip.is_some_and(|pip| pip < OLDEST_PIP_FOR_INDEX)
            && self.installs.iter().any(|install| install.index.is_some())
    }
}

/// True for a plain pin on the installed version, such as `torch==2.5.1`.
fn is_as_installed(snapshot: &Snapshot, wish: &Wish) -> bool {
    let installed = snapshot.software.package(&wish.name);
    wish.extras.is_empty()
        && wish.index.is_none()
        && installed.is_some_and(|package| wish.specifier == format!("=={}", package.version))
}
