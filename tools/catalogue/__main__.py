"""Reads each wheel that the catalogue lacks, and writes the catalogue again.

Each reading is saved in the work folder at once, so a run that was stopped goes on where it was.
"""

import argparse
import datetime
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpucompat import UsageError
from gpucompat._resolve import remote

from . import index, store

ROOT = Path(__file__).resolve().parents[2]
_ATTEMPTS = 3


def main() -> int:
    options = _parse()
    deadline = time.monotonic() + options.minutes * 60
    table = json.loads(options.packages.read_text(encoding="utf-8"))["catalogued"]
    names = [(name, row["since"]) for row in table for name in row["names"]]
    known = store.load(options.output) if options.output.exists() and not options.again else {}
    options.work.mkdir(parents=True, exist_ok=True)

    def read(build: index.Build) -> store.Reading | None:
        for key in (store.key(build.package, file.sha256) for file in build.files):
            if key in known:
                return known[key]
            if (saved := options.work / key).exists():
                return store.Reading(*saved.read_text(encoding="utf-8").split("\n"))
        return _read(build, options.work) if time.monotonic() < deadline else None

    pool = ThreadPoolExecutor(options.jobs)
    try:
        listed = pool.map(lambda pair: index.builds(options.index, *pair), names)
        builds = [build for of_package in listed for build in of_package]
        # A run that is cut short has then read the commonest platform.
        builds.sort(key=lambda build: index.PLATFORMS.index(build.platform))
        readings = list(pool.map(read, builds))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    rows = [(build, read) for build, read in zip(builds, readings, strict=True) if read]
    store.save(options.output, datetime.date.today().isoformat(), rows)
    print(f"{options.output} has {len(rows)} of {len(builds)} builds")
    return 0 if len(rows) == len(builds) else 1


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.catalogue", description=__doc__)
    table = ROOT / "python/gpucompat/data/gpu_packages.json"
    add = parser.add_argument
    add("--index", default="https://pypi.org/simple", help="an index that answers in JSON")
    add("--packages", type=Path, default=table, help="the table that lists the packages")
    add("--output", type=Path, default=ROOT / "catalogue/wheels.zip")
    add("--work", type=Path, default=ROOT / "target/catalogue", help="where readings are saved")
    add("--jobs", type=int, default=4, help="wheels read at a time; each needs 2 GB in TMPDIR")
    add("--minutes", type=float, default=float("inf"), help="start no wheel after this long")
    add("--again", action="store_true", help="do not reuse the rows of the present catalogue")
    return parser.parse_args()


def _read(build: index.Build, work: Path) -> store.Reading | None:
    file, windows = build.files[0], build.platform.startswith("windows")
    for _ in range(_ATTEMPTS):
        try:
            texts = remote.read_wheel(file.url, file.size, windows=windows, on_bytes=lambda _: None)
        except (remote.RemoteError, UsageError) as error:
            print(f"{file.name}: {error}", file=sys.stderr)
            continue
        saved = work / store.key(build.package, file.sha256)
        draft = saved.with_name(f"{saved.name}.draft")
        draft.write_text("\n".join(texts), encoding="utf-8")
        draft.replace(saved)
        print(f"read {file.name} ({file.size / 1e6:.0f} MB)", flush=True)
        return store.Reading(*texts)
    return None


if __name__ == "__main__":
    sys.exit(main())
