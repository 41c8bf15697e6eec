import subprocess
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from ulpcheck.support import build_lock
from ulpcheck.support.cache import cached

BUILDS_UNTIL_TOLD = """
import pathlib, sys
from ulpcheck.support.cache import cached
cached("s", "key", lambda: print(flush=True) or sys.stdin.readline().encode(), pathlib.Path(sys.argv[1]))
"""


@contextmanager
def another_builder(folder):
    command = [sys.executable, "-c", BUILDS_UNTIL_TOLD, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdout.readline()
        yield process


def test_a_second_builder_does_its_spare_work_and_takes_what_the_first_made(tmp_path, monkeypatch):
    monkeypatch.setattr(build_lock, "_PATIENCE_SECONDS", 600)
    with another_builder(tmp_path) as other:
        spare = [lambda key=key: cached("s", key, lambda: b"spare", tmp_path) for key in ("key", "next")]
        build_lock.do_while_waiting([*spare, lambda: other.stdin.write(b"theirs\n")])
        assert cached("s", "key", lambda: b"mine", tmp_path) == b"theirs\n"
    assert cached("s", "next", lambda: b"again", tmp_path) == b"spare"


def test_spare_work_that_was_taken_is_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr(build_lock, "_PATIENCE_SECONDS", 600)
    with another_builder(tmp_path) as other:
        tries = []

        def job():
            tries.append(len(tries))
            return cached("s", "key", bytes, tmp_path) if len(tries) < 3 else other.stdin.write(b"theirs\n")

        build_lock.do_while_waiting([job])
        assert cached("s", "key", lambda: b"mine", tmp_path) == b"theirs\n" and len(tries) == 3


def test_a_builder_that_dies_or_stalls_holds_nobody_up(tmp_path, monkeypatch):
    with another_builder(tmp_path / "dies") as other:
        build_lock.do_while_waiting([other.kill])
        assert cached("s", "key", lambda: b"mine", tmp_path / "dies") == b"mine"
    monkeypatch.setattr(build_lock, "_PATIENCE_SECONDS", 0.05)
    with another_builder(tmp_path / "stalls"):
        assert cached("s", "key", lambda: b"mine", tmp_path / "stalls") == b"mine"


def test_what_another_is_building_is_put_off_until_the_rest_is_done(tmp_path, monkeypatch):
    monkeypatch.setattr(build_lock, "_PATIENCE_SECONDS", 600)
    with another_builder(tmp_path) as other:
        build_lock.do_while_waiting([lambda: other.stdin.write(b"theirs\n")])
        queue, found = deque(["key", "first"]), []

        def work(key):
            found.append(cached("s", key, key.encode, tmp_path))
            queue.extend(["added"] * (key == "first"))

        build_lock.work_through(queue, work)
    assert found == [b"first", b"added", b"theirs\n"]


def test_spare_work_is_done_unasked_only_on_a_cold_cache_and_in_its_own_thread(tmp_path):
    done = []
    cached("s", "key", bytes, tmp_path)
    build_lock.do_while_waiting([lambda: done.append("spare")])
    cached("s", "key", bytes, tmp_path)
    build_lock.do_spare_work_if_cold()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(lambda: (cached("s", "other", bytes, tmp_path), build_lock.do_spare_work_if_cold())).result()
    assert done == []
    cached("s", "missing", bytes, tmp_path)
    build_lock.do_spare_work_if_cold()
    build_lock.do_spare_work_if_cold()
    assert done == ["spare"]
