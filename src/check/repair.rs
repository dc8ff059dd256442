//! `gpucompat fix`: shows one plan, applies it, or undoes one that was cut short.

use std::path::{Path, PathBuf};

use super::machine::with_assessment;
use crate::apply::{Backup, Host, Stop, Transaction, Unrestored};
use crate::assess::Case;
use crate::binary::folder::real_path;
use crate::collect::owner::inventory;
use crate::model::repair::{Failure, Repair, RepairOutcome, Stage};
use crate::model::{Origin, Report, Snapshot, Verdict};
use crate::plan::owner::{Route, Way, choose};
use crate::{plan, present};

/// What the user asked `fix` to do.
pub enum Task<'a> {
    Show,
    Apply(&'a mut dyn Host),
    Undo(&'a mut dyn Host),
}

/// Where an environment's files are.
struct Place {
    prefix: PathBuf,
    /// Its own folders of packages. A virtual environment does not own those of its base.
    sites: Vec<PathBuf>,
}

/// `search_paths` is the judged interpreter's `sys.path`.
pub fn repair(
    snapshot: &Snapshot,
    asked: &[String],
    search_paths: &[PathBuf],
    task: Task,
) -> Repair {
    with_assessment(snapshot, asked, |assessment| {
        let (case, planned) = (assessment.case, plan::plan(assessment));
        let choice = choose(&planned);
        let route =
            Route::of(case, &choice.plan).filter(|_| snapshot.origin == Origin::ThisMachine);
        let report = present::report(assessment, &planned);
        let mut repair = present::repair::planned(case, &choice, route.as_ref(), report);
        let place = Place::of(snapshot, search_paths);
        let unfinished = place.homes(case).find(|home| Backup::is_left_in(home));
        match (task, unfinished, &route) {
            (Task::Undo(host), unfinished, _) => undo(&mut repair, case, &place, unfinished, host),
            (_, Some(home), _) => {
                let folder = Backup::folder_in(&home).display().to_string();
                let stop = Stop::failed(present::repair::UNFINISHED);
                let left = Unrestored { folder: Some(folder), ..Unrestored::default() };
                repair.expected = None;
                fail(&mut repair, case, Stage::Prepare, stop, &left);
            }
            (Task::Apply(host), None, Some(route)) if repair.outcome == RepairOutcome::Planned => {
                apply(&mut repair, case, route, &place, host);
            }
            _ => {}
        }
        repair
    })
}

impl Place {
    fn of(snapshot: &Snapshot, search_paths: &[PathBuf]) -> Self {
        let prefix = Path::new(snapshot.software.python.prefix.as_deref().unwrap_or_default());
        let prefix = real_path(prefix).unwrap_or_else(|_| prefix.to_owned());
        let is_own = |path: &&PathBuf| {
            inventory::is_site(path)
                && (path.starts_with(&prefix) || !inventory::is_isolated(&prefix))
        };
        Self { sites: search_paths.iter().filter(is_own).cloned().collect(), prefix }
    }

    /// The folders that may hold the backup, the best first.
    fn homes(&self, case: Case) -> impl Iterator<Item = PathBuf> {
        let owner = case.snapshot.software.python.owner.as_ref();
        let new = owner.and_then(|owner| owner.new_environment.as_deref());
        let beside_new = new.filter(|_| !case.is_hosted()).and_then(|it| Path::new(it).parent());
        match beside_new {
            Some(folder) => vec![folder.to_owned()],
            None if inventory::is_isolated(&self.prefix) => vec![self.prefix.clone()],
            None => self.sites.clone(),
        }
        .into_iter()
    }

    fn open_backup(&self, case: Case) -> Result<Backup, Stop> {
        let mut outcome = Err(Stop::failed("this Python has no folder of packages"));
        for home in self.homes(case) {
            outcome = Backup::open(&home, &self.prefix, &self.sites);
            if outcome.is_ok() || Backup::folder_in(&home).exists() {
                break;
            }
        }
        outcome
    }
}

fn apply(repair: &mut Repair, case: Case, route: &Route, place: &Place, host: &mut dyn Host) {
    let mut backup = match place.open_backup(case) {
        Ok(backup) => backup,
        Err(stop) => return fail(repair, case, Stage::Prepare, stop, &Unrestored::default()),
    };
    let mut stage = Stage::Resolve;
    let mut transaction = Transaction::new(route, place.sites.clone(), &backup);
    let mut work = || {
        host.announce(stage)?;
        transaction.resolve(host, &mut backup)?;
        let (pins, removed) = transaction.pins();
        let requirements = route.requirements_edit(&pins, removed);
        if let Some((file, Ok(edit))) = &requirements {
            transaction.plan_edit(file, &edit.text);
        }
        present::repair::show_edits(repair, route, requirements.as_ref());
        repair.changes = transaction.changes();
        repair.download = Some(transaction.download_size(host)?);
        if !host.agrees(repair)? {
            return Ok(None);
        }
        transaction.carry_out(host, &mut backup, &mut stage)?;
        stage = Stage::Check;
        host.announce(stage)?;
        let after = host.judge(&transaction.python())?;
        refuse_harm(repair, &after).map(|()| Some(after))
    };
    match work() {
        Ok(Some(report)) => {
            backup.discard();
            (repair.outcome, repair.applied, repair.report) =
                (RepairOutcome::Applied, true, report);
            present::repair::after_applying(repair, case, route);
        }
        Ok(None) => {
            backup.discard();
            repair.outcome = RepairOutcome::Declined;
        }
        Err(stop) => {
            if stage != Stage::Resolve {
                // The restoration goes on even if the user interrupts again.
                let _ = host.announce(Stage::Restore);
            }
            let left = backup.restore();
            fail(repair, case, stage, stop, &left);
            let is_left = repair.failure.as_ref().is_some_and(|it| !it.left.is_empty());
            if is_left && !matches!(route.way, Way::NewEnvironment(_)) {
                judge_again(repair, case, host);
            }
        }
    }
}

/// Fails if a plan that promised a cure has broken a package that ran.
fn refuse_harm(repair: &Repair, after: &Report) -> Result<(), Stop> {
    let ran = |name: &str| {
        repair.report.packages.iter().any(|it| it.name == name && it.verdict == Verdict::Runs)
    };
    let broken = after.packages.iter().find(|it| it.verdict == Verdict::Fails && ran(&it.name));
    match broken.filter(|_| repair.cures_all && repair.steps_for_user.is_empty()) {
        Some(package) => Err(Stop::with_output(
            format!("{} ran before, and would fail afterwards", package.name),
            &after.summary,
        )),
        None => Ok(()),
    }
}

fn undo(
    repair: &mut Repair,
    case: Case,
    place: &Place,
    home: Option<PathBuf>,
    host: &mut dyn Host,
) {
    present::repair::undone(repair, home.is_some());
    let Some(home) = home else { return };
    let opened = Backup::open(&home, &place.prefix, &place.sites);
    let (copies, backup) = match opened.and_then(|it| Ok((it.copy_changed_files()?, it))) {
        Ok(both) => both,
        Err(stop) => return fail(repair, case, Stage::Prepare, stop, &Unrestored::default()),
    };
    repair.notes.extend(copies.iter().map(|it| present::repair::copied(&it.display().to_string())));
    let _ = host.announce(Stage::Restore);
    let left = backup.restore();
    if !left.is_empty() {
        fail(repair, case, Stage::Restore, Stop::failed("not everything could be put back"), &left);
    }
    judge_again(repair, case, host);
}

fn judge_again(repair: &mut Repair, case: Case, host: &mut dyn Host) {
    let python = case.snapshot.software.python.executable.as_deref().unwrap_or_default();
    match host.judge(python) {
        Ok(report) => repair.report = report,
        // The old report no longer holds.
        Err(_) => present::repair::not_judged_again(&mut repair.report),
    }
}

fn fail(repair: &mut Repair, case: Case, stage: Stage, stop: Stop, unrestored: &Unrestored) {
    let (outcome, message, output) = match stop {
        Stop::Interrupted => (RepairOutcome::Interrupted, "it was interrupted".to_owned(), vec![]),
        Stop::Failed { message, output } => (RepairOutcome::Failed, message, output),
    };
    let Unrestored { stuck, folder, lost, pins, conda_pins } = unrestored;
    let paths = [&stuck[..], lost].concat();
    let (left, restore) =
        present::repair::unrestored(case, folder.as_deref(), &paths, pins, conda_pins);
    repair.outcome = outcome;
    repair.failure = Some(Failure { stage, message, output, left, restore });
}
