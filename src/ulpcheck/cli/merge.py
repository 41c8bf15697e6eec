"""`ulpcheck merge`"""

import sys

import click

from ulpcheck.cli.destinations import check_destinations, files_behind
from ulpcheck.cli.outputs import deliver


@click.command("merge")
@click.argument("parts", metavar="PART.json...", nargs=-1, required=True)
@click.option(
    "-o", "--output", "--json", "output", metavar="FILE", help="Write the whole result there; - is standard output."
)
@click.option("--report", "reports", metavar="FILE", multiple=True, help="Write .html, .md or .xml. Repeatable.")
def command(parts: tuple[str, ...], output: str | None, reports: tuple[str, ...]) -> None:
    """Join the shards of one run."""
    from ulpcheck.checks.sweep.merge import merge_shards
    from ulpcheck.records.stored import read_result
    from ulpcheck.records.verdict import exit_code

    shards = [(part, read_result(part)) for part in parts]
    read = [*((f"the shard {part}", part) for part in parts), *files_behind(shard for _, shard in shards)]
    check_destinations(output, reports, read)
    result = merge_shards(shards)
    deliver(result, output, reports)
    sys.exit(exit_code(result))
