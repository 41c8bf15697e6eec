"""The command line. Each command is a module, and loads the heavy libraries only when it runs."""

import contextlib
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from importlib import import_module
from typing import Any, NoReturn

import click

from ulpcheck.cli.outputs import fill_closed_streams
from ulpcheck.cli.quick_start import start_quickly, with_roomy_stack
from ulpcheck.support.errors import UsageError, explained, unknown
from ulpcheck.support.fpenv import reset_environment
from ulpcheck.support.signals import interrupt_on_stop_signals
from ulpcheck.support.version import __version__

_COMMANDS = ("run", "survey", "explain", "inputs", "list", "diff", "gate", "compare", "report", "merge")


@contextlib.contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Left to click, an interruption or a closed pipe would exit 1, which means that a routine failed."""
    try:
        yield
    except KeyboardInterrupt:
        _stop("interrupted", 130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.exit(128 + signal.SIGPIPE)
    except OSError as error:
        if traceback.extract_tb(error.__traceback__)[-1].name != click.echo.__name__:
            raise
        # Click writes --help and --version itself.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        raise UsageError(f"cannot write standard output: {error.strerror}") from None


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in _COMMANDS:
            raise unknown("command", cmd_name, _COMMANDS)
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def make_context(self, *arguments: Any, **settings: Any) -> click.Context:
        with _stopping_cleanly():
            return super().make_context(*arguments, **settings)

    def invoke(self, ctx: click.Context) -> Any:
        with _stopping_cleanly():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="ulpcheck", message="%(prog)s %(version)s")
def cli() -> None:
    """Verify floating-point routines against mpmath, exactly and fast.

    Try `ulpcheck run tanf --exhaustive`, or `ulpcheck run libm:expf`.

    Exit codes: 0 pass; 1 an accuracy or conformance failure; 2 bad usage, config or input file; 3 the check could not
    be completed; 130 interrupted.
    """


def _stop(message: str, code: int) -> NoReturn:
    from ulpcheck.reports.text import plain

    with contextlib.suppress(OSError):
        click.echo(f"ulpcheck: {plain(message)}", err=True)
    sys.exit(code)


@with_roomy_stack
def main() -> NoReturn:
    reset_environment()  # A preloaded library may have changed it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its pool is never used, and takes long to start.
    interrupt_on_stop_signals()
    start_quickly()
    fill_closed_streams()
    try:
        sys.exit(cli.main(prog_name="ulpcheck", standalone_mode=False) or 0)
    except click.ClickException as error:
        if type(error).__name__ == "NoArgsIsHelpError":
            error.show()
            sys.exit(2)
        _stop(f"error: {error.format_message()}", 2)
    except (KeyboardInterrupt, click.Abort):
        _stop("interrupted", 130)
    except Exception as error:
        if os.environ.get("ULPCHECK_TRACEBACK"):
            traceback.print_exc()
        if known := explained(error):
            _stop(f"error: {known}", known.exit_code)
        _stop(f"internal error: {type(error).__name__}: {error} (ULPCHECK_TRACEBACK=1 shows where)", 3)
