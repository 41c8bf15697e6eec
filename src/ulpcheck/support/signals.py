"""The signals that stop a run. Each acts as Ctrl-C does, so that workers are ended and temporary files removed."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def _hang_up(number: int, frame: object) -> None:
    # A closing terminal and its shell each send one, and the second must not cut the clean-up short.
    signal.signal(number, lambda number, frame: None)
    raise KeyboardInterrupt


def interrupt_on_stop_signals() -> None:
    for number in STOP_SIGNALS:
        # nohup works by ignoring SIGHUP. A shell ignores SIGINT for a background job, which should still take it.
        if number != signal.SIGHUP:
            signal.signal(number, signal.default_int_handler)
        elif signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _hang_up)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds back the signals that stop a run, so that none finds a tally half merged."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    arrived: list[int] = []
    numbers = [number for number in STOP_SIGNALS if signal.getsignal(number) is not None]
    handlers = {number: signal.signal(number, lambda number, _: arrived.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])
