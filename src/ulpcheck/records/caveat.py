"""What keeps a run from being proved, or leaves some of its inputs unchecked."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ulpcheck.records.result import OracleRecord


class Caveat(NamedTuple):
    """`text` is a whole sentence or two, for the user. The kinds:

    sampled: a bound was measured or is otherwise unproved, so a fault could be missed. The verdict says "not proved".
    untraced: mpmath alone judged the inputs concerned. Nothing is missed, but the run is not proved.
    no-value: the reference has no value at some inputs, which are held to nothing. The run may still be proved.
    """

    kind: Literal["sampled", "untraced", "no-value"]
    text: str


EARLIER_RELEASE = Caveat(
    "sampled",
    "Some of this work was done by an earlier release, whose bounds were measured and not proved. "
    "To prove it, run it again without that checkpoint or those shards.",
)


def texts(caveats: Iterable[Caveat], *kinds: str) -> list[str]:
    """Leaves out one that a sampled one goes beyond: they open with the same sentence."""
    openings = {caveat: caveat.text.partition(". ")[0] for caveat in caveats}
    sampled = {opening for caveat, opening in openings.items() if caveat.kind == "sampled"}
    kept = (caveat for caveat, opening in openings.items() if caveat.kind == "sampled" or opening not in sampled)
    return sorted({caveat.text for caveat in kept if caveat.kind in kinds})


def record_proof(oracle: OracleRecord, caveats: set[Caveat]) -> None:
    oracle.unproved, oracle.sampled = texts(caveats, "sampled", "untraced"), texts(caveats, "sampled")
    oracle.proved = not oracle.unproved
