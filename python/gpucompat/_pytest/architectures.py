"""`Architectures`, which holds a marker's `min_arch`, `max_arch` and `arch`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .. import _core
from .._errors import NativeUnavailableError, UsageError
from .._probe import Device

_SM = r"sm_([1-9][0-9]|[12][0-9]{2})"
_GFX = r"gfx[0-9]{1,2}[0-9a-f]{2}"
# A compiler's target: an architecture, or code for one exactly (a), a family (f) or a generic one.
_TARGET = rf"{_SM}|sm_90a|sm_[12][0-9]{{2}}[af]|{_GFX}|gfx[0-9]{{1,2}}(-[0-9])?-generic"


@dataclass(frozen=True)
class Architectures:
    oldest: Mapping[str, str]
    """The oldest accepted architecture of each vendor."""
    newest: Mapping[str, str]
    targets: tuple[str, ...]
    """If there are any, the GPU must be one of these."""

    @classmethod
    def parse(
        cls, min_arch: Sequence[object], max_arch: Sequence[object], arch: Sequence[object]
    ) -> "Architectures":
        oldest, newest = _bounds("min_arch", min_arch), _bounds("max_arch", max_arch)
        for vendor in oldest.keys() & newest.keys():
            if _order(oldest[vendor]) > _order(newest[vendor]):
                raise UsageError(f"min_arch {oldest[vendor]} is above max_arch {newest[vendor]}")
        targets = tuple(_name("arch", given, _TARGET, '"sm_90a", "sm_100f"') for given in arch)
        # A family or a generic target spans several architectures, of which some may be in bounds.
        for target in (it for it in targets if re.fullmatch(rf"{_SM}a?|{_GFX}", it)):
            least, most = (it.get(_vendor(target), target) for it in (oldest, newest))
            if not _order(least) <= _order(target) <= _order(most):
                raise UsageError(f"arch {target} is outside min_arch and max_arch")
        return cls(oldest, newest, targets)

    def allows(self, vendor: str) -> bool:
        """False if the bounds, or the targets, name only the other vendor's architectures."""
        named = ({*self.oldest, *self.newest}, set(map(_vendor, self.targets)))
        return all(vendor in vendors for vendors in named if vendors)

    def obstacle(self, gpu: Device) -> str | None:
        oldest, newest = self.oldest.get(gpu.vendor), self.newest.get(gpu.vendor)
        if oldest and _order(gpu.arch) < _order(oldest):
            return f"the test needs {oldest} or newer"
        if newest and _order(gpu.arch) > _order(newest):
            return f"the test needs {newest} or older"
        if not self.targets:
            return None
        answers = [_is_target(gpu, target) for target in self.targets]
        doubt = ", and the limited reporter cannot tell whether it fits" if None in answers else ""
        return None if any(answers) else f"the test needs {' or '.join(self.targets)}{doubt}"


def _is_target(gpu: Device, target: str) -> bool | None:
    if _vendor(target) != gpu.vendor:
        return False
    try:
        if gpu.capability and target.endswith("f"):
            return _core.resolve_cuda(*gpu.capability, [target]) is not None
        if target.endswith("-generic"):
            return _core.resolve_amd(gpu.arch, [target], False)[0] is not None
    except NativeUnavailableError:
        return None
    return _order(gpu.arch) == _order(target)


def _vendor(arch: str) -> str:
    return "amd" if arch.startswith("gfx") else "nvidia"


def _order(arch: str) -> tuple[int, int]:
    """A sort key. AMD's last two digits are hexadecimal, so gfx908 < gfx90a < gfx942."""
    if arch.startswith("sm_"):
        return divmod(int(arch[3:].removesuffix("a")), 10)
    digits = arch.partition(":")[0][3:]
    return int(digits[:-2]), int(digits[-2:], 16)


def _name(argument: str, given: object, pattern: str, examples: str) -> str:
    arch = re.sub(r"^([1-9][0-9]?)\.([0-9][af]?)$", r"sm_\1\2", str(given).lower())
    if not re.fullmatch(pattern, arch):
        raise UsageError(f'{argument} must be like {examples} or "gfx90a", not {given!r}')
    return arch


def _bounds(argument: str, values: Sequence[object]) -> dict[str, str]:
    names = [_name(argument, given, f"{_SM}|{_GFX}", '"sm_80", "8.0"') for given in values]
    by_vendor = {_vendor(name): name for name in names}
    if len(by_vendor) < len(names):
        raise UsageError(f"{argument} takes one architecture for each vendor, not {values!r}")
    return by_vendor
