"""Turns a run's options into its set of inputs."""

import math
from collections.abc import Callable, Sequence

from ulpcheck.checks.options import Options
from ulpcheck.inputs.all_pairs import AllPairs
from ulpcheck.inputs.base import InputSet
from ulpcheck.inputs.exhaustive import Exhaustive
from ulpcheck.inputs.extent import Extent, extent_of, within
from ulpcheck.inputs.given import Given
from ulpcheck.inputs.hard.one_argument import hard_inputs
from ulpcheck.inputs.hard.pairs import hard_pairs
from ulpcheck.inputs.pair_sample import PairSample, pair_style
from ulpcheck.inputs.sample import Sample
from ulpcheck.inputs.search_seeds import SearchInputs
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.arrays import Columns, columns_of, joined
from ulpcheck.numbers.formats import Format
from ulpcheck.numbers.numerals import parse_bits
from ulpcheck.support.cache import digest
from ulpcheck.support.errors import UsageError

DEFAULT_SAMPLES = 1 << 22
_SEED_SAMPLES = (1 << 17, 1 << 18)  # Of a search, for one argument and for two.
MAX_EXHAUSTIVE = 1 << 44  # About a day on a large machine.


def parse_case(spellings: Sequence[str], formats: Sequence[Format]) -> tuple[int, ...]:
    if len(spellings) != len(formats):
        raise UsageError(
            f"the function takes {len(formats)} argument(s), but {','.join(spellings)!r} is {len(spellings)}"
        )
    return tuple(map(parse_bits, spellings, formats))


def _extents(options: Options, formats: Sequence[Format]) -> list[Extent]:
    if len(options.range) > len(formats):
        raise UsageError("--range was given twice, but the function has one argument")
    intervals = [*options.range, None, None]
    return [extent_of(format, interval) for format, interval in zip(formats, intervals, strict=False)]


def hard_cases(rules: Rules) -> Columns:
    if len(rules.arguments) == 2:
        return hard_pairs(pair_style(rules), rules.float_formats[0], rules.float_formats[-1])
    return (hard_inputs(rules.function, rules.arguments[0], rules.results[0]),)


def _everything(extents: Sequence[Extent]) -> InputSet:
    if (size := math.prod(extent.size for extent in extents)) > MAX_EXHAUSTIVE:
        raise UsageError(f"--exhaustive would be {size:.3g} inputs; narrow the --range, or use --search")
    return Exhaustive(extents[0]) if len(extents) == 1 else AllPairs(extents)


def _sample(rules: Rules, extents: Sequence[Extent], count: int, seed: int, *extra: Columns) -> InputSet:
    if count >= math.prod(extent.size for extent in extents):
        return _everything(extents)
    hard = hard_cases(rules)
    sample = (
        Sample(extents[0], count, seed, joined(hard, *extra)[0])
        if len(extents) == 1
        else PairSample(extents, pair_style(rules), rules.float_formats, count, seed, joined(hard, *extra))
    )
    # With other hard inputs, as a later release may have, it is another set, and no baseline takes it for a change.
    sample.identity = digest(sample.identity, *(column.tobytes() for column in hard))[:16]
    return sample


def _listed(path: str | None, extents: Sequence[Extent], note: Callable[[str], None]) -> Columns:
    formats = tuple(extent.format for extent in extents)
    if not path:
        return columns_of([], formats)
    from ulpcheck.inputs.files.read import read_inputs

    listed = read_inputs(path, formats, note)
    if outside := int((~within(extents, listed)).sum()):
        note(f"--range leaves out {outside:,} of the {len(listed[0]):,} listed inputs.")
    return listed


def _included(options: Options, extents: Sequence[Extent]) -> Columns:
    formats = [extent.format for extent in extents]
    included = columns_of([parse_case(case, formats) for case in options.include], formats)
    if not (inside := within(extents, included)).all():
        index = int(inside.argmin())
        ranges = " ".join(f"--range {low} {high}" for low, high in options.range)
        bits = [int(column[index]) for column in included]
        values = ",".join(repr(format.decode(each)) for format, each in zip(formats, bits, strict=True))
        raise UsageError(
            f"--include {','.join(options.include[index])} would not be run: "
            f"as {formats[0].name} it is {values}, which is outside {ranges}"
        )
    return included


def _input_set(
    options: Options, rules: Rules, extents: Sequence[Extent], listed: Columns, included: Columns, special: Columns
) -> InputSet:
    if options.search or options.rounds:
        if options.shard:
            raise UsageError(
                "a search cannot be cut into shards, as each round needs all of the one before; "
                "use --jobs or --scheduler, or give each machine its own --seed"
            )
        sample = _sample(rules, extents, _SEED_SAMPLES[len(extents) - 1], options.seed)
        return SearchInputs(rules, sample, options.seed, listed, joined(included, special))
    if options.inputs:
        return Given(extents, listed, included, options.inputs)
    if options.exhaustive:
        return _everything(extents)
    return _sample(rules, extents, options.samples or DEFAULT_SAMPLES, options.seed, special, included)


def choose_inputs(options: Options, rules: Rules, special: Columns) -> InputSet:
    """`special` holds the arguments of the special cases, which every sample and search includes."""
    extents = _extents(options, rules.arguments)
    notes: list[str] = []
    included = _included(options, extents)
    inputs = _input_set(options, rules, extents, _listed(options.inputs, extents, notes.append), included, special)
    inputs.notes = notes
    return inputs
