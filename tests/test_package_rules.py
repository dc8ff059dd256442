"""From a package's bytes to a verdict."""

import pytest

from support.snapshots import (
    commands,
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

CUDA_12_4 = {"api": "12.4", "release": "550.54.14"}


def judge(*libraries, gpu="sm_80", **driver):
    return diagnose(snapshot(package("ext", *libraries), nvidia=nvidia(gpu, **driver)))


def test_the_baseline_decides_and_not_the_union():
    main = library("main.so", ("sm_70 sm_80", 50), ("sm_90a", 200), "sm_50 sm_70")
    assert faults(judge(main, gpu="sm_86")) == []
    assert faults(judge(main, gpu="sm_52")) == ["partial-kernel-coverage"]
    assert faults(judge(main, gpu="sm_120")) == ["no-kernel-image"]


def test_other_libraries_are_optional_and_told_only_when_verbose():
    report = judge(library("main.so", "sm_80 sm_90"), library("hopper.so", ("sm_90a", 99)))
    assert report.ok and faults(report) == []
    assert "hopper.so" in report.to_text(verbose=True)
    assert "hopper.so" not in report.to_text()


def test_ptx_is_judged_by_its_own_isa():
    findings = judge(library("a.so", "compute_70:8.4"), **CUDA_12_4).findings
    assert "ptx-jit" in [finding.code for finding in findings]
    report = judge(library("a.so", "compute_70:8.7"), **CUDA_12_4)
    assert faults(report) == ["ptx-too-new"]
    assert report.findings[0].fixes[0].summary == "upgrade to driver 570 or newer"


@pytest.mark.parametrize(("targets", "arch"), [("sm_80", "sm_87"), ("unknown_nvidia", "sm_80")])
def test_what_is_unsure_is_never_an_error(targets, arch):
    assert judge(library("a.so", targets), gpu=arch).verdict == "unknown"


def test_hardware_and_drivers_newer_than_the_tables_follow_the_rules():
    future = {"api": "15.1", "release": "700.10"}
    assert judge(library("a.so", "sm_140"), gpu="sm_143", **future).ok
    assert judge(library("a.so", "compute_120:9.9"), gpu="sm_150", **future).ok
    assert faults(judge(library("a.so", "sm_120"), gpu="sm_140", **future)) == ["no-kernel-image"]


@pytest.mark.parametrize(
    ("name", "targets", "is_needed", "expected"),
    [
        ("libcublas.so.13", "sm_90 sm_100", True, ["no-kernel-image"]),
        ("libcublas.so.13", "sm_90 sm_100", False, []),
        ("libcublas.so.13", "sm_90", True, []),
        ("libcusparseLt.so.0", "sm_90 sm_100", True, []),
    ],
)
def test_when_a_vendors_library_counts(name, targets, is_needed, expected):
    main = library("a.so", "sm_80", needs=[name] * is_needed)
    assert faults(judge(main, library(name, (targets, 500)))) == expected


@pytest.mark.parametrize(
    ("build", "cuda", "verdict"),
    [("2.5.1+cu124", "12.4", "fails"), ("2.8.0+cu129", "12.8", "runs")],
)
def test_bitsandbytes_is_judged_by_the_library_that_torch_selects(build, cuda, verdict):
    bitsandbytes = package(
        "bitsandbytes",
        library("bitsandbytes/libbitsandbytes_cuda124.so", "sm_80 sm_90"),
        library("bitsandbytes/libbitsandbytes_cuda128.so", "sm_80 sm_120"),
        library("bitsandbytes/libbitsandbytes_cuda130.so", "sm_80 sm_100"),
    )
    report = diagnose(snapshot(torch(build, "sm_120"), bitsandbytes, nvidia=nvidia("sm_120")))
    assert (report.packages[1].cuda, report.packages[1].verdict) == (cuda, verdict)


@pytest.mark.parametrize(
    ("version", "build", "expected"),
    [
        ("0.49.2", "2.8.0+cu128", ["extension-mismatch"]),
        ("0.49.2", "2.8.0+cu126", []),
        ("0.50.0", "2.8.0+cu128", []),
    ],
)
def test_an_older_bitsandbytes_needs_a_library_for_exactly_torchs_cuda(version, build, expected):
    code = library("bitsandbytes/libbitsandbytes_cuda126.so", "sm_80")
    older = package("bitsandbytes", code, version=version)
    report = diagnose(snapshot(torch(build), older, nvidia=nvidia("sm_80")))
    assert faults(report) == expected
    assert not expected or commands(report) == ["python -m pip install 'bitsandbytes>=0.50.0'"]


def test_xformers_is_not_judged_by_its_larger_flash_attention_library():
    own = library("xformers/_C.so", ("sm_75 sm_80 sm_90", 18))
    flash = library("xformers/flash_attn_3/_C.so", ("sm_80 sm_90a", 90))
    xformers = package("xformers", own, flash, version="0.0.32.post2")
    assert faults(diagnose(snapshot(torch("2.8.0+cu128"), xformers, nvidia=nvidia("sm_75")))) == []


def test_a_named_integrated_radeon_is_not_called_no_gpu_at_all():
    report = diagnose(snapshot(torch()), gpus=["780M"])
    assert "NVIDIA or AMD" not in report.summary and report.verdict == "fails"


def test_independent_faults_are_listed_and_consequences_are_not():
    vision = torch("0.29.2+cu132", "sm_75 compute_60:9.2", name="torchvision")
    report = diagnose(snapshot(torch(), vision, nvidia=nvidia("sm_61", **CUDA_12_4)))
    assert faults(report) == ["no-kernel-image", "driver-too-old"]
    assert {package.verdict for package in report.packages} == {"fails"}


def test_an_extension_runs_no_better_than_torch():
    vision = torch("0.20.1+cu124", "sm_90 compute_90:8.4", name="torchvision")
    report = diagnose(snapshot(torch("2.5.1+cu124"), vision, nvidia=nvidia("sm_120")))
    assert report.summary.startswith("torch and torchvision do not run")
    assert "ptx-jit" not in [finding.code for finding in report.findings]


def test_the_sentence_says_which_part_fails():
    other = package("ctranslate2", library("a.so", "sm_80"))
    report = diagnose(snapshot(torch(), other, nvidia=nvidia(gpu("sm_75", name="Tesla T4"))))
    assert report.summary.startswith("torch runs on the T4; ctranslate2 does not")


@pytest.mark.parametrize(
    ("gpus", "verdict"),
    [
        (["sm_80", gpu("sm_35", 1, gib=2)], "runs"),
        (["sm_80", gpu("sm_35", 1, gib=8)], "fails"),
        ([gpu("sm_35", 0, gib=2), "sm_80"], "fails"),
    ],
)
def test_only_a_small_second_card_is_taken_for_the_display(gpus, verdict):
    report = diagnose(snapshot(torch(), nvidia=nvidia(*gpus)))
    assert (report.verdict, faults(report)) == (verdict, ["no-kernel-image"])


def test_a_cpu_build_is_an_error_only_where_it_matters():
    cpu, vision = torch("2.9.1+cpu"), torch("0.24.1+cpu", name="torchvision")
    assert faults(diagnose(snapshot(cpu, vision, nvidia=nvidia("sm_80")))) == ["cpu-only-build"]
    assert diagnose(snapshot(cpu, amd=stack("gfx90c"))).ok
    for_intel = diagnose(snapshot(torch("2.9.1+xpu", accelerator="xpu"), nvidia=nvidia("sm_80")))
    assert (for_intel.verdict, faults(for_intel)) == ("unknown", ["not-judged"])


@pytest.mark.parametrize(
    ("library_name", "variables", "expected"),
    [
        ("rocblas", {}, ["no-kernel-image"]),
        ("rocblas", {"ROCBLAS_TENSILE_LIBPATH": "/elsewhere"}, []),
        ("hipblaslt", {}, []),
    ],
)
def test_rocblas_needs_kernel_files_of_its_own(library_name, variables, expected):
    rocm = torch("2.9.1+rocm6.4", blas_kernels=[{"library": library_name, "targets": ["gfx1030"]}])
    assert faults(diagnose(snapshot(rocm, amd=stack("gfx1100"), variables=variables))) == expected
