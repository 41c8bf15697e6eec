"""What the tests share."""

import os
import subprocess
import sys
import time

import psutil
import pytest


def need(available, what):
    """Skips for a missing optional part on a user's machine. CI installs them all, so there it fails."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def ulpcheck(*arguments, **keywords):
    """Runs the command line as a user does."""
    command = [sys.executable, "-m", "ulpcheck", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **keywords)


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
