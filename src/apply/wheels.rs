//! [`Wheels`]: pip or uv pip, working on one interpreter.

use std::{fs, path::Path};

use super::{
    host::{Command, Host, Output, Stop},
    manager::{Work, python_in},
};
use crate::collect::owner::answers::{self, Locked, Wanted};
use crate::model::{Action, Install, Installer, Release};
use crate::plan::owner::Way;

/// The first pip that can report what it would install.
const OLDEST_PIP: Release = Release::new(22, 2, 0);

#[derive(Debug, Clone)]
pub struct Wheels {
    program: Program,
    python: String,
}

#[derive(Debug, Clone)]
enum Program {
    Uv(String),
    OwnPip,
    /// The interpreter of a temporary environment whose pip works on ours.
    BorrowedPip(String),
}

/// Exact versions from one index.
#[derive(Debug, Clone)]
pub struct Batch {
    pub wanted: Vec<Wanted>,
    pub index: Option<String>,
}

impl Batch {
    fn arguments(&self) -> impl Iterator<Item = String> {
        let index = self.index.iter().flat_map(|it| ["--index-url".to_owned(), it.clone()]);
        self.wanted.iter().map(Wanted::pin).chain(index)
    }
}

impl Wheels {
    /// The environment's installer. If its pip is missing or too old, a temporary one is fetched,
    /// so that the environment is not changed for that.
    pub fn of(work: &Work, host: &mut dyn Host) -> Result<Self, Stop> {
        let (route, owner) = (work.route, work.route.owner);
        let has_fitting_pip = owner.pip >= Some(OLDEST_PIP)
            && !route.needs_newer_pip()
            && !matches!(route.way, Way::NewEnvironment(_));
        let program = match &owner.uv {
            Some(uv) if route.installer() == Installer::Uv => Program::Uv(uv.clone()),
            _ if has_fitting_pip => Program::OwnPip,
            _ => {
                let folder = work.scratch.join("pip");
                Command::new(work.python, "-m venv").args([&folder]).run(host)?;
                let python = python_in(&folder);
                Command::new(&python, "-m pip install --upgrade pip").run(host)?;
                Program::BorrowedPip(python)
            }
        };
        Ok(Self { program, python: work.python.to_owned() })
    }

    /// Makes a virtual environment, and returns the installer for it.
    pub fn in_new_environment(
        &self,
        host: &mut dyn Host,
        folder: &Path,
        with_pip: bool,
    ) -> Result<Self, Stop> {
        let command = match &self.program {
            Program::Uv(uv) => {
                Command::new(uv, "venv --no-project").option("--python", &self.python)
            }
            _ if with_pip => Command::new(&self.python, "-m venv"),
            _ => Command::new(&self.python, "-m venv --without-pip"),
        };
        command.args([folder]).run(host)?;
        Ok(Self { program: self.program.clone(), python: python_in(folder) })
    }

    fn command(&self, work: &Work, verb: &str) -> Command {
        let title = |program| format!("{program} {}", verb.split(' ').next().unwrap_or(verb));
        let pip = |python: &str, options: &[&str]| Command {
            title: title("pip"),
            ..Command::new(python, &work.route.snapshot.software.python.pip_options().join(" "))
                .args(["--no-input", "--disable-pip-version-check"])
                .args(options)
                .args(verb.split(' '))
        };
        match &self.program {
            Program::Uv(uv) => work
                .with_uv_cache(Command::new(uv, &format!("pip {verb}")))
                .option("--python", &self.python)
                .args(["--color", "never"]),
            Program::OwnPip => pip(&self.python, &[]),
            Program::BorrowedPip(python) => pip(python, &["--python", &self.python]),
        }
    }

    /// Runs a command that may name an index. For uv, the user's own default index would outrank
    /// `--index-url`.
    fn run(&self, mut command: Command, host: &mut dyn Host) -> Result<Output, Stop> {
        if self.is_uv() {
            let options = command.words.iter_mut().filter(|word| *word == "--index-url");
            options.for_each(|option| "--index".clone_into(option));
        }
        command.run(host)
    }

    fn is_uv(&self) -> bool {
        matches!(self.program, Program::Uv(_))
    }

