"""Will this machine's GPUs run the installed packages? Call ``gpucompat.explain()``.

Importing this package loads no driver and changes nothing. PYTEST_DONT_REWRITE
"""

# Type checkers recognise this name. Defining it here avoids the slow import of `typing`.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from ._build import *  # noqa: F403
    from ._core import __version__ as __version__
    from ._errors import *  # noqa: F403
    from ._explain import *  # noqa: F403
    from ._fix import *  # noqa: F403
    from ._glossary import *  # noqa: F403
    from ._inspect import *  # noqa: F403
    from ._launch import *  # noqa: F403
    from ._probe import *  # noqa: F403
    from ._snapshot import *  # noqa: F403
    from ._solve import *  # noqa: F403
else:
    # The modules that define the public API, each in its `__all__`. They are imported lazily and in
    # this order, so that `explain` does not import the code for inspecting or launching.
    _MODULES = (
        "_errors",
        "_probe",
        "_explain",
        "_inspect",
        "_launch",
        "_snapshot",
        "_glossary",
        "_solve",
        "_fix",
        "_build",
    )

    def _modules():
        from importlib import import_module

        return (import_module(f"{__name__}.{module}") for module in _MODULES)

    def _load_core():
        from importlib import import_module

        try:
            return import_module(f"{__name__}._core")
        except Exception as cause:
            import sys

            from ._fallback import StandIn

            sys.modules[f"{__name__}._core"] = stand_in = StandIn(cause)
            return stand_in

    def __getattr__(name):
        # `from . import _core` calls this hook, which substitutes the limited reporter if needed.
        if name == "_core":
            return globals().setdefault(name, _load_core())
        if name == "__version__":
            from . import _core

            return _core.__version__
        if name in ("load_ipython_extension", "unload_ipython_extension"):
            from . import _magic

            return getattr(_magic, name)
        if name == "__all__":
            return sorted(public for module in _modules() for public in module.__all__)
        if not name.startswith("_"):
            for module in _modules():
                if name in module.__all__:
                    globals()[name] = getattr(module, name)
                    return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return [*__getattr__("__all__"), "__version__"]
