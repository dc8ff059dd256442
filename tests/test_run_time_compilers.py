"""`explain` on packages that run the machine's compilers: Triton, vLLM and FlashInfer."""

import glob
import os
import sys

import pytest

from support.command import gpucompat, gpucompat_json
from support.fake_toolchain import gcc, script, toolkit
from support.packages import CUDA_13, library, write_files

pytestmark = pytest.mark.skipif(
    bool(glob.glob("/usr/local/cuda*")), reason="this machine's own toolkit would be found"
)


@pytest.fixture
def explain(environment, tmp_path):
    """Judges torch and Triton, with nothing on PATH but `tmp_path / "bin"`."""
    environment.install_torch("2.8.0+cu128").install("triton", "3.4.0", {})

    def alarms(*arguments, gpu="A100", driver="580", **variables):
        machine = ["--python", environment.prefix, "--gpu", gpu, "--driver", driver]
        variables = {"PATH": tmp_path / "bin", "CC": "", "CXX": "", **variables}
        findings = gpucompat_json(*machine, *arguments, env=variables)["findings"]
        found = [it for it in findings if it["severity"] != "info"]
        return [(it["severity"], it["code"], it["package"]) for it in found]

    return alarms


def install_vllm(environment):
    environment.install("vllm", "0.11.0", {"vllm/_C.abi3.so": library(CUDA_13)})


def test_no_c_compiler_is_a_warning_for_torch_and_one_error_for_vllm(explain, environment):
    assert explain() == [("warning", "cannot-compile", "triton")]
    assert explain("--package", "triton")[0] == ("error", "cannot-compile", "triton")
    install_vllm(environment)
    assert explain() == [("error", "cannot-compile", "vllm")]


@pytest.mark.parametrize("place", ["bin/gcc", "bin/clang", "env/bin/x86_64-conda-linux-gnu-gcc"])
def test_a_c_compiler_is_found_and_never_run(explain, environment, tmp_path, place):
    install_vllm(environment)
    script(tmp_path / place, f"> {tmp_path}/ran")
    assert explain() == []
    assert not (tmp_path / "ran").exists()


def test_cc_outranks_path_as_it_does_for_triton(explain, tmp_path):
    gcc(tmp_path / "bin", 12)
    assert explain(CC="gcc-99") == [("warning", "cannot-compile", "triton")]
    assert explain(CC=gcc(tmp_path / "other", 12)["CC"], PATH="") == []


def test_triton_takes_cc_for_one_program(explain, tmp_path):
    gcc(tmp_path / "bin", 12)
    assert explain(CC="gcc -O1") == [("warning", "cannot-compile", "triton")]


def test_flashinfer_needs_what_condas_compiler_package_lacks(explain, environment, tmp_path):
    gcc(tmp_path / "bin", 12)
    environment.install("flashinfer-python", "0.7.8", {})
    cuda = toolkit(tmp_path / "cuda", "12.8")
    (cuda / "lib64").rename(cuda / "lib")
    assert explain(CUDA_HOME=cuda) == [("error", "cannot-compile", "flashinfer-python")]
    variables = {"CUDA_HOME": cuda, "LIBRARY_PATH": cuda / "lib"}
    assert explain(**variables) == []
    (cuda / "include/curand.h").unlink()
    assert explain(**variables) == [("warning", "cannot-compile", "flashinfer-python")]


def test_a_torch_that_fails_gets_no_warning_about_triton(explain):
    assert explain(driver="470") == [("error", "driver-too-old", "torch")]


