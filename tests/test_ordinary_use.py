"""The verdict is about the code that a user's work really loads."""

import json
import os
import time

import pytest

import gpucompat
from gpucompat import _core, _environment
from support import command, snapshots
from support.containers import wheel
from support.packages import CUDA_12, CUDA_13, fat_binary, library, linked, write_files

T4 = ("T4", "580")
V100 = ("V100", "570")
IN_TRY = "try:\n    from . import _fast\nexcept ImportError:\n    _fast = None\n"
COLAB = {"COLAB_RELEASE_TAG": "release"}


def explain(environment, machine, *options, **variables):
    what_if = ("--gpu", machine[0], "--driver", machine[1])
    return command.gpucompat_json("--python", environment.python, *what_if, *options, env=variables)


def alarms(report):
    found = [f for f in report["findings"] if f["severity"] != "info"]
    return [(f["severity"], f["code"], f["package"]) for f in found]


def notes(report):
    return " ".join(note for package in report["packages"] for note in package["notes"])


def first_command(report):
    return report["findings"][0]["fixes"][0]["command"]


def two_extensions(init):
    return {
        "ext/__init__.py": init.encode(),
        "ext/_C.abi3.so": library(CUDA_13, CUDA_13),
        "ext/_fast.abi3.so": library("sm_80"),
    }


SECOND = [("from . import _C, _fast", True), ("from . import _C", False), (IN_TRY, False)]


@pytest.mark.parametrize(("init", "warns"), SECOND)
def test_a_second_extension_warns_only_if_it_is_always_imported(environment, init, warns):
    environment.install("ext", "1", two_extensions(init))
    report = explain(environment, T4)
    assert report["verdict"] == "runs"
    assert alarms(report) == [("warning", "partial-kernel-coverage", "ext")] * warns
    assert ("_fast.abi3.so" in notes(report)) != warns
    assert alarms(explain(environment, ("A100", "580"))) == []


@pytest.mark.parametrize(("init", "warns"), SECOND)
def test_the_gate_warns_of_a_second_extension_or_lists_it(init, warns):
    inspection = gpucompat.inspect(wheel(two_extensions(init)), gpu="T4")
    assert inspection.verdict == "runs"
    assert [f.severity for f in inspection.findings] == ["warning"] * warns
    assert ("_fast.abi3.so" in " ".join(inspection.inputs[0].notes)) != warns


def test_a_library_that_an_imported_module_links_to_counts(environment):
    files = {**two_extensions("from .ops import f"), "ext/ops.py": "from ._glue import f"}
    files["ext/_glue.abi3.so"] = library(needs=["_fast.abi3.so"])
    environment.install("ext", "1", files)
    assert alarms(explain(environment, T4)) == [("warning", "partial-kernel-coverage", "ext")]


def test_one_library_for_each_gpu_raises_nothing(environment):
    files = {f"ext/_{arch}.abi3.so": library(arch) for arch in ("sm_75", "sm_80")}
    environment.install("ext", "1", {**files, "ext/__init__.py": "from . import _sm_75, _sm_80"})
    assert alarms(explain(environment, T4)) == []


@pytest.mark.parametrize(
    ("init", "verdict"), [(IN_TRY, "runs"), (f"{IN_TRY}    raise\n", "fails"), ("", "fails")]
)
def test_an_extension_in_a_try_is_a_feature_but_is_still_gated(environment, init, verdict):
    files = {"ext/__init__.py": init.encode(), "ext/_fast.abi3.so": library("sm_80")}
    environment.install("ext", "1", files)
    report = explain(environment, T4)
    assert (report["verdict"], len(alarms(report))) == (verdict, 1)
    assert gpucompat.inspect(wheel(files), gpu="T4").verdict == "fails"


@pytest.mark.parametrize(
    ("gpu", "driver", "expected"),
    [
        ("RTX 5090", "570", ["ptx-too-new"]),
        ("RTX 5090", "575", []),
        *[(gpu, "570", []) for gpu in ("T4", "A100", "H100", "B200")],
    ],
)
def test_vllm_needs_the_flash_attention_library_for_its_gpu(gpu, driver, expected):
    files = {
        "vllm/_C.abi3.so": library(CUDA_13, CUDA_13),
        "vllm/_flashmla_C.abi3.so": library("sm_90a sm_100f"),
        "vllm/vllm_flash_attn/_vllm_fa2_C.abi3.so": library("sm_80 compute_80:8.8"),
        "vllm/vllm_flash_attn/_vllm_fa3_C.abi3.so": library("sm_90a"),
    }
    inspection = gpucompat.inspect(wheel(files, "vllm"), gpu=gpu, driver=driver)
    assert [finding.code for finding in inspection.findings] == expected


