"""Finds the line of the user's own code that an exception came from."""

import sys
import traceback

from ulpcheck.support.user_python.own_modules import is_own, top_level


def place_of(error: BaseException, origin: str) -> str:
    """As in "mine.py, line 3", or "" if only ulpcheck and Python itself were running.

    It is the last line run in the user's own files; failing that in `origin`, the file that defines the code which
    was called; failing that in a library.
    """
    places = []
    for depth, (frame, line) in enumerate(traceback.walk_tb(error.__traceback__)):
        # Code that was pickled by value has lost its file's name.
        file = frame.f_code.co_filename.replace("<dynamic-code>", origin)
        module = top_level(str(frame.f_globals.get("__name__")))
        own = is_own(module, file) and not file.startswith("<frozen")
        if own or file == origin or (module != "ulpcheck" and module not in sys.stdlib_module_names):
            places.append((own, file == origin and not own, depth, f"{file}, line {line}"))
    return max(places)[-1] if places else ""
