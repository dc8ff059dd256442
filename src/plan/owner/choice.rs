//! Picks the one plan that `gpucompat fix` shows, from the plans of a report's errors.

use crate::model::{Action, Code};
use crate::plan::{Planned, search::Plan, step::Step};

#[derive(Debug)]
pub struct Choice {
    /// The steps that change packages.
    pub plan: Plan,
    /// What only the user can do: advice, variables and the driver.
    pub for_user: Vec<Plan>,
}

/// The best plan of the first error that has a tested one, and the untested cures of other errors.
/// A warning is never fixed unasked.
pub fn choose(planned: &[Planned]) -> Choice {
    let best: Vec<_> = planned
        .iter()
        .filter(|it| it.problem.is_error() || it.problem.code() == Code::NoFramework)
        .filter_map(|it| Some((it.problem, it.plans.first()?)))
        .collect();
    let is_tested = |plan: &Plan| plan.effects().next().is_some();
    let tested = best.iter().filter(|(problem, plan)| problem.is_error() && is_tested(plan));
    let main = tested.map(|(_, plan)| *plan).min_by_key(|plan| !plan.cures_all);
    let empty = Plan { steps: Vec::new(), leaves: Vec::new(), cures_all: false };
    let (mut plan, mut for_user) = (main.unwrap_or(&empty).clone(), Vec::new());
    // The new packages may need the new driver, so they wait for it.
    if plan.steps.iter().flat_map(|step| &step.actions).any(is_driver_upgrade) {
        return Choice { plan: empty, for_user: vec![plan] };
    }
    for (problem, other) in best {
        let is_left = main.is_none() || plan.leaves.contains(&problem.into());
        if !is_left || problem.is_error() && is_tested(other) {
            continue;
        }
        if problem.is_error() && other.steps.iter().all(changes_packages) {
            let is_new = |step: &&Step| !plan.steps.iter().any(|it| it.actions == step.actions);
            let new: Vec<_> = other.steps.iter().filter(is_new).cloned().collect();
            plan.steps.extend(new);
            plan.leaves.retain(|leftover| leftover.package.as_deref() != problem.package_name());
        } else {
            for_user.push(other.clone());
        }
    }
    if !plan.steps.iter().any(changes_packages) {
        let whole = std::mem::replace(&mut plan, empty);
        for_user.splice(..0, Some(whole).filter(|it| !it.steps.is_empty()));
    }
    Choice { plan, for_user }
}

fn is_driver_upgrade(action: &Action) -> bool {
    matches!(action, Action::UpgradeDriver { .. })
}

fn changes_packages(step: &Step) -> bool {
    step.actions.iter().any(Action::changes_packages)
}