def test_kernels_that_only_an_add_on_uses_raise_nothing(environment):
    files = {
        "nixl_ep_cu13/__init__.py": "from . import nixl_ep_cpp",
        "nixl_ep_cu13/nixl_ep_cpp.abi3.so": library("sm_90 sm_100"),
    }
    environment.install("nixl-cu13", "1.5.2", files)
    report = explain(environment, ("A100", "580"))
    assert (report["verdict"], alarms(report)) == ("runs", [])
    assert "nixl_ep_cpp" in notes(report)


def install_tensorflow(environment, constants=b"", requires=()):
    header = "tensorflow/include/third_party/gpus/cuda/cuda_config.h"
    runpath = "$ORIGIN/../nvidia/cudnn/lib:$ORIGIN"
    files = {
        header: '#define TF_CUDA_VERSION "12.5.1"\n',
        "tensorflow/libtensorflow_framework.so.2": linked("framework", runpath=runpath),
        "tensorflow/libtensorflow_cc.so.2": linked(
            "libtensorflow_cc.so.2", code=CUDA_12, constants=constants
        ),
    }
    others = "cudart.so.12 cublas.so.12 cublasLt.so.12 cufft.so.11 cusolver.so.11 cusparse.so.12"
    files |= {f"tensorflow/lib{name}": linked(f"lib{name}") for name in others.split()}
    environment.install("tensorflow", "2.22.0", files, requires=requires)
    environment.install_libdevice()


def cudnn_files(ops):
    parts = {"": None, "_graph": None, "_ops": ops, "_engines_precompiled": CUDA_12}
    names = {f"libcudnn{part}.so.9": code for part, code in parts.items()}
    return {name: linked(name, code=code, runpath="$ORIGIN") for name, code in names.items()}


def install_cudnn(environment, version, ops):
    files = {f"nvidia/cudnn/lib/{name}": data for name, data in cudnn_files(ops).items()}
    environment.install("nvidia-cudnn-cu12", version, files)


def test_a_cudnn_that_is_opened_by_name_needs_code_in_its_ops_library(environment):
    install_tensorflow(environment, requires=["nvidia-cudnn-cu12>=9.3,<10"])
    install_cudnn(environment, "9.29.0.40", CUDA_13)
    report = explain(environment, V100)
    assert alarms(report) == [("error", "no-kernel-image", "tensorflow")]
    assert "'nvidia-cudnn-cu12>=9.3,<9.11'" in first_command(report)
    assert report["findings"][0]["fixes"][0]["cures_all"]
    assert alarms(explain(environment, T4)) == []
    install_cudnn(environment, "9.10.2.21", CUDA_12)
    assert alarms(explain(environment, V100)) == []


def test_no_cudnn_is_offered_that_the_package_refuses(environment):
    install_tensorflow(environment, requires=["nvidia-cudnn-cu12>=9.12"])
    install_cudnn(environment, "9.29.0.40", CUDA_13)
    # Another release, which allows an older cuDNN, has to come with it.
    command = first_command(explain(environment, V100))
    assert "'tensorflow[and-cuda]==2.22.1' 'nvidia-cudnn-cu12>=9.10.2,<9.11'" in command


@pytest.mark.parametrize(
    ("installed", "on_path", "verdict"), [(CUDA_13, CUDA_12, "runs"), (CUDA_12, CUDA_13, "fails")]
)
def test_the_cudnn_that_wins_is_judged(environment, tmp_path, installed, on_path, verdict):
    install_tensorflow(environment, requires=["nvidia-cudnn-cu12>=9.3"])
    install_cudnn(environment, "9.10.2.21", installed)
    write_files(tmp_path / "other", cudnn_files(on_path))
    assert explain(environment, V100, LD_LIBRARY_PATH=tmp_path / "other")["verdict"] == verdict


def test_a_fix_that_installs_cudnn_keeps_it_old_enough(environment):
    environment.install("jax", "0.10.2", {})
    assert "nvidia-cudnn-cu12>=9,<9.11" in first_command(explain(environment, V100))
    assert "nvidia-cudnn" not in first_command(explain(environment, ("T4", "570")))


