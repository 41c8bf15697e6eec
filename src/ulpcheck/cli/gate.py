"""`ulpcheck gate`"""

import shlex
import sys
from pathlib import Path

import click

from ulpcheck.cli.outputs import check_outputs, write_json

_EXIT_CODES = {"pass": 0, "fail": 1, "incomplete": 3}


@click.command("gate")
@click.argument("config_path", metavar="CONFIG.toml")
@click.option("--profile", metavar="NAME", help="Apply the config's [profile.NAME].")
@click.option("--only", metavar="PATTERN", multiple=True, help="Run the checks whose name matches. Repeatable.")
@click.option("--update-baseline", "update", is_flag=True, help="Record the checks that pass in the baseline.")
@click.option("--json", "json_path", metavar="FILE", help="Write every result there; - is standard output.")
@click.option("--report", "reports", metavar="FILE", multiple=True, help="Write .html, .md or .xml. Repeatable.")
@click.option("--jobs", metavar="N", help="How many cores to use. Default: all.")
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
    from ulpcheck.cli.progress import progress_bar
    from ulpcheck.gate.config import read_config
    from ulpcheck.gate.plan import Request
    from ulpcheck.gate.runner import Gate
    from ulpcheck.options import parse_option
    from ulpcheck.reports import write_report
    from ulpcheck.reports.terminal_suite import SuitePrinter
    from ulpcheck.reports.text import one_line

    config = read_config(Path(config_path))
    files = {"the config": config.path, "the baseline": config.baseline, "--checkpoint": checkpoint}
    check_outputs(json_path, reports, files)
    saved = None if checkpoint is None else Path(checkpoint)
    gate = Gate(config, Request(profile, only, update, parse_option("jobs", jobs), scheduler, saved))
    printer = SuitePrinter([job.entry.name for job in gate.jobs], sys.stderr if json_path == "-" else sys.stdout)
    printer.begin(config.title, profile)
    suite = gate.run(lambda job: progress_bar(one_line(job.entry.name)), printer.add)
    selection = [*([f"--profile={profile}"] if profile else []), *(f"--only={pattern}" for pattern in only)]
    suite.command = shlex.join(["ulpcheck", "gate", config_path, *selection])
    printer.end(suite)
    write_json(suite.to_json(), json_path)
    for path in reports:
        write_report(suite, path)
    gate.discard_checkpoint(suite)
    sys.exit(130 if gate.interrupted else _EXIT_CODES[suite.verdict])
