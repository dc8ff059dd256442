"""What packages do to one another, and what is known of frameworks by name."""

import pytest

from support.snapshots import (
    commands,
    diagnose,
    faults,
    gpu,
    known,
    library,
    nvidia,
    package,
    snapshot,
    stack,
    torch,
)

A100 = nvidia("sm_80")
OLD_A100 = nvidia("sm_80", api="12.4", release="550.54.14")
CODE = library("k.so", "sm_70 sm_80")


def named(name, version="1.0", **more):
    """As pasted text gives it."""
    return package(name, version=version, location=None, provenance="text", **more)


def found(report, code):
    return [finding for finding in report.findings if finding.code == code]


@pytest.mark.parametrize(
    ("cpu", "gpu_build", "severity"),
    [(None, None, "error"), (False, True, "error"), (True, False, "warning")],
)
def test_onnxruntime_conflicts_with_its_gpu_build(cpu, gpu_build, severity):
    packages = [
        package("onnxruntime", overwritten=cpu),
        package("onnxruntime-gpu", CODE, version="1.22.0", cuda="12.2", overwritten=gpu_build),
    ]
    report = diagnose(snapshot(*packages, nvidia=A100))
    assert (faults(report), report.findings[0].severity) == (["conflicting-packages"], severity)
    assert commands(report) == [
        "python -m pip uninstall -y onnxruntime onnxruntime-gpu"
        " && python -m pip install onnxruntime-gpu==1.22.0"
    ]


def test_of_two_cupy_builds_the_one_that_runs_is_kept():
    builds = [named(f"cupy-cuda{cuda}x", cuda=f"{cuda}.0") for cuda in (12, 13)]
    (finding,) = found(diagnose(snapshot(*builds, nvidia=OLD_A100)), "conflicting-packages")
    assert finding.fixes[0].command.endswith("install cupy-cuda12x==1.0")


def test_only_wheels_that_share_files_conflict():
    user = torch(requires_wheels={"nvidia-cudnn-cu13": "==1.0"})

    def judge(*wheels):
        return faults(diagnose(snapshot(user, *wheels, nvidia=A100)))

    def cudnn(loser):
        return [package(f"nvidia-cudnn-cu{n}", overwritten=n == loser) for n in (12, 13)]

    assert judge(*cudnn(loser=13)) == ["conflicting-packages"]
    assert judge(*cudnn(loser=12)) == []
    assert judge(package("nvidia-cublas-cu12"), package("nvidia-cublas")) == []
    assert judge(package("nvidia-cudnn-cu13"), package("nvidia-cudnn-cu12", location="/b")) == []


@pytest.mark.parametrize(
    ("name", "version", "driver", "ending"),
    [
        ("jax", "0.10.2", A100, "install 'jax[cuda13]==0.10.2'"),
        ("jax", "0.10.2", OLD_A100, "install 'jax[cuda12]==0.10.2'"),
        ("tensorflow-cpu", "2.22.0", A100, "install 'tensorflow[and-cuda]==2.22.0'"),
        ("onnxruntime", "1.32.0", OLD_A100, "install 'onnxruntime-gpu[cuda,cudnn]==1.26.0'"),
        ("llama-cpp-python", "0.3.9", A100, "--no-binary llama-cpp-python llama-cpp-python==0.3.9"),
    ],
)
def test_a_cpu_build_gets_the_gpu_build_that_fits(name, version, driver, ending):
    report = diagnose(snapshot(package(name, version=version), nvidia=driver))
    assert faults(report) == ["cpu-only-build"]
    assert commands(report)[0].endswith(ending)
    assert faults(diagnose(snapshot(package(name, version=version)))) == []


def test_jax_is_judged_by_its_plug_in():
    plug_in = package("jax-cuda13-pjrt", CODE, cuda="13.0")
    machine = snapshot(package("jax", version="0.10.2"), plug_in, nvidia=OLD_A100)
    report = diagnose(machine, packages=["jax"])
    assert faults(report) == ["driver-too-old"]
    assert commands(report)[0].startswith("python -m pip uninstall -y jax-cuda13-pjrt &&")
    for other, codes in ((plug_in, []), (package("libtpu", accelerator="tpu"), ["not-judged"])):
        assert faults(diagnose(snapshot(package("jax"), other, nvidia=A100))) == codes


