"""One plan for all packages and GPUs: what it cures, how plans are ranked, and their actions."""

import random

import pytest

from golden import environments, machines, packages, sources
from golden.environments import CUBLAS, ONNX_GPU, PINS, ext, unmet
from golden.parts import (
    A100,
    BITSANDBYTES,
    CODE,
    H100,
    R535,
    R550,
    R570,
    RADEON,
    RTX_5090,
    V100,
    VLLM,
    case,
    extension,
    second,
)
from support.snapshots import (
    diagnose,
    faults,
    gpu,
    library,
    nvidia,
    package,
    snapshot,
    stack,
    torch,
)

CTRANSLATE2 = package("ctranslate2", library("ct2.so", "sm_80 compute_86:8.7"), cuda="12.8")

# No published release stands in for a local build.
LOCAL_VLLM = {**VLLM, "version": "0.35.0+local"}


def kinds(fix):
    return [action["kind"] for action in fix.actions]


def errors(report):
    return [finding for finding in report.findings if finding.severity == "error"]


def test_a_plan_that_cures_everything_comes_before_a_smaller_one():
    of_torch, of_vllm = errors(case(torch(), LOCAL_VLLM, nvidia=nvidia(H100, **R570))())
    upgrade, swap = of_torch.fixes
    assert upgrade.actions == [{"kind": "upgrade_driver", "cuda": "13.0", "branch": 580}]
    assert (upgrade.cures_all, swap.cures_all) == (True, False)
    assert "does not cure vllm (driver-too-old)" in swap.summary
    assert "breaks vllm's requirement torch==2.16.0" in swap.summary
    assert of_vllm.fixes[0] == upgrade
    assert swap not in of_vllm.fixes


def test_of_two_plans_that_cure_everything_the_smaller_comes_first():
    swap, upgrade = errors(case(torch(), nvidia=nvidia(H100, **R570))())[0].fixes
    assert (kinds(swap), kinds(upgrade)) == (["install"], ["upgrade_driver"])
    assert swap.cures_all and upgrade.cures_all
    assert swap.actions[0]["requirements"] == ["torch==2.14.1+cu126"]
    assert swap.actions[0]["index"] == "https://download.pytorch.org/whl/cu126"


@pytest.mark.parametrize(("pin", "chosen"), [("<2.10", "2.9.1"), ("!=2.14.1", "2.13.0")])
def test_the_new_torch_keeps_the_other_packages_requirements(pin, chosen):
    user = package("user", CODE, requires_torch=pin)
    fix = errors(case(torch(), user, nvidia=nvidia(A100, **R550))())[0].fixes[0]
    assert (fix.actions[0]["requirements"], fix.cures_all) == ([f"torch=={chosen}+cu126"], True)


def test_the_new_torch_does_not_overwrite_another_frameworks_cudnn():
    jax = package("user", CODE, cuda="12.2", requires_wheels={"nvidia-cudnn-cu12": ">=9"})
    report = case(torch("2.14.1+cpu"), jax, package("nvidia-cudnn-cu12"))()
    assert errors(report)[0].fixes[0].actions[0]["requirements"] == ["torch==2.14.1+cu126"]


def test_a_package_that_follows_torch_needs_no_fix_of_its_own():
    report = case(torch(), BITSANDBYTES, nvidia=nvidia(V100, **R535))()
    (fix,) = {fix for finding in errors(report) for fix in finding.fixes}
    assert (fix.actions[0]["requirements"], fix.cures_all) == (["torch==2.14.1+cu126"], True)
    assert {finding.package for finding in errors(report)} == {"torch", "bitsandbytes"}


@pytest.mark.parametrize("build", [torch(), torch(editable=True), package("x", CODE, cuda="13.0")])
def test_the_driver_is_not_blamed_where_no_driver_would_help(build):
    report = case(build, nvidia=nvidia(gpu("sm_61"), **R535))()
    assert faults(report) == ["no-kernel-image", "driver-too-old"]
    assert report.summary.endswith("there is no code for that GPU.")
    assert all("upgrade_driver" not in kinds(fix) for f in report.findings for fix in f.fixes)


