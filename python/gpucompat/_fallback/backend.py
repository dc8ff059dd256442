"""The functions of `_core` that the limited reporter implements, with the same signatures."""

import json
from collections.abc import Sequence

from .._explain.report import Report
from .._probe import Probe
from . import render, report, software, stand_in, tables, what_if
from .facts import Machine, Software, Stack
from .judgement import describe_driver, describe_gpu
from .probing import Children

__all__ = [
    "Children",
    "check_what_if",
    "collect_software",
    "diagnose",
    "feature_names",
    "has_gpu_package",
    "probe_document",
    "probe_html",
    "probe_text",
    "render_page",
    "render_report",
    "report_html",
    "supports_feature",
    "with_software",
]


def check_what_if(gpus: Sequence[str], driver: str | None) -> None:
    for gpu in gpus:
        what_if.gpu(gpu)
    if driver is not None:
        what_if.driver(driver)


def collect_software(environment: str, asked: Sequence[str]) -> str:
    names = [software.normalise(name) for name in asked]
    return json.dumps(software.collect(json.loads(environment), names).to_dict())


def has_gpu_package(software: str) -> bool:
    return Software.from_dict(json.loads(software)).has_gpu_package


def with_software(snapshot: str, software: str) -> str:
    return json.dumps({"observed": json.loads(snapshot), "software": json.loads(software)})


def diagnose(
    snapshot: str, asked: Sequence[str], gpus: Sequence[str], driver: str | None
) -> tuple[str, str]:
    facts = json.loads(snapshot)
    if "observed" not in facts:
        stand_in().refuse("a snapshot")
    machine = what_if.apply(Machine.from_dict(facts["observed"]), gpus, driver)
    assumptions = [
        describe_gpu(gpu) for gpu in machine.nvidia.devices + machine.amd.devices if gpus
    ]
    if driver is not None:
        vendor, stack = what_if.driver(driver)
        assumptions.append(
            describe_driver(stack) if vendor == "nvidia" else f"ROCm {stack.version}"
        )
    elif gpus and machine.nvidia.devices and machine.nvidia.version is None:
        assumptions.append("a driver that is new enough")
    result = report.diagnose(machine, Software.from_dict(facts["software"]), assumptions)
    return result.verdict, json.dumps(result.to_dict())


def render_report(report: str, form: str, *, colour: bool, verbose: bool) -> str:
    text = _text(report, verbose)
    return render.as_markdown(text) if form == "markdown" else text


def report_html(report: str, verbose: bool) -> str:
    return render.as_html(_text(report, verbose))


def render_page(report: str, verbose: bool) -> str:
    return render.as_page(_text(report, verbose))


def _text(report: str, verbose: bool) -> str:
    return render.report(Report.from_dict(json.loads(report)), verbose)


def probe_document(snapshot: str) -> str:
    machine = Machine.from_dict(json.loads(snapshot))

    def driver(stack: Stack) -> dict[str, object]:
        state = {"crashed": "failed", "timed-out": "unknown"}.get(stack.state, stack.state)
        keys = ("detail", "library", "version", "release", "init_code")
        return {"state": state, **{key: getattr(stack, key) for key in keys}, "kernel_module": None}

    document = {
        "schema": 1,
        "devices": [gpu.to_dict() for gpu in machine.nvidia.devices + machine.amd.devices],
        "unavailable": [gpu.to_dict() for gpu in machine.nvidia.hidden + machine.amd.hidden],
        "nvidia": driver(machine.nvidia),
        "amd": driver(machine.amd),
    }
    return json.dumps(document)


def feature_names() -> list[str]:
    return [row["name"] for row in tables.rows("features", "features")]


def supports_feature(arch: str, name: str) -> bool | None:
    """Always unknown: only the engine judges features."""
    return None


def probe_text(document: str, colour: bool) -> str:
    return render.probe(Probe.from_dict(json.loads(document)))


def probe_html(document: str) -> str:
    return render.as_html(probe_text(document, colour=False))
