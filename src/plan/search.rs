//! Combines steps into [`Plan`]s for the whole environment, tests each, and ranks them.
//!
//! Each plan starts from one combination of the machine-wide changes, which may be none. It is then
//! completed: the simulation is assessed, the remaining errors get their first step, and so on.

use std::{collections::HashSet, mem::discriminant};

use super::{
    machine_wide, options,
    remedy::TorchChange,
    simulation::Simulation,
    step::{Effect, Step},
    torch,
};
use crate::assess::{Assessment, Fault, Impact, Problem};
use crate::model::{Code, GpuId, Verdict};

/// A step can uncover an error that needs another step. This many rounds end any such chain.
const MOST_ROUNDS: usize = 6;
/// How many one-step alternatives are tested. Each test costs a whole assessment.
const MOST_SINGLE_STEPS_TESTED: usize = 32;

/// Steps to take in order, and what testing them showed.
#[derive(Debug, Clone)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The errors that remain afterwards, with only the root cause for each package. Empty too if
    /// the plan could not be tested.
    pub leaves: Vec<Leftover>,
    /// True if the plan was tested, the verdict afterwards is `runs`, and no package is harmed.
    pub cures_all: bool,
}

/// A problem, reduced to what identifies it before and after a plan.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Leftover {
    pub code: Code,
    pub package: Option<String>,
}

impl From<&Problem<'_>> for Leftover {
    fn from(problem: &Problem) -> Self {
        Self { code: problem.code(), package: problem.package_name().map(str::to_owned) }
    }
}

impl Plan {
    pub(super) fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.steps.iter().filter_map(|step| step.effect.as_ref())
    }

    /// True if the plan makes an AMD GPU run another's code, which AMD does not support.
    pub(super) fn is_workaround(&self) -> bool {
        self.effects().any(|effect| matches!(effect, Effect::Override(_)))
    }

    /// True if the plan replaces torch, and changes nothing but packages.
    pub(super) fn replaces_torch(&self) -> bool {
        let is_torch = |effect: &Effect| matches!(effect, Effect::Torch(..));
        self.effects().any(is_torch) && self.effects().all(|it| is_torch(it) || !it.is_shared())
    }

    /// True if the plan only removes a variable such as `CUDA_FORCE_PTX_JIT`.
    pub(super) fn only_removes_jit_switch(&self) -> bool {
        self.effects().all(|effect| matches!(effect, Effect::UnsetJitSwitch(_)))
    }

    /// The errors that the plan leaves, and the harm that it does to other packages.
    fn faults(&self) -> usize {
        let changes = self.steps.iter().filter_map(|step| step.remedy.torch_change());
        self.leaves.len() + changes.map(TorchChange::harm).sum::<usize>()
    }

    /// True if this plan is `other` with more steps, and the extra steps gain nothing.
    fn is_padded_version_of(&self, other: &Self) -> bool {
        let has = |effect| self.effects().any(|mine| discriminant(mine) == discriminant(effect));
        other.steps.len() < self.steps.len()
            && other.faults() <= self.faults()
            && (other.cures_all || !self.cures_all)
            && other.effects().all(has)
    }
}

/// A plan, with the details of its simulation.
#[derive(Debug)]
pub struct Tested {
    pub plan: Plan,
    /// The errors and warnings afterwards, each with its GPU.
    remaining: HashSet<(Leftover, Option<GpuId>)>,
    health: Health,
}

impl Tested {
    pub fn cures(&self, problem: &Problem) -> bool {
        !self.remaining.contains(&(Leftover::from(problem), problem.gpu()))
    }
}

/// The counts by which we tell whether a plan is of any use.
#[derive(Debug, Clone, Copy)]
struct Health {
    failing_packages: usize,
    /// The pairs of a package and a GPU for which the build, or the driver's age, is at fault.
    unfit_cells: usize,
    errors: usize,
    warnings: usize,
}

impl Health {
    fn of(assessment: &Assessment) -> Self {
        let is_unfit =
            |it: &&Problem| matches!(it.fault, Fault::Build(..)) || it.code() == Code::DriverTooOld;
        let (mut failing_packages, mut unfit_cells) = (0, 0);
        for judged in &assessment.packages {
            let errors: Vec<_> =
                assessment.errors().filter(|it| it.concerns(judged)).filter(is_unfit).collect();
            unfit_cells += judged
                .cells
                .iter()
                .filter(|cell| errors.iter().any(|it| it.stops(cell.gpu)))
                .count();
            failing_packages += usize::from(assessment.verdict_of(judged) == Verdict::Fails);
        }
        let errors = assessment.errors().count();
        Self {
            failing_packages,
            unfit_cells,
            errors,
            warnings: faults(assessment).count() - errors,
        }
    }

    /// Removing an error is not enough: a new driver is of no use to a build that also has no code
    /// for the GPU.
    fn is_better_than(self, before: Self) -> bool {
        self.failing_packages < before.failing_packages
            || self.unfit_cells < before.unfit_cells
            || self.errors == 0 && self.warnings < before.warnings
    }
}

/// The errors and warnings.
fn faults<'a>(assessment: &'a Assessment) -> impl Iterator<Item = &'a Problem<'a>> {
    assessment.problems.iter().filter(|problem| problem.impact != Impact::None)
}

/// The search for plans for one assessment.
pub struct Search<'a> {
    pub assessment: &'a Assessment<'a>,
    single_steps_tested: usize,
    /// The health of `assessment`, once a single step has been compared with it.
    health: Option<Health>,
}

