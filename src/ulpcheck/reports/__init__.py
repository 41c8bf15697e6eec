"""Renderers of results, one for each output form. They read stored results alone."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ulpcheck.support.errors import UsageError
from ulpcheck.support.files import PathLike, require_writable, write_atomically

if TYPE_CHECKING:
    from ulpcheck.records.result import Result
    from ulpcheck.records.suite import Suite

# Each module has `render(suite) -> str`, and is imported only when it is used.
_RENDERERS = {".html": "html", ".htm": "html", ".md": "markdown", ".markdown": "markdown", ".xml": "junit"}


def _renderer(path: PathLike) -> str:
    try:
        return f"{__name__}.{_RENDERERS[Path(path).suffix.lower()]}"
    except KeyError:
        raise UsageError(f"cannot tell what kind of report {path} is; end its name in .html, .md or .xml") from None


def check_report_path(path: PathLike) -> None:
    """Fails now, and not after a long run, if `write_report` could not write there."""
    _renderer(path)
    require_writable(path)


def write_report(result: "Result | Suite", path: PathLike) -> None:
    """Writes HTML, Markdown or JUnit XML, as the file's extension says."""
    from ulpcheck.records.suite import as_suite

    write_atomically(path, import_module(_renderer(path)).render(as_suite(result)))
