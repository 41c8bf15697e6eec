"""The built-in routines: upstream sources reproduced bit for bit, faults included."""

from collections.abc import Iterator, Mapping

from ulpcheck.emulation import Routine
from ulpcheck.numbers.formats import SCALE_FORMATS
from ulpcheck.routines import ctz, exp, frexp, scale_format, tanf

_SINGLE = (
    tanf.tanf, exp.expf, exp.exp, exp.expf16, frexp.frexpf, frexp.frexp, frexp.frexpf16,
    ctz.ctz32, ctz.ctz64, ctz.ctz32_constexpr, ctz.ctz64_constexpr,
)  # fmt: skip


class _Routines(Mapping[str, Routine]):
    """Those of a scale format are made on first use, as making them all would slow every start."""

    def __init__(self) -> None:
        self._made = {routine.name: routine for routine in _SINGLE}
        self._formats = {f"{job}_{format.name}": format for format in SCALE_FORMATS for job in scale_format.JOBS}
        self._names = [*self._made, *self._formats]

    def __getitem__(self, name: str) -> Routine:
        if name not in self._made:
            for routine in scale_format.scale_routines(self._formats[name]):
                self._made.setdefault(routine.name, routine)
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


ROUTINES: Mapping[str, Routine] = _Routines()
