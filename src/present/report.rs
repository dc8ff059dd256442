//! Assembles the `Report` from its parts.

use super::{doubts, findings, headline, layers, packages, words::Words};
use crate::assess::{Assessment, Problem};
use crate::model::{CudaVersions, Report, SCHEMA, Verdict};
use crate::plan::Planned;
use crate::tables::features;

/// A problem's message alone.
pub fn message(assessment: &Assessment, problem: &Problem) -> String {
    findings::wording(Words::for_machine(assessment.case), problem).message
}

/// Each reason why the verdict is not sure.
pub fn doubts_of(assessment: &Assessment) -> Vec<String> {
    let words = Words::for_machine(assessment.case);
    assessment.doubts.iter().map(|doubt| doubts::because(words, &doubt.reason)).collect()
}

pub fn report(assessment: &Assessment, planned: &[Planned]) -> Report {
    let case = assessment.case;
    let (words, machine) = (Words::for_machine(case), &case.snapshot.machine);
    let verdict = assessment.verdict();
    let problems: Vec<_> = planned.iter().map(|planned| planned.problem).collect();
    Report {
        schema: SCHEMA,
        verdict,
        ok: verdict == Verdict::Runs,
        backend: "native".to_owned(),
        summary: headline::sentence(words, assessment),
        assumptions: headline::assumptions(words),
        environment: case.snapshot.software.python.environment.clone(),
        layers: layers::describe(assessment, &problems),
        cuda_versions: CudaVersions {
            driver: machine.nvidia.api.value().copied(),
            nvcc: machine.host.nvcc.value().copied(),
            torch: case.torch().and_then(|torch| torch.cuda.value().copied()),
        },
        devices: machine.gpus().map(features::listed).collect(),
        packages: assessment
            .packages
            .iter()
            .map(|it| packages::describe(words, assessment, it))
            .collect(),
        findings: planned.iter().map(|planned| findings::finding(words, planned)).collect(),
        trials: case.snapshot.trials.iter().map(|record| record.trial.clone()).collect(),
        changes: case.prospect().map(|it| it.changes.clone()).unwrap_or_default(),
        launches: case.snapshot.launches.clone(),
    }
}
