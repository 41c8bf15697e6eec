"""What every kind of target offers the sweep: a batch of input bits in, a batch of output bits out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from ulpcheck.kernels.cpu.script import Step
from ulpcheck.limits.claim import Claim
from ulpcheck.numbers.arrays import Bits, Columns
from ulpcheck.numbers.formats import Flag, Format
from ulpcheck.numbers.signature import Signature
from ulpcheck.support.errors import UsageError
from ulpcheck.support.fork_server.preloading import Preload
from ulpcheck.support.parameters import Parameters

if TYPE_CHECKING:
    from ulpcheck.emulation.operation_log import Operation
    from ulpcheck.functions.variation import Definition
    from ulpcheck.inputs.extent import Extent


@dataclass(frozen=True)
class Observation:
    """What one call signalled beside its result. None: this kind of target cannot say."""

    flags: tuple[Flag, ...] | None = None
    errno: str | None = None  # "EDOM", "ERANGE", or "0" if it was left alone.
    status: int | None = None


class Runner(ABC):
    """A loaded target."""

    # The lanes of a vector and of a group, if it fills up a call to whole groups as `GridRunner` does, and no group can
    # tell where it is or how many there are. One long call then stands for many short ones.
    independent_groups: tuple[int, int] | None = None

    joins_calls = False  # Whether it has `run_parts`.

    chunk = 1 << 17  # How many inputs a step gets. These fit a core's own cache, but a dear call is worth more.

    @abstractmethod
    def run(self, arguments: Columns, results: Columns) -> None:
        """Writes every element of `results`, and changes neither `arguments` nor the floating-point control state.

        The arrays are flat, of one length, and contiguous, except that the mixed-lane pass gives a target with
        `takes_vectors` odd lengths, alignments and strides, which it should hand on where its interface can.
        """

    def step(self, arguments: Columns, results: Columns) -> Step:
        """The same, as a step of a script that fills the one argument anew each time, with consecutive patterns."""
        return Step(finish=partial(self.run, arguments, results))

    def counting_step(self, first: Bits, results: Columns, soon: Bits) -> Step | None:
        """A step that counts up from the pattern in `first` itself, if it can, and so spares the stores and loads.

        It may fetch as many elements of `soon` into the cache, which costs nothing while the target computes.
        """
        return None

    def run_on_scratch(self, arguments: Columns, results: Columns) -> None:
        """The same, for arguments that nothing else will use, so that the target may overwrite or keep them."""
        self.run(arguments, results)

    def run_parts(self, blocks: Columns, parts: Sequence[Sequence[slice]], results: Columns) -> None:
        """Makes a call on each part of the arguments' blocks, which are scratch, and lays the results end to end."""
        raise NotImplementedError

    def observe(self, arguments: tuple[int, ...]) -> Observation:
        """Calls the target on one input, for its flags, errno and status."""
        return Observation()

    def observer(self, watched: int, in_blocks: bool) -> "Runner":
        """A runner with one more result: a byte of those of the `watched` signals that each input gave.

        `in_blocks` lets it read the flags once for many calls, for as long as none is raised.
        """
        raise UsageError("flags and errno can be read only from compiled code that runs on this CPU")

    def operations(self, arguments: tuple[int, ...]) -> "list[Operation]":
        """Calls the target on one input. Only an emulated one that was asked to log its operations has any."""
        return []

    def state_faults(self) -> list[str]:
        """How the target left the floating-point state since this was last asked; loading counts the first time."""
        return []

    def details(self) -> dict[str, str]:
        """What only loading reveals and could change the bits, such as a library's version."""
        return {}


@dataclass(frozen=True, kw_only=True)
class Target(ABC):
    """A target that is found and built but not loaded. Making one runs no foreign code, and it can be pickled."""

    name: str
    function: str | None  # What its name or its claim says that it computes.
    signature: Signature
    variant: str = ""  # A form of the function that a specification may list apart: "half" for OpenCL's half_sin.
    parameters: Parameters = ()  # Those of its definition that it has bound itself, as a partial does.
    implied: Parameters = ()  # Its library's defaults for `function`, where they are not the catalogue's.
    takes_parameters: bool = False  # If not, those of --param are for its definition alone.
    claim: Claim = field(default_factory=Claim)
    foreign: bool = True  # Runs only in worker processes.
    takes_vectors: bool = False  # Gets the mixed-lane pass.
    details: dict[str, str] = field(default_factory=dict)  # For the result: model, compiler, flags, ABI.
    notes: tuple[str, ...] = ()  # For the result: what a reader should know of how it is run.
    fingerprint: str = ""  # Changes when the code does.
    # What a check holds it to, and where. `function` cannot say that of a reference, or with parameters.
    definition: "Definition | None" = None
    extents: "Sequence[Extent]" = ()

    def held_to(self, definition: "Definition", extents: "Sequence[Extent]") -> Self:
        return self if definition == self.function else replace(self, definition=definition, extents=extents)

    @property
    def arguments(self) -> tuple[Format, ...]:
        return self.signature.arguments

    @property
    def results(self) -> tuple[Format, ...]:
        return self.signature.results

    @property
    def gpu(self) -> int | None:
        """The number of the CUDA device that runs it and scores its results. None if the host scores them."""
        return None

    @property
    def uses_gpu(self) -> bool:
        return self.gpu is not None

    @property
    def preload(self) -> Preload:
        """The libraries that may be imported once for many checks."""
        return Preload()

    @property
    def only_inputs(self) -> Columns | None:
        """Those that it has results for, if it cannot be run on others, as a recording cannot."""
        return None

    def can_run(self, arguments: Columns) -> NDArray[np.bool_]:
        return np.ones(len(arguments[0]), bool)

    def module_digests(self) -> dict[str, str]:
        """A digest of each Python package that it has imported. Asked only in a process that has opened it."""
        return {}

    @abstractmethod
    def open(self) -> Runner:
        """Loads the target into this process. Raises UsageError or IncompleteError with the cause."""
