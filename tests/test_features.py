"""`Device.capability`, `Device.supports` and the JSON key `features`."""

import json
from pathlib import Path

import pytest

import gpucompat
from support.command import gpucompat_json, run_python
from support.fake_build import together
from support.fake_hip import fake_hip
from support.fake_nvidia import fake_nvidia
from support.pure import without_extension

NAMES = ["bf16", "tf32", "fp8", "fp4", "tma", "clusters"]
NAMES += [f"flash-attention-{version}" for version in (2, 3, 4)]
ANSWERS = {"y": True, "n": False, "?": None}


def device(gpu):
    (found,) = gpucompat.check(gpu=gpu).devices
    return found


@pytest.mark.parametrize(
    ("gpu", "capability", "answers"),
    [
        ("T4", (7, 5), "nnnnnn nnn"),
        ("A100", (8, 0), "yynnnn yn?"),
        ("L4", (8, 9), "yyynnn yn?"),
        ("H100", (9, 0), "yyynyy yyy"),
        ("B200", (10, 0), "yyyyyy yny"),
        ("RTX 5090", (12, 0), "yyyyyy yn?"),
        ("gfx90a", None, "ynnnnn y?n"),
        ("MI300X", None, "yyynnn y?n"),
        ("gfx950", None, "yyyynn y?n"),
        ("gfx1030", None, "?nnnnn ??n"),
        ("gfx1201", None, "ynynnn y?n"),
        ("gfx1250", None, "y?yy?y ??n"),
    ],
)
def test_a_device_answers_yes_no_or_unknown(gpu, capability, answers):
    found = device(gpu)
    expected = dict(zip(NAMES, map(ANSWERS.get, answers.replace(" ", "")), strict=True))
    assert found.capability == capability
    assert {name: found.supports(name) for name in NAMES} == expected
    assert set(found.features) - {"torch.compile"} == {name for name in NAMES if expected[name]}


def test_a_gpu_that_is_newer_than_the_table_gets_no_guess():
    amd = gpucompat.Device("amd", 0, "", "gfx1400:xnack-", 32)
    assert {amd.supports(name) for name in NAMES} == {None}
    nvidia = gpucompat.Device("nvidia", 0, "", "sm_140", 32)
    assert [nvidia.supports(name) for name in ("tma", "fp4", NAMES[-1])] == [True, None, None]


def test_a_name_may_be_spelled_freely_but_not_wrongly():
    h100 = device("H100")
    assert all(map(h100.supports, ["FP8", "FlashAttention 3", "flash_attention_3"]))
    for wrong, words in [("cluster", r"did you mean clusters\?"), (8, "use bf16, tf32")]:
        with pytest.raises(gpucompat.UsageError, match=words):
            h100.supports(wrong)


def test_the_key_is_in_probes_and_reports_but_not_in_snapshots(tmp_path):
    env = together(fake_nvidia(gpus=["T4"]), fake_hip(["gfx90a"]))
    for command in ("probe", "explain"):
        listed = [gpu["features"] for gpu in gpucompat_json(command, env=env)["devices"]]
        assert listed == [["torch.compile"], ["bf16", "flash-attention-2"]]
    saved = run_python("-c", "import gpucompat; print(gpucompat.snapshot())", env=env).stdout
    assert "gfx90a" in saved
    assert "bf16" not in saved


def test_a_device_of_an_earlier_release_still_compares_hashes_and_answers():
    saved = Path(__file__).parent / "fixtures" / "released" / "1900077-report.json"
    old = gpucompat.Report.from_dict(json.loads(saved.read_text())).devices[0]
    new = gpucompat.Device.from_dict({**old.to_dict(), "features": ["bf16"]})
    assert (old.features, old.supports("fp4"), len({old, new})) == (None, False, 1)


def test_the_limited_reporter_says_unknown(tmp_path):
    script = """
import gpucompat
(gpu,) = gpucompat.probe().devices
print(gpu.capability, gpu.features, gpu.supports("bf16"))
gpu.supports("bfl16")
"""
    result = run_python("-c", script, env={**fake_nvidia(), **without_extension(tmp_path)})
    assert result.stdout == "(8, 0) None None\n"
    assert "did you mean bf16?" in result.stderr