def test_a_fix_for_another_framework_leaves_torch_alone():
    report = diagnose(snapshot(torch(), package("tensorflow-cpu"), nvidia=A100))
    (fix,) = found(report, "cpu-only-build")[0].fixes
    assert (fix.command, report.verdict) == (None, "runs")
    assert "environment of its own" in fix.summary


@pytest.mark.parametrize(
    ("of_torch", "vision", "expected"),
    [
        ("2.5.1+cu124", "0.20.1+cu124", []),
        ("2.5.1+cu124", "0.20.1+cu121", []),
        ("2.5.1+cu124", "0.20.1+cu118", ["extension-mismatch"]),
        ("2.5.1+cu124", "0.21.0+cu124", ["extension-mismatch"]),
        ("2.14.0+cu130", "0.29.2+cu132", []),
    ],
)
def test_torchvision_is_held_against_torch_by_name(of_torch, vision, expected):
    packages = [
        torch(of_torch, location=None, provenance="text"),
        torch(vision, name="torchvision", location=None, provenance="text"),
    ]
    report = diagnose(snapshot(*packages, nvidia=A100))
    assert faults(report) == expected
    assert not expected or "torchvision==0.20.1" in commands(report)[0]


def test_torchaudio_refused_another_minor_version_of_cuda():
    def judge(of_torch, audio):
        return diagnose(snapshot(torch(of_torch), torch(audio, name="torchaudio"), nvidia=A100))

    assert "torchaudio==2.5.1+cu124" in commands(judge("2.5.1+cu124", "2.5.1+cu121"))[0]
    assert faults(judge("2.14.0+cu130", "2.11.1+cu132")) == []


@pytest.mark.parametrize(
    ("nvcc", "arch", "words"),
    [("13.0", "sm_80", "for this torch"), ("12.4", "sm_120", "sm_120"), ("12.4", "sm_80", None)],
)
def test_nvcc_matters_only_when_compiling(nvcc, arch, words):
    report = diagnose(snapshot(torch("2.8.0+cu128"), nvidia=nvidia(arch), nvcc=known(nvcc)))
    told = [words in finding.message for finding in found(report, "toolkit-mismatch")]
    assert (report.verdict, told) == ("runs", [True] if words else [])


def test_tritons_own_assembler_must_suit_the_gpu_and_the_driver():
    def judge(version, arch, api="12.8", **host):
        ptxas = {"ptxas": "12.4", "ptxas-blackwell": "13.4"}
        triton = package("triton", version=version, ptxas=ptxas)
        machine = nvidia(arch, api=api)
        return faults(diagnose(snapshot(torch("2.8.0+cu128"), triton, nvidia=machine, **host)))

    assert judge("3.9.0", "sm_90") == ["driver-too-old"]
    assert judge("3.9.0", "sm_90", variables={"TRITON_PTXAS_BLACKWELL_PATH": "/p"}) == []
    assert (
        judge("3.8.0", "sm_90") == judge("3.9.0", "sm_80") == judge("3.9.0", "sm_90", "13.0") == []
    )
    assert judge("2.3.0", "sm_120") == ["no-kernel-image"]


def test_each_gpu_says_what_it_can_do():
    report = diagnose(snapshot(torch(), nvidia=nvidia("sm_75", "sm_90")))
    (finding,) = found(report, "feature-unsupported")
    assert (finding.severity, finding.device) == ("info", 0)
    assert "can use torch.compile, but not bf16, TF32, FP8" in finding.message
    assert "GPU 1 (sm_90) can use bf16" in report.packages[0].notes[0]


def test_an_empty_environment_is_told_which_build_to_install():
    report = diagnose(snapshot(nvidia=OLD_A100))
    assert (report.verdict, report.findings[0].code) == ("runs", "no-framework")
    assert "torch==2.14.1+cu126" in commands(report)[0]


