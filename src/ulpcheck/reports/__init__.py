"""Renderers of results, one for each output form. They read stored results alone."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ulpcheck.support.errors import UsageError
from ulpcheck.support.files import PathLike, require_writable, write_atomically

if TYPE_CHECKING:
    from ulpcheck.records.result import Result
    from ulpcheck.records.suite import Suite


def _renderer(path: PathLike) -> Callable[["Suite"], str]:
    """Each is imported only when it is asked for, since the HTML one loads a template engine."""
    match Path(path).suffix.lower():
        case ".html" | ".htm":
            from ulpcheck.reports.html import render
        case ".md" | ".markdown":
            from ulpcheck.reports.markdown import render
        case ".xml":
            from ulpcheck.reports.junit import render
        case _:
            raise UsageError(f"cannot tell what kind of report {path} is; end its name in .html, .md or .xml")
    return render


def check_report_path(path: PathLike) -> None:
    """Fails now, and not after a long run, if `write_report` could not write there."""
    _renderer(path)
    require_writable(path)


def write_report(result: "Result | Suite", path: PathLike) -> None:
    """Writes HTML, Markdown or JUnit XML, as the file's extension says."""
    from ulpcheck.records.suite import as_suite

    write_atomically(path, _renderer(path)(as_suite(result)))
