"""Runs trials in a process of their own, and damages copies of real environments."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from .command import run_python

PROGRAM = """
import json, sys
from gpucompat import _engine, _trials
python, timeout, *packages = sys.argv[1:]
_, snapshot = _engine.environment_and_snapshot(python=python, packages=packages)
print(json.dumps(json.loads(_trials.add_trials(snapshot, packages, timeout=float(timeout)))))
"""


def run_trials(python, *packages, timeout=280, **options):
    """Returns the trials of the environment of `python`. Nothing else may be printed."""
    done = run_python("-c", PROGRAM, python, timeout, *packages, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["trials"]


def without_library(python, site, pattern, folder):
    """Makes an environment of links to the files in `site`, less those that match `pattern`.

    Returns its interpreter. The original is not changed.
    """
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    copy = next(Path(folder).glob("lib/python*/site-packages"))
    for entry in Path(site).iterdir():
        # These two find each other's libraries by relative paths, so they must be real folders.
        if entry.name in ("torch", "nvidia"):
            ignore = shutil.ignore_patterns(pattern, "include")
            shutil.copytree(entry, copy / entry.name, ignore=ignore, copy_function=os.symlink)
        else:
            (copy / entry.name).symlink_to(entry)
    return Path(folder, "bin", "python")
