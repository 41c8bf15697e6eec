"""What a run says when part of a reference's expression could not be used."""

from ulpcheck.functions.output import RealOutput
from ulpcheck.records.caveat import Caveat

_REWRITE = "To prove it, write that with arithmetic, comparisons and the mpmath functions that ulpcheck traces."


def _not_traced(function: RealOutput, reason: str) -> str:
    what, _, place = reason.partition("\t")
    file, _, line = place.rpartition(":")
    return f"The reference {function.name} could not be traced{f' ({file}, line {line})' if place else ''}: {what}."


def untraced(function: RealOutput, reason: str) -> Caveat:
    return Caveat("untraced", f"{_not_traced(function, reason)} mpmath judged each input there. {_REWRITE}")


def sampled(function: RealOutput, reason: str) -> Caveat:
    return Caveat(
        "sampled",
        f"{_not_traced(function, reason)} Its table there was checked at samples, so a narrow bump, a pole or an "
        f"exceptional input between them could be missed. {_REWRITE}",
    )


def undecided(function: RealOutput) -> Caveat:
    return Caveat(
        "untraced",
        f"Ball arithmetic could not settle {function.name} at some inputs, as where a comparison or a floor falls "
        "exactly on its edge, so mpmath alone judged those.",
    )


def no_value(function: RealOutput) -> Caveat:
    return Caveat(
        "no-value",
        f"The reference {function.name} has no value at some zeros, infinities or poles, and no limit could be found "
        "there. To check those inputs, return the value that is due.",
    )
