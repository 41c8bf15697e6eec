"""Turns a run's options into its set of inputs. Each kind of set is imported only for a run that has it."""

import math
from collections.abc import Callable, Sequence
from itertools import zip_longest

from ulpcheck.checks.options import Options
from ulpcheck.inputs.base import InputSet
from ulpcheck.inputs.batch import BATCH_SIZE
from ulpcheck.inputs.exhaustive import Exhaustive
from ulpcheck.inputs.extent import Extent, extent_of, within
from ulpcheck.inputs.given import Given, distinct
from ulpcheck.inputs.regions import Regions
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.arrays import Columns, columns_of, joined
from ulpcheck.numbers.signature import Signature, spell_formats
from ulpcheck.support.cache import digest
from ulpcheck.support.errors import UsageError
from ulpcheck.targets.base import Target

DEFAULT_SAMPLES = 1 << 22
_SEED_SAMPLES = (1 << 17, 1 << 18)  # Of a search, for one argument and for several.
MAX_EXHAUSTIVE = 1 << 44  # About a day on a large machine.


def _extents(options: Options, rules: Rules, is_recorded: bool = False) -> list[Extent]:
    """A function's usual ranges do not bind the inputs that a user lists."""
    is_listed = is_recorded or (options.inputs and not (options.search or options.rounds))
    formats, usual = rules.arguments, () if is_listed else rules.function.usual_ranges
    if len(options.range) > len(formats):
        raise UsageError(
            f"--range was given {len(options.range)} times, but the function takes {len(formats)} argument(s)"
        )
    sides = zip_longest(formats, options.range, usual)
    return [extent_of(format, given or own).without(options.skip) for format, given, own in sides]


def hard_cases(rules: Sequence[Rules]) -> Columns:
    """Those of every output."""
    formats, parts = rules[0].arguments, list[Columns]()
    if len(formats) == 1:
        from ulpcheck.inputs.hard.one_argument import hard_inputs

        parts = [(hard_inputs(each.output, formats[0], each.result_format),) for each in rules]
    else:
        from ulpcheck.inputs.hard.several_arguments import hard_tuples

        parts = [hard_tuples(each.input_kind, formats, each.scale) for each in rules]
    return parts[0] if len(parts) == 1 else distinct(joined(*parts), Regions(formats))


def _everything(rules: Sequence[Rules], extents: Sequence[Extent]) -> InputSet:
    if (size := math.prod(extent.size for extent in extents)) > MAX_EXHAUSTIVE:
        raise UsageError(f"--exhaustive would be {size:.3g} inputs; narrow the --range, or use --search")
    if len(extents) > 1:
        from ulpcheck.inputs.all_tuples import AllTuples

        return AllTuples(extents)
    # Each further output reads a batch again, so then the smaller ones that stay in the cache are faster.
    return Exhaustive(extents[0]) if len(rules) == 1 else Exhaustive(extents[0], batch_size=BATCH_SIZE)


def _sample(rules: Sequence[Rules], extents: Sequence[Extent], count: int, seed: int, *extra: Columns) -> InputSet:
    if count >= math.prod(extent.size for extent in extents):
        return _everything(rules, extents)
    hard = hard_cases(rules)
    if len(extents) == 1:
        from ulpcheck.inputs.sample import Sample

        sample: InputSet = Sample(extents[0], count, seed, joined(hard, *extra)[0])
    else:
        from ulpcheck.inputs.joint_sample import JointSample

        sample = JointSample(extents, rules[0].input_kind, rules[0].scale, count, seed, joined(hard, *extra))
    # With other hard inputs, as a later release may have, it is another set, and no baseline takes it for a change.
    sample.identity = digest(sample.identity, *(column.tobytes() for column in hard))[:16]
    return sample


def _narrowing(options: Options) -> list[str]:
    return [f"--range {low} {high}" for low, high in options.range] + [f"--skip {','.join(options.skip)}"] * bool(
        options.skip
    )


def _listed(
    options: Options, rules: Sequence[Rules], extents: Sequence[Extent], note: Callable[[str], None]
) -> Columns:
    formats = tuple(extent.format for extent in extents)
    if not options.inputs:
        return columns_of([], formats)
    from ulpcheck.checks.wanted_rows import wanted_rows
    from ulpcheck.inputs.files.read import read_inputs

    function = "" if options.reference else rules[0].function.name
    signature = Signature(formats, tuple(each.result_format for each in rules))
    listed = read_inputs(options.inputs, wanted_rows(options, function, signature), note)
    _note_outside(options, extents, listed, "listed", note)
    return listed


def _note_outside(
    options: Options, extents: Sequence[Extent], inputs: Columns, kind: str, note: Callable[[str], None]
) -> None:
    if outside := int((~within(extents, inputs)).sum()):
        cause = " with ".join(dict.fromkeys(each.split()[0] for each in _narrowing(options)))
        # A recording in float32 may hold values that tf32 does not.
        sides = zip(extents, inputs, strict=True)
        unfit = (each.format for each, bits in sides if each.format.padding and (bits >> each.format.width).any())
        cause = cause or next((f"The format {each.name}" for each in unfit), "The function's usual range")
        note(f"{cause} leaves out {outside:,} of the {len(inputs[0]):,} {kind} inputs.")