impl<'a> Search<'a> {
    pub fn new(assessment: &'a Assessment<'a>) -> Self {
        Self { assessment, single_steps_tested: 0, health: None }
    }

    /// The useful plans, ranked by the faults that they leave and then by how little they change.
    pub fn whole_plans(&self) -> Vec<Tested> {
        if faults(self.assessment).next().is_none() {
            return Vec::new();
        }
        let start = Simulation::of(self.assessment.case);
        let before = Health::of(&start.assess());
        let mut tested = Vec::new();
        for (mut steps, mut simulation) in machine_wide::combinations(start) {
            complete(&mut steps, &mut simulation);
            if !steps.is_empty() {
                tested.push(self.test(steps, &simulation));
            }
        }
        tested.retain(|candidate| candidate.health.is_better_than(before));
        tested.sort_by_key(|Tested { plan, .. }| {
            (
                plan.is_workaround(),
                !plan.cures_all,
                plan.faults(),
                plan.effects().map(Effect::cost).sum::<u32>(),
            )
        });
        let plans: Vec<_> = tested.iter().map(|candidate| candidate.plan.clone()).collect();
        tested.retain(|it| !plans.iter().any(|other| it.plan.is_padded_version_of(other)));
        tested
    }

    /// A plan of one step, for one problem, and false if its test shows that it gains nothing.
    pub fn alone(&mut self, problem: &Problem, step: Step) -> (Plan, bool) {
        let can_test =
            !problem.is_only_observed() && self.single_steps_tested < MOST_SINGLE_STEPS_TESTED;
        let (Some(effect), true) = (&step.effect, can_test) else {
            return (Plan { steps: vec![step], leaves: Vec::new(), cures_all: false }, true);
        };
        self.single_steps_tested += 1;
        let mut simulation = Simulation::of(self.assessment.case);
        simulation.apply(effect);
        let tested = self.test(vec![step], &simulation);
        let before = *self.health.get_or_insert_with(|| Health::of(self.assessment));
        let is_useful = tested.cures(problem) && tested.health.is_better_than(before);
        let mut plan = tested.plan;
        // Nobody expects the fix for a warning to cure the errors.
        if !problem.is_error() {
            plan.leaves.clear();
        }
        (plan, is_useful || !problem.is_error())
    }

    fn test(&self, steps: Vec<Step>, simulation: &Simulation) -> Tested {
        let after = simulation.assess();
        // A failure that a log shows and no fact predicts is still there.
        let unexplained = self.assessment.errors().filter(|it| it.is_only_observed());
        let errors = after.errors().filter(|problem| !problem.is_repeat);
        let mut leaves: Vec<_> =
            errors.map(Leftover::from).chain(unexplained.map(Leftover::from)).collect();
        let mut seen = HashSet::new();
        leaves.retain(|it| seen.insert(it.package.clone().ok_or(it.code)));

        let is_proven =
            after.verdict() == Verdict::Runs && torch::unchecked(simulation.case()).is_none();
        let mut plan = Plan { steps, leaves, cures_all: false };
        plan.cures_all = is_proven && plan.faults() == 0 && !plan.is_workaround();
        log::debug!(
            "plan {:?} leaves {:?}",
            plan.steps.iter().flat_map(|step| &step.actions).collect::<Vec<_>>(),
            plan.leaves
        );
        Tested {
            plan,
            remaining: faults(&after).map(|it| (Leftover::from(it), it.gpu())).collect(),
            health: Health::of(&after),
        }
    }
}

/// Adds steps for the simulation's errors, until none has a step whose effect we can tell.
fn complete(steps: &mut Vec<Step>, simulation: &mut Simulation) {
    for _ in 0..MOST_ROUNDS {
        let next = next_steps(&simulation.assess(), steps);
        if next.is_empty() {
            return;
        }
        next.iter()
            .filter_map(|step| step.effect.as_ref())
            .for_each(|effect| simulation.apply(effect));
        steps.extend(next);
    }
}

/// One step for each failing package. A step that affects the others too is taken alone, since it
/// may cure them or change what they need.
fn next_steps(assessment: &Assessment, taken: &[Step]) -> Vec<Step> {
    let (mut next, mut served) = (Vec::<Step>::new(), HashSet::new());
    for problem in assessment.errors().filter(|problem| !problem.is_repeat) {
        // A package's later errors wait for the next round, or for ever if its first has no cure.
        if problem.package_name().is_some_and(|name| !served.insert(name)) {
            continue;
        }
        let Some(step) = options::for_problem(assessment, problem).into_iter().next() else {
            continue;
        };
        let Some(effect) = &step.effect else { continue };
        let mut others = taken.iter().chain(&next).filter_map(|other| other.effect.as_ref());
        let is_repeat =
            !step.actions.is_empty() && taken.iter().any(|it| it.actions == step.actions);
        // Only `machine_wide` chooses a driver, since one driver has to suit every package.
        if matches!(effect, Effect::Driver(_))
            || is_repeat
            || others.any(|other| other.clashes_with(effect))
        {
            continue;
        }
        if effect.is_shared() {
            return vec![step];
        }
        if let Effect::Replace { removed, .. } = effect {
            let judged = assessment.packages.iter().map(|judged| &judged.package.name);
            served.extend(judged.filter(|name| removed.contains(name)).map(String::as_str));
        }
        next.push(step);
    }
    next
}
