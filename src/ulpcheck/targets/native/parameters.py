"""The formats and the ABI that a C or C++ prototype implies."""

import re
from dataclasses import replace

from ulpcheck.numbers.formats import BF16, F16, F32, F64, U32, U64, Format, find_format
from ulpcheck.numbers.signature import Signature
from ulpcheck.support.errors import UsageError
from ulpcheck.targets.naming import own_name
from ulpcheck.targets.native.abi import Abi, Passing, batch_abi, parse_abi, registers_of_size, vector_abi
from ulpcheck.targets.native.prototype import CType, Element, Indirection, Prototype
from ulpcheck.targets.request import Request

_FORMATS: dict[Element, Format] = {Element.F32: F32, Element.F64: F64, Element.F16: F16, Element.BF16: BF16}
_OUTPUT_NAME = re.compile(r"p?_?(out|dst|dest|res|ret)\w*|r|\w*_out", re.IGNORECASE)
_DESTINATION = re.compile(r"to_?(bf16|bfloat16|fp?16|half|e4m3fn|e5m2|e8m0)$")
_CAST_NAME = re.compile(r"cast|cvt|convert|_to_|^to_|_from_", re.IGNORECASE)


class _Reader:
    def __init__(
        self, name: str, prototype: Prototype, parameter_names: list[str], request: Request, abi: str | None
    ) -> None:
        self._name, self._request, self._names, self._abi = name, request, parameter_names, abi
        self._result, self._parameters = prototype
        self._guess = own_name(name)
        self._function = None if request.reference else request.function_name(self._guess.function)
        definition = request.definition(self._guess.function)
        self._arity = definition.arity if definition else None
        self.function = self._guess.function

    def _unsupported(self) -> UsageError:
        takes = {1: "one value", 2: "two values"}.get(self._arity or 0, "one or two values")
        return UsageError(
            f"cannot call {self._name}: it must take {takes} of one floating-point, integer or SIMD type and return "
            "one, or take arrays and a count. Wrap it in a function that does"
        )

    def read(self) -> tuple[Signature, Abi]:
        counts = [index for index, type in enumerate(self._parameters) if self._could_count(type)]
        if len(self._parameters) > 1 and counts and any(type.is_pointer for type in self._parameters):
            by_value = [index for index in counts if not self._parameters[index].is_pointer]
            if by_value or len(self._parameters) > 2:
                return self._batch((by_value or counts)[-1])
        return self._one_at_a_time()

    @staticmethod
    def _could_count(type: CType) -> bool:
        return type.is_integer and not type.is_vector and type.element_size >= 4 and type.form != Indirection.REFERENCE

    def _format(self, type: CType, given: Format | None, option: str) -> Format | None:
        """None: an integer type, whose meaning is not known yet."""
        if type.element not in _FORMATS and not type.is_integer and not (type.element == Element.VOID and given):
            raise self._unsupported()
        declared = _FORMATS.get(type.element)
        if declared and given and declared != given:
            raise UsageError(f"the prototype of {self._name} says {declared.name}, but --{option} says {given.name}")
        return declared or given

    def _shape(self, inputs: list[CType], output: CType) -> Signature:
        request = self._request
        if len({type[1:3] for type in inputs}) != 1 or len(inputs) != (self._arity or min(len(inputs), 2)):
            raise self._unsupported()
        named, given = self._guess.function, request.formats[0] if request.formats else None
        unsigned = {4: U32, 8: U64}.get(inputs[0].element_size) if self._function == "ctz" else None
        format = self._format(inputs[0], given, "format") or unsigned or self._guess.format
        if format is None:
            raise UsageError(f"{self._name} takes bit patterns; add --format to say of which format")
        result = request.to[0] if request.to else None
        if result is None and output.is_integer and (match := _DESTINATION.search(self._name.lower())):
            result = find_format(match[1].replace("fp", "f"))
        if output.element != Element.VOID:
            result = self._format(output, result, "to")
        if named is None and not request.reference and result not in (None, format) and _CAST_NAME.search(self._name):
            named = "cast"
        self.function = request.function_name(named)
        to = (result,) if result and self.function and not request.reference else request.to
        signature = replace(request, formats=(format,), to=to).signature(named, None, len(inputs))
        signature = replace(signature, results=(result or signature.results[0], *signature.results[1:]))
        self._require_fit(inputs[0], format, "format")
        self._require_fit(output, signature.results[0], "to")
        return signature

    def _require_fit(self, type: CType, format: Format, option: str) -> None:
        # A register holds a narrower pattern in its low bits, and an integer vector holds lanes of any size.
        bits = 8 * type.element_size
        loose = type.is_vector or type.element == Element.VOID
        roomy = type.form == Indirection.VALUE and bits > format.storage_bits and (option == "to" or bits <= 32)
        if bits != format.storage_bits and not loose and not roomy:
            raise UsageError(
                f"{self._name} uses a {bits}-bit integer, which does not suit {format.name}; see --{option}"
            )

    def _batch(self, count: int) -> tuple[Signature, Abi]:
        arrays = [index for index in range(len(self._parameters)) if index != count]
        if not all(self._parameters[index].is_pointer for index in arrays):
            raise self._unsupported()
        order = (self._abi or "").partition(":")[2]
        roles = [role.strip() for role in order.lower().split(",")] if order else self._roles(arrays, count)
        counts = [role for role in roles if role in ("n", "&n")]
        inputs = [type for type, role in zip(self._parameters, roles, strict=False) if role in ("in", "inout")]
        outputs = [type for type, role in zip(self._parameters, roles, strict=False) if role in ("out", "inout")]
        if len(roles) != len(self._parameters) or len(outputs) != 1 or counts != [roles[count]]:
            raise UsageError(f"--abi {self._abi} does not fit the prototype of {self._name}")
        signature = self._shape(inputs, outputs[0])
        return signature, batch_abi(",".join(roles), signature)

    def _roles(self, arrays: list[int], count: int) -> list[str]:
        """The output is the array that is not const; of several, the one named like an output, or else the last."""
        writable = [index for index in arrays if self._parameters[index].form == Indirection.POINTER]
        if not writable:
            raise self._unsupported()
        named = [index for index, name in enumerate(self._names) if index in writable and _OUTPUT_NAME.fullmatch(name)]
        in_place = len(arrays) == (self._arity or 1)
        output = named[0] if named else writable[0 if in_place else -1]
        roles = ["in"] * len(self._parameters)
        roles[output] = "inout" if in_place else "out"
        roles[count] = "&n" if self._parameters[count].is_pointer else "n"
        return roles

    def _one_at_a_time(self) -> tuple[Signature, Abi]:
        inputs, output = list(self._parameters), self._result
        written = inputs.pop() if len(inputs) > 1 and inputs[-1].form == Indirection.POINTER else None
        if self._function == "frexp":
            if written is None or not written.is_integer or written.element_size != 4:
                raise UsageError(f"cannot call {self._name}: like frexp, it must take a value and a pointer to an int")
        elif written:
            output = written
        if not inputs or Element.VOID in (output.element, inputs[0].element):
            raise self._unsupported()
        if output is self._result and output.form != Indirection.VALUE:
            raise self._unsupported()
        signature = self._shape(inputs, output)
        passing = tuple(map(_passing, inputs)), _passing(output)
        if not any(type.is_vector for type in (*inputs, output)):
            return signature, Abi("scalar", *passing)
        if not all(type.is_vector and type.size == inputs[0].size for type in inputs) or not output.is_vector:
            raise self._unsupported()
        pairs = ((inputs[0], signature.arguments[0]), (output, signature.results[0]))
        lanes = min(8 * type.size // format.storage_bits for type, format in pairs)
        abi = vector_abi(registers_of_size(max(inputs[0].size, output.size)), signature, lanes)
        return signature, abi._replace(arguments=passing[0], result=passing[1])


def _passing(type: CType) -> Passing:
    if type.form != Indirection.VALUE:
        return "reference"
    if type.is_vector or not type.is_integer:
        return "float"
    return "signed" if type.element == Element.SIGNED else "integer"


def read_signature(
    name: str, prototype: Prototype, parameter_names: list[str], request: Request, given_abi: str | None = None
) -> tuple[str | None, Signature, Abi]:
    reader = _Reader(name, prototype, parameter_names, request, given_abi)
    signature, abi = reader.read()
    if given_abi:
        given = parse_abi(given_abi, signature)
        if (bool(given.batch), given.lanes) != (bool(abi.batch), abi.lanes):
            raise UsageError(f"the prototype of {name} says that its ABI is {abi.name}, not {given_abi}")
    return reader.function, signature, abi
