"""Finds a routine in a user's Python file. A file that holds an ordinary function of that name is never run here."""

import ast
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from ulpcheck.emulation.definition import Routine
from ulpcheck.support.errors import UsageError
from ulpcheck.support.files import decode_text, read_bytes
from ulpcheck.support.fpenv import reset_environment
from ulpcheck.support.isolation import Answer, isolated
from ulpcheck.support.user_python.importing import MAX_FILE_BYTES, OwnImports, run_file
from ulpcheck.support.user_python.tracebacks import place_of

_PACKAGES = ("ulpcheck.emulation", "ulpcheck.routines")


def _imported(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def _may_make_routine(node: ast.AST, name: str) -> bool:
    match node:
        case ast.FunctionDef():
            return node.name == name and bool(node.decorator_list)
        case ast.Assign(value=ast.Call() | ast.Subscript() | ast.Name()):
            return any(isinstance(each, ast.Name) and each.id == name for to in node.targets for each in ast.walk(to))
        case ast.AnnAssign(target=ast.Name(), value=ast.Call()):
            return ast.unparse(node.target) == name
        case ast.ImportFrom():
            return any((alias.asname or alias.name) == name for alias in node.names)
    return False


def _run(path: str, text: str) -> ModuleType:
    try:
        return run_file(path, text)
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
        raise UsageError(f"{place_of(error, path) or path}: {' '.join(cause.split())}") from error
    finally:
        reset_environment()  # It may have loaded a library built with -ffast-math.


def with_routine_in_file(path: str, name: str, use: Callable[[Routine], Answer]) -> Answer | None:
    """Runs the file, and `use`, in a process of their own.

    None if the name is not a routine. The Python target explains a file that cannot be read.
    """
    try:
        text = decode_text(read_bytes(path, "file", MAX_FILE_BYTES))
        tree = ast.parse(text, path)
    except SyntaxError as error:
        if any(package in text for package in _PACKAGES):
            raise UsageError(f"{path}, line {error.lineno}: {error.msg}") from None
        return None
    except (ValueError, RecursionError):
        return None
    nodes = list(ast.walk(tree))
    if not any(module.startswith(_PACKAGES) for node in nodes for module in _imported(node)):
        return None
    if not any(_may_make_routine(node, name) for node in nodes):
        return None

    def load_and_use(_: object) -> Answer | None:
        with OwnImports(Path(path).resolve().parent):
            found = getattr(_run(path, text), name, None)
            return use(found) if isinstance(found, Routine) else None

    return isolated(f"the routine {name} ({path})", load_and_use)
