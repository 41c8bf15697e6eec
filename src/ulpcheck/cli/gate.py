"""`ulpcheck gate`"""

import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from ulpcheck.cli.destinations import Use, check_destinations, files_read
from ulpcheck.cli.flags import with_reports
from ulpcheck.cli.outputs import Outputs

if TYPE_CHECKING:
    from ulpcheck.gate.config import Config
    from ulpcheck.gate.plan import GateRequest
    from ulpcheck.gate.runner import SuiteRun
    from ulpcheck.records.suite import Suite

EXIT_CODES = {"pass": 0, "fail": 1, "incomplete": 3}


@click.command("gate")
@click.argument("config_path", metavar="CONFIG.toml")
@click.option("--profile", metavar="NAME", help="Apply the config's [profile.NAME].")
@click.option("--only", metavar="PATTERN", multiple=True, help="Run the checks whose name matches. Repeatable.")
@click.option("--update-baseline", "update", is_flag=True, help="Record the checks that pass in the baseline.")
@click.option("--json", "json_path", metavar="FILE", help="Write every result there; - is standard output.")
@with_reports
@click.option("--jobs", "-j", metavar="N", help="How many cores to use. Default: all.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster.")
@click.option("--checkpoint", metavar="FILE", help="Save progress there, and resume from it.")
def command(
    config_path: str,
    profile: str | None,
    only: tuple[str, ...],
    update: bool,
    json_path: str | None,
    reports: tuple[str, ...],
    jobs: str | None,
    scheduler: str | None,
    checkpoint: str | None,
) -> None:
    """Run a suite of checks against their limits and a baseline."""
    from ulpcheck.checks.options import parse_option
    from ulpcheck.gate.config import read_config
    from ulpcheck.gate.plan import GateRequest
    from ulpcheck.gate.runner import Gate
    from ulpcheck.reports.terminal.suite import print_ending

    config = read_config(Path(config_path))
    saved = None if checkpoint is None else Path(checkpoint)
    request = GateRequest(profile, only, update, parse_option("jobs", jobs), scheduler, saved)
    check_destinations(json_path, reports, *_files(config, request))
    gate = Gate(config, request)
    with Outputs(json_path) as outputs:
        suite = run_showing(gate, outputs, bool(json_path or reports or update))
        selection = [*([f"--profile={profile}"] if profile else []), *(f"--only={pattern}" for pattern in only)]
        suite.command = shlex.join(["ulpcheck", "gate", config_path, *selection])
        outputs.show(lambda file: print_ending(suite, file))
        outputs.write_json(suite.to_json)
        outputs.write_reports(suite, reports)
    gate.discard_checkpoint(suite)
    sys.exit(130 if gate.interrupted else EXIT_CODES[suite.verdict])


def run_showing(run: "SuiteRun", outputs: Outputs, has_files: bool) -> "Suite":
    """Runs the checks, with a line for each as it finishes. `has_files` says that there are other outputs to write."""
    from ulpcheck.cli.progress import progress_bar
    from ulpcheck.reports.terminal.suite import SuitePrinter
    from ulpcheck.reports.text import one_line

    def show(write: Callable[[TextIO], None]) -> None:
        outputs.show(write)
        if not has_files:
            outputs.raise_failures()  # No output is left to go on for.

    printer = SuitePrinter([job.entry.name for job in run.jobs], all(job.is_in_ulps for job in run.jobs))
    show(lambda file: printer.begin(run.title, run.profile, file))
    suite = run.run(
        lambda job: progress_bar(one_line(job.entry.name)),
        lambda check: show(lambda file: printer.add(check, file)),
    )
    outputs.failures += run.failures
    return suite


def _files(config: "Config", request: "GateRequest") -> tuple[list[Use], list[Use]]:
    """What any check reads, selected or not and under any profile; and what the gate itself writes."""
    from ulpcheck.gate.checkpoint import progress_file

    entries = (entry for each in config.profiles.values() for entry in each)
    named = {(entry.target, entry.options.reference, entry.options.inputs): entry.name for entry in entries}
    read: list[Use] = [("the config", config.path)]
    for spellings, name in named.items():
        read += [(f"{use} of {name!r}", path) for use, path in files_read(*spellings, os.fspath(config.path.parent))]
    written: list[Use] = []
    written += [
        (f"the CSV of {each.name!r}", config.path.parent / each.options.csv)
        for each in config.entries(request.profile)
        if each.options.csv
    ]
    (written if request.update else read).append(("the baseline", config.baseline))
    if saved := request.checkpoint:
        parts = (progress_file(saved, index) for index in range(len(config.entries(request.profile))))
        written += [("the checkpoint", path) for path in (saved, *parts)]
    return read, written
