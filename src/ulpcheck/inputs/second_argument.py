"""Given one argument of a function of two, draws the other so that the result is finite and hard."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.inputs.extent import Extent
from ulpcheck.inputs.portable import Dice, Reals, Words, exp2, log2, patterns_near
from ulpcheck.inputs.sample import CENTRAL_EXPONENT
from ulpcheck.numbers.arrays import bits_dtype, values_of
from ulpcheck.numbers.formats import FloatFormat


@dataclass(frozen=True)
class SecondArgument:
    function: str  # Any but pow, atan2 and div gets the styles that suit every function.
    format: FloatFormat
    result: FloatFormat
    extent: Extent  # Of the partners.
    place: int  # Which argument they are.

    def draw(self, given: Words, dice: Dice) -> Words:
        """A pattern within the extent for each given one. Where a style leaves the extent, any pattern serves."""
        values, styles = values_of(given.astype(bits_dtype(self.format)), self.format), self._styles()
        choice, partners = dice.below(len(styles) + 1), np.zeros(len(given))
        with np.errstate(all="ignore"):
            for number, style in enumerate(styles):
                chosen = np.flatnonzero(choice == number)
                partners[chosen] = style(values[chosen], dice.of(chosen))
        patterns = patterns_near(partners, self.format)
        lost = np.flatnonzero(~self.extent.holds(patterns) | ~np.isfinite(partners) | (partners == 0))
        anywhere = dice.of(lost).bits()
        patterns[lost] = self.extent.nth(
            anywhere % np.uint64(self.extent.size) if self.extent.size < 2**64 else anywhere
        )
        return patterns

    def _styles(self) -> Sequence[Callable[[Reals, Dice], Reals]]:
        if self.function == "pow":
            return [self._any_power] * 3 + [self._huge_power, self._tiny_power] * 2 + [self._mild_power, self._ordinary]
        styles = [self._alike, self._alike, self._nearly_equal, self._within_reach, self._within_reach, self._ordinary]
        return styles + [self._extreme_ratio] * (self.function in ("atan2", "div"))

    def _ordinary(self, given: Reals, dice: Dice) -> Reals:
        reach = min(CENTRAL_EXPONENT, self.format.emax) // (1 + 3 * (self.function == "pow"))
        return self._fit_for(given, dice.sign() * dice.scale(-reach - 1, reach + 1), dice)

    def _alike(self, given: Reals, dice: Dice) -> Reals:
        return given * dice.sign() * dice.scale(-2, 2)

    def _nearly_equal(self, given: Reals, dice: Dice) -> Reals:
        return given * dice.sign() * (1 + dice.sign() * dice.scale(-self.format.precision, -1))

    def _within_reach(self, given: Reals, dice: Dice) -> Reals:
        """Out to the ratio at which the smaller no longer changes a sum."""
        return given * dice.sign() * dice.scale(-self.format.precision - 4, self.format.precision + 4)

    def _extreme_ratio(self, given: Reals, dice: Dice) -> Reals:
        """The first over the second is subnormal, or near overflow."""
        result, large = self.result, dice.below(4) == 0
        gap = np.where(large, result.emax - 1 + dice.below(3), result.emin + 1 - dice.below(result.precision + 4))
        partners: Reals = np.ldexp(given * dice.sign() * dice.between(0.5, 1), -gap if self.place else gap)
        return partners

    def _any_power(self, given: Reals, dice: Dice) -> Reals:
        return self._reaching(given, dice.between(self.result.emin, self.result.emax + 1), dice)

    def _huge_power(self, given: Reals, dice: Dice) -> Reals:
        top = self.result.emax + 1
        return self._reaching(given, top * (1 + 2.0**-12 - dice.scale(-14, -1)), dice)

    def _tiny_power(self, given: Reals, dice: Dice) -> Reals:
        emin, precision = self.result.emin, self.result.precision
        return self._reaching(given, dice.between(emin - precision - 2, emin + precision), dice)

    def _mild_power(self, given: Reals, dice: Dice) -> Reals:
        return self._reaching(given, dice.sign() * dice.scale(-self.result.precision - 2, 4), dice)

    def _reaching(self, given: Reals, log_result: Reals, dice: Dice) -> Reals:
        return self._fit_for(given, log_result / log2(given) if self.place else exp2(log_result / given), dice)

    def _fit_for(self, given: Reals, partners: Reals, dice: Dice) -> Reals:
        """pow has a negative base only with a whole exponent, which is also a path of its own for a positive one."""
        if self.function != "pow":
            return partners
        if self.place:
            return np.where((given < 0) | (dice.below(8) == 0), np.trunc(partners), partners)
        return np.abs(partners) * np.where(given == np.rint(given), dice.sign(), 1.0)
