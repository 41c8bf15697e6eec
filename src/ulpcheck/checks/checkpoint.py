"""Saves a run's progress every few seconds, and takes it up again."""

import contextlib
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ulpcheck.records.checksummed import verified, with_checksum
from ulpcheck.support.errors import UsageError
from ulpcheck.support.files import require_writable, write_atomically

_KIND = "run checkpoint"
_SECONDS_BETWEEN, _SHARE_OF_THE_TIME = 2.0, 0.02  # A long sweep's profile takes a while to save.


def _content(path: Path) -> dict[str, Any] | None:
    if not path.exists() or not path.stat().st_size:
        return None
    from ulpcheck.records.stored import read_json

    return verified(_KIND, read_json(path, _KIND), f"checkpoint {path}")


def stored_progress(path: str) -> dict[str, Any]:
    """What a checkpoint holds, whichever run it is of."""
    require_writable(path)
    content = _content(Path(path))
    return dict(content["progress"]) if content else {}


def discard(path: str) -> None:
    """An empty file is the checkpoint of any new run."""
    with contextlib.suppress(UsageError):
        write_atomically(path, "")


class Checkpoint:
    def __init__(self, path: str, name: str, code: str, identity: str, shard: tuple[int, int] | None) -> None:
        """`name` and `code` are those of the targets. They only word a refusal: `identity` covers them."""
        require_writable(path)
        self.path = Path(path)
        self._owner = {"target": name, "code": code, "plan": identity, "shard": list(shard or (1, 1))}
        self._due = 0.0
        self.failure: str | None = None  # Why the last save failed, if it did.

    def load(self) -> dict[str, Any] | None:
        """What `save` was last given, or None for a new run."""
        if (content := _content(self.path)) is None:
            return None
        theirs, ours = content["owner"], self._owner
        if (theirs["plan"], theirs["shard"]) != (ours["plan"], ours["shard"]):
            changed = theirs["target"] == ours["target"] and theirs["code"] != ours["code"]
            cause = "which has since changed" if changed else "with other options"
            if theirs["target"] != ours["target"]:
                cause = f"not {ours['target']}"
            raise UsageError(
                f"checkpoint {self.path} is of another run: of {theirs['target']}, {cause}. Delete it to start anew"
            )
        progress: dict[str, Any] = content["progress"]
        return progress

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, gather: Callable[[], dict[str, Any]]) -> None:
        """A full disk must not cost the run that the checkpoint was to protect, so a failure is only noted."""
        started, progress = time.thread_time(), gather()
        try:
            write_atomically(self.path, json.dumps(with_checksum(_KIND, {"owner": self._owner, "progress": progress})))
            self.failure = None
        except UsageError as error:
            self.failure = str(error)
        self._due = time.monotonic() + max(_SECONDS_BETWEEN, (time.thread_time() - started) / _SHARE_OF_THE_TIME)