def test_a_package_that_cannot_be_cured_neither_gets_steps_nor_ranks_the_driver_first():
    hopeless = package(
        "ext", library("k.so", "sm_80"), cuda="13.0", loading=unmet("libcurand.so.10")
    )
    cupy = package("cupy-cuda13x", CODE, cuda="13.0")
    report = case(torch(), BITSANDBYTES, cupy, hopeless, nvidia=nvidia(V100, **R535))()
    first = report.findings[0]
    assert (first.code, first.package) == ("no-kernel-image", "torch")
    assert kinds(first.fixes[0]) == ["install", "uninstall", "install"]
    assert first.fixes[0].summary.endswith("; this does not cure ext (no-kernel-image)")
    of_bitsandbytes = [f for f in report.findings if f.package == "bitsandbytes"]
    assert all("advice" not in kinds(fix) for f in of_bitsandbytes for fix in f.fixes)


def test_the_headline_gives_each_package_its_own_cause():
    onnx = package("onnxruntime-gpu", CODE, version="1.32.0", cuda="13.0")
    report = case(torch("2.9.1+cpu"), CTRANSLATE2, onnx, nvidia=nvidia(H100, **R550))()
    assert report.summary.split(". ") == [
        "torch does not run on a GPU here: the build is CPU-only",
        "onnxruntime-gpu does not run on the H100: the driver is too old",
        "ctranslate2 does not run on the H100: the driver is too old to compile the PTX.",
    ]


def test_the_headline_of_many_causes_stays_short():
    broken = [{**ext(unmet(f"lib{n}.so")), "name": f"ext{n}"} for n in range(40)]
    assert case(*broken)().summary.endswith(" 37 more packages fail for other reasons.")


def test_an_extension_is_not_said_to_have_torchs_fault():
    report = case(torch("2.9.1+cpu"), extension("ext"))()
    assert report.summary == "torch and ext do not run on the H100: torch's build is CPU-only."


@pytest.mark.parametrize("vendor", ["amd", "nvidia"])
def test_a_gpu_is_not_taken_for_the_other_vendors_gpu_of_the_same_index(vendor):
    if vendor == "amd":
        build, cuda, rocm = "2.5.1+rocm6.2", gpu("sm_61", 1, gib=2), gpu("gfx1201", 1)
    else:
        build, cuda, rocm = "2.5.1+cu124", gpu("sm_120", 1), gpu("gfx1036", 1, integrated=True)
    report = case(torch(build), nvidia=nvidia(A100, cuda), amd=stack(RADEON, rocm))()
    (error,) = errors(report)
    assert (error.vendor, error.device) == (vendor, 1)
    assert [kinds(fix) for fix in error.fixes] == [["set_variable"], ["install"]]


def test_one_mask_suits_every_package():
    gpus = nvidia(V100, second(A100), {**H100, "index": 2})
    report = case(torch(), package("ext", library("k.so", "sm_70 sm_80")), nvidia=gpus)()
    masks = {f.fixes[0].command for f in errors(report)}
    assert masks == {"export CUDA_VISIBLE_DEVICES=1"}


def test_a_mask_and_a_driver_are_combined_where_neither_is_enough():
    report = case(torch(), LOCAL_VLLM, nvidia=nvidia(A100, second(V100), **R570))()
    fix = errors(report)[0].fixes[0]
    assert (kinds(fix), fix.cures_all) == (["set_variable", "upgrade_driver"], True)


def test_independent_faults_get_one_plan():
    report = case(package("onnxruntime"), ONNX_GPU, ext(unmet(CUBLAS), requires_wheels=PINS))()
    (fix,) = {finding.fixes[0] for finding in errors(report)}
    assert (kinds(fix), fix.cures_all) == (["uninstall", "install", "install"], True)


def test_a_fault_behind_another_is_in_the_plan():
    hidden = nvidia(A100, init=100, **R550)
    report = case(torch(), nvidia=hidden, variables={"CUDA_VISIBLE_DEVICES": ""})()
    fix = errors(report)[0].fixes[0]
    assert (kinds(fix), fix.cures_all) == (["unset_variable", "install"], True)


def test_wheels_that_overwrite_one_another_are_not_in_one_plan():
    def needing(cuda):
        loading = unmet("libcudnn.so.9")
        return package(f"ext{cuda}", CODE, cuda=f"{cuda}.0", loading=loading)

    report = case(needing(12), needing(13))()
    assert not any(fix.cures_all for finding in report.findings for fix in finding.fixes)


