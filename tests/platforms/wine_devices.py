"""A GPU in wine's list of devices. Every process there sees it, so no other test may run beside."""

import winreg

import pytest

from support.command import gpucompat_json

BUS = r"System\CurrentControlSet\Enum\PCI"
DISPLAY_CLASS = "{4d36e968-e325-11ce-bfc1-08002be10318}"


@pytest.fixture
def plug_in():
    made = []

    def add(model, kind):
        made.extend([rf"{BUS}\{model}", rf"{BUS}\{model}\0"])
        with winreg.CreateKey(winreg.HKEY_LOCAL_MACHINE, made[-1]) as key:
            winreg.SetValueEx(key, "ClassGUID", 0, winreg.REG_SZ, DISPLAY_CLASS)
            winreg.SetValueEx(key, "Service", 0, winreg.REG_SZ, "BasicDisplay")
            winreg.SetValueEx(key, "HardwareID", 0, winreg.REG_MULTI_SZ, [rf"PCI\{model}"])
            winreg.SetValueEx(key, "CompatibleIDs", 0, winreg.REG_MULTI_SZ, [rf"PCI\CC_{kind}"])

    yield add
    for path in reversed(made):
        winreg.DeleteKey(winreg.HKEY_LOCAL_MACHINE, path)


def test_a_gpu_is_found_with_no_driver(environment, plug_in):
    python = environment.install_torch().python
    plug_in("VEN_10DE&DEV_22BA", "0403")
    assert gpucompat_json("--python", python)["findings"][0]["code"] == "no-gpu"
    plug_in("VEN_10DE&DEV_2684", "0300")
    found = gpucompat_json("--python", python)["findings"][0]
    assert found["code"] == "no-driver"
    assert "NVIDIA Ada GPU (id 2684) with kernel driver BasicDisplay" in found["evidence"][0]
    assert found["fixes"][0]["summary"].startswith("install NVIDIA's driver from")
