"""Environments that the real pip, uv, Poetry, pixi and conda make, for the tests of `fix`.

Each `Owner` makes one in a folder, and can run its own sync command and a program in it.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from . import command
from .packages import python_in, write_files

PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


class Owner:
    """`index` replaces PyPI. `programs` maps the name of each program on PATH to its path."""

    label = "pip"
    manifest = None

    def __init__(self, folder, programs, *, index=None, variables=None, python=sys.executable):
        self.folder, self.index, self.base_python = folder / "project", index, python
        self.folder.mkdir(parents=True)
        self.prefix = self.folder / ".venv"
        self.programs = folder / "programs"
        self.programs.mkdir()
        for name, path in programs.items():
            (self.programs / name).symlink_to(path)
        system = r"C:\Windows\System32" if os.name == "nt" else "/usr/bin:/bin"
        self.variables = {
            "PATH": f"{self.programs}{os.pathsep}{system}",
            "POETRY_VIRTUALENVS_IN_PROJECT": "true",
            "POETRY_KEYRING_ENABLED": "false",
            **({"PIP_INDEX_URL": index, "UV_DEFAULT_INDEX": index} if index else {}),
            **(variables or {}),
        }

    @property
    def python(self):
        return python_in(self.prefix)

    def environment(self):
        variables = command.environment(self.variables)
        leaks = {"VIRTUAL_ENV", "CONDA_PREFIX", "UV"} - self.variables.keys()
        return {name: value for name, value in variables.items() if name not in leaks}

    def call(self, *words, check=True, **options):
        options = {"env": self.environment(), "cwd": self.folder, "text": True, **options}
        result = subprocess.run(list(map(str, words)), capture_output=True, **options)
        assert not check or result.returncode == 0, (words, result.stdout, result.stderr)
        return result

    def gpucompat_words(self, subcommand, *options):
        return [sys.executable, "-m", "gpucompat", subcommand, "--python", self.python, *options]

    def gpucompat(self, subcommand, *options):
        result = self.call(*self.gpucompat_words(subcommand, "--json", *options), check=False)
        assert result.returncode in (0, 1, 3) and result.stdout, result.stderr
        return json.loads(result.stdout)

    def apply(self, *machine):
        return self.gpucompat("fix", "--apply", "--yes", *machine)

    def run(self, program, check=True):
        """Runs Python code as the owner's users do."""
        return self.call(self.python, "-c", program, check=check)

    def state(self):
        """The size of each file of the project and its environment, and the text of the former."""
        sizes = {}
        for root in {self.folder, self.prefix}:
            for folder, folders, files in os.walk(root):
                folders[:] = [name for name in folders if name != "__pycache__"]
                sizes |= {Path(folder, name): None for name in folders}
                sizes |= {(p := Path(folder, name)): p.lstat().st_size for name in files}
        return sizes | {p: p.read_bytes() for p in self.folder.iterdir() if p.is_file()}


class Pip(Owner):
    manifest = "requirements.txt"

    def create(self, requirements):
        self.call(self.base_python, "-m", "venv", self.prefix)
        self.write(requirements)
        self.sync()
        return self

    def write(self, requirements):
        write_files(self.folder, {"requirements.txt": "\n".join(["# mine", *requirements, ""])})

    def sync(self):
        self.call(self.python, "-m", "pip", "install", "--no-compile", "-r", "requirements.txt")


class UvPip(Pip):
    label = "uv pip"

    def create(self, requirements):
        self.call("uv", "venv", "--python", self.base_python, self.prefix)
        self.write(requirements)
        self.sync()
        return self

    def sync(self):
        self.call("uv", "pip", "install", "--python", self.python, "-r", "requirements.txt")


def _pyproject(requirements, version):
    lines = "".join(f'    "{requirement}", # mine\n' for requirement in requirements)
    return (
        f'[project]\nname = "demo"\nversion = "1"\nrequires-python = "=={version}.*"\n'
        f"dependencies = [\n{lines}]\n"
    )


class UvProject(Owner):
    label = "uv project"
    manifest = "pyproject.toml"

    def create(self, requirements):
        query = "import sys; print(*sys.version_info[:2], sep='.', end='')"
        version = self.call(self.base_python, "-c", query).stdout
        write_files(self.folder, {self.manifest: _pyproject(requirements, version)})
        self.call("uv", "sync", "--python", self.base_python)
        return self

    def sync(self):
        self.call("uv", "sync", "--locked")

    def run(self, program, check=True):
        return self.call("uv", "run", "python", "-c", program, check=check)


class Poetry(Owner):
    label = "Poetry project"
    manifest = "pyproject.toml"

    def create(self, requirements):
        text = _pyproject(requirements, PYTHON_VERSION) + "\n[tool.poetry]\npackage-mode = false\n"
        if self.index:
            text += f'\n[[tool.poetry.source]]\nname = "main"\nurl = "{self.index}"\n'
        write_files(self.folder, {self.manifest: text})
        self.call("poetry", "env", "use", self.base_python)
        self.call("poetry", "install")
        self.prefix = Path(self.call("poetry", "env", "info", "--path").stdout.strip())
        return self

    def sync(self):
        self.call("poetry", "sync")

    def run(self, program, check=True):
        return self.call("poetry", "run", "python", "-c", program, check=check)


