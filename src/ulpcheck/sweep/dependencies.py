"""What a run's work depends on that its plan's identity cannot show. Earlier work is reused only if this is equal."""

from ulpcheck.cache import digest
from ulpcheck.functions.user import Reference
from ulpcheck.oracle.truth import final, shorten, top_precision
from ulpcheck.sweep.plan import Plan

_PROBES = 64
_PROBE_BITS = 80  # More than any format has, and too few to show which version of mpmath did the rounding.


def of_reference(plan: Plan) -> dict[str, str]:
    """Its values stand in for what cannot be listed, such as the data files and environment variables that it reads."""
    rules = plan.rules
    if not isinstance(rules.definition, Reference):
        return {}
    cases = zip(*(column.tolist() for column in plan.inputs.probes(_PROBES)), strict=True)
    inputs = [
        [float(each.decode(bits)) for each, bits in zip(rules.float_formats, case, strict=False)] for case in cases
    ]
    values = [shorten(final(rules.real_function, arguments, top_precision()), _PROBE_BITS) for arguments in inputs]
    return {"digest of the reference's values on probe inputs": digest(*map(str, values))[:12]}
