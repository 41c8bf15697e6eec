"""Says what kind of fault the measured errors look like, and says nothing where that is not plain.

Only errors that rounding cannot explain count as evidence. Sizes are in ULPs unless they are named otherwise.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ulpcheck.numbers.formats import from_memory
from ulpcheck.numbers.signature import patterns_of
from ulpcheck.records.result import Case, Diagnosis
from ulpcheck.records.variation import Floats
from ulpcheck.tally.profile import FineCells

_INPUTS_A_CELL = 32  # Cells are joined until rounding's share of their mean is small: 0.05 ULP.
_BEYOND_ROUNDING = 0.2  # By so much an error must exceed what rounding allows, to be evidence.
_VAST = 1e100  # Larger errors are held to this, so that their statistics do not overflow, and are no evidence.
_MIXED = 0.5  # Errors that span this much are of inputs whose roundings differ, as they do not beside exp's 1.
_LEANING, _LEAST_BIAS = 0.15, 0.2
_LEAST_JUMP, _JUMP_WINDOW, _JUMPS_NAMED = 0.45, 6, 2
_PAST_ALLOWED = 0.4  # In ULPs. No jump is sought among errors nearer than this to what rounding allows.
_GROWTH, _GROWTH_STAGES = 3.0, 24
_LEAST_CANCELLATION, _OCTAVES = 8.0, 3.0


def _span(mask: NDArray[np.bool_]) -> slice:
    """From its first true element to its last."""
    return slice(int(mask.argmax()), len(mask) - int(mask[::-1].argmax()))


def _median_of_sorted(ordered: Floats) -> Any:
    length = ordered.shape[-1]
    return (ordered[..., (length - 1) // 2] + ordered[..., length // 2]) / 2


def _median(values: Floats) -> Any:
    """Along the last axis. NumPy's own imports its masked arrays, which takes longer than the whole diagnosis."""
    return _median_of_sorted(np.sort(values))


def _level(ulps: float) -> str:
    return f"{ulps:+.2f}" if abs(ulps) < 100 else f"{ulps:+.3g}"


def _best_run(gains: Floats) -> tuple[slice, float]:
    """The run with the highest sum, and that."""
    sums = np.append(0, np.cumsum(gains))
    stop = int((sums - np.minimum.accumulate(sums)).argmax())
    start = stop - int(sums[stop::-1].argmin())
    return slice(start, stop), float(sums[stop] - sums[start])


