"""Joins the shards of one sweep. It needs neither the target nor the reference."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial

from ulpcheck.checks import shards
from ulpcheck.functions import FUNCTIONS
from ulpcheck.numbers.signature import parse_formats
from ulpcheck.records.result import OutputFigures, Result
from ulpcheck.tally.figures import fill_in
from ulpcheck.tally.tally import RunTally


def _outputs(result: Result) -> list[OutputFigures]:
    """The first release listed none, even for frexp."""
    function = None if "reference" in result.options else FUNCTIONS.get(result.function)
    if result.outputs or function is None or len(function.outputs) == 1:
        return result.outputs
    formats = function.signature(parse_formats(result.format)).results
    return [
        OutputFigures(name=output.name, result_format=format.name, limit=result.limit)
        for output, format in zip(function.outputs, formats, strict=True)
    ]


def _requires_proof(result: Result) -> bool:
    return "proved" in result.options.get("require", [])


def merge_results(named: Sequence[tuple[str, Result]], require_proof: bool = False) -> Result:
    """Each shard comes with its name, for messages. A proof that any shard requires is required of the whole."""
    contents = [(name, shards.content_of(name, each.partial, each.coverage.interrupted)) for name, each in named]
    shards.require_complete(contents)
    results = [result for _, result in named]
    model = max(range(len(results)), key=lambda index: len(results[index].outputs))
    whole, content = deepcopy(results[model]), contents[model][1]
    whole.outputs, whole.partial, whole.coverage.shard = _outputs(whole), None, None
    if (require_proof or any(map(_requires_proof, results))) and not _requires_proof(whole):
        whole.options["require"] = [*whole.options.get("require", []), "proved"]
        whole.command += " --require proved"
    read_part = partial(RunTally.from_dict, outputs=max(len(whole.outputs), 1))
    total = shards.merged(contents, read_part).with_mixed(read_part(content["mixed"]))
    whole.timing = {key: sum(result.timing.get(key, 0) for result in results) for key in whole.timing}
    whole.timing["shards"] = len(results)
    whole.notes += total.code.reuse_notes("shards", "reference" in whole.options)
    fill_in(whole, total, parse_formats(whole.format, content["arity"]))
    return whole
