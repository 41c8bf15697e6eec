"""`ulpcheck survey`"""

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from ulpcheck.checks.options import EXECUTION_OPTIONS, OPTION_FIELDS, option_name
from ulpcheck.cli.destinations import Use, check_destinations, files_read
from ulpcheck.cli.flags import options_from, spelled, with_options, with_reports
from ulpcheck.cli.gate import EXIT_CODES, run_showing
from ulpcheck.cli.outputs import Outputs
from ulpcheck.support.errors import UsageError

# Given twice, these would seem to choose more. Each has the way to do that.
_CHOOSING = {"function": "give --only NAME for each", "format": "list them, as in --format f32,f64"}


@click.command("survey", short_help="Find a library's math functions, and check each.")
@click.argument("library")
@click.option("--only", metavar="PATTERN", multiple=True, help="Check the names that match. Repeatable.")
@click.option("--list", "lists", is_flag=True, help="Say what would be checked and skipped, and run nothing.")
@click.option(
    "--write-config", "config_path", metavar="FILE", help="Write a gate's config, and its baseline beside it."
)
@with_options(OPTION_FIELDS, per_side=_CHOOSING)
@click.option("--json", "json_path", metavar="FILE", help="Write every result there; - is standard output.")
@with_reports
def command(
    library: str,
    only: tuple[str, ...],
    lists: bool,
    config_path: str | None,
    json_path: str | None,
    reports: tuple[str, ...],
    **values: Any,
) -> None:
    """Find the math functions of LIBRARY, and check each.

    LIBRARY is what stands before the colon of a target: libm, ./libmine.so, libmine.a, mine.c, mine.rs, mine.wasm,
    torch.special, cuda, opencl, wgsl or js. Every math-like name that is not checked is listed, with the reason.

    The options are those of `run`, and apply to each function. --function and --format choose among the functions,
    and --shard takes a share of them.
    """
    from ulpcheck.gate import write_config
    from ulpcheck.gate.checkpoint import progress_file
    from ulpcheck.gate.survey import Survey
    from ulpcheck.reports import table
    from ulpcheck.reports.terminal.survey import print_listing, print_survey
    from ulpcheck.support.files import require_writable, write_atomically

    for name, advice in _CHOOSING.items():
        if len(values[name]) > 1:
            raise UsageError(f"a survey takes --{name} once; {advice}")
        values[name] = next(iter(values[name]), None)
    options, config = options_from(values), None if config_path is None else Path(config_path)
    if lists and (config or options.csv):
        raise UsageError(f"--list runs nothing, so --{'write-config' if config else 'csv'} would have no figures")
    if options.csv == "-":
        raise UsageError("--csv cannot write to standard output; name a file")
    read = list(files_read(f"{library}:", options.reference, options.inputs))
    written: list[Use] = [("the checkpoint", options.checkpoint), ("the CSV", options.csv)]
    written += [("the config", config), ("the baseline", write_config.baseline_of(config))] if config else []
    check_destinations(json_path, reports, read, written)
    if config:
        write_config.require_new(config)
    if options.csv:
        require_writable(options.csv)
    survey = Survey(library, options, only, runs=not lists)
    if options.checkpoint:
        parts = [("the checkpoint", progress_file(Path(options.checkpoint), at)) for at in range(len(survey.jobs))]
        check_destinations(json_path, reports, read, [*written, *parts])
    asked = {name: value for name, value in values.items() if option_name(name) not in EXECUTION_OPTIONS - {"shard"}}
    with Outputs(json_path) as outputs:
        has_files = bool(json_path or reports or config or options.csv)
        suite = survey.listing() if lists else run_showing(survey, outputs, has_files)
        words = ["ulpcheck", "survey", library, *(f"--only={pattern}" for pattern in only), *spelled(asked)]
        suite.command = shlex.join(words + ["--list"] * lists)
        if config and survey.interrupted:
            suite.notes.append(f"{config} was not written.")
        elif config:
            with outputs.attempt():
                suite.notes.append(write_config.write_config(survey, suite, config))
        outputs.show(lambda file: (print_listing if lists else print_survey)(suite, file))
        outputs.write_json(suite.to_json)
        outputs.write_reports(suite, reports)
        if options.csv:
            with outputs.attempt():
                write_atomically(options.csv, table.render(suite))
    survey.discard_checkpoint(suite)
    sys.exit(0 if lists and survey.jobs else 130 if survey.interrupted else EXIT_CODES[suite.verdict])
