"""`ulpcheck list`"""

from collections.abc import Callable
from typing import TYPE_CHECKING, TextIO

import click

from ulpcheck.cli.outputs import Outputs
from ulpcheck.support.errors import unknown

if TYPE_CHECKING:
    from ulpcheck.functions.function import Function
    from ulpcheck.reports.terminal.styled_text import StyledText

_SHOWN_SCALES = ("ue4m3", "ue5m3")


def _is_shown(name: str) -> bool:
    return "ue" not in name or name.endswith(_SHOWN_SCALES)


def _routines(out: "StyledText") -> None:
    from ulpcheck.routines import ROUTINES

    width = max(map(len, ROUTINES))
    for name, routine in ROUTINES.items():
        if _is_shown(name):
            out.paragraph(routine.summary, (f"  {name:{width}}  ", "bold"))
    out.paragraph("The scale routines exist as ue<E>m<M> for every E >= 1 and M >= 0 with E + M <= 8.", style="dim")


def _shape(function: "Function") -> str:
    """As in "(x, int y) -> fraction, whole"."""
    from ulpcheck.numbers.formats import IntegerFormat
    from ulpcheck.numbers.signature import ARGUMENT_NAMES

    if function.complex_arguments:
        return ("(z, w)" if function.arity > 2 else "(z)") + " -> real" * (not function.complex_results)
    formats = zip(ARGUMENT_NAMES, function.usual.arguments, strict=False)
    arguments = ", ".join(f"int {name}" if isinstance(each, IntegerFormat) else name for name, each in formats)
    return f"({arguments})" + f" -> {', '.join(each.name for each in function.outputs)}" * (len(function.outputs) > 1)


def _functions(out: "StyledText") -> None:
    from ulpcheck.functions import FAMILIES, FORMULAS, FUNCTIONS, SYNONYMS

    for title, family in FAMILIES.items():
        by_shape: dict[str, list[str]] = {}
        for function in sorted(map(FUNCTIONS.__getitem__, family), key=lambda each: (len(each.outputs), each.arity)):
            formula = FORMULAS.get(function.name)
            own = ",".join([*formula.needs, *formula.defaults]) if formula else ""
            by_shape.setdefault(_shape(function), []).append(function.name + f" [{own}]" * bool(own))
        out.line((f"  {title}", "bold"))
        for shape, names in by_shape.items():
            out.paragraph(f"{shape}: {' '.join(names)}", "    ")
    out.paragraph(f"In brackets are the names for --param. Other names: {' '.join(SYNONYMS)}.", style="dim")


def _formats(out: "StyledText") -> None:
    from ulpcheck.numbers.formats import COMPLEX_FORMATS, CONVENTIONS, FORMATS, FloatFormat, IntegerFormat

    floats = {name: each for name, each in FORMATS.items() if isinstance(each, FloatFormat) and _is_shown(name)}
    rows = [
        [
            name,
            str(each.width),
            str(each.precision),
            f"{each.emin} to {each.emax}",
            each.decimal(each.max_bits),
            each.default_overflow,
        ]
        for name, each in floats.items()
    ]
    out.table(
        [
            [(title, "dim") for title in ("", "bits", "precision", "exponents", "largest", "overflow")],
            *rows,
        ],
        "<>>",
    )
    out.paragraph("Also ue<E>m<M> for every E >= 1 and M >= 0 with E + M <= 8.", style="dim")
    no_infinity = " ".join(name for name, each in floats.items() if not each.has_infinity)
    no_nan = " ".join(name for name, each in floats.items() if not each.has_nan)
    out.paragraph(f"No infinity: {no_infinity}. No NaN: {no_nan}.", style="dim")
    no_minus_zero = " ".join(name for name, each in floats.items() if each.nan_for_negative_zero)
    out.paragraph(f"NaN in place of -0: {no_minus_zero}.", style="dim")
    for name, choices in CONVENTIONS.items():
        formats = " ".join(each.name for each in floats.values() if name in each.conventions)
        out.paragraph(f"--convention {name}={'|'.join(choices)} is for {formats}.", style="dim")
    out.paragraph("tf32 is held in a float32 whose low 13 bits are 0. The E4M3 of OCP and CUDA is e4m3fn.", style="dim")
    integers = " ".join(name for name, each in FORMATS.items() if isinstance(each, IntegerFormat))
    out.paragraph(f"Integers: {integers}. A list gives each argument its own: --format f32,i32.", style="dim")
    out.paragraph(f"Complex: {' '.join(COMPLEX_FORMATS)}, whose parts are f32 and f64.", style="dim")


def _models(out: "StyledText") -> None:
    from ulpcheck.emulation.models import KNOBS, MODELS, SHORTHANDS

    headings = {
        "hardware": "checked on hardware",
        "qemu": "compared with qemu",
        "manual": "from a manual",
        "assumed": "assumed",
        "definition": "by definition",
    }
    for name, preset in MODELS.items():
        out.paragraph(preset.summary, (f"  {name}  ", "bold"))
        for evidence, heading in headings.items():
            knobs = [
                f"{knob}={value}"
                for knob, value in preset.model.settings().items()
                if preset.evidence[knob] == evidence
            ]
            if knobs:
                out.paragraph(" ".join(knobs), (f"    {heading:21}", "dim"))
    out.heading("Knobs", "as in --emulate nvidia,ftz=on")
    for name, knob in KNOBS.items():
        out.paragraph(f"{'|'.join(knob.values)}. {knob.help}", (f"  {name:15}", "bold"))
    for name, members in SHORTHANDS.items():
        out.paragraph(f"off|on. Sets {' and '.join(members)}.", (f"  {name:15}", "bold"))


def _specs(out: "StyledText") -> None:
    from ulpcheck.limits.specs import SPECS

    for name, summary in SPECS.items():
        out.paragraph(summary, (f"  {name:{max(map(len, SPECS))}}  ", "bold"))


_TOPICS: dict[str, Callable[["StyledText"], None]] = {
    "routines": _routines,
    "functions": _functions,
    "formats": _formats,
    "models": _models,
    "specs": _specs,
}


@click.command("list")
@click.argument("topic", metavar=f"[{'|'.join(_TOPICS)}]", required=False)
def command(topic: str | None) -> None:
    """Show what is available."""
    if topic is not None and topic not in _TOPICS:
        raise unknown("list", topic, _TOPICS)
    with Outputs() as outputs:
        outputs.show(lambda file: _show([topic] if topic else list(_TOPICS), file))


def _show(topics: list[str], file: TextIO) -> None:
    from ulpcheck.reports.terminal.styled_text import StyledText

    out = StyledText(file)
    for name in topics:
        out.heading(name.capitalize())
        _TOPICS[name](out)
    del out.lines[0]
    out.show()
