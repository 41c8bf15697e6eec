"""The built-in routines: upstream sources reproduced bit for bit, faults included."""

from collections.abc import Mapping
from functools import cache, partial

from ulpcheck.emulation import Routine
from ulpcheck.numbers.formats import SCALE_FORMATS, FloatFormat
from ulpcheck.routines import ctz, exp, frexp, scale_format, tanf
from ulpcheck.support.lazy_mapping import LazyMapping

_SINGLE = (
    tanf.tanf, exp.expf, exp.exp, exp.expf16, frexp.frexpf, frexp.frexp, frexp.frexpf16,
    ctz.ctz32, ctz.ctz64, ctz.ctz32_constexpr, ctz.ctz64_constexpr,
)  # fmt: skip


@cache
def _of_format(format: FloatFormat) -> dict[str, Routine]:
    return {routine.name: routine for routine in scale_format.scale_routines(format)}


def _scale_routine(job: str, format: FloatFormat) -> Routine:
    return _of_format(format)[f"{job}_{format.name}"]


ROUTINES: Mapping[str, Routine] = LazyMapping(
    {routine.name: partial(lambda own: own, routine) for routine in _SINGLE}
    | {f"{job}_{each.name}": partial(_scale_routine, job, each) for each in SCALE_FORMATS for job in scale_format.JOBS}
)
