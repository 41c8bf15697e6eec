"""`ulpcheck run`"""

import sys
from pathlib import Path
from typing import Any

import click

from ulpcheck.checks.options import OPTION_FIELDS
from ulpcheck.cli.destinations import check_destinations, files_read
from ulpcheck.cli.flags import options_from, with_options, with_reports
from ulpcheck.cli.outputs import aside, deliver
from ulpcheck.cli.progress import progress_bar
from ulpcheck.support.errors import Interrupted, UsageError
from ulpcheck.support.reaping import reaping_at_end


@click.command("run", short_help="Measure one target.")
@click.argument("target")
@with_options(OPTION_FIELDS)
@click.option("--json", "json_path", metavar="FILE", help="Write the result there; - is standard output.")
@with_reports
def command(target: str, json_path: str | None, reports: tuple[str, ...], **values: Any) -> None:
    """Measure TARGET against mpmath.

    \b
    TARGET is one of:
      tanf                             a built-in routine
      libm:tanf, ./libmine.so:f        a symbol in a library (.so, .a, .o)
      mine.c:my_tanf                   a function in a file (.c, .cpp, .rs,
                                       .cu, .cl, .wgsl, .wasm, .js, .py)
      numpy:exp, math:exp              a Python function
      cuda:tanf, opencl:sin, wgsl:exp  a GPU's own function
      js:Math.exp                      JavaScript's own
      exec:COMMAND                     a program that speaks the protocol
      results.npz, results.csv         results recorded elsewhere

    With no input option, runs every input of a format of at most 16 bits, and otherwise a seeded sample.
    """
    options = options_from(values)
    read = files_read(target, options.reference, options.inputs)
    check_destinations(json_path, reports, read, [("the checkpoint", options.checkpoint), ("the CSV", options.csv)])

    from ulpcheck.api import run
    from ulpcheck.records.result import CSV_FAILED
    from ulpcheck.records.verdict import exit_code

    click.get_current_context().with_resource(reaping_at_end())
    try:
        with progress_bar(Path(target).name) as progress:
            result, interrupted = run(target, options, progress), False
    except Interrupted as interruption:
        if interruption.result is None:
            raise
        result, interrupted = interruption.result, True
    if resumed := result.timing.get("resumed_inputs"):
        with aside():
            click.echo(f"ulpcheck: {resumed:,.0f} inputs were taken from the checkpoint", err=True)
    deliver(result, json_path, reports)
    for note in result.notes:
        if note.startswith(CSV_FAILED):
            raise UsageError(note)
    sys.exit(130 if interrupted else exit_code(result))
