"""Renderers of results, one for each output form. They read stored results alone."""

import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ulpcheck.support.errors import UsageError
from ulpcheck.support.files import PathLike, require_writable, write_atomically

if TYPE_CHECKING:
    from ulpcheck.records.result import Result
    from ulpcheck.records.suite import Suite


_MODULES = {
    ".html": "html", ".htm": "html", ".md": "markdown", ".markdown": "markdown", ".xml": "junit", ".svg": "pictures",
    ".csv": "table",
}  # fmt: skip


def _module(path: PathLike) -> str:
    if not (name := _MODULES.get(Path(path).suffix.lower())):
        raise UsageError(
            f"cannot tell what kind of report {path} is; end its name in .html, .md or .xml, or in .svg or .csv"
        )
    return name


def check_report_path(path: PathLike) -> None:
    """Fails now, and not after a long run, if `write_report` could not write there."""
    _module(path)
    require_writable(path)


def write_report(
    result: "Result | Suite",
    path: PathLike,
    earlier: "Mapping[str, Result] | None" = None,
    pictures: Sequence[PathLike] = (),
) -> None:
    """Writes HTML, Markdown, JUnit XML, SVG or CSV, as the file's extension says.

    `earlier` has a result to draw behind each check's, by its name. Markdown links to the `pictures`.
    """
    from ulpcheck.records.suite import as_suite

    # Each is imported only when it is asked for, since the HTML one loads a template engine.
    render = import_module(f"{__name__}.{(name := _module(path))}").render
    links = [os.path.relpath(each, Path(path).absolute().parent) for each in pictures]
    write_atomically(path, render(as_suite(result), *{"junit": [], "markdown": [links]}.get(name, [earlier])))
