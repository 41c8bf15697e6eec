"""Makes one piece of a table: by proof where the function is traced, and otherwise from samples, if that is allowed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TypeVar

from ulpcheck.formulas.evaluation import Untraced
from ulpcheck.formulas.expansion import Truncation, keeping
from ulpcheck.formulas.series import Undecided, working
from ulpcheck.functions.output import RealOutput
from ulpcheck.judge import caveats
from ulpcheck.judge.by_mpmath import Exact, smallness, top_precision
from ulpcheck.judge.exact_value import accurate
from ulpcheck.numbers.formats import FloatFormat
from ulpcheck.records.caveat import Caveat
from ulpcheck.screens.fitting.branch_points import BranchPoints
from ulpcheck.screens.fitting.interval import Interval, Local
from ulpcheck.screens.fitting.proved import Proved
from ulpcheck.screens.fitting.sampled import Sampled, Samples
from ulpcheck.screens.fitting.wide import Wide
from ulpcheck.screens.table_cache import kept

Written = TypeVar("Written")
# Nearer terms are added, and may cancel twice over. A user's formula gets more bits near zero, where most do cancel.
_BITS_APART, _PRECISION = 64, 224
_EFFORTS = ((2, 0), (3, 1), (5, 3))  # How many terms are kept, and up to which power of a small x they may cancel.
_VALUE_BITS = 100


class Fitter:
    def __init__(
        self, function: RealOutput, format: FloatFormat, degree: int, sampling: bool, scratch: Path | None
    ) -> None:
        """`degree` is that of the table's polynomials. `scratch` is a folder that ends with the run."""
        self.function, self._degree, self._scratch = function, degree, scratch
        self._wide = lru_cache(maxsize=8)(partial(Wide, function))
        self._top, self.sampling = top_precision(format), sampling and not self.is_traced
        self._samples, self._branch_points = Samples(function, self._top), BranchPoints(function, format)
        # At one input. It only guides the choice of a piece's kind.
        self.value: Callable[[float], Exact] = lru_cache(1 << 12)(self._value)

    def _value(self, x: float) -> Exact:
        with keeping(0, 0):
            return accurate(self.function, [x], self._top, _VALUE_BITS)

    @cached_property
    def _reasons(self) -> list[str]:
        return sorted({node.detail for node in self.function.expression.walk() if node.op == "untraced"})

    @property
    def is_traced(self) -> bool:
        return not self._reasons

    def caveat(self, mark: float) -> Caveat:
        return caveats.sampled(self.function, self._reasons[int(mark) - 1])

    def is_hopeless(self, first: int, size: int, reach: int, slots: int, fits: Callable[[int, int], bool]) -> bool:
        """Whether a user's function has no piece even on small spans, at three places that are unlikely to be special.

        Each is one of the `slots` of a stretch of `reach` patterns: the first, middle and last of `size` from `first`.
        `fits` takes a span's first pattern and its size.
        """
        small, spare = reach // slots, size - reach
        starts = (
            first + offset // reach * reach + small * int(slots * share)
            for offset, share in ((0, 0.137), (spare // 2, 0.571), (spare, 0.859))
        )
        return not self.function.in_catalogue and not any(fits(start, small) for start in starts)

    def stored(self, kind: str, key: str, build: Callable[[], bytes]) -> bytes:
        """What is proved depends on the expression alone. Samples may depend on anything, so last for one run."""
        function = self.function
        key = f"{function.key or function.expression.digest.hex()} {key}"
        if not self.sampling:
            return kept(f"{kind}/{function.key or 'references'}", key, build)
        return kept(kind, f"{function.name} {key}", build, self._scratch) if self._scratch else build()

    @contextmanager
    def _working(self, interval: Interval, terms: int, effort: int) -> Iterator[Truncation]:
        small, (terms_kept, cancelled_powers) = smallness(interval.ends), _EFFORTS[effort]
        extra = max(cancelled_powers * small, 3 * min(small, _BITS_APART) * (not self.function.in_catalogue))
        with working(_PRECISION + extra, terms), keeping(terms_kept, _BITS_APART) as truncation:
            yield truncation

    def within(self, wider: Interval, write: Callable[[Wide], Written | None]) -> Written | None:
        """What `write` makes from one proof, which is kept for all the intervals within a wider one."""
        with self._working(wider, terms=1, effort=1), suppress(Undecided):
            return write(self._wide(wider))
        return None

    def attempt(
        self, interval: Interval, write: Callable[[Local], Written | None], terms: int, may_sample: bool = True
    ) -> tuple[Written | None, int]:
        """The piece that `write` makes, or None if the interval must be split; and if it is sampled, a mark over 0.

        `terms` is the length of the series. Raises `Untraced` where the whole interval is for the judge.
        """
        try:
            return self._by_proof(interval, write, terms), 0
        except Untraced as reason:
            if not self.sampling or interval.first == interval.last:
                raise
            mark = self._reasons.index(str(reason)) + 1
        with self._working(interval, terms, effort=0), keeping(0, 0), suppress(Undecided):
            return self._from_samples(interval, write) if may_sample else None, mark
        return None, mark

    def _by_proof(self, interval: Interval, write: Callable[[Local], Written | None], terms: int) -> Written | None:
        """A greater effort costs more, and helps only where the first few terms cancel."""
        for effort in range(len(_EFFORTS)):
            with self._working(interval, terms, effort) as truncation:
                try:
                    piece = write(local := Proved(self.function, interval))
                    if piece is not None or not local.is_blurred:
                        return piece
                except Untraced:
                    raise
                except Undecided:
                    pass
            if not truncation.happened:
                break
        return None

    def _from_samples(self, interval: Interval, write: Callable[[Local], Written | None]) -> Written | None:
        piece = write(Sampled(self._samples, interval, self._degree))
        if piece is not None and (extra_checks := self._branch_points.beside(interval.first, interval.last)):
            return write(Sampled(self._samples, interval, self._degree, extra_checks))
        return piece
