"""Compiles the crate for another platform, with this machine's own rustc.

conda-forge has the standard library of each release for Windows, and its source for the others.
"""

import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.provision import cached

from .setup import ROOT, TARGET, call, conda

WINDOWS = "x86_64-pc-windows-msvc"
AARCH64 = "aarch64-unknown-linux-gnu"
MACOS = "aarch64-apple-darwin"


@functools.cache
def _version():
    return subprocess.check_output(["rustc", "--version"], text=True).split()[1]


def _variable(triple, name):
    return f"CARGO_TARGET_{triple.upper().replace('-', '_')}_{name}"


def linker():
    """The linker that comes with rustc."""
    libraries = subprocess.check_output(["rustc", "--print", "target-libdir"], text=True)
    return Path(libraries.strip()).parent / "bin" / "rust-lld"


def _compile_standard_library(folder, triple):
    conda(folder, "--no-deps", f"rust-src={_version()}")
    manifest = folder / "lib/rustlib/src/rust/library/std/Cargo.toml"
    # Nothing is linked for macOS, so the types are enough.
    verb = ["check"] if triple == MACOS else ["build"]
    variables = {
        # The library's own source uses unstable features. The crate is compiled without this.
        "RUSTC_BOOTSTRAP": "1",
        "RUSTFLAGS": "-Zforce-unstable-if-unmarked --cap-lints allow",
        "CARGO_PROFILE_RELEASE_OPT_LEVEL": "1",
    }
    libraries = folder / "lib/rustlib" / triple / "lib"
    libraries.mkdir(parents=True)
    # Only the static library is needed, and the shared one would need the platform's linker.
    manifest.write_text(manifest.read_text().replace('["dylib", "rlib"]', '["rlib"]'))
    with tempfile.TemporaryDirectory(dir=folder) as work:
        options = ["-q", "--release", "--features", "panic-unwind", "--target", triple]
        places = ["--manifest-path", manifest, "--target-dir", work]
        call("cargo", *verb, *options, *places, env=variables)
        for built in Path(work, triple, "release/deps").glob("*.r[lm]*"):
            shutil.move(built, libraries)
    shutil.rmtree(folder / "lib/rustlib/src")


def _sysroot(triple):
    def fill(folder):
        if triple == WINDOWS:
            conda(folder, "--no-deps", f"rust-std-{triple}={_version()}")
        else:
            _compile_standard_library(folder, triple)

    return cached(f"rust-std-{triple}", _version(), fill)


def cargo(verb, triple, *arguments, linker=None, env=None):
    """Runs cargo on the extension. Returns the folder of the results."""
    variables = {
        "PYO3_CROSS_PYTHON_VERSION": "3.10",
        "PYO3_BUILD_EXTENSION_MODULE": "1",
        _variable(triple, "RUSTFLAGS"): f"--sysroot={_sysroot(triple)}",
        **({_variable(triple, "LINKER"): linker} if linker else {}),
        **(env or {}),
    }
    options = ["--quiet", "--lib", "--features", "python", "--target", triple]
    call("cargo", verb, *options, *arguments, env=variables, cwd=ROOT)
    return TARGET / triple / "debug"
