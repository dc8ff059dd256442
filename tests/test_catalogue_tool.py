"""`python -m tools.catalogue`, against an index on loopback."""

import json
import random
import zipfile
from pathlib import Path

import zstandard

from support.command import run_python
from support.packages import linked
from support.wheel_index import WheelIndex, gpu_wheel

ROOT = Path(__file__).parents[1]
TAGS = "cp3{0}-cp3{0}-manylinux_2_17_x86_64"


def refresh(index, folder, *options):
    table = folder / "packages.json"
    table.write_text(json.dumps({"catalogued": [{"since": "2024", "names": ["demo"]}]}))
    places = ["--packages", table, "--output", folder / "wheels.zip", "--work", folder / "work"]
    return run_python("-m", "tools.catalogue", "--index", index.url, *places, *options, cwd=ROOT)


def rows(folder, part):
    with zipfile.ZipFile(folder / "wheels.zip") as archive:
        return list(
            map(json.loads, zstandard.decompress(archive.read(f"demo/{part}")).splitlines())
        )


def test_wheels_share_a_row_only_if_their_sizes_agree(tmp_path):
    def of_python(minor, targets, size):
        more = {"demo/data": random.Random(0).randbytes(size)}
        return gpu_wheel("demo", "1.0", targets, more=more, tags=TAGS.format(minor))

    wheels = [
        of_python(10, "sm_80", 9000),
        of_python(11, "sm_80", 9010),
        of_python(12, "sm_90", 500),
    ]
    with WheelIndex(*wheels) as index:
        assert refresh(index, tmp_path).returncode == 0
    images = [
        row["libraries"][0]["library"]["code"][0]["images"] for row in rows(tmp_path, "contents")
    ]
    counts = [len(row["files"]) for row in rows(tmp_path, "builds")]
    assert list(zip(images, counts, strict=True)) == [(["sm_90"], 1), (["sm_80"], 2)]


def test_a_refresh_reads_only_what_is_new_and_loses_nothing(tmp_path):
    def release(version, defines):
        more = {"demo/libcublas.so.12": linked("libcublas.so.12", defines=defines)}
        return gpu_wheel("demo", version, "sm_80", more=more)

    old, new = release("1.0", "cublasA cublasB"), release("2.0", "cublasB cublasC")
    with WheelIndex(old) as index:
        assert refresh(index, tmp_path, "--minutes", "0").returncode == 1
        assert refresh(index, tmp_path).returncode == 0
    for saved in (tmp_path / "work").iterdir():
        saved.unlink()
    with WheelIndex(old, new) as index:
        assert refresh(index, tmp_path).returncode == 0
        assert index.sent[old[0]] == 0 < index.sent[new[0]]
        in_steps = (tmp_path / "wheels.zip").read_bytes()
        assert refresh(index, tmp_path, "--again").returncode == 0
    assert (tmp_path / "wheels.zip").read_bytes() == in_steps
    assert [row["version"] for row in rows(tmp_path, "builds")] == ["2.0", "1.0"]
    assert len(rows(tmp_path, "groups")) == 3
