"""The plan: everything that decides what a run finds. Making one validates the options and loads no target."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.checks.choose_inputs import choose_inputs
from ulpcheck.checks.choose_limit import choose_terms, normwise_limit
from ulpcheck.checks.options import Options
from ulpcheck.checks.ranged_limits import require_a_binding_limit
from ulpcheck.checks.signals import require_observable
from ulpcheck.functions import FUNCTIONS, name_in_mode, on_complex
from ulpcheck.functions.function import Function
from ulpcheck.functions.output import ExactOutput, RealOutput
from ulpcheck.functions.reference import Reference
from ulpcheck.functions.special import SpecialCase
from ulpcheck.functions.variation import Definition, base_of, function_defined_by, parameters_in, varied
from ulpcheck.inputs.base import InputSet
from ulpcheck.judge.rules import Rules
from ulpcheck.limits.model import Bound
from ulpcheck.limits.specs import spec_function, spec_terms
from ulpcheck.numbers.arrays import Columns, columns_of
from ulpcheck.numbers.formats import FloatFormat, Format, Overflow, departures, with_conventions
from ulpcheck.numbers.numerals import Pattern
from ulpcheck.numbers.signature import Patterns, Signature
from ulpcheck.support.cache import digest
from ulpcheck.support.errors import UsageError
from ulpcheck.targets.base import Target


@dataclass(frozen=True)
class Plan:
    target: Target
    options: Options
    rules: tuple[Rules, ...]  # For each output.
    inputs: InputSet
    special_inputs: Columns
    definition: str = ""  # A specification's own definition of error.
    scratch: Path | None = None  # A folder that this run's local workers share.
    norm: Rules | None = None  # For a complex result: the real part's rules, but with the normwise limit.

    @property
    def identity(self) -> str:
        """Equal for plans whose tallies may be merged. No path is part of it, so shards may run anywhere.

        Stored checkpoints hold it, so it must stay the same from release to release.
        """
        target, options, rules, inputs = self.target, self.options, self.rules[0], self.inputs
        base = base_of(rules.definition)
        definition = base if isinstance(base, str) else [base.name, base.source]
        formats = [each.name for each in target.signature.formats]
        # Any tally says whether it is proved, so that may be required of work that was begun without.
        required = [kind for kind in options.require if kind != "proved"]
        parts: list[Any] = [
            target.fingerprint or target.name, definition, formats, rules.rounding, rules.overflow, _clauses(rules),
            rules.flush, rules.quiet_nan, rules.domain, inputs.identity, inputs.size, inputs.task_count,
            options.include, options.seed, options.emulate, options.device, required, options.max_misrounded,
            options.search, options.rounds,
        ]  # fmt: skip
        # Each further output counts only where its terms are not the first one's, as they are for frexp.
        parts += [
            [_clauses(each), each.domain]
            for each in self.rules
            if (each.limit, each.domain) != (rules.limit, rules.domain)
        ]
        later = {name: getattr(options, name) for name in ("measure", "max_bias", "max_rms", "gradient", "derivative")}
        later["param"] = sorted({*parameters_in(rules.definition), *options.param}) or None
        parts += [[name, value] for name, value in later.items() if value is not None]
        parts += [["norm", _clauses(self.norm)]] if self.norm else []
        parts += [["convention", *chosen]] if (chosen := departures(options.convention)) else []
        return digest(json.dumps(parts))[:32]

    def covers(self, arguments: Columns) -> NDArray[np.bool_]:
        """Which of these special inputs are tried beside the run's own."""
        return self.inputs.admits(arguments) & self.target.can_run(arguments)

    @property
    def measure(self) -> str:
        return measure_of(self.options, self.rules)

    @property
    def tallied_measure(self) -> str:
        """The normwise error has a tally of its own, in which it stands for the error in ULPs."""
        return "ulp" if self.measure == "norm" else self.measure

    @property
    def tallies(self) -> int:
        """One for each output, and after those one for the normwise error."""
        return len(self.rules) + bool(self.norm)


