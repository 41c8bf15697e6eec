"""Users' references, made from a line of text."""

from ulpcheck.functions.reference import Reference, function_of


def source_of(formula):
    """From an expression in x, or in x and y, or in x, y and z; or from a whole file that defines f."""
    if "\n" in formula:
        return f"from mpmath import *\n{formula}"
    names = set(compile(formula, "formula", "eval").co_names)
    arguments = "x, y, z" if "z" in names else "x, y" if "y" in names else "x"
    return f"import math\nfrom mpmath import *\ndef f({arguments}):\n    return {formula}\n"


def reference_of(formula):
    return Reference("/nowhere/mine.py", "f", source_of(formula))


def output_of(formula):
    return function_of(reference_of(formula)).outputs[0]


def written(folder, formula):
    """The spelling that --reference takes."""
    (folder / "mine.py").write_text(source_of(formula))
    return f"{folder / 'mine.py'}:f"