def test_tensorflows_embedded_kernels_count(environment):
    kernel = fat_binary("sm_70 sm_80 compute_90:8.5").ljust(5000, b"\0")
    install_tensorflow(environment, bytes(1_300_000) + kernel * 200 + bytes(1_300_000))
    report = explain(environment, ("H100", "550"))
    assert alarms(report) == [("error", "ptx-too-new", "tensorflow")]
    assert "200 more fat binaries" in " ".join(report["findings"][0]["evidence"])
    assert alarms(explain(environment, ("H100", "555"))) == []
    assert alarms(explain(environment, ("A100", "550"))) == []


def test_a_snapshot_without_the_embedded_kernels_keeps_its_verdict_and_says_so():
    main = snapshots.library("tensorflow/libtensorflow_cc.so.2", CUDA_12)
    facts = snapshots.snapshot(snapshots.package("tensorflow", main, cuda="12.5"))
    report = snapshots.diagnose(facts, gpus=["H100"], driver="550")
    assert report.verdict == "runs"
    assert "take a new snapshot" in report.packages[0].notes[0]


@pytest.fixture
def image(environment):
    """A hosted image, built long ago, with a package that does not fit a T4."""
    environment.install_torch("2.10.0+cu128")
    environment.install("google-colab", "1", {})
    environment.install("unfit", "1", {"unfit/__init__.py": "", "unfit/k.so": library("sm_80")})
    environment.install("wrapper", "1", {}, requires=["unfit"])
    for major in (12, 13):
        environment.install(f"nvidia-nccl-cu{major}", "2.28.9", {})
    for folder in environment.site.glob("*.dist-info"):
        os.utime(folder, (1e9, 1e9))
    return environment


def test_an_unused_preinstalled_package_gets_one_line(image):
    report = explain(image, T4, **COLAB)
    assert (report["verdict"], [p["name"] for p in report["packages"]]) == ("runs", ["torch"])
    assert report["layers"][0]["detail"].endswith("not judged until imported: unfit")
    assert "conflicting-packages" not in [finding["code"] for finding in report["findings"]]


UNFIT = [("error", "no-kernel-image", "unfit")]


def test_it_counts_off_the_hosted_machine_or_when_asked_for(image):
    assert alarms(explain(image, T4)) == UNFIT
    assert alarms(explain(image, T4, "--package", "unfit", **COLAB)) == UNFIT


def test_it_counts_once_the_user_installs_it(image):
    os.utime(image.site / "unfit-1.dist-info", (time.time(),) * 2)
    assert alarms(explain(image, T4, **COLAB)) == UNFIT


def test_it_counts_if_a_users_package_needs_it(image):
    image.install("mine", "1", {}, requires=["wrapper; extra == 'gpu'"])
    assert alarms(explain(image, T4, **COLAB)) == []
    image.install("mine", "1", {}, requires=["wrapper>=1"])
    assert alarms(explain(image, T4, **COLAB)) == UNFIT


def test_an_old_package_outside_the_images_folder_is_the_users(image, tmp_path):
    folder = image.install("kept", "1", {"kept/k.so": library("sm_80")}, site=tmp_path / "drive")
    os.utime(folder, (1e9, 1e9))
    report = explain(image, T4, PYTHONPATH=tmp_path / "drive", **COLAB)
    assert alarms(report) == [("error", "no-kernel-image", "kept")]


@pytest.mark.parametrize(("imported", "state"), [([], "unused"), (["unfit"], "in_use")])
def test_it_counts_once_it_is_imported(image, imported, state):
    described = {**_environment.describe(image.python), "imported": imported}
    packages = json.loads(_core.collect_software(json.dumps(described), []))["packages"]["value"]
    assert {p["name"]: p["preinstalled"] for p in packages}["unfit"] == state


def test_two_nccl_wheels_matter_only_if_the_driver_cannot_start_one(image):
    conflict = ("warning", "conflicting-packages", None)
    assert conflict not in alarms(explain(image, ("A100", "580")))
    assert conflict in alarms(explain(image, ("A100", "570")))
    assert conflict not in alarms(explain(image, ("A100", "570"), COLAB_RELEASE_TAG="x"))
    assert conflict in alarms(explain(image, ("2xA100", "570"), COLAB_RELEASE_TAG="x"))
