"""What a user asks of a target of any kind: which function, in which formats and in which rounding mode."""

from dataclasses import dataclass

from ulpcheck.functions import find_function
from ulpcheck.functions.function import Function
from ulpcheck.numbers.formats import F32, Format, Rounding
from ulpcheck.numbers.signature import Signature


@dataclass(frozen=True)
class Request:
    """In its methods, `named` is the function that the target's name suggests. The user's options decide before it."""

    function: str | None = None  # --function.
    reference: Function | None = None  # Has the signature of --reference, and cannot be evaluated.
    formats: tuple[Format, ...] = ()  # --format: none, one, or one for each argument.
    to: tuple[Format, ...] = ()  # --to: the same for the results.
    rounding: Rounding = "nearest"
    remote: bool = False  # It will run on other machines, so what this one lacks is no reason to refuse it.
    ftz: bool = False
    logs_operations: bool = False  # See `Runner.operations`.

    def model_spelling(self, emulate: str) -> str:
        return emulate + ",ftz=on" * self.ftz

    def function_name(self, named: str | None) -> str | None:
        """For `Target.function`. A target that only changes the format is a cast."""
        return named if self.reference else self.function or named or ("cast" if self.to else None)

    def definition(self, named: str | None) -> Function | None:
        """What the target will be compared with. None if nothing says, as two targets can still be compared."""
        name = self.function_name(named)
        return self.reference or (find_function(name) if name else None)

    def signature(self, named: str | None, format: Format | None = None, arity: int | None = None) -> Signature:
        """`format` and `arity` are what the target's name or kind suggests."""
        formats = self.formats or ((format,) if format else ())
        if definition := self.definition(named):
            return definition.signature(formats, self.to)
        arguments = formats if len(formats) > 1 else (formats or (F32,)) * (arity or 1)
        return Signature(arguments, arguments[:1])
