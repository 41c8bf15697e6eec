"""Where a command's result goes."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ulpcheck.errors import UsageError

if TYPE_CHECKING:
    from ulpcheck.result import Result


def check_outputs(
    json_path: str | None, reports: Sequence[str], others: Mapping[str, str | os.PathLike[str] | None]
) -> None:
    """Fails before a long run if an output cannot be written, or is also another of the command's files."""
    from ulpcheck.files import require_writable
    from ulpcheck.reports import check_report_path

    json_path = None if json_path == "-" else json_path
    for path in reports:
        check_report_path(path)
    if json_path is not None:
        require_writable(json_path)
    taken = {os.path.realpath(file): use for use, file in others.items() if file and use != "--checkpoint"}
    for use, file in [
        ("--checkpoint", others.get("--checkpoint")),
        ("--json", json_path),
        *(("--report", each) for each in reports),
    ]:
        if file is not None and (other := taken.setdefault(os.path.realpath(file), use)) != use:
            raise UsageError(f"{use} would overwrite {file}, which is also {other}")


def write_json(text: str, path: str | None) -> None:
    from ulpcheck.files import write_atomically

    if path == "-":
        sys.stdout.write(text)
        sys.stdout.flush()
    elif path is not None:
        write_atomically(path, text)


def deliver(result: "Result", json_path: str | None, reports: Sequence[str]) -> None:
    """The files are written even if the terminal's pipe has closed, and the terminal shown even if a file fails."""
    from ulpcheck.reports import write_report
    from ulpcheck.reports.terminal import print_result

    try:
        print_result(result, sys.stderr if json_path == "-" else sys.stdout)
    finally:
        write_json(result.to_json(), json_path)
        for path in reports:
            write_report(result, path)