class Pixi(Owner):
    """Its requirements are from PyPI, except lines for `[dependencies]`, such as `a = "*"`."""

    label = "pixi workspace"
    manifest = "pixi.toml"

    def create(self, requirements):
        conda = [line for line in requirements if " = " in line]
        wheels = [it for it in requirements if it not in conda]
        # pixi's own map of conda's names to PyPI's is on a server that the tests do not reach.
        lines = ["[workspace]", 'channels = ["conda-forge"]', 'platforms = ["linux-64"]']
        lines += [f'conda-pypi-map = {{ conda-forge = "{self.folder}/map.json" }}', ""]
        lines += ["[system-requirements]", 'libc = "2.28"', ""]
        lines += ["[pypi-options]", f'index-url = "{self.index}"', ""] if self.index else []
        lines += ["[dependencies]", f'python = "{PYTHON_VERSION}.*" # mine', *conda, ""]
        write_files(self.folder, {self.manifest: "\n".join(lines), "map.json": "{}"})
        self.call("pixi", *(["add", "--pypi", *wheels] if wheels else ["install"]))
        self.prefix = self.folder / ".pixi" / "envs" / "default"
        return self

    def sync(self):
        self.call("pixi", "install", "--locked")

    def run(self, program, check=True):
        return self.call("pixi", "run", "python", "-c", program, check=check)


class Micromamba(Owner):
    label = "micromamba"

    def create(self, specs):
        self.prefix = self.folder / "env"
        start = [self.label, "create", "-y", "-p", self.prefix, "-c", "conda-forge"]
        self.call(*start, f"python={PYTHON_VERSION}", *specs)
        return self

    def sync(self):
        """conda has no lock file. Any later install solves the whole environment again."""
        self.call(self.label, "install", "-y", "-p", self.prefix, "-c", "conda-forge", "six")

    def run(self, program, check=True):
        return self.call(self.label, "run", "-p", self.prefix, "python", "-c", program, check=check)


class Mamba(Micromamba):
    label = "mamba"


class Conda(Micromamba):
    label = "conda"


class ManagedSystem(Owner):
    """A private copy of a Python, marked as a Linux distribution marks its own (PEP 668)."""

    label = "new virtual environment"

    def create(self, requirements):
        self.prefix = self.folder.parent / "system"
        library = self.prefix / "lib" / f"python{PYTHON_VERSION}"
        (library / "site-packages").mkdir(parents=True)
        for entry in Path(sysconfig.get_path("stdlib")).iterdir():
            if entry.name not in ("site-packages", "EXTERNALLY-MANAGED"):
                (library / entry.name).symlink_to(entry)
        self.python.parent.mkdir()
        shutil.copy(os.path.realpath(sys.executable), self.python)
        pip = [sys.executable, "-m", "pip", "--python", self.python]
        self.call(*pip, "install", "--no-compile", *requirements)
        (library / "EXTERNALLY-MANAGED").write_text("[externally-managed]\n")
        return self

    def apply(self, *machine):
        result = super().apply(*machine)
        if result["applied"]:
            self.prefix = self.folder / ".venv"
        return result

    def sync(self):
        """A new environment has nothing to sync with."""


class Notebook(UvPip):
    """A real kernel in the environment calls `gpucompat.fix`, as on Colab."""

    label = "pip"

    def create(self, requirements):
        self.variables["COLAB_RELEASE_TAG"] = "release"
        # Colab's image is built with uv, and its users have pip.
        return super().create([*requirements, "pip", "ipykernel"])

    def apply(self, *machine):
        from jupyter_client.manager import KernelManager

        import gpucompat

        options = dict(zip((word[2:] for word in machine[::2]), machine[1::2], strict=True))
        result = self.folder.parent / "result.json"
        cell = (
            f"import json, sys; sys.path.append({str(Path(gpucompat.__file__).parents[1])!r})\n"
            f"import gpucompat; result = gpucompat.fix(apply=True, **{options!r})\n"
            f"with open({str(result)!r}, 'w') as file: json.dump(result.to_dict(), file)"
        )
        manager, self.shown = KernelManager(), []
        manager.kernel_spec.argv[0] = str(self.python)
        manager.start_kernel(env=self.environment(), cwd=self.folder)
        client = manager.client()
        try:
            client.wait_for_ready(120)
            reply = client.execute_interactive(
                cell,
                allow_stdin=True,
                stdin_hook=lambda _: client.input("y"),
                output_hook=lambda message: self.shown.append(message["content"].get("text", "")),
            )
        finally:
            manager.shutdown_kernel(now=True)
        assert reply["content"]["status"] == "ok", reply["content"]
        return json.loads(result.read_text())


def real_programs():
    """The real owners' programs. uv and micromamba must be on PATH."""
    from .provision import provide

    on_path = {name: shutil.which(name) for name in ("uv", "micromamba")}
    assert all(on_path.values()), on_path
    names = ("poetry", "pixi", "conda", "mamba")
    return on_path | {
        name: shutil.which(name) or provide("owners") / "bin" / name for name in names
    }


def check_fix(owner, machine, program):
    """A fix must be applied, outlive the owner's sync, and leave nothing to do. Returns it."""
    assert owner.gpucompat("explain", *machine)["verdict"] == "fails"
    result = owner.apply(*machine)
    assert result["applied"], (result["summary"], result["failure"], result["steps_for_user"])
    assert result["report"]["verdict"] == "runs", result["report"]["findings"]
    check_lasting(owner, machine, program)
    return result


def check_lasting(owner, machine, program):
    owner.sync()
    owner.run(program)
    again = owner.gpucompat("fix", *machine)
    assert again["report"]["verdict"] == "runs", again["report"]["findings"]
    assert (again["outcome"], again["actions"]) == ("nothing_to_do", [])
    assert not (owner.prefix / ".gpucompat-fix").exists()