def measure_of(options: Options, rules: Sequence[Rules]) -> str:
    """The one asked for, or else the only one that the limit bounds, or else ULPs."""
    bounded = {measure for each in rules if each.limit for measure in each.limit.measures}
    return options.measure or (bounded.pop() if len(bounded) == 1 else "ulp")


def _clauses(rules: Rules) -> list[list[Any]] | None:
    def listed(bound: Bound) -> list[Any]:
        return [bound.measure, bound.size, bound.strict, *[bound.share] * bool(bound.share)]

    return [[each.domain, *map(listed, each.bounds)] for each in rules.limit.clauses] if rules.limit else None


def _overflow(options: Options, target: Target, result: Format) -> Overflow:
    if not isinstance(result, FloatFormat):
        return "saturate" if options.overflow == "saturate" else "inf"
    possible = ["saturate", *["nan"] * result.has_nan, *["inf"] * result.has_infinity]
    if options.overflow not in (None, *possible):
        missing = "infinity" if options.overflow == "inf" else "NaN"
        raise UsageError(f"{result.name} has no {missing}; --overflow must be {' or '.join(possible)}")
    return options.overflow or target.claim.overflow or result.default_overflow


def _definition(target: Target, options: Options) -> Definition:
    parameters, gradient = (*target.parameters, *options.param), options.gradient or options.derivative
    if options.reference:
        return varied(Reference.read(options.reference), parameters, gradient)
    if not (name := options.function or target.function):
        raise UsageError(
            f"cannot tell what {target.name} should compute; give --function or --reference (in Python, function=)"
        )
    spec, name = options.spec or target.claim.spec, on_complex(name) if target.signature.complex_arguments else name
    name = name_in_mode(spec_function(spec, name) if spec else name, options.rounding)
    # Only a specification that covers any function at all, as correctly-rounded does, covers a derivative.
    if options.spec and gradient and not spec_terms(options.spec, "", target.results[0]).limit:
        raise UsageError(f"{spec} sets no limit on a derivative; give one with --max-ulp or --rtol")
    return varied(name, parameters, gradient, () if options.function else target.implied, target.arguments[0])


def _require_fit(target: Target, function: Function, options: Options) -> None:
    name, signature = function.name, target.signature
    if function.arity != signature.arity:
        raise UsageError(f"{name} takes {function.arity} argument(s), but {target.name} takes {signature.arity}")
    if not function.fits(signature):
        raise UsageError(f"{target.name} is {signature}, which does not fit {name}")
    for output, result in zip(function.outputs, signature.results, strict=True):
        if isinstance(output, ExactOutput) and (why := output.misfit(Signature(signature.arguments, (result,)))):
            raise UsageError(f"{name} cannot be checked as {signature}: {why}")
    unknowable = {"non-monotonic"} if function.arity > 1 else set()
    if isinstance(first := function.outputs[0], RealOutput) and not first.in_catalogue:
        unknowable |= {"non-monotonic"} if not first.stretches else set()
        unknowable |= {"out-of-range"} if first.bounds == (-math.inf, math.inf) else set()
        result = signature.results[0]
        if first.nan_is_open and (_overflow(options, target, result) == "nan" or not result.signed):
            raise UsageError(f"a derivative cannot be checked in {result.name}, where NaN may be due for a number")
    for kind in unknowable.intersection(options.require):
        raise UsageError(f"--require {kind} cannot be checked: nothing is known of that for {name}")
    for kind in {"lane-dependent", "fp-state"}.intersection(options.require if target.only_inputs else ()):
        raise UsageError(f"--require {kind} cannot be checked: recorded results do not show it")


def make_rules(target: Target, options: Options) -> tuple[tuple[Rules, ...], str]:
    """The rules for each output, and the specification's own definition of error if it has one."""
    rules, _, definition = rules_with_norm(target, options)
    return rules, definition