def test_one_library_for_each_architecture_is_judged_by_the_best():
    ext = package("ext", library("k_sm80.so", "sm_80"), library("hopper.so", ("sm_90a", 9)))
    assert faults(diagnose(snapshot(ext, nvidia=A100))) == []
    assert faults(diagnose(snapshot(ext, nvidia=nvidia("sm_75")))) == ["no-kernel-image"]


@pytest.mark.parametrize(
    ("arch", "integrated", "counts"),
    [("gfx1151", True, True), ("gfx1036", True, False), ("gfx803", False, False)],
)
def test_a_gpu_counts_when_some_build_serves_it(arch, integrated, counts):
    amd = stack(gpu(arch, integrated=integrated))
    assert faults(diagnose(snapshot(torch("2.9.1+cpu"), amd=amd))) == ["cpu-only-build"] * counts
    wrong = "wrong-vendor-build" in faults(diagnose(snapshot(torch(), amd=amd)))
    assert wrong == (counts or not integrated)


def test_a_display_card_is_no_reason_to_change_torch():
    report = diagnose(snapshot(torch(), nvidia=nvidia("sm_80", gpu("sm_61", 1, gib=2))))
    assert commands(report) == ["export CUDA_VISIBLE_DEVICES=0"]


def test_rocm_on_a_laptops_radeon_gives_way_to_its_nvidia_card():
    amd = stack(gpu("gfx1036", integrated=True))
    report = diagnose(snapshot(torch("2.9.1+rocm6.4"), nvidia=A100, amd=amd))
    assert "torch==2.9.1+cu128" in commands(report)[0]


def test_building_from_source_covers_every_gpu():
    report = diagnose(snapshot(torch(), nvidia=nvidia("sm_61", "sm_120")))
    assert 'TORCH_CUDA_ARCH_LIST="12.0;6.1"' in report.findings[0].fixes[-1].summary


def test_two_gpus_that_take_the_same_override_get_it():
    def offered(*gpus):
        report = diagnose(snapshot(torch("2.9.1+rocm6.4"), amd=stack(*gpus)))
        return "export HSA_OVERRIDE_GFX_VERSION=10.3.0" in commands(report)

    assert offered("gfx1031", gpu("gfx1036", 1, integrated=True))
    assert not offered("gfx1031", "gfx1100")


def test_an_unreadable_library_may_be_an_unknown_packages_main_one():
    ext = package("ext", library("a.so", "sm_90"), {"path": "b.so", "unreadable": "is cut short"})
    assert diagnose(snapshot(ext, nvidia=A100)).verdict == "unknown"


@pytest.mark.parametrize(
    ("module", "name"), [("cupy", "cupy-cuda12x"), ("onnxruntime", "onnxruntime-gpu")]
)
def test_a_package_can_be_asked_for_by_its_module(module, name):
    machine = snapshot(package(name, CODE, cuda="12.2"), nvidia=A100)
    report = diagnose(machine, packages=[module])
    assert (report.verdict, [each.name for each in report.packages]) == ("runs", [name])
    assert diagnose(snapshot(nvidia=A100), packages=[module]).verdict == "unknown"


def lacking(name, **more):
    problem = {"kind": "missing", "looked_in": []}
    unmet = {"name": name, "needed_by": "k.so", "moment": "import", "problem": problem, **more}
    return [{"unmet": [unmet]}]


def test_no_library_is_installed_for_a_build_that_is_to_be_replaced():
    cupy = package("cupy-cuda13x", CODE, cuda="13.0", loading=lacking("libnvrtc.so.13"))
    assert faults(diagnose(snapshot(cupy, nvidia=OLD_A100))) == ["driver-too-old"]
    assert faults(diagnose(snapshot(cupy, nvidia=nvidia("sm_80", api="13.0")))) == [
        "missing-library"
    ]


def test_a_notebook_opens_the_library_itself():
    copy = {"name": "libcublas.so.12", "path": '/a "b"/libcublas.so.12'}
    ext = package("ext", CODE, loading=lacking("libcublas.so.12", fitting_copy=copy))
    report = diagnose(snapshot(ext, nvidia=A100, python={"notebook": True}))
    assert r'ctypes.CDLL("/a \"b\"/libcublas.so.12")' in report.findings[0].fixes[0].summary
