"""`ulpcheck diff`"""

import json
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TextIO

import click

from ulpcheck.cli.destinations import check_destinations, files_read
from ulpcheck.cli.flags import TARGET_OPTIONS, options_from, with_options
from ulpcheck.cli.outputs import Outputs
from ulpcheck.cli.progress import progress_bar
from ulpcheck.support.errors import UsageError

if TYPE_CHECKING:
    from ulpcheck.checks.diff import Difference

_PER_SIDE = ("rounding", "emulate", "device", "compiler", "cflags", "abi", "platform", "width")
_INPUT_OPTIONS = ("exhaustive", "range", "samples", "seed", "inputs", "include", "jobs")
_INTERVALS_SHOWN = 8


def _for_side(values: dict[str, Any], side: int) -> dict[str, Any]:
    chosen = dict(values)
    for name in _PER_SIDE:
        if len(values[name]) > 2:
            raise UsageError(f"--{name} may be given once for both sides, or twice, once for each")
        chosen[name] = (values[name][-side] or None) if values[name] else None
    return chosen


def _share_between_devices(targets: tuple[str, str], sides: list[dict[str, Any]]) -> None:
    """With a GPU against an emulation, a model can only be meant for the one, and common flags for the other."""
    from ulpcheck.targets.registry import runs_on_gpu

    on_gpu = [runs_on_gpu(target, side["device"]) for target, side in zip(targets, sides, strict=True)]
    if on_gpu[0] != on_gpu[1]:
        gpu, cpu = sides if on_gpu[0] else sides[::-1]
        if gpu["emulate"] == cpu["emulate"]:
            gpu["emulate"] = None
        if gpu["cflags"] == cpu["cflags"] and (cpu["emulate"] or ":" not in targets[on_gpu[0]]):
            cpu["cflags"] = None


@click.command("diff", short_help="Show where two targets differ in bits.")
@click.argument("targets", metavar="TARGET TARGET", nargs=2)
@with_options(_INPUT_OPTIONS + TARGET_OPTIONS, _PER_SIDE)
@click.option("--json", "json_path", metavar="FILE", help="Write the comparison there; - is standard output.")
def command(targets: tuple[str, str], json_path: str | None, **values: Any) -> None:
    """Show where two targets differ in bits, and exit 1 if they do.

    An option that says how a target is built or run, such as --emulate, --device or --cflags, applies to both sides
    if given once, and to one side each if given twice. An empty value leaves it out for that side.
    """
    from ulpcheck.checks.diff import difference
    from ulpcheck.targets.registry import resolve

    sides = [_for_side(values, side) for side in (0, 1)]
    _share_between_devices(targets, sides)
    options = list(map(options_from, sides))
    check_destinations(json_path, (), [use for each in targets for use in files_read(each, None, options[0].inputs)])
    left, right = map(resolve, targets, options)
    with progress_bar("diff") as progress:
        found = difference(left, right, options[0], progress)
    found.left, found.right = (
        " ".join([target, *(f"--{name} {side[name]}" for name in _PER_SIDE if side[name])])
        for target, side in zip(targets, sides, strict=True)
    )
    with Outputs(json_path) as outputs:
        outputs.show(lambda file: _show(found, file))
        outputs.write_json(lambda: json.dumps(asdict(found), indent=1) + "\n")
    sys.exit(1 if found.differing else 0)


def _show(found: "Difference", file: TextIO) -> None:
    from ulpcheck.reports import numbers
    from ulpcheck.reports.terminal.styled_text import StyledText, badge

    out = StyledText(file)
    scope = f"{found.inputs:,} inputs, {'exhaustive' if found.exhaustive else 'not exhaustive'}"
    if found.differing:
        out.line(badge("fail", "DIFFERENT"), f" on {found.differing:,} of {scope}")
    else:
        out.line(badge("pass", "IDENTICAL"), f" on {scope}")
    out.paragraph(found.left, ("  left   ", "dim"))
    out.paragraph(found.right, ("  right  ", "dim"))
    for note in found.notes:
        out.paragraph(note, ("  note   ", "dim"))
    if found.differing:
        out.heading("By how much")
        out.table([(kind, f"{count:,}") for kind, count in found.by_kind.items()], "<>")
    if found.largest and found.max_steps:
        out.heading("Farthest apart", numbers.counted(found.max_steps, "step"))
        out.line(("  input  ", "dim"), numbers.both(found.largest.input, found.format))
        out.line(("  left   ", "dim"), numbers.both(found.largest.left, found.result_format))
        out.line(("  right  ", "dim"), numbers.both(found.largest.right, found.result_format))
    if found.intervals:
        out.heading("Where", "with both results at each interval's first input")
        pairs = list(zip(found.intervals, found.examples, strict=True))[:_INTERVALS_SHOWN]
        out.table(
            [
                (numbers.interval(*ends), numbers.decimals(ends[0], found.format), each.left, each.right)
                for ends, each in pairs
            ]
        )
        if len(found.intervals) > len(pairs):
            out.line((f"  and {len(found.intervals) - len(pairs)} more; --json lists them", "dim"))
    out.show()
