"""The built-in routines: upstream sources reproduced bit for bit, faults included."""

from ulpcheck.emulation import Routine
from ulpcheck.numbers.formats import SCALE_FORMATS
from ulpcheck.routines import ctz, exp, frexp, scale_format, tanf

_ALL = (
    tanf.tanf, exp.expf, exp.exp, exp.expf16, frexp.frexpf, frexp.frexp, frexp.frexpf16,
    ctz.ctz32, ctz.ctz64, ctz.ctz32_constexpr, ctz.ctz64_constexpr,
    *(routine for format in SCALE_FORMATS for routine in scale_format.scale_routines(format)),
)  # fmt: skip
ROUTINES: dict[str, Routine] = {routine.name: routine for routine in _ALL}
