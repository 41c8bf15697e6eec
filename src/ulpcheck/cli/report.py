"""`ulpcheck report`"""

import click

from ulpcheck.cli.destinations import check_destinations, files_behind
from ulpcheck.cli.outputs import Outputs


@click.command("report")
@click.argument("results", metavar="RESULT.json...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    "reports",
    metavar="FILE",
    multiple=True,
    required=True,
    help="An .html, .md, .xml, .svg or .csv file. Repeatable.",
)
@click.option("--title", metavar="TEXT", help="The report's heading.")
def command(results: tuple[str, ...], reports: tuple[str, ...], title: str | None) -> None:
    """Render stored results of runs or gates as HTML, Markdown, JUnit XML, SVG or CSV."""
    from ulpcheck.records.stored import read_result_or_suite
    from ulpcheck.records.suite import joined

    suite = joined([read_result_or_suite(path) for path in results])
    measured = (check.result for check in suite.checks if check.result is not None)
    check_destinations(None, reports, [*(("one of the results", path) for path in results), *files_behind(measured)])
    suite.title = title or suite.title
    with Outputs() as outputs:
        outputs.write_reports(suite, reports)
