"""Python's operators and NumPy's protocols, for anything that is traced."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ._operations import UFUNCS, Operation
from ._tracing import error_here

Self = TypeVar("Self", bound="Traced")


def _forward(name: str) -> Callable[[Self, Any], Self]:
    operation = UFUNCS[name]
    return lambda self, other: self._apply(operation, self, other)


def _backward(name: str) -> Callable[[Self, Any], Self]:
    operation = UFUNCS[name]
    return lambda self, other: self._apply(operation, other, self)


def _alone(name: str) -> Callable[[Self], Self]:
    operation = UFUNCS[name]
    return lambda self: self._apply(operation, self)


def operation_for(ufunc: Any) -> Operation:
    if ufunc.__name__ not in UFUNCS:
        raise error_here(f"{ufunc.__name__} cannot be traced; write it with arithmetic and other functions")
    return UFUNCS[ufunc.__name__]


class Traced:
    __slots__ = ()
    __array_priority__ = 1000.0

    def _apply(self, operation: Operation, *operands: Any) -> Any:
        """NotImplemented if an operand is of a kind that it does not know."""
        raise NotImplementedError

    __add__, __radd__ = _forward("add"), _backward("add")
    __sub__, __rsub__ = _forward("subtract"), _backward("subtract")
    __mul__, __rmul__ = _forward("multiply"), _backward("multiply")
    __truediv__, __rtruediv__ = _forward("divide"), _backward("divide")
    __floordiv__, __rfloordiv__ = _forward("floor_divide"), _backward("floor_divide")
    __mod__, __rmod__ = _forward("remainder"), _backward("remainder")
    __pow__, __rpow__ = _forward("power"), _backward("power")
    __and__, __rand__ = _forward("bitwise_and"), _backward("bitwise_and")
    __or__, __ror__ = _forward("bitwise_or"), _backward("bitwise_or")
    __xor__, __rxor__ = _forward("bitwise_xor"), _backward("bitwise_xor")
    __lshift__, __rlshift__ = _forward("left_shift"), _backward("left_shift")
    __rshift__, __rrshift__ = _forward("right_shift"), _backward("right_shift")
    __lt__, __le__ = _forward("less"), _forward("less_equal")
    __gt__, __ge__ = _forward("greater"), _forward("greater_equal")
    __eq__, __ne__ = _forward("equal"), _forward("not_equal")  # type: ignore[assignment]
    __neg__, __pos__ = _alone("negative"), _alone("positive")
    __abs__, __invert__ = _alone("absolute"), _alone("invert")
    __hash__ = None  # type: ignore[assignment]
