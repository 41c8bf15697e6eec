"""Runs and judges one input."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from ulpcheck.checks.choose_inputs import parse_case
from ulpcheck.checks.evaluate import call_once, lone_executor
from ulpcheck.checks.options import Options
from ulpcheck.checks.placement import with_target
from ulpcheck.checks.plan import make_rules, special_cases_of
from ulpcheck.checks.special_cases import value_holds
from ulpcheck.judge import outcome
from ulpcheck.judge.cases import case_of, spell_exact
from ulpcheck.judge.judgement import judge
from ulpcheck.numbers.arrays import columns_of
from ulpcheck.numbers.formats import FloatFormat
from ulpcheck.records.result import Case
from ulpcheck.support.errors import UsageError
from ulpcheck.targets.base import Target

_CLASSES = {
    outcome.FLUSHED: "flushed",
    outcome.WRONG_CLASS: "wrong class",
    outcome.ZERO_SIGN: "wrong zero sign",
    outcome.MISROUNDED: "misrounded",
}


@dataclass
class Replay:
    """The call to make, where the input alone does not show the fault."""

    inputs: Sequence[str]
    lane: int
    offset: int
    stride: int


@dataclass
class Explanation:
    target: str
    function: str
    format: str
    result_format: str
    case: Case
    outcome: str  # The input's class.
    below: str | None  # The representable neighbours of the exact value.
    above: str | None
    limit: str | None
    special_case: str | None
    fails: bool


def explain(target: Target, options: Options, spellings: Sequence[str], replay: Replay | None = None) -> Explanation:
    return with_target(target, options, lambda found, _: _explain(found, options, spellings, replay))


def _explain(target: Target, options: Options, spellings: Sequence[str], replay: Replay | None) -> Explanation:
    rules, _ = make_rules(target, options)
    arguments = parse_case(spellings, rules.arguments)
    replay = replay or Replay([",".join(spellings)], 0, 0, 1)
    batch = [parse_case(each.split(","), rules.arguments) for each in replay.inputs]
    if replay.lane >= len(batch) or batch[replay.lane] != arguments:
        raise UsageError(f"lane {replay.lane} of the batch does not hold the input {' '.join(spellings)}")
    with lone_executor(target, options) as executor:
        columns = executor.call(call_once, (columns_of(batch, rules.arguments), replay.offset, replay.stride))
    results = tuple(int(column[replay.lane]) for column in columns)
    judgement = judge(rules, arguments, results)
    case, exact, format = case_of(rules, arguments, results, judgement), judgement.exact, rules.results[0]
    below = above = None
    if isinstance(exact, Fraction) and isinstance(format, FloatFormat):
        case.exact = spell_exact(exact, 30)
        below, above = format.hex(format.encode(exact, "down")), format.hex(format.encode(exact, "up"))
    special = special_cases_of(target, rules).get(arguments)
    fails = bool(judgement.flags & (outcome.OVER_LIMIT | outcome.FATAL))
    if special and rules.requires_specials and not judgement.flags & outcome.OUTSIDE:
        fails |= not value_holds(rules, special, results[0], judgement)[1]
    return Explanation(
        target=target.name,
        function=rules.function.name,
        format=rules.arguments[0].name,
        result_format=format.name,
        case=case,
        outcome=next((name for flag, name in _CLASSES.items() if judgement.flags & flag), "correct"),
        below=below,
        above=above,
        limit=rules.limit.description if rules.limit else None,
        special_case=special.name if special else None,
        fails=fails,
    )