def rules_with_norm(target: Target, options: Options) -> tuple[tuple[Rules, ...], Rules | None, str]:
    """The same, with `Plan.norm` between them."""
    rules, definition = _rules_of_outputs(target, options)
    is_complex = (
        target.signature.complex_results and [isinstance(each.output, RealOutput) for each in rules] == [True] * 2
    )
    if options.measure == "norm" and not is_complex:
        raise UsageError(f"--measure norm is for a complex result, and {target.name} is {target.signature}")
    limit = normwise_limit(options, rules[0].limit)
    if not is_complex:
        return rules, None, definition
    return (
        tuple(replace(each, limit=None) if limit else each for each in rules),
        replace(rules[0], limit=limit),
        definition,
    )


def _rules_of_outputs(target: Target, options: Options) -> tuple[tuple[Rules, ...], str]:
    definition = _definition(target, options)
    function, rules, measures = function_defined_by(definition), [], []
    _require_fit(target, function, options)
    for place, (output, format) in enumerate(zip(function.outputs, target.results, strict=True)):
        # An output that is a function in its own right, as each of sincos is, has that function's limits.
        is_function = output.name in FUNCTIONS and not options.reference
        name, terms_format = (output.name, format) if is_function else (function.name, target.results[0])
        terms = choose_terms(options, target.claim, name, target.arguments, terms_format, target.variant)
        result = with_conventions(format, options.convention) if isinstance(output, RealOutput) else format
        rules.append(Rules(
            definition, target.arguments, result, options.rounding, _overflow(options, target, format), terms.limit,
            terms.flush, target.claim.quiet_nan, terms.domain, terms.requires_specials, terms.requires_unspecified,
            place,
        ))  # fmt: skip
        if isinstance(output, RealOutput) and rules[-1].folds_sign:
            for kind in {"non-monotonic", "out-of-range"}.intersection(options.require):
                raise UsageError(f"--require {kind} cannot be checked under --convention negative=magnitude")
        measures.append(terms.definition)
    return tuple(rules), " ".join(filter(None, dict.fromkeys(measures)))


def _pattern(argument: float | Pattern, format: Format) -> int | None:
    """None if the format does not hold the value."""
    if isinstance(argument, Pattern):
        return argument.bits
    if isinstance(format, FloatFormat):
        bits = format.encode(argument) | (
            format.sign_bit if argument != argument and math.copysign(1, argument) < 0 else 0
        )
        same_sign = not format.signed or bool(bits & format.sign_bit) == (math.copysign(1, argument) < 0)  # For a NaN.
        is_held = repr(format.decode(bits)) == repr(float(argument)) and same_sign and not bits >> format.width
        return bits if is_held else None
    bits = format.encode(int(argument) if math.isfinite(argument) else 0)
    return bits if format.decode(bits) == argument else None


def special_cases_of(target: Target, rules: Rules) -> dict[Patterns, SpecialCase]:
    """The claim's cases and the function's, for one output, by their arguments' patterns."""
    claimed = target.claim.cases and target.function and name_in_mode(target.function, rules.rounding)
    own = target.claim.cases if rules.definition == claimed else ()
    # The value that a claim expects is that of the first result.
    own = tuple(replace(case, expected=None) for case in own) if rules.place else own
    cases: dict[Patterns, SpecialCase] = {}
    for case in (*own, *rules.output.special_cases(rules.function.name)):
        patterns = [bits for bits in map(_pattern, case.arguments, rules.arguments) if bits is not None]
        if len(patterns) == len(rules.arguments):
            cases.setdefault(tuple(patterns), case)
    return cases


def special_inputs(target: Target, rules: Sequence[Rules]) -> Columns:
    inputs = dict.fromkeys(patterns for each in rules for patterns in special_cases_of(target, each))
    return columns_of(list(inputs), target.arguments)


def make_plan(target: Target, options: Options) -> Plan:
    if options.csv == "-":
        raise UsageError("--csv cannot write to standard output; name a file")
    rules, norm, definition = rules_with_norm(target, options)
    require_observable(target, options, rules)
    special = special_inputs(target, rules)
    inputs = choose_inputs(options, rules, special, on_gpu=target.gpu is not None, targets=[target])
    require_a_binding_limit(options.limits, norm if norm and norm.limit else rules[0], inputs)
    return Plan(
        target.held_to(rules[0].definition, inputs.extents), options, rules, inputs, special, definition, norm=norm
    )
