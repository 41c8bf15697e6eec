"""The plan: everything that decides what a run finds. Making one validates the options and loads no target."""

import json
import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from ulpcheck.checks.choose_inputs import choose_inputs
from ulpcheck.checks.choose_limit import choose_terms
from ulpcheck.checks.options import Options, RangedLimit
from ulpcheck.functions import name_in_mode
from ulpcheck.functions.base import Function
from ulpcheck.functions.special import SpecialCase
from ulpcheck.functions.user import Reference
from ulpcheck.inputs.base import InputSet
from ulpcheck.inputs.exhaustive import Exhaustive
from ulpcheck.inputs.extent import Extent, extent_of
from ulpcheck.judge.rules import Rules
from ulpcheck.limits.specs import spec_function
from ulpcheck.numbers.arrays import columns_of
from ulpcheck.numbers.formats import FloatFormat, Format, Overflow
from ulpcheck.numbers.numerals import Pattern
from ulpcheck.support.cache import digest
from ulpcheck.support.errors import UsageError
from ulpcheck.targets.base import Target
from ulpcheck.targets.cuda.base import DeviceTarget


@dataclass(frozen=True)
class Plan:
    target: Target
    options: Options
    rules: Rules
    inputs: InputSet
    cases: dict[tuple[int, ...], SpecialCase]  # By their arguments' patterns.
    definition: str = ""  # A specification's own definition of error.
    scratch: Path | None = None  # A folder that this run's local workers share.

    @property
    def identity(self) -> str:
        """Equal for plans whose tallies may be merged. No path is part of it, so shards may run anywhere.

        Stored checkpoints hold it, so it must stay the same from release to release.
        """
        target, options, rules, inputs = self.target, self.options, self.rules, self.inputs
        definition = (
            rules.definition if isinstance(rules.definition, str) else [rules.definition.name, rules.definition.source]
        )
        clauses = [[each.domain, *map(astuple, each.bounds)] for each in rules.limit.clauses] if rules.limit else None
        formats = [each.name for each in rules.arguments + rules.results]
        parts = [
            target.fingerprint or target.name, definition, formats, rules.rounding, rules.overflow, clauses,
            rules.flush, rules.quiet_nan, rules.domain, inputs.identity, inputs.size, inputs.task_count,
            options.include, options.seed, options.emulate, options.device, options.require, options.max_misrounded,
            options.search, options.rounds,
        ]  # fmt: skip
        return digest(json.dumps(parts))[:32]

    def tasks(self) -> list[int]:
        """This shard's tasks. Golden-ratio steps mix cheap and dear ones, for even shards and a fair forecast."""
        count, (shard, shards) = self.inputs.task_count, self.options.shard or (1, 1)
        step = next(step for step in range(round(count * 0.618), 2 * count + 1) if math.gcd(step, count) == 1)
        return [position * step % count for position in range(shard - 1, count, shards)]


def _overflow(options: Options, target: Target) -> Overflow:
    result = target.results[0]
    if not isinstance(result, FloatFormat):
        return "inf"
    if options.overflow == "inf" and not result.has_infinity:
        raise UsageError(f"{result.name} has no infinity; --overflow must be saturate or nan")
    return options.overflow or target.claim.overflow or result.default_overflow


def make_rules(target: Target, options: Options) -> tuple[Rules, str]:
    """The rules, and the specification's own definition of error if it has one."""
    definition = Reference.read(options.reference) if options.reference else options.function or target.function
    if definition is None:
        raise UsageError(
            f"cannot tell what {target.name} should compute; give --function or --reference (in Python, function=)"
        )
    if isinstance(definition, str):
        spec = options.spec or target.claim.spec
        definition = name_in_mode(spec_function(spec, definition) if spec else definition, options.rounding)
    name = definition if isinstance(definition, str) else definition.name
    terms = choose_terms(options, target.claim, name, target.arguments, target.results[0], target.variant)
    rules = Rules(
        definition, target.arguments, target.results, options.rounding, _overflow(options, target), terms.limit,
        terms.flush, target.claim.quiet_nan, terms.domain, terms.requires_specials, terms.requires_unspecified,
    )  # fmt: skip
    function = rules.function
    if function.arity != len(target.arguments):
        raise UsageError(f"{name} takes {function.arity} argument(s), but {target.name} takes {len(target.arguments)}")
    real = isinstance(function, Function)
    if len(target.results) != (1 if isinstance(function, Function) else function.result_count) or (
        real and len(rules.float_formats) != len(target.arguments) + 1
    ):
        raise UsageError(f"{target.name} is {target.signature}, which does not fit {name}")
    unknowable = {"non-monotonic"} if function.arity > 1 else set()
    unknowable |= {"non-monotonic", "out-of-range"} if options.reference else set()
    for kind in unknowable.intersection(options.require):
        raise UsageError(f"--require {kind} cannot be checked: nothing is known of that for {name}")
    return rules, terms.definition


def _pattern(argument: float | Pattern, format: Format) -> int | None:
    if isinstance(argument, Pattern):
        return argument.bits
    if not isinstance(format, FloatFormat):
        return int(argument) if math.isfinite(argument) and argument >= 0 else None
    bits = format.encode(argument)
    return bits if repr(format.decode(bits)) == repr(float(argument)) else None


def special_cases_of(target: Target, rules: Rules) -> dict[tuple[int, ...], SpecialCase]:
    """The claim's cases and the function's, by their arguments' patterns."""
    claimed = target.claim.cases and target.function and name_in_mode(target.function, rules.rounding)
    own = target.claim.cases if rules.definition == claimed else ()
    cases: dict[tuple[int, ...], SpecialCase] = {}
    for case in (*own, *rules.function.special_cases()):
        patterns = [bits for bits in map(_pattern, case.arguments, rules.arguments) if bits is not None]
        if len(patterns) == len(rules.arguments):
            cases.setdefault(tuple(patterns), case)
    return cases


def overlaps(extents: Sequence[Extent], inputs: InputSet) -> bool:
    """Whether these ranges of the leading arguments meet those that the inputs are drawn from."""
    return all(
        any(first <= end and start <= last for first, last in one.runs for start, end in other.runs)
        for one, other in zip(extents, inputs.extents, strict=False)
    )


def _require_binding_limits(options: Options, rules: Rules, inputs: InputSet) -> None:
    """Limits on ranges that the run never enters would pass it unchecked."""

    def binds(limit: RangedLimit) -> bool:
        own = list(map(extent_of, rules.arguments, limit.range))  # Refuses a range that holds no value.
        if inputs.kind == "file":
            masks = [extent.holds(column) for extent, column in zip(own, inputs.probes(inputs.size), strict=False)]
            return bool(np.all(masks, axis=0).any())
        return overlaps(own, inputs)

    binding = list(map(binds, options.limits))
    if rules.limit and len(rules.limit.clauses) == len(binding) and not any(binding):
        raise UsageError(f"no input of this run is in the range of its limit, {rules.limit.description}")


def make_plan(target: Target, options: Options) -> Plan:
    rules, definition = make_rules(target, options)
    cases = special_cases_of(target, rules)
    inputs = choose_inputs(options, rules, columns_of(list(cases), rules.arguments))
    if isinstance(target, DeviceTarget) and isinstance(inputs, Exhaustive):
        inputs = inputs.for_gpu()
    _require_binding_limits(options, rules, inputs)
    if options.shard and options.shard[1] > inputs.task_count:
        raise UsageError(f"this run is too small for {options.shard[1]} shards; use at most {inputs.task_count}")
    return Plan(target, options, rules, inputs, cases, definition)
