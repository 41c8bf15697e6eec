"""Checks every claim, or those whose module or name is given, and prints its stated and its proved bound."""

import math
import sys
from collections.abc import Sequence
from importlib import import_module

from proofs.claims import Claim
from proofs.polynomials import Unproved

MODULES = (
    "circular", "bessel", "reflection", "evaluators", "tiles",
    "arithmetic", "primitives", "turns", "enclosures", "elementary", "roots", "several_arguments", "powers", "higher",
    "piece",
)  # fmt: skip


def claims() -> dict[str, Claim]:
    found = {}
    for module in MODULES:
        members = vars(import_module(f"proofs.{module}"))
        found |= {f"{module}.{name}": each for name, each in members.items() if isinstance(each, Claim)}
    return found


def _power(bound: float) -> str:
    """Rounded up."""
    return f"2^{math.ceil(math.log2(bound) * 100) / 100:.2f}"


def main(wanted: Sequence[str]) -> int:
    known = claims()
    if strangers := set(wanted) - set(known) - set(MODULES):
        print(f"no such claim or module: {', '.join(sorted(strangers))}", file=sys.stderr)
        return 2
    failed = 0
    print(f"{'Claim':36}{'Stated':11}{'Proved':11}About")
    for name, each in known.items():
        if wanted and not {name, name.partition(".")[0]} & set(wanted):
            continue
        try:
            needed = each.check()
            proved, reason = _power(needed * each.stated) if each.stated else "yes", ""
        except Unproved as failure:
            failed, proved, reason = failed + 1, "NO", f"\n    {failure}"
        print(f"{name:36}{_power(each.stated) if each.stated else '':11}{proved:11}{each.subject}{reason}", flush=True)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