def _recorded(options: Options, rules: Sequence[Rules], target: Target, recorded: Columns) -> InputSet:
    """All that a recording holds. That is exhaustive only if it fills the range."""
    extents, notes = _extents(options, rules[0], is_recorded=True), list[str]()
    _note_outside(options, extents, recorded, "recorded", notes.append)
    inputs: InputSet = Given(extents, recorded, _included(options, extents), target.name)
    if inputs.size == math.prod(extent.size for extent in extents):
        inputs = _everything(rules, extents)
    else:
        notes.append(
            "Only the inputs that were recorded are checked. To fail if any is missing, say which are due, with "
            "--exhaustive, --samples or --inputs."
        )
    inputs.notes = notes
    return inputs


def _included(options: Options, extents: Sequence[Extent]) -> Columns:
    formats = [extent.format for extent in extents]
    included = columns_of(list(map(Signature(tuple(formats), ()).parse, options.include)), formats)
    if not (inside := within(extents, included)).all():
        index, usual = int(inside.argmin()), "the function's usual range; give a --range that holds it"
        bits = [int(column[index]) for column in included]
        values = ",".join(repr(format.decode(each)) for format, each in zip(formats, bits, strict=True))
        raise UsageError(
            f"--include {','.join(options.include[index])} would not be run: "
            f"as {spell_formats(formats)} it is {values}, which is outside {' '.join(_narrowing(options)) or usual}"
        )
    return included


def _require_a_use_for_distribution(options: Options) -> None:
    is_search, subject = bool(options.search or options.rounds), f"--distribution {options.distribution}"
    if options.distribution == "listed":
        if not options.inputs or is_search:
            raise UsageError(f"{subject} keeps the repeats in a file, so it needs --inputs and no search")
    elif options.distribution != "binades" and (options.exhaustive or (options.inputs and not is_search)):
        other = "--exhaustive" if options.exhaustive else "--inputs"
        raise UsageError(f"{subject} says how a sample is drawn, so it cannot be used with {other}")


def sample_size(options: Options, rules: Rules) -> int:
    return options.samples or rules.function.usual_samples or DEFAULT_SAMPLES


def _input_set(
    options: Options,
    rules: Sequence[Rules],
    extents: Sequence[Extent],
    listed: Columns,
    included: Columns,
    special: Columns,
) -> InputSet:
    def distributed(count: int) -> InputSet:
        from ulpcheck.inputs.distributed import Distributed

        return Distributed(extents, options.distribution, count, options.seed, included)

    if options.search or options.rounds:
        from ulpcheck.inputs.search_seeds import SearchInputs

        if options.shard:
            raise UsageError(
                "a search cannot be cut into shards, as each round needs all of the one before; "
                "use --jobs or --scheduler, or give each machine its own --seed"
            )
        if options.distribution == "binades":
            sample = _sample(rules, extents, _SEED_SAMPLES[len(extents) > 1], options.seed)
        else:
            sample = distributed(_SEED_SAMPLES[len(extents) > 1])
        return SearchInputs(rules, sample, options.seed, listed, joined(included, special))
    if options.inputs:
        return Given(extents, listed, included, options.inputs, repeats=options.distribution == "listed")
    count = sample_size(options, rules[0])
    if options.distribution != "binades":
        return distributed(count)
    if options.exhaustive:
        return _everything(rules, extents)
    return _sample(rules, extents, count, options.seed, special, included)


def _asked_for(options: Options, rules: Sequence[Rules], special: Columns) -> InputSet:
    extents, notes = _extents(options, rules[0]), list[str]()
    included = _included(options, extents)
    inputs = _input_set(options, rules, extents, _listed(options, rules, extents, notes.append), included, special)
    inputs.notes = notes
    return inputs


def choose_inputs(
    options: Options, rules: Sequence[Rules], special: Columns, on_gpu: bool = False, targets: Sequence[Target] = ()
) -> InputSet:
    """`special` holds the arguments of the special cases, which every sample and search includes."""
    _require_a_use_for_distribution(options)
    recordings = [(target, held) for target in targets if (held := target.only_inputs) is not None]
    if recordings and (options.search or options.rounds):
        raise UsageError(f"a search chooses its inputs as it goes, so it cannot be run on {recordings[0][0].name}")
    is_chosen = options.exhaustive or options.samples or options.inputs or options.seed
    if recordings and not is_chosen and options.distribution == "binades":
        # Of two, the larger, so that what the other lacks is an error.
        inputs = _recorded(options, rules, *max(recordings, key=lambda each: len(each[1][0])))
    else:
        inputs = _asked_for(options, rules, special)
    notes = inputs.notes
    inputs = inputs.for_gpu() if on_gpu and isinstance(inputs, Exhaustive) else inputs
    if options.shard and options.shard[1] > inputs.task_count:
        raise UsageError(f"this run is too small for {options.shard[1]} shards; use at most {inputs.task_count}")
    inputs.notes = notes
    return inputs
