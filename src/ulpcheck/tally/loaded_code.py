"""The versions and digests of the code that a run loaded. Saved work is resumed or merged only if they agree."""

from dataclasses import dataclass, field
from typing import Any

PROBE_RESULTS = "digest of results on probe inputs"  # A detail that is compared but not reported.


def disagreement(known: dict[str, str], new: dict[str, str]) -> str | None:
    """How the details of two loaded copies of a target differ, if they do."""
    differing = (name for name in known | new if known.get(name) != new.get(name))
    return next(
        (f"the {name} is {known.get(name)} in one and {new.get(name)} in the other" for name in differing), None
    )


@dataclass
class LoadedCode:
    details: dict[str, str] = field(default_factory=dict)  # Of the target, such as the versions of its libraries.
    dependencies: dict[str, str] = field(default_factory=dict)  # Of Python code. Compared, but not reported.
    unverified: bool = False  # Some of the work was saved by the first release, which recorded less.

    def disagreement(self, other: "LoadedCode") -> str | None:
        """Why the two may not be joined. What only one of them could have recorded is not compared."""
        recorded = all(each.dependencies or not each.unverified for each in (self, other))
        changed = disagreement(self.dependencies, other.dependencies) if recorded else None
        older, newer = (self, other) if self.unverified else (other, self)
        shared = older.details.keys() if older.unverified else older.details | newer.details
        ours, theirs = ({key: each.details[key] for key in shared if key in each.details} for each in (self, other))
        return changed or disagreement(ours, theirs)

    def add(self, other: "LoadedCode") -> None:
        self.details = self.details | other.details
        self.dependencies = self.dependencies | other.dependencies
        self.unverified |= other.unverified

    def reuse_notes(self, source: str, has_reference: bool) -> list[str]:
        """What could not be verified of the work that was taken from `source`."""
        if self.unverified and (has_reference or "arrays" in self.details):
            unknown = "the reference's values and modules" if has_reference else "the modules that the target imports"
            return [
                f"Work was taken from {source}. An earlier release saved some of it with no record of {unknown}, "
                "so a change in those could not be detected."
            ]
        if has_reference:
            return [
                f"Work was taken from {source}. The reference's code, modules and values on probe inputs agreed; "
                "any data files and environment variables that it reads were not compared."
            ]
        return []

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "LoadedCode":
        return LoadedCode(dict(data["details"]), dict(data.get("dependencies", {})), data.get("unverified", True))
