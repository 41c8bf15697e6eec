"""`ulpcheck report`"""

import os

import click

from ulpcheck.errors import UsageError


@click.command("report")
@click.argument("results", metavar="RESULT.json...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    "outputs",
    metavar="FILE",
    multiple=True,
    required=True,
    help="An .html, .md or .xml file. Repeatable.",
)
@click.option("--title", metavar="TEXT", help="The report's heading.")
def command(results: tuple[str, ...], outputs: tuple[str, ...], title: str | None) -> None:
    """Render stored results of runs or gates as HTML, Markdown or JUnit XML."""
    from ulpcheck.reports import check_report_path, write_report
    from ulpcheck.stored import read_result_or_suite
    from ulpcheck.suite import joined

    for path in outputs:
        check_report_path(path)
        if os.path.realpath(path) in map(os.path.realpath, results):
            raise UsageError(f"-o would overwrite {path}, which is one of the results")
    suite = joined([read_result_or_suite(path) for path in results])
    suite.title = title or suite.title
    for path in outputs:
        write_report(suite, path)
