"""Tells the user's own modules, which may be edited between two checks, from installed ones."""

import os
import sys
from collections.abc import Mapping
from types import ModuleType

# Never taken for the user's own, even from a checkout. Their versions identify them.
INSTALLED_ONLY = ("numpy", "scipy", "ml_dtypes", "torch", "jax", "ulpcheck")
# The compiled packages that the checker imports for itself. `pip install --target` may put them anywhere.
_CHECKERS = ("flint.", "gmpy2.", "msgspec.", "markupsafe.", "cuda.bindings.")
_INSTALL_FOLDERS = ("site-packages", "dist-packages", "lib-dynload")
_STANDARD_LIBRARY = os.path.dirname(os.__file__)


def top_level(name: str) -> str:
    return name.partition(".")[0]


def file_of(module: ModuleType | None) -> str:
    """It reads the module's dictionary, since asking a lazy module for an attribute would load it."""
    return str(getattr(module, "__dict__", {}).get("__file__") or "")


def is_own(name: str, file: str) -> bool:
    installed = any(folder in file for folder in _INSTALL_FOLDERS) or file.startswith(_STANDARD_LIBRARY)
    return bool(file) and not installed and top_level(name) not in (*INSTALLED_ONLY, "mpmath")


def has_own_extension() -> bool:
    """Whether this process has imported compiled code of the user's, which it cannot import a second time."""
    files = ((name, file_of(module)) for name, module in list(sys.modules.items()) if not name.startswith(_CHECKERS))
    return any(file.endswith(".so") and is_own(name, file) for name, file in files)


def replaceable(modules: Mapping[str, ModuleType]) -> dict[str, ModuleType]:
    """Those of the user's packages that are Python throughout, and so can be imported again."""
    verdicts: dict[str, bool] = {"__main__": False}
    # Even a look at a module makes a fork copy its page, and a large library has thousands.
    others = {
        name: module
        for name in list(modules)
        if top_level(name) not in INSTALLED_ONLY and (module := modules.get(name)) is not None
    }
    for name, module in others.items():
        if file := file_of(module):
            verdicts[top_level(name)] = (
                verdicts.get(top_level(name), True) and file.endswith(".py") and is_own(name, file)
            )
    return {name: module for name, module in others.items() if verdicts.get(top_level(name))}
