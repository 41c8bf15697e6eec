"""A progress bar on standard error, with the rate and the time left."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module

from ulpcheck.cli.outputs import aside

_QUIET_SECONDS = 0.5  # A short run shows nothing, and does not pay for importing rich.
_REFRESH_SECONDS = 0.1
_LOG_SECONDS = 30.0  # Between plain lines, where standard error is not a terminal.


def _status(done: int, planned: int, rate: float) -> str:
    from ulpcheck.reports.numbers import duration

    left = f", {duration((planned - done) / rate)} left" if rate else ""
    return f"{done * 100 // max(planned, 1)}%, {rate / 1e6:,.{0 if rate > 1e7 else 2}f} M inputs/s{left}"


def _bar(label: str, stack: ExitStack) -> Callable[[int, int, str], None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = TextColumn("{task.fields[label]}", markup=False), BarColumn(), TextColumn("{task.description}")
    # No refresh thread: it would make forking a worker unsafe.
    bar = Progress(
        *columns,
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = stack.enter_context(bar).add_task("", label=label[-24:])
    return lambda done, planned, status: bar.update(
        task, completed=done, total=planned, description=status, refresh=True
    )


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    from ulpcheck.reports.text import one_line

    on_terminal = sys.stderr.isatty()
    due = time.monotonic() + (_QUIET_SECONDS if on_terminal else _LOG_SECONDS)
    origin: tuple[float, int] | None = None  # The first report: a resumed run starts with work already done.
    draw: Callable[[int, int, str], None] | None = None

    def progress(done: int, planned: int) -> None:
        nonlocal due, origin, draw
        now = time.monotonic()
        if origin is None:  # While this process only waits for its workers.
            import_module("ulpcheck.reports.terminal.result")
        if origin is None or done < origin[1]:  # A sample that shrinks begins again.
            origin = now, done
        if now < due:
            return
        status = _status(done, planned, (done - origin[1]) / max(now - origin[0], 1e-9))
        due = now + (_REFRESH_SECONDS if on_terminal else _LOG_SECONDS)
        with aside():
            if on_terminal:
                draw = draw or _bar(one_line(label), stack)
                draw(done, planned, status)
            else:
                print(f"{one_line(label)}: {status}", file=sys.stderr, flush=True)

    stack = ExitStack()
    try:
        yield progress
    finally:
        with aside():
            stack.close()
