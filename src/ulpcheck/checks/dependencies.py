"""What a run's work depends on that its plan's identity cannot show. Earlier work is reused only if this is equal."""

from ulpcheck.checks.plan import Plan
from ulpcheck.functions.user import Reference, modules_of
from ulpcheck.judge.exact_value import final, shorten, top_precision
from ulpcheck.support.cache import digest
from ulpcheck.targets.python.function import PythonTarget

_PROBES = 64
_PROBE_BITS = 80  # More than any format has, and too few to show which version of mpmath did the rounding.


def is_joined(plan: Plan) -> bool:
    """Whether the run's work may be joined with that of other days or machines."""
    return bool(plan.options.checkpoint or plan.options.shard or plan.options.scheduler)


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
    modules = {f"reference's module {name}": code for name, code in modules_of(rules.definition).items()}
    return modules | {"digest of the reference's values on probe inputs": digest(*map(str, values))[:12]}


def of_target(plan: Plan) -> dict[str, str]:
    """The modules of a Python target that this process has loaded. Other targets' details name their libraries."""
    target = getattr(plan.target, "host", plan.target)  # One on a GPU holds the Python target that loads it.
    modules = target.code.module_digests() if isinstance(target, PythonTarget) else {}
    return {f"target's module {name}": code for name, code in modules.items()}