def test_python_h_is_looked_for_in_the_python_that_made_the_environment(environment, tmp_path):
    name = f"python3.{sys.version_info.minor}"
    base = tmp_path / "base"
    write_files(base, {f"bin/{name}": "", f"lib/{name}/os.py": ""})
    environment.install_torch("2.8.0+cu128")
    install_vllm(environment)
    environment.python.unlink()
    environment.python.symlink_to(base / "bin" / name)
    write_files(environment.prefix, {"pyvenv.cfg": f"home = {base}/bin\n"})
    (tmp_path / "project").mkdir()
    (tmp_path / "project/.venv").symlink_to(environment.prefix)

    def messages(**variables):
        report = gpucompat_json("--python", tmp_path / "project", "--gpu", "A100", env=variables)
        return [it["message"] for it in report["findings"] if it["severity"] == "error"]

    assert messages() == ["vllm compiles at run time, and cannot find Python.h"]
    write_files(base, {f"include/{name}/Python.h": ""})
    assert messages() == []
    # Debian keeps one header apart, where conda's gcc does not look.
    write_files(base, {f"include/{os.uname().machine}-linux-gnu/{name}/pyconfig.h": ""})
    of_conda = script(tmp_path / "conda/bin/x86_64-conda-linux-gnu-cc", "")
    assert messages() == messages(CC=of_conda, CPATH=base / "include") == []
    assert messages(CC=of_conda) == [
        "vllm compiles at run time, and cannot find Python's pyconfig.h"
    ]


def test_flashinfer_needs_a_toolkit_unless_it_is_optional_or_precompiled(
    explain, environment, tmp_path
):
    gcc(tmp_path / "bin", 12)
    environment.install("flashinfer-python", "0.7.8", {})
    assert explain() == [("error", "cannot-compile", "flashinfer-python")]
    assert explain(CUDA_HOME=toolkit(tmp_path / "cuda", "12.8")) == []
    install_vllm(environment)
    assert explain() == [("warning", "cannot-compile", "flashinfer-python")]
    environment.install("flashinfer-jit-cache", "0.7.8", {"cache/a.so": library(CUDA_13)})
    assert explain() == []


@pytest.mark.parametrize(
    ("release", "nvcc", "gpu", "driver", "severity"),
    [
        ("0.7.8", "12.4", "RTX 5090", "580", "error"),
        ("0.6.12", "12.8", "RTX 5090", "580", "error"),
        ("0.6.12", "12.9", "RTX 5090", "580", None),
        ("0.7.8", "12.8", "RTX 5090", "580", None),
        ("0.7.8", "12.4", "A100", "580", "warning"),
        ("0.7.8", "13.0", "A100", "570", "error"),
    ],
)
def test_flashinfers_nvcc_must_suit_the_gpu_and_the_driver(
    explain, environment, tmp_path, release, nvcc, gpu, driver, severity
):
    gcc(tmp_path / "bin", 12)
    environment.install("flashinfer-python", release, {})
    found = explain(gpu=gpu, driver=driver, CUDA_HOME=toolkit(tmp_path / "cuda", nvcc))
    assert found == ([(severity, "toolkit-mismatch", "flashinfer-python")] if severity else [])


def test_a_saved_snapshot_keeps_the_missing_compiler(environment, tmp_path):
    environment.install_torch("2.8.0+cu128")
    install_vllm(environment)
    saved, bare = tmp_path / "node.json", {"PATH": "", "CC": ""}
    assert not gpucompat(
        "snapshot", "--python", environment.python, "-o", saved, env=bare
    ).returncode
    report = gpucompat_json("--snapshot", saved, "--gpu", "A100")
    assert report["findings"][0]["code"] == "cannot-compile"


def test_the_nvcc_row_follows_cuda_home_and_the_torch_rows_need_torch(environment, tmp_path):
    environment.install("ext", "1.0", {"ext/k.so": library("sm_75")})
    on_path = toolkit(tmp_path / "a", "12.4") / "bin"
    variables = {"PATH": on_path, "CUDA_HOME": toolkit(tmp_path / "b", "12.8")}

    def text():
        return gpucompat("--python", environment.python, "--gpu", "T4", env=variables).stdout

    assert "CUDA 12.8  nvcc" in text()
    assert "torch" not in text().replace(str(tmp_path), "")
    environment.install_torch("2.8.0+cu128")
    assert "torch.version.cuda" in text() and "feature-unsupported" in text()
