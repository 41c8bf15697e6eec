"""Derivatives as each library computes them, and targets that use PyTorch's autograd themselves."""

import sys
from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any

from ulpcheck.support.errors import IncompleteError, UsageError


def _joined(tensors: Sequence[Any]) -> Any:
    return sys.modules["torch"].cat(tensors) if tensors[1:] else tensors[0]


class _ByAutograd:
    def __init__(self, function: Callable[..., Any], place: int, label: str) -> None:
        self._function, self._place, self._label = function, place, label

    def _value(self, tensors: Sequence[Any], followed: Any) -> Any:
        place = self._place
        value = self._function(*tensors[:place], followed, *tensors[place + 1 :])
        if not getattr(value, "requires_grad", False):
            raise IncompleteError(f"{self._label} has no gradient: autograd cannot follow its argument {place + 1}")
        return value

    def end_to_end(self, calls: Sequence[Sequence[Any]]) -> Any:
        """One backward pass serves them all, and still runs each call's own kernels."""
        torch, own = sys.modules["torch"], [tensors[self._place] for tensors in calls]
        with torch.enable_grad():
            leaf = _joined(own).detach().requires_grad_()
            # The function may work in place.
            copies = torch.split_with_sizes_copy(leaf, [each.numel() for each in own]) if own[1:] else [leaf.clone()]
            whole = _joined(list(map(self._value, calls, copies)))
            # Ones passed as the incoming gradient would have PyTorch import SymPy, for a second in every worker. The
            # product lays them out in memory, as they are in training.
            return torch.autograd.grad((whole * 1).sum(), leaf)[0]

    def __call__(self, *tensors: Any) -> Any:
        return self.end_to_end([tensors])


def end_to_end(function: Callable[..., Any], calls: Sequence[Sequence[Any]]) -> Any:
    """The results of a function of tensors, as one tensor. `calls` has the arguments of each call."""
    return function.end_to_end(calls) if isinstance(function, _ByAutograd) else _joined(list(starmap(function, calls)))


def _by_jax(function: Callable[..., Any], place: int, label: str) -> Callable[..., Any]:
    """Each result depends on one element alone, so the gradient of their sum holds every derivative."""
    gradient: Callable[..., Any] = sys.modules["jax"].grad(lambda *arrays: function(*arrays).sum(), place)
    return gradient


_DIFFERENTIATORS: dict[str, Callable[..., Callable[..., Any]]] = {"torch": _ByAutograd, "jax": _by_jax}


def require_gradients(library: str, label: str) -> None:
    if library not in _DIFFERENTIATORS:
        raise UsageError(
            f"--gradient needs a function of PyTorch or JAX arrays, and {label} takes those of {library}; "
            "if it computes the derivative itself, give --derivative"
        )


def differentiated(function: Callable[..., Any], library: str, gradient: int, label: str) -> Callable[..., Any]:
    require_gradients(library, label)
    return _DIFFERENTIATORS[library](function, gradient - 1, label)


def in_its_grad_mode(function: Callable[..., Any]) -> Callable[..., Any]:
    """Autograd is on for a function of tensors, unless it works only as it would in inference, with autograd off."""
    torch, settled = sys.modules["torch"], list[Callable[..., Any]]()

    def call(*tensors: Any) -> Any:
        if settled:
            return settled[0](*tensors)
        try:
            settled.append(torch.enable_grad()(function))
            return settled[0](*(each.clone() for each in tensors))
        except RuntimeError as error:
            if "requires grad" not in str(error):
                raise
        settled[0] = torch.no_grad()(function)
        return settled[0](*tensors)

    return call