    /// What the install would bring. `options` are further options for the installer.
    pub fn resolve(
        &self,
        work: &Work,
        host: &mut dyn Host,
        install: &Install,
        options: &[&str],
    ) -> Result<Batch, Stop> {
        let command =
            self.command(work, "install --dry-run").args(options).args(install.arguments());
        let mut batch = Batch { wanted: Vec::new(), index: install.index.clone() };
        if self.is_uv() {
            batch.wanted = answers::uv_dry_run(&self.run(command, host)?.stderr);
            self.add_sizes(work, host, &mut batch)?;
        } else {
            let path = work.scratch.join("report.json");
            let command = command.option("--report", &path);
            command.run(host)?;
            batch.wanted = answers::pip_report(&fs::read_to_string(path).unwrap_or_default())
                .ok_or_else(|| Stop::unknown_answer(&command))?;
        }
        Ok(batch)
    }

    /// uv's dry run gives no sizes, but its lock files do. Without them the fix goes on.
    fn add_sizes(&self, work: &Work, host: &mut dyn Host, batch: &mut Batch) -> Result<(), Stop> {
        let path = work.scratch.join("pins.txt");
        let pins: Vec<_> = batch.wanted.iter().map(Wanted::pin).collect();
        fs::write(&path, pins.join("\n")).map_err(|cause| Stop::of_file(&path, &cause))?;
        let compile = self.command(work, "compile --no-deps --format pylock.toml").args([path]);
        let index = batch.index.iter().flat_map(|index| ["--index", index]);
        let locked = Locked::read(&host.run(&compile.args(index))?.stdout).unwrap_or_default();
        locked.add_sizes(&mut batch.wanted, work.route.snapshot.software.python.version);
        Ok(())
    }

    pub fn download(&self, work: &Work, host: &mut dyn Host, batch: &Batch) -> Result<(), Stop> {
        // `pip wheel` also builds what has no wheel, so that too is done before any removal.
        let (verb, folder) = if self.is_uv() {
            ("install --no-deps --target", "unpacked")
        } else {
            ("wheel --no-deps --wheel-dir", "wheels")
        };
        let command = self.command_with(work, verb, &work.scratch.join(folder));
        self.run(command.args(batch.arguments()), host).map(drop)
    }

    /// A command whose last option takes `folder`.
    fn command_with(&self, work: &Work, verb: &str, folder: &Path) -> Command {
        let (verb, option) = verb.rsplit_once(' ').unwrap_or_default();
        self.command(work, verb).option(option, folder)
    }

    pub fn remove(&self, work: &Work, host: &mut dyn Host, names: &[String]) -> Result<(), Stop> {
        let verb = if self.is_uv() { "uninstall" } else { "uninstall --yes" };
        self.command(work, verb).args(names).run(host).map(drop)
    }

    /// Installs a batch that was downloaded.
    pub fn install(&self, work: &Work, host: &mut dyn Host, batch: &Batch) -> Result<(), Stop> {
        let command = if self.is_uv() {
            self.command(work, "install --no-deps").args(batch.arguments())
        } else {
            let verb = "install --no-deps --force-reinstall --no-index --find-links";
            let command = self.command_with(work, verb, &work.scratch.join("wheels"));
            command.args(batch.wanted.iter().map(Wanted::pin))
        };
        self.run(command, host).map(drop)
    }

    /// Resolves, downloads and installs in one run, where there is nothing to lose.
    pub fn install_whole(
        &self,
        work: &Work,
        host: &mut dyn Host,
        install: &Install,
    ) -> Result<(), Stop> {
        self.run(self.command(work, "install").args(install.arguments()), host).map(drop)
    }

    /// Both installers finish compiling before they remove the old build.
    pub fn rebuild(&self, work: &Work, host: &mut dyn Host, action: &Action) -> Result<(), Stop> {
        let Action::Rebuild { requirement, variables, options } = action else { return Ok(()) };
        let command = self.command(work, "install --force-reinstall --no-deps --no-cache-dir");
        let command = variables.iter().fold(command, |it, (name, value)| it.set(name, value));
        command.args(options).args([requirement]).run(host).map(drop)
    }
}