class _Evidence:
    def __init__(self, cells: FineCells, rounding: str, measure: str) -> None:
        self.cells, self._is_absolute = cells, measure == "abs"
        low, self._mean, high = np.clip(cells.errors["ulp"], -_VAST, _VAST)
        self._peak, self._is_mixed = np.maximum(-low, high), high - low >= _MIXED
        self._absolute = np.maximum(cells.errors["abs"].peak, 1e-320)
        self._allowed = 0.5 if rounding == "nearest" else 1.0
        self.is_faulty = self._peak > self._allowed + _BEYOND_ROUNDING
        self._telling = (self._is_mixed | self.is_faulty) & (self._peak < _VAST)

    def _found(self, kind: str, one: int, other: int, evidence: str) -> Diagnosis:
        cells, (start, end) = self.cells, sorted((one, other))
        return Diagnosis(
            kind, cells.format.hex(int(cells.first[start])), cells.format.hex(int(cells.last[end])), evidence
        )

    def _value(self, cell: int) -> str:
        return f"{self.cells.values(self.cells.first[cell : cell + 1])[0]:.4g}"

    def lone_input(self, worst: Sequence[Case]) -> Iterator[Diagnosis]:
        """One input is far worse than all others, and not for lying beside a zero."""
        if (
            len(worst) < 2
            or (top := worst[0].ulp or 0) < 1.5 * (rest := max(each.ulp or 0 for each in worst[1:])) + 0.5
        ):
            return
        cell = int(self._peak.argmax())
        beside = [each for each in (cell - 1, cell + 1) if 0 <= each < len(self._peak)]
        if beside and top > 2 * self._allowed and self._absolute[cell] > 1.4 * self._absolute[beside].min():
            pattern = self.cells.format.hex(from_memory(patterns_of(worst[0].input)[0], self.cells.format))
            yield Diagnosis(
                "jump", pattern, pattern, f"The error is {top:.3g} ULP there, and at most {rest:.3g} elsewhere."
            )

    def cancellation(self) -> tuple[slice, Diagnosis] | None:
        """Around the worst cell, the error in ULPs rises just as the ULP shrinks, so the absolute error stays."""
        peak, top = self._peak, int(self._peak.argmax())
        # Cancellation does no harm to an absolute error.
        if not _LEAST_CANCELLATION <= peak[top] < _VAST or self._is_absolute:
            return None
        calm = np.flatnonzero(np.convolve(peak > 2 * self._allowed, np.ones(5))[2:-2] == 0)
        around = slice(calm[calm < top].max(initial=0), calm[calm > top].min(initial=len(peak)))
        # Where the result has lost all its bits, the error is the value itself and shrinks with it.
        used = (peak[around] > 2 * self._allowed) & (self.cells.errors["rel"].peak[around] < 0.25)
        if used.sum() < 4:
            return None
        errors, absolute = np.log2(peak[around][used]), np.log2(self._absolute[around][used])
        units = absolute - errors
        if min(np.ptp(units), np.ptp(errors)) < _OCTAVES or np.corrcoef(units, errors)[0, 1] > -0.85:
            return None
        if not 0.7 < -np.polyfit(units, errors, 1)[0] < 1.3:
            return None
        hot = _span(peak[around] >= _LEAST_CANCELLATION / 2)
        evidence = (
            f"The error reaches {peak[top]:.3g} ULP near {self._value(top)}. The absolute error stays near "
            f"{2 ** _median(absolute):.2g} while the exact value shrinks {2 ** min(np.ptp(units), 300):.2g} times."
        )
        return around, self._found("cancellation", around.start + hot.start, around.start + hot.stop - 1, evidence)

    def growth(self, side: NDArray[np.intp]) -> tuple[int, int, float, float] | None:
        """Over cells of one sign, ascending in size: the first and last cell of a steady rise, and its two heights."""
        side = side[self._telling[side]]
        if len(side) < 8 or not (is_faulty := self.is_faulty[side]).any():
            return None
        onset = _best_run(np.where(is_faulty, 1.0, -1.0))[0].start
        stages = [
            each
            for each in np.array_split(side[max(onset - (len(side) - onset) // 8, 0) :], _GROWTH_STAGES)
            if len(each)
        ]
        heights, absolute = (
            np.array([_median(each[stage]) for stage in stages]) for each in (self._peak, self._absolute)
        )
        end = int((heights >= 0.7 * heights.max()).argmax())
        end += int(np.append(np.diff(heights[end:]) > 0, False).argmin())
        rise, foot = heights[: end + 1], max(heights[0], self._allowed)
        between = (rise > 1.3 * foot) & (rise < rise[-1] / 1.3)
        if rise[-1] < _GROWTH * foot or len(set(np.rint(4 * np.log2(rise[between])))) < 3:
            return None
        if (rise < np.maximum.accumulate(rise) / 2.2).any() or _median(heights[end:]) < rise[-1] / 2.5:
            return None
        before, after = float(absolute[int(between.argmax())]), float(absolute[end])  # Their ratio may overflow.
        if before / _GROWTH < after < 1.2 * before:  # The value shrinks, and no more.
            return None
        if self._is_absolute and absolute[end] < absolute.max() / 2:
            return None
        start, stop = stages[max(int((rise > 1.3 * foot).argmax()) - 1, 0)][0], stages[end][-1]
        return int(start), int(stop if end < len(stages) - 3 else side[-1]), float(foot), float(rise[-1])

    def growths(self) -> Iterator[tuple[slice, Diagnosis]]:
        is_negative = np.signbit(self.cells.values(self.cells.first))
        for side in (np.flatnonzero(is_negative)[::-1], np.flatnonzero(~is_negative)):
            if rise := self.growth(side):
                start, end, foot, top = rise
                late = self._mean[side[side.tolist().index((start + end) // 2) : side.tolist().index(end) + 1]]
                lean = {1: ", and the results are too high", -1: ", and the results are too low"}
                is_one_sided = abs(np.sign(late).mean()) > 0.9 and _median(abs(late)) > 0.5
                evidence = f"Its typical size rises from {foot:.2g} ULP to {top:.3g} as |x| grows"
                evidence += f"{lean[int(np.sign(np.sign(late).sum()))] if is_one_sided else ''}."
                yield slice(side.min(), side.max() + 1), self._found("growth", start, end, evidence)

    def _relative_steps(self, windows: NDArray[np.intp]) -> Floats:
        """How far the relative error steps across these windows of `jumps`, in ULPs."""
        relative, length = self.cells.errors["rel"], 2 * _JUMP_WINDOW + 1
        columns = np.clip(relative.mean, -_VAST, _VAST), relative.peak / np.maximum(self._peak, 0.5)
        means, units = (sliding_window_view(each, length)[windows] for each in columns)
        steps: Floats = abs(_median(means[:, -_JUMP_WINDOW:]) - _median(means[:, :_JUMP_WINDOW]))
        steps /= np.maximum(_median(units), 2.0**-60)
        return steps

    def jumps(self, unexplained: NDArray[np.bool_]) -> Iterator[Diagnosis]:
        """The mean steps from one level to another, other than as it does when the ULP or the sign changes."""
        width = _JUMP_WINDOW
        if len(self._mean) < 2 * width + 1:
            return
        is_high = np.convolve(self._peak > self._allowed + _PAST_ALLOWED, np.ones(2 * width + 1), "valid") > 0
        starts = np.flatnonzero(is_high & unexplained[width:-width])  # Of the windows in which one is sought.
        means, peaks, mixed = (
            sliding_window_view(each, 2 * width + 1) for each in (self._mean, self._peak, self._is_mixed)
        )
        means = means[starts]
        # The cell between the sides may hold both levels.
        sides = np.sort(means[:, :width]), np.sort(means[:, -width:])
        before, after = (_median_of_sorted(side) for side in sides)
        noise, step = np.maximum(*(side[:, -1] - side[:, 0] for side in sides)), abs(after - before)
        found = (step >= _LEAST_JUMP) & (step > 2 * noise)
        windows, steps = starts[found], step[found]
        is_plain = (mixed[windows].all(axis=1) | (steps >= 1.5)) & (self._relative_steps(windows) > steps / 3)
        found[np.flatnonzero(found)] = is_plain & (peaks[windows].max(axis=1) < _VAST)
        for factor in (2, 0.5, -1):
            found &= abs(after - factor * before) > 0.2 * step + noise / 2
        ranked, named = sorted(np.flatnonzero(found).tolist(), key=lambda at: -step[at]), list[int]()
        for at in ranked:
            named += [at] * all(abs(starts[at] - starts[other]) > 2 * width for other in named)
        for at in sorted(named if len(named) <= _JUMPS_NAMED else named[:1]):
            levels = (abs(means[at] - level[at]) <= noise[at] + step[at] / 16 for level in (before, after))
            last_before = int(np.flatnonzero(next(levels))[-1])
            others = f" It also jumps at {len(named) - 1} other places." * (len(named) > _JUMPS_NAMED)
            evidence = f"The mean error steps from {_level(before[at])} ULP to {_level(after[at])}.{others}"
            start, first_after = int(starts[at]), max(int(next(levels).argmax()), last_before)
            yield self._found("jump", start + last_before, start + first_after, evidence)

    def bias(self, unexplained: NDArray[np.bool_]) -> Iterator[Diagnosis]:
        """A long stretch leans one way, and no stretch like it leans the other way."""
        telling, outward = self._telling & unexplained, np.clip(self.cells.outward, -_VAST, _VAST)
        ways = {"high": self._mean, "low": -self._mean, "far from zero": outward, "near zero": -outward}
        leans = {way: (mean > _LEANING) & self.is_faulty & telling for way, mean in ways.items()}
        runs = {way: _best_run(np.where(lean, 1.0, -3.0 * telling)) for way, lean in leans.items()}
        way = max(runs, key=lambda each: runs[each][1] * (1.1 if each in ("high", "low") else 1))
        (run, length), opposite = runs[way], runs[list(ways)[list(ways).index(way) ^ 1]][1]
        weights = (self.cells.count * telling)[run]
        if (
            length < max(telling.sum() / 10, min(0.9 * telling.sum(), 16), 1)
            or opposite > length / 2
            or weights.sum() < 100
        ):
            return
        if (mean := np.average(ways[way][run], weights=weights)) >= _LEAST_BIAS and mean < 8 * _median(
            ways[way][run][weights > 0]
        ):
            evidence = f"The results are {mean:.3g} ULP too {way} on average, over {weights.sum():,.0f} inputs."
            yield self._found("bias", run.start, run.stop - 1, evidence)


def diagnose(
    cells: FineCells, worst: Sequence[Case], rounding: str, measure: str, has_others: bool = False
) -> list[Diagnosis]:
    """`has_others` says that there are further arguments. Then the first alone can show only a bias."""
    if not (fine := _Evidence(cells, rounding, measure)).is_faulty.any():
        return []
    cells = cells.joined(np.floor((np.cumsum(cells.count) - cells.count) / min(_INPUTS_A_CELL, cells.count.sum() / 8)))
    coarse = fine if cells is fine.cells else _Evidence(cells, rounding, measure)
    unexplained, found = np.ones(len(cells.count), bool), list[Diagnosis]()
    if not has_others:
        found += fine.lone_input(worst)
        if not found and (cancelled := fine.cancellation()):
            values = cells.values(cells.first)
            ends = fine.cells.values(fine.cells.first[cancelled[0]])
            unexplained &= (values < ends[0]) | (values > ends[-1])
            unexplained &= cells.errors["ulp"].peak > _LEAST_CANCELLATION / 2  # Its extra roundings lean too.
            found.append(cancelled[1])
        for side, growth in coarse.growths():
            unexplained[side] = False
            found.append(growth)
        found += coarse.jumps(unexplained)
    return found + list(coarse.bias(unexplained) if rounding == "nearest" else ())
