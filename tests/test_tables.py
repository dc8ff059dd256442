"""The tables agree with themselves, and every torch that we propose is one of their rows."""

import datetime
import json
import random
import re
from pathlib import Path

import pytest

import gpucompat
from support.snapshots import diagnose, nvidia, snapshot, stack, torch

DATA = Path(gpucompat.__file__).parent / "data"
NAMES = ["amd_gpus", "cuda_releases", "cuda_wheels", "features", "frameworks", "nvidia_gpus"]
TABLES = {
    name: json.loads((DATA / f"{name}.json").read_text())
    for name in [
        *NAMES,
        "cloud_instances",
        "conda_builds",
        "gpu_names",
        "gpu_packages",
        "jetpack",
        "kernel_types",
        "toolchains",
        "torch_builds",
    ]
}
SERIES = TABLES["torch_builds"]["series"]
BUILDS = {build["id"]: build for build in TABLES["torch_builds"]["builds"]}


def numbers(version):
    return tuple(map(int, version.split(".")))


@pytest.mark.parametrize("name", TABLES)
def test_a_table_has_its_date_and_each_row_a_source(name):
    table = TABLES[name]
    assert datetime.date.fromisoformat(table["as_of"]).year >= 2026
    rows = [row for rows in table.values() if isinstance(rows, list) for row in rows]
    assert {row["source"] for row in rows} == set(table["sources"])


def test_torchs_releases_rise_and_use_every_build():
    releases = [release for series in SERIES for release in series["releases"]]
    for name in ("torch", "torchvision", "torchaudio"):
        versions = [numbers(release[name]) for release in releases]
        assert versions == sorted(versions)
    assert {build for series in SERIES for build in series["builds"]} == set(BUILDS)


def test_no_build_has_code_that_its_toolkit_cannot_make():
    architectures = TABLES["nvidia_gpus"]["architectures"]
    gpus = {row["capability"].replace(".", ""): row for row in architectures}
    for build in (build for build in BUILDS.values() if build["label"].startswith("cu")):
        cuda = divmod(int(build["label"][2:]), 10)
        for arch in re.findall(r"_(\d+)", " ".join(build["targets"].values())):
            first, last = gpus[arch]["first_cuda"], gpus[arch]["last_cuda"] or "99"
            assert numbers(first) <= cuda <= numbers(last), (build["id"], arch)


def published(platform, python, with_vision):
    """(version, label) -> the packages that installing it gives, from the table alone."""
    found = {}
    for series in SERIES:
        first, last = series["python"]
        last = series.get("companions_last_python", last) if with_vision else last
        builds = [BUILDS[name] for name in series["builds"] if platform in BUILDS[name]["targets"]]
        for build in builds if numbers(first) <= numbers(python) <= numbers(last) else []:
            for release in series["releases"]:
                label, targets = build["label"], build["targets"][platform]
                found[release["torch"], label] = [
                    torch(f"{release[name]}+{label}", targets, name=name)
                    for name in ["torch", "torchvision"][: 1 + with_vision]
                ]
    return found


CUDA_GPUS = "sm_37 sm_52 sm_61 sm_70 sm_75 sm_80 sm_89 sm_90 sm_100 sm_103 sm_120 sm_121 sm_130"
AMD_GPUS = "gfx906 gfx90a gfx942 gfx950 gfx1010 gfx1030 gfx1100 gfx1201"
PLATFORMS = ["linux-x86_64", "linux-x86_64", "windows-x86_64", "linux-aarch64"]


def test_every_proposed_build_exists_and_leaves_no_error_or_none_would():
    chance, outcomes = random.Random(6), []
    for _ in range(200):
        platform, python = chance.choice(PLATFORMS), f"3.{chance.randint(10, 15)}"
        system, cpu = platform.split("-")
        machine = {"os": system, "cpu": cpu, "python": {"version": python}}
        if chance.random() < 0.8:
            gpus = chance.sample(CUDA_GPUS.split(), chance.choice([1, 1, 2]))
            api = chance.choice(["11.4", "11.8", "12.2", "12.8", "13.0", "13.5"])
            machine["nvidia"] = nvidia(*gpus, api=api)
        else:
            machine["amd"] = stack(chance.choice(AMD_GPUS.split()))
        with_vision = chance.random() < 0.5
        choices = published(platform, python, with_vision)
        installed = chance.choice([*choices.values(), [torch("2.9.1+cpu")]])
        choices = published(platform, python, len(installed) > 1)

        def errors(packages, machine=machine):
            findings = diagnose(snapshot(*packages, **machine)).findings
            return [f for f in findings if f.severity != "info" and f.package]

        faults = errors(installed)
        if not faults:
            continue
        # The fixes that keep this machine's driver and all of its GPUs.
        kinds = [{action["kind"] for action in fix.actions} for fix in faults[0].fixes]
        fixes = [
            f for f, k in zip(faults[0].fixes, kinds, strict=True) if k <= {"install", "advice"}
        ]
        said = " ".join(fix.command or fix.summary for fix in fixes)
        pin = re.search(r"torch==([\d.]+)(?:\+(\S+))?", said)
        outcomes.append(bool(pin))
        if pin:
            series = next(s for s in SERIES if any(r["torch"] == pin[1] for r in s["releases"]))
            assert pin[2] or system == "linux"
            after = choices[pin[1], pin[2] or series["pypi"]]
            assert errors(after) == [], (machine, said)
            assert all(f"{each['name']}=={each['version']}" in said for each in after)
        else:
            assert "no published build" in said, (machine, said)
            one_each = {(p[0]["version"][:4], label): p for (_, label), p in choices.items()}
            # Code that is compiled from Kepler's PTX is not proposed for a far newer GPU.
            worth_it = [it for it in one_each.values() if "compute_37" not in str(it)]
            assert all(map(errors, worth_it)), (machine, said)
    assert min(outcomes.count(True), outcomes.count(False)) > 20
