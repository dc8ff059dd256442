"""`diff`, on pins of PyPI's real wheels, on environments and on wheels."""

import subprocess
import sys
from pathlib import Path

import pytest

import gpucompat
from support.command import environment
from support.command import gpucompat as run
from support.packages import Environment
from support.wheel_index import gpu_wheel


@pytest.fixture
def diff(tmp_path):
    def diff(old, new, **options):
        for name, text in (("old.txt", old), ("new.txt", new)):
            (tmp_path / name).write_text(text)
        options = {"python_version": "3.12", "platform": "linux-x86_64", **options}
        return gpucompat.diff(tmp_path / "old.txt", tmp_path / "new.txt", **options)

    return diff


def test_an_upgrade_drops_gpus_and_drivers(diff):
    result = diff("torch==2.7.1", "torch==2.14.0")
    assert result.verdict == "fails"
    assert result.dropped == ["sm_50", "sm_52", "sm_60", "sm_61", "sm_70"]
    assert "sm_120" in result.added and result.oldest_driver.to_dict() == {"old": 525, "new": 580}
    assert "drops V100 (sm_70), GTX 1080" in result.summary
    assert "needs driver 580, was 525" in result.summary


def test_only_the_named_machines_count(diff):
    pair = ("torch==2.7.1", "torch==2.14.0")
    assert diff(*pair, gpu="A100", driver="580").verdict == "runs"
    assert diff(*pair, gpu="A100", driver="570").dropped == ["sm_80"]
    assert diff(*pair, gpu="A100").newer_drivers[0].to_dict() == {
        "arch": "sm_80",
        "old": 525,
        "new": 580,
    }


def test_a_driver_may_rise_for_one_gpu_alone(diff):
    result = diff("ctranslate2==4.6.2", "ctranslate2==4.9.4")
    assert (result.verdict, result.dropped) == ("fails", [])
    assert result.summary == "The change needs driver 570 on H100 (sm_90), was 550."


def test_a_harmless_change_passes_and_a_cpu_build_drops_everything(diff):
    assert diff("torch==2.7.0", "torch==2.7.1").summary == "The change drops no GPU and no driver."
    assert "drops every GPU" in diff("torch==2.7.1", "torch==2.7.1+cpu").summary


@pytest.mark.parametrize(
    ("old", "new"),
    [("jax[cuda12]==0.4.35", "jax==0.4.35"), ("onnxruntime-gpu==1.22.0", "onnxruntime==1.22.0")],
)
def test_a_second_framework_that_loses_its_gpu_build_is_a_drop(diff, old, new):
    result = diff(f"torch==2.5.1\n{old}", f"torch==2.5.1\n{new}")
    assert (result.verdict, result.added) == ("fails", []) and "only on the CPU" in result.causes[0]


def test_a_package_that_was_not_read_is_not_taken_for_a_drop(diff):
    result = diff("torch==2.7.1", "torch==9.0.0")
    assert (result.verdict, result.dropped) == ("unknown", [])
    assert diff("torch==2.7.1", "lightning==2.5.0").verdict == "unknown"
    same = "\nflash-attn==2.8.3"
    assert diff(f"torch==2.7.0{same}", f"torch==2.7.1{same}").verdict == "runs"


def test_environments_and_wheels_are_compared(tmp_path):
    old, new = (Environment(tmp_path / name) for name in ("old", "new"))
    old.install_torch("2.5.1+cu124", "sm_70 sm_80")
    new.install_torch("2.5.1+cu124", "sm_80")
    assert gpucompat.diff(old.prefix, new.python).dropped == ["sm_70", "sm_75"]
    wheels = [gpu_wheel("kernels", "1", "sm_80 sm_90"), gpu_wheel("kernels", "2", "sm_80")]
    for name, contents in wheels:
        (tmp_path / name).write_bytes(contents)
    assert gpucompat.diff(*(tmp_path / name for name, _ in wheels)).dropped == ["sm_90"]


@pytest.fixture
def git(tmp_path):
    """Runs git in a repository whose `app/requirements.txt` pins torch through another file."""

    def git(*arguments):
        who = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        command = ["git", *who, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout

    (tmp_path / "app").mkdir()
    (tmp_path / "requirements-base.txt").write_text("torch==2.7.1")
    (tmp_path / "app/requirements.txt").write_text("-r ../requirements-base.txt")
    git("init")
    git("add", ".")
    return git


def test_a_file_is_compared_with_its_last_commit(git, tmp_path):
    arguments = ("diff", "--against", "HEAD", "app/requirements.txt", "--python-version=3.12")
    # A hook also runs for a repository's first commit.
    assert run(*arguments, cwd=tmp_path).returncode == 0
    git("commit", "-m", "first")
    assert run(*arguments, cwd=tmp_path).returncode == 0
    (tmp_path / "requirements-base.txt").write_text("torch==2.8.0")
    before = git("status", "--short")
    result = run(*arguments, "--markdown", cwd=tmp_path)
    assert result.returncode == 1 and "| torch | 2.7.1+cu126 | 2.8.0+cu128 |" in result.stdout
    assert git("status", "--short") == before
    assert run("diff", "--against", "nowhere", "app/requirements.txt", cwd=tmp_path).returncode == 2


@pytest.mark.parametrize(("gpus", "status"), [("", 1), ("RTX 4090, H100", 0)])
def test_the_action_fails_for_a_drop_and_writes_a_summary(git, tmp_path, gpus, status):
    git("commit", "-m", "first")
    (tmp_path / "requirements-base.txt").write_text("torch==2.8.0")
    script = Path(__file__).parents[1] / ".github/actions/lock-diff/compare.sh"
    inputs = {"BASE": "HEAD", "PATHS": "app/requirements.txt\n", "GPUS": gpus, "DRIVER": ""}
    variables = {**inputs, "PYTHON": sys.executable, "GITHUB_STEP_SUMMARY": tmp_path / "summary"}
    done = subprocess.run(["bash", script], cwd=tmp_path, env=environment(variables))
    assert done.returncode == status and "| torch |" in (tmp_path / "summary").read_text()
