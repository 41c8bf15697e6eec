"""Brings what any version of clang writes into the one form that is then rewritten."""

import re
from collections.abc import Sequence

import llvmlite.binding as llvm

from ulpcheck.support.errors import IncompleteError

OWN = (
    "own."  # Goes before the name of a C function of the user's. LLVM would take a `tanhf` for the host's, and fold it.
)
# No exception is caught, so each call that could throw one is a plain call. There is one thread.
_SIMPLIFICATIONS = {
    r"invoke (.*)\n +to label (%\S+) unwind label [^,\n]+(.*)": r"call \1\3\n  br label \2",
    r"landingpad (.*)(?:\n +(?:cleanup|catch|filter)\b.*)+": r"freeze \1 poison",
    r"\n  resume .*": "\n  unreachable",
    r" personality ptr @[\w.]+| thread_local(?:\(\w+\))?(?= )": "",
}


def normalised(units: Sequence[str]) -> str:
    """One module, as this LLVM prints it."""
    try:
        module, *others = (llvm.parse_assembly(re.sub(r"\binrange (?=i\d)", "", unit)) for unit in units)
        for other in others:
            module.link_in(other)
    except RuntimeError as error:
        raise IncompleteError(f"LLVM {llvm.llvm_version_info[0]} cannot read or join clang's output: {error}") from None
    for function in module.functions:
        if not function.is_declaration and not function.name.startswith(("_Z", "ulpcheck_")):
            function.name = OWN + function.name
    text = str(module)
    for pattern, replacement in _SIMPLIFICATIONS.items():
        text = re.sub(pattern, replacement, text)
    return text