def test_a_step_that_cannot_be_tested_is_not_said_to_cure():
    for name in ("error 999", "stub on the path", "fabric manager"):
        assert not any(fix.cures_all for fix in machines.CASES[name]().findings[0].fixes)
    assert not any(
        fix.cures_all for fix in sources.CASES["text, GPU not named"]().findings[0].fixes
    )


@pytest.mark.parametrize("family", [machines, packages, environments, sources])
def test_every_fix_has_actions_and_those_that_cure_all_come_first(family):
    for name, make in family.CASES.items():
        for finding in getattr(make(), "findings", []):
            assert (finding.vendor is None) == (finding.device is None), name
            assert all(fix.actions for fix in finding.fixes), name
            cures = [fix.cures_all for fix in finding.fixes]
            assert finding.severity != "error" or cures == sorted(cures, reverse=True), name


def test_a_mask_or_driver_that_is_said_to_cure_all_does_so_on_the_machine_itself():
    """Makes each such change to the facts by other means than the planner's, and judges again."""
    chance, checked = random.Random(1), 0
    builds = [torch(), torch("2.5.1+cu124"), torch("2.8.0+cu128")]
    others = [VLLM, BITSANDBYTES, CTRANSLATE2, package("ext", CODE, cuda="13.0")]
    for _ in range(200):
        installed = [chance.choice(builds), *chance.sample(others, chance.randrange(3))]
        archs = chance.sample(["sm_61", "sm_70", "sm_80", "sm_90"], chance.randrange(1, 4))
        driver = chance.choice([R535, R550, R570])
        report = diagnose(snapshot(*installed, nvidia=nvidia(*archs, **driver)))
        for fix in {fix for finding in errors(report) for fix in finding.fixes}:
            by_kind = {action["kind"]: action for action in fix.actions}
            if not fix.cures_all or by_kind.keys() - {"set_variable", "upgrade_driver"}:
                continue
            mask = by_kind.get("set_variable", {}).get("value")
            kept = [archs[int(index)] for index in mask.split(",")] if mask else archs
            branch = by_kind.get("upgrade_driver", {}).get("branch", driver["release"])
            assert diagnose(snapshot(*installed), gpus=kept, driver=str(branch)).ok, fix
            checked += 1
    assert checked > 30


def test_packages_of_both_vendors_fail_on_a_machine_with_no_gpu():
    report = case(torch("2.9.1+rocm6.4"), package("ext", CODE), nvidia=None)()
    assert faults(report) == ["no-gpu"]
    assert [each.verdict for each in report.packages] == ["fails", "fails"]


def test_a_broken_driver_does_not_hide_the_fix_for_another_fault():
    report = case(torch(), nvidia=nvidia(A100, init=802), variables={"CUDA_FORCE_PTX_JIT": "1"})()
    fix = errors(report)[1].fixes[0]
    assert (fix.command, fix.cures_all) == ("unset CUDA_FORCE_PTX_JIT", False)
    assert fix.summary.endswith("does not cure fabric-manager")


def test_each_gpu_gets_its_own_cause_in_the_headline():
    assert case(torch(), nvidia=nvidia(V100, second(A100), **R550))().summary == (
        "torch does not run on the V100: there is no code for that GPU. "
        "torch does not run on the A100: the driver is too old."
    )


def test_no_fix_pins_the_torch_that_the_best_plan_replaces():
    xformers = extension("xformers", loading=unmet("libtorch.so", environments.TORCH_LACKS))
    xformers["requires_torch"] = "==2.6.0"
    report = case(torch("2.5.1+cu124"), xformers, nvidia=nvidia(RTX_5090, **R570))()
    assert (report.findings[0].package, report.findings[0].code) == ("torch", "no-kernel-image")
    commands = [fix.command or "" for finding in report.findings for fix in finding.fixes]
    assert not any("torch==2.5.1" in command for command in commands)


def test_an_alternative_after_which_nothing_runs_is_dropped():
    report = case(torch(), nvidia=nvidia(RTX_5090, **R550))()
    assert all(fix.cures_all for finding in errors(report) for fix in finding.fixes)


def test_a_jit_switch_is_named_in_the_headline_and_is_the_only_fix():
    report = case(torch(), variables={"CUDA_FORCE_PTX_JIT": "1"})()
    assert "CUDA_FORCE_PTX_JIT is set" in report.summary
    assert [kinds(fix) for fix in errors(report)[0].fixes] == [["unset_variable"]]
