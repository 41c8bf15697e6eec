"""`ulpcheck merge`"""

import sys

import click

from ulpcheck.cli.destinations import check_destinations, files_behind
from ulpcheck.cli.flags import with_reports
from ulpcheck.cli.outputs import deliver
from ulpcheck.support.errors import UsageError


@click.command("merge")
@click.argument("parts", metavar="PART.json...", nargs=-1, required=True)
@click.option(
    "-o", "--output", "--json", "output", metavar="FILE", help="Write the whole result there; - is standard output."
)
@with_reports
@click.option("--require", type=click.Choice(["proved"]), help="Fail unless the work of every shard is proved.")
def command(parts: tuple[str, ...], output: str | None, reports: tuple[str, ...], require: str | None) -> None:
    """Join the shards of one run, or of one diff."""
    from ulpcheck.api import merge
    from ulpcheck.records.result import Result
    from ulpcheck.records.stored import read_shard
    from ulpcheck.records.verdict import exit_code

    shards = [(part, read_shard(part)) for part in parts]
    results = [shard for _, shard in shards if isinstance(shard, Result)]
    if (reports or require) and not results:
        raise UsageError(f"{'--report' if reports else '--require'} cannot apply to the shards of a diff")
    check_destinations(output, reports, [*((f"the shard {part}", part) for part in parts), *files_behind(results)])
    whole = merge(shards, require_proof=bool(require))
    deliver(whole, output, reports)
    sys.exit(exit_code(whole) if isinstance(whole, Result) else int(whole.differing > 0))
